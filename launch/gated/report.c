/* report.c - groups as the API shows them. */
#include "launch/gated/report.h"

#include "base/buffer.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/memory.h"
#include "launch/gated/replicas/replica.h"
#include "sched/show.h"
#include "workload/past.h"
#include "workload/scope.h"

static struct sched *sched_of(const struct group *group)
{
    return driver_sched(group->controller->link.driver);
}

static int64_t time_of_failure(const struct group_pod *pod)
{
    return pod->health.exit.time ? pod->health.exit.time : pod->spec.ended_at;
}

/* Peers that fail after the job has are not its cause. */
static bool has_failed_by_itself(const struct group_pod *pod)
{
    int64_t job_ended_at = pod->group->outcome.finished_at;

    return pod->failure_rank && (pod->health.has_failed || pod->health.exit.code) &&
           pod->spec.node && !pod->interruption && !pod->eviction && !pod->health.was_stopped &&
           !pod->was_told_to_stop && (!job_ended_at || time_of_failure(pod) <= job_ended_at);
}

/* Pods' own times are in whole seconds, so within one the order in which they were seen counts. */
static int compare_failures(const void *left, const void *right)
{
    const struct group_pod *a = *(struct group_pod *const *)left;
    const struct group_pod *b = *(struct group_pod *const *)right;
    int order = COMPARE(time_of_failure(a), time_of_failure(b));

    return order ? order : COMPARE(a->failure_rank, b->failure_rank);
}

static char *story_of_failure(const struct group_pod *pod)
{
    const struct pod_health *health = &pod->health;
    const char *cause = health->has_failed ? health->trouble : health->exit.reason;
    struct buffer out = {0};

    buffer_printf(&out, "pod %s on %s ", pod->spec.name, pod->spec.node);
    if (health->exit.code)
        buffer_printf(&out, "exited with code %d", health->exit.code);
    else
        buffer_puts(&out, "failed");
    if (cause)
        buffer_printf(&out, " (%s)", cause);
    return buffer_take(&out);
}

static int64_t index_of(const struct group_pod *pod)
{
    const char *key = pod->group->kind->pod_labels.index;
    const char *text = key ? label_of(pod->object, key) : NULL;
    int64_t index = -1;

    return text && text_to_int(text, &index) && index >= 0 && index <= INT32_MAX ? index : -1;
}

/* `told_until` is the time up to which the past has the group's failures already. */
static void tell_failure(struct group *group, struct group_pod *pod, int64_t told_until)
{
    struct past *past = job_record_past(&group->record);
    int64_t time = time_of_failure(pod) ? time_of_failure(pod) : group_now(group);
    bool is_news = !told_until || time_of_failure(pod) > told_until;
    char *story = story_of_failure(pod);
    const struct member_failure member = {
        .pod = pod->spec.name,
        .role = pod->spec.role ? pod->spec.role : pod->set,
        .index = index_of(pod),
        .node = pod->spec.node,
        .message = story,
        .time = time,
    };

    if (!past->failure.pod || (is_news && time > past->failure.time + AFTERMATH_MS))
        past_set_failure(past, &member, &pod->health);
    if (is_news && !group->outcome.finished_at)
        past_note_mishap(past, time, "MemberFailed", story);
    pod->failure_is_told = true;
    free(story);
}

static void tell_failures(struct group *group, int64_t told_until)
{
    VEC(struct group_pod *) failed = {0};

    GROUP_PODS_EACH (pod, group) {
        if (!pod->failure_is_told && has_failed_by_itself(pod))
            VEC_PUSH(&failed, pod);
    }
    VEC_SORT(&failed, compare_failures);
    VEC_EACH (pod, &failed)
        tell_failure(group, *pod, told_until);
    VEC_CLEAR(&failed);
}

void group_report_pods(struct group *group, bool is_new)
{
    struct startup_count count = {0};

    job_record_past(&group->record);
    tell_failures(group, is_new ? group->record.gang.clock.counted_at : 0);
    GROUP_PODS_EACH (pod, group) {
        if (pod_is_active(pod) && (pod->spec.node || pod->spec.index != NO_INDEX))
            startup_count_pod(&count, &pod->health, pod->spec.name, pod->spec.node);
    }
    startup_update(&group->startup, &count, sched_of(group), group->uid);
}

/* Its kind has no deadline by which it could be failed, or it is suspended and so heeds none. */
static bool is_stopped_for_good(const struct group *group)
{
    return group_is_doomed(group) && (!group->kind->deadline_path || group->is_stopping);
}

/* What ends unseen and was never admitted is not worth a line in the log. */
static bool has_ended_before(const struct group *group, bool is_finished)
{
    const struct job_record *record = &group->record;

    if (!is_finished)
        return group->saved_revision == record->revision;
    return record->ended_at || (!driver_is_deciding(group->controller->link.driver) &&
                                !(record_is_open(record) && record->gang.admitted_at));
}

void group_report_end(struct group *group, bool is_finished, bool is_new)
{
    struct workload *outcome = &group->outcome;

    outcome->is_stopped_for_good = !is_finished && is_stopped_for_good(group);
    outcome->is_deleted =
        is_finished && kind_is_job(group->kind) && !group->has_own_end && !group_is_doomed(group);
    if (is_finished || outcome->is_stopped_for_good) {
        outcome->ended_before |= is_new && has_ended_before(group, is_finished);
        outcome->end_is_unstored |= is_new && !outcome->ended_before;
        return;
    }
    outcome->ended_before = false;
    outcome->end_is_unstored = true;
    group->end_revision = 0;
}

static bool can_store_record(const struct group *group)
{
    if (scope_observes(group->controller->link.scope))
        return false;
    if (kind_is_job(group->kind))
        return group->object != NULL;
    GROUP_PODS_EACH (pod, group) {
        if (pod->routed)
            return true;
    }
    return false;
}

void group_await_stored_end(struct group *group)
{
    bool says_so = group->record.ended_at || group->outcome.is_stopped_for_good;

    if (!group->outcome.end_is_unstored)
        return;
    if (!group->end_revision)
        group->end_revision = MAX(group->record.revision, 1);
    group_report_stored(group, says_so && can_store_record(group) ? group->saved_revision
                                                                  : group->end_revision);
}

void group_report_stored(struct group *group, int64_t revision)
{
    if (!group->outcome.end_is_unstored || !group->end_revision || revision < group->end_revision)
        return;
    group->outcome.end_is_unstored = false;
    sched_show_gang(sched_of(group), group->uid);
}

static const struct group *group_of(const struct gang_owner *owner)
{
    return CONTAINER_OF(owner, const struct group, owner);
}

static bool speaks_of_a_deadline(const struct workload *workload)
{
    return text_equal(workload->reason, "DeadlineExceeded") ||
           (workload->message && strcasestr(workload->message, "deadline"));
}

/* muster fails another controller's job or pods by a deadline, which is then not the cause. */
static void name_cause(const struct group *group, struct workload *workload)
{
    bool is_out_of_time = group->record.gang.time.expired;

    workload->has_other_cause = is_out_of_time || group_is_doomed(group) ||
                                text_equal(workload->reason, "DeadlineExceeded");
    if (group_is_doomed(group) && (!group->has_own_end || speaks_of_a_deadline(workload))) {
        workload->reason = is_out_of_time ? "OutOfTime" : "Interrupted";
        workload->message = group->record.doom;
    } else if (is_out_of_time && !kind_is_job(group->kind)) {
        workload->reason = "OutOfTime";
        workload->message = "it has used up its run-time limit";
    }
}

static void describe(const struct gang_owner *owner, struct workload *workload)
{
    const struct group *group = group_of(owner);

    *workload = group->outcome;
    if (kind_is_job(group->kind) && group_is_doomed(group) && !group->has_own_end) {
        workload->failed = true;
        workload->finished_at = group->record.doomed_at;
    }
    if (workload->failed)
        name_cause(group, workload);
    /* To delete Kubernetes' own PodGroup would stop none of its pods. */
    if ((group->object && !group->style->is_native) || group->style == &single_style) {
        workload->api_version = group->api_version;
        workload->kind = group->kind;
    }
    workload->suspendable = group->object && group->stops_itself;
    workload->application_id = group->request.application_id;
    workload->past = group->record.past;
    workload->startup = &group->startup;
    workload->request = &group->request;
    workload->after_met = group->record.gang.after_met;
    if (group->replica)
        replica_describe(group, workload);
}

static void describe_pod(const struct gang_owner *owner, const char *name, struct workload_pod *pod)
{
    const struct group_pod *known = strmap_get(&group_of(owner)->pods, name);

    if (!known)
        return;

    int64_t index = index_of(known);

    *pod = (struct workload_pod){known->running, &known->health, known->interruption, index >= 0,
                                 (uint32_t)index};
}

static struct workload_switch find_switch(const struct gang_owner *owner)
{
    return (struct workload_switch){group_of(owner)->kind->suspend_path, false, HELD_KEY};
}

const struct workload_class group_workload_class = {describe, describe_pod, find_switch};
