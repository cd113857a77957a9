/* build.h - a job's pods, services and other objects, as JSON for the API server. The caller frees
 * what each job_build_*() function returns. */
#ifndef MUSTER_KINDS_KUBEFLOW_BUILD_H
#define MUSTER_KINDS_KUBEFLOW_BUILD_H

#include "kinds/kubeflow/spec.h"

struct bitset;
struct strmap;

struct build_options {
    const char *scheduler_name;
    const char *member_resource; /* see mark_member(); may be NULL */
    const char *cluster_domain;  /* follows ".svc" in TF_CONFIG; may be NULL */
    const char *pytorch_init_image;
    const char *kubectl_delivery_image;
};

extern const struct build_options default_build_options;

/* A job with its templates parsed, for as long as it takes to build some objects. */
struct job_build {
    const struct job_spec *job;
    const struct build_options *options;
    json_object *spec;
    const struct bitset *running_workers; /* by index, for MPI's host discovery; may be NULL */
    const struct strmap
        *pod_names; /* a member's name to its pod's, where they differ; may be NULL */
};

/* `job` must outlive the result. Nothing can be built of one that is not valid. */
struct job_build job_build_open(const struct job_spec *job, const struct build_options *options);

/* Accepts a zeroed struct. */
void job_build_close(struct job_build *build);

/* A member's pod, not yet pinned. */
json_object *job_build_pod(const struct job_build *build, int role, int32_t index);

/* False if a member would get a variable that is too long for any container to start. */
bool job_build_check(const struct job_spec *job, const struct build_options *options,
                     struct error *err);

/* A pod to dry-run for the shape of a role. It leaves out what is particular to the job, such as
 * its name, so that jobs with equal templates give equal text. */
json_object *job_build_probe(const struct job_build *build, int role);

/* Makes the job the controller of `object`. */
void job_build_set_owner(const struct job_spec *job, json_object *object);

/* The labels of a member's pod, as a map. */
json_object *job_build_labels(const struct job_build *build, int role, int32_t index);

/* NULL for a kind whose members have no services. */
json_object *job_build_service(const struct job_build *build, int role, int32_t index);

/* An array of whatever else the job needs, such as MPI's host file. Often empty. */
json_object *job_build_extras(const struct job_build *build);

/* The rest is for the kinds. */

/* The member's own name, unless an earlier pod that cannot be deleted still has that. */
struct member_name job_build_pod_name(const struct job_build *build, int role, int32_t index);

struct pod_draft {
    const struct job_build *build;
    const struct job_spec *job;
    int role;
    int32_t index;
    bool is_probe;
    json_object *pod;
    json_object *main; /* its container that trains */
};

/* Appends a variable to one container. A probe gets none. */
void draft_env_in(const struct pod_draft *pod, json_object *container, const char *name,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* Likewise, to every container but the init containers. */
void draft_env(const struct pod_draft *pod, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Appends an object that the job owns, named after it plus `suffix`, and lends it. */
json_object *job_build_extra(const struct job_build *build, json_object *objects,
                             const char *api_version, const char *kind, const char *suffix);

#endif
