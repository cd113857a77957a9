/* commands.h - the subcommands. Each gets its own name as argv[0] and returns the exit status. */
#ifndef MUSTER_CMD_COMMANDS_H
#define MUSTER_CMD_COMMANDS_H

#include <stddef.h>

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
};

/* Prints what could stand for the last of `words`, which are those typed after "muster". */
int complete_words(const struct command *commands, size_t count, int word_count, char **words);

int cmd_cancel(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_completion(int argc, char **argv);
int cmd_fleet(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_hold(int argc, char **argv);
int cmd_import(int argc, char **argv);
int cmd_jobs(int argc, char **argv);
int cmd_keygen(int argc, char **argv);
int cmd_logs(int argc, char **argv);
int cmd_node_agent(int argc, char **argv);
int cmd_nodes(int argc, char **argv);
int cmd_pods(int argc, char **argv);
int cmd_queues(int argc, char **argv);
int cmd_release(int argc, char **argv);
int cmd_sandbox(int argc, char **argv);
int cmd_serve(int argc, char **argv);
int cmd_simulate(int argc, char **argv);
int cmd_submit(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_try(int argc, char **argv);
int cmd_usage(int argc, char **argv);
int cmd_version(int argc, char **argv);
int cmd_why(int argc, char **argv);

#endif
