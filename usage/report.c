#include "usage/report.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"

const char *const usage_by_names[] = {"queue", "user", "namespace", "product", NULL};

static const char *name_of(const struct usage_row *row, enum usage_by by)
{
    const char *const names[] = {row->of.queue, row->of.user, row->of.namespace, row->of.product};

    return *names[by] ? names[by] : "unknown";
}

static bool is_asked_for(const struct usage_question *question, const struct usage_row *row)
{
    const char *queue = question->queue;

    return (!question->namespace || text_equal(row->of.namespace, question->namespace)) &&
           (!queue || (text_starts_with(row->of.queue, queue) &&
                       (!row->of.queue[strlen(queue)] || row->of.queue[strlen(queue)] == '.')));
}

struct adder {
    struct usage_report *report;
    const struct usage_question *question;
    struct strmap items;
};

static void each_row(struct adder *adder, const struct usage_days *days,
                     void (*add)(struct adder *adder, const struct usage_row *row, size_t day))
{
    const struct usage_question *question = adder->question;

    VEC_EACH (day, days) {
        if (day->start < question->since || day->start >= question->until)
            continue;
        VEC_EACH (row, &day->rows) {
            if (is_asked_for(question, row))
                add(adder, row, (size_t)((day->start - question->since) / DAY_MS));
        }
    }
}

static void add_to_totals(struct adder *adder, const struct usage_row *row, size_t day)
{
    const char *name = name_of(row, adder->question->by);
    struct usage_item *item = strmap_get(&adder->items, name);
    struct usage_item *all = &adder->report->all;

    if (!item) {
        item = xmemdup(&(struct usage_item){.name = name}, sizeof(*item));
        strmap_put(&adder->items, name, item);
    }
    item->gpu_ms += row->gpu_ms;
    item->lost_ms += row->lost_ms;
    all->gpu_ms += row->gpu_ms;
    all->lost_ms += row->lost_ms;
    if (all->days)
        all->days[day] += row->gpu_ms;
}

static void add_to_days(struct adder *adder, const struct usage_row *row, size_t day)
{
    const struct usage_item *item = strmap_get(&adder->items, name_of(row, adder->question->by));

    if (item && item->days)
        item->days[day] += row->gpu_ms;
}

static int compare_items(const void *a, const void *b)
{
    const struct usage_item *first = *(struct usage_item *const *)a;
    const struct usage_item *second = *(struct usage_item *const *)b;
    int order = COMPARE(second->gpu_ms, first->gpu_ms);

    return order ? order : strcmp(first->name, second->name);
}

/* Corrections can leave a row with nothing. */
static void list_items(struct adder *adder)
{
    STRMAP_EACH (each, &adder->items) {
        struct usage_item *item = each.value;

        if (item->gpu_ms >= 1 || item->lost_ms >= 1)
            VEC_PUSH(&adder->report->items, item);
        else
            free(strmap_remove(&adder->items, each.key));
    }
    VEC_SORT(&adder->report->items, compare_items);
}

void usage_report_make(struct usage_report *report, const struct usage_days *days,
                       const struct usage_question *question)
{
    struct adder adder = {report, question, {0}};

    report->day_count = (size_t)((question->until - question->since) / DAY_MS);
    if (question->daily)
        report->all.days = xcalloc(report->day_count + 1, sizeof(double));
    each_row(&adder, days, add_to_totals);
    list_items(&adder);
    for (size_t i = 0; i < MIN(question->daily, report->items.len); i++)
        report->items.items[i]->days = xcalloc(report->day_count + 1, sizeof(double));
    if (question->daily)
        each_row(&adder, days, add_to_days);
    strmap_clear(&adder.items, NULL);
}

void usage_report_clear(struct usage_report *report)
{
    VEC_EACH (item, &report->items) {
        free((*item)->days);
        free(*item);
    }
    VEC_CLEAR(&report->items);
    free(report->all.days);
}

/* As in "mar-1" and "Sept2". */
static bool looks_like_a_date(const char *name)
{
    static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    size_t letters = strcspn(name, " -./0123456789");
    const char *rest = name + letters;

    if (letters > strlen("september") || !*rest || rest[strspn(rest, " -./0123456789")])
        return false;
    for (const char *month = months; *month; month += 3) {
        if (strncasecmp(name, month, 3) == 0)
            return true;
    }
    return false;
}

static bool stays_text(const char *name)
{
    return isalpha((unsigned char)*name) && strcasecmp(name, "true") != 0 &&
           strcasecmp(name, "false") != 0 && !looks_like_a_date(name);
}

void csv_put_name(struct buffer *out, const char *name)
{
    struct buffer visible = {0};

    buffer_puts(out, stays_text(name) ? "\"" : "\"'");
    buffer_puts_visible(&visible, name);
    for (const char *c = buffer_text(&visible); *c; c++)
        buffer_append(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    buffer_puts(out, "\"");
    buffer_clear(&visible);
}
