/* An evicted job keeps what its checkpoints hold. */
#include "base/atom.h"
#include "base/duration.h"
#include "config/queues.h"
#include "sim/report.h"
#include "tests/unit/check.h"

#define QUEUES                                                                                \
    "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: b}, " \
    "{name: a, resources: {guaranteed: {nvidia.com/gpu: 8}}, properties: {preemption.delay: " \
    "1m}}]}]}]"

/* The borrower is to go 150 minutes after it has started. */
static const struct checkpoint_case {
    const char *name;
    const char *every;
    int64_t lost_minutes;
    int64_t owner_waits_minutes;
} cases[] = {
    {"with none, all is lost", "", 150, 1},
    {"a distant one is not waited for", "1h", 30, 1},
    {"a near one is", "155m", 1, 7},
};

static void test_checkpoints(void **state)
{
    const struct checkpoint_case *c = *state;
    struct trace trace = {.pod_gpus = 8};
    struct queue_config *queues = queues_read(check_file(QUEUES), &trace.warnings, NULL);
    struct openb nodes = {.slices = 1};
    const struct replay_input input = {.trace = &trace, .nodes = &nodes, .queues = queues};
    struct replay_result result = {0};
    char *text = xasprintf("submit,duration,gpus,queue,checkpoint_every\n"
                           "0,10h,8,b,%s\n149m,1h,8,a,\n150m,1h,8,a,\n",
                           c->every);

    VEC_PUSH(&nodes.nodes, (struct openb_node){atom_get("node"), NULL, 1000, 1000, 8});
    assert_true(trace_read(&trace, check_file(text), NULL));
    replay_run(&input, &result);
    assert_int_equal(result.outcomes.items[0].lost, c->lost_minutes * MINUTE_MS);
    assert_int_equal(result.span, 12 * HOUR_MS + c->lost_minutes * MINUTE_MS);

    json_object *report = report_create(&input, &result);

    assert_int_equal(json_int(report, "withinGuarantee.jobs", 0), 1);
    assert_float_equal(json_object_get_double(json_at(report, "withinGuarantee.waitSeconds.max")),
                       (double)c->owner_waits_minutes * 60, 0.01);
    json_free(report);
    free(text);
    replay_result_clear(&result);
    trace_clear(&trace);
    openb_clear(&nodes);
    queue_config_destroy(queues);
}

int main(void)
{
    return RUN_TABLE(test_checkpoints, cases);
}
