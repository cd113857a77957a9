/* ray_job.c - KubeRay's RayJob: a cluster, and a submitter that comes once that is ready. */
#include "base/text.h"
#include "kinds/ray_common.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/template.h"

#define CLUSTER_PATH "spec.rayClusterSpec"
#define SUBMITTER_PATH "spec.submitterPodTemplate"
#define SHUTDOWN_PATH "spec.shutdownAfterJobFinishes"
#define SUBMITTER "submitter"

static bool has_submitter_pod(json_object *job)
{
    const char *mode = json_text(job, "spec.submissionMode");

    return text_is_empty(mode) || text_equal(mode, "K8sJobMode");
}

static void add_default_submitter(json_object *template, json_object *job)
{
    json_object *container =
        template_add_container(template, "spec.containers", "ray-job-submitter",
                               ray_image(json_map(job, CLUSTER_PATH)), "500m", "200Mi");

    json_set(container, "resources.limits", JSON_OF("cpu", "1", "memory", "1Gi"));
}

static void find_end(struct outline *outline, json_object *job)
{
    json_object *status = json_map(job, "status");
    const char *state = json_text(status, "jobDeploymentStatus");
    bool is_complete = text_equal(state, "Complete");

    if (is_complete || text_equal(state, "Failed") || text_equal(state, "ValidationFailed"))
        outline_set_end(outline, !is_complete || !json_text_is(status, "jobStatus", "SUCCEEDED"),
                        json_text(status, "reason"), json_text(status, "message"),
                        json_text(status, "endTime"));
}

static void fail(json_object *status, const char *message, const char *time)
{
    json_set_text(status, "jobDeploymentStatus", "Failed");
    json_set_text(status, "message", message);
    json_set_text(status, "endTime", time);
}

static void read_submitter(struct outline *outline, json_object *job)
{
    struct pod_set *set = outline_add_servers(outline, SUBMITTER, json_map(job, SUBMITTER_PATH), 1);

    set->stage = 1;
    if (!set->template)
        add_default_submitter(outline_derive(outline, set), job);
}

static bool read_ray_job(const struct kind *kind, json_object *job, struct outline *outline,
                         struct error *err)
{
    (void)kind;
    find_end(outline, job);
    if (!ray_read_cluster(outline, job, CLUSTER_PATH, err))
        return false;
    if (has_submitter_pod(job))
        read_submitter(outline, job);
    else if (json_text_is(job, "spec.submissionMode", "SidecarMode"))
        add_default_submitter(outline->sets.items[0].template, job);
    return true;
}

/* One that borrows a running cluster adds nothing to what that is charged. */
static bool is_queueable(json_object *job)
{
    return json_len(json_map(job, "spec.clusterSelector")) == 0;
}

static void prepare(json_object *job, json_object *old)
{
    (void)old;
    ray_label_cluster(json_map(job, CLUSTER_PATH), job);
    if (!has_submitter_pod(job))
        return;
    if (!json_map(job, SUBMITTER_PATH)) {
        json_set(job, SUBMITTER_PATH, JSON_OF("spec.restartPolicy", "Never"));
        add_default_submitter(json_map(job, SUBMITTER_PATH), job);
    }
    ray_label_template(json_map(job, SUBMITTER_PATH), job);
    json_set_key_text(json_map(job, SUBMITTER_PATH ".metadata.labels"), RAY_GROUP_LABEL, SUBMITTER);
}

static const char *set_of_pod(json_object *pod, const char *name)
{
    return kind_of(controller_ref(pod)) == &batch_job_kind ? SUBMITTER : ray_set_of_pod(pod, name);
}

const struct kind ray_job_kind = {
    RAY_KIND("RayJob", "rayjobs", RAY_ORIGIN_LABEL),
    .read = read_ray_job,
    .suspend_needs = SHUTDOWN_PATH,
    .suspend_forbids = "spec.deletionStrategy",
    .deadline_path = "spec.activeDeadlineSeconds",
    .is_queueable = is_queueable,
    .fail = fail,
    .prepare = prepare,
    .set_of_pod = set_of_pod,
};
