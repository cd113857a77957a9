/* trace.c - finds a trace's columns, and reads each row as a job. */
#include "sim/trace.h"

#include <time.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "config/yaml.h"
#include "net/timestamp.h"
#include "sched/after.h"
#include "sched/specs.h"
#include "sim/csv.h"

#define POD_GPUS_MAX 4096
#define DURATION_MAX (HOUR_MS * 24 * 3650)

enum column {
    SUBMIT,
    DURATION,
    GPUS,
    TOTAL_GPUS,
    PODS,
    CPU,
    MEMORY,
    NAME,
    NAMESPACE,
    QUEUE,
    USER,
    PRIORITY,
    DECLARED,
    EVICTABLE,
    GPU_TIME,
    AFTER,
    START_AFTER,
    CHECKPOINT_EVERY,
    COLUMN_COUNT,
};

/* Muster's name for each column, and the Philly trace's. */
static const char *const column_names[COLUMN_COUNT][2] = {
    [SUBMIT] = {"submit", "timestamp"},
    [DURATION] = {"duration"},
    [GPUS] = {"gpus"},
    [TOTAL_GPUS] = {"num_gpus"},
    [PODS] = {"pods"},
    [CPU] = {"cpu"},
    [MEMORY] = {"memory"},
    [NAME] = {"name"},
    [NAMESPACE] = {"namespace", "cluster"},
    [QUEUE] = {"queue"},
    [USER] = {"user"},
    [PRIORITY] = {"priority"},
    [DECLARED] = {"expected_runtime"},
    [EVICTABLE] = {"evictable"},
    [GPU_TIME] = {"gpu_time"},
    [AFTER] = {"after"},
    [START_AFTER] = {"start_after"},
    [CHECKPOINT_EVERY] = {"checkpoint_every"},
};

struct trace_reader {
    struct trace *trace;
    struct csv *csv;
    int columns[COLUMN_COUNT];
    bool has_dates; /* as against offsets, in the first row */
    struct error *err;
};

static const char *field(const struct trace_reader *r, enum column column)
{
    return csv_text(r->csv, r->columns[column]);
}

static bool fail_field(const struct trace_reader *r, enum column column, const char *wanted)
{
    const char *text = field(r, column);

    return csv_fail(r->csv, r->err, "%s: \"%.*s\" is not %s",
                    csv_column_name(r->csv, r->columns[column]), (int)text_cut(text, 60), text,
                    wanted);
}

/* Seconds as a number, or a duration with units. */
static bool parse_span(const struct trace_reader *r, enum column column, int64_t *ms)
{
    char *text = csv_decimal(r->csv, r->columns[column]);
    char *end = NULL;
    double seconds = strtod(text, &end);
    bool is_number = end != text && !*end && !strpbrk(text, "xX");
    bool ok = is_number ? seconds >= 0 && seconds < 1e11 : duration_parse(text, ms, NULL);

    if (ok && is_number)
        *ms = (int64_t)(seconds * 1000 + 0.5);
    free(text);
    return ok;
}

static bool read_span(const struct trace_reader *r, enum column column, int64_t *ms)
{
    return (parse_span(r, column, ms) && *ms <= DURATION_MAX) ||
           fail_field(r, column, "a time of up to ten years, such as 5400 (seconds) or 1h30m");
}

static bool is_real_day(struct tm at)
{
    int day = at.tm_mday;

    (void)timegm(&at); /* moves 30 February into March */
    return at.tm_mday == day;
}

/* A date that reads only one way. Without a zone it is UTC. */
static bool parse_date(const char *text, int64_t *ms)
{
    static const char *const formats[] = {"%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M",
                                          "%d.%m.%Y %H:%M", "%d %b %Y %H:%M"};

    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        struct tm at = {0};
        const char *rest = strptime(text, formats[i], &at);

        if (!rest || at.tm_year < 70 || !is_real_day(at))
            continue;

        const char *zone = rest + strspn(rest, ":.0123456789");
        int seconds_len = (int)(zone - rest);

        zone += *zone == ' ';

        char *exact =
            xasprintf("%04d-%02d-%02dT%02d:%02d%.*s%s%s", at.tm_year + 1900, at.tm_mon + 1,
                      at.tm_mday, at.tm_hour, at.tm_min, seconds_len, rest,
                      seconds_len ? "" : ":00", !*zone || text_equal(zone, "UTC") ? "Z" : zone);

        *ms = timestamp_parse(exact, -1);
        free(exact);
        return *ms >= 0;
    }
    return false;
}

static bool read_submit(struct trace_reader *r, int64_t *ms)
{
    bool is_date = parse_date(field(r, SUBMIT), ms);

    if (!is_date && !parse_span(r, SUBMIT, ms))
        return fail_field(r, SUBMIT,
                          "seconds, or a date and time with the year first: 2025-01-31 08:00");
    if (r->trace->jobs.len == 1)
        r->has_dates = is_date;
    return is_date == r->has_dates ||
           fail_field(r, SUBMIT,
                      is_date ? "seconds, as in the first row" : "a date, as in the first row");
}

static bool read_integer(const struct trace_reader *r, enum column column, int64_t least,
                         int64_t most, int64_t *value)
{
    bool is_required = column == GPUS || column == TOTAL_GPUS;

    return (!is_required && !*field(r, column)) ||
           csv_integer(r->csv, r->columns[column], least, most, value, r->err);
}

static bool read_amount(const struct trace_reader *r, enum column column, uint32_t id,
                        int64_t *amount)
{
    char *text = csv_decimal(r->csv, r->columns[column]);
    quantity value = 0;
    bool ok = !*text || (quantity_parse(text, &value, NULL) && value >= 0);

    free(text);
    *amount = resource_amount(id, value);
    return ok || fail_field(r, column, "a quantity such as 4, 500m or 16Gi");
}

static bool read_size(const struct trace_reader *r, struct trace_job *job)
{
    int64_t most = r->trace->pod_gpus;
    int64_t pods = 1;
    int64_t total = 0;

    if (r->columns[GPUS] >= 0) {
        if (!read_integer(r, GPUS, 0, POD_GPUS_MAX, &job->gpus) ||
            !read_integer(r, PODS, 1, GANG_MEMBERS_MAX, &pods))
            return false;
    } else {
        if (!read_integer(r, TOTAL_GPUS, 0, most * (GANG_MEMBERS_MAX - 1), &total))
            return false;
        job->gpus = MIN(total, most);
        pods = MAX(total / most, 1);
        job->odd_gpus = (uint32_t)(total - pods * job->gpus);
    }
    job->pods = (uint32_t)pods;
    return read_amount(r, CPU, RESOURCE_CPU, &job->cpu) &&
           read_amount(r, MEMORY, RESOURCE_MEMORY, &job->memory);
}

static bool read_evictable(const struct trace_reader *r, bool *evictable)
{
    const char *text = field(r, EVICTABLE);

    *evictable = text_equal(text, "1");
    return !*text || *evictable || text_equal(text, "0") ||
           yaml_to_bool(&(struct yaml){.text = text}, evictable) ||
           fail_field(r, EVICTABLE, "true or false");
}

static bool read_start_after(const struct trace_reader *r, int64_t *ms)
{
    return !*field(r, START_AFTER) ||
           (r->has_dates ? parse_date(field(r, START_AFTER), ms)
                         : parse_span(r, START_AFTER, ms)) ||
           fail_field(r, START_AFTER,
                      r->has_dates ? "a date, as submit is" : "seconds, as submit is");
}

/* Every job of a trace is of one kind, so the column has only names. */
static bool read_after(const struct trace_reader *r, const char **after)
{
    struct names names = {0};
    struct buffer list = {0};

    if (!*field(r, AFTER))
        return true;
    after_split(field(r, AFTER), &names);
    VEC_EACH (name, &names)
        buffer_printf(&list, "job/%s,", *name);
    *after = after_parse(buffer_text(&list), NULL);
    names_clear(&names);
    after_split(*after, &names);
    VEC_EACH (name, &names)
        strmap_put(&r->trace->awaited, *name, r->trace);
    buffer_clear(&list);
    names_clear(&names);
    return *after ||
           fail_field(r, AFTER, "up to 100 names of letters, digits, - and ., with spaces between");
}

static const char *atom_or(const char *text, const char *otherwise)
{
    return atom_get(*text ? text : otherwise);
}

static bool read_job(struct trace_reader *r)
{
    if (r->trace->jobs.len == TRACE_JOBS_MAX)
        return csv_fail(r->csv, r->err, "more than %d jobs", TRACE_JOBS_MAX);

    struct trace_job *job = VEC_ADD(&r->trace->jobs);
    char *number = xasprintf("job-%zu", r->trace->jobs.len);
    int64_t priority = 0;

    job->row = (uint32_t)r->trace->jobs.len;
    job->name = text_pool_add(&r->trace->names, *field(r, NAME) ? field(r, NAME) : number);
    job->namespace = atom_or(field(r, NAMESPACE), "default");
    job->queue = atom_or(field(r, QUEUE), NULL);
    job->user = atom_or(field(r, USER), NULL);
    free(number);
    if (!read_submit(r, &job->submit) || !read_span(r, DURATION, &job->duration) ||
        !read_size(r, job) || !read_integer(r, PRIORITY, INT32_MIN, INT32_MAX, &priority) ||
        !read_evictable(r, &job->evictable) || !read_start_after(r, &job->not_before) ||
        !read_after(r, &job->after))
        return false;
    job->priority = (int32_t)priority;
    return (!*field(r, DECLARED) || read_span(r, DECLARED, &job->declared)) &&
           (!*field(r, CHECKPOINT_EVERY) || read_span(r, CHECKPOINT_EVERY, &job->checkpoint_every));
}

static void warn_of_column(struct trace_reader *r, const char *path, const char *name)
{
    struct suggestion near = {.word = name};
    struct buffer text = {0};

    for (int column = 0; column < COLUMN_COUNT; column++)
        suggestion_offer(&near, column_names[column][0]);
    buffer_printf(&text, "%s: the column \"%.*s\" is ignored", path, (int)text_cut(name, 60), name);
    if (near.distance > 0 && suggestion_is_close(&near))
        buffer_printf(&text, "; did you mean \"%s\"?", near.best);
    VEC_PUSH(&r->trace->warnings, buffer_take(&text));
}

static bool find_columns(struct trace_reader *r, const char *path)
{
    static const enum column required[] = {SUBMIT, DURATION};
    int *columns = r->columns;

    for (int column = 0; column < COLUMN_COUNT; column++) {
        const char *const *names = column_names[column];

        columns[column] = csv_column(r->csv, names[0]);
        if (columns[column] < 0 && names[1])
            columns[column] = csv_column(r->csv, names[1]);
    }
    for (size_t i = 0; i < ARRAY_LEN(required); i++) {
        int *column = &columns[required[i]];

        if (*column < 0)
            return csv_require(r->csv, column_names[required[i]][0], column, r->err);
    }
    if (columns[GPUS] < 0 && columns[TOTAL_GPUS] < 0)
        return csv_require(r->csv, "gpus", &columns[GPUS], r->err);
    if (columns[TOTAL_GPUS] >= 0 && (columns[GPUS] >= 0 || columns[PODS] >= 0))
        return csv_fail(r->csv, r->err, "give either num_gpus, a job's total, or pods and gpus");

    const char *name = NULL;

    for (int index = 0; (name = csv_column_name(r->csv, index)); index++) {
        int column = 0;

        while (column < COLUMN_COUNT && columns[column] != index)
            column++;
        if (column == COLUMN_COUNT && *name)
            warn_of_column(r, path, name);
    }
    return true;
}

/* A spreadsheet may save a date as its count of days since 1900, which here would be seconds. */
static void warn_of_day_numbers(struct trace *trace, const char *path)
{
    bool has_fractions = false;

    VEC_EACH (job, &trace->jobs) {
        if (job->submit < 36000 * SECOND_MS || job->submit > 55000 * SECOND_MS)
            return;
        has_fractions |= job->submit % SECOND_MS != 0;
    }
    if (has_fractions) {
        VEC_PUSH(
            &trace->warnings,
            xasprintf("%s: the submit times are read as seconds, but look like a spreadsheet's "
                      "day numbers; if they are, save them as dates",
                      path));
    }
}

static int compare_jobs(const void *left, const void *right)
{
    const struct trace_job *a = left;
    const struct trace_job *b = right;

    return a->submit != b->submit ? COMPARE(a->submit, b->submit) : COMPARE(a->row, b->row);
}

bool trace_read(struct trace *trace, const char *path, struct error *err)
{
    struct trace_reader r = {.trace = trace, .csv = csv_open(path, err), .err = err};
    enum csv_step step = CSV_ERROR;
    bool ok = r.csv && find_columns(&r, path);
    size_t rows = ok ? csv_rows_at_most(r.csv) : 0;

    if (rows)
        VEC_RESERVE(&trace->jobs, MIN(rows, TRACE_JOBS_MAX));
    while (ok && (step = csv_next(r.csv, err)) == CSV_ROW)
        ok = read_job(&r);
    csv_close(r.csv);
    warn_of_day_numbers(trace, path);
    VEC_SORT(&trace->jobs, compare_jobs);
    return step == CSV_END &&
           (trace->jobs.len > 0 || error_set(err, "%s: there are no jobs", path));
}

void trace_clear(struct trace *trace)
{
    VEC_EACH (job, &trace->jobs) {
        ATOMS_RELEASE(job->namespace, job->queue, job->user, job->after);
    }
    VEC_CLEAR(&trace->jobs);
    names_clear(&trace->warnings);
    text_pool_clear(&trace->names);
    strmap_clear(&trace->awaited, NULL);
}

bool trace_awaits(const struct trace *trace, const struct trace_job *job)
{
    if (!strmap_len(&trace->awaited))
        return false;

    char *name = after_name("job", job->name);
    bool is_awaited = strmap_get(&trace->awaited, name) != NULL;

    free(name);
    return is_awaited;
}
