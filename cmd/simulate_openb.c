#include "cmd/simulate_openb.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/flags.h"
#include "sim/packing.h"

#define SEEDS_MAX 1000

struct options {
    const char *nodes;
    const char *pods;
    const char *policy;
    const char *plot;
    int64_t slices;
    int64_t seeds;
    int64_t first_seed;
};

struct placers {
    const struct placer **items;
    size_t len;
    size_t cap;
};

bool simulate_is_openb(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (text_equal(argv[i], "--pods") || text_starts_with(argv[i], "--pods="))
            return true;
    }
    return false;
}

static void parse_options(struct options *options, int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "simulate --nodes FILE --pods FILE [FLAGS]",
        .about =
            "Packs an openb pod list onto an openb node list. Pods arrive in random order and\n"
            "never leave, until they have asked for 130% of the GPUs. Prints the share of the\n"
            "GPUs that is allocated at each load.",
        .examples =
            "  muster simulate --nodes nodes.csv --pods pods.csv --policy all --plot p.svg\n",
        .flags =
            (const struct flag[]){
                {"nodes", "FILE", "CSV with sn, cpu_milli, memory_mib, gpu and model",
                 .text = &options->nodes},
                {"pods", "FILE",
                 "CSV with name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec",
                 .text = &options->pods},
                {"slices", "N", "Slices of each GPU; requests are rounded up to them",
                 .number = &options->slices},
                {"policy", "NAMES", "fragmentation, binpacking or fair, split by commas, or all",
                 .text = &options->policy},
                {"seeds", "N", "How many runs to average", .number = &options->seeds},
                {"seed", "N", "The first run's seed", .number = &options->first_seed},
                {"plot", "FILE", "Write an SVG plot of idle GPUs by load", .text = &options->plot},
                {0},
            },
    };

    flags_parse(&usage, argc, argv);
}

static bool check_options(const struct options *options, struct error *err)
{
    if (!options->nodes || !options->pods)
        return error_set(err, "both --nodes and --pods are needed");
    if (options->slices < 1 || options->slices > OPENB_SLICES_MAX)
        return error_set(err, "--slices must be from 1 to %d", OPENB_SLICES_MAX);
    if (options->seeds < 1 || options->seeds > SEEDS_MAX)
        return error_set(err, "--seeds must be from 1 to %d", SEEDS_MAX);
    return true;
}

static bool choose_policy(struct placers *chosen, const struct placers *known, const char *name,
                          struct error *err)
{
    struct buffer names = {0};
    size_t before = chosen->len;

    VEC_EACH (placer, known) {
        if (text_equal(name, "all") || text_equal(name, (*placer)->name))
            VEC_PUSH(chosen, *placer);
        buffer_printf(&names, "%s, ", (*placer)->name);
    }
    if (chosen->len == before)
        error_set(err, "--policy: \"%.80s\" is not one of %sor all", name, buffer_text(&names));
    buffer_clear(&names);
    return chosen->len > before;
}

static bool choose_policies(struct placers *chosen, const struct placers *known, const char *names,
                            struct error *err)
{
    char *copy = xstrdup(names);
    char *rest = copy;
    bool ok = true;

    while (ok && rest)
        ok = choose_policy(chosen, known, strsep(&rest, ","), err);
    free(copy);
    return ok;
}

static void print_heading(const struct options *options, const struct openb *openb)
{
    int64_t gpus = 0;

    VEC_EACH (node, &openb->nodes)
        gpus += node->gpus;
    printf("%zu nodes, %" PRId64 " GPUs of %" PRId64 " slice%s, %zu pods, %" PRId64 " seed%s\n"
           "Percent of the GPUs allocated, by the percent asked for:\n\n"
           "%-16s%8s%8s%8s%8s   %s\n",
           openb->nodes.len, gpus, options->slices, text_plural(options->slices), openb->pods.len,
           options->seeds, text_plural(options->seeds), "POLICY", "80", "90", "100", "130",
           "RANGE AT 100");
}

static void print_result(const struct packing_result *result)
{
    const double *at = result->allocated;

    printf("%-16s%8.2f%8.2f%8.2f%8.2f   %.2f-%.2f\n", result->name, at[80], at[90], at[100],
           at[PACKING_LOAD_MAX], result->lowest, result->highest);
    (void)fflush(stdout);
}

static bool write_plot(const struct options *options, const struct packing_result *results,
                       size_t count, struct error *err)
{
    const char *slash = strrchr(options->pods, '/');
    char *title = xasprintf("%s, %" PRId64 " slice%s to a GPU", slash ? slash + 1 : options->pods,
                            options->slices, text_plural(options->slices));
    struct buffer svg = {0};

    packing_plot(&svg, title, results, count);

    bool ok = file_write(options->plot, svg.data, err);

    buffer_clear(&svg);
    free(title);
    return ok;
}

static bool run_policies(const struct options *options, const struct placers *chosen,
                         struct error *err)
{
    struct packing_result *results = xcalloc(chosen->len, sizeof(*results));
    struct openb openb = {.slices = options->slices};
    bool ok = openb_read_nodes(&openb, options->nodes, err) &&
              openb_read_pods(&openb, options->pods, err);

    if (ok)
        print_heading(options, &openb);
    for (size_t i = 0; ok && i < chosen->len; i++) {
        ok = packing_run(&openb, chosen->items[i], (uint64_t)options->first_seed,
                         (size_t)options->seeds, &results[i], err);
        if (ok)
            print_result(&results[i]);
    }
    ok = ok && (!options->plot || write_plot(options, results, chosen->len, err));
    openb_clear(&openb);
    free(results);
    return ok;
}

int simulate_openb_among(int argc, char **argv, const struct placer *others, size_t other_count)
{
    struct options options = {
        .policy = "fragmentation", .slices = 8, .seeds = 10, .first_seed = 42};
    struct placers known = {0};
    struct placers chosen = {0};
    struct error err;
    int status = EXIT_SUCCESS;

    parse_options(&options, argc, argv);
    for (size_t i = 0; i < ARRAY_LEN(planner_placers); i++)
        VEC_PUSH(&known, &planner_placers[i]);
    for (size_t i = 0; i < other_count; i++)
        VEC_PUSH(&known, &others[i]);
    if (!check_options(&options, &err) || !choose_policies(&chosen, &known, options.policy, &err))
        status = EXIT_USAGE;
    else if (!run_policies(&options, &chosen, &err))
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        command_fail("%s", err.text);
    VEC_CLEAR(&known);
    VEC_CLEAR(&chosen);
    return status;
}
