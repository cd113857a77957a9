#include "api/last_run.h"

#include "base/atom.h"
#include "gpu/model.h"

void raise_to(struct resources *most, const struct resources *amounts)
{
    VEC_EACH (each, amounts) {
        if (each->amount > resources_get(most, each->id))
            resources_set(most, each->id, each->amount);
    }
}

static void keep_role(void *context, const struct role_view *view)
{
    struct past_run *run = context;

    if (run->roles.len > PAST_ROLES_MAX)
        return;

    struct past_role *role = past_role_named(run, view->name);

    /* Another controller's roles shrink as their pods succeed. */
    role->count = MAX(role->count, view->count);
    role->required = MAX(role->required, view->required);
    if (view->request->len)
        resources_copy(&role->request, view->request);
}

static void begin_run(struct past_run *run, const struct journal_entry *entry)
{
    atom_replace(&run->queue, entry->queue);
    run->queued_at = entry->queued_at;
    run->admitted_at = entry->admitted_at;
    run->request.len = 0;
    past_forget_roles(run);
}

static void keep_run(const struct sched *sched, const struct journal_entry *entry,
                     const struct gang_view *gang)
{
    struct past_run *run = &entry->past->run;

    if (run->admitted_at != entry->admitted_at || run->queue != entry->queue)
        begin_run(run, entry);
    /* Its pods give it its priority, and take that along as they end. */
    if (!run->request.len || entry->priority)
        run->priority = entry->priority;
    run->attempt = MAX(run->attempt, gang->attempt);
    raise_to(&run->request, &entry->request);
    raise_to(&run->most_used, &entry->most_used);
    sched_each_role(sched, entry->uid, keep_role, run);
    if (run->roles.len > PAST_ROLES_MAX)
        past_forget_roles(run);
}

static void add_pod(void *context, const struct seat_view *seat)
{
    struct past_run *run = context;

    if (!seat->pod_name || !seat->node || !seat->role || run->roles.len > PAST_ROLES_MAX)
        return;

    struct past_role *role = past_role_named(run, seat->role);

    role->required = ++role->count;
    resources_copy(&role->request, seat->request);
    resources_add(&run->request, seat->request);
}

/* For a job that ended before any of its run was stored, the pods that are left are all there is.
 */
static void rebuild_run(const struct sched *sched, const struct journal_entry *entry,
                        const struct gang_view *gang)
{
    struct past_run *run = &entry->past->run;

    begin_run(run, entry);
    run->priority = entry->priority;
    run->attempt = gang->attempt;
    sched_each_member(sched, entry->uid, add_pod, run);
    if (run->roles.len > PAST_ROLES_MAX)
        past_forget_roles(run);
    if (gpu_request(&run->request))
        resources_set(&run->request, RESOURCE_PHYSICAL_GPU, gpu_worth(NULL, &run->request));
    resources_copy(&run->most_used, entry->most_used.len ? &entry->most_used : &run->request);
}

const struct past_run *last_run_of(const struct journal_entry *entry)
{
    return entry_is_finished(entry) && entry->past->run.queue ? &entry->past->run : NULL;
}

void last_run_follow(const struct sched *sched, struct journal_entry *entry,
                     const struct gang_view *gang)
{
    raise_to(&entry->most_used, &entry->past->run.most_used);
    if (entry_is_admitted(entry) && entry->queue)
        keep_run(sched, entry, gang);
    else if (entry_is_finished(entry) && entry->admitted_at && entry->queue && !last_run_of(entry))
        rebuild_run(sched, entry, gang);

    const struct past_run *run = last_run_of(entry);

    if (!run)
        return;
    entry->priority = run->priority;
    entry->queued_at = run->queued_at;
    entry->admitted_at = run->admitted_at;
    resources_copy(&entry->most_used, &run->most_used);
    if (run->request.len)
        resources_copy(&entry->request, &run->request);
}
