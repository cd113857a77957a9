/* tree.c - applies a queue file to the live tree without losing any use, creates queues for
 * placement rules, and removes those that have drained. */
#include "queue/tree.h"

#include <assert.h>

#include "base/atom.h"
#include "base/text.h"
#include "queue/account.h"

static struct queue *queue_add(struct queue_tree *tree, struct queue *parent, const char *path)
{
    struct queue *queue = xcalloc(1, sizeof(*queue));

    queue->path = atom_get(path);
    strmap_put(&tree->by_path, path, queue);
    queue->parent = parent;
    queue->meter.queue = queue;
    queue->meter.past = past_sum_get(&tree->past, path, NULL);
    queue->origin = QUEUE_DRAINING;
    queue->settings.policy = queue_policy_default();
    tree->unconfigured++;
    if (parent) {
        queue->depth = parent->depth + 1;
        VEC_PUSH(&parent->children, queue);
    }
    list_append(&tree->idle, &queue->idle);
    return queue;
}

static void queue_free(struct queue_tree *tree, struct queue *queue)
{
    assert(!queue->meter.accounts && !queue->classes.len);
    list_remove(&queue->unranked);
    list_remove(&queue->blocking);
    list_remove(&queue->to_recheck);
    list_remove(&queue->idle);
    waitlist_clear(&queue->blocked);
    meter_clear(&queue->meter);
    queue_settings_clear(&queue->settings);
    atom_release(queue->settings_namespace);
    VEC_CLEAR(&queue->children);
    VEC_CLEAR(&queue->classes);
    VEC_CLEAR(&queue->contenders);
    strmap_remove(&tree->by_path, queue->path);
    atom_release(queue->path);
    free(queue);
}

struct queue_tree *queue_tree_create(void)
{
    struct queue_tree *tree = xcalloc(1, sizeof(*tree));

    tree->root = queue_add(tree, NULL, "root");
    return tree;
}

void queue_tree_destroy(struct queue_tree *tree)
{
    STRMAP_EACH (each, &tree->by_path)
        queue_free(tree, each.value);
    waitlist_clear(&tree->untried);
    past_use_clear(&tree->past);
    queue_config_destroy(tree->config);
    resources_clear(&tree->capacity);
    free(tree);
}

struct queue *queue_tree_find(const struct queue_tree *tree, const char *path)
{
    return strmap_get(&tree->by_path, path);
}

void meter_configure(struct meter *meter)
{
    const struct queue *queue = meter->queue;
    const struct queue_limit *limit = NULL;

    if (meter->kind == METER_QUEUE) {
        meter->max = queue->settings.max.len ? &queue->settings.max : NULL;
        meter->max_jobs = queue->settings.max_applications;
        return;
    }
    if (queue->spec && meter->kind == METER_USER)
        limit = placement_user_limit(queue->spec, &(struct submitter){.user = meter->name});
    else if (queue->spec)
        limit = placement_group_limit(queue->spec, meter->name);
    meter->max = limit && limit->max.len ? &limit->max : NULL;
    meter->max_jobs = limit ? limit->max_applications : 0;
}

static void apply_settings(struct queue_tree *tree, struct queue *queue)
{
    tree->epoch++;
    tree->least_half_life = MIN(tree->least_half_life, queue->settings.policy.half_life);
    meter_configure(&queue->meter);
    meter_wake(tree, &queue->meter);
    STRMAP_EACH (user, &queue->users)
        meter_configure(user.value);
    STRMAP_EACH (group, &queue->groups)
        meter_configure(group.value);
    list_append(&tree->unranked, &queue->unranked);
}

static void configure(struct queue_tree *tree, struct queue *parent, const struct queue_spec *spec)
{
    struct queue *queue = queue_tree_find(tree, spec->path);

    if (!queue)
        queue = queue_add(tree, parent, spec->path);
    queue->origin = QUEUE_CONFIGURED;
    tree->unconfigured--;
    queue->spec = spec;
    queue->is_leaf = parent && !spec->is_parent;
    queue_settings_copy(&queue->settings, &spec->settings);
    VEC_EACH (child, &spec->children)
        configure(tree, queue, *child);
}

void queue_tree_configure(struct queue_tree *tree, struct queue_config *config)
{
    tree->unconfigured = strmap_len(&tree->by_path);
    STRMAP_EACH (each, &tree->by_path) {
        struct queue *queue = each.value;

        queue->origin = QUEUE_DRAINING;
        queue->spec = NULL;
        list_append(&tree->idle, &queue->idle);
    }
    configure(tree, NULL, config->root);
    past_use_configure(&tree->past, config);
    tree->least_half_life = TIME_NEVER;
    STRMAP_EACH (each, &tree->by_path)
        apply_settings(tree, each.value);
    queue_config_destroy(tree->config);
    tree->config = config;
}

/* Adds whatever the tree lacks of a valid path. */
static struct queue *ensure(struct queue_tree *tree, const char *path, bool is_leaf)
{
    struct queue *queue = queue_tree_find(tree, path);

    if (queue)
        return queue;

    char *parent_path = xstrndup(path, (size_t)(strrchr(path, '.') - path));

    queue = queue_add(tree, ensure(tree, parent_path, false), path);
    free(parent_path);
    queue->is_leaf = is_leaf;
    placement_settings(tree->config, path, is_leaf, NULL, &queue->settings);
    apply_settings(tree, queue);
    return queue;
}

static bool asks_for_limits(const struct namespace_quota *quota)
{
    return quota && (quota->max.len || quota->guaranteed.len || quota->max_applications);
}

/* Marks the leaf and its parents as wanted by a rule, and gives them what such queues get. */
static void adopt_for_rule(struct queue_tree *tree, struct queue *leaf,
                           const struct placement_request *request)
{
    for (struct queue *queue = leaf; queue->origin != QUEUE_CONFIGURED; queue = queue->parent) {
        bool annotated =
            queue == leaf && (asks_for_limits(request->quota) ||
                              text_equal(queue->settings_namespace, request->namespace));

        if (queue->origin == QUEUE_CREATED && !annotated)
            continue;
        queue->origin = QUEUE_CREATED;
        queue->is_leaf = queue == leaf;
        atom_replace(&queue->settings_namespace, annotated ? request->namespace : NULL);
        placement_settings(tree->config, queue->path, queue->is_leaf,
                           annotated ? request->quota : NULL, &queue->settings);
        apply_settings(tree, queue);
    }
}

static enum queue_presence presence(void *tree, const char *path)
{
    const struct queue *queue = queue_tree_find(tree, path);

    if (!queue)
        return QUEUE_ABSENT;
    if (queue->origin == QUEUE_DRAINING)
        return QUEUE_IS_DRAINING;
    return queue->is_leaf ? QUEUE_IS_LEAF : QUEUE_IS_PARENT;
}

/* A rule may create a draining queue anew, just as it could after a restart. */
static enum queue_presence presence_unless_draining(void *tree, const char *path)
{
    enum queue_presence found = presence(tree, path);

    return found == QUEUE_IS_DRAINING ? QUEUE_ABSENT : found;
}

struct queue *queue_tree_place(struct queue_tree *tree, const struct placement_request *request,
                               bool as_is, struct error *why)
{
    struct placement found;

    if (!placement_find(tree->config, request, presence_unless_draining, tree, &found)) {
        *why = found.why;
        if (!placement_find(tree->config, request, presence, tree, &found))
            *why = found.why;
        return NULL;
    }

    struct queue *leaf = queue_tree_find(tree, found.path);

    why->text[0] = '\0';
    if (found.is_detour)
        error_set(why, "It goes to %s, because %s", found.path, found.why.text);
    if (leaf && as_is)
        return leaf;
    if (!leaf && tree->unconfigured >= CREATED_QUEUES_MAX) {
        error_set(why, "queue %s cannot be created, since rules have created the most allowed, %d",
                  found.path, CREATED_QUEUES_MAX);
        return NULL;
    }
    leaf = ensure(tree, found.path, true);
    adopt_for_rule(tree, leaf, request);
    return leaf;
}

struct queue *queue_tree_recover(struct queue_tree *tree, const char *path)
{
    bool valid = path && text_starts_with(path, "root.") && queue_path_check(path, NULL);

    return ensure(tree, valid ? path : RECOVERY_QUEUE, true);
}

static void queue_remove(struct queue_tree *tree, struct queue *queue)
{
    struct queue *parent = queue->parent;
    size_t place = 0;

    while (parent->children.items[place] != queue)
        place++;
    VEC_REMOVE(&parent->children, place);
    tree->unconfigured--;
    tree->epoch++;
    queue_free(tree, queue);
    list_append(&tree->idle, &parent->idle);
}

void queue_tree_sweep(struct queue_tree *tree)
{
    while (tree->idle.first) {
        struct queue *queue = LIST_ITEM(tree->idle.first, struct queue, idle);

        list_remove(&queue->idle);
        assert(queue->meter.accounts || !queue->contends);
        if (queue->parent && queue->origin != QUEUE_CONFIGURED && !queue->meter.accounts &&
            !queue->children.len)
            queue_remove(tree, queue);
    }
}

bool queue_contains(const struct queue *queue, const struct queue *other)
{
    while (other->depth > queue->depth)
        other = other->parent;
    return other == queue;
}

const struct queue *queue_common_ancestor(const struct queue *a, const struct queue *b)
{
    while (a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}
