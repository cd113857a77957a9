/* quantities.h - Kubernetes' quantities as CEL values. Whatever is finer than a thousandth, or too
 * large for an int64, is unknown. */
#ifndef MUSTER_CEL_QUANTITIES_H
#define MUSTER_CEL_QUANTITIES_H

#include "cel/value.h"

/* A quantity, or a failure. */
struct value cel_read_quantity(const char *text);

/* For an amount that the API server sent, and so had its canonical spelling. */
struct value cel_quantity(quantity amount);

/* -1, 0 or 1. */
int cel_order_quantities(struct cel_run *run, const struct value *a, const struct value *b);

/* a + sign * b, where `b` is a quantity or an int. */
struct value cel_add_quantities(struct cel_run *run, const struct value *a, const struct value *b,
                                int sign);

/* An int, or a failure. */
struct value cel_quantity_to_int(struct cel_run *run, const struct value *value);

/* Call this when a run ends. In Kubernetes a comparison with a wide quantity widens the other one
 * in place, which changes what add(), sub() and asInteger() do with it. muster does not follow
 * that, and abandons a run that did both. */
void cel_check_storage(struct cel_run *run);

#endif
