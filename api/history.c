#include "api/history.h"

#include "api/census.h"
#include "base/atom.h"

static void rank_leaf(struct point *point, const struct queue *leaf)
{
    int64_t gpus = resources_get(&leaf->meter.used, RESOURCE_PHYSICAL_GPU);

    for (size_t i = HISTORY_QUEUES; i > 0 && gpus > point->queues[i - 1].gpus; i--) {
        if (i < HISTORY_QUEUES)
            point->queues[i] = point->queues[i - 1];
        point->queues[i - 1].path = leaf->path;
        point->queues[i - 1].gpus = gpus;
    }
}

struct point point_take(const struct journal *journal)
{
    const struct queue_tree *tree = sched_tree(journal->sched);
    const struct tally *all = &journal->tallies.all;
    struct census census;

    census_take(&census, journal, loop_now(journal->loop));

    struct point point = {
        .time = loop_now(journal->loop),
        .total = census.all.total,
        .used = census.all.used,
        .waiting = resources_get(&all->waiting, RESOURCE_PHYSICAL_GPU),
        .running_jobs = all->shown[STATE_LAUNCHING] + all->shown[STATE_RUNNING],
        .waiting_jobs = all->shown[STATE_WAITING],
        .pods = resources_get(&tree->root->meter.used, RESOURCE_PODS),
    };

    census_clear(&census);
    STRMAP_EACH (each, &tree->by_path) {
        if (((const struct queue *)each.value)->children.len == 0)
            rank_leaf(&point, each.value);
    }
    for (size_t i = 0; i < HISTORY_QUEUES; i++)
        point.queues[i].path = atom_get(point.queues[i].path);
    return point;
}

void point_clear(struct point *point)
{
    for (size_t i = 0; i < HISTORY_QUEUES; i++)
        atom_release(point->queues[i].path);
}

static void add(struct points *points, const struct point *point, int64_t span)
{
    for (size_t i = 0; i < HISTORY_QUEUES; i++)
        atom_hold(point->queues[i].path);
    VEC_PUSH(points, *point);
    while (points->items[0].time <= point->time - span) {
        point_clear(&points->items[0]);
        VEC_REMOVE(points, 0);
    }
}

void history_sample(struct history *history, const struct journal *journal)
{
    struct point point = point_take(journal);

    add(&history->fine, &point, HISTORY_FINE_SPAN);
    if (!history->coarse.len || point.time - VEC_LAST(&history->coarse).time >= MINUTE_MS)
        add(&history->coarse, &point, HISTORY_SPAN);
    point_clear(&point);
}

static void points_clear(struct points *points)
{
    VEC_EACH (point, points)
        point_clear(point);
    VEC_CLEAR(points);
}

void history_clear(struct history *history)
{
    points_clear(&history->fine);
    points_clear(&history->coarse);
}
