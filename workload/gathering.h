/* gathering.h - a group that is an object beside its pods, put together for what-if.
 *
 * Such an object has no templates. So the manifests that would make its pods are gathered into it,
 * as its sources, and it is then read as a job. */
#ifndef MUSTER_WORKLOAD_GATHERING_H
#define MUSTER_WORKLOAD_GATHERING_H

#include "workload/outline.h"

/* The key of the group's array of sources. Each has a `manifest`, and the `count` of its pods. */
#define SOURCES_KEY "muster/sources"

struct gathering {
    /* The name of the group that a pod or a template is in, or NULL. */
    const char *(*group_of)(json_object *pod);

    const struct kind *as_job;
};

/* A pod itself, or the template of a Job, a Deployment or a StatefulSet; else NULL. */
json_object *manifest_pod(json_object *manifest);

/* Gives the group those of `manifests` whose pods are in it. Pods that are alike become one source.
 * False if there are too many that differ. */
bool gathering_fill(const struct gathering *gathering, json_object *group, json_object *manifests,
                    struct error *err);

/* Adds a set for each source, and fills the request. The first `minimum` pods start together. */
bool gathering_read(json_object *group, int64_t minimum, struct outline *outline,
                    struct error *err);

#endif
