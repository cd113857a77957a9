/* nodes.c - nodes, their GPUs, and who has them. */
#include "api/census.h"
#include "api/rows.h"
#include "api/v1/node_devices.h"
#include "api/v1/node_trouble.h"
#include "api/v1/v1.h"
#include "api/v1/windows.h"
#include "base/bitset.h"
#include "cluster/devices/holder.h"

struct share {
    const char *queue;
    int64_t units;
};

struct shares {
    const struct gpu_model *gpus;
    const struct gpu_pool *pool;
    VEC(struct share) by_queue;
    const struct offering *offering; /* NULL unless the pool is of DRA devices */
    struct bitset counted;           /* of those */
};

/* A device that several pods have parts of goes to the first. */
static int64_t take_devices(struct shares *shares, const struct holder *holder)
{
    int64_t count = 0;

    for (size_t i = 0; i < shares->offering->devices.len; i++) {
        const struct device *device = shares->offering->devices.items[i];

        if (!bitset_has(&shares->counted, i) && !device_is_free(device, TALLY_LIVE) &&
            holder_occupies(holder, device)) {
            bitset_add(&shares->counted, i);
            count++;
        }
    }
    return count;
}

static void add_share(void *context, const struct seat_view *seat)
{
    struct shares *shares = context;

    if (seat->stage == SEAT_RESERVED)
        return;

    int64_t units = shares->offering && seat->holder
                        ? take_devices(shares, seat->holder)
                        : gpu_pool_taken(shares->gpus, shares->pool, seat->request);

    if (!units)
        return;
    VEC_EACH (share, &shares->by_queue) {
        if (share->queue == seat->queue) {
            share->units += units;
            return;
        }
    }
    VEC_PUSH(&shares->by_queue, (struct share){seat->queue, units});
}

static int compare_shares(const void *first, const void *second)
{
    const struct share *a = first;
    const struct share *b = second;

    return a->queue && b->queue ? strcmp(a->queue, b->queue) : !a->queue - !b->queue;
}

static void put_shares(struct writer *out, const struct node *node, const struct gpu_pool *pool)
{
    struct shares shares = {
        .gpus = node->gpus, .pool = pool, .offering = stock_offering(&node->stock, pool->resource)};

    sched_each_occupant(node, add_share, &shares);
    VEC_SORT(&shares.by_queue, compare_shares);
    begin_list(out, "shares");
    VEC_EACH (share, &shares.by_queue) {
        begin_map(out, NULL);
        put_text(out, "queue", share->queue);
        put_int(out, "units", share->units);
        end_map(out);
    }
    end_list(out);
    VEC_CLEAR(&shares.by_queue);
    bitset_clear(&shares.counted);
}

static void put_pool(struct writer *out, const struct node *node, const struct gpu_pool *pool)
{
    static const char *const sharings[] = {
        [GPU_UNSHARED] = "none", [GPU_TIME_SLICING] = "time-slicing", [GPU_MPS] = "mps"};
    struct pool_use use = node_pool_use(node, pool);

    begin_map(out, NULL);
    put_text(out, "resource", resource_name(pool->resource));
    put_text(out, "product", pool->product);
    put_text(out, "unit", gpu_kind_of(pool->resource)->noun);
    put_text(out, "sharing", sharings[pool->strategy]);
    put_flag(out, "mig", pool->mig);
    put_int(out, "devices", (pool->units + pool->replicas - 1) / pool->replicas);
    put_int(out, "slicesPerDevice", pool->replicas);
    put_int(out, "units", use.units);
    put_int(out, "used", use.used);
    put_int(out, "reserved", use.reserved);
    put_nonzero(out, "sliceMemory", pool->unit_memory);
    put_shares(out, node, pool);
    end_map(out);
}

static int64_t used_gpus(const struct node *node)
{
    int64_t worth = 0;

    if (node->gpus) {
        VEC_EACH (pool, &node->gpus->pools)
            worth += node_pool_use(node, pool).used * pool->unit_worth;
    }
    return worth;
}

static int64_t all_gpus(const struct node *node)
{
    int64_t worth = 0;

    for (size_t i = 0; node->gpus && i < node->gpus->pools.len; i++) {
        const struct gpu_pool *pool = &node->gpus->pools.items[i];

        if (pool->shown_as == pool->resource)
            worth += node_pool_use(node, pool).units * pool->unit_worth;
    }
    return worth;
}

static void put_node(struct writer *out, const struct api *api, const struct node *node)
{
    struct resources used = {0};

    node_used(node, &used);
    put_text(out, "name", node->spec.name);
    put_text(out, "state", node_state_names[node_state_of(node)]);
    put_flag(out, "cordoned", node->spec.cordoned);
    put_node_trouble(out, api, node);
    put_node_windows(out, api, node);
    put_resources(out, "allocatable", &node->spec.allocatable);
    put_resources(out, "used", &used);
    put_gpus(out, "gpus", all_gpus(node));
    put_gpus(out, "usedGpus", used_gpus(node));
    begin_list(out, "pools");
    if (node->gpus) {
        VEC_EACH (pool, &node->gpus->pools) {
            if (pool->shown_as == pool->resource)
                put_pool(out, node, pool);
        }
    }
    end_list(out);
    put_text(out, "warning", node->gpus ? node->gpus->warning : NULL);
    resources_clear(&used);
}

static void put_occupant(void *context, const struct seat_view *seat)
{
    struct call *call = context;
    struct writer *out = &call->out;
    const struct journal_entry *job = journal_find(&call->api->journal, seat->gang);
    bool bound = seat->stage >= SEAT_BOUND;

    begin_map(out, NULL);
    put_text(out, "state", seat->stage == SEAT_RESERVED ? "Reserved" : bound ? "Bound" : "Held");
    put_text(out, "namespace", seat->namespace);
    put_text(out, "pod", seat->pod_name);
    put_text(out, "queue", seat->queue);
    if (job) {
        begin_map(out, "job");
        put_job_ref(out, job);
        end_map(out);
    }
    put_resources(out, "request", seat->request);
    put_gpus(out, "gpus", seat->gpus);
    put_held_devices(out, seat->holder);
    end_map(out);
}

static void put_taints(struct writer *out, const struct node_spec *spec)
{
    static const char *const effects[] = {[TAINT_ANY] = "",
                                          [TAINT_NO_SCHEDULE] = "NoSchedule",
                                          [TAINT_NO_EXECUTE] = "NoExecute",
                                          [TAINT_PREFER_NO_SCHEDULE] = "PreferNoSchedule"};

    begin_list(out, "taints");
    VEC_EACH (taint, &spec->taints)
        put_textf(out, NULL, "%s%s%s:%s", taint->key, taint->value ? "=" : "",
                  taint->value ? taint->value : "", effects[taint->effect]);
    end_list(out);
}

void get_node(struct call *call)
{
    const struct node *node = present_node(call->api->sched, call->params.items[0]);
    struct writer *out = &call->out;

    if (!node) {
        call_fail(call, 404, "there is no node %s", call->params.items[0]);
        return;
    }
    begin_map(out, NULL);
    put_node(out, call->api, node);
    begin_map(out, "labels");
    VEC_EACH (label, &node->spec.labels)
        put_text(out, label->key, label->value);
    end_map(out);
    put_taints(out, &node->spec);
    put_node_devices(out, sched_cluster(call->api->sched), node);
    begin_list(out, "occupants");
    sched_each_occupant(node, put_occupant, call);
    end_list(out);
    end_map(out);
    call_reply(call);
}

enum gpu_filter {
    GPUS_ANY,
    GPUS_FREE,
    GPUS_USED,
    GPUS_NONE,
};

struct filter {
    const char *search;
    const char *product;
    const char *queue;
    const char *window;
    int gpus;          /* -1 for any node */
    int state;         /* likewise */
    unsigned troubles; /* a bit for each; 0 for any node */
    bool has_queue;
};

static bool has_product(const struct node *node, const char *text, bool whole)
{
    if (node->gpus) {
        VEC_EACH (pool, &node->gpus->pools) {
            if (pool->product && (whole ? strcasecmp(pool->product, text) == 0
                                        : strcasestr(pool->product, text) != NULL))
                return true;
        }
    }
    return false;
}

static bool has_gpus(const struct node *node, enum gpu_filter wanted)
{
    if (wanted == GPUS_FREE)
        return node_state_of(node) == NODE_READY && used_gpus(node) < all_gpus(node);
    if (wanted == GPUS_USED)
        return used_gpus(node) > 0;
    return (node->gpus != NULL) == (wanted == GPUS_ANY);
}

static void look_for_queue(void *context, const struct seat_view *seat)
{
    struct filter *filter = context;

    filter->has_queue |= path_is_under(seat->queue, filter->queue);
}

static bool passes(const struct api *api, struct filter *filter, const struct node *node)
{
    const char *search = filter->search;

    if ((search && !strcasestr(node->spec.name, search) && !has_product(node, search, false)) ||
        (filter->product && !has_product(node, filter->product, true)) ||
        (filter->gpus >= 0 && !has_gpus(node, (enum gpu_filter)filter->gpus)) ||
        (filter->state >= 0 && (int)node_state_of(node) != filter->state) ||
        (filter->troubles && !(filter->troubles >> node_trouble_of(api, node) & 1)) ||
        (filter->window && !node_is_in_window(api, node, filter->window)))
        return false;
    filter->has_queue = !filter->queue;
    if (filter->queue)
        sched_each_occupant(node, look_for_queue, filter);
    return filter->has_queue;
}

static void write_node(struct call *call, const char *name)
{
    const struct node *node = present_node(call->api->sched, name);

    if (!node)
        return;
    begin_map(&call->out, NULL);
    put_node(&call->out, call->api, node);
    end_map(&call->out);
}

void list_nodes(struct call *call)
{
    static const char *const orders[] = {"name", "freeGpus", "usedGpus", NULL};
    static const char *const gpu_filters[] = {"any", "free", "used", "none", NULL};
    struct filter filter = {
        .search = call_query(call, "search"),
        .product = call_query(call, "product"),
        .queue = call_query(call, "queue"),
        .window = call_query(call, "window"),
        .gpus = -1,
        .state = -1,
    };
    struct rows rows = {0};
    struct page page;

    if (!call_query_page(call, orders, &page) ||
        !call_query_choice(call, "gpus", gpu_filters, &filter.gpus) ||
        !call_query_choice(call, "state", node_state_names, &filter.state) ||
        !call_query_choices(call, "trouble", node_trouble_names, &filter.troubles))
        return;
    VEC_EACH (each, &sched_cluster(call->api->sched)->nodes) {
        const struct node *node = *each;

        if (!node || !node->present || !passes(call->api, &filter, node))
            continue;

        int64_t used = page.sort ? used_gpus(node) : 0;

        VEC_PUSH(&rows, (struct row){{page.sort == 1 ? all_gpus(node) - used : used},
                                     node->spec.name,
                                     node->index,
                                     node});
    }
    begin_map(&call->out, NULL);
    begin_page(&call->out, &page, rows.len);
    rows_keep_page(&rows, &page);
    VEC_EACH (row, &rows)
        names_add(&call->keys, row->text);
    VEC_CLEAR(&rows);
    call_stream_items(call, write_node, "]}");
}
