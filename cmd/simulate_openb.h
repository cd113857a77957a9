/* simulate_openb.h - `muster simulate --pods`: the packing experiment on the openb lists. */
#ifndef MUSTER_CMD_SIMULATE_OPENB_H
#define MUSTER_CMD_SIMULATE_OPENB_H

#include <stdbool.h>
#include <stddef.h>

struct placer;

/* Whether the arguments have --pods. */
bool simulate_is_openb(int argc, char **argv);

/* Runs the command. `others` are policies to choose from beside the planner's, and may be NULL. */
int simulate_openb_among(int argc, char **argv, const struct placer *others, size_t other_count);

#endif
