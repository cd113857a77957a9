/* pods.c - `muster pods`: lists a job's pods. */
#include <stdio.h>

#include "cmd/client/lookup.h"
#include "cmd/client/members.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

static void add_row(struct table *table, const struct client *client, json_object *member,
                    bool shows_exit)
{
    char *name = member_label(member);

    table_cell(table, "NAME", "%s", json_text_or_empty(member, "pod"));
    table_cell(table, "MEMBER", "%s", name);
    free(name);
    table_cell(table, "STATUS", "%s", member_status(member));
    if (shows_exit)
        table_cell(table, "EXIT", "%s", format_amount(member, "exitCode").text);
    table_cell(table, "RESTARTS", "%s", format_amount(member, "restarts").text);
    table_cell(table, "AGE", "%s",
               format_age(json_text(member, "createdAt"), loop_now(client->loop)).text);
    table_cell(table, "GPUS", "%s", format_amount(member, "gpus").text);
    table_cell(table, "NODE", "%s", json_text_or_empty(member, "node"));
    if (client->output == OUTPUT_WIDE)
        table_cell(table, "MESSAGE", "%s", json_text_or_empty(member, "message"));
}

static bool has_exit_codes(json_object *members)
{
    JSON_EACH (each, members) {
        if (json_at(each.value, "exitCode"))
            return true;
    }
    return false;
}

static bool print_pods(struct client *client, json_object *job)
{
    json_object *members = members_of(client, job);
    bool shows_exit = has_exit_codes(members);
    struct table table = {0};

    if (!members)
        return false;
    lookup_warn_if_stored(client);
    if (client->output == OUTPUT_TABLE || client->output == OUTPUT_WIDE)
        lookup_print_cluster(job);
    if (!client_print_list(client, members, "pods")) {
        JSON_EACH (each, members) {
            if (client->output != OUTPUT_NAME)
                add_row(&table, client, each.value, shows_exit);
            else if (json_text(each.value, "pod"))
                terminal_line("pod/%s", json_text(each.value, "pod"));
        }
    }
    table_print(&table);
    if (json_len(members) == 0 && json_text_is(job, "state", "Waiting"))
        fputs("A job has no pods until it is admitted. 'muster why' says what it waits for.\n",
              stderr);
    json_free(members);
    return true;
}

int cmd_pods(int argc, char **argv)
{
    const char *reference = NULL;
    const struct flag flags[] = {
        {"job", "KIND/NAME", "The job", 'j', .text = &reference},
        {0},
    };
    const struct usage usage = {
        .synopsis = "pods [FLAGS] -j [KIND/]NAME",
        .about = "Lists a job's pods, and the members that have a node but no pod yet. Of a\n"
                 "failed job, the member that failed first leads.",
        .examples = "  muster pods -j tfjob/mnist\n"
                    "  muster pods -j tfjob/mnist -o wide\n",
        .flags = flags,
        .max_args = 1,
    };
    struct client client = {0};
    unsigned takes = TAKES_NAMESPACE | TAKES_OUTPUT | TAKES_OUTPUT_NAME;
    int count = client_start(&client, &usage, takes, argc, argv);

    if ((count == 1) == (reference != NULL))
        return client_finish(&client,
                             client_fail(&client, EXIT_USAGE, "name one job, with -j KIND/NAME"));

    json_object *job = lookup_job(&client, reference ? reference : argv[1]);
    bool ok = job && print_pods(&client, job);

    json_free(job);
    return client_finish(&client, ok);
}
