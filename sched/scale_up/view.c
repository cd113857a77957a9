/* view.c - what the caller reads of scale-ups. Nothing here changes a decision. */
#include "base/bitset.h"
#include "sched/gang/member.h"
#include "sched/gang/roles.h"
#include "sched/gang/seat.h"
#include "sched/launch/refusals.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/hold.h"
#include "sched/scale_up/scale_up.h"

static struct scale_up_view view_of(const struct scale_up *scale_up)
{
    const struct gang *gang = scale_up->gang;
    const struct reservation *hold = gang_asks_for_nodes(gang) ? gang->wait.reservation : NULL;
    struct scale_up_view view = {
        .uid = gang->uid,
        .namespace = gang->space->name,
        .queue = gang->charge.queue_path,
        .owner = gang->owner,
        .state = scale_up->state,
        .memory = &scale_up->memory,
        .answer = scale_up->answer,
        .deadline = scale_up_deadline(scale_up),
        .new_nodes = scale_up->new_nodes,
        .gpus = hold ? resources_get(&hold->cost, RESOURCE_PHYSICAL_GPU) : 0,
    };

    VEC_EACH (role, &gang->roles)
        view.members += role->required;
    return view;
}

bool sched_scale_up_view(const struct sched *sched, const char *uid, struct scale_up_view *view)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang || !gang->scale_up)
        return false;
    *view = view_of(gang->scale_up);
    return true;
}

void sched_each_scale_up(const struct sched *sched,
                         void (*visit)(void *context, const struct scale_up_view *view),
                         void *context)
{
    const struct list *lists[] = {&sched->scaling.asking, &sched->scaling.served};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (scale_up, lists[i], struct scale_up, link) {
            const struct scale_up_view view = view_of(scale_up);

            visit(context, &view);
        }
    }
}

/* ---- What to ask for ---- */

/* Without the webhook a pod has no gate, and kube-scheduler calls it unschedulable. */
static bool has_visible_pods(const struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->state == POD_LIVE && !pod->node && !pod->gated && !pod->terminating)
            return true;
    }
    return false;
}

static void add_set(struct node_demand *demand, const struct role *role, bool labels_matter)
{
    VEC_EACH (set, &demand->sets) {
        if (set->shape->room_key == role->shape->room_key &&
            wishes_equal(set->wishes, &role->wishes) &&
            (!labels_matter ||
             (set->shape == role->shape && labels_equal(set->labels, &role->labels)))) {
            set->count += role->required;
            return;
        }
    }
    VEC_PUSH(&demand->sets,
             (struct wanted_pods){role->shape, &role->labels, &role->wishes, role->required});
}

/* An autoscaler knows of bound pods, and of what other scale-ups ask for. */
static void list_visible_room(const struct node *node, struct resources *room)
{
    resources_copy(room, &node->free);
    SEATS_EACH (seat, node) {
        const struct pod *pod = seat->of_pod ? CONTAINER_OF(seat, struct pod, seat) : NULL;

        if (!(pod && pod->node) && !(seat->booking.reservation && gang_asks_for_nodes(seat->gang)))
            resources_add(room, &seat->booking.shape->request);
    }
}

/* Whether an autoscaler would give the same reason against the node. */
static bool is_plain_to_see(enum refusal refusal)
{
    return refusal == REFUSAL_GONE || refusal == REFUSAL_CORDONED || refusal == REFUSAL_TAINT ||
           refusal == REFUSAL_SELECTOR || refusal == REFUSAL_AFFINITY ||
           refusal == REFUSAL_ANTI_AFFINITY || refusal == REFUSAL_SPREAD;
}

static void find_misleading(struct sched *sched, const struct gang *gang, const struct role *role,
                            struct bitset *found)
{
    const struct plan_role planned = role_for_planner(gang, role);
    const struct resources *request = &role->shape->request;
    uint64_t closed = sched->windows.count ? windows_access(sched, gang, sched->now).closed : 0;
    struct neighbours *neighbours = neighbours_create(sched->cluster, role->shape, &role->labels);
    struct resources room = {0};

    VEC_EACH (each, &sched->cluster->nodes) {
        const struct node *node = *each;

        if (!node || !node->present || node->spec.dedicated)
            continue;
        list_visible_room(node, &room);

        int64_t seen = resources_copies(&room, request, role->required);
        enum refusal refusal =
            seen ? planner_refusal(sched->planner, &planned, node) : REFUSAL_GONE;

        refusal = refusal ? refusal : neighbours_check(neighbours, node);
        if (!is_plain_to_see(refusal) &&
            (refusal || seen > resources_copies(&node->free, request, role->required) ||
             (closed && (windows_of_node(sched, node) & closed)) ||
             gang_is_barred_from(sched, gang, node->spec.name)))
            bitset_add(found, node->index);
    }
    resources_clear(&room);
    neighbours_destroy(neighbours);
}

static void list_misleading(struct sched *sched, const struct gang *gang,
                            struct node_demand *demand)
{
    struct bitset found = {0};

    reservation_lift(sched, gang->wait.reservation, 1);
    VEC_EACH (role, &gang->roles)
        find_misleading(sched, gang, role, &found);
    reservation_lift(sched, gang->wait.reservation, -1);
    BITSET_EACH (index, &found)
        VEC_PUSH(&demand->misleading, sched->cluster->nodes.items[index]->spec.name);
    bitset_clear(&found);
}

bool sched_node_demand(struct sched *sched, const char *uid, bool with_nodes,
                       struct node_demand *demand)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    bool labels_matter = false;

    *demand = (struct node_demand){0};
    if (!gang || !gang_asks_for_nodes(gang) || !gang->wait.reservation)
        return false;
    if (has_visible_pods(gang))
        return true;
    VEC_EACH (role, &gang->roles)
        labels_matter |= shape_minds_neighbours(role->shape);
    VEC_EACH (role, &gang->roles) {
        if (role->required)
            add_set(demand, role, labels_matter);
    }
    if (with_nodes)
        list_misleading(sched, gang, demand);
    return true;
}

void node_demand_clear(struct node_demand *demand)
{
    VEC_CLEAR(&demand->sets);
    VEC_CLEAR(&demand->misleading);
}

/* ---- Nodes ---- */

/* What a failed scale-up has left is let go, though the gang may have reserved it since. */
static bool is_worth_keeping(const struct reservation *reservation, const struct booking *booking)
{
    const struct gang *gang = reservation->gang;

    if (reservation->is_hold)
        return true;
    return !booking_is_short(booking, true) &&
           !(gang->scale_up &&
             booking->node->spec.created_at >= gang->terms.queued_at / SECOND_MS * SECOND_MS);
}

void sched_each_kept_node(const struct sched *sched, void (*visit)(void *context, const char *name),
                          void *context)
{
    if (!sched->scaling.is_on)
        return;
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        for (size_t i = 0; i < reservation->seat_count; i++) {
            const struct booking *booking = &reservation->seats[i].booking;

            if (booking->node->present && is_worth_keeping(reservation, booking))
                visit(context, booking->node->spec.name);
        }
    }
    LIST_EACH (scale_up, &sched->scaling.served, struct scale_up, link) {
        if (scale_up->gang->phase != GANG_LAUNCHING)
            continue;
        GANG_MEMBERS_EACH (member, scale_up->gang) {
            const struct seat *seat = member_seat(member);

            if (seat && seat->booking.node && seat->booking.node->present)
                visit(context, seat->booking.node->spec.name);
        }
    }
}

bool sched_node_is_dedicated(const struct sched *sched, const char *name)
{
    const struct node *node = cluster_find_node(sched->cluster, name);

    return node && node->spec.dedicated;
}

static bool has_gpu_in_use(const struct node *node)
{
    SEATS_EACH (seat, node) {
        const struct pod_shape *shape = seat->booking.shape;

        if (seat->of_pod && (gpu_request(&shape->request) || shape_claims_worth(shape)))
            return true;
    }
    return false;
}

struct scale_up_totals sched_scale_up_totals(const struct sched *sched)
{
    const struct scaling *scaling = &sched->scaling;
    struct scale_up_totals totals = {scaling->is_on, scaling->asked_count, scaling->served_count,
                                     scaling->failed_count, 0};

    STRMAP_EACH (each, &scaling->bought) {
        const struct node *node = cluster_find_node(sched->cluster, each.key);

        if (node && node->gpus && !has_gpu_in_use(node))
            totals.idle_gpus += gpu_worth(node->gpus, &node->spec.allocatable);
    }
    return totals;
}
