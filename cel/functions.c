/* functions.c - each function's body, and the table of their signatures. */
#include "cel/functions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cel/facts.h"
#include "cel/pattern.h"
#include "cel/quantities.h"
#include "cel/versions.h"

#define STEPS_PER_PATTERN 1000
#define MAX_INCLUDES 32

/* `variant` tells apart the functions that share a body. */
struct call {
    struct cel_run *run;
    const struct value *a, *b;
    int variant;
};

struct cel_function {
    const char *name;
    enum call_style styles;
    enum value_type takes[CEL_MAX_ARGUMENTS];
    struct value (*body)(const struct call *call);
    int variant;
};

/* The variants of compare(): the orders for which it is true. With none it gives the order. */
enum {
    BELOW = 1,
    SAME = 2,
    ABOVE = 4,
};

static struct value identity(const struct call *c)
{
    return *c->a;
}

static struct value logical_not(const struct call *c)
{
    return cel_bool(!c->a->number);
}

static struct value equal(const struct call *c)
{
    return cel_equal(c->run, c->a, c->b);
}

/* Where == is an error because the types differ, != is true. */
static struct value unequal(const struct call *c)
{
    struct value same = cel_equal(c->run, c->a, c->b);

    return same.type == VALUE_UNKNOWN ? same : cel_bool(same.type == VALUE_ERROR || !same.number);
}

static int order_of(struct cel_run *run, const struct value *a, const struct value *b)
{
    if (a->type == VALUE_QUANTITY)
        return cel_order_quantities(run, a, b);
    if (a->type == VALUE_VERSION)
        return cel_order_versions(run, &a->version, &b->version);
    if (a->type != VALUE_STRING)
        return COMPARE(a->number, b->number);

    int order = strncmp(a->text, b->text, cel_measure(run, a->text) + 1);

    return COMPARE(order, 0);
}

static struct value compare(const struct call *c)
{
    int order = order_of(c->run, c->a, c->b);

    return c->variant ? cel_bool(c->variant & 1 << (order + 1)) : cel_int(order);
}

static struct value compare_scalars(const struct call *c)
{
    enum value_type type = c->a->type;

    if (type != c->b->type || (type != VALUE_BOOL && type != VALUE_INT && type != VALUE_STRING))
        return cel_error("<, <=, > and >= need two ints, two strings or two bools", NULL);
    return compare(c);
}

static struct value checked_int(__int128 number)
{
    if (number < INT64_MIN || number > INT64_MAX)
        return cel_error("an integer overflows", NULL);
    return cel_int((int64_t)number);
}

static struct value negate(const struct call *c)
{
    return checked_int(-(__int128)c->a->number);
}

static struct value add_ints(const struct call *c)
{
    return checked_int(c->a->number + c->variant * (__int128)c->b->number);
}

static struct value multiply(const struct call *c)
{
    return checked_int((__int128)c->a->number * c->b->number);
}

static struct value divide(const struct call *c)
{
    if (c->b->number == 0)
        return cel_error("an integer is divided by zero", NULL);

    struct value quotient = checked_int((__int128)c->a->number / c->b->number);

    if (c->variant == '/' || cel_failed(&quotient))
        return quotient;
    return cel_int(c->a->number % c->b->number);
}

static struct value join_strings(const struct call *c)
{
    char *text = cel_allocate(c->run, strlen(c->a->text) + strlen(c->b->text) + 1);

    if (!text)
        return cel_abandon(c->run, NULL);
    stpcpy(stpcpy(text, c->a->text), c->b->text);
    return cel_string(text);
}

static struct value join_lists(const struct call *c)
{
    size_t first = c->a->list.count, count = first + c->b->list.count;
    struct value *items = cel_allocate(c->run, count * sizeof(*items));

    if (!items)
        return cel_abandon(c->run, NULL);
    for (size_t i = 0; i < count; i++)
        items[i] = i < first ? c->a->list.items[i] : c->b->list.items[i - first];
    return (struct value){.type = VALUE_LIST, .list = {items, count}};
}

static struct value search(struct cel_run *run, const struct value *wanted,
                           const struct value *items, size_t count)
{
    struct value result = cel_bool(false);

    for (size_t i = 0; i < count && !run->abandoned; i++) {
        struct value same = cel_equal(run, wanted, &items[i]);

        if (same.type == VALUE_BOOL && same.number)
            return same;
        if (same.type == VALUE_UNKNOWN)
            result = same;
    }
    return result;
}

static struct value in_list(const struct call *c)
{
    const struct value *items = c->b->list.items;

    /* If the list is a constant, Kubernetes ends the whole evaluation with an internal error. */
    if (c->a->type == VALUE_VERSION && c->b->list.count > 0 && items->type != VALUE_VERSION)
        return cel_abandon(c->run, "a version is looked for in a list of another type");
    return search(c->run, c->a, items, c->b->list.count);
}

static struct value in_map(const struct call *c)
{
    return cel_bool(c->a->type == VALUE_STRING && cel_map_has(&c->b->map, c->a->text));
}

/* From Kubernetes 1.36, which treats a single value as a list of one, and refuses long lists. */
static struct value includes(const struct call *c)
{
    if (c->a->type != VALUE_LIST)
        return search(c->run, c->a, c->b, 1);
    if (c->a->list.count > MAX_INCLUDES || c->b->type == VALUE_QUANTITY)
        return cel_unknown("muster does not support includes() on this list", NULL);
    return search(c->run, c->b, c->a->list.items, c->a->list.count);
}

static struct value count_characters(const struct call *c)
{
    int64_t count = 0;

    for (size_t i = cel_measure(c->run, c->a->text); i > 0; i--)
        count += (c->a->text[i - 1] & 0xc0) != 0x80;
    return cel_int(count);
}

static struct value count_items(const struct call *c)
{
    struct value list = c->a->type == VALUE_MAP ? cel_map_keys(c->run, &c->a->map) : *c->a;

    return cel_failed(&list) ? list : cel_int((int64_t)list.list.count);
}

static struct value has_part(const struct call *c)
{
    const char *text = c->a->text, *part = c->b->text;
    size_t len = cel_measure(c->run, text), part_len = cel_measure(c->run, part);

    if (c->variant == '^')
        return cel_bool(text_starts_with(text, part));
    if (c->variant == '$')
        return cel_bool(text_ends_with(text, part));
    return cel_bool(memmem(text, len, part, part_len) != NULL);
}

/* Only for a computed pattern: the parser compiles a constant one. */
static struct value matches(const struct call *c)
{
    if (!cel_spend(c->run, STEPS_PER_PATTERN + strlen(c->b->text)))
        return cel_abandon(c->run, NULL);

    struct cel_pattern *pattern = cel_pattern_create(c->b->text);
    struct value result = pattern ? cel_pattern_match(c->run, pattern, c->a->text)
                                  : cel_unknown("muster cannot read the pattern", c->b->text);

    cel_pattern_destroy(pattern);
    return result;
}

/* The variant is the first of the 26 letters that change. */
static struct value change_case(const struct call *c)
{
    size_t size = strlen(c->a->text) + 1;
    char *text = cel_allocate(c->run, size);

    if (!text)
        return cel_abandon(c->run, NULL);
    for (size_t i = 0; i < size; i++) {
        char old = c->a->text[i];

        text[i] = (char)(old >= c->variant && old < c->variant + 26 ? old ^ ('a' ^ 'A') : old);
    }
    return cel_string(text);
}

static struct value string_to_int(const struct call *c)
{
    int64_t number;

    cel_measure(c->run, c->a->text);
    if (!text_to_int(c->a->text, &number))
        return cel_error("there is no integer in", c->a->text);
    return cel_int(number);
}

static struct value int_to_string(const struct call *c)
{
    size_t size = sizeof("-9223372036854775808");
    char *text = cel_allocate(c->run, size);

    if (!text)
        return cel_abandon(c->run, NULL);
    snprintf(text, size, "%" PRId64, c->a->number);
    return cel_string(text);
}

static struct value bool_to_string(const struct call *c)
{
    return cel_string(c->a->number ? "true" : "false");
}

/* The variant '?' asks only whether a conversion works, as isQuantity() does for quantity(). */
static struct value converted(const struct call *c, struct value result)
{
    if (c->variant != '?' || result.type == VALUE_UNKNOWN)
        return result;
    return cel_bool(result.type != VALUE_ERROR);
}

static struct value to_quantity(const struct call *c)
{
    cel_measure(c->run, c->a->text);
    return converted(c, cel_read_quantity(c->a->text));
}

static struct value to_version(const struct call *c)
{
    cel_spend(c->run, strlen(c->a->text));
    return converted(c, cel_read_version(c->a->text, c->b->type == VALUE_BOOL && c->b->number));
}

static struct value quantity_to_int(const struct call *c)
{
    return converted(c, cel_quantity_to_int(c->run, c->a));
}

static struct value add_quantities(const struct call *c)
{
    return cel_add_quantities(c->run, c->a, c->b, c->variant);
}

static struct value sign(const struct call *c)
{
    return cel_int(COMPARE(c->a->amount, 0));
}

static struct value version_number(const struct call *c)
{
    return cel_int(c->a->version.numbers[c->variant]);
}

static struct value content(const struct call *c)
{
    if (c->a->held == VALUE_NONE)
        return converted(c, cel_error("value() is called on an empty optional", NULL));
    return converted(c, cel_content(*c->a));
}

#define CALL_EITHER (CALL_GLOBAL | CALL_METHOD)

/* The overloads of one name are adjacent. */
static const struct cel_function functions[] = {
    {"==", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, equal, 0},
    {"!=", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, unequal, 0},
    {"<", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, compare_scalars, BELOW},
    {"<=", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, compare_scalars, BELOW | SAME},
    {">", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, compare_scalars, ABOVE},
    {">=", CALL_GLOBAL, {VALUE_ANY, VALUE_ANY}, compare_scalars, ABOVE | SAME},
    {"!", CALL_GLOBAL, {VALUE_BOOL}, logical_not, 0},
    {"+", CALL_GLOBAL, {VALUE_INT, VALUE_INT}, add_ints, 1},
    {"+", CALL_GLOBAL, {VALUE_STRING, VALUE_STRING}, join_strings, 0},
    {"+", CALL_GLOBAL, {VALUE_LIST, VALUE_LIST}, join_lists, 0},
    {"-", CALL_GLOBAL, {VALUE_INT, VALUE_INT}, add_ints, -1},
    {"-", CALL_GLOBAL, {VALUE_INT}, negate, 0},
    {"*", CALL_GLOBAL, {VALUE_INT, VALUE_INT}, multiply, 0},
    {"/", CALL_GLOBAL, {VALUE_INT, VALUE_INT}, divide, '/'},
    {"%", CALL_GLOBAL, {VALUE_INT, VALUE_INT}, divide, '%'},
    {"in", CALL_GLOBAL, {VALUE_ANY, VALUE_LIST}, in_list, 0},
    {"in", CALL_GLOBAL, {VALUE_ANY, VALUE_MAP}, in_map, 0},
    {"includes", CALL_METHOD, {VALUE_ANY, VALUE_ANY}, includes, 0},
    {"size", CALL_EITHER, {VALUE_STRING}, count_characters, 0},
    {"size", CALL_EITHER, {VALUE_LIST}, count_items, 0},
    {"size", CALL_EITHER, {VALUE_MAP}, count_items, 0},
    {"contains", CALL_METHOD, {VALUE_STRING, VALUE_STRING}, has_part, 0},
    {"startsWith", CALL_METHOD, {VALUE_STRING, VALUE_STRING}, has_part, '^'},
    {"endsWith", CALL_METHOD, {VALUE_STRING, VALUE_STRING}, has_part, '$'},
    {"matches", CALL_EITHER, {VALUE_STRING, VALUE_STRING}, matches, 0},
    {"lowerAscii", CALL_METHOD, {VALUE_STRING}, change_case, 'A'},
    {"upperAscii", CALL_METHOD, {VALUE_STRING}, change_case, 'a'},
    {"int", CALL_GLOBAL, {VALUE_INT}, identity, 0},
    {"int", CALL_GLOBAL, {VALUE_STRING}, string_to_int, 0},
    {"string", CALL_GLOBAL, {VALUE_STRING}, identity, 0},
    {"string", CALL_GLOBAL, {VALUE_INT}, int_to_string, 0},
    {"string", CALL_GLOBAL, {VALUE_BOOL}, bool_to_string, 0},
    {"quantity", CALL_GLOBAL, {VALUE_STRING}, to_quantity, 0},
    {"isQuantity", CALL_GLOBAL, {VALUE_STRING}, to_quantity, '?'},
    {"asInteger", CALL_METHOD, {VALUE_QUANTITY}, quantity_to_int, 0},
    {"isInteger", CALL_METHOD, {VALUE_QUANTITY}, quantity_to_int, '?'},
    {"sign", CALL_EITHER, {VALUE_QUANTITY}, sign, 0},
    {"add", CALL_METHOD, {VALUE_QUANTITY, VALUE_QUANTITY}, add_quantities, 1},
    {"add", CALL_METHOD, {VALUE_QUANTITY, VALUE_INT}, add_quantities, 1},
    {"sub", CALL_METHOD, {VALUE_QUANTITY, VALUE_QUANTITY}, add_quantities, -1},
    {"sub", CALL_METHOD, {VALUE_QUANTITY, VALUE_INT}, add_quantities, -1},
    {"semver", CALL_GLOBAL, {VALUE_STRING}, to_version, 0},
    {"semver", CALL_GLOBAL, {VALUE_STRING, VALUE_BOOL}, to_version, 0},
    {"isSemver", CALL_GLOBAL, {VALUE_STRING}, to_version, '?'},
    {"isSemver", CALL_GLOBAL, {VALUE_STRING, VALUE_BOOL}, to_version, '?'},
    {"major", CALL_METHOD, {VALUE_VERSION}, version_number, 0},
    {"minor", CALL_METHOD, {VALUE_VERSION}, version_number, 1},
    {"patch", CALL_METHOD, {VALUE_VERSION}, version_number, 2},
    {"compareTo", CALL_METHOD, {VALUE_QUANTITY, VALUE_QUANTITY}, compare, 0},
    {"compareTo", CALL_METHOD, {VALUE_VERSION, VALUE_VERSION}, compare, 0},
    {"isLessThan", CALL_METHOD, {VALUE_QUANTITY, VALUE_QUANTITY}, compare, BELOW},
    {"isLessThan", CALL_METHOD, {VALUE_VERSION, VALUE_VERSION}, compare, BELOW},
    {"isGreaterThan", CALL_METHOD, {VALUE_QUANTITY, VALUE_QUANTITY}, compare, ABOVE},
    {"isGreaterThan", CALL_METHOD, {VALUE_VERSION, VALUE_VERSION}, compare, ABOVE},
    {"value", CALL_METHOD, {VALUE_OPTIONAL}, content, 0},
    {"hasValue", CALL_METHOD, {VALUE_OPTIONAL}, content, '?'},
    {0},
};

const struct cel_function *cel_function_find(const char *name, enum call_style style, size_t count)
{
    for (const struct cel_function *f = functions; f->name; f++) {
        size_t takes = f->takes[1] == VALUE_NONE ? 1 : 2;

        if ((f->styles & style) && takes == count && strcmp(f->name, name) == 0)
            return f;
    }
    return NULL;
}

static bool accepts(enum value_type wanted, const struct value *arg)
{
    return wanted == VALUE_ANY || wanted == arg->type;
}

struct value cel_function_call(struct cel_run *run, const struct cel_function *function,
                               const struct value args[CEL_MAX_ARGUMENTS])
{
    const struct cel_function *f = function;

    while (!accepts(f->takes[0], &args[0]) || !accepts(f->takes[1], &args[1])) {
        if (!text_equal((++f)->name, function->name))
            return cel_error("a value has the wrong type for", function->name);
    }
    return f->body(&(struct call){run, &args[0], &args[1], f->variant});
}
