#include "sched/scale_up/scale_up.h"

#include "base/atom.h"
#include "base/text.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/hold.h"
#include "sched/scale_up/pause.h"
#include "sched/scale_up/story.h"

/* How far ahead the clock of the process that wrote a record may have been. */
#define CLOCK_SKEW_MS MINUTE_MS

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
static bool is_seated_before(const struct scale_up *a, const struct scale_up *b)
{
    return a->member_gpus != b->member_gpus ? a->member_gpus > b->member_gpus
                                            : a->memory.since <= b->memory.since;
}

static void list_as_asking(struct sched *sched, struct scale_up *scale_up)
{
    struct link *after = NULL;

    list_remove(&scale_up->link);
    LIST_EACH (other, &sched->scaling.asking, struct scale_up, link) {
        /* One that has yet to get its hold back is not in its place. */
        if (other->gang->wait.reservation && is_seated_before(other, scale_up))
            after = &other->link;
    }
    list_insert(&sched->scaling.asking, after, &scale_up->link);
}

static void take_quota(struct sched *sched, struct ask *ask, const struct resources *cost)
{
    struct scale_up *scale_up = ask->gang->scale_up;

    scale_up->member_gpus = gang_member_gpus(ask->gang);
    scale_up->is_bounded = cost_is_bounded(ask->gang->charge.account, cost);
    list_as_asking(sched, scale_up);
    hold_create(sched, ask, cost);
}

void scale_up_begin(struct sched *sched, struct ask *ask, const struct resources *cost)
{
    struct gang *gang = ask->gang;
    struct scale_up *scale_up = scale_up_of(gang);

    scale_up->state = SCALE_UP_ASKING;
    /* No two are equal, so that they have the same order after a restart. */
    scale_up->memory.since = sched->scaling.stamp = MAX(sched->scaling.stamp + 1, sched->now);
    scale_up->changed_in = sched->runs;
    hold_note_reserved_nodes(gang);
    take_quota(sched, ask, cost);
    hold_begin(sched, gang);
    story_update(sched, gang);
    gang_touch(sched, gang);
    sched->scaling.asked_count++;
}

void scale_up_restore(struct sched *sched, struct gang *gang)
{
    struct resources cost = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);
    price_on_new_nodes(sched, &ask, &cost);
    take_quota(sched, &ask, &cost);
    resources_clear(&cost);
    ask_clear(&ask);
}

static int64_t end_of_patience(const struct scale_up *scale_up)
{
    int64_t since = scale_up->memory.since;

    if (scale_up->memory.is_queued)
        return scale_up->first_node_at ? scale_up->first_node_at + SCALE_UP_PATIENCE_MS
                                       : TIME_NEVER;
    /* Nodes that come and go must not put it off for ever. */
    return MIN(MAX(since, scale_up->first_node_at), since + SCALE_UP_PATIENCE_MS) +
           SCALE_UP_PATIENCE_MS;
}

int64_t scale_up_deadline(const struct scale_up *scale_up)
{
    return scale_up->state == SCALE_UP_ASKING ? end_of_patience(scale_up) : TIME_NEVER;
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
    bitset_clear(&scale_up->usable);
    list_remove(&scale_up->link);
    pause_join_class(gang);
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

/* One that ends in the run in which it began could begin again at once, and so for ever. */
void scale_up_abandon(struct sched *sched, struct gang *gang, const char *why)
{
    const struct scale_up *scale_up = gang->scale_up;

    if (scale_up->new_nodes || scale_up->changed_in == sched->runs ||
        sched->now >= end_of_patience(scale_up))
        give_up(sched, gang, why);
    else
        scale_up_withdraw(sched, gang);
}

/* The pause lets the other gang come first. */
void scale_up_yield(struct sched *sched, struct gang *gang, const struct gang *other,
                    const char *what)
{
    struct scale_up_memory *memory = &gang->scale_up->memory;
    struct buffer why = {0};

    buffer_printf(&why, "its %s went to ", what);
    gang_describe(&why, other);
    buffer_printf(&why, " in %s", other->charge.queue_path);
    set_text(&memory->failure, why.data);
    memory->paused_until = sched->now + PAUSE_FIRST_MS;
    buffer_clear(&why);
    scale_up_withdraw(sched, gang);
}

/* Its nodes may all have come since admission last tried it, or while muster was down. Returns
 * whether they have. */
static bool close_if_it_fits(struct sched *sched, struct gang *gang)
{
    struct verdict verdict;

    examine(sched, gang, NULL, &verdict);

    bool fits = !verdict.reason;

    if (fits) {
        scale_up_delays_start(sched, gang, &verdict.plan);
        eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
    }
    verdict_clear(&verdict);
    return fits;
}

static void time_out(struct sched *sched, struct gang *gang)
{
    struct buffer why = {0};

    story_tell_time_out(&why, gang->scale_up);
    give_up(sched, gang, why.data);
    buffer_clear(&why);
}

static void watch_asking(struct sched *sched, struct gang *gang)
{
    const struct scale_up *scale_up = gang->scale_up;
    int64_t deadline = scale_up_deadline(scale_up);

    if (!scale_up->refusal && sched->now < deadline) {
        if (deadline != TIME_NEVER)
            gang_wake_at(sched, gang, deadline);
        return;
    }
    if (close_if_it_fits(sched, gang))
        return;
    if (scale_up->refusal)
        give_up(sched, gang, scale_up->refusal);
    else
        time_out(sched, gang);
}

static void close_scale_up(struct sched *sched, struct gang *gang)
{
    gang->scale_up->state = SCALE_UP_CLOSED;
    if (gang_class(gang))
        eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
}

static void watch_closing(struct sched *sched, struct gang *gang)
{
    if (sched->now < gang->scale_up->close_by)
        gang_wake_at(sched, gang, gang->scale_up->close_by);
    else
        close_scale_up(sched, gang);
}

/* Nodes would be bought anew for each launch of a gang that cannot run on them. */
static void watch_served(struct sched *sched, struct gang *gang)
{
    bool is_sent_back = gang->phase == GANG_WAITING && gang->setbacks.sent_back;

    if (is_sent_back && gang->setbacks.last == SETBACK_LAUNCH_FAILED)
        give_up(sched, gang, "it got its room, and its launch failed");
    else if (gang->phase != GANG_LAUNCHING &&
             !(gang->phase == GANG_RUNNING && gang->scale_up->memory.is_queued))
        scale_up_forget(sched, gang);
}

static bool may_go_on_asking(const struct sched *sched, const struct gang *gang)
{
    return gang_class(gang) && gang_may_autoscale(sched, gang) &&
           gang->scale_up->memory.since <= sched->now + CLOCK_SKEW_MS;
}

void scale_up_watch(struct sched *sched, struct gang *gang)
{
    struct scale_up *scale_up = gang->scale_up;

    /* A record's times can be checked only here, where the present is known. */
    scale_up->memory.paused_until = MIN(scale_up->memory.paused_until, sched->now + PAUSE_MOST_MS);
    if (scale_up->state == SCALE_UP_SERVED)
        watch_served(sched, gang);
    else if (gang_asks_for_nodes(gang) && !may_go_on_asking(sched, gang))
        scale_up_withdraw(sched, gang);
    else if (scale_up->state == SCALE_UP_CLOSING)
        watch_closing(sched, gang);
    /* Without its hold it is not known which nodes have come. It is marked again once it has that.
     */
    else if (scale_up->state == SCALE_UP_ASKING && gang->wait.reservation)
        watch_asking(sched, gang);
}

/* It keeps the nodes that it has, and its deadline, as it would after a restart. */
static void ask_again(struct sched *sched, struct gang *gang)
{
    gang->scale_up->state = SCALE_UP_ASKING;
    gang->scale_up->changed_in = sched->runs;
    hold_unsettle(gang);
}

bool scale_up_note_misfit(struct sched *sched, struct gang *gang, enum reason reason)
{
    const struct scale_up *scale_up = gang->scale_up;
    bool lacks_nodes =
        reason_is_lack_of_room(reason) || reason == REASON_RESERVED || reason == REASON_WINDOW;

    if (lacks_nodes && scale_up->state == SCALE_UP_ASKING)
        return false;
    if (lacks_nodes && scale_up->changed_in != sched->runs &&
        sched->now < end_of_patience(scale_up)) {
        ask_again(sched, gang);
        return true;
    }

    char *why = xasprintf("it could not start on the nodes (%s)", reason_name(reason));

    scale_up_abandon(sched, gang, why);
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

static void begin_closing(struct sched *sched, struct gang *gang)
{
    struct scale_up *scale_up = gang->scale_up;

    scale_up->state = SCALE_UP_CLOSING;
    scale_up->close_by = sched->now + CLOSING_MOST_MS;
    scale_up->memory.is_queued = false;
    atom_replace(&scale_up->memory.mark, NULL);
    gang_wake_at(sched, gang, scale_up->close_by);
}

bool scale_up_delays_start(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    struct scale_up *scale_up = gang->scale_up;

    /* Its pods consume such a request, which must therefore stay. */
    if (scale_up->state == SCALE_UP_ASKING && has_dedicated_node(plan))
        scale_up->state = SCALE_UP_CLOSED;
    if (scale_up->state == SCALE_UP_ASKING)
        begin_closing(sched, gang);
    if (scale_up->state == SCALE_UP_CLOSING)
        hold_take_plan(sched, gang, plan);
    return scale_up->state == SCALE_UP_CLOSING;
}

/* The length of its last pause is kept until its launch has succeeded. */
static void list_as_served(struct sched *sched, struct scale_up *scale_up)
{
    struct scale_up_memory *memory = &scale_up->memory;

    scale_up->state = SCALE_UP_SERVED;
    list_append(&sched->scaling.served, &scale_up->link);
    atoms_release(memory->nodes.items, memory->nodes.len);
    VEC_CLEAR(&memory->nodes);
    atom_replace(&memory->failure, NULL);
    atom_replace(&scale_up->story, NULL);
    memory->paused_until = 0;
}

void scale_up_serve(struct sched *sched, struct gang *gang)
{
    list_as_served(sched, gang->scale_up);
    sched->scaling.served_count++;
}

void scale_up_end_wait(struct sched *sched, struct gang *gang)
{
    if (gang->scale_up->state != SCALE_UP_SERVED)
        scale_up_forget(sched, gang);
}

/* A record may have been edited, or written with other options. */
static void bound_memory(const struct sched *sched, struct scale_up_memory *memory)
{
    memory->pause = MIN(memory->pause, PAUSE_MOST_MS);
    memory->is_queued &= sched->options.dedicated_taint && memory->since;
    if (!memory->is_queued)
        atom_replace(&memory->mark, NULL);
    if (memory->failure)
        set_text(&memory->failure, memory->failure);
    while (memory->nodes.len > (memory->since ? RESERVED_NODES_MAX : 0))
        atom_release(memory->nodes.items[--memory->nodes.len]);
}

void scale_up_recall(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    const struct scale_up_memory *old = &memory->scale_up;

    if ((!old->since && !old->failure) || gang->phase != GANG_WAITING || gang->scale_up)
        return;

    struct scale_up *scale_up = scale_up_of(gang);

    scale_up_memory_copy(&scale_up->memory, old);
    bound_memory(sched, &scale_up->memory);
    if (old->since && memory->admitted) {
        list_as_served(sched, scale_up);
    } else if (old->since) {
        scale_up->state = SCALE_UP_ASKING;
        list_append(&sched->scaling.asking, &scale_up->link);
    }
}

/* ---- Events ---- */

void sched_set_autoscaling(struct sched *sched, bool is_on)
{
    if (sched->scaling.is_on == is_on)
        return;
    sched->scaling.is_on = is_on;
    sched->epoch++;
    /* Quota may be reserved for a gang that was to ask. */
    sched->admission.reasons_stale = true;
    sched->fit_epoch++;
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
