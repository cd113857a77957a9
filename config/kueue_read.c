/* kueue_read.c - reads Kueue's objects, of v1beta1 or v1beta2, and notes what will be lost. */
#include "base/text.h"
#include "config/kueue_model.h"
#include "config/queues.h"
#include "config/reader.h"

#define CONFIGURATION_KEY "controller_manager_config.yaml"

struct object {
    struct kueue_import *import;
    struct reader *r; /* its subject is the object's title */
    const struct yaml *spec;
};

#define NOTE(object, ...) kueue_note((object)->import, (object)->r->subject, __VA_ARGS__)

void kueue_note(struct kueue_import *import, const char *title, const char *format, ...)
{
    DECLARE_FORMATTED(text, format);
    VEC_PUSH(&import->notes, xasprintf("%s: %s", title, text));
    free(text);
}

static void queue_destroy(void *value)
{
    struct kueue_queue *queue = value;

    if (!queue)
        return;
    free(queue->title);
    free(queue->name);
    free(queue->cohort);
    free(queue->short_name);
    resources_clear(&queue->nominal);
    resources_clear(&queue->borrowing);
    names_clear(&queue->namespaces);
    names_clear(&queue->aliases);
    queue_settings_clear(&queue->settings);
    VEC_CLEAR(&queue->children);
    free(queue);
}

static void local_queue_destroy(void *value)
{
    struct kueue_local_queue *local = value;

    if (!local)
        return;
    free(local->namespace);
    free(local->cluster_queue);
    free(local);
}

struct kueue_import *kueue_import_create(void)
{
    return xcalloc(1, sizeof(struct kueue_import));
}

void kueue_import_destroy(struct kueue_import *import)
{
    if (!import)
        return;
    strmap_clear(&import->cluster_queues, queue_destroy);
    strmap_clear(&import->cohorts, queue_destroy);
    strmap_clear(&import->local_queues, local_queue_destroy);
    names_clear(&import->notes);
    free(import->half_life);
    free(import);
}

const struct names *kueue_import_notes(const struct kueue_import *import)
{
    return &import->notes;
}

struct kueue_queue *kueue_add_queue(struct kueue_import *import, const char *name, bool is_cohort)
{
    struct strmap *kind = is_cohort ? &import->cohorts : &import->cluster_queues;
    struct kueue_queue *queue = xcalloc(1, sizeof(*queue));
    struct kueue_queue *earlier = strmap_get(kind, name);

    queue->title = xasprintf("%s %s", is_cohort ? "Cohort" : "ClusterQueue", name);
    queue->name = xstrdup(name);
    queue->is_cohort = is_cohort;
    if (earlier)
        kueue_note(import, queue->title, "it is given twice, and the later one is used");
    queue_destroy(earlier);
    strmap_put(kind, name, queue);
    return queue;
}

/* Reads the name of an object or a resource, which is then safe to write between quotes. */
static bool read_name(struct reader *r, const struct yaml *map, const char *key, bool required,
                      const char **out)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._/";
    const char *name = NULL;

    if (!reader_text(r, map, key, &name))
        return false;
    if (text_is_empty(name))
        return !required || reader_fail(r, map->line, "\"%s\" is missing", key);
    if (name[strspn(name, allowed)] || strlen(name) > 253) {
        return reader_fail(r, yaml_get(map, key)->line, "%s \"%.*s\" is not a Kubernetes name", key,
                           (int)text_cut(name, 100), name);
    }
    *out = name;
    return true;
}

static bool read_quantity(struct reader *r, const struct yaml *map, const char *key,
                          quantity *value)
{
    const char *text = NULL;
    struct error cause;

    if (!reader_text(r, map, key, &text))
        return false;
    if (text && !quantity_parse(text, value, &cause))
        return reader_fail(r, yaml_get(map, key)->line, "%s: %s", key, cause.text);
    return !text || *value >= 0 || reader_fail(r, yaml_get(map, key)->line, "%s is negative", key);
}

static void add_amount(struct resources *set, uint32_t id, quantity value)
{
    resources_set(set, id, MIN(resources_get(set, id) + resource_amount(id, value), AMOUNT_MAX));
}

static bool read_quota(struct object *o, const struct yaml *node, struct kueue_queue *queue)
{
    const char *name = NULL;
    quantity nominal = 0;
    quantity borrowing = QUANTITY_MAX;

    if (!reader_keys(o->r, node, "a resource",
                     WORDS("name", "nominalQuota", "borrowingLimit", "lendingLimit")) ||
        !read_name(o->r, node, "name", true, &name) ||
        !read_quantity(o->r, node, "nominalQuota", &nominal) ||
        !read_quantity(o->r, node, "borrowingLimit", &borrowing))
        return false;
    if (queue->nominal.len == RESOURCES_MAX)
        return reader_fail(o->r, node->line, "there are more than %d resources", RESOURCES_MAX);
    if (yaml_get(node, "lendingLimit"))
        NOTE(o, "the lendingLimit on %s has no equivalent: all idle quota may be borrowed", name);
    add_amount(&queue->nominal, resource_id(name), nominal);
    add_amount(&queue->borrowing, resource_id(name), borrowing);
    return true;
}

static bool read_group(struct object *o, const struct yaml *group, struct kueue_queue *queue)
{
    const struct yaml *flavors = NULL;

    if (!reader_keys(o->r, group, "a resource group", WORDS("coveredResources", "flavors")) ||
        !reader_list(o->r, group, "flavors", &flavors))
        return false;
    for (size_t i = 0; i < yaml_len(flavors); i++) {
        const struct yaml *quotas = NULL;

        if (!reader_keys(o->r, yaml_at(flavors, i), "a flavor", WORDS("name", "resources")) ||
            !reader_list(o->r, yaml_at(flavors, i), "resources", &quotas))
            return false;
        for (size_t j = 0; j < yaml_len(quotas); j++) {
            if (!read_quota(o, yaml_at(quotas, j), queue))
                return false;
        }
    }
    if (yaml_len(flavors) > 1) {
        NOTE(o,
             "quota by flavor has no equivalent: the %zu flavors on line %d are added together "
             "(muster/gpu.<product> caps one GPU model)",
             yaml_len(flavors), flavors->line);
    }
    return true;
}

static bool read_weight(struct object *o, struct kueue_queue *queue)
{
    quantity weight = 1000;

    if (!read_quantity(o->r, yaml_get(o->spec, "fairSharing"), "weight", &weight))
        return false;

    quantity kept = MIN(MAX(weight, 1), INT64_C(1000000000));
    char *text = xasprintf("%.10g", (double)kept / 1000);

    if (kept != weight)
        NOTE(o, "its weight became %s, the nearest allowed", text);
    if (kept != 1000)
        queue_settings_put(&queue->settings, "weight", text);
    free(text);
    return true;
}

#define ASKS_ITSELF \
    "muster itself makes ProvisioningRequests, for each queue whose autoscale.delay is not off"

static void note_other_keys(struct object *o, const char *const *known)
{
    VEC_EACH (entry, &o->spec->entries) {
        const struct yaml *value = entry->value;
        int index = 0;

        if ((value->text || value->items.len + value->entries.len > 0) &&
            !word_parse(entry->key, known, &index, NULL))
            NOTE(o, "%.*s has no equivalent%s", (int)text_cut(entry->key, 100), entry->key,
                 text_starts_with(entry->key, "admissionChecks") ? "; " ASKS_ITSELF : "");
    }
}

static bool read_common(struct object *o, const char *cohort_key, struct kueue_queue *queue)
{
    const struct yaml *groups = NULL;
    const char *cohort = NULL;

    if (!read_name(o->r, o->spec, cohort_key, false, &cohort) ||
        !reader_list(o->r, o->spec, "resourceGroups", &groups))
        return false;
    queue->cohort = xstrdup(cohort);
    for (size_t i = 0; i < yaml_len(groups); i++) {
        if (!read_group(o, yaml_at(groups, i), queue))
            return false;
    }
    return read_weight(o, queue);
}

static bool read_cohort(struct object *o, const char *name)
{
    note_other_keys(o, WORDS("parentName", "parent", "resourceGroups", "fairSharing"));
    return read_common(o, yaml_get(o->spec, "parent") ? "parent" : "parentName",
                       kueue_add_queue(o->import, name, true));
}

static bool read_preemption(struct object *o, struct queue_settings *settings)
{
    static const char *const reclaims[] = {"never", "lower-priority", "any"};
    const struct yaml *node = yaml_get(o->spec, "preemption");
    int reclaim = 0;
    int within = 0;
    int borrow = 0;

    if (!reader_keys(o->r, node, "preemption",
                     WORDS("reclaimWithinCohort", "withinClusterQueue", "borrowWithinCohort")) ||
        !reader_word(o->r, node, "reclaimWithinCohort", WORDS("Never", "LowerPriority", "Any"),
                     &reclaim) ||
        !reader_word(o->r, node, "withinClusterQueue",
                     WORDS("Never", "LowerPriority", "LowerOrNewerEqualPriority"), &within) ||
        !reader_word(o->r, yaml_get(node, "borrowWithinCohort"), "policy",
                     WORDS("Never", "LowerPriority"), &borrow))
        return false;
    queue_settings_put(settings, "preemption.reclaim", reclaims[reclaim]);
    if (within > 0)
        queue_settings_put(settings, "preemption.within-queue", "lower-priority");
    if (within > 0 || reclaim > 0)
        queue_settings_put(settings, "preemption.delay", "0s");
    if (within == 2)
        NOTE(o, "LowerOrNewerEqualPriority became lower-priority: equal priority never preempts");
    if (borrow > 0)
        NOTE(o, "borrowWithinCohort has no equivalent: a job that borrows never preempts");
    return true;
}

/* Understands a selector that only lists namespaces by name. */
static bool read_audience(struct object *o, struct kueue_queue *queue)
{
    static const char name_label[] = "kubernetes.io/metadata.name";
    const struct yaml *selector = yaml_get(o->spec, "namespaceSelector");
    const struct yaml *labels = NULL;
    const struct yaml *terms = NULL;

    if (!reader_keys(o->r, selector, "namespaceSelector",
                     WORDS("matchLabels", "matchExpressions")) ||
        !reader_map(o->r, selector, "matchLabels", &labels) ||
        !reader_list(o->r, selector, "matchExpressions", &terms))
        return false;

    size_t conditions = (labels ? labels->entries.len : 0) + yaml_len(terms);
    const struct yaml *term = yaml_at(terms, 0);

    queue->audience = KUEUE_NAMESPACES;
    if (conditions == 1 && yaml_get_text(labels, name_label)) {
        names_add(&queue->namespaces, yaml_get_text(labels, name_label));
    } else if (conditions == 1 && text_equal(yaml_get_text(term, "key"), name_label) &&
               text_equal(yaml_get_text(term, "operator"), "In")) {
        return reader_names(o->r, term, "values", &queue->namespaces);
    } else if (conditions > 0) {
        queue->audience = KUEUE_OTHER_SELECTOR;
        NOTE(o, "its namespaceSelector has no equivalent: each namespace that has a LocalQueue for "
                "it may submit");
    } else if (!selector) {
        queue->audience = KUEUE_NOBODY;
        NOTE(o, "it has no namespaceSelector, so nobody may submit to it, as in Kueue");
    } else {
        queue->audience = KUEUE_EVERYONE;
    }
    return true;
}

static bool read_stop_policy(struct object *o, int *policy)
{
    return reader_word(o->r, o->spec, "stopPolicy", WORDS("None", "Hold", "HoldAndDrain"), policy);
}

static bool read_admission_scope(struct object *o, struct queue_settings *settings)
{
    int by_usage = 0;

    if (!reader_word(o->r, yaml_get(o->spec, "admissionScope"), "admissionMode",
                     WORDS("NoAdmissionFairSharing", "UsageBasedAdmissionFairSharing"), &by_usage))
        return false;
    if (by_usage) {
        queue_settings_put(settings, "application.sort.policy", "fair");
        NOTE(o, "UsageBasedAdmissionFairSharing became application.sort.policy fair: users take "
                "turns by their use of GPUs, where Kueue's LocalQueues did");
    }
    return true;
}

static bool read_cluster_queue(struct object *o, const char *name)
{
    struct kueue_queue *queue = kueue_add_queue(o->import, name, false);
    int strict = 0;
    int stop = 0;

    /* flavorFungibility only matters with several flavors, which have their own note. */
    note_other_keys(o, WORDS("cohortName", "cohort", "resourceGroups", "fairSharing", "preemption",
                             "namespaceSelector", "queueingStrategy", "stopPolicy",
                             "flavorFungibility", "admissionScope"));
    if (!read_common(o, yaml_get(o->spec, "cohort") ? "cohort" : "cohortName", queue) ||
        !read_preemption(o, &queue->settings) || !read_audience(o, queue) ||
        !read_stop_policy(o, &stop) ||
        !reader_word(o->r, o->spec, "queueingStrategy", WORDS("BestEffortFIFO", "StrictFIFO"),
                     &strict) ||
        !read_admission_scope(o, &queue->settings))
        return false;
    if (strict) {
        queue_settings_put(&queue->settings, "reservation.delay", "0s");
        NOTE(o, "StrictFIFO became reservation.delay 0s: a later job may still pass where it does "
                "not delay the first");
    }
    if (stop > 0)
        queue_settings_put(&queue->settings, "admission", "hold");
    if (stop == 2)
        NOTE(o, "HoldAndDrain became admission: hold, which leaves running jobs alone");
    return true;
}

static bool read_local_queue(struct object *o, const char *namespace, const char *name)
{
    const char *target = NULL;
    quantity weight = 1000;
    int stop = 0;

    note_other_keys(o, WORDS("clusterQueue", "stopPolicy", "fairSharing"));
    if (!read_name(o->r, o->spec, "clusterQueue", true, &target) || !read_stop_policy(o, &stop) ||
        !read_quantity(o->r, yaml_get(o->spec, "fairSharing"), "weight", &weight))
        return false;
    if (weight != 1000)
        NOTE(o, "its fairSharing weight has no equivalent, since an alias is not a queue");

    struct kueue_local_queue *local = xmalloc(sizeof(*local));
    char *key = xasprintf("%s/%s", namespace, name);
    struct kueue_local_queue *earlier = strmap_get(&o->import->local_queues, key);

    *local = (struct kueue_local_queue){xstrdup(namespace), xstrdup(target), stop > 0};
    if (earlier)
        NOTE(o, "it is given twice, and the later one is used");
    local_queue_destroy(earlier);
    strmap_put(&o->import->local_queues, key, local);
    free(key);
    return true;
}

static void note_other_kind(struct object *o, const char *kind)
{
    int index = 0;

    if (text_equal(kind, "ResourceFlavor") && o->spec->entries.len > 0) {
        NOTE(o, "its node labels, taints and topology have no equivalent: put the selector and "
                "tolerations in the jobs");
    } else if (text_equal(kind, "Topology")) {
        NOTE(o, "list its levels' node labels under nodesortpolicy.topologylevels");
    } else if (text_equal(yaml_get_text(o->spec, "controllerName"),
                          "kueue.x-k8s.io/provisioning-request")) {
        NOTE(o, "it is not needed: " ASKS_ITSELF);
    } else if (text_equal(kind, "ProvisioningRequestConfig")) {
        NOTE(o,
             "give its class to muster serve as --provisioning-class; the rest has no equivalent");
    } else if (!word_parse(kind, WORDS("ResourceFlavor", "Workload", "WorkloadPriorityClass"),
                           &index, NULL)) {
        NOTE(o, "this kind has no equivalent");
    }
}

static bool read_object(struct kueue_import *import, struct reader *r, const struct yaml *node)
{
    const struct yaml *metadata = NULL;
    const struct yaml no_spec = {.kind = YAML_MAP, .line = node->line};
    struct object o = {import, r, &no_spec};
    const char *kind = NULL;
    const char *name = NULL;
    const char *namespace = "default";

    if (!read_name(r, node, "kind", true, &kind) || !reader_map(r, node, "metadata", &metadata) ||
        !read_name(r, metadata ? metadata : &no_spec, "name", true, &name) ||
        !read_name(r, metadata, "namespace", false, &namespace))
        return false;

    bool is_local = text_equal(kind, "LocalQueue");
    char *title =
        xasprintf("%s %s%s%s", kind, is_local ? namespace : "", is_local ? "/" : "", name);

    r->subject = title;

    bool ok = reader_map(r, node, "spec", &o.spec);

    if (ok && is_local)
        ok = read_local_queue(&o, namespace, name);
    else if (ok && text_equal(kind, "ClusterQueue"))
        ok = read_cluster_queue(&o, name);
    else if (ok && text_equal(kind, "Cohort"))
        ok = read_cohort(&o, name);
    else if (ok)
        note_other_kind(&o, kind);
    if (ok && strmap_len(&import->cluster_queues) + strmap_len(&import->cohorts) > QUEUES_MAX)
        ok = reader_fail(r, node->line, "there are more than %d queues", QUEUES_MAX);
    r->subject = NULL;
    free(title);
    return ok;
}

/* Of Kueue's own settings, only admission fair sharing bears on the queue file. */
static bool read_configuration(struct kueue_import *import, struct reader *r,
                               const struct yaml *node)
{
    const struct yaml *sharing = yaml_get(node, "admissionFairSharing");
    const char *text = NULL;
    struct buffer value = {0};
    struct error cause;
    int64_t half_life = 0;

    if (!reader_text(r, sharing, "usageHalfLifeTime", &text))
        return false;
    if (!text)
        return true;
    if (!duration_parse(text, &half_life, &cause))
        return reader_fail(r, yaml_get(sharing, "usageHalfLifeTime")->line, "usageHalfLifeTime: %s",
                           cause.text);
    if (half_life < SECOND_MS)
        buffer_puts(&value, "off");
    else
        duration_format(&value, half_life);
    free(import->half_life);
    import->half_life = buffer_take(&value);
    if (yaml_get(sharing, "resourceWeights"))
        kueue_note(import, "Configuration",
                   "resourceWeights has no equivalent: past use counts GPUs");
    return true;
}

/* The ConfigMap kueue-manager-config holds it as text. */
static bool read_embedded_configuration(struct kueue_import *import, struct reader *r,
                                        const struct yaml *text)
{
    struct error cause;
    struct yaml_file *file = yaml_parse(text->text, strlen(text->text), &cause);
    bool ok = file || reader_fail(r, text->line, CONFIGURATION_KEY ": %s", cause.text);

    r->subject = CONFIGURATION_KEY;
    if (file && file->documents.len > 0)
        ok = read_configuration(import, r, file->documents.items[0]);
    r->subject = NULL;
    yaml_destroy(file);
    return ok;
}

/* Reads an object, or a list of them as `kubectl get -o yaml` prints. */
static bool read_document(struct kueue_import *import, struct reader *r, const struct yaml *node)
{
    const struct yaml *items = node->kind == YAML_LIST ? node : yaml_get(node, "items");
    const char *version = yaml_get_text(node, "apiVersion");

    for (size_t i = 0; i < yaml_len(items); i++) {
        if (!read_document(import, r, yaml_at(items, i)))
            return false;
    }
    if (items)
        return true;
    if (version && text_starts_with(version, "config.kueue.x-k8s.io/"))
        return read_configuration(import, r, node);
    if (yaml_get_text(yaml_get(node, "data"), CONFIGURATION_KEY))
        return read_embedded_configuration(import, r,
                                           yaml_get(yaml_get(node, "data"), CONFIGURATION_KEY));
    if (!version && yaml_get(node, "kind"))
        return reader_fail(r, node->line, "this object has no apiVersion");
    if (!version)
        kueue_note(import, r->origin, "line %d starts no Kubernetes object; skipped", node->line);
    return !version || !text_starts_with(version, "kueue.x-k8s.io/") ||
           read_object(import, r, node);
}

bool kueue_import_add(struct kueue_import *import, const char *origin, const struct yaml_file *file,
                      struct error *err)
{
    struct reader r = {.origin = origin, .err = err};

    VEC_EACH (document, &file->documents) {
        if (!read_document(import, &r, *document))
            return false;
    }
    return true;
}
