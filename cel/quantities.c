/* quantities.c - exact arithmetic on quantities, and how Kubernetes would store each. */
#include "cel/quantities.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define MAX_TEXT 64
#define MAX_DIGITS 18 /* of a number that Kubernetes keeps in an int64 */
/* Below 10^14 units, a canonical spelling fits an int64 whatever its suffix. */
#define NARROW_LIMIT ((quantity)100000000000000 * 1000)

struct value cel_quantity(quantity amount)
{
    struct value value = {.type = VALUE_QUANTITY, .amount = amount};
    quantity size = amount < 0 ? -amount : amount;

    if (size >= QUANTITY_MAX)
        return cel_unknown("a quantity is too large for muster", NULL);
    if (size >= NARROW_LIMIT)
        value.storage = STORED_WIDE;
    else if (amount % 1000)
        value.storage = STORED_FRACTION;
    return value;
}

/* The power of ten that a valid suffix stands for; 0 for a binary one. */
static int64_t exponent_of(const char *suffix)
{
    static const char letters[] = "num kMGTPE";
    int64_t exponent = 0;

    if (suffix[0] && !suffix[1])
        return (strchr(letters, *suffix) - letters - 3) * 3;
    return suffix[0] && text_to_int(suffix + 1, &exponent) ? exponent : 0;
}

struct value cel_read_quantity(const char *text)
{
    const char *number = text + (*text == '-' || *text == '+');
    size_t whole = strspn(number, DIGITS);
    const char *fraction = number + whole + (number[whole] == '.');
    size_t decimals = strspn(fraction, DIGITS);
    const char *suffix = fraction + decimals;
    quantity amount;

    /* Kubernetes reads some texts that have no digits, such as "Gi", as zero. */
    if (strlen(text) > MAX_TEXT ||
        (*text && whole + decimals == 0 && strchr("eEnumkKMGTP", *suffix)))
        return cel_unknown("muster cannot read the quantity", text);
    if (!quantity_parse(text, &amount, NULL))
        return cel_error("there is no quantity in", text);

    int64_t exponent = exponent_of(suffix);
    struct value value = cel_quantity(amount);

    if (exponent < (int64_t)decimals - 3 || exponent > MAX_DIGITS || cel_failed(&value))
        return cel_unknown("muster cannot hold exactly the quantity", text);
    if (whole + decimals >= MAX_DIGITS || (strchr(suffix, 'i') && (decimals || amount == 0)))
        value.storage = STORED_WIDE;
    else if (exponent < (int64_t)decimals)
        value.storage = MAX(value.storage, STORED_FRACTION);
    return value;
}

int cel_order_quantities(struct cel_run *run, const struct value *a, const struct value *b)
{
    run->compared_wide |= b->storage == STORED_WIDE;
    return COMPARE(a->amount, b->amount);
}

struct value cel_add_quantities(struct cel_run *run, const struct value *a, const struct value *b,
                                int sign)
{
    struct value term = b->type == VALUE_INT ? cel_quantity((quantity)b->number * 1000) : *b;

    run->used_storage = true;
    /* Kubernetes would overwrite `a`, which the rest of the expression may read again. */
    if (a->storage == STORED_WIDE)
        return cel_abandon(run, "muster cannot call add() or sub() on a quantity such as 1.5Gi");
    if (cel_failed(&term))
        return term;

    struct value sum = cel_quantity(a->amount + sign * term.amount);

    if (cel_failed(&sum))
        return sum;
    if (term.amount != 0 || term.storage == STORED_WIDE)
        sum.storage = MAX(sum.storage, term.storage);
    if (a->amount != 0 || term.amount == 0)
        sum.storage = MAX(sum.storage, a->storage);
    sum.is_sum = true;
    return sum;
}

struct value cel_quantity_to_int(struct cel_run *run, const struct value *value)
{
    run->used_storage = true;
    if (value->storage == STORED_WHOLE)
        return cel_int((int64_t)(value->amount / 1000));
    if (value->storage == STORED_FRACTION)
        return cel_error("asInteger() is called on a quantity with a fraction", NULL);
    return cel_unknown("muster cannot tell whether Kubernetes takes a quantity for an integer",
                       NULL);
}

void cel_check_storage(struct cel_run *run)
{
    if (run->compared_wide && run->used_storage)
        cel_abandon(run, "muster cannot mix arithmetic with a comparison to a quantity such as "
                         "1.5Gi");
}
