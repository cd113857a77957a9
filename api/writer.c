#include "api/writer.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "net/json.h"
#include "net/timestamp.h"
#include "queue/account.h"

static void begin_value(struct writer *out, const char *key)
{
    if (out->needs_comma)
        buffer_append(&out->text, ",", 1);
    if (key) {
        json_write_text(&out->text, key);
        buffer_append(&out->text, ":", 1);
    }
    out->needs_comma = true;
}

static size_t begin(struct writer *out, const char *key, const char *bracket)
{
    size_t start = out->text.len;

    begin_value(out, key);
    buffer_append(&out->text, bracket, 1);
    out->needs_comma = false;
    return start;
}

static void end(struct writer *out, const char *bracket)
{
    buffer_append(&out->text, bracket, 1);
    out->needs_comma = true;
}

size_t begin_map(struct writer *out, const char *key)
{
    return begin(out, key, "{");
}

void end_map(struct writer *out)
{
    end(out, "}");
}

size_t begin_list(struct writer *out, const char *key)
{
    return begin(out, key, "[");
}

void end_list(struct writer *out)
{
    end(out, "]");
}

void end_or_omit(struct writer *out, size_t start, void (*end_it)(struct writer *out))
{
    if (out->needs_comma) {
        end_it(out);
        return;
    }
    out->needs_comma = out->text.data[start] == ',';
    buffer_truncate(&out->text, start);
}

static size_t valid_len(const char *text)
{
    size_t len = 0;
    uint32_t code;

    for (size_t step; (step = utf8_decode(text + len, &code));)
        len += step;
    return len;
}

void put_text(struct writer *out, const char *key, const char *text)
{
    struct buffer mended = {0};

    if (!text)
        return;
    begin_value(out, key);
    for (size_t len; text[len = valid_len(text)]; text += len + 1) {
        buffer_append(&mended, text, len);
        buffer_puts(&mended, "\xef\xbf\xbd");
    }
    if (mended.len)
        buffer_puts(&mended, text);
    json_write_text(&out->text, mended.len ? mended.data : text);
    buffer_clear(&mended);
}

void put_textf(struct writer *out, const char *key, const char *format, ...)
{
    DECLARE_FORMATTED(text, format);
    put_text(out, key, text);
    free(text);
}

void put_texts(struct writer *out, const char *key, const char *const *texts, size_t count)
{
    begin_list(out, key);
    for (size_t i = 0; i < count; i++)
        put_text(out, NULL, texts[i]);
    end_list(out);
}

void put_int(struct writer *out, const char *key, int64_t number)
{
    begin_value(out, key);
    buffer_printf(&out->text, "%" PRId64, number);
}

void put_number(struct writer *out, const char *key, double number)
{
    if (number > -0x1p62 && number < 0x1p62 && number == (double)(int64_t)number) {
        put_int(out, key, (int64_t)number);
        return;
    }
    begin_value(out, key);
    buffer_printf(&out->text, "%.10g", number);
}

void put_flag(struct writer *out, const char *key, bool flag)
{
    begin_value(out, key);
    buffer_puts(&out->text, flag ? "true" : "false");
}

void put_nonzero(struct writer *out, const char *key, int64_t number)
{
    if (number)
        put_int(out, key, number);
}

void put_time(struct writer *out, const char *key, int64_t time)
{
    if (time)
        put_text(out, key, timestamp_format(time).text);
}

double amount_in_units(uint32_t id, int64_t amount)
{
    if (resource_is_physical_gpu(id))
        return (double)amount / (double)GPU_WHOLE;
    return id == RESOURCE_CPU ? (double)amount / 1000 : (double)amount;
}

void put_gpus(struct writer *out, const char *key, int64_t amount)
{
    put_number(out, key, amount_in_units(RESOURCE_PHYSICAL_GPU, amount));
}

static void put_amounts(struct writer *out, const char *key, const struct resources *set,
                        bool with_zeros)
{
    begin_map(out, key);
    VEC_EACH (entry, set) {
        if (entry->amount || with_zeros)
            put_number(out, resource_name(entry->id), amount_in_units(entry->id, entry->amount));
    }
    end_map(out);
}

void put_resources(struct writer *out, const char *key, const struct resources *set)
{
    put_amounts(out, key, set, false);
}

void put_limits(struct writer *out, const char *key, const struct resources *set)
{
    put_amounts(out, key, set, true);
}
