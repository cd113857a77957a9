#include "api/v1/in_the_way.h"

#include "api/parents.h"
#include "api/sight.h"
#include "api/v1/v1.h"

#define JOBS_NAMED 5

struct blockers {
    const struct call *call;
    const struct journal_entry *waiting;
    struct strmap seen; /* by the UID that people see, since a parent's replicas are one job */
    VEC(const struct journal_entry *) visible;
};

static void add_blocker(void *context, const char *uid)
{
    struct blockers *blockers = context;
    const struct journal_entry *entry = journal_find(&blockers->call->api->journal, uid);

    if (!entry || strmap_get(&blockers->seen, entry_shown_uid(entry)))
        return;
    strmap_put(&blockers->seen, entry_shown_uid(entry), blockers);
    if (sight_covers(blockers->call, blockers->waiting->namespace, entry->namespace))
        VEC_PUSH(&blockers->visible, entry_shown(entry));
}

static int compare_largest(const void *a, const void *b)
{
    const struct journal_entry *first = *(const struct journal_entry *const *)a;
    const struct journal_entry *second = *(const struct journal_entry *const *)b;
    int order = COMPARE(second->gpus, first->gpus);

    return order ? order : COMPARE(first->serial, second->serial);
}

static void put_blocker(struct writer *out, const struct journal_entry *entry)
{
    begin_map(out, NULL);
    put_job_ref(out, entry);
    put_text(out, "state", job_state_names[entry->state]);
    put_text(out, "user", entry->user);
    put_gpus(out, "gpus", entry->gpus);
    end_map(out);
}

void put_in_the_way(struct call *call, const struct journal_entry *waiting)
{
    struct blockers blockers = {.call = call, .waiting = waiting};
    struct writer *out = &call->out;

    sched_each_blocker(call->api->sched, waiting->uid, add_blocker, &blockers);

    size_t total = strmap_len(&blockers.seen);

    if (!total)
        return;
    VEC_SORT(&blockers.visible, compare_largest);
    begin_map(out, "inTheWay");
    put_int(out, "total", (int64_t)total);
    put_int(out, "hidden", (int64_t)(total - blockers.visible.len));
    begin_list(out, "items");
    for (size_t i = 0; i < MIN(blockers.visible.len, JOBS_NAMED); i++)
        put_blocker(out, blockers.visible.items[i]);
    end_list(out);
    end_map(out);
    strmap_clear(&blockers.seen, NULL);
    VEC_CLEAR(&blockers.visible);
}
