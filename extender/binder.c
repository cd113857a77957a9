/* binder.c - the bind calls that are held open, each until its pod is bound or refused. */
#include "extender/binder.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "extender/pod_writes.h"
#include "extender/probe.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"

/* The pod may be gone, and until its call ends kube-scheduler keeps its room. */
#define UNSEEN_POD_HOLD_MS (2 * SECOND_MS)

/* Constant, since each new text costs kube-scheduler a status write. */
#define STILL_WAITING "muster is waiting for the rest of the gang"
#define NOT_SEEN "muster has not seen this pod"

struct held_call {
    struct binder *binder;
    struct http_exchange *exchange;
    const char *uid; /* the map's key */
    char *node;
    bool unseen; /* the core does not know the pod, so has not counted its arrival */
    int64_t started;
    struct timer timeout;
};

struct binder {
    struct cluster_link link;
    struct binder_options options;
    struct pod_writes *writes;
    struct strmap held; /* by the pod's UID */
    bool warned_of_bypass;
};

static void send_answer(struct http_exchange *exchange, const char *error)
{
    http_reply_json(exchange, 200, JSON_OF("Error", error));
}

static void forget_call(void *context)
{
    struct held_call *call = context;

    strmap_remove(&call->binder->held, call->uid);
    timer_stop(&call->timeout);
    free(call->node);
    free(call);
}

/* "" means success. Accepts NULL. */
static void answer(struct held_call *call, const char *error)
{
    if (!call)
        return;
    send_answer(call->exchange, error);
    forget_call(call);
}

static void on_timeout(void *context)
{
    struct held_call *call = context;

    answer(call, call->unseen ? NOT_SEEN : STILL_WAITING);
}

static void report_arrival(struct held_call *call)
{
    const struct binder *binder = call->binder;
    int64_t hold = binder->options.hold_ms;
    const char *why = NULL;
    enum bind_verdict verdict =
        sched_bind_request(driver_change(binder->link.driver), call->uid, call->node, &why);

    call->unseen = verdict == BIND_UNKNOWN;
    if (verdict == BIND_REFUSE)
        answer(call, why);
    else if (strmap_len(&binder->held) > binder->options.max_held)
        on_timeout(call);
    else
        timer_at(&call->timeout,
                 call->started + (call->unseen ? MIN(hold, UNSEEN_POD_HOLD_MS) : hold));
}

bool binder_take_call(struct binder *binder, struct http_exchange *exchange, json_object *request,
                      struct error *err)
{
    static const char *const needed[] = {"PodName", "PodNamespace", "PodUID", "Node"};
    struct loop *loop = kube_client_loop(binder->link.client);
    const char *uid = json_text(request, "PodUID");

    for (size_t i = 0; i < ARRAY_LEN(needed); i++) {
        if (text_is_empty(json_text(request, needed[i])))
            return error_set(err, "%s is missing", needed[i]);
    }
    answer(strmap_get(&binder->held, uid), "a newer call for this pod has replaced this one");

    struct held_call *call = xcalloc(1, sizeof(*call));

    call->binder = binder;
    call->exchange = exchange;
    call->uid = strmap_put(&binder->held, uid, call);
    call->node = xstrdup(json_text(request, "Node"));
    call->started = loop_now(loop);
    timer_init(&call->timeout, loop, on_timeout, call);
    http_hold(exchange, forget_call, call);
    if (text_starts_with(json_text(request, "PodName"), PROBE_BIND_PREFIX))
        answer(call, PROBE_REFUSAL);
    else
        report_arrival(call);
    return true;
}

static void on_bound(void *context, const char *uid, const char *node, enum bind_result result,
                     const char *message)
{
    struct binder *binder = context;
    struct held_call *call = strmap_get(&binder->held, uid);

    sched_bind_done(driver_change(binder->link.driver), uid, result, message);
    if (result != BIND_SUCCEEDED)
        answer(call, text_is_empty(message) ? "the pod could not be bound" : message);
    else if (call)
        answer(call, text_equal(call->node, node) ? "" : "the pod is bound to another node");
}

static void on_action(void *context, const struct action *action)
{
    struct binder *binder = context;
    struct object_ref pod = {action->namespace, action->name, action->uid, NULL};

    if (action->kind == ACTION_BIND)
        pod_writes_bind(binder->writes, &pod, action->node);
    else if (action->kind == ACTION_WAKE_POD)
        pod_writes_wake(binder->writes, &pod);
    else
        answer(strmap_get(&binder->held, action->uid), action->text);
}

static bool bound_by_muster(json_object *pod)
{
    return json_key(json_at(pod, "metadata.annotations"), BOUND_ANNOTATION) != NULL;
}

static void on_pod(void *context, json_object *pod)
{
    struct binder *binder = context;
    struct object_ref ref = object_ref_of(pod);
    struct held_call *call = strmap_get(&binder->held, ref.uid);

    if (call && call->unseen)
        report_arrival(call);
    if (bound_by_muster(pod) && json_text(pod, "spec.nodeName") &&
        decode_unscheduled_condition(pod))
        pod_writes_mark_scheduled(binder->writes, &ref);
}

static void on_pod_deleted(void *context, const struct object_ref *ref)
{
    struct binder *binder = context;

    answer(strmap_get(&binder->held, ref->uid), "the pod has been deleted");
}

/* Notices a kube-scheduler that does not wait at the barrier. */
static void on_member(void *context, json_object *pod, const struct pod_spec *spec)
{
    static const char text[] = "was bound without muster, so its gang may start in part; the "
                               "extender must have bindVerb set, and must not be ignorable";
    struct binder *binder = context;
    struct event event = {"v1", "Pod", object_ref_of(pod), true, "BoundWithoutBarrier"};

    if (!spec->node || !spec->pinned || spec->attempt == 0 || spec->state != POD_LIVE ||
        bound_by_muster(pod))
        return;
    if (!binder->warned_of_bypass)
        log_warn("pod %s/%s %s", spec->namespace, spec->name, text);
    binder->warned_of_bypass = true;
    recorder_emit(binder->link.recorder, &event, "This pod %s", text);
}

struct binder *binder_create(const struct cluster_link *link, const struct binder_options *options)
{
    struct binder *binder = xcalloc(1, sizeof(*binder));
    struct mirror_listener listener = {
        .member_changed = on_member,
        .pod_changed = on_pod,
        .pod_deleted = on_pod_deleted,
        .context = binder,
    };

    binder->link = *link;
    binder->options = *options;
    binder->writes = pod_writes_create(link->client, on_bound, binder);
    driver_on_pod_action(link->driver, on_action, binder);
    mirror_listen(link->mirror, &listener);
    return binder;
}

void binder_destroy(struct binder *binder)
{
    if (!binder)
        return;
    STRMAP_EACH (each, &binder->held)
        answer(each.value, "muster is stopping");
    driver_on_pod_action(binder->link.driver, NULL, NULL);
    pod_writes_destroy(binder->writes);
    free(binder);
}
