/* job.c - a job's life in memory, and when it is looked at. */
#include "launch/own/job.h"

#include "base/atom.h"
#include "base/duration.h"
#include "kube/recorder.h"
#include "launch/own/submit.h"
#include "launch/own/watches.h"
#include "net/backoff.h"
#include "sched/inspect.h"

#define RETRY_FIRST_MS 200
#define RETRY_MOST_MS (15 * SECOND_MS)

static void gang_changed(struct gang_owner *owner)
{
    job_wake(CONTAINER_OF(owner, struct job, owner));
}

static void timer_fired(void *job)
{
    job_wake(job);
}

struct job *job_create(struct job_controller *controller)
{
    struct job *job = xcalloc(1, sizeof(*job));

    job->owner.changed = gang_changed;
    job->owner.class = &job_workload_class;
    job->controller = controller;
    timer_init(&job->timer, controller->loop, timer_fired, job);
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        job->shapes[role] =
            (struct shape_use){.client = &job_shape_client, .owner = job, .role = role};
    job->class_check = (struct class_check){.client = &job_class_client, .owner = job};
    return job;
}

struct job *job_find_or_add(struct job_controller *controller, const char *uid)
{
    struct job *job = strmap_get(&controller->jobs, uid);

    if (!job) {
        job = job_create(controller);
        job->uid = strmap_put(&controller->jobs, uid, job);
    }
    return job;
}

static void run_destroy(struct job_run *run)
{
    if (!run)
        return;
    kube_calls_cancel(&run->creations);
    bitset_clear(&run->creating);
    for (size_t i = 0; i < ARRAY_LEN(run->batches); i++)
        atom_release(run->batches[i].first);
    json_free(run->extras);
    strmap_clear(&run->extra_hashes, free);
    atom_release(run->autoscaler_uid);
    free(run);
}

void job_destroy(struct job *job)
{
    kube_calls_cancel(&job->calls);
    run_destroy(job->run);
    STRMAP_EACH (each, &job->pods)
        job_forget_pod(job, each.value);
    STRMAP_EACH (each, &job->services)
        job_forget_service(job, each.key);
    shape_uses_release(job_shapes(job));
    class_check_clear(&job->class_check);
    job_spec_clear(&job->spec);
    job_request_clear(&job->request);
    job_status_clear(&job->status);
    job_record_clear(&job->record);
    startup_clear(&job->startup);
    ATOMS_RELEASE(job->shadow_gang, job->settings);
    list_remove(&job->in_lane);
    list_remove(&job->link);
    timer_stop(&job->timer);
    strmap_remove(&job->controller->jobs, job->uid);
    free(job);
}

struct job_run *job_run(struct job *job)
{
    if (!job->run)
        job->run = xcalloc(1, sizeof(*job->run));
    return job->run;
}

struct job_pod *job_add_pod(struct job *job, const char *name)
{
    struct job_pod *predecessor = strmap_get(&job->pods, name);
    struct job_pod *pod = xcalloc(1, sizeof(*pod));

    if (predecessor)
        job_forget_pod(job, predecessor);
    strmap_put(&job->pods, name, pod);
    return pod;
}

struct shape_uses job_shapes(struct job *job)
{
    return (struct shape_uses){job->shapes, JOB_MAX_ROLES};
}

bool job_is_admitted(const struct job *job)
{
    struct gang_view gang;

    return sched_gang_view(driver_sched(job->controller->link.driver), job->uid, &gang) &&
           (gang.phase == GANG_LAUNCHING || gang.phase == GANG_RUNNING);
}

int64_t job_now(const struct job *job)
{
    return loop_now(job->controller->loop);
}

void job_wake(struct job *job)
{
    if (!timer_await(&job->timer, job->rest_until))
        return;
    list_append(&job->controller->awake, &job->link);
    task_schedule(&job->controller->task);
}

void retry_later(struct job *job, struct retry *retry)
{
    /* Writes that were sent together fail together, and count as one failure. */
    if (retry->at <= job_now(job))
        retry->at = job_now(job) + backoff_delay(retry->failures++, RETRY_FIRST_MS, RETRY_MOST_MS);
    timer_by(&job->timer, retry->at);
}

void job_event(const struct job *job, bool warning, const char *what, const char *format, ...)
{
    const struct job_spec *spec = &job->spec;
    bool prefixed = what[0] == '+';
    char *reason = xasprintf("%s%s", prefixed ? spec->kind->name : "", what + prefixed);

    DECLARE_FORMATTED(message, format);
    recorder_emit(job->controller->link.recorder,
                  &(struct event){
                      .api_version = spec->api_version,
                      .kind = spec->kind->name,
                      .object = {spec->namespace, spec->name, spec->uid, NULL},
                      .warning = warning,
                      .reason = reason,
                  },
                  "%s", message);
    free(message);
    free(reason);
}
