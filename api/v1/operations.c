/* operations.c - what the cluster does to jobs: the lists of interruptions and of scale-ups. */
#include "api/rows.h"
#include "api/v1/v1.h"
#include "sched/capacity.h"

static void put_interruption(struct call *call, const struct job_interruption *each)
{
    const struct journal_entry *job = journal_find(&call->api->journal, each->uid);
    struct writer *out = &call->out;

    begin_map(out, NULL);
    put_time(out, "time", each->time);
    put_text(out, "event", each->event);
    put_text(out, "message", each->message);
    put_text(out, "kind", each->kind);
    put_text(out, "namespace", each->namespace);
    put_text(out, "name", each->name);
    put_text(out, "queue", each->queue);
    if (job) {
        begin_map(out, "job");
        put_job_ref(out, job);
        end_map(out);
    }
    end_map(out);
}

void list_interruptions(struct call *call)
{
    const struct interruptions *interruptions = &call->api->interruptions;
    size_t total = interruptions->latest.len;
    struct page page;

    if (!call_query_page(call, NULL, &page))
        return;
    begin_map(&call->out, NULL);
    put_time(&call->out, "since", interruptions->since);
    begin_page(&call->out, &page, total);
    for (size_t i = page.offset; i < page_end(&page, total); i++)
        put_interruption(call, &interruptions->latest.items[total - 1 - i]);
    end_list(&call->out);
    end_map(&call->out);
    call_reply(call);
}

/* Those that ask come before those that have given up, and each in the order of their waiting. */
static void find_scale_ups(const struct api *api, struct rows *rows)
{
    VEC_EACH (each, &api->journal.listed) {
        const struct journal_entry *job = *each;
        struct scale_up_view view;

        if (job->state == STATE_WAITING && sched_scale_up_view(api->sched, job->uid, &view) &&
            view.state != SCALE_UP_SERVED)
            VEC_PUSH(rows,
                     (struct row){
                         {view.state == SCALE_UP_NONE, job->queued_at}, NULL, job->serial, job});
    }
}

void list_scale_ups(struct call *call)
{
    struct writer *out = &call->out;
    struct rows rows = {0};
    struct page page;

    if (!call_query_page(call, NULL, &page))
        return;
    find_scale_ups(call->api, &rows);
    begin_map(out, NULL);
    begin_page(out, &page, rows.len);
    rows_keep_page(&rows, &page);
    VEC_EACH (row, &rows) {
        begin_map(out, NULL);
        put_job_ref(out, row->item);
        put_scale_up(out, call->api->sched, row->item);
        end_map(out);
    }
    end_list(out);
    end_map(out);
    VEC_CLEAR(&rows);
    call_reply(call);
}
