/* status.c - conditions and their order. */
#include "kinds/kubeflow/status.h"

#include "base/atom.h"
#include "base/text.h"
#include "net/timestamp.h"

static const char *const stage_names[] = {
    [JOB_CREATED] = "Created",     [JOB_QUEUED] = "Queued",         [JOB_ADMITTED] = "Admitted",
    [JOB_RUNNING] = "Running",     [JOB_RESTARTING] = "Restarting", [JOB_SUSPENDED] = "Suspended",
    [JOB_SUCCEEDED] = "Succeeded", [JOB_FAILED] = "Failed",
};

const char *job_stage_name(enum job_stage stage)
{
    return stage_names[stage];
}

static struct condition *find(const struct job_status *status, enum job_stage type)
{
    VEC_EACH (condition, &status->conditions) {
        if (condition->type == type)
            return condition;
    }
    return NULL;
}

const struct condition *job_status_find(const struct job_status *status, enum job_stage type)
{
    return find(status, type);
}

bool job_status_holds(const struct job_status *status, enum job_stage type)
{
    const struct condition *condition = find(status, type);

    return condition && condition->holds;
}

bool job_status_is_finished(const struct job_status *status)
{
    return job_status_holds(status, JOB_SUCCEEDED) || job_status_holds(status, JOB_FAILED);
}

bool job_status_is_at(const struct job_status *status, enum job_stage stage, const char *reason)
{
    if (status->conditions.len == 0)
        return false;

    const struct condition *last = &VEC_LAST(&status->conditions);
    return last->type == stage && last->holds && (!reason || text_equal(last->reason, reason));
}

void job_status_drop(struct job_status *status, enum job_stage type)
{
    struct condition *condition = find(status, type);

    if (!condition)
        return;
    ATOMS_RELEASE(condition->reason, condition->message);
    VEC_REMOVE(&status->conditions, (size_t)(condition - status->conditions.items));
}

/* Puts the condition last. */
static void put(struct job_status *status, enum job_stage type, bool holds, const char *reason,
                const char *message, int64_t now)
{
    const struct condition *old = find(status, type);
    struct condition condition = {
        .type = type,
        .holds = holds,
        .reason = atom_get(reason),
        .message = atom_get(message),
        .changed_at = old && old->holds == holds ? old->changed_at : now,
        .updated_at = now,
    };

    job_status_drop(status, type);
    VEC_PUSH(&status->conditions, condition);
}

/* Puts a condition whose reason and message only say what happened: "Created", "created". */
static void put_plain(struct job_status *status, const struct job_spec *job, enum job_stage type,
                      bool holds, const char *const words[2], int64_t now)
{
    char *reason = xasprintf("%s%s", job->kind->name, words[0]);
    char *message = xasprintf("%s %s is %s.", job->kind->name, job->name, words[1]);

    put(status, type, holds, reason, message, now);
    free(reason);
    free(message);
}

/* A finished job keeps the reason that it ran for, as upstream's does. */
static void stop_running(struct job_status *status, const char *reason, const char *message,
                         int64_t now)
{
    struct condition *running = find(status, JOB_RUNNING);

    if (!running || !running->holds)
        return;
    running->holds = false;
    running->changed_at = running->updated_at = now;
    if (reason) {
        atom_replace(&running->reason, reason);
        atom_replace(&running->message, message);
    }
}

static void leave_for(struct job_status *status, enum job_stage stage, const char *reason,
                      const char *message, int64_t now)
{
    if (stage != JOB_QUEUED)
        job_status_drop(status, JOB_QUEUED);
    if (stage != JOB_RESTARTING)
        job_status_drop(status, JOB_RESTARTING);
    switch (stage) {
    case JOB_QUEUED:
    case JOB_SUSPENDED:
        job_status_drop(status, JOB_ADMITTED);
        stop_running(status, reason, message, now);
        status->started_at = 0;
        memset(status->counts, 0, sizeof(status->counts));
        break;
    case JOB_ADMITTED:
        status->started_at = status->started_at ? status->started_at : now;
        break;
    case JOB_RESTARTING:
        job_status_drop(status, JOB_RUNNING);
        break;
    case JOB_SUCCEEDED:
    case JOB_FAILED:
        stop_running(status, NULL, NULL, now);
        status->completed_at = now;
        for (int role = 0; role < JOB_MAX_ROLES; role++) {
            if (stage == JOB_SUCCEEDED)
                status->counts[role].succeeded += status->counts[role].active;
            status->counts[role].active = 0;
        }
        break;
    case JOB_CREATED:
    case JOB_RUNNING:
        break;
    }
}

void job_status_enter(struct job_status *status, const struct job_spec *job, enum job_stage stage,
                      const char *reason, const char *message, int64_t now)
{
    if (job_status_is_finished(status))
        return;

    char *usual = xasprintf("%s%s", job->kind->name, stage_names[stage]);
    reason = reason ? reason : usual;
    if (!find(status, JOB_CREATED))
        put_plain(status, job, JOB_CREATED, true, (const char *[]){"Created", "created"}, now);
    if (stage != JOB_SUSPENDED && job_status_holds(status, JOB_SUSPENDED))
        put_plain(status, job, JOB_SUSPENDED, false, (const char *[]){"Resumed", "resumed"}, now);
    leave_for(status, stage, reason, message, now);
    put(status, stage, true, reason, message, now);
    free(usual);
}

static int64_t time_at(json_object *parent, const char *path)
{
    return timestamp_parse(json_text(parent, path), 0);
}

static void read_condition(struct job_status *status, json_object *item)
{
    for (enum job_stage type = JOB_CREATED; type <= JOB_FAILED; type++) {
        if (!json_text_is(item, "type", stage_names[type]))
            continue;
        put(status, type, json_text_is(item, "status", "True"), json_text_or_empty(item, "reason"),
            json_text_or_empty(item, "message"), time_at(item, "lastUpdateTime"));
        VEC_LAST(&status->conditions).changed_at = time_at(item, "lastTransitionTime");
    }
}

void job_status_read(struct job_status *status, const struct kind *kind, json_object *object)
{
    json_object *source = json_map(object, "status");

    JSON_EACH (each, json_array(source, "conditions"))
        read_condition(status, each.value);
    JSON_EACH_KEY (each, json_map(source, "replicaStatuses")) {
        int role = recipe_role(kind->recipe, each.key);

        if (role >= 0) {
            status->counts[role] = (struct role_counts){
                .active = (int32_t)json_int(each.value, "active", 0),
                .succeeded = (int32_t)json_int(each.value, "succeeded", 0),
                .failed = (int32_t)json_int(each.value, "failed", 0),
            };
        }
    }
    status->started_at = time_at(source, "startTime");
    status->completed_at = time_at(source, "completionTime");
    /* Upstream leaves it out after some failures. */
    if (!status->completed_at && job_status_is_finished(status))
        status->completed_at = VEC_LAST(&status->conditions).changed_at;
}

static void set_time(json_object *parent, const char *key, int64_t time)
{
    if (time)
        json_set_text(parent, key, timestamp_format(time).text);
}

static void set_count(json_object *parent, const char *key, int32_t count)
{
    if (count)
        json_set_int(parent, key, count);
}

json_object *job_status_json(const struct job_status *status, const struct job_spec *job)
{
    json_object *out = json_object_new_object();
    json_object *conditions = json_ensure_array(out, "conditions");
    json_object *replicas = json_ensure_map(out, "replicaStatuses");

    VEC_EACH (condition, &status->conditions) {
        json_object *item = JSON_OF("type", stage_names[condition->type], "status",
                                    condition->holds ? "True" : "False", "reason",
                                    condition->reason, "message", condition->message);

        set_time(item, "lastUpdateTime", condition->updated_at);
        set_time(item, "lastTransitionTime", condition->changed_at);
        json_push(conditions, item);
    }
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (!job->roles[role].present)
            continue;

        json_object *counts = json_ensure_map(replicas, job->kind->recipe->roles[role].name);
        set_count(counts, "active", status->counts[role].active);
        set_count(counts, "succeeded", status->counts[role].succeeded);
        set_count(counts, "failed", status->counts[role].failed);
        if (job->kind->recipe->has_selector) {
            json_set_textf(counts, "selector", "%s=%s,%s=%s,%s=%s", KUBEFLOW_LABEL("job-name"),
                           job->name, KUBEFLOW_LABEL("operator-name"),
                           job->kind->recipe->operator_name, KUBEFLOW_LABEL("replica-type"),
                           job->kind->recipe->roles[role].lower);
        }
    }
    set_time(out, "startTime", status->started_at);
    set_time(out, "completionTime", status->completed_at);
    return out;
}

void job_status_clear(struct job_status *status)
{
    while (status->conditions.len > 0)
        job_status_drop(status, VEC_LAST(&status->conditions).type);
    VEC_CLEAR(&status->conditions);
    *status = (struct job_status){0};
}
