/* controller.h - queues and gang-schedules the workloads that other controllers own: batch Jobs,
 * JobSets, Kubeflow jobs under admit-only, pod groups, and single pods. See docs/workloads.md. */
#ifndef MUSTER_LAUNCH_GATED_CONTROLLER_H
#define MUSTER_LAUNCH_GATED_CONTROLLER_H

#include "workload/replication.h"
#include "workload/routing.h"

struct gated_controller;
struct job_controller;
struct launch_shared;

/* `shared` and `jobs` must outlive the result. */
struct gated_controller *gated_controller_create(struct launch_shared *shared,
                                                 const struct job_controller *jobs,
                                                 const struct routing *routing);

/* Accepts NULL. */
void gated_controller_destroy(struct gated_controller *controller);

/* The steps of start-up, in order: whether what it has stored is in; every list is in; whether the
 * core has been told of every workload; the core is deciding. */
bool gated_controller_is_synced(const struct gated_controller *controller);
void gated_controller_loaded(struct gated_controller *controller);
bool gated_controller_is_idle(const struct gated_controller *controller);
void gated_controller_begin(struct gated_controller *controller);

/* Tells the core again of the workloads that name a priority class. */
void gated_controller_reprioritize(struct gated_controller *controller);

/* What a pod of no job is shown under: its group, its parent, or else itself. */
struct gang_name {
    const struct kind *kind;
    char name[OBJECT_NAME_MAX + 1];
};

struct gang_name pod_gang_name(json_object *pod);

#endif
