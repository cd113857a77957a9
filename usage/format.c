#include "usage/format.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"

/* Fields may be added within a version. It changes only if a field's meaning does. */
#define FORMAT_VERSION 1

/* With two days, this leaves a checkpoint below 1 MiB. */
#define RECENT_BYTES_MAX 300000
#define RECENT_GPUS_LEAST 1e-9

#define NUMBER_MAX 1e18
#define TIME_MAX (INT64_C(1) << 46)

enum {
    QUEUE,
    USER,
    NAMESPACE,
    PRODUCT,
    GPU_MS,
    LOST_MS,
    ROW_ITEMS
};

/* ---- Writing days ---- */

struct name_table {
    json_object *names;
    json_object *places; /* by name */
};

static json_object *name_index(struct name_table *table, const char *name)
{
    if (!json_key(table->places, name)) {
        json_set_key(table->places, name, json_object_new_int64((int64_t)json_len(table->names)));
        json_push_text(table->names, name);
    }
    return json_hold(json_key(table->places, name));
}

static json_object *row_json(struct name_table *table, const struct usage_row *row)
{
    json_object *out = json_object_new_array_ext(ROW_ITEMS);

    json_push(out, name_index(table, row->of.queue));
    json_push(out, name_index(table, row->of.user));
    json_push(out, name_index(table, row->of.namespace));
    json_push(out, name_index(table, row->of.product));
    json_push(out, json_object_new_int64(llround(row->gpu_ms)));
    json_push(out, json_object_new_int64(llround(row->lost_ms)));
    return out;
}

/* NULL if it is too large. */
static json_object *day_json(const struct usage_day *day)
{
    if (day->rows.len > DAY_ROWS_MAX)
        return NULL;

    json_object *out = json_object_new_object();
    struct name_table table = {json_ensure_array(out, "names"), json_object_new_object()};
    json_object *rows = json_ensure_array(out, "rows");
    size_t bytes = 0;

    VEC_EACH (row, &day->rows) {
        if (llround(row->gpu_ms) || llround(row->lost_ms))
            json_push(rows, row_json(&table, row));
    }
    json_free(table.places);
    json_dump(out, &bytes);
    if (bytes <= DAY_BYTES_MAX)
        return out;
    json_free(out);
    return NULL;
}

/* How many of a row's names are given up. Queues come last, since budgets follow from them. */
enum folding {
    FOLD_USERS,
    FOLD_NAMESPACES,
    FOLD_ALL,
};

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(((const struct usage_row *)b)->gpu_ms, ((const struct usage_row *)a)->gpu_ms);
}

/* Makes `folded` the first rows as they are, and the rest under fewer names. */
static void fold(struct usage_day *folded, const struct usage_row *rows, size_t count, size_t kept,
                 enum folding folding)
{
    usage_day_clear(folded);
    for (size_t i = 0; i < count; i++) {
        struct use_key key = rows[i].of;

        if (i >= kept)
            key.user = FOLDED_NAME;
        if (i >= kept && folding >= FOLD_NAMESPACES)
            key.namespace = FOLDED_NAME;
        if (i >= kept && folding == FOLD_ALL)
            key = (struct use_key){"root." FOLDED_NAME, FOLDED_NAME, FOLDED_NAME, FOLDED_NAME};
        usage_day_add(folded, &key, rows[i].gpu_ms, rows[i].lost_ms);
    }
}

/* Keeps ever fewer rows whole, until the day fits. NULL if it never does. */
static json_object *fold_within(struct usage_day *folded, const struct usage_row *rows,
                                size_t count, enum folding least, enum folding most)
{
    for (size_t kept = MIN(count, DAY_ROWS_MAX) * 3 / 4;; kept /= 2) {
        for (enum folding folding = least; folding <= most; folding++) {
            fold(folded, rows, count, kept, folding);

            json_object *out = day_json(folded);

            if (out)
                return out;
        }
        if (!kept)
            return NULL;
    }
}

/* `folded` is left empty unless the day had to be. */
static json_object *fitting_day_json(const struct usage_day *day, struct usage_day *folded)
{
    json_object *out = day_json(day);

    if (out)
        return out;

    size_t count = day->rows.len;
    struct usage_row *rows = xmemdup(day->rows.items, count * sizeof(*rows));

    qsort(rows, count, sizeof(*rows), compare_sizes);
    out = fold_within(folded, rows, count, FOLD_USERS, FOLD_NAMESPACES);
    if (!out)
        out = fold_within(folded, rows, count, FOLD_ALL, FOLD_ALL);
    free(rows);
    return out;
}

static char *take_text(json_object *value)
{
    json_set_int(value, "version", FORMAT_VERSION);

    char *text = xstrdup(json_dump(value, NULL));

    json_free(value);
    return text;
}

char *usage_day_write(struct usage_day *day)
{
    struct usage_day folded = {.start = day->start};
    json_object *out = fitting_day_json(day, &folded);

    if (folded.rows.len) {
        usage_day_clear(day);
        *day = folded;
    }
    usage_day_close(day);
    return take_text(out);
}

/* ---- Writing the checkpoint ---- */

struct average {
    const struct past_sum *sum;
    double gpus;
};

static int compare_averages(const void *a, const void *b)
{
    const struct average *first = a;
    const struct average *second = b;
    int order = COMPARE(first->sum->user != NULL, second->sum->user != NULL);

    return order ? order : COMPARE(second->gpus, first->gpus);
}

static json_object *average_json(const struct average *average)
{
    json_object *out = json_object_new_array();

    json_push_text(out, average->sum->queue);
    json_push(out, average->sum->user ? json_object_new_string(average->sum->user) : NULL);
    json_push(out, json_object_new_double(average->gpus));
    return out;
}

/* Queues first and then users, each from the largest, for as long as there is room. */
static void write_averages(json_object *list, const struct past_use *past)
{
    VEC(struct average) averages = {0};
    size_t bytes = 0;

    STRMAP_EACH (each, &past->sums) {
        const struct average average = {each.value, past_sum_recent(each.value, past->now)};

        if (average.gpus >= RECENT_GPUS_LEAST)
            VEC_PUSH(&averages, average);
    }
    VEC_SORT(&averages, compare_averages);
    VEC_EACH (average, &averages) {
        json_object *item = average_json(average);

        bytes += strlen(json_dump(item, NULL)) + 1;
        if (bytes > RECENT_BYTES_MAX) {
            json_free(item);
            break;
        }
        json_push(list, item);
    }
    VEC_CLEAR(&averages);
}

char *checkpoint_write(const struct checkpoint *times, const struct usage_days *days,
                       const struct past_use *past)
{
    json_object *out = json_object_new_object();

    json_set_int(out, "version", FORMAT_VERSION);
    json_set_int(out, "since", times->since);
    json_set_int(out, "countedTo", times->counted_to);
    json_set_text(out, "openFrom", date_format(times->open_from).text);

    json_object *open = json_ensure_map(out, "days");

    VEC_EACH (day, days) {
        struct usage_day folded = {0};

        if (day->start >= times->open_from)
            json_set_key(open, date_format(day->start).text, fitting_day_json(day, &folded));
        usage_day_clear(&folded);
    }
    write_averages(json_ensure_array(out, "recent"), past);
    return take_text(out);
}

/* ---- Reading ---- */

static json_object *parse(const char *text, struct error *err)
{
    if (!text) {
        error_set(err, "it has no text under its key");
        return NULL;
    }

    json_object *value = json_parse(text, strlen(text), err);

    if (!value || json_int(value, "version", 0) == FORMAT_VERSION)
        return value;
    error_set(err, "it is not of version %d", FORMAT_VERSION);
    json_free(value);
    return NULL;
}

static bool read_number(json_object *value, double *number)
{
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);

    *number = json_object_get_double(value);
    return is_number && fabs(*number) <= NUMBER_MAX;
}

static const char *name_at(json_object *names, json_object *row, size_t item)
{
    int64_t index = json_int(json_item(row, item), "", -1);

    return index < 0 ? NULL : json_text(json_item(names, (size_t)index), "");
}

static bool read_row(struct usage_day *day, json_object *names, json_object *row)
{
    const struct use_key key = {name_at(names, row, QUEUE), name_at(names, row, USER),
                                name_at(names, row, NAMESPACE), name_at(names, row, PRODUCT)};
    double gpu_ms = 0;
    double lost_ms = 0;

    if (!key.queue || !key.user || !key.namespace || !key.product ||
        !read_number(json_item(row, GPU_MS), &gpu_ms) ||
        !read_number(json_item(row, LOST_MS), &lost_ms))
        return false;
    usage_day_append(day, &key, gpu_ms, lost_ms);
    return true;
}

static bool read_day(struct usage_day *day, json_object *source, struct error *err)
{
    json_object *names = json_array(source, "names");
    json_object *rows = json_array(source, "rows");

    if (!names || !rows)
        return error_set(err, "%s lacks its names or its rows", date_format(day->start).text);
    JSON_EACH (row, rows) {
        if (!read_row(day, names, row.value)) {
            usage_day_clear(day);
            return error_set(err, "row %zu of %s is not four names and two numbers", row.index + 1,
                             date_format(day->start).text);
        }
    }
    return true;
}

bool usage_day_read(struct usage_day *day, const char *text, struct error *err)
{
    json_object *source = parse(text, err);
    bool ok = source && read_day(day, source, err);

    json_free(source);
    return ok;
}

static bool read_times(struct checkpoint *checkpoint, json_object *source, struct error *err)
{
    checkpoint->since = json_int(source, "since", -1);
    checkpoint->counted_to = json_int(source, "countedTo", -1);
    checkpoint->open_from = date_parse(json_text(source, "openFrom"));
    if (checkpoint->since < 0 || checkpoint->open_from < 0 || checkpoint->counted_to > TIME_MAX ||
        checkpoint->counted_to < MAX(checkpoint->since, checkpoint->open_from))
        return error_set(err, "since, openFrom and countedTo are not times in that order");
    return true;
}

static bool read_open_days(struct checkpoint *checkpoint, json_object *days, struct error *err)
{
    if (!days)
        return error_set(err, "it has no days");
    JSON_EACH_KEY (each, days) {
        int64_t start = date_parse(each.key);

        if (start < checkpoint->open_from || start > checkpoint->counted_to)
            return error_set(err, "\"%.40s\" is not one of its open days", each.key);
        if (!read_day(usage_days_get(&checkpoint->days, start), each.value, err))
            return false;
    }
    return true;
}

static bool read_averages(struct checkpoint *checkpoint, json_object *list, struct error *err)
{
    double gpus = 0;

    JSON_EACH (each, list) {
        if (!json_text(json_item(each.value, 0), "") ||
            !read_number(json_item(each.value, 2), &gpus))
            return error_set(err, "item %zu of recent is not a queue, a user and a number",
                             each.index + 1);
    }
    checkpoint->recent = json_hold(list);
    return true;
}

bool checkpoint_read(struct checkpoint *checkpoint, const char *text, struct error *err)
{
    json_object *source = parse(text, err);
    bool ok = source && read_times(checkpoint, source, err) &&
              read_open_days(checkpoint, json_map(source, "days"), err) &&
              read_averages(checkpoint, json_array(source, "recent"), err);

    json_free(source);
    return ok;
}

void checkpoint_recall(const struct checkpoint *checkpoint, struct past_use *past)
{
    JSON_EACH (each, checkpoint->recent)
        past_use_recall_recent(past, json_text(json_item(each.value, 0), ""),
                               json_text(json_item(each.value, 1), ""),
                               json_object_get_double(json_item(each.value, 2)));
}

void checkpoint_clear(struct checkpoint *checkpoint)
{
    usage_days_clear(&checkpoint->days);
    json_free(checkpoint->recent);
    *checkpoint = (struct checkpoint){0};
}
