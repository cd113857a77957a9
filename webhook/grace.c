#include "webhook/grace.h"

#include <strings.h>

#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/eviction.h"
#include "launch/gated/controller.h"
#include "queue/placement.h"
#include "workload/outline.h"
#include "workload/routing.h"
#include <stdio.h>

struct cap {
    int64_t grace; /* TIME_NEVER for none */
    struct placement placement;
};

static bool has_grounds(const struct queue_config *config)
{
    return queue_config_has_claims(config) || config->quota_preemption_enabled;
}

/* TIME_NEVER if nothing could evict from such a queue. */
static int64_t cap_under(const struct queue_config *config, const struct queue_policy *policy,
                         bool grounds)
{
    bool may_lose =
        (grounds && policy->preemption != QUEUE_PREEMPTION_DISABLED) || policy->evictable_backfill;

    return config->preemption_enabled && may_lose ? policy->max_grace : TIME_NEVER;
}

struct range {
    int64_t least;
    int64_t most;
};

static struct range caps_of_all(const struct queue_config *config)
{
    struct range range = {TIME_NEVER, 0};
    bool grounds = has_grounds(config);

    for (const struct queue_spec *spec = config->root; spec; spec = queue_spec_next(spec)) {
        int64_t cap = cap_under(
            config, spec->is_parent ? &spec->child_template.policy : &spec->settings.policy,
            grounds);

        range = (struct range){MIN(range.least, cap),
                               cap == TIME_NEVER ? range.most : MAX(range.most, cap)};
    }
    range.most = MAX(range.most, range.least);
    return range;
}

/* Only the leader knows the namespaces' annotations. */
static bool reads_parent_queue(const struct queue_config *config)
{
    VEC_EACH (first, &config->rules) {
        for (const struct placement_rule *rule = *first; rule; rule = rule->parent) {
            if (rule->kind == PLACEMENT_RULE_TAG && strcasecmp(rule->value, "namespace") != 0)
                return true;
        }
    }
    return false;
}

/* Where the queue cannot be told, this is the longest of any that has one, and an eviction shortens
 * the rest. */
static void find_cap(const struct queue_config *config, const char *namespace,
                     const struct job_request *request, bool is_unsure, struct cap *cap)
{
    const struct stamp *stamp = &request->stamp;
    const struct placement_request asked = {
        request->queue, request->kueue_name, namespace,
        .submitter = {stamp->user, stamp->groups, stamp->group_count}};
    struct queue_settings created = {0};

    if (is_unsure || reads_parent_queue(config) ||
        !placement_find(config, &asked, NULL, NULL, &cap->placement)) {
        cap->grace = caps_of_all(config).most;
        snprintf(cap->placement.path, sizeof(cap->placement.path), "any queue");
        return;
    }

    const struct queue_spec *spec = queue_config_find(config, cap->placement.path);

    if (!spec)
        placement_settings(config, cap->placement.path, true, NULL, &created);
    cap->grace = cap_under(config, spec ? &spec->settings.policy : &created.policy,
                           has_grounds(config) || request->evictable);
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

void grace_cap_pod(const struct queue_config *config, const char *namespace, json_object *pod,
                   struct names *warnings)
{
    struct job_request request = {0};
    struct cap cap;

    if (!config || !pod_is_gated(pod) || annotation_of(pod, BY_DEFAULT_KEY))
        return;
    job_request_read_plain(&request, pod, NULL, NULL);
    /* A PodGroup may name the queue. */
    find_cap(config, namespace, &request, !request.queue && pod_gang_name(pod).kind != &pod_kind,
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
        pod_cap_grace(set->template, pod_grace(earlier->template));
        return true;
    }
    return false;
}

void grace_cap_job(const struct queue_config *config, const char *namespace,
                   const struct kind *kind, json_object *job, json_object *old,
                   struct names *warnings)
{
    struct outline outline;
    struct outline before = {0};
    struct cap cap;

    if (!config)
        return;
    outline_read(&outline, kind, job, NULL);
    if (old)
        outline_read(&before, kind, old, NULL);
    find_cap(config, namespace, &outline.request, false, &cap);
    VEC_EACH (set, &outline.sets) {
        if (pod_is_gated(set->template) && !keeps_grace(set, &before))
            apply_cap(&cap, set->template, warnings);
    }
    outline_clear(&outline);
    outline_clear(&before);
}

/* A request to evict does not have the pod, and neither says which queue it is in. */
bool grace_guard_deletion(const struct queue_config *config, json_object *request,
                          struct error *err)
{
    json_object *pod = json_map(request, "oldObject");
    int64_t asked = json_int(
        request, pod ? "options.gracePeriodSeconds" : "object.deleteOptions.gracePeriodSeconds", 0);
    int64_t most = config ? MAX(caps_of_all(config).least, pod_grace(pod)) / SECOND_MS : INT64_MAX;

    return asked <= most || annotation_of(pod, BY_DEFAULT_KEY) ||
           error_set(err,
                     "a grace period of %" PRId64 " s would keep GPUs from other queues beyond "
                     "preemption.max-grace; give at most %" PRId64,
                     asked, most);
}
