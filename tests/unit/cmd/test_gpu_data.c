/* The public label sets and machine topologies. */
#include "base/error.h"
#include "base/file.h"
#include "cmd/machine.h"
#include "kube/decode/decode.h"
#include "tests/unit/check.h"
#include "tests/unit/gpu/describe.h"

#define H100 "NVIDIA-H100-80GB-HBM3"

static const struct machine_case {
    const char *file;
    const char *want;
} machines[] = {
    {"gpu/hwloc/nvidiaDGX2.xml", "v1 numa=8,8 pcie=4,4,4,4 nvlink=16"},
    {"gpu/hwloc/power8gpudistances.xml", "v1 numa=2,2 pcie=1,1,1,1 nvlink=2,2"},
    {"gpu/hwloc/coral-lassen.xml", "v1 numa=2,2 pcie=2,2"},
    {"gpu/hwloc/g4dnmetal.xml", "v1 numa=4,4 pcie=1,1,1,1,1,1,1,1"},
    {"gpu/hwloc/cts1-pascal.xml", "v1 numa=2,0 pcie=2"},
};

static void test_machine(void **state)
{
    const struct machine_case *c = *state;
    struct layout layout = {0};
    struct buffer text = {0};

    assert_true(machine_read(check_data(c->file), &layout, NULL));
    layout_format(&text, &layout);
    assert_string_equal(text.data, c->want);
    buffer_clear(&text);
}

static const struct label_case {
    const char *name;     /* a set's in label-sets.json, or a file of labels */
    const char *capacity; /* for the sets that come without one */
    const char *described;
    const char *worth;
    int64_t unit_mib; /* of the pool with the largest units */
} label_sets[] = {
    {"t4x4-timesliced", NULL, "4 Tesla-T4 GPUs, time-sliced 4 ways", "4", 0},
    {"t4x4-timesliced-renamed", NULL,
     "4 Tesla-T4 GPUs, time-sliced 4 ways, as nvidia.com/gpu.shared", "4", 0},
    {"t4x1-timesliced-2022", NULL, "1 Tesla-T4 GPU, time-sliced 8 ways", "1", 1920},
    {"a10gx1-timesliced", NULL, "1 NVIDIA-A10G GPU, time-sliced 2 ways", "1", 11514},
    {"h100-mig-single-1g", "{\"nvidia.com/gpu\": 7}", "7 " H100 " MIG instances", "1", 0},
    {"h100-mig-single-3g", "{\"nvidia.com/gpu\": 2}", "2 " H100 " MIG instances", "0.857", 0},
    {"gpu/nodes/h100-mig-disabled-labels.json", "{\"nvidia.com/gpu\": 1}", "1 " H100 " GPU", "1",
     81559},
    {"gpu/nodes/h100-mig-mixed-labels.json",
     "{\"nvidia.com/gpu\": 0, \"nvidia.com/mig-1g.10gb\": 2, \"nvidia.com/mig-2g.20gb\": 1, "
     "\"nvidia.com/mig-3g.40gb\": 1}",
     "2 " H100 " MIG instances, as nvidia.com/mig-1g.10gb; 1 " H100
     " MIG instance, as nvidia.com/mig-2g.20gb; 1 " H100 " MIG instance, as nvidia.com/mig-3g.40gb",
     "1", 40320},
};

static json_object *read_json(const char *name)
{
    const char *path = check_data(name);
    struct buffer text = {0};

    assert_true(file_read(path, 1 << 20, &text, NULL));

    json_object *value = json_parse(text.data, text.len, NULL);

    buffer_clear(&text);
    return value;
}

static void read_node(const struct label_case *c, struct node_spec *node)
{
    bool is_file = strchr(c->name, '/');
    json_object *file = read_json(is_file ? c->name : "gpu/nodes/label-sets.json");
    json_object *set = is_file ? NULL : json_find(file, "name", c->name);
    json_object *capacity = c->capacity ? json_parse(c->capacity, strlen(c->capacity), NULL)
                                        : json_hold(json_map(set, "capacity"));

    decode_labels(is_file ? file : json_map(set, "labels"), &node->labels);
    assert_true(decode_resources(capacity, &node->capacity, NULL));
    json_free(capacity);
    json_free(file);
}

static void test_label_set(void **state)
{
    const struct label_case *c = *state;
    struct node_spec node = {0};
    struct resources worth = {0};
    struct buffer text = {0};

    read_node(c, &node);

    const struct gpu_model *gpus = gpu_model_get(&node);

    assert_null(gpus->warning);
    gpu_model_describe(&text, gpus);
    assert_string_equal(text.data, c->described);
    assert_int_equal(VEC_LAST(&gpus->pools).unit_memory, c->unit_mib << 20);
    gpu_add_worth(&worth, gpus, &node.capacity);
    buffer_truncate(&text, 0);
    resource_format(&text, RESOURCE_PHYSICAL_GPU, resources_get(&worth, RESOURCE_PHYSICAL_GPU));
    assert_string_equal(text.data, c->worth);
    gpu_model_release(gpus);
    node_spec_clear(&node);
    resources_clear(&worth);
    buffer_clear(&text);
}

int main(void)
{
    return RUN_TABLE(test_machine, machines) + RUN_TABLE(test_label_set, label_sets);
}
