/* usage.c - who used what between two dates, as JSON or CSV. */
#include <math.h>

#include "api/v1/v1.h"
#include "base/text.h"
#include "gpu/resource.h"
#include "net/timestamp.h"
#include "queue/budget.h"
#include "usage/report.h"
#include "usage/store.h"

#define CSV_TYPE "text/csv; charset=utf-8"
#define DAYS_DEFAULT 30
#define DAILY_MAX 100

/* More rows than this are added up in a snapshot. */
#define ROWS_AT_ONCE 100000

struct asked {
    struct usage_question question;
    const struct usage_days *days;
    char *queue;
    bool as_csv;
};

static void release_asked(void *asked)
{
    free(((struct asked *)asked)->queue);
    free(asked);
}

/* ---- The question ---- */

/* As in "7d" or "36h". */
static int64_t time_ago(const char *text, int64_t now)
{
    char *number = xstrndup(text, strlen(text) - 1);
    int64_t count = -1;
    int64_t span = -1;

    if (text_ends_with(text, "d") && text_to_int(number, &count) && count <= now / DAY_MS)
        span = count * DAY_MS;
    else if (!duration_parse(text, &span, NULL))
        span = -1;
    free(number);
    return span < 0 ? -1 : MAX(now - span, 0);
}

/* Use is kept by day, so the range grows to whole days. A date means all of that day. */
static bool read_bound(struct call *call, const char *name, bool is_end, int64_t *bound)
{
    const char *text = call_query(call, name);

    if (!text)
        return true;

    int64_t time = date_parse(text);

    if (time >= 0)
        time += is_end;
    else if ((time = timestamp_parse(text, -1)) < 0)
        time = time_ago(text, loop_now(call->api->loop));
    if (time < 0)
        return call_fail(
            call, 400,
            "%s: \"%s\" is not a date such as 2025-01-31, a time with its zone such as "
            "2025-01-31T08:00:00Z, or an age such as 7d",
            name, text);
    *bound = period_start(PERIOD_DAY, is_end ? time + DAY_MS - 1 : time);
    return true;
}

static bool read_range(struct call *call, struct usage_question *question)
{
    int64_t tomorrow = period_end(PERIOD_DAY, loop_now(call->api->loop));
    int64_t oldest = tomorrow - (PAST_DAYS_MAX + 1) * DAY_MS;

    question->until = tomorrow;
    if (!read_bound(call, "until", true, &question->until))
        return false;
    question->since = MIN(question->until, tomorrow) - DAYS_DEFAULT * DAY_MS;
    if (!read_bound(call, "since", false, &question->since))
        return false;
    if (call_query(call, "until") && question->since > question->until)
        return call_fail(call, 400, "since is after until");
    question->since = MIN(MAX(question->since, oldest), tomorrow);
    question->until = MIN(MAX(question->until, oldest), tomorrow);
    return true;
}

static bool read_question(struct call *call, struct asked *asked)
{
    static const char *const formats[] = {"json", "csv", NULL};
    struct usage_question *question = &asked->question;
    int64_t daily = 0;
    int format = 0;
    int by = 0;

    if (!call_query_choice(call, "by", usage_by_names, &by) ||
        !call_query_choice(call, "format", formats, &format) ||
        !call_query_int(call, "daily", 0, DAILY_MAX, &daily) || !read_range(call, question))
        return false;
    asked->as_csv = format == 1;
    asked->queue = xstrdup(call_query(call, "queue"));
    if (asked->queue)
        text_lower(asked->queue);
    question->by = (enum usage_by)by;
    question->daily = (size_t)daily;
    question->queue = asked->queue;
    question->namespace = call_query(call, "namespace");
    return true;
}

/* ---- Guarantees and budgets ---- */

/* They are the whole queue's, so they are no measure of one namespace, whose reader may not see the
 * rest. */
static const struct queue *queue_of(const struct call *call, const char *name)
{
    const struct usage_question *question = &((const struct asked *)call->data)->question;

    if (question->by != USAGE_BY_QUEUE || question->namespace)
        return NULL;
    return queue_tree_find(sched_tree(call->api->sched), name);
}

/* Units are taken to be worth what the cluster's are on average. */
static double guaranteed_gpus(const struct queue_tree *tree, const struct queue *queue)
{
    const struct resources *guaranteed = &queue->settings.guaranteed;
    double physical = (double)resources_get(guaranteed, RESOURCE_PHYSICAL_GPU);
    double of_products = 0;
    double units = 0;
    double all_units = 0;

    VEC_EACH (entry, guaranteed) {
        if (entry->id != RESOURCE_PHYSICAL_GPU && resource_is_physical_gpu(entry->id))
            of_products += (double)entry->amount;
        units += resource_is_gpu(entry->id) ? (double)entry->amount : 0;
    }
    if (physical > 0 || of_products > 0)
        return MAX(physical, of_products) / GPU_WHOLE;
    VEC_EACH (entry, &tree->capacity)
        all_units += resource_is_gpu(entry->id) ? (double)entry->amount : 0;
    if (all_units == 0)
        return units;
    return units * (double)resources_get(&tree->capacity, RESOURCE_PHYSICAL_GPU) / GPU_WHOLE /
           all_units;
}

/* What today's guarantee comes to over the part of the range that has been counted. */
static double guaranteed_ms(const struct call *call, const struct queue *queue)
{
    const struct usage_question *question = &((const struct asked *)call->data)->question;
    int64_t from = MAX(question->since, usage_store_status(call->api->usage)->since);
    int64_t to = MIN(question->until, loop_now(call->api->loop));

    if (!queue || to <= from)
        return 0;
    return guaranteed_gpus(sched_tree(call->api->sched), queue) * (double)(to - from);
}

/* ---- JSON ---- */

static void put_seconds(struct writer *out, const char *key, double ms)
{
    put_number(out, key, round(MAX(ms, 0)) / SECOND_MS);
}

static void put_amounts(struct writer *out, const struct usage_item *item, size_t day_count)
{
    put_seconds(out, "gpuSeconds", item->gpu_ms);
    put_seconds(out, "lostGpuSeconds", item->lost_ms);
    if (!item->days)
        return;
    begin_list(out, "daily");
    for (size_t day = 0; day < day_count; day++)
        put_seconds(out, NULL, item->days[day]);
    end_list(out);
}

static void put_item(struct call *call, const struct usage_item *item, size_t day_count)
{
    double guaranteed = guaranteed_ms(call, queue_of(call, item->name));

    begin_map(&call->out, NULL);
    put_text(&call->out, "name", item->name);
    put_amounts(&call->out, item, day_count);
    if (guaranteed > 0)
        put_seconds(&call->out, "guaranteedGpuSeconds", guaranteed);
    end_map(&call->out);
}

static void put_budgets(struct call *call, const struct usage_question *question)
{
    begin_list(&call->out, "budgets");
    STRMAP_EACH (each, &sched_tree(call->api->sched)->by_path) {
        if (!question->namespace && (!question->queue || path_is_under(each.key, question->queue) ||
                                     path_is_under(question->queue, each.key)))
            put_budget(&call->out, NULL, each.value);
    }
    end_list(&call->out);
}

static void write_json(struct call *call, const struct usage_question *question,
                       const struct usage_report *report)
{
    const struct names *damaged = &usage_store_status(call->api->usage)->damaged;
    struct writer *out = &call->out;

    begin_map(out, NULL);
    put_text(out, "by", usage_by_names[question->by]);
    put_time(out, "since", question->since);
    put_time(out, "until", question->until);
    put_amounts(out, &report->all, report->day_count);
    begin_list(out, "items");
    VEC_EACH (item, &report->items)
        put_item(call, *item, report->day_count);
    end_list(out);
    put_budgets(call, question);
    begin_list(out, "warnings");
    VEC_EACH (text, damaged)
        put_text(out, NULL, *text);
    end_list(out);
    end_map(out);
}

/* ---- CSV ---- */

static void write_csv_row(struct call *call, const struct usage_item *item)
{
    const struct queue *queue = queue_of(call, item->name);
    double guaranteed = guaranteed_ms(call, queue);
    struct buffer *out = &call->out.text;
    struct gpu_budget budget;

    csv_put_name(out, item->name);
    buffer_printf(out, ",%.0f,%.0f,", item->gpu_ms / SECOND_MS, item->lost_ms / SECOND_MS);
    if (guaranteed > 0)
        buffer_printf(out, "%.0f", guaranteed / SECOND_MS);
    if (queue && queue_budget(queue, &budget))
        buffer_printf(out, ",%.10g,%s\r\n", budget.limit / HOUR_MS, period_names[budget.period]);
    else
        buffer_puts(out, ",,\r\n");
}

static bool is_ascii(const struct usage_report *report)
{
    VEC_EACH (item, &report->items) {
        for (const char *c = (*item)->name; *c; c++) {
            if ((unsigned char)*c > 0x7f)
                return false;
        }
    }
    return true;
}

/* Excel reads UTF-8 only after a byte order mark, which other readers could do without. */
static void write_csv(struct call *call, const struct usage_report *report)
{
    buffer_puts(&call->out.text, is_ascii(report) ? "" : "\xef\xbb\xbf");
    buffer_puts(&call->out.text, "name,gpuSeconds,lostGpuSeconds,guaranteedGpuSeconds,"
                                 "budgetGpuHours,budgetPeriod\r\n");
    VEC_EACH (item, &report->items)
        write_csv_row(call, *item);
}

/* ---- The route ---- */

static int write_report(struct call *call)
{
    const struct asked *asked = call->data;
    struct usage_report report = {0};

    usage_report_make(&report, asked->days, &asked->question);
    if (asked->as_csv)
        write_csv(call, &report);
    else
        write_json(call, &asked->question, &report);
    usage_report_clear(&report);
    return 200;
}

static void reply(struct call *call)
{
    call_reply_as(call, 200, ((const struct asked *)call->data)->as_csv ? CSV_TYPE : JSON_TYPE);
}

static size_t rows_in_range(const struct asked *asked)
{
    size_t rows = 0;

    VEC_EACH (day, asked->days) {
        if (day->start >= asked->question.since && day->start < asked->question.until)
            rows += day->rows.len;
    }
    return rows;
}

void get_usage(struct call *call)
{
    struct usage_store *store = call->api->usage;
    struct asked *asked = xcalloc(1, sizeof(*asked));

    call->data = asked;
    call->release = release_asked;
    if (!read_question(call, asked))
        return;
    if (!store || !usage_store_status(store)->is_loaded) {
        call_fail(call, 503, "%s", store ? usage_store_status(store)->problem : "no use is stored");
        return;
    }
    asked->days = usage_store_days(store);
    if (rows_in_range(asked) > ROWS_AT_ONCE) {
        snapshot_run(call, write_report, reply);
        return;
    }
    write_report(call);
    reply(call);
}
