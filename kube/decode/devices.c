#include "kube/decode/devices.h"

#include "base/atom.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"

#define ENTRY_KEY "resource.kubernetes.io/pod-claim-name"
#define EXTENDED_KEY "resource.kubernetes.io/extended-resource-claim"

static quantity amount_of(json_object *value)
{
    quantity amount = 0;

    return decode_quantity(value, &amount, NULL) ? amount : 0;
}

static void decode_amounts(json_object *map, struct named_amounts *amounts)
{
    JSON_EACH_KEY (each, map)
        VEC_PUSH(amounts, (struct named_amount){atom_get(each.key), amount_of(each.value)});
}

/* A name without a domain is in the driver's. */
static void split_name(const char *text, const char *driver, const char **domain, const char **name)
{
    const char *slash = strchr(text, '/');
    char *prefix = slash ? xstrndup(text, (size_t)(slash - text)) : NULL;

    *domain = atom_get(prefix ? prefix : driver);
    *name = atom_get(slash ? slash + 1 : text);
    free(prefix);
}

static struct fact decode_attribute(const char *name, json_object *value, const char *driver)
{
    struct fact fact = {.type = FACT_OTHER};

    split_name(name, driver, &fact.domain, &fact.name);
    if (json_at(value, "bool")) {
        fact.type = FACT_BOOL;
        fact.number = json_flag(value, "bool", false);
    } else if (json_at(value, "int")) {
        fact.type = FACT_INT;
        fact.number = json_int(value, "int", 0);
    } else if (json_text(value, "string")) {
        fact.type = FACT_STRING;
        fact.text = atom_get(json_text(value, "string"));
    } else if (json_text(value, "version")) {
        fact.type = FACT_VERSION;
        fact.text = atom_get(json_text(value, "version"));
    }
    return fact;
}

static void add_capacity(struct device *device, const char *name, json_object *from,
                         const char *driver)
{
    json_object *policy = json_map(from, "requestPolicy");
    struct fact fact = {.type = FACT_QUANTITY, .amount = amount_of(json_at(from, "value"))};
    struct capacity capacity = {
        atom_get(name),
        fact.amount,
        .policy = {.has_default = json_at(policy, "default") != NULL,
                   .fallback = amount_of(json_at(policy, "default")),
                   .min = amount_of(json_at(policy, "validRange.min")),
                   .max = amount_of(json_at(policy, "validRange.max")),
                   .step = amount_of(json_at(policy, "validRange.step"))},
    };

    JSON_EACH (each, json_array(policy, "validValues"))
        VEC_PUSH(&capacity.policy.values, amount_of(each.value));
    split_name(name, driver, &fact.domain, &fact.name);
    VEC_PUSH(&device->capacity_facts, fact);
    VEC_PUSH(&device->capacities, capacity);
}

/* False for an effect that only informs. */
static bool decode_device_taint(json_object *from, struct taint *taint)
{
    enum taint_effect effect = decode_taint_effect(from);

    if (effect != TAINT_NO_SCHEDULE && effect != TAINT_NO_EXECUTE)
        return false;
    *taint = (struct taint){decode_atom(from, "key"), decode_atom(from, "value"), effect};
    return true;
}

static void decode_reach(json_object *from, struct reach *reach)
{
    reach->node = decode_atom(from, "nodeName");
    decode_node_choice(json_map(from, "nodeSelector"), &reach->choice, NULL);
}

static void decode_device(json_object *from, const char *driver, struct device *device)
{
    struct taint taint;

    device->name = decode_atom(from, "name");
    device->allows_multiple = json_flag(from, "allowMultipleAllocations", false);
    device->binds_to_node = json_flag(from, "bindsToNode", false);
    decode_reach(from, &device->reach);
    JSON_EACH_KEY (each, json_map(from, "attributes"))
        VEC_PUSH(&device->attributes, decode_attribute(each.key, each.value, driver));
    JSON_EACH_KEY (each, json_map(from, "capacity"))
        add_capacity(device, each.key, each.value, driver);
    JSON_EACH (set, json_array(from, "consumesCounters")) {
        JSON_EACH_KEY (each, json_map(set.value, "counters")) {
            VEC_PUSH(&device->consumes,
                     (struct consumption){decode_atom(set.value, "counterSet"), atom_get(each.key),
                                          amount_of(json_at(each.value, "value")), NULL});
        }
    }
    JSON_EACH (each, json_array(from, "taints")) {
        if (decode_device_taint(each.value, &taint))
            VEC_PUSH(&device->taints, taint);
    }
}

struct slice *decode_slice(json_object *slice)
{
    json_object *spec = json_map(slice, "spec");
    struct slice *decoded = xcalloc(1, sizeof(*decoded));

    decoded->driver = atom_get(json_text_or_empty(spec, "driver"));
    decoded->pool_name = decode_atom(spec, "pool.name");
    decoded->generation = json_int(spec, "pool.generation", 0);
    decoded->pool_size = json_int(spec, "pool.resourceSliceCount", 0);
    decoded->selects_by_device = json_flag(spec, "perDeviceNodeSelection", false);
    decode_reach(spec, &decoded->reach);
    JSON_EACH (set, json_array(spec, "sharedCounters")) {
        JSON_EACH_KEY (each, json_map(set.value, "counters")) {
            VEC_PUSH(&decoded->counters,
                     (struct counter){decode_atom(set.value, "name"), atom_get(each.key),
                                      .total = amount_of(json_at(each.value, "value"))});
        }
    }
    JSON_EACH (each, json_array(spec, "devices")) {
        if (decoded->devices.len < SLICE_DEVICES_MAX && json_text(each.value, "name"))
            decode_device(each.value, decoded->driver, VEC_ADD(&decoded->devices));
    }
    return decoded;
}

/* One of a kind that muster does not know is an empty expression, and so beyond it. */
static void decode_selectors(json_object *from, struct device_selectors *selectors)
{
    JSON_EACH (each, json_array(from, "selectors"))
        device_selectors_add(selectors, json_text_or_empty(each.value, "cel.expression"));
}

struct device_class *decode_device_class(json_object *class)
{
    struct device_class *decoded = xcalloc(1, sizeof(*decoded));
    const char *serves = json_text(class, "spec.extendedResourceName");

    decode_selectors(json_map(class, "spec"), &decoded->selectors);
    decoded->serves = text_is_empty(serves) ? 0 : resource_id(serves);
    decoded->created_at = timestamp_parse(json_text(class, "metadata.creationTimestamp"), 0);
    return decoded;
}

struct taint_rule *decode_taint_rule(json_object *rule)
{
    json_object *from = json_map(rule, "spec.deviceSelector");
    struct taint_rule decoded = {0};

    if (!from || !decode_device_taint(json_map(rule, "spec.taint"), &decoded.taint))
        return NULL;
    decoded.driver = decode_atom(from, "driver");
    decoded.pool = decode_atom(from, "pool");
    decoded.device = decode_atom(from, "device");
    decoded.class = decode_atom(from, "deviceClassName");
    decode_selectors(from, &decoded.selectors);
    return xmemdup(&decoded, sizeof(decoded));
}

static void decode_request(json_object *from, const char *name, struct device_request *request)
{
    bool is_all = json_text_is(from, "allocationMode", "All");

    request->name = atom_get(name);
    request->class = decode_atom(from, "deviceClassName");
    request->count = is_all ? 0 : MAX(1, MIN(json_int(from, "count", 1), INT32_MAX));
    request->is_admin = json_flag(from, "adminAccess", false);
    decode_selectors(from, &request->selectors);
    JSON_EACH (each, json_array(from, "tolerations"))
        VEC_PUSH(&request->tolerations, decode_toleration(each.value));
    decode_amounts(json_map(from, "capacity.requests"), &request->capacities);
}

static void add_request(struct claim_spec *draft, json_object *from)
{
    const char *name = json_text_or_empty(from, "name");

    if (!json_len(json_array(from, "firstAvailable")))
        decode_request(json_map(from, "exactly"), name, VEC_ADD(&draft->requests));
    JSON_EACH (each, json_array(from, "firstAvailable")) {
        char *path = xasprintf("%s/%s", name, json_text_or_empty(each.value, "name"));

        decode_request(each.value, name, VEC_ADD(&draft->requests));
        VEC_LAST(&draft->requests).alternative = atom_get(path);
        free(path);
    }
}

static void decode_constraint(json_object *from, struct device_constraint *constraint)
{
    const char *distinct = json_text(from, "distinctAttribute");

    constraint->is_distinct = distinct != NULL;
    split_name(distinct ? distinct : json_text_or_empty(from, "matchAttribute"), "",
               &constraint->domain, &constraint->attribute);
    JSON_EACH (each, json_array(from, "requests"))
        VEC_PUSH(&constraint->requests, atom_get(json_text_or_empty(each.value, "")));
}

const struct claim_spec *decode_claim_spec(json_object *spec)
{
    struct claim_spec draft = {0};

    JSON_EACH (each, json_array(spec, "devices.requests"))
        add_request(&draft, each.value);
    JSON_EACH (each, json_array(spec, "devices.constraints"))
        decode_constraint(each.value, VEC_ADD(&draft.constraints));
    return claim_spec_intern(&draft);
}

static void add_pod(struct device_claim *claim, const char *uid)
{
    VEC_EACH (listed, &claim->pods) {
        if (text_equal(*listed, uid))
            return;
    }
    VEC_PUSH(&claim->pods, atom_get(uid));
}

static void decode_allocation(json_object *from, struct device_claim *claim)
{
    claim->is_allocated = true;
    decode_node_choice(json_map(from, "nodeSelector"), &claim->reach, NULL);
    JSON_EACH (each, json_array(from, "devices.results")) {
        struct allocated_device *result = VEC_ADD(&claim->results);

        result->driver = atom_get(json_text_or_empty(each.value, "driver"));
        result->pool = decode_atom(each.value, "pool");
        result->name = decode_atom(each.value, "device");
        result->is_admin = json_flag(each.value, "adminAccess", false);
        decode_amounts(json_map(each.value, "consumedCapacity"), &result->consumed);
        claim->awaits_binding |= json_len(json_array(each.value, "bindingConditions")) > 0;
    }
}

struct device_claim *decode_device_claim(json_object *claim)
{
    struct device_claim *decoded = xcalloc(1, sizeof(*decoded));
    json_object *owner = controller_ref(claim);

    decoded->spec = decode_claim_spec(json_map(claim, "spec"));
    if (json_text_is(owner, "kind", "Pod")) {
        add_pod(decoded, json_text_or_empty(owner, "uid"));
        decoded->entry = atom_get(annotation_of(claim, ENTRY_KEY));
        decoded->is_extended = annotation_of(claim, EXTENDED_KEY) != NULL;
    }
    JSON_EACH (each, json_array(claim, "status.reservedFor")) {
        if (json_text_is(each.value, "resource", "pods"))
            add_pod(decoded, json_text_or_empty(each.value, "uid"));
        else
            decoded->has_other_consumer = true;
    }
    if (json_map(claim, "status.allocation"))
        decode_allocation(json_map(claim, "status.allocation"), decoded);
    return decoded;
}
