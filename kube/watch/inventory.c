#include "kube/watch/inventory.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* What is remembered of an object, under the key "NAMESPACE/NAME". */
struct entry {
    uint32_t listing; /* the last one that saw it */
    char text[];      /* the UID and then the version, each with its NUL */
};

struct object_ref object_ref_of(json_object *object)
{
    json_object *metadata = json_key(object, "metadata");

    return (struct object_ref){
        .namespace = json_text_or_empty(metadata, "namespace"),
        .name = json_text_or_empty(metadata, "name"),
        .uid = json_text_or_empty(metadata, "uid"),
    };
}

struct object_key object_key(const char *namespace, const char *name)
{
    struct object_key key;

    snprintf(key.text, sizeof(key.text), "%s/%s", namespace, name);
    return key;
}

static void forget(struct inventory *inventory, const char *key, json_object *last)
{
    char *namespace = xstrdup(key);
    char *slash = strchr(namespace, '/');
    struct entry *entry = strmap_remove(&inventory->entries, namespace);

    *slash = '\0';
    if (inventory->spec->deleted)
        inventory->spec->deleted(inventory->spec->context,
                                 &(struct object_ref){namespace, slash + 1, entry->text, last});
    free(entry);
    free(namespace);
}

static void remember(struct inventory *inventory, const char *key, const char *uid,
                     const char *version)
{
    struct entry *entry = xmalloc(sizeof(*entry) + strlen(uid) + strlen(version) + 2);

    entry->listing = inventory->listing;
    stpcpy(stpcpy(entry->text, uid) + 1, version);
    free(strmap_get(&inventory->entries, key));
    strmap_put(&inventory->entries, key, entry);
}

void inventory_take(struct inventory *inventory, json_object *object, bool deleted)
{
    struct object_ref ref = object_ref_of(object);
    const char *version = json_text_or_empty(object, "metadata.resourceVersion");
    struct object_key key = object_key(ref.namespace, ref.name);
    struct entry *entry = strmap_get(&inventory->entries, key.text);
    bool same = entry && text_equal(entry->text, ref.uid);

    if (entry && (deleted || !same))
        forget(inventory, key.text, same ? object : NULL);
    if (!deleted) {
        bool known = same && text_equal(entry->text + strlen(ref.uid) + 1, version);

        remember(inventory, key.text, ref.uid, version);
        if ((!known || inventory->replaying) && inventory->spec->changed)
            inventory->spec->changed(inventory->spec->context, object);
    }
}

void inventory_begin_list(struct inventory *inventory, bool replay)
{
    inventory->listing++;
    inventory->replaying |= replay;
}

void inventory_end_list(struct inventory *inventory)
{
    STRMAP_EACH (each, &inventory->entries) {
        if (((struct entry *)each.value)->listing != inventory->listing)
            forget(inventory, each.key, NULL);
    }
    inventory->replaying = false;
}

const char *inventory_uid(const struct inventory *inventory, const char *namespace,
                          const char *name)
{
    const struct entry *entry = strmap_get(&inventory->entries, object_key(namespace, name).text);

    return entry ? entry->text : NULL;
}

void inventory_clear(struct inventory *inventory)
{
    strmap_clear(&inventory->entries, free);
}
