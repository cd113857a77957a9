/* load.c - reads all stored use in one list, so that the checkpoint and the days agree. */
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "net/http_client.h"
#include "sched/usage.h"
#include "usage/state.h"

#define PAGE_ITEMS 20

/* How long scheduling waits for the next page, once the rest of the cluster has been read. */
#define PATIENCE_MS (30 * SECOND_MS)

/* The last leader's clock may have been ahead. Any later time would stop the count for too long. */
#define SKEW_MS (5 * MINUTE_MS)

void loading_clear(struct loading *loading)
{
    timer_stop(&loading->patience);
    usage_days_clear(&loading->archive);
    checkpoint_clear(&loading->checkpoint);
}

static void release_driver(struct usage_store *store)
{
    timer_stop(&store->loading.patience);
    if (store->loading.holds_driver)
        driver_release(store->link.driver);
    store->loading.holds_driver = false;
}

static void go_on_without(struct usage_store *store)
{
    if (!store->loading.holds_driver)
        return;
    log_warn("scheduling goes on without past use until that can be read");
    if (!store->status.problem)
        store->status.problem = xstrdup("past use has yet to be read");
    release_driver(store);
}

static void on_patience(void *context)
{
    struct usage_store *store = context;

    store->loading.waited += mirror_is_synced(store->link.mirror) ? SECOND_MS : 0;
    timer_after(&store->loading.patience, SECOND_MS);
    if (store->loading.waited >= PATIENCE_MS)
        go_on_without(store);
}

static bool read_checkpoint(struct usage_store *store, const char *text, struct error *err)
{
    struct checkpoint *checkpoint = &store->loading.checkpoint;

    if (checkpoint_read(checkpoint, text, err) &&
        (checkpoint->counted_to <= store_now(store) + SKEW_MS ||
         error_set(err, "its countedTo lies in the future")))
        return true;
    checkpoint_clear(checkpoint);
    return false;
}

static bool read_archived_day(struct usage_store *store, int64_t start, const char *text,
                              struct error *err)
{
    struct usage_day day = {.start = start, .is_archived = true};

    if (!usage_day_read(&day, text, err))
        return false;
    usage_days_take(&store->loading.archive, &day);
    return true;
}

static void read_configmap(struct usage_store *store, json_object *configmap)
{
    const char *name = json_text_or_empty(configmap, "metadata.name");
    const char *text = json_key_text(json_map(configmap, "data"), USAGE_KEY);
    int64_t day = text_starts_with(name, USAGE_CONFIGMAP "-")
                      ? date_parse(name + strlen(USAGE_CONFIGMAP "-"))
                      : -1;
    struct error err;
    bool ok = true;

    if (text_equal(name, USAGE_CONFIGMAP)) {
        store->version = xstrdup(json_text(configmap, "metadata.resourceVersion"));
        ok = read_checkpoint(store, text, &err);
    } else if (day >= 0) {
        ok = read_archived_day(store, day, text, &err);
    }
    if (!ok)
        store_set_aside(store, configmap, err.text);
}

/* With no checkpoint, today is counted from what the cluster still shows. */
static void start_afresh(struct usage_store *store)
{
    const struct usage_days *archive = &store->loading.archive;
    int64_t today = period_start(PERIOD_DAY, store_now(store));

    store->loading.checkpoint = (struct checkpoint){
        .since = archive->len ? MIN(archive->items[0].start, today) : today,
        .counted_to = today,
        .open_from = today,
    };
    store->has_news = true;
}

/* An archived day counts in place of the checkpoint's. */
static void take_days(struct usage_store *store, struct usage_days *days, struct past_use *past,
                      bool fades)
{
    VEC_EACH (day, days) {
        if (day->is_archived != (day->start < store->open_from))
            continue;
        VEC_EACH (row, &day->rows)
            past_use_recall_day(past, &row->of, day->start, row->gpu_ms, fades);
        usage_days_take(&store->days, day);
    }
}

/* The end of the last day that is stored. A checkpoint is older than that after a kill between two
 * writes, or if it comes from a backup. */
static int64_t archived_to(const struct usage_store *store)
{
    int64_t end = 0;

    VEC_EACH (day, &store->loading.archive) {
        if (day->start + DAY_MS <= store_now(store))
            end = MAX(end, day->start + DAY_MS);
    }
    return end;
}

static void finish(struct usage_store *store)
{
    struct checkpoint *checkpoint = &store->loading.checkpoint;
    bool is_afresh = !checkpoint->counted_to;

    if (is_afresh)
        start_afresh(store);
    store->open_from = MAX(checkpoint->open_from, archived_to(store));
    store->has_news |= store->open_from != checkpoint->open_from;
    store->status.since = checkpoint->since;
    store->status.stored_to = MAX(checkpoint->counted_to, store->open_from);
    store->status.is_loaded = true;

    struct past_use *past =
        sched_resume_use(driver_change(store->link.driver), store->status.stored_to);

    take_days(store, &store->loading.archive, past, is_afresh);
    take_days(store, &checkpoint->days, past, false);
    checkpoint_recall(checkpoint, past);
    loading_clear(&store->loading);
    store_succeed(store);
    release_driver(store);
    save_regularly(store);
}

static void read_page(struct usage_store *store, const char *token);

static void on_page(void *context, struct kube_reply *reply)
{
    struct usage_store *store = context;
    json_object *page = reply->ok ? kube_reply_json(reply) : NULL;
    const char *token = json_text(page, "metadata.continue");

    if (!json_map(page, "metadata")) {
        store_fail(store, "read", reply);
        if (reply->status == 403)
            go_on_without(store);
        return;
    }
    JSON_EACH (item, json_array(page, "items"))
        read_configmap(store, item.value);
    if (text_is_empty(token)) {
        finish(store);
        return;
    }
    store->loading.waited = 0;
    read_page(store, token);
}

static void read_page(struct usage_store *store, const char *token)
{
    const struct kube_request request = {
        .once = true, .done = on_page, .context = store, .owner = &store->calls};
    char *escaped = http_escape(token);

    kube_send(store->link.client, &request, CONFIGMAPS_PATH "?limit=%d&continue=%s",
              store->namespace, PAGE_ITEMS, escaped);
    free(escaped);
}

static void read_all(void *context)
{
    struct usage_store *store = context;

    usage_days_clear(&store->loading.archive);
    checkpoint_clear(&store->loading.checkpoint);
    free(store->version);
    store->version = NULL;
    read_page(store, "");
}

void load_begin(struct usage_store *store)
{
    struct loop *loop = kube_client_loop(store->link.client);

    driver_hold(store->link.driver);
    store->loading.holds_driver = true;
    timer_init(&store->loading.patience, loop, on_patience, store);
    timer_after(&store->loading.patience, SECOND_MS);
    timer_init(&store->timer, loop, read_all, store);
    read_all(store);
}
