/* provisioner.c - after each pass of the core, brings every order and every node's marks in line
 * with it. It also chooses each order's way. */
#include "capacity/provisioner.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "capacity/node_marks.h"
#include "capacity/placeholders.h"
#include "capacity/request.h"
#include "capacity/stand_in.h"
#include "capacity/watches.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/recorder.h"
#include "net/timestamp.h"
#include "sched/view.h"
#include "workload/autoscaling.h"

/* The API is served wherever its CRD is installed, whether or not an autoscaler reads it. */
#define ACCEPT_WITHIN_MS (2 * MINUTE_MS)
#define IGNORED_FOR_MS HOUR_MS

/* An API server that does not say whether there is an autoscaler must not stop the cluster. */
#define PRESENCE_AWAITED_MS (10 * SECOND_MS)

#define LISTS_CHECK_MS 100

/* Finding them takes a pass over the nodes, and a change makes the objects anew. */
#define MISLEADING_CHECK_MS (2 * MINUTE_MS)

const char *const autoscaler_modes[] = {"auto", "off", "provisioning-request", "placeholders",
                                        NULL};

struct provisioner {
    struct provisioner_options options;
    struct orders orders;
    struct presence *presence;
    struct watches *watches; /* NULL until there is an autoscaler */
    struct node_marks *marks;
    bool is_on;
    bool holds_driver;
    bool has_followed;     /* a pass, since `is_on` last changed */
    int64_t ignored_until; /* no request is made before */
    struct timer patience;
    struct kube_calls calls;
};

static int64_t now_of(const struct provisioner *provisioner)
{
    return loop_now(provisioner->orders.timer.loop);
}

/* ---- One order ---- */

static enum autoscaler_mode usual_way(const struct provisioner *provisioner)
{
    struct autoscalers found = presence_found(provisioner->presence);

    if (!provisioner->is_on)
        return AUTOSCALER_OFF;
    if (provisioner->options.mode != AUTOSCALER_AUTO)
        return provisioner->options.mode;
    /* The pool that suits a gang may be Karpenter's, and only placeholders reach both. */
    return found.cluster_autoscaler && !found.karpenter &&
                   watches_serve_requests(provisioner->watches) &&
                   now_of(provisioner) >= provisioner->ignored_until
               ? AUTOSCALER_REQUESTS
               : AUTOSCALER_PLACEHOLDERS;
}

/* The Cluster Autoscaler makes no claims for the pods that it imagines. */
static bool suits_a_request(const struct node_demand *demand)
{
    VEC_EACH (set, &demand->sets) {
        if (set->shape->claims)
            return false;
    }
    return demand->sets.len <= REQUEST_SETS_MAX;
}

/* The Cluster Autoscaler meets an atomic request from one node group or not at all. */
static bool may_need_several_groups(const struct provisioner *provisioner,
                                    const struct order *order, const char *namespace,
                                    const struct node_demand *demand)
{
    return demand->sets.len > 1 && text_equal(provisioner->options.class, ATOMIC_CLASS) &&
           request_is_unmet(order, namespace);
}

static void watch_acceptance(struct provisioner *provisioner, struct order *order,
                             const char *namespace)
{
    if (request_is_accepted(order, namespace) ||
        !timer_await(&order->all->timer, order->asked_at + ACCEPT_WITHIN_MS))
        return;
    if (provisioner->options.mode == AUTOSCALER_REQUESTS) {
        atom_replace(&order->refusal, "no autoscaler accepted its ProvisioningRequest within 2m");
        return;
    }
    log_warn("no autoscaler has accepted ProvisioningRequest %s/%s, so placeholder pods are used "
             "for an hour",
             namespace, order->name);
    order->gave_way = true;
    provisioner->ignored_until = now_of(provisioner) + IGNORED_FOR_MS;
}

/* An order keeps the way that its objects show, so that a restart buys nothing twice. */
static bool uses_request(struct provisioner *provisioner, struct order *order,
                         const char *namespace, const struct node_demand *demand)
{
    enum autoscaler_mode mode = provisioner->options.mode;

    if (order->counts[ITEM_REQUEST] && !order->gave_way)
        watch_acceptance(provisioner, order, namespace);
    if (mode != AUTOSCALER_AUTO)
        return mode == AUTOSCALER_REQUESTS;
    order->gave_way |= order->counts[ITEM_PLACEHOLDER] > 0 ||
                       may_need_several_groups(provisioner, order, namespace, demand);
    return !order->gave_way &&
           (order->counts[ITEM_REQUEST] ||
            (usual_way(provisioner) == AUTOSCALER_REQUESTS && suits_a_request(demand)));
}

/* Returns whether any is left of what was made for another demand, or in the other way. */
static bool remove_outdated(struct order *order)
{
    bool has_any = false;

    STRMAP_EACH (each, &order->items) {
        struct item *item = each.value;

        if (item->digest != order->digest) {
            item_delete(item);
            has_any = true;
        }
    }
    return has_any;
}

/* The caller frees the result. */
static json_object *build_stand_ins(struct order *order, const struct node_demand *demand,
                                    bool by_request)
{
    json_object *pods = json_object_new_array();
    uint64_t digest = by_request + 2 * order->renewals;
    char text[24];

    VEC_EACH (set, &demand->sets) {
        json_object *pod = stand_in_build(demand, (size_t)(set - demand->sets.items), order->name);

        digest = json_fingerprint(digest * 31 + set->count, pod);
        json_push(pods, pod);
    }
    snprintf(text, sizeof(text), "%016" PRIx64, digest);
    atom_replace(&order->digest, text);
    return pods;
}

/* Karpenter ignores a pod that names nodes. The Cluster Autoscaler would copy a label to the nodes
 * that it imagines. Returns whether the stand-ins are now kept off. */
static bool shun_misleading(struct provisioner *provisioner, const struct order *order,
                            json_object *pods, bool by_request)
{
    bool by_label = !by_request && presence_found(provisioner->presence).karpenter;
    const struct cluster *cluster = sched_cluster(driver_sched(order->all->link.driver));
    char *key = xasprintf(FULL_LABEL_PREFIX "%s", order->name);
    bool is_done = true;

    JSON_EACH (pod, order->misleading.len ? pods : NULL) {
        if (by_label)
            stand_in_shun_label(pod.value, key);
        else
            stand_in_shun_nodes(pod.value, order->misleading.items, order->misleading.len);
    }
    VEC_EACH (name, &order->misleading) {
        const struct node *node = cluster_find_node(cluster, *name);

        if (by_label && node && node->present)
            is_done &= node_marks_label(provisioner->marks, *name, key);
    }
    free(key);
    return is_done;
}

static void place_order(struct provisioner *provisioner, struct order *order, const char *namespace,
                        const struct node_demand *demand)
{
    bool by_request = uses_request(provisioner, order, namespace, demand);
    json_object *pods = build_stand_ins(order, demand, by_request);
    bool may_mark = shun_misleading(provisioner, order, pods, by_request);

    if (!remove_outdated(order) && !order->refusal) {
        if (!demand->sets.len)
            order_answer(order, "the autoscaler can see the job's own pods");
        else if (by_request)
            request_advance(order, namespace, provisioner->options.class, demand, pods);
        else
            placeholders_advance(order, namespace, demand, pods, may_mark);
    }
    json_free(pods);
}

/* An autoscaler that saw both would buy for both. */
static bool has_predecessor(const struct order *order)
{
    STRMAP_EACH (each, &order->all->by_name) {
        const struct order *other = each.value;

        if (other != order && other->gang == order->gang && strmap_len(&other->items))
            return true;
    }
    return false;
}

static bool has_name(const struct order *order, const char *name)
{
    VEC_EACH (known, &order->misleading) {
        if (*known == name)
            return true;
    }
    return false;
}

/* Room that has been held since the order was placed would stall it until its deadline. */
static void note_misleading(struct order *order, const struct node_demand *demand, int64_t now)
{
    size_t known = order->misleading.len;

    VEC_EACH (name, &demand->misleading) {
        if (!has_name(order, *name))
            VEC_PUSH(&order->misleading, atom_hold(*name));
    }
    order->renewals += order->check_nodes_at && order->misleading.len > known;
    order->check_nodes_at = now + MISLEADING_CHECK_MS;
}

static void ask(struct provisioner *provisioner, struct order *order,
                const struct scale_up_view *view)
{
    struct driver *driver = order->all->link.driver;
    /* A request that is made anew loses its place in a cloud's queue. */
    bool checks_nodes =
        !view->memory->is_queued && timer_await(&order->all->timer, order->check_nodes_at);
    struct node_demand demand;

    if (has_predecessor(order) ||
        !sched_node_demand(driver_sched(driver), order->gang, checks_nodes, &demand))
        return;
    if (checks_nodes)
        note_misleading(order, &demand, now_of(provisioner));
    place_order(provisioner, order, view->namespace, &demand);
    node_demand_clear(&demand);
    if (order->refusal)
        sched_scale_up_failed(driver_change(driver), order->gang, order->refusal);
}

static void close_order(struct order *order, enum scale_up_state state)
{
    requests_doubt(order->all);
    if (order_withdraw(order) && state == SCALE_UP_CLOSING && !has_predecessor(order))
        sched_scale_up_closed(driver_change(order->all->link.driver), order->gang);
}

static void follow_scale_up(void *context, const struct scale_up_view *view)
{
    struct provisioner *provisioner = context;
    struct order *order =
        order_get(&provisioner->orders, scale_up_name(view->uid, view->memory->since).text);

    atom_replace(&order->gang, view->uid);
    order->since = view->memory->since;
    order->is_wanted = true;
    if (view->state == SCALE_UP_ASKING)
        ask(provisioner, order, view);
    else if (!view->memory->is_queued)
        close_order(order, view->state);
}

static void report_failure(const struct order *order)
{
    struct scale_up_view view;
    struct job_ref job;

    if (!sched_scale_up_view(driver_sched(order->all->link.driver), order->gang, &view) ||
        view.memory->paused_until <= order->since)
        return;
    log_warn("the scale-up %s in %s is withdrawn: %s", order->name, view.namespace,
             view.memory->failure);
    if (order_find_job(order, &job))
        recorder_emit(order->all->link.recorder,
                      &(struct event){job.api_version, job.kind, job.object, true, "ScaleUpFailed"},
                      "It asks for no nodes before %s: %s",
                      timestamp_format(view.memory->paused_until).text, view.memory->failure);
}

/* ---- All of them ---- */

static void keep_node(void *marks, const char *name)
{
    node_marks_keep(marks, name);
}

static void follow_core(void *context)
{
    struct provisioner *provisioner = context;
    struct driver *driver = provisioner->orders.link.driver;

    if (!driver_is_deciding(driver))
        return;
    watches_follow_events(provisioner->watches);
    if (!watches_are_ready(provisioner->watches)) {
        timer_after(&provisioner->orders.timer, LISTS_CHECK_MS);
        return;
    }
    sched_each_scale_up(driver_sched(driver), follow_scale_up, provisioner);
    STRMAP_EACH (each, &provisioner->orders.by_name) {
        struct order *order = each.value;
        bool is_wanted = order->is_wanted;

        order->is_wanted = false;
        if (is_wanted)
            continue;
        if (order->since) {
            report_failure(order);
            requests_renew(&provisioner->orders);
        }
        order->since = 0;
        if (order_withdraw(order))
            order_destroy(order);
    }
    sched_each_kept_node(driver_sched(driver), keep_node, provisioner->marks);
    node_marks_write(provisioner->marks);
}

static void on_templates(void *context, struct kube_reply *reply)
{
    struct provisioner *provisioner = context;

    if (json_len(json_array(kube_reply_json(reply), "items")) && !provisioner->watches)
        provisioner->watches = watches_create(&provisioner->orders);
}

/* With no autoscaler nothing watches requests. Each has a template, and those are always served. */
static void seek_leftovers(struct provisioner *provisioner)
{
    const struct kube_request request = {
        .done = on_templates, .context = provisioner, .owner = &provisioner->calls};

    kube_send(provisioner->orders.link.client, &request, "%s/%s?limit=1&labelSelector=%s",
              item_prefix(ITEM_POD_TEMPLATE), item_plural(ITEM_POD_TEMPLATE), SCALE_UP_LABEL);
}

/* The first pass is followed in any case, to remove what an earlier muster has left. */
static void on_pass(void *context)
{
    struct provisioner *provisioner = context;

    if (!provisioner->has_followed && !provisioner->watches)
        seek_leftovers(provisioner);
    if (provisioner->is_on || !provisioner->has_followed)
        orders_wake(&provisioner->orders);
    provisioner->has_followed = true;
}

static void release_driver(void *context)
{
    struct provisioner *provisioner = context;

    timer_stop(&provisioner->patience);
    if (provisioner->holds_driver)
        driver_release(provisioner->orders.link.driver);
    provisioner->holds_driver = false;
}

static void on_presence(void *context)
{
    struct provisioner *provisioner = context;
    struct autoscalers found = presence_found(provisioner->presence);
    bool is_on =
        provisioner->options.mode != AUTOSCALER_AUTO || found.cluster_autoscaler || found.karpenter;

    provisioner->orders.has_both_autoscalers = found.cluster_autoscaler && found.karpenter;
    if (is_on != provisioner->is_on) {
        log_info("%s", is_on ? "gangs that lack room ask the node autoscaler"
                             : "the node autoscaler has gone");
        provisioner->is_on = is_on;
        provisioner->has_followed = false;
        sched_set_autoscaling(driver_change(provisioner->orders.link.driver), is_on);
    }
    if (is_on && !provisioner->watches)
        provisioner->watches = watches_create(&provisioner->orders);
    if (presence_is_known(provisioner->presence))
        release_driver(provisioner);
}

static void pod_changed(void *context, json_object *pod)
{
    struct orders *orders = &((struct provisioner *)context)->orders;

    if (!json_text_is(pod, "metadata.namespace", orders->namespace))
        return;
    if (orders->own_pod && json_text_is(pod, "metadata.name", orders->own_pod))
        atom_replace(&orders->own_pod_uid, object_ref_of(pod).uid);
    orders_see(orders, ITEM_PLACEHOLDER, pod);
}

static void pod_deleted(void *context, const struct object_ref *ref)
{
    struct orders *orders = &((struct provisioner *)context)->orders;

    if (strmap_len(&orders->by_name))
        orders_see_deletion(orders, ITEM_PLACEHOLDER, ref);
}

/* Not sooner, or an outage at the start would end every scale-up that is recalled. */
static void on_synced(void *context)
{
    struct provisioner *provisioner = context;

    if (provisioner->holds_driver)
        timer_after(&provisioner->patience, PRESENCE_AWAITED_MS);
}

static void node_changed(void *context, const char *name, json_object *node)
{
    node_marks_see(((struct provisioner *)context)->marks, name, node);
}

struct provisioner *provisioner_create(const struct cluster_link *link,
                                       const struct provisioner_options *options)
{
    struct provisioner *provisioner = xcalloc(1, sizeof(*provisioner));
    struct loop *loop = kube_client_loop(link->client);

    provisioner->options = *options;
    provisioner->orders = (struct orders){
        .link = *link, .namespace = options->namespace, .own_pod = options->pod_name};
    provisioner->marks = node_marks_create(&provisioner->orders);
    timer_init(&provisioner->orders.timer, loop, follow_core, provisioner);
    timer_init(&provisioner->patience, loop, release_driver, provisioner);
    driver_on_pass(link->driver, on_pass, provisioner);
    mirror_listen(link->mirror, &(struct mirror_listener){.pod_changed = pod_changed,
                                                          .pod_deleted = pod_deleted,
                                                          .node_changed = node_changed,
                                                          .synced = on_synced,
                                                          .context = provisioner});
    if (options->mode == AUTOSCALER_OFF)
        return provisioner;
    provisioner->holds_driver = true;
    driver_hold(link->driver);

    provisioner->presence = presence_create(link, on_presence, provisioner);
    return provisioner;
}

void provisioner_destroy(struct provisioner *provisioner)
{
    if (!provisioner)
        return;
    driver_on_pass(provisioner->orders.link.driver, NULL, NULL);
    kube_calls_cancel(&provisioner->calls);
    presence_destroy(provisioner->presence);
    watches_destroy(provisioner->watches);
    node_marks_destroy(provisioner->marks);
    STRMAP_EACH (each, &provisioner->orders.by_name)
        order_destroy(each.value);
    atom_release(provisioner->orders.own_pod_uid);
    timer_stop(&provisioner->orders.timer);
    timer_stop(&provisioner->patience);
    free(provisioner);
}

struct provisioner_status provisioner_status(const struct provisioner *provisioner)
{
    return (struct provisioner_status){
        provisioner->options.mode, usual_way(provisioner), provisioner->options.class,
        presence_found(provisioner->presence), now_of(provisioner) < provisioner->ignored_until};
}
