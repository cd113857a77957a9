#include "capacity/order.h"

#include <stdio.h>
#include <string.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "capacity/stand_in.h"
#include "kube/decode/decode.h"
#include "kube/driver.h"
#include "net/timestamp.h"
#include "sched/inspect.h"
#include "workload/autoscaling.h"
#include "workload/object.h"
#include "workload/report.h"

#define GANG_KEY "muster/scale-up-for"
#define DIGEST_KEY "muster/scale-up-digest"

/* Passes come in bursts, and nodes take minutes. */
#define LOOK_AFTER_MS 100
#define RETRY_MS (2 * SECOND_MS)
#define WRITES_AT_ONCE 64

static const struct {
    const char *prefix;
    const char *plural;
    const char *noun;
} kinds[ITEM_KIND_COUNT] = {
    [ITEM_REQUEST] = {"/apis/autoscaling.x-k8s.io/v1", "provisioningrequests",
                      "ProvisioningRequest"},
    [ITEM_POD_TEMPLATE] = {"/api/v1", "podtemplates", "PodTemplate"},
    [ITEM_PLACEHOLDER] = {"/api/v1", "pods", "placeholder pod"},
    [ITEM_CLAIM_TEMPLATE] = {"/apis/resource.k8s.io/v1", "resourceclaimtemplates",
                             "ResourceClaimTemplate"},
};

const char *item_prefix(enum item_kind kind)
{
    return kinds[kind].prefix;
}

const char *item_plural(enum item_kind kind)
{
    return kinds[kind].plural;
}

void orders_wake(struct orders *orders)
{
    timer_by(&orders->timer, loop_now(orders->timer.loop) + LOOK_AFTER_MS);
}

struct order *order_get(struct orders *orders, const char *name)
{
    struct order *order = strmap_get(&orders->by_name, name);

    if (!order) {
        order = xcalloc(1, sizeof(*order));
        order->all = orders;
        order->name = strmap_put(&orders->by_name, name, order);
    }
    return order;
}

static void item_forget(struct item *item)
{
    struct order *order = item->order;

    order->writes -= kube_calls_pending(&item->calls);
    order->counts[item->kind]--;
    kube_calls_cancel(&item->calls);
    ATOMS_RELEASE(item->namespace, item->name, item->uid, item->digest);
    json_free(item->status);
    strmap_remove(&order->items, item->key);
    free(item);
}

void order_destroy(struct order *order)
{
    STRMAP_EACH (each, &order->items)
        item_forget(each.value);
    kube_calls_cancel(&order->calls);
    ATOMS_RELEASE(order->gang, order->answer, order->digest, order->refusal);
    atoms_release(order->misleading.items, order->misleading.len);
    VEC_CLEAR(&order->misleading);
    strmap_remove(&order->all->by_name, order->name);
    free(order);
}

static struct object_key key_of(enum item_kind kind, const char *namespace, const char *name)
{
    struct object_key key;

    snprintf(key.text, sizeof(key.text), "%d/%.63s/%.253s", kind, namespace, name);
    return key;
}

static struct item *item_get(struct order *order, enum item_kind kind, const struct object_ref *ref)
{
    const struct object_key key = key_of(kind, ref->namespace, ref->name);
    struct item *item = strmap_get(&order->items, key.text);

    if (!item) {
        item = xcalloc(1, sizeof(*item));
        *item = (struct item){order,
                              kind,
                              strmap_put(&order->items, key.text, item),
                              atom_get(ref->namespace),
                              atom_get(ref->name),
                              .uid = atom_get("")};
        order->counts[kind]++;
    }
    return item;
}

static struct scale_up_name order_name_in(const char *name)
{
    struct scale_up_name order;

    snprintf(order.text, sizeof(order.text), "%.*s", (int)sizeof(order.text) - 1, name);
    return order;
}

struct item *orders_find(const struct orders *orders, enum item_kind kind, const char *namespace,
                         const char *name)
{
    const struct order *order = strmap_get(&orders->by_name, order_name_in(name).text);

    return order ? strmap_get(&order->items, key_of(kind, namespace, name).text) : NULL;
}

void orders_see(struct orders *orders, enum item_kind kind, json_object *object)
{
    const struct object_ref ref = object_ref_of(object);
    const char *name = label_of(object, SCALE_UP_LABEL);

    if (!name || !text_equal(name, order_name_in(ref.name).text))
        return;
    /* An autoscaler ignores it from now on, whatever finalizer keeps it. */
    if (object_is_deleting(object)) {
        orders_see_deletion(orders, kind, &ref);
        return;
    }

    struct order *order = order_get(orders, name);
    struct item *item = item_get(order, kind, &ref);

    if (!order->gang)
        order->gang = atom_get(annotation_of(object, GANG_KEY));
    atom_replace(&item->digest, annotation_of(object, DIGEST_KEY));
    atom_replace(&item->uid, ref.uid);
    item->exists = true;
    item->is_marked = json_text_is(decode_unscheduled_condition(object), "reason", "Unschedulable");
    if (kind == ITEM_REQUEST) {
        json_free(item->status);
        item->status = json_hold(json_map(object, "status"));
        order->asked_at = timestamp_parse(json_text(object, "metadata.creationTimestamp"), 0);
    }
    orders_wake(orders);
}

void orders_see_deletion(struct orders *orders, enum item_kind kind, const struct object_ref *ref)
{
    struct item *item = orders_find(orders, kind, ref->namespace, ref->name);

    /* The news may be of an earlier object, whose successor the watch has yet to show. */
    if (!item || !text_equal(item->uid, ref->uid))
        return;
    item_forget(item);
    orders_wake(orders);
}

static bool order_may_write(struct order *order)
{
    return order->writes < WRITES_AT_ONCE && timer_await(&order->all->timer, order->retry_at);
}

bool item_is_idle(struct item *item)
{
    return !kube_calls_pending(&item->calls) && order_may_write(item->order);
}

bool order_lacks(struct order *order, enum item_kind kind, const char *namespace, const char *name)
{
    struct item *item = orders_find(order->all, kind, namespace, name);

    return item ? !item->exists && item_is_idle(item) : order_may_write(order);
}

static void end_write(struct item *item, bool has_worked)
{
    struct order *order = item->order;

    order->writes--;
    if (!has_worked)
        order->retry_at = loop_now(order->all->timer.loop) + RETRY_MS;
    orders_wake(order->all);
}

/* `suffix` follows the path of its collection. */
static void send_write(struct item *item, struct kube_request request, const char *suffix)
{
    bool is_named = request.method != KUBE_POST;

    request.context = item;
    request.owner = &item->calls;
    item->order->writes++;
    kube_send(item->order->all->link.client, &request, "%s/namespaces/%s/%s%s%s%s",
              item_prefix(item->kind), item->namespace, item_plural(item->kind),
              is_named ? "/" : "", is_named ? item->name : "", suffix);
}

static void on_created(void *context, struct kube_reply *reply)
{
    struct item *item = context;

    /* An Event about it may come before the watch shows it. */
    if (reply->ok)
        atom_replace(&item->uid, object_ref_of(kube_reply_json(reply)).uid);
    item->exists |= reply->ok || text_equal(reply->reason, "AlreadyExists");
    end_write(item, item->exists);
    if (item->exists || kube_reply_is_transient(reply) || reply->status == 409)
        return;

    char *why = xasprintf("a %s cannot be created: %s", kinds[item->kind].noun, reply->message);

    atom_replace(&item->order->refusal, why);
    free(why);
    item_forget(item);
}

void order_create(struct order *order, enum item_kind kind, json_object *object)
{
    json_set_text(object, "metadata.labels." SCALE_UP_LABEL, order->name);
    json_set_text(object, "metadata.annotations." GANG_KEY, order->gang);
    json_set_text(object, "metadata.annotations." DIGEST_KEY, order->digest);

    const struct object_ref ref = object_ref_of(object);
    struct item *item = item_get(order, kind, &ref);

    atom_replace(&item->digest, order->digest);
    if (kind == ITEM_REQUEST)
        order->asked_at = loop_now(order->all->timer.loop);
    send_write(item, (struct kube_request){.method = KUBE_POST, .body = object, .done = on_created},
               "");
}

static void on_marked(void *context, struct kube_reply *reply)
{
    struct item *item = context;

    item->is_marked |= reply->ok;
    end_write(item, reply->ok);
    if (reply->status == 404)
        item_forget(item);
}

void item_mark_unschedulable(struct item *item)
{
    const struct timestamp now = timestamp_format(loop_now(item->order->all->timer.loop));
    json_object *patch = json_object_new_object();

    json_push(json_ensure_array(patch, "status.conditions"),
              JSON_OF("type", "PodScheduled", "status", "False", "reason", "Unschedulable",
                      "message",
                      "It stands for a member of a job that waits for nodes, and never runs.",
                      "lastTransitionTime", now.text));
    send_write(
        item,
        (struct kube_request){
            .method = KUBE_STRATEGIC_PATCH, .body = patch, .repeatable = true, .done = on_marked},
        "/status");
}

static void on_deleted(void *context, struct kube_reply *reply)
{
    struct item *item = context;
    bool is_gone = reply->ok || reply->status == 404;

    end_write(item, is_gone);
    if (is_gone)
        item_forget(item);
    else
        log_debug("cannot delete the %s %s/%s: %s", kinds[item->kind].noun, item->namespace,
                  item->name, reply->message);
}

void item_delete(struct item *item)
{
    if (item_is_idle(item))
        send_write(
            item,
            (struct kube_request){.method = KUBE_DELETE, .repeatable = true, .done = on_deleted},
            "");
}

bool order_withdraw(struct order *order)
{
    kube_calls_cancel(&order->calls);
    STRMAP_EACH (each, &order->items)
        item_delete(each.value);
    return !strmap_len(&order->items);
}

bool order_find_job(const struct order *order, struct job_ref *job)
{
    struct workload workload = {0};
    struct gang_view gang;

    if (!sched_gang_view(driver_sched(order->all->link.driver), order->gang, &gang) || !gang.known)
        return false;

    const struct gang_owner *owner = gang.owner;

    if (owner && owner->class)
        owner->class->describe(owner, &workload);
    if (!workload.kind || !workload.api_version)
        return false;
    *job = (struct job_ref){
        workload.api_version,
        workload.kind->name,
        {gang.namespace, gang.name, workload.parent_uid ? workload.parent_uid : order->gang, NULL},
        !workload.is_replica};
    return true;
}

void order_answer(struct order *order, const char *answer)
{
    if (text_equal(order->answer, answer))
        return;
    atom_replace(&order->answer, answer);
    sched_scale_up_answered(driver_change(order->all->link.driver), order->gang, answer);
}

void order_queued(struct order *order, const char *mark)
{
    struct driver *driver = order->all->link.driver;
    struct scale_up_view view;

    if (sched_scale_up_view(driver_sched(driver), order->gang, &view) &&
        !(view.memory->is_queued && text_equal(view.memory->mark, mark)))
        sched_scale_up_queued(driver_change(driver), order->gang, mark);
}
