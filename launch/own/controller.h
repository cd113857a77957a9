/* controller.h - runs Kubeflow jobs: puts each in the core as a gang, makes the pods that the core
 * plans, and keeps the job's status. */
#ifndef MUSTER_LAUNCH_OWN_CONTROLLER_H
#define MUSTER_LAUNCH_OWN_CONTROLLER_H

#include "kinds/kubeflow/status.h"
#include "launch/own/gang.h"

struct job_controller;
struct launch_shared;

/* Its strings must outlive the controller. */
struct job_options {
    struct build_options build;
    const char *namespace; /* muster's own; NULL to store nothing there */
    int64_t ready_timeout; /* from a member's creation until it is ready; 0 for no limit */
    bool shadow;           /* only follow what another muster does: see shadow.h */
    bool guards_nodes;     /* pods tell a node autoscaler whether it may evict them */
    bool dedicates_nodes;  /* the autoscaler does, to the gang that asked for them */
};

struct job_options job_default_options(void);

/* `shared` must outlive the result. */
struct job_controller *job_controller_create(struct launch_shared *shared,
                                             const struct job_options *options);
void job_controller_destroy(struct job_controller *controller);

/* The steps of start-up, in order: whether its own lists are in; every list is in; whether the core
 * has been told of every job; the core is deciding. */
bool job_controller_is_synced(const struct job_controller *controller);
void job_controller_loaded(struct job_controller *controller);
bool job_controller_is_idle(const struct job_controller *controller);
void job_controller_begin(struct job_controller *controller);

/* Tells the core again of every job, or of those that name a priority class. */
void job_controller_resubmit(struct job_controller *controller, bool only_with_class);

/* Whether the pod belongs to a job whose pods muster creates. */
bool job_controller_has_pod(const struct job_controller *controller, json_object *pod);

#endif
