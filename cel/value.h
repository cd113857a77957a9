/* value.h - what expressions compute, and the budget and memory of one evaluation.
 *
 * Errors and unknown answers are values too, because && and || can absorb them. A value owns
 * nothing: it points into the program, the device or the run. */
#ifndef MUSTER_CEL_VALUE_H
#define MUSTER_CEL_VALUE_H

#include "base/vec.h"
#include "cel/cel.h"

enum value_type {
    VALUE_NONE, /* what an empty optional holds */
    VALUE_ERROR,
    VALUE_UNKNOWN,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_STRING,
    VALUE_QUANTITY,
    VALUE_VERSION,
    VALUE_LIST,
    VALUE_MAP,
    VALUE_OPTIONAL,
    VALUE_ANY, /* only in a function's signature */
};

/* How Kubernetes stores a quantity, which follows from its spelling and shows in some results:
 * 1 is an integer there, and 1000m is not. */
enum storage {
    STORED_WHOLE,
    STORED_FRACTION,
    STORED_WIDE, /* perhaps as a decimal of any length */
};

struct version {
    int64_t numbers[3];
    const char *prerelease; /* ends at a + or a NUL; NULL for a release */
};

/* With a domain, that domain's facts by name. With none, such a map for each domain. */
struct fact_map {
    const struct fact *facts;
    size_t count;
    const char *domain;
};

struct value {
    enum value_type type;
    enum value_type held; /* of an optional, whose content is in the union */
    union {
        int64_t number;   /* of a bool or an int */
        const char *text; /* UTF-8 */
        struct version version;
        struct fact_map map;
        struct {
            quantity amount;
            enum storage storage;
            bool is_sum;
        };
        struct {
            const struct value *items;
            size_t count;
        } list;
        struct {
            const char *cause;
            const char *subject; /* quoted after the cause; may be NULL */
        } failure;
    };
};

/* One evaluation. A zeroed struct has its whole budget. */
struct cel_run {
    size_t steps, bytes;
    const char *abandoned; /* why the whole answer is unknown, whatever && and || absorb */
    bool compared_wide, used_storage; /* see cel_check_storage() */
    VEC(void *) blocks;
};

static inline struct value cel_bool(bool truth)
{
    return (struct value){.type = VALUE_BOOL, .number = truth};
}

static inline struct value cel_int(int64_t number)
{
    return (struct value){.type = VALUE_INT, .number = number};
}

static inline struct value cel_string(const char *text)
{
    return (struct value){.type = VALUE_STRING, .text = text};
}

static inline struct value cel_error(const char *cause, const char *subject)
{
    return (struct value){.type = VALUE_ERROR, .failure = {cause, subject}};
}

static inline struct value cel_unknown(const char *cause, const char *subject)
{
    return (struct value){.type = VALUE_UNKNOWN, .failure = {cause, subject}};
}

static inline bool cel_failed(const struct value *value)
{
    return value->type == VALUE_ERROR || value->type == VALUE_UNKNOWN;
}

/* What an optional holds. */
static inline struct value cel_content(struct value optional)
{
    optional.type = optional.held;
    return optional;
}

/* Makes the whole answer unknown, and returns an unknown value. The first cause is kept. */
struct value cel_abandon(struct cel_run *run, const char *cause);

/* False once the run is abandoned, for this or any other reason. */
bool cel_spend(struct cel_run *run, size_t steps);

/* The length of `text`. Reading a long text costs steps. */
size_t cel_measure(struct cel_run *run, const char *text);

/* Memory that lasts until cel_run_clear(). NULL, with the run abandoned, when over the budget. */
void *cel_allocate(struct cel_run *run, size_t size);

void cel_run_clear(struct cel_run *run);

/* CEL's `a == b`. Neither may be a failure. */
struct value cel_equal(struct cel_run *run, const struct value *a, const struct value *b);

#endif
