#include "sched/gang/clock.h"

#include "gpu/model.h"

void clock_restore(struct sched *sched, struct gang *gang, const struct gpu_clock *stored)
{
    gang->charge.clock = (struct gpu_clock){stored->gpu_ms, stored->counted_at, 0};
    gang->charge.has_gap = true;
    list_append(&sched->lists.repriced, &gang->links.repriced);
}

static void add_span(struct gpu_clock *clock, const struct resources *cost, int64_t from,
                     int64_t to)
{
    const struct gpu_clock span = {0, from, resources_get(cost, RESOURCE_PHYSICAL_GPU)};

    clock->gpu_ms += gpu_clock_read(&span, to);
}

/* Each pod is charged for as long as it ran. A member without one has held its seat since the last
 * pod ended. */
static void make_up_gap(const struct sched *sched, struct gang *gang)
{
    struct gpu_clock *clock = &gang->charge.clock;
    int64_t last_end = clock->counted_at;
    struct resources cost = {0};

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod->node || !pod->started_at)
            continue;

        const struct node *node = cluster_find_node(sched->cluster, pod->node);

        cost.len = 0;
        gpu_add_worth(&cost, node ? node->gpus : NULL, &pod->shape->request);
        add_span(clock, &cost, MAX(clock->counted_at, pod->started_at),
                 pod->state == POD_LIVE ? sched->now : MIN(pod->ended_at, sched->now));
        last_end = MAX(last_end, pod->ended_at);
    }
    resources_clear(&cost);
    GANG_MEMBERS_EACH (member, gang) {
        const struct pod *pod = member->pod;
        const struct seat *seat =
            pod && !pod->started_at && pod->seat.booking.shape ? &pod->seat : &member->seat;

        if (last_end)
            add_span(clock, &seat->cost, MAX(last_end, gang->attempt.admitted_at), sched->now);
    }
}

void clocks_advance(struct sched *sched)
{
    LIST_EACH (gang, &sched->lists.repriced, struct gang, links.repriced) {
        struct gpu_clock *clock = &gang->charge.clock;

        list_remove(&gang->links.repriced);
        if (gang->charge.has_gap)
            make_up_gap(sched, gang);
        gang->charge.has_gap = false;
        *clock = (struct gpu_clock){gpu_clock_read(clock, sched->now), sched->now,
                                    resources_get(&gang->charge.used, RESOURCE_PHYSICAL_GPU)};
    }
}
