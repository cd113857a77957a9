#include "tests/unit/launch/rig.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "config/queues.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"
#include "launch/gated/replicas/room_store.h"
#include "launch/launcher.h"
#include "net/http_server.h"
#include "net/timestamp.h"
#include "sched/inspect.h"
#include "workload/routing.h"

/* More than any chain of tasks that one event starts. */
#define QUIET_TURNS 20

#define POD_SPEC \
    "{'schedulerName':'muster','schedulingGates':[{'name':'muster/admission'}]," CPUS(1) "}"

static struct {
    struct loop *loop;
    struct http_server *server;
    struct cluster_link link;
    struct launcher *launcher;
    struct task wake;

    json_object *lists;    /* the items of each first list, by its path */
    struct strmap watches; /* the open exchange, by its path */
    int pods;
    int version;
    bool awaits_event; /* one has been sent, and muster has yet to see it */

    json_object *gangs; /* their UIDs are its keys */
    json_object *writes;
    json_object *room; /* the ConfigMap, as it was before this process */
    struct buffer warnings;
    struct buffer text;
} rig;

/* ---- The API server ---- */

static void serve_read(struct http_exchange *exchange)
{
    json_object *items = json_key(rig.lists, http_path(exchange));

    if (text_ends_with(http_path(exchange), "/" ROOM_STORE_NAME)) {
        http_reply_json(exchange, rig.room ? 200 : 404,
                        rig.room ? json_hold(rig.room) : JSON_OF("reason", "NotFound"));
        return;
    }

    if (http_query(exchange, "watch")) {
        strmap_put(&rig.watches, http_path(exchange), exchange);
        http_stream(exchange, 200, "application/json", &(struct http_stream_handler){0});
        return;
    }

    json_object *list = JSON_OF("kind", "List", "metadata.resourceVersion", "1");

    json_set(list, "items", items ? json_hold(items) : json_object_new_array());
    http_reply_json(exchange, 200, list);
}

static void note_write(struct http_exchange *exchange, json_object *body)
{
    const char *plural = strstr(http_path(exchange), "/ns/");
    const char *name =
        plural ? strchr(plural + strlen("/ns/"), '/') : strrchr(http_path(exchange), '/');

    if (json_text_is(body, "type", "Warning"))
        buffer_printf(&rig.warnings, "%s: %s\n", json_text(body, "reason"),
                      json_text(body, "message"));
    if (!name)
        return;

    char *request = xasprintf("%s %s", http_method(exchange), name + 1);

    sample_merge(json_ensure_map(rig.writes, request), body);
    free(request);
}

/* A write is answered with its own body, which is all that a dry run needs. */
static void serve(void *context, struct http_exchange *exchange)
{
    (void)context;
    if (text_equal(http_method(exchange), "GET")) {
        serve_read(exchange);
        return;
    }

    size_t len = 0;
    const char *text = http_body(exchange, &len);
    json_object *body = json_parse(text, len, NULL);

    note_write(exchange, body);
    http_reply_json(exchange, 200, body);
}

/* ---- Driving the loop ---- */

static void do_nothing(void *context)
{
    (void)context;
}

static bool is_busy(void)
{
    return rig.awaits_event || !driver_is_deciding(rig.link.driver) ||
           kube_client_stats(rig.link.client).unfinished > 0 ||
           shape_cache_pending(rig.launcher->shared.shapes) > 0;
}

static void settle(void)
{
    for (int quiet = 0; quiet < QUIET_TURNS;) {
        quiet = is_busy() ? 0 : quiet + 1;
        if (quiet > 0)
            task_schedule(&rig.wake);
        loop_turn(rig.loop);
    }
}

static void pod_changed(void *context, json_object *pod)
{
    (void)context;
    (void)pod;
    rig.awaits_event = false;
}

static void pod_deleted(void *context, const struct object_ref *ref)
{
    pod_changed(context, ref->last);
}

static void object_changed(void *context, const struct kind *kind, json_object *object)
{
    (void)kind;
    pod_changed(context, object);
}

static void gang_changed(void *context, const char *uid)
{
    (void)context;
    json_set_key_text(rig.gangs, uid, "");
}

void rig_open(void)
{
    struct http_server_options options = {"127.0.0.1:0", 1 << 20, 100, .handle = serve};

    memset(&rig, 0, sizeof(rig));
    log_set_level(LOG_LEVEL_WARN);
    alarm(120);
    rig.loop = loop_create();
    rig.server = http_server_create(rig.loop, &options, NULL);
    rig.lists = sample_json(
        "{'/api/v1/nodes':[{'metadata':{'name':'n1','uid':'n1','labels':{"
        "'zone':'x'}},'status':{'allocatable':{'cpu':'8','memory':'64Gi','pods':'99'}}}]}");
    rig.gangs = json_object_new_object();
    rig.writes = json_object_new_object();
    task_init(&rig.wake, rig.loop, do_nothing, NULL);
}

void rig_start(void)
{
    static const char queues[] = "partitions: [{name: default, queues: [{name: root, submitacl: "
                                 "'*', queues: [{name: default}, {name: a}, {name: b}]}]}]";
    static const struct kind *const kinds[] = {
        &batch_job_kind,  &coscheduling_kind, &volcano_kind,          &native_pod_group_kind,
        &deployment_kind, &stateful_set_kind, &leader_worker_set_kind};
    struct credentials *credentials = xcalloc(1, sizeof(*credentials));
    struct sched_options sched = sched_default_options();
    struct job_options jobs = job_default_options();
    struct cluster_link *link = &rig.link;

    jobs.namespace = "muster-system";
    credentials->server = xasprintf("http://127.0.0.1:%d", http_server_port(rig.server));
    link->client = kube_client_create(rig.loop, credentials);
    link->driver = driver_create(rig.loop, &sched);
    link->recorder = recorder_create(link->client);
    link->mirror = mirror_create(link->client, link->driver);
    sched_set_queues(rig_sched(), queues_parse(queues, strlen(queues), NULL, NULL));
    sched_watch_gangs(rig_sched(), gang_changed, NULL);
    rig.launcher = launcher_create(link, &jobs, &(struct routing){.scheduler_name = "muster"});
    mirror_listen(link->mirror, &(struct mirror_listener){.pod_changed = pod_changed,
                                                          .pod_deleted = pod_deleted});
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        workload_watch_follow(rig.launcher->shared.watch, kinds[i],
                              &(struct workload_listener){.changed = object_changed});
    settle();
}

void rig_close(void)
{
    launcher_destroy(rig.launcher);
    mirror_destroy(rig.link.mirror);
    recorder_destroy(rig.link.recorder);
    driver_destroy(rig.link.driver);
    kube_client_destroy(rig.link.client);
    http_server_destroy(rig.server);
    task_cancel(&rig.wake);
    loop_destroy(rig.loop);
    strmap_clear(&rig.watches, NULL);
    json_free(rig.lists);
    json_free(rig.gangs);
    json_free(rig.writes);
    json_free(rig.room);
    buffer_clear(&rig.warnings);
    buffer_clear(&rig.text);
}

void rig_start_with(const struct objects *objects, size_t count)
{
    rig_open();
    for (size_t i = 0; i < count; i++)
        rig_put(objects[i]);
    rig_start();
}

void rig_reopen(void)
{
    rig_await("PUT " ROOM_STORE_NAME, "data.g");

    json_object *room = json_hold(rig_written("PUT " ROOM_STORE_NAME));

    rig_close();
    rig_open();
    rig.room = room;
}

void rig_pass_time(int64_t ms)
{
    sched_run(rig_sched(), loop_now(rig.loop) + ms);
    settle();
}

/* ---- Objects ---- */

static void merge_entries(json_object *object, const char *path, const char *entries)
{
    json_object *patch = sample_json("{%s}", entries ? entries : "");

    sample_merge(json_ensure_map(object, path), patch);
    json_free(patch);
}

static json_object *build(const struct kind *kind, const char *name, const struct objects *from)
{
    json_object *object = JSON_OF(
        "metadata.namespace", from->namespace ? from->namespace : "ns", "metadata.name", name,
        "metadata.uid", from->namespace ? from->namespace : name, "metadata.creationTimestamp",
        timestamp_format(RIG_CREATED_AT - from->seconds_older * INT64_C(1000)).text);
    json_object *annotations = json_ensure_map(object, "metadata.annotations");

    json_set_textf(object, "metadata.resourceVersion", "%d", ++rig.version);
    json_set_int(object, "metadata.generation", rig.launcher ? rig.version + 1 : 1);
    if (kind == &pod_kind || kind == &batch_job_kind)
        json_set(object, kind == &pod_kind ? "spec" : "spec.template.spec", sample_json(POD_SPEC));
    if (from->terminating)
        json_set_text(object, "metadata.deletionTimestamp", "2100-01-01T00:00:00Z");
    if (from->owner)
        json_set(object, "metadata.ownerReferences",
                 sample_json("[{'controller':true,%s}]", from->owner));
    merge_entries(object, "metadata.labels", from->labels);
    merge_entries(object, "metadata.annotations", from->annotations);
    merge_entries(object, "spec", from->spec);
    merge_entries(object, "status", from->status);
    JSON_EACH_KEY (each, annotations) {
        if (!json_text(each.value, ""))
            json_set_key_text(annotations, each.key, json_dump(each.value, NULL));
    }
    return object;
}

static void send_event(const char *path, const char *type, json_object *object)
{
    char *line = xasprintf("{\"type\":\"%s\",\"object\":%s}\n", type, json_dump(object, NULL));

    while (!strmap_get(&rig.watches, path))
        loop_turn(rig.loop);
    http_stream_write(strmap_get(&rig.watches, path), line, strlen(line));
    rig.awaits_event = true;
    free(line);
    settle();
}

static void publish(const struct kind *kind, const char *type, json_object *object)
{
    char *path = kind_path(kind, kind->versions[0], NULL, NULL);

    if (!json_key(rig.lists, path))
        json_set_key(rig.lists, path, json_object_new_array());
    if (rig.launcher)
        send_event(path, type, object);
    else
        json_push(json_key(rig.lists, path), json_hold(object));
    json_free(object);
    free(path);
}

void rig_put(struct objects objects)
{
    const char *name = objects.name;

    if (objects.kind)
        publish(objects.kind, "MODIFIED", build(objects.kind, name ? name : "g", &objects));
    for (int i = 0; i < objects.pods; i++) {
        char *own = name ? xstrdup(name) : xasprintf("p%d", ++rig.pods);

        publish(&pod_kind, "MODIFIED", build(&pod_kind, own, &objects));
        free(own);
    }
}

void rig_list(const char *path, const char *items)
{
    json_set_key(rig.lists, path, sample_json("[%s]", items));
}

void rig_delete_pod(const char *name)
{
    publish(&pod_kind, "DELETED", build(&pod_kind, name, &(struct objects){0}));
}

/* ---- What came of it ---- */

struct launcher *rig_launcher(void)
{
    return rig.launcher;
}

struct sched *rig_sched(void)
{
    return driver_change(rig.link.driver);
}

static void write_role(void *context, const struct role_view *role)
{
    buffer_printf(context, ", %s %" PRIu32 "/%" PRIu32, role->name, role->required, role->count);
}

const char *rig_gangs(void)
{
    static const char *const phases[] = {
        [GANG_WAITING] = "waiting", [GANG_LAUNCHING] = "launching", [GANG_RUNNING] = "running",
        [GANG_PAUSED] = "paused",   [GANG_FINISHED] = "finished",
    };
    struct gang_view view;

    buffer_clear(&rig.text);
    JSON_EACH_KEY (each, rig.gangs) {
        if (!sched_gang_view(rig_sched(), each.key, &view) || !view.known)
            continue;
        buffer_printf(&rig.text, "%s%s %s: %s", rig.text.len ? "; " : "", view.kind, view.name,
                      phases[view.phase]);
        if (view.phase == GANG_LAUNCHING || view.phase == GANG_RUNNING) {
            buffer_printf(&rig.text, " in %s", view.queue);
            sched_each_role(rig_sched(), each.key, write_role, &rig.text);
        }
    }
    return buffer_text(&rig.text);
}

const char *rig_why(void)
{
    buffer_clear(&rig.text);
    JSON_EACH_KEY (each, rig.gangs)
        sched_explain(rig_sched(), each.key, &rig.text);
    return buffer_text(&rig.text);
}

const char *rig_warnings(void)
{
    return buffer_text(&rig.warnings);
}

json_object *rig_written(const char *request)
{
    return json_key(rig.writes, request);
}

void rig_await(const char *request, const char *path)
{
    while (!json_at(rig_written(request), path))
        loop_turn(rig.loop);
}

void test_scene(void **state)
{
    const struct scene *row = *state;

    rig_start_with(row->objects, ARRAY_LEN(row->objects));
    assert_string_equal(rig_gangs(), row->gangs);
    if (row->why)
        assert_contains(rig_why(), row->why);
    if (row->warning)
        assert_contains(rig_warnings(), row->warning);
    else
        assert_string_equal(rig_warnings(), "");
    rig_close();
}
