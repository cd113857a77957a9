/* blocking.c - blocks and unblocks classes. Leaves take turns to exchange their block for a
 * reservation, oldest first. */
#include "sched/reservation/blocking.h"

#include "sched/reservation/reserve.h"

static bool leaf_has_reservation(const struct sched *sched, const struct queue *leaf)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (gang_leaf(reservation->gang) == leaf)
            return true;
    }
    return false;
}

/* Blocks the later classes at once, or freed room would wake each of them for nothing. They keep
 * their reasons until the next refresh. */
static void block_those_behind(struct sched *sched, const struct eqclass *first)
{
    const struct queue *leaf = first->leaf;

    for (size_t i = eqclass_place(first) + 1; i < leaf->classes.len; i++) {
        struct gang_class *eqclass = CONTAINER_OF(leaf->classes.items[i], struct gang_class, base);
        const struct waitlist_step *step = eqclass->base.entry.step;

        if (!step || step->waitlist == &sched->tree->untried || eqclass_is_blocked(&eqclass->base))
            return;
        if (eqclass->reason == REASON_SHORTAGE || eqclass->reason == REASON_FRAGMENTED ||
            eqclass->reason == REASON_RESERVED) {
            eqclass_block(sched->tree, &eqclass->base);
            waitlist_leave(&eqclass->kept_out);
        }
    }
}

void blocking_park(struct sched *sched, const struct gang *front, struct gang_class *eqclass)
{
    eqclass_block(sched->tree, &eqclass->base);
    if (blocks_whole_leaf(front) && !leaf_has_reservation(sched, eqclass->base.leaf))
        block_those_behind(sched, &eqclass->base);
}

static void review(struct sched *sched, struct queue *leaf)
{
    size_t left = leaf_blocked_classes(leaf);

    for (size_t i = 0; left; i++) {
        struct eqclass *eqclass = leaf->classes.items[i];

        if (!eqclass_is_blocked(eqclass))
            continue;
        left--;

        const struct gang *front = overdue_in_leaf(sched, eqclass_head(eqclass));

        if (!front)
            eqclass_reopen(sched->tree, eqclass);
        else if (blocks_whole_leaf(front))
            return;
    }
    if (!leaf_blocked_classes(leaf))
        list_remove(&leaf->blocking);
}

void blocking_review(struct sched *sched)
{
    LIST_EACH (leaf, &sched->tree->to_recheck, struct queue, to_recheck) {
        list_remove(&leaf->to_recheck);
        review(sched, leaf);
    }
}

bool blocking_give_turn(struct sched *sched)
{
    struct queue *leaf = LIST_ITEM(sched->tree->blocking.first, struct queue, blocking);

    if (!leaf || !may_reserve(sched))
        return false;
    VEC_EACH (eqclass, &leaf->classes) {
        if (eqclass_is_blocked(*eqclass))
            eqclass_reopen(sched->tree, *eqclass);
    }
    list_remove(&leaf->blocking);
    return true;
}

int64_t blocking_next_turn(const struct sched *sched)
{
    return sched->tree->blocking.len && sched->reserving.draft_at > sched->now
               ? sched->reserving.draft_at
               : TIME_NEVER;
}
