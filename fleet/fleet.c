/* fleet.c - puts the hub together, and starts it once it knows what its cluster holds. */
#include "base/duration.h"
#include "base/log.h"
#include "fleet/dispatch.h"
#include "fleet/intake.h"
#include "fleet/quota.h"
#include "kube/recorder.h"

#define TICK_MS 100

struct fleet_options fleet_default_options(void)
{
    return (struct fleet_options){
        .admit_timeout = 2 * MINUTE_MS,
        .member_timeout = 15 * SECOND_MS,
        .reserve_after = 10 * MINUTE_MS,
    };
}

bool fleet_options_check(const struct fleet_options *options, struct error *err)
{
    if (options->admit_timeout < SECOND_MS || options->member_timeout < SECOND_MS)
        return error_set(err, "--admit-timeout and --member-timeout must be 1s or more");
    return kind_list_check(options->dispatch_all, err) || error_wrap(err, "--dispatch-all");
}

static void on_identity(void *context, struct kube_reply *reply)
{
    struct fleet *fleet = context;

    if (reply->ok)
        SET_FIELD(fleet->id, json_text(kube_reply_json(reply), "metadata.uid"));
    error_set(&fleet->problem, "%s", reply->message);
    fleet->ask_at = loop_now(fleet->loop) + SECOND_MS;
}

static void load(struct fleet *fleet)
{
    int64_t now = loop_now(fleet->loop);

    if (!fleet->id[0] && kube_calls_pending(&fleet->calls) == 0 && now >= fleet->ask_at)
        kube_send(
            fleet->hub,
            &(struct kube_request){.done = on_identity, .context = fleet, .owner = &fleet->calls},
            "/api/v1/namespaces/kube-system");
    if (fleet->id[0] && informer_is_synced(fleet->secrets) &&
        workload_watch_is_synced(fleet->watch) && informer_is_synced(fleet->quota_watch)) {
        fleet->loaded_at = now;
        task_schedule(&fleet->task);
        log_info("the hub has %zu members and %zu jobs", strmap_len(&fleet->members),
                 strmap_len(&fleet->jobs));
    }
}

static void tick(void *context)
{
    struct fleet *fleet = context;

    timer_after(&fleet->tick, TICK_MS);
    if (!fleet->loaded_at)
        load(fleet);
    if (fleet->loaded_at)
        roster_tick(fleet);
}

struct fleet *fleet_create(struct kube_client *hub, const struct fleet_options *options)
{
    struct fleet *fleet = xcalloc(1, sizeof(*fleet));

    fleet->hub = hub;
    fleet->loop = kube_client_loop(hub);
    fleet->options = *options;
    fleet->recorder = recorder_create(hub);
    hub_quotas_start(fleet);
    fleet->dispatcher = dispatcher_create(fleet);
    hub_jobs_start(fleet);
    roster_start(fleet);
    timer_init(&fleet->tick, fleet->loop, tick, fleet);
    tick(fleet);
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    if (!fleet)
        return;
    timer_stop(&fleet->tick);
    kube_calls_cancel(&fleet->calls);
    hub_jobs_stop(fleet);
    roster_stop(fleet);
    dispatcher_destroy(fleet->dispatcher);
    hub_quotas_stop(fleet);
    recorder_destroy(fleet->recorder);
    free(fleet);
}

const char *fleet_unreadiness(const struct fleet *fleet)
{
    const char *problems[] = {
        fleet->problem.text[0] ? fleet->problem.text : NULL,
        informer_problem(fleet->secrets),
        workload_watch_problem(fleet->watch),
        informer_problem(fleet->quota_watch),
    };

    if (fleet->loaded_at)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(problems); i++) {
        if (problems[i])
            return problems[i];
    }
    return "loading the hub's jobs and members";
}
