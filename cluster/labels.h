/* labels.h - label sets, and the selectors that match them. Zeroed structs are empty. */
#ifndef MUSTER_CLUSTER_LABELS_H
#define MUSTER_CLUSTER_LABELS_H

#include <stdbool.h>

#include "base/vec.h"

struct buffer;

struct label {
    const char *key; /* both are atoms */
    const char *value;
};

/* Sorted by key. */
struct labels {
    struct label *items;
    size_t len;
    size_t cap;
};

extern const struct labels no_labels;

/* Copies the text. */
void labels_set(struct labels *labels, const char *key, const char *value);

/* The value as an atom, or NULL. */
const char *labels_get(const struct labels *labels, const char *key);

bool labels_equal(const struct labels *a, const struct labels *b);

/* Makes `to`, which must be initialised, the same as `from`. */
void labels_copy(struct labels *to, const struct labels *from);

void labels_clear(struct labels *labels);

enum selector_op {
    SELECT_IN,
    SELECT_NOT_IN,
    SELECT_EXISTS,
    SELECT_DOES_NOT_EXIST,
    SELECT_GREATER,
    SELECT_LESS,
};

struct requirement {
    const char *key;
    enum selector_op op;
    VEC(const char *) values;
};

/* Every requirement must hold, so an empty selector matches everything. */
struct selector {
    struct requirement *items;
    size_t len;
    size_t cap;
};

/* Reads an operator as Kubernetes spells it: "In", "DoesNotExist", "Gt". */
bool selector_op_parse(const char *text, enum selector_op *op);
const char *selector_op_name(enum selector_op op);

/* Adds a requirement, copying the text. */
void selector_require(struct selector *selector, const char *key, enum selector_op op,
                      const char *const *values, size_t count);

/* Adds the requirements of `from`. */
void selector_copy(struct selector *to, const struct selector *from);

bool selector_matches(const struct selector *selector, const struct labels *labels);

/* Appends text that is equal exactly for equal selectors. */
void selector_write_key(struct buffer *out, const struct selector *selector);

void selector_clear(struct selector *selector);

#endif
