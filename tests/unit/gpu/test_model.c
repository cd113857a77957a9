/* What a node's capacity and labels are taken to mean. */
#include "base/atom.h"
#include "base/buffer.h"
#include "gpu/model.h"
#include "tests/unit/check.h"
#include "tests/unit/gpu/describe.h"

#define MIB (INT64_C(1) << 20)

struct model_case {
    const char *name;
    const char *capacity; /* both are words of KEY=VALUE, where a key without "/" is NVIDIA's */
    const char *labels;
    const char *described;
    const char *worth; /* of the whole capacity */
    int64_t unit_mib;
    const char *warning;
    const char *topology;
};

static const struct model_case cases[] = {
    {"whole GPUs", "gpu=8", "gpu.count=8 gpu.replicas=1 gpu.product=A100 gpu.memory=81920",
     "8 A100 GPUs", "muster/gpu 8, muster/gpu.A100 8", .unit_mib = 81920},
    {"one GPU that looks like eight", "gpu=8",
     "gpu.count=1 gpu.replicas=8 gpu.product=T4-SHARED gpu.memory=16384",
     "1 T4 GPU, time-sliced 8 ways", "muster/gpu 1, muster/gpu.T4 1", .unit_mib = 2048},
    {"MPS", "gpu=8", "gpu.count=2 gpu.replicas=4 gpu.sharing-strategy=mps",
     "2 GPUs, shared by MPS 4 ways", .worth = "muster/gpu 2"},
    {"only some GPUs shared", "gpu=2 gpu.shared=8", "gpu.count=4 gpu.replicas=4",
     "2 GPUs; 2 GPUs, time-sliced 4 ways, as nvidia.com/gpu.shared", .worth = "muster/gpu 4"},
    {"sliced MIG instances", "gpu=14",
     "gpu.count=7 gpu.replicas=2 gpu.product=A100-MIG-1g.5gb-SHARED gpu.memory=4864",
     "7 A100 MIG instances, time-sliced 2 ways", "muster/gpu 1, muster/gpu.A100 1",
     .unit_mib = 2432},
    {"an A30 has four compute slices", "gpu=2", "gpu.count=2 gpu.product=NVIDIA-A30-MIG-2g.12gb",
     "2 NVIDIA-A30 MIG instances", .worth = "muster/gpu 1, muster/gpu.NVIDIA-A30 1"},
    {"whole GPUs beside MIG", "gpu=3 mig-1g.5gb=7",
     "gpu.count=4 gpu.replicas=1 mig.strategy=mixed mig-1g.5gb.count=7",
     "3 GPUs; 7 MIG instances, as nvidia.com/mig-1g.5gb", .worth = "muster/gpu 4"},
    {"replicas without a count", "gpu=8", "gpu.replicas=4", "2 GPUs, time-sliced 4 ways",
     .worth = "muster/gpu 2"},
    {"another vendor", "amd.com/gpu=4", "", "4 GPUs, as amd.com/gpu", .worth = "muster/gpu 4"},
    {"no labels", "gpu=4", "", "4 GPUs", "muster/gpu 4", .warning = "no usable label"},
    {"labels that are no numbers", "gpu=4", "gpu.count=four gpu.replicas=-2 gpu.memory=1e99",
     "4 GPUs", "muster/gpu 4", .warning = "no usable label"},
    {"slicing switched off, labels stale", "gpu=2", "gpu.count=2 gpu.replicas=4 gpu.memory=100",
     "2 GPUs", "muster/gpu 2", 100, .warning = "capacity of 2 nvidia.com/gpu contradicts"},
    {"slices of unknown size are still slices", "gpu=12",
     "gpu.count=2 gpu.replicas=4 gpu.memory=100", "12 GPUs, time-sliced", "muster/gpu 12",
     .warning = "contradicts"},
    {"a count of zero", "gpu=2", "gpu.count=0 gpu.replicas=0", "2 GPUs", "muster/gpu 2",
     .warning = "contradicts"},
    {"a topology", "gpu=8", "gpu.count=2 gpu.replicas=4", "2 GPUs, time-sliced 4 ways",
     "muster/gpu 2", .topology = "v1 numa=1,1 later=field"},
    {"a stale topology", "gpu=2", "gpu.count=2", "2 GPUs", "muster/gpu 2",
     .warning = "it has 8 GPUs and the node 2", .topology = "v1 numa=4,4"},
    {"an unreadable topology", "gpu=2", "gpu.count=2", "2 GPUs", "muster/gpu 2",
     .warning = "muster/topology is ignored: numa: \"x\" is not", .topology = "v1 numa=x"},
    {"two faults give one warning", "gpu=2", "", "2 GPUs", "muster/gpu 2",
     .warning = "no usable label", .topology = "{}"},
};

static struct labels read_pairs(const char *text)
{
    struct labels pairs = {0};
    char *copy = xstrdup(text);
    char *rest = NULL;

    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const char *key = strsep(&word, "=");
        char *full = xasprintf("%s%s", strchr(key, '/') ? "" : "nvidia.com/", key);

        labels_set(&pairs, full, word);
        free(full);
    }
    free(copy);
    return pairs;
}

static struct node_spec node_of(const char *capacity, const char *labels)
{
    struct node_spec node = {.labels = read_pairs(labels)};
    struct labels amounts = read_pairs(capacity);

    VEC_EACH (each, &amounts)
        resources_set(&node.capacity, resource_id(each->key), strtol(each->value, NULL, 10));
    labels_clear(&amounts);
    return node;
}

static void test_model(void **state)
{
    const struct model_case *c = *state;
    struct node_spec node = node_of(c->capacity, c->labels);
    struct resources worth = {0};
    struct buffer text = {0};

    node.topology = atom_get(c->topology);

    const struct gpu_model *gpus = gpu_model_get(&node);

    gpu_model_describe(&text, gpus);
    assert_string_equal(text.data, c->described);
    buffer_truncate(&text, 0);
    gpu_add_worth(&worth, gpus, &node.capacity);
    resources_format(&text, &worth);
    assert_string_equal(text.data, c->worth);
    assert_int_equal(gpus->pools.items[0].unit_memory, c->unit_mib * MIB);
    assert_int_equal(layout_gpus(&gpus->layout) > 0, c->topology && !c->warning);
    if (c->warning)
        assert_contains(gpus->warning, c->warning);
    else
        assert_null(gpus->warning);
    gpu_model_release(gpus);
    node_spec_clear(&node);
    resources_clear(&worth);
    buffer_clear(&text);
}

static void test_health_does_not_change_the_model(void **state)
{
    struct node_spec node = node_of("gpu=8", "gpu.count=2 gpu.replicas=4");
    const struct gpu_model *healthy = gpu_model_get(&node);

    (void)state;
    resources_set(&node.allocatable, RESOURCE_GPU, 7);

    const struct gpu_model *faulty = gpu_model_get(&node);

    assert_ptr_equal(healthy, faulty);
    gpu_model_release(healthy);
    gpu_model_release(faulty);
    node_spec_clear(&node);
}

static void test_labels_alone_are_no_gpus(void **state)
{
    struct node_spec node = node_of("gpu=0", "gpu.count=2");

    (void)state;
    assert_null(gpu_model_get(&node));
    node_spec_clear(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_health_does_not_change_the_model),
        cmocka_unit_test(test_labels_alone_are_no_gpus),
    };

    return RUN_TABLE(test_model, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
