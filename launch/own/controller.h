/* controller.h - runs Kubeflow jobs: puts each in the core as a gang, makes the pods that the core
 * plans, and keeps the job's status. */
#ifndef MUSTER_LAUNCH_OWN_CONTROLLER_H
#define MUSTER_LAUNCH_OWN_CONTROLLER_H

#include "kinds/kubeflow/status.h"
#include "launch/own/gang.h"
#include "workload/report.h"

struct cluster_link;
struct job_controller;

/* Its strings must outlive the controller. */
struct job_options {
    struct build_options build;
    int64_t ready_timeout; /* from a member's creation until it is ready; 0 for no limit */
    bool shadow;           /* only follow what another muster does: see shadow.h */
};

struct job_options job_default_options(void);

/* Call it before the loop first turns. Holds the driver until every job is in the core. The
 * parts of `link` must outlive the controller. */
struct job_controller *job_controller_create(const struct cluster_link *link,
                                             const struct job_options *options);

/* Only once the loop has stopped, since the mirror and the core still point at it. Accepts NULL. */
void job_controller_destroy(struct job_controller *controller);

/* Whether the pod belongs to a job whose pods muster creates. */
bool job_controller_has_pod(const struct job_controller *controller, json_object *pod);

/* Sets the gang's priority if the job names a class itself. False if that does not exist. */
bool priority_by_name(const struct job_controller *controller, const struct job_request *request,
                      struct gang_spec *gang, struct error *err);

/* For what-if questions on Kubeflow jobs. */
struct workload_reader job_controller_reader(struct job_controller *controller);

/* A job that has not been submitted, ready for a what-if. It must not move. */
struct job_draft {
    struct job_spec spec;
    struct job_request request;
    const struct pod_shape *shapes[JOB_MAX_ROLES];
    struct job_gang gang;
};

/* Reads a manifest as if it were submitted now. Its shapes come from its templates, without a dry
 * run. Call job_draft_clear() whatever the result. */
bool job_controller_draft(const struct job_controller *controller, json_object *manifest,
                          struct job_draft *draft, struct error *err);
void job_draft_clear(struct job_draft *draft);

#endif
