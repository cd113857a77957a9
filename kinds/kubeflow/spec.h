/* spec.h - a Kubeflow job's spec, checked and with its defaults applied.
 *
 * It is small, since 100,000 jobs may wait: pod templates stay text, shared between equal jobs,
 * until pods are built. */
#ifndef MUSTER_KINDS_KUBEFLOW_SPEC_H
#define MUSTER_KINDS_KUBEFLOW_SPEC_H

#include "kinds/kubeflow/recipe.h"
#include "workload/field.h"
#include "workload/request.h"

#define JOB_MAX_MEMBERS 10000

enum clean_policy {
    CLEAN_ALL,
    CLEAN_RUNNING,
    CLEAN_NONE,
    CLEAN_STOP, /* unset: live pods are stopped, and kept for their logs */
};

struct run_policy {
    enum clean_policy clean;
    bool suspend;
    bool suspend_is_bare; /* the flag is directly under spec, as in older manifests */
    int64_t ttl_seconds;  /* or JOB_UNSET, as are the next two */
    int64_t deadline_seconds;
    int64_t backoff_limit;
};

/* Which pods of a role get the label job-role=master. */
enum leaders {
    LEADERS_NONE,
    LEADERS_FIRST,
    LEADERS_ALL,
};

struct job_role {
    int32_t count;
    int32_t minimum; /* the first so many belong to the gang */
    int32_t port;
    enum restart_policy restart;
    enum leaders leaders;
    bool present;        /* the job names it, perhaps with no replicas */
    bool may_fail;       /* a member that fails for good does not fail the job */
    bool always_retried; /* a failed member is replaced whatever `restart` says */
    bool starts_last;    /* its pod is made once the other members are ready */
};

/* How many members of the deciding role must succeed. */
enum success_rule {
    SUCCESS_ALL,
    SUCCESS_FIRST,
    SUCCESS_ANY,
};

struct job_spec {
    const struct kind *kind;
    const char *api_version; /* these five are atoms */
    const char *namespace;
    const char *name;
    const char *uid;
    const char *text; /* `spec` as JSON */

    struct job_role roles[JOB_MAX_ROLES]; /* by id */
    int decider;                          /* the role that makes the job run and succeed */
    enum success_rule success;
    struct run_policy policy;
    bool restarts_whole; /* muster/restart: gang */
};

/* Fills `job` and `request` from an API object or a manifest. On failure `err` names the field,
 * and `job` still has its names and what could be read of its run policy. Clear both either way. */
bool job_read(struct job_spec *job, struct job_request *request, const struct kind *kind,
              json_object *object, struct error *err);

void job_spec_clear(struct job_spec *job);

/* The controller that `managedBy` leaves the job to, or NULL if it is muster's. Borrowed. */
const char *job_other_manager(json_object *object);

int32_t job_member_count(const struct job_spec *job);

/* Where this job has its flag, or is to get it: "spec.runPolicy.suspend". */
const char *job_suspend_path(const struct job_spec *job);

/* The pod template of a role, or NULL. Borrowed from `spec`. */
json_object *job_template(const struct kind *kind, json_object *spec, int role);

/* The container that trains, in a pod or a template; or NULL. Borrowed. */
json_object *job_main_container(const struct kind *kind, json_object *pod);

/* The name of a member's pod and service. Use it within one expression. */
struct member_name {
    char text[288];
};
struct member_name job_member_name(const struct job_spec *job, int role, int32_t index);

/* For a kind's read(): fails unless the job has exactly one member of `role`. */
bool job_require_one(const struct job_spec *job, int role, struct error *err);

#endif
