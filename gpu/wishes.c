/* wishes.c - reads muster's GPU annotations and Kueue's topology annotations. Each error names the
 * annotation and what it allows. */
#include "gpu/wishes.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/key.h"
#include "base/text.h"

#define KUEUE_PREFIX "kueue.x-k8s.io/podset-"
#define REQUIRED_KEY KUEUE_PREFIX "required-topology"
#define PREFERRED_KEY KUEUE_PREFIX "preferred-topology"
#define UNCONSTRAINED_KEY KUEUE_PREFIX "unconstrained-topology"
#define GROUP_KEY KUEUE_PREFIX "group-name"
#define SLICE_KEY KUEUE_PREFIX "slice-required-topology"
#define SLICE_SIZE_KEY KUEUE_PREFIX "slice-size"
#define SLICE_LIST_KEY KUEUE_PREFIX "slice-required-topology-constraints"

/* The group of the roles that take their topology from the job. */
#define JOB_GROUP "muster/job"

/* A prefix of 253, a slash and a name of 63. */
#define LABEL_KEY_MAX 317
#define LABEL_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

/* No GPU is this small, so the writer forgot the suffix or meant M for m. */
#define GPU_MEMORY_LEAST 1000000

struct source {
    const char *(*get)(void *object, const char *key);
    void *object;
};

static const char *annotation(const struct source *source, const char *key)
{
    return source->get(source->object, key);
}

static bool read_sharing(struct wishes *wishes, const struct source *source, struct error *err)
{
    const char *text = annotation(source, GPU_SHARING_KEY);

    if (text_equal(text, "exclusive"))
        wishes->sharing = GPU_SHARING_EXCLUSIVE;
    else if (text_equal(text, "shared"))
        wishes->sharing = GPU_SHARING_SHARED;
    else if (text_equal(text, "any"))
        wishes->sharing = GPU_SHARING_ANY;
    else if (text)
        return error_set(
            err, "annotation " GPU_SHARING_KEY ": \"%.80s\" is not one of exclusive, shared or any",
            text);
    return true;
}

static bool read_memory(struct wishes *wishes, const struct source *source, struct error *err)
{
    const char *text = annotation(source, GPU_MEMORY_KEY);
    quantity value = 0;

    if (!text)
        return true;
    if (!quantity_parse(text, &value, NULL) ||
        resource_amount(RESOURCE_MEMORY, value) < GPU_MEMORY_LEAST) {
        return error_set(err,
                         "annotation " GPU_MEMORY_KEY
                         ": \"%.80s\" is not an amount of at least 1M, such as 16Gi or 500Mi",
                         text);
    }
    wishes->gpu_memory = resource_amount(RESOURCE_MEMORY, value);
    return true;
}

static bool read_label(const char **slot, const struct source *source, const char *key,
                       struct error *err)
{
    const char *text = annotation(source, key);

    if (!text)
        return true;
    if (!*text || strlen(text) > LABEL_KEY_MAX || text[strspn(text, LABEL_KEY_CHARACTERS)]) {
        return error_set(err,
                         "annotation %s: \"%.80s\" is not the key of a node label, such as "
                         "topology.kubernetes.io/zone",
                         key, text);
    }
    atom_replace(slot, text);
    return true;
}

static bool read_topology(struct wishes *wishes, const struct source *source, struct error *err)
{
    const char *anywhere = annotation(source, UNCONSTRAINED_KEY);
    int choices = (annotation(source, REQUIRED_KEY) != NULL) +
                  (annotation(source, PREFERRED_KEY) != NULL) + text_equal(anywhere, "true");

    if (anywhere && !text_equal(anywhere, "true") && !text_equal(anywhere, "false")) {
        return error_set(err, "annotation " UNCONSTRAINED_KEY ": \"%.80s\" is not true or false",
                         anywhere);
    }
    if (choices > 1) {
        return error_set(err, "only one of the annotations " REQUIRED_KEY ", " PREFERRED_KEY
                              " and " UNCONSTRAINED_KEY " is allowed");
    }
    if (choices) {
        atom_replace(&wishes->required_topology, NULL);
        atom_replace(&wishes->preferred_topology, NULL);
        if (text_equal(wishes->topology_group, JOB_GROUP))
            atom_replace(&wishes->topology_group, NULL);
    }
    if (!text_is_empty(annotation(source, GROUP_KEY)))
        atom_replace(&wishes->topology_group, annotation(source, GROUP_KEY));
    return read_label(&wishes->required_topology, source, REQUIRED_KEY, err) &&
           read_label(&wishes->preferred_topology, source, PREFERRED_KEY, err);
}

static bool read_slices(struct wishes *wishes, const struct source *source, struct error *err)
{
    const char *text = annotation(source, SLICE_SIZE_KEY);
    int64_t size = 0;

    if (annotation(source, SLICE_LIST_KEY)) {
        return error_set(err, "annotation " SLICE_LIST_KEY " is not supported: use " SLICE_KEY
                              " and " SLICE_SIZE_KEY);
    }
    if (!text != !annotation(source, SLICE_KEY))
        return error_set(err, "annotations " SLICE_KEY " and " SLICE_SIZE_KEY " need each other");
    if (!text)
        return true;
    if (!text_to_int(text, &size) || size < 1 || size > INT32_MAX) {
        return error_set(
            err, "annotation " SLICE_SIZE_KEY ": \"%.80s\" is not a whole number above 0", text);
    }
    wishes->slice_size = (uint32_t)size;
    return read_label(&wishes->slice_topology, source, SLICE_KEY, err);
}

bool wishes_read(struct wishes *wishes, const char *(*get)(void *object, const char *key),
                 void *object, struct error *err)
{
    struct source source = {get, object};

    return read_sharing(wishes, &source, err) && read_memory(wishes, &source, err) &&
           read_topology(wishes, &source, err) && read_slices(wishes, &source, err);
}

bool wishes_read_job(struct wishes *wishes, const char *(*get)(void *object, const char *key),
                     void *object, struct error *err)
{
    if (!wishes_read(wishes, get, object, err))
        return false;
    if (!wishes->topology_group && (wishes->required_topology || wishes->preferred_topology))
        wishes->topology_group = atom_get(JOB_GROUP);
    return true;
}

void wishes_copy(struct wishes *to, const struct wishes *from)
{
    *to = *from;
    to->required_topology = atom_get(from->required_topology);
    to->preferred_topology = atom_get(from->preferred_topology);
    to->topology_group = atom_get(from->topology_group);
    to->slice_topology = atom_get(from->slice_topology);
}

void wishes_clear(struct wishes *wishes)
{
    ATOMS_RELEASE(wishes->required_topology, wishes->preferred_topology, wishes->topology_group,
                  wishes->slice_topology);
    *wishes = (struct wishes){0};
}

bool wishes_equal(const struct wishes *a, const struct wishes *b)
{
    return a->sharing == b->sharing && a->gpu_memory == b->gpu_memory &&
           a->required_topology == b->required_topology &&
           a->preferred_topology == b->preferred_topology &&
           a->topology_group == b->topology_group && a->slice_topology == b->slice_topology &&
           a->slice_size == b->slice_size;
}

void wishes_write_key(struct buffer *out, const struct wishes *wishes)
{
    key_add_number(out, wishes->sharing);
    key_add_number(out, wishes->gpu_memory);
    key_add_text(out, wishes->required_topology);
    key_add_text(out, wishes->preferred_topology);
    key_add_text(out, wishes->topology_group);
    key_add_text(out, wishes->slice_topology);
    key_add_number(out, wishes->slice_size);
}
