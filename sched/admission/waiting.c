/* waiting.c - owns the classes. Gangs share one only if all that admission reads of them is equal,
 * apart from their age and labels. */
#include "sched/admission/waiting.h"

#include "base/atom.h"
#include "base/key.h"
#include "sched/admission/needs.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/gang/submission.h"
#include "sched/launch/refusals.h"
#include "sched/reservation/kept_out.h"
#include "sched/reservation/reserve.h"
#include "sched/reservation/restore.h"
#include "sched/scale_up/pause.h"
#include "sched/scale_up/scale_up.h"
#include "sched/time/limit.h"
#include "sched/time/sequence.h"
#include "sched/usage/spending.h"

/* Takes over the caller's hold on the account, or NULL for the reason `why`. */
static void set_account(struct sched *sched, struct gang *gang, struct account *account,
                        const struct error *why)
{
    const struct queue *leaf = account ? account->leaf : NULL;

    free(gang->charge.no_queue);
    gang->charge.no_queue = account ? NULL : xstrdup(why->text);
    if (account != gang->charge.account)
        waiting_withdraw(sched, gang);
    account_release(gang->charge.account);
    gang->charge.account = account;
    if (gang->charge.queue_path != (leaf ? leaf->path : NULL)) {
        atom_release(gang->charge.queue_path);
        gang->charge.queue_path = leaf ? atom_hold(leaf->path) : NULL;
        gang_announce(sched, gang);
    }
}

static void place_waiting(struct sched *sched, struct gang *gang, bool as_is)
{
    struct error why;

    set_account(sched, gang, submission_account(sched, gang->submission, as_is, &why), &why);
}

static void place_running(struct sched *sched, struct gang *gang, bool as_is)
{
    const struct submitter who = submission_submitter(gang->submission);
    struct error why;

    /* Even for a gang that stays where it is, this tells a created queue from a draining one. */
    struct queue *leaf = submission_leaf(sched, gang->submission, as_is, &why);

    if (gang->charge.account)
        return;
    if (gang->charge.queue_path || !leaf)
        leaf = queue_tree_recover(sched->tree, gang->charge.queue_path);
    set_account(sched, gang, account_get(sched->tree, leaf, &who), &why);
}

void waiting_place(struct sched *sched, struct gang *gang, bool as_is)
{
    bool waits = gang->phase == GANG_WAITING;

    if (!waits && !gang_is_admitted(gang) && !gang_has_running_pods(gang)) {
        account_release(gang->charge.account);
        gang->charge.account = NULL;
        gang->charge.needs_placing = true;
        return;
    }
    if (!gang->charge.needs_placing || !sched->tree->config)
        return;
    gang->charge.needs_placing = false;
    if (waits)
        place_waiting(sched, gang, as_is);
    else
        place_running(sched, gang, as_is);
}

static void set_reason(struct sched *sched, struct gang *gang, enum reason reason)
{
    if (gang->wait.reason != reason) {
        gang->wait.reason = reason;
        gang_announce(sched, gang);
    }
}

void waiting_set_reason(struct sched *sched, struct gang_class *eqclass, enum reason reason)
{
    if (eqclass->reason == reason)
        return;
    eqclass->reason = reason;
    VEC_EACH (handle, &eqclass->base.waiters.handles)
        set_reason(sched, CONTAINER_OF(*handle, struct gang, wait.waiter.handle), reason);
}

/* Labels are left out, or no two jobs would share a class. Where they turn out to matter, the gang
 * is singled out. */
static void write_class_key(struct buffer *key, const struct gang *gang)
{
    key_add_pointer(key, gang->wait.solitary ? (const void *)gang : gang->charge.account);
    key_add_pointer(key, gang->space);
    key_add_number(key, gang->terms.priority);
    key_add_number(key, gang->terms.runtime);
    key_add_number(key, gang_is_evictable(gang) | gang_never_preempts(gang) << 1 |
                            (gang->launch == LAUNCH_GATED) << 2 | gang->terms.never_borrows << 3 |
                            gang->terms.keeps_to_clique << 4 | gang->terms.gpus << 5);
    key_add_number(key, gang_ignores_budgets(gang) | gang_declares_time(gang) << 1);
    key_add_resources(key, &gang->terms.objects);
    VEC_EACH (role, &gang->roles) {
        key_add_pointer(key, role->shape);
        key_add_number(key, role->required);
        wishes_write_key(key, &role->wishes);
    }
}

static struct gang_class *class_create(struct sched *sched, struct gang *gang, const char *key)
{
    struct gang_class *eqclass = xcalloc(1, sizeof(*eqclass));

    eqclass->base.leaf = gang_leaf(gang);
    eqclass->base.user = account_user(gang->charge.account);
    eqclass->key = strmap_put(&sched->admission.classes, key, eqclass);
    eqclass->needs = needs_get(sched, gang);
    return eqclass;
}

static void join_class(struct sched *sched, struct gang *gang)
{
    struct buffer *key = &sched->key;

    buffer_truncate(key, 0);
    write_class_key(key, gang);
    if (sched->windows.count)
        key_add_number(key, gang_was_evicted(gang));

    struct gang_class *eqclass = strmap_get(&sched->admission.classes, key->data);

    if (!eqclass)
        eqclass = class_create(sched, gang, key->data);
    gang->wait.waiter.rank = gang_rank(gang);
    eqclass_join(sched->tree, &eqclass->base, &gang->wait.waiter);
    pause_join_class(gang);
    if (gang->wait.first_reservation)
        kept_out_note_turn(sched, gang);
    sched->admission.waiting++;
    sched->epoch++;
    if (eqclass->reason)
        set_reason(sched, gang, eqclass->reason);
}

static void leave_class(struct sched *sched, struct gang *gang)
{
    struct gang_class *eqclass = gang_class(gang);

    if (!eqclass)
        return;
    pause_leave_class(gang);
    sched->admission.waiting--;
    if (!eqclass_leave(sched->tree, &gang->wait.waiter))
        return;
    needs_release(sched, eqclass->needs);
    waitlist_leave(&eqclass->kept_out);
    strmap_remove(&sched->admission.classes, eqclass->key);
    free(eqclass);
}

void waiting_step_aside(struct sched *sched, struct gang *gang)
{
    leave_class(sched, gang);
}

void waiting_withdraw(struct sched *sched, struct gang *gang)
{
    reservation_drop(sched, gang);
    leave_class(sched, gang);
    gang->wait.solitary = false;
}

void waiting_end(struct sched *sched, struct gang *gang)
{
    waiting_withdraw(sched, gang);
    gang->wait.first_reservation = 0;
    if (gang->scale_up)
        scale_up_end_wait(sched, gang);
    reservation_forget(gang);
    gang->wait.reason = REASON_NONE;
}

void waiting_single_out(struct sched *sched, struct gang *gang)
{
    leave_class(sched, gang);
    gang->wait.solitary = true;
    join_class(sched, gang);
}

static bool has_old_pods(const struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (gang->launch == LAUNCH_OWN || pod->seat.booking.node)
            return true;
    }
    return false;
}

enum reason waiting_hindrance(const struct sched *sched, const struct gang *gang)
{
    if (gang->time.expired)
        return REASON_EXCEEDS_QUEUE;
    if (gang->setbacks.backoff || gang->setbacks.backoff_until > sched->now)
        return REASON_BACKOFF;
    if (has_old_pods(gang))
        return gang_was_evicted(gang) ? REASON_PREEMPTED : REASON_STOPPING;
    if (!gang->charge.account)
        return REASON_NO_QUEUE;
    if (limit_applies(gang) && limit_bars(gang))
        return REASON_EXCEEDS_QUEUE;
    /* Before its shapes, since an earlier job may make what its pods need. */
    if (gang->sequence.awaited && sequence_hindrance(sched, gang))
        return sequence_hindrance(sched, gang);
    return gang->not_ready || !gang_has_shapes(gang) ? REASON_NOT_READY : REASON_NONE;
}

void waiting_update(struct sched *sched, struct gang *gang)
{
    if (gang->setbacks.backoff) {
        gang->setbacks.backoff_until = sched->now + gang->setbacks.backoff;
        gang->setbacks.backoff = 0;
    }

    if (sequence_applies(gang))
        sequence_watch(sched, gang);

    enum reason hindrance = waiting_hindrance(sched, gang);

    if (hindrance == REASON_BACKOFF)
        gang_wake_at(sched, gang, gang->setbacks.backoff_until);
    if (refusals_watch_bar(sched, gang) && gang->wait.waiter.eqclass)
        eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
    if (hindrance) {
        if (hindrance != REASON_PREEMPTED || !gang_is_moving(gang))
            waiting_withdraw(sched, gang);
        set_reason(sched, gang, hindrance);
    } else if (!gang->wait.waiter.eqclass) {
        gang->wait.solitary |= gang_is_barred_from(sched, gang, NULL);
        join_class(sched, gang);
    }
}
