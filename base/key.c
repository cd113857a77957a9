/* key.c - encodes values as text, each with a clear end so that no two run together. */
#include "base/key.h"

/* Of six bits each. */
#define DIGITS_MAX 11

/* With printf() here the core runs nearly twice the instructions. */
void key_add_digits(struct buffer *key, int64_t number)
{
    char *end = buffer_room(key, DIGITS_MAX + 1);

    for (uint64_t rest = (uint64_t)number; rest; rest >>= 6)
        *end++ = (char)('0' + (rest & 63));
    *end++ = ',';
    *end = '\0';
    key->len = (size_t)(end - key->data);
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
    VEC_EACH (entry, set) {
        if (entry->amount) {
            key_add_number(key, (int64_t)entry->id + 1);
            key_add_number(key, entry->amount);
        }
    }
    key_add_number(key, 0);
}
