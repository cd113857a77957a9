/* rooms.h - the waitlists of gangs that wait for nodes.
 *
 * For each shape of pod that has failed to fit, this keeps the set of nodes on which one may. The
 * set starts from a survey. A node joins when it gains enough room, and leaves when a count finds
 * it full. So a pod that ends costs one look at its node for each shape, however many gangs
 * wait.
 *
 * Where very many shapes wait, even that is too much. Shapes that differ only within a factor of
 * two in CPU and memory then share a *band*: the room of the smallest such pod. A shape cannot fit
 * while its band does not, so only the band is watched, until it has room that the shape cannot
 * use. */
#ifndef MUSTER_QUEUE_ROOMS_H
#define MUSTER_QUEUE_ROOMS_H

#include "base/bitset.h"
#include "queue/survey.h"
#include "queue/waitlist.h"

/* The room for one shape of pod. */
struct room;

/* Start from a zeroed struct with the first three fields set. */
struct rooms {
    const struct cluster *cluster;
    struct planner *planner;
    struct wakeups *wakeups;

    struct strmap by_key;
    struct strmap bands;
    struct list surveyed; /* the rooms and bands that are watched */
    struct list banded;   /* the rooms that are surveyed, and leave the watching to their bands */
    struct bitset gained; /* by node index, since the last rooms_wake() */
    uint64_t changes;     /* to any node's room */

    /* By node index: a bit for each window that it is in. The owner keeps it up to date. */
    VEC(uint64_t) windows;
};

/* NULL is in none. */
static inline uint64_t rooms_windows_of(const struct rooms *rooms, const struct node *node)
{
    return node && node->index < rooms->windows.len ? rooms->windows.items[node->index] : 0;
}

/* Pair it with room_release(). */
struct room *room_get(struct rooms *rooms, const struct plan_role *role);
void room_release(struct room *room);

/* The part of the room that is in none of these windows. It lasts as long as the room. Its survey
 * counts all nodes, so ask it only room_has(). */
struct room *room_outside(struct room *room, uint64_t windows);

/* Whether so many fit: in any room that is not in use, or only in that which is unreserved. It is
 * true before the first survey. Every gain must have been passed to rooms_wake(), and no seat may
 * be lifted. */
bool room_has(struct room *room, int64_t wanted, bool unreserved);

/* Where to wait once room_has() has said no. It may be the band's, whose level can be higher than
 * how many fit. */
struct waitlist *room_waitlist(struct room *room, bool unreserved);

/* For a ready entry. If only the room's band has made it so, parks it again and returns true. */
bool room_holds_back(struct room *room, struct waitlist_entry *entry);

/* Takes a survey unless there is a recent one. It is for copies_reason(): `ever` is exact, `pooled`
 * may lag until rooms_forget() in a large cluster, and the rest may be left out. */
const struct copies *room_survey(struct room *room);

/* Notes that the node has more room, or has changed which pods it suits. */
void rooms_gain(struct rooms *rooms, const struct node *node);

/* Notes that some node has less. */
void rooms_lose(struct rooms *rooms);

/* Wakes the waitlists of the shapes that fit on a node that has gained room. */
void rooms_wake(struct rooms *rooms);

/* Forgets every survey. Each class that is parked here must then be reopened. */
void rooms_forget(struct rooms *rooms);

/* Every room must have been released. */
void rooms_clear(struct rooms *rooms);

#endif
