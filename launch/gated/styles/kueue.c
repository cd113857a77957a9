/* kueue.c - plain pods that form a group by Kueue's labels. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "launch/gated/act.h"
#include "launch/gated/memory.h"
#include "launch/gated/roles.h"

#define NAME_KEY "kueue.x-k8s.io/pod-group-name"
#define COUNT_KEY "kueue.x-k8s.io/pod-group-total-count"
#define FAST_KEY "kueue.x-k8s.io/pod-group-fast-admission"

/* Kueue has no limit on how long a group may stay incomplete. */
#define PATIENCE_MS MINUTE_MS

struct kueue_group {
    int64_t total; /* 0 while its pods do not agree on one */
};

static const char *group_name(json_object *pod)
{
    return mark_of(pod, NAME_KEY);
}

static bool read_total(const struct group *group, int64_t *total, struct error *err)
{
    const struct group_pod *first = group_first_pod(group);
    const char *text = mark_of(first->object, COUNT_KEY);

    if (!text || !text_to_int(text, total) || *total < 1 || *total > GANG_MEMBERS_MAX)
        return error_set(err, "pod %s: %s must be a number from 1 to %d, not \"%s\"",
                         first->spec.name, COUNT_KEY, GANG_MEMBERS_MAX, text ? text : "");
    GROUP_PODS_EACH (pod, group) {
        if (pod_is_active(pod) && (!pods_agree(first, pod, COUNT_KEY, err) ||
                                   !pods_agree(first, pod, KUEUE_QUEUE_LABEL, err) ||
                                   !pods_agree(first, pod, QUEUE_LABEL, err)))
            return false;
    }
    return true;
}

/* With fast admission the first pod stands for all, until the others come or fail to. */
static bool holds_room(struct group *group)
{
    struct gang_status status = group_status(group);

    if (status_is_admitted(&status) && timer_await(&group->timer, status.admitted_at + PATIENCE_MS))
        group_stop_expecting(group);
    return !group->record.closed &&
           text_equal(annotation_of(group_first_pod(group)->object, FAST_KEY), "true");
}

/* As under Kueue, the newest pods beyond the total are deleted. Call it for each pod in turn. */
static bool is_surplus(const struct group_pod *pod, int64_t *seen)
{
    int64_t total = ((const struct kueue_group *)pod->group->state)->total;

    return total > 0 && pod_is_active(pod) && ++*seen > total && !pod->spec.node;
}

/* They must not start before they go. */
static void leave_out_surplus(struct group *group)
{
    int64_t seen = 0;

    GROUP_PODS_EACH (pod, group) {
        if (is_surplus(pod, &seen))
            roles_leave_out(group, pod);
    }
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct kueue_group *state = group->state;
    const struct group_pod *first = group_first_pod(group);
    struct headcount count = group_count(group, NULL);
    bool ready = plan_pods(group, first->object, gang, why);

    if (count.live == 0)
        group->record.closed = false;
    if (!read_total(group, &state->total, why)) {
        state->total = 0;
        roles_require(group, NULL, count.bound);
        return group_complain(group, "InvalidGroup", why);
    }

    uint32_t need = (uint32_t)MAX(state->total - count.succeeded, 1);

    leave_out_surplus(group);
    roles_require(group, NULL, need);
    if (count.active >= need) {
        group_stop_expecting(group);
        return ready;
    }
    if (!holds_room(group))
        return plan_incomplete(group, count.active, need, PATIENCE_MS, why);
    roles_expect(group, DEFAULT_SET, first->shape, need - count.active);
    return ready;
}

static void act(struct group *group, const struct gang_status *status)
{
    const struct kueue_group *state = group->state;
    int64_t seen = 0;

    (void)status;
    GROUP_PODS_EACH (pod, group) {
        if (!is_surplus(pod, &seen) || pod->ending || group->in_stale.list)
            continue;
        group_event(group, true, "ExcessPodDeleted", "pod %s is beyond the group's %" PRId64,
                    pod->spec.name, state->total);
        pod_delete(pod);
    }
}

const struct style kueue_style = {
    .kind = &pod_group_kind,
    .group_name = group_name,
    .plan = plan,
    .act = act,
    .state_size = sizeof(struct kueue_group),
};
