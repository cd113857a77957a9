/* job.c - one job, and its members. */
#include "api/parents.h"
#include "api/rows.h"
#include "api/sight.h"
#include "api/v1/in_the_way.h"
#include "api/v1/v1.h"
#include "base/atom.h"
#include "base/text.h"
#include "kube/driver.h"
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

void put_job(struct writer *out, const struct api *api, const struct journal_entry *entry,
             size_t place)
{
    struct gang_status status = {0};
    struct gang_view gang = {0};

    entry_status(api->sched, entry, &status);
    sched_gang_view(api->sched, entry->uid, &gang);
    put_job_ref(out, entry);
    put_text(out, "state", job_state_names[entry->state]);
    put_text(out, "reason", entry->reason);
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
    VEC_EACH (milestone, &entry->timeline) {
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

static void explain_deferral(const struct sched *sched, const char *uid, struct buffer *why)
{
    struct gang_status status;

    if (!sched_gang_status(sched, uid, &status) || !status.deferred_until)
        return;

    char *news = notice_news(&status, &(int64_t){0});

    buffer_printf(why, "%s.", news);
    free(news);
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

    sched_explain(sched, entry->uid, &why);
    explain_deferral(sched, entry->uid, &why);
    sched_forecast(sched, entry->uid, true, &forecast);
    sched_gang_view(sched, entry->uid, &gang);

    struct workload workload = workload_of(&gang);

    if (workload.advice)
        buffer_printf(&why, "%s%s", why.len ? " " : "", workload.advice);
    begin_map(out, NULL);
    put_job(out, call->api, entry, forecast.place);
    put_text(out, "message", why.len ? why.data : workload.message);
    put_nonzero(out, "inLine", (int64_t)forecast.waiting);
    put_time(out, "estimatedStart", forecast.start);
    if (gang.runtime)
        put_number(out, "expectedRuntimeSeconds", (double)gang.runtime / 1000);
    if (gang.time && gang.time->limit)
        put_number(out, "runtimeLimitSeconds", (double)gang.time->limit / 1000);
    if (gang.time && gang.time->since && !entry_is_finished(entry))
        put_time(out, "outOfTimeAt", gang.time->since + gang.time->limit - gang.time->spent);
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

struct members {
    const char *role;
    const char *node;
    VEC(struct seat_view) seats;
};

static void add_member(void *context, const struct seat_view *seat)
{
    struct members *members = context;

    if ((!members->role || (seat->role && strcasecmp(seat->role, members->role) == 0)) &&
        (!members->node || text_equal(seat->node, members->node)))
        VEC_PUSH(&members->seats, *seat);
}

static int compare_members(const void *first, const void *second)
{
    const struct seat_view *a = first;
    const struct seat_view *b = second;
    int order = strcmp(a->role ? a->role : "", b->role ? b->role : "");

    return order ? order : COMPARE(a->index, b->index);
}

static void put_member(struct writer *out, const struct sched *sched, const struct seat_view *seat)
{
    static const char *const stages[] = {
        [SEAT_WANTED] = "Waiting",    [SEAT_RESERVED] = "Waiting", [SEAT_PLANNED] = "Planned",
        [SEAT_PENDING] = "Pending",   [SEAT_ARRIVED] = "Arrived",  [SEAT_BOUND] = "Bound",
        [SEAT_STOPPING] = "Stopping", [SEAT_DONE] = "Succeeded",   [SEAT_FAILED] = "Failed",
    };
    struct workload_pod pod = {0};
    struct gang_view gang = {0};

    sched_gang_view(sched, seat->gang, &gang);

    const struct gang_owner *owner = gang.owner;

    if (seat->pod_name && owner && owner->class && owner->class->describe_pod)
        owner->class->describe_pod(owner, seat->pod_name, &pod);
    begin_map(out, NULL);
    put_text(out, "role", seat->role ? seat->role : "");
    if (seat->index != UINT32_MAX)
        put_int(out, "index", seat->index);
    put_text(out, "state",
             seat->stage == SEAT_BOUND && pod.running ? "Running" : stages[seat->stage]);
    put_text(out, "pod", seat->pod_name);
    put_text(out, "node", seat->node);
    put_gpus(out, "gpus", seat->gpus);
    put_text(out, "message", seat->unschedulable ? seat->unschedulable : pod.trouble);
    end_map(out);
}

void list_members(struct call *call)
{
    static const char *const orders[] = {"role", "node", NULL};
    const struct journal_entry *entry = find_job(call);
    struct page page;

    if (!entry || !call_query_page(call, orders, &page))
        return;

    struct members members = {call_query(call, "role"), call_query(call, "node"), {0}};
    struct rows rows = {0};

    entry_each_member(call->api->sched, entry, add_member, &members);
    VEC_SORT(&members.seats, compare_members);
    VEC_EACH (seat, &members.seats) {
        const char *node = seat->node ? seat->node : "";

        VEC_PUSH(&rows, (struct row){.text = page.sort ? node : NULL,
                                     .serial = (int64_t)rows.len,
                                     .item = seat});
    }
    begin_map(&call->out, NULL);
    begin_page(&call->out, &page, rows.len);
    rows_keep_page(&rows, &page);
    VEC_EACH (row, &rows)
        put_member(&call->out, call->api->sched, row->item);
    end_list(&call->out);
    end_map(&call->out);
    VEC_CLEAR(&rows);
    VEC_CLEAR(&members.seats);
    call_reply(call);
}
