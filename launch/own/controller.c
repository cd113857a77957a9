/* controller.c - start-up, and the queue of jobs to reconcile. */
#include "launch/own/controller.h"

#include "base/duration.h"
#include "base/error.h"
#include "kube/link.h"
#include "kube/mirror.h"
#include "launch/own/job.h"

#define JOBS_PER_TURN 256
#define START_CHECK_MS 50

/* A pass costs time for each member, and a large job's events come one by one, so it rests between
 * passes. While its pods are being created, it must come back before the API server runs out. */
#define MEMBERS_PER_REST_MS 2
#define MEMBERS_PER_REST_MS_CREATING 10
#define REST_MOST_MS 250

/* At start-up, jobs whose dry runs are quick must not pass older ones whose dry runs are not. */
#define SHAPES_AWAITED_MS (10 * SECOND_MS)

struct job_options job_default_options(void)
{
    return (struct job_options){.build = default_build_options, .ready_timeout = 30 * MINUTE_MS};
}

static int64_t rest_ms(const struct job *job)
{
    int64_t members = (int64_t)strmap_len(&job->pods);
    int64_t rest = members / MEMBERS_PER_REST_MS;

    if (job->run && kube_calls_pending(&job->run->creations) > 0) {
        int64_t stretch = 1 + kube_client_slack_ms(job->controller->kube) / 2;

        rest = members * stretch / MEMBERS_PER_REST_MS_CREATING;
    }
    return MIN(rest, REST_MOST_MS);
}

void job_visit(struct job *job)
{
    struct job_controller *controller = job->controller;

    if (controller->options.shadow) {
        shadow_visit(job);
    } else if (!job->source && !job->is_listed &&
               strmap_len(&job->pods) + strmap_len(&job->services) == 0) {
        job_destroy(job);
    } else if (!job->source) {
        return;
    } else if (!driver_is_deciding(controller->driver)) {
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

    if (controller->lists_awaited > 0)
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

static void check_start(void *context)
{
    struct job_controller *controller = context;
    bool has_shapes = shape_cache_pending(controller->shapes) == 0 ||
                      loop_now(controller->loop) >= controller->hold_until;

    if (controller->holds_driver && controller->awake.len == 0 && has_shapes) {
        controller->holds_driver = false;
        driver_release(controller->driver);
    }
    if (!driver_is_deciding(controller->driver)) {
        timer_after(&controller->start_timer, START_CHECK_MS);
        return;
    }
    LIST_EACH (job, &controller->parked, struct job, link)
        job_wake(job);
}

void job_controller_list_done(void *context)
{
    struct job_controller *controller = context;

    if (--controller->lists_awaited > 0)
        return;
    member_watches_replay_early(controller);
    controller->hold_until = loop_now(controller->loop) + SHAPES_AWAITED_MS;
    task_schedule(&controller->task);
    timer_after(&controller->start_timer, 0);
}

struct job_controller *job_controller_create(const struct cluster_link *link,
                                             const struct job_options *options)
{
    struct job_controller *controller = xcalloc(1, sizeof(*controller));

    controller->kube = link->client;
    controller->driver = link->driver;
    controller->mirror = link->mirror;
    controller->recorder = link->recorder;
    controller->scope = link->scope;
    controller->loop = kube_client_loop(link->client);
    controller->options = *options;
    controller->shapes = shape_cache_create(link->client, link->mirror, &job_shape_client);
    task_init(&controller->task, controller->loop, visit_awake_jobs, controller);
    timer_init(&controller->start_timer, controller->loop, check_start, controller);
    launch_lanes_start(controller);

    controller->holds_driver = true;
    driver_hold(controller->driver);
    job_sources_start(controller);
    member_watches_start(controller);
    priority_watches_start(controller);
    return controller;
}

void job_controller_destroy(struct job_controller *controller)
{
    if (!controller)
        return;
    STRMAP_EACH (each, &controller->jobs)
        job_destroy(each.value);
    job_sources_stop(controller);
    priority_watches_stop(controller);
    informer_destroy(controller->services);
    shape_cache_destroy(controller->shapes);
    strmap_clear(&controller->pod_owners, NULL);
    strmap_clear(&controller->service_owners, NULL);
    strmap_clear(&controller->early_pods, free);
    strmap_clear(&controller->lost_nodes, free);
    node_faults_clear(&controller->node_faults);
    launch_lanes_stop(controller);
    task_cancel(&controller->task);
    timer_stop(&controller->start_timer);
    free(controller);
}

static bool draft_role(const struct job_controller *controller, const struct job_build *build,
                       int role, struct job_draft *draft, int32_t *priority, struct error *err)
{
    const struct job_kind *kind = draft->spec.kind;
    json_object *probe = job_build_probe(build, role);
    const struct priority_class *class =
        mirror_priority_class(controller->mirror, json_text(probe, "spec.priorityClassName"));

    *priority = MAX(*priority, class ? class->value : 0);
    draft->shapes[role] = mirror_shape(controller->mirror, probe, draft->spec.namespace, err);
    json_free(probe);
    return draft->shapes[role] ||
           error_wrap(err, "spec.%s.%s.template", kind->specs_key, kind->roles[role].name);
}

bool job_controller_draft(const struct job_controller *controller, json_object *manifest,
                          struct job_draft *draft, struct error *err)
{
    const struct job_kind *kind = job_kind_of_manifest(manifest);
    int32_t priority = INT32_MIN;
    bool ok = true;

    *draft = (struct job_draft){0};
    if (!kind)
        return error_set(err, "kind: not a job of the group kubeflow.org");
    if (!job_spec_read(&draft->spec, kind, manifest, err) ||
        !job_request_read(&draft->request, &draft->spec, manifest, err))
        return false;

    struct job_build build = job_build_open(&draft->spec, &controller->options.build);
    for (int role = 0; ok && role < JOB_MAX_ROLES; role++) {
        if (draft->spec.roles[role].count > 0)
            ok = draft_role(controller, &build, role, draft, &priority, err);
    }
    job_gang_fill(&draft->gang, &build, &draft->request, draft->shapes);
    job_build_close(&build);
    draft->gang.spec.priority = priority;
    draft->gang.spec.queued_at = loop_now(controller->loop);
    return ok && priority_by_name(controller, &draft->request, &draft->gang.spec, err);
}

void job_draft_clear(struct job_draft *draft)
{
    job_gang_clear(&draft->gang);
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        shape_release(draft->shapes[role]);
    job_request_clear(&draft->request);
    job_spec_clear(&draft->spec);
}
