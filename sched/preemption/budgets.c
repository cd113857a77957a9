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

static struct budget_use *use_of(const struct disruptions *disruptions, const struct budget *budget)
{
    VEC_EACH (use, &disruptions->uses) {
        if (use->budget == budget)
            return use;
    }
    return NULL;
}

static bool would_take(const struct disruptions *disruptions, const struct budget *budget,
                       const struct pod *pod)
{
    return covers(budget, pod) && !strmap_get(&disruptions->pods, pod->uid);
}

static void add_pod(struct disruptions *disruptions, struct pod *pod)
{
    if (!pod || strmap_get(&disruptions->pods, pod->uid))
        return;
    STRMAP_EACH (each, &pod->space->budgets) {
        if (!covers(each.value, pod))
            continue;
        if (!use_of(disruptions, each.value))
            VEC_PUSH(&disruptions->uses, (struct budget_use){each.value, 0});
        use_of(disruptions, each.value)->pods++;
        strmap_put(&disruptions->pods, pod->uid, pod);
    }
}

void disruptions_init(struct disruptions *disruptions, const struct sched *sched)
{
    *disruptions = (struct disruptions){0};
    LIST_EACH (gang, &sched->lists.stopping, struct gang, links.stopping) {
        LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
            if (pod_is_stopping(pod))
                add_pod(disruptions, pod);
        }
    }
    LIST_EACH (gang, &sched->lists.deferred, struct gang, links.deferred) {
        LIST_EACH (pod, &gang->pods, struct pod, in_gang)
            add_pod(disruptions, pod);
    }
}

void disruptions_clear(struct disruptions *disruptions)
{
    strmap_clear(&disruptions->pods, NULL);
    VEC_CLEAR(&disruptions->uses);
}

static int64_t count_taken(const struct disruptions *disruptions, const struct budget *budget,
                           const struct departure *departure)
{
    int64_t count = 0;

    if (departure->member)
        return would_take(disruptions, budget, departure->member->pod);
    LIST_EACH (pod, &departure->gang->pods, struct pod, in_gang)
        count += would_take(disruptions, budget, pod);
    return count;
}

bool disruptions_allow(const struct disruptions *disruptions, const struct departure *departure)
{
    STRMAP_EACH (each, &departure->gang->space->budgets) {
        const struct budget *budget = each.value;
        int64_t count = count_taken(disruptions, budget, departure);
        const struct budget_use *use = count ? use_of(disruptions, budget) : NULL;

        if (count && count + (use ? use->pods : 0) > budget->allowed)
            return false;
    }
    return true;
}

bool disruptions_try_add(struct disruptions *disruptions, const struct departure *departure)
{
    if (!disruptions_allow(disruptions, departure))
        return false;
    if (departure->member) {
        add_pod(disruptions, departure->member->pod);
        return true;
    }
    LIST_EACH (pod, &departure->gang->pods, struct pod, in_gang)
        add_pod(disruptions, pod);
    return true;
}
