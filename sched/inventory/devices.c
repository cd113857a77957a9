/* devices.c - a change to a slice is a change to the nodes that reach it, and a change to a claim
 * one to the seats that use it. */
#include "sched/inventory/devices.h"

#include "cluster/devices/holder.h"
#include "gpu/claimed.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/inventory/node.h"

struct closed_nodes {
    struct node **items;
    size_t len;
    size_t cap;
};

static void open_again(struct sched *sched, struct closed_nodes *closed)
{
    VEC_EACH (node, closed)
        node_open_stock(sched, *node);
    VEC_CLEAR(closed);
}

/* Adds the slice and the rest of its pool, whose newest generation may change with it. */
static void list_with_pool(const struct device_store *store, struct slice *slice,
                           struct slices *list)
{
    const struct pool *pool = devices_pool_of(store, slice);

    if (slice)
        VEC_PUSH(list, slice);
    for (size_t i = 0; pool && i < pool->slices.len; i++)
        VEC_PUSH(list, pool->slices.items[i]);
}

static bool any_reaches(const struct slices *slices, const struct node *node)
{
    VEC_EACH (slice, slices) {
        if (slice_reaches(*slice, &node->spec))
            return true;
    }
    return false;
}

/* With no `slices`, all of them. */
static void close_among_all(struct sched *sched, const struct slices *slices,
                            struct closed_nodes *closed)
{
    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && (!slices || any_reaches(slices, *node))) {
            node_close_stock(sched, *node);
            VEC_PUSH(closed, *node);
        }
    }
}

static void close_reached(struct sched *sched, const struct slices *slices,
                          struct closed_nodes *closed)
{
    VEC_EACH (slice, slices) {
        if (!(*slice)->reach.node) {
            close_among_all(sched, slices, closed);
            return;
        }
    }
    VEC_EACH (slice, slices) {
        struct node *node = cluster_find_node(sched->cluster, (*slice)->reach.node);

        VEC_EACH (other, closed)
            node = *other == node ? NULL : node;
        if (node) {
            node_close_stock(sched, node);
            VEC_PUSH(closed, node);
        }
    }
}

void sched_put_slice(struct sched *sched, const char *name, struct slice *slice)
{
    struct device_store *store = &sched->cluster->devices;
    struct closed_nodes closed = {0};
    struct slices concerned = {0};

    if (slice)
        gpu_read_slice(slice);
    list_with_pool(store, strmap_get(&store->slices, name), &concerned);
    list_with_pool(store, slice, &concerned);
    close_reached(sched, &concerned, &closed);
    VEC_CLEAR(&concerned);
    devices_put_slice(store, name, slice);
    open_again(sched, &closed);
}

void sched_put_device_class(struct sched *sched, const char *name, struct device_class *class)
{
    struct closed_nodes closed = {0};

    close_among_all(sched, NULL, &closed);
    devices_put_class(&sched->cluster->devices, name, class);
    open_again(sched, &closed);
}

void sched_put_taint_rule(struct sched *sched, const char *name, struct taint_rule *rule)
{
    struct closed_nodes closed = {0};

    close_among_all(sched, NULL, &closed);
    devices_put_taint_rule(&sched->cluster->devices, name, rule);
    open_again(sched, &closed);
}

static bool uses(const struct booking *booking, const struct device_claim *claim)
{
    for (size_t i = 0; booking->holder && i < booking->holder->claims.len; i++) {
        if (booking->holder->claims.items[i] == claim)
            return true;
    }
    return false;
}

static void tie_to_pods(struct sched *sched, const struct device_claim *claim)
{
    VEC_EACH (uid, &claim->pods) {
        struct pod *pod = strmap_get(&sched->pods, *uid);

        if (!pod || !pod->seat.booking.node)
            continue;
        if (!uses(&pod->seat.booking, claim))
            holder_renew(sched->cluster, &pod->seat.booking);
        pod->awaits_volumes |= claim->awaits_binding && !pod->node;
    }
}

/* Either may be NULL. */
static bool have_same_devices(const struct device_claim *a, const struct device_claim *b)
{
    if (!a || !b || a->results.len != b->results.len || !a->pods.len != !b->pods.len ||
        a->has_other_consumer != b->has_other_consumer)
        return false;
    for (size_t i = 0; i < a->results.len; i++) {
        if (a->results.items[i].name != b->results.items[i].name ||
            a->results.items[i].pool != b->results.items[i].pool)
            return false;
    }
    return true;
}

void sched_put_device_claim(struct sched *sched, const char *name, struct device_claim *claim)
{
    struct cluster *cluster = sched->cluster;
    const struct device_claim *old = strmap_get(&cluster->devices.claims, name);
    const struct node *node = claim_node(cluster, old);
    bool is_news = !have_same_devices(old, claim);

    /* A pod's own claim comes and goes with its seat, which wakes whoever waits for that. */
    bool is_of_a_pod = (!old || old->entry) && (!claim || claim->entry);

    holders_put_claim(cluster, name, claim);
    if (claim && claim->is_allocated)
        tie_to_pods(sched, claim);
    if (!is_news)
        return;
    rooms_lose(&sched->rooms);
    if (node)
        note_room_freed(sched, node);
    else if (!is_of_a_pod)
        note_freed(sched);
}

static void wake_deferred(struct sched *sched, const struct node *node)
{
    SEATS_EACH (seat, node) {
        struct pod *pod = seat->of_pod ? CONTAINER_OF(seat, struct pod, seat) : NULL;

        if (pod && pod->awaits_its_turn) {
            notify_wake(sched, pod->uid, pod->space->name, pod->name);
        }
    }
}

static void follow_devices(struct sched *sched, struct seat *seat)
{
    enum device_state state = booking_lacks_devices(&seat->booking) ? DEVICES_LACKING
                              : booking_floats(&seat->booking)      ? DEVICES_PLANNED
                                                                    : DEVICES_ALLOCATED;
    const struct pod *pod = seat->of_pod ? CONTAINER_OF(seat, struct pod, seat) : NULL;

    seat_follow_price(sched, seat);
    if (state == seat->devices)
        return;
    seat->devices = state;
    if (state == DEVICES_ALLOCATED)
        wake_deferred(sched, seat->booking.node);
    if (seat->gang && !seat->booking.reservation &&
        (state == DEVICES_LACKING || (pod && pod->arrived && !pod->node)))
        gang_touch(sched, seat->gang);
}

void devices_settle(struct sched *sched)
{
    LIST_EACH (holder, &sched->cluster->devices.changed, struct holder, changed) {
        list_remove(&holder->changed);
        follow_devices(sched, CONTAINER_OF(holder->booking, struct seat, booking));
    }
}
