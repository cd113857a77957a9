/* trace.c - finds a trace's columns, and reads each row as a job. */
#include "sim/trace.h"

#include <time.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/clock_span.h"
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

/* A spreadsheet counts days from the end of 1899. These are 1970, 1998 and 2050. */
#define SERIAL_OF_EPOCH 25569
#define LIKELY_SERIAL_MIN 36000
#define LIKELY_SERIAL_MAX 55000

/* Seconds are seldom written more finely than this, and times of day mostly need more. */
#define SECOND_DECIMALS 3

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

/* A job's times, if its numbers are date serials. */
struct serial_times {
    int64_t submit;
    int64_t not_before;
};

struct trace_reader {
    struct trace *trace;
    struct csv *csv;
    int columns[COLUMN_COUNT];
    bool has_dates;                   /* as against offsets, in the first row */
    VEC(struct serial_times) serials; /* of each job, until one cannot have them */
    size_t most_decimals;             /* among those submit times */
    int64_t summed_duration;          /* of the jobs so far */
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

static bool parse_number(const char *text, double *number)
{
    char *end = NULL;

    *number = strtod(text, &end);
    return end != text && !*end && !strpbrk(text, "xX");
}

/* Seconds as a number, a duration with units, or H:MM:SS. */
static bool parse_span(const struct trace_reader *r, enum column column, int64_t *ms)
{
    char *text = csv_decimal(r->csv, r->columns[column]);
    double seconds = 0;
    bool is_number = parse_number(text, &seconds);
    bool ok = is_number ? seconds >= 0 && seconds < 1e11
                        : duration_parse(text, ms, NULL) || clock_span_parse(text, ms);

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

/* A date serial from `least` to `most`, to the nearest second. */
static bool parse_serial(const struct trace_reader *r, enum column column, double least,
                         double most, int64_t *ms)
{
    char *text = csv_decimal(r->csv, r->columns[column]);
    double days = 0;
    bool ok = parse_number(text, &days) && days >= least && days <= most;

    if (ok)
        *ms = (int64_t)((days - SERIAL_OF_EPOCH) * 24 * 3600 + 0.5) * SECOND_MS;
    free(text);
    return ok;
}

/* Without trailing zeros. */
static size_t count_decimals(const char *number)
{
    const char *mark = strpbrk(number, ".,");
    size_t count = mark ? strspn(mark + 1, "0123456789") : 0;

    while (count > 0 && mark[count] == '0')
        count--;
    return count;
}

/* Only the whole column shows what its numbers are, so this reading is kept beside the other. */
static bool read_serials(struct trace_reader *r)
{
    bool is_wanted = r->trace->unit == SUBMIT_UNIT_DAYS;
    double least = is_wanted ? SERIAL_OF_EPOCH : LIKELY_SERIAL_MIN;
    double most = is_wanted ? 2 * LIKELY_SERIAL_MAX : LIKELY_SERIAL_MAX;
    const char *serial = "a spreadsheet's date serial, such as 45688.25";
    struct serial_times times = {0};

    if (r->serials.len + 1 < r->trace->jobs.len)
        return true;
    if (!parse_serial(r, SUBMIT, least, most, &times.submit))
        return !is_wanted || fail_field(r, SUBMIT, serial);
    if (*field(r, START_AFTER) && !parse_serial(r, START_AFTER, least, most, &times.not_before))
        return !is_wanted || fail_field(r, START_AFTER, serial);
    r->most_decimals = MAX(r->most_decimals, count_decimals(field(r, SUBMIT)));
    VEC_PUSH(&r->serials, times);
    return true;
}

/* For a row with no submit time. */
static bool holds_totals(const struct trace_reader *r)
{
    int64_t duration = 0;

    return csv_says_total(r->csv) ||
           (r->trace->jobs.len > 2 && parse_span(r, DURATION, &duration) &&
            duration == r->summed_duration);
}

static bool read_submit(struct trace_reader *r, int64_t *ms)
{
    bool is_date = parse_date(field(r, SUBMIT), ms);

    if (!is_date && !parse_span(r, SUBMIT, ms)) {
        if (holds_totals(r))
            return csv_fail_totals(r->csv, r->err);
        return fail_field(r, SUBMIT,
                          "seconds, or a date and time with the year first: 2025-01-31 08:00");
    }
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
        !read_after(r, &job->after) || !read_serials(r))
        return false;
    r->summed_duration += job->duration;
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

static void use_serials(struct trace_reader *r)
{
    for (size_t i = 0; i < r->serials.len; i++) {
        r->trace->jobs.items[i].submit = r->serials.items[i].submit;
        r->trace->jobs.items[i].not_before = r->serials.items[i].not_before;
    }
}

/* Submit times that could all be date serials could be seconds too. Their decimals tell which is
 * likely, or that only the user can say. */
static bool settle_unit(struct trace_reader *r, const char *path)
{
    struct trace *trace = r->trace;
    const char *serials = "a spreadsheet's date serials";
    bool is_days = r->most_decimals > SECOND_DECIMALS;

    if (trace->unit == SUBMIT_UNIT_DAYS)
        use_serials(r);
    if (trace->unit != SUBMIT_UNIT_UNSAID || r->serials.len < trace->jobs.len)
        return true;
    if (!is_days && r->most_decimals > 0)
        return error_set(r->err,
                         "%s: the submit times could be seconds or %s; say which, with "
                         "--submit-unit seconds or --submit-unit days",
                         path, serials);
    if (is_days)
        use_serials(r);
    VEC_PUSH(&trace->warnings,
             xasprintf("%s: the submit times are read as %s; if they are %s, pass --submit-unit %s",
                       path, is_days ? serials : "seconds", is_days ? "seconds" : serials,
                       is_days ? "seconds" : "days"));
    return true;
}

static int compare_jobs(const void *left, const void *right)
{
    const struct trace_job *a = left;
    const struct trace_job *b = right;

    return a->submit != b->submit ? COMPARE(a->submit, b->submit) : COMPARE(a->row, b->row);
}

bool trace_read(struct trace *trace, const char *path, struct error *err)
{
    static const char *const headings[] = {"submit", "timestamp", "duration",
                                           "gpus",   "num_gpus",  NULL};
    struct trace_reader r = {.trace = trace, .csv = csv_open(path, headings, err), .err = err};
    enum csv_step step = CSV_ERROR;
    bool ok = r.csv && find_columns(&r, path);
    size_t rows = ok ? csv_rows_at_most(r.csv) : 0;

    if (rows)
        VEC_RESERVE(&trace->jobs, MIN(rows, TRACE_JOBS_MAX));
    while (ok && (step = csv_next(r.csv, err)) == CSV_ROW)
        ok = read_job(&r);
    csv_close(r.csv);
    ok = step == CSV_END &&
         (trace->jobs.len > 0 || error_set(err, "%s: there are no jobs", path)) &&
         settle_unit(&r, path);
    VEC_CLEAR(&r.serials);
    VEC_SORT(&trace->jobs, compare_jobs);
    return ok;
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
