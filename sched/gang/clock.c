/* clock.c - a stored clock says what the gang held at one moment, and its pods' own times say which
 * of that has been given back since. After any other change the clock is stored again. */
#include "sched/gang/clock.h"

#include "gpu/claimed.h"
#include "gpu/model.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"

/* What vanished pods of an attempt that is over took to stop: Kubernetes' default grace period. */
#define STOP_MS (30 * SECOND_MS)

#define STORE_LATER_MS MINUTE_MS

/* A stored clock is rounded to this. */
#define STORED_PRECISION (GPU_WHOLE / 1000)

void clock_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    gang->charge.clock = memory->clock;
    gang->charge.stored_at = memory->clock.counted_at;
    gang->charge.gap = memory->is_stopping ? GAP_STOPPING : GAP_ADMITTED;
    list_append(&sched->lists.repriced, &gang->links.repriced);
}

void sched_gang_stored(struct sched *sched, const char *uid, const struct gang_memory *memory)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang)
        return;
    gang->charge.stored_at = memory->clock.counted_at;
    if (memory->running)
        gang->charge.store_by = 0;
    /* It was taken between an event and the run that prices it, and so still has pods that have
     * ended. */
    if (gang->links.repriced.list)
        gang->charge.traced = memory->clock.held;
}

void sched_gang_lost_times(struct sched *sched, const char *uid)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (gang && gang->charge.gap)
        gang->charge.gap = GAP_UNTIMED;
}

static double span(int64_t held, int64_t from, int64_t to)
{
    return gpu_clock_read(&(struct gpu_clock){0, from, held}, to);
}

/* A pod's claims go when it ends, and then only its shape tells what they were. */
static int64_t gpus_of(const struct sched *sched, const struct pod *pod)
{
    const struct node *node = cluster_find_node(sched->cluster, pod->node);

    if (gpu_cost_is_guessed(&pod->seat.booking) && pod->seat.account)
        return resources_get(&pod->seat.cost, RESOURCE_PHYSICAL_GPU);
    if (pod->seat.booking.holder)
        return gpu_booking_worth(&pod->seat.booking);
    return gpu_worth(node ? node->gpus : NULL, &pod->shape->request) +
           shape_claims_worth(pod->shape);
}

/* The time since the clock was stored, as it is gone through pod by pod. */
struct replay {
    int64_t from;
    int64_t until;     /* when pods that have vanished are taken to have ended */
    int64_t unclaimed; /* of what was held: empty seats, and pods that have vanished */
    int64_t live;
    bool has_outgrown; /* a pod has taken more than that */
    double gpu_ms;
};

static int64_t end_of(const struct sched *sched, const struct pod *pod)
{
    return pod->state == POD_LIVE ? sched->now : MIN(pod->ended_at, sched->now);
}

static void replay_pod(const struct sched *sched, const struct pod *pod, struct replay *replay)
{
    int64_t start = MAX(pod->started_at, replay->from);
    int64_t held = gpus_of(sched, pod);
    int64_t claimed = MIN(held, replay->unclaimed);
    bool is_extra = held > claimed + STORED_PRECISION;
    bool was_overdue = pod->gang->charge.gap == GAP_STOPPING && pod->gone_by &&
                       pod->gone_by + STOP_MS < replay->from;

    /* One that the clock left out had been stranded, and its node has come back since. */
    if (pod->terminating && pod->started_at < replay->from && (is_extra || was_overdue))
        return;
    replay->gpu_ms += span(claimed, replay->from, MIN(start, replay->until)) +
                      span(held, start, end_of(sched, pod));
    replay->unclaimed -= claimed;
    replay->live += pod->state == POD_LIVE ? held : 0;
    replay->has_outgrown |= is_extra;
}

/* Of the pods that were there already, those that may have been stranded come last. */
static int64_t turn_of(const struct pod *pod)
{
    int64_t from = pod->gang->charge.clock.counted_at;

    return pod->started_at < from ? pod->terminating : pod->started_at;
}

static int compare_turns(const void *a, const void *b)
{
    return COMPARE(turn_of(*(struct pod *const *)a), turn_of(*(struct pod *const *)b));
}

static int64_t presumed_end(const struct sched *sched, const struct gang *gang)
{
    int64_t since = gang->charge.clock.counted_at;
    int64_t end = since + STOP_MS;

    if (gang->charge.gap != GAP_STOPPING)
        return gang->charge.gap == GAP_UNTIMED ? since : sched->now;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        end = MAX(end, pod->ended_at);
    return MIN(end, sched->now);
}

static void make_up_gap(const struct sched *sched, struct gang *gang)
{
    struct gang_charge *charge = &gang->charge;
    struct replay replay = {.from = charge->clock.counted_at,
                            .until = presumed_end(sched, gang),
                            .unclaimed = charge->clock.held};
    VEC(struct pod *) pods = {0};

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->node && pod->started_at && end_of(sched, pod) > replay.from)
            VEC_PUSH(&pods, pod);
    }
    VEC_SORT(&pods, compare_turns);
    VEC_EACH (pod, &pods)
        replay_pod(sched, *pod, &replay);
    VEC_CLEAR(&pods);
    replay.gpu_ms += span(replay.unclaimed, replay.from, replay.until);

    charge->clock = (struct gpu_clock){charge->clock.gpu_ms + replay.gpu_ms, sched->now, 0};
    charge->traced = replay.live;
    charge->untraced +=
        replay.unclaimed > STORED_PRECISION || (replay.has_outgrown && gang->phase == GANG_RUNNING);
    charge->gap = GAP_NONE;
}

void clock_note_end(const struct sched *sched, const struct pod *pod)
{
    struct gang_charge *charge = &pod->gang->charge;

    /* News of an end comes late, and the stored clock may have counted the pod beyond it. */
    if (pod->started_at && pod->ended_at > charge->stored_at)
        charge->traced -= gpus_of(sched, pod);
}

void clock_store_now(struct sched *sched, struct gang *gang)
{
    gang->charge.store_by = 0;
    gang->charge.untraced++;
    gang_announce(sched, gang);
}

void clock_watch(struct sched *sched, struct gang *gang)
{
    if (gang->charge.store_by > sched->now)
        gang_wake_at(sched, gang, gang->charge.store_by);
    else if (gang->charge.store_by)
        clock_store_now(sched, gang);
}

void clock_store_later(struct sched *sched, struct gang *gang)
{
    if (!gang->charge.store_by)
        gang->charge.store_by = sched->now + STORE_LATER_MS;
    gang_wake_at(sched, gang, gang->charge.store_by);
}

/* Asks for the clock to be stored, unless a restart would work out what is held now. The caller
 * stores each attempt once it is under way, and again when it is over. */
static void note_change(struct sched *sched, struct gang *gang, int64_t held)
{
    struct gang_charge *charge = &gang->charge;
    bool is_new = gang->phase == GANG_LAUNCHING && !charge->clock.held;

    if (!gang_is_admitted(gang)) {
        charge->untraced += held < charge->clock.held && gang_stuck_pod(gang);
    } else if (held != charge->traced && !is_new && !gang->terms.is_array) {
        charge->untraced++;
    } else if (held != charge->traced && !is_new) {
        /* It starts pods all the time. */
        clock_store_later(sched, gang);
    }
    charge->traced = held;
}

static int compare_ages(const void *a, const void *b)
{
    return gang_compare_ages(*(struct gang *const *)a, *(struct gang *const *)b);
}

void clocks_advance(struct sched *sched)
{
    VEC(struct gang *) outdated = {0};

    LIST_EACH (gang, &sched->lists.repriced, struct gang, links.repriced) {
        struct gpu_clock *clock = &gang->charge.clock;
        int64_t held = resources_get(&gang->charge.used, RESOURCE_PHYSICAL_GPU);
        uint32_t untraced = gang->charge.untraced;

        list_remove(&gang->links.repriced);
        if (gang->charge.gap)
            make_up_gap(sched, gang);
        note_change(sched, gang, held);
        *clock = (struct gpu_clock){gpu_clock_read(clock, sched->now), sched->now, held};
        if (gang->charge.untraced != untraced)
            VEC_PUSH(&outdated, gang);
    }
    /* The list's order depends on when questions were asked, and actions must not. */
    VEC_SORT(&outdated, compare_ages);
    VEC_EACH (gang, &outdated)
        gang_announce(sched, *gang);
    VEC_CLEAR(&outdated);
}
