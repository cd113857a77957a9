/* gang.h - a job as the core sees it, and a member's pod as the core has planned it. */
#ifndef MUSTER_LAUNCH_OWN_GANG_H
#define MUSTER_LAUNCH_OWN_GANG_H

#include "kinds/kubeflow/build.h"
#include "sched/specs.h"
#include "workload/request.h"

/* `spec` points into the rest, so this must not move. */
struct job_gang {
    struct gang_spec spec;
    VEC(struct role_spec) roles;
    VEC(struct labels) labels; /* one per entry of `roles` */
    struct resources objects;
};

/* Fills all that follows from the manifest. The caller adds the request, the priority, the time
 * queued, the intent and the memory. `shapes` is by role id. The result borrows the shapes, and
 * strings from the job and the request. */
void job_gang_fill(struct job_gang *gang, const struct job_build *build,
                   const struct job_request *request, const struct pod_shape *const *shapes);

void job_gang_clear(struct job_gang *gang);

/* Pins a member's pod to `node`, and takes off the affinity and spread between members: the plan
 * has met them, and kube-scheduler cannot while the other members wait unbound. */
void job_gang_pin(const struct job_build *build, json_object *pod, const char *node);

/* Adds the pin to each of a pod's nodeSelectorTerms, or makes the only one. */
void pin_terms(json_object *terms, const char *node);

#endif
