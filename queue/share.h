/* share.h - what a queue is entitled to: its fair share, its guarantee, and whom its jobs may
 * evict. These only read the meters. */
#ifndef MUSTER_QUEUE_SHARE_H
#define MUSTER_QUEUE_SHARE_H

#include "queue/tree.h"

/* What the queue uses now. From -1 to 0 while it is below its guarantee; after that the dominant
 * share of the cluster that it borrows, divided by its weight. */
double queue_share(const struct queue_tree *tree, const struct queue *queue);

/* The largest fraction of the cluster that `cost` is of any resource, GPUs counted as devices. */
double dominant_share(const struct queue_tree *tree, const struct resources *cost);

/* A priority as the queue's parent sees it, after the queue's offset and fence. */
int64_t queue_lift_priority(const struct queue *queue, int64_t priority);

/* A job and what it costs. */
struct queue_job {
    const struct queue *leaf;
    int32_t priority;
    const struct resources *cost;
};

/* Above 0 if `a` has the higher priority where the two queues meet, 0 if they are equal. */
int queue_job_compare_priority(const struct queue_job *a, const struct queue_job *b);

/* Above 0 if only `a`'s side is below its guarantee where the two leaves meet, and below 0 if only
 * `b`'s is. */
int queue_compare_claims(const struct queue_tree *tree, const struct queue *a,
                         const struct queue *b);

/* The part of a waiting job's cost that would come out of other queues' idle guarantees, or NULL.
 */
const struct resource *queue_job_encroaches(const struct queue_tree *tree,
                                            const struct queue_job *job);

/* Whether `a` is served before `b` where their queues meet, by priority and share. */
bool queue_job_comes_first(const struct queue_tree *tree, const struct queue_job *a,
                           const struct queue_job *b);

/* False if no job of the leaf could evict anybody, whatever it asks for. */
bool queue_may_preempt(const struct queue *leaf);

/* Whether it may reclaim under a guarantee of physical GPUs, where the model of GPU matters. */
bool queue_reclaims_gpus(const struct queue *leaf);

/* Whether the queues give a waiting job a right to evict anybody at all. */
bool queue_job_may_preempt(const struct queue_job *preemptor);

/* Whether the nearest guarantee that names what the job uses covers it. */
bool queue_job_is_guaranteed(const struct queue_job *job, bool charged);

/* Whether the queues let a waiting job evict a running one, whose cost is still charged. */
bool queue_job_may_evict(const struct queue_job *preemptor, const struct queue_job *victim);

/* Whether it could evict this other waiting job, if that were running. */
bool queue_job_outranks_waiting(const struct queue_job *preemptor, const struct queue_job *other);

#endif
