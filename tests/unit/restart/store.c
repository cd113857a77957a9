#include "tests/unit/restart/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/duration.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"

#define HEARTBEAT_MS (10 * SECOND_MS)

void (*store_observer)(json_object *object);
char store_last_event[1024];
int64_t store_last_grace;
int (*store_refusal)(const char *method, const struct store_target *target);

static struct strmap collections;
static int64_t version;

static void object_free(void *object)
{
    json_free(object);
}

static void collection_free(void *objects)
{
    strmap_clear(objects, object_free);
    free(objects);
}

void store_clear(void)
{
    strmap_clear(&collections, collection_free);
    version = 1;
}

int64_t store_version(void)
{
    return version;
}

struct strmap *store_all(const char *plural)
{
    if (!strmap_get(&collections, plural))
        strmap_put(&collections, plural, xcalloc(1, sizeof(struct strmap)));
    return strmap_get(&collections, plural);
}

json_object *store_get(const char *plural, const char *name)
{
    return strmap_get(store_all(plural), name);
}

static bool may_go(json_object *object)
{
    return json_int(object, "metadata.deletionGracePeriodSeconds", 1) == 0 &&
           !json_len(json_at(object, "metadata.finalizers"));
}

static void commit(const char *plural, json_object *object)
{
    json_set_textf(object, "metadata.resourceVersion", "%" PRId64, ++version);
    wire_publish(plural, may_go(object) ? "DELETED" : "MODIFIED", object);
    if (store_observer)
        store_observer(object);
    if (may_go(object))
        json_free(strmap_remove(store_all(plural), json_text(object, "metadata.name")));
}

void store_create(const char *plural, json_object *object)
{
    json_set_textf(object, "metadata.uid", "%s-%" PRId64, json_text(object, "metadata.name"),
                   version);
    json_set_text(object, "metadata.creationTimestamp", timestamp_format(wire.now).text);
    json_set_int(object, "metadata.generation", 1);
    if (!text_equal(plural, "nodes") && !text_equal(plural, "priorityclasses") &&
        !json_text(object, "metadata.namespace"))
        json_set_text(object, "metadata.namespace", "ns");
    if (text_equal(plural, "pods"))
        json_set_text(object, "status.phase", "Pending");
    strmap_put(store_all(plural), json_text(object, "metadata.name"), object);
    commit(plural, object);
}

static void merge_list(json_object *list, json_object *items, const char *key)
{
    JSON_EACH (item, items) {
        for (size_t i = json_len(list); i-- > 0;) {
            if (json_text_is(json_item(list, i), key, json_text(item.value, key)))
                json_object_array_del_idx(list, i, 1);
        }
        if (!json_key(item.value, "$patch"))
            json_push(list, json_copy(item.value));
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the patch
static void merge(json_object *target, json_object *patch)
{
    JSON_EACH_KEY (each, patch) {
        if (text_starts_with(each.key, "$deleteFromPrimitiveList/")) {
            json_remove(target, strchr(each.key, '/') + 1);
        } else if (!each.value) {
            json_object_object_del(target, each.key);
        } else if (text_equal(each.key, "conditions") || text_equal(each.key, "schedulingGates")) {
            merge_list(json_ensure_array(target, each.key), each.value,
                       each.key[0] == 'c' ? "type" : "name");
        } else if (json_map(each.value, "")) {
            if (!json_map(json_key(target, each.key), ""))
                json_set_key(target, each.key, json_object_new_object());
            merge(json_key(target, each.key), each.value);
        } else {
            json_set_key(target, each.key, json_copy(each.value));
        }
    }
}

static void commit_edit(const char *plural, json_object *object, uint64_t old_spec)
{
    if (json_fingerprint(0, json_at(object, "spec")) != old_spec)
        json_set_int(object, "metadata.generation", json_int(object, "metadata.generation", 0) + 1);
    commit(plural, object);
}

void store_change(const char *plural, json_object *object, json_object *patch)
{
    uint64_t old_spec = json_fingerprint(0, json_at(object, "spec"));

    merge(object, patch);
    json_free(patch);
    commit_edit(plural, object, old_spec);
}

void store_delete(const char *plural, json_object *object, bool at_once)
{
    bool is_live = json_text_is(object, "status.phase", "Pending") ||
                   json_text_is(object, "status.phase", "Running");

    at_once |= !is_live || !json_text(object, "spec.nodeName");
    if (!object_is_deleting(object))
        json_set_text(object, "metadata.deletionTimestamp", timestamp_format(wire.now).text);
    json_set_int(object, "metadata.deletionGracePeriodSeconds", at_once ? 0 : 30);
    commit(plural, object);
}

struct store_target store_target(const char *path)
{
    struct store_target target = {0};
    const char *spaced = strstr(path, "/namespaces/");
    int slashes = text_starts_with(path, "/apis/") ? 4 : 3;

    for (slashes += spaced ? 2 : 0; slashes > 0; slashes--)
        path = strchr(path, '/') + 1;
    sscanf(path, "%63[^/?]/%127[^/?]", target.plural, target.name);
    return target;
}

/* Returns whether its tests held. No key in a path has a dot. */
static bool apply_steps(const char *plural, json_object *object, json_object *steps)
{
    uint64_t old_spec = json_fingerprint(0, json_at(object, "spec"));

    JSON_EACH (step, steps) {
        struct buffer path = {0};
        json_object *value = json_at(step.value, "value");

        for (const char *at = json_text(step.value, "path") + 1; *at; at += *at == '~' ? 2 : 1)
            buffer_append(&path, *at == '/' ? "." : *at == '~' ? "/" : at, 1);

        bool holds = !json_text_is(step.value, "op", "test") ||
                     json_object_equal(json_at(object, path.data), value);

        if (!json_text_is(step.value, "op", "test"))
            json_set(object, path.data, json_copy(value));
        buffer_clear(&path);
        if (!holds)
            return false;
    }
    commit_edit(plural, object, old_spec);
    return true;
}

static json_object *failure(int *status, int code, const char *reason)
{
    *status = code;
    return JSON_OF("kind", "Status", "reason", reason, "message", reason);
}

static json_object *list_of(const char *plural)
{
    json_object *list = JSON_OF("kind", "List");
    json_object *items = json_ensure_array(list, "items");

    json_set_textf(list, "metadata.resourceVersion", "%" PRId64, version);
    STORE_EACH (object, plural)
        json_push(items, json_hold(object));
    return list;
}

/* A kubelet renews it until its node dies. */
static json_object *lease_of(const char *name)
{
    int64_t alive_at =
        timestamp_parse(annotation_of(store_get("nodes", name), "died-at"), wire.now);

    return JSON_OF("spec.renewTime", timestamp_format(alive_at / HEARTBEAT_MS * HEARTBEAT_MS).text);
}

static bool has_other(json_object *body, const char *path, json_object *object,
                      const char *own_path)
{
    return json_text(body, path) && !json_text_is(object, own_path, json_text(body, path));
}

static json_object *serve_write(const char *method, const char *plural, json_object *object,
                                json_object *body, int *status)
{
    if (has_other(body, "metadata.uid", object, "metadata.uid") ||
        has_other(body, "preconditions.uid", object, "metadata.uid") ||
        has_other(body, "metadata.resourceVersion", object, "metadata.resourceVersion"))
        return failure(status, 409, "Conflict");
    json_hold(object);
    if (text_equal(method, "DELETE")) {
        int64_t grace = json_int(body, "gracePeriodSeconds", -1);

        store_last_grace = text_equal(plural, "pods") ? grace : store_last_grace;
        store_delete(plural, object, grace == 0);
    } else if (!json_array(body, "")) {
        if (text_equal(method, "PUT") && json_map(body, "data"))
            json_remove(object, "data");
        store_change(plural, object, json_hold(body));
    } else if (!apply_steps(plural, object, body)) {
        json_free(object);
        return failure(status, 422, "Invalid");
    }
    return object;
}

json_object *store_serve(const char *method, const char *path, json_object *body, int *status)
{
    const struct store_target target = store_target(path);
    json_object *object = store_get(target.plural, target.name);
    int refusal = store_refusal ? store_refusal(method, &target) : 0;

    if (refusal)
        return failure(status, refusal, "Refused");
    *status = 200;
    if (text_equal(method, "GET") && !target.name[0])
        return list_of(target.plural);
    if (text_equal(target.plural, "events"))
        snprintf(store_last_event, sizeof(store_last_event), "%s",
                 json_text_or_empty(body, "message"));
    if (strstr(path, "dryRun") || text_equal(target.plural, "events"))
        return json_hold(body);
    if (text_equal(target.plural, "leases"))
        return lease_of(target.name);
    if (text_ends_with(path, "/eviction"))
        return object ? serve_write("DELETE", target.plural, object,
                                    json_map(body, "deleteOptions"), status)
                      : failure(status, 404, "NotFound");
    if (text_equal(method, "POST")) {
        if (store_get(target.plural, json_text(body, "metadata.name")))
            return failure(status, 409, "AlreadyExists");
        store_create(target.plural, json_hold(body));
        return json_hold(body);
    }
    if (!object)
        return failure(status, 404, "NotFound");
    return text_equal(method, "GET") ? json_hold(object)
                                     : serve_write(method, target.plural, object, body, status);
}
