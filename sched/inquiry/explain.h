/* explain.h - puts into words why a gang waits, with the numbers of this moment. */
#ifndef MUSTER_SCHED_INQUIRY_EXPLAIN_H
#define MUSTER_SCHED_INQUIRY_EXPLAIN_H

#include "sched/admission/examine.h"

/* Appends "Queue root.a", or "User ada in queue root.a". */
void explain_meter(struct buffer *out, const struct meter *meter);

/* For a verdict with a reason, from an examination with no class. */
void explain_verdict(struct buffer *out, struct sched *sched, const struct verdict *verdict);

/* For REASON_RESERVED with no `blocked_by`: the first that the gang cannot pass and would fit
 * without, else the first that it cannot pass. */
const struct reservation *reservation_in_the_way(struct sched *sched,
                                                 const struct verdict *verdict);

/* For a reason that waiting_hindrance() gave. */
void explain_hindrance(struct buffer *out, const struct gang *gang, enum reason reason);

#endif
