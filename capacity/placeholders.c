#include "capacity/placeholders.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"

#define NO_SCHEDULER "muster-placeholder"
#define RETRY_MS (2 * SECOND_MS)

struct name {
    char text[64];
};

/* They then go with muster, and no node is kept for a job that nobody will start. */
static void set_place(const struct order *order, json_object *object, const char *name)
{
    const struct orders *orders = order->all;

    json_set_text(object, "metadata.namespace", orders->namespace);
    json_set_text(object, "metadata.name", name);
    if (orders->own_pod_uid)
        json_push(json_ensure_array(object, "metadata.ownerReferences"),
                  JSON_OF("apiVersion", "v1", "kind", "Pod", "name", orders->own_pod, "uid",
                          orders->own_pod_uid));
}

static struct name name_of_copy(const struct order *order, const char *template)
{
    json_object *text = json_object_new_string(template);
    struct name name;

    snprintf(name.text, sizeof(name.text), "%s-%016" PRIx64, order->name,
             json_fingerprint(0, text));
    json_free(text);
    return name;
}

static void on_template_read(void *context, struct kube_reply *reply)
{
    struct order *order = context;
    json_object *original = kube_reply_json(reply);

    orders_wake(order->all);
    if (!reply->ok) {
        order->retry_at = loop_now(order->all->timer.loop) + RETRY_MS;
        if (!kube_reply_is_transient(reply))
            atom_replace(&order->refusal, reply->message);
        return;
    }

    json_object *copy =
        JSON_OF("apiVersion", "resource.k8s.io/v1", "kind", "ResourceClaimTemplate");

    json_set(copy, "spec.spec", json_hold(json_map(original, "spec.spec")));
    set_place(order, copy, name_of_copy(order, json_text_or_empty(original, "metadata.name")).text);
    order_create(order, ITEM_CLAIM_TEMPLATE, copy);
}

/* A pod can name only the templates of its own namespace. Returns whether it has them all. */
static bool copy_claim_templates(struct order *order, const char *job_namespace, json_object *pod)
{
    bool has_all = true;

    JSON_EACH (claim, json_array(pod, "spec.resourceClaims")) {
        const char *original = json_text(claim.value, "resourceClaimTemplateName");
        const struct name name = name_of_copy(order, original);
        const struct item *copy =
            orders_find(order->all, ITEM_CLAIM_TEMPLATE, order->all->namespace, name.text);

        has_all &= copy && copy->exists;
        if (!kube_calls_pending(&order->calls) &&
            order_lacks(order, ITEM_CLAIM_TEMPLATE, order->all->namespace, name.text))
            kube_send(order->all->link.client,
                      &(struct kube_request){
                          .done = on_template_read, .context = order, .owner = &order->calls},
                      "%s/namespaces/%s/%s/%s", item_prefix(ITEM_CLAIM_TEMPLATE), job_namespace,
                      item_plural(ITEM_CLAIM_TEMPLATE), original);
        json_set_text(claim.value, "resourceClaimTemplateName", name.text);
    }
    return has_all;
}

/* Returns whether they all exist. */
static bool ensure_set(struct order *order, json_object *stand_in, size_t place, uint32_t count)
{
    bool has_all = true;

    for (uint32_t i = 0; i < count; i++) {
        struct name name;

        snprintf(name.text, sizeof(name.text), "%s-%zu-%" PRIu32, order->name, place, i);

        const struct item *item =
            orders_find(order->all, ITEM_PLACEHOLDER, order->all->namespace, name.text);

        has_all &= item && item->exists;
        if (!order_lacks(order, ITEM_PLACEHOLDER, order->all->namespace, name.text))
            continue;

        json_object *pod = json_copy(stand_in);

        json_set_text(pod, "apiVersion", "v1");
        json_set_text(pod, "kind", "Pod");
        json_set_text(pod, "spec.schedulerName", NO_SCHEDULER);
        set_place(order, pod, name.text);
        order_create(order, ITEM_PLACEHOLDER, pod);
    }
    return has_all;
}

static void mark_all(struct order *order)
{
    char *text =
        xasprintf("no autoscaler has answered its placeholder pods in %s", order->all->namespace);

    STRMAP_EACH (each, &order->items) {
        struct item *item = each.value;

        if (item->kind == ITEM_PLACEHOLDER && !item->is_marked && item_is_idle(item))
            item_mark_unschedulable(item);
    }
    if (!order->has_answer)
        order_answer(order, text);
    free(text);
}

void placeholders_advance(struct order *order, const char *job_namespace,
                          const struct node_demand *demand, json_object *pods, bool may_mark)
{
    JSON_EACH (pod, pods) {
        may_mark &= copy_claim_templates(order, job_namespace, pod.value) &&
                    ensure_set(order, pod.value, pod.index, demand->sets.items[pod.index].count);
    }
    if (may_mark)
        mark_all(order);
}

/* Returns whether the event ends the order. Of two autoscalers, each refuses what only the other's
 * pools suit. */
static bool note_refusal(struct order *order, const char *reason)
{
    if (text_equal(reason, "NotTriggerScaleUp"))
        order->was_refused_by_cluster_autoscaler = true;
    else if (text_equal(reason, "FailedScheduling"))
        order->was_refused_by_karpenter = true;
    else
        return false;
    return !order->all->has_both_autoscalers ||
           (order->was_refused_by_cluster_autoscaler && order->was_refused_by_karpenter);
}

/* The Cluster Autoscaler's reason, and then Karpenter's. */
static bool is_a_promise(const char *reason)
{
    return text_equal(reason, "TriggeredScaleUp") || text_equal(reason, "Nominated");
}

void placeholders_see_event(struct orders *orders, json_object *event)
{
    const char *reason = json_text(event, "reason");
    const struct item *item = orders_find(orders, ITEM_PLACEHOLDER, orders->namespace,
                                          json_text_or_empty(event, "involvedObject.name"));

    if (!item || !json_text_is(event, "involvedObject.uid", item->uid))
        return;

    struct order *order = item->order;
    char *text = xasprintf("the autoscaler says \"%s\"", json_text_or_empty(event, "message"));

    if (note_refusal(order, reason)) {
        atom_replace(&order->refusal, text);
        orders_wake(orders);
    } else if (is_a_promise(reason) && !order->has_answer) {
        order->has_answer = true;
        order_answer(order, text);
    }
    free(text);
}
