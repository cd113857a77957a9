/* resource_quota.c - counts a namespace's pods by shape, and applies each quota's scopes only when
 * asked. */
#include "queue/resource_quota.h"

#include "base/atom.h"
#include "base/text.h"

struct shape_count {
    const struct pod_shape *shape;
    int64_t counts[POD_COUNT_KINDS];
    int64_t total;
};

static void amounts_clear(struct quota_amounts *amounts)
{
    resources_clear(&amounts->requests);
    resources_clear(&amounts->limits);
    resources_clear(&amounts->objects);
}

void quota_spec_clear(struct quota_spec *spec)
{
    atom_release(spec->namespace);
    atom_release(spec->name);
    amounts_clear(&spec->hard);
    amounts_clear(&spec->used);
    selector_clear(&spec->scopes);
    *spec = (struct quota_spec){0};
}

void resource_quotas_drop(struct resource_quotas *quotas, const char *name)
{
    for (size_t i = 0; i < quotas->quotas.len; i++) {
        if (text_equal(quotas->quotas.items[i].name, name)) {
            quota_spec_clear(&quotas->quotas.items[i]);
            VEC_REMOVE(&quotas->quotas, i);
            return;
        }
    }
}

void resource_quotas_put(struct resource_quotas *quotas, struct quota_spec *spec)
{
    size_t place = 0;

    resource_quotas_drop(quotas, spec->name);
    while (place < quotas->quotas.len && strcmp(quotas->quotas.items[place].name, spec->name) < 0)
        place++;
    VEC_INSERT(&quotas->quotas, place, *spec);
    *spec = (struct quota_spec){0};
}

void resource_quotas_count(struct resource_quotas *quotas, const struct pod_shape *shape,
                           enum pod_count kind, int64_t change)
{
    struct shape_count *pods = strmap_get(&quotas->by_shape, shape->key);

    if (!pods) {
        pods = xcalloc(1, sizeof(*pods));
        pods->shape = shape_hold(shape);
        strmap_put(&quotas->by_shape, shape->key, pods);
    }
    pods->counts[kind] += change;
    pods->total += change;
    if (!pods->total) {
        strmap_remove(&quotas->by_shape, shape->key);
        shape_release(pods->shape);
        free(pods);
    }
}

static bool in_scope(const struct quota_spec *quota, const struct pod_shape *shape)
{
    struct labels traits = {0};

    if (!quota->scopes.len)
        return true;
    labels_set(&traits, shape->has_deadline ? "Terminating" : "NotTerminating", "");
    labels_set(&traits, shape->best_effort ? "BestEffort" : "NotBestEffort", "");
    if (shape->crosses_namespaces)
        labels_set(&traits, "CrossNamespacePodAffinity", "");
    if (!text_is_empty(shape->priority_class))
        labels_set(&traits, "PriorityClass", shape->priority_class);

    bool matches = selector_matches(&quota->scopes, &traits);

    labels_clear(&traits);
    return matches;
}

static void add_pods(struct quota_amounts *total, const struct pod_shape *shape, int64_t count)
{
    resources_add_times(&total->requests, &shape->request, count);
    resources_add_times(&total->limits, &shape->limits, count);
    if (!shape->claims)
        return;
    VEC_EACH (entry, &shape->claims->units)
        resources_set(&total->requests, entry->id,
                      resources_get(&total->requests, entry->id) - entry->amount * count);
    resources_add_times(&total->objects, &shape->claims->objects, count);
}

bool resource_quotas_forbid_class(const struct resource_quotas *quotas,
                                  const struct pod_shape *shape, int64_t count,
                                  const char *priority_class)
{
    struct pod_shape with_class = *shape;
    struct quota_amounts asked = {0};
    bool forbids = false;

    with_class.priority_class = priority_class;
    add_pods(&asked, shape, count);
    VEC_EACH (quota, &quotas->quotas) {
        forbids |= in_scope(quota, &with_class) && !in_scope(quota, shape) &&
                   (resources_first_over(&quota->hard.requests, NULL, &asked.requests) ||
                    resources_first_over(&quota->hard.limits, NULL, &asked.limits));
    }
    amounts_clear(&asked);
    return forbids;
}

static void raise_to(struct resources *total, const struct resources *floor)
{
    VEC_EACH (entry, floor) {
        if (entry->amount > resources_get(total, entry->id))
            resources_set(total, entry->id, entry->amount);
    }
}

static void add_counted(struct quota_amounts *total, const struct resource_quotas *quotas,
                        const struct quota_spec *quota, enum pod_count kind)
{
    STRMAP_EACH (each, &quotas->by_shape) {
        const struct shape_count *pods = each.value;

        if (pods->counts[kind] && in_scope(quota, pods->shape))
            add_pods(total, pods->shape, pods->counts[kind]);
    }
}

static void count_taken(struct quota_amounts *taken, const struct resource_quotas *quotas,
                        const struct quota_spec *quota, enum quota_view view)
{
    add_counted(taken, quotas, quota, PODS_OF_OTHERS);
    if (view == QUOTA_WITHOUT_GANGS)
        return;
    add_counted(taken, quotas, quota, PODS_OF_GANGS);
    raise_to(&taken->requests, &quota->used.requests);
    raise_to(&taken->limits, &quota->used.limits);
    raise_to(&taken->objects, &quota->used.objects);

    add_counted(taken, quotas, quota, PODS_UNSEEN);
    resources_add_times(&taken->objects, &quotas->unseen_objects, 1);
    if (view == QUOTA_WITH_RESERVED)
        add_counted(taken, quotas, quota, PODS_RESERVED);
}

static bool stays_within(const struct resources *hard, const struct resources *taken,
                         const struct resources *asked, const char *prefix,
                         struct quota_excess *excess)
{
    const struct resource *over = resources_first_over(hard, taken, asked);

    if (!over)
        return true;
    excess->prefix = over->id == RESOURCE_PODS ? "" : prefix;
    excess->resource = over->id;
    excess->asked = resources_get(asked, over->id);
    excess->used = resources_get(taken, over->id);
    excess->hard = over->amount;
    return false;
}

static bool quota_allows(const struct resource_quotas *quotas, const struct quota_spec *quota,
                         enum quota_view view, const struct plan_request *pods,
                         const struct resources *objects, struct quota_excess *excess)
{
    struct quota_amounts asked = {0};
    struct quota_amounts taken = {0};

    for (size_t i = 0; i < pods->role_count; i++) {
        if (pods->roles[i].count && in_scope(quota, pods->roles[i].shape))
            add_pods(&asked, pods->roles[i].shape, pods->roles[i].count);
    }
    if (objects && !quota->scopes.len)
        resources_add_times(&asked.objects, objects, 1);
    count_taken(&taken, quotas, quota, view);

    bool allowed =
        stays_within(&quota->hard.requests, &taken.requests, &asked.requests, "requests.",
                     excess) &&
        stays_within(&quota->hard.limits, &taken.limits, &asked.limits, "limits.", excess) &&
        stays_within(&quota->hard.objects, &taken.objects, &asked.objects, "", excess);

    excess->quota = quota->name;
    amounts_clear(&asked);
    amounts_clear(&taken);
    return allowed;
}

bool resource_quotas_allow(const struct resource_quotas *quotas, enum quota_view view,
                           const struct plan_request *pods, const struct resources *objects,
                           struct quota_excess *excess)
{
    VEC_EACH (quota, &quotas->quotas) {
        if (!quota_allows(quotas, quota, view, pods, objects, excess))
            return false;
    }
    return true;
}

void resource_quotas_clear(struct resource_quotas *quotas)
{
    VEC_EACH (quota, &quotas->quotas)
        quota_spec_clear(quota);
    VEC_CLEAR(&quotas->quotas);
    resources_clear(&quotas->unseen_objects);
}
