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

/* Otherwise freed room would wake each of them in vain. They keep their reasons until the next
 * refresh. */
static void hold_those_behind(struct sched *sched, const struct line *first)
{
    const struct queue *leaf = first->leaf;

    for (size_t i = line_place(first) + 1; i < leaf->lines.len; i++) {
        struct wait_line *line = CONTAINER_OF(leaf->lines.items[i], struct wait_line, line);
        const struct gate_step *step = line->line.party.step;

        if (!step || step->gate == &sched->tree->untried || line_is_held(&line->line))
            return;
        if (line->reason == REASON_SHORTAGE || line->reason == REASON_FRAGMENTED ||
            line->reason == REASON_RESERVED) {
            line_hold(sched->tree, &line->line);
            list_remove(&line->kept_out);
        }
    }
}

void leaf_hold_park(struct sched *sched, const struct gang *front, struct wait_line *line)
{
    line_hold(sched->tree, &line->line);
    if (holds_whole_leaf(front) && !leaf_has_reservation(sched, line->line.leaf))
        hold_those_behind(sched, &line->line);
}

static void review(struct sched *sched, struct queue *leaf)
{
    size_t left = leaf_held_lines(leaf);

    for (size_t i = 0; left; i++) {
        struct line *line = leaf->lines.items[i];

        if (!line_is_held(line))
            continue;
        left--;

        const struct gang *front = overdue_in_leaf(sched, line_gang(line));

        if (!front)
            line_reopen(sched->tree, line);
        else if (holds_whole_leaf(front))
            return;
    }
    if (!leaf_held_lines(leaf))
        list_remove(&leaf->holding);
}

void leaf_holds_review(struct sched *sched)
{
    LIST_EACH (leaf, &sched->tree->doubted, struct queue, doubted) {
        list_remove(&leaf->doubted);
        review(sched, leaf);
    }
}

bool leaf_hold_give_turn(struct sched *sched)
{
    struct queue *leaf = LIST_ITEM(sched->tree->holding.first, struct queue, holding);

    if (!leaf || !may_reserve(sched))
        return false;
    VEC_EACH (line, &leaf->lines) {
        if (line_is_held(*line))
            line_reopen(sched->tree, *line);
    }
    list_remove(&leaf->holding);
    return true;
}

int64_t leaf_hold_next_turn(const struct sched *sched)
{
    return sched->tree->holding.len && sched->reserving.draft_at > sched->now
               ? sched->reserving.draft_at
               : TIME_NEVER;
}
