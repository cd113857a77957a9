/* place.h - the annotations by which a workload's owner lets others go first.
 *
 * Neither can bring a workload forward, so they need no guarding, and being on the object they
 * outlast a restart. `muster top` and `muster hold` write them. */
#ifndef MUSTER_WORKLOAD_PLACE_H
#define MUSTER_WORKLOAD_PLACE_H

#include "net/json.h"

/* A time. The workload stands in line as if it had been submitted then, if that is later. */
#define PLACE_AT_KEY "muster/place-at"

/* "true" keeps a pod or a pod group waiting. A job has its `suspend` flag for that. */
#define PAUSED_KEY "muster/paused"

/* 0 if the object has no such time. */
int64_t place_at_of(json_object *object);

/* Of the pod or PodGroup that speaks for a group. */
bool pods_are_paused(json_object *object);

#endif
