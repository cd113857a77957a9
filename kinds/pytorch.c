/* pytorch.c - PyTorchJob: a master and workers, or elastic workers that meet at a rendezvous. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/kubeflow/build.h"
#include "workload/field.h"

enum {
    MASTER,
    WORKER
};

struct bounds {
    int64_t least;
    int64_t most;
};

/* A missing bound copies the other. With neither, both are the number of workers. */
static struct bounds elastic_bounds(const struct job_spec *job, json_object *policy)
{
    int64_t least =
        json_int(policy, "minReplicas", json_int(policy, "maxReplicas", job->roles[WORKER].count));

    return (struct bounds){least, json_int(policy, "maxReplicas", least)};
}

static bool read_elastic(struct job_spec *job, json_object *spec, struct error *err)
{
    struct fields policy = {json_map(spec, "elasticPolicy"), "spec.elasticPolicy", err};
    struct job_role *workers = &job->roles[WORKER];
    int64_t number = 0;

    if (!field_int(&policy, "minReplicas", 1, JOB_MAX_MEMBERS, &number) ||
        !field_int(&policy, "maxReplicas", 1, JOB_MAX_MEMBERS, &number) ||
        !field_int(&policy, "maxRestarts", 0, INT32_MAX, &number) ||
        !field_int(&policy, "nProcPerNode", 1, INT32_MAX, &number) ||
        !field_int(&policy, "rdzvPort", 1, UINT16_MAX, &number) ||
        !field_has_type(&policy, "rdzvBackend", json_type_string) ||
        !field_has_type(&policy, "rdzvHost", json_type_string) ||
        !field_has_type(&policy, "rdzvId", json_type_string) ||
        !field_has_type(&policy, "rdzvConf", json_type_array) ||
        !field_has_type(&policy, "standalone", json_type_boolean) ||
        !field_has_type(&policy, "metrics", json_type_array))
        return false;
    if (!workers->present)
        return error_set(err, "spec.elasticPolicy: needs spec.pytorchReplicaSpecs.Worker");
    if (json_at(policy.parent, "nProcPerNode") && json_at(spec, "nprocPerNode"))
        return error_set(err, "spec.elasticPolicy.nProcPerNode: clashes with spec.nprocPerNode");

    struct bounds bounds = elastic_bounds(job, policy.parent);
    if (bounds.least > bounds.most) {
        return error_set(
            err, "spec.elasticPolicy.minReplicas: %" PRId64 " is above maxReplicas, %" PRId64,
            bounds.least, bounds.most);
    }
    workers->minimum = (int32_t)MIN(bounds.least, workers->count);
    if (job->decider == WORKER)
        job->success = SUCCESS_ANY;
    return true;
}

static bool read_pytorch(struct job_spec *job, json_object *spec, struct error *err)
{
    struct fields fields = {spec, "spec", err};

    if (job->roles[MASTER].present && !job_require_one(job, MASTER, err))
        return false;
    if (job->roles[WORKER].present && job->roles[WORKER].count == 0)
        return error_set(err, "spec.pytorchReplicaSpecs.Worker.replicas: must be at least 1");
    job->decider = job->roles[MASTER].present ? MASTER : WORKER;
    job->roles[job->decider].leaders = LEADERS_FIRST;
    return field_has_type(&fields, "nprocPerNode", json_type_string) &&
           field_has_type(&fields, "elasticPolicy", json_type_object) &&
           (!json_at(spec, "elasticPolicy") || read_elastic(job, spec, err));
}

static void add_master_env(const struct pod_draft *pod, const char *processes)
{
    const struct job_spec *job = pod->job;
    struct member_name master = job_member_name(job, MASTER, 0);
    int32_t rank = pod->role == MASTER ? 0 : pod->index + 1;
    int64_t per_pod = 1;

    if (!processes || !text_to_int(processes, &per_pod) || per_pod < 1 || per_pod > INT32_MAX)
        per_pod = 1;
    draft_env(pod, "MASTER_PORT", "%d", job->roles[MASTER].port);
    draft_env(pod, "PET_MASTER_PORT", "%d", job->roles[MASTER].port);
    draft_env(pod, "MASTER_ADDR", "%s", master.text);
    draft_env(pod, "PET_MASTER_ADDR", "%s", master.text);
    draft_env(pod, "WORLD_SIZE", "%" PRId64, per_pod * job_member_count(job));
    draft_env(pod, "RANK", "%d", rank);
    draft_env(pod, "PET_NODE_RANK", "%d", rank);
}

static void add_elastic_env(const struct pod_draft *pod, json_object *policy)
{
    struct member_name first = job_member_name(pod->job, WORKER, 0);
    struct bounds bounds = elastic_bounds(pod->job, policy);
    const char *host = json_text(policy, "rdzvHost");
    const char *backend = json_text(policy, "rdzvBackend");
    struct buffer settings = {0};

    draft_env(pod, "PET_RDZV_ENDPOINT", "%s:%" PRId64, host ? host : first.text,
              json_int(policy, "rdzvPort", pod->job->roles[WORKER].port));
    draft_env(pod, "PET_RDZV_BACKEND", "%s", backend ? backend : "c10d");
    draft_env(pod, "PET_NNODES", "%" PRId64 ":%" PRId64, bounds.least, bounds.most);
    if (json_at(policy, "maxRestarts"))
        draft_env(pod, "PET_MAX_RESTARTS", "%" PRId64, json_int(policy, "maxRestarts", 0));
    if (json_at(policy, "nProcPerNode"))
        draft_env(pod, "PET_NPROC_PER_NODE", "%" PRId64, json_int(policy, "nProcPerNode", 0));
    if (json_at(policy, "rdzvId"))
        draft_env(pod, "PET_RDZV_ID", "%s", json_text(policy, "rdzvId"));
    JSON_EACH (each, json_array(policy, "rdzvConf")) {
        buffer_printf(&settings, "%s%s=%s", each.index ? "," : "",
                      json_text_or_empty(each.value, "key"),
                      json_text_or_empty(each.value, "value"));
    }
    if (settings.len > 0)
        draft_env(pod, "PET_RDZV_CONF", "%s", buffer_text(&settings));
    if (json_flag(policy, "standalone", false))
        draft_env(pod, "PET_STANDALONE", "%s", "");
    buffer_clear(&settings);
}

/* A worker that starts before the master's name resolves fails at once. The wait has no limit of
 * its own, because a gang that does not get ready goes back to the queue. */
static void add_wait_for_master(const struct pod_draft *pod)
{
    struct member_name master = job_member_name(pod->job, MASTER, 0);
    json_object *container = JSON_OF(
        "name", "init-pytorch", "image", pod->build->options->pytorch_init_image, "imagePullPolicy",
        "IfNotPresent", "resources.requests.cpu", "50m", "resources.requests.memory", "10Mi",
        "resources.limits.cpu", "100m", "resources.limits.memory", "20Mi");
    json_object *command = json_ensure_array(container, "command");
    char *script = xasprintf("until getent hosts %s || nslookup %s; do "
                             "echo waiting for master; sleep 2; done",
                             master.text, master.text);

    json_push_text(command, "sh");
    json_push_text(command, "-c");
    json_push_text(command, script);
    json_push(json_ensure_array(pod->pod, "spec.initContainers"), container);
    free(script);
}

static void decorate_pytorch(const struct pod_draft *pod)
{
    json_object *policy = json_map(pod->build->spec, "elasticPolicy");
    const char *processes = json_text(pod->build->spec, "nprocPerNode");
    bool has_master = pod->job->roles[MASTER].present;

    draft_env(pod, "PYTHONUNBUFFERED", "1");
    if (has_master)
        add_master_env(pod, processes);
    if (!json_at(policy, "nProcPerNode"))
        draft_env(pod, "PET_NPROC_PER_NODE", "%s", processes ? processes : "auto");
    if (policy)
        add_elastic_env(pod, policy);
    else
        draft_env(pod, "PET_NNODES", "%d", job_member_count(pod->job));
    if (has_master && pod->role == WORKER)
        add_wait_for_master(pod);
}

static void add_autoscaler(const struct job_build *build, json_object *objects)
{
    json_object *policy = json_map(build->spec, "elasticPolicy");
    const struct job_spec *job = build->job;

    if (!json_at(policy, "metrics"))
        return;

    json_object *scaler =
        job_build_extra(build, objects, "autoscaling/v2", "HorizontalPodAutoscaler", "");
    struct bounds bounds = elastic_bounds(job, policy);

    json_set(scaler, "spec.scaleTargetRef",
             JSON_OF("apiVersion", job->api_version, "kind", job->kind->name, "name", job->name));
    json_set_int(scaler, "spec.minReplicas", bounds.least);
    json_set_int(scaler, "spec.maxReplicas", bounds.most);
    json_set(scaler, "spec.metrics", json_copy(json_at(policy, "metrics")));
}

static const struct recipe recipe = {
    .operator_name = "pytorchjob-controller",
    .specs_key = "pytorchReplicaSpecs",
    .container = "pytorch",
    .port_name = "pytorchjob-port",
    .port = 23456,
    .has_selector = true,
    .roles =
        {
            [MASTER] = {.name = "Master", .lower = "master", .default_restart = RESTART_ON_FAILURE},
            [WORKER] = {.name = "Worker", .lower = "worker", .default_restart = RESTART_ON_FAILURE},
        },
    .read = read_pytorch,
    .decorate = decorate_pytorch,
    .add_extras = add_autoscaler,
};

const struct kind pytorch_kind = {
    KUBEFLOW_KIND("PyTorchJob", "pytorchjobs", "v1"),
    .recipe = &recipe,
};
