/* controller.c - start-up, and the queue of jobs to reconcile. */
#include "launch/own/controller.h"

#include "base/duration.h"
#include "launch/own/lifecycle.h"
#include "launch/own/shadow.h"
#include "launch/own/submit.h"
#include "launch/own/turns.h"
#include "launch/own/watches.h"

#define JOBS_PER_TURN 256

/* A pass costs time for each member, and a large job's events come one by one, so it rests between
 * passes. While its pods are being created, it must come back before the API server runs out. */
#define MEMBERS_PER_REST_MS 2
#define MEMBERS_PER_REST_MS_CREATING 10
#define REST_MOST_MS 250

struct job_options job_default_options(void)
{
    return (struct job_options){.build = default_build_options, .ready_timeout = 30 * MINUTE_MS};
}

static int64_t rest_ms(const struct job *job)
{
    int64_t members = (int64_t)strmap_len(&job->pods);
    int64_t rest = members / MEMBERS_PER_REST_MS;

    if (job->run && kube_calls_pending(&job->run->creations) > 0) {
        int64_t stretch = 1 + kube_client_slack_ms(job->controller->link.client) / 2;

        rest = members * stretch / MEMBERS_PER_REST_MS_CREATING;
    }
    return MIN(rest, REST_MOST_MS);
}

void job_visit(struct job *job)
{
    struct job_controller *controller = job->controller;

    if (job->is_proposal)
        return;
    if (controller->options.shadow) {
        shadow_visit(job);
    } else if (!job->has_object && !job->is_listed &&
               strmap_len(&job->pods) + strmap_len(&job->services) == 0) {
        job_destroy(job);
    } else if (!job->has_object) {
        return;
    } else if (!driver_is_deciding(controller->link.driver)) {
        job_submit(job);
        list_append(&controller->parked, &job->link);
    } else if (job_submit(job)) {
        job_wake(job); /* again, once the core has had its pass */
    } else {
        job_reconcile(job);
        job->rest_until = job_now(job) + rest_ms(job);
    }
}

static void visit_awake_jobs(void *context)
{
    struct job_controller *controller = context;

    if (controller->shared->is_loading)
        return;
    for (size_t left = MIN(controller->awake.len, JOBS_PER_TURN); left > 0; left--) {
        struct job *job = LIST_ITEM(controller->awake.first, struct job, link);

        list_remove(&job->link);
        job_visit(job);
    }
    /* This puts the task behind the core's pass, if these jobs have called for one. */
    task_cancel(&controller->task);
    if (controller->awake.len > 0)
        task_schedule(&controller->task);
}

bool job_controller_is_synced(const struct job_controller *controller)
{
    return informer_is_synced(controller->services);
}

void job_controller_loaded(struct job_controller *controller)
{
    member_watches_replay_early(controller);
    task_schedule(&controller->task);
}

bool job_controller_is_idle(const struct job_controller *controller)
{
    return controller->awake.len == 0;
}

void job_controller_begin(struct job_controller *controller)
{
    LIST_EACH (job, &controller->parked, struct job, link)
        job_wake(job);
}

void job_controller_resubmit(struct job_controller *controller, bool only_with_class)
{
    STRMAP_EACH (each, &controller->jobs) {
        struct job *job = each.value;

        if (!only_with_class || job_request_class(&job->request)) {
            job->gang_current = false;
            job_wake(job);
        }
    }
}

struct job_controller *job_controller_create(struct launch_shared *shared,
                                             const struct job_options *options)
{
    struct job_controller *controller = xcalloc(1, sizeof(*controller));

    controller->shared = shared;
    controller->link = shared->link;
    controller->loop = kube_client_loop(shared->link.client);
    controller->options = *options;
    task_init(&controller->task, controller->loop, visit_awake_jobs, controller);
    launch_lanes_start(controller);
    job_watches_start(controller);
    member_watches_start(controller);
    return controller;
}

void job_controller_destroy(struct job_controller *controller)
{
    STRMAP_EACH (each, &controller->jobs)
        job_destroy(each.value);
    informer_destroy(controller->services);
    strmap_clear(&controller->pod_owners, NULL);
    strmap_clear(&controller->service_owners, NULL);
    strmap_clear(&controller->early_pods, free);
    strmap_clear(&controller->lost_nodes, free);

    launch_lanes_stop(controller);
    task_cancel(&controller->task);
    free(controller);
}
