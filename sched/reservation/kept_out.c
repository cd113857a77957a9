/* kept_out.c - ranks each class by its priority, or above all priorities if reservation_pass() may
 * have another ground for it. */
#include "sched/reservation/kept_out.h"

#include "sched/gang/gang.h"
#include "sched/reservation/reserve.h"

/* Whether the gang's priority counts for more or less in other queues than it says. */
static bool has_shifted_priority(const struct gang *gang)
{
    for (const struct queue *queue = gang_leaf(gang); queue; queue = queue->parent) {
        if (queue->settings.policy.priority_offset || queue->settings.policy.priority_fence)
            return true;
    }
    return false;
}

void kept_out_add(struct sched *sched, struct gang_class *eqclass)
{
    const struct gang *gang = eqclass_head(&eqclass->base);
    bool has_other_ground = eqclass->has_had_turn || gang->terms.runtime > 0 ||
                            gang_is_evictable(gang) || sched->windows.count ||
                            has_shifted_priority(gang);
    int64_t rank = has_other_ground ? INT64_MAX : gang->terms.priority;

    if (!eqclass->kept_out.step || eqclass->kept_out.step->threshold != rank)
        waitlist_park(&sched->reserving.kept_out, rank, &eqclass->kept_out);
}

void kept_out_note_turn(struct sched *sched, const struct gang *gang)
{
    struct gang_class *eqclass = gang_class(gang);

    eqclass->has_had_turn = true;
    if (eqclass->kept_out.step)
        kept_out_add(sched, eqclass);
}

void kept_out_reopen_passers(struct sched *sched, const struct reservation *reservation)
{
    const struct waitlist *kept_out = &sched->reserving.kept_out;
    const struct gang *holder = reservation->gang;

    if (reservation->firm)
        return;

    int64_t to_beat = has_shifted_priority(holder) ? INT64_MIN : holder->terms.priority;

    for (size_t i = kept_out->steps.len;
         i-- > 0 && kept_out->steps.items[i]->threshold > to_beat;) {
        VEC_EACH (entry, &kept_out->steps.items[i]->entries) {
            struct gang_class *eqclass = CONTAINER_OF(*entry, struct gang_class, kept_out);

            if (reservation_pass(sched, reservation, eqclass_head(&eqclass->base)))
                eqclass_reopen(sched->tree, &eqclass->base);
        }
    }
}
