/* windows.h - which nodes a gang may use, given the partition's windows and how long it will run.
 * A set of windows is a number with a bit for each. Call nothing but windows_load() unless there
 * are some. */
#ifndef MUSTER_SCHED_TIME_WINDOWS_H
#define MUSTER_SCHED_TIME_WINDOWS_H

#include "sched/state.h"

/* What the windows mean for a gang that would take room at some moment. */
struct access {
    uint64_t closed; /* it may not use their nodes */
    uint64_t risky;  /* it may if no others will do, and would be requeued in time */
    uint64_t own;    /* they are open, and kept for its queue */
};

/* Declares `place` as the place in the file of each window of the set. */
#define WINDOWS_EACH(place, set)                                                    \
    for (uint64_t place##_left = (set), place = 0;                                  \
         place##_left && ((place) = (uint64_t)__builtin_ctzll(place##_left), true); \
         place##_left &= place##_left - 1)

static inline uint64_t window_bit(size_t place)
{
    return UINT64_C(1) << place;
}

static inline const struct window *window_at(const struct sched *sched, size_t place)
{
    return &sched->tree->config->windows.items[place];
}

/* After a new queue file. */
void windows_load(struct sched *sched);

/* After nodes may have changed. */
void windows_follow_nodes(struct sched *sched);

/* Those that the node is in. NULL is in none. */
static inline uint64_t windows_of_node(const struct sched *sched, const struct node *node)
{
    return rooms_windows_of(&sched->rooms, node);
}

uint64_t windows_of_plan(const struct sched *sched, const struct plan *plan);

/* The gang must have an account, here and below. */
struct access windows_access(const struct sched *sched, const struct gang *gang, int64_t time);

/* When the pods of other queues are to be gone, for an occurrence that starts then. */
int64_t window_clear_by(int64_t start);

/* When an admitted gang must leave the nodes of an occurrence that starts then. */
int64_t window_leave_at(const struct gang *gang, int64_t start);

/* Whether the gang's run time fits between the occurrences of those that repeat. */
bool windows_leave_a_gap(const struct sched *sched, const struct gang *gang, uint64_t set,
                         int64_t from);

/* The first moment from `time` on at which none of the set is closed to the waiting gang, or
 * TIME_NEVER. */
int64_t windows_open_at(const struct sched *sched, const struct gang *gang, uint64_t set,
                        int64_t time);

/* The first moment after `time` at which one of the set may close to the waiting gang, or
 * TIME_NEVER. */
int64_t windows_close_at(const struct sched *sched, const struct gang *gang, uint64_t set,
                         int64_t time);

/* The first moment after `time` at which any window starts or ends, or TIME_NEVER. */
int64_t windows_next_change(const struct sched *sched, int64_t time);

/* Appends sentences on why the set, of which all are closed to the gang, keeps it waiting. */
void windows_explain(struct buffer *out, const struct sched *sched, const struct gang *gang,
                     uint64_t set);

#endif
