/* submit.c - keeps the core told of a job: its shapes, its priority, and what a restart of muster
 * must remember. */
#include "base/error.h"
#include "launch/own/job.h"

static json_object *build_probe(const struct shape_use *use)
{
    const struct job *job = use->owner;
    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);
    json_object *probe = job_build_probe(&build, use->role);

    /* Admission policies often refuse a pod that has no owner. */
    job_build_set_owner(&job->spec, probe);
    job_build_close(&build);
    return probe;
}

static void shape_answered(const struct shape_use *use, bool changed)
{
    struct job *job = use->owner;

    job->gang_current &= !changed;
    if (changed || job->run)
        job_wake(job);
}

const struct shape_client job_shape_client = {build_probe, shape_answered};

void job_look_up_shapes(struct job *job, const struct job_build *build)
{
    if (job->shapes_current)
        return;
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (job->spec.roles[role].count == 0)
            continue;

        json_object *probe = job_build_probe(build, role);
        shape_cache_use(job->controller->shapes, &job->shapes[role], probe);
        json_free(probe);
    }
    job->shapes_current = true;
}

bool job_awaits_shapes(const struct job *job)
{
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        if (shape && shape->state == SHAPE_ASKED)
            return true;
    }
    return false;
}

/* An attempt stands if any of its pods does, unless the annotation says that it is over. */
static struct gang_memory recall(const struct job *job)
{
    struct gang_memory memory = {
        .attempt = MAX(job->record.attempt, 1) - 1,
        .queue = job->record.queue,
        .admitted_at = job->status.started_at,
    };
    bool some_bound = false;
    bool some_unbound = false;

    STRMAP_EACH (each, &job->pods)
        memory.attempt = MAX(memory.attempt, ((const struct job_pod *)each.value)->attempt);
    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (pod->attempt != memory.attempt || pod->attempt < job->record.attempt || pod->dismissed)
            continue;
        memory.admitted = true;
        memory.queue = pod->queue ? pod->queue : memory.queue;
        some_bound |= pod->node != NULL;
        some_unbound |= !pod->node && pod->index < job->spec.roles[pod->role].minimum;
    }
    /* An unbound pod beside bound ones is a replacement, or part of a launch that was cut short. */
    memory.running =
        some_bound && (!some_unbound || job_status_holds(&job->status, JOB_RESTARTING));
    if (!memory.admitted)
        memory.queue = NULL;
    return memory;
}

static bool is_admitted(const struct job *job, const struct gang_memory *memory)
{
    struct gang_status gang;

    return memory->admitted ||
           (sched_gang_status(driver_sched(job->controller->driver), job->uid, &gang) &&
            gang.phase == GANG_RUNNING);
}

/* Returns false, with the cause, if the gang cannot be admitted with the shapes that it has. A job
 * that already runs goes on with the best there are. */
static bool check_shapes(struct job *job, bool admitted, struct error *why)
{
    const struct job_kind *kind = job->spec.kind;
    bool usable = true;

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);
        const char *name = kind->roles[role].name;

        if (!shape || (admitted && shape->shape))
            continue;
        if (shape->state == SHAPE_INVALID && !admitted && !job->controller->options.shadow) {
            job_fail(job, FAILED_VALIDATION, "spec.%s.%s.template: %s", kind->specs_key, name,
                     shape->problem);
            return false;
        }
        if (shape->state == SHAPE_ASKED)
            usable = error_set(why, "its %s pods are being checked with the API server", name);
        else if (shape->state != SHAPE_KNOWN && shape->state != SHAPE_GUESSED)
            usable = error_set(why, "its %s pods cannot be created: %s", name, shape->problem);
    }
    return usable;
}

/* A gang has the priority of its most important pods, unless the job names a class itself. */
bool job_set_priority(const struct job *job, struct gang_spec *gang, struct error *why)
{
    bool found = false;

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        if (shape && (!found || shape->priority > gang->priority)) {
            gang->priority = shape->priority;
            gang->never_preempts = shape->never_preempts;
            found = true;
        }
    }
    return priority_by_name(job->controller, &job->request, gang, why);
}

static enum gang_intent intent_of(const struct job *job)
{
    if (job_status_is_finished(&job->status))
        return GANG_FINISH;
    return job->spec.policy.suspend && !job->held ? GANG_PAUSE : GANG_RUN;
}

void job_describe(struct job *job, const struct job_build *build, struct job_gang *gang,
                  struct error *why)
{
    const struct pod_shape *shapes[JOB_MAX_ROLES] = {0};
    struct gang_memory memory = recall(job);
    bool admitted = is_admitted(job, &memory);
    bool ready = check_shapes(job, admitted, why);

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_shape *shape = shape_use_get(&job->shapes[role]);

        shapes[role] = shape ? shape->shape : NULL;
    }
    job_gang_fill(gang, build, &job->request, shapes);
    ready &= job_set_priority(job, &gang->spec, why) || admitted;
    scope_vouch(job->controller->scope, &job->request.stamp, &gang->spec);
    gang->spec.owner = &job->owner;
    gang->spec.queued_at = job->queued_at;
    gang->spec.intent = intent_of(job);
    gang->spec.not_ready = ready ? NULL : why->text;
    gang->spec.memory = memory;
}

static void put_gang(struct job *job, const struct job_build *build)
{
    struct error why = {0};
    struct job_gang gang;

    job_describe(job, build, &gang, &why);
    if (job->controller->options.shadow)
        shadow_name_gang(job, &gang.spec);
    sched_put_gang(driver_change(job->controller->driver), &gang.spec);
    job_gang_clear(&gang);
}

bool job_submit(struct job *job)
{
    bool finished = job_status_is_finished(&job->status);
    struct job_build build = {.job = &job->spec};

    if (job->gang_current)
        return false;
    /* A job that is resumed joins the line at its end. */
    if (intent_of(job) == GANG_RUN && job_status_holds(&job->status, JOB_SUSPENDED))
        job->queued_at = job_now(job);
    if (job->spec.text)
        build = job_build_open(&job->spec, &job->controller->options.build);
    if (!finished)
        job_look_up_shapes(job, &build);
    put_gang(job, &build);
    job_build_close(&build);

    for (int role = 0; job_status_is_finished(&job->status) && role < JOB_MAX_ROLES; role++)
        shape_use_release(&job->shapes[role]);
    job->gang_current = true;
    return true;
}
