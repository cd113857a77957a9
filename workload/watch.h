/* watch.h - follows the jobs of every kind in one cluster, the hub or a member. */
#ifndef MUSTER_WORKLOAD_WATCH_H
#define MUSTER_WORKLOAD_WATCH_H

#include "kinds/kubeflow/recipe.h"
#include "kube/informer.h"

struct job_watch;

/* "tfjobs/team/train": what a job and its copy have in common. Use it within one expression. */
struct job_key {
    char text[352];
};
struct job_key job_key(const struct job_kind *kind, const char *namespace, const char *name);

/* As in struct informer_spec. `kind` is one of job_kinds. */
struct job_watch_handler {
    void (*changed)(void *context, const struct job_kind *kind, json_object *object);
    void (*deleted)(void *context, const struct job_kind *kind, const struct object_ref *ref);
    void *context;
};

struct job_watch *job_watch_create(struct kube_client *client,
                                   const struct job_watch_handler *handler);

/* Accepts NULL. */
void job_watch_destroy(struct job_watch *watch);

bool job_watch_is_synced(const struct job_watch *watch);

/* Why some list or watch is failing, or NULL. */
const char *job_watch_problem(const struct job_watch *watch);

/* The apiVersion in which a job of this kind is written. */
const char *job_api_version(const struct job_kind *kind);

/* Whether the cluster has a CRD for that version. */
bool job_watch_serves(const struct job_watch *watch, const struct job_kind *kind);

/* The UID of the job with that name, or NULL. */
const char *job_watch_uid(const struct job_watch *watch, const struct job_kind *kind,
                          const char *namespace, const char *name);

#endif
