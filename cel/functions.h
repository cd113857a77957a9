/* functions.h - the operators and functions that evaluate all their arguments, and fail if one of
 * those does. */
#ifndef MUSTER_CEL_FUNCTIONS_H
#define MUSTER_CEL_FUNCTIONS_H

#include "cel/value.h"

#define CEL_MAX_ARGUMENTS 2 /* a method's receiver is its first */

enum call_style {
    CALL_GLOBAL = 1, /* also an operator, named as it is written */
    CALL_METHOD = 2,
};

struct cel_function;

/* NULL if muster has no such function. */
const struct cel_function *cel_function_find(const char *name, enum call_style style, size_t count);

/* Calls the overload for these types. No argument may be a failure. */
struct value cel_function_call(struct cel_run *run, const struct cel_function *function,
                               const struct value args[CEL_MAX_ARGUMENTS]);

#endif
