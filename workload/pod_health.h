/* pod_health.h - how a pod's containers fare, read in the same way for every kind. */
#ifndef MUSTER_WORKLOAD_POD_HEALTH_H
#define MUSTER_WORKLOAD_POD_HEALTH_H

#include "net/json.h"

/* A container's run that ended badly. The strings are atoms, or NULL. */
struct bad_exit {
    const char *container;
    const char *reason; /* such as OOMKilled; NULL for a plain error */
    int64_t time;       /* 0 if it does not say */
    int32_t code;       /* 0 if there has been no such run */
    bool is_earlier;    /* the container has been restarted since, or is about to be */
};

/* A zeroed struct has seen nothing. The strings are atoms, or NULL. */
struct pod_health {
    const char *reason;  /* Kubernetes' word for why it waits or has failed */
    const char *trouble; /* that, with what Kubernetes adds to it */
    struct bad_exit exit;
    int32_t restarts; /* of all containers but sidecars */
    bool is_pending;
    bool is_stuck;    /* `reason` is a fault, and not just a wait */
    bool has_started; /* a main container has run, or nothing rules that out */
    bool has_failed;
    bool was_stopped; /* by the deadline that muster sets for that */
};

/* Takes in the pod's latest state. `main` names the container whose exit counts most, or is NULL.
 */
void pod_health_update(struct pod_health *health, json_object *pod, const char *main);

void pod_health_clear(struct pod_health *health);

#endif
