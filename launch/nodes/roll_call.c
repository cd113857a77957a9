#include "launch/nodes/roll_call.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/duration.h"
#include "base/strmap.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/mirror/mirror.h"
#include "net/loop.h"
#include "net/timestamp.h"

/* A kubelet renews its Lease every 10 s. */
#define READ_FIRST_MS 200
#define READ_MOST_MS (2 * SECOND_MS)
/* A node that Kubernetes has left Ready for so long is taken to be, whatever its Lease says. */
#define PATIENCE_MS (5 * MINUTE_MS)

struct node_life {
    bool is_ready;
    bool is_leaving;
    int64_t ready_since;
    int64_t alive_at;   /* it was alive after this, by muster's clock */
    int64_t renewed_at; /* in its Lease as last read; 0 if unknown */
    int64_t read_at;    /* when that read was sent */
    int64_t sent_at;    /* the latest read */
    struct kube_calls calls;
};

struct roll_call {
    struct kube_client *client;
    struct strmap nodes;
};

static void life_destroy(void *value)
{
    struct node_life *life = value;

    if (life)
        kube_calls_cancel(&life->calls);
    free(life);
}

static void node_changed(void *context, const char *name, json_object *node)
{
    struct roll_call *roll_call = context;
    struct node_life *life = strmap_get(&roll_call->nodes, name);
    json_object *ready = node_ready_condition(node);

    if (!node) {
        life_destroy(strmap_remove(&roll_call->nodes, name));
        return;
    }
    if (!life) {
        life = xcalloc(1, sizeof(*life));
        strmap_put(&roll_call->nodes, name, life);
    }
    life->is_ready = !ready || json_text_is(ready, "status", "True");
    life->is_leaving = json_text_is(ready, "status", "False");
    life->ready_since = timestamp_parse(json_text(ready, "lastTransitionTime"), 0);
}

struct roll_call *roll_call_create(const struct cluster_link *link)
{
    struct roll_call *roll_call = xcalloc(1, sizeof(*roll_call));

    roll_call->client = link->client;
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.node_changed = node_changed, .context = roll_call});
    return roll_call;
}

void roll_call_destroy(struct roll_call *roll_call)
{
    strmap_clear(&roll_call->nodes, life_destroy);
    free(roll_call);
}

static void lease_read(void *context, struct kube_reply *reply)
{
    struct node_life *life = context;

    /* With no Lease, or no right to read it, the node's conditions are all that there is. */
    if (reply->status == 404 || reply->status == 403)
        life->alive_at = life->sent_at;
    if (!reply->ok)
        return;

    int64_t renewed_at = timestamp_parse(json_text(kube_reply_json(reply), "spec.renewTime"), 1);

    if (life->renewed_at && renewed_at != life->renewed_at)
        life->alive_at = life->read_at;
    life->renewed_at = renewed_at;
    life->read_at = life->sent_at;
}

enum node_answer roll_call_ask(struct roll_call *roll_call, const char *node, int64_t failed_at,
                               int64_t seen_at)
{
    struct node_life *life = strmap_get(&roll_call->nodes, node);
    int64_t now = loop_now(kube_client_loop(roll_call->client));
    int64_t pause = MIN(READ_FIRST_MS + (now - seen_at) / 2, READ_MOST_MS);

    if (!life || !life->is_ready || life->ready_since > failed_at)
        return NODE_ABSENT;
    if (life->alive_at >= seen_at || now >= seen_at + PATIENCE_MS)
        return NODE_PRESENT;
    if (!kube_calls_pending(&life->calls) &&
        (life->sent_at < seen_at || now >= life->sent_at + pause)) {
        life->sent_at = now;
        kube_send(roll_call->client,
                  &(struct kube_request){.priority = KUBE_PRIORITY_STATUS,
                                         .done = lease_read,
                                         .context = life,
                                         .owner = &life->calls},
                  "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/%s", node);
    }
    return NODE_AWAITED;
}

int64_t roll_call_leaving_since(const struct roll_call *roll_call, const char *node)
{
    const struct node_life *life = strmap_get(&roll_call->nodes, node);

    return life && life->is_leaving ? life->ready_since : 0;
}
