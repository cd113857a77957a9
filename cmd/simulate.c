/* simulate.c - `muster simulate`: replays a trace through the scheduler, without a cluster. */
#include <stdio.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "cmd/simulate_openb.h"
#include "config/queues.h"
#include "queue/placement.h"
#include "sim/report.h"
#include "sim/use_plot.h"

#define NODES_MAX 100000
#define NODE_GPUS_MAX 1024
/* What a node given only as a count of GPUs has besides. */
#define NODE_MILLICORES INT64_C(128000)
#define NODE_MEMORY (INT64_C(1) << 40)

struct options {
    const char *trace;
    const char *nodes;
    const char *queues;
    const char *queue;
    const char *runtimes;
    const char *submit_unit;
    const char *delay;
    const char *checkpoints;
    const char *output;
    const char *plot;
    int64_t pod_gpus;
    int64_t slices;
    int64_t delay_ms;
    int64_t checkpoints_ms;
    bool evictable;
    bool strict_order;
};

static void parse_options(struct options *options, int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "simulate --trace FILE --nodes NODES [FLAGS]",
        .about =
            "Replays a trace of jobs through the scheduler in virtual time, and reports waits,\n"
            "utilisation and each queue's share. For the experiment on packing GPUs, see\n"
            "'muster simulate --pods FILE --help'.",
        .examples =
            "  muster simulate --trace jobs.csv --nodes 80x8 --queues queues.yaml\n"
            "  muster simulate --trace jobs.csv --nodes 80x8 --reservation-delay off -o json\n",
        .flags =
            (const struct flag[]){
                {"trace", "FILE", "CSV with submit, duration, pods and gpus, or the Philly trace",
                 .text = &options->trace},
                {"nodes", "NODES", "Nodes times GPUs, as in 80x8,4x2, or an openb node list",
                 .text = &options->nodes},
                {"queues", "FILE", "The queue file; else queues are created on demand",
                 .text = &options->queues},
                {"queue", "NAME", "Submit every job to this queue", .text = &options->queue},
                {"runtimes", "WHICH",
                 "What jobs declare: trace (its expected_runtime), exact, none",
                 .text = &options->runtimes},
                {"submit-unit", "UNIT",
                 "Of plain submit times: seconds, or days for a spreadsheet's date serials",
                 .text = &options->submit_unit},
                {"reservation-delay", "TIME", "Set reservation.delay on every queue; may be off",
                 .text = &options->delay},
                {"checkpoint-every", "TIME", "Have every job save its work this often",
                 .text = &options->checkpoints},
                {"evictable", NULL, "Make every job evictable backfill",
                 .toggle = &options->evictable},
                {"strict-order", NULL, "A baseline: no job starts before every earlier one has",
                 .toggle = &options->strict_order},
                {"pod-gpus", "N", "Split a job's num_gpus into pods of this many",
                 .number = &options->pod_gpus},
                {"slices", "N", "Time-slice each GPU this many ways; jobs then ask for slices",
                 .number = &options->slices},
                {"plot", "FILE", "Draw each queue's use by day, as SVG", .text = &options->plot},
                {"output", "FORMAT", "table or json", 'o', .text = &options->output},
                {0},
            },
    };

    flags_parse(&usage, argc, argv);
}

static enum submit_unit unit_of(const struct options *options)
{
    if (text_equal(options->submit_unit, "days"))
        return SUBMIT_UNIT_DAYS;
    return text_equal(options->submit_unit, "seconds") ? SUBMIT_UNIT_SECONDS : SUBMIT_UNIT_UNSAID;
}

static bool check_options(struct options *options, struct error *err)
{
    if (!options->trace || !options->nodes)
        return error_set(err, "both --trace and --nodes are needed; see 'muster simulate --help'");
    if (!text_equal(options->output, "table") && !text_equal(options->output, "json"))
        return error_set(err, "--output must be table or json");
    if (!text_equal(options->runtimes, "trace") && !text_equal(options->runtimes, "exact") &&
        !text_equal(options->runtimes, "none"))
        return error_set(err, "--runtimes must be trace, exact or none");
    if (options->submit_unit && unit_of(options) == SUBMIT_UNIT_UNSAID)
        return error_set(err, "--submit-unit must be seconds or days");
    if (options->pod_gpus < 1 || options->pod_gpus > NODE_GPUS_MAX)
        return error_set(err, "--pod-gpus must be from 1 to %d", NODE_GPUS_MAX);
    if (options->slices < 1 || options->slices > OPENB_SLICES_MAX)
        return error_set(err, "--slices must be from 1 to %d", OPENB_SLICES_MAX);
    if (options->checkpoints &&
        !duration_parse(options->checkpoints, &options->checkpoints_ms, err))
        return error_wrap(err, "--checkpoint-every");
    options->delay_ms = TIME_NEVER;
    return !options->delay || text_equal(options->delay, "off") ||
           duration_parse(options->delay, &options->delay_ms, err) ||
           error_wrap(err, "--reservation-delay");
}

static bool add_node_group(struct openb *nodes, char *group)
{
    int64_t count = 0;
    int64_t gpus = 0;

    if (!text_to_int(strsep(&group, "x"), &count) || !text_to_int(group, &gpus) || count < 1 ||
        count > NODES_MAX - (int64_t)nodes->nodes.len || gpus > NODE_GPUS_MAX)
        return false;
    while (count-- > 0) {
        char *name = xasprintf("node-%zu", nodes->nodes.len + 1);

        VEC_PUSH(&nodes->nodes,
                 (struct openb_node){atom_get(name), NULL, NODE_MILLICORES, NODE_MEMORY, gpus});
        free(name);
    }
    return true;
}

static bool read_nodes(struct openb *nodes, const char *text, struct error *err)
{
    if (text[strspn(text, "0123456789x,")])
        return openb_read_nodes(nodes, text, err);

    char *copy = xstrdup(text);
    bool ok = true;

    for (char *rest = copy; ok && rest;)
        ok = add_node_group(nodes, strsep(&rest, ","));
    free(copy);
    return ok || error_set(err,
                           "--nodes: \"%s\" is not nodes times GPUs, as in 80x8, with up to %d "
                           "nodes of up to %d GPUs",
                           text, NODES_MAX, NODE_GPUS_MAX);
}

static void set_reservation_delay(struct queue_spec *spec, int64_t delay)
{
    spec->settings.policy.reservation_delay = delay;
    spec->child_template.policy.reservation_delay = delay;
    VEC_EACH (child, &spec->children)
        set_reservation_delay(*child, delay);
}

/* For a job that names no queue and that no rule places: the leaf named like its namespace, or
 * the only leaf. NULL if there is neither. */
static const char *likely_queue(const struct queue_config *queues, const struct trace_job *job)
{
    char *group = xasprintf("system:serviceaccounts:%s", job->namespace);
    const struct placement_request request = {.namespace = job->namespace,
                                              .submitter = {job->user, (const char *[]){group}, 1}};
    struct placement placement;
    bool is_placed = placement_find(queues, &request, NULL, NULL, &placement);
    const char *leaf = NULL;
    size_t leaves = 0;

    free(group);
    for (const struct queue_spec *spec = queues->root; spec && !is_placed;
         spec = queue_spec_next(spec)) {
        if (spec->is_parent)
            continue;
        if (text_equal(spec->name, job->namespace))
            return spec->path;
        leaf = spec->path;
        leaves++;
    }
    return leaves == 1 ? leaf : NULL;
}

static void apply_options(const struct options *options, struct trace *trace,
                          struct queue_config *queues)
{
    if (options->delay)
        set_reservation_delay(queues->root, options->delay_ms);
    VEC_EACH (job, &trace->jobs) {
        if (options->queue || !job->queue)
            atom_replace(&job->queue, options->queue ? options->queue : likely_queue(queues, job));
        if (!text_equal(options->runtimes, "trace"))
            job->declared = text_equal(options->runtimes, "exact") ? MAX(job->duration, 1) : 0;
        if (options->checkpoints)
            job->checkpoint_every = options->checkpoints_ms;
        job->evictable |= options->evictable;
    }
}

static bool write_plot(const char *path, const struct replay_result *result, struct error *err)
{
    struct buffer svg = {0};

    use_plot(&svg, &result->days);

    bool ok = file_write(path, svg.data, err);

    buffer_clear(&svg);
    return ok;
}

static bool print_replay(const struct options *options, const struct replay_input *input,
                         struct error *err)
{
    struct replay_result result = {0};
    struct buffer text = {0};

    replay_run(input, &result);

    json_object *report = report_create(input, &result);

    if (text_equal(options->output, "json")) {
        puts(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY |
                                                        JSON_C_TO_STRING_SPACED |
                                                        JSON_C_TO_STRING_NOSLASHESCAPE));
    } else {
        report_format(&text, report);
        fputs(text.data, stdout);
    }
    buffer_clear(&text);
    json_free(report);

    bool ok = !options->plot || write_plot(options->plot, &result, err);

    replay_result_clear(&result);
    return ok;
}

static bool simulate(const struct options *options, struct error *err)
{
    struct trace trace = {.unit = unit_of(options), .pod_gpus = options->pod_gpus};
    struct openb nodes = {.slices = options->slices};
    struct queue_config *queues = options->queues
                                      ? queues_read(options->queues, &trace.warnings, err)
                                      : queue_config_create_default();
    bool ok = queues && read_nodes(&nodes, options->nodes, err) &&
              trace_read(&trace, options->trace, err);

    VEC_EACH (warning, &trace.warnings)
        command_warn("%s", *warning);
    if (ok) {
        apply_options(options, &trace, queues);
        ok = print_replay(options,
                          &(struct replay_input){&trace, &nodes, queues, options->strict_order,
                                                 options->plot != NULL},
                          err);
    }
    queue_config_destroy(queues);
    openb_clear(&nodes);
    trace_clear(&trace);
    return ok;
}

int cmd_simulate(int argc, char **argv)
{
    struct options options = {.runtimes = "trace", .output = "table", .pod_gpus = 8, .slices = 1};
    struct error err;

    if (simulate_is_openb(argc, argv))
        return simulate_openb_among(argc, argv, NULL, 0);
    parse_options(&options, argc, argv);
    if (!check_options(&options, &err)) {
        command_fail("%s", err.text);
        return EXIT_USAGE;
    }
    return simulate(&options, &err) ? EXIT_SUCCESS : command_fail("%s", err.text);
}
