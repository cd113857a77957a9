#include "launch/own/submit.h"
#include "base/error.h"
#include "launch/own/lifecycle.h"
#include "launch/own/memory.h"
#include "launch/own/report.h"
#include "launch/own/shadow.h"
#include "launch/own/sweep.h"
#include "launch/own/verdict.h"
#include <string.h>

static json_object *probe_for(const struct job *job, int role)
{
    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);
    json_object *probe = job_build_probe(&build, role);

    /* Admission policies often refuse a pod that has no owner. */
    job_build_set_owner(&job->spec, probe);
    job_build_close(&build);
    return probe;
}

static json_object *build_probe(const struct shape_use *use)
{
    return probe_for(use->owner, use->role);
}

static void shape_answered(const struct shape_use *use, bool changed)
{
    struct job *job = use->owner;

    job->gang_current &= !changed;
    if (changed || job->run)
        job_wake(job);
}

const struct shape_client job_shape_client = {build_probe, shape_answered};

/* One role is enough, since a gang has the priority of its most important pods. */
static json_object *build_class_pod(void *owner)
{
    const struct job *job = owner;

    for (int role = 0; job->spec.text && role < JOB_MAX_ROLES; role++) {
        if (job->spec.roles[role].count > 0)
            return probe_for(job, role);
    }
    return NULL;
}

static void class_answered(void *owner)
{
    struct job *job = owner;

    job->gang_current = false;
    job_wake(job);
}

static void warn_of_class(void *owner, const char *reason, const char *text)
{
    const struct job *job = owner;

    if (!job->is_proposal && !job->controller->options.shadow)
        job_event(job, true, reason, "%s", text);
}

const struct class_client job_class_client = {build_class_pod, class_answered, warn_of_class};

static void look_up_shapes(struct job *job, const struct job_build *build)
{
    if (job->shapes_current)
        return;
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (job->spec.roles[role].count == 0)
            continue;

        json_object *probe = job_build_probe(build, role);
        shape_cache_use(job->controller->shared->shapes, &job->shapes[role], probe);
        json_free(probe);
    }
    job->shapes_current = true;
}

/* A job that cannot be read has the members that its pods and its record show. */
static void roles_from_pods(struct job *job)
{
    memset(job->spec.roles, 0, sizeof(job->spec.roles));
    JOB_PODS_EACH (pod, job) {
        struct job_role *role = &job->spec.roles[pod->role];
        uint32_t had = role_sizes_get(&job->record.gang.sizes, job_pod_role(pod, &job->spec));

        role->present = true;
        role->count = MAX(role->count, (int32_t)MIN(had, GANG_MEMBERS_MAX));
        role->count = role->minimum = MAX(role->count, pod->index + 1);
    }
}

static bool has_started(const struct job *job)
{
    const struct gang_memory *memory = &job->record.gang;

    return memory->running || (memory->admitted && strmap_len(&job->pods) > 0);
}

bool job_check_templates(const struct job *job, struct error *err)
{
    const struct recipe *recipe = job->spec.kind->recipe;

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        if (shape && shape->state == SHAPE_INVALID)
            return error_set(err, "spec.%s.%s.template: %s", recipe->specs_key,
                             recipe->roles[role].name, shape->problem);
    }
    return true;
}

/* Returns false, with the cause, if the gang cannot be admitted with the shapes that it has. A job
 * that already runs goes on with the best there are. */
static bool check_shapes(struct job *job, bool admitted, struct error *why)
{
    bool may_fail_it = !admitted && !job->is_proposal && !job->controller->options.shadow;
    bool usable = true;

    if (may_fail_it && !job_check_templates(job, why)) {
        job_fail(job, FAILED_VALIDATION, "%s", why->text);
        return false;
    }
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        if (shape && !(admitted && shape->shape))
            usable &= shape_use_is_ready(&job->shapes[role],
                                         job->spec.kind->recipe->roles[role].name, why);
    }
    return usable;
}

static enum gang_intent intent_of(const struct job *job)
{
    if (job_status_is_finished(&job->status))
        return GANG_FINISH;
    /* Under Kueue's handshake, a job that is created suspended waits for admission. */
    if (job->is_proposal && job->spec.policy.suspend && !job->request.has_kueue_label)
        return GANG_PAUSE;
    return job->suspension == SUSPENSION_PAUSE ? GANG_PAUSE : GANG_RUN;
}

void job_describe(struct job *job, struct job_gang *gang, struct error *why)
{
    const struct job_controller *controller = job->controller;
    const struct pod_shape *shapes[JOB_MAX_ROLES] = {0};
    struct job_build build = job_build_open(&job->spec, &controller->options.build);
    bool admitted = has_started(job);

    if (!job_status_is_finished(&job->status) && job->spec.text)
        look_up_shapes(job, &build);

    bool ready = check_shapes(job, admitted, why);

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        shapes[role] = shape ? shape->shape : NULL;
    }
    job_gang_fill(gang, &build, &job->request, shapes);
    job_build_close(&build);
    job_request_describe(&job->request, controller->link.scope, &gang->spec);
    shape_uses_set_priority(job_shapes(job), &gang->spec);
    gang->spec.intent = intent_of(job);
    if (gang->spec.intent == GANG_FINISH)
        gang->spec.outcome =
            job_status_holds(&job->status, JOB_FAILED) ? GANG_FAILED : GANG_SUCCEEDED;
    ready &= priorities_apply(controller->shared->priorities, &job->request, &job->class_check,
                              &gang->spec, ready ? why : NULL) ||
             admitted;
    if (!job->spec.text)
        ready = error_set(why, "its last edit is invalid");
    else if (job->record.doom)
        ready = error_set(why, "it may run only once, and %s", job->record.doom);
    gang->spec.owner = &job->owner;
    gang->spec.queued_at = job->queued_at;
    gang->spec.winds_down = job_clean_policy(job) != CLEAN_NONE;
    gang->spec.stores_requeues = !job->controller->options.shadow;
    gang->spec.not_ready = ready ? NULL : why->text;
    gang->spec.memory = job->record.gang;
    if (!job->record.gang.admitted && gang->spec.intent != GANG_FINISH)
        gang->spec.memory.queue = NULL;
}

bool job_submit(struct job *job)
{
    struct error why = {0};
    struct job_gang gang;

    if (job->gang_current)
        return false;
    /* A job that is resumed joins the line at its end. */
    if (intent_of(job) == GANG_RUN && job_status_holds(&job->status, JOB_SUSPENDED))
        job->queued_at = job_now(job);
    if (!job->spec.text && !job_status_is_finished(&job->status))
        roles_from_pods(job);
    if (!job->is_recalled || job->controller->options.shadow ||
        (!job->run && !job_is_admitted(job)))
        job_recall(job);
    job_describe(job, &gang, &why);
    if (job->controller->options.shadow)
        shadow_name_gang(job, &gang.spec);
    sched_put_gang(driver_change(job->controller->link.driver), &gang.spec);
    job_gang_clear(&gang);
    if (job_status_is_finished(&job->status))
        shape_uses_release(job_shapes(job));
    if (!job->is_recalled && !job->controller->options.shadow && job->spec.text &&
        job_is_admitted(job))
        job_recall_members(job);
    if (!job->controller->options.shadow)
        job_report_pods(job);
    job->gang_current = job->is_recalled = true;
    return true;
}

struct job *job_propose(struct job_controller *controller, const struct kind *kind,
                        json_object *object, struct error *err)
{
    struct job *job = job_create(controller);

    job->is_proposal = true;
    if (job_read(&job->spec, &job->request, kind, object, err) &&
        job_build_check(&job->spec, &controller->options.build, err))
        return job;
    job_destroy(job);
    return NULL;
}
