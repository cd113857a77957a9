/* value.c - keeps an evaluation within its budget, and says when two values are equal. */
#include "cel/value.h"

#include "cel/quantities.h"
#include "cel/versions.h"

#define MAX_STEPS 20000
#define MAX_BYTES (256 << 10)
#define BYTES_PER_STEP 16

struct value cel_abandon(struct cel_run *run, const char *cause)
{
    if (!run->abandoned)
        run->abandoned = cause;
    return cel_unknown(run->abandoned, NULL);
}

bool cel_spend(struct cel_run *run, size_t steps)
{
    run->steps += steps;
    if (run->steps > MAX_STEPS)
        cel_abandon(run, "the expression takes too many steps");
    return !run->abandoned;
}

size_t cel_measure(struct cel_run *run, const char *text)
{
    size_t len = strlen(text);

    cel_spend(run, len / BYTES_PER_STEP);
    return len;
}

void *cel_allocate(struct cel_run *run, size_t size)
{
    run->bytes += size;
    if (run->bytes > MAX_BYTES) {
        cel_abandon(run, "the expression takes too much memory");
        return NULL;
    }
    VEC_PUSH(&run->blocks, xmalloc(MAX(size, 1)));
    return VEC_LAST(&run->blocks);
}

void cel_run_clear(struct cel_run *run)
{
    VEC_EACH (block, &run->blocks)
        free(*block);
    VEC_CLEAR(&run->blocks);
}

static struct value equal_lists(struct cel_run *run, const struct value *a, const struct value *b)
{
    if (a->list.count != b->list.count)
        return cel_bool(false);
    for (size_t i = 0; i < a->list.count; i++) {
        struct value same = cel_equal(run, &a->list.items[i], &b->list.items[i]);

        if (cel_failed(&same))
            return cel_unknown("muster cannot compare the items of these lists", NULL);
        if (!same.number)
            return same;
    }
    return cel_bool(true);
}

struct value cel_equal(struct cel_run *run, const struct value *a, const struct value *b)
{
    if (!cel_spend(run, 1))
        return cel_abandon(run, NULL);
    /* The left operand decides: '1.0.0' == version is false, and the reverse is an error. */
    if (a->type != b->type && (a->type == VALUE_QUANTITY || a->type == VALUE_VERSION))
        return cel_error("a quantity or a version is compared with another type", NULL);
    if (a->type != b->type)
        return cel_bool(false);

    switch (a->type) {
    case VALUE_NONE:
        return cel_bool(true);
    case VALUE_BOOL:
    case VALUE_INT:
        return cel_bool(a->number == b->number);
    case VALUE_STRING:
        cel_measure(run, a->text);
        return cel_bool(strcmp(a->text, b->text) == 0);
    case VALUE_QUANTITY:
        /* Kubernetes 1.34 does not recognize a sum as a quantity in this one position. */
        if (b->is_sum)
            return cel_unknown("muster cannot test equality with add() or sub() on the right",
                               NULL);
        return cel_bool(cel_order_quantities(run, a, b) == 0);
    case VALUE_VERSION:
        return cel_bool(cel_order_versions(run, &a->version, &b->version) == 0);
    case VALUE_LIST:
        return equal_lists(run, a, b);
    case VALUE_OPTIONAL:
        if (a->held == VALUE_NONE || b->held == VALUE_NONE)
            return cel_bool(a->held == b->held);
        return cel_equal(run, (struct value[]){cel_content(*a)}, (struct value[]){cel_content(*b)});
    default:
        return cel_unknown("muster cannot compare maps", NULL);
    }
}
