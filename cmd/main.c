/* main.c - finds the subcommand and runs it. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/flags.h"

/* jemalloc reads this. It is then quick with blocks of up to 128 KiB, of which libcurl takes two
 * for each request. */
const char *malloc_conf = "lg_tcache_max:17";

static const struct command commands[] = {
    {"submit", cmd_submit, "Run a command as a job"},
    {"queues", cmd_queues, "Show the queue tree, and who is using the GPUs"},
    {"jobs", cmd_jobs, "List jobs"},
    {"nodes", cmd_nodes, "List nodes, with their GPUs and who has them"},
    {"usage", cmd_usage, "Show who has used the GPUs, between two dates"},
    {"why", cmd_why, "Say why a job is not running"},
    {"try", cmd_try, "Ask whether a job would start now, without submitting it"},
    {"pods", cmd_pods, "List a job's pods"},
    {"logs", cmd_logs, "Print the log of one of a job's pods"},
    {"cancel", cmd_cancel, "Stop jobs, and delete them"},
    {"hold", cmd_hold, "Keep jobs from running until they are released"},
    {"release", cmd_release, "Let jobs that are on hold run again"},
    {"top", cmd_top, "Put jobs ahead of your other waiting jobs"},
    {"serve", cmd_serve, "Run the scheduler"},
    {"fleet", cmd_fleet, "Run a hub that sends jobs to several clusters"},
    {"doctor", cmd_doctor, "Check an installation"},
    {"check", cmd_check, "Validate a queue file"},
    {"import", cmd_import, "Turn Kueue's queues into a queue file"},
    {"node-agent", cmd_node_agent, "Publish how a machine's GPUs are connected"},
    {"keygen", cmd_keygen, "Make keys for kube-scheduler and the extender"},
    {"sandbox", cmd_sandbox, "Start or stop a local cluster"},
    {"simulate", cmd_simulate, "Try the scheduler on a trace, without a cluster"},
    {"completion", cmd_completion, "Print a shell's completion script"},
    {"version", cmd_version, "Print the version"},
};

static void print_commands(FILE *out)
{
    fputs("muster starts a distributed training job whole or not at all.\n\n"
          "Usage: muster COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        fprintf(out, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nRun 'muster COMMAND --help' for a command's flags.\n", out);
}

static int run_command(int argc, char **argv)
{
    /* As with kubectl, flags may come first: muster -n team jobs. */
    int at = flags_first_argument(argc, argv);

    if (at < argc) {
        char *name = argv[at];

        memmove(argv + 1, argv, (size_t)at * sizeof(*argv));
        argv[0] = name;
    }
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (text_equal(argv[0], commands[i].name))
            return commands[i].run(argc, argv);
    }
    command_fail("unknown command \"%s\"; 'muster --help' lists the commands", argv[0]);
    return EXIT_USAGE;
}

/* ACK One's plugin has "get pod -j JOB" where muster has "pods -j JOB". */
static int run_as_amc(int argc, char **argv)
{
    int verb = flags_first_argument(argc, argv);

    if (verb < argc && text_equal(argv[verb], "logs"))
        return run_command(argc, argv);
    if (verb < argc && text_equal(argv[verb], "get")) {
        memmove(argv + verb, argv + verb + 1, (size_t)(argc-- - verb) * sizeof(*argv));

        int noun = flags_first_argument(argc, argv);
        const char *kind = noun < argc ? argv[noun] : "";

        if (text_equal(kind, "pod") || text_equal(kind, "pods") || text_equal(kind, "po")) {
            argv[noun] = "pods";
            return run_command(argc, argv);
        }
    }
    fputs("Usage: kubectl amc get pod -j KIND/NAME [-n NAMESPACE]\n"
          "       kubectl amc logs POD -j KIND/NAME [-n NAMESPACE]\n",
          stderr);
    return verb == argc && argc > 0 && text_equal(argv[0], "--help") ? EXIT_SUCCESS : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc > 0 && text_ends_with(argv[0], "kubectl_complete-muster"))
        return complete_words(commands, ARRAY_LEN(commands), argc - 1, argv + 1);
    if (argc > 0 && text_ends_with(argv[0], "kubectl-amc"))
        return run_as_amc(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "__complete"))
        return complete_words(commands, ARRAY_LEN(commands), argc - 2, argv + 2);
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--version"))
        return cmd_version(1, argv + 1);
    if (text_equal(argv[1], "help") && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (text_equal(argv[1], "help") || text_equal(argv[1], "--help") || text_equal(argv[1], "-h")) {
        print_commands(stdout);
        return EXIT_SUCCESS;
    }
    return run_command(argc - 1, argv + 1);
}
