/* store.c - the store's life, the totals in memory, and what it tells people. */
#include "base/log.h"
#include "kube/driver.h"
#include "kube/recorder.h"
#include "net/backoff.h"
#include "sched/usage.h"
#include "usage/state.h"

#define RETRY_FIRST_MS (2 * SECOND_MS)

int64_t store_now(const struct usage_store *store)
{
    return loop_now(kube_client_loop(store->link.client));
}

static void warn(const struct usage_store *store, const char *reason, const char *text)
{
    const struct event event = {.api_version = "v1",
                                .kind = "ConfigMap",
                                .object = {store->namespace, USAGE_CONFIGMAP, "", NULL},
                                .warning = true,
                                .reason = reason};

    log_warn("%s", text);
    recorder_emit(store->link.recorder, &event, "%s", text);
}

void store_fail(struct usage_store *store, const char *verb, const struct kube_reply *reply)
{
    /* The first requests after an outage must not find past use still unread. */
    int64_t most = store->loading.holds_driver ? RETRY_FIRST_MS : MINUTE_MS;

    timer_after(&store->timer, backoff_delay(store->failures++, RETRY_FIRST_MS, most));
    /* The client reports an unreachable server itself, and one fault may pass. */
    if (!reply->status || (store->failures == 1 && kube_reply_is_transient(reply)))
        return;

    char *text = xasprintf("cannot %s past use in the ConfigMap %s/" USAGE_CONFIGMAP ": %s", verb,
                           store->namespace, reply->message);

    if (!store->status.problem)
        warn(store, "UsageNotStored", text);
    free((char *)store->status.problem);
    store->status.problem = text;
}

void store_succeed(struct usage_store *store)
{
    free((char *)store->status.problem);
    store->status.problem = NULL;
    store->failures = 0;
}

char *set_aside_name(json_object *configmap)
{
    return xasprintf("%s-damaged-%s", json_text_or_empty(configmap, "metadata.name"),
                     json_text_or_empty(configmap, "metadata.resourceVersion"));
}

void store_set_aside(struct usage_store *store, json_object *configmap, const char *why)
{
    char *copy = set_aside_name(configmap);
    char *text =
        xasprintf("the ConfigMap %s/%s is left out of past use, and set aside as %s: %s",
                  store->namespace, json_text_or_empty(configmap, "metadata.name"), copy, why);

    if (!names_has(&store->status.damaged, text)) {
        names_add(&store->status.damaged, text);
        json_push(store->saving.damaged, json_hold(configmap));
        warn(store, "UsageDamaged", text);
    }
    free(text);
    free(copy);
}

/* A day that is closed stays as it is, so late news goes to the first that is open. */
static void add_use(void *context, const struct use_key *key, int64_t day, double gpu_ms,
                    double lost_ms)
{
    struct usage_store *store = context;

    usage_day_add(usage_days_get(&store->days, MAX(day, store->open_from)), key, gpu_ms, lost_ms);
    store->has_news = true;
}

struct usage_store *usage_store_create(const struct cluster_link *link, const char *namespace)
{
    struct usage_store *store = xcalloc(1, sizeof(*store));
    struct sched *sched = driver_sched(link->driver);

    store->link = *link;
    store->namespace = xstrdup(namespace);
    store->saving.damaged = json_object_new_array();
    sched_await_use(sched);
    sched_report_use(sched, add_use, store);
    load_begin(store);
    return store;
}

void usage_store_destroy(struct usage_store *store)
{
    if (!store)
        return;
    sched_report_use(driver_sched(store->link.driver), NULL, NULL);
    kube_calls_cancel(&store->calls);
    timer_stop(&store->timer);
    loading_clear(&store->loading);
    saving_clear(&store->saving);
    store_succeed(store);
    names_clear(&store->status.damaged);
    usage_days_clear(&store->days);
    free(store->version);
    free(store->namespace);
    free(store);
}

const struct usage_status *usage_store_status(const struct usage_store *store)
{
    return &store->status;
}

const struct usage_days *usage_store_days(struct usage_store *store)
{
    sched_flush_use(driver_sched(store->link.driver), store_now(store));
    return &store->days;
}
