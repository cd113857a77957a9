/* object.h - questions and patches that the launcher, the webhook and the fleet share. */
#ifndef MUSTER_WORKLOAD_OBJECT_H
#define MUSTER_WORKLOAD_OBJECT_H

#include "net/json.h"

bool object_is_deleting(json_object *object);

/* The condition of that type in an object's `status` if it holds, else NULL. Borrowed. */
json_object *status_holding(json_object *status, const char *type);

/* Appends a step to a JSON patch, and takes over `value`, which is NULL for a removal. */
void patch_add_step(json_object *patch, const char *op, const char *path, json_object *value);

#endif
