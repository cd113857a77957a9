#include "launch/idle_claims.h"

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "cluster/devices/holder.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "kube/link.h"
#include "kube/mirror/mirror.h"
#include "sched/view.h"
#include "workload/scope.h"

#define CLAIM_PATH "/apis/resource.k8s.io/v1/namespaces/%s/resourceclaims/%s"
#define SWEEP_EVERY_MS SECOND_MS

/* An allocated claim with no consumer. */
struct idle_claim {
    struct idle_claims *all;
    const char *key;
    char *namespace;
    char *name;
    struct kube_calls calls;
};

struct idle_claims {
    const struct cluster_link *link;
    struct strmap by_key;
    struct timer timer;
};

static void claim_free(void *value)
{
    struct idle_claim *claim = value;

    if (!claim)
        return;
    kube_calls_cancel(&claim->calls);
    free(claim->namespace);
    free(claim->name);
    free(claim);
}

static bool is_idle(json_object *claim)
{
    return json_map(claim, "status.allocation") &&
           !json_len(json_array(claim, "status.reservedFor")) &&
           !json_at(claim, "metadata.deletionTimestamp");
}

/* Some other controller may have allocated it ahead of its pods, on purpose. */
static bool is_from_kube_scheduler(json_object *claim)
{
    JSON_EACH (each, json_array(claim, "metadata.managedFields")) {
        if (json_at(each.value, "fieldsV1.f:status.f:allocation"))
            return text_ends_with(json_text_or_empty(each.value, "manager"), "kube-scheduler");
    }
    return false;
}

static bool is_in_a_plan(const struct idle_claim *claim)
{
    const struct cluster *cluster = sched_cluster(driver_sched(claim->all->link->driver));
    const struct device_claim *known = strmap_get(&cluster->devices.claims, claim->key);

    for (size_t i = 0; known && i < known->users.len; i++) {
        if (!known->users.items[i]->booking->reservation)
            return true;
    }
    return false;
}

/* The watch shows a success, and after any failure the next sweep tries again. */
static void on_cleared(void *context, struct kube_reply *reply)
{
    struct idle_claim *claim = context;

    if (reply->ok)
        log_info("freed the devices of ResourceClaim %s, which no pod was bound with", claim->key);
    if (reply->status == 403 || reply->status == 422) {
        log_warn("cannot free the devices of ResourceClaim %s: %s", claim->key, reply->message);
        claim_free(strmap_remove(&claim->all->by_key, claim->key));
    }
}

static void clear_allocation(struct idle_claim *claim, const char *version)
{
    struct kube_request request = {
        .method = KUBE_MERGE_PATCH,
        .body = JSON_OF("metadata.resourceVersion", version),
        .done = on_cleared,
        .context = claim,
        .owner = &claim->calls,
    };

    json_set(request.body, "status.allocation", NULL);
    json_set(request.body, "status.devices", NULL);
    kube_send(claim->all->link->client, &request, CLAIM_PATH "/status", claim->namespace,
              claim->name);
}

static void on_read(void *context, struct kube_reply *reply)
{
    struct idle_claim *claim = context;
    json_object *whole = reply->ok ? json_parse(reply->text, reply->len, NULL) : NULL;

    if (whole && !is_from_kube_scheduler(whole))
        claim_free(strmap_remove(&claim->all->by_key, claim->key));
    else if (is_idle(whole) && !is_in_a_plan(claim))
        clear_allocation(claim, json_text(whole, "metadata.resourceVersion"));
    json_free(whole);
}

static void sweep(void *context)
{
    struct idle_claims *claims = context;
    const struct cluster_link *link = claims->link;

    STRMAP_EACH (each, &claims->by_key) {
        struct idle_claim *claim = each.value;

        if (driver_is_deciding(link->driver) && !claim->calls.list.len && !is_in_a_plan(claim) &&
            scope_manages(link->scope, claim->namespace))
            kube_send(
                link->client,
                &(struct kube_request){.done = on_read, .context = claim, .owner = &claim->calls},
                CLAIM_PATH, claim->namespace, claim->name);
    }
    if (strmap_len(&claims->by_key))
        timer_after(&claims->timer, SWEEP_EVERY_MS);
}

static void on_claim(void *context, const struct object_ref *ref, json_object *object)
{
    struct idle_claims *claims = context;
    const struct object_key key = object_key(ref->namespace, ref->name);

    claim_free(strmap_remove(&claims->by_key, key.text));
    if (!is_idle(object))
        return;

    struct idle_claim *claim = xcalloc(1, sizeof(*claim));

    claim->all = claims;
    claim->key = strmap_put(&claims->by_key, key.text, claim);
    claim->namespace = xstrdup(ref->namespace);
    claim->name = xstrdup(ref->name);
    if (!timer_is_running(&claims->timer))
        timer_after(&claims->timer, SWEEP_EVERY_MS);
}

struct idle_claims *idle_claims_create(const struct cluster_link *link)
{
    struct idle_claims *claims = xcalloc(1, sizeof(*claims));

    claims->link = link;
    timer_init(&claims->timer, kube_client_loop(link->client), sweep, claims);
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.device_claim_changed = on_claim, .context = claims});
    return claims;
}

void idle_claims_destroy(struct idle_claims *claims)
{
    if (!claims)
        return;
    timer_stop(&claims->timer);
    strmap_clear(&claims->by_key, claim_free);
    free(claims);
}
