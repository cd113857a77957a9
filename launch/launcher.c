#include "launch/launcher.h"

#include "base/duration.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "kube/watch/kind_watch.h"
#include "launch/eviction.h"
#include "launch/gated/controller.h"
#include "launch/idle_claims.h"
#include "launch/look_up.h"
#include "launch/success_store.h"
#include "workload/scope.h"

#define START_CHECK_MS 10

/* At start-up, jobs whose dry runs are quick must not pass older ones whose dry runs are not. */
#define SHAPES_AWAITED_MS (10 * SECOND_MS)

/* ConfigMaps that cannot be read must not stop the cluster. */
#define STORES_AWAITED_MS (30 * SECOND_MS)

static bool has_every_list(const struct launcher *launcher)
{
    const struct launch_shared *shared = &launcher->shared;

    return mirror_is_synced(shared->link.mirror) && workload_watch_is_synced(shared->watch) &&
           job_controller_is_synced(launcher->own);
}

static bool has_loaded(struct launcher *launcher, int64_t now)
{
    if (!has_every_list(launcher))
        return false;
    if (!launcher->listed_at)
        launcher->listed_at = now;
    return now >= launcher->listed_at + STORES_AWAITED_MS ||
           (success_store_is_loaded(launcher->successes) &&
            (!launcher->gated || gated_controller_is_synced(launcher->gated)));
}

static bool has_told_the_core(const struct launcher *launcher, int64_t now)
{
    return !launcher->shared.is_loading && job_controller_is_idle(launcher->own) &&
           (shape_cache_pending(launcher->shared.shapes) == 0 || now >= launcher->hold_until) &&
           (!launcher->gated || gated_controller_is_idle(launcher->gated));
}

static void check_start(void *context)
{
    struct launcher *launcher = context;
    struct driver *driver = launcher->shared.link.driver;
    int64_t now = loop_now(launcher->start_timer.loop);

    if (launcher->shared.is_loading && has_loaded(launcher, now)) {
        launcher->shared.is_loading = false;
        launcher->hold_until = now + SHAPES_AWAITED_MS;
        job_controller_loaded(launcher->own);
        if (launcher->gated)
            gated_controller_loaded(launcher->gated);
    }
    if (launcher->holds_driver && has_told_the_core(launcher, now)) {
        launcher->holds_driver = false;
        success_store_begin(launcher->successes);
        driver_release(driver);
    }
    if (!driver_is_deciding(driver)) {
        timer_after(&launcher->start_timer, START_CHECK_MS);
        return;
    }
    job_controller_begin(launcher->own);
    if (launcher->gated)
        gated_controller_begin(launcher->gated);
}

static void priorities_changed(void *context)
{
    struct launcher *launcher = context;

    job_controller_resubmit(launcher->own, true);
    if (launcher->gated)
        gated_controller_reprioritize(launcher->gated);
}

static void scope_changed(void *context)
{
    struct launcher *launcher = context;

    job_controller_resubmit(launcher->own, false);
    workload_watch_replay(launcher->shared.watch);
    mirror_replay_pods(launcher->shared.link.mirror);
}

struct launcher *launcher_create(const struct cluster_link *link, const struct job_options *options,
                                 const struct routing *routing)
{
    struct launcher *launcher = xcalloc(1, sizeof(*launcher));
    struct shape_cache *shapes = shape_cache_create(link->client, link->mirror);

    launcher->shared = (struct launch_shared){
        .link = *link,
        .watch = workload_watch_create(link->client),
        .shapes = shapes,
        .priorities = priorities_create(link, shapes, priorities_changed, launcher),
        .roll_call = roll_call_create(link),
        .quarantine = quarantine_create(link, options->shadow || scope_observes(link->scope)),
        .is_loading = true,
        .guards_nodes = options->guards_nodes,
        .dedicates_nodes = options->dedicates_nodes,
    };
    launcher->shared.budgets = budget_watch_create(&launcher->shared.link);
    if (!options->shadow && !scope_observes(link->scope))
        launcher->idle_claims = idle_claims_create(&launcher->shared.link);
    if (options->namespace && !scope_observes(link->scope))
        launcher->successes = success_store_create(link, options->namespace);
    launcher->own = job_controller_create(&launcher->shared, options);
    if (routing)
        launcher->gated = gated_controller_create(&launcher->shared, launcher->own, routing);
    look_ups_start(&launcher->shared);
    scope_listen(link->scope, scope_changed, launcher);

    launcher->holds_driver = true;
    driver_hold(link->driver);
    timer_init(&launcher->start_timer, kube_client_loop(link->client), check_start, launcher);
    timer_after(&launcher->start_timer, START_CHECK_MS);
    return launcher;
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    timer_stop(&launcher->start_timer);
    kube_calls_cancel(&launcher->shared.look_ups);
    success_store_destroy(launcher->successes);
    idle_claims_destroy(launcher->idle_claims);
    gated_controller_destroy(launcher->gated);
    job_controller_destroy(launcher->own);
    kind_watch_destroy(launcher->shared.budgets);
    quarantine_destroy(launcher->shared.quarantine);
    roll_call_destroy(launcher->shared.roll_call);
    priorities_destroy(launcher->shared.priorities);
    shape_cache_destroy(launcher->shared.shapes);
    workload_watch_destroy(launcher->shared.watch);
    free(launcher);
}
