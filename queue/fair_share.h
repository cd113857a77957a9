/* fair_share.h - whose turn it is among sibling queues, and among the users of a leaf, by what they
 * use now and have used lately. docs/usage.md states the rule. */
#ifndef MUSTER_QUEUE_FAIR_SHARE_H
#define MUSTER_QUEUE_FAIR_SHARE_H

#include "queue/tree.h"

/* Lower goes first. Below its guarantee it is queue_share(). */
double queue_standing(const struct queue_tree *tree, const struct queue *queue);

/* Of a user's meter in a leaf, where lower goes first. It is 0 unless users take turns there. */
double user_standing(struct queue_tree *tree, struct meter *user);

/* Whether its past use counts among its siblings. */
bool queue_is_remembered(const struct queue *queue);

/* The GPUs that count as their recent use at that time; 0 where fair share has no memory. */
double queue_recent_gpus(const struct queue *queue, int64_t time);
double user_recent_gpus(struct queue_tree *tree, struct meter *user, int64_t time);

/* Whether past use has faded or grown enough for all to be ranked anew. */
bool standings_are_stale(const struct queue_tree *tree);

#endif
