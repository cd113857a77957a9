/* look_up.h - asks the API server whether a job exists. Watches of different kinds have no order,
 * so theirs is no answer: a job may be shown before one that was created ahead of it. */
#ifndef MUSTER_LAUNCH_LOOK_UP_H
#define MUSTER_LAUNCH_LOOK_UP_H

#include "launch/shared.h"

/* Answers each ACTION_LOOK_UP from now on. The owner cancels `shared->look_ups` at its end. */
void look_ups_start(struct launch_shared *shared);

#endif
