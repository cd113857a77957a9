#include "cluster/devices/forecast.h"

#include "base/atom.h"
#include "base/error.h"

#define QUOTA_CLASS_SUFFIX ".deviceclass.resource.k8s.io/devices"
#define QUOTA_CLAIMS "resourceclaims.resource.k8s.io"

struct forecast {
    const struct claim_spec *spec;
    struct resources units; /* offered GPUs that it takes on any node */
    int64_t least_worth;    /* of its other requests */
    int64_t units_worth;    /* the least that `units` is worth */
    int64_t most_worth;
    bool has_devices;
    bool is_local;
    bool is_unsure;
    const char *remark; /* an atom */
};

/* The devices that one request could get, by any of its alternatives. */
struct outlook {
    bool has_devices;
    uint32_t resource; /* 0 unless all of them are whole offered GPUs of this name */
    int64_t least_count;
    int64_t least_worth;
    int64_t most_worth;
};

static void remark(struct forecast *forecast, char *text)
{
    if (!forecast->remark)
        forecast->remark = atom_get(text);
    free(text);
}

static void remark_on_selectors(struct forecast *forecast, const struct device *device,
                                const struct device_selectors *selectors, bool has_failed)
{
    for (size_t i = 0; !forecast->remark && i < selectors->len; i++) {
        const struct device_selector *selector = selectors->items[i];
        struct error why = {0};
        enum cel_verdict verdict = device_test(device, selector, &why);

        if (has_failed && verdict == CEL_ERROR)
            remark(forecast, xasprintf("A selector fails on devices of %s, and kube-scheduler then "
                                       "allocates nothing: %s.",
                                       device->slice->driver, why.text));
        if (!has_failed && verdict == CEL_UNKNOWN)
            remark(forecast,
                   xasprintf("muster cannot evaluate a selector (%s), so it charges the "
                             "most that the claim could cost, and kube-scheduler decides.",
                             selector->problem ? selector->problem : why.text));
    }
}

static void note_device(struct outlook *outlook, const struct device_request *request,
                        const struct device *device)
{
    int64_t worth = request->is_admin ? 0 : device->twin.worth;
    bool is_whole = worth && device->is_offered && !device->allows_multiple;
    uint32_t resource = is_whole ? device->twin.resource : 0;
    int64_t count = MIN(MAX(request->count, 1), CLAIM_DEVICES_MAX);
    int64_t most =
        request->count ? count : (int64_t)MIN(device->slice->devices.len, CLAIM_DEVICES_MAX);
    int64_t least = count * (device->allows_multiple ? MIN(worth, 1) : worth);

    if (!outlook->has_devices)
        *outlook = (struct outlook){true, resource, count, least, 0};
    outlook->resource = resource == outlook->resource ? resource : 0;
    outlook->least_count = MIN(outlook->least_count, count);
    outlook->least_worth = MIN(outlook->least_worth, least);
    outlook->most_worth = MAX(outlook->most_worth, most * worth);
}

static void note_slice(struct forecast *forecast, struct outlook *outlook,
                       const struct device_class *class, const struct device_request *request,
                       struct slice *slice)
{
    const struct matches matches = slice_match(slice, &class->selectors, &request->selectors);

    forecast->is_unsure |= matches.unsure != 0;
    forecast->is_local &= !matches.chosen || slice->reach.node;
    for (size_t i = 0; (matches.chosen || matches.failed) && i < slice->devices.len; i++) {
        const struct device *device = &slice->devices.items[i];
        bool has_failed = device_is_in(matches.failed, device);

        if (has_failed || device_is_in(matches.unsure, device)) {
            remark_on_selectors(forecast, device, &class->selectors, has_failed);
            remark_on_selectors(forecast, device, &request->selectors, has_failed);
        }
        if (device_is_in(matches.chosen, device))
            note_device(outlook, request, device);
    }
}

static void note_alternative(struct forecast *forecast, struct outlook *outlook,
                             const struct device_store *store, const struct device_request *request)
{
    const struct device_class *class = strmap_get(&store->classes, request->class);

    if (!class) {
        remark(forecast, xasprintf("The DeviceClass %s does not exist.",
                                   request->class ? request->class : "of a request"));
        return;
    }
    STRMAP_EACH (each, &store->slices) {
        if (((struct slice *)each.value)->is_current)
            note_slice(forecast, outlook, class, request, each.value);
    }
}

static struct forecast *forecast_create(const struct device_store *store,
                                        const struct claim_spec *spec)
{
    struct forecast forecast = {claim_spec_hold(spec), .is_local = true};
    const struct device_request *request = spec->requests.items;

    for (size_t done = 0; done < spec->requests.len;) {
        struct outlook outlook = {0};

        for (const struct device_request *end = request_end(spec, request); request < end; done++)
            note_alternative(&forecast, &outlook, store, request++);
        if (outlook.resource)
            resources_set(&forecast.units, outlook.resource,
                          resources_get(&forecast.units, outlook.resource) + outlook.least_count);
        *(outlook.resource ? &forecast.units_worth : &forecast.least_worth) += outlook.least_worth;
        forecast.most_worth += outlook.most_worth;
        forecast.has_devices |= outlook.has_devices;
    }
    forecast.is_local &= forecast.has_devices;
    return xmemdup(&forecast, sizeof(forecast));
}

static void forecast_destroy(void *value)
{
    struct forecast *forecast = value;

    claim_spec_release(forecast->spec);
    resources_clear(&forecast->units);
    atom_release(forecast->remark);
    free(forecast);
}

static const struct forecast *forecast_get(struct forecasts *forecasts,
                                           const struct device_store *store,
                                           const struct claim_spec *spec)
{
    struct forecast *forecast = strmap_get(&forecasts->by_spec, spec->key);

    if (forecast)
        return forecast;
    STRMAP_EACH (each, &forecasts->by_spec) {
        if (((struct forecast *)each.value)->spec->holds == 1)
            forecast_destroy(strmap_remove(&forecasts->by_spec, each.key));
    }
    forecast = forecast_create(store, spec);
    strmap_put(&forecasts->by_spec, spec->key, forecast);
    return forecast;
}

static void count_one(struct resources *total, const char *name, int64_t amount)
{
    uint32_t id = resource_id(name);

    resources_set(total, id, resources_get(total, id) + amount);
}

/* A ResourceQuota counts the most that each request could take of each class. */
static void count_for_quotas(struct resources *total, const struct device_store *store,
                             const struct claim_spec *spec)
{
    const struct device_request *first = spec->requests.items;

    count_one(total, QUOTA_CLAIMS, 1);
    VEC_EACH (request, &spec->requests) {
        int64_t count = request->count ? MIN(request->count, INT32_MAX) : CLAIM_DEVICES_MAX;
        int64_t before = 0;

        first = request->name == first->name ? first : request;
        for (const struct device_request *other = first; other < request; other++) {
            if (other->class == request->class)
                before = MAX(before, other->count ? other->count : CLAIM_DEVICES_MAX);
        }
        /* Names of resources are kept for ever, so a user may not make them up. */
        if (count <= before || !strmap_get(&store->classes, request->class))
            continue;

        char *name = xasprintf("%s" QUOTA_CLASS_SUFFIX, request->class);

        count_one(total, name, count - before);
        free(name);
    }
}

void forecast_claims(struct forecasts *forecasts, const struct device_store *store,
                     struct pod_shape *draft)
{
    struct pod_claims *claims = draft->claims;
    bool is_unsure = false;

    VEC_EACH (claim, &claims->list) {
        if (!claim->spec)
            continue;

        const struct forecast *forecast = forecast_get(forecasts, store, claim->spec);

        /* Its first pod takes a shared claim's GPUs, so they are no part of any request. */
        if (!claim->shared) {
            resources_add(&claims->units, &forecast->units);
            count_for_quotas(&claims->objects, store, claim->spec);
        }
        claim->least_worth = forecast->least_worth + (claim->shared ? forecast->units_worth : 0);
        claim->is_local = forecast->is_local;
        claims->most_worth += forecast->most_worth;
        is_unsure |= forecast->is_unsure;
        if (!claims->remark)
            claims->remark = atom_hold(forecast->remark);
    }
    claims->may_be_gpus = claims->most_worth > 0;
    claims->most_worth = is_unsure ? claims->most_worth : 0;
    resources_add_times(&draft->request, &claims->units, 1);
}

static bool forecasts_agree(const struct forecast *a, const struct forecast *b)
{
    return resources_equal(&a->units, &b->units) && a->least_worth == b->least_worth &&
           a->units_worth == b->units_worth && a->most_worth == b->most_worth &&
           a->is_local == b->is_local && a->is_unsure == b->is_unsure && a->remark == b->remark;
}

bool forecasts_review(struct forecasts *forecasts, const struct device_store *store)
{
    bool any = false;

    STRMAP_EACH (each, &forecasts->by_spec) {
        struct forecast *old = each.value;
        struct forecast *new = forecast_create(store, old->spec);

        /* A driver that restarts takes its slices away for a while. */
        if (!forecasts_agree(old, new) && (new->has_devices || new->remark != old->remark)) {
            const struct forecast swapped = *old;

            *old = *new;
            *new = swapped;
            any = true;
        }
        forecast_destroy(new);
    }
    return any;
}

void forecasts_clear(struct forecasts *forecasts)
{
    strmap_clear(&forecasts->by_spec, forecast_destroy);
}
