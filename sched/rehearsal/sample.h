/* sample.h - the running gangs that a rehearsal looks at first in a large cluster.
 *
 * A rehearsal costs in proportion to its gangs, and among thousands many would serve equally well.
 * So it starts with those on some of the nodes, and adds every gang that the rules would choose
 * sooner. Only if they are not enough does it take them all. */
#ifndef MUSTER_SCHED_REHEARSAL_SAMPLE_H
#define MUSTER_SCHED_REHEARSAL_SAMPLE_H

#include "sched/admission/ask.h"

/* Admitted gangs, each once. A zeroed struct is empty. */
struct sample {
    struct gang **items;
    size_t len;
    size_t cap;
};

/* Keeps the lists that samples draw on up to date for the gang. Walking all running gangs instead
 * makes admission with preemption three times as slow in a large cluster. */
void sample_index(struct sched *sched, struct gang *gang);

/* Takes the gangs on some nodes that the ask could use. Returns false, and takes none, if the
 * cluster is so small that all may as well be looked at. */
bool sample_nodes(struct sched *sched, const struct ask *ask, struct sample *sample);

/* Adds every gang that has declared its end. */
void sample_add_timed(const struct sched *sched, struct sample *sample);

/* Adds every elastic gang, and every gang whose priority or opt-out makes it a victim before this
 * one, which may be NULL. Returns whether any was new. */
bool sample_add_cheaper(const struct sched *sched, const struct gang *victim,
                        struct sample *sample);

void sample_all(const struct sched *sched, struct sample *sample);

#endif
