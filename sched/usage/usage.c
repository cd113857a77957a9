/* usage.c - the hand-over of past use to whoever stores it, and standings for people. */
#include "sched/usage.h"

#include "queue/fair_share.h"
#include "sched/usage/accrual.h"

void sched_report_use(struct sched *sched, use_sink *sink, void *context)
{
    sched->tree->past.sink = sink;
    sched->tree->past.sink_context = context;
}

void sched_await_use(struct sched *sched)
{
    sched->tree->past.is_unread = true;
}

struct past_use *sched_resume_use(struct sched *sched, int64_t time)
{
    past_use_resume(&sched->tree->past, time);
    sched->accrual.cut_at = MAX(sched->accrual.cut_at, time);
    sched_use_stored(sched, time);
    sched->tree->ranked_at = 0;
    sched->admission.reasons_stale = true;
    return &sched->tree->past;
}

void sched_count_use(struct sched *sched, int64_t now)
{
    past_use_set_time(&sched->tree->past, now);
    accrual_count(sched);
}

void sched_flush_use(struct sched *sched, int64_t now)
{
    sched_count_use(sched, now);
    past_use_flush(&sched->tree->past);
}

int64_t sched_cut_use(struct sched *sched, int64_t now)
{
    sched_flush_use(sched, now);
    sched->accrual.cut_at = sched->tree->past.now;
    return sched->accrual.cut_at;
}

void sched_use_stored(struct sched *sched, int64_t cut)
{
    sched->accrual.stored_to = cut;
}

bool sched_queue_standing(const struct sched *sched, const char *path, struct standing_view *view)
{
    const struct queue *queue = queue_tree_find(sched->tree, path);

    if (!queue || !queue->parent || !queue->contends || queue->parent->contenders.len < 2)
        return false;
    *view = (struct standing_view){queue->path, 1, queue->parent->contenders.len,
                                   queue_recent_gpus(queue, sched->tree->past.now),
                                   queue->rank.share < 0};
    while (queue->parent->contenders.items[view->place - 1] != queue)
        view->place++;
    return true;
}

bool sched_user_standing(struct sched *sched, const char *uid, struct standing_view *view)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    struct strmap seen = {0};

    if (!gang || !gang_class(gang) || gang_policy(gang)->sort != QUEUE_SORT_FAIR)
        return false;

    struct meter *own = account_user(gang->charge.account);

    *view = (struct standing_view){
        own->name, .recent_gpus = user_recent_gpus(sched->tree, own, sched->tree->past.now)};
    VEC_EACH (eqclass, &gang_leaf(gang)->classes) {
        strmap_put(&seen, (*eqclass)->user->name, *eqclass);
        if ((*eqclass)->user == own && !view->place)
            view->place = strmap_len(&seen);
    }
    view->rivals = strmap_len(&seen);
    strmap_clear(&seen, NULL);
    return view->rivals > 1;
}
