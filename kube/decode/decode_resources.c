/* decode_resources.c - a pod's effective requests and limits, summed exactly and rounded last. */
#include "gpu/resource.h"
#include "kube/decode/decode.h"

#include "base/error.h"
#include "base/text.h"

#define MAX_RESOURCE_NAMES 256

struct term {
    uint32_t id;
    quantity value;
};

struct sum {
    struct term *items;
    size_t len;
    size_t cap;
};

/* One walk over a pod's containers. */
struct tally {
    json_object *pod;
    bool limits;      /* else requests */
    struct sum total; /* of what runs to the end */
    struct sum peak;  /* during initialisation */
    quantity devices;
};

static struct term *find_term(const struct sum *sum, uint32_t id)
{
    VEC_EACH (term, sum) {
        if (term->id == id)
            return term;
    }
    return NULL;
}

static quantity *value_of(struct sum *sum, uint32_t id)
{
    struct term *term = find_term(sum, id);

    if (!term) {
        term = VEC_ADD(sum);
        term->id = id;
    }
    return &term->value;
}

static void add_all(struct sum *sum, const struct sum *part)
{
    VEC_EACH (term, part)
        *value_of(sum, term->id) += term->value;
}

static void raise_all(struct sum *sum, const struct sum *floor)
{
    VEC_EACH (term, floor) {
        quantity *value = value_of(sum, term->id);

        *value = MAX(*value, term->value);
    }
}

enum merge {
    KEEP_FIRST,
    KEEP_LARGEST,
};

static bool read_list(json_object *root, const char *path, enum merge merge, struct sum *sum,
                      struct error *err)
{
    JSON_EACH_KEY (each, json_at(root, path)) {
        if (sum->len >= MAX_RESOURCE_NAMES)
            return error_set(err, "%s: more than %d resources", path, MAX_RESOURCE_NAMES);

        uint32_t id = resource_id(each.key);
        struct term *known = find_term(sum, id);
        quantity value;

        if (!decode_quantity(each.value, &value, err))
            return error_wrap(err, "%s.%s", path, each.key);
        if (!known || (merge == KEEP_LARGEST && value > known->value))
            *value_of(sum, id) = value;
    }
    return true;
}

static bool resize_is_infeasible(json_object *pod)
{
    json_object *pending = json_find(json_at(pod, "status.conditions"), "type", "PodResizePending");

    return json_text_is(pending, "reason", "Infeasible") ||
           json_text_is(pod, "status.resize", "Infeasible");
}

/* `statuses` is NULL for a container that cannot be resized. */
static bool read_container(const struct tally *tally, json_object *container, json_object *statuses,
                           struct sum *sum, struct error *err)
{
    const char *path = tally->limits ? "resources.limits" : "resources.requests";
    json_object *status = json_find(statuses, "name", json_text_or_empty(container, "name"));
    bool resizable = json_map(status, "resources") != NULL;

    if (!(resizable && resize_is_infeasible(tally->pod)) &&
        (!read_list(container, path, KEEP_FIRST, sum, err) ||
         (!tally->limits && !read_list(container, "resources.limits", KEEP_FIRST, sum, err))))
        return false;
    return !resizable ||
           (read_list(status, path, KEEP_LARGEST, sum, err) &&
            (tally->limits || read_list(status, "allocatedResources", KEEP_LARGEST, sum, err)));
}

static bool count_container(struct tally *tally, json_object *container, bool init,
                            struct error *err)
{
    bool lasts = !init || json_text_is(container, "restartPolicy", "Always");
    const char *statuses = init ? "status.initContainerStatuses" : "status.containerStatuses";
    struct sum own = {0};
    bool ok =
        read_container(tally, container, lasts ? json_at(tally->pod, statuses) : NULL, &own, err);

    VEC_EACH (term, &own) {
        if (resource_is_gpu(term->id))
            tally->devices = MAX(tally->devices, term->value);
    }
    if (lasts) {
        add_all(&tally->total, &own);
    } else {
        add_all(&own, &tally->total);
        raise_all(&tally->peak, &own);
    }
    VEC_CLEAR(&own);
    return ok;
}

static bool count_containers(struct tally *tally, struct error *err)
{
    JSON_EACH (each, json_at(tally->pod, "spec.initContainers")) {
        if (!count_container(tally, each.value, true, err))
            return error_wrap(err, "spec.initContainers[%zu]", each.index);
    }
    JSON_EACH (each, json_at(tally->pod, "spec.containers")) {
        if (!count_container(tally, each.value, false, err))
            return error_wrap(err, "spec.containers[%zu]", each.index);
    }
    raise_all(&tally->total, &tally->peak);
    return true;
}

static bool apply_pod_level(struct tally *tally, struct error *err)
{
    const char *path = tally->limits ? "spec.resources.limits" : "spec.resources.requests";
    struct sum stated = {0};
    bool ok = read_list(tally->pod, path, KEEP_FIRST, &stated, err) &&
              read_list(tally->pod, "spec.resources.limits", KEEP_FIRST, &tally->total, err);

    VEC_EACH (term, &stated) {
        if (term->id == RESOURCE_CPU || term->id == RESOURCE_MEMORY ||
            text_starts_with(resource_name(term->id), "hugepages-"))
            *value_of(&tally->total, term->id) = term->value;
    }
    VEC_CLEAR(&stated);
    return ok;
}

static bool add_overhead(struct tally *tally, struct error *err)
{
    struct sum overhead = {0};
    bool ok = read_list(tally->pod, "spec.overhead", KEEP_FIRST, &overhead, err);

    VEC_EACH (term, &overhead) {
        quantity *value = value_of(&tally->total, term->id);

        /* What has no limit stays without one. */
        if (!tally->limits || *value > 0)
            *value += term->value;
    }
    VEC_CLEAR(&overhead);
    return ok;
}

static bool decode_total(json_object *pod, bool limits, struct pod_shape *draft, struct error *err)
{
    struct tally tally = {.pod = pod, .limits = limits};
    bool ok = count_containers(&tally, err) && apply_pod_level(&tally, err);

    if (*value_of(&tally.total, RESOURCE_CPU) > 0 || *value_of(&tally.total, RESOURCE_MEMORY) > 0)
        draft->best_effort = false;
    ok = ok && add_overhead(&tally, err);
    VEC_EACH (term, &tally.total) {
        if (term->value > 0)
            resources_set(limits ? &draft->limits : &draft->request, term->id,
                          resource_amount(term->id, term->value));
    }
    if (!limits)
        draft->container_devices = resource_amount(RESOURCE_GPU, tally.devices);
    VEC_CLEAR(&tally.total);
    VEC_CLEAR(&tally.peak);
    return ok;
}

bool decode_pod_resources(json_object *pod, struct pod_shape *draft, struct error *err)
{
    draft->best_effort = true;
    if (!decode_total(pod, false, draft, err) || !decode_total(pod, true, draft, err))
        return false;
    resources_set(&draft->request, RESOURCE_PODS, 1);
    return true;
}
