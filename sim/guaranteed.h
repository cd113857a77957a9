/* guaranteed.h - picks out the jobs of a replay that their queues' guarantees covered. */
#ifndef MUSTER_SIM_GUARANTEED_H
#define MUSTER_SIM_GUARANTEED_H

#include "base/bitset.h"
#include "sim/replay.h"

/* Adds the index of each job whose GPUs, with those of all its leaf's jobs that had not ended when
 * it was submitted, were within that leaf's guarantee. */
void guaranteed_find(const struct replay_input *input, const struct replay_result *result,
                     struct bitset *jobs);

#endif
