#include "sched/memory.h"

#include "base/atom.h"
#include "base/resources.h"
#include "base/text.h"

const char *const setback_names[SETBACK_COUNT] = {
    [SETBACK_LAUNCH_FAILED] = "LaunchFailed", [SETBACK_MEMBER_LOST] = "MemberLost",
    [SETBACK_PREEMPTED] = "Preempted",        [SETBACK_REQUEUED] = "Requeued",
    [SETBACK_RESTARTED] = "Restarted",        [SETBACK_SHRUNK] = "Shrunk",
    [SETBACK_REPLANNED] = "Replanned",
};

double gpu_clock_read(const struct gpu_clock *clock, int64_t now)
{
    return clock->gpu_ms +
           (double)clock->held / GPU_WHOLE * (double)MAX(now - clock->counted_at, 0);
}

void use_memory_copy(struct use_memory *to, const struct use_memory *from)
{
    use_memory_clear(to);
    to->until = from->until;
    to->untraced = from->untraced;
    VEC_EACH (step, &from->steps) {
        VEC_PUSH(&to->steps, *step);
        atom_hold(step->queue);
        atom_hold(step->product);
    }
}

void use_memory_clear(struct use_memory *memory)
{
    VEC_EACH (step, &memory->steps)
        ATOMS_RELEASE(step->queue, step->product);
    VEC_CLEAR(&memory->steps);
    memory->until = 0;
}

uint32_t role_sizes_get(const struct role_sizes *sizes, const char *role)
{
    VEC_EACH (size, sizes) {
        if (text_equal(size->role, role))
            return size->members;
    }
    return 0;
}

void role_sizes_set(struct role_sizes *sizes, const char *role, uint32_t members)
{
    VEC_EACH (size, sizes) {
        if (text_equal(size->role, role)) {
            size->members = members;
            return;
        }
    }
    VEC_PUSH(sizes, (struct role_size){atom_get(role), members});
}

void role_sizes_clear(struct role_sizes *sizes)
{
    VEC_EACH (size, sizes)
        atom_release(size->role);
    VEC_CLEAR(sizes);
}

void gang_setbacks_copy(struct gang_setbacks *to, const struct gang_setbacks *from)
{
    gang_setbacks_clear(to);
    *to = *from;
    to->text = atom_get(from->text);
    to->deferral.text = atom_get(from->deferral.text);
    to->avoided = (__typeof__(to->avoided)){0};
    VEC_EACH (avoided, &from->avoided) {
        VEC_PUSH(&to->avoided, *avoided);
        VEC_LAST(&to->avoided).node = atom_get(avoided->node);
    }
}

void gang_setbacks_clear(struct gang_setbacks *setbacks)
{
    ATOMS_RELEASE(setbacks->text, setbacks->deferral.text);
    VEC_EACH (avoided, &setbacks->avoided)
        atom_release(avoided->node);
    VEC_CLEAR(&setbacks->avoided);
    *setbacks = (struct gang_setbacks){0};
}

void reservation_memory_copy(struct reservation_memory *to, const struct reservation_memory *from)
{
    reservation_memory_clear(to);
    *to = *from;
    to->nodes = (__typeof__(to->nodes)){0};
    VEC_EACH (node, &from->nodes)
        VEC_PUSH(&to->nodes, atom_get(*node));
}

void reservation_memory_clear(struct reservation_memory *memory)
{
    atoms_release(memory->nodes.items, memory->nodes.len);
    VEC_CLEAR(&memory->nodes);
    *memory = (struct reservation_memory){0};
}

void scale_up_memory_copy(struct scale_up_memory *to, const struct scale_up_memory *from)
{
    scale_up_memory_clear(to);
    *to = *from;
    to->mark = atom_get(from->mark);
    to->failure = atom_get(from->failure);
    to->nodes = (__typeof__(to->nodes)){0};
    VEC_EACH (node, &from->nodes)
        VEC_PUSH(&to->nodes, atom_get(*node));
}

void scale_up_memory_clear(struct scale_up_memory *memory)
{
    atoms_release(memory->nodes.items, memory->nodes.len);
    VEC_CLEAR(&memory->nodes);
    ATOMS_RELEASE(memory->mark, memory->failure);
    *memory = (struct scale_up_memory){0};
}

void gang_memory_clear(struct gang_memory *memory)
{
    atom_release(memory->queue);
    atom_release(memory->after_met);
    role_sizes_clear(&memory->sizes);
    role_sizes_clear(&memory->seats);
    reservation_memory_clear(&memory->reservation);
    scale_up_memory_clear(&memory->scale_up);
    gang_setbacks_clear(&memory->setbacks);
    use_memory_clear(&memory->use);
    *memory = (struct gang_memory){0};
}

static bool setbacks_differ(const struct gang_setbacks *old, const struct gang_setbacks *new)
{
    return old->count != new->count || old->avoided.len != new->avoided.len ||
           old->deferral.until != new->deferral.until ||
           old->deferral.cause != new->deferral.cause ||
           (old->backoff_until && !new->backoff_until);
}

static bool reservations_differ(const struct reservation_memory *old,
                                const struct reservation_memory *new)
{
    bool differ =
        old->since != new->since || old->stands != new->stands || old->is_firm != new->is_firm ||
        (new->nodes.len && old->planned_at != new->planned_at) || old->nodes.len != new->nodes.len;

    for (size_t i = 0; !differ && i < new->nodes.len; i++)
        differ = old->nodes.items[i] != new->nodes.items[i];
    return differ;
}

static bool scale_ups_differ(const struct scale_up_memory *old, const struct scale_up_memory *new)
{
    return old->since != new->since || old->is_queued != new->is_queued || old->mark != new->mark ||
           old->paused_until != new->paused_until;
}

static bool any_is_larger(const struct role_sizes *new, const struct role_sizes *old)
{
    VEC_EACH (size, new) {
        if (size->members > role_sizes_get(old, size->role))
            return true;
    }
    return false;
}

/* A role that has shrunk needs no new size, since no more members than it has can be missed. */
static bool has_grown(const struct gang_memory *old, const struct gang_memory *new)
{
    return old->sizes.len &&
           (any_is_larger(&new->sizes, &old->sizes) || any_is_larger(&new->seats, &old->seats));
}

static bool times_differ(const struct time_limit *old, const struct time_limit *new)
{
    return old->limit != new->limit || old->spent != new->spent || old->since != new->since ||
           old->expired != new->expired;
}

bool gang_memory_is_outdated(const struct gang_memory *old, const struct gang_memory *new)
{
    bool has_stopped = !new->admitted && old->clock.held && !new->clock.held;

    return (old->admitted && !new->admitted) || (old->running && !new->running) || has_stopped ||
           old->untraced != new->untraced || old->is_stopping != new->is_stopping ||
           old->lost_since != new->lost_since || times_differ(&old->time, &new->time) ||
           old->after_met != new->after_met ||
           (!new->admitted &&reservations_differ(&old->reservation, &new->reservation)) ||
           (!new->admitted &&scale_ups_differ(&old->scale_up, &new->scale_up)) ||
           has_grown(old, new) || setbacks_differ(&old->setbacks, &new->setbacks);
}
