/* main.c - measures the core alone, in this process. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cmd/flags.h"
#include "perf/core/churn.h"
#include "perf/core/launch.h"
#include "perf/core/reclaim.h"
#include "perf/core/series.h"

#define MIB (1024.0 * 1024.0)

static const struct setting {
    const char *name;
    struct churn_size size;
    const char *grows; /* what the first setting has ten times as much of, or NULL */
} settings[] = {
    {"largest", {5000, 1000, 100000, false, NODES_MIXED}, NULL},
    {"few-nodes", {500, 1000, 100000, false, NODES_MIXED}, "nodes"},
    {"few-queues", {5000, 100, 100000, false, NODES_MIXED}, "queues"},
    {"few-waiting", {5000, 1000, 10000, false, NODES_MIXED}, "waiting"},
    {"preempting", {5000, 1000, 100000, true, NODES_MIXED}, NULL},
    {"plain", {5000, 1000, 10000, false, NODES_PLAIN}, NULL},
    {"dra", {5000, 1000, 10000, false, NODES_CLAIMED}, NULL},
};

struct figures {
    struct series filling;
    struct series churning;
    struct series gpu_use;
    struct series memory;
    uint64_t digest;
};

static void measure_churn(struct figures *figures, struct churn_size size, size_t runs)
{
    for (size_t seed = 1; seed <= runs; seed++) {
        struct churn_cost cost = churn_measure(size, seed);

        series_add(&figures->filling, cost.filling);
        series_add(&figures->churning, cost.churning);
        series_add(&figures->gpu_use, cost.gpu_use * 100);
        series_add(&figures->memory, (double)cost.bytes / MIB);
        figures->digest ^= cost.digest;
    }
}

static void report_churn(json_object *report, const struct setting *setting,
                         const struct figures *figures)
{
    json_object *row = json_push_map(json_ensure_array(report, "admission"));
    struct churn_size size = setting->size;

    printf("%-12s %5zu %6zu %7zu", setting->name, size.nodes, size.queues, size.waiting);
    json_set_text(row, "setting", setting->name);
    json_set_int(row, "nodes", (int64_t)size.nodes);
    json_set_int(row, "queues", (int64_t)size.queues);
    json_set_int(row, "waiting", (int64_t)size.waiting);
    json_set_flag(row, "preemption", size.reclaims);
    series_report(&figures->filling, row, "filling_us_per_pod");
    series_report(&figures->churning, row, "churning_us_per_pod");
    series_report(&figures->gpu_use, row, "gpus_in_use_percent");
    series_report(&figures->memory, row, "heap_mib");
    json_set_textf(row, "decisions", "%08" PRIx64, figures->digest >> 32);
    printf("  %s\n", json_text(row, "decisions"));
    (void)fflush(stdout);
}

static void report_ratio(json_object *row, const char *path, const struct series *dividend,
                         const struct series *divisor)
{
    double ratio = series_median(dividend) / series_median(divisor);

    printf("  %8.2f", ratio);
    json_set(row, path, json_object_new_double(ratio));
}

static void report_growth(json_object *report, const struct figures *figures)
{
    printf("\n%-16s  %8s  %8s  %8s\n", "Ten times the", "Filling", "Churning", "Heap");
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        if (!settings[i].grows)
            continue;

        json_object *row = json_ensure_map(json_ensure_map(report, "growth"), settings[i].grows);

        printf("%-16s", settings[i].grows);
        report_ratio(row, "filling", &figures[0].filling, &figures[i].filling);
        report_ratio(row, "churning", &figures[0].churning, &figures[i].churning);
        report_ratio(row, "heap", &figures[0].memory, &figures[i].memory);
        putchar('\n');
    }
}

/* `only` is a setting's name, or NULL for all those with mixed nodes. */
static void report_admission(json_object *report, const char *only, size_t runs)
{
    struct figures figures[ARRAY_LEN(settings)] = {0};

    printf("%-12s %5s %6s %7s  %-24s  %-24s  %-24s  %-24s  %s\n", "Setting", "Nodes", "Queues",
           "Waiting", "Filling, us per pod", "Churning, us per pod", "GPUs in use, %", "Heap, MiB",
           "Decisions");
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        if (only ? !text_equal(only, settings[i].name) : settings[i].size.kind != NODES_MIXED)
            continue;
        measure_churn(&figures[i], settings[i].size, runs);
        report_churn(report, &settings[i], &figures[i]);
    }
    if (!only)
        report_growth(report, figures);
}

static void report_reclaim(json_object *report, size_t runs)
{
    printf("\n%22s  %-24s  %-24s  %8s\n", "GPUs per pod, of 1,000", "On empty nodes, us",
           "By reclaiming, us", "Ratio");
    for (int64_t gpus_per_pod = 1; gpus_per_pod <= 8; gpus_per_pod *= 8) {
        json_object *row = json_push_map(json_ensure_array(report, "reclaim"));
        struct series empty = {0};
        struct series full = {0};

        for (size_t seed = 1; seed <= runs; seed++) {
            series_add(&empty, reclaim_measure(false, gpus_per_pod, seed));
            series_add(&full, reclaim_measure(true, gpus_per_pod, seed));
        }
        printf("%22" PRId64, gpus_per_pod);
        json_set_int(row, "gpus_per_pod", gpus_per_pod);
        series_report(&empty, row, "empty_us");
        series_report(&full, row, "reclaiming_us");
        report_ratio(row, "ratio", &full, &empty);
        putchar('\n');
    }
}

static void report_launch(json_object *report, size_t runs)
{
    printf("\n%22s  %s\n", "Pods in a gang", "Admitted to bound, us per pod");
    for (uint32_t members = 1; members <= 1000; members *= 10) {
        json_object *row = json_push_map(json_ensure_array(report, "launch"));
        struct series cost = {0};

        for (size_t seed = 1; seed <= runs; seed++)
            series_add(&cost, launch_measure(members, seed));
        printf("%22" PRIu32, members);
        json_set_int(row, "members", members);
        series_report(&cost, row, "us_per_pod");
        putchar('\n');
    }
}

static bool is_setting(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        if (text_equal(name, settings[i].name))
            return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    int64_t runs = 3;
    const char *only = NULL;
    const char *path = NULL;
    const struct flag flags[] = {
        {"runs", "COUNT", "How many seeds each median is of.", .number = &runs},
        {"only", "NAME",
         "Measure one of largest, few-nodes, few-queues, few-waiting, preempting, reclaim and "
         "launch. Two more run only by name: dra, and plain with the same GPUs as resources.",
         .text = &only},
        {"json", "FILE", "Also write the figures to this file.", .text = &path},
        {0},
    };

    flags_parse(&(struct usage){"core-bench [FLAGS]", "Measures the core's CPU time and memory.",
                                NULL, flags, 0, 0},
                argc, argv);
    if (runs < 1 || runs > RUNS_MAX)
        return command_fail("--runs must be from 1 to %d", RUNS_MAX);
    if (only && !is_setting(only) && !text_equal(only, "reclaim") && !text_equal(only, "launch"))
        return command_fail("there is no measure named %s; --help lists them", only);

    FILE *file = path ? fopen(path, "w") : NULL;

    if (path && !file)
        return command_fail("cannot write %s: %s", path, strerror(errno));

    json_object *report = json_object_new_object();

    json_set_int(report, "runs", runs);
    if (!only || is_setting(only))
        report_admission(report, only, (size_t)runs);
    if (!only || text_equal(only, "reclaim"))
        report_reclaim(report, (size_t)runs);
    if (!only || text_equal(only, "launch"))
        report_launch(report, (size_t)runs);

    bool failed = file && fprintf(file, "%s\n", json_dump(report, NULL)) < 0;

    failed |= file && fclose(file) != 0;
    json_free(report);
    return failed ? command_fail("cannot write %s: %s", path, strerror(errno)) : 0;
}
