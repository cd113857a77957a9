/* jax.c - JAXJob: equal workers, of which the first coordinates. */
#include "kinds/kubeflow/build.h"

enum {
    WORKER
};

static bool read_jax(struct job_spec *job, json_object *spec, struct error *err)
{
    (void)spec;
    (void)err;
    job->decider = WORKER;
    job->roles[WORKER].leaders = LEADERS_FIRST;
    return true;
}

static void decorate_jax(const struct pod_draft *pod)
{
    const struct job_role *workers = &pod->job->roles[WORKER];

    draft_env(pod, "PYTHONUNBUFFERED", "1");
    draft_env(pod, "COORDINATOR_PORT", "%d", workers->port);
    draft_env(pod, "COORDINATOR_ADDRESS", "%s", job_member_name(pod->job, WORKER, 0).text);
    draft_env(pod, "NUM_PROCESSES", "%d", workers->count);
    draft_env(pod, "PROCESS_ID", "%d", pod->index);
}

static const struct recipe recipe = {
    .operator_name = "jaxjob-controller",
    .specs_key = "jaxReplicaSpecs",
    .container = "jax",
    .port_name = "jaxjob-port",
    .port = 6666,
    .has_selector = true,
    .roles = {[WORKER] = {.name = "Worker", .lower = "worker"}},
    .read = read_jax,
    .decorate = decorate_jax,
};

const struct kind jax_kind = {
    KUBEFLOW_KIND("JAXJob", "jaxjobs", "v1"),
    .recipe = &recipe,
};
