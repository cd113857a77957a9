#include "launch/gated/memory.h"

#include "base/duration.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/report.h"
#include "launch/gated/roles.h"

/* The first release counted no revisions, and left records that differed on a group's pods. */
static bool is_later(const struct job_record *record, const struct job_record *other)
{
    if (record->revision != other->revision)
        return record->revision > other->revision;
    if (!record->gang.queue != !other->gang.queue)
        return record->gang.queue != NULL;
    return record->queued_at > other->queued_at;
}

/* No pod is deleted before all are marked, and one that is may linger into a later admission. */
static bool is_being_evicted(const struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (pod->eviction && !pod->spent && pod_is_active(pod))
            return true;
    }
    return false;
}

/* One marked pod shows that the whole gang was to go. */
static void recall_members(struct group *group)
{
    if (!is_being_evicted(group))
        return;
    GROUP_PODS_EACH (pod, group)
        pod->was_member = pod->spec.node != NULL;
}

void group_load_record(struct group *group)
{
    struct job_record found = {0};

    recall_members(group);

    if (kind_is_job(group->kind)) {
        job_record_read(&group->record, group->object, NULL);
        group->saved_revision = group->record.revision;
        group->missed_launch = group->record.gang.admitted;
        if (group->record.doom && !group->record.doomed_at)
            group->record.doomed_at = group->record.gang.clock.counted_at;
        return;
    }
    GROUP_PODS_EACH (pod, group) {
        job_record_read(&found, pod->object, NULL);
        pod->revision = found.revision;
        if (!is_later(&found, &group->record))
            continue;
        job_record_clear(&group->record);
        group->record = found;
        found = (struct job_record){0};
    }
    job_record_clear(&found);
}

bool record_is_open(const struct job_record *record)
{
    return record->gang.queue && !record->ended_at;
}

/* Pods that run without having been admitted are charged as they are: after a restart of muster,
 * or when another scheduler has bound them. */
static void recall_from_pods(const struct group *group, struct gang_memory *memory)
{
    int64_t started_at = 0;

    GROUP_PODS_EACH (pod, group) {
        int64_t start = pod->spec.started_at ? pod->spec.started_at : group_now(group);

        if (!pod_is_active(pod) || !pod->spec.node || pod->was_member || !pod->role)
            continue;
        memory->admitted = memory->running = true;
        started_at = started_at ? MIN(started_at, start) : start;
    }
    if (!memory->admitted_at)
        memory->admitted_at = started_at;
}

/* A gang that has had a pod bound is running, even if that pod has since ended. */
static bool has_bound_a_pod(const struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        bool is_of_this_admission =
            kind_is_job(group->kind) ? pod->created_at + SECOND_MS > group->record.gang.admitted_at
                                     : pod->revision && pod->revision == group->record.revision;

        if (pod->spec.node && is_of_this_admission)
            return true;
    }
    return false;
}

/* The record of a gang that the core knows may be a step behind, so it counts only at first. */
void group_recall(const struct group *group, struct gang_spec *gang)
{
    const struct job_record *record = &group->record;
    bool is_first = !group_is_known(group);

    gang->memory = record->gang;
    if (gang->intent == GANG_FINISH) {
        /* The pod with the last record may have been deleted long ago. */
        gang->memory.is_stopping |= !kind_is_job(group->kind);
        return;
    }
    if (!is_first || !record_is_open(record))
        gang->memory = (struct gang_memory){.reservation = record->gang.reservation,
                                            .setbacks = record->gang.setbacks,
                                            .clock = record->gang.clock,
                                            .is_stopping = record->gang.is_stopping,
                                            .time = record->ended_at ? (struct time_limit){0}
                                                                     : record->gang.time,
                                            .after_met = record->gang.after_met,
                                            .use = record->gang.use};
    /* Bare pods that are not bound lose nothing if they are admitted anew, unless others made way.
     */
    gang->memory.admitted =
        gang->memory.queue &&
        (kind_is_job(group->kind) || record->gang.setbacks.has_evicted || group_is_vacant(group));
    if (gang->memory.queue && group->record.gang.admitted && has_bound_a_pod(group))
        gang->memory.admitted = gang->memory.running = true;
    recall_from_pods(group, &gang->memory);
    if (group->is_stopping || is_being_evicted(group))
        gang->memory.admitted = false;
    gang->memory.running &= gang->memory.admitted;
}

void group_save_record(struct group *group)
{
    group->record.revision++;
}

void group_stop_expecting(struct group *group)
{
    if (!group->record.closed)
        group_save_record(group);
    group->record.closed = true;
}

/* The place in line that a restart would give it without a record. A replica outlasts its pods. */
static int64_t default_place(const struct group *group)
{
    const struct group_pod *first = group->replica ? group_first_pod(group) : NULL;

    return first ? first->created_at : group->outcome.created_at;
}

void group_remember(struct group *group, const struct gang_status *status)
{
    struct job_record *record = &group->record;
    bool finished = status->phase == GANG_FINISHED;
    bool has_place = status->phase < GANG_PAUSED && group->queued_at != default_place(group);
    int64_t admitted_at = record->gang.admitted_at;
    bool was_running = record->gang.running;
    uint32_t untraced = record->gang.use.untraced;
    /* The first release noted no time, and logged the ends of its jobs itself. */
    bool has_ended = finished && !record->ended_at && admitted_at;
    bool is_news = job_record_follow(record, driver_sched(group->controller->link.driver),
                                     group->uid, group_now(group));

    if (finished) {
        if (has_ended) {
            record->ended_at = group->outcome.finished_at;
            record->failed = group->outcome.failed && !kind_is_job(group->kind);
            group_save_record(group);
        } else if (record->gang.use.untraced != untraced) {
            group_save_record(group);
        }
        group_await_stored_end(group);
        return;
    }
    /* Only so can a pod that has vanished be told from one that has yet to come. */
    is_news |=
        (group->request.runs_once || group->missed_launch) && record->gang.running && !was_running;
    if (is_news || admitted_at != record->gang.admitted_at ||
        record->paused != (status->phase == GANG_PAUSED) ||
        record->queued_at != (has_place ? group->queued_at : 0))
        group_save_record(group);
    record->queued_at = has_place ? group->queued_at : 0;
    record->paused = status->phase == GANG_PAUSED;
    record->ended_at = 0;
    record->failed = false;
    if (group->outcome.is_stopped_for_good)
        group_await_stored_end(group);
}
