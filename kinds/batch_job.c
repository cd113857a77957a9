/* batch_job.c - Kubernetes' own Job: one set of pods. */
#include "kinds/batch_job.h"

#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"

#define MIN_PARALLELISM_KEY "kueue.x-k8s.io/job-min-parallelism"
#define ELASTIC_KEY "kueue.x-k8s.io/elastic-job"

struct pod_set batch_job_pods(const char *name, json_object *spec, int64_t copies)
{
    int64_t completions = json_int(spec, "completions", UNTIL_ONE_SUCCEEDS);
    int64_t width = MIN(MAX(json_int(spec, "parallelism", 1), 0), INT32_MAX);

    if (completions >= 0)
        width = MIN(width, completions);
    return (struct pod_set){
        .name = name,
        .template = json_map(spec, "template"),
        .width = width * copies,
        .completions = completions < 0 ? UNTIL_ONE_SUCCEEDS : MIN(completions, INT32_MAX) * copies,
        .minimum = width * copies,
    };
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
    set.ready = json_int(job, "status.ready", 0);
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
    .pod_labels = {.job = "batch.kubernetes.io/job-name", .index = BATCH_INDEX_LABEL},
};
