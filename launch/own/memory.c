#include "launch/own/memory.h"

#include "base/atom.h"
#include "launch/own/names.h"
#include "launch/own/save.h"

/* The attempt that the core is to take up. While a gang restarts, that is the one that is ending.
 */
static uint32_t standing_attempt(const struct job *job)
{
    const struct job_record *record = &job->record;
    uint32_t latest = 0;
    bool has_pods = false;

    JOB_PODS_EACH (pod, job) {
        latest = MAX(latest, pod->attempt);
        has_pods = true;
    }
    bool is_restarting = !record->gang.running && has_pods && latest + 1 == record->attempt;

    if (record->gang.admitted && !is_restarting)
        return MAX(latest, record->attempt);
    return MAX(latest, MAX(record->attempt, 1) - 1);
}

/* An edit may have raised `replicas` since the status was written, and the new members never ran.
 */
static void guess_sizes(struct job *job)
{
    struct gang_memory *memory = &job->record.gang;
    int32_t sizes[JOB_MAX_ROLES];

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        const struct role_counts *counts = &job->status.counts[role];

        sizes[role] = job->spec.roles[role].starts_last
                          ? 1
                          : counts->active + counts->succeeded + counts->failed;
    }
    JOB_PODS_EACH (pod, job) {
        if (pod->node && pod->attempt == memory->attempt)
            sizes[pod->role] = MAX(sizes[pod->role], pod->index + 1);
    }
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (job->spec.roles[role].count > 0)
            role_sizes_set(&memory->sizes, job->spec.kind->recipe->roles[role].lower,
                           (uint32_t)MAX(sizes[role], 0));
    }
}

/* A shadow reads the record only once, and follows the pods from then on. */
static void forget_attempt(struct gang_memory *memory)
{
    memory->admitted = memory->running = false;
    memory->admitted_at = memory->loan_at = memory->lost_since = 0;
    role_sizes_clear(&memory->seats);
    role_sizes_clear(&memory->sizes);
}

/* An attempt stands if any of its pods does, unless the record says that it is over. */
void job_recall(struct job *job)
{
    struct gang_memory *memory = &job->record.gang;
    bool some_bound = false;
    bool some_unbound = false;

    if (job->controller->options.shadow)
        forget_attempt(memory);
    memory->attempt = standing_attempt(job);

    JOB_PODS_EACH (pod, job) {
        if (pod->attempt != memory->attempt || pod->attempt < job->record.attempt || pod->dismissed)
            continue;
        memory->admitted |= !job_status_is_finished(&job->status);
        memory->loan_at = MAX(memory->loan_at, pod->loan_at);
        if (pod->queue)
            atom_replace(&memory->queue, pod->queue);
        some_bound |= pod->node != NULL;
        some_unbound |= !pod->node && pod->index < job->spec.roles[pod->role].minimum;
    }
    if (!memory->admitted_at)
        memory->admitted_at = job->status.started_at;
    /* An unbound pod beside bound ones is a replacement, or part of a launch that was cut short. */
    memory->running |=
        some_bound && (!some_unbound || job_status_holds(&job->status, JOB_RESTARTING));
    /* A gang that is about to restart keeps its room until its old pods have gone. */
    memory->running |= memory->admitted && memory->attempt < job->record.attempt;
    if (memory->running && memory->attempt > 0 && !memory->sizes.len && job->generation > 1)
        guess_sizes(job);
}

/* Stands for a pod that was deleted before this process looked. */
static struct job_pod *add_gone_pod(struct job *job, int role, int32_t index)
{
    struct member_name name = job_free_pod_name(job, role, index, true);
    struct job_pod *pod = job_add_pod(job, name.text);

    *pod = (struct job_pod){
        .uid = atom_get(name.text),
        .namespace = atom_get(job->spec.namespace),
        .name = atom_get(name.text),
        .role = role,
        .index = index,
        .attempt = job->record.gang.attempt,
        .interruptions = job->record.interruptions,
        .phase = MEMBER_RUNNING,
        .exit_code = JOB_UNSET,
        .has_run = true,
        .gone = true,
    };
    return pod;
}

static void mark_done(struct job *job, struct job_pod *pod, enum member_phase phase)
{
    pod->phase = phase;
    pod->interruption = INTERRUPTION_NONE;
    pod->noted = true;
    if (phase == MEMBER_FAILED)
        pod->exit_code = 1;
    sched_member_done(driver_change(job->controller->link.driver), job->uid,
                      job_pod_role(pod, &job->spec), (uint32_t)pod->index);
}

static void mark_deleted_success(struct job *job, struct job_pod *pod)
{
    mark_done(job, pod, MEMBER_SUCCEEDED);
    sched_gang_lost_times(driver_change(job->controller->link.driver), job->uid);
}

/* Returns whether the record has the member as done. `pod` is its pod, or NULL. */
static bool recall_if_done(struct job *job, int role, int32_t index, struct job_pod *pod)
{
    const char *name = job->spec.kind->recipe->roles[role].lower;
    bool succeeded = member_set_has(&job->record.succeeded, name, index);

    if (!succeeded && !member_set_has(&job->record.abandoned, name, index))
        return false;
    /* It is stranded, and the one that replaced it has come and gone. */
    if (pod && pod->deleting && !job_pod_has_ended(pod)) {
        pod->dismissed = true;
        pod = NULL;
    }
    mark_done(job, pod ? pod : add_gone_pod(job, role, index),
              succeeded ? MEMBER_SUCCEEDED : MEMBER_FAILED);
    return true;
}

/* Whether the member would have a pod, had nobody deleted it. */
static bool is_expected(const struct job *job, int role, int32_t index)
{
    const struct job_record *record = &job->record;
    const struct job_role *members = &job->spec.roles[role];
    const char *name = job->spec.kind->recipe->roles[role].lower;

    return index < members->minimum && (!members->starts_last || record->ready_at) &&
           (!record->gang.sizes.len ||
            (uint32_t)index < role_sizes_get(&record->gang.sizes, name)) &&
           !member_set_has(&record->replacing, name, index);
}

/* Whether the status counts more members as running or done than have left a trace. */
static bool has_lost_a_surplus_pod(const struct job *job, int role)
{
    const struct role_counts *counts = &job->status.counts[role];
    int32_t unexplained = counts->active + counts->succeeded;

    JOB_PODS_EACH (pod, job)
        unexplained -= pod->role == role && pod->attempt == job->record.gang.attempt;
    return unexplained > 0;
}

/* A missing member was interrupted, unless the status counts enough successes for all that are. */
static void recall_role(struct job *job, int role)
{
    int32_t count = job->spec.roles[role].count;
    struct job_pod **pods = xcalloc((size_t)count + 1, sizeof(*pods));
    /* Otherwise the counts may be those of an earlier attempt. */
    bool is_counted = job_status_holds(&job->status, JOB_RUNNING) || job->record.ready_at;
    int32_t successes = is_counted ? job->status.counts[role].succeeded : 0;
    VEC(struct job_pod *) missing = {0};
    VEC(int32_t) missing_surplus = {0};
    const char *name = job->spec.kind->recipe->roles[role].lower;

    JOB_PODS_EACH (pod, job) {
        if (pod->role == role && pod->index < count && pod->attempt == job->record.gang.attempt)
            pods[pod->index] = pod;
    }
    for (int32_t index = 0; index < count; index++) {
        if (recall_if_done(job, role, index, pods[index]))
            successes -= member_set_has(&job->record.succeeded, name, index);
        else if (pods[index])
            successes -= pods[index]->phase == MEMBER_SUCCEEDED && !pods[index]->interruption;
        else if (is_expected(job, role, index))
            VEC_PUSH(&missing, add_gone_pod(job, role, index));
        else if ((uint32_t)index < role_sizes_get(&job->record.gang.seats, name) &&
                 !member_set_has(&job->record.replacing, name, index))
            VEC_PUSH(&missing_surplus, index);
    }
    VEC_EACH (pod, &missing) {
        if (successes >= (int32_t)missing.len)
            mark_deleted_success(job, *pod);
        else
            (*pod)->interruption = INTERRUPTION_DELETED;
    }
    VEC_EACH (index, &missing_surplus) {
        if (successes >= (int32_t)(missing.len + missing_surplus.len))
            mark_deleted_success(job, add_gone_pod(job, role, *index));
        else if (job->request.runs_once || (is_counted && has_lost_a_surplus_pod(job, role)))
            add_gone_pod(job, role, *index)->interruption = INTERRUPTION_DELETED;
    }
    VEC_CLEAR(&missing_surplus);
    VEC_CLEAR(&missing);
    free(pods);
}

void job_recall_members(struct job *job)
{
    const struct job_record *record = &job->record;
    /* An operator may have been stopped before it had made all the pods. */
    bool is_newly_adopted = record->gang.attempt == 0 && !record->gang.clock.counted_at;

    JOB_PODS_EACH (pod, job) {
        if (record->ready_at && pod->created_at <= record->ready_at &&
            pod->attempt == record->attempt)
            pod->unready_since = 0;
        pod->noted |= pod->interruption && job_pod_fate(pod, &job->spec, record) == FATE_REPLACED;
    }
    if (!record->gang.running || record->attempt > record->gang.attempt || is_newly_adopted)
        return;
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        recall_role(job, role);
}

static void replace_set(struct job *job, struct member_set *old, struct member_set *new)
{
    if (!member_set_equal(old, new))
        job_save_record(job);
    member_set_clear(old);
    *old = *new;
}

/* A member beyond the minimum has room before it has a pod. A restart in between must not take it
 * for one that has run and vanished, since that would end a job that may run only once. */
static void remember_newcomers(struct job *job, int role)
{
    const char *name = job->spec.kind->recipe->roles[role].lower;
    int32_t seats = (int32_t)role_sizes_get(&job->record.gang.seats, name);
    struct bitset has_run = {0};

    JOB_PODS_EACH (pod, job) {
        if (pod->role == role && pod->has_run && !pod->dismissed)
            bitset_add(&has_run, (size_t)pod->index);
    }
    for (int32_t index = job->spec.roles[role].minimum; index < seats; index++) {
        if (!bitset_has(&has_run, (size_t)index))
            member_set_add(&job->record.replacing, name, index);
    }
    bitset_clear(&has_run);
}

static void remember_members(struct job *job)
{
    struct job_record *record = &job->record;
    struct member_set succeeded = {0};
    struct member_set abandoned = {0};

    JOB_PODS_EACH (pod, job) {
        if (pod->dismissed || !pod->has_run)
            continue;

        enum pod_fate fate = job_pod_fate(pod, &job->spec, record);
        const char *role = job_pod_role(pod, &job->spec);

        if ((fate == FATE_SUCCEEDED || fate == FATE_ABANDONED) && (pod->gone || pod->deleting))
            member_set_add(fate == FATE_SUCCEEDED ? &succeeded : &abandoned, role, pod->index);
        if ((fate == FATE_LIVE || fate == FATE_SUCCEEDED) &&
            member_set_remove(&record->replacing, role, pod->index))
            job_save_record(job);
        /* A node has taken a pod since the last refusal. */
        if (pod->interruptions == record->interruptions)
            record->refusals = 0;
    }
    for (int role = 0; job->request.runs_once && role < JOB_MAX_ROLES; role++) {
        if (job->spec.roles[role].count > 0)
            remember_newcomers(job, role);
    }
    replace_set(job, &record->succeeded, &succeeded);
    replace_set(job, &record->abandoned, &abandoned);
}

void job_forget_attempt(struct job *job, uint32_t attempt)
{
    struct job_record *record = &job->record;

    record->attempt = MAX(record->attempt, attempt + 1);
    record->ready_at = record->forgiven = record->forgiven_until = 0;
    member_set_clear(&record->succeeded);
    member_set_clear(&record->abandoned);
    member_set_clear(&record->replacing);
    job_save_record(job);
}

void job_remember(struct job *job)
{
    struct job_record *record = &job->record;
    bool was_admitted = record->gang.admitted;
    uint32_t untraced = record->gang.use.untraced;
    bool is_news = job_record_follow(record, driver_sched(job->controller->link.driver), job->uid,
                                     job_now(job));

    if (job_status_is_finished(&job->status)) {
        if (!record->ended_at && (was_admitted || record->doom)) {
            record->ended_at = job->status.completed_at;
            /* Pods that are deleted take their times with them. */
            if (job->spec.policy.clean == CLEAN_ALL || job->spec.policy.clean == CLEAN_RUNNING)
                job_save_record(job);
            else
                job_save_record_later(job);
        } else if (record->gang.use.untraced != untraced) {
            job_save_record_later(job);
        }
        return;
    }
    if (is_news)
        job_save_record(job);
    if (was_admitted && !record->gang.admitted)
        job_forget_attempt(job, record->gang.attempt);
    if (!record->gang.admitted)
        return;
    /* The gang is about to restart, and the record is of its next attempt. */
    if (record->attempt > record->gang.attempt) {
        record->gang.running = false;
        return;
    }
    record->attempt = record->gang.attempt;
    if (job->queued_at % SECOND_MS != 0 || job->queued_at != job->created_at)
        record->queued_at = job->queued_at;
    if (job->spec.text)
        remember_members(job);
}
