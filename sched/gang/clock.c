#include "sched/gang/clock.h"

#include "gpu/model.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"

/* What the pods of an attempt that is over are taken to have needed to stop: Kubernetes' default.
 */
#define STOP_MS (30 * SECOND_MS)

void clock_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    gang->charge.clock = memory->clock;
    gang->charge.gap = memory->is_stopping ? GAP_STOPPING : GAP_ADMITTED;
    list_append(&sched->lists.repriced, &gang->links.repriced);
}

static double span(int64_t held, int64_t from, int64_t to)
{
    return gpu_clock_read(&(struct gpu_clock){0, from, held}, to);
}

/* What the gang's pods show of the time since its clock was stored. */
struct evidence {
    double gpu_ms;
    int64_t first_end; /* a pod that started later may have taken over from another */
    int64_t held;      /* by those that had not ended by then, and took over from none */
    int64_t held_then; /* by those of them that had started */
    int64_t live;      /* by those that have not ended now */
    int64_t last_end;  /* of any, or else the start of that time */
};

static int64_t gpus_of(const struct sched *sched, const struct pod *pod)
{
    const struct node *node = cluster_find_node(sched->cluster, pod->node);
    struct resources cost = {0};

    gpu_add_worth(&cost, node ? node->gpus : NULL, &pod->shape->request);

    int64_t held = resources_get(&cost, RESOURCE_PHYSICAL_GPU);

    resources_clear(&cost);
    return held;
}

static void weigh_pod(const struct sched *sched, const struct pod *pod, struct evidence *evidence)
{
    const struct gpu_clock *clock = &pod->gang->charge.clock;
    int64_t end = pod->state == POD_LIVE ? sched->now : MIN(pod->ended_at, sched->now);

    if (!pod->node || !pod->started_at || end <= clock->counted_at)
        return;

    int64_t held = gpus_of(sched, pod);

    /* One that the clock left out had been stranded, and its node has come back since. */
    if (pod->terminating && pod->started_at < clock->counted_at &&
        evidence->held_then + held > clock->held + GPU_WHOLE / 1000)
        return;
    evidence->gpu_ms += span(held, MAX(clock->counted_at, pod->started_at), end);
    if (pod->started_at < MAX(evidence->first_end, clock->counted_at + STOP_MS))
        evidence->held += held;
    evidence->held_then += pod->started_at < clock->counted_at ? held : 0;
    evidence->live += pod->state == POD_LIVE ? held : 0;
    evidence->last_end = MAX(evidence->last_end, pod->ended_at);
}

static struct evidence weigh_pods(const struct sched *sched, const struct gang *gang)
{
    struct evidence evidence = {.last_end =
                                    MAX(gang->charge.clock.counted_at, gang->attempt.admitted_at)};

    evidence.first_end = TIME_NEVER;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->started_at && pod->ended_at > gang->charge.clock.counted_at)
            evidence.first_end = MIN(evidence.first_end, pod->ended_at);
    }
    for (int terminating = 0; terminating < 2; terminating++) {
        LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
            if (pod->terminating == terminating)
                weigh_pod(sched, pod, &evidence);
        }
    }
    return evidence;
}

/* What is held for members whose pods have yet to start. */
static int64_t held_without_pods(const struct gang *gang)
{
    int64_t held = 0;

    GANG_MEMBERS_EACH (member, gang) {
        /* An array keeps no room between its pods. */
        if (gang->terms.is_array && !member_is_required(member))
            continue;
        held += resources_get(&member->seat.cost, RESOURCE_PHYSICAL_GPU);
        if (member->pod && !member->pod->started_at)
            held += resources_get(&member->pod->seat.cost, RESOURCE_PHYSICAL_GPU);
    }
    return held;
}

/* Until when pods that have vanished are charged. One that was done may have been so for long. */
static int64_t presumed_end(const struct sched *sched, const struct gang *gang, int64_t last_end)
{
    int64_t since = gang->charge.clock.counted_at;

    GANG_MEMBERS_EACH (member, gang) {
        if (member->fate == FATE_DONE && !member->pod)
            return since;
    }
    if (gang->charge.gap != GAP_STOPPING)
        return sched->now;
    return MIN(MAX(since + STOP_MS, last_end), sched->now);
}

/* Each pod is charged for as long as it ran. For those that have vanished there are two estimates:
 * the seats that are empty now, and what was held then beyond what the pods explain. */
void clock_make_up_gap(const struct sched *sched, struct gang *gang)
{
    struct gpu_clock *clock = &gang->charge.clock;

    if (!gang->charge.gap)
        return;

    const struct evidence evidence = weigh_pods(sched, gang);
    int64_t seats = MIN(held_without_pods(gang),
                        clock->counted_at ? MAX(clock->held - evidence.live, 0) : INT64_MAX);
    double vacant = evidence.last_end ? span(seats, evidence.last_end, sched->now) : 0;
    double unexplained = span(MAX(clock->held - evidence.held, 0), clock->counted_at,
                              presumed_end(sched, gang, evidence.last_end));

    /* A gang that cannot have shrunk and grown again has held this all along. */
    int64_t kept =
        gang_is_admitted(gang) && !gang->elastic ? MIN(clock->held, evidence.live + seats) : 0;
    double unused = MAX(span(clock->held, clock->counted_at, sched->now) - evidence.gpu_ms, 0);
    double gpu_ms = MAX(evidence.gpu_ms + MAX(vacant, MIN(unexplained, unused)),
                        span(kept, clock->counted_at, sched->now));

    *clock = (struct gpu_clock){clock->gpu_ms + gpu_ms, sched->now, 0};
    gang->charge.untraced += vacant > 0 || unexplained > 0;
    gang->charge.gap = GAP_NONE;
    gang->charge.ended = 0;
}

void clock_note_end(const struct sched *sched, const struct pod *pod)
{
    struct gang_charge *charge = &pod->gang->charge;

    if (pod->node && pod->started_at && pod->ended_at)
        charge->ended = MIN(charge->ended + gpus_of(sched, pod), charge->clock.held);
}

/* A gang that runs straight through gives GPUs back only as pods end, which their times show. */
static void note_change(struct gang *gang, int64_t held)
{
    struct gang_charge *charge = &gang->charge;
    int64_t given_back = charge->clock.held - held;

    if (gang_is_admitted(gang) ? given_back > charge->ended
                               : given_back > 0 && gang_stuck_pod(gang))
        charge->untraced++;
    charge->ended = gang_is_admitted(gang) ? MAX(charge->ended - MAX(given_back, 0), 0) : 0;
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
        clock_make_up_gap(sched, gang);
        note_change(gang, held);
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
