#include "capacity/node_marks.h"

#include <string.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "workload/autoscaling.h"

/* An annotation that lists which of the guards muster has set, with commas between. */
#define KEPT_KEY "muster/kept"

#define RETRY_MS (2 * SECOND_MS)

static const char *const guards[] = {"cluster-autoscaler.kubernetes.io/scale-down-disabled",
                                     DO_NOT_DISRUPT_KEY};

/* One that has a mark or a guard, or is to get one. */
struct marked_node {
    struct node_marks *all;
    const char *name; /* the map's copy */
    bool is_kept;     /* it has KEPT_KEY */
    bool has_guard[ARRAY_LEN(guards)];
    bool owns_guard[ARRAY_LEN(guards)];
    struct strmap labels; /* these two are sets */

    bool wants_keeping;
    struct strmap wanted_labels;
    int64_t retry_at;
    struct kube_calls calls;
};

struct node_marks {
    struct orders *orders;
    struct strmap nodes;
};

static struct marked_node *node_get(struct node_marks *marks, const char *name)
{
    struct marked_node *node = strmap_get(&marks->nodes, name);

    if (!node) {
        node = xcalloc(1, sizeof(*node));
        node->all = marks;
        node->name = strmap_put(&marks->nodes, name, node);
    }
    return node;
}

static void node_free(void *value)
{
    struct marked_node *node = value;

    if (!node)
        return;
    kube_calls_cancel(&node->calls);
    strmap_clear(&node->labels, NULL);
    strmap_clear(&node->wanted_labels, NULL);
    free(node);
}

static bool is_of_interest(const struct marked_node *node)
{
    bool has_any = node->is_kept || strmap_len(&node->labels) || kube_calls_pending(&node->calls);

    for (size_t i = 0; i < ARRAY_LEN(guards); i++)
        has_any |= node->has_guard[i];
    return has_any;
}

static void read_marks(struct marked_node *node, json_object *object)
{
    const char *kept = json_key_text(json_map(object, "metadata.annotations"), KEPT_KEY);

    node->is_kept = kept != NULL;
    for (size_t i = 0; i < ARRAY_LEN(guards); i++) {
        node->has_guard[i] = annotation_of(object, guards[i]) != NULL;
        node->owns_guard[i] = kept && strstr(kept, guards[i]);
    }
    strmap_clear(&node->labels, NULL);
    JSON_EACH_KEY (each, json_map(object, "metadata.labels")) {
        if (text_starts_with(each.key, FULL_LABEL_PREFIX))
            strmap_put(&node->labels, each.key, node);
    }
}

void node_marks_see(struct node_marks *marks, const char *name, json_object *object)
{
    bool was_known = strmap_get(&marks->nodes, name) != NULL;
    struct marked_node *node = node_get(marks, name);

    read_marks(node, object);
    if (was_known || is_of_interest(node))
        orders_wake(marks->orders);
    if (!object || !is_of_interest(node))
        node_free(strmap_remove(&marks->nodes, name));
}

void node_marks_keep(struct node_marks *marks, const char *name)
{
    node_get(marks, name)->wants_keeping = true;
}

bool node_marks_label(struct node_marks *marks, const char *name, const char *key)
{
    struct marked_node *node = node_get(marks, name);

    strmap_put(&node->wanted_labels, key, node);
    return strmap_get(&node->labels, key) != NULL;
}

static void annotate(json_object *patch, const char *key, const char *value)
{
    json_set_key_text(json_ensure_map(patch, "metadata.annotations"), key, value);
}

static void add_guards(const struct marked_node *node, json_object *patch)
{
    struct buffer owned = {0};

    for (size_t i = 0; i < ARRAY_LEN(guards); i++) {
        if (node->has_guard[i])
            continue;
        annotate(patch, guards[i], "true");
        buffer_printf(&owned, "%s%s", owned.len ? "," : "", guards[i]);
    }
    annotate(patch, KEPT_KEY, buffer_text(&owned));
    buffer_clear(&owned);
}

static void remove_guards(const struct marked_node *node, json_object *patch)
{
    for (size_t i = 0; i < ARRAY_LEN(guards); i++) {
        if (node->owns_guard[i])
            annotate(patch, guards[i], NULL);
    }
    annotate(patch, KEPT_KEY, NULL);
}

/* Sets the labels of `these` that `those` lacks. */
static void change_labels(json_object *patch, const struct strmap *these,
                          const struct strmap *those, const char *value)
{
    STRMAP_EACH (each, these) {
        if (!strmap_get(those, each.key))
            json_set_key_text(json_ensure_map(patch, "metadata.labels"), each.key, value);
    }
}

static void on_written(void *context, struct kube_reply *reply)
{
    struct marked_node *node = context;
    struct orders *orders = node->all->orders;

    if (reply->ok) {
        read_marks(node, kube_reply_json(reply));
    } else {
        node->retry_at = loop_now(orders->timer.loop) + RETRY_MS;
        log_debug("cannot write to node %s: %s", node->name, reply->message);
    }
    orders_wake(orders);
}

/* Returns whether the node differs from what is wanted. */
static bool write_node(struct marked_node *node)
{
    struct orders *orders = node->all->orders;
    json_object *patch = json_object_new_object();

    if (node->wants_keeping && !node->is_kept)
        add_guards(node, patch);
    if (!node->wants_keeping && node->is_kept)
        remove_guards(node, patch);
    change_labels(patch, &node->wanted_labels, &node->labels, "true");
    change_labels(patch, &node->labels, &node->wanted_labels, NULL);

    bool differs = json_len(patch) > 0;

    if (differs && !kube_calls_pending(&node->calls) && timer_await(&orders->timer, node->retry_at))
        kube_send(orders->link.client,
                  &(struct kube_request){.method = KUBE_MERGE_PATCH,
                                         .body = json_hold(patch),
                                         .repeatable = true,
                                         .done = on_written,
                                         .context = node,
                                         .owner = &node->calls},
                  "/api/v1/nodes/%s", node->name);
    json_free(patch);
    return differs;
}

void node_marks_write(struct node_marks *marks)
{
    STRMAP_EACH (each, &marks->nodes) {
        struct marked_node *node = each.value;
        bool differs = write_node(node);

        node->wants_keeping = false;
        strmap_clear(&node->wanted_labels, NULL);
        if (!differs && !is_of_interest(node))
            node_free(strmap_remove(&marks->nodes, each.key));
    }
}

struct node_marks *node_marks_create(struct orders *orders)
{
    struct node_marks *marks = xcalloc(1, sizeof(*marks));

    marks->orders = orders;
    return marks;
}

void node_marks_destroy(struct node_marks *marks)
{
    strmap_clear(&marks->nodes, node_free);
    free(marks);
}
