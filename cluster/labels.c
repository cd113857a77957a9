/* labels.c - label sets as sorted arrays of atoms, and selectors with Kubernetes' meaning. */
#include "cluster/labels.h"

#include "base/atom.h"
#include "base/key.h"
#include "base/text.h"

const struct labels no_labels;

/* Where the key is, or where it belongs. */
static size_t label_place(const struct labels *labels, const char *key)
{
    size_t low = 0;
    size_t high = labels->len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(labels->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void labels_set(struct labels *labels, const char *key, const char *value)
{
    size_t place = label_place(labels, key);

    if (place < labels->len && text_equal(labels->items[place].key, key))
        atom_replace(&labels->items[place].value, value);
    else
        VEC_INSERT(labels, place, (struct label){atom_get(key), atom_get(value)});
}

const char *labels_get(const struct labels *labels, const char *key)
{
    size_t place = label_place(labels, key);

    if (place < labels->len && text_equal(labels->items[place].key, key))
        return labels->items[place].value;
    return NULL;
}

bool labels_equal(const struct labels *a, const struct labels *b)
{
    return a->len == b->len &&
           (!a->len || memcmp(a->items, b->items, a->len * sizeof(*a->items)) == 0);
}

void labels_copy(struct labels *to, const struct labels *from)
{
    if (labels_equal(to, from))
        return;
    labels_clear(to);
    if (from->len)
        VEC_RESERVE(to, from->len);
    VEC_EACH (label, from)
        VEC_PUSH(to, (struct label){atom_hold(label->key), atom_hold(label->value)});
}

void labels_clear(struct labels *labels)
{
    VEC_EACH (label, labels) {
        atom_release(label->key);
        atom_release(label->value);
    }
    VEC_CLEAR(labels);
}

static const char *const op_names[] = {
    [SELECT_IN] = "In",         [SELECT_NOT_IN] = "NotIn",
    [SELECT_EXISTS] = "Exists", [SELECT_DOES_NOT_EXIST] = "DoesNotExist",
    [SELECT_GREATER] = "Gt",    [SELECT_LESS] = "Lt",
};

const char *selector_op_name(enum selector_op op)
{
    return op_names[op];
}

bool selector_op_parse(const char *text, enum selector_op *op)
{
    for (size_t i = 0; i < ARRAY_LEN(op_names); i++) {
        if (text_equal(text, op_names[i])) {
            *op = (enum selector_op)i;
            return true;
        }
    }
    return false;
}

void selector_require(struct selector *selector, const char *key, enum selector_op op,
                      const char *const *values, size_t count)
{
    struct requirement *requirement = VEC_ADD(selector);

    requirement->key = atom_get(key);
    requirement->op = op;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&requirement->values, atom_get(values[i]));
}

static bool lists_value(const struct requirement *requirement, const char *value)
{
    VEC_EACH (listed, &requirement->values) {
        if (value && *listed == value)
            return true;
    }
    return false;
}

static bool compares_as(const struct requirement *requirement, const char *value, int sign)
{
    int64_t number = 0;
    int64_t bound = 0;

    return value && requirement->values.len == 1 && text_to_int(value, &number) &&
           text_to_int(requirement->values.items[0], &bound) && COMPARE(number, bound) == sign;
}

static bool requirement_holds(const struct requirement *requirement, const char *value)
{
    switch (requirement->op) {
    case SELECT_IN:
        return lists_value(requirement, value);
    case SELECT_NOT_IN:
        return !lists_value(requirement, value);
    case SELECT_EXISTS:
        return value != NULL;
    case SELECT_DOES_NOT_EXIST:
        return value == NULL;
    case SELECT_GREATER:
        return compares_as(requirement, value, 1);
    case SELECT_LESS:
        return compares_as(requirement, value, -1);
    }
    return false;
}

bool selector_matches(const struct selector *selector, const struct labels *labels)
{
    VEC_EACH (requirement, selector) {
        if (!requirement_holds(requirement, labels_get(labels, requirement->key)))
            return false;
    }
    return true;
}

void selector_write_key(struct buffer *out, const struct selector *selector)
{
    key_add_number(out, (int64_t)selector->len);
    VEC_EACH (requirement, selector) {
        key_add_text(out, requirement->key);
        key_add_number(out, requirement->op);
        key_add_number(out, (int64_t)requirement->values.len);
        VEC_EACH (value, &requirement->values)
            key_add_text(out, *value);
    }
}

void selector_copy(struct selector *to, const struct selector *from)
{
    VEC_EACH (requirement, from)
        selector_require(to, requirement->key, requirement->op, requirement->values.items,
                         requirement->values.len);
}

void selector_clear(struct selector *selector)
{
    VEC_EACH (requirement, selector) {
        atom_release(requirement->key);
        atoms_release(requirement->values.items, requirement->values.len);
        VEC_CLEAR(&requirement->values);
    }
    VEC_CLEAR(selector);
}
