#include "tests/unit/kube/device_rig.h"

#include "base/atom.h"
#include "config/queues.h"
#include "kube/decode/decode.h"
#include "kube/decode/devices.h"
#include "sched/view.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

static json_object *parse(char *quoted)
{
    char *text = quoted_text(quoted);

    for (char *mark = text; (mark = strchr(mark, '`'));)
        *mark = '\'';

    json_object *object = json_parse(text, strlen(text), NULL);

    if (!object)
        fail_msg("%s", text);
    free(text);
    free(quoted);
    return object;
}

static void put_class(struct rig *rig, const char *name, const char *test, const char *serves)
{
    json_object *class =
        parse(xasprintf("{'spec':{'extendedResourceName':'%s'" WHERE("%s") "}}", serves, test));

    sched_put_device_class(rig->sched, name, decode_device_class(class));
    json_free(class);
}

#define IS_NVIDIAS(type) \
    "device.driver == `" NVIDIA "` && device.attributes[`" NVIDIA "`].type == `" type "`"

void rig_open(struct rig *rig, const char *max)
{
    const struct sched_options options = sched_default_options();
    char *queues = xasprintf("partitions: [{name: default, queues: [{name: root, submitacl: '*', "
                             "queues: [{name: q, resources: {max: {%s}}}]}]}]",
                             max);

    *rig = (struct rig){sched_create(&options), .now = 1000000};
    sched_set_queues(rig->sched, queues_parse(queues, strlen(queues), NULL, NULL));
    free(queues);
    for (const char *name = "abc"; *name; name++) {
        json_object *node =
            quoted_json("{'metadata':{'name':'%c','labels':{'kubernetes.io/hostname'"
                        ":'%c'}},'status':{'allocatable':{'pods':20}}}",
                        *name, *name);
        struct node_spec spec = {0};

        assert_true(decode_node(node, &spec, NULL));
        sched_put_node(rig->sched, &spec);
        json_free(node);
    }
    put_class(rig, "gpu", IS_NVIDIAS("gpu"), "nvidia.com/gpu");
    put_class(rig, "mig", IS_NVIDIAS("mig"), "");
    put_class(rig, "nic", "device.driver == `nic.example`", "");
}

void rig_close(struct rig *rig)
{
    sched_destroy(rig->sched);
    forecasts_clear(&rig->forecasts);
}

void rig_put_slice(struct rig *rig, const char *name, const char *spec)
{
    json_object *slice =
        spec ? parse(xasprintf("{'spec':{'pool':{'name':'%s','resourceSliceCount':1},%s}}", name,
                               spec))
             : NULL;

    sched_put_slice(rig->sched, name, slice ? decode_slice(slice) : NULL);
    json_free(slice);
}

void rig_put_claim(struct rig *rig, const char *name, const char *devices, const char *more)
{
    json_object *claim = parse(xasprintf("{'spec':{'devices':{%s}}%s}", devices, more));

    sched_put_device_claim(rig->sched, name, decode_device_claim(claim));
    json_free(claim);
}

const struct pod_shape *rig_shape(struct rig *rig, const char *devices, const char *shared)
{
    struct pod_shape draft = {.namespace = atom_get("ns")};

    resources_set(&draft.request, RESOURCE_PODS, 1);
    if (!devices) {
        resources_set(&draft.request, RESOURCE_GPU, 1);
        return shape_intern(&draft);
    }

    json_object *spec = parse(xasprintf("{'devices':{%s}}", devices));

    draft.claims = xcalloc(1, sizeof(*draft.claims));
    VEC_PUSH(&draft.claims->list,
             (struct pod_claim){atom_get("entry"), atom_get("source"), atom_get(shared),
                                .spec = decode_claim_spec(spec)});
    forecast_claims(&rig->forecasts, &sched_cluster(rig->sched)->devices, &draft);
    json_free(spec);
    return shape_intern(&draft);
}

void rig_put_gang(struct rig *rig, const char *uid, const struct pod_shape *shape, uint32_t count)
{
    const struct role_spec role = {.name = "w", .count = count, .required = count, .shape = shape};

    sched_put_gang(rig->sched, &(struct gang_spec){.uid = uid,
                                                   .namespace = "ns",
                                                   .name = uid,
                                                   .queue = "root.q",
                                                   .queued_at = rig->now,
                                                   .roles = &role,
                                                   .role_count = 1});
}

void rig_run(struct rig *rig)
{
    sched_run(rig->sched, ++rig->now);
}

const struct resources *rig_used(const struct rig *rig)
{
    return &sched_tree(rig->sched)->root->meter.used;
}
