/* launcher.h - puts every workload of one cluster in the core, and starts those that it admits.
 *
 * own/ runs the jobs whose pods muster creates. gated/ holds and releases the workloads whose pods
 * something else creates. The launcher gives both the same watch, shapes and priorities, and keeps
 * the core from deciding until they have told it of all that the cluster has. */
#ifndef MUSTER_LAUNCH_LAUNCHER_H
#define MUSTER_LAUNCH_LAUNCHER_H

#include "launch/own/controller.h"
#include "launch/shared.h"

struct gated_controller;
struct routing;

struct launcher {
    struct launch_shared shared;
    struct job_controller *own;
    struct gated_controller *gated;
    struct idle_claims *idle_claims; /* NULL wherever muster only looks on */
    struct success_store *successes; /* likewise */

    bool holds_driver;
    int64_t listed_at; /* when every list was in */
    int64_t hold_until;
    struct timer start_timer;
};

/* Call it before the loop first turns. The parts of `link`, and the strings of the rest, must
 * outlive the result. With a NULL `routing` there is no gated launch. */
struct launcher *launcher_create(const struct cluster_link *link, const struct job_options *options,
                                 const struct routing *routing);

/* Only once the loop has stopped, since the mirror and the core still point at it. Destroy its
 * proposals first. Accepts NULL. */
void launcher_destroy(struct launcher *launcher);

#endif
