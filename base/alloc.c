/* alloc.c - the C library's allocators, each checked for failure. */
#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

void out_of_memory(void)
{
    fputs("muster: out of memory\n", stderr);
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    size_t bytes = 0;

    if (__builtin_mul_overflow(MAX(count, 1), MAX(size, 1), &bytes))
        out_of_memory();
    /* jemalloc's realloc() has no quick path for a first allocation. */
    return checked(items ? realloc(items, bytes) : malloc(bytes));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xmalloc(size);

    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t len)
{
    return checked(strndup(text, len));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;

    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    DECLARE_FORMATTED(text, format);
    return text;
}
