/* overview.c - the routes about the whole cluster, and about the API itself. */
#include "api/assets.h"
#include "api/census.h"
#include "api/document.h"
#include "api/health.h"
#include "api/v1/v1.h"

void get_openapi(struct call *call)
{
    const struct asset *file = asset_named("openapi.yaml");
    json_object *documents = documents_parse(file->bytes, file->len, NULL);

    buffer_puts(&call->out.text, json_dump(json_item(documents, 0), NULL));
    json_free(documents);
    call_reply(call);
}

void get_session(struct call *call)
{
    struct writer *out = &call->out;

    begin_map(out, NULL);
    put_text(out, "version", MUSTER_VERSION);
    put_flag(out, "anonymousRead", !call->must_log_in);
    if (call->api->options.is_hub)
        put_flag(out, "hub", true);
    if (call->user) {
        put_text(out, "user", json_text(call->user, "username"));
        begin_list(out, "groups");
        JSON_EACH (group, json_array(call->user, "groups"))
            put_text(out, NULL, json_text(group.value, ""));
        end_list(out);
    }
    end_map(out);
    call_reply(call);
}

static void put_gpu_count(struct writer *out, const char *key, const struct gpu_count *count)
{
    begin_map(out, key);
    if (count->product && *count->product)
        put_text(out, "product", count->product);
    put_gpus(out, "total", count->total);
    put_gpus(out, "used", count->used);
    put_gpus(out, "free", count->free);
    put_gpus(out, "stranded", count->stranded);
    put_gpus(out, "reservedIdle", count->reserved_idle);
    put_gpus(out, "unavailable", count->unavailable);
    put_gpus(out, "uncharged", count->uncharged);
    end_map(out);
}

static void put_census(struct writer *out, const struct api *api)
{
    struct census census;

    census_take(&census, &api->journal, loop_now(api->loop));
    begin_map(out, "nodes");
    put_int(out, "total", (int64_t)sched_cluster(api->sched)->present);
    put_int(out, "ready", (int64_t)census.nodes[NODE_READY]);
    put_int(out, "withGpus", (int64_t)census.gpu_nodes);
    end_map(out);
    put_gpu_count(out, "gpus", &census.all);
    begin_list(out, "products");
    VEC_EACH (count, &census.products)
        put_gpu_count(out, NULL, count);
    end_list(out);
    put_resources(out, "capacity", &sched_tree(api->sched)->capacity);
    put_resources(out, "used", &census.used);
    census_clear(&census);
}

static void put_health(struct writer *out, const struct api *api)
{
    struct health_check checks[HEALTH_CHECKS];

    health_take(api, checks);
    begin_list(out, "health");
    for (size_t i = 0; i < HEALTH_CHECKS; i++) {
        begin_map(out, NULL);
        put_text(out, "name", checks[i].name);
        put_flag(out, "ok", !checks[i].problem);
        put_text(out, "message", checks[i].problem ? checks[i].problem : checks[i].description);
        end_map(out);
    }
    end_list(out);
}

void get_overview(struct call *call)
{
    const struct api *api = call->api;
    const struct tallies *tallies = &api->journal.tallies;
    struct writer *out = &call->out;

    begin_map(out, NULL);
    put_text(out, "version", MUSTER_VERSION);
    put_text(out, "server", kube_client_server(api->client));
    put_time(out, "now", loop_now(api->loop));
    put_time(out, "startedAt", api->started_at);
    put_job_counts(out, "jobs", tallies->all.shown);
    begin_map(out, "waitingReasons");
    for (int reason = 1; reason < REASON_COUNT; reason++)
        put_nonzero(out, reason_name((enum reason)reason), tallies->shown_reasons[reason]);
    end_map(out);
    put_gpus(out, "waitingGpus", resources_get(&tallies->all.waiting, RESOURCE_PHYSICAL_GPU));
    put_census(out, api);
    if (api->provisioner)
        put_autoscaler(out, api->provisioner);
    put_health(out, api);
    end_map(out);
    call_reply(call);
}

static void put_point(struct writer *out, const struct point *point)
{
    begin_map(out, NULL);
    put_time(out, "time", point->time);
    put_gpus(out, "total", point->total);
    put_gpus(out, "used", point->used);
    put_gpus(out, "waiting", point->waiting);
    put_int(out, "runningJobs", point->running_jobs);
    put_int(out, "waitingJobs", point->waiting_jobs);
    begin_map(out, "queues");
    for (size_t i = 0; i < HISTORY_QUEUES && point->queues[i].path; i++)
        put_gpus(out, point->queues[i].path, point->queues[i].gpus);
    end_map(out);
    end_map(out);
}

void get_history(struct call *call)
{
    const struct history *history = &call->api->history;
    const char *given = call_query(call, "range");
    int64_t range = HISTORY_FINE_SPAN;
    struct writer *out = &call->out;

    if (given && (!duration_parse(given, &range, NULL) || range > HISTORY_SPAN)) {
        call_fail(call, 400, "range: \"%s\" is not a duration of up to 24h, such as 90m", given);
        return;
    }

    bool fine = range <= HISTORY_FINE_SPAN;
    const struct points *points = fine ? &history->fine : &history->coarse;
    struct point present = point_take(&call->api->journal);

    begin_map(out, NULL);
    put_int(out, "stepSeconds", (fine ? HISTORY_FINE_STEP : MINUTE_MS) / SECOND_MS);
    begin_list(out, "points");
    VEC_EACH (point, points) {
        if (point->time >= present.time - range && point->time <= present.time - SECOND_MS)
            put_point(out, point);
    }
    put_point(out, &present);
    end_list(out);
    end_map(out);
    point_clear(&present);
    call_reply(call);
}
