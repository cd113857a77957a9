/* what_if.c - tries a gang that has not been submitted, by the steps that a real one would take,
 * and leaves no trace of it. */
#include "sched/admission/terms.h"
#include "sched/admission/waiting.h"
#include "sched/gang/gang.h"
#include "sched/gang/submission.h"
#include "sched/inquiry/explain.h"
#include "sched/preemption/moves.h"
#include "sched/preemption/preempt.h"
#include "sched/preemption/victims.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/story.h"
#include "sched/time/sequence.h"
#include "sched/view.h"

static void list_placements(struct what_if *result, const struct gang_spec *spec,
                            const struct plan *plan)
{
    size_t placed = 0;

    for (size_t i = 0; i < spec->role_count; i++) {
        const struct role_spec *role = &spec->roles[i];

        for (uint32_t member = 0; member < MIN(role->required, role->count); member++)
            VEC_PUSH(&result->placements,
                     (struct placement_view){role->name, role->first + member,
                                             plan->nodes.items[placed++]->spec.name});
    }
}

static int64_t price_plan(const struct sched *sched, const struct ask *ask, const struct plan *plan)
{
    struct resources cost = {0};

    ask_cost(sched, ask, plan, &cost);

    int64_t gpus = resources_get(&cost, RESOURCE_PHYSICAL_GPU);

    resources_clear(&cost);
    return gpus;
}

static void list_victim(struct what_if *result, const struct departure *departure)
{
    const struct gang *gang = departure->gang;

    VEC_EACH (listed, &result->victims) {
        if (listed->uid == gang->uid) {
            listed->members = listed->members && departure->member ? listed->members + 1 : 0;
            return;
        }
    }
    VEC_PUSH(&result->victims,
             (struct victim_view){gang->uid, gang->kind, gang->space->name, gang->name,
                                  gang->charge.queue_path, departure->member != NULL});
}

static bool find_victims(struct sched *sched, struct verdict *verdict, struct eviction *eviction)
{
    struct ask *ask = &verdict->ask;

    if (verdict->reason == REASON_FRAGMENTED && sched->lists.movable.len &&
        sched->tree->config->preemption_enabled && !gang_never_preempts(ask->gang) &&
        moves_find(sched, ask, eviction))
        return true;
    return eviction_may_help(verdict->reason) && gang_may_preempt(sched, ask->gang, &ask->need) &&
           victims_find(sched, ask, GROUND_ENTITLEMENT, eviction);
}

static void try_preemption(struct sched *sched, const struct gang_spec *spec,
                           struct verdict *verdict, struct what_if *result)
{
    struct eviction eviction = {0};

    if (find_victims(sched, verdict, &eviction)) {
        result->outlook = OUTLOOK_PREEMPTS;
        list_placements(result, spec, &eviction.plan);
        result->gpus = price_plan(sched, &verdict->ask, &eviction.plan);
        VEC_EACH (victim, &eviction.victims)
            list_victim(result, victim);
    }
    eviction_clear(&eviction);
}

/* An overdue gang would reserve before this one could pass it, so that is rehearsed too. */
static void try_admission(struct sched *sched, const struct gang_spec *spec, struct gang *gang,
                          struct what_if *result)
{
    struct reservation *draft = NULL;
    struct verdict verdict;

    examine(sched, gang, NULL, &verdict);
    if (!verdict.reason && (draft = reservation_draft_ahead_of(sched, gang))) {
        struct gang *holder = draft->gang;

        verdict_clear(&verdict);
        list_append(&sched->reservations, &draft->link);
        reservation_lift(sched, draft, -1);
        holder->wait.reservation = draft;
        try_admission(sched, spec, gang, result);
        holder->wait.reservation = NULL;
        reservation_lift(sched, draft, 1);
        list_remove(&draft->link);
        reservation_destroy(draft);
        return;
    }
    result->reason = verdict.reason;
    if (verdict.reason) {
        explain_verdict(&result->why, sched, &verdict);
        try_preemption(sched, spec, &verdict, result);
        if (result->outlook == OUTLOOK_WAITS)
            story_tell_outlook(&result->why, sched, &verdict);
    } else {
        result->outlook = OUTLOOK_STARTS;
        list_placements(result, spec, &verdict.plan);
        result->gpus = price_plan(sched, &verdict.ask, &verdict.plan);
    }
    verdict_clear(&verdict);
}

void sched_what_if(struct sched *sched, const struct gang_spec *spec, struct what_if *result)
{
    struct gang *gang = gang_create_detached(sched, spec);

    *result = (struct what_if){.outlook = OUTLOOK_WAITS};
    gang->terms.queued_at = MAX(gang->terms.queued_at, sched->now);
    waiting_place(sched, gang, true);
    terms_settle(sched, gang);
    sequence_watch(sched, gang);
    result->queue = xstrdup(gang->charge.queue_path);
    result->detour = xstrdup(gang->submission->detour);
    result->reason = waiting_hindrance(sched, gang);
    if (result->reason)
        explain_hindrance(&result->why, gang, result->reason);
    else
        try_admission(sched, spec, gang, result);
    gang_destroy(sched, gang);
    order_update(sched->tree);
    queue_tree_sweep(sched->tree);
}

void what_if_clear(struct what_if *result)
{
    free(result->queue);
    free(result->detour);
    buffer_clear(&result->why);
    VEC_CLEAR(&result->placements);
    VEC_CLEAR(&result->victims);
    *result = (struct what_if){0};
}
