/* save.c - a round of writes, one at a time: copies of damaged data, days that have closed, the
 * checkpoint, and the deletion of days that are too old. Only the checkpoint commits anything, and
 * it names the version that it replaces. */
#include "base/error.h"
#include "base/text.h"
#include "kube/driver.h"
#include "sched/usage.h"
#include "sched/view.h"
#include "usage/state.h"

#define SAVE_EVERY_MS MINUTE_MS

/* A day stays open for so long after its end, for news that comes late. */
#define CLOSE_AFTER_MS (10 * MINUTE_MS)

static void write_next(struct usage_store *store);

void saving_clear(struct saving *saving)
{
    free(saving->text);
    json_free(saving->damaged);
    VEC_CLEAR(&saving->expired);
}

/* `name` is "" for the collection. */
static void send_request(struct usage_store *store, enum kube_method method, const char *name,
                         json_object *body, kube_callback *done)
{
    const struct kube_request request = {.method = method,
                                         .priority = KUBE_PRIORITY_STATUS,
                                         .body = body,
                                         .once = true,
                                         .done = done,
                                         .context = store,
                                         .owner = &store->calls};

    kube_send(store->link.client, &request, CONFIGMAPS_PATH "%s%s", store->namespace,
              *name ? "/" : "", name);
}

static json_object *configmap_of(const char *name, const char *role, const char *text)
{
    json_object *body = JSON_OF("apiVersion", "v1", "kind", "ConfigMap", "metadata.name", name);

    json_set_key_text(json_ensure_map(body, "metadata.labels"), USAGE_LABEL, role);
    if (text) {
        json_set_key_text(json_ensure_map(body, "data"), USAGE_KEY, text);
        json_set(body, "binaryData", NULL);
    }
    return body;
}

static void end_round(struct usage_store *store)
{
    free(store->saving.text);
    store->saving.text = NULL;
    store->saving.is_under_way = false;
}

/* Returns whether the round goes on. The next one takes a new cut. */
static bool check(struct usage_store *store, const struct kube_reply *reply, bool is_fine)
{
    if (reply->ok || is_fine)
        return true;
    end_round(store);
    store->has_news = true;
    store_fail(store, "write", reply);
    return false;
}

/* ---- Damaged data ---- */

static void on_copied(void *context, struct kube_reply *reply)
{
    struct usage_store *store = context;

    if (!check(store, reply, text_equal(reply->reason, "AlreadyExists")))
        return;
    json_object_array_del_idx(store->saving.damaged, 0, 1);
    write_next(store);
}

static void copy_damaged(struct usage_store *store, json_object *configmap)
{
    char *name = set_aside_name(configmap);
    json_object *body = configmap_of(name, "damaged", NULL);

    json_set(body, "data", json_hold(json_map(configmap, "data")));
    json_set(body, "binaryData", json_hold(json_map(configmap, "binaryData")));
    send_request(store, KUBE_POST, "", body, on_copied);
    free(name);
}

/* ---- Closed days ---- */

static struct usage_day *day_to_archive(const struct usage_store *store)
{
    VEC_EACH (day, &store->days) {
        if (day->start < store->open_from && !day->is_archived)
            return day;
    }
    return NULL;
}

static char *day_name(int64_t start)
{
    return xasprintf(USAGE_CONFIGMAP "-%s", date_format(start).text);
}

static void send_day(struct usage_store *store, enum kube_method method, kube_callback *done)
{
    struct usage_day *day = day_to_archive(store);
    char *name = day_name(day->start);
    char *text = usage_day_write(day);

    send_request(store, method, method == KUBE_POST ? "" : name, configmap_of(name, "day", text),
                 done);
    free(text);
    free(name);
}

static void on_day_stored(void *context, struct kube_reply *reply)
{
    if (!check(context, reply, false))
        return;
    day_to_archive(context)->is_archived = true;
    write_next(context);
}

/* One that is there already is damaged and has been copied, or is of a write that seemed to fail.
 */
static void on_day_created(void *context, struct kube_reply *reply)
{
    if (text_equal(reply->reason, "AlreadyExists"))
        send_day(context, KUBE_MERGE_PATCH, on_day_stored);
    else
        on_day_stored(context, reply);
}

/* ---- The checkpoint ---- */

static void note_version(struct usage_store *store, json_object *configmap)
{
    free(store->version);
    store->version = xstrdup(json_text(configmap, "metadata.resourceVersion"));
}

/* A write whose reply was lost, or a late one of the last leader, holds nothing that this process
 * lacks. Anything else is somebody's data. */
static void review_found(struct usage_store *store, json_object *configmap)
{
    struct checkpoint found = {0};
    struct error err;

    if (!checkpoint_read(&found, json_key_text(json_map(configmap, "data"), USAGE_KEY), &err))
        store_set_aside(store, configmap, err.text);
    else if (found.since != store->status.since || found.counted_to < store->status.stored_to)
        store_set_aside(store, configmap, "it was replaced while muster was running");
    checkpoint_clear(&found);
}

static void on_reread(void *context, struct kube_reply *reply)
{
    struct usage_store *store = context;

    if (!check(store, reply, reply->status == 404))
        return;
    note_version(store, reply->ok ? kube_reply_json(reply) : NULL);
    if (reply->ok)
        review_found(store, kube_reply_json(reply));
    write_next(store);
}

static void on_namespace_created(void *context, struct kube_reply *reply)
{
    if (check(context, reply, reply->status == 409))
        write_next(context);
}

/* On a bare control plane nothing else may have made it. */
static void create_namespace(struct usage_store *store)
{
    const struct kube_request request = {
        .method = KUBE_POST,
        .body = JSON_OF("apiVersion", "v1", "kind", "Namespace", "metadata.name", store->namespace),
        .done = on_namespace_created,
        .context = store,
        .owner = &store->calls,
    };

    kube_send(store->link.client, &request, "/api/v1/namespaces");
}

static void on_checkpoint_stored(void *context, struct kube_reply *reply)
{
    struct usage_store *store = context;
    struct saving *saving = &store->saving;

    if ((reply->status == 409 || reply->status == 404) && !saving->has_reread) {
        saving->has_reread = true;
        if (reply->status == 404 && !store->version)
            create_namespace(store);
        else
            send_request(store, KUBE_GET, USAGE_CONFIGMAP, NULL, on_reread);
        return;
    }
    if (!check(store, reply, false))
        return;
    note_version(store, kube_reply_json(reply));
    store->status.stored_to = saving->cut;
    sched_use_stored(driver_sched(store->link.driver), saving->cut);
    free(saving->text);
    saving->text = NULL;
    write_next(store);
}

static void send_checkpoint(struct usage_store *store)
{
    json_object *body = configmap_of(USAGE_CONFIGMAP, "checkpoint", store->saving.text);

    if (store->version)
        json_set_text(body, "metadata.resourceVersion", store->version);
    send_request(store, store->version ? KUBE_MERGE_PATCH : KUBE_POST,
                 store->version ? USAGE_CONFIGMAP : "", body, on_checkpoint_stored);
}

/* ---- Days that are too old ---- */

static void on_day_deleted(void *context, struct kube_reply *reply)
{
    struct usage_store *store = context;

    if (!check(store, reply, reply->status == 404))
        return;
    store->saving.expired.len--;
    write_next(store);
}

static void delete_day(struct usage_store *store)
{
    char *name = day_name(VEC_LAST(&store->saving.expired));

    send_request(store, KUBE_DELETE, name, NULL, on_day_deleted);
    free(name);
}

static void expire_days(struct usage_store *store, int64_t now)
{
    int64_t oldest = period_start(PERIOD_DAY, now) - PAST_DAYS_MAX * DAY_MS;

    while (store->days.len && store->days.items[0].start < oldest) {
        VEC_PUSH(&store->saving.expired, store->days.items[0].start);
        usage_day_clear(&store->days.items[0]);
        VEC_REMOVE(&store->days, 0);
    }
}

/* ---- Rounds ---- */

static void write_next(struct usage_store *store)
{
    struct saving *saving = &store->saving;

    if (json_len(saving->damaged)) {
        copy_damaged(store, json_item(saving->damaged, 0));
    } else if (day_to_archive(store)) {
        send_day(store, KUBE_POST, on_day_created);
    } else if (saving->text) {
        send_checkpoint(store);
    } else if (saving->expired.len) {
        delete_day(store);
    } else {
        end_round(store);
        store_succeed(store);
        timer_after(&store->timer, SAVE_EVERY_MS);
    }
}

static void take_checkpoint(struct usage_store *store)
{
    struct sched *sched = driver_sched(store->link.driver);
    int64_t cut = sched_cut_use(sched, store_now(store));

    store->open_from = MAX(store->open_from, period_start(PERIOD_DAY, cut - CLOSE_AFTER_MS));
    expire_days(store, cut);
    if (!store->has_news && !day_to_archive(store))
        return;

    const struct checkpoint times = {
        .since = store->status.since, .counted_to = cut, .open_from = store->open_from};

    store->saving.cut = cut;
    store->saving.text = checkpoint_write(&times, &store->days, &sched_tree(sched)->past);
    store->has_news = false;
}

static void begin_round(void *context)
{
    struct usage_store *store = context;

    if (kube_client_write_refusal(store->link.client)) {
        timer_after(&store->timer, SAVE_EVERY_MS);
        return;
    }
    store->saving.is_under_way = true;
    store->saving.has_reread = false;
    take_checkpoint(store);
    write_next(store);
}

/* A process that never lasts a minute must still get to write. */
static void begin_first_round(void *context)
{
    struct usage_store *store = context;

    if (!driver_is_deciding(store->link.driver)) {
        timer_after(&store->timer, SECOND_MS / 10);
        return;
    }
    timer_init(&store->timer, kube_client_loop(store->link.client), begin_round, store);
    begin_round(store);
}

void save_regularly(struct usage_store *store)
{
    bool has_damage = json_len(store->saving.damaged) > 0;

    timer_init(&store->timer, kube_client_loop(store->link.client), begin_first_round, store);
    timer_at(&store->timer, has_damage ? 0 : store->status.stored_to + SAVE_EVERY_MS);
}

void usage_store_save_now(struct usage_store *store)
{
    if (!store->status.is_loaded || store->saving.is_under_way)
        return;
    timer_stop(&store->timer);
    begin_round(store);
}
