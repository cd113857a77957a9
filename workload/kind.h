/* kind.h - all that muster knows of one kind of workload.
 *
 * Each kind is a file in kinds/ and a row in kinds/table.h. Watches, webhook rules, the API, the
 * command line and the fleet ask that table, and name no kind themselves. */
#ifndef MUSTER_WORKLOAD_KIND_H
#define MUSTER_WORKLOAD_KIND_H

#include "net/json.h"

#define KIND_VERSIONS_MAX 2

struct outline;
struct pod_owner;
struct recipe;
struct replication;

struct kind {
    const char *name; /* "TFJob" */
    const char *group;
    const char *plural;
    const char *family; /* another name by which --kinds sets its mode; may be NULL */

    /* Each an apiVersion, the preferred one first. None for a group that is only its pods. */
    const char *versions[KIND_VERSIONS_MAX];

    /* For a Deployment or the like: see replication.h. */
    const struct replication *replication;

    /* The rest is for a job: an object that has pod templates, and waits suspended with no pods. */

    /* Calls outline_find_end() first, so that an invalid job still ends. Then adds the job's sets
     * of pods and fills the request, as outline.h says. The error names the field: see field.h. */
    bool (*read)(const struct kind *kind, json_object *job, struct outline *outline,
                 struct error *err);

    const char *suspend_path;  /* of the flag that holds it: "spec.suspend" */
    const char *deadline_path; /* of the seconds after which its controller fails it; may be NULL */

    /* The labels that its controller puts on each pod. Only `job` is required. `muster pods`
     * numbers them by `index`. */
    struct {
        const char *job;
        const char *role;
        const char *role_again; /* a second label with the role's name */
        const char *index;
    } pod_labels;

    /* For a kind whose controller makes batch Jobs, which are then not queued on their own: tells
     * whether a pod of such a Job is this kind's, and if so sets all of `owner` but its kind. */
    bool (*owns_job_pod)(json_object *pod, struct pod_owner *owner);

    /* How to build a member, if muster can run the kind itself; see kinds/kubeflow/recipe.h. */
    const struct recipe *recipe;

    /* Where two operators share a kind's name: the other's kind, and how to tell its jobs. */
    const struct kind *variant;
    bool (*is_variant)(json_object *job);
};

static inline bool kind_is_job(const struct kind *kind)
{
    return kind && kind->read;
}

/* A kind and its variant are the same to the API server. */
bool kind_equal(const struct kind *a, const struct kind *b);

/* The variant if the job is one, else `kind`. */
const struct kind *kind_variant_for(const struct kind *kind, json_object *job);

/* The version in which a watch has shown the object. Items of a built-in list name none. */
const char *kind_version_of(const struct kind *kind, json_object *object);

/* "/apis/batch/v1/namespaces/team/jobs/train", which the caller frees. `namespace` and `name` may
 * each be NULL, and must be safe in a URL. */
char *kind_path(const struct kind *kind, const char *version, const char *namespace,
                const char *name);

#endif
