#include "tests/unit/restart/cloud.h"

#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"
#include "workload/routing.h"

#define NODE_GPUS 8
#define SCAN_MS (10 * SECOND_MS)

struct cloud cloud;

void cloud_begin(void)
{
    cloud = (struct cloud){true, true, .most_nodes = 60, .in_stock = 60};
    store_create("configmaps", JSON_OF("metadata.name", "cluster-autoscaler-status",
                                       "metadata.namespace", "kube-system"));
}

json_object *cloud_add_node(const char *name, int gpus)
{
    store_create(
        "nodes",
        sample_json("{'metadata':{'name':'%s'},'status':{'allocatable':{'nvidia.com/gpu':'%d',"
                    "'cpu':'8','pods':'20'},'conditions':[{'type':'Ready','status':'True'}]}}",
                    name, gpus));
    return store_get("nodes", name);
}

static int gpus_in(json_object *resources)
{
    int64_t gpus = 0;

    text_to_int(json_text_or_empty(json_key(resources, "nvidia.com/gpu"), ""), &gpus);
    return (int)gpus;
}

static int gpus_of(json_object *pod)
{
    return gpus_in(json_map(json_item(json_array(pod, "spec.containers"), 0), "resources.limits"));
}

static bool shuns(json_object *pod, json_object *node)
{
    json_object *term = json_item(json_array(pod, TERMS_PATH), 0);

    JSON_EACH (field, json_array(term, "matchFields")) {
        if (json_find(json_array(field.value, "values"), "", json_text(node, "metadata.name")))
            return true;
    }
    JSON_EACH (rule, json_array(term, "matchExpressions")) {
        if (label_of(node, json_text(rule.value, "key")))
            return true;
    }
    return false;
}

/* It sees only bound pods, and takes every node for one that has or will have its GPUs. */
static int free_gpus_for(json_object *pod)
{
    int total = 0;

    STORE_EACH (node, "nodes") {
        int left = NODE_GPUS;

        STORE_EACH (other, "pods") {
            if (json_text_is(other, "spec.nodeName", json_text(node, "metadata.name")) &&
                json_text_is(other, "status.phase", "Running"))
                left -= gpus_of(other);
        }
        total += shuns(pod, node) ? 0 : left / gpus_of(pod) * gpus_of(pod);
    }
    for (int i = 0; i < cloud.bought; i++)
        total += cloud.due[i] ? NODE_GPUS : 0;
    return total;
}

/* Returns how many nodes it has bought, or -1 if it refuses. */
static int buy(json_object *pod, int gpus)
{
    int nodes = MAX(gpus - free_gpus_for(pod) + NODE_GPUS - 1, 0) / NODE_GPUS;

    if (cloud.bought + nodes > cloud.most_nodes)
        return -1;
    for (int i = 0; i < nodes; i++, cloud.bought++)
        cloud.due[cloud.bought] =
            cloud.bought < cloud.in_stock ? wire.now + BOOT_MS + i * cloud.stagger : TIME_NEVER;
    return nodes;
}

static void answer_request(json_object *request, int *booked)
{
    json_object *set = json_item(json_array(request, "spec.podSets"), 0);
    json_object *pod =
        json_map(store_get("podtemplates", json_text(set, "podTemplateRef.name")), "template");

    if (!pod)
        return;
    *booked += (int)json_int(set, "count", 0) * gpus_of(pod);
    if (json_at(request, "status"))
        return;

    bool is_met = buy(pod, *booked) >= 0;

    store_change("provisioningrequests", request,
                 sample_json("{'status':{'conditions':[{'type':'Accepted','status':'True'},"
                             "{'type':'Provisioned','status':'%s','reason':'%s'}]}}",
                             is_met ? "True" : "False",
                             is_met ? "CapacityIsProvisioned" : "CapacityIsNotFound"));
}

static void answer_placeholders(int booked)
{
    json_object *last = NULL;

    STORE_EACH (pod, "pods") {
        if (json_text_is(decode_unscheduled_condition(pod), "reason", "Unschedulable")) {
            booked += gpus_of(pod);
            last = pod;
        }
    }

    int nodes = last ? buy(last, booked) : 0;

    if (nodes)
        store_create(
            "events",
            sample_json("{'metadata':{'name':'e%lld'},'reason':'%s','message':'%s',"
                        "'involvedObject':{'name':'%s','uid':'%s'}}",
                        (long long)store_version(),
                        nodes > 0 ? "TriggeredScaleUp" : "NotTriggerScaleUp",
                        nodes > 0 ? "pod triggered scale-up" : "max node group size reached",
                        json_text(last, "metadata.name"), json_text(last, "metadata.uid")));
}

static void scan(void)
{
    int booked = 0;

    for (int i = 0; i < cloud.bought; i++) {
        char name[16];

        if (!cloud.due[i] || cloud.due[i] > wire.now)
            continue;
        snprintf(name, sizeof(name), "new-%d", i);
        cloud_add_node(name, NODE_GPUS);
        cloud.due[i] = 0;
    }
    STORE_EACH (request, "provisioningrequests") {
        if (cloud.reads_requests)
            answer_request(request, &booked);
    }
    if (cloud.reads_placeholders)
        answer_placeholders(booked);
}

void cloud_run(int64_t ms, int64_t down_ms)
{
    for (int64_t end = wire.now + ms; wire.now < end;) {
        process_run(MIN(SCAN_MS, end - wire.now), down_ms);
        scan();
    }
}
