/* resources.c - the process's table of resource names, and arithmetic on vectors of amounts. */
#include "base/resources.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/strmap.h"
#include "base/text.h"

/* A vector starts with room for a pod's request and the worth of its GPUs. Growing from one entry
 * would add 4% to the core's instructions. */
#define USUAL_ENTRIES 5

struct kind {
    const char *name;
    uint32_t id;
    int64_t scale; /* the amount of one whole unit */
    bool bytes;
    bool extended;
};

static struct strmap kinds_by_name;
static VEC(struct kind *) kinds;

static struct kind *add_kind(const char *name)
{
    struct kind *kind = xmalloc(sizeof(*kind));

    *kind = (struct kind){
        .name = strmap_put(&kinds_by_name, name, kind),
        .id = (uint32_t)kinds.len,
        .scale = 1,
        .bytes = text_equal(name, "memory") || text_ends_with(name, "storage") ||
                 text_starts_with(name, "hugepages-"),
        .extended = strchr(name, '/') != NULL,
    };
    if (text_equal(name, "cpu"))
        kind->scale = 1000;
    else if (text_equal(name, "muster/gpu") || text_starts_with(name, "muster/gpu."))
        kind->scale = GPU_WHOLE;
    VEC_PUSH(&kinds, kind);
    return kind;
}

static void add_fixed_kinds(void)
{
    static const char *const fixed[] = {"cpu", "memory", "pods", "nvidia.com/gpu", "muster/gpu"};

    while (kinds.len < ARRAY_LEN(fixed))
        add_kind(fixed[kinds.len]);
}

static const struct kind *kind_of(uint32_t id)
{
    add_fixed_kinds();
    return kinds.items[id];
}

uint32_t resource_id(const char *name)
{
    add_fixed_kinds();

    const struct kind *kind = strmap_get(&kinds_by_name, name);

    return (kind ? kind : add_kind(name))->id;
}

const char *resource_name(uint32_t id)
{
    return kind_of(id)->name;
}

bool resource_is_extended(uint32_t id)
{
    return kind_of(id)->extended;
}

int64_t resource_amount(uint32_t id, quantity value)
{
    quantity amount = (MAX(0, MIN(value, QUANTITY_MAX)) * kind_of(id)->scale + 999) / 1000;

    return (int64_t)MIN(amount, AMOUNT_MAX);
}

/* Appends amount / scale with up to three decimals. */
static void format_decimal(struct buffer *out, int64_t amount, int64_t scale)
{
    quantity thousandths = ((quantity)amount * 1000 + scale / 2) / scale;

    buffer_printf(out, "%" PRId64, (int64_t)(thousandths / 1000));
    if (thousandths % 1000 == 0)
        return;
    buffer_printf(out, ".%03d", (int)(thousandths % 1000));
    while (out->data[out->len - 1] == '0')
        buffer_truncate(out, out->len - 1);
}

static void format_bytes(struct buffer *out, int64_t amount)
{
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", "E"};
    bool is_decimal = amount % 1000000 == 0 && amount % (INT64_C(1) << 20) != 0;
    int64_t step = is_decimal ? 1000 : 1024;
    int64_t scale = 1;
    size_t power = 0;

    for (; amount / scale >= step; power++)
        scale *= step;
    format_decimal(out, amount, scale);
    buffer_puts(out, (is_decimal ? decimal : binary)[power]);
}

void resource_format(struct buffer *out, uint32_t id, int64_t amount)
{
    if (amount < 0) {
        buffer_puts(out, "-");
        amount = -MAX(amount, -INT64_MAX);
    }
    if (kind_of(id)->bytes)
        format_bytes(out, amount);
    else
        format_decimal(out, amount, kind_of(id)->scale);
}

static struct resource *add_entry(struct resources *set, uint32_t id)
{
    size_t i = set->len++;

    VEC_RESERVE(set, MAX(set->len, USUAL_ENTRIES));
    for (; i > 0 && set->items[i - 1].id > id; i--)
        set->items[i] = set->items[i - 1];
    set->items[i] = (struct resource){.id = id};
    return &set->items[i];
}

static inline int64_t *amount_slot(struct resources *set, uint32_t id)
{
    struct resource *entry = resources_find(set, id);

    return &(entry ? entry : add_entry(set, id))->amount;
}

void resources_set(struct resources *set, uint32_t id, int64_t amount)
{
    *amount_slot(set, id) = amount;
}

/* The vectors are read into locals, since the compiler must assume that each sum changes them. */
static inline void add_signed(struct resources *total, const struct resources *part, bool subtracts)
{
    const struct resources entries = *part;
    struct resources sums = *total;

    for (size_t i = 0; i < entries.len; i++) {
        struct resource entry = entries.items[i];
        struct resource *sum = resources_find(&sums, entry.id);

        if (!sum) {
            sum = add_entry(total, entry.id);
            sums = *total;
        }
        if (subtracts)
            (void)__builtin_sub_overflow(sum->amount, entry.amount, &sum->amount);
        else
            (void)__builtin_add_overflow(sum->amount, entry.amount, &sum->amount);
    }
}

void resources_add(struct resources *total, const struct resources *part)
{
    add_signed(total, part, false);
}

void resources_subtract(struct resources *total, const struct resources *part)
{
    add_signed(total, part, true);
}

void resources_add_times(struct resources *total, const struct resources *part, int64_t count)
{
    VEC_EACH (entry, part) {
        int64_t *sum = amount_slot(total, entry->id);

        *sum = (int64_t)MIN(*sum + (quantity)entry->amount * count, AMOUNT_MAX);
    }
}

const struct resource *resources_first_short(const struct resources *room,
                                             const struct resources *request)
{
    VEC_EACH (entry, request) {
        if (entry->amount > 0 && entry->amount > resources_get(room, entry->id))
            return entry;
    }
    return NULL;
}

const struct resource *resources_first_over(const struct resources *limit,
                                            const struct resources *used,
                                            const struct resources *request)
{
    VEC_EACH (entry, limit) {
        quantity asked = resources_get(request, entry->id);

        if (asked > 0 && asked + (used ? resources_get(used, entry->id) : 0) > entry->amount)
            return entry;
    }
    return NULL;
}

int64_t resources_copies(const struct resources *room, const struct resources *request,
                         int64_t most)
{
    VEC_EACH (entry, request) {
        if (entry->amount <= 0)
            continue;

        int64_t available = resources_get(room, entry->id);

        if (available < entry->amount)
            return 0;
        if (available < (quantity)entry->amount * most)
            most = available / entry->amount;
    }
    return most;
}

static bool same_where_first_has_entries(const struct resources *a, const struct resources *b)
{
    VEC_EACH (entry, a) {
        if (entry->amount != resources_get(b, entry->id))
            return false;
    }
    return true;
}

bool resources_equal(const struct resources *a, const struct resources *b)
{
    return same_where_first_has_entries(a, b) && same_where_first_has_entries(b, a);
}

void resources_copy(struct resources *to, const struct resources *from)
{
    to->len = from->len;
    if (from->len)
        memmove(VEC_RESERVE(to, from->len), from->items, from->len * sizeof(*from->items));
}

void resources_format(struct buffer *out, const struct resources *set)
{
    VEC_EACH (entry, set) {
        buffer_printf(out, "%s%s ", entry == set->items ? "" : ", ", resource_name(entry->id));
        resource_format(out, entry->id, entry->amount);
    }
}

void resources_clear(struct resources *set)
{
    VEC_CLEAR(set);
}
