#include "sched/scale_up/rivals.h"

#include "queue/share.h"
#include "sched/scale_up/scale_up.h"

bool gang_outranks(const struct gang *gang, const struct resources *cost,
                   struct reservation *reservation)
{
    const struct gang *holder = reservation->gang;
    const struct queue_job own = {gang_leaf(gang), gang->terms.priority, cost};
    const struct queue_job other = {gang_leaf(holder), holder->terms.priority, &reservation->cost};

    reservation_lift_quota(reservation, 1);

    bool outranks = queue_job_outranks_waiting(&own, &other);

    reservation_lift_quota(reservation, -1);
    return outranks;
}

/* Each is judged with the later ones gone, so a queue gives back no more than it borrows. */
void rivals_find(struct sched *sched, const struct gang *gang, const struct resources *cost,
                 struct rivals *rivals)
{
    for (struct link *at = sched->reservations.last; at; at = at->prev) {
        struct reservation *hold = LIST_ITEM(at, struct reservation, link);

        if (hold->is_hold && gang_outranks(gang, cost, hold)) {
            reservation_lift_quota(hold, 1);
            VEC_PUSH(rivals, hold);
        }
    }
    VEC_EACH (hold, rivals)
        reservation_lift_quota(*hold, -1);
}

bool rivals_narrow(struct sched *sched, struct rivals *rivals, bool (*succeeds)(void *context),
                   void *context)
{
    VEC_EACH (hold, rivals)
        reservation_lift(sched, *hold, 1);

    bool is_enough = rivals->len && succeeds(context);

    for (size_t i = rivals->len; is_enough && i-- > 0;) {
        reservation_lift(sched, rivals->items[i], -1);
        if (succeeds(context))
            VEC_REMOVE(rivals, i);
        else
            reservation_lift(sched, rivals->items[i], 1);
    }
    VEC_EACH (hold, rivals)
        reservation_lift(sched, *hold, -1);
    return is_enough && rivals->len;
}

void rivals_yield(struct sched *sched, struct rivals *rivals, const struct gang *gang,
                  const char *what)
{
    VEC_EACH (hold, rivals)
        scale_up_yield(sched, (*hold)->gang, gang, what);
    rivals->len = 0;
}
