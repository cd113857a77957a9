#include "workload/routing.h"

#include <string.h>

#include "base/text.h"

bool routing_has_scheduler(const struct routing *routing, const char *name)
{
    if (text_is_empty(name))
        return false;
    for (const char *at = routing->aliases; at && *at; at += strspn(at, ",")) {
        size_t len = strcspn(at, ",");

        if (len == strlen(name) && strncmp(at, name, len) == 0)
            return true;
        at += len;
    }
    return text_equal(name, routing->scheduler_name);
}

const char *mark_of(json_object *object, const char *key)
{
    const char *label = label_of(object, key);

    return label ? label : annotation_of(object, key);
}

bool names_a_queue(json_object *object)
{
    return label_of(object, QUEUE_LABEL) || label_of(object, KUEUE_QUEUE_LABEL);
}

bool pod_is_gated(json_object *pod)
{
    return json_find(json_array(pod, "spec.schedulingGates"), "name", ADMISSION_GATE) != NULL;
}

static bool any_uses_gpus(json_object *containers)
{
    JSON_EACH (container, containers) {
        JSON_EACH_KEY (each, json_map(container.value, "resources.limits")) {
            if (!json_text_is(each.value, "", "0") &&
                (gpu_name_is_routed(each.key) || text_starts_with(each.key, CLASS_RESOURCE_PREFIX)))
                return true;
        }
    }
    return false;
}

bool pod_uses_gpus(json_object *pod)
{
    return json_len(json_array(pod, "spec.resourceClaims")) > 0 ||
           any_uses_gpus(json_array(pod, "spec.containers")) ||
           any_uses_gpus(json_array(pod, "spec.initContainers"));
}

bool routing_is_asked_for(const struct routing *routing, json_object *pod)
{
    const char *scheduler = json_text(pod, "spec.schedulerName");
    bool is_default = text_is_empty(scheduler) || text_equal(scheduler, "default-scheduler");

    if (names_a_queue(pod))
        return true;
    if (!text_is_empty(json_text(pod, "spec.nodeName")))
        return false;
    return routing_has_scheduler(routing, scheduler) ||
           (is_default && label_of(pod, COSCHEDULING_LABEL));
}

bool routing_wants_pod(const struct routing *routing, json_object *pod)
{
    return routing_is_asked_for(routing, pod) || (routing->gpu_pods && pod_uses_gpus(pod));
}

void mark_member(json_object *pod, const char *resource)
{
    json_object *container = json_map(json_item(json_array(pod, "spec.containers"), 0), "");

    if (resource && container && !json_key(json_map(container, "resources.limits"), resource))
        json_set_key_text(json_ensure_map(container, "resources.limits"), resource, "0");
}

/* The API server allows no gate on a pod that names its node. The kubelet would have checked the
 * pod's own terms too, so they stay. */
static void ask_for_named_node(json_object *pod)
{
    const char *node = json_text(pod, "spec.nodeName");

    if (text_is_empty(node))
        return;

    json_object *terms = json_ensure_array(pod, TERMS_PATH);

    if (json_len(terms) == 0)
        json_push_map(terms);
    JSON_EACH (term, terms) {
        json_object *field = JSON_OF("key", "metadata.name", "operator", "In");

        json_push_text(json_ensure_array(field, "values"), node);
        if (json_map(term.value, ""))
            json_push(json_ensure_array(term.value, "matchFields"), json_hold(field));
        json_free(field);
    }
    json_remove(pod, "spec.nodeName");
}

void routing_take(const struct routing *routing, json_object *pod)
{
    ask_for_named_node(pod);
    json_set_text(pod, "spec.schedulerName", routing->scheduler_name);
    mark_member(pod, routing->member_resource);
    if (!pod_is_gated(pod))
        json_push(json_ensure_array(pod, "spec.schedulingGates"), JSON_OF("name", ADMISSION_GATE));
}
