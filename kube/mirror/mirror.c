/* mirror.c - the informers, and every kind of object but pods. */
#include "kube/mirror/mirror_state.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/client/parse.h"
#include "kube/decode/decode.h"
#include "kube/driver.h"
#include "kube/recorder.h"

#define OUTAGE_CHECK_MS 500

static void report_unreadable(const struct mirror *mirror, const char *kind, json_object *object,
                              const char *outcome, const struct error *err)
{
    struct object_ref ref = object_ref_of(object);

    log_warn("%s %s%s%s %s: %s", kind, ref.namespace, *ref.namespace ? "/" : "", ref.name, outcome,
             err->text);
    recorder_emit(mirror->recorder, &(struct event){"v1", kind, ref, true, "Unreadable"},
                  "This %s %s: %s", kind, outcome, err->text);
}

static void on_node(void *context, json_object *node)
{
    struct mirror *mirror = context;
    const char *name = object_ref_of(node).name;
    struct node_spec spec = {0};
    struct error err;

    if (!decode_node(node, &spec, &err)) {
        report_unreadable(mirror, "Node", node, "is not used", &err);
        resources_clear(&spec.allocatable);
    }
    sched_put_node(driver_change(mirror->driver), &spec);
    MIRROR_NOTIFY(mirror, node_changed, name, node);
}

static void on_node_deleted(void *context, const struct object_ref *ref)
{
    struct mirror *mirror = context;

    sched_drop_node(driver_change(mirror->driver), ref->name);
    MIRROR_NOTIFY(mirror, node_changed, ref->name, NULL);
}

static void on_namespace(void *context, json_object *namespace)
{
    struct mirror *mirror = context;
    struct decoded_namespace decoded = {0};
    struct error err;

    if (!decode_namespace(namespace, &decoded, &err))
        report_unreadable(mirror, "Namespace", namespace, "has a setting that is ignored", &err);
    sched_put_namespace(driver_change(mirror->driver), &decoded.spec);
    decoded_namespace_clear(&decoded);
}

static void on_namespace_deleted(void *context, const struct object_ref *ref)
{
    struct mirror *mirror = context;

    sched_drop_namespace(driver_change(mirror->driver), ref->name);
}

static void on_quota(void *context, json_object *quota)
{
    struct mirror *mirror = context;
    struct quota_spec spec = {0};
    struct error err;

    if (!decode_quota(quota, &spec, &err))
        report_unreadable(mirror, "ResourceQuota", quota, "is read only in part", &err);
    sched_put_quota(driver_change(mirror->driver), &spec);
}

static void on_quota_deleted(void *context, const struct object_ref *ref)
{
    struct mirror *mirror = context;

    sched_drop_quota(driver_change(mirror->driver), ref->namespace, ref->name);
}

static void put_priority(struct mirror *mirror, const char *name,
                         const struct priority_class *class)
{
    free(strmap_remove(&mirror->priorities, name));
    if (class)
        strmap_put(&mirror->priorities, name, xmemdup(class, sizeof(*class)));
    if (mirror_is_synced(mirror))
        MIRROR_NOTIFY(mirror, priorities_changed);
}

static void on_priority(void *context, json_object *object)
{
    json_object *annotations = json_at(object, "metadata.annotations");
    const char *preemptible = json_key_text(annotations, "yunikorn.apache.org/allow-preemption");
    struct priority_class class = {
        .value = (int32_t)json_int(object, "value", 0),
        .never_preempts = json_text_is(object, "preemptionPolicy", "Never"),
        .last_victim = text_equal(preemptible, "false"),
        .is_default = json_flag(object, "globalDefault", false),
    };

    put_priority(context, object_ref_of(object).name, &class);
}

static void on_priority_deleted(void *context, const struct object_ref *ref)
{
    put_priority(context, ref->name, NULL);
}

void mirror_on_synced(struct mirror *mirror)
{

    if (++mirror->synced_count < WATCH_COUNT)
        return;
    mirror_recheck_claims(mirror, NULL, NULL);
    MIRROR_NOTIFY(mirror, synced);
    driver_release(mirror->driver);
}

static void on_synced(void *mirror)
{
    mirror_on_synced(mirror);
}

static const struct watched {
    const char *path;
    void (*changed)(void *context, json_object *object);
    void (*deleted)(void *context, const struct object_ref *ref);
    json_object *(*parse)(const char *text, size_t len, struct error *err);
} watched[WATCH_STORAGE] = {
    [WATCH_NODES] = {"/api/v1/nodes", on_node, on_node_deleted, kube_parse_node},
    [WATCH_PODS] = {"/api/v1/pods", mirror_on_pod, mirror_on_pod_deleted, kube_parse_pod},
    [WATCH_NAMESPACES] = {"/api/v1/namespaces", on_namespace, on_namespace_deleted, NULL},
    [WATCH_QUOTAS] = {"/api/v1/resourcequotas", on_quota, on_quota_deleted, NULL},

    [WATCH_PRIORITIES] = {"/apis/scheduling.k8s.io/v1/priorityclasses", on_priority,
                          on_priority_deleted, NULL},
};

static void check_for_outage(void *context)
{
    struct mirror *mirror = context;

    if (kube_client_problem(mirror->client))
        sched_excuse_outage(driver_change(mirror->driver), OUTAGE_CHECK_MS);
    timer_after(&mirror->outage_check, OUTAGE_CHECK_MS);
}

static void watch(struct mirror *mirror, size_t index)
{
    struct informer_spec spec = {
        .path = watched[index].path,
        .parse = watched[index].parse,
        .changed = watched[index].changed,
        .deleted = watched[index].deleted,
        .synced = on_synced,
        .context = mirror,
    };

    mirror->informers[index] = informer_create(mirror->client, &spec);
}

void mirror_watch_pods(struct mirror *mirror)
{
    watch(mirror, WATCH_PODS);
}

struct mirror *mirror_create(struct kube_client *client, struct driver *driver)
{
    struct mirror *mirror = xcalloc(1, sizeof(*mirror));

    mirror->client = client;
    mirror->driver = driver;
    driver_hold(driver);
    timer_init(&mirror->outage_check, kube_client_loop(client), check_for_outage, mirror);
    timer_after(&mirror->outage_check, OUTAGE_CHECK_MS);
    mirror_watch_devices(mirror);
    for (size_t i = 0; i < WATCH_STORAGE; i++) {
        if (i != WATCH_PODS)
            watch(mirror, i);
    }
    mirror_watch_storage(mirror);
    return mirror;
}

void mirror_report_to(struct mirror *mirror, struct recorder *recorder)
{
    mirror->recorder = recorder;
}

void mirror_destroy(struct mirror *mirror)
{
    if (!mirror)
        return;
    for (size_t i = 0; i < WATCH_COUNT; i++)
        informer_destroy(mirror->informers[i]);
    timer_stop(&mirror->outage_check);
    mirror_clear_pods(mirror);
    mirror_clear_devices(mirror);

    strmap_clear(&mirror->priorities, free);
    VEC_CLEAR(&mirror->listeners);
    free(mirror);
}

bool mirror_is_synced(const struct mirror *mirror)
{
    return mirror->synced_count == WATCH_COUNT;
}

const char *mirror_problem(const struct mirror *mirror)
{
    const char *problem = NULL;

    for (size_t i = 0; !problem && i < WATCH_COUNT; i++)
        problem = mirror->informers[i] ? informer_problem(mirror->informers[i]) : NULL;
    return problem;
}

void mirror_listen(struct mirror *mirror, const struct mirror_listener *listener)
{
    VEC_PUSH(&mirror->listeners, *listener);
}

const struct priority_class *mirror_priority_class(const struct mirror *mirror, const char *name)
{
    const struct priority_class *lowest_default = NULL;

    if (name)
        return strmap_get(&mirror->priorities, name);
    STRMAP_EACH (each, &mirror->priorities) {
        const struct priority_class *class = each.value;

        if (class->is_default && (!lowest_default || class->value < lowest_default->value))
            lowest_default = class;
    }
    return lowest_default;
}
