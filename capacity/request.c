#include "capacity/request.h"

#include "base/text.h"
#include "gpu/resource.h"
#include "kube/driver.h"
#include "workload/autoscaling.h"
#include "workload/object.h"

static json_object *status_of(const struct order *order, const char *namespace)
{
    const struct item *request = orders_find(order->all, ITEM_REQUEST, namespace, order->name);

    return request ? request->status : NULL;
}

static json_object *provisioned_condition(json_object *status)
{
    return json_find(json_array(status, "conditions"), "type", "Provisioned");
}

bool request_is_accepted(const struct order *order, const char *namespace)
{
    json_object *status = status_of(order, namespace);

    return status_holding(status, "Accepted") || status_holding(status, "Provisioned") ||
           status_holding(status, "Failed");
}

bool request_is_unmet(const struct order *order, const char *namespace)
{
    return json_text_is(provisioned_condition(status_of(order, namespace)), "status", "False");
}

static const struct item *request_of(const struct order *order)
{
    STRMAP_EACH (each, &order->items) {
        const struct item *item = each.value;

        if (item->kind == ITEM_REQUEST)
            return item;
    }
    return NULL;
}

void requests_doubt(struct orders *orders)
{
    STRMAP_EACH (each, &orders->by_name) {
        struct order *order = each.value;

        if (order->counts[ITEM_REQUEST] && !provisioned_condition(request_of(order)->status))
            order->is_in_doubt = true;
    }
}

/* The autoscaler counts the nodes that are coming, so it buys only what is still missing. */
void requests_renew(struct orders *orders)
{
    STRMAP_EACH (each, &orders->by_name) {
        struct order *order = each.value;

        if (!order->counts[ITEM_REQUEST])
            continue;
        order->asks_anew |=
            order->is_in_doubt || json_text_is(provisioned_condition(request_of(order)->status),
                                               "reason", "CapacityIsFound");
        order->is_in_doubt = false;
    }
    orders_wake(orders);
}

static void renew(struct order *order, const char *namespace)
{
    struct item *request = orders_find(order->all, ITEM_REQUEST, namespace, order->name);

    if (!request)
        order->asks_anew = false;
    else if (status_holding(request->status, "Provisioned"))
        item_delete(request);
}

/* Kubernetes then removes it with its job, also while muster is down. */
static json_object *new_object(const struct order *order, const char *api_version, const char *kind,
                               const char *namespace, const char *name)
{
    json_object *object = JSON_OF("apiVersion", api_version, "kind", kind, "metadata.namespace",
                                  namespace, "metadata.name", name);
    struct job_ref job;

    if (order_find_job(order, &job) && job.is_the_gangs)
        json_push(json_ensure_array(object, "metadata.ownerReferences"),
                  JSON_OF("apiVersion", job.api_version, "kind", job.kind, "name", job.object.name,
                          "uid", job.object.uid));
    return object;
}

/* Returns whether it exists. */
static bool ensure_template(struct order *order, const char *namespace, const char *name,
                            const char *class, json_object *pod)
{
    if (order_lacks(order, ITEM_POD_TEMPLATE, namespace, name)) {
        json_object *template = new_object(order, "v1", "PodTemplate", namespace, name);

        json_set(template, "template", json_hold(pod));
        if (text_equal(class, QUEUED_CLASS))
            json_set_key_text(json_ensure_map(template, "metadata.labels"),
                              "cloud.google.com/apply-warden-policies", "true");
        order_create(order, ITEM_POD_TEMPLATE, template);
    }

    const struct item *item = orders_find(order->all, ITEM_POD_TEMPLATE, namespace, name);

    return item && item->exists;
}

static bool has_gpus(const struct wanted_pods *set)
{
    return gpu_request(&set->shape->request) || set->shape->claims;
}

/* GKE queues one set, and only for accelerators. A launcher or the like runs beside it, or
 * elsewhere. */
static bool is_asked_for(const struct node_demand *demand, const struct wanted_pods *set,
                         const char *class)
{
    if (!text_equal(class, QUEUED_CLASS) || has_gpus(set))
        return true;
    VEC_EACH (other, &demand->sets) {
        if (has_gpus(other))
            return false;
    }
    return true;
}

/* An autoscaler fails a request whose templates it cannot find, so those come first. */
static void ensure_request(struct order *order, const char *namespace, const char *class,
                           const struct node_demand *demand, json_object *pods)
{
    json_object *request =
        new_object(order, "autoscaling.x-k8s.io/v1", "ProvisioningRequest", namespace, order->name);
    bool has_templates = true;

    json_set_text(request, "spec.provisioningClassName", class);
    JSON_EACH (pod, pods) {
        const struct wanted_pods *set = &demand->sets.items[pod.index];

        if (!is_asked_for(demand, set, class))
            continue;

        json_object *entry = json_push_map(json_ensure_array(request, "spec.podSets"));

        json_set_textf(entry, "podTemplateRef.name", "%s-%zu", order->name, pod.index);
        json_set_int(entry, "count", set->count);
        has_templates &= ensure_template(order, namespace, json_text(entry, "podTemplateRef.name"),
                                         class, pod.value);
    }
    if (has_templates && order_lacks(order, ITEM_REQUEST, namespace, order->name))
        order_create(order, ITEM_REQUEST, request);
    else
        json_free(request);
}

/* The condition that ends it, or NULL. An atomic request that could not be met would be tried again
 * for a week, while the gang held its quota. For a queued one that only means "not yet". */
static json_object *find_refusal(json_object *status, bool is_queued)
{
    json_object *provisioned = provisioned_condition(status);
    json_object *refusal = status_holding(status, "Failed");

    if (!refusal)
        refusal = status_holding(status, "CapacityRevoked");
    if (!refusal && is_queued)
        refusal = status_holding(status, "BookingExpired");
    if (!refusal && !is_queued && json_text_is(provisioned, "status", "False"))
        refusal = provisioned;
    return refusal;
}

/* The caller frees it. */
static char *describe(const struct order *order, json_object *condition)
{
    const char *message = json_text(condition, "message");

    if (!condition)
        return xasprintf("no autoscaler has accepted ProvisioningRequest %s", order->name);
    return xasprintf("ProvisioningRequest %s has %s=%s (%s)%s%s", order->name,
                     json_text_or_empty(condition, "type"), json_text_or_empty(condition, "status"),
                     json_text_or_empty(condition, "reason"), text_is_empty(message) ? "" : ": ",
                     message ? message : "");
}

static void report(struct order *order, const char *namespace, bool is_queued)
{
    json_object *status = status_of(order, namespace);
    json_object *refusal = find_refusal(status, is_queued);
    json_object *latest = provisioned_condition(status);
    char *text = describe(order, refusal  ? refusal
                                 : latest ? latest
                                          : status_holding(status, "Accepted"));

    if (refusal) {
        sched_scale_up_failed(driver_change(order->all->link.driver), order->gang, text);
    } else {
        order_answer(order, text);
        if (is_queued && request_is_accepted(order, namespace))
            order_queued(order, status_holding(status, "Provisioned")
                                    ? json_text_or_empty(
                                          status, "provisioningClassDetails.ResizeRequestName")
                                    : NULL);
    }
    free(text);
}

void request_advance(struct order *order, const char *namespace, const char *class,
                     const struct node_demand *demand, json_object *pods)
{
    if (order->asks_anew && !text_equal(class, QUEUED_CLASS))
        renew(order, namespace);
    ensure_request(order, namespace, class, demand, pods);
    if (order->counts[ITEM_REQUEST])
        report(order, namespace, text_equal(class, QUEUED_CLASS));
}
