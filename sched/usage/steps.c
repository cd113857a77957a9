#include "sched/usage/steps.h"

#include "base/atom.h"

static void remove_step(struct gang_use *use, size_t place)
{
    past_line_release(use->steps.items[place].line);
    VEC_REMOVE(&use->steps, place);
}

/* Adds it to one of the same moment and line, if there is one. */
static void insert_step(struct gang_use *use, struct past_step step)
{
    size_t place = use->steps.len;

    for (; place > 0 && use->steps.items[place - 1].time >= step.time; place--) {
        struct past_step *other = &use->steps.items[place - 1];

        if (other->time != step.time || other->line != step.line || !other->gpus != !step.gpus)
            continue;
        other->gpus += step.gpus;
        other->lost_ms += step.lost_ms;
        if (!other->gpus && step.gpus)
            remove_step(use, place - 1);
        return;
    }
    past_line_hold(step.line);
    VEC_INSERT(&use->steps, place, step);
}

static void add_step(struct gang_use *use, struct past_step step, int64_t stored_to)
{
    if (!step.gpus && step.time <= stored_to)
        return;
    step.time = MAX(step.time, stored_to);
    insert_step(use, step);
}

static void trim(struct gang_use *use, int64_t stored_to)
{
    while (use->steps.len && use->steps.items[0].time < stored_to) {
        const struct past_step oldest = use->steps.items[0];

        VEC_REMOVE(&use->steps, 0);
        add_step(use, oldest, stored_to);
        past_line_release(oldest.line);
    }
}

static bool are_alike(const struct past_step *a, const struct past_step *b)
{
    return a->line == b->line && COMPARE(a->gpus, 0) == COMPARE(b->gpus, 0);
}

/* Two steps the same way give the same use as one at their mean time. */
static void join(struct gang_use *use, size_t first, size_t second)
{
    const struct past_step earlier = use->steps.items[first];
    struct past_step joined = use->steps.items[second];

    joined.gpus += earlier.gpus;
    joined.lost_ms += earlier.lost_ms;
    if (joined.gpus)
        joined.time -=
            (int64_t)((quantity)(joined.time - earlier.time) * earlier.gpus / joined.gpus);
    VEC_REMOVE(&use->steps, second);
    remove_step(use, first);
    insert_step(use, joined);
    past_line_release(joined.line);
}

static void join_oldest(struct gang_use *use)
{
    for (size_t second = 1; second < use->steps.len; second++) {
        for (size_t first = 0; first < second; first++) {
            if (are_alike(&use->steps.items[first], &use->steps.items[second])) {
                join(use, first, second);
                return;
            }
        }
    }
}

void steps_add(struct gang *gang, struct past_step step, int64_t stored_to)
{
    trim(&gang->use, stored_to);
    add_step(&gang->use, step, stored_to);
    if (gang->use.steps.len > USE_STEPS_MAX)
        join_oldest(&gang->use);
}

void steps_remember(struct gang *gang, int64_t stored_to, struct use_memory *memory)
{
    trim(&gang->use, stored_to);
    VEC_EACH (step, &gang->use.steps) {
        const struct use_key *of = &step->line->of;

        VEC_PUSH(&memory->steps, (struct use_step){atom_hold(of->queue), atom_hold(of->product),
                                                   step->time, step->gpus, step->lost_ms});
    }
}

void steps_clear(struct gang *gang)
{
    VEC_EACH (step, &gang->use.steps)
        past_line_release(step->line);
    VEC_CLEAR(&gang->use.steps);
}
