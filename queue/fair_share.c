/* fair_share.c - past use alone would give all the room that is free at one moment to whoever is
 * ahead, so present use counts too. */
#include "queue/fair_share.h"

#include <math.h>

#include "queue/share.h"

/* Recent use counts so many times as much as present use. */
#define PAST_WEIGHT 4

/* A queue's recent use counts in hundredths of a GPU, so that moments of use decide nothing. A
 * user's is rounded only so that equal use ties. */
#define QUEUE_STEPS_PER_GPU 100
#define USER_STEPS_PER_GPU 1e9

#define RANKINGS_PER_HALF_LIFE 1000

static double recent_gpus(const struct past_sum *sum, int64_t time, double steps)
{
    return MAX(floor(past_sum_recent(sum, time) * steps), 0) / steps;
}

static double past_share(const struct queue_tree *tree, double gpus)
{
    int64_t capacity = resources_get(&tree->capacity, RESOURCE_PHYSICAL_GPU);

    return capacity > 0 ? PAST_WEIGHT * gpus * GPU_WHOLE / (double)capacity : 0;
}

bool queue_is_remembered(const struct queue *queue)
{
    return (queue->parent ? queue->parent : queue)->settings.policy.half_life != TIME_NEVER;
}

double queue_recent_gpus(const struct queue *queue, int64_t time)
{
    return queue_is_remembered(queue) ? recent_gpus(queue->meter.past, time, QUEUE_STEPS_PER_GPU)
                                      : 0;
}

double queue_standing(const struct queue_tree *tree, const struct queue *queue)
{
    double share = queue_share(tree, queue);

    if (share < 0)
        return share;
    return share + past_share(tree, queue_recent_gpus(queue, tree->ranked_at)) /
                       queue->settings.policy.weight;
}

double user_recent_gpus(struct queue_tree *tree, struct meter *user, int64_t time)
{
    if (user->queue->settings.policy.half_life == TIME_NEVER)
        return 0;
    if (!user->past)
        user->past = past_sum_get(&tree->past, user->queue->path, user->name);
    return recent_gpus(user->past, time, USER_STEPS_PER_GPU);
}

double user_standing(struct queue_tree *tree, struct meter *user)
{
    if (user->queue->settings.policy.sort != QUEUE_SORT_FAIR)
        return 0;
    return dominant_share(tree, &user->used) +
           past_share(tree, user_recent_gpus(tree, user, tree->ranked_at));
}

bool standings_are_stale(const struct queue_tree *tree)
{
    int64_t age = tree->past.now - tree->ranked_at;

    return age > 0 && age >= MIN(tree->least_half_life / RANKINGS_PER_HALF_LIFE, MINUTE_MS);
}
