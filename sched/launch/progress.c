/* progress.c - counts down the arrivals and bindings that a role still needs. In any doubt it marks
 * the gang, which costs only time. */
#include "sched/launch/progress.h"

#include "base/text.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"

enum progress pod_progress(const struct pod *pod)
{
    const struct member *member = pod->member;
    const struct booking *booking = &pod->seat.booking;

    if (!member || pod->dismissed || pod->terminating)
        return PROGRESS_ASTRAY;
    if (pod->state == POD_DONE)
        return PROGRESS_DONE;
    if (!booking->node || booking->shape != member->role->shape || pod->unschedulable ||
        pod->binding == BINDING_UNSURE)
        return PROGRESS_ASTRAY;
    if (pod->node)
        return PROGRESS_BOUND;
    return pod->arrived ? PROGRESS_ARRIVED : PROGRESS_CREATED;
}

enum progress new_pod_progress(const struct sched *sched, const struct pod_spec *spec)
{
    const char *node = sched_member_node(sched, spec->gang, spec->role, spec->index);

    return node && text_equal(node, spec->pinned) ? PROGRESS_EXPECTED : PROGRESS_ASTRAY;
}

/* Returns whether others are still due. */
static bool count_down(uint32_t *due)
{
    return *due > 0 && --*due > 0;
}

static bool is_routine(const struct pod *pod, enum progress before, enum progress after)
{
    if (after == PROGRESS_ASTRAY || before == PROGRESS_ASTRAY || pod->gang->attempt.lost_since)
        return false;
    if (after != before + 1)
        return after == before;

    struct role *role = pod->member->role;

    switch (after) {
    case PROGRESS_CREATED:
        return !role->committed;
    case PROGRESS_ARRIVED:
        return !role->committed && count_down(&role->arrivals_due);
    case PROGRESS_BOUND:
        return role->committed &&
               (count_down(&role->bindings_due) || pod->gang->phase == GANG_RUNNING);
    default:
        return role->committed;
    }
}

void progress_note(struct sched *sched, const struct pod *pod, enum progress before)
{
    if (pod->gang && !is_routine(pod, before, pod_progress(pod)))
        gang_touch(sched, pod->gang);
}

bool wind_down_is_routine(const struct gang *gang, bool ran, bool runs)
{
    if (gang_is_admitted(gang) || gang->launch != LAUNCH_OWN || !gang->pods.len)
        return false;
    return ran == runs || (ran && gang_has_running_pods(gang));
}
