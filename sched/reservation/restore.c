#include "sched/reservation/restore.h"

#include "base/atom.h"
#include "sched/admission/ask.h"
#include "sched/admission/waiting.h"
#include "sched/gang/gang.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/scale_up.h"

void reservation_remember(const struct gang *gang, struct reservation_memory *memory)
{
    const struct reservation *reservation = gang->wait.reservation;

    if (gang->wait.recalled)
        reservation_memory_copy(memory, gang->wait.recalled);
    memory->since = gang->wait.first_reservation;
    if (!reservation || reservation->is_hold || gang->wait.recalled)
        return;
    memory->stands = true;
    memory->is_firm = reservation->firm;
    memory->until = reservation->until;
    memory->planned_at = reservation->planned_at;
    for (size_t i = 0; reservation->seat_count <= RESERVED_NODES_MAX && i < reservation->seat_count;
         i++)
        VEC_PUSH(&memory->nodes, atom_hold(reservation->seats[i].booking.node->spec.name));
}

void reservation_recall(struct gang *gang, const struct reservation_memory *memory)
{
    gang->wait.first_reservation = memory->since;
    if (!memory->stands || !memory->since)
        return;
    gang->wait.recalled = xcalloc(1, sizeof(*memory));
    reservation_memory_copy(gang->wait.recalled, memory);
}

void reservation_forget(struct gang *gang)
{
    if (gang->wait.recalled)
        reservation_memory_clear(gang->wait.recalled);
    free(gang->wait.recalled);
    gang->wait.recalled = NULL;
}

/* False if the gang has another size now, or a node is gone. */
static bool plan_from_memory(const struct sched *sched, const struct gang *gang, struct plan *plan)
{
    size_t required = 0;

    VEC_EACH (role, &gang->roles)
        required += role->required;
    VEC_EACH (name, &gang->wait.recalled->nodes) {
        struct node *node = cluster_find_node(sched->cluster, *name);

        if (node && node->present)
            VEC_PUSH(&plan->nodes, node);
    }
    return required > 0 && plan->nodes.len == required &&
           gang->wait.recalled->nodes.len == required;
}

/* Returns whether it stands again. If a firm one is no longer enough, the next review ends it. */
static bool reserve_same_nodes(struct sched *sched, struct gang *gang)
{
    struct plan plan = {0};
    struct ask ask;

    if (plan_from_memory(sched, gang, &plan)) {
        ask_init(&ask, sched, gang);

        struct reservation *reservation = reservation_create(sched, &ask, &plan, true);

        reservation->firm = gang->wait.recalled->is_firm;
        reservation->until = gang->wait.recalled->until;
        reservation->planned_at = gang->wait.recalled->planned_at;

        reservation_commit(sched, reservation);
        ask_clear(&ask);
    }
    plan_clear(&plan);
    return gang->wait.reservation && reservation_is_sound(sched, gang->wait.reservation);
}

void reservation_restore(struct sched *sched, struct gang *gang)
{
    const struct queue_policy *policy = gang_policy(gang);
    bool is_allowed =
        gang->wait.recalled->is_firm ||
        (policy->reservation_delay != TIME_NEVER &&
         sched->reservations.len - sched->scaling.holds < sched->options.most_reservations);

    if (is_allowed && !policy->hold && !gang_asks_for_nodes(gang) &&
        !reserve_same_nodes(sched, gang))
        reservation_renew(sched, gang);
    reservation_forget(gang);
}

void reservation_set_aside(struct gang *gang)
{
    const struct reservation *reservation = gang->wait.reservation;
    struct reservation_memory memory = {0};

    if (!reservation || !reservation->firm || reservation->is_hold || gang->wait.recalled)
        return;
    reservation_remember(gang, &memory);
    gang->wait.recalled = xmemdup(&memory, sizeof(memory));
}

void reservation_keep_promise(struct sched *sched, struct gang *gang)
{
    if (gang->wait.reservation || !gang_is_moving(gang) || !gang->charge.account ||
        !gang_has_shapes(gang))
        return;
    reserve_same_nodes(sched, gang);
    waiting_step_aside(sched, gang);
}

void reservation_promise(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    struct reservation_memory *memory = xcalloc(1, sizeof(*memory));

    *memory =
        (struct reservation_memory){.stands = true, .is_firm = true, .planned_at = sched->now};
    VEC_EACH (node, &plan->nodes)
        VEC_PUSH(&memory->nodes, atom_hold((*node)->spec.name));
    reservation_forget(gang);
    gang->wait.recalled = memory;
    reservation_keep_promise(sched, gang);
}
