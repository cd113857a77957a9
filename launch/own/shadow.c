/* shadow.c - keeps a core in step with the decisions of another muster.
 *
 * The core admits a waiting job as the other will, but perhaps to other nodes and under another
 * attempt number. So a job is one gang while it has no pods, and a new one for each attempt that
 * its pods show. */
#include "launch/own/shadow.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/text.h"
#include "launch/own/submit.h"
#include "launch/own/watches.h"

const char *shadow_gang_uid(struct job_controller *controller, const char *uid, uint32_t attempt)
{
    snprintf(controller->shadow_gang, sizeof(controller->shadow_gang), "%s/%" PRIu32, uid, attempt);
    return controller->shadow_gang;
}

static void drop_gang(struct job *job)
{
    if (job->shadow_gang)
        sched_drop_gang(driver_change(job->controller->link.driver), job->shadow_gang);
    atom_replace(&job->shadow_gang, NULL);
}

void shadow_name_gang(struct job *job, struct gang_spec *gang)
{
    const char *uid = gang->memory.admitted
                          ? shadow_gang_uid(job->controller, job->uid, gang->memory.attempt)
                          : job->uid;

    if (!text_equal(uid, job->shadow_gang)) {
        drop_gang(job);
        job->shadow_gang = atom_get(uid);
    }
    gang->uid = job->shadow_gang;
    gang->owner = NULL;
}

void shadow_take_status(struct job *job, const struct kind *kind, json_object *object)
{
    job_status_clear(&job->status);
    job_status_read(&job->status, kind, object);
    job_wake(job);
}

void shadow_visit(struct job *job)
{
    STRMAP_EACH (each, &job->pods) {
        if (((struct job_pod *)each.value)->gone)
            job_forget_pod(job, each.value);
    }
    if (job->has_object) {
        job->gang_current = false;
        job_submit(job);
        return;
    }
    drop_gang(job);
    if (strmap_len(&job->pods) + strmap_len(&job->services) == 0)
        job_destroy(job);
}

bool shadow_counts_job(const struct job_controller *controller, const char *uid)
{
    struct job *job = strmap_get(&controller->jobs, uid);

    return job && job->shadow_gang && !shape_uses_are_awaited(job_shapes(job)) && job->gang_current;
}

bool shadow_has_live_pods(const struct job_controller *controller, const char *uid)
{
    const struct job *job = strmap_get(&controller->jobs, uid);

    if (!job)
        return false;
    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (!pod->gone && !job_pod_has_ended(pod))
            return true;
    }
    return false;
}
