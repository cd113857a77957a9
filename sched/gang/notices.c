/* notices.c - owns the outbox. Actions carry copies of their strings, so they outlive the pods that
 * they name. */
#include "sched/gang/notices.h"

void gang_touch(struct sched *sched, struct gang *gang)
{
    list_append(&sched->lists.dirty, &gang->links.dirty);
}

void gang_show(const struct sched *sched, const struct gang *gang)
{
    if (sched->outbox.watcher && gang->uid)
        sched->outbox.watcher(sched->outbox.watcher_context, gang->uid);
}

void gang_announce(struct sched *sched, struct gang *gang)
{
    gang_show(sched, gang);
    if (gang->presence == GANG_KNOWN)
        list_append(&sched->outbox.changed, &gang->links.changed);
}

void gang_wake_at(struct sched *sched, struct gang *gang, int64_t when)
{
    if (gang->links.timer.place && gang->links.wake_at <= when)
        return;
    gang->links.wake_at = when;
    heap_put(&sched->lists.timers, &gang->links.timer);
}

static struct action notice_about(enum action_kind kind, const char *uid, const char *namespace,
                                  const char *name)
{
    return (struct action){kind, xstrdup(uid), xstrdup(namespace), .name = xstrdup(name)};
}

void notify_bind(struct sched *sched, const struct pod *pod, const char *node)
{
    VEC_PUSH(&sched->outbox.notices,
             notice_about(ACTION_BIND, pod->uid, pod->space->name, pod->name));
    VEC_LAST(&sched->outbox.notices).node = xstrdup(node);
}

void notify_refusal(struct sched *sched, const struct pod *pod, const char *text)
{
    VEC_PUSH(&sched->outbox.notices,
             notice_about(ACTION_REFUSE, pod->uid, pod->space->name, pod->name));
    VEC_LAST(&sched->outbox.notices).text = xstrdup(text);
}

void notify_wake(struct sched *sched, const char *uid, const char *namespace, const char *name)
{
    VEC_PUSH(&sched->outbox.notices, notice_about(ACTION_WAKE_POD, uid, namespace, name));
}

void notify_look_up(struct sched *sched, const struct gang *gang, const char *name)
{
    VEC_PUSH(&sched->outbox.notices,
             notice_about(ACTION_LOOK_UP, gang->uid, gang->space->name, gang->name));
    VEC_LAST(&sched->outbox.notices).text = xstrdup(name);
}

void notify_window(struct sched *sched, enum action_kind kind, const char *text)
{
    VEC_PUSH(&sched->outbox.notices, (struct action){kind, .text = xstrdup(text)});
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
    struct action *taken = &sched->outbox.taken;
    struct gang *gang = LIST_ITEM(sched->outbox.changed.first, struct gang, links.changed);

    notice_clear(taken);
    if (sched->outbox.notices_taken < sched->outbox.notices.len) {
        *taken = sched->outbox.notices.items[sched->outbox.notices_taken++];
        if (sched->outbox.notices_taken == sched->outbox.notices.len)
            sched->outbox.notices_taken = sched->outbox.notices.len = 0;
    } else if (gang) {
        list_remove(&gang->links.changed);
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
    while (sched->outbox.notices_taken < sched->outbox.notices.len)
        notice_clear(&sched->outbox.notices.items[sched->outbox.notices_taken++]);
    VEC_CLEAR(&sched->outbox.notices);
    notice_clear(&sched->outbox.taken);
}
