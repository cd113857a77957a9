/* gate.h - what blocked gangs wait at, so that an event wakes only those that it can help.
 *
 * A gate has a level, such as a queue's headroom, and each waiting party has a threshold. When the
 * level may have risen, the gate's owner stirs it. Only stirred gates are measured, and a party is
 * free to try again while the level is at its threshold or above. */
#ifndef MUSTER_QUEUE_WAITLIST_H
#define MUSTER_QUEUE_WAITLIST_H

#include <stdint.h>

#include "base/list.h"
#include "base/vec.h"

struct gate;

/* The parties of one gate that have the same threshold. */
struct gate_step {
    struct gate *gate;
    int64_t threshold;
    VEC(struct gate_party *) parties; /* in no order */
};

/* A zeroed gate has no `measure`: it counts its ticks. */
struct gate {
    int64_t (*measure)(struct gate *gate);
    int64_t level;
    VEC(struct gate_step *) steps; /* by rising threshold; none is empty */
    struct link stirred;
};

/* A zeroed party is at no gate, and is never free. */
struct gate_party {
    struct gate_step *step;
    size_t place;
};

/* The gates that may have opened. A zeroed struct has none. */
struct stirred {
    struct list gates;
    uint64_t stirs; /* while this stays the same, no party becomes free */
};

/* Moves the party here. The level is known to be below `threshold`. */
void gate_park(struct gate *gate, int64_t threshold, struct gate_party *party);
void gate_leave(struct gate_party *party);

void gate_stir(struct stirred *stirred, struct gate *gate);

/* For a gate with no `measure`: frees everyone who is parked, which they do at `level + 1`. */
void gate_tick(struct stirred *stirred, struct gate *gate);

/* Measures the stirred gates, drops those that free nobody, and returns how many are free. */
size_t gates_measure(struct stirred *stirred);

static inline bool gate_party_is_free(const struct gate_party *party)
{
    const struct gate_step *step = party->step;

    return step && step->gate->stirred.list && step->threshold <= step->gate->level;
}

/* Every party must have left. */
void gate_clear(struct gate *gate);

#endif
