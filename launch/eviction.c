#include "launch/eviction.h"

#include "base/duration.h"
#include "base/error.h"
#include "kube/decode/decode.h"
#include "kube/driver.h"
#include "kube/watch/kind_watch.h"
#include "net/loop.h"

/* With none at all, the pod would leave the API before its containers had stopped. */
static int64_t whole_seconds(int64_t grace)
{
    return MAX(grace / SECOND_MS, 1);
}

bool pod_cap_grace(json_object *pod, int64_t max_grace)
{
    if (pod_grace(pod) <= MAX(max_grace, SECOND_MS))
        return false;
    json_set_int(pod, GRACE_PATH, whole_seconds(max_grace));
    return true;
}

void victim_remove(struct kube_client *client, const struct victim *victim,
                   struct kube_request request)
{
    int64_t left = victim->evict_by - loop_now(kube_client_loop(client));
    bool is_polite = !victim->was_refused || left > victim->grace;
    json_object *options = JSON_OF("preconditions.uid", victim->uid);

    if (left < victim->grace)
        json_set_int(options, "gracePeriodSeconds", whole_seconds(left + SECOND_MS / 2));
    request.method = is_polite ? KUBE_POST : KUBE_DELETE;
    request.once = is_polite;
    request.body = options;
    if (is_polite) {
        request.body =
            JSON_OF("apiVersion", "policy/v1", "kind", "Eviction", "metadata.name", victim->name);
        json_set(request.body, "deleteOptions", options);
    }
    kube_send(client, &request, "/api/v1/namespaces/%s/pods/%s%s", victim->namespace, victim->name,
              is_polite ? "/eviction" : "");
}

static void budget_deleted(void *context, const struct object_ref *ref)
{
    const struct cluster_link *link = context;

    sched_drop_budget(driver_change(link->driver), ref->namespace, ref->name);
}

/* One with no selector covers no pod. */
static void budget_changed(void *context, json_object *budget)
{
    const struct cluster_link *link = context;
    const struct object_ref ref = object_ref_of(budget);
    json_object *from = json_map(budget, "spec.selector");
    struct selector pods = {0};
    struct error ignored;

    if (from && decode_label_selector(from, &pods, &ignored))
        sched_put_budget(driver_change(link->driver), ref.namespace, ref.name, &pods,
                         json_int(budget, "status.disruptionsAllowed", 0));
    else
        budget_deleted(context, &ref);
    selector_clear(&pods);
}

struct kind_watch *budget_watch_create(struct cluster_link *link)
{
    const struct informer_spec spec = {
        .path = "/apis/policy/v1/poddisruptionbudgets",
        .changed = budget_changed,
        .deleted = budget_deleted,
        .context = link,
    };

    return kind_watch_create(link->client, &spec, NULL);
}
