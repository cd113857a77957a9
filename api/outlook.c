#include "api/outlook.h"

#include "api/redaction.h"
#include "api/sight.h"
#include "api/state.h"
#include "base/text.h"

static void put_placements(struct writer *out, const struct what_if *result)
{
    begin_list(out, "placements");
    VEC_EACH (placement, &result->placements) {
        begin_map(out, NULL);
        put_text(out, "role", placement->role);
        put_int(out, "index", placement->index);
        put_text(out, "node", placement->node);
        end_map(out);
    }
    end_list(out);
}

static void put_victims(struct call *call, const char *home, const struct what_if *result)
{
    struct writer *out = &call->out;
    int64_t hidden = 0;

    begin_list(out, "victims");
    VEC_EACH (victim, &result->victims) {
        if (!sight_covers(call, home, victim->namespace)) {
            hidden++;
            continue;
        }
        begin_map(out, NULL);
        put_text(out, "uid", victim->uid);
        put_text(out, "kind", victim->kind);
        put_text(out, "namespace", victim->namespace);
        put_text(out, "name", victim->name);
        put_text(out, "queue", victim->queue);
        put_nonzero(out, "members", victim->members);
        end_map(out);
    }
    end_list(out);
    put_nonzero(out, "hiddenVictims", hidden);
}

/* Of the claims that it names and that are not yet in `counted`. */
static double shared_worth(const struct pod_claims *claims, struct strmap *counted)
{
    double worth = 0;

    VEC_EACH (claim, &claims->list) {
        if (claim->shared && !strmap_get(counted, claim->shared)) {
            strmap_put(counted, claim->shared, counted);
            worth += (double)claim->least_worth;
        }
    }
    return worth;
}

/* Without a placement, a unit counts as a whole GPU and a claim as the least that it could cost. */
static void put_size(struct writer *out, const struct gang_spec *gang, const struct what_if *result)
{
    int64_t members = 0;
    double gpus = 0;
    struct strmap shared = {0};

    for (const struct role_spec *role = gang->roles; role < gang->roles + gang->role_count;
         role++) {
        members += role->count;
        if (!role->shape)
            continue;
        gpus += (double)role->required *
                (double)(gpu_worth(NULL, &role->shape->request) + shape_claims_worth(role->shape));
        if (role->shape->claims)
            gpus += shared_worth(role->shape->claims, &shared);
    }
    strmap_clear(&shared, NULL);
    put_int(out, "members", members);
    put_number(out, "gpus",
               (result->placements.len ? (double)result->gpus : gpus) / (double)GPU_WHOLE);
}

static void describe(struct buffer *text, const struct what_if *result)
{
    size_t victims = result->victims.len;

    if (result->outlook == OUTLOOK_STARTS)
        buffer_printf(text, "It would start now, in queue %s.", result->queue);
    else if (result->outlook == OUTLOOK_PREEMPTS)
        buffer_printf(text, "It would start by preempting %zu job%s. ", victims,
                      text_plural((int64_t)victims));
    buffer_puts(text, buffer_text(&result->why));
}

static void put_verdict(struct writer *out, const struct what_if *result, bool is_suspended)
{
    static const char *const outlooks[] = {
        [OUTLOOK_STARTS] = "Starts", [OUTLOOK_PREEMPTS] = "Preempts", [OUTLOOK_WAITS] = "Waits"};
    const char *reason = result->reason ? reason_name(result->reason) : NULL;
    struct buffer text = {0};

    if (is_suspended)
        buffer_puts(&text, "The manifest suspends it, so it joins no line until it is resumed. "
                           "If it were resumed now: ");
    describe(&text, result);
    put_text(out, "outlook", outlooks[is_suspended ? OUTLOOK_WAITS : result->outlook]);
    put_text(out, "reason", is_suspended ? "Suspended" : reason);
    put_text(out, "message", buffer_text(&text));
    buffer_clear(&text);
}

void write_outlook(struct call *call, const struct gang_spec *gang, const struct names *warnings)
{
    bool is_suspended = gang->intent == GANG_PAUSE;
    struct writer *out = &call->out;
    struct what_if result;

    sched_what_if(call->api->sched, gang, &result);
    if (!sight_covers(call, gang->namespace, ""))
        redact_other_jobs(&result.why, gang->namespace);
    begin_map(out, NULL);
    put_text(out, "kind", gang->kind);
    put_text(out, "namespace", gang->namespace);
    put_text(out, "name", gang->name);
    put_text(out, "queue", result.queue);
    put_verdict(out, &result, is_suspended);
    put_size(out, gang, &result);
    if (is_suspended)
        result.placements.len = result.victims.len = 0;
    put_placements(out, &result);
    put_victims(call, gang->namespace, &result);
    begin_list(out, "warnings");
    VEC_EACH (warning, warnings)
        put_text(out, NULL, *warning);
    put_text(out, NULL, result.detour);
    end_list(out);
    end_map(out);
    what_if_clear(&result);
}
