/* ws.h - the handlers of YuniKorn's /ws/v1, and what they share. Its conventions: times in
 * nanoseconds, `vcore` in millicores, and fields that are zero, false or empty left out. */
#ifndef MUSTER_API_WS_WS_H
#define MUSTER_API_WS_WS_H

#include "api/state.h"

#define WS_PARTITION "default"
#define WS_CLUSTER "mycluster"

call_step ws_clusters, ws_partitions, ws_health, ws_app_history, ws_container_history;
call_step ws_queues, ws_queue;
call_step ws_queue_apps, ws_queue_app, ws_partition_apps, ws_partition_app;
call_step ws_nodes, ws_node, ws_node_utilizations;
call_step ws_usage;
call_step ws_config, ws_placement_rules, ws_validate_conf;
call_step ws_event_batch, ws_event_stream;

/* Tells whoever follows the events that there are more. It takes the struct api. */
void ws_feed_followers(void *context);

/* Runs before every handler. If the route is under a partition that does not exist, it answers the
 * call and returns false. */
bool ws_check_partition(struct call *call);

/* The queue that the second wildcard names; or answers the call, and returns NULL. */
const struct queue *ws_find_queue(struct call *call);

void ws_put_time(struct writer *out, const char *key, int64_t time);
void ws_put_true(struct writer *out, const char *key, bool flag);
void ws_put_duration(struct writer *out, const char *key, int64_t ms);

/* Physical GPUs are no resource of YuniKorn's, so they are written, rounded up to whole ones, only
 * if `queue` is given and its limits name them. */
bool ws_shows(uint32_t id, const struct queue *queue);
const char *ws_resource_name(uint32_t id);
int64_t ws_amount(uint32_t id, int64_t amount);
void ws_put_resources(struct writer *out, const char *key, const struct resources *set,
                      const struct queue *queue);

/* The same with entries of 0, and with physical GPUs. */
void ws_put_limits(struct writer *out, const char *key, const struct resources *limits);

/* `part` as whole percents of each entry of `whole`. */
void ws_put_percents(struct writer *out, const char *key, const struct resources *part,
                     const struct resources *whole, const struct queue *queue);

/* A member or a pod of `job` that has room. */
void ws_put_allocation(struct writer *out, const struct journal_entry *job,
                       const struct seat_view *seat);

/* The fields that an allocation, a request and a foreign allocation share. `job` may be NULL. */
void ws_put_seat(struct writer *out, const struct journal_entry *job, const struct seat_view *seat);

#endif
