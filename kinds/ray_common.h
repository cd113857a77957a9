/* ray_common.h - the cluster that each of KubeRay's kinds describes, at a path of its own. */
#ifndef MUSTER_KINDS_RAY_COMMON_H
#define MUSTER_KINDS_RAY_COMMON_H

#include "workload/outline.h"

#define RAY_GROUP_LABEL "ray.io/group"

/* KubeRay's own, which it leaves off a cluster's pods. */
#define RAY_ORIGIN_LABEL "ray.io/originated-from-cr-name"

#define RAY_KIND(kind_name, kind_plural, job_label)                                   \
    .name = (kind_name), .group = "ray.io", .plural = (kind_plural), .family = "ray", \
    .versions = {"ray.io/v1"}, .suspend_path = "spec.suspend",                        \
    .pod_labels = {.job = (job_label), .role = RAY_GROUP_LABEL}

/* Adds the head's set, and then one for each group of workers. */
bool ray_read_cluster(struct outline *outline, json_object *job, const char *path,
                      struct error *err);

/* That of the head, which KubeRay's own containers use too. Never NULL. */
const char *ray_image(json_object *cluster);

/* Gives a template, or each of a cluster's, the job's name under RAY_ORIGIN_LABEL. */
void ray_label_template(json_object *template, json_object *job);
void ray_label_cluster(json_object *cluster, json_object *job);

/* The group of a pod that a RayCluster controls, else NULL. */
const char *ray_set_of_pod(json_object *pod, const char *job_name);

#endif
