/* queues.c - the queue tree. */
#include "api/ws/ws.h"
#include "queue/account.h"

/* The tree is sent as a list of steps: one of these, and then a path. */
enum step {
    STEP_ALONE = '=',
    STEP_OPEN = '{', /* its children follow */
    STEP_CLOSE = '}',
};

static void put_properties(struct writer *out, const struct queue_settings *settings)
{
    size_t start = begin_map(out, "properties");

    VEC_EACH (property, &settings->properties)
        put_text(out, property->key, property->value);
    end_or_omit(out, start, end_map);
}

/* The least that the queue or any above it has left. */
static void put_headroom(struct writer *out, const struct queue_tree *tree,
                         const struct queue *queue)
{
    struct resources left = {0};

    VEC_EACH (entry, &tree->capacity) {
        if (ws_shows(entry->id, queue))
            resources_set(&left, entry->id,
                          entry->amount - resources_get(&tree->root->meter.used, entry->id));
    }
    for (const struct queue *above = queue; above; above = above->parent) {
        VEC_EACH (limit, &above->settings.max) {
            int64_t here = meter_headroom(&above->meter, limit->id, false);

            resources_set(&left, limit->id, MIN(resources_get(&left, limit->id), here));
        }
    }
    ws_put_resources(out, "headroom", &left, queue);
    resources_clear(&left);
}

static void put_amounts(struct writer *out, const struct api *api, const struct queue *queue)
{
    const struct queue_tree *tree = sched_tree(api->sched);
    const struct resources *max = queue->parent ? &queue->settings.max : &tree->capacity;

    if (queue->parent)
        ws_put_limits(out, "maxResource", max);
    else
        ws_put_resources(out, "maxResource", max, queue);
    ws_put_resources(out, "guaranteedResource", &queue->settings.guaranteed, queue);
    ws_put_resources(out, "allocatedResource", &queue->meter.used, queue);
    ws_put_resources(out, "pendingResource",
                     &tallies_find(&api->journal.tallies, queue->path)->waiting, queue);
    ws_put_resources(out, "preemptingResource", &queue->meter.promised, queue);
    put_headroom(out, tree, queue);
    ws_put_percents(out, "absUsedCapacity", &queue->meter.used, max, queue);
    put_nonzero(out, "maxRunningApps", queue->settings.max_applications);
    put_nonzero(out, "runningApps", queue->meter.jobs);
}

static int64_t current_priority(const struct queue *queue)
{
    int64_t priority = queue->contends ? queue->rank.priority : INT32_MIN;

    if (!queue->parent) {
        VEC_EACH (child, &queue->contenders)
            priority = MAX(priority, (*child)->rank.priority);
    }
    return MAX(MIN(priority, INT32_MAX), INT32_MIN);
}

static void put_policy(struct writer *out, const struct queue *queue)
{
    const struct queue_policy *policy = &queue->settings.policy;

    put_int(out, "currentPriority", current_priority(queue));
    put_nonzero(out, "priorityOffset", policy->priority_offset);
    put_text(out, "sortingPolicy",
             !queue->is_leaf || policy->sort == QUEUE_SORT_FAIR ? "fair" : "fifo");
    put_flag(out, "prioritySorting", policy->sort_by_priority);
    put_flag(out, "preemptionEnabled", policy->preemption != QUEUE_PREEMPTION_DISABLED);
    put_flag(out, "isPreemptionFence", policy->preemption == QUEUE_PREEMPTION_FENCE);
    put_flag(out, "isPriorityFence", policy->priority_fence);
    ws_put_duration(out, "preemptionDelay", policy->preemption_delay);
    ws_put_duration(out, "quotaPreemptionDelay",
                    policy->quota_preemption_delay == TIME_NEVER ? 0
                                                                 : policy->quota_preemption_delay);
}

static void put_template(struct writer *out, const struct queue_spec *spec)
{
    if (!spec || !spec->is_parent || !spec->has_child_template)
        return;
    begin_map(out, "template");
    put_nonzero(out, "maxApplications", spec->child_template.max_applications);
    ws_put_limits(out, "maxResource", &spec->child_template.max);
    ws_put_limits(out, "guaranteedResource", &spec->child_template.guaranteed);
    put_properties(out, &spec->child_template);
    end_map(out);
}

static void put_queue(struct writer *out, const struct api *api, const struct queue *queue)
{
    put_text(out, "queuename", queue->path);
    put_text(out, "status",
             queue->origin == QUEUE_DRAINING ? "Draining"
             : queue->settings.policy.hold   ? "Stopped"
                                             : "Active");
    put_text(out, "partition", queue->depth == 0 ? WS_PARTITION : "");
    put_text(out, "parent", queue->parent ? queue->parent->path : NULL);
    put_flag(out, "isLeaf", queue->is_leaf);
    put_flag(out, "isManaged", queue->origin == QUEUE_CONFIGURED);
    put_amounts(out, api, queue);
    put_properties(out, &queue->settings);
    put_template(out, queue->spec);
    put_policy(out, queue);
    if (!queue->children.len)
        return;
    begin_list(out, "childNames");
    VEC_EACH (child, &queue->children)
        put_text(out, NULL, (*child)->path);
    end_list(out);
}

static void write_step(struct call *call, const char *step)
{
    const struct queue_tree *tree = sched_tree(call->api->sched);
    const struct queue *queue = queue_tree_find(tree, step + 1);
    struct writer *out = &call->out;

    if (*step == STEP_CLOSE) {
        end_list(out);
        end_map(out);
        return;
    }

    /* One that has gone since the reply began still has to close its brackets. */
    const struct queue gone = {
        .path = step + 1, .parent = tree->root, .depth = 1, .origin = QUEUE_DRAINING};

    begin_map(out, NULL);
    put_queue(out, call->api, queue ? queue : &gone);
    if (*step == STEP_OPEN)
        begin_list(out, "children");
    else
        end_map(out);
}

static void list_steps(struct names *steps, const struct queue *queue, bool with_children)
{
    bool opens = with_children && queue->children.len;

    VEC_PUSH(steps, xasprintf("%c%s", opens ? STEP_OPEN : STEP_ALONE, queue->path));
    if (!opens)
        return;
    VEC_EACH (child, &queue->children)
        list_steps(steps, *child, true);
    VEC_PUSH(steps, xasprintf("%c", STEP_CLOSE));
}

void ws_queues(struct call *call)
{
    list_steps(&call->keys, sched_tree(call->api->sched)->root, true);
    call_stream_items(call, write_step, "");
}

void ws_queue(struct call *call)
{
    const struct queue *queue = ws_find_queue(call);

    if (!queue)
        return;
    list_steps(&call->keys, queue, http_query(call->exchange, "subtree") != NULL);
    call_stream_items(call, write_step, "");
}
