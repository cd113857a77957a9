/* examine.h - decides whether a waiting gang can start now. If not, it gives the reason and the
 * waitlist on which to wait. Admission, explanations and what-if all use it, so they agree. */
#ifndef MUSTER_SCHED_ADMISSION_EXAMINE_H
#define MUSTER_SCHED_ADMISSION_EXAMINE_H

#include "sched/admission/ask.h"

struct verdict {
    enum reason reason; /* REASON_NONE if it fits */
    struct ask ask;
    struct plan plan;
    bool backfill; /* it fits only in what another has reserved */

    /* Which of these describes the trouble depends on the reason. */
    struct obstacle obstacle;
    size_t role;
    int64_t wanted;   /* pods of that role's kind, over all roles */
    bool together;    /* each role fits, but not beside the others */
    uint64_t windows; /* for REASON_WINDOW: those that are in its way */

    struct gang *blocked_by;   /* for REASON_RESERVED: the gang ahead that has no reservation yet */
    struct waitlist *waitlist; /* where to wait; NULL if only a new queue file can help */
    int64_t threshold;
};

/* The gang must have no hindrance. Given the gang's class, this uses and updates the class's rooms.
 * With NULL it takes fresh surveys, changes nothing, and gives no waitlist for room. */
void examine(struct sched *sched, struct gang *gang, struct gang_class *eqclass,
             struct verdict *verdict);

void verdict_clear(struct verdict *verdict);

#endif
