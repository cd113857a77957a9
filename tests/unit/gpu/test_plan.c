/* Where the planner puts one gang. rig.h explains the descriptions. */
#include "tests/unit/check.h"
#include "tests/unit/gpu/rig.h"

#define EXCLUSIVE " muster/gpu-sharing=exclusive"
#define SHARED " muster/gpu-sharing=shared"
#define REQUIRE " kueue.x-k8s.io/podset-required-topology="
#define PREFER " kueue.x-k8s.io/podset-preferred-topology="
#define GROUP " kueue.x-k8s.io/podset-group-name=g"
#define PAIRS_BY_RACK \
    " kueue.x-k8s.io/podset-slice-required-topology=rack kueue.x-k8s.io/podset-slice-size=2"

#define WHOLE_AND_SLICED "whole gpus=2 | sliced gpus=2 slices=4"
#define STRICT " layout=numa=4,4;policy=single-numa-node"

struct plan_case {
    const char *name;
    const char *nodes;
    const char *roles;
    const char *want;
    const char *gpu_quota;
};

static const struct plan_case gang_cases[] = {
    {"an exact fit", "a gpus=8 | b gpus=8", "n=4 gpu=4", "a a b b", NULL},
    {"one member too many", "a gpus=8 | b gpus=8", "n=5 gpu=4", "no room for role 0 after 4", NULL},
    {"a member never spans nodes", "a gpus=4 | b gpus=4", "gpu=8", "no room for role 0 after 0",
     NULL},
    {"free GPUs in fragments", "a gpus=8 busy=7 | b gpus=8 busy=6 | c gpus=8 busy=7", "gpu=4",
     "no room for role 0 after 0", NULL},
    {"an overcommitted node", "a gpus=2 busy=3 | b gpus=2", "gpu=1", "b", NULL},
    {"a role without members", "a gpus=1", "n=0 gpu=8 | gpu=1", "a", NULL},
    {"a gang keeps to few nodes", "a gpus=4 busy=3 | b gpus=4 busy=2 | c gpus=4", "n=4 gpu=1",
     "c c c c", NULL},
    {"the last members take a small hole", "a gpus=4 | b gpus=4 | c gpus=4 busy=3", "n=5 gpu=1",
     "a a a a c", NULL},
    {"equal roles share a node", "a gpus=4 busy=1 | b gpus=4 busy=3 | c gpus=4",
     "gpu=1 | n=3 gpu=1", "c c c c", NULL},
    {"a member without GPUs keeps off GPU nodes", "g gpus=2 | c", "cpu=4 | n=2 gpu=1", "c g g",
     NULL},
    {"but uses one if it must", "g gpus=2 | c cpu=2", "cpu=4 | n=2 gpu=1", "g g g", NULL},
    {"the role with less choice goes first", "a gpus=2 disk=ssd | b gpus=2",
     "gpu=2 | gpu=1 select=disk:ssd", "b a", NULL},
    {"roles that fit only interleaved", "a cpu=8 | b cpu=8", "n=2 cpu=3 | n=4 cpu=2.5",
     "a b a b a b", NULL},
    {"the role that cannot fit is named", "a gpus=2 cpu=8", "gpu=1 | cpu=9",
     "no room for role 1 after 0", NULL},
    {"a host port", "a | b", "n=2 port=80", "a b", NULL},
    {"too few nodes for a host port", "a | b", "n=3 port=80", "no room for role 0 after 2", NULL},
    {"anti-affinity within a role", "a zone=x | b zone=x | c zone=y", "n=2 app=w apart=zone:w",
     "a c", NULL},
    {"anti-affinity between roles", "a | b", "app=w cpu=2 | app=p apart=name:w", "a b", NULL},
    {"a role follows the one it wants", "a zone=x | b zone=y disk=ssd",
     "cpu=8 near=zone:p | app=p select=disk:ssd", "b b", NULL},
    {"affinity finds a zone that holds all", "a gpus=3 zone=x | b gpus=2 zone=y | c gpus=2 zone=y",
     "n=4 gpu=1 app=w near=zone:w", "b b c c", NULL},
    {"affinity between roles finds a node for both", "a gpus=1 cpu=2 | b gpus=2 cpu=8",
     "gpu=1 app=w | cpu=4 near=name:w", "b b", NULL},
    {"spread returns to a zone", "a zone=x | b zone=y", "n=5 app=w spread=zone", "a b a b a", NULL},
    {"spread stops at a full zone", "a zone=x | b zone=y cpu=1", "n=4 cpu=1 app=w spread=zone",
     "no room for role 0 after 3", NULL},
};

static const struct plan_case sharing_cases[] = {
    {"exclusive takes whole GPUs", WHOLE_AND_SLICED, "gpu=2" EXCLUSIVE, "whole", NULL},
    {"exclusive never takes slices", "sliced gpus=2 slices=4", "gpu=2" EXCLUSIVE,
     "no room for role 0 after 0", NULL},
    {"shared takes slices", WHOLE_AND_SLICED, "gpu=2" SHARED, "sliced", NULL},
    {"shared never takes whole GPUs", "whole gpus=2", "gpu=1" SHARED, "no room for role 0 after 0",
     NULL},
    {"several units wait for an unshared node", "whole gpus=2 busy=1 | sliced gpus=2 slices=4",
     "gpu=2", "no room for role 0 after 0", NULL},
    {"unless none is large enough", WHOLE_AND_SLICED, "gpu=3", "sliced", NULL},
    {"or none is allowed", WHOLE_AND_SLICED " pool=dev", "gpu=2 select=pool:dev", "sliced", NULL},
    {"a slice has its even share of memory", WHOLE_AND_SLICED " busy=7",
     "gpu=1 muster/gpu-memory=4Gi", "sliced", NULL},
    {"and no more", WHOLE_AND_SLICED " busy=7", "gpu=1 muster/gpu-memory=4097Mi", "whole", NULL},
    {"MPS gives a container one slice", "m gpus=2 slices=4 nvidia.com/gpu.sharing-strategy=mps",
     "gpu=2", "no room for role 0 after 0", NULL},
    {"so does a marked node", "a gpus=1 slices=2 muster/gpu-one-slice=true | b gpus=4 slices=4",
     "gpu=2", "b", NULL},
    {"members get equal worth", "s gpus=1 slices=3 | a gpus=2 | b gpus=2", "n=4 gpu=1", "a a b b",
     NULL},
    {"and one product", "t gpus=3 | a gpus=2 product=A100 | b gpus=2 product=A100", "n=4 gpu=1",
     "a a b b", NULL},
    {"equal worth before one product", "s gpus=1 slices=4 | t gpus=3 | a gpus=2 product=A100",
     "n=5 gpu=1", "t t t a a", NULL},
    {"mixed worth beats waiting", "s gpus=1 slices=3 | a gpus=1", "n=4 gpu=1", "s s s a", NULL},
    {"a master matches its workers", "a gpus=2 product=A100 | b gpus=2 product=A100 | t gpus=1",
     "gpu=1 | n=2 gpu=1", "b a a", NULL},
    {"a replacement matches the others", WHOLE_AND_SLICED " busy=7", "gpu=1 seated=whole", "whole",
     NULL},
};

static const struct plan_case budget_cases[] = {
    {"one GPU buys eight slices", "w gpus=8 | s gpus=1 slices=8", "n=8 gpu=1", "s s s s s s s s",
     "muster/gpu=1"},
    {"but not nine", "w gpus=8 | s gpus=2 slices=8", "n=9 gpu=1", "over muster/gpu",
     "muster/gpu=1"},
    {"or one whole GPU", WHOLE_AND_SLICED, "gpu=1" EXCLUSIVE, "whole", "muster/gpu=1"},
    {"the budget overrides packing", "w gpus=8 | s gpus=1 slices=2 | t gpus=1 slices=2",
     "n=4 gpu=1", "s s t t", "muster/gpu=2"},
    {"an early role leaves enough for a later one", "w gpus=2 | s gpus=1 slices=2 busy=1",
     "gpu=1 cpu=2 | gpu=1" EXCLUSIVE, "s w", "muster/gpu=1.5"},
    {"a budget that needs cheap and dear units", "w gpus=8 | s gpus=1 slices=2", "n=3 gpu=1",
     "w s s", "muster/gpu=2"},
    {"a product's cap leaves the others", "a gpus=2 product=A100 | t gpus=8", "n=2 gpu=1", "t t",
     "muster/gpu.A100=1"},
    {"a product's cap is named", "a gpus=2 product=A100", "n=2 gpu=1", "over muster/gpu.A100",
     "muster/gpu=9 muster/gpu.A100=1"},
    {"no room is not the budget's fault", "w gpus=2", "n=3 gpu=1", "no room for role 0 after 2",
     "muster/gpu=1"},
    {"a pod without GPUs needs none", "w gpus=2", "cpu=1", "w", "muster/gpu=0 cpu=0"},
};

#define RACKS "a gpus=2 rack=1 | b gpus=1 rack=2 | c gpus=2 rack=2 | d gpus=4 rack=3 | e gpus=8"

static const struct plan_case topology_cases[] = {
    {"the tightest rack that holds the role", RACKS, "n=3 gpu=1" REQUIRE "rack", "c c b", NULL},
    {"no rack holds it", RACKS, "n=5 gpu=1" REQUIRE "rack", "no domain for role 0", NULL},
    {"nor does the cluster", RACKS, "n=18 gpu=1" REQUIRE "rack", "no room for role 0 after 17",
     NULL},
    {"a preference falls back on few racks", RACKS, "n=7 gpu=1" PREFER "rack", "d d d d c c b",
     NULL},
    {"and then on anywhere", RACKS, "n=2 gpu=4" PREFER "rack", "e e", NULL},
    {"a group shares its rack", RACKS, "n=2 gpu=1" REQUIRE "rack" GROUP " | gpu=2" GROUP, "d d d",
     NULL},
    {"a replacement stays in the rack", RACKS, "gpu=1 seated=d" REQUIRE "rack", "d", NULL},
    {"or waits", RACKS, "gpu=4 seated=a" REQUIRE "rack", "no domain for role 0", NULL},
    {"a replacement joins its group", RACKS, "n=0 seated=d" GROUP " | gpu=1" REQUIRE "rack" GROUP,
     "d", NULL},
    {"a replacement completes its slice", RACKS, "gpu=1 seated=d" PAIRS_BY_RACK, "d", NULL},
    {"each slice has a rack", RACKS, "n=6 gpu=1" PAIRS_BY_RACK, "a a c c d d", NULL},
    {"too many slices", RACKS, "n=10 gpu=1" PAIRS_BY_RACK, "no domain for role 0", NULL},
    {"a kubelet that would refuse", "a gpus=8" STRICT, "gpu=5", "no room for role 0 after 0", NULL},
    {"a kubelet that might refuse is avoided", "a gpus=8 busy=4" STRICT " | b gpus=8" STRICT,
     "gpu=4", "b", NULL},
    {"but is better than waiting", "a gpus=8 busy=4" STRICT, "gpu=4", "a", NULL},
    {"aligned pods fill an empty node", "a gpus=8" STRICT " | b gpus=8" STRICT, "n=2 gpu=4", "a a",
     NULL},
    {"NVLink before NUMA", "a gpus=4 layout=numa=4 | b gpus=4 layout=numa=2,2;nvlink=4", "gpu=4",
     "b", NULL},
    {"one NUMA node before two", "a gpus=4 layout=numa=2,2 | b gpus=8 layout=numa=4,4", "gpu=4",
     "b", NULL},
};

static void test_plan(void **state)
{
    const struct plan_case *c = *state;
    struct rig *rig = rig_create();

    rig_nodes(rig, c->nodes);
    rig_ask(rig, c->roles, c->gpu_quota);
    assert_string_equal(rig_plan(rig), c->want);
    assert_string_equal(rig_plan(rig), c->want); /* the first left no trace */
    rig_destroy(rig);
}

int main(void)
{
    return RUN_TABLE(test_plan, gang_cases) + RUN_TABLE(test_plan, sharing_cases) +
           RUN_TABLE(test_plan, budget_cases) + RUN_TABLE(test_plan, topology_cases);
}
