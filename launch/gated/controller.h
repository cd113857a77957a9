/* controller.h - queues and gang-schedules the workloads that other controllers own: batch Jobs,
 * JobSets, Kubeflow jobs under admit-only, pod groups, and single pods. See docs/workloads.md. */
#ifndef MUSTER_LAUNCH_GATED_CONTROLLER_H
#define MUSTER_LAUNCH_GATED_CONTROLLER_H

#include "workload/report.h"
#include "workload/routing.h"

struct gated_controller;
struct cluster_link;
struct job_controller;

/* Call it before the loop first turns, and after creating `jobs`. Holds the driver until every
 * workload is in the core. `jobs` and the parts of `link` must outlive the result. */
struct gated_controller *gated_controller_create(const struct cluster_link *link,
                                                 const struct job_controller *jobs,
                                                 const struct routing *routing);

/* Only once the loop has stopped, since the mirror and the core still point at it. Accepts NULL. */
void gated_controller_destroy(struct gated_controller *controller);

/* Whether the pod has the marks of any kind of pod group. */
bool pod_names_a_group(json_object *pod);

/* What a pod of no job is shown under: its group, or else itself. Borrowed from the pod. */
struct gang_name {
    const char *kind;
    const char *name;
};

struct gang_name pod_gang_name(json_object *pod);

/* For what-if questions on batch Jobs and JobSets. */
struct workload_reader gated_reader(struct gated_controller *controller);

#endif
