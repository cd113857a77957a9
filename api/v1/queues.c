/* queues.c - the live queues. */
#include "api/v1/v1.h"
#include "base/text.h"
#include "queue/account.h"
#include "queue/budget.h"
#include "queue/fair_share.h"

struct queue_list {
    const struct queue **items;
    size_t len;
    size_t cap;
};

bool path_is_under(const char *path, const char *ancestor)
{
    size_t len = strlen(ancestor);

    return path && strncasecmp(path, ancestor, len) == 0 && (!path[len] || path[len] == '.');
}

static bool is_over_max(const struct meter *meter)
{
    VEC_EACH (entry, &meter->used) {
        if (meter_headroom(meter, entry->id, false) < 0)
            return true;
    }
    return meter_headroom(meter, METER_JOBS, false) < 0;
}

static void put_budget_fields(struct writer *out, const struct gpu_budget *budget)
{
    put_text(out, "queue", budget->queue->path);
    put_text(out, "period", period_names[budget->period]);
    put_number(out, "gpuHours", budget->limit / HOUR_MS);
    put_number(out, "spentGpuHours", budget->spent / HOUR_MS);
    put_time(out, "renewsAt", budget->renews_at);
}

void put_budget(struct writer *out, const char *key, const struct queue *queue)
{
    struct gpu_budget budget;

    if (!queue_budget(queue, &budget))
        return;
    begin_map(out, key);
    put_budget_fields(out, &budget);
    end_map(out);
}

void put_standing(struct writer *out, const char *key, const struct standing_view *standing)
{
    begin_map(out, key);
    put_text(out, "name", standing->name);
    put_int(out, "place", (int64_t)standing->place);
    put_int(out, "of", (int64_t)standing->rivals);
    put_number(out, "recentGpus", standing->recent_gpus);
    put_flag(out, "belowGuarantee", standing->below_guarantee);
    end_map(out);
}

static void put_past_use(struct writer *out, const struct api *api, const struct queue *queue)
{
    struct standing_view standing;

    if (queue_is_remembered(queue))
        put_number(out, "recentGpus", queue_recent_gpus(queue, sched_tree(api->sched)->past.now));
    if (sched_queue_standing(api->sched, queue->path, &standing))
        put_standing(out, "standing", &standing);
    put_budget(out, "budget", queue);
}

/* The queue, of this one and those above it, that has the least of the resource left. On a tie it
 * is the lowest. */
static const struct queue *tightest(const struct queue *queue, uint32_t resource)
{
    const struct queue *found = queue;

    for (const struct queue *above = queue->parent; above; above = above->parent) {
        if (meter_headroom(&above->meter, resource, false) <
            meter_headroom(&found->meter, resource, false))
            found = above;
    }
    return found;
}

static void put_cap(struct writer *out, const struct queue *above, uint32_t resource)
{
    const struct meter *meter = &above->meter;

    begin_map(out, NULL);
    put_text(out, "queue", above->path);
    if (resource == METER_JOBS) {
        put_text(out, "resource", "jobs");
        put_int(out, "used", meter->jobs);
        put_int(out, "max", meter->max_jobs);
    } else {
        put_text(out, "resource", resource_name(resource));
        put_number(out, "used",
                   amount_in_units(resource, meter_count(meter, &meter->used, resource)));
        put_number(out, "max", amount_in_units(resource, resources_get(meter->max, resource)));
    }
    end_map(out);
}

/* The maximums further up that leave the queue less than its own do. */
static void put_caps(struct writer *out, const struct queue *queue)
{
    begin_list(out, "caps");
    for (const struct queue *above = queue->parent; above; above = above->parent) {
        VEC_EACH (limit, &above->settings.max) {
            if (tightest(queue, limit->id) == above)
                put_cap(out, above, limit->id);
        }
        if (tightest(queue, METER_JOBS) == above)
            put_cap(out, above, METER_JOBS);
    }
    end_list(out);
}

static void put_queue(struct writer *out, const struct api *api, const struct queue *queue)
{
    static const char *const origins[] = {[QUEUE_CONFIGURED] = "configured",
                                          [QUEUE_CREATED] = "created",
                                          [QUEUE_DRAINING] = "draining"};
    const struct queue_settings *settings = &queue->settings;
    const struct tally *tally = tallies_find(&api->journal.tallies, queue->path);

    begin_map(out, NULL);
    put_text(out, "path", queue->path);
    put_text(out, "name", queue->parent ? strrchr(queue->path, '.') + 1 : queue->path);
    put_text(out, "parent", queue->parent ? queue->parent->path : NULL);
    put_int(out, "depth", queue->depth);
    put_flag(out, "leaf", queue->is_leaf);
    put_text(out, "origin", origins[queue->origin]);
    put_flag(out, "held", settings->policy.hold);
    put_number(out, "weight", settings->policy.weight);
    put_resources(out, "used", &queue->meter.used);
    put_resources(out, "reserved", &queue->meter.reserved);
    put_resources(out, "waiting", &tally->waiting);
    put_resources(out, "guaranteed", &settings->guaranteed);
    put_limits(out, "max", &settings->max);
    put_caps(out, queue);
    put_flag(out, "overMax", is_over_max(&queue->meter));
    put_nonzero(out, "maxJobs", settings->max_applications);
    put_int(out, "runningJobs", tally->shown[STATE_LAUNCHING] + tally->shown[STATE_RUNNING]);
    put_int(out, "waitingJobs", tally->shown[STATE_WAITING]);
    put_past_use(out, api, queue);
    begin_map(out, "properties");
    VEC_EACH (property, &settings->properties)
        put_text(out, property->key, property->value);
    end_map(out);
    end_map(out);
}

/* Answers 404 if there is none. */
static const struct queue *find_queue(struct call *call, const char *given)
{
    char *path = xstrdup(given);

    text_lower(path);

    const struct queue *queue = queue_tree_find(sched_tree(call->api->sched), path);

    free(path);
    if (!queue)
        call_fail(call, 404, "there is no queue %s", given);
    return queue;
}

void get_queue(struct call *call)
{
    const struct queue *queue = find_queue(call, call->params.items[0]);

    if (queue) {
        put_queue(&call->out, call->api, queue);
        call_reply(call);
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp((*(const struct queue *const *)a)->path,
                      (*(const struct queue *const *)b)->path);
}

static void gather(struct queue_list *found, const struct queue *queue, const char *search)
{
    struct queue_list children = {0};

    if (!search || strcasestr(queue->path, search))
        VEC_PUSH(found, queue);
    VEC_EACH (child, &queue->children)
        VEC_PUSH(&children, *child);
    VEC_SORT(&children, compare_paths);
    VEC_EACH (child, &children)
        gather(found, *child, search);
    VEC_CLEAR(&children);
}

static void write_queue(struct call *call, const char *path)
{
    const struct queue *queue = queue_tree_find(sched_tree(call->api->sched), path);

    if (queue)
        put_queue(&call->out, call->api, queue);
}

void list_queues(struct call *call)
{
    const char *under = call_query(call, "under");
    const struct queue *top = find_queue(call, under ? under : "root");
    struct queue_list found = {0};
    struct page page;

    if (!top || !call_query_page(call, NULL, &page))
        return;
    gather(&found, top, call_query(call, "search"));
    for (size_t i = page.offset; i < page_end(&page, found.len); i++)
        names_add(&call->keys, found.items[i]->path);
    begin_map(&call->out, NULL);
    put_resources(&call->out, "capacity", &sched_tree(call->api->sched)->capacity);
    begin_page(&call->out, &page, found.len);
    VEC_CLEAR(&found);
    call_stream_items(call, write_queue, "]}");
}
