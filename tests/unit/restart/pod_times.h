/* pod_times.h - what the pods' own times say was used. It never asks muster. */
#ifndef MUSTER_TESTS_UNIT_RESTART_POD_TIMES_H
#define MUSTER_TESTS_UNIT_RESTART_POD_TIMES_H

#include "net/json.h"

/* Takes each change to any object. */
void pod_times_observe(json_object *object);

/* GPU-seconds of the pods of that job so far. A pod on a dead node counts until it is deleted. */
double pod_times_total(const char *job);

void pod_times_clear(void);

#endif
