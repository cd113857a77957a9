/* train_job.c - Kubeflow Trainer's TrainJob. It holds no pod template, so its sets are those of the
 * JobSet that Trainer makes for it. Only a proposal is worked out from its runtime. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "kinds/jobset.h"
#include "kinds/table.h"
#include "workload/job_mark.h"
#include "workload/routing.h"
#include "workload/template.h"

#define GROUP "trainer.kubeflow.org"
#define VERSION GROUP "/v1alpha1"
#define PATCHES_PATH "spec.runtimePatches"
#define PATCH_MANAGER "muster/admission" /* Trainer requires a slash */

/* The name of the container that trains, and of MPI's workers. */
#define NODE "node"

static bool read_train_job(const struct kind *kind, json_object *job, struct outline *outline,
                           struct error *err)
{
    (void)kind;
    outline_find_end(outline, job, "Complete", "Failed");
    if (text_is_empty(json_text(job, "spec.runtimeRef.name")))
        return error_set(err, "spec.runtimeRef.name: is required");
    return jobset_read_sets(outline, outline->part, err) && outline_read_request(outline, job, err);
}

/* What the webhook needs to know when it sees the JobSet, which gets no metadata of the job's. */
static void pass_on_metadata(json_object *job, json_object *into)
{
    const char *queue = label_of(job, QUEUE_LABEL);
    json_object *metadata =
        JSON_OF("labels." QUEUE_LABEL, queue ? queue : label_of(job, KUEUE_QUEUE_LABEL),
                "annotations." JOB_MARK_KEY, job_mark_of(job), "annotations." ON_DISRUPTION_KEY,
                annotation_of(job, ON_DISRUPTION_KEY));

    template_merge(into, "", metadata);
    json_free(metadata);
}

static void put_patch(json_object *job, json_object *patch)
{
    json_object *patches = json_object_new_array();

    JSON_EACH (each, json_array(job, PATCHES_PATH)) {
        bool is_own = json_text_is(each.value, "manager", PATCH_MANAGER);

        json_push(patches, json_hold(is_own ? patch : each.value));
    }
    if (!json_find(patches, "manager", PATCH_MANAGER))
        json_push(patches, json_hold(patch));
    json_set(job, PATCHES_PATH, patches);
}

/* Trainer 2.2 has patches, and earlier ones have `spec.labels` and `spec.annotations`. The API
 * server drops whichever it does not know. A patch may not change while the job runs. */
static void prepare(json_object *job, json_object *old)
{
    json_object *earlier = json_find(json_array(old, PATCHES_PATH), "manager", PATCH_MANAGER);
    json_object *patch = earlier ? json_copy(earlier) : JSON_OF("manager", PATCH_MANAGER);

    if (!earlier) {
        pass_on_metadata(job, json_ensure_map(patch, "trainingRuntimeSpec.template.metadata"));
        pass_on_metadata(job, json_ensure_map(job, "spec"));
    }
    put_patch(job, patch);
    json_free(patch);
}

static const char *set_of_pod(json_object *pod, const char *job_name)
{
    return kind_of(controller_ref(pod)) == &batch_job_kind ? jobset_set_of_pod(pod, job_name)
                                                           : NULL;
}

static char *runtime_path(json_object *job, struct error *err)
{
    const char *name = json_text_or_empty(job, "spec.runtimeRef.name");

    if (*name == '.' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")]) {
        error_set(err, "spec.runtimeRef.name: \"%.80s\" is not a runtime's name", name);
        return NULL;
    }
    if (json_text_is(job, "spec.runtimeRef.kind", "TrainingRuntime"))
        return xasprintf("/apis/" VERSION "/namespaces/%s/trainingruntimes/%s",
                         json_text_or_empty(job, "metadata.namespace"), name);
    return xasprintf("/apis/" VERSION "/clustertrainingruntimes/%s", name);
}

static void set_pod_count(json_object *replicated, int64_t count)
{
    int64_t each = count / MAX(json_int(replicated, "replicas", 1), 1);

    json_set_int(replicated, "template.spec.parallelism", each);
    json_set_int(replicated, "template.spec.completions", each);
}

static void equip_node(json_object *replicated, json_object *trainer)
{
    json_object *container =
        json_find(json_array(replicated, "template.spec.template.spec.containers"), "name", NODE);

    if (!container)
        return;
    template_merge(container, "image", json_at(trainer, "image"));
    template_merge(container, "resources", json_map(trainer, "resourcesPerNode"));
}

/* Under MPI the trainer is the launcher, which may be one of the nodes. */
static void apply_trainer(json_object *replicated, json_object *trainer, json_object *policy)
{
    bool is_trainer = text_equal(
        label_of(json_map(replicated, "template"), GROUP "/trainjob-ancestor-step"), "trainer");
    bool has_mpi = json_map(policy, "mpi") != NULL;
    bool launcher_trains = json_flag(policy, "mpi.runLauncherAsNode", false);
    bool is_worker = has_mpi ? json_text_is(replicated, "name", NODE) : is_trainer;
    int64_t nodes = json_int(trainer, "numNodes", has_mpi ? 0 : json_int(policy, "numNodes", 1));

    if (is_worker && nodes > 0)
        set_pod_count(replicated, launcher_trains ? MAX(nodes - 1, 1) : nodes);
    if (is_worker || (is_trainer && launcher_trains))
        equip_node(replicated, trainer);
}

static json_object *foresee_jobset(json_object *job, json_object *runtime)
{
    json_object *jobset = json_object_new_object();

    template_merge(jobset, "", json_map(runtime, "spec.template"));
    JSON_EACH (each, json_array(job, PATCHES_PATH))
        template_merge(jobset, "", json_map(each.value, "trainingRuntimeSpec.template"));
    template_merge(jobset, "metadata.name", json_at(job, "metadata.name"));
    template_merge(jobset, "metadata.namespace", json_at(job, "metadata.namespace"));
    JSON_EACH (each, json_array(jobset, "spec.replicatedJobs"))
        apply_trainer(each.value, json_map(job, "spec.trainer"),
                      json_map(runtime, "spec.mlPolicy"));
    return jobset;
}

const struct kind train_job_kind = {
    .name = "TrainJob",
    .group = GROUP,
    .plural = "trainjobs",
    .versions = {VERSION},
    .read = read_train_job,
    .suspend_path = "spec.suspend",
    .pod_labels = JOBSET_POD_LABELS,
    .prepare = prepare,
    .set_of_pod = set_of_pod,
    .part = {&jobset_kind, runtime_path, foresee_jobset},
};
