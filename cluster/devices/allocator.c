/* allocator.c - a depth-first search over claims, their requests, and each request's devices. */
#include "cluster/devices/allocator.h"

/* Devices that one search may try. Hard constraints could otherwise take exponential time. */
#define STEPS_MAX 20000

struct search {
    const struct device_store *store;
    const struct node *node;
    enum device_tally tally;
    const struct allocation_task *end;
    const struct allocation_task *furthest;
    int64_t steps_left; /* 0 also after an error, which ends the search */
};

/* A device that the claim in hand has got. */
struct choice {
    const struct device_request *request;
    const struct device *device;
    const struct choice *earlier;
    size_t count; /* with the earlier ones */
};

/* Where the search is. The next device to try is `device` of the node's slice `slice`. */
struct cursor {
    const struct allocation_task *task;
    const struct device_request *request;
    const struct device_class *class;
    int64_t missing;
    size_t slice;
    size_t device;
    const struct choice *chosen;
};

static bool begin_request(struct search *search, struct cursor at);

static quantity round_up(const struct capacity_policy *policy, quantity asked)
{
    VEC_EACH (value, &policy->values) {
        if (*value >= asked)
            return *value;
    }
    if (policy->values.len)
        return -1;
    asked = MAX(asked, policy->min);
    if (policy->step > 0)
        asked =
            policy->min + (asked - policy->min + policy->step - 1) / policy->step * policy->step;
    return policy->max && asked > policy->max ? -1 : asked;
}

/* Negative if the policy allows no such amount. */
static quantity amount_taken(const struct capacity *capacity, const struct device_request *request)
{
    const struct named_amount *asked = named_amounts_find(&request->capacities, capacity->name);

    if (asked)
        return round_up(&capacity->policy, asked->amount);
    return capacity->policy.has_default ? capacity->policy.fallback : capacity->total;
}

static bool has_capacity(const struct device *device, const struct device_request *request,
                         enum device_tally tally)
{
    size_t named = 0;

    if (!request->capacities.len && !device->allows_multiple)
        return true;
    VEC_EACH (capacity, &device->capacities) {
        quantity taken = amount_taken(capacity, request);

        if (taken < 0 || capacity->used[tally] + taken > capacity->total)
            return false;
        named += named_amounts_find(&request->capacities, capacity->name) != NULL;
    }
    return named == request->capacities.len;
}

static bool rule_covers(const struct device_store *store, const struct taint_rule *rule,
                        const struct device *device)
{
    static const struct device_selectors none;
    struct slice *slice = device->slice;
    const struct device_class *class = strmap_get(&store->classes, rule->class);

    if ((rule->driver && rule->driver != slice->driver) ||
        (rule->pool && rule->pool != slice->pool_name) ||
        (rule->device && rule->device != device->name) || (rule->class && !class))
        return false;

    const struct matches matches =
        slice_match(slice, class ? &class->selectors : &none, &rule->selectors);

    return device_is_in(matches.chosen & ~matches.unsure, device);
}

static bool is_tolerated(const struct device_store *store, const struct device *device,
                         const struct device_request *request)
{
    const struct toleration *tolerations = request->tolerations.items;

    VEC_EACH (taint, &device->taints) {
        if (!tolerations_cover(tolerations, request->tolerations.len, taint))
            return false;
    }
    if (!store->taint_rules.entries)
        return true;
    STRMAP_EACH (each, &store->taint_rules) {
        const struct taint_rule *rule = each.value;

        if (rule_covers(store, rule, device) &&
            !tolerations_cover(tolerations, request->tolerations.len, &rule->taint))
            return false;
    }
    return true;
}

bool device_is_tainted(const struct device_store *store, const struct device *device)
{
    static const struct device_request intolerant;

    return !is_tolerated(store, device, &intolerant);
}

static bool constraint_covers(const struct device_constraint *constraint,
                              const struct device_request *request)
{
    VEC_EACH (name, &constraint->requests) {
        if (*name == request->name || *name == request->alternative)
            return true;
    }
    return !constraint->requests.len;
}

static bool keeps_constraint(const struct device_constraint *constraint, const struct cursor *at,
                             const struct device *device)
{
    const struct fact *own = device_attribute(device, constraint->domain, constraint->attribute);

    for (const struct choice *other = at->chosen; own && other; other = other->earlier) {
        if (!constraint_covers(constraint, other->request))
            continue;

        const struct fact *fact =
            device_attribute(other->device, constraint->domain, constraint->attribute);
        bool is_equal =
            fact->type == own->type && fact->text == own->text && fact->number == own->number;

        if (is_equal == constraint->is_distinct)
            return false;
    }
    return own != NULL;
}

static bool keeps_constraints(const struct cursor *at, const struct device *device)
{
    VEC_EACH (constraint, &at->task->spec->constraints) {
        if (constraint_covers(constraint, at->request) && !keeps_constraint(constraint, at, device))
            return false;
    }
    return true;
}

static bool is_in_use(const struct search *search, const struct cursor *at,
                      const struct device *device)
{
    if (device->allows_multiple)
        return false;
    if (!at->request->is_admin)
        return device->users[search->tally] > 0;
    for (const struct choice *other = at->chosen; other; other = other->earlier) {
        if (other->device == device)
            return true;
    }
    return false;
}

/* Whether the request could mean the device, whoever has it. */
static bool is_meant(const struct search *search, const struct cursor *at,
                     const struct matches *matches, const struct device *device)
{
    return device_is_in(matches->chosen, device) &&
           (device->slice->reach.node || device_reaches(device, &search->node->spec)) &&
           has_capacity(device, at->request, search->tally);
}

static struct grant make_grant(struct device *device, const struct device_request *request)
{
    struct grant grant = {device, device->slice->driver, request->is_admin, NULL};

    if (device->allows_multiple)
        grant.consumed = xcalloc(device->capacities.len + 1, sizeof(quantity));
    for (size_t i = 0; grant.consumed && i < device->capacities.len; i++)
        grant.consumed[i] = amount_taken(&device->capacities.items[i], request);
    return grant;
}

static bool fill_request(struct search *search, struct cursor at);

/* Takes the device at the cursor, and keeps it if all the rest can then be met. */
static bool try_device(struct search *search, struct cursor at, struct device *device)
{
    struct grants *grants = at.task->grants;
    size_t before = grants->len;
    const struct choice choice = {at.request, device, at.chosen,
                                  at.chosen ? at.chosen->count + 1 : 1};

    if (!is_tolerated(search->store, device, at.request) || !keeps_constraints(&at, device))
        return false;
    VEC_PUSH(grants, make_grant(device, at.request));
    grant_count(&VEC_LAST(grants), search->tally, 1);
    at.chosen = &choice;
    at.device++;
    at.missing--;
    if (!grant_is_overdrawn(&VEC_LAST(grants), search->tally) && fill_request(search, at))
        return true;
    grants_undo(grants, search->tally, before);
    return false;
}

/* Tries the devices of one slice, from the cursor on. */
static bool try_slice(struct search *search, struct cursor at)
{
    struct slice *slice = search->node->stock.slices.items[at.slice];
    const struct matches matches = slice_match(slice, &at.class->selectors, &at.request->selectors);

    if (!matches.chosen && !matches.failed)
        return false;
    for (; at.device < slice->devices.len && search->steps_left > 0; at.device++) {
        struct device *device = &slice->devices.items[at.device];

        if (is_in_use(search, &at, device))
            continue;
        if (device_is_in(matches.failed, device)) {
            search->steps_left = 0;
        } else if (is_meant(search, &at, &matches, device)) {
            search->steps_left--;
            if (try_device(search, at, device))
                return true;
        }
    }
    return false;
}

/* How many devices from the cursor on the request could mean, and of those how many are in use. A
 * selector that fails, or an incomplete pool, leaves `All` with none. */
static int64_t count_meant(const struct search *search, const struct cursor *at, int64_t *in_use)
{
    int64_t count = 0;

    VEC_EACH (slice, &search->node->stock.slices) {
        const struct matches matches =
            slice_match(*slice, &at->class->selectors, &at->request->selectors);

        if (!at->request->count && (matches.failed || !(*slice)->pool->is_complete))
            return 0;
        for (size_t i = 0; matches.chosen && i < (*slice)->devices.len; i++) {
            const struct device *device = &(*slice)->devices.items[i];

            if (is_meant(search, at, &matches, device)) {
                count++;
                *in_use += is_in_use(search, at, device);
            }
        }
    }
    return count;
}

static bool fill_request(struct search *search, struct cursor at)
{
    if (!at.missing) {
        at.request = request_end(at.task->spec, at.request);
        return begin_request(search, at);
    }
    for (; at.slice < search->node->stock.slices.len; at.slice++, at.device = 0) {
        if (try_slice(search, at))
            return true;
    }
    return false;
}

static bool try_alternative(struct search *search, struct cursor at)
{
    int64_t in_use = 0;

    at.class = strmap_get(&search->store->classes, at.request->class);
    at.slice = at.device = 0;
    at.missing = at.request->count;
    if (!at.class) {
        search->steps_left = 0;
        return false;
    }
    /* Counting first spares a search through every subset of too few devices. */
    if (at.missing != 1) {
        int64_t meant = count_meant(search, &at, &in_use);

        at.missing = at.missing ? at.missing : meant;
        if (!at.missing || meant - in_use < at.missing)
            return false;
    }
    return at.missing + (int64_t)(at.chosen ? at.chosen->count : 0) <= CLAIM_DEVICES_MAX &&
           fill_request(search, at);
}

static bool begin_request(struct search *search, struct cursor at)
{
    const struct claim_spec *spec = at.task->spec;

    while (!spec->requests.len || at.request == spec->requests.items + spec->requests.len) {
        if (++at.task == search->end)
            return true;
        spec = at.task->spec;
        at.request = spec->requests.items;
        at.chosen = NULL;
    }
    search->furthest = MAX(search->furthest, at.task);
    for (const struct device_request *end = request_end(spec, at.request); at.request < end;
         at.request++) {
        if (search->steps_left > 0 && try_alternative(search, at))
            return true;
    }
    return false;
}

const struct allocation_task *allocate(const struct device_store *store, const struct node *node,
                                       enum device_tally tally, const struct allocation_task *tasks,
                                       size_t count)
{
    struct search search = {store, node, tally, tasks + count, tasks, STEPS_MAX};

    if (!count ||
        begin_request(&search, (struct cursor){tasks, .request = tasks->spec->requests.items}))
        return NULL;
    return search.furthest;
}
