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
#include "kube/informer.h"
#include "launch/own/job.h"

struct job_guest {
    struct job *job;
};

const char *shadow_gang_uid(struct job_controller *controller, const char *uid, uint32_t attempt)
{
    snprintf(controller->shadow_gang, sizeof(controller->shadow_gang), "%s/%" PRIu32, uid, attempt);
    return controller->shadow_gang;
}

static void drop_gang(struct job *job)
{
    if (job->shadow_gang)
        sched_drop_gang(driver_change(job->controller->driver), job->shadow_gang);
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

void shadow_take_status(struct job *job, const struct job_kind *kind, json_object *object)
{
    job_status_clear(&job->status);
    job_status_read(&job->status, kind, object);
    job_wake(job);
}

void shadow_visit(struct job *job)
{
    if (job->is_guest)
        return;
    STRMAP_EACH (each, &job->pods) {
        if (((struct job_pod *)each.value)->gone)
            job_forget_pod(job, each.value);
    }
    if (job->source) {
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
    const struct job *job = strmap_get(&controller->jobs, uid);

    return job && job->shadow_gang && !job_awaits_shapes(job) && job->gang_current;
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

struct job_guest *job_guest_create(struct job_controller *controller, const struct job_kind *kind,
                                   json_object *object, struct error *err)
{
    struct job_guest *guest = xcalloc(1, sizeof(*guest));
    char *key = xasprintf("guest/%s", object_ref_of(object).uid);
    struct job *job = guest->job = job_find_or_add(controller, key);

    free(key);
    job->is_guest = true;
    if (!job_spec_read(&job->spec, kind, object, err) ||
        !job_request_read(&job->request, &job->spec, object, err)) {
        job_guest_destroy(guest);
        return NULL;
    }

    struct job_build build = job_build_open(&job->spec, &controller->options.build);

    job_look_up_shapes(job, &build);
    job_build_close(&build);
    return guest;
}

void job_guest_destroy(struct job_guest *guest)
{
    if (guest)
        job_destroy(guest->job);
    free(guest);
}

bool job_guest_awaits_shapes(const struct job_guest *guest)
{
    return job_awaits_shapes(guest->job);
}

int32_t job_guest_priority(const struct job_guest *guest)
{
    struct gang_spec gang = {0};

    job_set_priority(guest->job, &gang, NULL);
    return gang.priority;
}

void job_guest_describe(struct job_guest *guest, struct job_gang *gang, struct error *why)
{
    struct job *job = guest->job;
    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);

    job_describe(job, &build, gang, why);
    job_build_close(&build);
    gang->spec.owner = NULL;
    gang->spec.queued_at = job_now(job);
}
