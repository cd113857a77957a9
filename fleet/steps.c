/* steps.c - takes a job one write further, from what the hub and its member show now.
 *
 * A job never runs twice because of three rules:
 * - Its member is in its record before the copy is sent, and the copy has the job's own name, so
 *   sending it again makes no second one.
 * - The copy's finalizer stays until its UID and its last status are on the hub, so a copy that has
 *   come and gone is never mistaken for one that was not made.
 * - The record names no other member until the copy and its pods are known to be gone, or an
 *   administrator has removed the member. */
#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/dispatch.h"
#include "fleet/names.h"
#include "fleet/objects.h"
#include "fleet/quota.h"
#include "fleet/show.h"
#include "fleet/writes.h"
#include "kube/decode/decode.h"
#include "workload/routing.h"

/* An API server gives a request up after a minute, so none lands later than this. */
#define IN_FLIGHT_MS (70 * SECOND_MS)
#define POLL_MS 250
#define QUOTA_POLL_MS SECOND_MS

/* A member usually reports on a copy sooner than this, which spares the hub a write. */
#define FIRST_STATUS_MS (2 * SECOND_MS)

/* How long a member that has ignored a job is the last choice for others. */
#define DOUBT_MS (10 * MINUTE_MS)

static void poll_after(struct hub_job *job, int64_t ms)
{
    timer_await(&job->timer, loop_now(job->fleet->loop) + ms);
}

static bool awaits_price(struct hub_job *job, const struct fleet_member *member)
{
    bool awaits = charge_awaits_member(job, member);

    if (awaits)
        poll_after(job, POLL_MS);
    return awaits;
}

void hub_job_place(struct hub_job *job, const struct fleet_member *member)
{
    struct dispatch_record record = {
        .ticket = job->record.ticket + 1,
        .at = loop_now(job->fleet->loop),
    };

    SET_FIELD(record.member, member->name);
    SET_FIELD(record.cluster, member->id);
    job->placing = record.ticket;
    quota_charge(job, member);
    write_record(job, &record);
}

static void release(struct hub_job *job, const char *why)
{
    log_info("%s is taken off member %s: %s", job->key, job->record.member, why);
    hub_job_event(job, true, "Withdrawn", "Taken off member %s: %s", job->record.member, why);
    write_record(job, &(struct dispatch_record){.ticket = job->record.ticket});
}

static const char *shun_cause(const struct hub_job *job, const char *otherwise)
{
    const struct shun *shun = strmap_get(&job->shuns, job->record.member);

    return shun ? shun->why.text : otherwise;
}

static void let_go(struct hub_job *job)
{
    if (object_is_guarded(job->object))
        write_job_unguarded(job);
}

static void expire(struct hub_job *job)
{
    int64_t ttl = job->spec.policy.ttl_seconds;
    int64_t ended = job->end.at;

    if (ttl != JOB_UNSET && ended && timer_await(&job->timer, ended + ttl * SECOND_MS))
        write_job_deletion(job);
}

/* Finds the copy of a job that lost its record while the hub was down. */
static bool recover_record(struct hub_job *job)
{
    STRMAP_EACH (each, &job->fleet->members) {
        const struct fleet_member *member = each.value;
        const struct copy *copy = member->view ? strmap_get(&member->view->copies, job->key) : NULL;

        if (!copy || !text_equal(copy->origin.uid, job->spec.uid))
            continue;

        struct dispatch_record record = {.ticket = copy->origin.ticket};

        SET_FIELD(record.member, member->name);
        SET_FIELD(record.cluster, member->id);
        SET_FIELD(record.copy, object_ref_of(copy->object).uid);
        write_record(job, &record);
        return true;
    }
    return false;
}

/* A status that only a member can have given shows that the job has been placed before. */
static bool may_have_copy(const struct hub_job *job)
{
    json_object *status = json_map(job->object, "status");

    if (job->record.ticket > 0)
        return false;
    if (!job->spec.kind->recipe)
        return json_len(status) > 0;
    return status_holding(status, "Admitted") || status_holding(status, UNREACHABLE_CONDITION);
}

static void step_unplaced(struct hub_job *job)
{
    bool in_line = false;

    quota_discharge(job);
    hub_job_forget_prices(job);
    if (job->record.ticket == 0 && !object_is_deleting(job->object) && recover_record(job))
        return;
    if (!object_is_deleting(job->object) && show_no_copy(job))
        return;
    if (object_is_deleting(job->object)) {
        let_go(job);
    } else if (hub_job_is_finished(job) && !shows_invalid(job)) {
        expire(job);
    } else if (job->invalid) {
        if (!show_invalid(job))
            expire(job);
    } else if (job->kueue_handshake) {
        write_job_resumed(job);
    } else if (job->spec.policy.suspend) {
        show_suspended(job);
    } else if (may_have_copy(job) && !dispatch_knows_every_member(job->fleet)) {
        poll_after(job, POLL_MS);
    } else {
        in_line = true;
        if (job->reason)
            show_queued(job, job->reason, job->message);
    }
    if (in_line)
        dispatch_enlist(job);
    else
        dispatch_forget(job);
}

/* The record names a member, and no copy is known to have been made. */
static void step_to_copy(struct hub_job *job, const struct fleet_member *member)
{
    bool deleting = object_is_deleting(job->object);
    struct error why = {"It is being removed."};

    if ((deleting || job->name_taken) && !job->copy_gone) {
        look_for_copy(job, member);
        return;
    }
    if (deleting) {
        let_go(job);
        return;
    }
    if (job->name_taken) {
        shun_member(job, SECOND_MS, "It has another job of this name.");
        release(job, shun_cause(job, ""));
        return;
    }
    if (!job->refused && awaits_price(job, member))
        return;
    if (job->refused || !job->manifest)
        error_set(&why, "%s", job->manifest ? shun_cause(job, "") : job->invalid);
    if (!job->refused && job->manifest && !member->leaving &&
        quota_allows(job, member, false, &why)) {
        quota_charge(job, member);
        write_copy(job, member);
    } else if (!job->unsure_at || timer_await(&job->timer, job->unsure_at + IN_FLIGHT_MS)) {
        release(job, why.text);
    }
}

static const char *withdrawal_cause(const struct hub_job *job, const struct fleet_member *member)
{
    if (member->leaving)
        return "It is being removed.";
    if (job->spec.policy.suspend)
        return "The job was suspended before it started.";
    return shun_cause(job, "It did not admit the job in time.");
}

/* The copy was made, and the watch does not show it. */
static void step_without_copy(struct hub_job *job, const struct fleet_member *member)
{
    bool deleting = object_is_deleting(job->object);

    if (hub_job_is_finished(job) && !deleting)
        expire(job);
    else if (!job->copy_gone)
        look_for_copy(job, member);
    else if (deleting)
        let_go(job);
    else if (!job->record.withdrawing)
        show_copy_deleted(job);
    else if (view_has_live_pods(member->view, job))
        poll_after(job, POLL_MS);
    else
        release(job, withdrawal_cause(job, member));
}

static bool is_to_be_withdrawn(struct hub_job *job, struct fleet_member *member,
                               const struct copy *copy)
{
    int64_t timeout = job->fleet->options.admit_timeout;
    json_object *queued = status_holding(json_map(copy->object, "status"), "Queued");
    bool has_reported = queued || annotation_of(copy->object, HELD_KEY);
    const char *cause = has_reported ? "" : " Is muster running there?";
    struct buffer limit = {0};

    /* A gated copy waits suspended, and with Kueue's label no edit could keep it so. */
    if (job->spec.policy.suspend)
        return !copy->kind->recipe;
    if (!timer_await(&job->timer, MAX(job->sent_at, member->health_since) + timeout))
        return false;
    if (!has_reported)
        member->doubted_until = loop_now(job->fleet->loop) + DOUBT_MS;
    duration_format(&limit, timeout);
    shun_member(job, timeout, "It did not admit the job within %s.%s%s", buffer_text(&limit),
                queued ? " " : cause, json_text_or_empty(queued, "message"));
    buffer_clear(&limit);
    return true;
}

static bool update_record(struct hub_job *job, struct fleet_member *member, const struct copy *copy)
{
    struct dispatch_record record = job->record;

    SET_FIELD(record.copy, object_ref_of(copy->object).uid);
    record.admitted |= view_has_admitted(member->view, copy);
    /* Once the deletion has been accepted, there is no way back. */
    if (!object_is_deleting(copy->object)) {
        record.withdrawing =
            !copy->end.is_over &&
            (member->leaving ||
             (!record.admitted && (record.withdrawing || is_to_be_withdrawn(job, member, copy))));
    }
    if (text_equal(record.copy, job->record.copy) && record.admitted == job->record.admitted &&
        record.withdrawing == job->record.withdrawing)
        return false;
    write_record(job, &record);
    return true;
}

static bool update_status(struct hub_job *job, const struct copy *copy)
{
    json_object *status = json_map(copy->object, "status");
    struct error message;

    if (!copy->kind->recipe)
        return show_gated_copy(job, copy);
    if (json_len(json_array(status, "conditions")) > 0)
        return write_status(job, json_hold(status));
    error_set(&message, "Member %s has the job, and has not reported on it yet.",
              job->record.member);
    return timer_await(&job->timer, job->sent_at + FIRST_STATUS_MS) &&
           show_queued(job, "Dispatched", message.text);
}

static void send_edit(struct hub_job *job, const struct fleet_member *member,
                      const struct copy *copy)
{
    struct error why;

    if (job->invalid) {
        hub_job_event(job, true, "EditIgnored", "The edit is ignored: %s", job->invalid);
    } else if (text_equal(copy->origin.digest, job->digest) || awaits_price(job, member)) {
        return;
    } else if (quota_allows(job, member, text_equal(job->charge.digest, copy->origin.digest),
                            &why)) {
        quota_charge(job, member);
        write_copy_edit(job, member, copy);
    } else {
        hub_job_event(job, true, "EditHeld", "The edit waits. %s", why.text);
        poll_after(job, QUOTA_POLL_MS);
    }
}

static void step_with_copy(struct hub_job *job, struct fleet_member *member,
                           const struct copy *copy)
{
    bool deleting = object_is_deleting(job->object);
    bool copy_deleting = object_is_deleting(copy->object);
    bool finished = copy->end.is_over;

    job->unseen_since = 0;
    if (!deleting && (update_record(job, member, copy) || update_status(job, copy)))
        return;
    if (!copy_deleting && (deleting || job->record.withdrawing))
        write_copy_deletion(job, member, copy, !deleting && !member->leaving);
    else if ((copy_deleting || finished) && object_is_guarded(copy->object))
        write_copy_unguarded(job, member, copy);
    else if (!deleting && !copy_deleting && (!finished || shows_invalid(job)))
        send_edit(job, member, copy);
    else if (!deleting && finished)
        expire(job);
}

static void step_out_of_reach(struct hub_job *job)
{
    const struct fleet_member *member = strmap_get(&job->fleet->members, job->record.member);
    bool deleting = object_is_deleting(job->object);

    if (!member && deleting)
        let_go(job);
    else if (hub_job_is_finished(job) && !deleting)
        expire(job);
    else if (!member)
        release(job, "It has been removed.");
    else if (member->health == MEMBER_READY)
        show_unreachable(job, "its kubeconfig now names another cluster");
    else if (member->health == MEMBER_UNHEALTHY)
        show_unreachable(job, member->problem.text);
}

static void step_placed(struct hub_job *job)
{
    struct fleet_member *member = hub_job_member(job);
    const struct copy *copy = member ? view_find_copy(member->view, job) : NULL;

    if (!member)
        step_out_of_reach(job);
    else if (copy)
        step_with_copy(job, member, copy);
    else if (job->record.copy[0])
        step_without_copy(job, member);
    else
        step_to_copy(job, member);
}

/* Whether someone has changed what the hub wrote on the job, or its claims have a new price. */
static bool needs_mending(const struct hub_job *job)
{
    const char *placement =
        json_key_text(json_map(job->object, "metadata.annotations"), PLACEMENT_KEY);
    bool placed = hub_job_is_placed(job);

    return !object_is_deleting(job->object) &&
           (job->record_lost || job->after.is_unsaved || (placed && job->prices_unsaved) ||
            !text_equal(placement, placed ? job->record.member : NULL) ||
            placed != object_is_guarded(job->object));
}

/* Comes before any write, so that no other job takes this one's room or quota meanwhile. */
static void account_for_placed(struct hub_job *job)
{
    if (hub_job_is_finished(job))
        quota_discharge(job);
    else if (!job->charge.digest[0] || (job->charge.lacks_member && hub_job_member(job)))
        quota_charge(job, hub_job_member(job));
    if (job->charge.lacks_member && hub_job_member(job))
        poll_after(job, POLL_MS);
    if (hub_job_is_finished(job) || job->record.admitted || job->record.withdrawing)
        dispatch_forget(job);
    else
        dispatch_expect(job);
}

void hub_job_step(struct hub_job *job)
{
    if (hub_job_is_placed(job))
        account_for_placed(job);
    if (kube_calls_pending(&job->calls) > 0 || !timer_await(&job->timer, job->retry_at))
        return;
    if (needs_mending(job))
        write_record(job, &job->record);
    else if (hub_job_is_placed(job))
        step_placed(job);
    else
        step_unplaced(job);
}

bool hub_job_holds(const struct hub_job *job, const struct fleet_member *member)
{
    if (!hub_job_is_placed(job))
        return text_equal(job->chosen, member->name);
    if (hub_job_member(job) != member)
        return false;

    const struct copy *copy = view_find_copy(member->view, job);

    return !hub_job_is_finished(job) || (copy && object_is_guarded(copy->object));
}
