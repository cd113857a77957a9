/* recipe.h - what sets one Kubeflow kind apart: its roles, and how muster builds each member. */
#ifndef MUSTER_KINDS_KUBEFLOW_RECIPE_H
#define MUSTER_KINDS_KUBEFLOW_RECIPE_H

#include "workload/kind.h"

struct job_build;
struct job_spec;
struct pod_draft;

#define KUBEFLOW_LABEL(name) "training.kubeflow.org/" name
#define JOB_MAX_ROLES 6

/* The fields of `struct kind` that all Kubeflow kinds fill alike. */
#define KUBEFLOW_KIND(kind_name, kind_plural, version)                                           \
    .name = (kind_name), .group = "kubeflow.org", .plural = (kind_plural), .family = "kubeflow", \
    .versions[0] = "kubeflow.org/" version, .read = kubeflow_read,                               \
    .suspend_path = "spec.runPolicy.suspend",                                                    \
    .deadline_path = "spec.runPolicy.activeDeadlineSeconds",                                     \
    .pod_labels.job = KUBEFLOW_LABEL("job-name"),                                                \
    .pod_labels.role = KUBEFLOW_LABEL("replica-type"),                                           \
    .pod_labels.index = KUBEFLOW_LABEL("replica-index")

bool kubeflow_read(const struct kind *kind, json_object *job, struct outline *outline,
                   struct error *err);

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

struct recipe {
    const char *operator_name;
    const char *specs_key;
    const char *container; /* the one that trains; NULL for the first */
    const char *port_name; /* NULL if members have no port and no service of their own */
    int32_t port;
    bool shares_service;     /* add_extras() makes one for all members */
    bool has_selector;       /* status gives a selector per role, for the scale subresource */
    bool tells_evictions;    /* a job that an eviction fails has the reason <Kind>Evicted */
    bool may_spare_a_member; /* read() may say of a role that it `may_fail` */

    /* In the order in which they fill `minAvailable`. A role's place here is its id. */
    struct role_kind roles[JOB_MAX_ROLES];

    /* Checks the kind's own fields and rules, and says in `job` how the job ends. */
    bool (*read)(struct job_spec *job, json_object *spec, struct error *err);

    /* Adds the kind's variables, volumes and helper containers to a member's pod. */
    void (*decorate)(const struct pod_draft *pod);

    /* Appends the other objects that the job needs to `objects`. May be NULL. */
    void (*add_extras)(const struct job_build *build, json_object *objects);
};

size_t recipe_role_count(const struct recipe *recipe);

/* The id of the role with that name in any letter case, or -1. */
int recipe_role(const struct recipe *recipe, const char *name);

#endif
