/* kind.h - all that muster knows of one kind of workload.
 *
 * Each kind is a file in kinds/ and a row in kinds/table.h. Watches, webhook rules, the API, the
 * command line and the fleet ask that table, and name no kind themselves. */
#ifndef MUSTER_WORKLOAD_KIND_H
#define MUSTER_WORKLOAD_KIND_H

#include "net/json.h"

#define KIND_VERSIONS_MAX 2

/* An annotation: the job has its kind's `suspend_needs` flag only while it is suspended. */
#define RAISED_KEY "muster/raised"

/* An annotation: the JSON that the job has at its kind's `suspend_forbids` once it is resumed. */
#define SET_ASIDE_KEY "muster/set-aside"

struct gathering;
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

    /* For a PodGroup that what-if can try with its pods: see gathering.h. */
    const struct gathering *gathering;

    /* The rest is for a job: an object that has pod templates, and waits suspended with no pods. */

    /* Calls outline_find_end() first, so that an invalid job still ends. Then adds the job's sets
     * of pods and fills the request, as outline.h says. The error names the field: see field.h. */
    bool (*read)(const struct kind *kind, json_object *job, struct outline *outline,
                 struct error *err);

    const char *suspend_path;    /* of the flag that holds it: "spec.suspend" */
    const char *suspend_needs;   /* a flag without which it may not be suspended; may be NULL */
    const char *suspend_forbids; /* a map that cannot go with that flag; may be NULL */
    const char *deadline_path; /* of the seconds after which its controller fails it; may be NULL */
    bool is_endless;           /* it serves until it is deleted */
    int64_t start_allowance;   /* how long its controller may take to make a first pod, if slow */

    /* False for a job that cannot wait as a whole, and is left alone. May be NULL. */
    bool (*is_queueable)(json_object *job);

    /* For the webhook, before it reads the job: writes out the templates that the job leaves to
     * defaults, and so on. `old` is NULL for a new job. A second call changes nothing. May be NULL.
     */
    void (*prepare)(json_object *job, json_object *old);

    /* For a fleet's hub, where no controller does these. The seconds after its end at which the job
     * is deleted; may be NULL. And how to make a status say that the job has failed, if that is not
     * by a condition of the type Failed. */
    const char *ttl_path;
    void (*fail)(json_object *status, const char *message, const char *time);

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

    /* For a kind whose pods are known by the mark of job_mark.h: the set of a pod that has such a
     * mark, or NULL if the pod's owner shows that the kind's controller did not make it. */
    const char *(*set_of_pod)(json_object *pod, const char *job_name);

    /* For a marked kind that holds no templates. Its controller makes an object of this kind and of
     * the job's name, even while the job is suspended, and read() finds that in the outline. A
     * proposal has none, so it is foreseen from the object at a path. The caller frees both. */
    struct {
        const struct kind *kind;
        char *(*source_path)(json_object *job, struct error *err);
        json_object *(*foresee)(json_object *job, json_object *source);
    } part;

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

static inline bool kind_has_marks(const struct kind *kind)
{
    return kind->set_of_pod != NULL;
}

/* Raises or lowers `suspend_needs` for a job that is to be suspended or not, and sets
 * `suspend_forbids` aside meanwhile. `into` is the job itself or a merge patch for it. */
void kind_follow_suspension(const struct kind *kind, json_object *job, bool suspends,
                            json_object *into);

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
