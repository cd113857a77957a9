/* lists.c - the hub's routes, and its members and jobs. */
#include <inttypes.h>

#include "api/hub/hub.h"
#include "api/routes.h"
#include "api/rows.h"
#include "api/v1/v1.h"
#include "base/text.h"

const struct route hub_routes[] = {
    {"GET", "/api/v1/openapi.json", get_openapi, ACCESS_SESSION, true},
    {"GET", "/api/v1/session", get_session, ACCESS_SESSION, true},
    {"GET", "/api/v1/fleet/members", list_fleet_members, ACCESS_READ, false},
    {"GET", "/api/v1/fleet/jobs", list_fleet_jobs, ACCESS_READ_NAMESPACE, false},
    {"GET", "/api/v1/fleet/jobs/{}/{}/{}/pods", list_fleet_pods, ACCESS_USER, false},
    {"GET", "/api/v1/fleet/jobs/{}/{}/{}/pods/{}/log", get_fleet_pod_log, ACCESS_USER, false},
    {"GET", "/metrics", get_fleet_metrics, ACCESS_METRICS, false},
    {0},
};

static void put_member(void *context, const struct member_report *member)
{
    struct writer *out = context;

    begin_map(out, NULL);
    put_text(out, "name", member->name);
    put_text(out, "state", member->state);
    put_text(out, "message", member->message);
    put_time(out, "since", member->since);
    put_int(out, "jobs", (int64_t)member->jobs);
    begin_map(out, "labels");
    VEC_EACH (label, member->labels)
        put_text(out, label->key, label->value);
    end_map(out);
    if (member->has_nodes) {
        put_int(out, "nodes", (int64_t)member->nodes);
        put_resources(out, "capacity", &member->capacity);
        put_resources(out, "used", &member->used);
    }
    end_map(out);
}

void list_fleet_members(struct call *call)
{
    struct writer *out = &call->out;

    begin_map(out, NULL);
    put_time(out, "now", loop_now(call->api->loop));
    begin_list(out, "items");
    fleet_each_member(call->api->fleet, put_member, out);
    end_list(out);
    end_map(out);
    call_reply(call);
}

/* A filter that is NULL lets everything through. */
struct listing {
    const char *namespace;
    const char *member;
    const char *search;
    unsigned states;
    int64_t counts[FLEET_JOB_STATES];
    struct rows rows;
};

static void offer(void *context, const struct job_report *job)
{
    struct listing *listing = context;
    bool waits = job->state == FLEET_JOB_WAITING;

    if ((listing->namespace && !text_equal(job->namespace, listing->namespace)) ||
        (listing->member && !text_equal(job->member, listing->member)) ||
        (listing->search && !strcasestr(job->key, listing->search)))
        return;
    listing->counts[job->state]++;
    if (!(listing->states & 1U << job->state))
        return;
    VEC_PUSH(&listing->rows, (struct row){{job->state, waits ? -(int64_t)job->priority : 0,
                                           waits ? job->created_at : -job->created_at},
                                          NULL,
                                          waits ? job->serial : -job->serial,
                                          job->key});
}

static void write_job(struct call *call, const char *key)
{
    struct writer *out = &call->out;
    struct job_report job;

    if (!fleet_report_job(call->api->fleet, key, &job))
        return;
    begin_map(out, NULL);
    put_text(out, "uid", job.uid);
    put_text(out, "kind", job.kind);
    put_text(out, "namespace", job.namespace);
    put_text(out, "name", job.name);
    put_text(out, "state", fleet_job_state_names[job.state]);
    put_text(out, "reason", job.reason);
    put_text(out, "message", job.message);
    put_text(out, "cluster", job.member);
    put_int(out, "replicas", job.replicas);
    if (job.bound >= 0)
        put_int(out, "bound", job.bound);
    put_time(out, "createdAt", job.created_at);
    end_map(out);
}

void list_fleet_jobs(struct call *call)
{
    struct listing listing = {
        .namespace = call_query(call, "namespace"),
        .member = call_query(call, "cluster"),
        .search = call_query(call, "search"),
        .states = ~0U,
    };
    struct writer *out = &call->out;
    struct page page;

    if (!call_query_page(call, NULL, &page) ||
        !call_query_choices(call, "state", fleet_job_state_names, &listing.states))
        return;
    fleet_each_job(call->api->fleet, offer, &listing);
    begin_map(out, NULL);
    begin_map(out, "counts");
    for (int state = 0; state < FLEET_JOB_STATES; state++)
        put_int(out, fleet_job_state_names[state], listing.counts[state]);
    end_map(out);
    begin_page(out, &page, listing.rows.len);
    rows_keep_page(&listing.rows, &page);
    VEC_EACH (row, &listing.rows)
        names_add(&call->keys, row->item);
    VEC_CLEAR(&listing.rows);
    call_stream_items(call, write_job, "]}");
}

/* The API server allows nothing in a Secret's name that a label's value would have to escape. */
static void put_member_sample(void *context, const struct member_report *member)
{
    buffer_printf(context, "muster_fleet_member_up{member=\"%s\"} %d\n", member->name,
                  member->has_nodes);
}

void get_fleet_metrics(struct call *call)
{
    struct buffer *text = &call->out.text;
    struct listing listing = {0};

    buffer_puts(text,
                "# HELP muster_fleet_member_up Whether the hub's view of a member is current.\n"
                "# TYPE muster_fleet_member_up gauge\n");
    fleet_each_member(call->api->fleet, put_member_sample, text);
    fleet_each_job(call->api->fleet, offer, &listing);
    buffer_puts(text, "# HELP muster_fleet_jobs The hub's jobs.\n"
                      "# TYPE muster_fleet_jobs gauge\n");
    for (int state = 0; state < FLEET_JOB_STATES; state++)
        buffer_printf(text, "muster_fleet_jobs{state=\"%s\"} %" PRId64 "\n",
                      fleet_job_state_names[state], listing.counts[state]);
    call_reply_as(call, 200, "text/plain; version=0.0.4; charset=utf-8");
}
