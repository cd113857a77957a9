/* pod_writes.c - the extender's requests to the API server: bindings, and patches of pods. */
#include "extender/pod_writes.h"

#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "net/loop.h"
#include "net/timestamp.h"

#define POD_PATH "/api/v1/namespaces/%s/pods/%s"
#define BINDING_TIMEOUT_MS 10000

/* The core asks again as soon as it hears of a passing fault, so it hears a little late. */
#define UNSURE_PAUSE_MS 300

struct pod_writes {
    struct kube_client *client;
    bind_callback *done;
    void *context;
    struct kube_calls calls;
    struct strmap bindings; /* by the pod's UID */
};

struct binding {
    struct pod_writes *writes;
    char *namespace;
    char *name;
    char *uid;
    char *node;
    bool conflicted;
    char *message; /* why the POST failed */
    struct timer pause;
};

static void binding_destroy(void *value)
{
    struct binding *binding = value;

    timer_stop(&binding->pause);
    free(binding->namespace);
    free(binding->name);
    free(binding->uid);
    free(binding->node);
    free(binding->message);
    free(binding);
}

struct pod_writes *pod_writes_create(struct kube_client *client, bind_callback *done, void *context)
{
    struct pod_writes writes = {.client = client, .done = done, .context = context};

    return xmemdup(&writes, sizeof(writes));
}

void pod_writes_destroy(struct pod_writes *writes)
{
    kube_calls_cancel(&writes->calls);
    strmap_clear(&writes->bindings, binding_destroy);
    free(writes);
}

static void finish(struct binding *binding, enum bind_result result)
{
    struct pod_writes *writes = binding->writes;
    const char *message = result == BIND_SUCCEEDED ? NULL : binding->message;

    if (message)
        log_debug("pod %s/%s is not bound: %s", binding->namespace, binding->name, message);
    strmap_remove(&writes->bindings, binding->uid);
    writes->done(writes->context, binding->uid, binding->node, result, message);
    binding_destroy(binding);
}

static void finish_unsure(void *context)
{
    finish(context, BIND_UNSURE);
}

static void on_read_back(void *context, struct kube_reply *reply)
{
    struct binding *binding = context;
    json_object *pod = reply->ok ? kube_reply_json(reply) : NULL;
    bool same_pod = json_text_is(pod, "metadata.uid", binding->uid);
    const char *node = json_text(pod, "spec.nodeName");

    if (same_pod && text_equal(node, binding->node))
        finish(binding, BIND_SUCCEEDED);
    else if (reply->status == 404 || (pod && (!same_pod || node || binding->conflicted)))
        finish(binding, BIND_REJECTED);
    else
        timer_after(&binding->pause, UNSURE_PAUSE_MS);
}

static void on_posted(void *context, struct kube_reply *reply)
{
    struct binding *binding = context;
    struct kube_request read_back = {
        .priority = KUBE_PRIORITY_BIND,
        .timeout_ms = BINDING_TIMEOUT_MS,
        .done = on_read_back,
        .context = binding,
        .owner = &binding->writes->calls,
    };

    binding->message = xstrdup(reply->message);
    binding->conflicted = reply->status == 409;
    if (reply->ok)
        finish(binding, BIND_SUCCEEDED);
    else if (binding->conflicted || kube_reply_is_transient(reply))
        kube_send(binding->writes->client, &read_back, POD_PATH, binding->namespace, binding->name);
    else
        finish(binding, BIND_REJECTED);
}

void pod_writes_bind(struct pod_writes *writes, const struct object_ref *pod, const char *node)
{
    if (strmap_get(&writes->bindings, pod->uid))
        return;

    struct binding *binding = xcalloc(1, sizeof(*binding));
    struct kube_request request = {
        .method = KUBE_POST,
        .priority = KUBE_PRIORITY_BIND,
        .body = JSON_OF("apiVersion", "v1", "kind", "Binding", "metadata.name", pod->name,
                        "metadata.uid", pod->uid, "target.kind", "Node", "target.name", node),
        .timeout_ms = BINDING_TIMEOUT_MS,
        .done = on_posted,
        .context = binding,
        .owner = &writes->calls,
    };

    binding->writes = writes;
    binding->namespace = xstrdup(pod->namespace);
    binding->name = xstrdup(pod->name);
    binding->uid = xstrdup(pod->uid);
    binding->node = xstrdup(node);
    timer_init(&binding->pause, kube_client_loop(writes->client), finish_unsure, binding);
    strmap_put(&writes->bindings, pod->uid, binding);
    json_set_text(request.body, "metadata.annotations." BOUND_ANNOTATION, "true");
    kube_send(writes->client, &request, POD_PATH "/binding", pod->namespace, pod->name);
}

static void on_patched(void *context, struct kube_reply *reply)
{
    (void)context;
    /* Most other failures mean that the pod has gone. */
    if (reply->status == 403)
        log_warn("cannot patch a pod: %s", reply->message);
}

static void patch(struct pod_writes *writes, const struct object_ref *pod, const char *subresource,
                  enum kube_priority priority, json_object *body)
{
    struct kube_request request = {
        .method = KUBE_STRATEGIC_PATCH,
        .priority = priority,
        .body = body,
        .repeatable = true,
        .done = on_patched,
        .owner = &writes->calls,
    };

    json_set_text(body, "metadata.uid", pod->uid);
    kube_send(writes->client, &request, POD_PATH "%s", pod->namespace, pod->name, subresource);
}

void pod_writes_wake(struct pod_writes *writes, const struct object_ref *pod)
{
    struct timestamp now = timestamp_format_micro(loop_now(kube_client_loop(writes->client)));

    patch(writes, pod, "", KUBE_PRIORITY_NORMAL,
          JSON_OF("metadata.annotations." WOKEN_ANNOTATION, now.text));
}

void pod_writes_mark_scheduled(struct pod_writes *writes, const struct object_ref *pod)
{
    json_object *body = json_object_new_object();
    json_object *condition = JSON_OF("type", "PodScheduled", "status", "True");

    json_set_text(condition, "reason", NULL);
    json_set_text(condition, "message", NULL);
    json_push(json_ensure_array(body, "status.conditions"), condition);
    patch(writes, pod, "/status", KUBE_PRIORITY_STATUS, body);
}
