/* checkpoint.h - what a job or a pod says of its saved work, and how long a pod takes to stop. */
#ifndef MUSTER_KUBE_DECODE_CHECKPOINT_H
#define MUSTER_KUBE_DECODE_CHECKPOINT_H

#include "net/json.h"

#define CHECKPOINTED_AT_KEY "muster/checkpointed-at"
#define GRACE_PATH "spec.terminationGracePeriodSeconds"

/* The time in that annotation, or 0 if there is none that can be read. */
int64_t decode_checkpoint(json_object *object);

/* Its terminationGracePeriodSeconds, in milliseconds. It may be a template. */
int64_t pod_grace(json_object *pod);

#endif
