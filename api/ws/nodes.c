/* nodes.c - nodes with their allocations, and how full they are. */
#include "api/census.h"
#include "api/ws/ws.h"

#define BUCKETS 10

/* What is on one node. A pod is foreign if no listed job has it. */
struct occupancy {
    const struct journal *journal;
    struct resources allocated;
    struct resources occupied;
    struct writer allocations;
    struct writer foreign;
    struct writer reservations;
    const char *last_reserver;
};

static void add_occupant(void *context, const struct seat_view *seat)
{
    struct occupancy *here = context;
    const struct journal_entry *job = journal_find(here->journal, seat->gang);

    if (seat->stage == SEAT_RESERVED) {
        if (job && job->uid != here->last_reserver)
            put_text(&here->reservations, NULL, job->app_id);
        here->last_reserver = job ? job->uid : NULL;
    } else if (job) {
        resources_add(&here->allocated, seat->request);
        ws_put_allocation(&here->allocations, job, seat);
    } else {
        resources_add(&here->occupied, seat->request);
        begin_map(&here->foreign, NULL);
        ws_put_seat(&here->foreign, NULL, seat);
        put_text(&here->foreign, "nodeId", seat->node);
        end_map(&here->foreign);
    }
}

static void put_items(struct writer *out, const char *key, struct writer *items)
{
    if (items->text.len) {
        begin_list(out, key);
        buffer_append(&out->text, items->text.data, items->text.len);
        end_list(out);
    }
    buffer_clear(&items->text);
}

static void put_node(struct writer *out, const struct journal *journal, const struct node *node)
{
    const struct node_spec *spec = &node->spec;
    struct occupancy here = {.journal = journal};
    struct resources available = {0};

    sched_each_occupant(node, add_occupant, &here);
    resources_copy(&available, &node->free);
    resources_add(&available, &node->reserved);
    begin_map(out, NULL);
    put_text(out, "nodeID", spec->name);
    put_text(out, "hostName", spec->name);
    put_text(out, "rackName", "/rack-default");
    begin_map(out, "attributes");
    VEC_EACH (label, &spec->labels)
        put_text(out, label->key, label->value);
    put_text(out, "si.io/hostname", spec->name);
    put_text(out, "si.io/rackname", "/rack-default");
    put_text(out, "si/node-partition", "[" WS_CLUSTER "]" WS_PARTITION);
    end_map(out);
    ws_put_resources(out, "capacity", &spec->allocatable, NULL);
    ws_put_resources(out, "allocated", &here.allocated, NULL);
    ws_put_resources(out, "occupied", &here.occupied, NULL);
    ws_put_limits(out, "available", &available);
    ws_put_percents(out, "utilized", &here.allocated, &spec->allocatable, NULL);
    put_flag(out, "schedulable", node_state_of(node) == NODE_READY);
    put_flag(out, "isReserved", here.reservations.text.len > 0);
    put_items(out, "allocations", &here.allocations);
    put_items(out, "foreignAllocations", &here.foreign);
    put_items(out, "reservations", &here.reservations);
    end_map(out);
    resources_clear(&available);
    resources_clear(&here.allocated);
    resources_clear(&here.occupied);
}

static void write_node(struct call *call, const char *name)
{
    const struct node *node = present_node(call->api->sched, name);

    if (node)
        put_node(&call->out, &call->api->journal, node);
}

void ws_nodes(struct call *call)
{
    VEC_EACH (node, &sched_cluster(call->api->sched)->nodes) {
        if (*node && (*node)->present)
            names_add(&call->keys, (*node)->spec.name);
    }
    begin_list(&call->out, NULL);
    call_stream_items(call, write_node, "]");
}

void ws_node(struct call *call)
{
    if (!present_node(call->api->sched, call->params.items[1])) {
        call_fail(call, 404, "Node not found");
        return;
    }
    write_node(call, call->params.items[1]);
    call_reply(call);
}

static void write_utilization(struct call *call, const char *resource)
{
    uint32_t id = resource_id(resource);
    struct writer *out = &call->out;
    struct writer names[BUCKETS] = {0};
    int64_t counts[BUCKETS] = {0};

    VEC_EACH (node, &sched_cluster(call->api->sched)->nodes) {
        int64_t all = *node ? resources_get(&(*node)->spec.allocatable, id) : 0;

        if (all <= 0)
            continue;

        quantity tenths = ((quantity)node_used_of(*node, id) * BUCKETS + all - 1) / all;
        int bucket = (int)MAX(MIN(tenths, BUCKETS) - 1, 0);

        counts[bucket]++;
        put_text(&names[bucket], NULL, (*node)->spec.name);
    }
    begin_map(out, NULL);
    put_text(out, "type", ws_resource_name(id));
    begin_list(out, "utilization");
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        begin_map(out, NULL);
        put_textf(out, "bucketName", "%d-%d%%", bucket * 10, bucket * 10 + 10);
        put_nonzero(out, "numOfNodes", counts[bucket]);
        put_items(out, "nodeNames", &names[bucket]);
        end_map(out);
    }
    end_list(out);
    end_map(out);
}

void ws_node_utilizations(struct call *call)
{
    struct writer *out = &call->out;

    VEC_EACH (entry, &sched_cluster(call->api->sched)->allocatable) {
        if (entry->amount > 0)
            names_add(&call->keys, resource_name(entry->id));
    }
    begin_list(out, NULL);
    begin_map(out, NULL);
    put_text(out, "clusterId", WS_CLUSTER);
    put_text(out, "partition", WS_PARTITION);
    if (call->keys.len)
        begin_list(out, "utilizations");
    call_stream_items(call, write_utilization, call->keys.len ? "]}]" : "}]");
}
