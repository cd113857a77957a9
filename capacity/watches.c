#include "capacity/watches.h"

#include "base/duration.h"
#include "capacity/placeholders.h"
#include "capacity/stand_in.h"

/* Without a list, a request from before a restart is unknown, and its nodes would be asked for
 * again. But a list that is forbidden must not stop placeholders for ever. */
#define LISTS_AWAITED_MS (30 * SECOND_MS)

struct item_watch {
    struct orders *orders;
    enum item_kind kind;
    struct informer *informer; /* NULL for placeholders */
};

struct watches {
    struct orders *orders;
    int64_t created_at;
    struct item_watch items[ITEM_KIND_COUNT];
    struct informer *events;
};

static void item_changed(void *context, json_object *object)
{
    const struct item_watch *watch = context;

    orders_see(watch->orders, watch->kind, object);
}

static void item_deleted(void *context, const struct object_ref *ref)
{
    const struct item_watch *watch = context;

    orders_see_deletion(watch->orders, watch->kind, ref);
}

static void event_changed(void *orders, json_object *event)
{
    placeholders_see_event(orders, event);
}

static void watch_items(struct item_watch *watch, struct orders *orders, enum item_kind kind)
{
    char *path = kind == ITEM_CLAIM_TEMPLATE
                     ? xasprintf("%s/namespaces/%s/%s", item_prefix(kind), orders->namespace,
                                 item_plural(kind))
                     : xasprintf("%s/%s", item_prefix(kind), item_plural(kind));
    const struct informer_spec spec = {
        .path = path,
        .label_selector = SCALE_UP_LABEL,
        .optional = true,
        .changed = item_changed,
        .deleted = item_deleted,
        .context = watch,
    };

    *watch = (struct item_watch){orders, kind, informer_create(orders->link.client, &spec)};
    free(path);
}

struct watches *watches_create(struct orders *orders)
{
    struct watches *watches = xcalloc(1, sizeof(*watches));

    watches->orders = orders;
    watches->created_at = loop_now(orders->timer.loop);
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        if (kind != ITEM_PLACEHOLDER)
            watch_items(&watches->items[kind], orders, kind);
    }
    return watches;
}

void watches_follow_events(struct watches *watches)
{
    if (!watches || watches->events)
        return;

    struct orders *orders = watches->orders;
    char *path = xasprintf("/api/v1/namespaces/%s/events", orders->namespace);

    watches->events = informer_create(
        orders->link.client, &(struct informer_spec){.path = path,
                                                     .field_selector = "involvedObject.kind=Pod",
                                                     .changed = event_changed,
                                                     .context = orders});
    free(path);
}

void watches_destroy(struct watches *watches)
{
    if (!watches)
        return;
    for (size_t i = 0; i < ITEM_KIND_COUNT; i++)
        informer_destroy(watches->items[i].informer);
    informer_destroy(watches->events);
    free(watches);
}

static bool is_given_up(const struct watches *watches, const struct informer *informer)
{
    return informer_problem(informer) &&
           loop_now(watches->orders->timer.loop) >= watches->created_at + LISTS_AWAITED_MS;
}

bool watches_are_ready(const struct watches *watches)
{
    for (size_t i = 0; watches && i < ITEM_KIND_COUNT; i++) {
        const struct informer *informer = watches->items[i].informer;

        if (informer && !informer_is_synced(informer) && !is_given_up(watches, informer))
            return false;
    }
    return true;
}

bool watches_serve_requests(const struct watches *watches)
{
    const struct informer *requests = watches ? watches->items[ITEM_REQUEST].informer : NULL;

    return requests && informer_is_synced(requests) && informer_is_served(requests) &&
           informer_is_synced(watches->items[ITEM_POD_TEMPLATE].informer);
}
