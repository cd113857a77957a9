/* xgboost.c - XGBoostJob: one master, which tracks the workers. */
#include "base/buffer.h"
#include "kinds/kubeflow/build.h"

enum {
    MASTER,
    WORKER
};

static bool read_xgboost(struct job_spec *job, json_object *spec, struct error *err)
{
    (void)spec;
    job->decider = MASTER;
    job->roles[MASTER].leaders = LEADERS_ALL;
    return job_require_one(job, MASTER, err);
}

static void decorate_xgboost(const struct pod_draft *pod)
{
    const struct job_spec *job = pod->job;
    struct buffer workers = {0};

    draft_env(pod, "MASTER_PORT", "%d", job->roles[MASTER].port);
    draft_env(pod, "MASTER_ADDR", "%s", job_member_name(job, MASTER, 0).text);
    draft_env(pod, "WORLD_SIZE", "%d", job_member_count(job));
    draft_env(pod, "RANK", "%d", pod->role == MASTER ? 0 : pod->index + 1);
    draft_env(pod, "PYTHONUNBUFFERED", "1");
    if (job->roles[WORKER].count == 0)
        return;
    for (int32_t i = 0; i < job->roles[WORKER].count; i++)
        buffer_printf(&workers, "%s%s", i ? "," : "", job_member_name(job, WORKER, i).text);
    draft_env(pod, "WORKER_PORT", "%d", job->roles[WORKER].port);
    draft_env(pod, "WORKER_ADDRS", "%s", buffer_text(&workers));
    buffer_clear(&workers);
}

static const struct recipe recipe = {
    .operator_name = "xgboostjob-controller",
    .specs_key = "xgbReplicaSpecs",
    .container = "xgboost",
    .port_name = "xgboostjob-port",
    .port = 9999,
    .roles =
        {
            [MASTER] = {.name = "Master", .lower = "master"},
            [WORKER] = {.name = "Worker", .lower = "worker"},
        },
    .read = read_xgboost,
    .decorate = decorate_xgboost,
};

const struct kind xgboost_kind = {
    KUBEFLOW_KIND("XGBoostJob", "xgboostjobs", "v1"),
    .recipe = &recipe,
};
