/* shapes.c - the dry runs, and when each is repeated. */
#include "workload/shapes.h"

#include <gnutls/crypto.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/mirror/mirror.h"
#include "net/backoff.h"
#include "net/loop.h"

#define DRY_RUNS_AT_ONCE 8 /* leaves most connections to pods and bindings */
#define SHAPE_LIFETIME (5 * MINUTE_MS)
#define RETRY_FIRST_MS 500
#define RETRY_MOST_MS (10 * SECOND_MS)
#define REPEAT_GAP_MS 100 /* between dry runs that nobody waits for */
#define KEY_BYTES 16

struct shape_entry {
    struct shape_cache *cache;
    const char *key; /* the map's copy */
    const char *namespace;
    struct role_shape result;
    struct list uses;
    struct link link; /* in `wanted` or `repeats` while a dry run waits to be sent */
    struct timer expiry;
    int64_t sent_at; /* 0 unless a dry run is under way; -1 if its answer will be out of date */
    int failures;
    bool outdated; /* something changed after the last dry run was sent */
    bool mounts_claims;
};

struct shape_cache {
    struct kube_client *kube;
    struct loop *loop;
    const struct mirror *mirror;
    struct informer *limit_ranges;
    struct strmap entries;
    struct list wanted;
    struct list repeats;
    struct list listeners;
    struct timer repeat_timer;
    struct kube_calls calls;
};

static void send_wanted(struct shape_cache *cache);

static void entry_free(void *value)
{
    struct shape_entry *entry = value;

    list_remove(&entry->link);
    timer_stop(&entry->expiry);
    shape_release(entry->result.shape);
    ATOMS_RELEASE(entry->result.problem, entry->namespace);
    free(entry);
}

static void entry_remove(struct shape_entry *entry)
{
    entry_free(strmap_remove(&entry->cache->entries, entry->key));
}

static void ask(struct shape_entry *entry)
{
    if (entry->sent_at)
        return;
    list_append(&entry->cache->wanted, &entry->link);
    send_wanted(entry->cache);
}

static void repeat_one(void *context)
{
    struct shape_cache *cache = context;

    if (!cache->repeats.first)
        return;
    timer_after(&cache->repeat_timer, REPEAT_GAP_MS);
    ask(LIST_ITEM(cache->repeats.first, struct shape_entry, link));
}

static void entry_expired(void *context)
{
    struct shape_entry *entry = context;
    struct shape_cache *cache = entry->cache;

    if (entry->uses.len == 0) {
        entry_remove(entry);
    } else if (!entry->link.list) {
        list_append(&cache->repeats, &entry->link);
        if (!timer_is_running(&cache->repeat_timer))
            timer_after(&cache->repeat_timer, 0);
    }
}

/* Takes the shape and the priority from a probe or from the reply to one. */
static void learn(struct shape_entry *entry, json_object *pod, enum shape_state state,
                  const char *problem)
{
    const struct mirror *mirror = entry->cache->mirror;
    struct role_shape *result = &entry->result;
    struct error err = {0};
    const struct pod_shape *shape = mirror_shape(mirror, pod, entry->namespace, &err);
    bool passed = state == SHAPE_KNOWN || state == SHAPE_GUESSED;
    const struct priority_class *class =
        mirror_priority_class(mirror, json_text(pod, "spec.priorityClassName"));

    if (passed && !shape) {
        state = SHAPE_INVALID;
        problem = err.text;
    } else if (passed && !mirror_has_claims(mirror, shape, &err)) {
        /* The API server accepts such a pod, but it would never be scheduled. */
        state = SHAPE_REFUSED;
        problem = err.text;
    }
    shape_release(result->shape);
    result->shape = shape;
    result->state = state;
    result->is_transient = false;
    result->priority = class ? class->value : 0;
    result->never_preempts = class && class->never_preempts;
    atom_replace(&result->problem, problem);
}

/* The server's message names the probe, which means nothing to the user and differs each time. */
static const char *cause_of(const struct kube_reply *reply)
{
    static const char *const marks[] = {"\" is forbidden: ", "\" is invalid: "};

    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const char *mark = strstr(reply->message, marks[i]);

        if (mark)
            return mark + strlen(marks[i]);
    }
    return reply->message;
}

static json_object *probe_of(const struct shape_entry *entry)
{
    const struct shape_use *use = LIST_ITEM(entry->uses.first, struct shape_use, link);

    return use->client->build_probe(use);
}

static void take_refusal(struct shape_entry *entry, const struct kube_reply *reply)
{
    bool over_quota = reply->status == 403 && strstr(reply->message, "exceeded quota");
    bool invalid = reply->status == 400 || reply->status == 422;
    enum shape_state state = invalid ? SHAPE_INVALID : SHAPE_REFUSED;

    /* Neither a full quota nor a busy server says anything against a known shape. */
    if (entry->result.state == SHAPE_KNOWN && !entry->outdated &&
        (over_quota || kube_reply_is_transient(reply)))
        return;

    json_object *probe = probe_of(entry);
    learn(entry, probe, over_quota ? SHAPE_GUESSED : state, cause_of(reply));
    entry->result.is_transient = kube_reply_is_transient(reply);
    json_free(probe);
}

static void take_answer(struct shape_entry *entry, struct kube_reply *reply)
{
    struct role_shape *result = &entry->result;
    struct role_shape before = *result;

    shape_hold(before.shape);
    atom_hold(before.problem);
    if (reply->ok && kube_reply_json(reply))
        learn(entry, kube_reply_json(reply), SHAPE_KNOWN, NULL);
    else
        take_refusal(entry, reply);

    bool changed = result->state != before.state || result->shape != before.shape ||
                   result->problem != before.problem || result->priority != before.priority;
    LIST_EACH (use, &entry->uses, struct shape_use, link)
        use->client->answered(use, changed);
    LIST_EACH (listener, &entry->cache->listeners, struct shape_listener, link)
        task_schedule(&listener->task);
    shape_release(before.shape);
    atom_release(before.problem);
}

static void dry_run_done(void *context, struct kube_reply *reply)
{
    struct shape_entry *entry = context;
    struct shape_cache *cache = entry->cache;
    bool overtaken = entry->sent_at < 0;

    entry->result.asked_at = entry->sent_at;
    entry->sent_at = 0;
    if (entry->uses.len == 0) {
        entry_remove(entry);
    } else if (overtaken) {
        ask(entry);
    } else {
        take_answer(entry, reply);
        entry->outdated = false;
        entry->failures = entry->result.state == SHAPE_KNOWN ? 0 : entry->failures + 1;
        timer_after(&entry->expiry, entry->failures ? backoff_delay(entry->failures - 1,
                                                                    RETRY_FIRST_MS, RETRY_MOST_MS)
                                                    : SHAPE_LIFETIME);
    }
    send_wanted(cache);
}

static void send_wanted(struct shape_cache *cache)
{
    while (cache->wanted.first && kube_calls_pending(&cache->calls) < DRY_RUNS_AT_ONCE) {
        struct shape_entry *entry = LIST_ITEM(cache->wanted.first, struct shape_entry, link);

        list_remove(&entry->link);
        if (entry->uses.len == 0) {
            entry_remove(entry);
            continue;
        }
        timer_stop(&entry->expiry);
        entry->sent_at = loop_now(cache->loop);
        kube_send(cache->kube,
                  &(struct kube_request){.method = KUBE_POST,
                                         .body = probe_of(entry),
                                         .dry_run = true,
                                         .done = dry_run_done,
                                         .context = entry,
                                         .owner = &cache->calls},
                  "/api/v1/namespaces/%s/pods", entry->namespace);
    }
}

static void outdate(struct shape_entry *entry)
{
    entry->outdated = true;
    if (entry->sent_at)
        entry->sent_at = -1; /* its answer is dropped, and it is sent again */
    else
        list_append(&entry->cache->wanted, &entry->link);
}

/* With no `source`, any claim counts. */
static bool has_claim(const struct shape_entry *entry, const char *source)
{
    const struct pod_claims *claims = entry->result.shape ? entry->result.shape->claims : NULL;

    for (size_t i = 0; claims && i < claims->list.len; i++) {
        if (!source || text_equal(claims->list.items[i].source, source))
            return true;
    }
    return !source && entry->mounts_claims;
}

static void claims_changed(void *context, const char *namespace, const char *source)
{
    struct shape_cache *cache = context;

    STRMAP_EACH (each, &cache->entries) {
        struct shape_entry *entry = each.value;

        if ((!namespace || text_equal(entry->namespace, namespace)) && has_claim(entry, source))
            outdate(entry);
    }
    send_wanted(cache);
}

static void expire(struct shape_cache *cache, const char *namespace)
{
    STRMAP_EACH (each, &cache->entries) {
        if (text_equal(((struct shape_entry *)each.value)->namespace, namespace))
            outdate(each.value);
    }
    send_wanted(cache);
}

static void limit_range_changed(void *cache, json_object *object)
{
    expire(cache, object_ref_of(object).namespace);
}

static void limit_range_deleted(void *cache, const struct object_ref *ref)
{
    expire(cache, ref->namespace);
}

struct shape_cache *shape_cache_create(struct kube_client *kube, struct mirror *mirror)
{
    struct shape_cache *cache = xcalloc(1, sizeof(*cache));

    cache->kube = kube;
    cache->loop = kube_client_loop(kube);
    cache->mirror = mirror;
    mirror_listen(mirror,
                  &(struct mirror_listener){.claims_changed = claims_changed, .context = cache});
    timer_init(&cache->repeat_timer, cache->loop, repeat_one, cache);
    cache->limit_ranges = informer_create(kube, &(struct informer_spec){
                                                    .path = "/api/v1/limitranges",
                                                    .changed = limit_range_changed,
                                                    .deleted = limit_range_deleted,
                                                    .context = cache,
                                                });
    return cache;
}

void shape_cache_destroy(struct shape_cache *cache)
{
    if (!cache)
        return;
    kube_calls_cancel(&cache->calls);
    informer_destroy(cache->limit_ranges);
    timer_stop(&cache->repeat_timer);
    strmap_clear(&cache->entries, entry_free);
    free(cache);
}

static struct shape_entry *entry_add(struct shape_cache *cache, const char *key, json_object *probe)
{
    struct shape_entry *entry = xcalloc(1, sizeof(*entry));

    entry->cache = cache;
    entry->key = strmap_put(&cache->entries, key, entry);
    entry->namespace = atom_get(json_text(probe, "metadata.namespace"));
    entry->outdated = true;
    timer_init(&entry->expiry, cache->loop, entry_expired, entry);
    JSON_EACH (each, json_array(probe, "spec.volumes"))
        entry->mounts_claims |= json_at(each.value, "persistentVolumeClaim") != NULL;
    learn(entry, probe, SHAPE_ASKED, NULL);
    return entry;
}

static bool is_fresh(const struct shape_entry *entry)
{
    return entry->result.state == SHAPE_KNOWN && !entry->outdated &&
           loop_now(entry->cache->loop) < entry->result.asked_at + SHAPE_LIFETIME;
}

void shape_cache_use(struct shape_cache *cache, struct shape_use *use, json_object *probe)
{
    unsigned char digest[32] = {0};
    char key[2 * KEY_BYTES + 1];
    size_t len = 0;
    const char *text = json_dump(probe, &len);

    gnutls_hash_fast(GNUTLS_DIG_SHA256, text, len, digest);
    for (size_t i = 0; i < KEY_BYTES; i++)
        snprintf(key + 2 * i, 3, "%02x", digest[i]);

    struct shape_entry *entry = strmap_get(&cache->entries, key);
    if (entry && entry == use->entry)
        return;
    use->entry = entry ? entry : entry_add(cache, key, probe);
    list_append(&use->entry->uses, &use->link);
    if (!entry)
        ask(use->entry);
}

void shape_use_release(struct shape_use *use)
{
    list_remove(&use->link);
    use->entry = NULL;
}

const struct role_shape *shape_use_get(const struct shape_use *use)
{
    return use->entry ? &use->entry->result : NULL;
}

bool shape_use_is_ready(const struct shape_use *use, const char *role_name, struct error *why)
{
    const struct role_shape *shape = shape_use_get(use);

    if (shape->state == SHAPE_ASKED)
        return error_set(why, "its %s pods are being checked with the API server", role_name);
    return shape->state == SHAPE_KNOWN || shape->state == SHAPE_GUESSED ||
           error_set(why, "its %s pods cannot be created: %s", role_name, shape->problem);
}

static bool renew(struct shape_entry *entry, int64_t since)
{
    if (!entry->outdated && entry->result.asked_at >= since)
        return true;
    if (!entry->sent_at) {
        list_insert(&entry->cache->wanted, NULL, &entry->link);
        send_wanted(entry->cache);
    }
    return false;
}

static bool confirm(struct shape_entry *entry, int64_t since)
{
    return is_fresh(entry) || renew(entry, since);
}

void shape_use_doubt(const struct shape_use *use)
{
    struct shape_entry *entry = use->entry;

    if (loop_now(entry->cache->loop) < entry->result.asked_at + REPEAT_GAP_MS)
        return;
    outdate(entry);
    send_wanted(entry->cache);
}

void shape_uses_release(struct shape_uses uses)
{
    for (size_t i = 0; i < uses.len; i++)
        shape_use_release(&uses.items[i]);
}

bool shape_uses_are_awaited(struct shape_uses uses)
{
    for (size_t i = 0; i < uses.len; i++) {
        if (uses.items[i].entry && uses.items[i].entry->result.state == SHAPE_ASKED)
            return true;
    }
    return false;
}

bool shape_uses_confirm(struct shape_uses uses, int64_t since)
{
    bool confirmed = true;

    for (size_t i = 0; i < uses.len; i++)
        confirmed &= !uses.items[i].entry || confirm(uses.items[i].entry, since);
    return confirmed;
}

bool shape_uses_renew(struct shape_uses uses, int64_t since)
{
    bool are_new = true;

    for (size_t i = 0; i < uses.len; i++)
        are_new &= !uses.items[i].entry || renew(uses.items[i].entry, since);
    return are_new;
}

void shape_uses_set_priority(struct shape_uses uses, struct gang_spec *gang)
{
    bool found = false;

    for (size_t i = 0; i < uses.len; i++) {
        const struct role_shape *shape = shape_use_get(&uses.items[i]);

        if (shape && (!found || shape->priority > gang->priority)) {
            gang->priority = shape->priority;
            gang->never_preempts = shape->never_preempts;
            found = true;
        }
    }
}

void shape_cache_listen(struct shape_cache *cache, struct shape_listener *listener)
{
    list_append(&cache->listeners, &listener->link);
}

size_t shape_cache_pending(const struct shape_cache *cache)
{
    return cache->wanted.len + kube_calls_pending(&cache->calls);
}
