#include "webhook/review.h"

#include <gnutls/gnutls.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/queues.h"
#include "kinds/kubeflow/spec.h"
#include "kinds/table.h"
#include "launch/gated/controller.h"
#include "webhook/grace.h"
#include "webhook/guards.h"
#include "webhook/hold.h"
#include "webhook/owners.h"
#include "webhook/spelling.h"
#include "webhook/update.h"
#include "workload/object.h"
#include "workload/outline.h"
#include "workload/scope.h"

#define WARNINGS_MAX 20

static json_object *reply_to(json_object *request, const struct error *refusal)
{
    json_object *reply = JSON_OF("apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                                 "response.uid", json_text(request, "uid"));

    json_set_flag(reply, "response.allowed", !refusal);
    if (refusal) {
        json_set_int(reply, "response.status.code", 400);
        json_set_text(reply, "response.status.message", refusal->text);
    }
    return reply;
}

/* Appends the JSON Patch that turns one map into the other. Lists are replaced whole. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static void diff_maps(json_object *patch, struct buffer *path, json_object *old, json_object *new)
{
    size_t len = path->len;

    for (int removing = 0; removing < 2; removing++) {
        JSON_EACH_KEY (each, removing ? old : new) {
            json_object *other = json_key(removing ? new : old, each.key);

            if (removing ? other || !each.value : json_object_equal(each.value, other))
                continue;
            buffer_puts(path, "/");
            for (const char *at = each.key; *at; at++) {
                if (*at == '/' || *at == '~')
                    buffer_puts(path, *at == '/' ? "~1" : "~0");
                else
                    buffer_append(path, at, 1);
            }
            if (removing)
                patch_add_step(patch, "remove", path->data, NULL);
            else if (json_map(each.value, "") && json_map(other, ""))
                diff_maps(patch, path, other, each.value);
            else
                patch_add_step(patch, "add", path->data, json_hold(each.value));
            buffer_truncate(path, len);
        }
    }
}

static void attach_patch(json_object *reply, json_object *old, json_object *new)
{
    json_object *patch = json_object_new_array();
    struct buffer path = {0};
    gnutls_datum_t encoded = {0};
    size_t len = 0;

    diff_maps(patch, &path, old, new);

    const char *text = json_dump(patch, &len);
    const gnutls_datum_t plain = {(unsigned char *)text, (unsigned)len};

    if (json_len(patch) > 0 && gnutls_base64_encode2(&plain, &encoded) == 0) {
        json_set_text(reply, "response.patchType", "JSONPatch");
        json_set(reply, "response.patch",
                 json_object_new_string_len((const char *)encoded.data, (int)encoded.size));
    }
    gnutls_free(encoded.data);
    buffer_clear(&path);
    json_free(patch);
}

/* NULL for one that is not in the table. */
static const struct kind *kind_in(json_object *request)
{
    return kind_find(json_text_or_empty(request, "kind.group"), json_text(request, "kind.kind"));
}

static bool is_of_kind(json_object *request, const char *group, const char *name)
{
    return text_equal(json_text_or_empty(request, "kind.group"), group) &&
           json_text_is(request, "kind.kind", name);
}

/* Kubernetes' own controllers act for somebody else. A pod and a CronJob's Job have that user from
 * their template. */
static void stamp(json_object *request, json_object *object)
{
    const struct kind *kind = kind_in(request);

    if (!request_is_from_controller(request, "-controller"))
        stamp_write(object, json_map(request, "userInfo"));
    else if (kind != &pod_kind && (kind != &batch_job_kind ||
                                   !request_is_from_controller(request, ":cronjob-controller")))
        stamp_remove(object);
}

static void mutate_pod(const struct review_policy *policy, json_object *request, json_object *pod)
{
    stamp(request, pod);
    json_remove(pod, "metadata.annotations." STANDALONE_KEY);
    if (scope_mode(policy->scope, pod_gang_name(pod).kind) == KIND_OFF ||
        !routing_wants_pod(&policy->routing, pod))
        return;
    if (routing_is_asked_for(&policy->routing, pod))
        json_remove(pod, "metadata.annotations." BY_DEFAULT_KEY);
    else
        json_set_text(pod, "metadata.annotations." BY_DEFAULT_KEY, "true");
    routing_take(&policy->routing, pod);
}

static bool mutate_job(const struct review_policy *policy, json_object *request,
                       const struct kind *kind, json_object *job, struct error *err)
{
    bool is_held = job_is_gated_launch(policy->scope, kind, job);

    hand_down_group(job);
    stamp(request, job);
    if (!is_held && !hold_part(&policy->routing, kind, job, err))
        return false;
    if (!is_held && kind == &batch_job_kind)
        hand_down_from_job(&policy->routing, job);
    else if (!is_held && !kind->recipe)
        stamp_remove(job);
    return !is_held || hold_job(&policy->routing, kind, job, err);
}

static bool mutate(const struct review_policy *policy, json_object *request, json_object *object,
                   struct error *err)
{
    const struct kind *kind = kind_in(request);

    if (kind_is_job(kind) && !json_map(request, "oldObject"))
        return mutate_job(policy, request, kind, object, err);
    if (kind_is_job(kind))
        mutate_job_update(policy, kind, object, json_map(request, "oldObject"));
    else if (kind == &pod_kind)
        mutate_pod(policy, request, object);
    else if (kind && kind->replication)
        mutate_parent(&policy->routing, request, kind, object);
    else if (kind)
        stamp(request, object);
    else if (is_of_kind(request, "batch", "CronJob"))
        mutate_cronjob(&policy->routing, request, object);
    else if (json_text_is(request, "kind.group", "apps") ||
             is_of_kind(request, "", "ReplicationController"))
        mutate_owner(&policy->routing, request, object);
    else
        return error_set(err, "muster does not know the kind \"%s\" of the group \"%s\"",
                         json_text_or_empty(request, "kind.kind"),
                         json_text_or_empty(request, "kind.group"));
    return true;
}

bool review_rehearse(const struct review_policy *policy, const struct kind *kind, json_object *job,
                     json_object *user, struct error *err)
{
    json_object *request = JSON_OF("kind.group", kind->group, "kind.kind", kind->name);

    json_set(request, "userInfo", json_hold(user));
    json_set(request, "object", json_hold(job));

    bool allowed = mutate(policy, request, job, err);

    json_free(request);
    return allowed;
}

static void add_warnings(json_object *reply, struct names *warnings)
{
    for (size_t i = 0; i < MIN(warnings->len, WARNINGS_MAX); i++)
        json_push_text(json_ensure_array(reply, "response.warnings"), warnings->items[i]);
    names_clear(warnings);
}

/* The pods of a Deployment or the like are capped as they come, but nobody hears their warnings. */
static void cap_grace(const struct review_policy *policy, json_object *request, json_object *object,
                      struct names *warnings)
{
    const struct kind *kind = kind_in(request);
    const char *namespace = json_text_or_empty(request, "namespace");
    json_object *template = json_map(object, "spec.template");

    if (kind_is_job(kind) && !(template && annotation_of(template, STAMP_USER_KEY))) {
        grace_cap_job(policy, namespace, kind, object, json_map(request, "oldObject"), warnings);
    } else if (annotation_of(object, STANDALONE_KEY) ||
               (kind == &pod_kind && annotation_of(object, STAMP_USER_KEY))) {
        grace_cap_pod(policy, namespace, object, warnings);
    } else if (template && routing_is_asked_for(&policy->routing, template)) {
        json_object *pod = json_copy(template);

        routing_take(&policy->routing, pod);
        grace_cap_pod(policy, namespace, pod, warnings);
        json_free(pod);
    }
}

static json_object *reply_with_patch(const struct review_policy *policy, json_object *review,
                                     bool is_standalone)
{
    json_object *request = json_map(review, "request");
    json_object *old = json_map(request, "object");
    struct names warnings = {0};
    struct error err;

    if (!json_text(request, "uid") || !old)
        return NULL;

    json_object *object = json_copy(old);
    bool allowed = mutate(policy, request, object, &err);
    json_object *reply = reply_to(request, allowed ? NULL : &err);

    if (is_standalone)
        json_set_text(object, "metadata.annotations." STANDALONE_KEY, "true");
    if (allowed) {
        cap_grace(policy, request, object, &warnings);
        attach_patch(reply, old, object);
    }
    add_warnings(reply, &warnings);
    json_free(object);
    return reply;
}

json_object *review_mutate(const struct review_policy *policy, json_object *review)
{
    return reply_with_patch(policy, review, false);
}

json_object *review_standalone(const struct review_policy *policy, json_object *review)
{
    return reply_with_patch(policy, review, true);
}

static bool check_job(const struct kind *kind, json_object *object, struct error *err)
{
    struct outline outline = {0};
    bool valid = job_other_manager(object) || outline_read(&outline, kind, object, err);

    outline_clear(&outline);
    return valid;
}

/* A job that is invalid already can still be relabelled, or have a finalizer removed. */
static bool check_job_change(const struct kind *kind, json_object *request, struct error *err)
{
    json_object *old = json_map(request, "oldObject");
    struct error earlier = {""};

    return check_job(kind, json_map(request, "object"), err) ||
           (old && !check_job(kind, old, &earlier) && text_equal(earlier.text, err->text));
}

static bool check_queues(json_object *configmap, struct names *warnings, struct error *err)
{
    json_object *value = json_key(json_map(configmap, "data"), QUEUES_KEY);
    const char *text = json_text(value, "");

    if (text_is_empty(text)) {
        names_add(warnings, "data." QUEUES_KEY " is empty, so this changes no queue");
        return true;
    }

    struct queue_config *config =
        queues_parse(text, (size_t)json_object_get_string_len(value), warnings, err);
    bool valid = config != NULL;

    queue_config_destroy(config);
    return valid || error_wrap(err, QUEUES_KEY);
}

json_object *review_validate(const struct review_policy *policy, json_object *review)
{
    json_object *request = json_map(review, "request");
    const struct kind *kind = kind_in(request);
    struct names warnings = {0};
    struct error err;
    bool allowed = true;
    bool is_deletion = json_text_is(request, "operation", "DELETE");

    if (!json_text(request, "uid") || !json_map(request, is_deletion ? "oldObject" : "object"))
        return NULL;
    if (is_deletion || json_text_is(request, "subResource", "eviction"))
        allowed = grace_guard_deletion(policy, request, &err);
    else if (kind && kind->recipe && scope_mode(policy->scope, kind) != KIND_OFF)
        allowed = check_job_change(kind, request, &err);
    else if (kind == &pod_kind)
        allowed = guard_pod(request, &err);
    else if (kind == &batch_job_kind)
        allowed = guard_job(request, &err);
    else if (is_of_kind(request, "", "ConfigMap"))
        allowed = check_queues(json_map(request, "object"), &warnings, &err);
    if (kind && kind->recipe)
        spelling_check(json_map(request, "object"), json_map(request, "oldObject"), &warnings);

    json_object *reply = reply_to(request, allowed ? NULL : &err);

    add_warnings(reply, &warnings);
    return reply;
}

json_object *review_spelling(const struct review_policy *policy, json_object *review)
{
    json_object *request = json_map(review, "request");
    struct names warnings = {0};

    (void)policy;
    if (!json_text(request, "uid"))
        return NULL;

    json_object *reply = reply_to(request, NULL);

    spelling_check(json_map(request, "object"), json_map(request, "oldObject"), &warnings);
    add_warnings(reply, &warnings);
    return reply;
}

json_object *review_probe(const struct review_policy *policy, json_object *review)
{
    json_object *request = json_map(review, "request");

    (void)policy;
    return json_text(request, "uid") ? reply_to(request, &(struct error){PROBE_ANSWER}) : NULL;
}
