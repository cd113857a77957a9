#include "workload/outline.h"

#include "base/error.h"
#include "base/text.h"
#include "cluster/labels.h"
#include "sched/specs.h"
#include "workload/routing.h"
#include "workload/scope.h"

#define MIN_PARALLELISM_KEY "kueue.x-k8s.io/job-min-parallelism"
#define ELASTIC_KEY "kueue.x-k8s.io/elastic-job"
#define JOB_SET_NAME "main"

bool outline_applies(const struct scope *scope, const char *kind, json_object *object)
{
    const char *manager = json_text(object, "spec.managedBy");
    json_object *owner = controller_ref(object);

    if (scope_mode(scope, kind) == KIND_OFF)
        return false;
    if (job_kind_named(kind))
        return scope_mode(scope, kind) == KIND_ADMIT_ONLY && !job_other_manager(object);
    if (text_equal(manager, "kueue.x-k8s.io/multikueue"))
        return false;
    /* The children of a job that is queued are not queued again. */
    return names_a_queue(object) && !json_text_is(owner, "kind", "JobSet") &&
           !json_text_is(owner, "kind", "MPIJob");
}

static void find_end(struct outline *outline, json_object *object, const char *type, bool failed)
{
    json_object *condition = json_find(json_array(object, "status.conditions"), "type", type);

    if (!outline->end && json_text_is(condition, "status", "True")) {
        outline->end = condition;
        outline->failed = failed;
    }
}

/* The pods of `copies` Jobs with this spec. */
static struct pod_set set_of_jobs(const char *name, json_object *spec, int64_t copies)
{
    int64_t completions = json_int(spec, "completions", UNTIL_ONE_SUCCEEDS);
    int64_t width = MIN(MAX(json_int(spec, "parallelism", 1), 0), INT32_MAX);

    if (completions >= 0)
        width = MIN(width, completions);
    return (struct pod_set){
        .name = name,
        .template = json_map(spec, "template"),
        .width = width * copies,
        .job_width = width,
        .completions = completions < 0 ? UNTIL_ONE_SUCCEEDS : MIN(completions, INT32_MAX) * copies,
        .minimum = width * copies,
    };
}

static bool read_job(struct outline *outline, json_object *object, struct error *err)
{
    struct pod_set set = set_of_jobs(JOB_SET_NAME, json_map(object, "spec"), 1);
    const char *least = annotation_of(object, MIN_PARALLELISM_KEY);

    find_end(outline, object, "Complete", false);
    find_end(outline, object, "Failed", true);
    outline->elastic = text_equal(annotation_of(object, ELASTIC_KEY), "true");
    set.succeeded = json_int(object, "status.succeeded", 0);
    if (least && (!text_to_int(least, &set.minimum) || set.minimum < 1))
        return error_set(err, "metadata.annotations.%s: must be a number above 0, not \"%s\"",
                         MIN_PARALLELISM_KEY, least);
    VEC_PUSH(&outline->sets, set);
    return job_request_read_other(&outline->request, object, set.template, err);
}

/* Replicated jobs that wait for the same things start together. */
static uint32_t stage_of(json_object *object, size_t index)
{
    json_object *jobs = json_array(object, "spec.replicatedJobs");
    json_object *needs = json_array(json_item(jobs, index), "dependsOn");
    size_t first = 0;

    if (json_text_is(object, "spec.startupPolicy.startupPolicyOrder", "InOrder"))
        return (uint32_t)index;
    if (json_len(needs) == 0)
        return 0;
    while (!json_object_equal(json_array(json_item(jobs, first), "dependsOn"), needs))
        first++;
    return (uint32_t)first + 1;
}

static bool read_jobset(struct outline *outline, json_object *object, struct error *err)
{
    json_object *statuses = json_array(object, "status.replicatedJobsStatus");

    find_end(outline, object, "Completed", false);
    find_end(outline, object, "Failed", true);
    outline->may_suspend = !controller_ref(object);
    JSON_EACH (each, json_array(object, "spec.replicatedJobs")) {
        const char *name = json_text_or_empty(each.value, "name");
        int64_t replicas = MIN(MAX(json_int(each.value, "replicas", 1), 0), INT32_MAX);
        int64_t done = json_int(json_find(statuses, "name", name), "succeeded", 0);
        json_object *spec = json_map(each.value, "template.spec");
        struct pod_set set = set_of_jobs(name, spec, replicas);

        set.width = set_of_jobs(name, spec, replicas - MIN(MAX(done, 0), replicas)).width;
        /* One Job's success says nothing of the others. */
        if (set.completions == UNTIL_ONE_SUCCEEDS)
            set.completions = set.minimum;
        set.stage = stage_of(object, each.index);
        VEC_PUSH(&outline->sets, set);
    }
    return job_request_read_other(&outline->request, object,
                                  outline->sets.len ? outline->sets.items[0].template : NULL, err);
}

static bool read_kubeflow(struct outline *outline, const struct job_kind *kind, json_object *object,
                          struct error *err)
{
    struct job_spec spec = {0};
    bool ok = job_spec_read(&spec, kind, object, err) &&
              job_request_read(&outline->request, &spec, object, err);

    find_end(outline, object, "Succeeded", false);
    find_end(outline, object, "Failed", true);
    for (int id = 0; ok && id < JOB_MAX_ROLES; id++) {
        const struct job_role *role = &spec.roles[id];

        if (role->count > 0)
            VEC_PUSH(&outline->sets,
                     (struct pod_set){.name = kind->roles[id].lower,
                                      .template = job_template(kind, json_map(object, "spec"), id),
                                      .width = role->count,
                                      .completions = role->count,
                                      .minimum = role->minimum,
                                      .stage = role->starts_last});
    }
    job_spec_clear(&spec);
    return ok;
}

static bool check_sets(const struct outline *outline, struct error *err)
{
    int64_t total = 0;

    VEC_EACH (set, &outline->sets) {
        struct wishes wishes = {0};
        bool ok = job_request_role_wishes(&outline->request, set->template, &wishes, err);

        wishes_clear(&wishes);
        if (!ok)
            return error_wrap(err, "the annotations of the %s pods", set->name);
        if (!set->template)
            return error_set(err, "the %s pods have no template", set->name);
        total += set->width;
        if (total > GANG_MEMBERS_MAX)
            return error_set(err, "a job may run at most %d pods at once", GANG_MEMBERS_MAX);
    }
    return true;
}

bool outline_read(struct outline *outline, const char *kind, json_object *object, struct error *err)
{
    const struct job_kind *kubeflow = job_kind_named(kind);
    bool ok = false;

    *outline = (struct outline){.suspend_path = "spec.suspend", .may_suspend = true};
    if (kubeflow) {
        outline->plural = kubeflow->plural;
        outline->suspend_path = "spec.runPolicy.suspend";
        ok = read_kubeflow(outline, job_kind_of_stored(kubeflow, object), object, err);
    } else if (text_equal(kind, "JobSet")) {
        outline->plural = "jobsets";
        ok = read_jobset(outline, object, err);
    } else {
        outline->plural = "jobs";
        ok = read_job(outline, object, err);
    }
    if (ok && check_sets(outline, err))
        return true;
    VEC_CLEAR(&outline->sets);
    return false;
}

void outline_clear(struct outline *outline)
{
    job_request_clear(&outline->request);
    VEC_CLEAR(&outline->sets);
}

void outline_add_labels(const char *kind, const char *job_name, const struct pod_set *set,
                        struct labels *labels)
{
    if (text_equal(kind, "JobSet")) {
        labels_set(labels, JOBSET_LABEL("jobset-name"), job_name);
        labels_set(labels, JOBSET_LABEL("replicatedjob-name"), set->name);
    } else if (job_kind_named(kind)) {
        labels_set(labels, KUBEFLOW_LABEL("job-name"), job_name);
        labels_set(labels, KUBEFLOW_LABEL("replica-type"), set->name);
        if (text_equal(kind, "MPIJob"))
            labels_set(labels, KUBEFLOW_LABEL("job-role"), set->name);
    }
}

/* A batch Job's pod may be part of a JobSet, or the launcher of an MPIJob. */
static void read_batch_owner(json_object *pod, struct pod_owner *owner)
{
    const char *jobset = label_of(pod, JOBSET_LABEL("jobset-name"));
    const char *mpi_job = label_of(pod, KUBEFLOW_LABEL("job-name"));

    if (jobset)
        *owner = (struct pod_owner){"JobSet", jobset, label_of(pod, JOBSET_LABEL("jobset-uid")),
                                    label_of(pod, JOBSET_LABEL("replicatedjob-name"))};
    else if (mpi_job && text_equal(label_of(pod, KUBEFLOW_LABEL("job-role")), "launcher"))
        *owner = (struct pod_owner){"MPIJob", mpi_job, NULL, "launcher"};
    else
        owner->set = JOB_SET_NAME;
}

bool pod_owner_read(json_object *pod, struct pod_owner *owner)
{
    json_object *ref = controller_ref(pod);

    *owner =
        (struct pod_owner){json_text(ref, "kind"), json_text_or_empty(ref, "name"),
                           json_text(ref, "uid"), label_of(pod, KUBEFLOW_LABEL("replica-type"))};
    if (json_text_is(ref, "apiVersion", "batch/v1") && text_equal(owner->kind, "Job")) {
        read_batch_owner(pod, owner);
        return true;
    }
    if (!owner->set)
        owner->set = label_of(pod, KUBEFLOW_LABEL("job-role"));
    return owner->kind &&
           text_starts_with(json_text_or_empty(ref, "apiVersion"), "kubeflow.org/") &&
           job_kind_named(owner->kind);
}
