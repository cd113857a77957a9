#include "sched/scale_up/story.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/instant.h"
#include "base/text.h"
#include "sched/gang/notices.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/pause.h"

static void put_clause(struct buffer *out, const char *text)
{
    buffer_puts(out, text);
    if (!text_ends_with(text, "."))
        buffer_puts(out, ".");
}

static void put_demand(struct buffer *out, const struct gang *gang)
{
    struct resources total = {0};
    int64_t members = 0;

    VEC_EACH (role, &gang->roles) {
        resources_add_times(&total, &role->shape->request, role->required);
        members += role->required;
    }
    resources_set(&total, RESOURCE_PODS, 0);
    for (size_t i = total.len; i-- > 0;) {
        if (!total.items[i].amount)
            VEC_REMOVE(&total, i);
    }
    buffer_printf(out, "%" PRId64 " pod%s", members, text_plural(members));
    if (total.len) {
        buffer_puts(out, members > 1 ? " with, in all, " : " with ");
        resources_format(out, &total);
    }
    resources_clear(&total);
}

static void tell(struct buffer *out, const struct scale_up *scale_up)
{
    buffer_puts(out, "Since ");
    instant_format(out, scale_up->memory.since / SECOND_MS * SECOND_MS);
    buffer_puts(out, " it has asked the node autoscaler for room for ");
    put_demand(out, scale_up->gang);
    buffer_puts(out, ".");
    if (scale_up->answer) {
        buffer_puts(out, " So far: ");
        put_clause(out, scale_up->answer);
    }
    if (scale_up->new_nodes)
        buffer_printf(out, " It holds %" PRIu32 " new node%s.", scale_up->new_nodes,
                      text_plural(scale_up->new_nodes));
    if (scale_up_deadline(scale_up) != TIME_NEVER) {
        buffer_puts(out, " It gives up at ");
        instant_format(out, scale_up_deadline(scale_up) / SECOND_MS * SECOND_MS);
        buffer_puts(out, ".");
    }
}

void story_update(struct sched *sched, struct gang *gang)
{
    struct buffer story = {0};

    tell(&story, gang->scale_up);
    if (!text_equal(gang->scale_up->story, story.data)) {
        atom_replace(&gang->scale_up->story, story.data);
        gang_announce(sched, gang);
    }
    buffer_clear(&story);
}

void story_tell_time_out(struct buffer *out, const struct scale_up *scale_up)
{
    if (scale_up->new_nodes)
        buffer_printf(out, "only %" PRIu32 " node%s came, and no more that it could use",
                      scale_up->new_nodes, text_plural(scale_up->new_nodes));
    else
        buffer_puts(out, "no node that it could use came");
    buffer_puts(out, " within ");
    duration_format(out, SCALE_UP_PATIENCE_MS);
    if (scale_up->answer)
        buffer_printf(out, "; %s", scale_up->answer);
}

static bool new_nodes_would_do(struct sched *sched, const struct ask *ask)
{
    struct resources cost = {0};

    price_on_new_nodes(sched, ask, &cost);

    bool would_do = may_use_new_nodes(sched, ask, &cost, sched->now);

    resources_clear(&cost);
    return would_do;
}

void story_tell_outlook(struct buffer *out, struct sched *sched, const struct verdict *verdict)
{
    const struct gang *gang = verdict->ask.gang;

    if (!sched->scaling.is_on ||
        (!reason_is_lack_of_room(verdict->reason) && verdict->reason != REASON_RESERVED))
        return;

    const struct scale_up_memory *pause = gang_scale_up_pause(sched, gang);

    if (!gang_may_autoscale(sched, gang)) {
        buffer_puts(out, " Its queue buys no nodes (autoscale.delay).");
    } else if (pause) {
        buffer_puts(out, " The last request for such nodes was withdrawn: ");
        put_clause(out, pause->failure);
        buffer_puts(out, " The next is not made before ");
        instant_format(out, pause->paused_until / SECOND_MS * SECOND_MS);
        buffer_puts(out, ".");
    } else if (new_nodes_would_do(sched, &verdict->ask)) {
        buffer_puts(out,
                    " Unless it gets room otherwise, it asks the node autoscaler in its turn.");
    } else {
        buffer_puts(
            out,
            " It buys no nodes, since its quota, a guarantee or a window would keep it off them.");
    }
}
