#include "queue/waitlist.h"

#include <assert.h>

/* Where the step for `threshold` is, or where it belongs. */
static size_t step_place(const struct gate *gate, int64_t threshold)
{
    size_t low = 0;
    size_t high = gate->steps.len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (gate->steps.items[middle]->threshold < threshold)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void gate_leave(struct gate_party *party)
{
    struct gate_step *step = party->step;

    if (!step)
        return;

    struct gate_party *last = VEC_POP(&step->parties);

    step->parties.items[party->place] = last;
    last->place = party->place;
    party->step = NULL;
    if (!step->parties.len) {
        VEC_REMOVE(&step->gate->steps, step_place(step->gate, step->threshold));
        VEC_CLEAR(&step->parties);
        free(step);
    }
}

void gate_park(struct gate *gate, int64_t threshold, struct gate_party *party)
{
    gate_leave(party);

    size_t place = step_place(gate, threshold);

    if (place == gate->steps.len || gate->steps.items[place]->threshold != threshold) {
        struct gate_step step = {gate, threshold, {0}};

        VEC_INSERT(&gate->steps, place, xmemdup(&step, sizeof(step)));
    }
    party->step = gate->steps.items[place];
    party->place = party->step->parties.len;
    VEC_PUSH(&party->step->parties, party);
    gate->level = MIN(gate->level, threshold - 1);
}

void gate_stir(struct stirred *stirred, struct gate *gate)
{
    if (!gate->steps.len)
        return;
    list_append(&stirred->gates, &gate->stirred);
    stirred->stirs++;
}

void gate_tick(struct stirred *stirred, struct gate *gate)
{
    gate->level++;
    gate_stir(stirred, gate);
}

static size_t count_free(const struct gate *gate)
{
    size_t count = 0;

    VEC_EACH (step, &gate->steps) {
        if ((*step)->threshold > gate->level)
            break;
        count += (*step)->parties.len;
    }
    return count;
}

size_t gates_measure(struct stirred *stirred)
{
    size_t total = 0;

    LIST_EACH (gate, &stirred->gates, struct gate, stirred) {
        if (gate->measure && gate->steps.len) {
            int64_t level = gate->measure(gate);

            stirred->stirs += level > gate->level;
            gate->level = level;
        }

        size_t count = count_free(gate);

        if (!count)
            list_remove(&gate->stirred);
        total += count;
    }
    return total;
}

void gate_clear(struct gate *gate)
{
    assert(!gate->steps.len);
    list_remove(&gate->stirred);
    VEC_CLEAR(&gate->steps);
}
