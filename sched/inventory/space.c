/* space.c - applies the events about namespaces and ResourceQuotas, and wakes the gangs that they
 * could help. */
#include "sched/inventory/space.h"

#include "base/atom.h"
#include "base/text.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/preemption/budgets.h"

struct space *space_get(struct sched *sched, const char *name)
{
    struct space *space = strmap_get(&sched->spaces, name);

    if (!space) {
        space = xcalloc(1, sizeof(*space));
        space->name = strmap_put(&sched->spaces, name, space);
    }
    space->holds++;
    return space;
}

static void space_destroy(struct sched *sched, struct space *space)
{
    atom_release(space->parent_queue);
    namespace_quota_clear(&space->queue_limits);
    resource_quotas_clear(&space->quotas);
    budgets_clear(space);
    waitlist_clear(&space->eased);
    strmap_remove(&sched->spaces, space->name);
    free(space);
}

void space_release(struct sched *sched, struct space *space)
{
    if (space && --space->holds == 0 && !space->exists && !space->quotas.quotas.len &&
        !strmap_len(&space->budgets))
        space_destroy(sched, space);
}

void spaces_clear(struct sched *sched)
{
    STRMAP_EACH (each, &sched->spaces)
        space_destroy(sched, each.value);
}

static void ease(struct sched *sched, struct space *space)
{
    waitlist_tick(&sched->tree->wakeups, &space->eased);
    note_freed(sched);
}

void note_space_eased(struct sched *sched, struct space *space)
{
    if (space->quotas.quotas.len)
        ease(sched, space);
}

/* Returns whether it differed. Entries of 0 count, since these are limits. */
static bool update_limits(struct resources *limits, const struct resources *wanted)
{
    if (!wanted)
        wanted = &no_resources;
    if (limits->len == wanted->len && resources_equal(limits, wanted))
        return false;
    resources_copy(limits, wanted);
    return true;
}

static void place_gangs_again(struct sched *sched, const struct space *space)
{
    STRMAP_EACH (each, &sched->gangs) {
        struct gang *gang = each.value;

        if (gang->space == space) {
            gang->charge.needs_placing = true;
            gang_touch(sched, gang);
        }
    }
}

void sched_put_namespace(struct sched *sched, const struct namespace_spec *spec)
{
    struct space *space = space_get(sched, spec->name);
    struct namespace_quota *limits = &space->queue_limits;
    bool changed = !text_equal(space->parent_queue, spec->parent_queue) ||
                   limits->max_applications != (int64_t)spec->max_applications;

    changed |= update_limits(&limits->max, spec->max);
    changed |= update_limits(&limits->guaranteed, spec->guaranteed);
    limits->max_applications = (int64_t)spec->max_applications;
    atom_replace(&space->parent_queue, spec->parent_queue);
    space->exists = true;
    sched->preemption.possible |= limits->guaranteed.len > 0;
    if (changed && space->holds > 1) {
        sched->tree->epoch++;
        place_gangs_again(sched, space);
        sched->admission.reasons_stale = true;
        sched->fit_epoch++;
    }
    cluster_put_namespace(sched->cluster, spec->name, spec->labels);
    waitlist_tick(&sched->tree->wakeups, &sched->moved);
    space_release(sched, space);
}

void sched_drop_namespace(struct sched *sched, const char *name)
{
    struct space *space = space_get(sched, name);

    space->exists = false;
    cluster_put_namespace(sched->cluster, name, NULL);
    space_release(sched, space);
}

/* A quota may forbid the priority class that they name. */
static void touch_claimants(struct sched *sched, struct space *space)
{
    LIST_EACH (gang, &space->claimants, struct gang, links.claimant)
        gang_touch(sched, gang);
}

void sched_put_quota(struct sched *sched, struct quota_spec *spec)
{
    struct space *space = space_get(sched, spec->namespace);

    if (spec->scopes.len)
        touch_claimants(sched, space);
    resource_quotas_put(&space->quotas, spec);
    sched->admission.reasons_stale = true;
    ease(sched, space);
    space_release(sched, space);
}

void sched_drop_quota(struct sched *sched, const char *namespace, const char *name)
{
    struct space *space = space_get(sched, namespace);

    resource_quotas_drop(&space->quotas, name);
    touch_claimants(sched, space);
    ease(sched, space);
    space_release(sched, space);
}
