/* csv.c - holds a CSV file's text, and cuts it into rows and fields. */
#include "sim/csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/utf8.h"
#include "base/vec.h"

#define TITLE_LINES_MAX 50

struct fields {
    const char **items;
    size_t len;
    size_t cap;
};

/* The fields are cut out of `text` in place. */
struct csv {
    char *path;
    struct buffer text;
    char *next;
    char separator;
    size_t line;      /* where the current row starts */
    size_t next_line; /* where `next` is */
    struct fields header;
    struct fields row;
};

bool csv_fail(const struct csv *csv, struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);

    char *text = xvasprintf(format, args);

    va_end(args);
    error_set(err, "%s:%zu: %s", csv->path, csv->line, text);
    free(text);
    return false;
}

static bool is_blank(const struct csv *csv, char c)
{
    return c == ' ' || (c == '\t' && csv->separator != '\t');
}

static void skip_blanks(struct csv *csv)
{
    while (is_blank(csv, *csv->next))
        csv->next++;
}

static bool ends_field(const struct csv *csv, char c)
{
    return !c || c == csv->separator || c == '\r' || c == '\n';
}

/* Undoes the quoting in place. Returns where the field's text ends, or NULL. */
static char *read_quoted(struct csv *csv)
{
    char *end = csv->next++;

    while (*csv->next != '"' || csv->next[1] == '"') {
        if (!*csv->next)
            return NULL;
        csv->next_line += *csv->next == '\n';
        csv->next += *csv->next == '"';
        *end++ = *csv->next++;
    }
    csv->next++;
    skip_blanks(csv);
    return ends_field(csv, *csv->next) ? end : NULL;
}

static char *read_bare(struct csv *csv)
{
    char *end = csv->next;

    for (; !ends_field(csv, *csv->next); csv->next++) {
        if (!is_blank(csv, *csv->next))
            end = csv->next + 1;
    }
    return end;
}

static bool read_line(struct csv *csv, struct fields *fields, struct error *err)
{
    char after = 0;

    fields->len = 0;
    csv->line = csv->next_line;
    do {
        if (fields->len == CSV_COLUMNS_MAX)
            return csv_fail(csv, err, "more than %d fields", CSV_COLUMNS_MAX);
        skip_blanks(csv);
        VEC_PUSH(fields, csv->next);

        char *end = *csv->next == '"' ? read_quoted(csv) : read_bare(csv);

        if (!end)
            return csv_fail(csv, err, "a quote is not closed at the end of its field");
        after = *csv->next;
        csv->next += (after != 0) + (after == '\r' && csv->next[1] == '\n');
        *end = 0;
    } while (after == csv->separator);
    csv->next_line++;
    return true;
}

static enum csv_step read_row(struct csv *csv, struct fields *fields, struct error *err)
{
    while (*csv->next) {
        if (!read_line(csv, fields, err))
            return CSV_ERROR;
        VEC_EACH (field, fields) {
            if (**field)
                return CSV_ROW;
        }
    }
    return CSV_END;
}

static bool is_named(const char *heading, const char *name)
{
    for (; *heading && *name; heading++, name++) {
        if (tolower((unsigned char)*heading) != *name && !(*name == '_' && strchr(" -", *heading)))
            return false;
    }
    return *heading == *name;
}

static char *after_line(char *line)
{
    line += strcspn(line, "\r\n");
    line += *line == '\r';
    return line + (*line == '\n');
}

static void skip_line(struct csv *csv)
{
    csv->next = after_line(csv->next);
    csv->next_line++;
}

/* Comments, and the line by which Excel names the separator. */
static void skip_preamble(struct csv *csv)
{
    while (text_starts_with(csv->next, "# ") || text_starts_with(csv->next, "sep="))
        skip_line(csv);
}

enum line_sort {
    LINE_TITLE,
    LINE_HEADER,
    LINE_DATA,
};

/* The separator is not known yet, so any will do. Every list that muster reads has at least three
 * columns of numbers. */
static enum line_sort sort_of_line(const char *line, const char *const *names)
{
    char *copy = xstrndup(line, strcspn(line, "\r\n"));
    int headings = 0;
    int numbers = 0;

    for (char *rest = copy, *field; (field = strsep(&rest, ",;\t"));) {
        field += strspn(field, " \"");
        for (size_t len = strlen(field); len > 0 && strchr(" \"", field[len - 1]);)
            field[--len] = '\0';
        numbers += isdigit((unsigned char)*field) != 0;
        for (const char *const *name = names; *name; name++)
            headings += is_named(field, *name);
    }
    free(copy);
    if (headings >= 2)
        return LINE_HEADER;
    return numbers >= 3 ? LINE_DATA : LINE_TITLE;
}

/* Skips nothing unless a header follows, and never a row of data. */
static void skip_titles(struct csv *csv, const char *const *names)
{
    char *line = csv->next;
    int titles = 0;

    for (; titles < TITLE_LINES_MAX && sort_of_line(line, names) == LINE_TITLE; titles++)
        line = after_line(line);
    if (sort_of_line(line, names) != LINE_HEADER)
        return;
    while (titles-- > 0)
        skip_line(csv);
}

static bool read_header(struct csv *csv, const char *const *names, struct error *err)
{
    utf8_from_marked(&csv->text);
    csv->next = csv->text.data;
    if (csv->text.len && memchr(csv->next, 0, csv->text.len))
        return error_set(err, "%s: not UTF-8 text; it may be compressed", csv->path);
    if (!csv->text.len)
        return error_set(err, "%s: the file is empty", csv->path);

    skip_preamble(csv);
    skip_titles(csv, names);

    const char *first = csv->next + strspn(csv->next, " \t\r\n");

    first += strcspn(first, ",;\t\r\n");
    csv->separator = ',';
    if (*first == ';' || *first == '\t')
        csv->separator = *first;

    enum csv_step step = read_row(csv, &csv->header, err);

    return step == CSV_END ? error_set(err, "%s: the file is empty", csv->path) : step == CSV_ROW;
}

struct csv *csv_open(const char *path, const char *const *names, struct error *err)
{
    struct csv *csv = xcalloc(1, sizeof(*csv));

    csv->path = xstrdup(path);
    csv->next_line = 1;
    if (file_read(path, CSV_BYTES_MAX, &csv->text, err) && read_header(csv, names, err))
        return csv;
    csv_close(csv);
    return NULL;
}

void csv_close(struct csv *csv)
{
    if (!csv)
        return;
    free(csv->path);
    buffer_clear(&csv->text);
    VEC_CLEAR(&csv->header);
    VEC_CLEAR(&csv->row);
    free(csv);
}

int csv_column(const struct csv *csv, const char *name)
{
    for (size_t i = 0; i < csv->header.len; i++) {
        if (is_named(csv->header.items[i], name))
            return (int)i;
    }
    return -1;
}

const char *csv_column_name(const struct csv *csv, int column)
{
    return (size_t)column < csv->header.len ? csv->header.items[column] : NULL;
}

bool csv_require(const struct csv *csv, const char *name, int *column, struct error *err)
{
    struct buffer names = {0};

    *column = csv_column(csv, name);
    if (*column >= 0)
        return true;
    VEC_EACH (each, &csv->header)
        buffer_printf(&names, "%s%.40s", names.len ? ", " : "", *each);
    csv_fail(csv, err, "no column \"%s\" among %s", name, buffer_text(&names));
    buffer_clear(&names);
    return false;
}

size_t csv_rows_at_most(const struct csv *csv)
{
    size_t rows = 0;

    for (const char *line = csv->next; *line; rows++) {
        line += strcspn(line, "\r\n");
        line += strspn(line, "\r\n");
    }
    return rows;
}

static const char *first_text(const struct csv *csv)
{
    VEC_EACH (field, &csv->row) {
        if (**field)
            return *field;
    }
    return "";
}

bool csv_says_total(const struct csv *csv)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total", "sum"};
    const char *text = first_text(csv);
    size_t len = strcspn(text, ":");

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strncasecmp(text, words[i], len) == 0 && strlen(words[i]) == len)
            return true;
    }
    return false;
}

bool csv_fail_totals(const struct csv *csv, struct error *err)
{
    const char *text = first_text(csv);

    return csv_fail(csv, err, "this looks like a row of totals (\"%.*s\"); remove it",
                    (int)text_cut(text, 40), text);
}

/* Its sums could pass for one huge job or node. Their names are in lower case, so one may still be
 * called "total". */
static bool is_closing_total(const struct csv *csv)
{
    return !csv->next[strspn(csv->next, ",; \t\r\n")] && isupper((unsigned char)*first_text(csv)) &&
           csv_says_total(csv);
}

enum csv_step csv_next(struct csv *csv, struct error *err)
{
    enum csv_step step = read_row(csv, &csv->row, err);

    if (step != CSV_ROW || (csv->row.len == csv->header.len && !is_closing_total(csv)))
        return step;
    if (csv_says_total(csv))
        csv_fail_totals(csv, err);
    else
        csv_fail(csv, err, "%zu field%s, where the header has %zu", csv->row.len,
                 text_plural((int64_t)csv->row.len), csv->header.len);
    return CSV_ERROR;
}

const char *csv_text(const struct csv *csv, int column)
{
    return column < 0 ? "" : csv->row.items[column];
}

char *csv_decimal(const struct csv *csv, int column)
{
    char *text = xstrdup(csv_text(csv, column));
    char *mark = strpbrk(text, csv->separator == ';' ? ",." : ",");
    bool may_group =
        mark && mark - text <= 3 && *text != '0' && strspn(mark + 1, "0123456789") == 3;

    if (mark)
        *mark = may_group ? ',' : '.';
    return text;
}

/* Takes "8", "8.0" and "8.0E+00", but not "8.000", which some write for 8,000. */
static bool read_whole(const char *text, int64_t *value)
{
    const char *point = strchr(text, '.');
    char *end = NULL;

    if (text_to_int(text, value))
        return true;
    if (text[strspn(text, "0123456789.eE+-")] || (point && text_equal(point, ".000")))
        return false;

    double number = strtod(text, &end);

    *value = number > -1e15 && number < 1e15 ? (int64_t)number : 0;
    return end != text && !*end && (double)*value == number;
}

bool csv_integer(const struct csv *csv, int column, int64_t least, int64_t most, int64_t *value,
                 struct error *err)
{
    const char *text = csv_text(csv, column);
    bool ok = read_whole(text, value) && *value >= least && *value <= most;

    return ok ||
           csv_fail(csv, err, "%s: \"%.40s\" is not a whole number from %" PRId64 " to %" PRId64,
                    column < 0 ? "a missing column" : csv->header.items[column], text, least, most);
}
