#include "cluster/devices/claim_spec.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/key.h"
#include "base/strmap.h"

static struct strmap selectors_by_text;
static struct strmap specs;
static uint64_t last_serial;
static VEC(size_t) free_slots;

void device_selectors_add(struct device_selectors *selectors, const char *text)
{
    struct device_selector *selector = strmap_get(&selectors_by_text, text);
    struct error why;

    if (!selector) {
        selector = xcalloc(1, sizeof(*selector));
        selector->slot = free_slots.len ? VEC_POP(&free_slots) : strmap_len(&selectors_by_text);
        selector->text = strmap_put(&selectors_by_text, text, selector);
        selector->program = cel_compile(text, &why);
        selector->problem = selector->program ? NULL : xstrdup(why.text);
        selector->serial = ++last_serial;
    }
    selector->holds++;
    VEC_PUSH(selectors, selector);
}

void device_selectors_clear(struct device_selectors *selectors)
{
    VEC_EACH (each, selectors) {
        struct device_selector *selector = *each;

        if (--selector->holds)
            continue;
        strmap_remove(&selectors_by_text, selector->text);
        VEC_PUSH(&free_slots, selector->slot);
        cel_destroy(selector->program);
        free(selector->problem);
        free(selector);
    }
    VEC_CLEAR(selectors);
}

const struct named_amount *named_amounts_find(const struct named_amounts *list, const char *name)
{
    VEC_EACH (each, list) {
        if (each->name == name)
            return each;
    }
    return NULL;
}

void named_amounts_clear(struct named_amounts *list)
{
    VEC_EACH (each, list)
        atom_release(each->name);
    VEC_CLEAR(list);
}

static void write_request(struct buffer *key, const struct device_request *request)
{
    key_add_text(key, request->name);
    key_add_text(key, request->alternative);
    key_add_text(key, request->class);
    key_add_number(key, request->count * 2 + request->is_admin);
    key_add_number(key, (int64_t)request->selectors.len);
    VEC_EACH (selector, &request->selectors)
        key_add_number(key, (int64_t)(*selector)->serial);
    tolerations_write_key(key, request->tolerations.items, request->tolerations.len);
    key_add_number(key, (int64_t)request->capacities.len);
    VEC_EACH (capacity, &request->capacities) {
        key_add_text(key, capacity->name);
        key_add_number(key, (int64_t)(capacity->amount / 1000));
        key_add_number(key, (int64_t)(capacity->amount % 1000));
    }
}

static void write_spec(struct buffer *key, const struct claim_spec *spec)
{
    key_add_number(key, (int64_t)spec->requests.len);
    VEC_EACH (request, &spec->requests)
        write_request(key, request);
    VEC_EACH (constraint, &spec->constraints) {
        key_add_number(key, (int64_t)constraint->requests.len * 2 + constraint->is_distinct);
        VEC_EACH (name, &constraint->requests)
            key_add_text(key, *name);
        key_add_text(key, constraint->domain);
        key_add_text(key, constraint->attribute);
    }
}

static void spec_clear(struct claim_spec *spec)
{
    VEC_EACH (request, &spec->requests) {
        ATOMS_RELEASE(request->name, request->alternative, request->class);
        device_selectors_clear(&request->selectors);
        VEC_EACH (toleration, &request->tolerations)
            ATOMS_RELEASE(toleration->key, toleration->value);
        VEC_CLEAR(&request->tolerations);
        named_amounts_clear(&request->capacities);
    }
    VEC_CLEAR(&spec->requests);
    VEC_EACH (constraint, &spec->constraints) {
        atoms_release(constraint->requests.items, constraint->requests.len);
        VEC_CLEAR(&constraint->requests);
        ATOMS_RELEASE(constraint->domain, constraint->attribute);
    }
    VEC_CLEAR(&spec->constraints);
}

const struct claim_spec *claim_spec_intern(struct claim_spec *draft)
{
    struct buffer key = {0};

    write_spec(&key, draft);

    struct claim_spec *spec = strmap_get(&specs, key.data);

    if (spec) {
        spec_clear(draft);
    } else {
        spec = xmemdup(draft, sizeof(*draft));
        spec->key = strmap_put(&specs, key.data, spec);
    }
    *draft = (struct claim_spec){0};
    buffer_clear(&key);
    return claim_spec_hold(spec);
}

const struct claim_spec *claim_spec_hold(const struct claim_spec *spec)
{
    if (spec)
        ((struct claim_spec *)spec)->holds++;
    return spec;
}

void claim_spec_release(const struct claim_spec *spec)
{
    struct claim_spec *own = (struct claim_spec *)spec;

    if (!own || --own->holds)
        return;
    strmap_remove(&specs, own->key);
    spec_clear(own);
    free(own);
}

const struct device_request *request_end(const struct claim_spec *spec,
                                         const struct device_request *request)
{
    const struct device_request *end = request + 1;

    while (end < spec->requests.items + spec->requests.len && end->name == request->name)
        end++;
    return end;
}

void pod_claims_set_key(struct pod_claims *claims)
{
    struct buffer key = {0};

    key_add_resources(&key, &claims->units);
    key_add_number(&key, claims->most_worth);
    key_add_number(&key, claims->may_be_gpus);
    key_add_text(&key, claims->remark);
    VEC_EACH (claim, &claims->list) {
        key_add_text(&key, claim->entry);
        key_add_text(&key, claim->source);
        key_add_text(&key, claim->shared);
        key_add_pointer(&key, claim->spec);
        key_add_number(&key, claim->least_worth * 2 + claim->is_local);
    }
    atom_replace(&claims->key, key.data);
    buffer_clear(&key);
}

void pod_claims_destroy(struct pod_claims *claims)
{
    if (!claims)
        return;
    VEC_EACH (claim, &claims->list) {
        ATOMS_RELEASE(claim->entry, claim->source, claim->shared);
        claim_spec_release(claim->spec);
    }
    VEC_CLEAR(&claims->list);
    resources_clear(&claims->units);
    resources_clear(&claims->objects);
    ATOMS_RELEASE(claims->remark, claims->key);
    free(claims);
}
