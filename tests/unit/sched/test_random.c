/* Drives the scheduler through random submissions, faults and delays, with the audit after every
 * step. MUSTER_SEEDS sets how many seeds run, and MUSTER_FIRST_SEED the first, to replay one.
 * One seed in MUSTER_AUTOSCALED has a node autoscaler, and none if that is 0.
 * It prints a digest of all actions, which a change that is not meant to alter them must keep. */
#include <inttypes.h>
#include <stdio.h>

#include "base/instant.h"
#include "base/text.h"
#include "sched/admission/examine.h"
#include "sim/random.h"
#include "tests/unit/sched/autoscaler.h"
#include "tests/unit/sched/recount.h"

#define STEPS 1500
#define JOBS_MAX 40

struct driver {
    struct world *world;
    struct random random;
    bool curious; /* asks questions between steps, which must change nothing */
    bool crowded; /* jobs seldom end, so that more are evicted */
    bool timed;   /* there are limits, windows and dependencies */
    bool scaled;  /* there is a node autoscaler */
    struct random questions;
};

static int pick(struct driver *driver, int limit)
{
    return (int)random_below(&driver->random, (size_t)limit);
}

static bool one_in(struct driver *driver, int count)
{
    return pick(driver, count) == 0;
}

#define PICK(driver, array) ((array)[pick(driver, ARRAY_LEN(array))])
#define PICK_ITEM(driver, vec) ((vec)->len ? (vec)->items[pick(driver, (int)(vec)->len)] : NULL)

static void write_leaf(struct driver *driver, struct buffer *out, const char *name)
{
    static const char *const resources[] = {
        "",
        "guaranteed: {nvidia.com/gpu: 4}",
        "guaranteed: {nvidia.com/gpu: 8}, max: {nvidia.com/gpu: 12}",
        "guaranteed: {muster/gpu: 4}, max: {muster/gpu: 10}",
        "max: {nvidia.com/gpu: 6, cpu: 40}",
    };
    static const char *const delays[] = {"0s", "0s", "2m", "off"};
    static const char *const extras[] = {
        "weight: 1",
        "weight: 3",
        "preemption.within-queue: lower-priority",
        "preemption.policy: disabled",
        "preemption.min-runtime: 3m",
        "reservation.backfill: evictable",
        "application.sort.policy: fair",
        "application.sort.priority: disabled",
        "priority.offset: 5",
        "preemption.reclaim: any",
    };

    buffer_printf(out, "{name: %s, resources: {%s}, ", name, PICK(driver, resources));
    buffer_printf(out, "properties: {reservation.delay: '%s', ", PICK(driver, delays));
    if (one_in(driver, 2))
        buffer_puts(out, "quota.preemption.delay: 1m, ");
    if (driver->timed && one_in(driver, 3))
        buffer_printf(out, "runtime.%s: %dm, ", one_in(driver, 2) ? "max" : "default",
                      3 + pick(driver, 30));
    if (driver->timed && one_in(driver, 2))
        buffer_puts(out, "preemption.max-grace: 20s, ");
    if (driver->scaled && one_in(driver, 2))
        buffer_printf(out, "autoscale.delay: '%s', ", PICK(driver, delays));
    if (driver->scaled && one_in(driver, 12))
        buffer_puts(out, "admission: hold, ");
    buffer_printf(out, "%s}", PICK(driver, extras));
    if (one_in(driver, 6))
        buffer_puts(out, ", maxapplications: 3");
    else if (one_in(driver, 6))
        buffer_puts(out, ", limits: [{users: ['*'], maxresources: {nvidia.com/gpu: 5}}]");
    buffer_puts(out, "}");
}

static void write_window(struct driver *driver, struct buffer *out, int number)
{
    static const char *const queues[] = {"", "", "a", "team", "a, team.c"};
    int64_t start = driver->world->now + (pick(driver, 15) - 2) * MINUTE_MS;
    int minutes = 1 + pick(driver, 6);

    buffer_printf(out, "{name: w%d, queues: [%s], start: ", number, PICK(driver, queues));
    instant_format(out, start);
    buffer_puts(out, ", end: ");
    instant_format(out, start + minutes * MINUTE_MS);
    if (one_in(driver, 2))
        buffer_printf(out, ", every: %dm", minutes + 1 + pick(driver, 20));
    if (!one_in(driver, 3))
        buffer_printf(out, ", nodeselector: {kubernetes.io/hostname: node-%d}", pick(driver, 3));
    buffer_puts(out, "},");
}

/* Returns NULL for none. */
static char *with_windows(struct driver *driver, const char *setting)
{
    struct buffer out = {0};

    if (!driver->timed)
        return xstrdup(setting);
    buffer_printf(&out, "%s%swindows: [", setting ? setting : "", setting ? ", " : "");
    for (int i = pick(driver, 4); i > 0; i--)
        write_window(driver, &out, i);
    buffer_puts(&out, "]");
    return buffer_take(&out);
}

static void configure(struct driver *driver)
{
    static const char *const settings[] = {NULL,
                                           NULL,
                                           "preemption: {quotapreemptionenabled: true}",
                                           "preemption: {enabled: false}",
                                           "preemption: {quotapreemptionenabled: true}",
                                           "nodesortpolicy: {type: fair}"};
    struct buffer queues = {0};

    write_leaf(driver, &queues, "a");
    if (!one_in(driver, 8)) {
        buffer_puts(&queues, ", ");
        write_leaf(driver, &queues, "b");
    }
    buffer_printf(&queues, ", {name: team, resources: {%s}, queues: [",
                  one_in(driver, 2) ? "" : "max: {nvidia.com/gpu: 16}");
    write_leaf(driver, &queues, "c");
    buffer_puts(&queues, ", ");
    write_leaf(driver, &queues, "d");
    buffer_puts(&queues, "]}");

    char *partition = with_windows(driver, PICK(driver, settings));

    world_configure(driver->world, buffer_text(&queues), partition);
    free(partition);
    buffer_clear(&queues);
}

static void add_machine(struct driver *driver)
{
    static const struct machine machines[] = {
        {.cpu = 32, .gpus = 8},
        {.cpu = 32, .gpus = 8},
        {.cpu = 16, .gpus = 4},
        {.cpu = 16},
        {.cpu = 16, .gpus = 2, .slices = 4},
    };

    if (driver->world->machines.len < 8)
        world_add_machines(driver->world, 1, PICK(driver, machines));
}

/* The jobs that it comes after may be older or newer, or itself. */
static void add_times(struct driver *driver, struct job *job)
{
    int first = pick(driver, (int)driver->world->jobs.len + 2);

    job->is_endless = one_in(driver, 10);
    if (one_in(driver, 5)) {
        job->limit = (1 + pick(driver, 20)) * MINUTE_MS;
        job->runtime = job->runtime ? MIN(job->runtime, job->limit) : job->limit;
    }
    if (one_in(driver, 8))
        job->not_before = driver->world->now + pick(driver, 10 * MINUTE_MS);
    if (one_in(driver, 6))
        snprintf(job->after_jobs, sizeof(job->after_jobs), "tfjob/job-%d", first);
    else if (one_in(driver, 10))
        snprintf(job->after_jobs, sizeof(job->after_jobs), "tfjob/job-%d,tfjob/job-%d", first,
                 first + 1);
}

static struct job random_job(struct driver *driver)
{
    static const char *const queues[] = {"root.a", "root.a", "root.b", "root.team.c",
                                         "root.team.d"};
    static const char *const users[] = {NULL, "ada", "bo"};
    static const int gpus[] = {0, 1, 1, 1, 2, 4, 8};
    struct job job = {.queue = PICK(driver, queues)};

    job.user = PICK(driver, users);
    job.namespace = one_in(driver, 2) ? "other" : NULL;
    job.parts[0].gpus = PICK(driver, gpus);
    job.parts[0].count = 1 + pick(driver, job.parts[0].gpus > 2 ? 2 : 6);
    job.parts[0].cpu = 1 + pick(driver, 4);
    job.parts[0].required = one_in(driver, 4) ? 1 : 0;
    job.parts[0].apart = one_in(driver, 10);
    job.parts[0].exclusive = one_in(driver, 10);
    if (one_in(driver, 4)) {
        job.parts[1].count = 1 + pick(driver, 2);
        job.parts[1].cpu = 1 + pick(driver, 12);
        job.parts[1].stage = one_in(driver, 4);
    }
    job.priority = one_in(driver, 4) ? pick(driver, 10) : 0;
    job.runtime = one_in(driver, 2) ? (1 + pick(driver, 20)) * MINUTE_MS : 0;
    job.evictable = one_in(driver, 10);
    job.last_victim = one_in(driver, 10);
    job.never_victim = one_in(driver, 6);
    job.pods_wait = one_in(driver, 8);
    job.never_borrows = driver->scaled && one_in(driver, 10);
    if (driver->timed)
        add_times(driver, &job);
    return job;
}

static void submit(struct driver *driver)
{
    if (driver->world->jobs.len < JOBS_MAX)
        world_submit(driver->world, random_job(driver));
}

static void edit_job(struct driver *driver)
{
    struct job *job = PICK_ITEM(driver, &driver->world->jobs);
    int choice = pick(driver, 8);

    if (!job || job->deleted || job->intent == GANG_FINISH)
        return;
    if (choice == 0)
        job->deleted = true;
    else if (choice == 1 || job->intent == GANG_PAUSE)
        job->intent = job->intent == GANG_RUN ? GANG_PAUSE : GANG_RUN;
    else if (choice == 2)
        job->priority = pick(driver, 10);
    else if (choice == 3)
        job->queue = "root.team.c";
    else if (choice == 4)
        job->parts[0].count = 1 + pick(driver, 4);
    else if (choice == 5)
        sched_restart(driver->world->sched, job->name, "asked to", &(const char *){"node-0"}, 1);
    else if (choice == 6)
        sched_requeue(driver->world->sched, job->name, "asked to", &(const char *){"node-1"}, 1);
    world_report_job(driver->world, job);
}

static void end_job(struct driver *driver)
{
    const struct job *job = PICK_ITEM(driver, &driver->world->jobs);

    if (driver->crowded && !one_in(driver, 8))
        return;
    VEC_EACH (pod, &driver->world->pods) {
        if (job && (*pod)->job == job && (*pod)->facts.node && (*pod)->facts.state == POD_LIVE &&
            !(*pod)->facts.terminating)
            (*pod)->facts.state = POD_DONE;
    }
}

static void harm_pod(struct driver *driver)
{
    struct world_pod *pod = PICK_ITEM(driver, &driver->world->pods);

    if (pod && pod->facts.node && pod->facts.state == POD_LIVE && one_in(driver, 2))
        pod->facts.state = POD_FAILED;
    else if (pod && pod->facts.state != POD_DONE)
        pod->facts.terminating = true;
}

static void harm_machine(struct driver *driver)
{
    struct machine *machine = PICK_ITEM(driver, &driver->world->machines);

    if (machine->deleted || machine->cordoned)
        machine->deleted = machine->cordoned = false;
    else if (one_in(driver, 4))
        machine->deleted = true;
    else if (one_in(driver, 2))
        machine->cordoned = true;
    else if (machine->slices)
        machine->slices = machine->slices == 4 ? 2 : 4;
    world_report_machine(driver->world, machine);
}

static void add_stranger(struct driver *driver)
{
    struct machine *machine =
        one_in(driver, 2) ? PICK_ITEM(driver, &driver->world->machines) : NULL;
    struct part part = {.cpu = 1 + pick(driver, 8)};

    part.gpus = (!machine || machine->gpus) && one_in(driver, 2);
    world_add_stranger(driver->world, machine, part);
}

static void change_quota(struct driver *driver)
{
    world_set_quota(driver->world, one_in(driver, 2) ? 0 : 4 + pick(driver, 12));
}

static bool runs_undisturbed(const struct world *world, const struct world_pod *pod)
{
    return pod->job && !pod->job->deleted && pod->told.node && !pod->facts.terminating &&
           job_status(world, pod->job).phase == GANG_RUNNING &&
           sched_pod_wanted(world->sched, pod->uid);
}

/* A running pod is still wanted afterwards, unless the first run has a reason to evict it. */
static void restart(struct driver *driver)
{
    struct world *world = driver->world;
    VEC(const struct world_pod *) running = {0};

    world_run(world);
    VEC_EACH (pod, &world->pods) {
        if (runs_undisturbed(world, *pod))
            VEC_PUSH(&running, *pod);
    }
    world_restart(world);
    VEC_EACH (pod, &running) {
        enum setback setback = job_status(world, (*pod)->job).setback;

        if (setback != SETBACK_PREEMPTED && setback != SETBACK_SHRUNK)
            assert_true(sched_pod_wanted(world->sched, (*pod)->uid));
    }
    VEC_CLEAR(&running);
}

static void pass_time(struct driver *driver)
{
    struct world *world = driver->world;
    int64_t span = one_in(driver, 10) ? pick(driver, 3 * MINUTE_MS) : pick(driver, SECOND_MS);

    world_run(world);
    world->now = MIN(world->now + span, sched_deadline(world->sched));
}

static void step_pod(struct driver *driver)
{
    struct world *world = driver->world;

    for (int i = 0; i < 8 && world->pods.len; i++) {
        struct world_pod *pod = PICK_ITEM(driver, &world->pods);
        int fault = pick(driver, 30);

        if (one_in(driver, 2))
            world_offer(world, pod);
        else if (fault > 2 || (pod->facts.node && fault == 2))
            world_bind(world, pod, BIND_SUCCEEDED, true);
        else
            world_bind(world, pod, fault == 2 ? BIND_REJECTED : BIND_UNSURE, fault == 0);
        if (one_in(driver, 2))
            world_reap(pod);
        if (one_in(driver, 2))
            world_report_pod(world, pod);
    }
}

static void reconcile(struct driver *driver)
{
    VEC_EACH (job, &driver->world->jobs) {
        if (one_in(driver, 2))
            world_reconcile(driver->world, *job);
    }
}

static void settle(struct driver *driver)
{
    world_settle(driver->world);
}

static struct job *pick_asker(struct driver *driver)
{
    VEC(struct job *) askers = {0};

    VEC_EACH (job, &driver->world->jobs) {
        if (asks_for_nodes(*job))
            VEC_PUSH(&askers, *job);
    }

    struct job *job = PICK_ITEM(driver, &askers);

    VEC_CLEAR(&askers);
    return job;
}

/* The cloud queues the request, and then has nodes for it. */
static void advance_in_queue(struct world *world, const struct job *job)
{
    sched_scale_up_queued(world->sched, job->name, job->asking.is_queued ? "" : NULL);
    if (job->asking.is_queued && autoscaler_nodes(world) < 6)
        autoscaler_add_dedicated_node(world);
}

/* Nodes come one by one, so a gang may get them all, some or none, and some after it has given up.
 */
static void autoscale(struct driver *driver)
{
    struct world *world = driver->world;
    struct job *job = pick_asker(driver);
    int choice = pick(driver, 40);

    if (choice == 0 || (!world->autoscales && choice < 20))
        world_set_autoscaling(world, !world->autoscales);
    else if (choice < 10)
        autoscaler_remove_if_idle(world, PICK_ITEM(driver, &world->machines));
    else if (choice < 13 && job)
        sched_scale_up_failed(world->sched, job->name, "out of stock");
    else if (choice < 20 && job && autoscaler_nodes(world) < 6)
        autoscaler_add_node(world);
    else if (choice < 22)
        world_wait(world, pick(driver, 10 * MINUTE_MS));
    else if (choice < 30 && job && world->options.dedicated_taint)
        advance_in_queue(world, job);
    else if (job)
        sched_scale_up_closed(world->sched, job->name);
}

static const struct {
    int weight;
    void (*take)(struct driver *driver);
} moves[] = {
    {400, step_pod}, {150, reconcile},  {120, pass_time}, {60, settle},      {35, submit},
    {60, end_job},   {15, edit_job},    {15, harm_pod},   {8, harm_machine}, {5, add_stranger},
    {3, restart},    {2, change_quota}, {2, add_machine}, {5, configure},
};

static void take_move(struct driver *driver)
{
    int total = 0;

    if (driver->scaled && one_in(driver, 10))
        autoscale(driver);
    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        total += moves[i].weight;

    int choice = pick(driver, total);
    size_t move = 0;

    while (choice >= moves[move].weight)
        choice -= moves[move++].weight;
    moves[move].take(driver);
}

static void ask_what_if(const struct gang_spec *spec, void *sched)
{
    struct what_if result;

    sched_what_if(sched, spec, &result);
    assert_true(result.outlook == OUTLOOK_STARTS || result.why.len > 0);
    what_if_clear(&result);
}

/* A fresh look at a waiting gang must agree that it cannot start, or a wake-up has been missed. The
 * planner may find room for mixed roles in one state and not in a like one, so those are left out.
 */
static void check_that_it_cannot_start(struct world *world, const struct job *job)
{
    struct verdict verdict;

    if (job->parts[1].count || job_status(world, job).reason == REASON_PREEMPTING ||
        job_scale_up(world, job) == SCALE_UP_CLOSING)
        return;
    examine(world->sched, strmap_get(&world->sched->gangs, job->name), NULL, &verdict);
    assert_int_not_equal(verdict.reason, REASON_NONE);
    verdict_clear(&verdict);
}

static void ask_questions(struct driver *driver)
{
    struct world *world = driver->world;
    size_t choice = random_below(&driver->questions, JOBS_MAX);
    struct forecast forecast;
    struct buffer why = {0};

    if (choice >= world->jobs.len || world->jobs.items[choice]->deleted)
        return;

    const struct job *job = world->jobs.items[choice];

    world_with_spec(job, ask_what_if, world->sched);
    if (!sched_forecast(world->sched, job->name, true, &forecast))
        return;
    assert_true(forecast.place <= forecast.waiting);
    assert_true(!forecast.start || forecast.start > world->now);
    assert_int_not_equal(sched_explain(world->sched, job->name, &why), REASON_NONE);
    if (forecast.place)
        check_that_it_cannot_start(world, job);
    buffer_clear(&why);
}

/* With nothing new happening, evictions and every other action come to an end. */
static void check_that_it_settles(struct world *world)
{
    world_wait(world, 2 * HOUR_MS);

    uint64_t actions = world->actions;

    world_wait(world, 2 * HOUR_MS);
    assert_int_equal(world->actions, actions);
    assert_true(sched_deadline(world->sched) == TIME_NEVER);
}

static bool finish_running_jobs(struct world *world)
{
    bool any = false;

    VEC_EACH (job, &world->jobs) {
        if (job_bound(world, *job)) {
            world_finish(world, *job);
            any = true;
        }
    }
    world_wait(world, HOUR_MS);
    VEC_EACH (job, &world->jobs)
        any |= job_bound(world, *job) > 0;
    return any;
}

static void check_that_it_drains(struct world *world)
{
    VEC_EACH (pod, &world->pods)
        (*pod)->facts.terminating |= !(*pod)->job;
    while (finish_running_jobs(world))
        continue;

    const struct meter *root = &sched_tree(world->sched)->root->meter;
    const struct resources none = {0};

    assert_true(resources_equal(&root->used, &none));
    assert_true(resources_equal(&root->reserved, &none));
    assert_int_equal(root->jobs, 0);
    VEC_EACH (node, &sched_cluster(world->sched)->nodes)
        assert_true(!*node || resources_equal(&(*node)->free, &(*node)->spec.allocatable));
    VEC_EACH (job, &world->jobs) {
        if (!(*job)->deleted)
            assert_int_not_equal(job_status(world, *job).reason, REASON_RESERVED);
    }
}

/* Only leaves have a maximum of physical GPUs here. */
static bool affords_whole_gpus(const struct queue_spec *leaf, const struct job *job)
{
    const struct resource *max = resources_find(&leaf->settings.max, RESOURCE_PHYSICAL_GPU);

    return !max || required_of(&job->parts[0]) * job->parts[0].gpus * GPU_WHOLE <= max->amount;
}

static bool waits_for_room(const struct world *world, const struct job *job)
{
    enum reason reason = job->deleted ? REASON_NONE : job_status(world, job).reason;

    if (!reason_is_lack_of_room(reason) && reason != REASON_RESERVED &&
        reason != REASON_PROVISIONING)
        return false;

    const struct queue_spec *leaf = queue_config_nearest(world->config, job->after.queue);

    return leaf->settings.policy.autoscale_delay != TIME_NEVER && !job->never_borrows &&
           affords_whole_gpus(leaf, job);
}

static const struct job *first_that_waits_for_room(const struct world *world)
{
    VEC_EACH (job, &world->jobs) {
        if (waits_for_room(world, *job))
            return *job;
    }
    return NULL;
}

static void print_waiting_jobs(const struct world *world)
{
    VEC_EACH (job, &world->jobs) {
        struct buffer why = {0};

        if (sched_explain(world->sched, (*job)->name, &why))
            print_message("%s in %s: %s\n", (*job)->name, (*job)->after.queue, buffer_text(&why));
        buffer_clear(&why);
    }
}

/* With an autoscaler that never fails, no gang is left waiting for room, even from zero nodes. */
static void check_that_nodes_are_bought(struct world *world)
{
    const struct job *waiter = NULL;

    world_set_autoscaling(world, true);
    for (int round = 0; round < 4 * JOBS_MAX; round++) {
        VEC_EACH (machine, &world->machines)
            autoscaler_remove_if_idle(world, *machine);
        autoscaler_serve(world);
        if (!(waiter = first_that_waits_for_room(world)))
            break;
        VEC_EACH (job, &world->jobs) {
            if (job_bound(world, *job))
                world_finish(world, *job);
        }
        world->now += 10 * MINUTE_MS;
    }
    if (!waiter)
        return;
    print_waiting_jobs(world);
    fail_msg("%s never gets nodes", waiter->name);
}

static void fail_on_scale_up(void *context, const struct scale_up_view *view)
{
    (void)context;
    fail_msg("the scale-up of %s is left", view->uid);
}

static void fail_on_kept_node(void *context, const char *name)
{
    (void)context;
    fail_msg("%s is still kept", name);
}

static void check_that_nothing_is_kept(struct world *world)
{
    sched_set_autoscaling(world->sched, true);
    sched_each_scale_up(world->sched, fail_on_scale_up, NULL);
    sched_each_kept_node(world->sched, fail_on_kept_node, NULL);
}

static void play_to_the_end(struct driver *driver)
{
    struct world *world = driver->world;
    bool was_timed = driver->timed;

    /* Windows may repeat for ever, and limits end jobs for hours. */
    if (was_timed) {
        world_wait(world, HOUR_MS);
        driver->timed = false;
        configure(driver);
    }
    if (driver->scaled)
        check_that_nodes_are_bought(world);
    /* A gang goes on asking for as long as there is an autoscaler. */
    world_set_autoscaling(world, false);
    if (was_timed)
        world_wait(world, 24 * HOUR_MS);
    check_that_it_settles(world);
    check_that_it_drains(world);
    check_that_nothing_is_kept(world);
}

static uint64_t seed;
static uint64_t autoscaled;
static int evictions;
static int scale_ups;

static uint64_t play(bool curious)
{
    struct driver driver = {.random = {seed},
                            .curious = curious,
                            .crowded = seed % 2,
                            .timed = seed % 5 < 2,
                            .scaled = autoscaled && seed % autoscaled == 0,
                            .questions = {~seed}};

    world_setup((void **)&driver.world);
    /* With room for only one reservation, overdue gangs must take turns. */
    if (one_in(&driver, 4)) {
        driver.world->options.most_reservations = 1;
        world_restart(driver.world);
    }
    /* These search for room to free as in a large cluster. */
    if (seed % 3 == 0) {
        driver.world->options.sample_nodes = 1;
        world_restart(driver.world);
    }
    if (driver.scaled && one_in(&driver, 4))
        autoscaler_use_queue(driver.world);
    world_set_autoscaling(driver.world, driver.scaled);
    configure(&driver);
    for (int i = 1 + pick(&driver, 4); i > 0; i--)
        add_machine(&driver);
    for (int step = 0; step < STEPS; step++) {
        take_move(&driver);
        if (one_in(&driver, 3))
            continue;
        world_run(driver.world);
        if (curious)
            ask_questions(&driver);
    }
    play_to_the_end(&driver);

    uint64_t history = driver.world->history;

    evictions += driver.world->evictions;
    scale_ups += driver.world->scale_ups;
    world_teardown((void **)&driver.world);
    return history;
}

static void test_promises_hold_under_faults(void **state)
{
    uint64_t first = check_setting("MUSTER_FIRST_SEED", 1);
    uint64_t count = check_setting("MUSTER_SEEDS", 40);
    uint64_t digest = 0;

    (void)state;
    autoscaled = check_setting("MUSTER_AUTOSCALED", 7);
    for (seed = first; seed < first + count; seed++) {
        uint64_t history = play(true);

        if (seed % 4 == 0)
            assert_true(play(false) == history);
        digest = digest * 1000003 + history;
    }
    print_message("%d evictions, %d scale-ups; decisions %016" PRIx64 "\n", evictions, scale_ups,
                  digest);
    seed = 0;
    assert_true(count < 40 || (evictions > 0 && (scale_ups > 0 || !autoscaled)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_promises_hold_under_faults)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    if (failed)
        fprintf(stderr, "Replay with MUSTER_FIRST_SEED=%" PRIu64 " MUSTER_SEEDS=1\n", seed);
    return failed;
}
