/* devices.h - follows slices, classes and claims. sched.h declares the events. */
#ifndef MUSTER_SCHED_INVENTORY_DEVICES_H
#define MUSTER_SCHED_INVENTORY_DEVICES_H

#include "sched/state.h"

/* Has the seats whose devices have changed follow them. No seat may be lifted. */
void devices_settle(struct sched *sched);

#endif
