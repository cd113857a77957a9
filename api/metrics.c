/* metrics.c - /metrics in Prometheus's text format. Families with a series for each queue are
 * written a queue at a time, so that a large tree does not hold up the loop. */
#include "api/census.h"
#include "api/routes.h"
#include "api/ws/ws.h"
#include "base/text.h"
#include "capacity/provisioner.h"
#include "queue/budget.h"
#include "queue/fair_share.h"
#include "sched/capacity.h"
#include "usage/store.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Pairs of name and value. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct scrape {
    const struct api *api;
    struct buffer *out;
    const char *name; /* of the family being written */
    size_t family;
    bool for_yunikorn;
    struct names gpu_times;
};

static void begin_family(struct scrape *scrape, const char *name, const char *type,
                         const char *help)
{
    scrape->name = name;
    buffer_printf(scrape->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_label(struct buffer *out, const char *name, const char *value)
{
    buffer_puts(out, out->data[out->len - 1] == '{' ? "" : ",");
    buffer_puts(out, name);
    buffer_puts(out, "=\"");
    for (size_t plain; value[plain = strcspn(value, "\\\"\n")]; value += plain + 1) {
        buffer_append(out, value, plain);
        buffer_printf(out, "\\%c", value[plain] == '\n' ? 'n' : value[plain]);
    }
    buffer_puts(out, value);
    buffer_puts(out, "\"");
}

/* `labels` and `bound` may be NULL. */
static void write_series(const struct scrape *scrape, const char *suffix, const char *const *labels,
                         const char *bound, double value)
{
    struct buffer *out = scrape->out;

    buffer_puts(out, scrape->name);
    buffer_puts(out, suffix);
    if (labels) {
        buffer_puts(out, "{");
        for (; *labels; labels += 2)
            write_label(out, labels[0], labels[1]);
        if (bound)
            write_label(out, "le", bound);
        buffer_puts(out, "}");
    }
    buffer_printf(out, " %.15g\n", value);
}

static void sample(const struct scrape *scrape, const char *const *labels, double value)
{
    write_series(scrape, "", labels, NULL, value);
}

static void single(struct scrape *scrape, const char *name, const char *help, double value)
{
    begin_family(scrape, name, text_ends_with(name, "_total") ? "counter" : "gauge", help);
    sample(scrape, NULL, value);
}

static void sample_histogram(const struct scrape *scrape, const char *const *labels,
                             const struct histogram *histogram, const struct histogram_scale *scale)
{
    uint64_t so_far = 0;

    for (int i = 0; i < HISTOGRAM_BOUNDS; i++) {
        char *bound = xasprintf("%g", scale->bounds[i]);

        so_far += histogram->buckets[i];
        write_series(scrape, "_bucket", labels, bound, (double)so_far);
        free(bound);
    }
    write_series(scrape, "_bucket", labels, "+Inf", (double)histogram->count);
    write_series(scrape, "_sum", labels, NULL, histogram->sum);
    write_series(scrape, "_count", labels, NULL, (double)histogram->count);
}

static void write_daemon(struct scrape *scrape)
{
    const struct api *api = scrape->api;
    const struct api_options *options = &api->options;
    const struct queue_source_status *file = options->queue_file;
    struct kube_client_stats stats = kube_client_stats(api->client);
    const struct histogram *latency;
    const char *verb;

    begin_family(scrape, "muster_build_info", "gauge", "The version of muster.");
    sample(scrape, LABELS("version", MUSTER_VERSION), 1);
    single(scrape, "muster_start_time_seconds", "When the daemon started.",
           (double)api->started_at / 1000);
    single(scrape, "muster_leader", "1 if this replica has loaded the cluster and decides.",
           api_is_ready(api));
    single(scrape, "muster_queue_file_valid", "0 while the latest queue file is refused.",
           !file->problem);
    single(scrape, "muster_queue_file_loads_total", "Queue files put in force.",
           (double)file->loads);
    single(scrape, "muster_queue_file_rejections_total", "Queue files refused.",
           (double)file->rejections);
    single(scrape, "muster_queue_file_warnings", "Warnings about the queue file in force.",
           (double)file->warnings.len);
    begin_family(scrape, "muster_kube_requests_total", "counter", "Requests to the API server.");
    sample(scrape, LABELS("kind", "read"), (double)stats.reads);
    sample(scrape, LABELS("kind", "write"), (double)stats.writes);
    single(scrape, "muster_kube_errors_total",
           "Requests that got no reply, or a status of 500 or more.", (double)stats.errors);
    single(scrape, "muster_kube_throttled_total", "Requests that got status 429.",
           (double)stats.throttled);
    single(scrape, "muster_kube_requests_pending", "Requests that are queued or under way.",
           (double)stats.unfinished);
    if (!options->verb_latency)
        return;
    begin_family(scrape, "muster_extender_duration_seconds", "histogram",
                 "Time to handle a call of kube-scheduler, without any wait at the barrier.");
    for (size_t i = 0; (latency = options->verb_latency(options->context, i, &verb)); i++)
        sample_histogram(scrape, LABELS("verb", verb), latency, &latency_scale);
}

static void write_gpus(struct scrape *scrape, const struct census *census)
{
    static const struct {
        const char *name;
        const char *help;
        size_t offset;
    } families[] = {
        {"muster_gpus", "Physical GPUs.", offsetof(struct gpu_count, total)},
        {"muster_gpus_used", "GPUs that pods have or admitted jobs hold.",
         offsetof(struct gpu_count, used)},
        {"muster_gpus_idle", "Unused GPUs on nodes that take pods.",
         offsetof(struct gpu_count, free)},
        {"muster_gpus_stranded", "Idle GPUs on nodes that lack the CPU or memory to use them.",
         offsetof(struct gpu_count, stranded)},
        {"muster_gpus_reserved_idle", "Idle GPUs that are kept for a waiting job.",
         offsetof(struct gpu_count, reserved_idle)},
        {"muster_gpus_unavailable",
         "Unused GPUs on nodes that are cordoned, under maintenance, leaving or not ready.",
         offsetof(struct gpu_count, unavailable)},
        {"muster_gpus_uncharged", "Used GPUs that are charged to no queue.",
         offsetof(struct gpu_count, uncharged)},
    };

    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        begin_family(scrape, families[i].name, "gauge", families[i].help);
        VEC_EACH (count, &census->products) {
            int64_t amount = *(const int64_t *)((const char *)count + families[i].offset);

            sample(scrape, LABELS("product", count->product), (double)amount / GPU_WHOLE);
        }
    }
}

static void write_usage(struct scrape *scrape, const struct usage_status *status)
{
    single(scrape, "muster_usage_store_ok", "0 while past use cannot be read or written.",
           !status->problem);
    single(scrape, "muster_usage_damaged", "ConfigMaps of past use that have been set aside.",
           (double)status->damaged.len);
}

static void write_cluster(struct scrape *scrape)
{
    const struct tallies *tallies = &scrape->api->journal.tallies;
    struct census census;

    census_take(&census, &scrape->api->journal, loop_now(scrape->api->loop));
    begin_family(scrape, "muster_nodes", "gauge", "Nodes.");
    for (int state = 0; node_state_names[state]; state++)
        sample(scrape, LABELS("state", node_state_names[state]), (double)census.nodes[state]);
    single(scrape, "muster_nodes_quarantined", "Nodes on which muster plans nothing.",
           (double)census.quarantined);
    write_gpus(scrape, &census);
    begin_family(scrape, "muster_jobs", "gauge", "Jobs in the cluster.");
    for (int state = 0; state < STATE_COUNT; state++)
        sample(scrape, LABELS("state", job_state_names[state]), (double)tallies->all.jobs[state]);
    begin_family(scrape, "muster_jobs_waiting", "gauge", "Waiting jobs, by their reason.");
    for (int reason = 1; reason < REASON_COUNT; reason++)
        sample(scrape, LABELS("reason", reason_name((enum reason)reason)),
               (double)tallies->reasons[reason]);
    if (scrape->for_yunikorn) {
        begin_family(scrape, "yunikorn_scheduler_node", "gauge", "Nodes.");
        sample(scrape, LABELS("state", "active"), (double)census.nodes[NODE_READY]);
        sample(scrape, LABELS("state", "draining"),
               (double)(census.nodes[NODE_CORDONED] + census.nodes[NODE_LEAVING]));
        sample(scrape, LABELS("state", "failed"), (double)census.nodes[NODE_NOT_READY]);
    }
    census_clear(&census);
}

/* The scale-ups that the jobs of one leaf wait for. */
struct asking {
    const char *queue;
    int64_t count;
    int64_t gpus;
    int64_t oldest;
};

struct askings {
    struct asking *items;
    size_t len;
    size_t cap;
};

static struct asking *asking_of(struct askings *all, const char *queue)
{
    VEC_EACH (asking, all) {
        if (text_equal(asking->queue, queue))
            return asking;
    }
    VEC_PUSH(all, (struct asking){.queue = queue, .oldest = TIME_NEVER});
    return &VEC_LAST(all);
}

static void count_scale_up(void *all, const struct scale_up_view *view)
{
    if (view->state == SCALE_UP_SERVED || !view->queue)
        return;

    struct asking *asking = asking_of(all, view->queue);

    asking->count++;
    asking->gpus += view->gpus;
    asking->oldest = MIN(asking->oldest, view->memory->since);
}

static void write_askings(struct scrape *scrape)
{
    int64_t now = loop_now(scrape->api->loop);
    struct askings all = {0};

    sched_each_scale_up(scrape->api->sched, count_scale_up, &all);
    begin_family(scrape, "muster_scale_ups_pending", "gauge", "Jobs that wait for new nodes.");
    VEC_EACH (each, &all)
        sample(scrape, LABELS("queue", each->queue), (double)each->count);
    begin_family(scrape, "muster_scale_up_gpus", "gauge", "GPUs that those jobs hold quota for.");
    VEC_EACH (each, &all)
        sample(scrape, LABELS("queue", each->queue), (double)each->gpus / GPU_WHOLE);
    begin_family(scrape, "muster_scale_up_oldest_seconds", "gauge",
                 "How long ago the first of those jobs asked.");
    VEC_EACH (each, &all)
        sample(scrape, LABELS("queue", each->queue), (double)MAX(now - each->oldest, 0) / 1000);
    VEC_CLEAR(&all);
}

static void write_autoscaling(struct scrape *scrape)
{
    const struct provisioner *provisioner = scrape->api->provisioner;
    enum autoscaler_mode in_use =
        provisioner ? provisioner_status(provisioner).way : AUTOSCALER_OFF;
    struct scale_up_totals totals = sched_scale_up_totals(scrape->api->sched);

    begin_family(scrape, "muster_autoscaler", "gauge",
                 "1 for the way in which jobs ask for nodes.");
    for (enum autoscaler_mode way = AUTOSCALER_OFF; autoscaler_modes[way]; way++)
        sample(scrape, LABELS("way", autoscaler_modes[way]), way == in_use);
    write_askings(scrape);
    single(scrape, "muster_scale_ups_started_total", "Requests for new nodes.",
           (double)totals.asked);
    begin_family(scrape, "muster_scale_ups_finished_total", "counter",
                 "Requests for new nodes whose job was admitted, or gave up.");
    sample(scrape, LABELS("outcome", "Served"), (double)totals.served);
    sample(scrape, LABELS("outcome", "Failed"), (double)totals.failed);
    single(scrape, "muster_gpus_bought_idle",
           "GPUs of nodes that came for a job and have no GPU in use.",
           (double)totals.idle_gpus / GPU_WHOLE);
}

/* One queue, for a family's writer. */
struct subject {
    const char *path;
    const struct queue *queue; /* an empty one if it has gone */
    const struct tally *tally;
};

/* A resource that has been used keeps its series, at 0. */
static void sample_amounts(const struct scrape *scrape, const char *path,
                           const struct resources *set)
{
    VEC_EACH (entry, set)
        sample(scrape, LABELS("queue", path, "resource", resource_name(entry->id)),
               amount_in_units(entry->id, entry->amount));
}

static void write_used(const struct scrape *scrape, const struct subject *of)
{
    sample_amounts(scrape, of->path, &of->queue->meter.used);
}

static void write_guaranteed(const struct scrape *scrape, const struct subject *of)
{
    sample_amounts(scrape, of->path, &of->queue->settings.guaranteed);
}

static void write_max(const struct scrape *scrape, const struct subject *of)
{
    sample_amounts(scrape, of->path, &of->queue->settings.max);
}

static void write_waiting(const struct scrape *scrape, const struct subject *of)
{
    sample_amounts(scrape, of->path, &of->tally->waiting);
}

static void write_recent(const struct scrape *scrape, const struct subject *of)
{
    if (of->queue->path && queue_is_remembered(of->queue))
        sample(scrape, LABELS("queue", of->path),
               queue_recent_gpus(of->queue, sched_tree(scrape->api->sched)->past.now));
}

static void write_budget(const struct scrape *scrape, const struct subject *of)
{
    struct gpu_budget budget;

    if (queue_budget(of->queue, &budget))
        sample(scrape, LABELS("queue", of->path), budget.limit / SECOND_MS);
}

static void write_spent(const struct scrape *scrape, const struct subject *of)
{
    struct gpu_budget budget;

    if (queue_budget(of->queue, &budget))
        sample(scrape, LABELS("queue", of->path), budget.spent / SECOND_MS);
}

static void write_jobs(const struct scrape *scrape, const struct subject *of)
{
    for (int state = 0; state <= STATE_SUSPENDED; state++)
        sample(scrape, LABELS("queue", of->path, "state", job_state_names[state]),
               (double)of->tally->jobs[state]);
}

/* Counters start at 0 as soon as a leaf has had a job, so that their first rise is seen. */
static bool has_counters(const struct subject *of)
{
    return of->tally->parent && !of->tally->children;
}

static void write_waits(const struct scrape *scrape, const struct subject *of)
{
    if (has_counters(of))
        sample_histogram(scrape, LABELS("queue", of->path), &of->tally->waits, &wait_scale);
}

static void write_launches(const struct scrape *scrape, const struct subject *of)
{
    if (has_counters(of))
        sample_histogram(scrape, LABELS("queue", of->path), &of->tally->launches, &launch_scale);
}

static void write_finished(const struct scrape *scrape, const struct subject *of)
{
    for (int failed = 0; has_counters(of) && failed <= 1; failed++)
        sample(scrape,
               LABELS("queue", of->path, "outcome", job_state_names[STATE_SUCCEEDED + failed]),
               (double)of->tally->ended[failed]);
}

static void write_setbacks(const struct scrape *scrape, const struct subject *of, bool evictions)
{
    for (int kind = 1; has_counters(of) && kind < SETBACK_COUNT; kind++) {
        if (evictions == (kind == SETBACK_PREEMPTED || kind == SETBACK_SHRUNK))
            sample(scrape, LABELS("queue", of->path, "cause", setback_names[kind]),
                   (double)of->tally->setbacks[kind]);
    }
}

static void write_evictions(const struct scrape *scrape, const struct subject *of)
{
    write_setbacks(scrape, of, true);
}

static void write_rollbacks(const struct scrape *scrape, const struct subject *of)
{
    write_setbacks(scrape, of, false);
}

static void write_yunikorn_resources(const struct scrape *scrape, const struct subject *of)
{
    const char *states[] = {"allocated", "guaranteed", "max", "pending"};
    const struct resources *sets[] = {&of->queue->meter.used, &of->queue->settings.guaranteed,
                                      &of->queue->settings.max, &of->tally->waiting};

    for (size_t i = 0; i < ARRAY_LEN(sets); i++) {
        VEC_EACH (entry, sets[i]) {
            if (ws_shows(entry->id, of->queue))
                sample(scrape,
                       LABELS("queue", of->path, "resource", ws_resource_name(entry->id), "state",
                              states[i]),
                       (double)ws_amount(entry->id, entry->amount));
        }
    }
}

static void write_yunikorn_apps(const struct scrape *scrape, const struct subject *of)
{
    const char *states[] = {"accepted", "running", "new", "completed", "failed"};
    const int64_t *jobs = of->tally->jobs;

    for (int state = STATE_LAUNCHING; has_counters(of) && state < STATE_COUNT; state++)
        sample(scrape, LABELS("queue", of->path, "state", states[state - STATE_LAUNCHING]),
               (double)(jobs[state] + (state == STATE_LAUNCHING ? jobs[STATE_WAITING] : 0)));
}

static const struct queue_family {
    const char *name;
    const char *type;
    const char *help;
    void (*write)(const struct scrape *scrape, const struct subject *of); /* NULL for GPU time */
} queue_families[] = {
    {"muster_queue_used", "gauge", "What a queue and those below it use, in cores, bytes or units.",
     write_used},
    {"muster_queue_guaranteed", "gauge", "A queue's guarantee.", write_guaranteed},
    {"muster_queue_max", "gauge", "A queue's maximum.", write_max},
    {"muster_queue_recent_gpus", "gauge", "The fading average of GPUs that fair share goes by.",
     write_recent},
    {"muster_queue_budget_gpu_seconds", "gauge", "A queue's budget for each period.", write_budget},
    {"muster_queue_budget_spent_gpu_seconds", "gauge", "What it has used in this period.",
     write_spent},
    {"muster_queue_waiting", "gauge", "What the waiting jobs in and below a queue ask for.",
     write_waiting},
    {"muster_queue_jobs", "gauge", "Unfinished jobs in and below a queue.", write_jobs},
    {"muster_job_wait_seconds", "histogram", "Time from joining the line to admission.",
     write_waits},
    {"muster_job_launch_seconds", "histogram", "Time from admission until the gang is bound.",
     write_launches},
    {"muster_jobs_finished_total", "counter", "Jobs that have finished.", write_finished},
    {"muster_evictions_total", "counter", "Jobs preempted, whole or down to fewer members.",
     write_evictions},
    {"muster_rollbacks_total", "counter", "Attempts given up for a fault.", write_rollbacks},
    {"muster_gpu_seconds_total", "counter", "Physical GPUs held, times the seconds.", NULL},
    {"yunikorn_queue_resource", "gauge", "A queue's resources.", write_yunikorn_resources},
    {"yunikorn_queue_app", "gauge", "A leaf's applications.", write_yunikorn_apps},
};

static void write_gpu_time(const struct scrape *scrape, const char *key)
{
    const struct gpu_time *time = strmap_get(&scrape->api->journal.tallies.gpu_times, key);

    if (time)
        sample(scrape,
               LABELS("queue", time->queue, "namespace", time->namespace, "product", time->product),
               gpu_time_seconds(time, loop_now(scrape->api->loop)));
}

static void write_queue(const struct scrape *scrape, const struct queue_family *family,
                        const char *path)
{
    static const struct queue gone;
    const struct queue *queue = queue_tree_find(sched_tree(scrape->api->sched), path);

    family->write(scrape, &(struct subject){path, queue ? queue : &gone,
                                            tallies_find(&scrape->api->journal.tallies, path)});
}

static bool write_more(struct call *call)
{
    struct scrape *scrape = call->data;
    const struct queue_family *family = &queue_families[scrape->family];
    const struct names *keys = family->write ? &call->keys : &scrape->gpu_times;

    if (!scrape->for_yunikorn && text_starts_with(family->name, "yunikorn_"))
        return false;
    if (call->cursor == 0)
        begin_family(scrape, family->name, family->type, family->help);
    if (call->cursor == keys->len) {
        call->cursor = 0;
        return ++scrape->family < ARRAY_LEN(queue_families);
    }
    if (family->write)
        write_queue(scrape, family, keys->items[call->cursor++]);
    else
        write_gpu_time(scrape, keys->items[call->cursor++]);
    return true;
}

static void release_scrape(void *scrape)
{
    names_clear(&((struct scrape *)scrape)->gpu_times);
    free(scrape);
}

static void get_metrics(struct call *call)
{
    const struct api *api = call->api;
    const struct tallies *tallies = &api->journal.tallies;
    struct scrape *scrape = xcalloc(1, sizeof(*scrape));

    scrape->api = api;
    scrape->out = &call->out.text;
    scrape->for_yunikorn = text_starts_with(call->route->pattern, "/ws/");
    call->data = scrape;
    call->release = release_scrape;
    write_daemon(scrape);
    if (!api_is_ready(api)) {
        call_reply_as(call, 200, METRICS_TYPE);
        return;
    }
    write_cluster(scrape);
    write_autoscaling(scrape);
    if (api->usage)
        write_usage(scrape, usage_store_status(api->usage));
    STRMAP_EACH (queue, &sched_tree(api->sched)->by_path)
        names_add(&call->keys, queue.key);
    /* A created queue goes with its last job, and its counters have yet to be scraped. */
    STRMAP_EACH (tally, &tallies->by_path) {
        if (!queue_tree_find(sched_tree(api->sched), tally.key))
            names_add(&call->keys, tally.key);
    }
    STRMAP_EACH (time, &tallies->gpu_times)
        names_add(&scrape->gpu_times, time.key);
    call_stream(call, METRICS_TYPE, write_more);
}

const struct route metrics_routes[] = {
    {"GET", "/metrics", get_metrics, ACCESS_METRICS, true},
    {"GET", "/ws/v1/metrics", get_metrics, ACCESS_METRICS, true},
    {0},
};
