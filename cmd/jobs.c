/* jobs.c - `muster jobs`: lists jobs. */
#include <stdio.h>
#include <unistd.h>

#include "cmd/client/lookup.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

#define CLEAR_SCREEN "\x1b[H\x1b[J"
#define LIVE_PAUSE_MS SECOND_MS
#define STORED_PAUSE_MS (3 * SECOND_MS) /* that takes a request for each kind */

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

static void print_jobs(struct client *client, json_object *jobs)
{
    struct table table = {0};
    bool of_fleet = false;

    JSON_EACH (each, jobs)
        of_fleet |= json_text(each.value, "cluster") != NULL;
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
}

/* Of all that the table shows but ages. */
static uint64_t fingerprint_of(json_object *jobs)
{
    static const char *const shown[] = {"uid",   "name",          "cluster",       "queue",
                                        "state", "members.bound", "members.total", "gpus",
                                        "place", "priority",      "reason"};
    uint64_t fingerprint = json_len(jobs);

    JSON_EACH (each, jobs) {
        for (size_t i = 0; i < ARRAY_LEN(shown); i++)
            fingerprint = json_fingerprint(fingerprint, json_at(each.value, shown[i]));
    }
    return fingerprint;
}

/* Goes on through an outage, and so returns only on another failure. A terminal is redrawn, and
 * anything else gets the list again after each change. */
static bool watch_jobs(struct client *client, const struct job_filter *filter, uint64_t shown)
{
    bool redraws = isatty(STDOUT_FILENO) && client->output <= OUTPUT_WIDE;
    bool is_cut_off = false;

    for (;;) {
        terminal_flush();
        client_pause(client, client->not_live.text[0] ? STORED_PAUSE_MS : LIVE_PAUSE_MS);

        json_object *jobs = lookup_jobs(client, filter);

        if (!jobs && client->exit_status != EXIT_UNREACHABLE)
            return false;
        if (!jobs && !is_cut_off)
            command_warn("%s; trying again", client->problem.text);
        if (jobs && (redraws || is_cut_off || fingerprint_of(jobs) != shown)) {
            fputs(redraws ? CLEAR_SCREEN : "\n", stdout);
            terminal_flush();
            print_jobs(client, jobs);
            shown = fingerprint_of(jobs);
        }
        is_cut_off = !jobs;
        json_free(jobs);
    }
}

static bool list_jobs(struct client *client, const struct job_filter *filter, bool watches)
{
    json_object *jobs = lookup_jobs(client, filter);
    uint64_t shown = fingerprint_of(jobs);

    if (!jobs)
        return false;
    print_jobs(client, jobs);
    json_free(jobs);
    return !watches || watch_jobs(client, filter, shown);
}

int cmd_jobs(int argc, char **argv)
{
    struct job_filter filter = {0};
    const char *wanted = NULL;
    bool is_mine = false;
    bool watches = false;
    const struct flag flags[] = {
        {"queue", "PATH", "Only in this queue and those below it", 'q', .text = &filter.queue},
        {"state", "STATES", "Only in these states, joined by commas", .text = &wanted},
        {"user", "NAME", "Only those that this user submitted", 'u', .text = &filter.user},
        {"me", NULL, "Only your own", .toggle = &is_mine},
        {"watch", NULL, "Go on, and show each change", 'w', .toggle = &watches},
        {0},
    };
    const struct usage usage = {
        .synopsis = "jobs [FLAGS] [WORDS]",
        .about = "Lists jobs of every kind: running ones, then waiting ones in order, then the\n"
                 "rest. WORDS must occur in the name, namespace, kind, queue or applicationId.",
        .examples = "  muster jobs\n"
                    "  muster jobs --me --watch\n"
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
    char *me = is_mine && !filter.user ? client_user(&client) : NULL;
    bool ok = (!is_mine || !filter.user ||
               client_fail(&client, EXIT_USAGE, "give --me or --user, not both")) &&
              (!is_mine || me) && lookup_read_states(&client, wanted, &spelt);

    for (int i = 1; i <= count; i++)
        buffer_printf(&words, "%s%s", i > 1 ? " " : "", argv[i]);
    filter.states = spelt.data;
    filter.search = words.data;
    filter.user = me ? me : filter.user;
    ok = ok && list_jobs(&client, &filter, watches);
    free(me);
    buffer_clear(&spelt);
    buffer_clear(&words);
    return client_finish(&client, ok);
}
