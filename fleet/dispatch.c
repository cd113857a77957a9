/* dispatch.c - goes through the waiting jobs by priority and then age, in rounds.
 *
 * A round is cut into slices, and is followed by a rest in proportion to its cost, so that a long
 * line never holds up the loop. */
#include "fleet/dispatch.h"

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/key.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/after.h"
#include "fleet/fit.h"
#include "fleet/quota.h"
#include "fleet/view.h"
#include "kube/driver.h"
#include "queue/acl.h"

#define HUB_QUOTA "HubQuota"

#define ROUND_MS 250
#define SOON_MS 10
#define SLICE_MS 20
#define REST_PER_WORK 4
#define CHOICES_AT_ONCE 32 /* whose records are being written */

/* A job sent to a member that has just hung is stuck there, so one must have answered this lately.
 */
#define FRESH_MS SECOND_MS

/* How long slow members may hold up the line: for a job's dry runs, and when the hub starts. */
#define SHAPES_AWAITED_MS (2 * SECOND_MS)
#define MEMBERS_AWAITED_MS (5 * SECOND_MS)

struct dispatcher {
    struct fleet *fleet;
    struct timer timer;
    int64_t rested_at;
    struct list choosing; /* jobs whose choice is being recorded */

    /* The round under way. */
    struct names line; /* the jobs' keys */
    size_t next;
    int64_t reached_at; /* when it came to that job */
    int64_t work;
    struct strmap misfits;  /* a struct fit by member and manifest, for equal jobs to share */
    struct strmap reserved; /* by member: the name of the job that it is kept for */
};

static void run_after(struct dispatcher *dispatcher, int64_t ms)
{
    timer_by(&dispatcher->timer,
             MAX(loop_now(dispatcher->fleet->loop) + ms, dispatcher->rested_at));
}

static void drop_guests(const struct hub_job *job, const char *but_on)
{
    STRMAP_EACH (each, &job->fleet->members) {
        const struct fleet_member *member = each.value;

        if (member->view && !text_equal(each.key, but_on))
            view_drop_guest(member->view, job->key);
    }
}

static void leave_line(struct hub_job *job, const char *keep_on)
{
    if (job->line.list)
        drop_guests(job, keep_on);
    list_remove(&job->line);
    atom_replace(&job->reason, NULL);
    atom_replace(&job->message, NULL);
    atom_replace(&job->chosen, NULL);
}

void dispatch_forget(struct hub_job *job)
{
    leave_line(job, NULL);
}

void dispatch_enlist(struct hub_job *job)
{
    struct fleet *fleet = job->fleet;

    if (job->line.list == &fleet->waiting)
        return;
    leave_line(job, NULL);
    job->enlisted_at = loop_now(fleet->loop);
    list_append(&fleet->waiting, &job->line);
    run_after(fleet->dispatcher, SOON_MS);
}

void dispatch_expect(struct hub_job *job)
{
    struct fleet *fleet = job->fleet;

    if (job->line.list == &fleet->arriving)
        return;
    if (job->chosen) {
        log_info("%s goes to member %s", job->key, job->record.member);
        hub_job_event(job, false, "Placed", "Placed on member %s", job->record.member);
    }
    leave_line(job, job->record.member);
    list_append(&fleet->arriving, &job->line);
}

bool dispatch_knows_every_member(const struct fleet *fleet)
{
    STRMAP_EACH (each, &fleet->members) {
        if (((const struct fleet_member *)each.value)->health != MEMBER_READY)
            return false;
    }
    return true;
}

/* Makes each member's core count the jobs that are on their way to it, once each. */
static void settle_members(struct fleet *fleet)
{
    LIST_EACH (job, &fleet->arriving, struct hub_job, line) {
        const struct fleet_member *member = hub_job_member(job);

        if (!member)
            continue;

        const struct copy *copy = view_find_copy(member->view, job);

        if (copy && view_counts_copy(member->view, copy))
            view_drop_guest(member->view, job->key);
        else
            view_hold_room(member->view, job);
    }
    STRMAP_EACH (each, &fleet->members) {
        const struct fleet_member *member = each.value;

        if (member->health == MEMBER_READY)
            driver_settle(member->view->link.driver);
    }
}

static int32_t size_of(const struct gang_spec *gang)
{
    uint32_t size = 0;

    for (size_t i = 0; i < gang->role_count; i++)
        size += gang->roles[i].count;
    return (int32_t)size;
}

/* Starts the job's dry runs, and learns its priority from the members' PriorityClasses. Returns
 * whether it is worth waiting for an answer. */
static bool prepare(struct hub_job *job)
{
    int64_t now = loop_now(job->fleet->loop);
    int32_t priority = INT32_MIN;
    bool awaits = false;
    struct fit fit;

    STRMAP_EACH (each, &job->fleet->members) {
        struct fleet_member *member = each.value;
        const struct guest *guest =
            fit_is_possible(member, job, &fit) ? view_guest(member->view, job) : NULL;

        if (!guest)
            continue;

        const struct gang_spec *gang = proposal_gang(guest->job);

        priority = MAX(priority, gang->priority);
        if (job->spec.kind->part.kind && gang->role_count > 0)
            job->replicas = size_of(gang);
        awaits |= proposal_awaits_shapes(guest->job) && now < guest->asked_at + SHAPES_AWAITED_MS;
    }
    job->priority = priority == INT32_MIN ? job->priority : priority;
    return awaits;
}

static int compare_jobs(const void *left, const void *right)
{
    const struct hub_job *a = *(const struct hub_job *const *)left;
    const struct hub_job *b = *(const struct hub_job *const *)right;

    if (a->priority != b->priority)
        return COMPARE(b->priority, a->priority);
    if (a->place_at != b->place_at)
        return COMPARE(a->place_at, b->place_at);
    return COMPARE(a->serial, b->serial);
}

static void start_round(struct dispatcher *dispatcher)
{
    VEC(struct hub_job *) jobs = {0};

    LIST_EACH (job, &dispatcher->fleet->waiting, struct hub_job, line) {
        prepare(job);
        VEC_PUSH(&jobs, job);
    }
    dispatcher->reached_at = loop_now(dispatcher->fleet->loop);
    VEC_SORT(&jobs, compare_jobs);
    VEC_EACH (job, &jobs)
        VEC_PUSH(&dispatcher->line, xstrdup((*job)->key));
    VEC_CLEAR(&jobs);
}

static void end_round(struct dispatcher *dispatcher)
{
    names_clear(&dispatcher->line);
    strmap_clear(&dispatcher->misfits, free);
    strmap_clear(&dispatcher->reserved, free);
    dispatcher->next = 0;
    dispatcher->work = 0;
}

/* What a job counts against the hub's quota may differ from member to member. */
static void try_quota_and_room(struct fleet_member *member, struct hub_job *job, struct fit *fit)
{
    struct error why;

    if (charge_needs_member(job) && !quota_allows(job, member, false, &why))
        fit_refuse(fit, HUB_QUOTA, "%s", why.text);
    else
        fit_try(member, job, fit);
}

static void try_member(struct dispatcher *dispatcher, struct fleet_member *member,
                       struct hub_job *job, struct fit *fit)
{
    const char *holder = strmap_get(&dispatcher->reserved, member->name);
    struct buffer key = {0};

    if (!fit_is_possible(member, job, fit))
        return;
    key_add_text(&key, member->name);
    key_add_text(&key, job->digest);

    const struct fit *misfit = strmap_get(&dispatcher->misfits, buffer_text(&key));

    if (misfit)
        *fit = *misfit;
    else
        try_quota_and_room(member, job, fit);
    if (!fit->fits && !misfit)
        strmap_put(&dispatcher->misfits, buffer_text(&key), xmemdup(fit, sizeof(*fit)));
    if (fit->fits && holder)
        fit_refuse(fit, reason_name(REASON_RESERVED),
                   "Its room is kept for %s, which is ahead in line.", holder);
    buffer_clear(&key);
}

static void explain(struct hub_job *job, const char *reason, const char *message)
{
    if (text_equal(job->reason, reason) && text_equal(job->message, message))
        return;
    atom_replace(&job->reason, reason);
    atom_replace(&job->message, message);
    hub_job_wake(job);
}

static void choose(struct dispatcher *dispatcher, struct hub_job *job, struct fleet_member *member)
{
    view_hold_room(member->view, job);
    atom_replace(&job->chosen, member->name);
    list_append(&dispatcher->choosing, &job->line);
    hub_job_place(job, member);
}

/* Keeps later jobs off one member, so that small ones cannot pass a large one for ever. */
static void reserve(struct dispatcher *dispatcher, const struct hub_job *job, const char *member)
{
    const struct fleet *fleet = dispatcher->fleet;
    int64_t after = fleet->options.reserve_after;

    if (member && after > 0 && loop_now(fleet->loop) >= job->created_at + after)
        strmap_put(
            &dispatcher->reserved, member,
            xasprintf("%s %s/%s", job->spec.kind->name, job->spec.namespace, job->spec.name));
}

/* What the members have said of one job. */
struct survey {
    struct fleet_member *best;
    struct fit best_fit;
    const char *hope;   /* a member on which it will fit in time */
    const char *reason; /* theirs if all give the same */
    struct buffer message;
};

static void add_answer(struct survey *survey, const struct dispatcher *dispatcher,
                       struct fleet_member *member, const struct fit *fit)
{
    if (fit->fits && (!survey->best || fit_is_better(fit, &survey->best_fit) ||
                      (!fit_is_better(&survey->best_fit, fit) &&
                       strcmp(member->name, survey->best->name) < 0))) {
        survey->best = member;
        survey->best_fit = *fit;
    }
    if (fit->fits)
        return;
    if (fit->room_helps && !survey->hope && !strmap_get(&dispatcher->reserved, member->name))
        survey->hope = member->name;
    survey->reason =
        !survey->reason || text_equal(survey->reason, fit->reason) ? fit->reason : "NoMemberFits";
    buffer_printf(&survey->message, "%s[%s] %s", survey->message.len ? " " : "", member->name,
                  fit->why.text);
}

static bool awaits_other_jobs(struct hub_job *job)
{
    struct buffer why = {0};
    bool awaits = hub_after_awaits(job, &why);

    if (awaits)
        explain(job, reason_name(REASON_DEPENDENCY), why.data);
    buffer_clear(&why);
    return awaits;
}

/* Returns false if the job is to be tried again in a moment. */
static bool place(struct dispatcher *dispatcher, struct hub_job *job)
{
    struct survey survey = {0};
    struct error why;
    struct fit fit;

    if (awaits_other_jobs(job))
        return true;
    if (!quota_allows(job, NULL, false, &why)) {
        explain(job, HUB_QUOTA, why.text);
        return true;
    }
    STRMAP_EACH (each, &job->fleet->members) {
        try_member(dispatcher, each.value, job, &fit);
        add_answer(&survey, dispatcher, each.value, &fit);
    }

    int64_t lately = MAX(job->enlisted_at, dispatcher->reached_at - FRESH_MS);
    bool settled = !survey.best || member_confirm(survey.best, lately);

    if (!survey.best) {
        explain(job, survey.reason ? survey.reason : "NoMembers",
                survey.reason ? buffer_text(&survey.message) : "The fleet has no members.");
        reserve(dispatcher, job, survey.hope);
    } else if (settled) {
        choose(dispatcher, job, survey.best);
    }
    buffer_clear(&survey.message);
    return settled;
}

/* Whether the job has a step to take first, after which it may not want a member. */
static bool is_busy(const struct hub_job *job)
{
    return job->awake.list || kube_calls_pending(&job->calls) > 0 ||
           loop_now(job->fleet->loop) < job->retry_at;
}

/* Whether the line is to stop at this job for a moment, lest later ones take its room. */
static bool holds_up_line(const struct dispatcher *dispatcher, struct hub_job *job)
{
    return prepare(job) || dispatcher->choosing.len >= CHOICES_AT_ONCE ||
           (is_busy(job) && job->failures == 0);
}

static bool awaits_members(const struct fleet *fleet)
{
    STRMAP_EACH (each, &fleet->members) {
        const struct fleet_member *member = each.value;

        if (member->health == MEMBER_CONNECTING &&
            loop_now(fleet->loop) < fleet->loaded_at + MEMBERS_AWAITED_MS)
            return true;
    }
    return false;
}

/* Returns whether the round has reached its end. */
static bool run_slice(struct dispatcher *dispatcher, int64_t started)
{
    struct fleet *fleet = dispatcher->fleet;

    for (size_t first = dispatcher->next; dispatcher->next < dispatcher->line.len;
         dispatcher->next++, dispatcher->reached_at = loop_now(fleet->loop)) {
        struct hub_job *job = strmap_get(&fleet->jobs, dispatcher->line.items[dispatcher->next]);

        if (dispatcher->next > first && loop_now(fleet->loop) > started + SLICE_MS)
            return false;
        if (!job || job->line.list != &fleet->waiting)
            continue;
        if (holds_up_line(dispatcher, job))
            return false;
        if (!is_busy(job) && !place(dispatcher, job))
            return false;
    }
    return true;
}

static void run(void *context)
{
    struct dispatcher *dispatcher = context;
    struct fleet *fleet = dispatcher->fleet;
    int64_t started = loop_now(fleet->loop);

    /* Just after a start, jobs that have a member may not have been counted yet. */
    if (awaits_members(fleet) || !fleet->has_counted) {
        run_after(dispatcher, SOON_MS);
        return;
    }
    settle_members(fleet);
    if (dispatcher->line.len == 0)
        start_round(dispatcher);

    bool ended = run_slice(dispatcher, started);
    int64_t now = loop_now(fleet->loop);

    dispatcher->work += now - started;
    if (ended) {
        dispatcher->rested_at = now + dispatcher->work * REST_PER_WORK;
        end_round(dispatcher);
    }
    if (!ended)
        run_after(dispatcher, SOON_MS);
    else if (fleet->waiting.len > 0)
        run_after(dispatcher, ROUND_MS);
}

struct dispatcher *dispatcher_create(struct fleet *fleet)
{
    struct dispatcher *dispatcher = xcalloc(1, sizeof(*dispatcher));

    dispatcher->fleet = fleet;
    timer_init(&dispatcher->timer, fleet->loop, run, dispatcher);
    return dispatcher;
}

void dispatcher_destroy(struct dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    end_round(dispatcher);
    timer_stop(&dispatcher->timer);
    free(dispatcher);
}
