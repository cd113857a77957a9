#include "sched/inquiry/stand_in.h"

#include "sched/rehearsal/rehearsal.h"

static bool drop_stopping_pods(struct sched *sched, struct gang *gang)
{
    bool has_dropped = false;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod_is_stopping(pod)) {
            sched_drop_pod(sched, pod->uid);
            has_dropped = true;
        }
    }
    return has_dropped;
}

bool stand_in_for_controllers(struct sched *sched)
{
    bool has_acted = false;

    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (gang->phase == GANG_LAUNCHING)
            sched_defer_launch(sched, gang->uid, true);
        if (gang->time.expired && gang_is_admitted(gang)) {
            sched_drop_gang(sched, gang->uid);
            has_acted = true;
        }
    }
    LIST_EACH (gang, &sched->lists.unstored, struct gang, links.unstored)
        has_acted |= sched_requeue_stored(sched, gang->uid);
    LIST_EACH (gang, &sched->lists.stopping, struct gang, links.stopping)
        has_acted |= drop_stopping_pods(sched, gang);
    return has_acted;
}
