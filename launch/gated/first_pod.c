#include "launch/gated/first_pod.h"

#include "kinds/table.h"
#include "launch/gated/controller.h"
#include "workload/gathering.h"
#include "workload/scope.h"

static bool read_first_pod(const struct kind *kind, json_object *job, struct outline *outline,
                           struct error *err)
{
    (void)kind;
    return gathering_read(job, 1, outline, err);
}

static const struct kind as_job = {
    .name = "Job",
    .group = "batch",
    .plural = "jobs",
    .versions = {"batch/v1"},
    .read = read_first_pod,
    .suspend_path = "spec.suspend",
    .pod_labels.job = "batch.kubernetes.io/job-name",
};

/* The Job stands in for a PodGroup, and is its only source. */
static const struct gathering gathering = {.as_job = &as_job};
static const struct kind as_group = {.gathering = &gathering};

bool job_has_lone_pods(const struct gated_controller *controller, const struct kind *kind,
                       json_object *job)
{
    json_object *pod = json_map(job, "spec.template");

    return kind == &batch_job_kind && !names_a_queue(job) &&
           routing_wants_pod(&controller->routing, pod) && pod_gang_name(pod).kind == &pod_kind &&
           scope_mode(controller->link.scope, &pod_kind) != KIND_OFF;
}

struct group *first_pod_propose(struct gated_controller *controller, json_object *job,
                                struct pod_terms *terms, struct error *err)
{
    json_object *source = json_object_new_object();

    json_set(source, "manifest", json_copy(job));
    json_set_int(source, "count", 1);
    json_remove(job, SOURCES_KEY);
    json_push(json_ensure_array(job, SOURCES_KEY), source);
    return gathered_propose(controller, &as_group, job, terms, err);
}
