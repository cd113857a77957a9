#include "cluster/devices/slice.h"

#include "base/atom.h"

/* Selectors whose answers a slice keeps. Any more share their places. */
#define REMEMBERED_MAX 256

static void reach_clear(struct reach *reach)
{
    atom_release(reach->node);
    node_choice_clear(&reach->choice);
}

static void device_clear(struct device *device)
{
    atom_release(device->name);
    VEC_EACH (fact, &device->attributes)
        ATOMS_RELEASE(fact->domain, fact->name, fact->text);
    VEC_CLEAR(&device->attributes);
    VEC_EACH (fact, &device->capacity_facts)
        ATOMS_RELEASE(fact->domain, fact->name);
    VEC_CLEAR(&device->capacity_facts);
    VEC_EACH (capacity, &device->capacities) {
        atom_release(capacity->name);
        VEC_CLEAR(&capacity->policy.values);
    }
    VEC_CLEAR(&device->capacities);
    VEC_EACH (consumption, &device->consumes)
        ATOMS_RELEASE(consumption->set, consumption->name);
    VEC_CLEAR(&device->consumes);
    VEC_EACH (taint, &device->taints)
        ATOMS_RELEASE(taint->key, taint->value);
    VEC_CLEAR(&device->taints);
    reach_clear(&device->reach);
}

void slice_destroy(struct slice *slice)
{
    if (!slice)
        return;
    ATOMS_RELEASE(slice->driver, slice->pool_name);
    reach_clear(&slice->reach);
    VEC_EACH (counter, &slice->counters)
        ATOMS_RELEASE(counter->set, counter->name);
    VEC_CLEAR(&slice->counters);
    VEC_EACH (device, &slice->devices)
        device_clear(device);
    VEC_CLEAR(&slice->devices);
    VEC_CLEAR(&slice->remembered);
    free(slice);
}

static bool reach_has(const struct reach *reach, const struct node_spec *node)
{
    return reach->node ? reach->node == node->name : node_choice_matches(&reach->choice, node);
}

bool device_reaches(const struct device *device, const struct node_spec *node)
{
    return reach_has(device->slice->selects_by_device ? &device->reach : &device->slice->reach,
                     node);
}

bool slice_reaches(const struct slice *slice, const struct node_spec *node)
{
    if (!slice->selects_by_device)
        return reach_has(&slice->reach, node);
    VEC_EACH (device, &slice->devices) {
        if (reach_has(&device->reach, node))
            return true;
    }
    return false;
}

bool devices_overlap(const struct device *a, const struct device *b)
{
    VEC_EACH (first, &a->consumes) {
        VEC_EACH (second, &b->consumes) {
            if (first->counter && first->counter == second->counter)
                return true;
        }
    }
    return a == b;
}

const struct fact *device_attribute(const struct device *device, const char *domain,
                                    const char *name)
{
    VEC_EACH (fact, &device->attributes) {
        if (fact->name == name && fact->domain == domain)
            return fact;
    }
    return NULL;
}

enum cel_verdict device_test(const struct device *device, const struct device_selector *selector,
                             struct error *why)
{
    const struct cel_device input = {
        device->slice->driver,  device->allows_multiple,      device->attributes.items,
        device->attributes.len, device->capacity_facts.items, device->capacity_facts.len,
    };

    return selector->program ? cel_test(selector->program, &input, why) : CEL_UNKNOWN;
}

static struct matches match_one(struct slice *slice, const struct device_selector *selector)
{
    struct matches matches = {0};
    device_mask bit = 1;
    size_t place = selector->slot % REMEMBERED_MAX;

    while (slice->remembered.len <= place)
        VEC_PUSH(&slice->remembered, (struct remembered_matches){0});
    if (slice->remembered.items[place].selector == selector->serial)
        return slice->remembered.items[place].matches;
    VEC_EACH (device, &slice->devices) {
        enum cel_verdict verdict = device_test(device, selector, NULL);

        matches.chosen |= verdict == CEL_TRUE || verdict == CEL_UNKNOWN ? bit : 0;
        matches.failed |= verdict == CEL_ERROR ? bit : 0;
        matches.unsure |= verdict == CEL_UNKNOWN ? bit : 0;
        bit <<= 1;
    }
    slice->remembered.items[place] = (struct remembered_matches){selector->serial, matches};
    return matches;
}

/* kube-scheduler stops at the first selector that says no, so a later one cannot fail there. */
static void narrow(struct matches *matches, struct slice *slice,
                   const struct device_selectors *selectors)
{
    for (size_t i = 0; i < selectors->len && matches->chosen; i++) {
        const struct matches next = match_one(slice, selectors->items[i]);

        matches->failed |= matches->chosen & ~matches->unsure & next.failed;
        matches->chosen &= next.chosen;
        matches->unsure = (matches->unsure | next.unsure) & matches->chosen;
    }
}

struct matches slice_match(struct slice *slice, const struct device_selectors *of_class,
                           const struct device_selectors *of_request)
{
    struct matches matches = {0};

    if (slice->devices.len)
        matches.chosen = ~(device_mask)0 >> (SLICE_DEVICES_MAX - slice->devices.len);
    narrow(&matches, slice, of_class);
    narrow(&matches, slice, of_request);
    return matches;
}

void grant_count(const struct grant *grant, enum device_tally tally, int sign)
{
    struct device *device = grant->device;

    if (!device || grant->is_admin)
        return;
    device->users[tally] += (uint32_t)sign;
    for (size_t i = 0; grant->consumed && i < device->capacities.len; i++)
        device->capacities.items[i].used[tally] += grant->consumed[i] * sign;
    /* A device draws on its counters once, however many share it. */
    if (device->users[tally] != (sign > 0))
        return;
    VEC_EACH (consumption, &device->consumes) {
        if (consumption->counter)
            consumption->counter->used[tally] += consumption->amount * sign;
    }
}

bool grant_is_overdrawn(const struct grant *grant, enum device_tally tally)
{
    const struct device *device = grant->device;

    if (!device || grant->is_admin)
        return false;
    VEC_EACH (consumption, &device->consumes) {
        const struct counter *counter = consumption->counter;

        if (!counter || counter->used[tally] > counter->total)
            return true;
    }
    if (!grant->consumed)
        return device->users[tally] > 1;
    VEC_EACH (capacity, &device->capacities) {
        if (capacity->used[tally] > capacity->total)
            return true;
    }
    return false;
}

bool device_is_free(const struct device *device, enum device_tally tally)
{
    if (device->users[tally])
        return false;
    VEC_EACH (consumption, &device->consumes) {
        const struct counter *counter = consumption->counter;

        if (!counter || counter->used[tally] + consumption->amount > counter->total)
            return false;
    }
    return true;
}

void grants_undo(struct grants *grants, enum device_tally tally, size_t keep)
{
    while (grants->len > keep) {
        const struct grant grant = VEC_POP(grants);

        grant_count(&grant, tally, -1);
        free(grant.consumed);
    }
}
