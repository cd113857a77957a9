/* fields.c - YuniKorn's ways of naming things and writing values. */
#include <inttypes.h>

#include "api/ws/ws.h"
#include "base/error.h"
#include "base/text.h"

const struct queue *ws_find_queue(struct call *call)
{
    char *path = call->params.items[1];
    struct error err;

    text_lower(path);

    const struct queue *queue = queue_tree_find(sched_tree(call->api->sched), path);

    if (!queue && !queue_path_check(path, &err))
        call_fail(call, 400, "%s", err.text);
    else if (!queue)
        call_fail(call, 404, "Queue not found");
    return queue;
}

void ws_put_time(struct writer *out, const char *key, int64_t time)
{
    put_nonzero(out, key, MIN(time, INT64_MAX / 1000000) * 1000000);
}

void ws_put_true(struct writer *out, const char *key, bool flag)
{
    if (flag)
        put_flag(out, key, true);
}

/* As Go prints one: "1m30s", "1h0m0s". */
void ws_put_duration(struct writer *out, const char *key, int64_t ms)
{
    double seconds = (double)(ms % MINUTE_MS) / 1000;

    if (ms >= HOUR_MS)
        put_textf(out, key, "%" PRId64 "h%" PRId64 "m%gs", ms / HOUR_MS, ms % HOUR_MS / MINUTE_MS,
                  seconds);
    else if (ms >= MINUTE_MS)
        put_textf(out, key, "%" PRId64 "m%gs", ms / MINUTE_MS, seconds);
    else if (ms > 0 && ms < SECOND_MS)
        put_textf(out, key, "%" PRId64 "ms", ms);
    else
        put_textf(out, key, "%gs", seconds);
}

bool ws_shows(uint32_t id, const struct queue *queue)
{
    return !resource_is_physical_gpu(id) ||
           (queue && (resources_find(&queue->settings.max, id) ||
                      resources_find(&queue->settings.guaranteed, id)));
}

const char *ws_resource_name(uint32_t id)
{
    return id == RESOURCE_CPU ? "vcore" : resource_name(id);
}

int64_t ws_amount(uint32_t id, int64_t amount)
{
    return resource_is_physical_gpu(id) ? (amount + GPU_WHOLE - 1) / GPU_WHOLE : amount;
}

void ws_put_resources(struct writer *out, const char *key, const struct resources *set,
                      const struct queue *queue)
{
    size_t start = begin_map(out, key);

    VEC_EACH (entry, set) {
        if (entry->amount && ws_shows(entry->id, queue))
            put_int(out, ws_resource_name(entry->id), ws_amount(entry->id, entry->amount));
    }
    end_or_omit(out, start, end_map);
}

void ws_put_limits(struct writer *out, const char *key, const struct resources *limits)
{
    if (!limits || !limits->len)
        return;
    begin_map(out, key);
    VEC_EACH (entry, limits)
        put_int(out, ws_resource_name(entry->id), ws_amount(entry->id, entry->amount));
    end_map(out);
}

void ws_put_percents(struct writer *out, const char *key, const struct resources *part,
                     const struct resources *whole, const struct queue *queue)
{
    size_t start = begin_map(out, key);

    VEC_EACH (entry, whole) {
        int64_t amount = resources_get(part, entry->id);

        if (!amount || !ws_shows(entry->id, queue))
            continue;
        put_int(out, ws_resource_name(entry->id),
                entry->amount ? (int64_t)MIN((quantity)amount * 100 / entry->amount, INT32_MAX)
                              : 100);
    }
    end_or_omit(out, start, end_map);
}

void ws_put_seat(struct writer *out, const struct journal_entry *job, const struct seat_view *seat)
{
    if (seat->pod_uid)
        put_text(out, "allocationKey", seat->pod_uid);
    else
        put_textf(out, "allocationKey", "%s-%s-%" PRIu32, seat->gang, seat->role, seat->index);
    begin_map(out, "allocationTags");
    put_text(out, "kubernetes.io/meta/namespace", seat->namespace);
    if (seat->pod_name || !job)
        put_text(out, "kubernetes.io/meta/podName", seat->pod_name);
    else
        put_textf(out, "kubernetes.io/meta/podName", "%s-%s-%" PRIu32, job->name, seat->role,
                  seat->index);
    end_map(out);
    ws_put_resources(out, "resource", seat->request, NULL);
    put_textf(out, "priority", "%" PRId32, job ? job->priority : 0);
    if (!job)
        return;
    put_text(out, "applicationId", job->app_id);
    put_text(out, "taskGroupName", text_is_empty(seat->role) ? NULL : seat->role);
    ws_put_time(out, "requestTime", job->queued_at);
}

void ws_put_allocation(struct writer *out, const struct journal_entry *job,
                       const struct seat_view *seat)
{
    begin_map(out, NULL);
    ws_put_seat(out, job, seat);
    put_text(out, "nodeId", seat->node);
    ws_put_time(out, "allocationTime", job->admitted_at);
    ws_put_time(out, "allocationDelay", MAX(job->admitted_at - job->queued_at, 0));
    ws_put_true(out, "placeholder", !seat->pod_uid);
    ws_put_true(out, "preempted",
                seat->stage == SEAT_STOPPING && job->reason &&
                    text_equal(job->reason, reason_name(REASON_PREEMPTED)));
    end_map(out);
}
