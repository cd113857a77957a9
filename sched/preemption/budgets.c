#include "sched/preemption/budgets.h"

#include "sched/inventory/space.h"

struct budget {
    struct selector pods;
    int64_t allowed;
};

static void budget_destroy(void *value)
{
    struct budget *budget = value;

    if (budget)
        selector_clear(&budget->pods);
    free(budget);
}

void budgets_clear(struct space *space)
{
    strmap_clear(&space->budgets, budget_destroy);
}

void sched_put_budget(struct sched *sched, const char *namespace, const char *name,
                      struct selector *pods, int64_t allowed)
{
    struct space *space = space_get(sched, namespace);

    budget_destroy(strmap_remove(&space->budgets, name));
    strmap_put(&space->budgets, name,
               xmemdup(&(struct budget){*pods, allowed}, sizeof(struct budget)));
    *pods = (struct selector){0};
    space_release(sched, space);
}

void sched_drop_budget(struct sched *sched, const char *namespace, const char *name)
{
    struct space *space = space_get(sched, namespace);

    budget_destroy(strmap_remove(&space->budgets, name));
    space_release(sched, space);
}

static bool covers(const struct budget *budget, const struct pod *pod)
{
    return pod && pod_is_running(pod) && !pod->terminating &&
           selector_matches(&budget->pods, &pod->labels);
}

bool sched_pod_has_budget(const struct sched *sched, const char *uid)
{
    const struct pod *pod = strmap_get(&sched->pods, uid);

    if (!pod)
        return false;
    STRMAP_EACH (each, &pod->space->budgets) {
        if (covers(each.value, pod))
            return true;
    }
    return false;
}

static int64_t count_covered(const struct budget *budget, const struct departure *departure)
{
    int64_t count = 0;

    if (departure->member)
        return covers(budget, departure->member->pod);
    LIST_EACH (pod, &departure->gang->pods, struct pod, in_gang)
        count += covers(budget, pod);
    return count;
}

bool departure_breaks_budget(const struct departure *departure)
{
    STRMAP_EACH (each, &departure->gang->space->budgets) {
        const struct budget *budget = each.value;

        if (count_covered(budget, departure) > budget->allowed)
            return true;
    }
    return false;
}
