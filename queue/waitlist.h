/* waitlist.h - where classes that do not fit are parked, so that an event wakes only those that it
 * can help.
 *
 * A waitlist has a level, such as a queue's headroom, and each entry has a threshold. When the
 * level may have risen, the waitlist's owner wakes it. Only woken waitlists are measured, and an
 * entry is ready to be tried again while the level is at its threshold or above. */
#ifndef MUSTER_QUEUE_WAITLIST_H
#define MUSTER_QUEUE_WAITLIST_H

#include <stdint.h>

#include "base/list.h"
#include "base/vec.h"

struct waitlist;

/* The entries of one waitlist that have the same threshold. */
struct waitlist_step {
    struct waitlist *waitlist;
    int64_t threshold;
    VEC(struct waitlist_entry *) entries; /* in no order */
};

/* A zeroed waitlist has no `measure`, and its level counts its ticks. */
struct waitlist {
    int64_t (*measure)(struct waitlist *waitlist);
    int64_t level;
    VEC(struct waitlist_step *) steps; /* by rising threshold; none is empty */
    struct link woken;
};

/* A zeroed entry is on no waitlist, and is never ready. */
struct waitlist_entry {
    struct waitlist_step *step;
    size_t place;
};

/* The waitlists that have been woken. A zeroed struct has none. */
struct wakeups {
    struct list waitlists;
    uint64_t wakes; /* while this stays the same, no entry becomes ready */
};

/* Moves the entry here. The level is known to be below `threshold`. */
void waitlist_park(struct waitlist *waitlist, int64_t threshold, struct waitlist_entry *entry);
void waitlist_leave(struct waitlist_entry *entry);

/* Notes that the level may have risen. */
void waitlist_wake(struct wakeups *wakeups, struct waitlist *waitlist);

/* For a waitlist with no `measure`. Entries park there at `level + 1`, so this readies them all. */
void waitlist_tick(struct wakeups *wakeups, struct waitlist *waitlist);

/* Measures the woken waitlists, drops those with no ready entry, and counts the ready entries. */
size_t waitlists_measure(struct wakeups *wakeups);

static inline bool waitlist_entry_is_ready(const struct waitlist_entry *entry)
{
    const struct waitlist_step *step = entry->step;

    return step && step->waitlist->woken.list && step->threshold <= step->waitlist->level;
}

/* Every entry must have left. */
void waitlist_clear(struct waitlist *waitlist);

#endif
