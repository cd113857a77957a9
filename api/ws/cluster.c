/* cluster.c - the one cluster and its one partition, their health and their history. */
#include <inttypes.h>

#include "api/health.h"
#include "api/ws/ws.h"

void ws_clusters(struct call *call)
{
    struct writer *out = &call->out;

    begin_list(out, NULL);
    begin_map(out, NULL);
    ws_put_time(out, "startTime", call->api->started_at);
    begin_list(out, "rmBuildInformation");
    begin_map(out, NULL);
    put_text(out, "buildDate", "");
    put_text(out, "buildVersion", "muster " MUSTER_VERSION);
    put_text(out, "isPluginVersion", "false");
    put_text(out, "rmId", WS_CLUSTER);
    end_map(out);
    end_list(out);
    put_text(out, "partition", WS_PARTITION);
    put_text(out, "clusterName", "kubernetes");
    end_map(out);
    end_list(out);
    call_reply(call);
}

static void put_node_sorting(struct writer *out, const struct queue_config *config)
{
    begin_map(out, "nodeSortingPolicy");
    put_text(out, "type", node_sort_name(config->node_sort));
    begin_map(out, "resourceWeights");
    VEC_EACH (weight, &config->node_sort_weights)
        put_number(out, ws_resource_name(weight->id), weight->weight);
    if (!config->node_sort_weights.len) {
        put_int(out, "memory", 1);
        put_int(out, "vcore", 1);
    }
    end_map(out);
    end_map(out);
}

static void put_app_counts(struct writer *out, const struct journal *journal)
{
    int64_t counts[APP_STATE_COUNT] = {0};

    VEC_EACH (entry, &journal->listed)
        counts[(*entry)->app_state]++;
    begin_map(out, "applications");
    for (int state = 0; state < APP_STATE_COUNT; state++)
        put_nonzero(out, app_state_names[state], counts[state]);
    put_int(out, "total", (int64_t)journal->listed.len);
    end_map(out);
}

void ws_partitions(struct call *call)
{
    const struct api *api = call->api;
    const struct queue_tree *tree = sched_tree(api->sched);
    const struct resources *used = &tree->root->meter.used;
    struct writer *out = &call->out;

    begin_list(out, NULL);
    begin_map(out, NULL);
    put_text(out, "clusterId", WS_CLUSTER);
    put_text(out, "name", WS_PARTITION);
    put_text(out, "state", "Active");
    ws_put_time(out, "lastStateTransitionTime", api->started_at);
    begin_map(out, "capacity");
    ws_put_resources(out, "capacity", &tree->capacity, NULL);
    ws_put_resources(out, "usedCapacity", used, NULL);
    ws_put_percents(out, "utilization", used, &tree->capacity, NULL);
    end_map(out);
    put_node_sorting(out, tree->config);
    put_flag(out, "preemptionEnabled", tree->config->preemption_enabled);
    put_flag(out, "quotaPreemptionEnabled", tree->config->quota_preemption_enabled);
    put_nonzero(out, "totalNodes", (int64_t)sched_cluster(api->sched)->present);
    put_nonzero(out, "totalContainers", resources_get(used, RESOURCE_PODS));
    put_app_counts(out, &api->journal);
    end_map(out);
    end_list(out);
    call_reply(call);
}

void ws_health(struct call *call)
{
    struct health_check checks[HEALTH_CHECKS];
    struct writer *out = &call->out;
    bool healthy = true;

    health_take(call->api, checks);
    begin_map(out, NULL);
    begin_list(out, "HealthChecks");
    for (size_t i = 0; i < HEALTH_CHECKS; i++) {
        begin_map(out, NULL);
        put_text(out, "Name", checks[i].name);
        put_flag(out, "Succeeded", !checks[i].problem);
        put_text(out, "Description", checks[i].description);
        put_text(out, "DiagnosisMessage", checks[i].problem ? checks[i].problem : "OK");
        end_map(out);
        healthy &= !checks[i].problem;
    }
    end_list(out);
    put_flag(out, "Healthy", healthy);
    end_map(out);
    call_reply(call);
}

static void put_point(struct writer *out, const struct point *point, bool of_apps)
{
    begin_map(out, NULL);
    ws_put_time(out, "timestamp", point->time);
    put_textf(out, of_apps ? "totalApplications" : "totalContainers", "%" PRId64,
              of_apps ? point->running_jobs : point->pods);
    end_map(out);
}

static void reply_history(struct call *call, bool of_apps)
{
    const struct points *points = &call->api->history.coarse;

    begin_list(&call->out, NULL);
    VEC_EACH (point, points)
        put_point(&call->out, point, of_apps);
    if (!points->len) {
        struct point present = point_take(&call->api->journal);

        put_point(&call->out, &present, of_apps);
        point_clear(&present);
    }
    end_list(&call->out);
    call_reply(call);
}

void ws_app_history(struct call *call)
{
    reply_history(call, true);
}

void ws_container_history(struct call *call)
{
    reply_history(call, false);
}
