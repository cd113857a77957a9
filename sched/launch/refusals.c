#include "sched/launch/refusals.h"

#include <string.h>

#include "base/text.h"
#include "cluster/binder.h"
#include "cluster/devices/holder.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/launch/attempt.h"
#include "sched/launch/verbs.h"

/* kube-scheduler tries again after one second, then after two. Its view may only have been behind.
 */
#define PATIENCE_MS 3200

/* Longer than its default back-off, for a refusal that may be older than the plan or its cache. */
#define LONG_PATIENCE_MS (12 * SECOND_MS)

#define REMIND_MS (4 * SECOND_MS)

#define BAR_FIRST_MS (30 * SECOND_MS)

static bool says(const struct pod *pod, const char *words)
{
    return strcasestr(pod->unschedulable, words) != NULL;
}

static bool names_an_unbound_claim(const struct storage *storage, const struct pod_shape *shape)
{
    VEC_EACH (mount, &shape->mounts) {
        if (!mount->template &&
            claim_waits_for_pod(storage, storage_get(storage, STORAGE_CLAIM, mount->claim)))
            return true;
    }
    return false;
}

/* Such a refusal ends by itself, as a claim is made or other members get further. */
static bool waits_its_turn(const struct sched *sched, const struct pod *pod)
{
    const struct gang *gang = pod->gang;

    if (pod->nominated || says(pod, "persistentvolumeclaim") || says(pod, REFUSAL_NOT_ITS_TURN) ||
        says(pod, "in the process of being allocated"))
        return true;
    if (gang->pods.len == 1)
        return false;
    return (says(pod, "persistent volumes") &&
            names_an_unbound_claim(&sched->cluster->storage, pod->shape)) ||
           (gang->launch != LAUNCH_OWN && gang->phase == GANG_LAUNCHING &&
            (says(pod, "pod affinity rules") || says(pod, "topology spread")));
}

/* Whether muster is sure of the pod's devices. Their last claim may still be being freed. */
static bool expects_devices(const struct pod *pod)
{
    const struct pod_claims *claims = pod->shape->claims;

    return pod->seat.booking.holder && !booking_lacks_devices(&pod->seat.booking) &&
           !(claims && claims->most_worth);
}

static int64_t patience_for(const struct pod *pod)
{
    bool may_be_behind = says(pod, "Insufficient") || says(pod, "Too many pods") ||
                         (says(pod, "claim") && expects_devices(pod)) ||
                         says(pod, "persistent volumes");

    return may_be_behind || pod->refusal == NEWS_MAYBE_OLD || says(pod, REFUSAL_NOT_ADMITTED) ||
                   (pod->was_tried_early && !says(pod, REFUSAL_NOT_PLANNED))
               ? LONG_PATIENCE_MS
               : PATIENCE_MS;
}

static bool is_refused(const struct sched *sched, const struct pod *pod)
{
    return pod->member && member_working_pod(pod->member) == pod && !pod->node &&
           pod->seat.booking.node && pod->refusal && pod->unschedulable && !pod->arrived &&
           pod->binding == BINDING_NONE && !waits_its_turn(sched, pod);
}

/* What kube-scheduler goes on to say of preemption is left out. */
static void note_refusal(struct sched *sched, struct gang *gang, const struct pod *pod)
{
    const char *end = strstr(pod->unschedulable, " no new claims to deallocate");

    end = end ? end : strstr(pod->unschedulable, " preemption:");

    char *why = xasprintf(
        "kube-scheduler refused pod %s on %s: %.*s", pod->name, pod->planned,
        (int)MIN(end ? (size_t)(end - pod->unschedulable) : strlen(pod->unschedulable), 1000),
        pod->unschedulable);

    attempt_note_setback(sched, gang, SETBACK_REPLANNED, why);
    free(why);
}

/* Members that are refused together count once. */
static void bar(const struct sched *sched, struct avoided *node)
{
    if (node->barred_until > sched->now)
        return;
    node->barred_until =
        sched->now + MIN(BAR_FIRST_MS << MIN(node->refusals, 16), sched->options.avoid_time);
    node->refusals++;
}

/* kube-scheduler can miss the change to a claim that a pod was waiting for, and would then leave
 * the pod for minutes. A change to the pod makes it try again. */
static void remind(struct sched *sched, struct gang *gang, struct pod *pod)
{
    if (!pod->seat.booking.holder || pod->node || pod->arrived || pod->gated || pod->dismissed ||
        pod->awaits_its_turn || pod->awaits_volumes) {
        pod->remind_at = 0;
        return;
    }
    if (pod->remind_at <= sched->now) {
        if (pod->remind_at)
            notify_wake(sched, pod->uid, pod->space->name, pod->name);
        pod->remind_at =
            sched->now + REMIND_MS + sched->options.launch_per_member * (int64_t)gang->pods.len;
    }
    gang_wake_at(sched, gang, pod->remind_at);
}

void refusals_review(struct sched *sched, struct gang *gang)
{
    bool is_first = true;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        remind(sched, gang, pod);
        if (!is_refused(sched, pod)) {
            pod->refused_at = 0;
            continue;
        }
        if (!pod->refused_at)
            pod->refused_at = sched->now;
        if (sched->now < pod->refused_at + patience_for(pod)) {
            gang_wake_at(sched, gang, pod->refused_at + patience_for(pod));
            continue;
        }
        if (is_first)
            note_refusal(sched, gang, pod);
        is_first = false;
        bar(sched, gang_avoid(gang, pod->planned));
        pod_dismiss(sched, pod, "kube-scheduler has refused it there");
        /* A pod that is not pinned lives on, and may be refused elsewhere in the same words. */
        pod->refusal = NEWS_MAYBE_OLD;
    }
}

bool gang_is_barred_from(const struct sched *sched, const struct gang *gang, const char *node)
{
    VEC_EACH (avoided, &gang->setbacks.avoided) {
        if (avoided->barred_until > sched->now && (!node || text_equal(avoided->node, node)))
            return true;
    }
    return false;
}

bool refusals_watch_bar(struct sched *sched, struct gang *gang)
{
    bool has_ended = false;

    VEC_EACH (avoided, &gang->setbacks.avoided) {
        if (avoided->barred_until > sched->now) {
            gang_wake_at(sched, gang, avoided->barred_until);
        } else if (avoided->barred_until) {
            avoided->barred_until = 0;
            has_ended = true;
        }
    }
    sched->fit_epoch += has_ended;
    return has_ended;
}
