#include "sched/scale_up/hold.h"

#include "base/atom.h"
#include "base/bitset.h"
#include "sched/gang/notices.h"
#include "sched/gang/roles.h"
#include "sched/gang/seat.h"
#include "sched/launch/refusals.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/scale_up.h"

struct nodes {
    struct node **items;
    size_t len;
    size_t cap;
};

/* One role's turn in the seating. */
struct turn {
    struct sched *sched;
    struct reservation *hold;
    const struct role *role;
    struct plan_role planned;
    struct neighbours *neighbours;
    uint32_t left;
};

static int64_t role_gpus(const struct role *role)
{
    const struct resource *gpus = gpu_request(&role->shape->request);

    return gpus ? gpus->amount : shape_claims_worth(role->shape) / GPU_WHOLE;
}

int64_t gang_member_gpus(const struct gang *gang)
{
    int64_t most = 0;

    VEC_EACH (role, &gang->roles)
        most = MAX(most, role->required ? role_gpus(role) : 0);
    return most;
}

/* A node's time is rounded down to a second. */
static bool is_new(const struct gang *gang, const struct node *node)
{
    return node->spec.created_at > gang->scale_up->memory.since - SECOND_MS;
}

bool node_is_anothers(const struct sched *sched, const struct gang *gang, const struct node *node)
{
    const char *mark = gang->scale_up ? gang->scale_up->memory.mark : NULL;

    if (!node->spec.dedicated || !mark)
        return node->spec.dedicated;

    const char *label = labels_get(&node->spec.labels, sched->options.dedicated_label);

    return label && *mark ? label != mark : !is_new(gang, node);
}

void hold_create(struct sched *sched, const struct ask *ask, const struct resources *cost)
{
    struct reservation *hold = reservation_create(sched, ask, NULL, false);
    size_t members = 0;

    VEC_EACH (role, &ask->gang->roles)
        members += role->required;
    hold->firm = hold->is_hold = true;
    hold->seats = xcalloc(members + 1, sizeof(*hold->seats));
    resources_copy(&hold->cost, cost);
    ask->gang->scale_up->listed_in = 0;
    reservation_commit(sched, hold);
}

static void remember_node(struct gang *gang, const struct node *node)
{
    struct scale_up_memory *memory = &gang->scale_up->memory;

    VEC_EACH (name, &memory->nodes) {
        if (*name == node->spec.name)
            return;
    }
    if (memory->nodes.len < RESERVED_NODES_MAX)
        VEC_PUSH(&memory->nodes, atom_hold(node->spec.name));
}

void hold_note_reserved_nodes(struct gang *gang)
{
    const struct reservation *reservation = gang->wait.reservation;

    for (size_t i = 0; reservation && i < reservation->seat_count; i++)
        remember_node(gang, reservation->seats[i].booking.node);
}

static void add_seat(struct sched *sched, struct reservation *hold, const struct role *role,
                     struct node *node)
{
    struct seat *seat = &hold->seats[hold->seat_count++];

    *seat = (struct seat){
        .booking = {.shape = role->shape, .labels = &role->labels, .reservation = true},
        .gang = hold->gang,
        .lifts = 1,
        .lifted_from = node,
    };
    seat_lift(sched, seat, -1);
}

static void take(struct turn *turn, struct node *node)
{
    add_seat(turn->sched, turn->hold, turn->role, node);
    neighbours_note(turn->neighbours, &turn->hold->seats[turn->hold->seat_count - 1].booking);
    turn->left--;
}

static bool suits(struct turn *turn, const struct node *node)
{
    return !planner_refusal(turn->sched->planner, &turn->planned, node) &&
           !neighbours_check(turn->neighbours, node);
}

static void take_free_room(struct turn *turn, const struct nodes *nodes)
{
    VEC_EACH (node, nodes) {
        while (turn->left && !resources_first_short(&(*node)->free, &turn->role->shape->request) &&
               suits(turn, *node))
            take(turn, *node);
    }
}

/* Whether the node is not ready or has yet to show its GPUs, and could then take one more member.
 */
static bool may_soon_suit(const struct turn *turn, const struct node *node)
{
    const struct pod_shape *shape = turn->role->shape;
    bool is_starting =
        node_rules_untolerated(&shape->rules, &node->spec) || (shape->claims && !node->gpus);

    VEC_EACH (entry, &shape->request) {
        if (!resources_get(&node->spec.allocatable, entry->id))
            is_starting |= entry->amount > 0;
        else if (resources_get(&node->free, entry->id) < entry->amount)
            return false;
    }
    return is_starting && node_rules_select(&shape->rules, &node->spec);
}

/* How many members such a node will take is not known, so they are spread over all. */
static void take_starting_nodes(struct turn *turn, const struct nodes *nodes)
{
    for (uint32_t before = 0; turn->left && turn->left != before;) {
        before = turn->left;
        VEC_EACH (node, nodes) {
            if (turn->left && may_soon_suit(turn, *node))
                take(turn, *node);
        }
    }
}

/* Room that running jobs still have, as in any reservation. */
static void take_draining_room(struct turn *turn, const struct nodes *nodes)
{
    struct resources room = {0};

    VEC_EACH (node, nodes) {
        resources_copy(&room, &(*node)->spec.allocatable);
        resources_subtract(&room, &(*node)->reserved);
        for (int64_t copies = resources_copies(&room, &turn->role->shape->request, turn->left);
             copies > 0 && suits(turn, *node); copies--)
            take(turn, *node);
    }
    resources_clear(&room);
}

struct choice {
    struct nodes fresh; /* that have come since it asked */
    struct nodes old;   /* that it had room on then */
    struct nodes other; /* all that are open to it, when it begins to ask */

    /* Reservations that were planned on a fresh node before the hold had seen it. */
    VEC(struct reservation *) intruders;
};

static void lift_intruders(struct sched *sched, const struct choice *choice, int sign)
{
    VEC_EACH (intruder, &choice->intruders)
        reservation_lift(sched, *intruder, sign);
}

static void seat_role(struct sched *sched, struct reservation *hold, const struct role *role,
                      const struct choice *choice)
{
    struct turn turn = {sched,
                        hold,
                        role,
                        role_for_planner(hold->gang, role),
                        neighbours_create(sched->cluster, role->shape, &role->labels),
                        role->required};

    lift_intruders(sched, choice, 1);
    take_free_room(&turn, &choice->fresh);
    lift_intruders(sched, choice, -1);
    take_free_room(&turn, &choice->old);
    take_free_room(&turn, &choice->other);
    take_starting_nodes(&turn, &choice->fresh);
    take_draining_room(&turn, &choice->old);
    neighbours_destroy(turn.neighbours);
}

static bool is_fresh(const struct gang *gang, const struct node *node)
{
    return gang->scale_up->memory.is_queued ? node->spec.dedicated : is_new(gang, node);
}

/* Room is freed far more often than a node changes, so the pass over all nodes is made only then.
 */
static void list_usable(const struct sched *sched, struct scale_up *scale_up)
{
    const struct scale_up_memory *memory = &scale_up->memory;

    if (scale_up->listed_in == sched->cluster->node_epoch + 1)
        return;
    scale_up->listed_in = sched->cluster->node_epoch + 1;
    bitset_clear(&scale_up->usable);
    VEC_EACH (name, &memory->nodes) {
        const struct node *node = cluster_find_node(sched->cluster, *name);

        /* A queued request may wait for days, and brings nodes for every member. */
        if (node && node->present && !memory->is_queued)
            bitset_add(&scale_up->usable, node->index);
    }
    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && (*node)->present && is_fresh(scale_up->gang, *node))
            bitset_add(&scale_up->usable, (*node)->index);
    }
}

static bool is_open_to(const struct sched *sched, const struct gang *gang, const struct node *node,
                       uint64_t closed)
{
    return !node->spec.leaving && !node_is_anothers(sched, gang, node) &&
           !gang_is_barred_from(sched, gang, node->spec.name) &&
           !(closed && (windows_of_node(sched, node) & closed));
}

static uint64_t closed_windows(const struct sched *sched, const struct gang *gang)
{
    return sched->windows.count ? windows_access(sched, gang, sched->now).closed : 0;
}

static bool is_on_a_fresh_node(const struct reservation *reservation, const struct gang *gang)
{
    for (size_t i = 0; i < reservation->seat_count; i++) {
        if (is_fresh(gang, reservation->seats[i].booking.node))
            return true;
    }
    return false;
}

static void list_choice(const struct sched *sched, const struct gang *gang, struct choice *choice)
{
    uint64_t closed = closed_windows(sched, gang);

    list_usable(sched, gang->scale_up);
    BITSET_EACH (index, &gang->scale_up->usable) {
        struct node *node = sched->cluster->nodes.items[index];
        struct nodes *nodes = is_fresh(gang, node) ? &choice->fresh : &choice->old;

        if (is_open_to(sched, gang, node, closed))
            VEC_PUSH(nodes, node);
    }
    LIST_EACH (other, &sched->reservations, struct reservation, link) {
        if (choice->fresh.len && !other->firm && is_on_a_fresh_node(other, gang))
            VEC_PUSH(&choice->intruders, other);
    }
}

static int compare_sizes(const void *a, const void *b)
{
    const struct role *first = *(const struct role *const *)a;
    const struct role *second = *(const struct role *const *)b;
    int order = COMPARE(role_gpus(second), role_gpus(first));

    return order ? order : COMPARE(first, second);
}

/* The largest members first. */
static void seat_members(struct sched *sched, struct reservation *hold, const struct choice *choice)
{
    VEC(const struct role *) roles = {0};

    VEC_EACH (role, &hold->gang->roles)
        VEC_PUSH(&roles, role);
    VEC_SORT(&roles, compare_sizes);
    VEC_EACH (role, &roles)
        seat_role(sched, hold, *role, choice);
    VEC_CLEAR(&roles);
}

static void choice_clear(struct choice *choice)
{
    VEC_CLEAR(&choice->fresh);
    VEC_CLEAR(&choice->old);
    VEC_CLEAR(&choice->other);
    VEC_CLEAR(&choice->intruders);
}

static void clear_seats(struct sched *sched, struct reservation *hold, struct nodes *had)
{
    for (size_t i = 0; i < hold->seat_count; i++) {
        VEC_PUSH(had, hold->seats[i].booking.node);
        seat_lift(sched, &hold->seats[i], 1);
    }
    hold->seat_count = 0;
}

static void count_new_nodes(struct sched *sched, const struct reservation *hold)
{
    struct scale_up *scale_up = hold->gang->scale_up;
    struct bitset seen = {0};

    scale_up->new_nodes = 0;
    scale_up->first_node_at = 0;
    for (size_t i = 0; i < hold->seat_count; i++) {
        const struct node *node = hold->seats[i].booking.node;

        if (!is_new(hold->gang, node) || bitset_has(&seen, node->index))
            continue;
        bitset_add(&seen, node->index);
        strmap_put(&sched->scaling.bought, node->spec.name, sched);
        if (!scale_up->new_nodes++ || node->spec.created_at < scale_up->first_node_at)
            scale_up->first_node_at = node->spec.created_at;
    }
    bitset_clear(&seen);
}

/* Takes the nodes that the seats were on. Returns whether they have moved. */
static bool settle_seats(struct sched *sched, struct reservation *hold, struct nodes *had)
{
    bool moved = had->len != hold->seat_count;

    for (size_t i = 0; !moved && i < had->len; i++)
        moved = had->items[i] != hold->seats[i].booking.node;
    for (size_t i = 0; moved && i < had->len; i++)
        note_room_freed(sched, had->items[i]);
    count_new_nodes(sched, hold);
    if (moved) {
        rooms_lose(&sched->rooms);
        gang_show(sched, hold->gang);
        sched->admission.reasons_stale = true;
    }
    hold->moved_in = sched->freed.level;
    VEC_CLEAR(had);
    return moved;
}

void hold_begin(struct sched *sched, struct gang *gang)
{
    struct reservation *hold = gang->wait.reservation;
    uint64_t closed = closed_windows(sched, gang);
    struct choice choice = {0};

    list_choice(sched, gang, &choice);
    /* Only nodes that come from now on can have been bought for it. */
    choice.intruders.len = 0;
    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && (*node)->present && is_open_to(sched, gang, *node, closed))
            VEC_PUSH(&choice.other, *node);
    }
    seat_members(sched, hold, &choice);
    for (size_t i = 0; i < hold->seat_count; i++)
        remember_node(gang, hold->seats[i].booking.node);
    gang->scale_up->listed_in = 0;
    settle_seats(sched, hold, &(struct nodes){0});
    choice_clear(&choice);
}

static bool has_lost_a_node(const struct reservation *hold)
{
    for (size_t i = 0; i < hold->seat_count; i++) {
        if (!hold->seats[i].booking.node->present)
            return true;
    }
    return false;
}

static bool has_seat_on(const struct gang *gang, const struct node *node)
{
    SEATS_EACH (seat, node) {
        if (seat->gang == gang && seat->booking.reservation)
            return true;
    }
    return false;
}

static bool is_in_the_way(const struct reservation *intruder, const struct gang *gang)
{
    for (size_t i = 0; i < intruder->seat_count; i++) {
        const struct booking *booking = &intruder->seats[i].booking;

        if (is_fresh(gang, booking->node) && has_seat_on(gang, booking->node) &&
            booking_is_short(booking, true))
            return true;
    }
    return false;
}

/* They are dropped first, or a renewal could keep their seats. */
static void move_intruders(struct sched *sched, const struct gang *gang,
                           const struct choice *choice)
{
    VEC_EACH (intruder, &choice->intruders) {
        struct gang *other = (*intruder)->gang;

        if (!is_in_the_way(*intruder, gang))
            continue;
        reservation_drop(sched, other);
        reservation_renew(sched, other);
    }
}

static bool is_current(const struct sched *sched, const struct reservation *hold)
{
    bool keeps_its_plan = hold->gang->scale_up->state != SCALE_UP_ASKING;

    return hold->moved_in >= 0 && (keeps_its_plan || hold->moved_in == sched->freed.level) &&
           !has_lost_a_node(hold);
}

bool hold_follow(struct sched *sched, struct gang *gang)
{
    struct reservation *hold = gang->wait.reservation;
    bool is_unsettled = hold->moved_in < 0;
    struct choice choice = {0};
    struct nodes had = {0};

    if (is_current(sched, hold))
        return false;
    clear_seats(sched, hold, &had);
    list_choice(sched, gang, &choice);
    seat_members(sched, hold, &choice);

    bool moved = settle_seats(sched, hold, &had);

    if (moved)
        move_intruders(sched, gang, &choice);
    choice_clear(&choice);
    return moved || is_unsettled;
}

void hold_unsettle(struct gang *gang)
{
    gang->wait.reservation->moved_in = -1;
}

void hold_take_plan(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    struct reservation *hold = gang->wait.reservation;
    struct nodes had = {0};

    clear_seats(sched, hold, &had);
    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; i < role->required; i++)
            add_seat(sched, hold, role, plan->nodes.items[hold->seat_count]);
    }
    settle_seats(sched, hold, &had);
}
