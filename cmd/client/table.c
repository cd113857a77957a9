#include "cmd/client/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "cmd/client/terminal.h"
#include "net/timestamp.h"

#define COLUMN_GAP 3

void table_cell(struct table *table, const char *heading, const char *format, ...)
{
    struct buffer cell = {0};

    DECLARE_FORMATTED(text, format);

    /* The first row lasts until its first heading comes again. */
    if (table->headings.len == table->cells.len &&
        (table->cells.len == 0 || !text_equal(heading, table->headings.items[0])))
        VEC_PUSH(&table->headings, heading);
    terminal_escape(&cell, *text ? text : "-");
    VEC_PUSH(&table->cells, buffer_take(&cell));
    free(text);
}

static size_t count_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void print_cell(const char *text, size_t width, bool last)
{
    if (last)
        puts(text);
    else
        printf("%s%*s", text, (int)(width + COLUMN_GAP - count_characters(text)), "");
}

void table_print(struct table *table)
{
    size_t columns = table->headings.len;

    if (columns == 0)
        return;

    size_t *widths = xcalloc(columns, sizeof(*widths));

    for (size_t i = 0; i < table->cells.len; i++)
        widths[i % columns] = MAX(widths[i % columns], count_characters(table->cells.items[i]));
    for (size_t i = 0; i < columns; i++) {
        widths[i] = MAX(widths[i], strlen(table->headings.items[i]));
        print_cell(table->headings.items[i], widths[i], i + 1 == columns);
    }
    for (size_t i = 0; i < table->cells.len; i++) {
        print_cell(table->cells.items[i], widths[i % columns], (i + 1) % columns == 0);
        free(table->cells.items[i]);
    }
    free(widths);
    VEC_CLEAR(&table->headings);
    VEC_CLEAR(&table->cells);
}

struct short_text format_span(int64_t ms)
{
    static const struct {
        int64_t ms;
        char letter;
    } units[] = {{24 * HOUR_MS, 'd'}, {HOUR_MS, 'h'}, {MINUTE_MS, 'm'}, {SECOND_MS, 's'}};
    struct short_text out = {"0s"};

    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        int64_t count = ms / units[i].ms;
        int64_t rest = i + 1 < ARRAY_LEN(units) ? ms % units[i].ms / units[i + 1].ms : 0;

        if (count <= 0)
            continue;

        int len = snprintf(out.text, sizeof(out.text), "%" PRId64 "%c", count, units[i].letter);

        if (rest > 0 && count < 10)
            snprintf(out.text + len, sizeof(out.text) - (size_t)len, "%" PRId64 "%c", rest,
                     units[i + 1].letter);
        break;
    }
    return out;
}

struct short_text format_age(const char *time, int64_t now)
{
    int64_t then = timestamp_parse(time, 0);

    return then ? format_span(now - then) : (struct short_text){""};
}

static struct short_text format_decimal(double number, int decimals, const char *unit)
{
    struct short_text out;
    size_t unit_room = 4;

    snprintf(out.text, sizeof(out.text) - unit_room, "%.*f", decimals, number);

    size_t len = strlen(out.text);

    while (strchr(out.text, '.') && strchr("0.", out.text[len - 1]))
        out.text[--len] = '\0';
    snprintf(out.text + len, unit_room, "%s", unit);
    return out;
}

struct short_text format_amount(json_object *map, const char *key)
{
    static const char *const units[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    double amount = json_object_get_double(json_key(map, key));
    size_t unit = 0;

    if (!json_key(map, key))
        return (struct short_text){""};
    if (!text_equal(key, "memory"))
        return format_decimal(amount, 3, "");
    for (; amount >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        amount /= 1024;
    return format_decimal(amount, 1, units[unit]);
}
