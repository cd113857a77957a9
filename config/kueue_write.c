/* kueue_write.c - arranges Kueue's objects as a tree of guarantees and maxima, and writes it. */
#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/kueue_model.h"
#include "config/queues.h"
#include "config/sections.h"

static void link_to_cohort(struct kueue_import *import, struct kueue_queue *queue,
                           struct kueue_queue *root)
{
    queue->parent = queue->cohort ? strmap_get(&import->cohorts, queue->cohort) : root;
    if (!queue->parent) {
        /* A cohort exists by being named. */
        queue->parent = kueue_add_queue(import, queue->cohort, true);
        link_to_cohort(import, queue->parent, root);
    }
    VEC_PUSH(&queue->parent->children, queue);
}

static bool link_tree(struct kueue_import *import, struct kueue_queue *root, struct error *err)
{
    STRMAP_EACH (each, &import->cohorts) {
        if (!((struct kueue_queue *)each.value)->parent)
            link_to_cohort(import, each.value, root);
    }
    STRMAP_EACH (each, &import->cluster_queues)
        link_to_cohort(import, each.value, root);
    STRMAP_EACH (each, &import->cohorts) {
        int depth = 1;

        for (const struct kueue_queue *above = each.value; above != root; above = above->parent) {
            if (++depth == QUEUE_DEPTH_MAX) {
                return error_set(err, "Cohort %s: its parents form a cycle, or are more than %d",
                                 each.key, QUEUE_DEPTH_MAX - 3);
            }
        }
    }
    return true;
}

static void link_local_queues(struct kueue_import *import)
{
    STRMAP_EACH (each, &import->local_queues) {
        const struct kueue_local_queue *local = each.value;
        struct kueue_queue *queue = strmap_get(&import->cluster_queues, local->cluster_queue);
        char *title = xasprintf("LocalQueue %s", each.key);

        if (!queue) {
            kueue_note(import, title, "it is left out, since the input has no ClusterQueue %s",
                       local->cluster_queue);
        } else if (local->held) {
            kueue_note(import, title, "it is stopped, so it is left out and its jobs wait");
        } else {
            names_add(&queue->aliases, each.key);
            if (queue->audience == KUEUE_OTHER_SELECTOR &&
                !names_has(&queue->namespaces, local->namespace))
                names_add(&queue->namespaces, local->namespace);
        }
        free(title);
    }
}

/* Gives the queue a valid name that none of its siblings, which are `taken`, has. */
static void choose_name(struct kueue_import *import, struct kueue_queue *queue,
                        struct strmap *taken)
{
    const size_t suffix_room = sizeof("-99999") - 1;
    struct buffer name = {0};

    for (const char *c = queue->name; *c; c++) {
        char lower = (char)tolower((unsigned char)*c);

        buffer_append(&name, lower == '.' ? "_dot_" : &lower, lower == '.' ? 5 : 1);
    }
    buffer_truncate(&name, QUEUE_NAME_MAX);

    size_t stem = MIN(name.len, QUEUE_NAME_MAX - suffix_room);

    for (int n = 2; strmap_get(taken, name.data); n++) {
        buffer_truncate(&name, stem);
        buffer_printf(&name, "-%d", n);
    }
    queue->short_name = buffer_take(&name);
    strmap_put(taken, queue->short_name, queue);
    if (!text_equal(queue->short_name, queue->name))
        kueue_note(import, queue->title, "it is named %s here", queue->short_name);
}

static void name_and_sum(struct kueue_import *import, struct kueue_queue *queue)
{
    struct strmap taken = {0};

    resources_copy(&queue->settings.guaranteed, &queue->nominal);
    VEC_EACH (child, &queue->children) {
        choose_name(import, *child, &taken);
        name_and_sum(import, *child);
        resources_add_times(&queue->settings.guaranteed, &(*child)->settings.guaranteed, 1);
    }
    strmap_clear(&taken, NULL);
}

static int64_t least_max_above(const struct kueue_queue *queue, uint32_t id)
{
    int64_t least = AMOUNT_MAX;

    for (const struct kueue_queue *above = queue->parent; above; above = above->parent) {
        const struct resource *cap = resources_find(&above->settings.max, id);

        least = cap ? MIN(least, cap->amount) : least;
    }
    return least;
}

/* `all` has every resource that any queue has quota for. */
static void set_maxima(struct kueue_import *import, struct kueue_queue *queue,
                       const struct resources *all)
{
    struct queue_settings *settings = &queue->settings;
    bool is_top = !queue->cohort;
    bool has_room = false;

    VEC_EACH (own, &settings->guaranteed) {
        const struct resource *limit = resources_find(&queue->borrowing, own->id);
        int64_t above = least_max_above(queue, own->id);
        int64_t most = own->amount + (is_top ? 0 : limit ? limit->amount : AMOUNT_MAX);

        if (most < AMOUNT_MAX)
            resources_set(&settings->max, own->id, MIN(most, above));
        has_room |= MIN(most, above) > 0;
    }
    has_room &= !max_means_none(&settings->max);
    if (!has_room)
        resources_clear(&settings->max);
    if (!has_room && !queue->is_cohort) {
        queue_settings_put(settings, "admission", "hold");
        kueue_note(import, queue->title, "it has no quota, so it is held");
    }
    /* Kueue refuses a job that asks for a resource which its ClusterQueue does not list. */
    VEC_EACH (other, all) {
        if (has_room && !queue->is_cohort && resource_is_extended(other->id) &&
            !resources_find(&queue->nominal, other->id))
            resources_set(&settings->max, other->id, 0);
    }
    VEC_EACH (child, &queue->children)
        set_maxima(import, *child, all);
}

/* Writes the amount as people do, unless that would round it. */
static void write_amount(struct buffer *out, const struct resource *entry)
{
    size_t start = out->len;
    quantity value = 0;

    resource_format(out, entry->id, entry->amount);
    if (quantity_parse(out->data + start, &value, NULL) &&
        resource_amount(entry->id, value) == entry->amount)
        return;
    buffer_truncate(out, start);
    buffer_printf(out, "%" PRId64, entry->amount);
}

static void write_resources(struct buffer *out, int indent, const char *key,
                            const struct resources *set)
{
    if (set->len == 0)
        return;
    buffer_printf(out, "%*s%s:\n", indent, "", key);
    VEC_EACH (entry, set) {
        buffer_printf(out, "%*s%s: ", indent + 2, "",
                      entry->id == RESOURCE_CPU ? "vcore" : resource_name(entry->id));
        write_amount(out, entry);
        buffer_puts(out, "\n");
    }
}

/* Appends printable ASCII only, so that the text cannot end a comment or a quotation. */
static void write_tame(struct buffer *out, const char *text, bool is_quoted)
{
    for (const char *c = text; *c; c++) {
        bool is_tame = *c >= ' ' && *c <= '~' && !(is_quoted && strchr("\"\\ ,", *c));

        buffer_append(out, is_tame ? c : "?", 1);
    }
}

static void write_access(struct buffer *out, int indent, const struct kueue_queue *queue)
{
    if (queue->audience == KUEUE_EVERYONE)
        buffer_printf(out, "%*ssubmitacl: \"*\"\n", indent, "");
    if (queue->namespaces.len > 0) {
        buffer_printf(out, "%*ssubmitacl: \"", indent, "");
        for (size_t i = 0; i < queue->namespaces.len; i++) {
            buffer_printf(out, "%ssystem:serviceaccounts:", i == 0 ? " " : ",");
            write_tame(out, queue->namespaces.items[i], true);
        }
        buffer_puts(out, "\"\n");
    }
    if (queue->aliases.len > 0)
        buffer_printf(out, "%*saliases:\n", indent, "");
    VEC_EACH (alias, &queue->aliases)
        buffer_printf(out, "%*s- \"%s\"\n", indent + 2, "", *alias);
}

static void write_queues(struct buffer *out, int indent, const struct kueue_queue *parent)
{
    if (parent->children.len == 0)
        buffer_printf(out, "%*sparent: true\n", indent, "");
    else
        buffer_printf(out, "%*squeues:\n", indent, "");
    indent += 4;
    VEC_EACH (child, &parent->children) {
        const struct queue_settings *settings = &(*child)->settings;

        buffer_printf(out, "%*s- name: \"%s\"\n", indent - 2, "", (*child)->short_name);
        write_access(out, indent, *child);
        if (settings->guaranteed.len > 0)
            buffer_printf(out, "%*sresources:\n", indent, "");
        write_resources(out, indent + 2, "guaranteed", &settings->guaranteed);
        write_resources(out, indent + 2, "max", &settings->max);
        if (settings->properties.len > 0)
            buffer_printf(out, "%*sproperties:\n", indent, "");
        VEC_EACH (property, &settings->properties)
            buffer_printf(out, "%*s%s: \"%s\"\n", indent + 2, "", property->key, property->value);
        if ((*child)->is_cohort)
            write_queues(out, indent, *child);
    }
}

static void note_general(struct kueue_import *import, const struct kueue_queue *root)
{
    VEC_EACH (entry, &root->settings.guaranteed) {
        const char *name = resource_name(entry->id);

        if (entry->id > RESOURCE_PODS && !resource_is_extended(entry->id) &&
            !text_equal(name, "ephemeral-storage") && !text_starts_with(name, "hugepages-"))
            kueue_note(import, name, "no pod asks for this resource, so it caps nothing");
    }
    kueue_note(import, "Every queue",
               "a resource that its max leaves out is unlimited, where Kueue refuses the job");
    kueue_note(import, "Jobs that name no queue",
               "they use the LocalQueue \"default\" or the queue root.default, and wait if there "
               "is neither");
}

static bool write_tree(struct kueue_import *import, struct kueue_queue *root, struct buffer *out,
                       struct error *err)
{
    size_t start = out->len;

    link_local_queues(import);
    name_and_sum(import, root);
    VEC_EACH (top, &root->children) {
        set_maxima(import, *top, &root->settings.guaranteed);
        /* Separate cohorts share nothing, so none may reclaim from another. */
        if ((*top)->is_cohort)
            queue_settings_put(&(*top)->settings, "preemption.policy", "fence");
    }
    note_general(import, root);

    buffer_puts(out, "# Imported from Kueue. What differs:\n");
    VEC_EACH (note, &import->notes) {
        buffer_puts(out, "# - ");
        write_tame(out, *note, false);
        buffer_puts(out, "\n");
    }
    buffer_puts(out, "partitions:\n  - name: default\n    queues:\n      - name: root\n");
    if (import->half_life)
        buffer_printf(out, "        properties:\n          fairshare.half-life: \"%s\"\n",
                      import->half_life);
    write_queues(out, 8, root);

    struct queue_config *config = queues_parse(out->data + start, out->len - start, NULL, err);

    if (!config) {
        buffer_truncate(out, start);
        return error_wrap(err, "these objects make no valid queue file");
    }
    queue_config_destroy(config);
    return true;
}

bool kueue_import_write(struct kueue_import *import, struct buffer *out, struct error *err)
{
    struct kueue_queue root = {.is_cohort = true};

    if (strmap_len(&import->cluster_queues) + strmap_len(&import->cohorts) == 0)
        return error_set(err, "the input has no ClusterQueue or Cohort of kueue.x-k8s.io");

    bool ok = link_tree(import, &root, err) && write_tree(import, &root, out, err);

    queue_settings_clear(&root.settings);
    VEC_CLEAR(&root.children);
    return ok;
}
