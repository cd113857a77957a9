/* The experiment of docs/usage.md: two equal queues always have work, but one of them only from the
 * second week. */
#include "base/atom.h"
#include "base/buffer.h"
#include "sim/replay.h"
#include "sim/use_plot.h"
#include "tests/unit/check.h"
#include "usage/report.h"

#define WEEKS 6
#define JOB_HOURS 4

/* Each queue submits enough to fill the 32 GPUs alone. */
static void read_jobs(struct trace *trace)
{
    struct buffer text = {0};

    buffer_puts(&text, "submit,duration,gpus,queue\n");
    for (int hour = 0; hour < WEEKS * 7 * 24; hour++) {
        for (int i = 0; i < (hour < 7 * 24 ? 2 : 4); i++)
            buffer_printf(&text, "%dh,%dh,4,%s\n", hour, JOB_HOURS, i < 2 ? "a" : "b");
    }
    assert_true(trace_read(trace, check_file(text.data), NULL));
    buffer_clear(&text);
}

static void replay(int64_t half_life, struct replay_result *result)
{
    struct queue_config *queues = queue_config_create_default();
    struct openb nodes = {.slices = 1};
    struct trace trace = {.pod_gpus = 8};

    queues->root->settings.policy.half_life = half_life;
    VEC_PUSH(&nodes.nodes, (struct openb_node){atom_get("node"), NULL, 1000, 1000, 32});
    read_jobs(&trace);
    replay_run(&(struct replay_input){&trace, &nodes, queues, .keeps_days = true}, result);
    trace_clear(&trace);
    openb_clear(&nodes);
    queue_config_destroy(queues);
}

/* Of the whole cluster, in weeks that count from 1. */
static double share_of(const struct replay_result *result, const char *queue, int first, int last)
{
    int64_t start = result->days.items[0].start;
    const struct usage_question question = {.since = start + DAY_MS * 7 * (first - 1),
                                            .until = start + DAY_MS * 7 * last,
                                            .queue = queue};
    struct usage_report report = {0};

    usage_report_make(&report, &result->days, &question);

    double share = report.all.gpu_ms / 32 / (double)(question.until - question.since);

    usage_report_clear(&report);
    print_message("%s has %.1f%% in weeks %d to %d\n", queue, 100 * share, first, last);
    return share;
}

static void test_the_latecomer_catches_up_and_then_they_are_level(void **state)
{
    struct replay_result result = {0};
    struct buffer svg = {0};

    (void)state;
    replay(DEFAULT_HALF_LIFE, &result);
    assert_true(share_of(&result, "root.a", 1, 1) > 0.98);
    assert_true(share_of(&result, "root.b", 2, 2) > 2 * share_of(&result, "root.a", 2, 2));
    assert_float_equal(share_of(&result, "root.a", 4, WEEKS), 0.5, 0.02);
    assert_float_equal(share_of(&result, "root.b", 4, WEEKS), 0.5, 0.02);
    use_plot(&svg, &result.days);
    assert_contains(svg.data, ">root.b</text>");
    buffer_clear(&svg);
    replay_result_clear(&result);
}

static void test_without_a_memory_it_does_not(void **state)
{
    struct replay_result result = {0};

    (void)state;
    replay(TIME_NEVER, &result);
    assert_float_equal(share_of(&result, "root.b", 2, 2), 0.5, 0.02);
    replay_result_clear(&result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_latecomer_catches_up_and_then_they_are_level),
        cmocka_unit_test(test_without_a_memory_it_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
