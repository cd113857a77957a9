/* batch_job.c - Kubernetes' own Job: one set of pods. */
#include "kinds/batch_job.h"

#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/member_set.h"

#define MIN_PARALLELISM_KEY "kueue.x-k8s.io/job-min-parallelism"
#define ELASTIC_KEY "kueue.x-k8s.io/elastic-job"

/* Failed indexes from here on are not counted, which takes at most 2 MiB. */
#define GANG_KEY "muster/gang"
#define INDEXES_MAX (1 << 24)

#define RULES_PATH "podFailurePolicy.rules"
#define RULES_MAX 20

struct pod_set batch_job_pods(const char *name, json_object *spec, int64_t copies)
{
    int64_t completions = json_int(spec, "completions", UNTIL_ONE_SUCCEEDS);
    int64_t width = MIN(MAX(json_int(spec, "parallelism", 1), 0), INT32_MAX);

    if (completions >= 0)
        width = MIN(width, completions);
    return (struct pod_set){
        .name = name,
        .template = json_map(spec, "template"),
        .batch_spec = spec,
        .width = width * copies,
        .completions = completions < 0 ? UNTIL_ONE_SUCCEEDS : MIN(completions, INT32_MAX) * copies,
        .minimum = width * copies,
    };
}

static bool has_rule_for_disruptions(json_object *spec)
{
    JSON_EACH (each, json_array(spec, RULES_PATH)) {
        if (json_find(json_array(each.value, "onPodConditions"), "type", "DisruptionTarget"))
            return true;
    }
    return false;
}

/* The first rule that matches counts, and a disrupted pod's exit code means nothing. */
void batch_job_ignore_disruptions(json_object *spec)
{
    json_object *others = json_array(spec, RULES_PATH);

    if (!json_text_is(spec, "template.spec.restartPolicy", "Never") ||
        has_rule_for_disruptions(spec) || json_len(others) >= RULES_MAX)
        return;

    json_object *rules = json_object_new_array();
    json_object *rule = JSON_OF("action", "Ignore");

    json_push(json_ensure_array(rule, "onPodConditions"),
              JSON_OF("type", "DisruptionTarget", "status", "True"));
    json_push(rules, rule);
    JSON_EACH (each, others)
        json_push(rules, json_hold(each.value));
    json_set(spec, RULES_PATH, rules);
    /* The API server allows no other beside a rule. */
    json_set_text(spec, "podReplacementPolicy", "Failed");
}

void batch_job_carry_over(json_object *spec, json_object *old)
{
    static const char *const generated[] = {"job-name", "controller-uid",
                                            "batch.kubernetes.io/job-name",
                                            "batch.kubernetes.io/controller-uid"};

    if (has_rule_for_disruptions(old))
        batch_job_ignore_disruptions(spec);
    if (json_at(spec, "selector") || !json_at(old, "selector"))
        return;
    json_set(spec, "selector", json_copy(json_at(old, "selector")));
    for (size_t i = 0; i < ARRAY_LEN(generated); i++) {
        const char *value = label_of(json_map(old, "template"), generated[i]);

        if (value)
            json_set_key_text(json_ensure_map(spec, "template.metadata.labels"), generated[i],
                              value);
    }
}

static int64_t count_indexes(const char *text)
{
    struct bitset indexes = {0};
    int64_t count = 0;

    indexes_read(&indexes, text, INDEXES_MAX);
    BITSET_EACH (index, &indexes)
        count++;
    bitset_clear(&indexes);
    return count;
}

/* Pods that cannot all run at once cannot need each other. */
static bool read_is_array(json_object *job, const struct pod_set *set, bool *is_array,
                          struct error *err)
{
    const char *gang = annotation_of(job, GANG_KEY);

    *is_array = gang ? text_equal(gang, "false") : set->completions > set->width;
    return !gang || *is_array || text_equal(gang, "true") ||
           error_set(err,
                     "metadata.annotations." GANG_KEY ": must be \"true\" or \"false\", not \"%s\"",
                     gang);
}

static bool read_batch_job(const struct kind *kind, json_object *job, struct outline *outline,
                           struct error *err)
{
    struct pod_set set = batch_job_pods(DEFAULT_SET, json_map(job, "spec"), 1);
    const char *least = annotation_of(job, MIN_PARALLELISM_KEY);

    (void)kind;
    outline_find_end(outline, job, "Complete", "Failed");
    outline->elastic = text_equal(annotation_of(job, ELASTIC_KEY), "true");
    set.succeeded = json_int(job, "status.succeeded", 0);
    set.given_up = count_indexes(json_text(job, "status.failedIndexes"));
    set.ready = json_int(job, "status.ready", 0);
    if (!read_is_array(job, &set, &outline->is_array, err))
        return false;
    if (outline->is_array)
        set.minimum = MIN(set.minimum, 1);
    if (least && (!text_to_int(least, &set.minimum) || set.minimum < 1))
        return error_set(err, "metadata.annotations.%s: must be a number above 0, not \"%s\"",
                         MIN_PARALLELISM_KEY, least);
    VEC_PUSH(&outline->sets, set);
    return job_request_read_plain(&outline->request, job, set.template, err);
}

const struct kind batch_job_kind = {
    .name = "Job",
    .group = "batch",
    .plural = "jobs",
    .versions = {"batch/v1"},
    .read = read_batch_job,
    .suspend_path = "spec.suspend",
    .deadline_path = "spec.activeDeadlineSeconds",
    .pod_labels = {.job = "batch.kubernetes.io/job-name", .index = BATCH_INDEX_LABEL},
};
