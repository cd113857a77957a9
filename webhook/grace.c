#include "webhook/grace.h"

#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/eviction.h"
#include "launch/gated/controller.h"
#include "launch/gated/roles.h"
#include "queue/placement.h"
#include "workload/outline.h"
#include "workload/routing.h"
#include "workload/scope.h"

struct cap {
    bool by_default; /* given: the pod is routed by default */
    int64_t grace;   /* TIME_NEVER for none */
    struct placement placement;
};

static bool has_grounds(const struct review_policy *review)
{
    return scope_has_guarantees(review->scope) || queue_config_has_claims(review->queues) ||
           review->queues->quota_preemption_enabled;
}

/* TIME_NEVER if nothing could evict or stop a pod of such a queue. One that is routed by default is
 * never evicted. */
static int64_t cap_under(const struct review_policy *review, const struct queue_policy *policy,
                         bool grounds, bool by_default)
{
    bool may_lose = (grounds && policy->preemption != QUEUE_PREEMPTION_DISABLED) ||
                    policy->evictable_backfill || review->queues->windows.len > 0;
    bool is_limited = policy->runtime_max || policy->runtime_default;

    return (review->queues->preemption_enabled && may_lose && !by_default) || is_limited
               ? policy->max_grace
               : TIME_NEVER;
}

struct range {
    int64_t least;
    int64_t most;
};

static struct range caps_of_all(const struct review_policy *review, bool by_default)
{
    struct range range = {TIME_NEVER, 0};
    bool grounds = has_grounds(review);

    for (const struct queue_spec *spec = review->queues->root; spec; spec = queue_spec_next(spec)) {
        int64_t cap = cap_under(
            review, spec->is_parent ? &spec->child_template.policy : &spec->settings.policy,
            grounds, by_default);

        range = (struct range){MIN(range.least, cap),
                               cap == TIME_NEVER ? range.most : MAX(range.most, cap)};
    }
    range.most = MAX(range.most, range.least);
    return range;
}

/* Where the queue cannot be told, this is the longest of any that has one, and an eviction shortens
 * the rest. */
static void find_cap(const struct review_policy *review, const char *namespace,
                     const struct job_request *request, bool is_unsure, struct cap *cap)
{
    const struct stamp *stamp = &request->stamp;
    const struct placement_request asked = {
        request->queue, request->kueue_name, namespace,
        scope_parent_queue(review->scope, namespace),
        .submitter = {stamp->user, stamp->groups, stamp->group_count}};
    struct queue_settings created = {0};

    if (is_unsure || !placement_find(review->queues, &asked, NULL, NULL, &cap->placement)) {
        cap->grace = caps_of_all(review, cap->by_default).most;
        snprintf(cap->placement.path, sizeof(cap->placement.path), "any queue");
        return;
    }

    const struct queue_spec *spec = queue_config_find(review->queues, cap->placement.path);

    if (!spec)
        placement_settings(review->queues, cap->placement.path, true, NULL, &created);
    cap->grace = cap_under(review, spec ? &spec->settings.policy : &created.policy,
                           has_grounds(review) || request->evictable, cap->by_default);
    queue_settings_clear(&created);
}

static void apply_cap(const struct cap *cap, json_object *pod, struct names *warnings)
{
    if (!pod_cap_grace(pod, cap->grace) || warnings->len)
        return;

    char *text = xasprintf(GRACE_CAPPED, pod_grace(pod) / SECOND_MS, cap->placement.path);

    names_add(warnings, text);
    free(text);
}

static bool is_never_stopped(json_object *pod)
{
    return annotation_of(pod, BY_DEFAULT_KEY) && pod_is_server(pod);
}

void grace_cap_pod(const struct review_policy *review, const char *namespace, json_object *pod,
                   struct names *warnings)
{
    struct job_request request = {0};
    struct cap cap = {.by_default = annotation_of(pod, BY_DEFAULT_KEY) != NULL};

    if (!review->queues || !pod_is_gated(pod) || is_never_stopped(pod))
        return;
    job_request_read_plain(&request, pod, NULL, NULL);

    const struct kind *kind = pod_gang_name(pod).kind;

    /* A PodGroup may name the queue. */
    find_cap(review, namespace, &request, !request.queue && kind != &pod_kind && !kind->replication,
             &cap);
    apply_cap(&cap, pod, warnings);
    job_request_clear(&request);
}

/* A batch Job's template cannot change, so its manifest must come out as it did at first. */
static bool keeps_grace(const struct pod_set *set, const struct outline *before)
{
    VEC_EACH (earlier, &before->sets) {
        if (!set->batch_spec || !text_equal(set->name, earlier->name))
            continue;
        pod_cap_grace(pod_set_stored(set), pod_grace(earlier->template));
        return true;
    }
    return false;
}

void grace_cap_job(const struct review_policy *review, const char *namespace,
                   const struct kind *kind, json_object *job, json_object *old,
                   struct names *warnings)
{
    struct outline outline;
    struct outline before = {0};
    struct cap cap = {0};

    if (!review->queues)
        return;
    outline_read(&outline, kind, job, NULL);
    if (old)
        outline_read(&before, kind, old, NULL);
    find_cap(review, namespace, &outline.request, false, &cap);
    VEC_EACH (set, &outline.sets) {
        if (pod_is_gated(set->template) && !keeps_grace(set, &before))
            apply_cap(&cap, pod_set_stored(set), warnings);
    }
    outline_clear(&outline);
    outline_clear(&before);
}

/* The pod does not say which queue it is in. */
bool grace_guard_deletion(const struct review_policy *review, json_object *request,
                          struct error *err)
{
    json_object *pod = json_map(request, "oldObject");
    bool is_eviction = json_text_is(request, "subResource", "eviction");
    int64_t asked = json_int(
        request,
        is_eviction ? "object.deleteOptions.gracePeriodSeconds" : "options.gracePeriodSeconds", 0);

    if (!review->queues ||
        !json_text_is(pod, "spec.schedulerName", review->routing.scheduler_name) ||
        is_never_stopped(pod))
        return true;

    bool by_default = annotation_of(pod, BY_DEFAULT_KEY) != NULL;
    int64_t most = MAX(caps_of_all(review, by_default).least, pod_grace(pod)) / SECOND_MS;

    return asked <= most ||
           error_set(err,
                     "a grace period of %" PRId64 " s would keep GPUs from other queues beyond "
                     "preemption.max-grace; give at most %" PRId64,
                     asked, most);
}
