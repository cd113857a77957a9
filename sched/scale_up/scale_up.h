/* scale_up.h - the life of a gang's request for new nodes.
 *
 * While it asks, the gang has a firm reservation: for all of its quota, and for as much room as
 * there is so far. Admission goes on trying it, so it starts on whatever room comes first. */
#ifndef MUSTER_SCHED_SCALE_UP_SCALE_UP_H
#define MUSTER_SCHED_SCALE_UP_SCALE_UP_H

#include "sched/admission/examine.h"
#include "sched/capacity.h"

struct scale_up {
    struct gang *gang;
    enum scale_up_state state;
    struct scale_up_memory memory;
    const char *answer;  /* these three are atoms */
    const char *refusal; /* that the next run is to act on */
    const char *story;   /* what sched_explain() says of it */
    bool is_bounded;     /* a maximum of GPUs limits what it and others may ask for */
    int64_t member_gpus; /* the most that one member asks for */
    uint32_t new_nodes;
    int64_t first_node_at; /* when the oldest of those came, or 0 */
    int64_t close_by;      /* when the gang starts, even if it is not known to be closed */
    uint64_t changed_in;   /* the latest of the `runs` in which it began, or went back to asking */
    struct bitset usable;  /* the nodes on which it may hold room, by index */
    uint64_t listed_in;    /* the cluster's `node_epoch` then, plus one; 0 if they are not listed */
    struct link link;      /* in a list of struct scaling, or of struct needs once it has failed */
};

static inline bool gang_asks_for_nodes(const struct gang *gang)
{
    return gang->scale_up && gang->scale_up->state != SCALE_UP_NONE &&
           gang->scale_up->state != SCALE_UP_SERVED;
}

/* For a gang that has been found to have its quota, at that cost. */
void scale_up_begin(struct sched *sched, struct ask *ask, const struct resources *cost);

/* For a gang that asks, is in its class, and has lost its hold. The new one has no seats yet. */
void scale_up_restore(struct sched *sched, struct gang *gang);

/* Ends it with no pause. */
void scale_up_withdraw(struct sched *sched, struct gang *gang);

/* Ends it because the gang could not use the nodes. That is a failure if any has come, or its time
 * is up. */
void scale_up_abandon(struct sched *sched, struct gang *gang, const char *why);

/* Ends it for a gang with a better right to `what`, its room or its quota. */
void scale_up_yield(struct sched *sched, struct gang *gang, const struct gang *other,
                    const char *what);

/* Sees to its deadlines, and to a gang that can no longer use it. */
void scale_up_watch(struct sched *sched, struct gang *gang);

/* For a gang that asks and does not fit. Ends the scale-up if nodes would not help. Returns whether
 * anything has changed, and the gang's class may then be gone. */
bool scale_up_note_misfit(struct sched *sched, struct gang *gang, enum reason reason);

/* For a gang that asks and fits. Returns whether it must wait until the autoscaler has been told,
 * which would otherwise buy the same room again once the gang is bound. */
bool scale_up_delays_start(struct sched *sched, struct gang *gang, const struct plan *plan);

/* For a gang that asks and is about to be admitted. */
void scale_up_serve(struct sched *sched, struct gang *gang);

/* For a gang that no longer waits. */
void scale_up_end_wait(struct sched *sched, struct gang *gang);

void scale_up_forget(struct sched *sched, struct gang *gang);
void scale_up_recall(struct sched *sched, struct gang *gang, const struct gang_memory *memory);

int64_t scale_up_deadline(const struct scale_up *scale_up);

#endif
