/* jobs.c - `muster jobs`: lists jobs. */
#include <strings.h>

#include "api/tally.h"
#include "cmd/client/lookup.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

/* Spells a list of states as the API does. */
static bool read_states(struct client *client, const char *text, struct buffer *out)
{
    while (text && *text) {
        size_t len = strcspn(text, ",");
        size_t i = 0;

        while (i < STATE_COUNT &&
               (strncasecmp(text, job_state_names[i], len) != 0 || job_state_names[i][len]))
            i++;
        if (i == STATE_COUNT)
            return client_fail(client, EXIT_USAGE,
                               "--state: \"%.*s\" is not waiting, launching, running, suspended, "
                               "succeeded or failed",
                               (int)len, text);
        buffer_printf(out, "%s%s", out->len ? "," : "", job_state_names[i]);
        text += len + (text[len] == ',');
    }
    return true;
}

static void add_row(struct table *table, const struct client *client, json_object *job,
                    bool of_fleet)
{
    json_object *members = json_map(job, "members");

    if (!client->namespace)
        table_cell(table, "NAMESPACE", "%s", json_text_or_empty(job, "namespace"));
    table_cell(table, "NAME", "%s", job_reference(job).text);
    if (of_fleet)
        table_cell(table, "CLUSTER", "%s", json_text_or_empty(job, "cluster"));
    table_cell(table, "QUEUE", "%s", json_text_or_empty(job, "queue"));
    table_cell(table, "STATE", "%s", json_text_or_empty(job, "state"));
    table_cell(table, "PODS", "%s/%s", format_amount(members, "bound").text,
               format_amount(members, "total").text);
    table_cell(table, "GPUS", "%s", format_amount(job, "gpus").text);
    table_cell(table, "PLACE", "%s", format_amount(job, "place").text);
    table_cell(table, "AGE", "%s",
               format_age(json_text(job, "createdAt"), loop_now(client->loop)).text);
    if (client->output == OUTPUT_WIDE) {
        table_cell(table, "PRIORITY", "%s", format_amount(job, "priority").text);
        table_cell(table, "USER", "%s", json_text_or_empty(job, "user"));
        table_cell(table, "APPLICATION", "%s", json_text_or_empty(job, "applicationId"));
    }
    table_cell(table, "REASON", "%s",
               json_text_is(job, "state", "Succeeded") ? "" : json_text_or_empty(job, "reason"));
}

static bool print_jobs(struct client *client, const struct job_filter *filter)
{
    json_object *jobs = lookup_jobs(client, filter);
    struct table table = {0};
    bool of_fleet = false;

    JSON_EACH (each, jobs)
        of_fleet |= json_text(each.value, "cluster") != NULL;
    if (!jobs)
        return false;
    lookup_warn_if_stored(client);
    if (!client_print_list(client, jobs, client->namespace ? "jobs in this namespace" : "jobs")) {
        JSON_EACH (each, jobs) {
            if (client->output == OUTPUT_NAME)
                terminal_line("%s", job_reference(each.value).text);
            else
                add_row(&table, client, each.value, of_fleet);
        }
    }
    table_print(&table);
    json_free(jobs);
    return true;
}

int cmd_jobs(int argc, char **argv)
{
    struct job_filter filter = {0};
    const char *wanted = NULL;
    const struct flag flags[] = {
        {"queue", "PATH", "Only in this queue and those below it", 'q', .text = &filter.queue},
        {"state", "STATES", "Only in these states, joined by commas", .text = &wanted},
        {0},
    };
    const struct usage usage = {
        .synopsis = "jobs [FLAGS] [WORDS]",
        .about = "Lists jobs of every kind: running ones, then waiting ones in order, then the\n"
                 "rest. WORDS must occur in the name, namespace, kind, queue or applicationId.",
        .examples = "  muster jobs\n"
                    "  muster jobs -A --state waiting -q root.research\n"
                    "  muster jobs resnet -o json\n",
        .flags = flags,
        .max_args = -1,
    };
    unsigned takes = TAKES_NAMESPACE | TAKES_ALL_NAMESPACES | TAKES_OUTPUT | TAKES_OUTPUT_NAME;
    struct client client = {0};
    int count = client_start(&client, &usage, takes, argc, argv);
    struct buffer spelt = {0};
    struct buffer words = {0};
    bool ok = read_states(&client, wanted, &spelt);

    for (int i = 1; i <= count; i++)
        buffer_printf(&words, "%s%s", i > 1 ? " " : "", argv[i]);
    filter.states = spelt.data;
    filter.search = words.data;
    ok = ok && print_jobs(&client, &filter);
    buffer_clear(&spelt);
    buffer_clear(&words);
    return client_finish(&client, ok);
}
