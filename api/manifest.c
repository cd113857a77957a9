#include "api/manifest.h"

#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "workload/gathering.h"
#include "workload/routing.h"

/* Of the manifests in a file, those of the highest rank are the jobs. */
enum rank {
    RANK_NONE,
    RANK_PARENT,   /* a job's file may also have a Deployment, such as a dashboard */
    RANK_UNQUEUED, /* a Job with no queue label, whose pods may be a PodGroup's */
    RANK_GROUP,
    RANK_JOB, /* its pods are its own, whatever group they name */
};

static enum rank rank_of(json_object *manifest)
{
    const struct kind *kind = kind_of(manifest);

    if (kind == &batch_job_kind && !names_a_queue(manifest))
        return RANK_UNQUEUED;
    if (kind_is_job(kind))
        return RANK_JOB;
    if (kind && kind->gathering)
        return RANK_GROUP;
    return kind && kind->replication ? RANK_PARENT : RANK_NONE;
}

/* As the API server does, which can give the Job a queue. */
static void default_labels(json_object *manifest)
{
    if (kind_of(manifest) == &batch_job_kind && !json_len(json_map(manifest, "metadata.labels")))
        json_set(manifest, "metadata.labels",
                 json_copy(json_map(manifest, "spec.template.metadata.labels")));
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static void flatten(json_object *documents, json_object *manifests)
{
    JSON_EACH (each, documents) {
        if (json_text_is(each.value, "kind", "List"))
            flatten(json_array(each.value, "items"), manifests);
        else
            json_push(manifests, json_hold(each.value));
    }
}

static json_object *choose(json_object *manifests, struct error *err)
{
    json_object *chosen = json_item(manifests, 0);
    enum rank highest = RANK_NONE;
    size_t count = 0;

    JSON_EACH (each, manifests)
        highest = MAX(highest, rank_of(each.value));
    JSON_EACH (each, highest ? manifests : NULL) {
        if (rank_of(each.value) == highest) {
            chosen = each.value;
            count++;
        }
    }
    if (count > 1)
        error_set(err, "the text holds %zu jobs; try one at a time", count);
    else if (count == 0 && json_text(chosen, "kind"))
        error_set(err, "kind \"%s\" of apiVersion \"%s\" is not a job that muster knows",
                  json_text(chosen, "kind"), json_text_or_empty(chosen, "apiVersion"));
    else if (count == 0)
        error_set(err, "the text holds no manifest with a kind");
    return count == 1 ? chosen : NULL;
}

json_object *manifest_find_job(json_object *documents, const char *namespace, struct error *err)
{
    json_object *manifests = json_object_new_array();

    flatten(documents, manifests);
    JSON_EACH (each, manifests)
        default_labels(each.value);

    json_object *job = choose(manifests, err);
    const struct gathering *gathering = job ? kind_of(job)->gathering : NULL;

    if (job && text_is_empty(json_text(job, "metadata.namespace")))
        json_set_text(job, "metadata.namespace", namespace);
    if (gathering && !gathering_fill(gathering, job, manifests, err))
        job = NULL;
    json_free(manifests);
    return job;
}
