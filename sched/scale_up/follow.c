#include "sched/scale_up/follow.h"

#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/hold.h"
#include "sched/scale_up/scale_up.h"
#include "sched/scale_up/story.h"

/* Each is seated anew whenever room comes. */
#define ASKING_MAX 64

bool scale_up_has_a_turn(const struct sched *sched, const struct gang *gang,
                         const struct resources *cost)
{
    if (sched->scaling.holds - gang_asks_for_nodes(gang) >= ASKING_MAX)
        return false;
    if (cost_is_bounded(gang->charge.account, cost))
        return true;
    LIST_EACH (other, &sched->scaling.asking, struct scale_up, link) {
        if (other->gang != gang && !other->is_bounded)
            return false;
    }
    return true;
}

/* The price is a guess until there are nodes to go by. */
static void reprice(struct sched *sched, struct gang *gang)
{
    struct reservation *hold = gang->wait.reservation;
    struct resources cost = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);
    price_on_new_nodes(sched, &ask, &cost);
    if (!resources_equal(&cost, &hold->cost)) {
        reservation_lift_quota(hold, 1);
        resources_copy(&hold->cost, &cost);
        reservation_lift_quota(hold, -1);
        note_quota_freed(sched, gang->charge.account);
    }
    gang->scale_up->is_bounded = cost_is_bounded(gang->charge.account, &cost);
    resources_clear(&cost);
    ask_clear(&ask);
}

/* Time alone does not change the answer, so it is the same after a restart. No window is known to
 * be in the way of a queued request, whose nodes may come on any day. */
static bool is_founded(struct sched *sched, struct reservation *hold)
{
    struct gang *gang = hold->gang;
    const struct scale_up_memory *memory = &gang->scale_up->memory;
    struct obstacle ignored;
    struct ask ask;

    ask_init(&ask, sched, gang);
    reservation_lift_quota(hold, 1);

    bool founded =
        memory->since - gang->terms.queued_at >= gang_policy(gang)->autoscale_delay &&
        scale_up_has_a_turn(sched, gang, &hold->cost) &&
        has_quota_for(&ask, &hold->cost, true, &ignored) &&
        may_use_new_nodes(sched, &ask, &hold->cost, memory->is_queued ? 0 : memory->since);

    reservation_lift_quota(hold, -1);
    ask_clear(&ask);
    return founded;
}

bool scale_ups_end_unfounded(struct sched *sched)
{
    struct scale_up *latest = NULL;

    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link)
        reprice(sched, scale_up->gang);
    reservations_lift_future_quota(sched, 1);
    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link) {
        if ((!latest || scale_up->memory.since >= latest->memory.since) &&
            !is_founded(sched, scale_up->gang->wait.reservation))
            latest = scale_up;
    }
    reservations_lift_future_quota(sched, -1);
    if (latest)
        scale_up_abandon(sched, latest->gang,
                         "its quota, its budget or a window would keep it off the nodes");
    return latest != NULL;
}

/* Returns whether there was any to restore. */
static bool restore_holds(struct sched *sched)
{
    VEC(struct gang *) gangs = {0};

    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link) {
        if (!scale_up->gang->wait.reservation)
            VEC_PUSH(&gangs, scale_up->gang);
    }
    VEC_EACH (gang, &gangs)
        scale_up_restore(sched, *gang);

    bool any = gangs.len > 0;

    VEC_CLEAR(&gangs);
    return any;
}

bool scale_ups_follow(struct sched *sched)
{
    bool has_restored = restore_holds(sched);
    bool changed = false;

    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link) {
        if (!hold_follow(sched, scale_up->gang))
            continue;
        story_update(sched, scale_up->gang);
        gang_touch(sched, scale_up->gang);
        changed = true;
    }
    while (has_restored && scale_ups_end_unfounded(sched))
        continue;
    return changed;
}
