/* sched.c - a run: settles the gangs that events have marked, then admits, grows and preempts until
 * nothing more changes, and binds last. */
#include "base/atom.h"
#include "queue/fair_share.h"
#include "sched/admission/admit.h"
#include "sched/admission/terms.h"
#include "sched/admission/waiting.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/pod.h"
#include "sched/gang/roles.h"
#include "sched/inventory/devices.h"
#include "sched/inventory/node.h"
#include "sched/inventory/space.h"
#include "sched/launch/attempt.h"
#include "sched/launch/growth.h"
#include "sched/launch/launch.h"
#include "sched/launch/verbs.h"
#include "sched/preemption/deferral.h"
#include "sched/preemption/preempt.h"
#include "sched/rehearsal/rehearsal.h"
#include "sched/rehearsal/sample.h"
#include "sched/reservation/blocking.h"
#include "sched/reservation/reserve.h"
#include "sched/reservation/restore.h"
#include "sched/scale_up/choose.h"
#include "sched/scale_up/follow.h"
#include "sched/scale_up/scale_up.h"
#include "sched/time/clearing.h"
#include "sched/time/limit.h"
#include "sched/time/notice.h"
#include "sched/time/sequence.h"
#include "sched/time/windows.h"
#include "sched/usage/accrual.h"
#include "sched/usage/spending.h"

/* Waitlists say when a gang may fit, not when its reason has gone out of date. So every class is
 * tried again some time after a change: later when many wait, since a new reason is a status
 * write. */
#define REFRESH_DELAY SECOND_MS
#define REFRESH_DELAY_PER_GANG 500

struct sched_options sched_default_options(void)
{
    return (struct sched_options){
        .launch_timeout = MINUTE_MS,
        .launch_per_member = 100,
        .volume_timeout = 10 * MINUTE_MS,
        .replace_timeout = 5 * MINUTE_MS,
        .backoff_first = 5 * SECOND_MS,
        .backoff_most = 10 * MINUTE_MS,
        .avoid_time = 30 * MINUTE_MS,
        .most_reservations = 16,
        .sample_nodes = 100,
    };
}

static bool wakes_sooner(const struct heap_handle *a, const struct heap_handle *b)
{
    return CONTAINER_OF(a, struct gang, links.timer)->links.wake_at <
           CONTAINER_OF(b, struct gang, links.timer)->links.wake_at;
}

struct sched *sched_create(const struct sched_options *options)
{
    struct sched *sched = xcalloc(1, sizeof(*sched));

    sched->options = *options;
    sched->cluster = cluster_create();
    sched->planner = planner_create(sched->cluster);
    sched->tree = queue_tree_create();
    sched->rooms = (struct rooms){
        .cluster = sched->cluster, .planner = sched->planner, .wakeups = &sched->tree->wakeups};
    sched->lists.timers.before = wakes_sooner;
    sched->epoch = sched->fit_epoch = 1;
    sched->admission.refresh_at = sched->preemption.review_at = TIME_NEVER;
    sched->accrual.renews_at = sched->scaling.review_at = TIME_NEVER;
    return sched;
}

void sched_destroy(struct sched *sched)
{
    if (!sched)
        return;
    STRMAP_EACH (pod, &sched->filter.turned_away)
        forget_turned_away(sched, pod.key);
    STRMAP_EACH (gang, &sched->gangs)
        sched_drop_gang(sched, gang.key);
    STRMAP_EACH (pod, &sched->pods)
        sched_drop_pod(sched, pod.key);
    STRMAP_EACH (gang, &sched->gangs)
        gang_destroy(sched, gang.value);
    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node)
            sched_drop_node(sched, (*node)->spec.name);
    }
    sequence_clear(sched);
    strmap_clear(&sched->scaling.bought, NULL);
    bitset_clear(&sched->scaling.dedicated);
    spaces_clear(sched);
    waitlist_clear(&sched->freed);
    waitlist_clear(&sched->moved);
    waitlist_clear(&sched->accrual.renewed);
    waitlist_clear(&sched->lists.tiers);
    waitlist_clear(&sched->reserving.kept_out);
    rooms_clear(&sched->rooms);
    queue_tree_destroy(sched->tree);
    planner_destroy(sched->planner);
    cluster_destroy(sched->cluster);
    notices_clear(sched);
    heap_clear(&sched->lists.timers);
    VEC_CLEAR(&sched->filter.freed_nodes);
    atoms_release(sched->suspects.items, sched->suspects.len);
    VEC_CLEAR(&sched->suspects);
    buffer_clear(&sched->key);
    free(sched);
}

static void set_packing(struct sched *sched, const struct queue_config *config)
{
    static const enum packing packings[] = {
        [NODE_SORT_FRAGMENTATION] = PACKING_FRAGMENTATION,
        [NODE_SORT_BINPACKING] = PACKING_BINPACKING,
        [NODE_SORT_FAIR] = PACKING_FAIR,
    };
    struct resources weights = {0};

    VEC_EACH (entry, &config->node_sort_weights)
        resources_set(&weights, entry->id, (int64_t)(MIN(entry->weight, 1e9) * 1000));
    planner_set_packing(sched->planner, packings[config->node_sort], &weights);
    planner_set_levels(sched->planner, (const char *const *)config->topology_levels.items,
                       config->topology_levels.len);
    resources_clear(&weights);
}

void sched_set_queues(struct sched *sched, struct queue_config *config)
{
    STRMAP_EACH (each, &sched->gangs) {
        struct gang *gang = each.value;

        reservation_set_aside(gang);
        waiting_withdraw(sched, gang);
        gang->charge.needs_placing = true;
        gang_touch(sched, gang);
    }
    order_update(sched->tree);
    queue_tree_configure(sched->tree, config);
    set_packing(sched, config);
    windows_load(sched);
    sched->preemption.possible |= queue_config_has_claims(config);
    sched->fit_epoch++;
    sched->epoch++;
}

static void teach_planner(struct sched *sched, struct gang *gang)
{
    if (gang->observed || !gang->charge.account || !gang_has_shapes(gang) ||
        (gang->phase != GANG_WAITING && !gang_is_admitted(gang)))
        return;
    gang->observed = true;
    VEC_EACH (role, &gang->roles) {
        struct plan_role planned = role_for_planner(gang, role);

        planned.count = role->count;
        planner_observe(sched->planner, &planned);
    }
}

/* Brings the gang's charges up to date, without deciding anything. */
static void account_for(struct sched *sched, struct gang *gang)
{
    if (gang->space) {
        waiting_place(sched, gang, false);
        terms_settle(sched, gang);
        attempt_count(sched, gang);
        teach_planner(sched, gang);
    }
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        pod_link(sched, pod);
        if (!pod_is_stuck(pod))
            continue;
        if (pod_may_be_stranded(pod))
            pod_strand(sched, pod);
        else
            accrual_note_pod(sched, pod);
    }
    list_if_stopping(sched, gang);
    if (!gang->links.stopping.list)
        gang->setbacks.evict_by = 0;
    sample_index(sched, gang);
    if (gang->setbacks.deferral.until && !gang->links.deferred.list)
        deferral_restore(sched, gang);
    if (gang->attempt.recall == RECALL_RESTORING && gang->charge.account)
        gang->attempt.recall = RECALL_CHARGED;
    if (gang_is_admitted(gang) && !gang->attempt.admitted_at)
        gang->attempt.admitted_at = sched->now;
    if (gang_is_admitted(gang) || gang->pods.len)
        list_append(&sched->lists.occupants, &gang->links.occupant);
    else
        list_remove(&gang->links.occupant);
}

static void advance(struct sched *sched, struct gang *gang)
{
    list_remove(&gang->links.dirty);
    heap_remove(&sched->lists.timers, &gang->links.timer);
    VEC_EACH (avoided, &gang->setbacks.avoided)
        avoided->until = avoided->until ? avoided->until : sched->now + sched->options.avoid_time;

    attempt_watch_storing(sched, gang);
    if (gang->time.limit && gang->presence == GANG_KNOWN)
        limit_watch(sched, gang);
    if (gang->presence != GANG_KNOWN) {
        if (!gang->pods.len)
            gang_destroy(sched, gang);
        else
            scale_up_forget(sched, gang);
        return;
    }
    if (gang->phase == GANG_WAITING) {
        if (gang->wait.reservation && !gang->wait.reservation->is_hold && !gang->wait.recalled &&
            !reservation_is_sound(sched, gang->wait.reservation))
            reservation_renew(sched, gang);
        waiting_update(sched, gang);
        if (gang->wait.recalled && gang_class(gang))
            reservation_restore(sched, gang);
        else if (gang->wait.recalled && gang->wait.reason == REASON_PREEMPTED)
            reservation_keep_promise(sched, gang);
    } else if (gang->charge.counted) {
        launch_advance(sched, gang);
        if (sched->windows.count && gang_is_admitted(gang))
            clearing_watch(sched, gang);
        if (gang->setbacks.deferral.until)
            deferral_watch(sched, gang);
        if (gang->terms.notice || gang->attempt.evict_at)
            notice_watch(sched, gang);
    }
    if (gang->scale_up)
        scale_up_watch(sched, gang);
}

/* Reservations come back last, and oldest first, since each is planned around those before it. */
static int compare_turns(const void *a, const void *b)
{
    const struct gang *first = *(struct gang *const *)a;
    const struct gang *second = *(struct gang *const *)b;
    int order = COMPARE(first->wait.recalled ? first->wait.first_reservation : 0,
                        second->wait.recalled ? second->wait.first_reservation : 0);

    return order ? order : gang_compare_ages(first, second);
}

/* As new gangs are. */
static bool are_in_turn(struct gang *const *gangs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_turns((const void *)&gangs[i - 1], (const void *)&gangs[i]) > 0)
            return false;
    }
    return true;
}

/* Everything is charged before anything is planned, which matters after a restart. A gang that only
 * joins a class plans nothing, so it need not wait for the others. */
static void settle(struct sched *sched)
{
    VEC(struct gang *) gangs = {0};

    for (devices_settle(sched); sched->lists.dirty.len; devices_settle(sched)) {
        size_t planners = 0;

        gangs.len = 0;
        LIST_EACH (gang, &sched->lists.dirty, struct gang, links.dirty)
            VEC_PUSH(&gangs, gang);
        if (!are_in_turn(gangs.items, gangs.len))
            VEC_SORT(&gangs, compare_turns);
        VEC_EACH (gang, &gangs) {
            account_for(sched, *gang);
            if ((*gang)->phase == GANG_WAITING && !(*gang)->wait.reservation &&
                !(*gang)->wait.recalled)
                advance(sched, *gang);
            else
                gangs.items[planners++] = *gang;
        }
        devices_settle(sched);
        for (size_t i = 0; i < planners; i++)
            advance(sched, gangs.items[i]);
    }
    VEC_CLEAR(&gangs);
}

static void fire_timers(struct sched *sched)
{
    for (struct heap_handle *first; (first = heap_first(&sched->lists.timers));) {
        struct gang *gang = CONTAINER_OF(first, struct gang, links.timer);

        if (gang->links.wake_at > sched->now)
            return;
        heap_remove(&sched->lists.timers, first);
        gang_touch(sched, gang);
    }
}

/* Returns whether there is any lost member for whom freed room may be enough. */
static bool offer_room_to_lost_members(struct sched *sched)
{
    if (sched->seen.repaired_at == sched->freed.level)
        return false;
    sched->seen.repaired_at = sched->freed.level;
    LIST_EACH (gang, &sched->lists.short_handed, struct gang, links.short_handed) {
        if (gang->attempt.lost_since)
            gang_touch(sched, gang);
    }
    return sched->lists.dirty.len > 0;
}

/* Whether to keep the reservation as it is. Seats that wait for jobs with no declared end creep
 * into free room over time, and planning anew would lose that. */
static bool is_making_progress(struct sched *sched, const struct reservation *reservation)
{
    return reservation->until <= sched->now && !reservation_is_ripe(reservation) &&
           reservation->gang->wait.reason != REASON_RESOURCE_QUOTA &&
           reservation_is_sound(sched, reservation);
}

static void refresh(struct sched *sched)
{
    sched->admission.refresh_at = TIME_NEVER;
    sched->fit_epoch++;

    /* Jobs may have ended early, or a plan may have gone bad. */
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (!reservation->firm && !is_making_progress(sched, reservation))
            reservation_renew(sched, reservation->gang);
    }
    sched->admission.reasons_stale = false;
    rooms_forget(&sched->rooms);
    STRMAP_EACH (each, &sched->admission.classes)
        eqclass_reopen(sched->tree, &((struct gang_class *)each.value)->base);
}

static void plan_refresh(struct sched *sched)
{
    int64_t delay = REFRESH_DELAY + REFRESH_DELAY_PER_GANG * (int64_t)sched->admission.waiting;

    if (!sched->admission.waiting)
        sched->admission.refresh_at = TIME_NEVER;
    else if (sched->admission.reasons_stale)
        sched->admission.refresh_at = MIN(sched->admission.refresh_at, sched->now + delay);
    sched->admission.reasons_stale = false;
}

/* Returns whether anything has changed. */
static bool give_out_room(struct sched *sched)
{
    if (sched->scaling.asking.len && scale_ups_follow(sched))
        return true;
    return !sched->lists.unstored.len && (admit_next(sched) || grow_gangs(sched) ||
                                          preempt_review(sched) || scale_ups_review(sched));
}

static void follow_past_use(struct sched *sched)
{
    accrual_count(sched);
    spending_review(sched);
    if (standings_are_stale(sched->tree)) {
        sched->tree->ranked_at = sched->tree->past.now;
        order_invalidate(sched->tree);
    }
}

void sched_run(struct sched *sched, int64_t now)
{
    sched->now = MAX(sched->now, now);
    sched->runs++;
    past_use_set_time(&sched->tree->past, sched->now);
    fire_timers(sched);
    nodes_settle(sched);

    bool windows_changed = sched->windows.count && clearing_begin_run(sched);

    settle(sched);
    follow_past_use(sched);
    if (windows_changed || sched->admission.refresh_at <= sched->now)
        refresh(sched);

    do {
        settle(sched);
    } while (offer_room_to_lost_members(sched) || give_out_room(sched));

    launch_bind_arrivals(sched);
    accrual_count(sched);
    clocks_advance(sched);
    wake_turned_away(sched);
    if (sched->windows.count)
        clearing_end_run(sched);
    order_update(sched->tree);
    queue_tree_sweep(sched->tree);
    cluster_sweep(sched->cluster);
    plan_refresh(sched);
}

int64_t sched_deadline(const struct sched *sched)
{
    const struct heap_handle *first = heap_first(&sched->lists.timers);
    int64_t deadline = spending_deadline(sched);

    deadline = MIN(deadline, sched->admission.refresh_at);

    if (sched->windows.count)
        deadline = MIN(deadline, sched->windows.review_at);
    if (!sched->lists.unstored.len) {
        deadline = MIN(deadline, MIN(sched->preemption.review_at, blocking_next_turn(sched)));
        deadline = MIN(deadline, sched->scaling.review_at);
    }

    return first ? MIN(deadline, CONTAINER_OF(first, struct gang, links.timer)->links.wake_at)
                 : deadline;
}
