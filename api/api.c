/* api.c - the API's life, and a request's way to its handler. */
#include "api/assets.h"
#include "api/hosts.h"
#include "api/routes.h"
#include "api/sight.h"
#include "api/state.h"
#include "api/ws/ws.h"
#include "base/text.h"
#include "fleet/fleet.h"
#include "kube/driver.h"
#include "sched/usage.h"

static void tick(void *context)
{
    struct api *api = context;

    timer_after(&api->tick, HISTORY_FINE_STEP);
    if (!api_is_ready(api))
        return;
    journal_tidy(&api->journal);
    history_sample(&api->history, &api->journal);
}

struct api *api_create(struct kube_client *client, const struct api_options *options)
{
    struct api *api = xcalloc(1, sizeof(*api));

    api->options = *options;
    api->client = client;
    api->loop = kube_client_loop(client);
    api->started_at = loop_now(api->loop);
    pacer_init(&api->pacer, api->loop);
    timer_init(&api->tick, api->loop, tick, api);
    return api;
}

void api_attach(struct api *api, const struct cluster_link *link)
{
    api->link = *link;
    api->sched = driver_sched(link->driver);
    journal_start(&api->journal, api->loop, link->driver);
    api->journal.events.added = ws_feed_followers;
    api->journal.events.context = api;
    interruptions_start(&api->interruptions, link->recorder, &api->journal);
    timer_after(&api->tick, HISTORY_FINE_STEP);
}

void api_attach_fleet(struct api *api, struct fleet *fleet)
{
    api->fleet = fleet;
}

void api_attach_usage(struct api *api, struct usage_store *usage)
{
    api->usage = usage;
}

void api_attach_provisioner(struct api *api, const struct provisioner *provisioner)
{
    api->provisioner = provisioner;
}

void api_attach_launcher(struct api *api, struct launcher *launcher,
                         const struct review_policy *webhook)
{
    api->launcher = launcher;
    api->webhook = webhook;
}

bool api_is_ready(const struct api *api)
{
    return api->fleet ? !fleet_unreadiness(api->fleet) : api->journal.loaded;
}

void api_destroy(struct api *api)
{
    if (!api)
        return;
    timer_stop(&api->tick);
    snapshots_clear(&api->snapshots);
    pacer_clear(&api->pacer);
    reviewer_clear(&api->reviewer);
    if (api->sched)
        journal_clear(&api->journal);
    history_clear(&api->history);
    interruptions_clear(&api->interruptions);
    free(api);
}

static void run_handler(struct call *call)
{
    struct api *api = call->api;

    if (api->sched)
        journal_catch_up(&api->journal);
    if (api->sched && api_is_ready(api))
        sched_count_use(api->sched, loop_now(api->loop));
    if (call->route->without_cluster || api_is_ready(api)) {
        if (ws_check_partition(call))
            call->route->handle(call);
    } else if (api->sched || api->fleet) {
        call_fail(call, 503, "muster is still loading the cluster");
    } else {
        /* A new connection may reach the leader. */
        http_add_header(call->exchange, "Connection", "close");
        call_fail(call, 503, "this replica of muster is not the leader");
    }
}

static void check_reader(struct call *call)
{
    struct right rights[] = {
        {.verb = "list", .resource = "pods"},
        {.verb = "get", .path = READ_PATH},
        {.verb = "get", .path = "/metrics"},
    };
    enum access access = call->route->access;

    if (access == ACCESS_READ_NAMESPACE)
        rights[0].namespace =
            call->params.len ? call->params.items[0] : call_query(call, "namespace");
    review_rights(call, rights, access == ACCESS_METRICS ? 3 : 2, true, run_handler);
}

static void check_caller(struct call *call)
{
    const struct api_options *options = &call->api->options;
    enum access access = call->route->access;

    call->must_log_in |= !options->on_loopback && !options->anonymous_read;
    if (access == ACCESS_USER)
        review_token(call, false, run_handler);
    else if (access == ACCESS_SESSION && (call->must_log_in || call_token(call)))
        review_token(call, true, run_handler);
    else if (call->must_log_in)
        review_token(call, true, check_reader);
    else
        call_continue(call, run_handler);
}

void api_handle(struct api *api, struct http_exchange *exchange)
{
    const char *host = http_header(exchange, "Host");
    const char *origin = http_header(exchange, "Origin");
    bool own_host = host_is_own(&api->options, host);
    bool foreign = !own_host || !origin_is_own(&api->options, origin, host);
    const char *method = http_method(exchange);
    bool fetches = text_equal(method, "GET") || text_equal(method, "HEAD");
    const struct asset *page = fetches ? asset_for_page(http_path(exchange)) : NULL;

    /* The API server's service proxy passes on its own name. Anyone can claim to be that proxy, so
     * such a request is never anonymous. */
    bool refused = foreign && !http_header(exchange, "X-Forwarded-Uri");

    if (page && !refused) {
        asset_reply(page, exchange);
        return;
    }

    struct call *call = call_create(api, exchange);

    call->must_log_in = foreign;
    if (refused)
        call_fail(call, 403, "the %s header \"%s\" is foreign; --allowed-hosts can name it",
                  own_host ? "Origin" : "Host", own_host ? origin : host);
    else if (route_call(call))
        check_caller(call);
}
