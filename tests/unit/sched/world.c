#include "tests/unit/sched/world.h"

#include <stdio.h>

#include "base/text.h"
#include "tests/unit/sched/audit.h"

#define START_TIME INT64_C(1800000000000)
#define SETTLE_ROUNDS_MAX 1000

int world_setup(void **state)
{
    struct world *world = xcalloc(1, sizeof(*world));

    world->options = sched_default_options();
    world->now = START_TIME;
    world_restart(world);
    *state = world;
    return 0;
}

int world_teardown(void **state)
{
    struct world *world = *state;

    sched_destroy(world->sched);
    VEC_EACH (machine, &world->machines)
        free(*machine);
    VEC_EACH (job, &world->jobs) {
        gang_memory_clear(&(*job)->memory);
        free(*job);
    }
    VEC_EACH (pod, &world->pods)
        free(*pod);
    VEC_CLEAR(&world->machines);
    VEC_CLEAR(&world->jobs);
    VEC_CLEAR(&world->pods);
    free(world->queues);
    queue_config_destroy(world->config);
    free(world);
    return 0;
}

struct machine *world_add_machines(struct world *world, int count, struct machine machine)
{
    machine.cpu = machine.cpu ? machine.cpu : 64;
    machine.gib = machine.gib ? machine.gib : 256;
    machine.created_at = world->now - world->now % SECOND_MS;
    for (int i = 0; i < count; i++) {
        snprintf(machine.name, sizeof(machine.name), "node-%d", (int)world->machines.len);
        VEC_PUSH(&world->machines, xmemdup(&machine, sizeof(machine)));
        world_report_machine(world, VEC_LAST(&world->machines));
    }
    return VEC_LAST(&world->machines);
}

struct job *world_submit(struct world *world, struct job job)
{
    snprintf(job.name, sizeof(job.name), "job-%d", (int)world->jobs.len);
    job.queued_at = world->now;
    job.changed = true;
    VEC_PUSH(&world->jobs, xmemdup(&job, sizeof(job)));
    world_report_job(world, VEC_LAST(&world->jobs));
    return VEC_LAST(&world->jobs);
}

static struct world_pod *add_pod(struct world *world, struct world_pod pod)
{
    snprintf(pod.uid, sizeof(pod.uid), "pod-%d", world->pods_made++);
    VEC_PUSH(&world->pods, xmemdup(&pod, sizeof(pod)));
    world_report_pod(world, VEC_LAST(&world->pods));
    return VEC_LAST(&world->pods);
}

struct world_pod *world_add_stranger(struct world *world, struct machine *machine, struct part part)
{
    return add_pod(world, (struct world_pod){.part = part, .facts.node = machine});
}

struct machine *world_find_machine(const struct world *world, const char *name)
{
    VEC_EACH (machine, &world->machines) {
        if (text_equal((*machine)->name, name))
            return *machine;
    }
    return NULL;
}

static void take_action(struct world *world, const struct action *action)
{
    if (action->kind == ACTION_WINDOW_OPEN || action->kind == ACTION_WINDOW_WARNING) {
        snprintf(world->window_notice, sizeof(world->window_notice), "%s", action->text);
        world->window_warned = action->kind == ACTION_WINDOW_WARNING;
        return;
    }
    world->actions++;
    for (const char *text = action->uid; *text; text++)
        world->history = world->history * 1000003 + (uint64_t)*text + action->kind;
    if (action->kind == ACTION_GANG_CHANGED)
        ((struct job *)action->owner)->changed = true;
    VEC_EACH (each, &world->pods) {
        struct world_pod *pod = *each;

        if (!text_equal(pod->uid, action->uid))
            continue;
        if (action->kind == ACTION_BIND) {
            world->history += (uint64_t)action->node[strlen(action->node) - 1];
            audit_binding(world, pod, world_find_machine(world, action->node));
            pod->binding = world_find_machine(world, action->node);
        }
        pod->calling &= action->kind != ACTION_REFUSE;
        pod->parked &= action->kind != ACTION_WAKE_POD;
    }
}

static void take_actions(struct world *world)
{
    for (struct action action; sched_next_action(world->sched, &action);)
        take_action(world, &action);
}

/* A controller stores this before it acts on it. */
static void remember(const struct world *world, struct job *job)
{
    sched_gang_memory(world->sched, job->name, &job->memory);
    if (job->memory.admitted && job->memory.queue)
        snprintf(job->memory_queue, sizeof(job->memory_queue), "%s", job->memory.queue);
}

bool world_run(struct world *world)
{
    uint64_t actions = world->actions;

    audit_before_run(world);
    sched_run(world->sched, world->now);
    assert_true(sched_deadline(world->sched) > world->now);
    take_actions(world);
    audit_after_run(world);
    VEC_EACH (job, &world->jobs) {
        if (!(*job)->deleted)
            remember(world, *job);
    }
    world->restarted = world->reloaded = false;
    return world->actions != actions;
}

struct world_pod *world_find_pod(const struct world *world, const struct job *job, int role,
                                 int index)
{
    VEC_EACH (pod, &world->pods) {
        if ((*pod)->job == job && (*pod)->role == role && (*pod)->index == index &&
            !(*pod)->told.gone)
            return *pod;
    }
    return NULL;
}

static bool delete_unwanted(struct world *world, const struct job *job)
{
    bool acted = false;
    bool all_wanted = true;

    VEC_EACH (each, &world->pods) {
        struct world_pod *pod = *each;

        all_wanted &= pod->job != job || sched_pod_wanted(world->sched, pod->uid);
        if (pod->job != job || pod->facts.terminating)
            continue;
        if (job->deleted || !sched_pod_wanted(world->sched, pod->uid) ||
            pod->told.state == POD_FAILED ||
            (job->pods_wait && pod->index >= job->parts[pod->role].count) ||
            (job->intent == GANG_FINISH && pod->told.state == POD_LIVE))
            acted = pod->facts.terminating = true;
    }
    assert_int_equal(sched_all_pods_wanted(world->sched, job->name), all_wanted);
    return acted;
}

static int gpus_in_quota(const struct world *world)
{
    int gpus = 0;

    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        if (!pod->facts.gone && pod->facts.state == POD_LIVE && (!pod->job || !pod->job->namespace))
            gpus += pod->part.gpus;
    }
    return gpus;
}

static bool create_pod(struct world *world, struct job *job, int role, int index)
{
    const char *node = world_member_node(world, job, role, index);
    struct world_pod pod = {.job = job, .part = job->parts[role], .role = role, .index = index};

    if ((!node && !job->pods_wait) || world_find_pod(world, job, role, index))
        return false;
    if (!job->pods_wait) {
        remember(world, job);
        assert_true(job->memory.admitted);
        pod.attempt = job->memory.attempt;
        pod.pinned = world_find_machine(world, node);
    }
    add_pod(world, pod);
    if (world->quota_is_strict && !job->namespace)
        assert_true(gpus_in_quota(world) <= world->quota_gpus);
    return true;
}

static bool has_succeeded(const struct world *world, const struct job *job)
{
    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        if (pod->job != job || pod->role != 0 || pod->told.gone || pod->facts.terminating)
            continue;
        if (pod->told.state != POD_DONE && (pod->told.node || !job->pods_wait))
            return false;
    }
    return job->worker_done;
}

/* Only a change that has been announced, or one to its pods, makes a controller look at a job. */
bool world_reconcile(struct world *world, struct job *job)
{
    if (!job->changed)
        return false;
    job->changed = false;

    bool acted = delete_unwanted(world, job);

    if (job->deleted || job->intent != GANG_RUN)
        return acted;
    if (has_succeeded(world, job) || job_status(world, job).expired_limit) {
        job->outcome = has_succeeded(world, job) ? GANG_SUCCEEDED : GANG_FAILED;
        job->intent = GANG_FINISH;
        world_report_job(world, job);
        return true;
    }
    for (int role = 0; role < ROLES_MAX; role++) {
        for (int index = 0; index < job->parts[role].count; index++)
            acted |= create_pod(world, job, role, index);
    }
    return acted;
}

static bool fits_beside_bound_pods(const struct world *world, const struct world_pod *pod,
                                   const struct machine *machine)
{
    struct part sum = pod->part;

    VEC_EACH (each, &world->pods) {
        const struct facts *facts = &(*each)->facts;

        if (facts->node == machine && facts->state == POD_LIVE && !facts->gone) {
            sum.cpu += (*each)->part.cpu;
            sum.gpus += (*each)->part.gpus;
        }
    }
    return !machine->deleted && !machine->cordoned && (!pod->part.cpu || sum.cpu <= machine->cpu) &&
           (!pod->part.gpus || sum.gpus <= machine->gpus * MAX(machine->slices, 1));
}

/* A pod that the extender turns away from every node is parked until muster wakes it. */
bool world_offer(struct world *world, struct world_pod *pod)
{
    bool turned_away = false;

    if (world->scheduler_down || pod->facts.node || pod->facts.terminating ||
        pod->facts.state != POD_LIVE || pod->calling || pod->parked)
        return false;
    VEC_EACH (machine, &world->machines) {
        const char *why = NULL;

        if ((pod->pinned && pod->pinned != *machine) ||
            !fits_beside_bound_pods(world, pod, *machine))
            continue;
        if (world_filter(world, pod, *machine)) {
            turned_away = true;
            continue;
        }
        pod->calling =
            sched_bind_request(world->sched, pod->uid, (*machine)->name, &why) == BIND_WAIT;
        take_actions(world);
        return pod->calling;
    }
    pod->parked = turned_away && !pod->pinned;
    if (!pod->unsure)
        return false;
    /* It is marked unschedulable, which shows that the binding was not written. */
    pod->reported &= pod->unschedulable;
    pod->unschedulable = true;
    return !pod->reported;
}

bool world_bind(struct world *world, struct world_pod *pod, enum bind_result told, bool written)
{
    struct machine *machine = pod->binding;

    if (!machine)
        return false;
    if (pod->facts.terminating || (pod->job && pod->job->binds_fail) ||
        (pod->facts.node && pod->facts.node != machine)) {
        told = BIND_REJECTED;
        written = false;
    }
    if (written && !pod->facts.node)
        pod->facts.started_at = world->now - world->now % SECOND_MS;
    if (written)
        pod->facts.node = machine;
    if (told == BIND_SUCCEEDED)
        pod->told.node = machine;
    pod->binding = NULL;
    pod->unschedulable = false;
    pod->unsure = told == BIND_UNSURE ? machine : NULL;
    pod->calling &= told == BIND_SUCCEEDED;
    sched_bind_done(world->sched, pod->uid, told, "forbidden by policy");
    return true;
}

bool world_reap(struct world_pod *pod)
{
    if (pod->facts.gone ||
        !(pod->facts.terminating || (pod->facts.node && pod->facts.node->deleted)))
        return false;
    pod->facts.gone = pod->facts.terminating = true;
    return true;
}

static bool step_pods(struct world *world)
{
    bool acted = false;

    for (size_t i = 0; i < world->pods.len; i++) {
        struct world_pod *pod = world->pods.items[i];

        if (pod->told.gone) {
            VEC_REMOVE(&world->pods, i--);
            free(pod);
            continue;
        }
        acted |= world_offer(world, pod);
        acted |= world_bind(world, pod, BIND_SUCCEEDED, true);
        if (!world->kubelets_stall || !pod->facts.node)
            acted |= world_reap(pod);
        acted |= world_report_pod(world, pod);
    }
    return acted;
}

void world_settle(struct world *world)
{
    bool acted = true;

    for (int round = 0; acted; round++) {
        assert_true(round < SETTLE_ROUNDS_MAX);
        acted = world_run(world);
        VEC_EACH (job, &world->jobs)
            acted |= world_reconcile(world, *job);
        acted |= step_pods(world);
    }
    audit_at_rest(world);
}

void world_wait(struct world *world, int64_t ms)
{
    int64_t end = world->now + ms;

    world_settle(world);
    while (world->now < end) {
        world->now = MIN(end, sched_deadline(world->sched));
        world_settle(world);
    }
}

void world_finish(struct world *world, struct job *job)
{
    VEC_EACH (each, &world->pods) {
        struct world_pod *pod = *each;

        if (pod->job == job && pod->facts.node && pod->facts.state == POD_LIVE)
            pod->facts.state = POD_DONE;
    }
    step_pods(world);
    world_reconcile(world, job);
    world_settle(world);
}

int job_pods(const struct world *world, const struct job *job)
{
    int count = 0;

    VEC_EACH (pod, &world->pods)
        count += (*pod)->job == job && !(*pod)->facts.gone;
    return count;
}

int job_bound(const struct world *world, const struct job *job)
{
    int count = 0;

    VEC_EACH (pod, &world->pods) {
        const struct facts *facts = &(*pod)->facts;

        count +=
            (*pod)->job == job && facts->node && facts->state == POD_LIVE && !facts->terminating;
    }
    return count;
}

struct gang_status job_status(const struct world *world, const struct job *job)
{
    struct gang_status status;

    assert_true(sched_gang_status(world->sched, job->name, &status));
    return status;
}

enum scale_up_state job_scale_up(const struct world *world, const struct job *job)
{
    struct scale_up_view view = {0};

    sched_scale_up_view(world->sched, job->name, &view);
    return view.state;
}

int64_t queue_used(const struct world *world, const char *path, uint32_t resource)
{
    const struct queue *queue = queue_tree_find(sched_tree(world->sched), path);

    return queue ? resources_get(&queue->meter.used, resource) : 0;
}

void assert_waits(struct world *world, const struct job *job, enum reason reason, const char *words)
{
    struct buffer why = {0};
    enum reason fresh = sched_explain(world->sched, job->name, &why);

    assert_contains(buffer_text(&why), words);
    assert_string_equal(reason_name(fresh), reason_name(reason));
    assert_string_equal(reason_name(job_status(world, job).reason), reason_name(reason));
    assert_int_equal(job_status(world, job).seated, 0);
    buffer_clear(&why);
}
