/* report.c - sums up a replay's outcomes as JSON, and prints that as tables. */
#include "sim/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/strmap.h"
#include "base/text.h"
#include "sim/guaranteed.h"

/* Sums over some of the jobs. Waits and GPU time are those of the finished ones. */
struct tally {
    const char *name;
    int64_t jobs;
    int64_t evictions;
    int64_t out_of_time;
    double gpu_time; /* in GPU-milliseconds, what evictions wasted included */
    double lost_gpu_time;
    VEC(int64_t) waits;
};

static const struct size_class {
    const char *name;
    int64_t most_gpus;
} size_classes[] = {{"up to 1", 1}, {"2 to 8", 8}, {"above 8", INT64_MAX}};

static void tally_add(struct tally *tally, const struct trace_job *job,
                      const struct outcome *outcome)
{
    double gpus = (double)trace_job_gpus(job);

    tally->jobs++;
    tally->evictions += outcome->evictions;
    tally->out_of_time += outcome->cut > 0;
    tally->lost_gpu_time += gpus * (double)outcome->lost;
    tally->gpu_time +=
        gpus * (double)(outcome->lost + (outcome->finished ? job->duration - outcome->cut : 0));
    if (outcome->finished)
        VEC_PUSH(&tally->waits, outcome->waited);
}

static void set_number(json_object *map, const char *path, double value)
{
    char text[64];

    (void)snprintf(text, sizeof(text), "%.4f", value);
    json_set(map, path, json_object_new_double_s(value, text));
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Percentiles are by nearest rank. */
static void write_waits(json_object *map, struct tally *tally)
{
    static const struct {
        const char *key;
        size_t percent;
    } ranks[] = {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}};
    size_t count = tally->waits.len;
    double sum = 0;

    VEC_SORT(&tally->waits, compare_waits);
    VEC_EACH (wait, &tally->waits)
        sum += (double)*wait;
    set_number(map, "mean", sum / (double)count / SECOND_MS);
    for (size_t i = 0; i < ARRAY_LEN(ranks); i++) {
        int64_t wait = tally->waits.items[(count * ranks[i].percent + 99) / 100 - 1];

        set_number(map, ranks[i].key, (double)wait / SECOND_MS);
    }
}

/* Also frees the tally's waits. */
static void write_tally(json_object *map, struct tally *tally, double all_gpu_time)
{
    if (tally->name)
        json_set_text(map, "name", tally->name);
    json_set_int(map, "jobs", tally->jobs);
    json_set_int(map, "finished", (int64_t)tally->waits.len);
    json_set_int(map, "evictions", tally->evictions);
    json_set_int(map, "outOfTime", tally->out_of_time);
    set_number(map, "gpuHours", tally->gpu_time / HOUR_MS);
    set_number(map, "lostGpuHours", tally->lost_gpu_time / HOUR_MS);
    set_number(map, "share", ratio(tally->gpu_time, all_gpu_time));
    if (tally->waits.len > 0)
        write_waits(json_ensure_map(map, "waitSeconds"), tally);
    VEC_CLEAR(&tally->waits);
}

static void write_sizes(json_object *list, const struct replay_input *input,
                        const struct replay_result *result, double all_gpu_time)
{
    struct tally sizes[ARRAY_LEN(size_classes)] = {0};

    for (size_t i = 0; i < result->outcomes.len; i++) {
        const struct trace_job *job = &input->trace->jobs.items[i];
        size_t size = 0;

        while (trace_job_gpus(job) > size_classes[size].most_gpus)
            size++;
        tally_add(&sizes[size], job, &result->outcomes.items[i]);
    }
    for (size_t size = 0; size < ARRAY_LEN(sizes); size++) {
        sizes[size].name = size_classes[size].name;
        write_tally(json_push_map(list), &sizes[size], all_gpu_time);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct tally *const *)a)->name, (*(struct tally *const *)b)->name);
}

static void write_queues(json_object *list, const struct replay_input *input,
                         const struct replay_result *result, double all_gpu_time)
{
    struct strmap by_name = {0};
    VEC(struct tally *) queues = {0};

    for (size_t i = 0; i < result->outcomes.len; i++) {
        const struct outcome *outcome = &result->outcomes.items[i];

        if (!outcome->queue)
            continue;

        struct tally *tally = strmap_get(&by_name, outcome->queue);

        if (!tally) {
            tally = xcalloc(1, sizeof(*tally));
            tally->name = strmap_put(&by_name, outcome->queue, tally);
            VEC_PUSH(&queues, tally);
        }
        tally_add(tally, &input->trace->jobs.items[i], outcome);
    }
    VEC_SORT(&queues, compare_names);
    VEC_EACH (tally, &queues)
        write_tally(json_push_map(list), *tally, all_gpu_time);
    VEC_CLEAR(&queues);
    strmap_clear(&by_name, free);
}

/* Once such a job runs, later ones may take its queue above the guarantee. So only its wait for its
 * first start counts. */
static void write_guaranteed(json_object *report, const struct replay_input *input,
                             const struct replay_result *result)
{
    struct bitset covered = {0};
    struct tally tally = {0};

    guaranteed_find(input, result, &covered);
    for (size_t i = 0; i < result->outcomes.len; i++) {
        if (bitset_has(&covered, i))
            VEC_PUSH(&tally.waits, result->outcomes.items[i].first_wait);
    }
    if (tally.waits.len) {
        json_set_int(report, "withinGuarantee.jobs", (int64_t)tally.waits.len);
        write_waits(json_ensure_map(report, "withinGuarantee.waitSeconds"), &tally);
    }
    VEC_CLEAR(&tally.waits);
    bitset_clear(&covered);
}

static void write_unfinished(json_object *report, const struct replay_result *result)
{
    json_object *counts = json_ensure_map(report, "unfinished");

    VEC_EACH (outcome, &result->outcomes) {
        /* Only strict order keeps a job from the scheduler, which then has no reason for it. */
        const char *why = outcome->reason == REASON_NONE ? "InLine" : reason_name(outcome->reason);

        if (!outcome->finished)
            json_set_int(counts, why, json_int(counts, why, 0) + 1);
    }
    if (result->first_stuck)
        json_set_text(report, "firstUnfinished", result->first_stuck);
}

json_object *report_create(const struct replay_input *input, const struct replay_result *result)
{
    json_object *report = json_object_new_object();
    struct tally all = {0};
    int64_t gpus = 0;

    VEC_EACH (node, &input->nodes->nodes)
        gpus += node->gpus * input->nodes->slices;
    for (size_t i = 0; i < result->outcomes.len; i++)
        tally_add(&all, &input->trace->jobs.items[i], &result->outcomes.items[i]);

    json_set_int(report, "nodes", (int64_t)input->nodes->nodes.len);
    json_set_int(report, "gpus", gpus);
    set_number(report, "spanSeconds", (double)result->span / SECOND_MS);
    set_number(report, "utilisation", ratio(all.gpu_time, (double)gpus * (double)result->span));
    set_number(report, "utilisationWhileWaiting",
               ratio(result->contended_gpu_time, (double)gpus * (double)result->contended));
    set_number(report, "reservedIdleGpuHours", result->reserved_gpu_time / HOUR_MS);
    write_tally(json_ensure_map(report, "all"), &all, all.gpu_time);
    write_sizes(json_ensure_array(report, "sizes"), input, result, all.gpu_time);
    write_queues(json_ensure_array(report, "queues"), input, result, all.gpu_time);
    write_guaranteed(report, input, result);
    write_unfinished(report, result);
    return report;
}

static double number(json_object *map, const char *path)
{
    return json_object_get_double(json_at(map, path));
}

static void format_time(struct buffer *out, int width, double seconds)
{
    if (seconds < 60)
        buffer_printf(out, "%*.0fs", width, seconds);
    else if (seconds < 3600)
        buffer_printf(out, "%*.1fm", width, seconds / 60);
    else
        buffer_printf(out, "%*.1fh", width, seconds / 3600);
}

static void format_row(struct buffer *out, int width, const char *name, json_object *row)
{
    json_object *waits = json_map(row, "waitSeconds");

    buffer_printf(out, "%-*s%8" PRId64, width, name, json_int(row, "jobs", 0));
    JSON_EACH_KEY (wait, waits)
        format_time(out, 8, number(wait.value, ""));
    if (!waits)
        buffer_printf(out, "%45s", "none finished");
    buffer_printf(out, "%11.1f%7.1f%%%9" PRId64 "\n", number(row, "gpuHours"),
                  100 * number(row, "share"), json_int(row, "evictions", 0));
}

static void format_table(struct buffer *out, int width, const char *heading, json_object *rows)
{
    buffer_printf(out, "\n%-*s%8s%9s%9s%9s%9s%9s%11s%8s%9s\n", width, heading, "JOBS", "WAIT",
                  "P50", "P90", "P99", "MAX", "GPU-HOURS", "SHARE", "EVICTED");
    JSON_EACH (row, rows) {
        if (json_int(row.value, "jobs", 0) > 0)
            format_row(out, width, json_text(row.value, "name"), row.value);
    }
}

void report_format(struct buffer *out, json_object *report)
{
    int64_t jobs = json_int(report, "all.jobs", 0);
    int64_t nodes = json_int(report, "nodes", 0);
    int width = (int)strlen("GPUS IN JOB");

    JSON_EACH (row, json_array(report, "queues"))
        width = MAX(width, (int)strlen(json_text(row.value, "name")));
    buffer_printf(out, "%" PRId64 " job%s on %" PRId64 " node%s with %" PRId64 " GPUs, over ", jobs,
                  text_plural(jobs), nodes, text_plural(nodes), json_int(report, "gpus", 0));
    format_time(out, 0, number(report, "spanSeconds"));
    buffer_printf(out, "\nGPUs in use: %.1f%%", 100 * number(report, "utilisation"));
    if (number(report, "all.waitSeconds.max") > 0) {
        buffer_printf(out, ", and %.1f%% while any job waited",
                      100 * number(report, "utilisationWhileWaiting"));
    }
    buffer_puts(out, "\n");
    if (number(report, "reservedIdleGpuHours") > 0)
        buffer_printf(out, "Idle under reservations: %.1f GPU-hours\n",
                      number(report, "reservedIdleGpuHours"));
    if (json_int(report, "all.evictions", 0) > 0)
        buffer_printf(out, "Lost to evictions: %.1f GPU-hours\n",
                      number(report, "all.lostGpuHours"));
    if (json_int(report, "all.outOfTime", 0) > 0)
        buffer_printf(out, "Jobs stopped at a run-time limit: %" PRId64 "\n",
                      json_int(report, "all.outOfTime", 0));

    format_table(out, width, "GPUS IN JOB", json_array(report, "sizes"));
    format_row(out, width, "all", json_map(report, "all"));
    format_table(out, width, "QUEUE", json_array(report, "queues"));
    if (!json_text(report, "firstUnfinished"))
        return;
    buffer_puts(out, "\nNever finished, and left out of the waits:\n");
    JSON_EACH_KEY (each, json_map(report, "unfinished"))
        buffer_printf(out, "%8" PRId64 "  %s\n", json_int(each.value, "", 0), each.key);
    buffer_puts(out, "The first is ");
    buffer_puts_visible(out, json_text(report, "firstUnfinished"));
    buffer_puts(out, "\n");
}
