/* What a valid queue file means. */
#include "base/duration.h"
#include "base/error.h"
#include "tests/unit/check.h"
#include "tests/unit/config/sample.h"

static const struct form {
    const char *name;
    const char *text;
} forms[] = {
    {"flow style",
     CHILDREN("{name: a, maxapplications: 3, resources: {max: {vcore: 2, memory: 1Gi}}}")},
    {"an implied root, mixed case, quoted numbers and other spellings",
     "partitions:\n- name: Default\n  queues:\n  - name: A\n    maxapplications: '3'\n"
     "    resources: {max: {cpu: \"2000m\", memory: 1024 Mi}}"},
    {"anchors and merge keys",
     "x-small: &small {maxapplications: 9, resources: {max: {cpu: 2.0, memory: 1073741824}}}\n"
     "partitions: [{queues: [{<<: *small, name: a, maxapplications: 3}]}]"},
    {"a ConfigMap among other objects, saved on Windows",
     "\xef\xbb\xbfkind: Namespace\r\n---\r\nkind: ConfigMap\r\ndata:\r\n  queues.yaml: |\r\n"
     "    partitions:\r\n    - queues:\r\n      - name: a # ours\r\n        maxapplications: 3\r\n"
     "        resources: {max: {cpu: 2, memory: 1Gi}}\r\n"},
    {"nested Helm values with the file as a map",
     "yunikorn: {yunikornDefaults: {queues.yaml: {partitions: [{queues: [{name: a,\n"
     "  maxapplications: 3, resources: {max: {cpu: 2, memory: 1Gi}}}]}]}}}"},
    {"YuniKorn's two ConfigMaps",
     "items:\n- {metadata: {name: yunikorn-defaults}, data: {queues.yaml: 'partitions: []'}}\n"
     "- data: {queues.yaml: 'partitions: [{queues: [{name: a, maxapplications: 3,\n"
     "    resources: {max: {cpu: 2, memory: 1Gi}}}]}]'}"},
};

static void test_form(void **state)
{
    struct queue_config *config = sample_config(((const struct form *)*state)->text);
    const struct queue_spec *a = sample_queue(config, "root.a");

    assert_string_equal(a->path, "root.a");
    assert_false(a->is_parent);
    assert_int_equal(a->settings.max_applications, 3);
    assert_int_equal(resources_get(&a->settings.max, RESOURCE_CPU), 2000);
    assert_int_equal(resources_get(&a->settings.max, RESOURCE_MEMORY), 1 << 30);
    queue_config_destroy(config);
}

#define TIMED(window, properties)                                              \
    PARTITION("windows: [{name: w, end: 2027-01-16T00:00:00Z, " window "}], ", \
              "{name: a, properties: {" properties "}}")

static const struct form timed_forms[] = {
    {"as documented",
     TIMED("start: 2027-01-15T08:00:00Z, every: 168h",
           "fairshare.half-life: off, budget.gpu-hours: 1500000, budget.period: week, "
           "runtime.default: 90m, runtime.max: off")},
    {"through a library for YAML 1.1, which sorts the keys",
     TIMED("every: 168h, start: 2027-01-15 09:00:00+01:00",
           "budget.gpu-hours: 1500000.0, budget.period: week, fairshare.half-life: false, "
           "runtime.default: 90m, runtime.max: false")},
    {"through Go", TIMED("start: '2027-01-15T08:00:00.000Z', every: 168h0m0s",
                         "fairshare.half-life: 'off', budget.gpu-hours: 1.5e+06, "
                         "budget.period: week, runtime.default: 1h30m0s, runtime.max: false")},
    {"in other cases", TIMED("start: 2027-01-15t13:30+0530, every: 168h",
                             "fairshare.half-life: Off, budget.gpu-hours: '1500000', "
                             "budget.period: WEEK, runtime.default: 1.5h, runtime.max: False")},
};

static void test_timed_form(void **state)
{
    struct queue_config *config = sample_config(((const struct form *)*state)->text);
    const struct queue_policy *policy = &sample_queue(config, "root.a")->settings.policy;

    assert_int_equal(config->windows.items[0].start, INT64_C(1800000000000));
    assert_int_equal(config->windows.items[0].every, 168 * HOUR_MS);
    assert_int_equal(policy->half_life, TIME_NEVER);
    assert_int_equal(policy->budget, 1500000 * HOUR_MS);
    assert_string_equal(period_names[policy->budget_period], "week");
    assert_int_equal(policy->runtime_default, 90 * MINUTE_MS);
    assert_int_equal(policy->runtime_max, 0);
    queue_config_destroy(config);
}

static void test_defaults(void **state)
{
    struct queue_config *config = sample_config(CHILDREN("{name: a}"));
    const struct queue_policy *policy = &sample_queue(config, "root.a")->settings.policy;

    (void)state;
    assert_true(config->preemption_enabled && !config->quota_preemption_enabled);
    assert_int_equal(config->node_sort, NODE_SORT_FRAGMENTATION);
    assert_int_equal(config->rules.len, 1);
    assert_int_equal(policy->reservation_delay, 5 * MINUTE_MS);
    assert_int_equal(policy->preemption_delay, 30 * SECOND_MS);
    assert_true(policy->sort_by_priority && !policy->hold && !policy->preempt_within_queue);
    queue_config_destroy(config);
}

static void test_inheritance_survives_a_copy(void **state)
{
    struct queue_config *original = sample_config(PARTITION(
        "preemption: {enabled: false, quotapreemptionenabled: yes},"
        "nodesortpolicy: {type: Fair, resourceweights: {vcore: 1.5}},",
        "{name: p, queues: [{name: c}, {name: d, properties: {reservation.delay: 0s, admission: "
        "open}}],"
        " properties: {application.sort.policy: fair, application.sort.priority: disabled,"
        "  priority.offset: -5, priority.policy: fence, preemption.policy: fence, weight: 2.5,"
        "  preemption.delay: 10s, quota.preemption.delay: 1m, admission: hold,"
        "  preemption.reclaim: never, preemption.within-queue: lower-priority,"
        "  preemption.min-runtime: 1h, reservation.delay: off, reservation.backfill: evictable,"
        "  muster/gpu-sharing: exclusive}},"
        "{name: q, properties: {preemption.policy: disabled}, queues: [{name: c}]}"));
    struct queue_config *config = queue_config_copy(original);

    (void)state;
    queue_config_destroy(original);

    const struct queue_policy *p = &sample_queue(config, "root.p")->settings.policy;
    const struct queue_policy *c = &sample_queue(config, "root.p.c")->settings.policy;
    const struct queue_policy *d = &sample_queue(config, "root.p.d")->settings.policy;

    assert_true(p->priority_offset == -5 && p->priority_fence && p->weight == 2.5);
    assert_true(c->priority_offset == 0 && !c->priority_fence && c->weight == 1);
    assert_int_equal(p->preemption, QUEUE_PREEMPTION_FENCE);
    assert_int_equal(c->preemption, QUEUE_PREEMPTION_DEFAULT);
    assert_true(c->sort == QUEUE_SORT_FAIR && !c->sort_by_priority && c->hold);
    assert_true(c->preemption_delay == 10 * SECOND_MS && c->quota_preemption_delay == MINUTE_MS);
    assert_true(c->reclaim == QUEUE_RECLAIM_NEVER && c->preempt_within_queue);
    assert_true(c->min_runtime == HOUR_MS && c->reservation_delay == TIME_NEVER);
    assert_true(c->evictable_backfill && c->gpu_sharing == QUEUE_GPU_EXCLUSIVE);
    assert_true(d->reservation_delay == 0 && d->hold);
    assert_int_equal(sample_queue(config, "root.q.c")->settings.policy.preemption,
                     QUEUE_PREEMPTION_DISABLED);
    assert_true(!config->preemption_enabled && config->quota_preemption_enabled);
    assert_int_equal(config->node_sort, NODE_SORT_FAIR);
    assert_true(config->node_sort_weights.items[0].weight == 1.5);
    queue_config_destroy(config);
}

static void test_zero_maxima(void **state)
{
    struct queue_config *config =
        sample_config(CHILDREN("{name: none, resources: {max: {vcore: 0, memory: 0}}},"
                               "{name: nogpu, resources: {max: {nvidia.com/gpu: 0}}},"
                               "{name: part, resources: {max: {vcore: 0, muster/gpu: 0.125}}}"));

    (void)state;
    assert_resources(&sample_queue(config, "root.none")->settings.max, "");
    assert_resources(&sample_queue(config, "root.nogpu")->settings.max, "nvidia.com/gpu 0");
    assert_resources(&sample_queue(config, "root.part")->settings.max, "cpu 0, muster/gpu 0.125");
    queue_config_destroy(config);
}

static void test_example_has_no_warnings(void **state)
{
    struct names warnings = {0};
    struct error err;
    struct queue_config *config = queues_read("deploy/examples/queues.yaml", &warnings, &err);

    (void)state;
    assert_non_null(config);
    assert_int_equal(warnings.len, 0);
    queue_config_destroy(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_inheritance_survives_a_copy),
        cmocka_unit_test(test_zero_maxima),

        cmocka_unit_test(test_example_has_no_warnings),
    };

    return RUN_TABLE(test_form, forms) + RUN_TABLE(test_timed_form, timed_forms) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
