#include "sched/scale_up/scale_up.h"

#include "base/atom.h"
#include "base/text.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/choose.h"
#include "sched/scale_up/hold.h"
#include "sched/scale_up/story.h"

#define PAUSE_FIRST_MS (2 * MINUTE_MS)
#define PAUSE_MOST_MS (4 * HOUR_MS)

/* An API server that refuses deletions must not keep a gang from room that stands ready. */
#define CLOSING_MOST_MS (30 * SECOND_MS)

/* An autoscaler's messages list every node group, and a failure is kept in the record. */
#define TEXT_MAX 300

static void set_text(const char **slot, const char *text)
{
    char *cut = xasprintf("%.*s", (int)text_cut(text, TEXT_MAX), text);

    atom_replace(slot, cut);
    free(cut);
}

static struct scale_up *scale_up_of(struct gang *gang)
{
    if (!gang->scale_up) {
        gang->scale_up = xcalloc(1, sizeof(*gang->scale_up));
        gang->scale_up->gang = gang;
    }
    return gang->scale_up;
}

/* A small member could take the node that was bought for a large one, and not the other way round.
 */
static void list_as_asking(struct sched *sched, struct scale_up *scale_up)
{
    struct link *after = NULL;

    list_remove(&scale_up->link);
    LIST_EACH (other, &sched->scaling.asking, struct scale_up, link) {
        if (other->member_gpus > scale_up->member_gpus ||
            (other->member_gpus == scale_up->member_gpus &&
             other->memory.since <= scale_up->memory.since))
            after = &other->link;
    }
    list_insert(&sched->scaling.asking, after, &scale_up->link);
}

static void take_quota(struct sched *sched, struct ask *ask, const struct resources *cost)
{
    struct scale_up *scale_up = ask->gang->scale_up;

    scale_up->is_bounded = cost_is_bounded(ask->gang->charge.account, cost);
    hold_create(sched, ask, cost);
}

void scale_up_begin(struct sched *sched, struct ask *ask, const struct resources *cost)
{
    struct gang *gang = ask->gang;
    struct scale_up *scale_up = scale_up_of(gang);

    scale_up->state = SCALE_UP_ASKING;
    /* No two are equal, so that they have the same order after a restart. */
    scale_up->memory.since = sched->reserving.stamp = reservation_next_stamp(sched);
    scale_up->member_gpus = gang_member_gpus(gang);
    list_as_asking(sched, scale_up);
    hold_note_reserved_nodes(gang);
    take_quota(sched, ask, cost);
    hold_begin(sched, gang);
    story_update(sched, gang);
    gang_touch(sched, gang);
    sched->scaling.asked_count++;
}

/* Keeps only what its failures have left. */
static void stop_asking(struct sched *sched, struct gang *gang)
{
    struct scale_up *scale_up = gang->scale_up;
    struct scale_up_memory *memory = &scale_up->memory;

    if (gang->wait.reservation && gang->wait.reservation->is_hold)
        reservation_drop(sched, gang);
    atoms_release(memory->nodes.items, memory->nodes.len);
    VEC_CLEAR(&memory->nodes);
    atom_replace(&memory->mark, NULL);
    atom_replace(&scale_up->answer, NULL);
    atom_replace(&scale_up->refusal, NULL);
    atom_replace(&scale_up->story, NULL);
    memory->since = scale_up->first_node_at = scale_up->new_nodes = 0;
    memory->is_queued = false;
    scale_up->state = SCALE_UP_NONE;
    list_append(&sched->scaling.failed, &scale_up->link);
    gang_announce(sched, gang);
    sched->epoch++;
}

void scale_up_forget(struct sched *sched, struct gang *gang)
{
    struct scale_up *scale_up = gang->scale_up;

    if (!scale_up)
        return;
    stop_asking(sched, gang);
    list_remove(&scale_up->link);
    scale_up_memory_clear(&scale_up->memory);
    free(scale_up);
    gang->scale_up = NULL;
}

/* Room that had drained for the gang before it asked is still free, so it reserves that again. */
static void wait_as_before(struct sched *sched, struct gang *gang)
{
    const struct queue_policy *policy = gang_class(gang) ? gang_policy(gang) : NULL;

    if (!policy)
        return;
    if (!policy->hold && gang_is_overdue(sched, gang) && may_reserve(sched))
        reservation_renew(sched, gang);
    else
        gang->wait.first_reservation = 0;
    eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
}

void scale_up_withdraw(struct sched *sched, struct gang *gang)
{
    if (gang->scale_up->memory.failure)
        stop_asking(sched, gang);
    else
        scale_up_forget(sched, gang);
    wait_as_before(sched, gang);
}

/* The pause is no shorter than the attempt, so that others have the room for half of the time. */
static void give_up(struct sched *sched, struct gang *gang, const char *why)
{
    struct scale_up_memory *memory = &gang->scale_up->memory;
    int64_t least = MAX(PAUSE_FIRST_MS, sched->now - memory->since);

    memory->pause = MIN(MAX(2 * memory->pause, least), PAUSE_MOST_MS);
    memory->paused_until = sched->now + memory->pause;
    set_text(&memory->failure, why);
    sched->scaling.failed_count++;
    scale_up_withdraw(sched, gang);
}

/* The pause lets the other gang take the quota first. */
void scale_up_yield(struct sched *sched, struct gang *gang, const struct gang *other)
{
    struct scale_up_memory *memory = &gang->scale_up->memory;
    struct buffer why = {0};

    buffer_puts(&why, "its quota went to ");
    gang_describe(&why, other);
    buffer_printf(&why, " in %s", other->charge.queue_path);
    set_text(&memory->failure, why.data);
    memory->paused_until = sched->now + PAUSE_FIRST_MS;
    buffer_clear(&why);
    scale_up_withdraw(sched, gang);
}

/* After a restart or a new queue file. Holds come back before any other gang is admitted. */
static void restore_hold(struct sched *sched, struct gang *gang)
{
    struct resources cost = {0};
    struct overrun ignored;
    struct ask ask;

    ask_init(&ask, sched, gang);
    price_on_new_nodes(sched, &ask, &cost);
    reservations_lift(sched, NULL, PASS_NONE, 1);

    bool has_quota = account_allows(gang->charge.account, &cost, true, true, &ignored);

    reservations_lift(sched, NULL, PASS_NONE, -1);
    if (has_quota)
        take_quota(sched, &ask, &cost);
    else
        scale_up_withdraw(sched, gang);
    resources_clear(&cost);
    ask_clear(&ask);
}

/* Returns whether the order has changed. A gang's shapes may be unknown when it is recalled. */
static bool sort_by_size(struct sched *sched)
{
    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link) {
        const struct gang *gang = scale_up->gang;

        if (gang_class(gang) && !gang->wait.reservation &&
            scale_up->member_gpus != gang_member_gpus(gang)) {
            scale_up->member_gpus = gang_member_gpus(gang);
            list_as_asking(sched, scale_up);
            return true;
        }
    }
    return false;
}

bool scale_ups_follow(struct sched *sched)
{
    bool changed = false;

    if (sort_by_size(sched))
        return true;
    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link) {
        struct gang *gang = scale_up->gang;

        if (gang_class(gang) && !gang->wait.reservation) {
            restore_hold(sched, gang);
            changed = true;
        }
        if (!gang_asks_for_nodes(gang) || !gang->wait.reservation)
            continue;
        if (hold_follow(sched, gang) || !scale_up->story) {
            story_update(sched, gang);
            gang_touch(sched, gang);
            changed = true;
        }
    }
    return changed;
}

int64_t scale_up_deadline(const struct scale_up *scale_up)
{
    int64_t since = scale_up->memory.since;

    if (scale_up->state != SCALE_UP_ASKING ||
        (scale_up->memory.is_queued && !scale_up->first_node_at))
        return TIME_NEVER;
    if (scale_up->memory.is_queued)
        return scale_up->first_node_at + SCALE_UP_PATIENCE_MS;
    /* Nodes that come and go must not put it off for ever. */
    return MIN(MAX(since, scale_up->first_node_at), since + SCALE_UP_PATIENCE_MS) +
           SCALE_UP_PATIENCE_MS;
}

static void watch_deadline(struct sched *sched, struct gang *gang)
{
    const struct scale_up *scale_up = gang->scale_up;
    struct buffer why = {0};

    if (sched->now < scale_up_deadline(scale_up)) {
        if (scale_up_deadline(scale_up) != TIME_NEVER)
            gang_wake_at(sched, gang, scale_up_deadline(scale_up));
        return;
    }
    story_tell_time_out(&why, scale_up);
    give_up(sched, gang, why.data);
    buffer_clear(&why);
}

static void close_scale_up(struct sched *sched, struct gang *gang)
{
    gang->scale_up->state = SCALE_UP_CLOSED;
    if (gang_class(gang))
        eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
}

static bool needs_its_nodes_kept(const struct gang *gang)
{
    return gang->phase == GANG_LAUNCHING ||
           (gang->phase == GANG_RUNNING && gang->scale_up->memory.is_queued);
}

void scale_up_watch(struct sched *sched, struct gang *gang)
{
    struct scale_up *scale_up = gang->scale_up;

    if (scale_up->state == SCALE_UP_SERVED && !needs_its_nodes_kept(gang))
        scale_up_forget(sched, gang);
    else if (!gang_asks_for_nodes(gang))
        return;
    else if (!gang_class(gang) || !gang_may_autoscale(sched, gang))
        scale_up_withdraw(sched, gang);
    else if (scale_up->state == SCALE_UP_ASKING && scale_up->refusal)
        give_up(sched, gang, scale_up->refusal);
    /* Without its hold it is not known which nodes have come. */
    else if (scale_up->state == SCALE_UP_ASKING && scale_up->story)
        watch_deadline(sched, gang);
    else if (scale_up->state == SCALE_UP_CLOSING && sched->now < scale_up->close_by)
        gang_wake_at(sched, gang, scale_up->close_by);
    else if (scale_up->state == SCALE_UP_CLOSING)
        close_scale_up(sched, gang);
}

bool scale_up_is_in_vain(struct sched *sched, struct gang *gang, enum reason reason)
{
    bool lacks_nodes =
        reason_is_lack_of_room(reason) || reason == REASON_RESERVED || reason == REASON_WINDOW;

    if (lacks_nodes && gang->scale_up->state == SCALE_UP_ASKING)
        return false;
    if (lacks_nodes || !gang->scale_up->new_nodes) {
        scale_up_withdraw(sched, gang);
        return true;
    }

    char *why = xasprintf("nodes came, and it could not start on them (%s)", reason_name(reason));

    give_up(sched, gang, why);
    free(why);
    return true;
}

static bool has_dedicated_node(const struct plan *plan)
{
    VEC_EACH (node, &plan->nodes) {
        if ((*node)->spec.dedicated)
            return true;
    }
    return false;
}

bool scale_up_delays_start(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    struct scale_up *scale_up = gang->scale_up;

    /* Its pods consume such a request, which must therefore stay. */
    if (scale_up->state == SCALE_UP_ASKING && has_dedicated_node(plan))
        scale_up->state = SCALE_UP_CLOSED;
    if (scale_up->state == SCALE_UP_ASKING) {
        scale_up->state = SCALE_UP_CLOSING;
        scale_up->close_by = sched->now + CLOSING_MOST_MS;
        scale_up->memory.is_queued = false;
        atom_replace(&scale_up->memory.mark, NULL);
        hold_take_plan(sched, gang, plan);
        gang_wake_at(sched, gang, scale_up->close_by);
    }
    return scale_up->state == SCALE_UP_CLOSING;
}

static void serve(struct sched *sched, struct scale_up *scale_up)
{
    struct scale_up_memory *memory = &scale_up->memory;

    scale_up->state = SCALE_UP_SERVED;
    list_append(&sched->scaling.served, &scale_up->link);
    atoms_release(memory->nodes.items, memory->nodes.len);
    VEC_CLEAR(&memory->nodes);
    atom_replace(&memory->failure, NULL);
    atom_replace(&scale_up->story, NULL);
    memory->pause = memory->paused_until = 0;
}

void scale_up_end_wait(struct sched *sched, struct gang *gang)
{
    if (gang->scale_up->state == SCALE_UP_CLOSED) {
        serve(sched, gang->scale_up);
        sched->scaling.served_count++;
    } else if (gang->scale_up->state != SCALE_UP_SERVED) {
        scale_up_forget(sched, gang);
    }
}

void scale_up_recall(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    const struct scale_up_memory *old = &memory->scale_up;

    if ((!old->since && !old->failure) || gang->phase != GANG_WAITING)
        return;

    struct scale_up *scale_up = scale_up_of(gang);

    scale_up_memory_copy(&scale_up->memory, old);
    scale_up->memory.pause = MIN(old->pause, PAUSE_MOST_MS);
    if (memory->admitted) {
        serve(sched, scale_up);
    } else if (old->since) {
        scale_up->state = SCALE_UP_ASKING;
        list_as_asking(sched, scale_up);
    } else {
        list_append(&sched->scaling.failed, &scale_up->link);
    }
}

/* ---- Events ---- */

void sched_set_autoscaling(struct sched *sched, bool is_on)
{
    if (sched->scaling.is_on == is_on)
        return;
    sched->scaling.is_on = is_on;
    sched->epoch++;
    LIST_EACH (scale_up, &sched->scaling.asking, struct scale_up, link)
        gang_touch(sched, scale_up->gang);
}

static struct gang *gang_in_state(const struct sched *sched, const char *uid,
                                  enum scale_up_state state)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    return gang && gang->scale_up && gang->scale_up->state == state ? gang : NULL;
}

void sched_scale_up_answered(struct sched *sched, const char *uid, const char *answer)
{
    struct gang *gang = gang_in_state(sched, uid, SCALE_UP_ASKING);

    if (!gang)
        return;
    set_text(&gang->scale_up->answer, answer);
    if (gang->wait.reservation)
        story_update(sched, gang);
}

void sched_scale_up_queued(struct sched *sched, const char *uid, const char *mark)
{
    struct gang *gang = gang_in_state(sched, uid, SCALE_UP_ASKING);
    struct scale_up_memory *memory = gang ? &gang->scale_up->memory : NULL;

    if (!gang || (memory->is_queued && text_equal(memory->mark, mark)))
        return;
    memory->is_queued = true;
    atom_replace(&memory->mark, mark);
    /* It takes its hold anew, and is tried again. */
    reservation_drop(sched, gang);
    atom_replace(&gang->scale_up->story, NULL);
    gang_announce(sched, gang);
}

void sched_scale_up_failed(struct sched *sched, const char *uid, const char *why)
{
    struct gang *gang = gang_in_state(sched, uid, SCALE_UP_ASKING);

    if (!gang)
        return;
    /* The time is known only in a run. */
    set_text(&gang->scale_up->refusal, why);
    gang_touch(sched, gang);
}

void sched_scale_up_closed(struct sched *sched, const char *uid)
{
    struct gang *gang = gang_in_state(sched, uid, SCALE_UP_CLOSING);

    if (gang)
        close_scale_up(sched, gang);
}
