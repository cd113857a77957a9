/* A preview names the very evictions that follow when its queue file is taken, and their times. The
 * world's clock starts at 2027-01-15T08:00:00Z. */
#include "tests/unit/sched/world.h"

#include "config/queues.h"
#include "sched/preview.h"

#define GPUS(limit, count) "resources: {" #limit ": {nvidia.com/gpu: " #count "}}"
#define QUEUES(a, b) "{name: a, " a "}, {name: b, " b "}"
#define BY_QUOTA "preemption: {quotapreemptionenabled: true}"
#define AFTER_10M ", properties: {quota.preemption.delay: 10m}"
#define JOB(count_, ...)                                                          \
    {                                                                             \
        .queue = "root.a", .parts = {{.count = (count_), .gpus = 1}}, __VA_ARGS__ \
    }
#define TWO_JOBS                                     \
    {                                                \
        JOB(2, .priority = 1), JOB(2, .priority = 0) \
    }

/* root.a has all four GPUs and their guarantee, and a job of root.b has just asked for two. */
static const struct preview_case {
    const char *name;
    struct job running[2];
    const char *queues;
    const char *settings;
    const char *effects;
} cases[] = {
    {"no change", TWO_JOBS, QUEUES(GPUS(guaranteed, 4), ""), NULL, ""},
    {"a lower guarantee", TWO_JOBS, QUEUES(GPUS(guaranteed, 2), GPUS(guaranteed, 2)), NULL,
     "job-1 evicted 30; job-2 admitted 30; "},
    {"a victim that is protected for a while", TWO_JOBS,
     QUEUES("properties: {preemption.min-runtime: 2h}", GPUS(guaranteed, 2)), NULL,
     "job-1 evicted 7200; job-2 admitted 7200; "},
    {"a victim that wants notice",
     {JOB(2, .priority = 1), JOB(2, .notice = 2 * MINUTE_MS)},
     QUEUES("", GPUS(guaranteed, 2)),
     NULL,
     "job-1 evicted 150; job-2 admitted 150; "},
    {"a lower maximum", TWO_JOBS, QUEUES(GPUS(max, 2), ""), NULL, "job-1 over; "},
    {"a lower maximum that is enforced",
     {JOB(2, .priority = 0), JOB(2, .priority = 1)},
     QUEUES(GPUS(max, 2) AFTER_10M, ""),
     BY_QUOTA,
     "job-0 evicted 600; job-2 admitted 600; "},
    {"two evictions for one maximum", TWO_JOBS, QUEUES(GPUS(max, 1) AFTER_10M, ""), BY_QUOTA,
     "job-0 evicted 600; job-1 evicted 600; job-2 admitted 600; "},
    {"a job that runs out of time first",
     {JOB(2, .priority = 0), JOB(2, .limit = 5 * MINUTE_MS)},
     QUEUES(GPUS(max, 2) AFTER_10M, ""),
     BY_QUOTA,
     "job-1 over; "},
    {"an elastic job",
     {JOB(1, .priority = 0),
      {.queue = "root.a", .parts = {{.count = 3, .required = 1, .gpus = 1}}}},
     QUEUES(GPUS(max, 2) AFTER_10M, ""),
     BY_QUOTA,
     "job-1 loses 2 600; job-2 admitted 600; "},
};

struct foresight {
    int64_t now;
    struct buffer text;
    int64_t evicted_at[2];
};

static void note_effect(void *context, const struct effect *effect)
{
    static const char *const names[] = {"admitted", "evicted", "over", "blocked"};
    struct foresight *seen = context;

    buffer_printf(&seen->text, "%s %s", effect->uid,
                  effect->members ? "loses" : names[effect->kind]);
    if (effect->members)
        buffer_printf(&seen->text, " %u", effect->members);
    if (effect->at)
        buffer_printf(&seen->text, " %d", (int)((effect->at - seen->now) / SECOND_MS));
    buffer_puts(&seen->text, "; ");
    if (effect->kind == EFFECT_EVICTED)
        seen->evicted_at[effect->uid[strlen("job-")] - '0'] = effect->at;
}

static struct world *begin(const struct preview_case *row)
{
    void *state = NULL;

    world_setup(&state);

    struct world *world = state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, cases[0].queues, NULL);
    for (size_t i = 0; i < ARRAY_LEN(row->running); i++) {
        world_submit(world, row->running[i]);
        world_settle(world);
    }
    world_submit(world, (struct job){.queue = "root.b", .parts = {{.count = 2, .gpus = 1}}});
    world_settle(world);
    return world;
}

/* Takes the queue file for real, in a world of its own. A `time` of 0 is never. */
static void assert_evicted_at(const struct preview_case *row, size_t index, int64_t time)
{
    struct world *world = begin(row);
    const struct job *job = world->jobs.items[index];

    world_configure(world, row->queues, row->settings);
    world_wait(world, time ? time - 1 - world->now : 3 * HOUR_MS);
    assert_int_equal(job_status(world, job).setbacks, 0);
    world_wait(world, 1);
    assert_int_equal(job_status(world, job).setbacks > 0, time != 0);
    world_teardown(&(void *){world});
}

static void test_preview(void **state)
{
    const struct preview_case *row = *state;
    struct world *world = begin(row);
    struct foresight seen = {.now = world->now};
    char *text =
        xasprintf("partitions: [{name: default, %s%s queues: [{name: root, "
                  "submitacl: '*', queues: [%s]}]}]",
                  row->settings ? row->settings : "", row->settings ? "," : "", row->queues);
    const struct preview_request request = {queues_parse(text, strlen(text), NULL, NULL),
                                            world->now, 0, note_effect, &seen};

    assert_int_equal(sched_preview(world->sched, &request), seen.now + 7 * 24 * HOUR_MS);
    assert_string_equal(buffer_text(&seen.text), row->effects);
    world_teardown(&(void *){world});
    for (size_t i = 0; i < ARRAY_LEN(row->running); i++)
        assert_evicted_at(row, i, seen.evicted_at[i]);
    buffer_clear(&seen.text);
    free(text);
}

int main(void)
{
    return RUN_TABLE(test_preview, cases);
}
