#include "gpu/resource.h"
#include "tests/unit/check.h"

static struct name_case {
    const char *name;
    bool unit, physical, alias, routed;
} cases[] = {
    {"nvidia.com/gpu", .unit = true, .routed = true},
    {"nvidia.com/gpu.shared", .unit = true, .alias = true, .routed = true},
    {"nvidia.com/mig-1g.10gb", .unit = true, .alias = true, .routed = true},
    {"amd.com/gpu", .unit = true, .routed = true},
    {"example.com/gpu", .routed = true},
    {"nvidia.com/gpumem", .routed = true},
    {"muster/gpu", .physical = true, .routed = true},
    {"muster/gpu.Tesla-T4", .physical = true},
    {.name = "nvidia.com/hostdev"},
    {.name = "cpu"},
};

static void test_name(void **state)
{
    const struct name_case *c = *state;

    assert_int_equal(resource_is_gpu(resource_id(c->name)), c->unit);
    assert_int_equal(resource_is_physical_gpu(resource_id(c->name)), c->physical);
    assert_int_equal(gpu_name_is_nvidia_alias(c->name), c->alias);
    assert_int_equal(gpu_name_is_routed(c->name), c->routed);
}

int main(void)
{
    struct CMUnitTest tests[ARRAY_LEN(cases)];

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, test_name, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
