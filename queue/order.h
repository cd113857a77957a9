/* order.h - which waiting gang is tried next. Ties break on age and serial, so the order is the
 * same in every run.
 *
 * Gangs of one leaf that ask for the same thing form an equivalence class, and only its head is
 * tried. Classes are ranked within their leaf by priority, their user's standing and then age, and
 * queues among their siblings by guarantee, priority and then standing. A class that does not fit
 * is parked on a waitlist. */
#ifndef MUSTER_QUEUE_ORDER_H
#define MUSTER_QUEUE_ORDER_H

#include "base/heap.h"
#include "queue/tree.h"

/* The rank must not change while the waiter is in a class. Its share is unused. */
struct waiter {
    struct rank rank;
    struct eqclass *eqclass;
    struct heap_handle handle;
};

/* An equivalence class. Start from a zeroed struct with `leaf` and `user` set. It is in its leaf's
 * `classes` while it has waiters. */
struct eqclass {
    struct queue *leaf;
    struct meter *user; /* there */
    struct waitlist_entry entry;
    struct rank rank; /* its head's, with its user's standing as the share */
    struct waiter *head;
    struct heap waiters;
};

/* The waiter's place among all in its leaf. It must be in a class. */
static inline struct rank waiter_rank(const struct waiter *waiter)
{
    struct rank rank = waiter->rank;

    rank.share = waiter->eqclass->rank.share;
    return rank;
}

/* A class is ready to be tried when its first waiter joins. */
void eqclass_join(struct queue_tree *tree, struct eqclass *eqclass, struct waiter *waiter);

/* Returns whether the class is now empty, and so needs no more cleaning up. */
bool eqclass_leave(struct queue_tree *tree, struct waiter *waiter);

/* Makes the class ready, whatever waitlist it was on. */
void eqclass_reopen(struct queue_tree *tree, struct eqclass *eqclass);

/* Its place in its leaf's `classes`. */
size_t eqclass_place(const struct eqclass *eqclass);

/* Parks the class until it is reopened, and lists its leaf as `blocking`. From then on, a change to
 * the leaf's classes lists it as `to_recheck`. The caller takes it off both lists. */
void eqclass_block(struct queue_tree *tree, struct eqclass *eqclass);

static inline bool eqclass_is_blocked(const struct eqclass *eqclass)
{
    return eqclass->entry.step && eqclass->entry.step->waitlist == &eqclass->leaf->blocked;
}

size_t leaf_blocked_classes(const struct queue *leaf);

/* Lists a blocking leaf as `to_recheck`, after a change that is not to its classes. */
void leaf_recheck_blocking(struct queue_tree *tree, struct queue *leaf);

/* Whether `a` is ahead of `b` in this leaf. */
bool rank_is_ahead(const struct queue *leaf, const struct rank *a, const struct rank *b);
bool waiter_is_ahead(const struct waiter *a, const struct waiter *b);

/* A queue is ranked by the priority of its first gang, which the gangs behind that one may lack.
 * These two judge a gang of `leaf` by its own, as of the last update. It need not be queued. */
bool rank_is_below_queues(const struct queue *leaf, const struct rank *rank);
bool rank_is_behind_leaf(const struct queue_tree *tree, const struct queue *leaf,
                         const struct rank *rank, const struct queue *other);

/* Brings the ranks up to date with the queues' use. */
void order_update(struct queue_tree *tree);

/* For when the cluster's capacity has changed, or past use has faded. */
void order_invalidate(struct queue_tree *tree);

/* Offers the ready classes in order until `try` returns true or makes another ready, and returns
 * whether it did. `try` may park classes; if it changes anything else it must return true. */
bool order_offer(struct queue_tree *tree, bool (*try)(void *context, struct eqclass *eqclass),
                 void *context);

/* Visits the leaves with waiting gangs in the order of the last update, until `visit` returns true,
 * which it must if it changes a class. Returns whether it did. */
bool order_visit(struct queue *from, bool (*visit)(void *context, struct queue *leaf),
                 void *context);

#endif
