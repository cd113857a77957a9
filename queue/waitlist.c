/* waitlist.c - keeps the entries in steps by threshold, so the ready ones are found without looking
 * at the rest. */
#include "queue/waitlist.h"

#include <assert.h>

/* Where the step for `threshold` is, or where it belongs. */
static size_t step_place(const struct waitlist *waitlist, int64_t threshold)
{
    size_t low = 0;
    size_t high = waitlist->steps.len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (waitlist->steps.items[middle]->threshold < threshold)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void waitlist_leave(struct waitlist_entry *entry)
{
    struct waitlist_step *step = entry->step;

    if (!step)
        return;

    struct waitlist_entry *last = VEC_POP(&step->entries);

    step->entries.items[entry->place] = last;
    last->place = entry->place;
    entry->step = NULL;
    if (!step->entries.len) {
        VEC_REMOVE(&step->waitlist->steps, step_place(step->waitlist, step->threshold));
        VEC_CLEAR(&step->entries);
        free(step);
    }
}

void waitlist_park(struct waitlist *waitlist, int64_t threshold, struct waitlist_entry *entry)
{
    waitlist_leave(entry);

    size_t place = step_place(waitlist, threshold);

    if (place == waitlist->steps.len || waitlist->steps.items[place]->threshold != threshold) {
        struct waitlist_step step = {waitlist, threshold, {0}};

        VEC_INSERT(&waitlist->steps, place, xmemdup(&step, sizeof(step)));
    }
    entry->step = waitlist->steps.items[place];
    entry->place = entry->step->entries.len;
    VEC_PUSH(&entry->step->entries, entry);
    waitlist->level = MIN(waitlist->level, threshold - 1);
}

void waitlist_wake(struct wakeups *wakeups, struct waitlist *waitlist)
{
    if (!waitlist->steps.len)
        return;
    list_append(&wakeups->waitlists, &waitlist->woken);
    wakeups->wakes++;
}

void waitlist_tick(struct wakeups *wakeups, struct waitlist *waitlist)
{
    waitlist->level++;
    waitlist_wake(wakeups, waitlist);
}

static size_t count_ready(const struct waitlist *waitlist)
{
    size_t count = 0;

    VEC_EACH (step, &waitlist->steps) {
        if ((*step)->threshold > waitlist->level)
            break;
        count += (*step)->entries.len;
    }
    return count;
}

size_t waitlists_measure(struct wakeups *wakeups)
{
    size_t total = 0;

    LIST_EACH (waitlist, &wakeups->waitlists, struct waitlist, woken) {
        if (waitlist->measure && waitlist->steps.len) {
            int64_t level = waitlist->measure(waitlist);

            wakeups->wakes += level > waitlist->level;
            waitlist->level = level;
        }

        size_t count = count_ready(waitlist);

        if (!count)
            list_remove(&waitlist->woken);
        total += count;
    }
    return total;
}

void waitlist_clear(struct waitlist *waitlist)
{
    assert(!waitlist->steps.len);
    list_remove(&waitlist->woken);
    VEC_CLEAR(&waitlist->steps);
}
