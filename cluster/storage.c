#include "cluster/storage.h"

#include "base/atom.h"
#include "base/key.h"
#include "base/text.h"
#include <string.h>

void claim_destroy(struct claim *claim)
{
    if (!claim)
        return;
    ATOMS_RELEASE(claim->terms.class, claim->terms.attributes, claim->uid, claim->volume,
                  claim->node);
    selector_clear(&claim->volumes);
    free(claim);
}

void claim_write_key(struct buffer *out, const struct claim *claim)
{
    key_add_text(out, claim->terms.class);
    key_add_text(out, claim->terms.attributes);
    key_add_number(out, claim->terms.size);
    key_add_number(out, claim->terms.access);
    key_add_number(out, claim->terms.is_block);
    key_add_number(out, claim->wants_default_class);
    selector_write_key(out, &claim->volumes);
}

static void destroy_claim(void *claim)
{
    claim_destroy(claim);
}

static void destroy_volume(void *object)
{
    struct volume *volume = object;

    ATOMS_RELEASE(volume->terms.class, volume->terms.attributes, volume->claim, volume->claim_uid,
                  volume->driver, volume->handle);
    labels_clear(&volume->labels);
    VEC_EACH (choice, &volume->reach)
        node_choice_clear(choice);
    VEC_CLEAR(&volume->reach);
    free(volume);
}

static void destroy_class(void *object)
{
    struct storage_class *class = object;

    atom_release(class->provisioner);
    node_choice_clear(&class->allowed);
    free(class);
}

static void destroy_capacity(void *object)
{
    struct storage_capacity *capacity = object;

    atom_release(capacity->class);
    selector_clear(&capacity->nodes);
    free(capacity);
}

static void destroy_node_drivers(void *object)
{
    struct node_drivers *node = object;

    VEC_EACH (driver, &node->drivers) {
        atom_release(driver->name);
        atoms_release(driver->topology_keys.items, driver->topology_keys.len);
        VEC_CLEAR(&driver->topology_keys);
    }
    VEC_CLEAR(&node->drivers);
    free(node);
}

static void destroy_attachment(void *object)
{
    struct attachment *attachment = object;

    ATOMS_RELEASE(attachment->node, attachment->volume);
    free(attachment);
}

static void (*const destroyers[STORAGE_KINDS])(void *object) = {
    [STORAGE_CLAIM] = destroy_claim,
    [STORAGE_VOLUME] = destroy_volume,
    [STORAGE_CLASS] = destroy_class,
    [STORAGE_CAPACITY] = destroy_capacity,
    [STORAGE_DRIVER] = free,
    [STORAGE_NODE_DRIVERS] = destroy_node_drivers,
    [STORAGE_ATTACHMENT] = destroy_attachment,
};

/* A label value that every node that it selects has, or "". */
static const char *value_required(const struct selector *nodes)
{
    VEC_EACH (requirement, nodes) {
        if (requirement->op == SELECT_IN && requirement->values.len == 1 &&
            requirement->values.items[0])
            return requirement->values.items[0];
    }
    return "";
}

/* Where an object is listed, beside under its name. */
struct place {
    struct strmap *index; /* NULL for nowhere */
    const char *key;
    struct link *link;
};

static struct place place_of_volume(struct storage *storage, struct volume *volume)
{
    const struct node_choice *affinity = volume->has_affinity ? volume->reach.items : NULL;

    if (volume->claim)
        return (struct place){&storage->claimed, volume->claim, &volume->filed};
    return (struct place){
        volume->is_available ? &storage->available : NULL,
        affinity && affinity->len == 1 ? value_required(&affinity->items[0].labels) : "",
        &volume->filed};
}

static struct place place_of(struct storage *storage, enum storage_kind kind, void *object)
{
    struct storage_capacity *capacity = object;
    struct attachment *attachment = object;

    switch (kind) {
    case STORAGE_VOLUME:
        return place_of_volume(storage, object);
    case STORAGE_CAPACITY:
        return (struct place){&storage->capacities, value_required(&capacity->nodes),
                              &capacity->filed};
    case STORAGE_ATTACHMENT:
        return (struct place){attachment->node ? &storage->attachments : NULL, attachment->node,
                              &attachment->filed};
    default:
        return (struct place){0};
    }
}

static void file(struct place place)
{
    if (!place.index)
        return;
    if (!strmap_get(place.index, place.key))
        strmap_put(place.index, place.key, xcalloc(1, sizeof(struct list)));
    list_append(strmap_get(place.index, place.key), place.link);
}

static void unfile(struct place place)
{
    if (!place.index)
        return;

    const struct list *list = place.link->list;

    list_remove(place.link);
    if (!list->len)
        free(strmap_remove(place.index, place.key));
}

static void note_drivers(struct storage *storage, const struct node_drivers *node)
{
    VEC_EACH (driver, &node->drivers) {
        strmap_put(&storage->on_nodes, driver->name, storage);
        if (driver->most_volumes < INT64_MAX)
            strmap_put(&storage->limited, driver->name, storage);
    }
}

void storage_put(struct storage *storage, enum storage_kind kind, const char *name, void *object)
{
    void *old = strmap_remove(&storage->objects[kind], name);

    if (old) {
        unfile(place_of(storage, kind, old));
        destroyers[kind](old);
    }
    if (object) {
        name = strmap_put(&storage->objects[kind], name, object);
        if (kind == STORAGE_VOLUME)
            ((struct volume *)object)->name = name;

        file(place_of(storage, kind, object));
    }
    if (object && kind == STORAGE_NODE_DRIVERS)
        note_drivers(storage, object);
}

/* Of several default classes, Kubernetes takes the newest, and then the first by name. */
const char *storage_class_of(const struct storage *storage, const struct claim *claim)
{
    const char *name = NULL;
    int64_t newest = 0;

    if (!claim->wants_default_class)
        return claim->terms.class;
    STRMAP_EACH (each, &storage->objects[STORAGE_CLASS]) {
        int64_t since = ((const struct storage_class *)each.value)->default_since;

        if (since > newest || (name && since == newest && strcmp(each.key, name) < 0)) {
            newest = since;
            name = each.key;
        }
    }
    return name;
}

const struct volume *storage_volume_of(const struct storage *storage, const struct claim *claim)
{
    return claim && claim->is_bound ? storage_get(storage, STORAGE_VOLUME, claim->volume) : NULL;
}

const struct node_driver *storage_node_driver(const struct storage *storage, const char *node,
                                              const char *driver)
{
    const struct node_drivers *found = storage_get(storage, STORAGE_NODE_DRIVERS, node);

    for (size_t i = 0; found && i < found->drivers.len; i++) {
        if (text_equal(found->drivers.items[i].name, driver))
            return &found->drivers.items[i];
    }
    return NULL;
}

void storage_clear(struct storage *storage)
{
    strmap_clear(&storage->available, free);
    strmap_clear(&storage->capacities, free);
    strmap_clear(&storage->claimed, free);
    strmap_clear(&storage->attachments, free);
    strmap_clear(&storage->on_nodes, NULL);
    strmap_clear(&storage->limited, NULL);
    for (size_t kind = 0; kind < STORAGE_KINDS; kind++)
        strmap_clear(&storage->objects[kind], destroyers[kind]);
}
