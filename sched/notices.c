#include "sched/notices.h"

void gang_touch(struct sched *sched, struct gang *gang)
{
    list_append(&sched->dirty, &gang->dirty);
}

void gang_show(const struct sched *sched, const struct gang *gang)
{
    if (sched->watcher && gang->uid)
        sched->watcher(sched->watcher_context, gang->uid);
}

void gang_announce(struct sched *sched, struct gang *gang)
{
    gang_show(sched, gang);
    if (gang->known)
        list_append(&sched->changed, &gang->changed);
}

void gang_wake_at(struct sched *sched, struct gang *gang, int64_t when)
{
    if (gang->timer.place && gang->wake_at <= when)
        return;
    gang->wake_at = when;
    heap_put(&sched->timers, &gang->timer);
}

static struct action notice_about(enum action_kind kind, const char *uid, const char *namespace,
                                  const char *name)
{
    return (struct action){kind, xstrdup(uid), xstrdup(namespace), .name = xstrdup(name)};
}

void notify_bind(struct sched *sched, const struct pod *pod, const char *node)
{
    VEC_PUSH(&sched->notices, notice_about(ACTION_BIND, pod->uid, pod->space->name, pod->name));
    VEC_LAST(&sched->notices).node = xstrdup(node);
}

void notify_refusal(struct sched *sched, const struct pod *pod, const char *text)
{
    VEC_PUSH(&sched->notices, notice_about(ACTION_REFUSE, pod->uid, pod->space->name, pod->name));
    VEC_LAST(&sched->notices).text = xstrdup(text);
}

void notify_wake(struct sched *sched, const char *uid, const char *namespace, const char *name)
{
    VEC_PUSH(&sched->notices, notice_about(ACTION_WAKE_POD, uid, namespace, name));
}

static void notice_clear(struct action *notice)
{
    free((char *)notice->uid);
    free((char *)notice->namespace);
    free((char *)notice->name);
    free((char *)notice->node);
    free((char *)notice->text);
    *notice = (struct action){0};
}

/* Pods come first, so that held calls are refused before a controller deletes their pods. */
bool sched_next_action(struct sched *sched, struct action *action)
{
    struct action *taken = &sched->taken;
    struct gang *gang = LIST_ITEM(sched->changed.first, struct gang, changed);

    notice_clear(taken);
    if (sched->notices_taken < sched->notices.len) {
        *taken = sched->notices.items[sched->notices_taken++];
        if (sched->notices_taken == sched->notices.len)
            sched->notices_taken = sched->notices.len = 0;
    } else if (gang) {
        list_remove(&gang->changed);
        *taken = notice_about(ACTION_GANG_CHANGED, gang->uid, gang->space->name, gang->name);
        taken->owner = gang->owner;
    } else {
        return false;
    }
    *action = *taken;
    return true;
}

void notices_clear(struct sched *sched)
{
    while (sched->notices_taken < sched->notices.len)
        notice_clear(&sched->notices.items[sched->notices_taken++]);
    VEC_CLEAR(&sched->notices);
    notice_clear(&sched->taken);
}
