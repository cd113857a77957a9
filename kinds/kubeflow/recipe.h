/* recipe.h - what sets one kind of Kubeflow job apart. Each is defined in a file under kinds/. */
#ifndef MUSTER_KINDS_KUBEFLOW_RECIPE_H
#define MUSTER_KINDS_KUBEFLOW_RECIPE_H

#include "net/json.h"

struct job_build;
struct job_spec;
struct pod_draft;

#define KUBEFLOW_LABEL(name) "training.kubeflow.org/" name
#define JOB_MAX_ROLES 6

enum restart_policy {
    RESTART_NEVER,
    RESTART_ON_FAILURE,
    RESTART_ALWAYS,
    RESTART_EXIT_CODE,
};

struct role_kind {
    const char *name;  /* as in status: "PS" */
    const char *lower; /* as in names and labels: "ps" */
    enum restart_policy default_restart;
    bool defaults_to_none; /* of `replicas`, which is otherwise 1 */
    bool unnumbered;       /* its one pod has no index in its name */
};

struct job_kind {
    const char *name;
    const char *plural;
    const char *operator_name;
    const char *specs_key;
    const char *container; /* the one that trains; NULL for the first */
    const char *port_name; /* NULL if members have no port and no service of their own */
    int32_t port;
    bool has_selector;    /* status gives a selector per role, for the scale subresource */
    bool tells_evictions; /* a job that an eviction fails has the reason <Kind>Evicted */

    /* In the order in which they fill `minAvailable`. A role's place here is its id. */
    struct role_kind roles[JOB_MAX_ROLES];

    /* Checks the kind's own fields and rules, and says in `job` how the job ends. */
    bool (*read)(struct job_spec *job, json_object *spec, struct error *err);

    /* Adds the kind's variables, volumes and helper containers to a member's pod. */
    void (*decorate)(const struct pod_draft *pod);

    /* Appends the other objects that the job needs to `objects`. May be NULL. */
    void (*add_extras)(const struct job_build *build, json_object *objects);
};

extern const struct job_kind tf_kind, pytorch_kind, jax_kind, mx_kind, xgboost_kind, paddle_kind,
    mpi_kind, mpi_ssh_kind;

/* One per CRD, then NULL. MPIJob's entry is mpi_kind. */
extern const struct job_kind *const job_kinds[];

/* By kind or plural, in any letter case; NULL if there is none. */
const struct job_kind *job_kind_named(const char *name);

/* Two operators share the name MPIJob, and the fields of a stored job tell which one it is for.
 * Any other kind is returned as it is. */
const struct job_kind *job_kind_of_stored(const struct job_kind *kind, json_object *object);

/* The kind of a manifest as a user wrote it, or NULL if it is not a Kubeflow job. */
const struct job_kind *job_kind_of_manifest(json_object *manifest);

size_t job_kind_role_count(const struct job_kind *kind);

/* The id of the role with that name in any letter case, or -1. */
int job_kind_role(const struct job_kind *kind, const char *name);

#endif
