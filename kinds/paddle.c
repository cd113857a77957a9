/* paddle.c - PaddleJob: collective with workers alone, parameter servers with masters. */
#include "kinds/kubeflow/build.h"

enum {
    MASTER,
    WORKER
};

static bool read_paddle(struct job_spec *job, json_object *spec, struct error *err)
{
    (void)spec;
    (void)err;
    job->decider = job->roles[MASTER].count > 0 ? MASTER : WORKER;
    job->roles[MASTER].leaders = LEADERS_ALL;
    return true;
}

/* The leader listens on this address, so it needs its own IP and not its service's name. */
static void add_own_address(const struct pod_draft *pod, int32_t port)
{
    JSON_EACH (each, json_array(pod->pod, "spec.containers")) {
        json_push(json_ensure_array(each.value, "env"),
                  JSON_OF("name", "POD_IP_DUMMY", "valueFrom.fieldRef.fieldPath", "status.podIP"));
    }
    draft_env(pod, "PADDLE_MASTER", "$(POD_IP_DUMMY):%d", port);
}

static void decorate_paddle(const struct pod_draft *pod)
{
    const struct job_spec *job = pod->job;
    int leader = job->decider;
    int32_t port = job->roles[leader].port;

    draft_env(pod, "PYTHONUNBUFFERED", "1");
    draft_env(pod, "PADDLE_JOB_ID", "%s", job->name);
    draft_env(pod, "PADDLE_NNODES", "%d", job_member_count(job));
    if (pod->role == leader && pod->index == 0)
        add_own_address(pod, port);
    else
        draft_env(pod, "PADDLE_MASTER", "%s:%d", job_member_name(job, leader, 0).text, port);
    if (leader == MASTER)
        draft_env(pod, pod->role == MASTER ? "PADDLE_SERVER_NUM" : "PADDLE_TRAINER_NUM", "1");
}

static const struct recipe recipe = {
    .operator_name = "paddlejob-controller",
    .specs_key = "paddleReplicaSpecs",
    .container = "paddle",
    .port_name = "master",
    .port = 36543,
    .has_selector = true,
    .roles =
        {
            [MASTER] = {.name = "Master", .lower = "master", .default_restart = RESTART_ON_FAILURE},
            [WORKER] = {.name = "Worker", .lower = "worker", .default_restart = RESTART_ON_FAILURE},
        },
    .read = read_paddle,
    .decorate = decorate_paddle,
};

const struct kind paddle_kind = {
    KUBEFLOW_KIND("PaddleJob", "paddlejobs", "v1"),
    .recipe = &recipe,
};
