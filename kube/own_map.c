#include "kube/own_map.h"

#include "base/duration.h"
#include "base/log.h"
#include "net/loop.h"

#define COLLECTION "/api/v1/namespaces/%s/configmaps"
#define RETRY_MS (2 * SECOND_MS)

struct own_map {
    struct kube_client *client;
    struct own_map_spec spec;
    json_object *stored; /* the ConfigMap's data; NULL until it is read */
    json_object *sent;   /* likewise once the write that is under way has landed */
    bool has_begun;
    bool is_touched; /* since the last gathering */
    bool is_failing; /* that has been logged */
    int64_t next_at; /* no write is sent before */
    struct kube_calls calls;
    struct timer timer;
};

static int64_t now_of(const struct own_map *map)
{
    return loop_now(kube_client_loop(map->client));
}

static void save_soon(struct own_map *map)
{
    if (map->stored && map->has_begun && map->is_touched && !map->sent)
        timer_by(&map->timer, MAX(map->next_at, now_of(map)));
}

static void warn(const struct own_map *map, const char *verb, const struct kube_reply *reply)
{
    log_warn("cannot %s the ConfigMap %s/%s: %s", verb, map->spec.namespace, map->spec.name,
             reply->message);
}

static void on_saved(void *context, struct kube_reply *reply)
{
    struct own_map *map = context;

    if (reply->ok) {
        json_free(map->stored);
        map->stored = json_hold(map->sent);
    } else {
        map->next_at = MAX(map->next_at, now_of(map) + RETRY_MS);
        map->is_touched = true;
    }
    if (!reply->ok && !map->is_failing)
        warn(map, "write", reply);
    map->is_failing = !reply->ok;
    json_free(map->sent);
    map->sent = NULL;
    save_soon(map);
}

static void send_data(struct own_map *map, enum kube_method method, kube_callback *done)
{
    const struct own_map_spec *spec = &map->spec;
    struct kube_request request = {
        .method = method,
        .body = JSON_OF("apiVersion", "v1", "kind", "ConfigMap", "metadata.name", spec->name),
        .done = done,
        .context = map,
        .owner = &map->calls,
    };

    json_set(request.body, "data", json_hold(map->sent));
    if (method == KUBE_PUT)
        kube_send(map->client, &request, COLLECTION "/%s", spec->namespace, spec->name);
    else
        kube_send(map->client, &request, COLLECTION, spec->namespace);
}

static void on_replaced(void *context, struct kube_reply *reply)
{
    if (reply->status == 404)
        send_data(context, KUBE_POST, on_saved);
    else
        on_saved(context, reply);
}

static void save(struct own_map *map)
{
    json_object *data = json_object_new_object();
    size_t bytes = map->spec.gather(map->spec.context, data);

    map->is_touched = false;
    map->next_at = now_of(map) + map->spec.pause_ms + (int64_t)(bytes / map->spec.bytes_per_ms);
    /* A write that seemed to fail may have landed. */
    if (!map->is_failing && json_object_equal(data, map->stored)) {
        json_free(data);
        return;
    }
    map->sent = data;
    send_data(map, KUBE_PUT, on_replaced);
}

/* A refusal must not keep muster from starting. */
static void on_loaded(void *context, struct kube_reply *reply)
{
    struct own_map *map = context;
    json_object *data = reply->ok ? json_map(kube_reply_json(reply), "data") : NULL;

    if (!reply->ok && kube_reply_is_transient(reply)) {
        timer_after(&map->timer, RETRY_MS);
        return;
    }
    if (!reply->ok && reply->status != 404)
        warn(map, "read", reply);
    map->stored = data ? json_hold(data) : json_object_new_object();
    save_soon(map);
}

static void load(struct own_map *map)
{
    kube_send(map->client,
              &(struct kube_request){.done = on_loaded, .context = map, .owner = &map->calls},
              COLLECTION "/%s", map->spec.namespace, map->spec.name);
}

static void on_timer(void *context)
{
    if (own_map_is_loaded(context))
        save(context);
    else
        load(context);
}

struct own_map *own_map_create(struct kube_client *client, const struct own_map_spec *spec)
{
    struct own_map *map = xcalloc(1, sizeof(*map));

    map->client = client;
    map->spec = *spec;
    timer_init(&map->timer, kube_client_loop(client), on_timer, map);
    load(map);
    return map;
}

void own_map_destroy(struct own_map *map)
{
    if (!map)
        return;
    kube_calls_cancel(&map->calls);
    timer_stop(&map->timer);
    json_free(map->stored);
    json_free(map->sent);
    free(map);
}

bool own_map_is_loaded(const struct own_map *map)
{
    return !map || map->stored;
}

const char *own_map_get(const struct own_map *map, const char *key)
{
    return map && map->stored ? json_key_text(map->stored, key) : NULL;
}

void own_map_begin(struct own_map *map)
{
    if (!map)
        return;
    map->has_begun = true;
    map->next_at = now_of(map) + map->spec.pause_ms;
    own_map_touch(map);
}

void own_map_touch(struct own_map *map)
{
    if (!map)
        return;
    map->is_touched = true;
    save_soon(map);
}
