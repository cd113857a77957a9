/* decode.c - the parts that objects share, and nodes, quotas and namespaces. */
#include "kube/decode/decode.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "gpu/layout.h"
#include "net/timestamp.h"

#define YUNIKORN "yunikorn.apache.org/"

bool decode_quantity(json_object *value, quantity *amount, struct error *err)
{
    const char *text = json_text(value, "");

    *amount = 0;
    if (!value)
        return true;
    if (!quantity_parse(text ? text : json_dump(value, NULL), amount, err))
        return false;
    return *amount >= 0 || error_set(err, "%s is negative", json_dump(value, NULL));
}

static bool set_amount(struct resources *resources, uint32_t id, json_object *value,
                       struct error *err)
{
    quantity amount;

    if (!decode_quantity(value, &amount, err))
        return false;
    resources_set(resources, id, resource_amount(id, amount));
    return true;
}

bool decode_resources(json_object *map, struct resources *resources, struct error *err)
{
    JSON_EACH_KEY (each, map) {
        if (!set_amount(resources, resource_id(each.key), each.value, err))
            return error_wrap(err, "%s", each.key);
    }
    return true;
}

void decode_labels(json_object *map, struct labels *labels)
{
    JSON_EACH_KEY (each, map)
        labels_set(labels, each.key, json_text_or_empty(each.value, ""));
}

void decode_label_matches(json_object *map, struct selector *selector)
{
    JSON_EACH_KEY (each, map) {
        const char *value = json_text_or_empty(each.value, "");

        selector_require(selector, each.key, SELECT_IN, &value, 1);
    }
}

static bool decode_requirement(json_object *from, const char *key_field, struct selector *selector,
                               struct error *err)
{
    const char *key = json_text(from, key_field);
    const char *name = json_text_or_empty(from, "operator");
    VEC(const char *) values = {0};
    enum selector_op op;

    if (text_is_empty(key))
        return error_set(err, "%s is missing", key_field);
    if (!selector_op_parse(name, &op))
        return error_set(err, "unknown operator \"%s\"", name);
    JSON_EACH (each, json_key(from, "values"))
        VEC_PUSH(&values, json_text_or_empty(each.value, ""));
    selector_require(selector, key, op, values.items, values.len);
    VEC_CLEAR(&values);
    return true;
}

static bool decode_requirements(json_object *from, const char *path, const char *key_field,
                                struct selector *selector, struct error *err)
{
    JSON_EACH (each, json_at(from, path)) {
        if (!decode_requirement(each.value, key_field, selector, err))
            return error_wrap(err, "%s[%zu]", path, each.index);
    }
    return true;
}

bool decode_label_selector(json_object *from, struct selector *selector, struct error *err)
{
    if (!from) {
        selector_require(selector, "", SELECT_IN, NULL, 0);
        return true;
    }
    decode_label_matches(json_key(from, "matchLabels"), selector);
    return decode_requirements(from, "matchExpressions", "key", selector, err);
}

bool decode_node_term(json_object *from, struct node_term *term, struct error *err)
{
    return decode_requirements(from, "matchExpressions", "key", &term->labels, err) &&
           decode_requirements(from, "matchFields", "key", &term->fields, err);
}

bool decode_node_choice(json_object *from, struct node_choice *choice, struct error *err)
{
    JSON_EACH (each, json_key(from, "nodeSelectorTerms")) {
        if (!decode_node_term(each.value, VEC_ADD(choice), err))
            return error_wrap(err, "nodeSelectorTerms[%zu]", each.index);
    }
    /* A selector without terms matches no node, and so does an empty term. */
    if (from && choice->len == 0)
        VEC_ADD(choice);
    return true;
}

enum taint_effect decode_taint_effect(json_object *taint_or_toleration)
{
    const char *effect = json_text(taint_or_toleration, "effect");

    if (text_is_empty(effect))
        return TAINT_ANY;
    if (text_equal(effect, "NoSchedule"))
        return TAINT_NO_SCHEDULE;
    return text_equal(effect, "NoExecute") ? TAINT_NO_EXECUTE : TAINT_PREFER_NO_SCHEDULE;
}

static const char *value_in(json_object *object, const char *path, const char *key)
{
    const char *value = json_key_text(json_map(object, path), key);

    return text_is_empty(value) ? NULL : value;
}

const char *label_of(json_object *object, const char *key)
{
    return value_in(object, "metadata.labels", key);
}

const char *annotation_of(json_object *object, const char *key)
{
    return value_in(object, "metadata.annotations", key);
}

json_object *controller_ref(json_object *object)
{
    JSON_EACH (each, json_array(object, "metadata.ownerReferences")) {
        if (json_flag(each.value, "controller", false))
            return each.value;
    }
    return NULL;
}

const char *decode_atom(json_object *root, const char *path)
{
    const char *text = json_text(root, path);

    return text_is_empty(text) ? NULL : atom_get(text);
}

json_object *node_ready_condition(json_object *node)
{
    return json_find(json_array(node, "status.conditions"), "type", "Ready");
}

/* A pod that tolerates every taint would be planned there, and be evicted at once. */
static bool is_leaving(json_object *node)
{
    json_object *taints = json_at(node, "spec.taints");

    return json_at(node, "metadata.deletionTimestamp") ||
           json_find(taints, "key", "ToBeDeletedByClusterAutoscaler") ||
           json_find(taints, "key", "karpenter.sh/disrupted");
}

bool decode_node(json_object *node, struct node_spec *spec, struct error *err)
{
    json_object *annotations = json_at(node, "metadata.annotations");

    spec->name = atom_get(json_text_or_empty(node, "metadata.name"));
    spec->cordoned = json_flag(node, "spec.unschedulable", false);
    spec->silent = json_text_is(node_ready_condition(node), "status", "Unknown") ||
                   json_find(json_at(node, "spec.taints"), "key", "node.kubernetes.io/unreachable");
    spec->quarantined = json_key(json_map(node, "metadata.labels"), QUARANTINE_LABEL) != NULL;
    spec->leaving = is_leaving(node);
    spec->created_at = timestamp_parse(json_text(node, "metadata.creationTimestamp"), 0);
    spec->topology = decode_atom(json_key(annotations, LAYOUT_ANNOTATION), "");
    decode_labels(json_at(node, "metadata.labels"), &spec->labels);
    JSON_EACH (each, json_at(node, "spec.taints")) {
        VEC_PUSH(&spec->taints, (struct taint){
                                    .key = atom_get(json_text_or_empty(each.value, "key")),
                                    .value = decode_atom(each.value, "value"),
                                    .effect = decode_taint_effect(each.value),
                                });
    }
    if (!decode_resources(json_at(node, "status.capacity"), &spec->capacity, err))
        return error_wrap(err, "status.capacity");
    return decode_resources(json_at(node, "status.allocatable"), &spec->allocatable, err) ||
           error_wrap(err, "status.allocatable");
}

/* Which vector a quota's key belongs in. Moves `*key` past its prefix. */
static struct resources *quota_part(struct quota_amounts *amounts, const char **key)
{
    if (text_starts_with(*key, "limits.")) {
        *key += strlen("limits.");
        return &amounts->limits;
    }
    if (text_starts_with(*key, "requests.")) {
        *key += strlen("requests.");
        return &amounts->requests;
    }
    if (text_starts_with(*key, "count/"))
        *key += strlen("count/");

    bool of_pods = text_equal(*key, "pods") || text_equal(*key, "cpu") ||
                   text_equal(*key, "memory") || text_equal(*key, "ephemeral-storage") ||
                   text_starts_with(*key, "hugepages-");

    return of_pods ? &amounts->requests : &amounts->objects;
}

/* Where two keys limit the same thing, the one that leaves less counts. */
static bool decode_quota_limits(json_object *limits, json_object *usage, struct quota_spec *spec,
                                struct error *err)
{
    JSON_EACH_KEY (each, limits) {
        const char *name = each.key;
        struct resources *hard = quota_part(&spec->hard, &name);
        struct resources *used = quota_part(&spec->used, &(const char *){each.key});
        uint32_t id = resource_id(name);
        quantity limit;
        quantity taken;

        if (!decode_quantity(each.value, &limit, err) ||
            !decode_quantity(json_key(usage, each.key), &taken, err))
            return error_wrap(err, "%s", each.key);
        if (!resources_find(hard, id) || resource_amount(id, limit) - resource_amount(id, taken) <
                                             resources_get(hard, id) - resources_get(used, id)) {
            resources_set(hard, id, resource_amount(id, limit));
            resources_set(used, id, resource_amount(id, taken));
        }
    }
    return true;
}

bool decode_quota(json_object *quota, struct quota_spec *spec, struct error *err)
{
    json_object *used = json_at(quota, "status.used");

    spec->namespace = atom_get(json_text_or_empty(quota, "metadata.namespace"));
    spec->name = atom_get(json_text_or_empty(quota, "metadata.name"));
    JSON_EACH (each, json_at(quota, "spec.scopes"))
        selector_require(&spec->scopes, json_text_or_empty(each.value, ""), SELECT_EXISTS, NULL, 0);

    /* The server enforces the status, which follows the spec a moment later. */
    return decode_quota_limits(json_at(quota, "spec.hard"), used, spec, err) &&
           decode_quota_limits(json_at(quota, "status.hard"), used, spec, err) &&
           decode_requirements(quota, "spec.scopeSelector.matchExpressions", "scopeName",
                               &spec->scopes, err);
}

/* An annotation that holds a JSON map of quantities. */
static bool decode_annotated_resources(json_object *annotations, const char *key,
                                       struct resources *resources, struct error *err)
{
    const char *text = json_key_text(annotations, key);

    if (text_is_empty(text))
        return true;

    json_object *map = json_parse(text, strlen(text), err);
    bool ok = map && (json_map(map, "") || error_set(err, "expected a JSON map")) &&
              decode_resources(map, resources, err);

    json_free(map);
    if (!ok)
        resources_clear(resources);
    return ok || error_wrap(err, "annotation %s", key);
}

static bool decode_legacy_max(json_object *annotations, const char *key, uint32_t id,
                              struct resources *max, struct error *err)
{
    json_object *value = json_key(annotations, key);

    return !value || set_amount(max, id, value, err) || error_wrap(err, "annotation %s", key);
}

static bool decode_max_applications(json_object *annotations, uint64_t *max, struct error *err)
{
    const char *text = json_key_text(annotations, YUNIKORN "namespace.maxApps");
    int64_t number = 0;

    if (text && (!text_to_int(text, &number) || number < 0))
        return error_set(err, "annotation " YUNIKORN "namespace.maxApps: \"%s\" is no count", text);
    *max = (uint64_t)number;
    return true;
}

bool decode_namespace(json_object *namespace, struct decoded_namespace *decoded, struct error *err)
{
    json_object *annotations = json_at(namespace, "metadata.annotations");
    const char *parent = json_key_text(annotations, YUNIKORN "parentqueue");
    struct resources *max = &decoded->max;
    bool ok = decode_annotated_resources(annotations, YUNIKORN "namespace.quota", max, err);

    if (max->len == 0) {
        ok &= decode_legacy_max(annotations, YUNIKORN "namespace.max.cpu", RESOURCE_CPU, max, err);
        ok &= decode_legacy_max(annotations, YUNIKORN "namespace.max.memory", RESOURCE_MEMORY, max,
                                err);
    }
    ok &= decode_annotated_resources(annotations, YUNIKORN "namespace.guaranteed",
                                     &decoded->guaranteed, err);
    ok &= decode_max_applications(annotations, &decoded->spec.max_applications, err);
    decode_labels(json_at(namespace, "metadata.labels"), &decoded->labels);
    decoded->spec.name = json_text_or_empty(namespace, "metadata.name");
    decoded->spec.labels = &decoded->labels;
    decoded->spec.parent_queue = text_is_empty(parent) ? NULL : parent;
    decoded->spec.max = max->len > 0 ? max : NULL;
    decoded->spec.guaranteed = decoded->guaranteed.len > 0 ? &decoded->guaranteed : NULL;
    return ok;
}

void decoded_namespace_clear(struct decoded_namespace *decoded)
{
    labels_clear(&decoded->labels);
    resources_clear(&decoded->max);
    resources_clear(&decoded->guaranteed);
}
