#include "launch/gated/interruptions.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/gated/act.h"
#include "launch/gated/memory.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/job.h"
#include "workload/past.h"
#include "workload/scope.h"

/* How long a controller may take to make another pod. */
#define REPLACEMENT_AWAITED_MS MINUTE_MS
#define ASK_AGAIN_MS 250

static void doom(struct group *group, const char *why)
{
    if (!kind_is_job(group->kind) || group->record.doom)
        return;
    group->record.doom = atom_get(why);
    group->record.doomed_at = group_now(group);
    group_save_record(group);
    group_touch(group);
}

void group_doom(struct group *group, const char *why)
{
    if (group->request.runs_once)
        doom(group, why);
}

void group_doom_anyway(struct group *group, const char *why)
{
    doom(group, why);
}

/* Of a job that may run only once. If nothing of it has run, it can still begin afresh. */
static void doom_or_requeue(struct group *group, const char *why)
{
    if (!group->request.runs_once || !kind_is_job(group->kind))
        return;
    if (group->has_started)
        doom(group, why);
    else
        sched_requeue(driver_change(group->controller->link.driver), group->uid, why, NULL, 0);
}

void pod_note_start(struct group_pod *pod)
{
    struct group *group = pod->group;

    if (!group->request.runs_once || pod->interruption == INTERRUPTION_REFUSED)
        return;
    /* It was sent back as one that had not started. */
    if (!group->has_started && pod->was_member && group_is_known(group) &&
        group_status(group).phase == GANG_WAITING && group_status(group).setback_text)
        doom(group, group_status(group).setback_text);
    group->has_started = true;
}

bool group_is_doomed(const struct group *group)
{
    return job_record_is_doomed(&group->record, group->request.runs_once);
}

static char *story_of(const struct group_pod *pod)
{
    return xasprintf("pod %s on %s %s%s", pod->spec.name, pod->spec.node,
                     interruption_phrase(pod->interruption),
                     pod->stranded ? ", and may still run there" : "");
}

/* The rule that ignores disruptions would have such a job run again for ever. */
static void check_overuse(struct group *group)
{
    int64_t count = 0;

    GROUP_PODS_EACH (pod, group)
        count += pod->overused;
    if (count < OVERUSES_MAX)
        return;
    group->record.overuses = count;
    doom(group, "it was evicted again and again for its own use of memory or disk");
}

/* Whether pods of a gang that ran have gone, though neither muster nor its controller had cause. */
static bool has_lost_pods(const struct group *group)
{
    const struct headcount count = group_count(group, NULL);
    /* After a success, a member may just be between two pods. */
    bool is_sure = !count.succeeded && !json_int(group->object, "status.succeeded", 0);
    uint32_t needed = 0;

    /* The core may know of a binding before the watch shows it. */
    uint32_t released = 0;

    GROUP_PODS_EACH (pod, group) {
        is_sure |= pod->interruption == INTERRUPTION_DELETED && pod->spec.node && !pod->eviction;
        released += pod_is_active(pod) && (!pod->spec.gated || pod->ungating);
    }

    VEC_EACH (role, &group->roles) {
        if (role->stage == 0)
            needed += MIN(role->required, role_sizes_get(&group->record.gang.sizes, role->name));
    }
    return group->record.gang.running && is_sure && released + count.failed < needed;
}

/* Pods of an earlier admission may be left, and a restart cannot always tell that they never ran.
 */
static bool has_run_since_admission(const struct group_pod *pod)
{
    return (pod->health.has_started || pod->stranded) &&
           pod->interruption != INTERRUPTION_REFUSED &&
           (!pod->has_ended || pod->created_at + SECOND_MS > pod->group->record.gang.admitted_at);
}

/* A pod that vanished while muster was down may have run. */
static void recall_start(struct group *group)
{
    group->has_started |= json_int(group->object, "status.succeeded", 0) > 0 ||
                          (!group_is_known(group) && has_lost_pods(group));
    GROUP_PODS_EACH (pod, group)
        group->has_started |= has_run_since_admission(pod);
}

void group_check_doom(struct group *group)
{
    if (!kind_is_job(group->kind) || group->record.doom || group->is_stopping)
        return;
    check_overuse(group);
    if (!group->request.runs_once || !group->record.gang.admitted)
        return;
    recall_start(group);
    GROUP_PODS_EACH (pod, group) {
        if (pod->interruption <= INTERRUPTION_DELETED || !pod->spec.node || pod->eviction ||
            !has_run_since_admission(pod))
            continue;

        char *story = story_of(pod);

        doom(group, story);
        free(story);
    }
    if (has_lost_pods(group))
        doom_or_requeue(group, "one of its pods was deleted");
}

static void note_interruption(struct group_pod *pod)
{
    struct group *group = pod->group;
    char *story = story_of(pod);

    group_event(group, true, "Interrupted", "%s", story);
    past_note_mishap(job_record_past(&group->record), group_now(group), "Interrupted", story);
    /* On a silent node, it may have started unseen. */
    group->has_started |= pod->stranded;
    if (pod->interruption != INTERRUPTION_REFUSED)
        doom_or_requeue(group, story);
    if (controller_ref(pod->object) && group->record.gang.admitted && group_is_known(group)) {
        group->record.interrupted_at = group_now(group);
        group_save_record(group);
    }
    free(story);
}

static struct member_outcome outcome_of(const struct group_pod *pod)
{
    const struct group *group = pod->group;
    struct gang_spec gang = {0};

    scope_vouch(group->controller->link.scope, &group->request.stamp, &gang);
    return (struct member_outcome){
        .node = pod->spec.node,
        .job_uid = group->uid,
        .user = gang.user ? gang.user : group->namespace,
        .template = group->style == &job_style ? group_template(group, pod->set) : NULL,
        .refused = pod->interruption == INTERRUPTION_REFUSED,
    };
}

static void note_failure(const struct group_pod *pod)
{
    struct group *group = pod->group;
    const struct member_outcome outcome = outcome_of(pod);
    int64_t now = group_now(group);
    bool is_aftermath = strmap_len(&group->pods) > 1 &&
                        now < MAX(group->blamed_at, group->record.interrupted_at) + AFTERMATH_MS;

    if (is_aftermath && !outcome.refused)
        return;

    char *story = xasprintf("in %s, pod %s %s", group->namespace, pod->spec.name,
                            outcome.refused ? interruption_phrase(pod->interruption) : "failed");

    group->blamed_at = now;
    quarantine_note_failure(group->controller->shared->quarantine, &outcome, story);
    free(story);
}

/* A plain deletion says nothing, since a controller deletes pods too. Nor does a pod that is new to
 * muster. */
void pod_note_fate(struct group_pod *pod, json_object *object)
{
    enum interruption known = pod->interruption;
    struct group *group = pod->group;

    pod->interruption = pod_interruption(object, known);
    pod->overused = pod->interruption == INTERRUPTION_PRESSURE && pod_has_overused(object);
    if (!group || !group->uid || !pod->routed || !pod->spec.node)
        return;
    if (pod->interruption != known && pod->interruption != INTERRUPTION_DELETED && !pod->eviction)
        note_interruption(pod);
    if (!pod->has_ended || (pod->interruption && pod->interruption != INTERRUPTION_REFUSED))
        return;

    struct quarantine *quarantine = group->controller->shared->quarantine;

    if (pod->spec.state == POD_FAILED &&
        (pod->interruption || !json_text(object, "status.reason"))) {
        pod->failure_seen_at = group_now(group);
    } else if (pod->spec.state == POD_DONE && quarantine_knows_failures(quarantine)) {
        const struct member_outcome outcome = outcome_of(pod);

        quarantine_note_success(quarantine, &outcome);
    }
}

static enum node_answer call_roll(const struct group *group, const struct group_pod *culprit)
{
    int64_t seen_at = culprit->failure_seen_at;
    enum node_answer worst = NODE_PRESENT;

    GROUP_PODS_EACH (pod, group) {
        if (pod->spec.node && pod->spec.node != culprit->spec.node && !pod->has_ended)
            worst = MAX(worst, roll_call_ask(group->controller->shared->roll_call, pod->spec.node,
                                             seen_at, seen_at));
    }
    return worst;
}

void group_blame_nodes(struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (!pod->failure_seen_at)
            continue;

        enum node_answer answer = pod->interruption ? NODE_PRESENT : call_roll(group, pod);

        if (answer == NODE_AWAITED) {
            timer_by(&group->timer, group_now(group) + ASK_AGAIN_MS);
            return;
        }
        if (answer == NODE_PRESENT)
            note_failure(pod);
        pod->failure_seen_at = 0;
    }
}

bool group_note_stranded(struct group *group)
{
    const struct sched *sched = driver_sched(group->controller->link.driver);
    bool found = false;

    GROUP_PODS_EACH (pod, group) {
        if (!pod->spec.terminating || pod->stranded || !sched_pod_is_stranded(sched, pod->spec.uid))
            continue;
        pod->stranded = found = true;
        pod->interruption = INTERRUPTION_NODE_LOST;
        pod->spec.state = POD_FAILED;
        pod->spec.index = NO_INDEX;
        if (pod->routed)
            note_interruption(pod);
    }
    return found;
}

void group_fail_stranded(struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (!pod->stranded || pod->has_ended || pod->ending || !pod->routed ||
            kind_of(controller_ref(pod->object)) != &batch_job_kind)
            continue;

        const char *why = "its node does not answer, and it may still run there";
        json_object *patch =
            JSON_OF("status.phase", "Failed", "status.reason", "NodeLost", "status.message", why);

        json_push(json_ensure_array(patch, "status.conditions"),
                  JSON_OF("type", "DisruptionTarget", "status", "True", "reason", "NodeLost",
                          "message", why));
        pod_end(pod, patch);
    }
}

void group_keep_lost_members(struct group *group)
{
    const struct job_record *record = &group->record;

    if (kind_is_job(group->kind) || !record->gang.admitted ||
        timer_await(&group->timer, record->interrupted_at + REPLACEMENT_AWAITED_MS))
        return;
    VEC_EACH (role, &group->roles) {
        if (role->to_come)
            continue;
        role->required = MAX(role->required, role_sizes_get(&record->gang.sizes, role->name));
        role->count = MAX(role->count, role->required);
    }
}
