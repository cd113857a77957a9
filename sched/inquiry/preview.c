/* preview.c - loads a queue file into a copy of the scheduler, runs that from deadline to deadline,
 * and notes what becomes of each gang. */
#include "sched/preview.h"

#include <inttypes.h>

#include "base/atom.h"
#include "sched/inquiry/explain.h"
#include "sched/inquiry/stand_in.h"

#define LOOK_AHEAD (7 * 24 * HOUR_MS)

/* A run can take a pass over the gangs and the nodes, so a larger cluster gets fewer. */
#define RUNS_MIN 100
#define STEPS_MAX 2000000

/* A gang that was there before the change. */
struct subject {
    const char *uid; /* an atom, like `effect.why`, since the gang may end and be freed */
    bool was_admitted;
    enum reason reason;
    int64_t admitted_at;
    uint64_t serial;
    uint32_t setbacks; /* how many have been seen */
    bool is_affected;
    struct effect effect;
};

struct preview {
    struct sched *sched;
    VEC(struct subject) subjects; /* the last to be admitted first */
    size_t runs_left;
    bool has_evicted; /* at the moment that is being played */
    struct buffer why;
};

static int compare_newest(const void *a, const void *b)
{
    const struct subject *first = a;
    const struct subject *second = b;
    int order = COMPARE(second->admitted_at, first->admitted_at);

    return order ? order : COMPARE(second->serial, first->serial);
}

static int compare_soonest(const void *a, const void *b)
{
    const struct subject *first = a;
    const struct subject *second = b;
    int order = COMPARE(first->effect.at, second->effect.at);

    return order ? order : COMPARE(first->serial, second->serial);
}

static void list_subjects(struct preview *preview)
{
    STRMAP_EACH (each, &preview->sched->gangs) {
        const struct gang *gang = each.value;

        if (gang->presence == GANG_KNOWN && (gang->phase == GANG_WAITING || gang_is_admitted(gang)))
            VEC_PUSH(&preview->subjects, (struct subject){.uid = atom_get(gang->uid),
                                                          .was_admitted = gang_is_admitted(gang),
                                                          .reason = gang->wait.reason,
                                                          .admitted_at = gang->attempt.admitted_at,
                                                          .serial = gang->serial,
                                                          .setbacks = gang->setbacks.count});
    }
    VEC_SORT(&preview->subjects, compare_newest);
}

/* NULL once it has ended. */
static struct gang *gang_of(const struct preview *preview, const struct subject *subject)
{
    struct gang *gang = strmap_get(&preview->sched->gangs, subject->uid);

    return gang && gang->presence == GANG_KNOWN ? gang : NULL;
}

static void affect(struct subject *subject, enum effect_kind kind, const char *why, int64_t at)
{
    if (kind == EFFECT_EVICTED && subject->is_affected && subject->effect.kind == EFFECT_OVER_QUOTA)
        atom_replace(&subject->effect.excess, subject->effect.why);
    subject->is_affected = true;
    subject->effect.kind = kind;
    subject->effect.uid = subject->uid;
    subject->effect.at = at;
    atom_replace(&subject->effect.why, why);
}

static bool is_evicted(const struct subject *subject)
{
    return subject->is_affected && subject->effect.kind == EFFECT_EVICTED;
}

/* One that loses members and then goes whole is told of as going whole. */
static void note_eviction(struct preview *preview, struct subject *subject, const struct gang *gang)
{
    const struct gang_setbacks *setbacks = &gang->setbacks;
    uint32_t news = setbacks->count - subject->setbacks;
    bool shrinks = setbacks->last == SETBACK_SHRUNK;

    subject->setbacks = setbacks->count;
    if (!news || (!shrinks && setbacks->last != SETBACK_PREEMPTED))
        return;
    preview->has_evicted = true;
    if (is_evicted(subject) && !subject->effect.members)
        return;
    if (!shrinks || !is_evicted(subject))
        affect(subject, EFFECT_EVICTED, setbacks->text, preview->sched->now);
    subject->effect.members = shrinks ? subject->effect.members + news : 0;
}

static void note_evictions(struct preview *preview)
{
    VEC_EACH (subject, &preview->subjects) {
        const struct gang *gang = subject->was_admitted ? gang_of(preview, subject) : NULL;

        if (gang)
            note_eviction(preview, subject, gang);
    }
}

static void note_starts(struct preview *preview, const char *why)
{
    VEC_EACH (subject, &preview->subjects) {
        const struct gang *gang = subject->was_admitted ? NULL : gang_of(preview, subject);

        if (gang && gang_is_admitted(gang) && gang->attempt.admitted_at >= preview->sched->now &&
            !subject->is_affected)
            affect(subject, EFFECT_ADMITTED, why, preview->sched->now);
    }
}

static bool is_blocking(enum reason reason)
{
    return reason == REASON_NO_QUEUE || reason == REASON_QUEUE_HELD ||
           reason == REASON_EXCEEDS_QUEUE || reason == REASON_WINDOW ||
           reason == REASON_OVER_BUDGET;
}

static void note_blocked(struct preview *preview, size_t explanations)
{
    VEC_EACH (subject, &preview->subjects) {
        const struct gang *gang = subject->was_admitted ? NULL : gang_of(preview, subject);

        if (!gang || !is_blocking(gang->wait.reason) || is_blocking(subject->reason))
            continue;
        buffer_truncate(&preview->why, 0);
        if (explanations) {
            explanations--;
            sched_explain(preview->sched, gang->uid, &preview->why);
        }
        affect(subject, EFFECT_BLOCKED, preview->why.len ? preview->why.data : NULL, 0);
    }
}

static bool exceeds(const struct meter *meter, const struct gang *gang, struct buffer *why)
{
    buffer_truncate(why, 0);
    if (meter_headroom(meter, METER_JOBS, false) < 0) {
        explain_meter(why, meter);
        buffer_printf(why, " may have only %" PRId64 " of its jobs running.", meter->max_jobs);
        return true;
    }
    VEC_EACH (entry, &gang->charge.used) {
        if (entry->amount > 0 && meter_headroom(meter, entry->id, false) < 0) {
            explain_meter(why, meter);
            buffer_printf(why, " may have only %s ", resource_name(entry->id));
            resource_format(why, entry->id, resources_get(meter->max, entry->id));
            buffer_puts(why, ".");
            return true;
        }
    }
    return false;
}

static void count_gang(struct gang *gang, int sign)
{
    account_charge(gang->charge.account, &gang->charge.used, sign);
    account_count_job(gang->charge.account, sign);
}

static bool exceeds_any(const struct gang *gang, struct buffer *why)
{
    VEC_EACH (meter, &gang->charge.account->meters) {
        if (exceeds(*meter, gang, why))
            return true;
    }
    return false;
}

/* Marks the newest gangs without which every limit would hold, in place of those marked before. */
static void note_excess(struct preview *preview)
{
    VEC(struct gang *) excess = {0}; /* taken off their meters for now */

    VEC_EACH (subject, &preview->subjects) {
        struct gang *gang = subject->was_admitted ? gang_of(preview, subject) : NULL;

        if (!gang || !gang->charge.counted || is_evicted(subject))
            continue;
        subject->is_affected = exceeds_any(gang, &preview->why);
        if (!subject->is_affected)
            continue;
        affect(subject, EFFECT_OVER_QUOTA, preview->why.data, 0);
        count_gang(gang, -1);
        VEC_PUSH(&excess, gang);
    }
    VEC_EACH (gang, &excess)
        count_gang(*gang, 1);
    VEC_CLEAR(&excess);
}

/* Runs until nothing more happens at this moment. A later start is told of only if an eviction
 * leads to it. */
static void play(struct preview *preview, int64_t time, bool is_first)
{
    preview->has_evicted = false;
    do {
        bool follows_eviction = preview->has_evicted;

        preview->runs_left -= preview->runs_left > 0;
        sched_run(preview->sched, time);
        note_evictions(preview);
        if (follows_eviction || is_first)
            note_starts(preview,
                        follows_eviction ? "It starts once evicted pods have stopped." : NULL);
    } while (stand_in_for_controllers(preview->sched) && preview->runs_left);
    if (preview->has_evicted || is_first)
        note_excess(preview);
}

/* Returns how far it has got. */
static int64_t play_until(struct preview *preview, int64_t end)
{
    struct sched *sched = preview->sched;

    while (preview->runs_left) {
        int64_t next = MAX(sched_deadline(sched), sched->now + 1);

        if (next > end)
            return end;
        play(preview, next, false);
    }
    return sched->now;
}

int64_t sched_preview(struct sched *sched, const struct preview_request *request)
{
    size_t size = strmap_len(&sched->gangs) + sched->cluster->nodes.len;
    struct preview preview = {.sched = sched, .runs_left = RUNS_MIN + STEPS_MAX / (100 + size)};

    /* Whatever is due anyway is no effect of the change. */
    sched_run(sched, request->now);
    list_subjects(&preview);
    if (request->config)
        sched_set_queues(sched, request->config);
    play(&preview, request->now, true);
    note_blocked(&preview, request->explained);

    int64_t until = play_until(&preview, request->now + LOOK_AHEAD);

    VEC_SORT(&preview.subjects, compare_soonest);
    VEC_EACH (subject, &preview.subjects) {
        if (subject->is_affected)
            request->visit(request->context, &subject->effect);
        ATOMS_RELEASE(subject->uid, subject->effect.why, subject->effect.excess);
    }
    VEC_CLEAR(&preview.subjects);
    buffer_clear(&preview.why);
    return until;
}
