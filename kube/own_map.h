/* own_map.h - the data of a ConfigMap that only muster writes. It is read once, and from then on
 * replaced whenever its owner has something else to say. Each function accepts a NULL map. */
#ifndef MUSTER_KUBE_OWN_MAP_H
#define MUSTER_KUBE_OWN_MAP_H

#include "kube/client/client.h"

/* A ConfigMap holds 1 MiB, and this leaves some for the keys. */
#define OWN_MAP_BYTES_MAX ((size_t)900 * 1024)

struct own_map_spec {
    const char *namespace; /* these two must outlive the map */
    const char *name;
    /* Fills `data` with texts, and returns their size. */
    size_t (*gather)(void *context, json_object *data);
    void *context;
    int64_t pause_ms; /* after each gathering, with a further millisecond for so many bytes */
    size_t bytes_per_ms;
};

/* Starts to read. */
struct own_map *own_map_create(struct kube_client *client, const struct own_map_spec *spec);
void own_map_destroy(struct own_map *map);

/* One that muster may not read counts as loaded and empty. */
bool own_map_is_loaded(const struct own_map *map);

/* The stored text with this key, or NULL. Borrowed until the loop turns. */
const char *own_map_get(const struct own_map *map, const char *key);

/* Nothing is written before this, or before it is loaded. */
void own_map_begin(struct own_map *map);

/* `gather` may now give something else. */
void own_map_touch(struct own_map *map);

#endif
