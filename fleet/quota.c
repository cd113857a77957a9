#include "fleet/quota.h"

#include "base/log.h"
#include "base/text.h"
#include "fleet/prices.h"
#include "fleet/view.h"
#include "kube/decode/decode.h"

/* A ResourceClaim counts once, for as long as any job that names it is charged. */
struct shared_claim {
    const struct pod_shape *shape;
    int64_t users;
};

static struct resource_quotas *space_of(struct fleet *fleet, const char *namespace)
{
    struct resource_quotas *space = strmap_get(&fleet->quotas, namespace);

    if (!space) {
        space = xcalloc(1, sizeof(*space));
        strmap_put(&fleet->quotas, namespace, space);
    }
    return space;
}

static void space_destroy(void *space)
{
    resource_quotas_clear(space);
    free(space);
}

static void on_quota(void *context, json_object *object)
{
    struct quota_spec spec = {0};
    struct error err;

    if (!decode_quota(object, &spec, &err))
        log_warn("ResourceQuota %s/%s is read only in part: %s", spec.namespace, spec.name,
                 err.text);
    /* A charge has its claims among its requests. */
    VEC_EACH (entry, &spec.hard.objects) {
        if (resource_counts_claims(entry->id))
            resources_set(&spec.hard.requests, entry->id, entry->amount);
    }
    resource_quotas_put(space_of(context, spec.namespace), &spec);
}

static void on_quota_deleted(void *context, const struct object_ref *ref)
{
    resource_quotas_drop(space_of(context, ref->namespace), ref->name);
}

void hub_quotas_start(struct fleet *fleet)
{
    fleet->quota_watch =
        informer_create(fleet->hub, &(struct informer_spec){.path = "/api/v1/resourcequotas",
                                                            .changed = on_quota,
                                                            .deleted = on_quota_deleted,
                                                            .context = fleet});
}

void hub_quotas_stop(struct fleet *fleet)
{
    informer_destroy(fleet->quota_watch);
    strmap_clear(&fleet->quotas, space_destroy);
    strmap_clear(&fleet->shared_claims, NULL);
}

static void count_shared(struct fleet *fleet, struct resource_quotas *space,
                         const struct charge_item *item, int64_t sign)
{
    struct shared_claim *claim = strmap_get(&fleet->shared_claims, item->shared);

    if (!claim) {
        claim = xcalloc(1, sizeof(*claim));
        claim->shape = shape_hold(item->shape);
        strmap_put(&fleet->shared_claims, item->shared, claim);
        resource_quotas_count(space, claim->shape, PODS_UNSEEN, 1);
    }
    claim->users += sign;
    if (claim->users > 0)
        return;
    resource_quotas_count(space, claim->shape, PODS_UNSEEN, -1);
    shape_release(claim->shape);
    free(strmap_remove(&fleet->shared_claims, item->shared));
}

static void count(const struct hub_job *job, int64_t sign)
{
    VEC_EACH (item, &job->charge.items) {
        struct resource_quotas *space = space_of(job->fleet, job->spec.namespace);

        if (item->shared)
            count_shared(job->fleet, space, item, sign);
        else
            resource_quotas_count(space, item->shape, PODS_UNSEEN, sign * item->count);
    }
}

void quota_discharge(struct hub_job *job)
{
    count(job, -1);
    charge_clear(&job->charge);
}

static int32_t pods_in(const struct charge *charge)
{
    int64_t pods = 0;

    VEC_EACH (item, &charge->items)
        pods = MIN(pods + resources_get(&item->shape->request, RESOURCE_PODS), INT32_MAX);
    return (int32_t)pods;
}

void quota_charge(struct hub_job *job, const struct fleet_member *member)
{
    if (text_equal(job->charge.digest, job->digest) && !(member && job->charge.lacks_member))
        return;
    quota_discharge(job);
    charge_of_job(&job->charge, job, member);
    count(job, 1);
    if (json_len(job->charge.prices) > 0 && !json_object_equal(job->prices, job->charge.prices)) {
        json_free(job->prices);
        job->prices = json_copy(job->charge.prices);
        job->prices_unsaved = true;
    }
    if (job->spec.kind->part.kind && job->charge.items.len > 0)
        job->replicas = pods_in(&job->charge);
    /* A job that has been admitted needed its guest only for the price. */
    if (member && job->record.admitted && !job->charge.lacks_member)
        view_drop_guest(member->view, job->key);
}

static void explain(const struct quota_excess *excess, const char *namespace, bool is_unbounded,
                    struct error *why)
{
    struct buffer text = {0};

    resource_format(&text, excess->resource, excess->hard);
    buffer_puts(&text, ", with ");
    resource_format(&text, excess->resource, excess->used);
    buffer_puts(&text, " in use across the fleet, and the job ");
    if (is_unbounded) {
        buffer_puts(&text, "may scale without limit: set its maxReplicas or maxExecutors");
    } else {
        buffer_puts(&text, "needs ");
        resource_format(&text, excess->resource, excess->asked);
    }
    error_set(why, "The hub's ResourceQuota %s in namespace %s limits %s%s to %s.", excess->quota,
              namespace, resource_counts_claims(excess->resource) ? "" : excess->prefix,
              resource_name(excess->resource), buffer_text(&text));
    buffer_clear(&text);
}

static bool has_room(const struct fleet *fleet, const struct resource_quotas *space,
                     const struct charge *wanted, struct quota_excess *excess)
{
    VEC(struct plan_role) roles = {0};

    VEC_EACH (item, &wanted->items) {
        if (!item->shared || !strmap_get(&fleet->shared_claims, item->shared))
            VEC_PUSH(&roles,
                     (struct plan_role){.shape = item->shape, .count = (uint32_t)item->count});
    }

    const struct plan_request pods = {.roles = roles.items, .role_count = roles.len};
    bool allowed = resource_quotas_allow(space, QUOTA_IN_USE, &pods, NULL, excess);

    VEC_CLEAR(&roles);
    return allowed;
}

bool quota_allows(struct hub_job *job, const struct fleet_member *member, bool may_shrink,
                  struct error *why)
{
    const struct resource_quotas *space = strmap_get(&job->fleet->quotas, job->spec.namespace);
    struct quota_excess excess;
    struct charge wanted;

    if (!space || space->quotas.len == 0)
        return true;
    charge_of_job(&wanted, job, member);
    count(job, -1);

    bool allowed = (may_shrink && !charge_grows(&job->charge, &wanted)) ||
                   has_room(job->fleet, space, &wanted, &excess);

    count(job, 1);
    if (!allowed)
        explain(&excess, job->spec.namespace, wanted.is_unbounded, why);
    charge_clear(&wanted);
    return allowed;
}
