#include "sched/scale_up/pause.h"

#include "sched/admission/needs.h"
#include "sched/scale_up/scale_up.h"

static bool has_failed(const struct gang *gang)
{
    return gang->scale_up && gang->scale_up->state == SCALE_UP_NONE;
}

const struct scale_up_memory *gang_scale_up_pause(struct sched *sched, const struct gang *gang)
{
    const struct needs *needs =
        gang_class(gang) ? gang_class(gang)->needs : needs_find(sched, gang);
    const struct scale_up_memory *longest = NULL;

    if (!needs)
        return NULL;
    LIST_EACH (failed, &needs->failed, struct scale_up, link) {
        if (failed->gang->space == gang->space &&
            failed->memory.paused_until > (longest ? longest->paused_until : sched->now))
            longest = &failed->memory;
    }
    return longest;
}

void pause_join_class(struct gang *gang)
{
    if (has_failed(gang) && gang_class(gang))
        list_append(&gang_class(gang)->needs->failed, &gang->scale_up->link);
}

void pause_leave_class(struct gang *gang)
{
    if (has_failed(gang))
        list_remove(&gang->scale_up->link);
}
