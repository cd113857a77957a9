#include "fleet/prices.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/text.h"
#include "fleet/view.h"
#include "gpu/resource.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "sched/view.h"

#define CLAIMS_COUNT "resourceclaims.resource.k8s.io"
#define CLASS_COUNT_SUFFIX ".deviceclass.resource.k8s.io/devices"

/* "pods/TRAITS/PRIORITY-CLASS", where TRAITS is one digit of the bits below. */
#define PODS_PREFIX "pods/"
#define LIMITS_PREFIX "limits."

enum {
    BEST_EFFORT = 1,
    HAS_DEADLINE = 2,
    CROSSES_NAMESPACES = 4,
};

/* Bounds on a list that a user has edited. */
#define PRICES_MAX 256
#define AMOUNTS_MAX 32
#define PRICE_MAX (INT64_C(1) << 56)

struct price_key {
    char text[288];
};

/* "template/one-gpu", "claim/shared", or with a `count` "class/gpu.nvidia.com/2". */
static struct price_key key_of(const char *sort, const char *name, int64_t count)
{
    struct price_key key;

    if (count)
        snprintf(key.text, sizeof(key.text), "%s/%s/%" PRId64, sort, name, count);
    else
        snprintf(key.text, sizeof(key.text), "%s/%s", sort, name);
    return key;
}

static struct price_key key_of_claim(const struct pod_claim *claim)
{
    if (!claim->entry)
        return key_of("class", claim->source, claim->spec->requests.items[0].count);
    return key_of(claim->shared ? "claim" : "template", claim->source, 0);
}

bool resource_counts_claims(uint32_t id)
{
    return text_equal(resource_name(id), CLAIMS_COUNT) ||
           text_ends_with(resource_name(id), CLASS_COUNT_SUFFIX);
}

static void raise_amount(struct resources *most, uint32_t id, int64_t amount)
{
    if (amount > resources_get(most, id))
        resources_set(most, id, amount);
}

/* Whether the request leaves others some of each of the device's capacities. */
static bool takes_a_share(const struct device_request *request, const struct device *device)
{
    VEC_EACH (capacity, &device->capacities) {
        const struct named_amount *asked = named_amounts_find(&request->capacities, capacity->name);

        if (asked ? asked->amount >= capacity->total
                  : !capacity->policy.has_default || capacity->policy.fallback >= capacity->total)
            return false;
    }
    return device->allows_multiple && device->capacities.len > 0;
}

/* Counts the node's GPUs that the request could get, under their device plugins' names. */
static void count_matches(struct resources *matched, const struct node *node,
                          const struct device_class *class, const struct device_request *request)
{
    VEC_EACH (slice, &node->stock.slices) {
        device_mask chosen = slice_match(*slice, &class->selectors, &request->selectors).chosen;

        VEC_EACH (device, &(*slice)->devices) {
            uint32_t id = device_is_in(chosen, device) ? device->twin.resource : 0;

            if (id == RESOURCE_GPU && takes_a_share(request, device))
                id = resource_id(GPU_NVIDIA_SHARED);
            if (id)
                resources_set(matched, id, resources_get(matched, id) + 1);
        }
    }
}

static void raise_to_alternative(struct resources *most, const struct cluster *cluster,
                                 const struct device_request *request)
{
    const struct device_class *class = strmap_get(&cluster->devices.classes, request->class);
    int64_t count = MIN(request->count, CLAIM_DEVICES_MAX);

    if (!class)
        return;

    char *name = xasprintf("%s" CLASS_COUNT_SUFFIX, request->class);

    /* As Kubernetes counts a request for all devices. */
    raise_amount(most, resource_id(name), count ? count : CLAIM_DEVICES_MAX);
    free(name);
    VEC_EACH (node, &cluster->nodes) {
        struct resources matched = {0};

        if (*node && !request->is_admin)
            count_matches(&matched, *node, class, request);
        VEC_EACH (entry, &matched)
            raise_amount(most, entry->id, count ? count : entry->amount);
        resources_clear(&matched);
    }
}

/* The caller frees it. */
static json_object *price_of(const struct claim_spec *spec, const struct cluster *cluster)
{
    const struct device_request *request = spec->requests.items;
    json_object *price = json_object_new_object();
    struct resources total = {0};

    resources_set(&total, resource_id(CLAIMS_COUNT), 1);
    for (size_t done = 0; done < spec->requests.len;) {
        struct resources most = {0};

        for (const struct device_request *end = request_end(spec, request); request < end; done++)
            raise_to_alternative(&most, cluster, request++);
        resources_add_times(&total, &most, 1);
        resources_clear(&most);
    }
    VEC_EACH (entry, &total)
        json_set_key(price, resource_name(entry->id), json_object_new_int64(entry->amount));
    resources_clear(&total);
    return price;
}

static void raise_price(json_object *prices, const char *key, json_object *other)
{
    if (!json_key(prices, key) && json_len(prices) < PRICES_MAX)
        json_set_key(prices, key, json_object_new_object());

    json_object *price = json_key(prices, key);

    JSON_EACH_KEY (each, price ? other : NULL) {
        int64_t amount = MIN(json_int(each.value, "", 0), PRICE_MAX);
        json_object *known = json_key(price, each.key);

        if (amount > json_int(known, "", 0) && (known || json_len(price) < AMOUNTS_MAX))
            json_set_key(price, each.key, json_object_new_int64(amount));
    }
}

void prices_raise(json_object *prices, json_object *other)
{
    JSON_EACH_KEY (each, other)
        raise_price(prices, each.key, each.value);
}

static void learn_claims(json_object *prices, const struct member_view *view,
                         const struct pod_shape *shape)
{
    const struct cluster *cluster = sched_cluster(driver_sched(view->link.driver));

    for (size_t i = 0; shape && shape->claims && i < shape->claims->list.len; i++) {
        const struct pod_claim *claim = &shape->claims->list.items[i];
        json_object *price = claim->spec ? price_of(claim->spec, cluster) : NULL;

        if (price)
            raise_price(prices, key_of_claim(claim).text, price);
        json_free(price);
    }
}

void prices_learn(json_object *prices, const struct member_view *view, json_object *pod,
                  const char *namespace)
{
    const struct pod_shape *shape = mirror_shape(view->link.mirror, pod, namespace, NULL);

    learn_claims(prices, view, shape);
    shape_release(shape);
}

static void add_price(struct resources *total, json_object *prices, struct price_key key)
{
    JSON_EACH_KEY (each, json_key(prices, key.text)) {
        uint32_t id = resource_id(each.key);

        resources_set(total, id,
                      MIN(resources_get(total, id) + json_int(each.value, "", 0), AMOUNT_MAX));
    }
}

/* A device plugin's resource has a limit equal to its request. */
static void add_to_draft(struct pod_shape *draft, struct resources *total)
{
    resources_add_times(&draft->request, total, 1);
    resources_add_times(&draft->limits, total, 1);
    resources_clear(total);
}

void prices_add_own(json_object *prices, json_object *pod, struct pod_shape *draft)
{
    struct resources total = {0};

    JSON_EACH (each, json_array(pod, "spec.resourceClaims")) {
        const char *template = json_text(each.value, "resourceClaimTemplateName");

        if (template)
            add_price(&total, prices, key_of("template", template, 0));
    }
    VEC_EACH (entry, &draft->request) {
        const char *name = resource_name(entry->id);

        if (text_starts_with(name, CLASS_RESOURCE_PREFIX))
            add_price(&total, prices,
                      key_of("class", name + strlen(CLASS_RESOURCE_PREFIX), entry->amount));
    }
    add_to_draft(draft, &total);
}

void prices_add_shared(json_object *prices, const char *claim, struct pod_shape *draft)
{
    struct resources total = {0};

    add_price(&total, prices, key_of("claim", claim, 0));
    add_to_draft(draft, &total);
}

static void add_amounts(json_object *sum, const char *prefix, const struct resources *each,
                        int64_t count)
{
    struct resources total = {0};

    resources_add_times(&total, each, count);
    VEC_EACH (entry, &total) {
        char *name = xasprintf("%s%s", prefix, resource_name(entry->id));
        int64_t amount = json_int(json_key(sum, name), "", 0) + entry->amount;

        json_set_key(sum, name, json_object_new_int64(MIN(amount, PRICE_MAX)));
        free(name);
    }
    resources_clear(&total);
}

static void add_role(json_object *sums, json_object *prices, const struct role_spec *role)
{
    const struct pod_shape *shape = role->shape;
    int traits = shape->best_effort * BEST_EFFORT + shape->has_deadline * HAS_DEADLINE +
                 shape->crosses_namespaces * CROSSES_NAMESPACES;
    char *key =
        xasprintf(PODS_PREFIX "%d/%s", traits, shape->priority_class ? shape->priority_class : "");
    struct pod_shape draft = {0};
    struct resources claimed = {0};

    VEC_EACH (entry, &shape->request)
        resources_set(&draft.request, entry->id, shape_plain_units(shape, entry->id));
    resources_copy(&draft.limits, &shape->limits);
    for (size_t i = 0; shape->claims && i < shape->claims->list.len; i++) {
        const struct pod_claim *claim = &shape->claims->list.items[i];

        if (claim->spec && !claim->shared)
            add_price(&claimed, prices, key_of_claim(claim));
    }
    add_to_draft(&draft, &claimed);
    if (!json_key(sums, key))
        json_set_key(sums, key, json_object_new_object());
    add_amounts(json_key(sums, key), "", &draft.request, role->count);
    add_amounts(json_key(sums, key), LIMITS_PREFIX, &draft.limits, role->count);
    shape_draft_clear(&draft);
    free(key);
}

void prices_learn_gang(json_object *prices, const struct member_view *view,
                       const struct gang_spec *gang)
{
    json_object *sums = json_object_new_object();

    for (size_t i = 0; i < gang->role_count; i++) {
        learn_claims(prices, view, gang->roles[i].shape);
        if (gang->roles[i].shape)
            add_role(sums, prices, &gang->roles[i]);
    }
    prices_raise(prices, sums);
    json_free(sums);
}

bool prices_read_pods(json_object *prices, const char *key, struct pod_shape *draft)
{
    const char *traits = text_starts_with(key, PODS_PREFIX) ? key + strlen(PODS_PREFIX) : "";

    if (traits[0] < '0' || traits[0] > '7' || traits[1] != '/')
        return false;
    draft->best_effort = (traits[0] - '0') & BEST_EFFORT;
    draft->has_deadline = (traits[0] - '0') & HAS_DEADLINE;
    draft->crosses_namespaces = (traits[0] - '0') & CROSSES_NAMESPACES;
    draft->priority_class = traits[2] ? atom_get(traits + 2) : NULL;
    JSON_EACH_KEY (each, json_key(prices, key)) {
        bool is_limit = text_starts_with(each.key, LIMITS_PREFIX);

        resources_set(is_limit ? &draft->limits : &draft->request,
                      resource_id(each.key + (is_limit ? strlen(LIMITS_PREFIX) : 0)),
                      json_int(each.value, "", 0));
    }
    return true;
}

const char *price_key_claim(const char *key)
{
    return text_starts_with(key, "claim/") ? key + strlen("claim/") : NULL;
}
