/* mx.c - MXJob: training with a scheduler, servers and workers, or tuning with the Tuner roles. */
#include "kinds/kubeflow/build.h"
#include "kinds/table.h"
#include "workload/field.h"

/* In the order of their names, which MX_CONFIG also has. */
enum {
    SCHEDULER,
    SERVER,
    TUNER,
    TUNER_SERVER,
    TUNER_TRACKER,
    WORKER
};

static bool read_mx(struct job_spec *job, json_object *spec, struct error *err)
{
    int mode = 0;

    if (job->roles[SCHEDULER].count > 0)
        job->decider = SCHEDULER;
    else
        job->decider = job->roles[TUNER].count > 0 ? TUNER : WORKER;
    job->roles[SERVER].leaders = LEADERS_ALL;
    return field_choice(&(struct fields){spec, "spec", err}, "jobMode",
                        CHOICES("MXTrain", "MXTune"), &mode);
}

static void add_role(json_object *config, const struct pod_draft *pod, int role)
{
    const char *name = mx_kind.recipe->roles[role].lower;
    json_object *hosts = json_ensure_array(json_ensure_map(config, "cluster"), name);
    json_object *template = job_template(&mx_kind, pod->build->spec, role);

    for (int32_t i = 0; i < pod->job->roles[role].count; i++) {
        json_object *host = json_push_map(hosts);

        json_set_text(host, "url", job_member_name(pod->job, role, i).text);
        json_set_int(host, "port", pod->job->roles[role].port);
    }
    json_set_key_text(json_ensure_map(config, "labels"), name,
                      json_text_or_empty(template, "metadata.annotations.tuner-server-key"));
}

static void decorate_mx(const struct pod_draft *pod)
{
    const struct job_spec *job = pod->job;
    bool has_root = job->roles[SCHEDULER].count > 0;
    struct member_name root = job_member_name(job, SCHEDULER, 0);
    json_object *config = json_object_new_object();

    for (int role = SCHEDULER; role <= WORKER; role++) {
        if (job->roles[role].present)
            add_role(config, pod, role);
    }
    json_set_text(config, "task.type", mx_kind.recipe->roles[pod->role].lower);
    json_set_int(config, "task.index", pod->index);
    draft_env(pod, "MX_CONFIG", "%s", json_dump(config, NULL));
    json_free(config);

    draft_env(pod, "DMLC_PS_ROOT_PORT", "%d", has_root ? job->roles[SCHEDULER].port : 0);
    draft_env(pod, "DMLC_PS_ROOT_URI", "%s", has_root ? root.text : "");
    draft_env(pod, "DMLC_NUM_SERVER", "%d", job->roles[SERVER].count);
    draft_env(pod, "DMLC_NUM_WORKER", "%d", job->roles[WORKER].count);
    draft_env(pod, "DMLC_ROLE", "%s", mx_kind.recipe->roles[pod->role].lower);
    draft_env(pod, "DMLC_USE_KUBERNETES", "1");
    if (pod->role == WORKER)
        draft_env(pod, "DMLC_WORKER_ID", "%d", pod->index);
}

static const struct recipe recipe = {
    .operator_name = "mxjob-controller",
    .specs_key = "mxReplicaSpecs",
    .container = "mxnet",
    .port_name = "mxjob-port",
    .port = 9091,
    .roles =
        {
            [SCHEDULER] = {.name = "Scheduler", .lower = "scheduler"},
            [SERVER] = {.name = "Server", .lower = "server"},
            [TUNER] = {.name = "Tuner", .lower = "tuner"},
            [TUNER_SERVER] = {.name = "TunerServer", .lower = "tunerserver"},
            [TUNER_TRACKER] = {.name = "TunerTracker", .lower = "tunertracker"},
            [WORKER] = {.name = "Worker", .lower = "worker"},
        },
    .read = read_mx,
    .decorate = decorate_mx,
};

const struct kind mx_kind = {
    KUBEFLOW_KIND("MXJob", "mxjobs", "v1"),
    .recipe = &recipe,
};
