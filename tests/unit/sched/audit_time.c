/* audit_time.c - the rules of docs/time.md, written a second time. */
#include <stdio.h>

#include "base/text.h"
#include "sched/after.h"
#include "tests/unit/sched/audit.h"
#include "tests/unit/sched/recount.h"

#define MARGIN_MS (5 * SECOND_MS)

static bool is_for(const struct window *window, const char *path)
{
    VEC_EACH (queue, &window->queues) {
        if (path_contains(*queue, path))
            return true;
    }
    return false;
}

/* Whether it is open now, or opens within so long. */
static bool opens_within(const struct world *world, const struct window *window, int64_t ms)
{
    for (int64_t shift = 0; window->start + shift <= world->now + ms; shift += window->every) {
        if (window->end + shift > world->now)
            return true;
        if (!window->every)
            break;
    }
    return false;
}

static bool covers(const struct window *window, const struct machine *machine)
{
    return !machine->deleted && (!window->nodes.len ||
                                 text_equal(window->nodes.items[0].values.items[0], machine->name));
}

static const struct queue_policy *policy_of(const struct world *world, const struct job *job)
{
    return &queue_config_nearest(world->config, job->after.queue)->settings.policy;
}

bool audit_window_is_near(const struct world *world, const struct job *job)
{
    const char *path = job->memory_queue[0] ? job->memory_queue : job->after.queue;

    VEC_EACH (window, &world->config->windows) {
        if (!is_for(window, path) &&
            opens_within(world, window,
                         queue_config_nearest(world->config, path)->settings.policy.max_grace +
                             MARGIN_MS))
            return true;
    }
    return false;
}

static void check_windows(const struct world *world, const struct job *job, bool is_new)
{
    bool may_stay = job->never_victim || !world->config->preemption_enabled;

    VEC_EACH (window, &world->config->windows) {
        if (is_for(window, job->after.queue) || !opens_within(world, window, 0) ||
            (may_stay && !is_new))
            continue;
        VEC_EACH (each, &world->pods) {
            const struct world_pod *pod = *each;
            const struct machine *machine =
                world_find_machine(world, sched_pod_node(world->sched, pod->uid));

            require(pod->job != job || !machine || !covers(window, machine) ||
                        pod->told.state != POD_LIVE || pod->told.terminating ||
                        !sched_pod_wanted(world->sched, pod->uid) || (is_new && pod->told.node),
                    "%s is on %s in the window %s", job->name, machine->name, window->name);
        }
        for (int i = 0; is_new && i < job->parts[0].count; i++) {
            const struct machine *machine =
                world_find_machine(world, world_member_node(world, job, 0, i));

            require(!machine || !covers(window, machine), "%s is admitted into the window %s",
                    job->name, window->name);
        }
    }
}

void audit_note_successes(const struct world *world)
{
    VEC_EACH (each, &world->jobs) {
        struct job *job = *each;

        for (size_t i = 0; job->after_jobs[0] && i < world->jobs.len; i++) {
            const struct job *other = world->jobs.items[i];
            size_t len = strlen(job->succeeded);
            char name[32];

            snprintf(name, sizeof(name), "tfjob/%s", other->name);
            if (!other->deleted && other->outcome == GANG_SUCCEEDED &&
                text_equal(other->namespace, job->namespace) && after_has(job->after_jobs, name) &&
                !after_has(job->succeeded, name))
                snprintf(job->succeeded + len, sizeof(job->succeeded) - len, "%s,", name);
        }
    }
}

bool audit_awaits_others(const struct job *job)
{
    return strlen(job->succeeded) < strlen(job->after_jobs);
}

static int64_t limit_at_admission(const struct world *world, const struct job *job)
{
    const struct queue_policy *policy = policy_of(world, job);
    int64_t declared = job->runtime ? job->runtime : job->limit;

    if (job->is_endless)
        return 0;
    require(!policy->runtime_max || declared <= policy->runtime_max, "%s declares too much",
            job->name);
    if (!job->limit && !declared && policy->runtime_default)
        return policy->runtime_max ? MIN(policy->runtime_default, policy->runtime_max)
                                   : policy->runtime_default;
    if (!job->limit)
        return policy->runtime_max;
    return policy->runtime_max ? MIN(job->limit, policy->runtime_max) : job->limit;
}

/* A launch that fails, or that a restart cuts short, costs nothing. For a job that has had one,
 * only its earliest end is known. */
static void check_limit(const struct world *world, struct job *job, bool is_new)
{
    bool lingers = job->counted_at && job->after.phase == GANG_FINISHED;

    job->spent += job->counted_at ? world->now - job->counted_at : 0;
    job->was_excused |= job->after.setback == SETBACK_LAUNCH_FAILED ||
                        (world->restarted && job->before.phase == GANG_LAUNCHING);
    if (is_new)
        job->granted = limit_at_admission(world, job);
    job->counted_at = job->granted && (is_admitted(&job->after) || lingers) ? world->now : 0;
    require(!job->after.expired_limit ||
                (job->after.expired_limit == job->granted && job->spent >= job->granted),
            "%s is out of time too soon", job->name);
    require(!job->counted_at || lingers || job->spent < job->granted || job->after.expired_limit ||
                job->was_excused,
            "%s runs past its limit", job->name);
}

void audit_time(const struct world *world, struct job *job)
{
    bool is_new = job->after.attempt != job->before.attempt;

    check_limit(world, job, is_new);
    if (is_new)
        require(!audit_awaits_others(job) && job->not_before <= world->now,
                "%s is admitted too soon", job->name);
    if (job->after.reason == REASON_DEPENDENCY)
        require(audit_awaits_others(job), "%s waits for jobs that have succeeded", job->name);
    if (job->after.reason == REASON_NOT_BEFORE)
        require(job->not_before > world->now, "%s waits for a time that has come", job->name);
    if (is_admitted(&job->after))
        check_windows(world, job, is_new);
}
