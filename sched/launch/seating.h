/* seating.h - finds nodes for members of an admitted gang, a role at a time, in batches that halve
 * until they fit. */
#ifndef MUSTER_SCHED_LAUNCH_SEATING_H
#define MUSTER_SCHED_LAUNCH_SEATING_H

#include "sched/admission/ask.h"

/* Zero it, then set `sched` and `gang`. */
struct seating {
    struct sched *sched;
    struct gang *gang;
    struct ask ask;
    struct plan plan;
    bool passes_reservations;
    VEC(struct member *) members; /* those to place now, all of one role */
    VEC(struct node *) seated;    /* a run for each role */
};

void seating_clear(struct seating *search);

/* Builds `ask`, if that has not been done. */
void seating_begin(struct seating *search);

/* Whether these members, who all have a seat of their own or all have none, fit together. */
bool seating_plan(struct seating *search, struct member *const *members, size_t count);

/* Seats up to `most` of the role's members that are `wanted`, and returns how many. */
size_t seating_seat_where(struct seating *search, struct role *role,
                          bool (*wanted)(const struct seating *search, const struct member *member),
                          size_t most);

/* Whether the member belongs to the gang's minimum, and needs a seat. */
bool seating_misses(const struct seating *search, const struct member *member);

#endif
