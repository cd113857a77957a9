/* Storage, from Kubernetes' objects to a plan. Nodes a1 and a2 are in one zone, and b1 to b3 in
 * another. Each has room for two members. */
#include <string.h>

#include "cluster/mounts.h"
#include "gpu/plan.h"
#include "kube/decode/decode.h"
#include "kube/decode/storage.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

#define ZONE "topology.kubernetes.io/zone"
#define NODES(key, value)                                                                \
    "'nodeAffinity':{'required':{'nodeSelectorTerms':[{'matchExpressions':[{'key':'" key \
    "','operator':'In','values':['" value "']}]}]}}"
#define ASKS(size, mode)                                                                          \
    "'storageClassName':'c','accessModes':['" mode "'],'resources':{'requests':{'storage':'" size \
    "'}}"
#define RWO "ReadWriteOnce"

#define CLASS(more)                                                                 \
    {                                                                               \
        STORAGE_CLASS, "c", "{'volumeBindingMode':'WaitForFirstConsumer'," more "}" \
    }
#define BY_HAND CLASS("'provisioner':'kubernetes.io/no-provisioner'")
#define BY_DRIVER CLASS("'provisioner':'d'")
#define UNBOUND(size)                                              \
    {                                                              \
        STORAGE_CLAIM, "ns/data", "{'spec':{" ASKS(size, RWO) "}}" \
    }
#define BOUND(mode)                                                                  \
    {                                                                                \
        STORAGE_CLAIM, "ns/data",                                                    \
            "{'metadata':{'annotations':{'pv.kubernetes.io/"                         \
            "bind-completed':'yes'}},'spec':{'volumeName':'v'," ASKS("1", mode) "}}" \
    }
#define FREE(name, size, where)                                                                   \
    {                                                                                             \
        STORAGE_VOLUME, name,                                                                     \
            "{'status':{'phase':'Available'},'spec':{'storageClassName':'c','accessModes':['" RWO \
            "'],'capacity':{'storage':'" size "'}," where "}}"                                    \
    }
#define DRIVER_ON(node, more)                                                      \
    {                                                                              \
        STORAGE_NODE_DRIVERS, node, "{'spec':{'drivers':[{'name':'d'," more "}]}}" \
    }
#define CSI(name)                                                                               \
    {                                                                                           \
        STORAGE_VOLUME, name,                                                                   \
            "{'spec':{'csi':{'driver':'d','volumeHandle':'" name "'}," NODES("host", "a1") "}}" \
    }

#define SHARED "{'persistentVolumeClaim':{'claimName':'data'}}"
#define EACH(size) \
    "{'name':'scratch','ephemeral':{'volumeClaimTemplate':{'spec':{" ASKS(size, RWO) "}}}}"

static const struct plan_case {
    const char *name;
    const char *volumes;
    uint32_t members;
    const char *want; /* the nodes that may be used, or the refusal and what it names */
    struct {
        enum storage_kind kind;
        const char *name;
        const char *json;
    } objects[6];
} plans[] = {
    {"a bound volume's affinity", SHARED, 2, "a1", {BOUND(RWO), CSI("v")}},
    {"a bound volume's zone label",
     SHARED,
     3,
     "a1 a2",
     {BOUND(RWO),
      {STORAGE_VOLUME, "v",
       "{'metadata':{'labels':{'failure-domain.beta.kubernetes.io/zone':'c__a'}}}"}}},
    {"a bound claim with no volume", SHARED, 1, "!bound data", {BOUND(RWO)}},
    {"a claim that binds at once", SHARED, 1, "!bound data", {UNBOUND("1")}},
    {"the only local volume",
     SHARED,
     2,
     "b2",
     {BY_HAND, UNBOUND("2"), FREE("small", "1", NODES("host", "a1")),
      FREE("v", "2", NODES("host", "b2"))}},
    {"a promised volume comes first",
     SHARED,
     1,
     "b3",
     {BY_HAND, UNBOUND("1"), FREE("free", "1", NODES("host", "a1")),
      FREE("v", "9", "'claimRef':{'namespace':'ns','name':'data'}," NODES("host", "b3"))}},
    {"a class of one zone",
     SHARED,
     1,
     "b1 b2 b3",
     {UNBOUND("1"),
      CLASS("'provisioner':'d','allowedTopologies':[{'matchLabelExpressions':[{'key':'" ZONE
            "','values':['b']}]}]")}},
    {"a claim that is being provisioned",
     SHARED,
     1,
     "b2",
     {BY_DRIVER,
      {STORAGE_CLAIM, "ns/data",
       "{'metadata':{'annotations':{'volume.kubernetes.io/selected-node':'b2'}},'spec':{" ASKS(
           "1", RWO) "}}"}}},
    {"a shared new volume needs the larger zone", SHARED, 5, "b1 b2 b3", {BY_DRIVER, UNBOUND("1")}},
    {"a shared volume by hand does too",
     SHARED,
     5,
     "b1 b2 b3",
     {BY_HAND, UNBOUND("1"), FREE("a", "1", NODES(ZONE, "a")), FREE("b", "2", NODES(ZONE, "b"))}},
    {"an unknown provisioner may span zones",
     SHARED,
     7,
     "a1 a2 b1 b2 b3",
     {BY_DRIVER, UNBOUND("1")}},
    {"a driver says that it does not",
     SHARED,
     7,
     "!no volume data",
     {BY_DRIVER, UNBOUND("1"), DRIVER_ON("a1", "'topologyKeys':['" ZONE "']"),
      DRIVER_ON("a2", "'topologyKeys':['" ZONE "']"),
      DRIVER_ON("b1", "'topologyKeys':['" ZONE "']")}},
    {"members compete for local volumes",
     EACH("1"),
     2,
     "a2 b3",
     {BY_HAND, FREE("v", "1", NODES("host", "a2")), FREE("w", "1", NODES("host", "b3"))}},
    {"and one is left without",
     EACH("1"),
     2,
     "!no volume scratch",
     {BY_HAND, FREE("v", "1", NODES("host", "a2"))}},
    {"members compete for capacity",
     EACH("3"),
     2,
     "!no volume scratch",
     {BY_DRIVER,
      {STORAGE_DRIVER, "d", "{'spec':{'storageCapacity':true}}"},
      {STORAGE_CAPACITY, "ns/b", "{'storageClassName':'c','capacity':'5','nodeTopology':{}}"}}},
    {"capacity is somewhere",
     EACH("2"),
     2,
     "b1",
     {BY_DRIVER,
      {STORAGE_DRIVER, "d", "{'spec':{'storageCapacity':true}}"},
      {STORAGE_CAPACITY, "ns/b",
       "{'storageClassName':'c','capacity':'5','nodeTopology':{'matchLabels':{'host':'b1'}}}"}}},
    {"a claim for one pod",
     SHARED,
     2,
     "!ReadWriteOncePod data",
     {BOUND("ReadWriteOncePod"), CSI("v")}},
    {"a shared volume is attached once",
     SHARED,
     2,
     "a1",
     {BOUND(RWO), CSI("v"), DRIVER_ON("a1", "'allocatable':{'count':1}")}},
    {"an old attachment counts",
     SHARED,
     1,
     "!attach data",
     {BOUND(RWO),
      CSI("v"),
      CSI("old"),
      DRIVER_ON("a1", "'allocatable':{'count':1}"),
      {STORAGE_ATTACHMENT, "x",
       "{'spec':{'nodeName':'a1','source':{'persistentVolumeName':'old'}}}"}}},
    {"so does each member's own",
     SHARED "," EACH("1"),
     2,
     "!attach data",
     {BOUND(RWO), CSI("v"), BY_DRIVER, DRIVER_ON("a1", "'allocatable':{'count':2}")}},
    {"a disk for one writer", "{'name':'disk','iscsi':{'iqn':'q'}}", 6, "!its disk disk", {{0}}},
    {"a disk for readers",
     "{'name':'disk','iscsi':{'iqn':'q','readOnly':true}}",
     6,
     "a1 a2 b1 b2 b3",
     {{0}}},
};

static struct cluster *five_nodes(void)
{
    static const char *const names[] = {"a1", "a2", "b1", "b2", "b3"};
    struct cluster *cluster = cluster_create();

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        json_object *node = quoted_json("{'metadata':{'name':'%s','labels':{'host':'%s','" ZONE
                                        "':'%c'}},'status':{'allocatable':{'pods':2}}}",
                                        names[i], names[i], names[i][0]);
        struct node_spec spec = {0};

        assert_true(decode_node(node, &spec, NULL));
        cluster_put_node(cluster, &spec, NULL);
        json_free(node);
    }
    return cluster;
}

static const struct pod_shape *shape_with(const struct storage *storage, const char *volumes)
{
    json_object *pod = quoted_json("{'spec':{'volumes':[{'emptyDir':{}},%s]}}", volumes);
    struct pod_shape draft = {0};

    assert_true(decode_pod_footprint(pod, "ns", &draft, NULL));
    decode_pod_mounts(pod, "ns", NULL, &draft);
    mounts_add_rules(storage, &draft);
    json_free(pod);
    return shape_intern(&draft);
}

static void assert_rebuffed(const struct rebuff *rebuff, const char *want)
{
    const char *name = strrchr(want, ' ') + 1;
    char *words = xstrndup(want, (size_t)(name - want) - 1);

    assert_non_null(strstr(refusal_phrase(rebuff->refusal), words));
    assert_string_equal(rebuff->culprit.claim, name);
    free(words);
}

static void test_plan(void **state)
{
    const struct plan_case *c = *state;
    struct cluster *cluster = five_nodes();
    struct planner *planner = planner_create(cluster);
    struct plan plan = {0};

    for (size_t i = 0; i < ARRAY_LEN(c->objects) && c->objects[i].name; i++) {
        json_object *object = quoted_json("%s", c->objects[i].json);

        storage_put(&cluster->storage, c->objects[i].kind, c->objects[i].name,
                    decode_storage(c->objects[i].kind, object));
        json_free(object);
    }

    const struct plan_role role = {shape_with(&cluster->storage, c->volumes), &no_labels,
                                   .count = c->members};

    assert_int_equal(
        planner_plan(planner, &(struct plan_request){.roles = &role, .role_count = 1}, &plan),
        c->want[0] != '!');
    if (c->want[0] == '!')
        assert_rebuffed(&plan.rebuff, c->want + 1);
    VEC_EACH (node, &plan.nodes)
        assert_non_null(strstr(c->want, (*node)->spec.name));
    plan_clear(&plan);
    planner_destroy(planner);
    shape_release(role.shape);
    cluster_destroy(cluster);
}

int main(void)
{
    return RUN_TABLE(test_plan, plans);
}
