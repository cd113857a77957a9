/* order.h - the objects that stand for one scale-up in the cluster. Private to capacity/.
 *
 * An object counts from the moment that its creation is sent until it is known to be gone, so
 * nothing is made twice and nothing is forgotten. */
#ifndef MUSTER_CAPACITY_ORDER_H
#define MUSTER_CAPACITY_ORDER_H

#include "base/strmap.h"
#include "kube/client/client.h"
#include "kube/link.h"
#include "kube/watch/informer.h"
#include "net/loop.h"
#include "sched/capacity.h"

enum item_kind {
    ITEM_REQUEST,
    ITEM_POD_TEMPLATE,
    ITEM_PLACEHOLDER,
    ITEM_CLAIM_TEMPLATE,
    ITEM_KIND_COUNT,
};

struct item {
    struct order *order;
    enum item_kind kind;
    const char *key;       /* the map's copy */
    const char *namespace; /* these four are atoms */
    const char *name;
    const char *uid;     /* "" until a reply or the watch has shown it */
    const char *digest;  /* of the demand that it was made for */
    bool exists;         /* else its creation is under way, or may have failed */
    bool is_marked;      /* a placeholder that is unschedulable */
    json_object *status; /* of a ProvisioningRequest */
    struct kube_calls calls;
};

struct order {
    struct orders *all;
    const char *name;   /* the map's copy */
    const char *gang;   /* these four are atoms; its UID */
    const char *answer; /* that the core has last been told */
    const char *digest;
    const char *refusal; /* by the autoscaler, or by the API server of one of its objects */
    struct strmap items;
    size_t counts[ITEM_KIND_COUNT];
    size_t writes;    /* under way */
    int64_t retry_at; /* no write is sent before */

    int64_t since;    /* as the core has it; 0 if the core has never wanted it */
    int64_t asked_at; /* when its ProvisioningRequest was made */
    bool is_wanted;
    bool gave_way;   /* to placeholders */
    bool has_answer; /* from an event on a placeholder */
    bool was_refused_by_cluster_autoscaler;
    bool was_refused_by_karpenter;
    bool is_in_doubt;             /* its request may have been answered with another gang's room */
    bool asks_anew;               /* once that request has its answer */
    int64_t check_nodes_at;       /* when `misleading` is next added to; 0 before the first time */
    uint64_t renewals;            /* how often it has grown since */
    VEC(const char *) misleading; /* atoms; see struct node_demand */
    struct kube_calls calls;
};

struct orders {
    struct cluster_link link;
    const char *namespace;   /* muster's own */
    const char *own_pod;     /* its name, or NULL */
    const char *own_pod_uid; /* an atom, once the watch has shown that */
    bool has_both_autoscalers;
    struct strmap by_name;
    struct timer timer; /* to look at them all again */
};

/* As in a URL, such as "/api/v1" and "pods". */
const char *item_prefix(enum item_kind kind);
const char *item_plural(enum item_kind kind);

/* Has all orders looked at again in a moment. */
void orders_wake(struct orders *orders);

/* Finds or adds. */
struct order *order_get(struct orders *orders, const char *name);
void order_destroy(struct order *order);

/* What a watch has shown. Objects that are of no order are ignored. */
void orders_see(struct orders *orders, enum item_kind kind, json_object *object);
void orders_see_deletion(struct orders *orders, enum item_kind kind, const struct object_ref *ref);

/* NULL unless an order has such an object. Their names begin with the order's. */
struct item *orders_find(const struct orders *orders, enum item_kind kind, const char *namespace,
                         const char *name);

/* Whether the object is to be created now: it is not known to exist, and a write may be sent. */
bool order_lacks(struct order *order, enum item_kind kind, const char *namespace, const char *name);

/* Takes over the object, which has its kind, name and namespace. */
void order_create(struct order *order, enum item_kind kind, json_object *object);

/* Whether a write may be sent for it now. If not, the orders are looked at again when one may. */
bool item_is_idle(struct item *item);

void item_mark_unschedulable(struct item *item);
void item_delete(struct item *item);

/* Deletes all its objects. Returns whether none is left. */
bool order_withdraw(struct order *order);

/* The job's own object, for an owner reference or an event. False if it has none. */
struct job_ref {
    const char *api_version;
    const char *kind;
    struct object_ref object;
    bool is_the_gangs; /* and not the parent of many */
};

bool order_find_job(const struct order *order, struct job_ref *job);

/* As sched_scale_up_answered() and sched_scale_up_queued(). A pass follows only if it is news. */
void order_answer(struct order *order, const char *answer);
void order_queued(struct order *order, const char *mark);

#endif
