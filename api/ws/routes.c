#include "api/routes.h"
#include "api/ws/ws.h"
#include "base/text.h"

#define PARTITION "/ws/v1/partition/{}"
#define QUEUE PARTITION "/queue/{+}"

const struct route ws_routes[] = {
    {"GET", "/ws/v1/clusters", ws_clusters, ACCESS_READ, true},
    {"GET", "/ws/v1/partitions", ws_partitions, ACCESS_READ, false},
    {"GET", "/ws/v1/config", ws_config, ACCESS_READ, false},
    {"POST", "/ws/v1/validate-conf", ws_validate_conf, ACCESS_READ, true},
    {"GET", "/ws/v1/history/apps", ws_app_history, ACCESS_READ, false},
    {"GET", "/ws/v1/history/containers", ws_container_history, ACCESS_READ, false},
    {"GET", "/ws/v1/events/batch", ws_event_batch, ACCESS_READ, false},
    {"GET", "/ws/v1/events/stream", ws_event_stream, ACCESS_READ, false},
    {"GET", "/ws/v1/scheduler/healthcheck", ws_health, ACCESS_READ, true},
    {"GET", "/ws/v1/scheduler/node-utilizations", ws_node_utilizations, ACCESS_READ, false},
    {"GET", PARTITION "/queues", ws_queues, ACCESS_READ, false},
    {"GET", PARTITION "/placementrules", ws_placement_rules, ACCESS_READ, false},
    {"GET", PARTITION "/nodes", ws_nodes, ACCESS_READ, false},
    {"GET", PARTITION "/node/{}", ws_node, ACCESS_READ, false},
    {"GET", PARTITION "/applications/{}", ws_partition_apps, ACCESS_READ, false},
    {"GET", PARTITION "/application/{+}", ws_partition_app, ACCESS_READ, false},
    {"GET", PARTITION "/usage/users", ws_usage, ACCESS_READ, false},
    {"GET", PARTITION "/usage/user/{+}", ws_usage, ACCESS_READ, false},
    {"GET", PARTITION "/usage/groups", ws_usage, ACCESS_READ, false},
    {"GET", PARTITION "/usage/group/{+}", ws_usage, ACCESS_READ, false},
    {"GET", QUEUE "/applications", ws_queue_apps, ACCESS_READ, false},
    {"GET", QUEUE "/applications/{}", ws_queue_apps, ACCESS_READ, false},
    {"GET", QUEUE "/application/{}", ws_queue_app, ACCESS_READ, false},
    {"GET", QUEUE, ws_queue, ACCESS_READ, false},
    {0},
};

bool ws_check_partition(struct call *call)
{
    return !text_starts_with(call->route->pattern, PARTITION) ||
           text_equal(call->params.items[0], WS_PARTITION) ||
           call_fail(call, 404, "Partition not found");
}
