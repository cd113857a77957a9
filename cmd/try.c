/* try.c - `muster try`: asks whether a job would start now. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/client/lookup.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"
#include "config/yaml.h"

#define NODES_SHOWN 20

static void print_placements(const struct client *client, json_object *placements)
{
    json_object *by_node = json_object_new_object();
    struct table table = {0};
    size_t shown = client->output == OUTPUT_WIDE ? SIZE_MAX : NODES_SHOWN;
    size_t count = 0;

    JSON_EACH (each, placements) {
        const char *node = json_text_or_empty(each.value, "node");
        const char *before = json_key_text(by_node, node);
        char *members =
            xasprintf("%s%s%s-%" PRId64, before ? before : "", before ? ", " : "",
                      json_text_or_empty(each.value, "role"), json_int(each.value, "index", 0));

        json_set_key_text(by_node, node, members);
        free(members);
    }
    JSON_EACH_KEY (each, by_node) {
        if (count++ >= shown)
            continue;
        table_cell(&table, "NODE", "%s", each.key);
        table_cell(&table, "MEMBERS", "%s", json_text_or_empty(each.value, ""));
    }
    if (count > 0)
        terminal_line("%s", "");
    table_print(&table);
    if (count > shown)
        terminal_line("and %zu more nodes, which -o wide lists", count - shown);
    json_free(by_node);
}

static void print_victims(json_object *victims, int64_t hidden)
{
    struct table table = {0};

    JSON_EACH (each, victims) {
        struct short_text members = format_amount(each.value, "members");

        table_cell(&table, "DISPLACED", "%s", job_reference(each.value).text);
        table_cell(&table, "NAMESPACE", "%s", json_text_or_empty(each.value, "namespace"));
        table_cell(&table, "QUEUE", "%s", json_text_or_empty(each.value, "queue"));
        table_cell(&table, "MEMBERS-LOST", "%s", *members.text ? members.text : "all");
    }
    if (json_len(victims) > 0 || hidden)
        terminal_line("%s", "");
    table_print(&table);
    if (hidden)
        terminal_line("It would displace %" PRId64 " job%s that you may not list.", hidden,
                      text_plural(hidden));
}

static const char *verdict_of(json_object *answer)
{
    if (json_text_is(answer, "outlook", "Starts"))
        return "start now";
    if (json_text_is(answer, "outlook", "Preempts"))
        return "preempt others and start";
    return json_text_is(answer, "reason", "Suspended") ? "stay suspended" : "wait";
}

static void print_outlook(const struct client *client, json_object *answer)
{
    const char *verdict = verdict_of(answer);
    const char *queue = json_text(answer, "queue");
    const char *reason = json_text(answer, "reason");

    terminal_line("%s would %s%s%s.", job_reference(answer).text, verdict, queue ? " in " : "",
                  queue ? queue : "");
    if (reason) {
        terminal_line("  Reason:   %s", reason);
        terminal_line("  Why:      %s", json_text_or_empty(answer, "message"));
    }
    terminal_line("  Members:  %s", format_amount(answer, "members").text);
    terminal_line("  GPUs:     %s", format_amount(answer, "gpus").text);
    print_placements(client, json_array(answer, "placements"));
    print_victims(json_array(answer, "victims"), json_int(answer, "hiddenVictims", 0));
}

static json_object *ask(struct client *client, const char *file)
{
    struct buffer manifest = {0};
    struct buffer path = {0};
    json_object *answer = NULL;

    buffer_puts(&path, "/api/v1/what-if");
    path_add_query(&path, "namespace", client->namespace);
    if (!file)
        client_fail(client, EXIT_USAGE, "name a manifest with -f FILE");
    else if (!file_read(file, YAML_BYTES_MAX, &manifest, &client->problem))
        client->exit_status = EXIT_FAILURE;
    else
        answer = client_send(client,
                             &(struct client_request){PEER_DAEMON, path.data, .yaml = &manifest});
    buffer_clear(&manifest);
    buffer_clear(&path);
    return answer;
}

int cmd_try(int argc, char **argv)
{
    const char *file = NULL;
    const struct flag flags[] = {
        {"filename", "FILE", "The job's manifest, or - for standard input", 'f', .text = &file},
        {0},
    };
    const struct usage usage = {
        .synopsis = "try [FLAGS] -f FILE",
        .about = "Asks whether a job would start now, on which nodes and in whose place, or else\n"
                 "why not. It is checked as yours, and nothing is stored. Exits with 3 if the job\n"
                 "would wait, and with 1 if it would be refused.",
        .examples = "  muster try -f job.yaml\n"
                    "  muster try -f job.yaml && kubectl apply -f job.yaml\n",
        .flags = flags,
    };
    struct client client = {0};

    client_start(&client, &usage, TAKES_NAMESPACE | TAKES_OUTPUT, argc, argv);

    json_object *answer = ask(&client, file);
    bool ok = answer != NULL;
    bool waits = json_text_is(answer, "outlook", "Waits");

    JSON_EACH (each, json_array(answer, "warnings"))
        command_warn("%s", json_text_or_empty(each.value, ""));
    if (ok && client.output == OUTPUT_JSON)
        terminal_json(answer);
    else if (ok)
        print_outlook(&client, answer);
    json_free(answer);

    int status = client_finish(&client, ok);

    return status == EXIT_SUCCESS && waits ? EXIT_WOULD_WAIT : status;
}
