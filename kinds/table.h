/* table.h - every kind that muster knows, the ways to find one, and the questions that need the
 * whole table: whether muster takes a job, and which job a pod is of. */
#ifndef MUSTER_KINDS_TABLE_H
#define MUSTER_KINDS_TABLE_H

#include "workload/kind.h"

struct scope;

/* A row names a `const struct kind` that a file of this folder defines. */
#define KIND_TABLE(ROW)                                                     \
    ROW(tf_kind)                                                            \
    ROW(pytorch_kind)                                                       \
    ROW(jax_kind)                                                           \
    ROW(mx_kind)                                                            \
    ROW(xgboost_kind)                                                       \
    ROW(paddle_kind)                                                        \
    ROW(mpi_kind)                                                           \
    ROW(batch_job_kind)                                                     \
    ROW(jobset_kind)                                                        \
    ROW(train_job_kind)                                                     \
    ROW(ray_job_kind)                                                       \
    ROW(ray_cluster_kind)                                                   \
    ROW(ray_service_kind)                                                   \
    ROW(spark_application_kind)                                             \
    ROW(pod_kind)                                                           \
    ROW(leader_worker_set_kind) /* before the StatefulSets that it makes */ \
    ROW(stateful_set_kind)                                                  \
    ROW(deployment_kind)                                                    \
    ROW(pod_group_kind)                                                     \
    ROW(native_pod_group_kind)                                              \
    ROW(coscheduling_kind)                                                  \
    ROW(volcano_kind)                                                       \
    ROW(task_groups_kind)

#define DECLARE_KIND(name) extern const struct kind name;
KIND_TABLE(DECLARE_KIND)

/* The rows, and then NULL. */
extern const struct kind *const kind_table[];

/* Declares `each` as each kind in turn. */
#define KINDS_EACH(each)                                                                   \
    for (const struct kind *const *each##_row = kind_table, *each; ((each) = *each##_row); \
         each##_row++)

/* These three give NULL for a kind that muster does not know. */
const struct kind *kind_find(const char *group, const char *name);

/* By the apiVersion and kind of an object or an owner reference. */
const struct kind *kind_of(json_object *object);

/* As people type it: the name or the plural in any letter case, perhaps with a dot and a group. */
const struct kind *kind_named(const char *text);

/* Whether the job is part of one that is queued as a whole, as a JobSet's Jobs are. */
bool job_is_child(json_object *job);

/* Whether muster holds the job until admission and leaves its pods to its controller, in whichever
 * namespace it is. */
bool job_is_gated_launch(const struct scope *scope, const struct kind *kind, json_object *job);

/* False if no job controls the pod. */
bool pod_owner_read(json_object *pod, struct pod_owner *owner);

#endif
