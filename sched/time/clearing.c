#include "sched/time/clearing.h"

#include "base/instant.h"
#include "base/text.h"
#include "gpu/claimed.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/preemption/deferral.h"
#include "sched/preemption/preempt.h"
#include "sched/reservation/reserve.h"
#include "sched/time/windows.h"

/* An event's message may have 1 KiB. */
#define NAMED_BYTES_MAX 500

static uint64_t windows_of_member(const struct sched *sched, struct member *member)
{
    const struct seat *seat = member_seat(member);

    return seat && member_state(member) == MEMBER_SEATED
               ? windows_of_node(sched, seat->booking.node)
               : 0;
}

/* When the gang must leave the first of these windows, or TIME_NEVER. */
static int64_t first_due(const struct sched *sched, const struct gang *gang, uint64_t set,
                         size_t *place)
{
    int64_t first = TIME_NEVER;

    if (gang->terms.never_victim || !gang->charge.account ||
        !sched->tree->config->preemption_enabled)
        return TIME_NEVER;

    WINDOWS_EACH (each, set) {
        const struct window *window = window_at(sched, each);
        int64_t start = window_next(window, sched->now).start;

        if (start == TIME_NEVER || window_admits(window, gang_leaf(gang)->path) ||
            window_leave_at(gang, start) >= first)
            continue;
        first = window_leave_at(gang, start);
        *place = each;
    }
    return first;
}

int64_t clearing_due(const struct sched *sched, const struct gang *gang, size_t *place)
{
    uint64_t set = 0;

    GANG_MEMBERS_EACH (member, gang)
        set |= windows_of_member(sched, member);
    return first_due(sched, gang, set, place);
}

/* Whether the role keeps its minimum without the members on those nodes. In an array any will do;
 * otherwise the first are the minimum. */
static bool can_spare(const struct sched *sched, const struct gang *gang, const struct role *role,
                      uint64_t set)
{
    uint32_t staying = 0;
    bool loses = false;

    MEMBERS_EACH (member, role) {
        enum member_state state = member_state(member);

        if (!(windows_of_member(sched, member) & set))
            staying += state == MEMBER_SEATED || (state == MEMBER_DONE && !gang->terms.is_array);
        else if (staying < role->required && !gang->terms.is_array)
            return false;
        else
            loses = true;
    }
    return !loses || staying >= role->required;
}

/* A window that was already open when muster learned of it is no reason to cut a grace period. */
static int64_t deadline_for(const struct sched *sched, const struct gang *gang, int64_t start)
{
    return start <= sched->windows.loaded_at ? sched->now + gang_policy(gang)->max_grace
                                             : MAX(window_clear_by(start), sched->now);
}

int64_t clearing_deadline(const struct sched *sched, const struct gang *gang)
{
    uint64_t set = 0;
    size_t place = 0;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        set |= windows_of_node(sched, pod->seat.booking.node);
    if (first_due(sched, gang, set, &place) == TIME_NEVER)
        return 0;

    return deadline_for(sched, gang, window_next(window_at(sched, place), sched->now).start);
}

static void make_way(struct sched *sched, struct gang *gang, size_t place)
{
    const struct window *window = window_at(sched, place);
    int64_t start = window_next(window, sched->now).start;
    bool goes_on = gang->phase == GANG_RUNNING;
    struct buffer why = {0};

    buffer_printf(&why, "made way for the window %s, which starts at ", window->name);
    instant_format(&why, start);
    VEC_EACH (role, &gang->roles)
        goes_on &= can_spare(sched, gang, role, window_bit(place));
    if (goes_on)
        gang->setbacks.evict_by = deadline_for(sched, gang, start);
    else
        evict_gang(sched, gang,
                   (struct eviction_order){EVICTED_FOR_A_WINDOW, why.data,
                                           deadline_for(sched, gang, start), start <= sched->now});
    GANG_MEMBERS_EACH (member, gang) {
        if (goes_on && (windows_of_member(sched, member) & window_bit(place)))
            evict_member(sched, gang, member, why.data);
    }
    buffer_clear(&why);
}

void clearing_watch(struct sched *sched, struct gang *gang)
{
    size_t place = 0;
    int64_t due = clearing_due(sched, gang, &place);

    if (due <= sched->now)
        make_way(sched, gang, place);
    else if (due != TIME_NEVER)
        gang_wake_at(sched, gang, due);
}

static bool has_ended_since(const struct sched *sched, int64_t time)
{
    for (size_t i = 0; i < sched->windows.count; i++) {
        if (window_next(window_at(sched, i), time).end <= sched->now)
            return true;
    }
    return false;
}

bool clearing_begin_run(struct sched *sched)
{
    struct windows *windows = &sched->windows;

    windows_follow_nodes(sched);
    if (!windows->loaded_at) {
        windows->loaded_at = sched->now;
        windows->reviewed_at = 0;
        return false;
    }
    if (sched->now < windows->review_at)
        return false;
    if (has_ended_since(sched, windows->reviewed_at))
        note_freed(sched);
    return true;
}

/* Pods on a window's nodes that do not belong there. */
struct leftovers {
    size_t count;
    size_t named;
    struct buffer names;
};

static bool is_work(const struct pod *pod)
{
    return pod->gang || gpu_request(&pod->shape->request) || shape_claims_worth(pod->shape);
}

static void note_leftover(struct leftovers *left, const struct pod *pod)
{
    left->count++;
    if (left->names.len < NAMED_BYTES_MAX)
        buffer_printf(&left->names, "%s%s/%s on %s%s", left->named++ ? ", " : "", pod->space->name,
                      pod->name, pod->node, pod->terminating ? " (stopping)" : "");
}

static void list_leftovers(const struct sched *sched, size_t place, bool of_work,
                           struct leftovers *left)
{
    VEC_EACH (node, &sched->cluster->nodes) {
        if (!(windows_of_node(sched, *node) & window_bit(place)))
            continue;
        SEATS_EACH (seat, *node) {
            const struct pod *pod = seat->of_pod ? CONTAINER_OF(seat, struct pod, seat) : NULL;
            bool belongs =
                seat->account && window_admits(window_at(sched, place), seat->account->leaf->path);

            if (pod && pod->node && !belongs && is_work(pod) == of_work)
                note_leftover(left, pod);
        }
    }
}

/* Every node has the pods of some DaemonSets, so those that are not work come last, and are no
 * cause for a warning. */
static void report_start(struct sched *sched, size_t place)
{
    const struct window *window = window_at(sched, place);
    struct leftovers left = {0};
    struct buffer text = {0};
    int64_t nodes = 0;

    VEC_EACH (set, &sched->rooms.windows)
        nodes += (*set & window_bit(place)) != 0;
    list_leftovers(sched, place, true, &left);

    bool is_occupied = left.count > 0;

    list_leftovers(sched, place, false, &left);
    buffer_printf(&text, "The window %s keeps %lld node%s until ", window->name, (long long)nodes,
                  text_plural(nodes));
    instant_format(&text, window_next(window, sched->now).end);
    if (left.count)
        buffer_printf(&text, ". Other pods are still there: %s", left.names.data);
    if (left.count > left.named)
        buffer_printf(&text, ", and %zu more", left.count - left.named);
    notify_window(sched, is_occupied || !nodes ? ACTION_WINDOW_WARNING : ACTION_WINDOW_OPEN,
                  text.data);
    buffer_clear(&left.names);
    buffer_clear(&text);
}

void clearing_end_run(struct sched *sched)
{
    struct windows *windows = &sched->windows;

    for (size_t i = 0; i < windows->count; i++) {
        int64_t start = window_next(window_at(sched, i), sched->now).start;

        if (start <= sched->now && (start > windows->reviewed_at || !windows->reviewed_at))
            report_start(sched, i);
    }
    windows->reviewed_at = sched->now;
    windows->review_at = windows_next_change(sched, sched->now);
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        uint64_t set = reservation_windows(sched, reservation);
        int64_t from = MAX(sched->now, reservation->until);

        windows->review_at =
            MIN(windows->review_at, windows_close_at(sched, reservation->gang, set, from));
    }
}
