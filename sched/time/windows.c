#include "sched/time/windows.h"

#include "base/instant.h"
#include "sched/gang/gang.h"
#include "sched/preemption/lost_work.h"
#include "sched/rehearsal/rehearsal.h"
#include "sched/time/notice.h"

/* Between the end of a pod's grace period and the news that it has gone. */
#define STOP_MARGIN_MS (5 * SECOND_MS)

/* A search for free time gives up after so many occurrences. */
#define OCCURRENCES_MAX 64

static void match_nodes(struct sched *sched)
{
    struct windows *windows = &sched->windows;

    windows->node_epoch = sched->cluster->node_epoch;
    sched->rooms.windows.len = 0;
    memset(windows->sharing, 0, sizeof(windows->sharing));
    VEC_EACH (node, &sched->cluster->nodes) {
        uint64_t set = 0;

        for (size_t i = 0; *node && (*node)->present && i < windows->count; i++) {
            if (selector_matches(&window_at(sched, i)->nodes, &(*node)->spec.labels))
                set |= window_bit(i);
        }
        WINDOWS_EACH (place, set)
            windows->sharing[place] |= set;
        VEC_PUSH(&sched->rooms.windows, set);
    }
}

void windows_load(struct sched *sched)
{
    /* Members that lack a node may have been kept out by a window that is gone. */
    if (sched->windows.count)
        sched->seen.grown_at = -1;
    sched->windows.count = sched->tree->config->windows.len;
    sched->windows.loaded_at = 0;
    if (sched->windows.count)
        match_nodes(sched);
}

void windows_follow_nodes(struct sched *sched)
{
    if (sched->windows.node_epoch != sched->cluster->node_epoch)
        match_nodes(sched);
}

uint64_t windows_of_plan(const struct sched *sched, const struct plan *plan)
{
    uint64_t set = 0;

    VEC_EACH (node, &plan->nodes)
        set |= windows_of_node(sched, *node);
    return set;
}

int64_t window_clear_by(int64_t start)
{
    return start - STOP_MARGIN_MS;
}

/* From then on the gang's pods might not stop in time. */
static int64_t last_call(const struct gang *gang, int64_t start)
{
    return window_clear_by(start) - gang_policy(gang)->max_grace;
}

int64_t window_leave_at(const struct gang *gang, int64_t start)
{
    int64_t end = gang_declared_end(gang);

    /* Its limit alone would leave it a grace period that reaches into the window. */
    if (gang->time.expired)
        return last_call(gang, start);
    if (end > start)
        return last_call(gang, start);

    /* An end that is only declared must not use up the time for its notice. */
    int64_t latest = gang->terms.notice
                         ? gang_last_call(gang, window_clear_by(start)) - gang_notice(gang)
                         : start;

    /* A gang that ends on time takes a moment to say so. */
    return MAX(last_call(gang, start), MIN(end + SECOND_MS, latest));
}

static bool keeps_out(const struct window *window, const struct gang *gang)
{
    return !window_admits(window, gang_leaf(gang)->path);
}

bool windows_leave_a_gap(const struct sched *sched, const struct gang *gang, uint64_t set,
                         int64_t from)
{
    for (int step = 0; step < OCCURRENCES_MAX; step++) {
        int64_t free_at = from;

        WINDOWS_EACH (other, set) {
            const struct window *window = window_at(sched, other);
            const struct occurrence next = window_next(window, from);

            if (window->every && next.start < from + gang->terms.runtime && keeps_out(window, gang))
                free_at = MAX(free_at, next.end);
        }
        if (free_at == from)
            return true;
        from = free_at;
    }
    return false;
}

/* A gang that would be cut short does better to wait, unless no later start would help. */
static bool waits_it_out(const struct sched *sched, const struct gang *gang, size_t place,
                         int64_t end)
{
    return gang->terms.runtime > 0 && !gang_is_admitted(gang) && !gang_is_evictable(gang) &&
           (!window_at(sched, place)->every ||
            windows_leave_a_gap(sched, gang, sched->windows.sharing[place], end));
}

static int64_t end_if_started(const struct gang *gang, int64_t time)
{
    if (gang_is_admitted(gang))
        return gang_declared_end(gang) > time ? gang_declared_end(gang) : TIME_NEVER;
    return gang->terms.runtime > 0 ? time + gang->terms.runtime : TIME_NEVER;
}

struct access windows_access(const struct sched *sched, const struct gang *gang, int64_t time)
{
    int64_t end = end_if_started(gang, time);
    struct access access = {0};

    for (size_t i = 0; i < sched->windows.count; i++) {
        const struct occurrence next = window_next(window_at(sched, i), time);

        if (next.start == TIME_NEVER || !sched->windows.sharing[i])
            continue;

        bool is_near = time >= last_call(gang, next.start);

        if (!keeps_out(window_at(sched, i), gang))
            access.own |= next.start <= time ? window_bit(i) : 0;
        /* One that has overrun and been requeued would come back for as long again, and again. */
        else if (end <= next.start && !(is_near && gang_was_evicted(gang)))
            continue;
        else if (is_near || waits_it_out(sched, gang, i, next.end))
            access.closed |= window_bit(i);
        else
            access.risky |= window_bit(i);
    }
    return access;
}

int64_t windows_open_at(const struct sched *sched, const struct gang *gang, uint64_t set,
                        int64_t time)
{
    for (int step = 0; step < OCCURRENCES_MAX; step++) {
        uint64_t closed = windows_access(sched, gang, time).closed & set;
        int64_t from = time;

        if (!closed)
            return time;
        WINDOWS_EACH (place, closed)
            time = MAX(time, window_next(window_at(sched, place), from).end);
    }
    return TIME_NEVER;
}

static int64_t earlier_after(int64_t time, int64_t best, int64_t other)
{
    return other > time ? MIN(best, other) : best;
}

int64_t windows_close_at(const struct sched *sched, const struct gang *gang, uint64_t set,
                         int64_t time)
{
    int64_t first = TIME_NEVER;

    WINDOWS_EACH (place, set) {
        int64_t start = window_next(window_at(sched, place), time).start;

        if (start == TIME_NEVER || !keeps_out(window_at(sched, place), gang))
            continue;
        first = earlier_after(time, first, last_call(gang, start));
        first = earlier_after(time, first, start - gang->terms.runtime + 1);
    }
    return first;
}

int64_t windows_next_change(const struct sched *sched, int64_t time)
{
    int64_t first = TIME_NEVER;

    for (size_t i = 0; i < sched->windows.count; i++) {
        const struct occurrence next = window_next(window_at(sched, i), time);

        first = MIN(first, next.start > time ? next.start : next.end);
    }
    return first;
}

void windows_explain(struct buffer *out, const struct sched *sched, const struct gang *gang,
                     uint64_t set)
{
    struct occurrence first = {TIME_NEVER, TIME_NEVER};
    const struct window *window = window_at(sched, 0);

    WINDOWS_EACH (place, set) {
        const struct occurrence next = window_next(window_at(sched, place), sched->now);

        if (next.start < first.start) {
            first = next;
            window = window_at(sched, place);
        }
    }
    buffer_printf(out, "The window %s keeps nodes that it needs for ", window->name);
    window_describe_use(out, window);
    buffer_puts(out, " from ");
    instant_format(out, first.start);
    buffer_puts(out, " until ");
    instant_format(out, first.end);
    buffer_puts(out, ".");
    if (first.start < sched->now + SECOND_MS ||
        (gang_was_evicted(gang) && sched->now >= last_call(gang, first.start)))
        return;
    buffer_puts(out, " A job may start there if it declares a run time of up to ");
    duration_format(out, (first.start - sched->now) / SECOND_MS * SECOND_MS);
    buffer_puts(out, " (muster/expected-runtime).");
}
