#include "workload/past.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"

#define MESSAGE_MAX 700

/* When one member of a large gang fails, all its peers may follow. */
#define BURST_MAX 3
#define BURST_MS (10 * SECOND_MS)

struct past *past_create(void)
{
    return past_hold(xcalloc(1, sizeof(struct past)));
}

struct past *past_hold(struct past *past)
{
    past->holders++;
    return past;
}

static void milestone_clear(struct milestone *milestone)
{
    ATOMS_RELEASE(milestone->event, milestone->reason, milestone->message);
}

static void failure_clear(struct member_failure *failure)
{
    ATOMS_RELEASE(failure->pod, failure->role, failure->node, failure->container, failure->reason,
                  failure->message);
}

void past_release(struct past *past)
{
    if (!past || --past->holders > 0)
        return;
    VEC_EACH (milestone, &past->timeline)
        milestone_clear(milestone);
    VEC_CLEAR(&past->timeline);
    failure_clear(&past->failure);
    atom_release(past->run.queue);
    resources_clear(&past->run.request);
    resources_clear(&past->run.most_used);
    past_forget_roles(&past->run);
    free(past);
}

static const char *short_atom(const char *text)
{
    char *start = text ? xstrndup(text, text_cut(text, MESSAGE_MAX)) : NULL;
    const char *atom = atom_get(start);

    free(start);
    return atom;
}

/* An old mishap if there is one, so that a run of them cannot push out the job's present state. */
static size_t least_telling(const struct past *past)
{
    for (size_t i = 1; i < past->timeline.len / 2; i++) {
        const char *event = past->timeline.items[i].event;

        if (text_equal(event, "MemberFailed") || text_equal(event, "Interrupted"))
            return i;
    }
    return 1;
}

void past_note(struct past *past, struct milestone milestone)
{
    milestone.event = atom_get(milestone.event);
    milestone.reason = short_atom(milestone.reason);
    milestone.message = short_atom(milestone.message);
    if (past->timeline.len == TIMELINE_MAX) {
        size_t index = least_telling(past);

        milestone_clear(&past->timeline.items[index]);
        VEC_REMOVE(&past->timeline, index);
    }
    if (past->timeline.len)
        milestone.time = MAX(milestone.time, VEC_LAST(&past->timeline).time);
    VEC_PUSH(&past->timeline, milestone);
}

void past_note_mishap(struct past *past, int64_t time, const char *event, const char *message)
{
    size_t recent = 0;

    VEC_EACH (milestone, &past->timeline)
        recent += milestone->time > time - BURST_MS && text_equal(milestone->event, event);
    if (recent < BURST_MAX)
        past_note(past, (struct milestone){time, event, NULL, message});
}

void past_take_back_last(struct past *past)
{
    milestone_clear(&VEC_POP(&past->timeline));
}

void past_set_failure(struct past *past, const struct member_failure *member,
                      const struct pod_health *health)
{
    const char *reason = health->has_failed ? health->reason : health->exit.reason;
    struct member_failure failure = {
        .pod = atom_get(member->pod),
        .role = atom_get(member->role ? member->role : ""),
        .index = member->index,
        .node = atom_get(member->node),
        .container = atom_hold(health->exit.container),
        .reason = atom_hold(reason),
        .message = short_atom(member->message),
        .time = member->time,
        .exit_code = health->exit.code,
        .was_restarted = health->exit.is_earlier,
    };

    failure_clear(&past->failure);
    past->failure = failure;
}

struct past_role *past_role_named(struct past_run *run, const char *name)
{
    VEC_EACH (role, &run->roles) {
        if (text_equal(role->name, name))
            return role;
    }
    VEC_PUSH(&run->roles, (struct past_role){.name = atom_get(name)});
    return &VEC_LAST(&run->roles);
}

void past_forget_roles(struct past_run *run)
{
    VEC_EACH (role, &run->roles) {
        atom_release(role->name);
        resources_clear(&role->request);
    }
    VEC_CLEAR(&run->roles);
}
