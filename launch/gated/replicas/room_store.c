#include "launch/gated/replicas/room_store.h"

#include "base/log.h"
#include "kube/own_map.h"
#include "launch/gated/replicas/room.h"

/* The pause after a write grows with its size, to about a second. */
#define PAUSE_MS 100
#define BYTES_PER_MS 1024

struct room_store {
    struct gated_controller *controller;
    const char *namespace;
    struct own_map *map;
    bool is_full; /* that has been logged */
};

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

/* The parents that fit, by their UIDs. */
static size_t gather(void *context, json_object *data)
{
    struct room_store *store = context;
    size_t bytes = 0;
    const char *left_out = NULL;

    STRMAP_EACH (each, &store->controller->parents) {
        struct parent *parent = each.value;
        json_object *room = parent->object ? room_of(parent) : NULL;
        size_t len = room ? (size_t)json_object_get_string_len(room) : 0;

        if (bytes + len > OWN_MAP_BYTES_MAX) {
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

struct room_store *room_store_create(struct gated_controller *controller, const char *namespace)
{
    struct room_store *store = xcalloc(1, sizeof(*store));
    const struct own_map_spec spec = {.namespace = namespace,
                                      .name = ROOM_STORE_NAME,
                                      .gather = gather,
                                      .context = store,
                                      .pause_ms = PAUSE_MS,
                                      .bytes_per_ms = BYTES_PER_MS};

    store->controller = controller;
    store->namespace = namespace;
    store->map = own_map_create(controller->link.client, &spec);
    return store;
}

void room_store_destroy(struct room_store *store)
{
    if (store)
        own_map_destroy(store->map);
    free(store);
}

bool room_store_is_loaded(const struct room_store *store)
{
    return !store || own_map_is_loaded(store->map);
}

void room_store_recall(struct room_store *store)
{
    if (!store)
        return;
    STRMAP_EACH (each, &store->controller->parents) {
        struct parent *parent = each.value;
        const char *text = own_map_get(store->map, object_ref_of(parent->object).uid);
        json_object *record = text ? json_parse(text, strlen(text), NULL) : NULL;

        if (record)
            room_recall(store->controller, parent, record);
        json_free(record);
    }
}

void room_store_begin(struct room_store *store)
{
    if (store)
        own_map_begin(store->map);
}

void room_store_note(const struct replica *replica)
{
    const struct room_store *store = replica->group->controller->room_store;

    replica->parent->room_is_current = false;
    if (store)
        own_map_touch(store->map);
}
