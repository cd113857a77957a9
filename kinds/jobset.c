/* jobset.c - JobSet: a set of pods for each replicated Job, perhaps in stages. Under exclusive
 * topology each single Job is a set, with a domain to itself. */
#include "kinds/jobset.h"

#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/template.h"

#define ALPHA_KEY(name) "alpha.jobset.sigs.k8s.io/" name
#define EXCLUSIVE_KEY ALPHA_KEY("exclusive-topology")
#define JOB_KEY "jobset.sigs.k8s.io/job-key"
#define TAINT_KEY "alpha.jobset.sigs.k8s.io/no-schedule"
#define CLAIMS_PATH "spec.volumeClaimPolicies"
#define WISH_KEY(name) "kueue.x-k8s.io/podset-" name

/* Each has a template and a dry run of its own. */
#define EXCLUSIVE_JOBS_MAX 1000
#define EXCLUSIVE_MIB_MAX 4
#define SHA1_BYTES 20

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

static bool mounts(json_object *containers, const char *volume)
{
    JSON_EACH (each, containers) {
        if (json_find(json_array(each.value, "volumeMounts"), "name", volume))
            return true;
    }
    return false;
}

/* The controller makes each claim, even while the JobSet is suspended. A proposal has none yet. */
static void add_claim(struct outline *outline, struct pod_set *set, json_object *jobset,
                      json_object *claim)
{
    const char *name = json_text_or_empty(claim, "metadata.name");

    if (!mounts(json_array(set->template, "spec.containers"), name) &&
        !mounts(json_array(set->template, "spec.initContainers"), name))
        return;

    json_object *volume = JSON_OF("name", name);

    if (outline->is_proposal)
        template_merge(volume, "ephemeral.volumeClaimTemplate.spec", json_map(claim, "spec"));
    else
        json_set_textf(volume, "persistentVolumeClaim.claimName", "%s-%s", name,
                       json_text_or_empty(jobset, "metadata.name"));
    json_push(json_ensure_array(outline_derive(outline, set), "spec.volumes"), volume);
}

static struct pod_set read_jobs(struct outline *outline, json_object *jobset, size_t index,
                                int64_t replicas, json_object *status)
{
    json_object *replicated = json_item(json_array(jobset, "spec.replicatedJobs"), index);
    const char *name = json_text_or_empty(replicated, "name");
    json_object *spec = json_map(replicated, "template.spec");
    int64_t unfinished = replicas - count_at(status, "succeeded", 0, replicas);
    struct pod_set set = batch_job_pods(name, spec, replicas);

    set.width = batch_job_pods(name, spec, unfinished).width;
    set.ready = batch_job_pods(name, spec, count_at(status, "ready", 0, unfinished)).width;
    set.stage = stage_of(jobset, index);
    /* One Job's success says nothing of the others. */
    if (set.completions == UNTIL_ONE_SUCCEEDS)
        set.completions = set.minimum;
    JSON_EACH (policy, json_array(jobset, CLAIMS_PATH)) {
        JSON_EACH (claim, json_array(policy.value, "templates"))
            add_claim(outline, &set, jobset, claim.value);
    }
    return set;
}

/* The innermost of the objects whose annotations reach the pods that asks for exclusive topology.
 */
static json_object *exclusive_source(json_object *jobset, json_object *replicated)
{
    json_object *const sources[] = {json_map(replicated, "template"), jobset,
                                    json_map(replicated, "template.spec.template")};

    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        if (annotation_of(sources[i], EXCLUSIVE_KEY))
            return sources[i];
    }
    return NULL;
}

/* As JobSet's webhook does for a Job's first pod. Pods that run are known by the real key. */
static void keep_other_jobs_away(json_object *template, const char *namespace, const char *job,
                                 const char *topology)
{
    char *path = xasprintf("%s/%s", namespace, job);
    unsigned char digest[SHA1_BYTES] = {0};
    char key[2 * SHA1_BYTES + 1];

    gnutls_hash_fast(GNUTLS_DIG_SHA1, path, strlen(path), digest);
    for (size_t i = 0; i < SHA1_BYTES; i++)
        snprintf(key + 2 * i, 3, "%02x", digest[i]);
    free(path);
    json_ensure_map(template_keep_apart(template, topology, JOB_KEY, key), "namespaceSelector");
}

/* Under this strategy an administrator has labelled and tainted nodes for each Job. */
static void select_own_nodes(json_object *template, const char *namespace, const char *job)
{
    char *value = xasprintf("%s_%s", namespace, job);

    json_set_key_text(json_ensure_map(template, "spec.nodeSelector"), ALPHA_KEY("namespaced-job"),
                      value);
    json_push(json_ensure_array(template, "spec.tolerations"),
              JSON_OF("key", TAINT_KEY, "operator", "Exists", "effect", "NoSchedule"));
    free(value);
}

static void keep_together(json_object *template, const char *group, const char *topology)
{
    json_object *annotations = json_ensure_map(template, "metadata.annotations");

    json_object_object_del(annotations, WISH_KEY("preferred-topology"));
    json_object_object_del(annotations, WISH_KEY("unconstrained-topology"));
    json_set_key_text(annotations, WISH_KEY("required-topology"), topology);
    json_set_key_text(annotations, WISH_KEY("group-name"), group);
}

static void make_exclusive(struct outline *outline, struct pod_set *set, json_object *jobset,
                           json_object *source, int64_t number)
{
    const char *namespace = json_text_or_empty(jobset, "metadata.namespace");
    const char *topology = annotation_of(source, EXCLUSIVE_KEY);
    json_object *template = outline_derive(outline, set);
    char *name = xasprintf("%s-%" PRId64, set->name, number);
    char *job = xasprintf("%s-%s", json_text_or_empty(jobset, "metadata.name"), name);

    set->role = set->name;
    set->name = json_text(outline_keep(outline, json_object_new_string(name)), "");
    if (json_key(json_map(source, "metadata.annotations"), ALPHA_KEY("node-selector"))) {
        select_own_nodes(template, namespace, job);
    } else {
        keep_together(template, name, topology);
        keep_other_jobs_away(template, namespace, job, topology);
        set->follows_a_leader = true;
    }
    free(job);
    free(name);
}

static bool check_exclusive_size(json_object *replicated, int64_t jobs, struct error *err)
{
    size_t bytes = 0;

    json_dump(replicated, &bytes);
    if (jobs <= EXCLUSIVE_JOBS_MAX && (size_t)jobs * bytes <= (size_t)EXCLUSIVE_MIB_MAX << 20)
        return true;
    return error_set(err,
                     "spec.replicatedJobs: exclusive topology allows at most %d Jobs, with %d MiB "
                     "of templates in all",
                     EXCLUSIVE_JOBS_MAX, EXCLUSIVE_MIB_MAX);
}

static bool read_replicated_job(struct outline *outline, json_object *jobset, size_t index,
                                struct error *err)
{
    json_object *replicated = json_item(json_array(jobset, "spec.replicatedJobs"), index);
    json_object *status = json_find(json_array(jobset, "status.replicatedJobsStatus"), "name",
                                    json_text_or_empty(replicated, "name"));
    json_object *source = exclusive_source(jobset, replicated);
    int64_t replicas = count_at(replicated, "replicas", 1, INT32_MAX);

    if (!source || !json_map(replicated, "template.spec.template")) {
        VEC_PUSH(&outline->sets, read_jobs(outline, jobset, index, replicas, status));
        return true;
    }
    if (!check_exclusive_size(replicated, (int64_t)outline->sets.len + replicas, err))
        return false;
    /* The status does not say which Jobs it counts. */
    for (int64_t number = 0; number < replicas; number++) {
        struct pod_set set = read_jobs(outline, jobset, index, 1, NULL);

        set.ready = number < json_int(status, "ready", 0) ? set.width : 0;
        if (json_int(status, "succeeded", 0) >= replicas)
            set.width = 0;
        make_exclusive(outline, &set, jobset, source, number);
        VEC_PUSH(&outline->sets, set);
    }
    return true;
}

bool jobset_read_sets(struct outline *outline, json_object *jobset, struct error *err)
{
    JSON_EACH (each, json_array(jobset, "spec.replicatedJobs")) {
        if (!read_replicated_job(outline, jobset, each.index, err))
            return false;
    }
    return true;
}

static bool read_jobset(const struct kind *kind, json_object *jobset, struct outline *outline,
                        struct error *err)
{
    (void)kind;
    outline_find_end(outline, jobset, "Completed", "Failed");
    outline->owner_suspends = controller_ref(jobset) != NULL;
    return jobset_read_sets(outline, jobset, err) && outline_read_request(outline, jobset, err);
}

/* JobSet's webhook fills in defaults here only at creation, and the list may not change. Trainer
 * applies it without them, and so could never resume the JobSet. */
static void prepare(json_object *jobset, json_object *old)
{
    if (json_array(jobset, CLAIMS_PATH) && json_array(old, CLAIMS_PATH))
        json_set(jobset, CLAIMS_PATH, json_copy(json_array(old, CLAIMS_PATH)));
}

bool jobset_is_exclusive(json_object *pod)
{
    return annotation_of(pod, EXCLUSIVE_KEY) != NULL;
}

const char *jobset_set_of_pod(json_object *pod, const char *name)
{
    const char *job = label_of(pod, batch_job_kind.pod_labels.job);

    if (!text_equal(label_of(pod, JOBSET_LABEL("jobset-name")), name))
        return NULL;
    if (jobset_is_exclusive(pod) && job && strlen(job) > strlen(name))
        return job + strlen(name) + 1;
    return label_of(pod, JOBSET_LABEL("replicatedjob-name"));
}

static bool owns_job_pod(json_object *pod, struct pod_owner *owner)
{
    const char *name = label_of(pod, JOBSET_LABEL("jobset-name"));

    if (name)
        *owner = (struct pod_owner){.name = name,
                                    .uid = label_of(pod, JOBSET_LABEL("jobset-uid")),
                                    .set = jobset_set_of_pod(pod, name)};
    return name != NULL;
}

const struct kind jobset_kind = {
    .name = "JobSet",
    .group = "jobset.x-k8s.io",
    .plural = "jobsets",
    .versions = {"jobset.x-k8s.io/v1alpha2"},
    .read = read_jobset,
    .suspend_path = "spec.suspend",
    .ttl_path = "spec.ttlSecondsAfterFinished",
    .pod_labels = JOBSET_POD_LABELS,
    .prepare = prepare,
    .owns_job_pod = owns_job_pod,
};
