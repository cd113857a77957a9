/* What the core keeps must not grow with the jobs that have passed through it. */
#include <malloc.h>
#include <stdio.h>

#include "queue/tree.h"
#include "tests/unit/sched/world.h"

/* After WARM_UP jobs the list of deleted successes is full. */
#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define WARM_UP 10500
#define JOBS 14000
#define heap_in_use() __sanitizer_get_current_allocated_bytes()
#else
#define WARM_UP 20000
#define JOBS 100000
#define heap_in_use() (mallinfo2().uordblks + mallinfo2().hblkhd)
#endif

#define JOBS_AT_ONCE 5

/* Each job has a name, a namespace, a queue and a user that are never seen again. */
static void submit_fresh(struct world *world, int number, char *word, size_t size)
{
    struct job job = {.namespace = word, .user = word, .queued_at = world->now};

    snprintf(word, size, "team-%06d", number);
    snprintf(job.name, sizeof(job.name), "job-%06d", number);
    job.parts[0] = (struct part){.count = 2, .gpus = 1 + number % 4, .gib = 1 + number % 7};
    VEC_PUSH(&world->jobs, xmemdup(&job, sizeof(job)));
    world_report_job(world, VEC_LAST(&world->jobs));
}

static void run_batch(struct world *world, int first)
{
    char words[JOBS_AT_ONCE][24];

    for (int i = 0; i < JOBS_AT_ONCE; i++)
        submit_fresh(world, first + i, words[i], sizeof(words[i]));
    world_settle(world);
    for (int ended = 0; ended < JOBS_AT_ONCE;) {
        int before = ended;

        VEC_EACH (job, &world->jobs) {
            if ((*job)->deleted || job_bound(world, *job) < 2)
                continue;
            world_finish(world, *job);
            (*job)->deleted = true;
            world_report_job(world, *job);
            world_settle(world);
            ended++;
        }
        assert_true(ended > before);
    }
    world_wait(world, MINUTE_MS);

    /* The model forgets them too. */
    VEC_EACH (pod, &world->pods) {
        assert_true((*pod)->told.gone);
        free(*pod);
    }
    VEC_EACH (job, &world->jobs) {
        gang_memory_clear(&(*job)->memory);
        free(*job);
    }
    world->pods.len = world->jobs.len = 0;
}

static void test_the_heap_stays_flat(void **state)
{
    struct world *world = *state;
    size_t early = 0;

    world_add_machines(world, 2, (struct machine){.gpus = 8});
    for (int number = 0; number < JOBS; number += JOBS_AT_ONCE) {
        if (number == WARM_UP)
            early = heap_in_use();
        run_batch(world, number);
    }
    print_message("heap after %d jobs: %zu bytes; after %d: %zu\n", WARM_UP, early, JOBS,
                  (size_t)heap_in_use());
    /* Under a byte for each job, where the smallest leak would be many. */
    assert_in_range(heap_in_use(), 0, early + (JOBS - WARM_UP) / 2);
}

static void test_queues_are_created_only_up_to_the_limit(void **state)
{
    struct world *world = *state;
    char words[CREATED_QUEUES_MAX + 1][16];

    for (int i = 0; i <= CREATED_QUEUES_MAX; i++)
        submit_fresh(world, i, words[i], sizeof(words[i]));
    world_run(world);
    assert_waits(world, VEC_LAST(&world->jobs), REASON_NO_QUEUE, "the most allowed, 10000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_the_heap_stays_flat),
        WORLD_TEST(test_queues_are_created_only_up_to_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
