/* cel.h - evaluates the CEL of device selectors, as kube-scheduler would. */
#ifndef MUSTER_CEL_CEL_H
#define MUSTER_CEL_CEL_H

#include <stddef.h>

#include "base/quantity.h"

struct error;

enum fact_type {
    FACT_BOOL,
    FACT_INT,
    FACT_STRING,
    FACT_VERSION,
    FACT_QUANTITY,
    FACT_OTHER, /* of a type that muster does not know */
};

/* An attribute or a capacity of a device. */
struct fact {
    const char *domain; /* the driver's name if the slice gives none */
    const char *name;
    enum fact_type type;
    const char *text; /* of a string or a version */
    int64_t number;   /* of a bool or an int */
    quantity amount;  /* of a quantity */
};

/* What an expression calls `device`. Everything is borrowed. */
struct cel_device {
    const char *driver;
    bool allows_multiple;
    const struct fact *attributes;
    size_t attribute_count;
    const struct fact *capacities;
    size_t capacity_count;
};

enum cel_verdict {
    CEL_FALSE,
    CEL_TRUE,
    CEL_ERROR,   /* kube-scheduler would get an error too, and allocate nothing */
    CEL_UNKNOWN, /* the answer is beyond muster */
};

struct cel_program;

/* NULL, with the cause, for an expression that is beyond muster. */
struct cel_program *cel_compile(const char *text, struct error *why);

/* Accepts NULL. */
void cel_destroy(struct cel_program *program);

/* Fills `why`, which may be NULL, for an error or an unknown answer. */
enum cel_verdict cel_test(const struct cel_program *program, const struct cel_device *device,
                          struct error *why);

#endif
