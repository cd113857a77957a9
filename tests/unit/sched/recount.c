#include "tests/unit/sched/recount.h"

#include <stdio.h>

#include "base/text.h"

int64_t use_of(const struct use *use, uint32_t resource)
{
    return resource < ARRAY_LEN(use->amounts) ? use->amounts[resource] : 0;
}

const struct machine *known_place(const struct world_pod *pod)
{
    if (pod->told.gone || pod->told.state != POD_LIVE)
        return NULL;
    return pod->told.node ? pod->told.node : pod->binding;
}

int required_of(const struct part *part)
{
    return part->required ? MIN(part->required, part->count) : part->count;
}

bool is_admitted(const struct gang_status *status)
{
    return status->phase == GANG_LAUNCHING || status->phase == GANG_RUNNING;
}

bool path_contains(const char *path, const char *leaf)
{
    size_t len = strlen(path);

    return leaf && strncmp(path, leaf, len) == 0 && (!leaf[len] || leaf[len] == '.');
}

static void add_pods(struct use *use, const struct part *part, int64_t count, int slices)
{
    use->amounts[RESOURCE_CPU] += count * part->cpu * 1000;
    use->amounts[RESOURCE_MEMORY] += count * part->gib * GIB;
    use->amounts[RESOURCE_PODS] += count;
    use->amounts[RESOURCE_GPU] += count * part->gpus;
    use->amounts[RESOURCE_PHYSICAL_GPU] += count * part->gpus * (GPU_WHOLE / MAX(slices, 1));
}

const char *user_of(const struct job *job)
{
    return job->user ? job->user : ANONYMOUS_USER;
}

const struct queue_limit *user_limit(const struct queue_spec *queue, const char *user)
{
    const struct queue_limit *named = queue_spec_limit(queue, false, user);

    return named ? named : queue_spec_limit(queue, false, "*");
}

static bool is_users(const struct job *job, const char *user)
{
    return !user || text_equal(user_of(job), user);
}

/* Where the member's pod is to be made or bound, if it is not there yet. */
static const struct machine *planned_place(const struct world *world, const struct job *job,
                                           int role, int index)
{
    const struct world_pod *pod = world_find_pod(world, job, role, index);

    if (pod && (known_place(pod) || !sched_pod_wanted(world->sched, pod->uid)))
        return NULL;
    return world_find_machine(world, pod ? sched_pod_node(world->sched, pod->uid)
                                         : world_member_node(world, job, role, index));
}

static void add_planned(struct use *use, const struct world *world, const struct job *job)
{
    for (int role = 0; role < ROLES_MAX; role++) {
        for (int i = 0; i < job->parts[role].count; i++) {
            const struct world_pod *pod = world_find_pod(world, job, role, i);
            const struct machine *machine = planned_place(world, job, role, i);

            if (machine && (!pod || pod->told.state == POD_LIVE))
                add_pods(use, &job->parts[role], 1, machine->slices);
        }
    }
}

struct use recount_least(const struct world *world, const char *path, const char *user)
{
    struct use use = {0};

    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        if (known_place(pod) && path_contains(path, pod->queue) && is_users(pod->job, user))
            add_pods(&use, &pod->part, 1, known_place(pod)->slices);
    }
    VEC_EACH (each, &world->jobs) {
        const struct job *job = *each;

        if (is_admitted(&job->after) && path_contains(path, job->after.queue) &&
            is_users(job, user)) {
            add_planned(&use, world, job);
            use.jobs++;
        }
    }
    return use;
}

struct use recount_undisturbed(const struct world *world, const char *path)
{
    struct use use = {0};

    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        if (pod->told.node && known_place(pod) && !pod->told.terminating &&
            path_contains(path, pod->queue) && is_admitted(&pod->job->after) &&
            !pod->job->after.deferred_until && sched_pod_wanted(world->sched, pod->uid))
            add_pods(&use, &pod->part, 1, pod->told.node->slices);
    }
    return use;
}

static bool had_quota_in(const struct job *job, const char *path)
{
    bool got_some = job->after.attempt != job->before.attempt || is_admitted(&job->after) ||
                    job->before.reason == REASON_PREEMPTING ||
                    job->after.reason == REASON_PREEMPTING;

    return (is_admitted(&job->before) && path_contains(path, job->memory_queue)) ||
           (got_some && path_contains(path, job->after.queue));
}

struct use recount_most(const struct world *world, const char *path)
{
    struct use use = {0};

    VEC_EACH (job, &world->jobs) {
        for (int role = 0; role < ROLES_MAX && had_quota_in(*job, path); role++)
            add_pods(&use, &(*job)->parts[role], (*job)->parts[role].count, 1);
    }
    VEC_EACH (each, &world->pods) {
        const struct world_pod *pod = *each;

        /* Other pods that are no member's are stopping, and give no ground to evict. */
        if (pod->job && pod->job->intent == GANG_FINISH && known_place(pod) &&
            (!pod->queue[0] || path_contains(path, pod->queue)))
            add_pods(&use, &pod->part, 1, 1);
    }
    return use;
}

struct use recount_minimum(const struct world *world, const struct job *job)
{
    struct use use = {0};
    int slices = 1;

    VEC_EACH (machine, &world->machines)
        slices = MAX(slices, (*machine)->slices);
    for (int role = 0; role < ROLES_MAX; role++)
        add_pods(&use, &job->parts[role], required_of(&job->parts[role]), slices);
    return use;
}

bool asks_for_nodes(const struct job *job)
{
    return job->asking.state != SCALE_UP_NONE && job->asking.state != SCALE_UP_SERVED;
}

struct use recount_with_requests(const struct world *world, const char *path, const char *user)
{
    struct use use = recount_least(world, path, user);

    VEC_EACH (job, &world->jobs) {
        if (!asks_for_nodes(*job) || !path_contains(path, (*job)->after.queue) ||
            !is_users(*job, user))
            continue;

        const struct use asked = recount_minimum(world, *job);

        for (size_t id = 0; id < ARRAY_LEN(use.amounts); id++)
            use.amounts[id] += asked.amounts[id];
        use.jobs++;
    }
    return use;
}

void recount_follow_pods(struct world *world)
{
    VEC_EACH (each, &world->pods) {
        struct world_pod *pod = *each;

        if (!known_place(pod))
            pod->queue[0] = '\0';
        else if (pod->job && !pod->queue[0] && is_admitted(&pod->job->after) &&
                 pod->job->after.queue && sched_pod_wanted(world->sched, pod->uid))
            snprintf(pod->queue, sizeof(pod->queue), "%s", pod->job->after.queue);
    }
}
