#include "fleet/quota.h"

#include "base/log.h"
#include "base/text.h"
#include "kinds/kubeflow/build.h"
#include "kube/decode/decode.h"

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
}

/* What the latest version asks for: nothing while it is suspended. Clear the result. */
static void charge_of_job(struct charge *charge, const struct hub_job *job)
{
    const struct job_spec *spec = &job->spec;

    *charge = (struct charge){0};
    SET_FIELD(charge->digest, job->digest);
    if (!job->manifest || spec->policy.suspend)
        return;

    struct job_build build = job_build_open(spec, &default_build_options);

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        json_object *probe = spec->roles[role].count > 0 ? job_build_probe(&build, role) : NULL;
        struct pod_shape draft = {0};

        /* No member takes a template that cannot be read. */
        if (probe && decode_pod_footprint(probe, spec->namespace, &draft, NULL)) {
            charge->shapes[role] = shape_intern(&draft);
            charge->counts[role] = spec->roles[role].count;
        }
        shape_draft_clear(&draft);
        json_free(probe);
    }
    job_build_close(&build);
}

static void charge_clear(struct charge *charge)
{
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        shape_release(charge->shapes[role]);
    *charge = (struct charge){0};
}

static void count(const struct hub_job *job, int64_t sign)
{
    const struct charge *charge = &job->charge;

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (charge->shapes[role])
            resource_quotas_count(space_of(job->fleet, job->spec.namespace), charge->shapes[role],
                                  PODS_UNSEEN, sign * charge->counts[role]);
    }
}

void quota_discharge(struct hub_job *job)
{
    count(job, -1);
    charge_clear(&job->charge);
}

void quota_charge(struct hub_job *job)
{
    if (text_equal(job->charge.digest, job->digest))
        return;
    quota_discharge(job);
    charge_of_job(&job->charge, job);
    count(job, 1);
}

static bool grows(const struct charge *from, const struct charge *to)
{
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (to->counts[role] > from->counts[role] ||
            (to->counts[role] > 0 && to->shapes[role] != from->shapes[role]))
            return true;
    }
    return false;
}

static void explain(const struct quota_excess *excess, const char *namespace, struct error *why)
{
    struct buffer text = {0};

    resource_format(&text, excess->resource, excess->hard);
    buffer_puts(&text, ", with ");
    resource_format(&text, excess->resource, excess->used);
    buffer_puts(&text, " in use across the fleet, and the job needs ");
    resource_format(&text, excess->resource, excess->asked);
    error_set(why, "The hub's ResourceQuota %s in namespace %s limits %s%s to %s.", excess->quota,
              namespace, excess->prefix, resource_name(excess->resource), buffer_text(&text));
    buffer_clear(&text);
}

bool quota_allows(struct hub_job *job, bool may_shrink, struct error *why)
{
    const struct resource_quotas *space = strmap_get(&job->fleet->quotas, job->spec.namespace);
    struct plan_role roles[JOB_MAX_ROLES] = {0};
    struct quota_excess excess;
    struct charge wanted;

    if (!space || space->quotas.len == 0)
        return true;
    charge_of_job(&wanted, job);
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        roles[role] = (struct plan_role){.shape = wanted.shapes[role],
                                         .count = (uint32_t)wanted.counts[role]};
    count(job, -1);

    bool allowed =
        (may_shrink && !grows(&job->charge, &wanted)) ||
        resource_quotas_allow(space, QUOTA_IN_USE,
                              &(struct plan_request){.roles = roles, .role_count = JOB_MAX_ROLES},
                              NULL, &excess);

    count(job, 1);
    if (!allowed)
        explain(&excess, job->spec.namespace, why);
    charge_clear(&wanted);
    return allowed;
}
