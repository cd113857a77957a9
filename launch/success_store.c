#include "launch/success_store.h"

#include <string.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "kube/driver.h"
#include "kube/own_map.h"
#include "net/loop.h"
#include "sched/successes.h"

/* Its value has a name on each line. */
#define KEY "v1"

/* A busy cluster changes the list all the time, so a full one is written about once a minute. */
#define CHECK_MS (2 * SECOND_MS)
#define BYTES_PER_MS 16

struct success_store {
    struct driver *driver;
    struct own_map *map;
    bool is_recalled;
    uint64_t version; /* at the last check */
    struct timer check;
};

static void add_line(void *context, const char *name)
{
    struct buffer *lines = context;

    /* A pod group's name can be any text, and must not pass for a second line. */
    if (lines->len < OWN_MAP_BYTES_MAX && !strchr(name, '\n'))
        buffer_printf(lines, "%s\n", name);
}

static size_t gather(void *context, json_object *data)
{
    const struct success_store *store = context;
    struct buffer lines = {0};

    sched_each_success(driver_sched(store->driver), add_line, &lines);

    size_t bytes = lines.len;

    if (bytes)
        json_set_key_text(data, KEY, buffer_text(&lines));
    buffer_clear(&lines);
    return bytes;
}

static void recall(struct success_store *store)
{
    const char *text = own_map_get(store->map, KEY);
    char *lines = xstrdup(text ? text : "");
    char *rest = NULL;

    for (char *name = strtok_r(lines, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest))
        sched_put_success(driver_change(store->driver), name);
    free(lines);
    store->is_recalled = true;
    own_map_begin(store->map);
}

static void check(void *context)
{
    struct success_store *store = context;
    uint64_t version = sched_successes_version(driver_sched(store->driver));

    if (!store->is_recalled && own_map_is_loaded(store->map))
        recall(store);
    if (version != store->version)
        own_map_touch(store->map);
    store->version = version;
    timer_after(&store->check, CHECK_MS);
}

struct success_store *success_store_create(const struct cluster_link *link, const char *namespace)
{
    struct success_store *store = xcalloc(1, sizeof(*store));
    const struct own_map_spec spec = {.namespace = namespace,
                                      .name = SUCCESS_STORE_NAME,
                                      .gather = gather,
                                      .context = store,
                                      .pause_ms = CHECK_MS,
                                      .bytes_per_ms = BYTES_PER_MS};

    store->driver = link->driver;
    store->map = own_map_create(link->client, &spec);
    timer_init(&store->check, kube_client_loop(link->client), check, store);
    return store;
}

void success_store_destroy(struct success_store *store)
{
    if (!store)
        return;
    timer_stop(&store->check);
    own_map_destroy(store->map);
    free(store);
}

bool success_store_is_loaded(const struct success_store *store)
{
    return !store || own_map_is_loaded(store->map);
}

void success_store_begin(struct success_store *store)
{
    if (store)
        check(store);
}
