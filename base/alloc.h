/* alloc.h - allocation that aborts when memory runs out. Release everything with free(). */
#ifndef MUSTER_BASE_ALLOC_H
#define MUSTER_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define NEVER_NULL __attribute__((returns_nonnull))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For a library's call that can fail in no other way. */
_Noreturn void out_of_memory(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *items, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* In a function whose last named parameter is `format`: declares `text` as what printf would print
 * for the function's arguments. The function frees it. */
#define DECLARE_FORMATTED(text, format)                                                    \
    va_list text##_args;                                                                   \
    va_start(text##_args, format);                                                         \
    char *text = xvasprintf(format, text##_args); /* NOLINT(bugprone-macro-parentheses) */ \
    va_end(text##_args)

/* NULL gives NULL. */
char *xstrdup(const char *text);

#endif
