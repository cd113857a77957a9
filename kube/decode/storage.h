/* storage.h - reads the objects of cluster/storage.h, and a pod's volumes. The API server has
 * validated them all, so whatever cannot be read counts as absent. */
#ifndef MUSTER_KUBE_DECODE_STORAGE_H
#define MUSTER_KUBE_DECODE_STORAGE_H

#include "cluster/shape.h"
#include "net/json.h"

/* An object for storage_put(). */
void *decode_storage(enum storage_kind kind, json_object *object);

/* Adds the mounts of a pod or a template. `pod_name` is NULL for the shape of many pods. */
void decode_pod_mounts(json_object *pod, const char *namespace, const char *pod_name,
                       struct pod_shape *draft);

#endif
