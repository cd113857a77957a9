/* seat.c - keeps the ledger, the meters and each gang's total in step. A lift changes only numbers
 * and wakes nobody, so putting the seat back undoes it. */
#include "sched/gang/seat.h"

#include <assert.h>

#include "cluster/devices/holder.h"
#include "gpu/claimed.h"
#include "sched/gang/notices.h"
#include "sched/usage/accrual.h"

void note_freed(struct sched *sched)
{
    waitlist_tick(&sched->tree->wakeups, &sched->freed);
    waitlist_tick(&sched->tree->wakeups, &sched->moved);
    sched->epoch++;
}

void note_room_freed(struct sched *sched, const struct node *node)
{
    if (!node->present)
        return;
    rooms_gain(&sched->rooms, node);
    if (strmap_len(&sched->filter.turned_away))
        VEC_PUSH(&sched->filter.freed_nodes, node);
    note_freed(sched);
}

void note_quota_freed(struct sched *sched, struct account *account)
{
    account_changed(account, true);
    note_freed(sched);
}

void note_node_disturbed(struct sched *sched, const struct node *node)
{
    SEATS_EACH (seat, node) {
        if (seat->gang)
            gang_touch(sched, seat->gang);
    }
}

bool booking_is_overcommitted(const struct booking *booking, bool with_reserved)
{
    const struct node *node = booking->node;

    VEC_EACH (entry, &booking->shape->request) {
        int64_t left = resources_get(&node->free, entry->id);

        if (entry->amount > 0 && left < 0 &&
            !(booking->holder && stock_offering(&node->stock, entry->id)) &&
            (with_reserved || left + resources_get(&node->reserved, entry->id) < 0))
            return true;
    }
    return false;
}

bool booking_is_short(const struct booking *booking, bool with_reserved)
{
    return booking_lacks_devices(booking) || booking_is_overcommitted(booking, with_reserved);
}

static void stop_bearing(struct seat *seat)
{
    if (!seat->borne.items)
        return;
    account_charge(seat->account, &seat->borne, -1);
    resources_clear(&seat->borne);
}

static void count_cost(struct sched *sched, const struct seat *seat, int sign)
{
    account_charge(seat->account, &seat->cost, sign);
    if (!seat->gang)
        return;
    (sign > 0 ? resources_add : resources_subtract)(&seat->gang->charge.used, &seat->cost);
    list_append(&sched->lists.repriced, &seat->gang->links.repriced);
    gang_show(sched, seat->gang);
}

static void charge(struct sched *sched, struct seat *seat)
{
    const struct booking *booking = &seat->booking;

    if (booking->holder) {
        seat->cost.len = 0;
        gpu_add_cost(&seat->cost, booking);
    } else {
        resources_copy(&seat->cost, &booking->shape->request);
        gpu_add_worth(&seat->cost, booking->node->gpus, &booking->shape->request);
    }
    count_cost(sched, seat, 1);
    account_changed(seat->account, false);
}

/* The gang that was admitted first, which is the same after a restart. */
static int64_t seniority_of(const struct seat *seat, const struct account *account)
{
    if (!account)
        return SENIORITY_UNCHARGED;
    return seat->gang && seat->gang->attempt.admitted_at
               ? INT64_MAX - seat->gang->attempt.admitted_at
               : 1;
}

void seat_take(struct sched *sched, struct seat *seat, struct node *node,
               const struct pod_shape *shape, const struct labels *labels, struct account *account)
{
    assert(!seat->booking.shape);
    seat->booking.shape = shape_hold(shape);
    seat->booking.labels = labels;
    seat->booking.seniority = seniority_of(seat, account);
    cluster_book(sched->cluster, &seat->booking, node);
    rooms_lose(&sched->rooms);
    seat->account = account_hold(account);
    if (account)
        charge(sched, seat);
    /* Others may now share a claim without paying for it. */
    if (shape->claims && !seat->of_pod && shape_shares_claims(shape))
        note_freed(sched);
    sched->epoch++;
}

void seat_take_quota(struct sched *sched, struct seat *seat, const struct pod_shape *shape,
                     struct account *account, const struct resources *cost)
{
    assert(!seat->booking.shape);
    seat->booking.shape = shape_hold(shape);
    seat->account = account_hold(account);
    resources_copy(&seat->cost, cost);
    count_cost(sched, seat, 1);
    account_changed(account, false);
    sched->epoch++;
}

bool seats_take_same_room(const struct seat *a, const struct seat *b)
{
    return a && b && a->booking.node && a->booking.node == b->booking.node &&
           shapes_take_same_room(a->booking.shape, b->booking.shape);
}

void seat_move(struct sched *sched, struct seat *to, struct seat *from)
{
    struct node *node = from->booking.node;

    cluster_release(sched->cluster, &from->booking);
    *to = *from;
    *from = (struct seat){0};
    if (node)
        cluster_book(sched->cluster, &to->booking, node);
}

void seat_vacate(struct sched *sched, struct seat *seat)
{
    struct node *node = seat->booking.node;

    stop_bearing(seat);

    cluster_release(sched->cluster, &seat->booking);
    if (node) {
        note_room_freed(sched, node);
        sched->admission.reasons_stale = true;
    }
}

void seat_leave(struct sched *sched, struct seat *seat, const struct seat *heir)
{
    if (!seat->booking.shape)
        return;
    assert(!seat->lifts);
    stop_bearing(seat);
    if (seats_take_same_room(heir, seat))
        cluster_release(sched->cluster, &seat->booking);
    else
        seat_vacate(sched, seat);

    if (seat->account) {
        count_cost(sched, seat, -1);
        if (!heir || heir->account != seat->account || !resources_equal(&heir->cost, &seat->cost))
            note_quota_freed(sched, seat->account);
        account_release(seat->account);
    }
    shape_release(seat->booking.shape);
    resources_clear(&seat->cost);
    *seat = (struct seat){0};
}

static void note_new_price(struct sched *sched, struct seat *seat)
{
    if (seat->of_pod)
        accrual_note_pod(sched, CONTAINER_OF(seat, struct pod, seat));
}

void seat_reprice(struct sched *sched, struct seat *seat)
{
    /* A driver that restarts takes its slices away for a while. */
    if (!seat->account || gpu_cost_is_guessed(&seat->booking))
        return;
    count_cost(sched, seat, -1);
    charge(sched, seat);
    note_new_price(sched, seat);
    note_quota_freed(sched, seat->account);
}

void seat_follow_price(struct sched *sched, struct seat *seat)
{
    struct resources cost = {0};

    stop_bearing(seat);
    if (!seat->account || !seat->booking.holder || !seat->booking.node->present)
        return;
    gpu_add_cost(&cost, &seat->booking);
    if (!resources_equal(&cost, &seat->cost)) {
        if (seat->of_pod && resources_first_short(&seat->cost, &cost))
            CONTAINER_OF(seat, struct pod, seat)->has_grown_dearer = true;
        seat_reprice(sched, seat);
    }
    resources_clear(&cost);
}

void seat_choose_devices_again(struct sched *sched, struct seat *seat)
{
    if (booking_floats(&seat->booking))
        holder_renew(sched->cluster, &seat->booking);
    seat_follow_price(sched, seat);
}

void seat_set_cost(struct sched *sched, struct seat *seat, const struct resources *cost)
{
    count_cost(sched, seat, -1);
    resources_copy(&seat->cost, cost);
    count_cost(sched, seat, 1);
    note_new_price(sched, seat);
}

/* A shared claim stays charged while any of its users does, so a rehearsal has the next one pay. */
static void rehearse_payers(const struct sched *sched, const struct pod_claims *claims)
{
    VEC_EACH (named, &claims->list) {
        const struct device_claim *claim =
            strmap_get(&sched->cluster->devices.claims, named->shared);

        for (size_t i = 0; claim && i < claim->users.len; i++) {
            struct seat *user = CONTAINER_OF(claim->users.items[i]->booking, struct seat, booking);

            if (!user->account || gpu_cost_is_guessed(&user->booking))
                continue;
            stop_bearing(user);
            gpu_add_cost(&user->borne, &user->booking);
            resources_subtract(&user->borne, &user->cost);
            account_charge(user->account, &user->borne, 1);
        }
    }
}

void seat_lift(struct sched *sched, struct seat *seat, int sign)
{
    if (!seat->booking.shape)
        return;
    seat->lifts += (uint32_t)sign;
    if (seat->lifts != (sign > 0))
        return;
    if (sign > 0) {
        seat->lifted_from = seat->booking.node;
        cluster_release(sched->cluster, &seat->booking);
    } else if (seat->lifted_from) {
        cluster_book(sched->cluster, &seat->booking, seat->lifted_from);
    }
    if (seat->account)
        account_charge(seat->account, &seat->cost, -sign);
    if (seat->account && seat->booking.shape->claims) {
        stop_bearing(seat);
        rehearse_payers(sched, seat->booking.shape->claims);
    }
}

void gang_lift(struct sched *sched, struct gang *gang, int sign)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        seat_lift(sched, &pod->seat, sign);
    GANG_MEMBERS_EACH (member, gang)
        seat_lift(sched, &member->seat, sign);
    gang->charge.lifts += (uint32_t)sign;
    if (gang->charge.counted && gang->charge.lifts == (sign > 0))
        account_count_job(gang->charge.account, -sign);
}
