/* What a node's capacity and labels are taken to mean. */
#include "base/atom.h"
#include "base/buffer.h"
#include "gpu/model.h"
#include "tests/unit/check.h"
#include "tests/unit/gpu/describe.h"

#define MIB (INT64_C(1) << 20)

#define GKE " cloud.google.com/gke-"
#define GKE_T4 GKE "accelerator=nvidia-tesla-t4"
#define GKE_SHARED(strategy, clients) \
    GKE "gpu-sharing-strategy=" strategy GKE "max-shared-clients-per-gpu=" #clients
#define AWS " karpenter.k8s.aws/instance-"
#define AWS_L4S(count) AWS "gpu-name=l4" AWS "gpu-memory=22888" AWS "gpu-count=" #count
#define AUTO " eks.amazonaws.com/instance-"
#define AZURE_SIZE " node.kubernetes.io/instance-type=Standard_"
#define T4S(count) "muster/gpu " #count ", muster/gpu.nvidia-tesla-t4 " #count
#define L4S(count) "muster/gpu " #count ", muster/gpu.l4 " #count

struct model_case {
    const char *name;
    const char *capacity; /* both are words of KEY=VALUE, where a key without "/" is NVIDIA's */
    const char *labels;
    const char *described;
    const char *worth; /* of the whole capacity */
    int64_t unit_mib;
    const char *warning;
    const char *topology;
    bool one_slice;
};

static const struct model_case cases[] = {
    {"whole GPUs", "gpu=8", "gpu.count=8 gpu.replicas=1 gpu.product=A100 gpu.memory=81920",
     "8 A100 GPUs", "muster/gpu 8, muster/gpu.A100 8", .unit_mib = 81920},
    {"one GPU that looks like eight", "gpu=8",
     "gpu.count=1 gpu.replicas=8 gpu.product=T4-SHARED gpu.memory=16384",
     "1 T4 GPU, time-sliced 8 ways", "muster/gpu 1, muster/gpu.T4 1", .unit_mib = 2048},
    {"MPS", "gpu=8", "gpu.count=2 gpu.replicas=4 gpu.sharing-strategy=mps",
     "2 GPUs, shared by MPS 4 ways", .worth = "muster/gpu 2", .one_slice = true},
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

static const struct model_case clouds[] = {
    {"GKE: whole GPUs", "gpu=4", GKE_T4, "4 nvidia-tesla-t4 GPUs", T4S(4), .unit_mib = 15360},
    {"GKE: one GPU for eight clients", "gpu=8", GKE_T4 GKE_SHARED("time-sharing", 8),
     "1 nvidia-tesla-t4 GPU, time-sliced 8 ways", T4S(1), 1920, .one_slice = true},
    {"GKE: one client", "gpu=2", GKE_T4 GKE_SHARED("time-sharing", 1), "2 nvidia-tesla-t4 GPUs",
     T4S(2), .unit_mib = 15360},
    {"GKE: MPS on one GPU gives several slices", "gpu=4", GKE_T4 GKE_SHARED("mps", 4),
     "1 nvidia-tesla-t4 GPU, shared by MPS 4 ways", T4S(1), .unit_mib = 3840},
    {"GKE: MPS on two does not", "gpu=8", GKE_T4 GKE_SHARED("mps", 4),
     "2 nvidia-tesla-t4 GPUs, shared by MPS 4 ways", T4S(2), 3840, .one_slice = true},
    {"GKE: shared partitions", "gpu=21",
     GKE "accelerator=nvidia-tesla-a100" GKE "accelerator-count=1" GKE
         "gpu-partition-size=1g.5gb" GKE_SHARED("time-sharing", 3),
     "7 nvidia-tesla-a100 MIG instances, time-sliced 3 ways",
     "muster/gpu 1, muster/gpu.nvidia-tesla-a100 1", 1589, .one_slice = true},
    {"GKE: partitions of a card with four slices", "gpu=2",
     GKE "accelerator=nvidia-rtx-pro-6000" GKE "gpu-partition-size=2g.48gb",
     "2 nvidia-rtx-pro-6000 MIG instances", "muster/gpu 1, muster/gpu.nvidia-rtx-pro-6000 1",
     .unit_mib = 45776},
    {"GKE: clients that do not divide the capacity", "gpu=7", GKE_T4 GKE_SHARED("time-sharing", 4),
     "7 nvidia-tesla-t4 GPUs, time-sliced", T4S(7), .warning = "the cloud's labels",
     .one_slice = true},
    {"GKE: clients that are no number", "gpu=8", GKE_T4 GKE_SHARED("time-sharing", many),
     "8 nvidia-tesla-t4 GPUs, time-sliced", T4S(8), .warning = "the cloud's labels",
     .one_slice = true},
    {"NVIDIA's labels win", "gpu=8",
     GKE_T4 GKE_SHARED("time-sharing",
                       8) " gpu.count=2 gpu.replicas=4 gpu.product=T4 gpu.memory=400",
     "2 T4 GPUs, time-sliced 4 ways", "muster/gpu 2, muster/gpu.T4 2", 100, .one_slice = true},
    {"unless they miss the cloud's sharing", "gpu=8",
     GKE_T4 GKE_SHARED("time-sharing",
                       8) " gpu.count=1 gpu.replicas=1 gpu.product=T4 gpu.memory=800",
     "1 T4 GPU, time-sliced 8 ways", "muster/gpu 1, muster/gpu.T4 1", 100, .one_slice = true},
    {"GKE's silence does not overrule them", "gpu=12", GKE_T4 " gpu.count=2 gpu.replicas=4",
     "12 nvidia-tesla-t4 GPUs, time-sliced", T4S(12), .warning = "contradicts"},
    {"Karpenter: whole GPUs", "gpu=4", AWS_L4S(4), "4 l4 GPUs", L4S(4), .unit_mib = 22888},
    {"Karpenter: more units than cards", "gpu=8", AWS_L4S(2), "2 l4 GPUs, time-sliced 4 ways",
     L4S(2), .unit_mib = 5722},
    {"Karpenter: units that do not divide", "gpu=7", AWS_L4S(2), "7 l4 GPUs, time-sliced", L4S(7),
     .warning = "the cloud's labels"},
    {"Karpenter: a card has fallen off the bus", "gpu=3", AWS_L4S(4), "3 l4 GPUs", L4S(3),
     .unit_mib = 22888},
    {"Karpenter: a card's memory is not an instance's", "mig-1g.5gb=7", AWS_L4S(1),
     "7 l4 MIG instances, as nvidia.com/mig-1g.5gb", L4S(1), .warning = "no usable label"},
    {"Karpenter: AMD", "amd.com/gpu=2", AWS "gpu-name=v520" AWS "gpu-count=2" AWS "gpu-memory=8192",
     "2 v520 GPUs, as amd.com/gpu", "muster/gpu 2, muster/gpu.v520 2", .unit_mib = 8192},
    {"EKS Auto Mode", "gpu=1", AUTO "gpu-name=l4" AUTO "gpu-count=1" AUTO "gpu-memory=22888",
     "1 l4 GPU", L4S(1), .unit_mib = 22888},
    {"the autoscaler's label has no count", "gpu=2", "k8s.amazonaws.com/accelerator=l4",
     "2 l4 GPUs", L4S(2), .warning = "no usable label"},
    {"AKS with Karpenter", "gpu=2",
     "karpenter.azure.com/sku-gpu-name=A100 karpenter.azure.com/sku-gpu-count=2", "2 A100 GPUs",
     .worth = "muster/gpu 2, muster/gpu.A100 2"},
    {"AKS: the size names the product", "gpu=8", AZURE_SIZE "ND96is_noIB_H100_v5", "8 H100 GPUs",
     "muster/gpu 8, muster/gpu.H100 8", .warning = "no usable label"},
    {"AKS: an old size does not", "gpu=1",
     "kubernetes.azure.com/accelerator=nvidia" AZURE_SIZE "NC6s_V3", "1 GPU", "muster/gpu 1",
     .warning = "no usable label"},
    {"TPUs", "google.com/tpu=4", GKE "tpu-accelerator=tpu-v5p-slice",
     "4 tpu-v5p-slice devices, as google.com/tpu",
     .worth = "muster/gpu 4, muster/gpu.tpu-v5p-slice 4"},
    {"Gaudi", "habana.ai/gaudi=8", "habana.ai/device.type=GAUDI2 habana.ai/product.name=HLS2",
     "8 GAUDI2 devices, as habana.ai/gaudi", .worth = "muster/gpu 8, muster/gpu.GAUDI2 8"},
    {"Neuron's names are the same devices", GPU_NEURON "=16 " GPU_NEURON_CORE "=32",
     AWS "accelerator-name=trainium",
     "16 trainium devices, as " GPU_NEURON "; 16 trainium devices 2 ways, as " GPU_NEURON_CORE,
     .worth = "muster/gpu 16, muster/gpu.trainium 16"},
    {"Neuron cores by the cloud's count", GPU_NEURON_CORE "=16", AWS "accelerator-count=4",
     "4 devices 4 ways, as " GPU_NEURON_CORE, .worth = "muster/gpu 4"},
    {"Neuron cores alone", GPU_NEURON_CORE "=4", "", "4 devices, as " GPU_NEURON_CORE,
     "muster/gpu 4", .warning = "make a device"},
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
    assert_int_equal(gpus->pools.items[0].unit_memory / MIB, c->unit_mib);
    assert_int_equal(gpus->pools.items[0].one_slice, c->one_slice);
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

static int64_t worth_of(const struct gpu_model *gpus, const char *request)
{
    struct node_spec asked = node_of(request, "");
    int64_t worth = gpu_worth(gpus, &asked.capacity);

    node_spec_clear(&asked);
    return worth;
}

static void test_neuron_requests_add_up_in_devices(void **state)
{
    struct node_spec node =
        node_of(GPU_NEURON "=4 " GPU_NEURON_DEVICE "=4 " GPU_NEURON_CORE "=16", "");
    const struct gpu_model *gpus = gpu_model_get(&node);

    (void)state;
    assert_int_equal(worth_of(gpus, GPU_NEURON_CORE "=1"), GPU_WHOLE / 4);
    assert_int_equal(worth_of(gpus, GPU_NEURON_DEVICE "=2"), GPU_WHOLE * 2);
    assert_int_equal(worth_of(gpus, GPU_NEURON "=1 " GPU_NEURON_CORE "=4"), GPU_WHOLE * 2);
    assert_int_equal(worth_of(gpus, GPU_NEURON "=12"), GPU_WHOLE * 12);
    assert_int_equal(gpu_worth(gpus, &node.capacity), GPU_WHOLE * 4);
    gpu_model_release(gpus);
    node_spec_clear(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_health_does_not_change_the_model),
        cmocka_unit_test(test_labels_alone_are_no_gpus),
        cmocka_unit_test(test_neuron_requests_add_up_in_devices),
    };

    return RUN_TABLE(test_model, cases) + RUN_TABLE(test_model, clouds) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
