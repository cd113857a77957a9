#include "tests/unit/sched/audit.h"

#include "base/text.h"
#include "sched/inspect.h"
#include "tests/unit/sched/recount.h"

static void check_room(const struct world *world, const struct world_pod *pod,
                       const struct machine *machine)
{
    struct part sum = pod->part;

    assert_false(machine->deleted);
    VEC_EACH (each, &world->pods) {
        const struct world_pod *other = *each;

        if (other == pod || known_place(other) != machine)
            continue;
        sum.cpu += other->part.cpu;
        sum.gib += other->part.gib;
        sum.gpus += other->part.gpus;
        assert_false(pod->job && other->job == pod->job && pod->part.apart);
    }
    assert_true(!pod->part.cpu || sum.cpu <= machine->cpu);
    assert_true(!pod->part.gib || sum.gib <= machine->gib);
    assert_true(!pod->part.gpus || sum.gpus <= machine->gpus * MAX(machine->slices, 1));
}

static bool has_arrived(const struct world *world, const struct job *job, int role, int index)
{
    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        if (pod->job == job && pod->role == role && pod->index == index && !pod->told.gone &&
            !pod->told.terminating && (pod->calling || pod->told.state == POD_DONE) &&
            sched_pod_wanted(world->sched, pod->uid))
            return true;
    }
    return false;
}

void audit_binding(struct world *world, const struct world_pod *pod, const struct machine *machine)
{
    struct job *job = pod->job;

    if (pod->told.node || pod->unsure)
        return;
    if (job)
        assert_false(machine->cordoned);
    if (job || !machine->deleted)
        check_room(world, pod, machine);
    if (!job)
        return;

    struct gang_status status = job_status(world, job);

    assert_true(status.phase == GANG_LAUNCHING || status.phase == GANG_RUNNING);
    assert_true(job->pods_wait || (pod->pinned == machine && pod->attempt == status.attempt));
    /* After a restart, pods that wait cannot be told from those of an earlier attempt. */
    if (job->committed[pod->part.stage] == status.attempt ||
        (job->pods_wait && world->restarts > 1))
        return;
    job->committed[pod->part.stage] = status.attempt;
    for (int role = 0; role < ROLES_MAX; role++) {
        for (int i = 0;
             job->parts[role].stage == pod->part.stage && i < required_of(&job->parts[role]); i++)
            require(has_arrived(world, job, role, i), "%s of %s is bound before member %d.%d came",
                    pod->uid, job->name, role, i);
    }
}

static struct gang_status status_of(const struct world *world, const struct job *job)
{
    return job->deleted ? (struct gang_status){.phase = GANG_PAUSED} : job_status(world, job);
}

void audit_before_run(struct world *world)
{
    VEC_EACH (job, &world->jobs)
        (*job)->before = status_of(world, *job);
}

/* Of the limits, only those on something that the job has just been given can have been broken by
 * it. Others may be exceeded since a reload. */
static void check_limits(const struct job *job, const char *path, const struct use *use,
                         const struct use *given, const struct resources *max, int64_t max_jobs)
{
    VEC_EACH (limit, max) {
        require(!use_of(given, limit->id) || use_of(use, limit->id) <= limit->amount,
                "%s takes %s past its limit of %s", job->name, path, resource_name(limit->id));
    }
    require(!given->jobs || !max_jobs || use->jobs <= max_jobs, "%s is a job too many in %s",
            job->name, path);
}

static void check_quota(const struct world *world, const struct job *job, const struct use *given)
{
    const char *user = user_of(job);

    for (const struct queue_spec *queue = queue_config_nearest(world->config, job->after.queue);
         queue; queue = queue->parent) {
        const struct queue_limit *limit = user_limit(queue, user);
        struct use use = recount_least(world, queue->path, NULL);

        check_limits(job, queue->path, &use, given, &queue->settings.max,
                     queue->settings.max_applications);
        if (limit) {
            use = recount_least(world, queue->path, user);
            check_limits(job, user, &use, given, &limit->max, limit->max_applications);
        }
    }
}

static void check_admission(const struct world *world, struct job *job)
{
    bool admitted = job->after.attempt != job->before.attempt;
    /* A member that is seated again may have kept its quota, so only a new record is growth. */
    bool grew = job->after.seated > job->most_seated && job->after.seated > job->before.seated;
    struct job grower = {.parts[0] = job->parts[0]};
    struct use given = recount_minimum(world, admitted ? job : &grower);

    given.jobs = admitted;
    if (admitted && job->queue && text_starts_with(job->queue, "root.") && is_admitted(&job->after))
        assert_string_equal(job->after.queue, job->queue);
    if (is_admitted(&job->after) && (admitted || (grew && !world->restarted)))
        check_quota(world, job, &given);
    job->most_seated = MAX(admitted ? 0 : job->most_seated, job->after.seated);
}

static void check_job(struct world *world, struct job *job)
{
    const struct gang_status *status = &job->after;

    check_admission(world, job);
    audit_time(world, job);
    if (status->setbacks != job->before.setbacks &&
        (status->setback == SETBACK_PREEMPTED || status->setback == SETBACK_SHRUNK)) {
        world->evictions++;
        job->evictions++;
        if (!job->before.deferred_until)
            audit_eviction(world, job);
    }
    audit_deferral(world, job);
    if (status->setbacks != job->setbacks || status->phase != GANG_LAUNCHING || world->restarted)
        job->launching_since = 0;
    job->setbacks = status->setbacks;

    if (status->phase == GANG_WAITING)
        assert_int_not_equal(status->reason, REASON_NONE);
    if (status->phase == GANG_LAUNCHING && !job->launching_since)
        job->launching_since = world->now;
    if (status->phase == GANG_LAUNCHING)
        assert_true(world->now - job->launching_since <=
                    world->options.replace_timeout + 2 * world->options.launch_timeout);
}

void audit_after_run(struct world *world)
{
    VEC_EACH (job, &world->jobs)
        (*job)->after = status_of(world, *job);
    recount_follow_pods(world);
    VEC_EACH (job, &world->jobs) {
        if (!(*job)->deleted)
            check_job(world, *job);
    }
    audit_scale_ups(world);
}

static bool holds_more_than_its_pods(const struct world *world, const struct job *job)
{
    struct gang_status status = job_status(world, job);

    return status.phase == GANG_LAUNCHING ||
           (status.phase == GANG_RUNNING && status.bound < status.members);
}

struct shown {
    const struct machine *machine;
    int64_t gpus;
};

static void add_occupant(void *context, const struct seat_view *seat)
{
    struct shown *shown = context;

    assert_string_equal(seat->node, shown->machine->name);
    shown->gpus += seat->queue && seat->stage != SEAT_RESERVED ? seat->gpus : 0;
}

/* What people are shown agrees with the meters, and with the order of admission. */
static void audit_views(const struct world *world)
{
    const char **uids = xcalloc(world->jobs.len + 1, sizeof(*uids));
    size_t *places = xcalloc(world->jobs.len + 1, sizeof(*places));
    struct shown shown = {0};
    int64_t charged = 0;

    for (size_t i = 0; i < world->jobs.len; i++)
        uids[i] = world->jobs.items[i]->name;
    sched_places(world->sched, uids, world->jobs.len, places);
    for (size_t i = 0; i < world->jobs.len; i++) {
        struct forecast forecast;
        struct gang_view gang;

        sched_forecast(world->sched, uids[i], false, &forecast);
        assert_int_equal(places[i], forecast.place);
        if (sched_gang_view(world->sched, uids[i], &gang))
            charged += resources_get(gang.used, RESOURCE_PHYSICAL_GPU);
    }
    assert_int_equal(charged, queue_used(world, "root", RESOURCE_PHYSICAL_GPU));
    VEC_EACH (machine, &world->machines) {
        const struct node *node = cluster_find_node(sched_cluster(world->sched), (*machine)->name);

        shown.machine = *machine;
        if (node && node->present)
            sched_each_occupant(node, add_occupant, &shown);
    }
    assert_true(shown.gpus <= charged);
    free(uids);
    free(places);
}

static void check_meter(const struct world *world, const char *path, bool exact)
{
    const struct use use = recount_least(world, path, NULL);

    for (uint32_t id = 0; id < ARRAY_LEN(use.amounts); id++) {
        int64_t metered = queue_used(world, path, id);

        require(exact ? metered == use.amounts[id] : metered >= use.amounts[id],
                "the meter of %s has %lld of %s, and the recount %lld", path, (long long)metered,
                resource_name(id), (long long)use.amounts[id]);
    }
}

/* A meter never shows less than the recount, and more only while some gang lacks a pod, or the
 * queue of some pod is not known. */
void audit_at_rest(const struct world *world)
{
    bool exact = true;

    VEC_EACH (pod, &world->pods)
        exact &=
            !(*pod)->job || !known_place(*pod) || ((*pod)->queue[0] && !known_place(*pod)->deleted);
    VEC_EACH (job, &world->jobs)
        exact &= (*job)->deleted || !holds_more_than_its_pods(world, *job);
    audit_views(world);
    for (const struct queue_spec *queue = world->config->root; queue;
         queue = queue_spec_next(queue))
        check_meter(world, queue->path, exact);
}
