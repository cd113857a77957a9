/* pod_times.h - what the pods' own times say was used. It never asks muster. */
#ifndef MUSTER_TESTS_UNIT_RESTART_POD_TIMES_H
#define MUSTER_TESTS_UNIT_RESTART_POD_TIMES_H

#include "net/json.h"

#define POD_GPUS 2

/* Takes each change to any object. */
void pod_times_observe(json_object *object);

/* GPU-seconds of the pods of that job so far. A pod on a dead node counts until it is deleted. */
double pod_times_total(const char *job);

/* How many pods have gone, or been given up, since the last call. */
int pod_times_take_departures(void);

void pod_times_clear(void);

#endif
