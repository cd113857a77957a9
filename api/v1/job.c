/* job.c - one job: its state, the cause of that, and its timeline. */
#include "api/parents.h"
#include "api/redaction.h"
#include "api/sight.h"
#include "api/v1/in_the_way.h"
#include "api/v1/job_timing.h"
#include "api/v1/v1.h"
#include "base/atom.h"
#include "base/text.h"
#include "launch/notice.h"
#include "queue/account.h"

/* A larger estimate is worked out in a snapshot. */
#define MEMBERS_PLANNED_AT_ONCE 1000

bool kind_is_named(const char *kind, const char *name)
{
    size_t len = strlen(kind);

    return strncasecmp(kind, name, len) == 0 && (!name[len] || strcasecmp(name + len, "s") == 0);
}

static bool is_known_as(const struct journal_entry *entry, const char *uid)
{
    return text_equal(entry->uid, uid) || text_equal(entry_shown_uid(entry), uid);
}

const struct journal_entry *find_job(struct call *call)
{
    const char *namespace = call->params.items[0];
    const char *kind = call->params.items[1];
    const char *name = atom_get(call->params.items[2]);
    const char *uid = call_query(call, "uid");
    const struct journal_entry *found = NULL;

    VEC_EACH (each, &call->api->journal.listed) {
        const struct journal_entry *entry = *each;

        if (entry->name == name && text_equal(entry->namespace, namespace) &&
            kind_is_named(entry->kind, kind) && (!found || is_known_as(entry, uid)))
            found = entry;
    }
    atom_release(name);
    if (!found)
        call_fail(call, 404, "there is no %s %s/%s", kind, namespace, call->params.items[2]);
    else if (uid && !is_known_as(found, uid))
        call_fail(call, 409, "%s %s/%s has been replaced by another of that name", found->kind,
                  namespace, found->name);
    else
        return entry_shown(found);
    return NULL;
}

void put_job_counts(struct writer *out, const char *key, const int64_t counts[STATE_COUNT])
{
    begin_map(out, key);
    for (int state = 0; state < STATE_COUNT; state++)
        put_int(out, job_state_names[state], counts[state]);
    end_map(out);
}

void put_job_ref(struct writer *out, const struct journal_entry *entry)
{
    put_text(out, "uid", entry_shown_uid(entry));
    put_text(out, "kind", entry->kind);
    put_text(out, "namespace", entry->namespace);
    put_text(out, "name", entry->name);
    put_text(out, "queue", entry->queue);
}

/* Accepts NULL. */
static void put_failure(struct writer *out, const struct member_failure *failure)
{
    if (!failure)
        return;
    begin_map(out, "failure");
    put_text(out, "pod", failure->pod);
    put_text(out, "role", failure->role);
    if (failure->index >= 0)
        put_int(out, "index", failure->index);
    put_text(out, "node", failure->node);
    put_text(out, "container", failure->container);
    put_nonzero(out, "exitCode", failure->exit_code);
    put_text(out, "reason", failure->reason);
    put_text(out, "message", failure->message);
    put_time(out, "time", failure->time);
    if (failure->was_restarted)
        put_flag(out, "restarted", true);
    end_map(out);
}

void put_job(struct writer *out, const struct api *api, const struct journal_entry *entry,
             size_t place)
{
    struct gang_status status = {0};

    entry_status(api->sched, entry, &status);
    put_job_ref(out, entry);
    put_text(out, "state", job_state_names[entry->state]);
    put_text(out, "reason", entry->reason);
    put_text(out, "problem", entry->problem);
    put_failure(out, entry_failure(entry));
    put_text(out, "applicationId", entry->label);
    put_text(out, "user", entry->user);
    put_int(out, "priority", entry->priority);
    put_time(out, "createdAt", entry->created_at);
    put_time(out, "queuedAt", entry->queued_at);
    if (entry_is_admitted(entry) || entry_is_finished(entry))
        put_time(out, "admittedAt", entry->admitted_at);
    put_time(out, "finishedAt", entry->finished_at);
    put_int(out, "attempt", status.attempt);
    begin_map(out, "members");
    put_int(out, "total", status.members);
    put_int(out, "required", status.required);
    put_int(out, "seated", status.seated);
    put_int(out, "arrived", status.arrived);
    put_int(out, "bound", status.bound);
    end_map(out);
    put_gpus(out, "gpus", entry->gpus);
    put_resources(out, "request", &entry->request);
    put_nonzero(out, "place", (int64_t)place);
    put_scale_up(out, api->sched, entry);
}

static void put_role(void *out, const struct role_view *role)
{
    begin_map(out, NULL);
    put_text(out, "name", role->name);
    put_int(out, "count", role->count);
    put_int(out, "required", role->required);
    put_resources(out, "request", role->request);
    end_map(out);
}

static void put_timeline(struct writer *out, const struct journal_entry *entry)
{
    begin_list(out, "timeline");
    VEC_EACH (milestone, &entry->past->timeline) {
        begin_map(out, NULL);
        put_time(out, "time", milestone->time);
        put_text(out, "event", milestone->event);
        put_text(out, "reason", milestone->reason);
        put_text(out, "message", milestone->message);
        end_map(out);
    }
    end_list(out);
}

static void put_actions(struct writer *out, const struct journal_entry *entry,
                        const struct workload *workload)
{
    begin_list(out, "actions");
    if (workload->suspendable && !entry_is_finished(entry))
        put_text(out, NULL, entry->state == STATE_SUSPENDED ? "resume" : "suspend");
    if (workload->kind)
        put_text(out, NULL, "delete");
    end_list(out);
}

/* Of each queue from its leaf up that has rivals, and of its user. */
static void put_standings(struct writer *out, struct sched *sched, const char *uid,
                          const struct gang_view *gang)
{
    struct standing_view standing;
    size_t start = begin_list(out, "queueStandings");

    for (const struct queue *queue = gang->account->leaf; queue; queue = queue->parent) {
        if (sched_queue_standing(sched, queue->path, &standing))
            put_standing(out, NULL, &standing);
    }
    end_or_omit(out, start, end_list);
    if (sched_user_standing(sched, uid, &standing))
        put_standing(out, "userStanding", &standing);
}

static void begin_sentence(struct buffer *text)
{
    if (text->len)
        buffer_puts(text, text_ends_with(text->data, ".") ? " " : ". ");
}

static void explain_deferral(const struct sched *sched, const char *uid, struct buffer *why)
{
    struct gang_status status;

    if (!sched_gang_status(sched, uid, &status) || !status.deferred_until)
        return;

    char *news = notice_news(&status, &(int64_t){0});

    begin_sentence(why);
    buffer_printf(why, "%s.", news);
    free(news);
}

static void explain_end(const struct journal_entry *entry, const struct workload *workload,
                        struct buffer *why)
{
    const struct member_failure *failure = entry_failure(entry);

    if (workload->message)
        buffer_puts(why, workload->message);
    if (!failure || strstr(buffer_text(why), failure->message))
        return;
    begin_sentence(why);
    buffer_printf(why, "The first failure: %s.", failure->message);
}

static void explain(struct sched *sched, const struct journal_entry *entry,
                    const struct workload *workload, struct buffer *why)
{
    if (entry_is_finished(entry)) {
        explain_end(entry, workload, why);
        return;
    }
    sched_explain(sched, entry->uid, why);
    if (entry->problem)
        buffer_printf(why, "It is %s, but %s.",
                      entry->state == STATE_RUNNING ? "running" : "starting", entry->problem);
    else if (entry->state == STATE_LAUNCHING && entry->phase == GANG_RUNNING)
        buffer_puts(why, "It is starting: its pods have their nodes, and do not run yet. If that "
                         "lasts, their events say what they wait for, such as a volume.");
    explain_deferral(sched, entry->uid, why);
    if (workload->advice) {
        begin_sentence(why);
        buffer_puts(why, workload->advice);
    }
}

static int write_detail(struct call *call)
{
    const struct journal_entry *entry =
        entry_shown(journal_find(&call->api->journal, call->keys.items[0]));

    if (!entry)
        return snapshot_fail(call, 404, "the job has just been deleted");

    struct sched *sched = call->api->sched;
    struct writer *out = &call->out;
    struct gang_view gang = {0};
    struct forecast forecast;
    struct buffer why = {0};

    sched_gang_view(sched, entry->uid, &gang);

    struct workload workload = workload_of(&gang);

    explain(sched, entry, &workload, &why);
    sched_forecast(sched, entry->uid, true, &forecast);
    begin_map(out, NULL);
    put_job(out, call->api, entry, forecast.place);
    put_text(out, "message", why.len ? why.data : workload.message);
    put_nonzero(out, "inLine", (int64_t)forecast.waiting);
    put_time(out, "estimatedStart", forecast.start);
    put_timing(out, &call->api->journal, entry, &gang, &workload);
    put_flag(out, "reserving", gang.reserving);
    put_in_the_way(call, entry);
    if (forecast.place)
        put_standings(out, sched, entry->uid, &gang);
    put_resources(out, "used", &entry->used);
    begin_list(out, "roles");
    entry_each_role(sched, entry, put_role, out);
    end_list(out);
    put_timeline(out, entry);
    put_actions(out, entry, &workload);
    end_map(out);
    if (!sight_covers(call, entry->namespace, ""))
        redact_other_jobs(&out->text, entry->namespace);
    buffer_clear(&why);
    return 200;
}

/* At most how many members the estimate has to place: the job's own, and those of all ahead. */
static int64_t members_to_plan(const struct api *api, const struct journal_entry *entry)
{
    const struct tally *tally = tallies_find(&api->journal.tallies, entry->queue);
    size_t place = 0;

    sched_places(api->sched, &entry->uid, 1, &place);
    if (place > FORECAST_DEPTH + 1)
        return resources_get(&entry->request, RESOURCE_PODS);
    return MIN((int64_t)place * tally->largest_waiting,
               resources_get(&tally->waiting, RESOURCE_PODS));
}

static void answer_with_job(struct call *call)
{
    const struct journal_entry *entry = find_job(call);

    if (!entry)
        return;
    names_add(&call->keys, entry->uid);
    if (members_to_plan(call->api, entry) > MEMBERS_PLANNED_AT_ONCE)
        snapshot_run(call, write_detail, call_reply);
    else
        call_reply_as(call, write_detail(call), JSON_TYPE);
}

void get_job(struct call *call)
{
    sight_review(call, call->params.items[0], answer_with_job);
}
