/* holder.c - ties holders to claims, and plans a node's floating holders again whenever one of them
 * is left short. */
#include "cluster/devices/holder.h"

#include "base/bitset.h"
#include "base/text.h"
#include "cluster/devices/tasks.h"

/* The order in which a node's holders get devices. */
enum turn {
    TURN_ALLOCATING,
    TURN_PLANNED,
    TURN_RESERVED,
    TURN_COUNT,
};

static enum turn turn_of(const struct holder *holder)
{
    if (holder->booking->reservation)
        return TURN_RESERVED;
    return holder->booking->is_allocating ? TURN_ALLOCATING : TURN_PLANNED;
}

static void plan_in_order(struct device_store *store, const struct node *node)
{
    VEC_EACH (holder, &node->stock.holders) {
        if ((*holder)->floating.list)
            holder_unplan(*holder);
    }
    for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
        VEC_EACH (holder, &node->stock.holders) {
            if ((*holder)->floating.list && turn_of(*holder) == turn)
                holder_plan(store, *holder);
        }
    }
}

/* Whether the order in which the node's holders are planned can matter. */
static bool is_mixed(const struct node *node)
{
    const struct pod_shape *first = NULL;

    VEC_EACH (holder, &node->stock.holders) {
        if (!(*holder)->floating.list)
            continue;
        if (first && !shapes_claim_alike(first, (*holder)->booking->shape))
            return true;
        first = (*holder)->booking->shape;
    }
    return false;
}

static size_t place_of(const struct device_stock *stock, const struct holder *holder)
{
    size_t place = stock->holders.len - 1;

    while (stock->holders.items[place] != holder)
        place--;
    return place;
}

static void move_to(struct device_stock *stock, struct holder *holder, size_t place)
{
    VEC_REMOVE(&stock->holders, place_of(stock, holder));
    VEC_INSERT(&stock->holders, place, holder);
}

static uint32_t count_unmet(const struct node *node, bool of_reservations)
{
    uint32_t count = 0;

    for (size_t i = 0; node->stock.unmet && i < node->stock.holders.len; i++) {
        const struct holder *holder = node->stock.holders.items[i];

        count += holder->unmet.list && holder->booking->reservation == of_reservations;
    }
    return count;
}

/* A holder that needs certain devices may find them if it chooses before those that take any. */
static void plan_node(struct device_store *store, struct node *node)
{
    struct device_stock *stock = &node->stock;
    size_t place = 0;

    plan_in_order(store, node);
    if (!stock->unmet || !is_mixed(node))
        return;

    /* Reservations choose last, so they count only when all the others have their devices. */
    bool of_reservations = !count_unmet(node, false);
    uint32_t unmet = count_unmet(node, of_reservations);

    while (!stock->holders.items[place]->unmet.list ||
           stock->holders.items[place]->booking->reservation != of_reservations)
        place++;

    struct holder *picky = stock->holders.items[place];

    move_to(stock, picky, 0);
    plan_in_order(store, node);
    if (count_unmet(node, of_reservations) >= unmet) {
        move_to(stock, picky, place);
        plan_in_order(store, node);
    }
}

static bool has_wide_device(const struct grants *grants)
{
    VEC_EACH (grant, grants) {
        if (grant->device && !grant->device->slice->reach.node)
            return true;
    }
    return false;
}

struct node *claim_node(const struct cluster *cluster, const struct device_claim *claim)
{
    for (size_t i = 0; claim && i < claim->grants.len; i++) {
        const struct device *device = claim->grants.items[i].device;

        if (device && device->slice->reach.node)
            return cluster_find_node(cluster, device->slice->reach.node);
    }
    return NULL;
}

/* Plans again the nodes of those holders in the list that are unmet or displaced. */
static void plan_elsewhere(struct cluster *cluster, const struct list *list, size_t link_offset)
{
    struct bitset nodes = {0};

    for (const struct link *link = list->first; link; link = link->next) {
        const struct holder *holder = list_item(link, link_offset);

        if (holder->unmet.list || holder_is_displaced(holder))
            bitset_add(&nodes, holder->booking->node->index);
    }
    BITSET_EACH (index, &nodes) {
        plan_node(&cluster->devices, cluster->nodes.items[index]);
        stock_recount(cluster, cluster->nodes.items[index]);
    }
    bitset_clear(&nodes);
}

/* After the claim's devices have gone on the tally. `node`, which may be NULL, has the local ones.
 */
static void make_way_for(struct cluster *cluster, const struct device_claim *claim,
                         struct node *node)
{
    bool is_overdrawn = false;

    VEC_EACH (grant, &claim->grants)
        is_overdrawn |= grant_is_overdrawn(grant, TALLY_LIVE);
    if (is_overdrawn && has_wide_device(&claim->grants))
        plan_elsewhere(cluster, &cluster->devices.floating, offsetof(struct holder, floating));
    else if (is_overdrawn && node)
        plan_node(&cluster->devices, node);
}

static void join(struct cluster *cluster, struct holder *holder, struct device_claim *claim)
{
    VEC_EACH (joined, &holder->claims) {
        if (*joined == claim)
            return;
    }
    VEC_PUSH(&holder->claims, claim);
    VEC_PUSH(&claim->users, holder);
    if (claim_recount(claim))
        make_way_for(cluster, claim, holder->booking->node);
}

/* Who pays for a shared claim may change with its users. */
static void note_users_changed(struct device_store *store, const struct device_claim *claim)
{
    VEC_EACH (user, &claim->users)
        list_append(&store->changed, &(*user)->changed);
}

/* An allocation that does not reach the node is left from an earlier plan, and is soon cleared. */
static void join_claims(struct cluster *cluster, struct holder *holder)
{
    const struct booking *booking = holder->booking;
    const struct pod_claims *named = booking->shape->claims;
    const struct device_claims *of_pod = strmap_get(&cluster->devices.by_pod, booking->pod);

    for (size_t i = 0; of_pod && i < of_pod->len; i++) {
        struct device_claim *claim = of_pod->items[i];

        if (claim->is_allocated && node_choice_matches(&claim->reach, &booking->node->spec))
            join(cluster, holder, claim);
    }
    for (size_t i = 0; named && i < named->list.len; i++) {
        struct device_claim *claim =
            strmap_get(&cluster->devices.claims, named->list.items[i].shared);

        if (claim &&
            (!claim->is_allocated || node_choice_matches(&claim->reach, &booking->node->spec)))
            join(cluster, holder, claim);
    }
    VEC_EACH (claim, &holder->claims)
        note_users_changed(&cluster->devices, *claim);
}

bool shape_needs_devices(const struct pod_shape *shape, const struct node *node)
{
    VEC_EACH (offering, &node->stock.offerings) {
        if (offering->class && resources_get(&shape->request, offering->resource) > 0)
            return true;
    }
    return shape->claims != NULL;
}

static bool has_reserved_devices(const struct node *node)
{
    for (size_t i = 0; node->reserved.len && i < node->stock.holders.len; i++) {
        if (node->stock.holders.items[i]->booking->reservation)
            return true;
    }
    return false;
}

void holder_create(struct cluster *cluster, struct booking *booking)
{
    struct node *node = booking->node;

    /* A class may have served the pod through a slice that is gone for now. */
    if (!shape_needs_devices(booking->shape, node) &&
        !strmap_get(&cluster->devices.by_pod, booking->pod))
        return;

    struct holder *holder = xcalloc(1, sizeof(*holder));

    holder->booking = booking;
    booking->holder = holder;
    join_claims(cluster, holder);
    VEC_PUSH(&node->stock.holders, holder);
    holder_plan(&cluster->devices, holder);
    if (holder->floating.list && ((!booking->reservation && has_reserved_devices(node)) ||
                                  (holder->unmet.list && is_mixed(node))))
        plan_node(&cluster->devices, node);
}

/* Another user of a shared claim keeps what was planned for it. Returns whether devices that
 * several nodes reach have come free, or a plan that tied others to this node has. */
static bool leave(struct device_store *store, struct holder *holder, struct device_claim *claim)
{
    size_t place = claim->users.len - 1;

    while (claim->users.items[place] != holder)
        place--;
    VEC_REMOVE(&claim->users, place);
    VEC_EACH (user, &claim->users) {
        if (claim->planner == holder && !(*user)->unmet.list)
            claim->planner = *user;
    }
    claim_recount(claim);
    note_users_changed(store, claim);
    return claim->users.len ? claim->planner == holder : has_wide_device(&claim->grants);
}

void holder_destroy(struct cluster *cluster, struct holder *holder)
{
    struct device_store *store = &cluster->devices;
    struct node *node = holder->booking->node;
    bool concerns_others = has_wide_device(&holder->planned);

    VEC_EACH (claim, &holder->claims)
        concerns_others |= leave(store, holder, *claim);
    holder_unplan(holder);
    VEC_REMOVE(&node->stock.holders, place_of(&node->stock, holder));
    list_remove(&holder->floating);
    list_remove(&holder->changed);
    holder->booking->holder = NULL;
    VEC_CLEAR(&holder->claims);
    VEC_CLEAR(&holder->planned);
    free(holder);
    if (concerns_others)
        plan_elsewhere(cluster, &store->unmet, offsetof(struct holder, unmet));
    else if (node->stock.unmet)
        plan_node(store, node);
}

void holder_renew(struct cluster *cluster, struct booking *booking)
{
    if (booking->holder)
        holder_destroy(cluster, booking->holder);
    holder_create(cluster, booking);
    stock_recount(cluster, booking->node);
}

static bool names_claim(const struct holder *holder, const char *name)
{
    const struct pod_claims *claims = holder->booking->shape->claims;

    for (size_t i = 0; claims && i < claims->list.len; i++) {
        if (text_equal(claims->list.items[i].shared, name))
            return true;
    }
    return false;
}

struct bookings {
    struct booking **items;
    size_t len;
    size_t cap;
};

static void list_waiting_for(const struct device_store *store, const char *name,
                             struct bookings *bookings)
{
    LIST_EACH (holder, &store->unmet, struct holder, unmet) {
        if (names_claim(holder, name))
            VEC_PUSH(bookings, holder->booking);
    }
}

static void follow_claim(struct cluster *cluster, struct node *node)
{
    if (!node)
        return;
    if (node->stock.unmet)
        plan_node(&cluster->devices, node);
    stock_recount(cluster, node);
}

void holders_put_claim(struct cluster *cluster, const char *name, struct device_claim *claim)
{
    struct device_store *store = &cluster->devices;
    const struct device_claim *old = strmap_get(&store->claims, name);
    struct node *old_node = claim_node(cluster, old);
    bool frees_wide = old && old->is_counted && has_wide_device(&old->grants);
    struct bookings bookings = {0};

    for (size_t i = 0; old && i < old->users.len; i++)
        VEC_PUSH(&bookings, old->users.items[i]->booking);
    if (!(claim && claim->entry) && !(old && old->entry))
        list_waiting_for(store, name, &bookings);
    VEC_EACH (booking, &bookings) {
        if ((*booking)->holder)
            holder_destroy(cluster, (*booking)->holder);
    }
    devices_put_claim(store, name, claim);
    if (claim && claim->is_counted)
        make_way_for(cluster, claim, claim_node(cluster, claim));
    VEC_EACH (booking, &bookings)
        holder_renew(cluster, *booking);
    follow_claim(cluster, old_node);
    follow_claim(cluster, claim_node(cluster, claim));
    if (frees_wide)
        plan_elsewhere(cluster, &store->unmet, offsetof(struct holder, unmet));
    VEC_CLEAR(&bookings);
}

bool holder_may_go_first(struct cluster *cluster, struct holder *holder)
{
    struct booking *booking = holder->booking;
    struct node *node = booking->node;
    uint32_t unmet = count_unmet(node, false);

    if (booking->is_allocating || !is_mixed(node))
        return booking->is_allocating = true;
    booking->is_allocating = true;
    move_to(&node->stock, holder, node->stock.holders.len - 1);
    plan_node(&cluster->devices, node);
    if (count_unmet(node, false) > unmet) {
        booking->is_allocating = false;
        plan_node(&cluster->devices, node);
    }
    stock_recount(cluster, node);
    return booking->is_allocating;
}

/* Whatever comes free that a reservation could use is for it, while it still lacks devices. */
static bool takes_from_a_reservation(const struct device_store *store, const struct holder *holder)
{
    const struct device_stock *stock = &holder->booking->node->stock;

    for (size_t i = 0; stock->unmet && i < stock->holders.len; i++) {
        struct holder *other = stock->holders.items[i];

        if (other->booking->reservation && other->unmet.list &&
            holder_competes(store, holder, other))
            return true;
    }
    return false;
}

bool holder_try(struct cluster *cluster, const struct pod_shape *shape, struct node *node,
                const char **lacking, void (*visit)(void *context, const struct booking *booking),
                void *context)
{
    struct booking booking = {.shape = shape, .node = node};
    uint32_t unmet = count_unmet(node, false);

    holder_create(cluster, &booking);

    struct holder *holder = booking.holder;

    bool fits = !holder || (!holder->unmet.list && count_unmet(node, false) <= unmet &&
                            !takes_from_a_reservation(&cluster->devices, holder));

    if (fits && visit)
        visit(context, &booking);
    if (!fits && lacking)
        *lacking = holder->lacking;
    if (holder)
        holder_destroy(cluster, holder);
    return fits;
}

static bool any_overlaps(const struct grants *grants, const struct device *device)
{
    VEC_EACH (grant, grants) {
        if (grant->device && !grant->is_admin && devices_overlap(grant->device, device))
            return true;
    }
    return false;
}

bool holder_occupies(const struct holder *holder, const struct device *device)
{
    VEC_EACH (claim, &holder->claims) {
        if (any_overlaps(&(*claim)->grants, device))
            return true;
    }
    return any_overlaps(&holder->planned, device);
}
