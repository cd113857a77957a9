#include "capacity/presence.h"

#include <stdio.h>
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/decode/decode.h"
#include "kube/link.h"
#include "net/loop.h"
#include "net/timestamp.h"

#define LOOK_EVERY_MS MINUTE_MS
#define LOOK_AGAIN_MS SECOND_MS

/* One that has been killed leaves its status behind. The time there may be in any zone. */
#define STALE_AFTER_MS (24 * HOUR_MS)

struct presence {
    struct kube_client *client;
    void (*answered)(void *context);
    void *context;
    struct autoscalers found;
    bool has_failed; /* the look that is under way */
    bool is_known;
    struct kube_calls calls;
    struct timer timer;
};

/* Any user can make a ConfigMap of that name in a namespace of their own. */
static bool is_a_likely_home(const char *namespace)
{
    return text_equal(namespace, "kube-system") || text_equal(namespace, "openshift-machine-api") ||
           strstr(namespace, "autoscaler");
}

static bool is_stale(json_object *status, int64_t now)
{
    const char *updated = annotation_of(status, "cluster-autoscaler.kubernetes.io/last-updated");
    char time[32];

    if (!updated || strlen(updated) < strlen("2006-01-02 15:04:05"))
        return false;
    snprintf(time, sizeof(time), "%.10sT%.8sZ", updated, updated + strlen("2006-01-02 "));
    return timestamp_parse(time, now) < now - STALE_AFTER_MS;
}

bool shows_cluster_autoscaler(json_object *list, int64_t now)
{
    JSON_EACH (each, json_array(list, "items")) {
        if (json_text_is(each.value, "metadata.name", "cluster-autoscaler-status") &&
            is_a_likely_home(json_text_or_empty(each.value, "metadata.namespace")) &&
            !is_stale(each.value, now))
            return true;
    }
    return false;
}

static void take_answer(struct presence *presence, const struct kube_reply *reply, bool *found,
                        bool is_there)
{
    if (reply->status == 403 && !presence->is_known)
        log_warn("cannot tell whether there is a node autoscaler: %s", reply->message);
    if (kube_reply_is_transient(reply))
        presence->has_failed = true;
    else
        *found = reply->ok && is_there;
    if (kube_calls_pending(&presence->calls))
        return;
    presence->is_known |= !presence->has_failed;
    timer_after(&presence->timer, presence->is_known ? LOOK_EVERY_MS : LOOK_AGAIN_MS);
    presence->answered(presence->context);
}

static void on_status(void *context, struct kube_reply *reply)
{
    struct presence *presence = context;

    take_answer(presence, reply, &presence->found.cluster_autoscaler,
                shows_cluster_autoscaler(kube_reply_json(reply), loop_now(presence->timer.loop)));
}

static void on_node_pools(void *context, struct kube_reply *reply)
{
    struct presence *presence = context;

    take_answer(presence, reply, &presence->found.karpenter,
                json_len(json_array(kube_reply_json(reply), "items")) > 0);
}

static void look(void *context)
{
    struct presence *presence = context;
    struct kube_request request = {
        .done = on_status, .context = presence, .owner = &presence->calls};

    presence->has_failed = false;
    kube_send(presence->client, &request, "%s", AUTOSCALER_STATUS_PATH);
    request.done = on_node_pools;
    kube_send(presence->client, &request, "%s", NODE_POOLS_PATH);
}

struct presence *presence_create(const struct cluster_link *link, void (*answered)(void *context),
                                 void *context)
{
    struct presence *presence = xcalloc(1, sizeof(*presence));

    *presence = (struct presence){.client = link->client, .answered = answered, .context = context};
    timer_init(&presence->timer, kube_client_loop(link->client), look, presence);
    look(presence);
    return presence;
}

void presence_destroy(struct presence *presence)
{
    if (!presence)
        return;
    kube_calls_cancel(&presence->calls);
    timer_stop(&presence->timer);
    free(presence);
}

struct autoscalers presence_found(const struct presence *presence)
{
    return presence ? presence->found : (struct autoscalers){0};
}

bool presence_is_known(const struct presence *presence)
{
    return presence->is_known;
}
