#include "launch/gated/replicas/room_store.h"

#include "base/duration.h"
#include "base/log.h"
#include "launch/gated/replicas/room.h"

#define COLLECTION "/api/v1/namespaces/%s/configmaps"
#define RETRY_MS (2 * SECOND_MS)

/* A ConfigMap holds 1 MiB, and this leaves some for the keys. */
#define BYTES_MAX ((size_t)900 * 1024)

/* The pause after a write grows with its size, to about a second. */
#define PAUSE_MS 100
#define BYTES_PER_MS 1024

struct room_store {
    struct gated_controller *controller;
    const char *namespace;
    json_object *stored; /* the ConfigMap's data, by the parent's UID; NULL until it is read */
    json_object *sent;   /* likewise once the write that is under way has landed */
    bool has_begun;
    bool is_failing; /* these two have been logged */
    bool is_full;
    int64_t next_at; /* no write is sent before */
    struct kube_calls calls;
    struct timer timer;
};

static void save_soon(struct room_store *store)
{
    if (store && store->has_begun && !store->sent)
        timer_by(&store->timer, MAX(store->next_at, loop_now(store->controller->loop)));
}

static void on_saved(void *context, struct kube_reply *reply)
{
    struct room_store *store = context;

    if (reply->ok) {
        json_free(store->stored);
        store->stored = json_hold(store->sent);
    } else {
        store->next_at = loop_now(store->controller->loop) + RETRY_MS;
    }
    if (!reply->ok && !store->is_failing)
        log_warn("cannot write the ConfigMap %s/" ROOM_STORE_NAME ": %s", store->namespace,
                 reply->message);
    store->is_failing = !reply->ok;
    json_free(store->sent);
    store->sent = NULL;
    save_soon(store);
}

static void send_data(struct room_store *store, enum kube_method method, kube_callback *done)
{
    struct kube_request request = {
        .method = method,
        .body = JSON_OF("apiVersion", "v1", "kind", "ConfigMap", "metadata.name", ROOM_STORE_NAME),
        .done = done,
        .context = store,
        .owner = &store->calls,
    };

    json_set(request.body, "data", json_hold(store->sent));
    kube_send(store->controller->link.client, &request, COLLECTION "%s", store->namespace,
              method == KUBE_PUT ? "/" ROOM_STORE_NAME : "");
}

static void on_replaced(void *context, struct kube_reply *reply)
{
    if (reply->status == 404)
        send_data(context, KUBE_POST, on_saved);
    else
        on_saved(context, reply);
}

static json_object *room_of(struct parent *parent)
{
    if (parent->room_is_current)
        return parent->room;

    json_object *record = room_describe(parent);

    json_free(parent->room);
    parent->room = record ? json_object_new_string(json_dump(record, NULL)) : NULL;
    parent->room_is_current = true;
    json_free(record);
    return parent->room;
}

/* Fills `data` with the parents that fit, and returns its size. */
static size_t gather(struct room_store *store, json_object *data)
{
    size_t bytes = 0;
    const char *left_out = NULL;

    STRMAP_EACH (each, &store->controller->parents) {
        struct parent *parent = each.value;
        json_object *room = parent->object ? room_of(parent) : NULL;
        size_t len = room ? (size_t)json_object_get_string_len(room) : 0;

        if (bytes + len > BYTES_MAX) {
            left_out = parent->key;
        } else if (room) {
            json_set_key(data, object_ref_of(parent->object).uid, json_hold(room));
            bytes += len;
        }
    }
    if (left_out && !store->is_full)
        log_warn("the ConfigMap %s/" ROOM_STORE_NAME " is full, and leaves out %s",
                 store->namespace, left_out);
    store->is_full = left_out != NULL;
    return bytes;
}

static void save(struct room_store *store)
{
    json_object *data = json_object_new_object();
    size_t bytes = gather(store, data);

    store->next_at = loop_now(store->controller->loop) + PAUSE_MS + (int64_t)(bytes / BYTES_PER_MS);
    if (json_object_equal(data, store->stored)) {
        json_free(data);
        return;
    }
    store->sent = data;
    send_data(store, KUBE_PUT, on_replaced);
}

/* A refusal must not keep muster from starting. */
static void on_loaded(void *context, struct kube_reply *reply)
{
    struct room_store *store = context;
    json_object *data = reply->ok ? json_map(kube_reply_json(reply), "data") : NULL;

    if (!reply->ok && kube_reply_is_transient(reply)) {
        timer_after(&store->timer, RETRY_MS);
        return;
    }
    if (!reply->ok && reply->status != 404)
        log_warn("cannot read the ConfigMap %s/" ROOM_STORE_NAME ": %s", store->namespace,
                 reply->message);
    store->stored = data ? json_hold(data) : json_object_new_object();
}

static void load(struct room_store *store)
{
    kube_send(store->controller->link.client,
              &(struct kube_request){.done = on_loaded, .context = store, .owner = &store->calls},
              COLLECTION "/" ROOM_STORE_NAME, store->namespace);
}

static void on_timer(void *context)
{
    if (room_store_is_loaded(context))
        save(context);
    else
        load(context);
}

struct room_store *room_store_create(struct gated_controller *controller, const char *namespace)
{
    struct room_store *store = xcalloc(1, sizeof(*store));

    store->controller = controller;
    store->namespace = namespace;
    timer_init(&store->timer, controller->loop, on_timer, store);
    load(store);
    return store;
}

void room_store_destroy(struct room_store *store)
{
    if (!store)
        return;
    kube_calls_cancel(&store->calls);
    timer_stop(&store->timer);
    json_free(store->stored);
    json_free(store->sent);
    free(store);
}

bool room_store_is_loaded(const struct room_store *store)
{
    return !store || store->stored;
}

void room_store_recall(struct room_store *store)
{
    if (!store)
        return;
    STRMAP_EACH (each, &store->controller->parents) {
        struct parent *parent = each.value;
        const char *text = json_key_text(store->stored, object_ref_of(parent->object).uid);
        json_object *record = text ? json_parse(text, strlen(text), NULL) : NULL;

        if (record)
            room_recall(store->controller, parent, record);
        json_free(record);
    }
}

void room_store_begin(struct room_store *store)
{
    if (!store)
        return;
    store->has_begun = true;
    store->next_at = loop_now(store->controller->loop) + PAUSE_MS;
    save_soon(store);
}

void room_store_note(const struct replica *replica)
{
    replica->parent->room_is_current = false;
    save_soon(replica->group->controller->room_store);
}
