/* key.c - encodes values as text, each with a clear end so that no two run together. */
#include "base/key.h"

/* Of six bits each. */
#define DIGITS_MAX 11

/* With printf() here the core runs nearly twice the instructions. */
static inline char *put_digits(char *end, uint64_t number)
{
    for (; number; number >>= 6)
        *end++ = (char)('0' + (number & 63));
    *end++ = ',';
    return end;
}

/* As key_add_number() writes it. */
static inline char *put_number(char *end, uint64_t number)
{
    if (number >= ' ')
        return put_digits(end, number);
    *end = (char)(number + 1);
    return end + 1;
}

static void end_at(struct buffer *key, char *end)
{
    *end = '\0';
    key->len = (size_t)(end - key->data);
}

void key_add_digits(struct buffer *key, int64_t number)
{
    end_at(key, put_digits(buffer_room(key, DIGITS_MAX + 1), (uint64_t)number));
}

void key_add_pointer(struct buffer *key, const void *pointer)
{
    key_add_number(key, (int64_t)(intptr_t)pointer);
}

void key_add_text(struct buffer *key, const char *text)
{
    if (!text) {
        memcpy(buffer_room(key, 1), ",", 2);
        key->len++;
        return;
    }

    size_t len = strlen(text);

    key_add_digits(key, (int64_t)len + 1);
    memcpy(buffer_room(key, len), text, len + 1);
    key->len += len;
}

void key_add_resources(struct buffer *key, const struct resources *set)
{
    const struct resources entries = *set;
    char *end = buffer_room(key, entries.len * 2 * (DIGITS_MAX + 1) + 1);

    VEC_EACH (entry, &entries) {
        if (entry->amount)
            end = put_number(put_number(end, (uint64_t)entry->id + 1), (uint64_t)entry->amount);
    }
    end_at(key, put_number(end, 0));
}
