/* native_pod_group.h - the fields of Kubernetes' own PodGroup, in each version that is served. */
#ifndef MUSTER_KINDS_NATIVE_POD_GROUP_H
#define MUSTER_KINDS_NATIVE_POD_GROUP_H

#include "net/json.h"

/* Texts are borrowed from the argument, and NULL where it says nothing. */
const char *native_group_of(json_object *pod);
const char *native_group_topology(json_object *group);
const char *native_group_class(json_object *group);

/* How many pods must start together. */
bool native_group_minimum(json_object *group, int64_t *minimum, struct error *err);

bool native_group_is_disrupted_whole(json_object *group);

/* Whether its pods do not need each other. */
bool native_group_is_array(json_object *group);

#endif
