/* decode_pod.c - a pod's ports, placement rules and state. */
#include "kube/decode/decode.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "kube/decode/checkpoint.h"
#include "net/timestamp.h"

/* What kube-scheduler's own gang scheduling says of a pod that fits, while others do not. */
#define WAITS_FOR_ITS_GROUP "pod group is unschedulable"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define NODE_AFFINITY "spec.affinity.nodeAffinity." REQUIRED
#define POD_AFFINITY "spec.affinity.podAffinity." REQUIRED
#define POD_ANTI_AFFINITY "spec.affinity.podAntiAffinity." REQUIRED

static int32_t small_int(json_object *root, const char *path, int32_t absent)
{
    int64_t value = json_int(root, path, absent);

    return (int32_t)MIN(MAX(value, 0), INT32_MAX);
}

static const char *atom_unless(json_object *root, const char *path, const char *usual)
{
    return json_text_is(root, path, usual) ? NULL : decode_atom(root, path);
}

static void decode_container_ports(json_object *container, bool host_network,
                                   struct pod_shape *draft)
{
    JSON_EACH (each, json_key(container, "ports")) {
        int32_t port = small_int(each.value, host_network ? "containerPort" : "hostPort", 0);

        if (port > 0)
            VEC_PUSH(&draft->ports, (struct host_port){
                                        .address = atom_unless(each.value, "hostIP", "0.0.0.0"),
                                        .protocol = atom_unless(each.value, "protocol", "TCP"),
                                        .port = port,
                                    });
    }
}

static void decode_ports(json_object *pod, struct pod_shape *draft)
{
    bool host_network = json_flag(pod, "spec.hostNetwork", false);

    JSON_EACH (each, json_at(pod, "spec.initContainers")) {
        if (json_text_is(each.value, "restartPolicy", "Always"))
            decode_container_ports(each.value, host_network, draft);
    }
    JSON_EACH (each, json_at(pod, "spec.containers"))
        decode_container_ports(each.value, host_network, draft);
}

/* Requires, for each of `keys`, the pod's own value. Where the API server has done so already,
 * the repeat changes nothing. */
static void fold_label_keys(json_object *pod, json_object *keys, enum selector_op op,
                            struct selector *selector)
{
    JSON_EACH (each, keys) {
        const char *key = json_text(each.value, "");
        const char *value = json_key_text(json_at(pod, "metadata.labels"), key);

        if (value)
            selector_require(selector, key, op, &value, 1);
    }
}

/* What a pod affinity term and a spread constraint share. */
static bool decode_peers(json_object *pod, json_object *from, struct selector *peers,
                         const char **topology_key, struct error *err)
{
    *topology_key = decode_atom(from, "topologyKey");
    if (!*topology_key)
        return error_set(err, "topologyKey is missing");
    if (!decode_label_selector(json_map(from, "labelSelector"), peers, err))
        return error_wrap(err, "labelSelector");
    fold_label_keys(pod, json_key(from, "matchLabelKeys"), SELECT_IN, peers);
    fold_label_keys(pod, json_key(from, "mismatchLabelKeys"), SELECT_NOT_IN, peers);
    return true;
}

static bool decode_term(json_object *pod, json_object *from, struct pod_term *term,
                        struct error *err)
{
    json_object *namespaces = json_map(from, "namespaceSelector");

    JSON_EACH (each, json_key(from, "namespaces"))
        VEC_PUSH(&term->namespaces, atom_get(json_text_or_empty(each.value, "")));
    term->has_namespace_selector = namespaces != NULL;
    if (namespaces && !decode_label_selector(namespaces, &term->namespace_selector, err))
        return error_wrap(err, "namespaceSelector");
    return decode_peers(pod, from, &term->pods, &term->topology_key, err);
}

static bool any_term_crosses(json_object *terms, const char *path)
{
    JSON_EACH (each, terms) {
        json_object *term = json_at(each.value, path);

        if (json_len(json_key(term, "namespaces")) > 0 || json_map(term, "namespaceSelector"))
            return true;
    }
    return false;
}

static bool crosses_namespaces(json_object *affinity)
{
    return any_term_crosses(json_key(affinity, REQUIRED), "") ||
           any_term_crosses(json_key(affinity, PREFERRED), "podAffinityTerm");
}

bool decode_pod_footprint(json_object *pod, const char *namespace, struct pod_shape *draft,
                          struct error *err)
{
    draft->namespace = atom_get(namespace);
    draft->priority_class = decode_atom(pod, "spec.priorityClassName");
    draft->has_deadline = json_int(pod, "spec.activeDeadlineSeconds", -1) >= 0;
    draft->crosses_namespaces = crosses_namespaces(json_at(pod, "spec.affinity.podAffinity")) ||
                                crosses_namespaces(json_at(pod, "spec.affinity.podAntiAffinity"));
    decode_ports(pod, draft);
    if (!decode_pod_resources(pod, draft, err))
        return false;
    JSON_EACH (each, json_at(pod, POD_ANTI_AFFINITY)) {
        if (!decode_term(pod, each.value, VEC_ADD(&draft->anti_affinity), err))
            return error_wrap(err, POD_ANTI_AFFINITY "[%zu]", each.index);
    }
    return true;
}

static bool decode_spread(json_object *pod, json_object *from, struct spread_rule *rule,
                          struct error *err)
{
    rule->max_skew = small_int(from, "maxSkew", 1);
    rule->min_domains = small_int(from, "minDomains", 1);
    rule->ignores_node_affinity = json_text_is(from, "nodeAffinityPolicy", "Ignore");
    rule->honours_taints = json_text_is(from, "nodeTaintsPolicy", "Honor");
    return decode_peers(pod, from, &rule->pods, &rule->topology_key, err);
}

struct toleration decode_toleration(json_object *from)
{
    return (struct toleration){
        .key = decode_atom(from, "key"),
        .value = decode_atom(from, "value"),
        .any_value = json_text_is(from, "operator", "Exists"),
        .effect = decode_taint_effect(from),
    };
}

static bool decode_peer_preferences(json_object *pod, const char *path, int sign,
                                    struct preferences *preferences, struct error *err)
{
    JSON_EACH (each, json_at(pod, path)) {
        struct peer_preference *preference = VEC_ADD(&preferences->peers);

        preference->weight = sign * small_int(each.value, "weight", 0);
        if (!decode_term(pod, json_key(each.value, "podAffinityTerm"), &preference->term, err))
            return error_wrap(err, "%s[%zu]", path, each.index);
    }
    return true;
}

static bool decode_preferences(json_object *pod, struct preferences *preferences, struct error *err)
{
    JSON_EACH (each, json_at(pod, "spec.affinity.nodeAffinity." PREFERRED)) {
        struct node_preference *preference = VEC_ADD(&preferences->nodes);

        preference->weight = small_int(each.value, "weight", 0);
        if (!decode_node_term(json_key(each.value, "preference"), VEC_ADD(&preference->nodes), err))
            return error_wrap(err, "spec.affinity.nodeAffinity." PREFERRED "[%zu]", each.index);
    }
    return decode_peer_preferences(pod, "spec.affinity.podAffinity." PREFERRED, 1, preferences,
                                   err) &&
           decode_peer_preferences(pod, "spec.affinity.podAntiAffinity." PREFERRED, -1, preferences,
                                   err);
}

bool decode_pod_rules(json_object *pod, struct pod_shape *draft, struct error *err)
{
    decode_label_matches(json_at(pod, "spec.nodeSelector"), &draft->rules.selector);
    JSON_EACH (each, json_at(pod, "spec.tolerations"))
        VEC_PUSH(&draft->rules.tolerations, decode_toleration(each.value));
    if (!decode_node_choice(json_map(pod, NODE_AFFINITY), &draft->rules.affinity, err))
        return error_wrap(err, NODE_AFFINITY);
    JSON_EACH (each, json_at(pod, POD_AFFINITY)) {
        if (!decode_term(pod, each.value, VEC_ADD(&draft->affinity), err))
            return error_wrap(err, POD_AFFINITY "[%zu]", each.index);
    }
    JSON_EACH (each, json_at(pod, "spec.topologySpreadConstraints")) {
        struct spread_rule *rule = json_text_is(each.value, "whenUnsatisfiable", "ScheduleAnyway")
                                       ? VEC_ADD(&draft->preferences.spread)
                                       : VEC_ADD(&draft->spread);

        if (!decode_spread(pod, each.value, rule, err))
            return error_wrap(err, "spec.topologySpreadConstraints[%zu]", each.index);
    }
    return decode_preferences(pod, &draft->preferences, err);
}

static const char *term_pin(json_object *term)
{
    const char *pin = NULL;

    JSON_EACH (each, json_key(term, "matchFields")) {
        json_object *values = json_key(each.value, "values");

        if (json_text_is(each.value, "key", "metadata.name") &&
            json_text_is(each.value, "operator", "In") && json_len(values) == 1)
            pin = json_text(json_item(values, 0), "");
    }
    return pin;
}

/* The node that every term of the node affinity names, or NULL. */
static const char *pod_pin(json_object *pod)
{
    json_object *terms = json_at(pod, NODE_AFFINITY ".nodeSelectorTerms");
    const char *pin = term_pin(json_item(terms, 0));

    JSON_EACH (each, terms) {
        if (each.index > 0 && !text_equal(term_pin(each.value), pin))
            return NULL;
    }
    return pin;
}

static const char *text_or_null(json_object *root, const char *path)
{
    const char *text = json_text(root, path);

    return text_is_empty(text) ? NULL : text;
}

json_object *decode_unscheduled_condition(json_object *pod)
{
    json_object *condition = json_find(json_at(pod, "status.conditions"), "type", "PodScheduled");

    return json_text_is(condition, "status", "False") ? condition : NULL;
}

int64_t decode_pod_end(json_object *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    int64_t end = 0;

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_EACH (each, json_array(pod, lists[i]))
            end =
                MAX(end, timestamp_parse(json_text(each.value, "state.terminated.finishedAt"), 0));
    }
    return end;
}

int64_t pod_deleted_at(json_object *pod)
{
    int64_t gone_by = timestamp_parse(json_text(pod, "metadata.deletionTimestamp"), 0);
    int64_t grace = json_int(pod, "metadata.deletionGracePeriodSeconds", 0);

    return MAX(gone_by - MIN(MAX(grace, 0), INT32_MAX) * SECOND_MS, 0);
}

void decode_pod_state(json_object *pod, struct pod_spec *spec)
{
    const char *phase = json_text(pod, "status.phase");

    spec->uid = json_text_or_empty(pod, "metadata.uid");
    spec->namespace = json_text_or_empty(pod, "metadata.namespace");
    spec->name = json_text_or_empty(pod, "metadata.name");
    spec->terminating = json_text(pod, "metadata.deletionTimestamp") != NULL;
    spec->gone_by = timestamp_parse(json_text(pod, "metadata.deletionTimestamp"), 0);
    spec->deleted_at = pod_deleted_at(pod);
    spec->node = text_or_null(pod, "spec.nodeName");
    spec->pinned = pod_pin(pod);
    if (text_equal(phase, "Succeeded"))
        spec->state = POD_DONE;
    else if (text_equal(phase, "Failed"))
        spec->state = POD_FAILED;
    if (spec->state != POD_LIVE)
        spec->ended_at = decode_pod_end(pod);
    if (spec->node) {
        spec->started_at = timestamp_parse(json_text(pod, "status.startTime"), 0);
        spec->grace = pod_grace(pod);
        spec->checkpointed_at = decode_checkpoint(pod);
        return;
    }

    json_object *condition = decode_unscheduled_condition(pod);
    const char *message = json_text_or_empty(condition, "message");

    spec->nominated = text_or_null(pod, "status.nominatedNodeName");
    if (json_text_is(condition, "reason", "Unschedulable") &&
        !text_starts_with(message, WAITS_FOR_ITS_GROUP))
        spec->unschedulable = message;
}
