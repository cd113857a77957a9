#include "kube/replica/lease.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/watch/informer.h"
#include "net/backoff.h"
#include "net/http_client.h"
#include "net/timestamp.h"

#define ADDRESS_ANNOTATION "metadata.annotations.muster/leader-address"

struct lease {
    struct kube_client *client;
    struct lease_options options; /* without its strings */
    char *name;
    char *collection; /* the path of the namespace's Leases */
    char *path;
    char *identity;
    char *address;

    struct informer *informer;
    json_object *record; /* as last seen; NULL if there is none */
    int64_t free_at;     /* when it may be taken, unless it changes first */

    bool leading;
    int64_t sent_at;
    int64_t held_until;
    struct kube_calls calls;
    struct timer next_write;
    struct timer expiry;
    bool ended;
    bool warned;
};

static int64_t now(const struct lease *lease)
{
    return loop_now(kube_client_loop(lease->client));
}

/* The ratios are client-go's: 15 s gives 2 s and 10 s. */
static int64_t write_period(const struct lease *lease)
{
    return lease->options.duration_ms * 2 / 15;
}

static int64_t tenure(const struct lease *lease)
{
    return lease->options.duration_ms * 2 / 3;
}

static void end(struct lease *lease)
{
    lease->leading = false;
    lease->ended = true;
    kube_calls_cancel(&lease->calls);
    timer_stop(&lease->next_write);
    timer_stop(&lease->expiry);
}

static void lose(struct lease *lease, const char *why)
{
    end(lease);
    lease->options.lost(lease->options.context, why);
}

static void on_expiry(void *context)
{
    lose(context, "it could not be renewed in time");
}

static void on_written(void *context, struct kube_reply *reply)
{
    struct lease *lease = context;
    bool was_leading = lease->leading;

    if (reply->status == 403 && !lease->warned)
        log_warn("cannot write the Lease %s: %s", lease->name, reply->message);
    lease->warned = reply->status == 403;
    timer_at(&lease->next_write, lease->sent_at + write_period(lease));
    /* Once the tenure has lapsed, a late reply must not revive it. */
    if (!reply->ok || (was_leading && !lease_is_held(lease)))
        return;
    lease->leading = true;
    lease->held_until = lease->sent_at + tenure(lease);
    timer_at(&lease->expiry, lease->held_until);
    if (!was_leading) {
        log_info("leading as %s", lease->identity);
        lease->options.acquired(lease->options.context);
    }
}

static void send_write(struct lease *lease, enum kube_method method, json_object *body)
{
    struct kube_request request = {
        .method = method,
        .priority = KUBE_PRIORITY_LEASE,
        .body = body,
        .once = true,
        .timeout_ms = tenure(lease) / 2,
        .done = lease->ended ? NULL : on_written,
        .context = lease,
        .owner = &lease->calls,
    };

    lease->sent_at = now(lease);
    kube_send(lease->client, &request, "%s", method == KUBE_POST ? lease->collection : lease->path);
}

/* Changes one field, on condition that the Lease is still ours. */
static void write_as_holder(struct lease *lease, const char *field, const char *value)
{
    json_object *patch = json_object_new_array();

    json_push(patch,
              JSON_OF("op", "test", "path", "/spec/holderIdentity", "value", lease->identity));
    json_push(patch, JSON_OF("op", "add", "path", field, "value", value));
    send_write(lease, KUBE_JSON_PATCH, patch);
}

static void try_to_take(struct lease *lease)
{
    struct timestamp time = timestamp_format_micro(now(lease));
    json_object *body =
        JSON_OF("apiVersion", "coordination.k8s.io/v1", "kind", "Lease", "metadata.name",
                lease->name, "metadata.resourceVersion",
                json_text(lease->record, "metadata.resourceVersion"), "spec.holderIdentity",
                lease->identity, "spec.acquireTime", time.text, "spec.renewTime", time.text);

    json_set_text(body, ADDRESS_ANNOTATION, lease->address ? lease->address : "");
    json_set_int(body, "spec.leaseDurationSeconds", lease->options.duration_ms / SECOND_MS);
    json_set_int(body, "spec.leaseTransitions",
                 json_int(lease->record, "spec.leaseTransitions", -1) + 1);
    send_write(lease, lease->record ? KUBE_MERGE_PATCH : KUBE_POST, body);
}

static void step(void *context)
{
    struct lease *lease = context;

    if (lease->ended || kube_calls_pending(&lease->calls) > 0)
        return;
    if (lease->leading)
        write_as_holder(lease, "/spec/renewTime", timestamp_format_micro(now(lease)).text);
    else if (now(lease) >= lease->free_at)
        try_to_take(lease);
    else
        timer_at(&lease->next_write, lease->free_at);
}

static void on_changed(void *context, json_object *record)
{
    struct lease *lease = context;
    const char *holder = json_text_or_empty(record, "spec.holderIdentity");
    int64_t seconds = json_int(record, "spec.leaseDurationSeconds", 0);
    bool ours = text_equal(holder, lease->identity);

    if (*holder && !ours && !text_equal(holder, lease_holder(lease)))
        log_info("the leader is %s", holder);
    json_free(lease->record);
    lease->record = json_hold(record);
    lease->free_at = now(lease) + (*holder && !ours ? seconds * SECOND_MS : 0);
    if (!lease->leading)
        step(lease);
    else if (!ours)
        lose(lease, *holder ? "another replica has taken it" : "it has been cleared");
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    struct lease *lease = context;

    (void)ref;
    /* `free_at` stands, since the holder may not have heard. */
    json_free(lease->record);
    lease->record = NULL;
    if (lease->leading)
        lose(lease, "it has been deleted");
}

struct lease *lease_create(struct kube_client *client, const struct lease_options *options)
{
    struct lease *lease = xcalloc(1, sizeof(*lease));
    char host[HOST_NAME_MAX + 1] = "";
    char *namespace = http_escape(options->namespace);
    char *name = http_escape(options->name);
    char *selector = xasprintf("metadata.name=%s", options->name);

    gethostname(host, sizeof(host) - 1);
    lease->client = client;
    lease->options = *options;
    lease->name = xstrdup(options->name);
    lease->address = xstrdup(options->address);
    lease->collection = xasprintf("/apis/coordination.k8s.io/v1/namespaces/%s/leases", namespace);
    lease->path = xasprintf("%s/%s", lease->collection, name);
    lease->identity = xasprintf("%s_%012" PRIx64, host, random_below(INT64_C(1) << 48));
    timer_init(&lease->next_write, kube_client_loop(client), step, lease);
    timer_init(&lease->expiry, kube_client_loop(client), on_expiry, lease);

    struct informer_spec spec = {
        .path = lease->collection,
        .field_selector = selector,
        .changed = on_changed,
        .deleted = on_deleted,
        .synced = step,
        .context = lease,
    };

    lease->informer = informer_create(client, &spec);
    free(selector);
    free(name);
    free(namespace);
    return lease;
}

void lease_destroy(struct lease *lease)
{
    if (!lease)
        return;
    end(lease);
    informer_destroy(lease->informer);
    json_free(lease->record);
    free(lease->name);
    free(lease->collection);
    free(lease->path);
    free(lease->identity);
    free(lease->address);
    free(lease);
}

bool lease_is_held(const struct lease *lease)
{
    return lease->leading && now(lease) < lease->held_until;
}

const char *lease_holder(const struct lease *lease)
{
    const char *holder = json_text(lease->record, "spec.holderIdentity");

    return text_is_empty(holder) ? NULL : holder;
}

const char *lease_holder_address(const struct lease *lease)
{
    const char *address = json_text(lease->record, ADDRESS_ANNOTATION);

    return lease_holder(lease) && !text_is_empty(address) ? address : NULL;
}

void lease_release(struct lease *lease)
{
    bool may_hold = lease->leading || kube_calls_pending(&lease->calls) > 0;

    end(lease);
    if (may_hold)
        write_as_holder(lease, "/spec/holderIdentity", "");
}
