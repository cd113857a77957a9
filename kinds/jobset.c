/* jobset.c - JobSet: a set of pods for each replicated Job, perhaps in stages. */
#include "kinds/batch_job.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

#define JOBSET_LABEL(name) "jobset.sigs.k8s.io/" name

/* Replicated jobs that wait for the same things start together. */
static uint32_t stage_of(json_object *jobset, size_t index)
{
    json_object *jobs = json_array(jobset, "spec.replicatedJobs");
    json_object *needs = json_array(json_item(jobs, index), "dependsOn");
    size_t first = 0;

    if (json_text_is(jobset, "spec.startupPolicy.startupPolicyOrder", "InOrder"))
        return (uint32_t)index;
    if (json_len(needs) == 0)
        return 0;
    while (!json_object_equal(json_array(json_item(jobs, first), "dependsOn"), needs))
        first++;
    return (uint32_t)first + 1;
}

static int64_t count_at(json_object *object, const char *path, int64_t absent, int64_t most)
{
    return MIN(MAX(json_int(object, path, absent), 0), most);
}

static struct pod_set read_replicated_job(json_object *replicated, json_object *statuses)
{
    const char *name = json_text_or_empty(replicated, "name");
    json_object *status = json_find(statuses, "name", name);
    json_object *spec = json_map(replicated, "template.spec");
    int64_t replicas = count_at(replicated, "replicas", 1, INT32_MAX);
    int64_t unfinished = replicas - count_at(status, "succeeded", 0, replicas);
    struct pod_set set = batch_job_pods(name, spec, replicas);

    set.width = batch_job_pods(name, spec, unfinished).width;
    set.ready = batch_job_pods(name, spec, count_at(status, "ready", 0, unfinished)).width;
    /* One Job's success says nothing of the others. */
    if (set.completions == UNTIL_ONE_SUCCEEDS)
        set.completions = set.minimum;
    return set;
}

static bool read_jobset(const struct kind *kind, json_object *jobset, struct outline *outline,
                        struct error *err)
{
    json_object *statuses = json_array(jobset, "status.replicatedJobsStatus");

    (void)kind;
    outline_find_end(outline, jobset, "Completed", "Failed");
    outline->owner_suspends = controller_ref(jobset) != NULL;
    JSON_EACH (each, json_array(jobset, "spec.replicatedJobs")) {
        VEC_PUSH(&outline->sets, read_replicated_job(each.value, statuses));
        VEC_LAST(&outline->sets).stage = stage_of(jobset, each.index);
    }
    return job_request_read_plain(&outline->request, jobset,
                                  outline->sets.len ? outline->sets.items[0].template : NULL, err);
}

static bool owns_job_pod(json_object *pod, struct pod_owner *owner)
{
    owner->name = label_of(pod, JOBSET_LABEL("jobset-name"));
    owner->uid = label_of(pod, JOBSET_LABEL("jobset-uid"));
    owner->set = label_of(pod, JOBSET_LABEL("replicatedjob-name"));
    return owner->name != NULL;
}

const struct kind jobset_kind = {
    .name = "JobSet",
    .group = "jobset.x-k8s.io",
    .plural = "jobsets",
    .versions = {"jobset.x-k8s.io/v1alpha2"},
    .read = read_jobset,
    .suspend_path = "spec.suspend",
    .ttl_path = "spec.ttlSecondsAfterFinished",
    .pod_labels = {.job = JOBSET_LABEL("jobset-name"),
                   .role = JOBSET_LABEL("replicatedjob-name"),
                   .index = BATCH_INDEX_LABEL},
    .owns_job_pod = owns_job_pod,
};
