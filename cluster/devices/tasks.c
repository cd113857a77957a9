#include "cluster/devices/tasks.h"

#include "cluster/devices/allocator.h"

/* Extended resources of one pod that classes may serve. */
#define SERVED_MAX 8

struct tasks {
    struct allocation_task list[TASKS_MAX + SERVED_MAX];
    size_t len;
    const char *lacking; /* a claim that is out of the question */
    bool floats;

    struct claim_spec served_specs[SERVED_MAX];
    struct device_request served[SERVED_MAX];
};

static void tasks_init(struct tasks *tasks)
{
    tasks->len = 0;
    tasks->lacking = NULL;
    tasks->floats = false;
}

static void add_task(struct tasks *tasks, const struct claim_spec *spec, struct grants *grants,
                     const char *source)
{
    tasks->floats = true;
    if (spec && tasks->len < TASKS_MAX)
        tasks->list[tasks->len++] = (struct allocation_task){spec, grants, source};
    else
        tasks->lacking = source;
}

/* With no `entry`, the one for the pod's extended resources. */
static bool has_allocated(const struct holder *holder, const char *entry)
{
    VEC_EACH (claim, &holder->claims) {
        if ((*claim)->is_allocated && (entry ? (*claim)->entry == entry : (*claim)->is_extended))
            return true;
    }
    return false;
}

static bool plan_reaches(const struct device_claim *claim, const struct node *node)
{
    VEC_EACH (grant, &claim->grants) {
        if (!device_reaches(grant->device, &node->spec) ||
            (grant->device->binds_to_node && claim->planner->booking->node != node))
            return false;
    }
    return true;
}

static bool is_in_hand(const struct tasks *tasks, const struct device_claim *claim)
{
    for (size_t i = 0; i < tasks->len; i++) {
        if (tasks->list[i].grants == &claim->grants)
            return true;
    }
    return false;
}

static void add_shared(struct tasks *tasks, struct device_claim *claim, const char *source,
                       const struct node *node)
{
    if (claim && claim->is_allocated) {
        if (!node_choice_matches(&claim->reach, &node->spec))
            tasks->lacking = source;
    } else if (claim && claim->planner) {
        tasks->floats = true;
        if (!plan_reaches(claim, node))
            tasks->lacking = source;
    } else if (!claim || !is_in_hand(tasks, claim)) {
        add_task(tasks, claim ? claim->spec : NULL, claim ? &claim->grants : NULL, source);
    }
}

static void add_served(struct tasks *tasks, struct holder *holder)
{
    size_t count = 0;

    VEC_EACH (offering, &holder->booking->node->stock.offerings) {
        int64_t units = shape_plain_units(holder->booking->shape, offering->resource);

        if (!offering->class || units <= 0 || count == SERVED_MAX)
            continue;
        if (has_allocated(holder, NULL))
            return;
        tasks->served[count] = (struct device_request){.class = offering->class, .count = units};
        tasks->served_specs[count] = (struct claim_spec){.requests = {&tasks->served[count], 1, 1}};
        add_task(tasks, &tasks->served_specs[count++], &holder->planned,
                 resource_name(offering->resource));
    }
}

static void list_tasks(struct tasks *tasks, const struct device_store *store, struct holder *holder)
{
    const struct pod_claims *claims = holder->booking->shape->claims;

    tasks_init(tasks);
    for (size_t i = 0; claims && i < claims->list.len; i++) {
        const struct pod_claim *claim = &claims->list.items[i];

        if (claim->shared)
            add_shared(tasks, strmap_get(&store->claims, claim->shared), claim->source,
                       holder->booking->node);
        else if (!has_allocated(holder, claim->entry))
            add_task(tasks, claim->spec, &holder->planned, claim->source);
    }
    add_served(tasks, holder);
}

static void set_lacking(struct device_store *store, struct holder *holder, const char *lacking)
{
    holder->booking->node->stock.unmet += (lacking != NULL) - (holder->unmet.list != NULL);
    holder->lacking = lacking;
    if (lacking)
        list_append(&store->unmet, &holder->unmet);
    else
        list_remove(&holder->unmet);
}

void holder_plan(struct device_store *store, struct holder *holder)
{
    struct tasks tasks;

    list_tasks(&tasks, store, holder);
    if (!tasks.lacking) {
        const struct allocation_task *failed =
            allocate(store, holder->booking->node, TALLY_LIVE, tasks.list, tasks.len);

        tasks.lacking = failed ? failed->source : NULL;
    }
    VEC_EACH (claim, &holder->claims) {
        if (!tasks.lacking && !(*claim)->is_allocated && !(*claim)->planner)
            (*claim)->planner = holder;
    }
    set_lacking(store, holder, tasks.lacking);
    if (tasks.floats)
        list_append(&store->floating, &holder->floating);
    else
        list_remove(&holder->floating);
    list_append(&store->changed, &holder->changed);
}

void holder_unplan(struct holder *holder)
{
    grants_undo(&holder->planned, TALLY_LIVE, 0);
    VEC_EACH (claim, &holder->claims) {
        if ((*claim)->planner != holder)
            continue;
        grants_undo(&(*claim)->grants, TALLY_LIVE, 0);
        (*claim)->planner = NULL;
    }
    set_lacking(NULL, holder, NULL);
}

static bool any_overdrawn(const struct grants *grants)
{
    VEC_EACH (grant, grants) {
        if (grant_is_overdrawn(grant, TALLY_LIVE))
            return true;
    }
    return false;
}

bool holder_is_displaced(const struct holder *holder)
{
    VEC_EACH (claim, &holder->claims) {
        if ((*claim)->planner == holder && any_overdrawn(&(*claim)->grants))
            return true;
    }
    return any_overdrawn(&holder->planned);
}

/* Partitions of one GPU compete without being the same device, so the whole slice counts. */
static bool could_mean(const struct device_store *store, const struct tasks *tasks,
                       const struct grants *grants)
{
    for (size_t i = 0; i < tasks->len; i++) {
        VEC_EACH (request, &tasks->list[i].spec->requests) {
            const struct device_class *class = strmap_get(&store->classes, request->class);

            VEC_EACH (grant, grants) {
                if (class &&
                    slice_match(grant->device->slice, &class->selectors, &request->selectors)
                        .chosen)
                    return true;
            }
        }
    }
    return false;
}

bool holder_competes(const struct device_store *store, const struct holder *holder,
                     struct holder *other)
{
    struct tasks tasks;

    list_tasks(&tasks, store, other);
    VEC_EACH (claim, &holder->claims) {
        if ((*claim)->planner == holder && could_mean(store, &tasks, &(*claim)->grants))
            return true;
    }
    return could_mean(store, &tasks, &holder->planned);
}

const char *claim_beyond_node(const struct cluster *cluster, const struct pod_shape *shape,
                              const struct node *node)
{
    struct grants grants = {0};
    struct tasks tasks;

    tasks_init(&tasks);
    VEC_EACH (claim, &shape->claims->list) {
        const struct device_claim *known = strmap_get(&cluster->devices.claims, claim->shared);
        bool is_met = known && known->is_allocated; /* even by a device that is now tainted */

        for (const struct pod_claim *other = shape->claims->list.items; other < claim; other++)
            is_met |= claim->shared && other->shared == claim->shared;
        if (!is_met)
            add_task(&tasks, claim->spec, &grants, claim->source);
    }
    if (tasks.lacking)
        return tasks.lacking;

    const struct allocation_task *failed =
        allocate(&cluster->devices, node, TALLY_EMPTY, tasks.list, tasks.len);

    grants_undo(&grants, TALLY_EMPTY, 0);
    VEC_CLEAR(&grants);
    return failed ? failed->source : NULL;
}
