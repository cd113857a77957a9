#include "fleet/charge.h"

#include "base/atom.h"
#include "base/text.h"
#include "fleet/prices.h"
#include "fleet/view.h"
#include "kinds/kubeflow/build.h"
#include "kube/decode/decode.h"
#include "workload/outline.h"

/* A charge that is being made. */
struct bill {
    struct charge *charge;
    const struct hub_job *job;
    const struct fleet_member *member;
};

static bool has_shared(const struct charge *charge, const char *key)
{
    VEC_EACH (item, &charge->items) {
        if (text_equal(item->shared, key))
            return true;
    }
    return false;
}

/* The claim falls in the quotas' scopes as `like` does, the first pod that names it. */
static void add_shared(const struct bill *bill, const struct pod_shape *like, const char *claim)
{
    const struct hub_job *job = bill->job;
    char *key = xasprintf("%s/%s/%s", job->spec.namespace, claim,
                          bill->member ? bill->member->name : job->record.member);

    if (has_shared(bill->charge, key)) {
        free(key);
        return;
    }

    struct pod_shape draft = {
        .namespace = atom_hold(like->namespace),
        .priority_class = atom_hold(like->priority_class),
        .best_effort = like->best_effort,
        .has_deadline = like->has_deadline,
        .crosses_namespaces = like->crosses_namespaces,
    };

    prices_add_shared(bill->charge->prices, claim, &draft);
    VEC_PUSH(&bill->charge->items, (struct charge_item){shape_intern(&draft), 1, key});
}

static void add_pods(const struct bill *bill, json_object *pod, int32_t count)
{
    struct charge *charge = bill->charge;
    const char *namespace = bill->job->spec.namespace;
    struct pod_shape draft = {0};

    /* No member takes a template that cannot be read. */
    if (!decode_pod_footprint(pod, namespace, &draft, NULL)) {
        shape_draft_clear(&draft);
        return;
    }
    if (charge->prices && bill->member)
        prices_learn(charge->prices, bill->member->view, pod, namespace);
    prices_add_own(charge->prices, pod, &draft);

    const struct pod_shape *shape = shape_intern(&draft);

    VEC_PUSH(&charge->items, (struct charge_item){shape, count, NULL});
    JSON_EACH (each, json_array(pod, "spec.resourceClaims")) {
        if (json_text(each.value, "resourceClaimName"))
            add_shared(bill, shape, json_text(each.value, "resourceClaimName"));
    }
}

static void add_roles(const struct bill *bill)
{
    const struct job_spec *spec = &bill->job->spec;
    struct job_build build = job_build_open(spec, &default_build_options);

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        json_object *probe = spec->roles[role].count > 0 ? job_build_probe(&build, role) : NULL;

        if (probe)
            add_pods(bill, probe, spec->roles[role].count);
        json_free(probe);
    }
    job_build_close(&build);
}

static void add_sets(const struct bill *bill)
{
    const struct hub_job *job = bill->job;
    json_object *manifest = json_parse(job->manifest, strlen(job->manifest), NULL);
    struct outline outline;

    outline_read(&outline, job->spec.kind, manifest, NULL);
    VEC_EACH (set, &outline.sets) {
        /* An autoscaler asks only its member, so all that it may add is counted beforehand. */
        int64_t count = MIN(MAX(set->width, set->ceiling), GANG_MEMBERS_MAX);

        bill->charge->is_unbounded |= set->ceiling >= INT32_MAX;
        if (count > 0)
            add_pods(bill, set->template, (int32_t)count);
    }
    outline_clear(&outline);
    json_free(manifest);
}

/* For a kind that holds no templates. */
static void add_foreseen(const struct bill *bill)
{
    struct charge *charge = bill->charge;
    const struct guest *guest = bill->member ? view_guest(bill->member->view, bill->job) : NULL;

    if (guest && proposal_awaits_shapes(guest->job))
        charge->lacks_member = true;
    else if (guest)
        prices_learn_gang(charge->prices, bill->member->view, proposal_gang(guest->job));
    JSON_EACH_KEY (each, charge->prices) {
        struct pod_shape draft = {0};

        if (!prices_read_pods(charge->prices, each.key, &draft))
            continue;
        draft.namespace = atom_hold(bill->job->spec.namespace);
        VEC_PUSH(&charge->items, (struct charge_item){shape_intern(&draft), 1, NULL});
    }
    JSON_EACH_KEY (each, charge->items.len > 0 ? charge->prices : NULL) {
        if (price_key_claim(each.key))
            add_shared(bill, charge->items.items[0].shape, price_key_claim(each.key));
    }
}

bool charge_needs_member(const struct hub_job *job)
{
    return job->spec.kind->part.kind || strstr(job->manifest, "\"resourceClaims\"") ||
           strstr(job->manifest, "deviceclass.resource.");
}

bool charge_awaits_member(const struct hub_job *job, const struct fleet_member *member)
{
    const struct guest *guest = job->spec.kind->part.kind ? view_guest(member->view, job) : NULL;

    return guest && proposal_awaits_shapes(guest->job);
}

void charge_of_job(struct charge *charge, const struct hub_job *job,
                   const struct fleet_member *member)
{
    *charge = (struct charge){0};
    SET_FIELD(charge->digest, job->digest);
    if (!job->manifest || job->spec.policy.suspend)
        return;
    if (charge_needs_member(job)) {
        charge->prices = json_object_new_object();
        charge->lacks_member = !member;
        prices_raise(charge->prices, job->prices);
    }
    if (job->spec.kind->recipe)
        add_roles(&(struct bill){charge, job, member});
    else if (job->spec.kind->part.kind)
        add_foreseen(&(struct bill){charge, job, member});
    else
        add_sets(&(struct bill){charge, job, member});
}

void charge_clear(struct charge *charge)
{
    VEC_EACH (item, &charge->items) {
        shape_release(item->shape);
        free(item->shared);
    }
    VEC_CLEAR(&charge->items);
    json_free(charge->prices);
    *charge = (struct charge){0};
}

static int64_t count_of(const struct charge *charge, const struct charge_item *like)
{
    int64_t count = 0;

    VEC_EACH (item, &charge->items) {
        if (item->shape == like->shape && text_equal(item->shared, like->shared))
            count += item->count;
    }
    return count;
}

bool charge_grows(const struct charge *from, const struct charge *to)
{
    VEC_EACH (item, &to->items) {
        if (count_of(to, item) > count_of(from, item))
            return true;
    }
    return false;
}
