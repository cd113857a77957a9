/* apps.c - jobs as applications. Room that is held for a member stands for a placeholder. */
#include "api/timeline.h"
#include "api/ws/ws.h"
#include "base/atom.h"
#include "base/text.h"

/* A waiting job has no pods, so its requests are made up from its roles, up to this many. */
#define REQUESTS_MAX 1000

#define LIVE_STATES (1U << APP_NEW | 1U << APP_ACCEPTED | 1U << APP_RUNNING)

/* For the callbacks that write the lists of one application. */
struct app_list {
    struct writer *out;
    const struct journal_entry *job;
    size_t requests; /* written so far */
};

static void add_allocation(void *context, const struct seat_view *seat)
{
    struct app_list *list = context;

    if (seat->stage == SEAT_WANTED || seat->stage >= SEAT_DONE || !seat->node)
        return;
    ws_put_allocation(list->out, list->job, seat);
}

static void add_request(void *context, const struct seat_view *seat)
{
    struct app_list *list = context;

    if (seat->stage != SEAT_WANTED)
        return;
    list->requests++;
    begin_map(list->out, NULL);
    ws_put_seat(list->out, list->job, seat);
    ws_put_true(list->out, "schedulingAttempted", list->job->app_state != APP_NEW);
    if (list->job->reason) {
        begin_list(list->out, "allocationLog");
        begin_map(list->out, NULL);
        put_text(list->out, "message", list->job->reason);
        ws_put_time(list->out, "lastOccurrence", VEC_LAST(&list->job->past->timeline).time);
        put_int(list->out, "count", 1);
        end_map(list->out);
        end_list(list->out);
    }
    end_map(list->out);
}

static void add_role_requests(void *context, const struct role_view *role)
{
    struct app_list *list = context;
    struct seat_view seat = {.gang = list->job->uid,
                             .namespace = list->job->namespace,
                             .role = role->name,
                             .request = role->request};

    for (; seat.index < role->required && list->requests < REQUESTS_MAX; seat.index++)
        add_request(list, &seat);
}

static void add_task_group(void *context, const struct role_view *role)
{
    struct app_list *list = context;

    if (!role->required)
        return;
    begin_map(list->out, NULL);
    put_text(list->out, "taskGroupName", role->name);
    put_int(list->out, "count", role->required);
    ws_put_resources(list->out, "minResource", role->request, NULL);
    if (list->job->app_state == APP_RUNNING || list->job->app_state == APP_COMPLETED)
        put_int(list->out, "replaced", role->required);
    end_map(list->out);
}

static void put_members(struct writer *out, const struct sched *sched,
                        const struct journal_entry *job)
{
    struct app_list list = {out, job, 0};
    size_t start = begin_list(out, "allocations");

    sched_each_member(sched, job->uid, add_allocation, &list);
    end_or_omit(out, start, end_list);
    start = begin_list(out, "requests");
    sched_each_member(sched, job->uid, add_request, &list);
    if (job->state == STATE_WAITING && !list.requests)
        sched_each_role(sched, job->uid, add_role_requests, &list);
    end_or_omit(out, start, end_list);
    start = begin_list(out, "placeholderData");
    sched_each_role(sched, job->uid, add_task_group, &list);
    end_or_omit(out, start, end_list);
}

static void put_state_log(struct writer *out, const struct journal_entry *job)
{
    enum app_state last = APP_STATE_COUNT;

    begin_list(out, "stateLog");
    VEC_EACH (milestone, &job->past->timeline) {
        enum job_state told = milestone_state(milestone);

        if (told == STATE_COUNT || (told == STATE_WAITING && !milestone->reason))
            continue;

        enum app_state state = app_state_of(told, milestone->reason);

        if (state == last)
            continue;
        last = state;
        begin_map(out, NULL);
        ws_put_time(out, "time", milestone->time);
        put_text(out, "applicationState", app_state_names[state]);
        end_map(out);
    }
    end_list(out);
}

static void put_app(struct writer *out, struct sched *sched, const struct journal_entry *job)
{
    struct gang_view gang = {0};
    struct buffer why = {0};

    if (job->app_state == APP_REJECTED)
        sched_explain(sched, job->uid, &why);
    sched_gang_view(sched, job->uid, &gang);
    begin_map(out, NULL);
    put_text(out, "applicationID", job->app_id);
    put_text(out, "partition", WS_PARTITION);
    put_text(out, "queueName", job->queue ? job->queue : "");
    put_text(out, "applicationState", app_state_names[job->app_state]);
    put_text(out, "user", job->user ? job->user : ANONYMOUS_USER);
    put_texts(out, "groups", gang.groups, gang.group_count);
    ws_put_resources(out, "usedResource", &job->used, NULL);
    ws_put_resources(out, "maxUsedResource", &job->most_used, NULL);
    if (job->state == STATE_WAITING) {
        ws_put_resources(out, "pendingResource", &job->request, NULL);
        put_nonzero(out, "maxRequestPriority", job->priority);
    }
    ws_put_time(out, "submissionTime", job->created_at);
    ws_put_time(out, "finishedTime", job->finished_at);
    put_nonzero(out, "startTime", job->admitted_at);
    put_state_log(out, job);
    put_members(out, sched, job);
    put_text(out, "rejectedMessage", why.data);
    ws_put_true(out, "hasReserved", gang.reserving);
    put_time(out, "backoffDeadline", gang.backoff_until);
    begin_map(out, "resourceHistory");
    end_map(out);
    end_map(out);
    buffer_clear(&why);
}

static void write_app(struct call *call, const char *uid)
{
    const struct journal_entry *job = journal_find(&call->api->journal, uid);

    if (job)
        put_app(&call->out, call->api->sched, job);
}

/* `queue` may be NULL. */
static void reply_apps(struct call *call, const struct queue *queue, unsigned states)
{
    const char *path = atom_get(queue ? queue->path : NULL);

    VEC_EACH (each, &call->api->journal.listed) {
        if (states & 1U << (*each)->app_state && (!path || (*each)->queue == path))
            names_add(&call->keys, (*each)->uid);
    }
    atom_release(path);
    begin_list(&call->out, NULL);
    call_stream_items(call, write_app, "]");
}

static void reply_active(struct call *call, const struct queue *queue)
{
    /* No job is ever in the last three, which YuniKorn passes through. */
    static const char *const statuses[] = {"new",     "accepted", "running", "completing",
                                           "failing", "resuming", NULL};
    int status = -1;

    if (call_query_choice(call, "status", statuses, &status))
        reply_apps(call, queue, status < 0 ? LIVE_STATES : LIVE_STATES & 1U << status);
}

void ws_queue_apps(struct call *call)
{
    const struct queue *queue = ws_find_queue(call);

    if (!queue)
        return;
    if (call->params.len > 2 && strcasecmp(call->params.items[2], "active") != 0)
        call_fail(call, 400, "Only following application states are allowed: active");
    else
        reply_active(call, queue);
}

void ws_partition_apps(struct call *call)
{
    const char *state = call->params.items[1];

    if (strcasecmp(state, "active") == 0)
        reply_active(call, NULL);
    else if (strcasecmp(state, "rejected") == 0)
        reply_apps(call, NULL, 1U << APP_REJECTED);
    else if (strcasecmp(state, "completed") == 0)
        reply_apps(call, NULL, 1U << APP_COMPLETED | 1U << APP_FAILED);
    else
        call_fail(call, 400,
                  "Only following application states are allowed: active, rejected, completed");
}

static void reply_app(struct call *call, const struct queue *queue)
{
    const struct journal_entry *job =
        strmap_get(&call->api->journal.by_app_id, VEC_LAST(&call->params));

    if (!job || (queue && !text_equal(job->queue, queue->path))) {
        call_fail(call, 404, "Application not found");
        return;
    }
    put_app(&call->out, call->api->sched, job);
    call_reply(call);
}

void ws_queue_app(struct call *call)
{
    const struct queue *queue = ws_find_queue(call);

    if (queue)
        reply_app(call, queue);
}

void ws_partition_app(struct call *call)
{
    reply_app(call, NULL);
}
