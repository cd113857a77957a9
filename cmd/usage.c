/* usage.c - `muster usage`: who has used the GPUs, against guarantees and budgets. */
#include <stdio.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cmd/client/client.h"
#include "cmd/client/table.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"
#include "net/timestamp.h"

struct options {
    const char *by;
    const char *since;
    const char *until;
    const char *queue;
    const char *namespace;
};

static const struct {
    const char *name;
    const char *heading;
} groupings[] = {
    {"queue", "QUEUE"}, {"user", "USER"}, {"namespace", "NAMESPACE"}, {"product", "PRODUCT"}};

static const char *heading_of(const char *by)
{
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++) {
        if (text_equal(by, groupings[i].name))
            return groupings[i].heading;
    }
    return NULL;
}

static double number(json_object *map, const char *key)
{
    return json_object_get_double(json_key(map, key));
}

static void add_hours(struct table *table, const char *heading, double hours)
{
    table_cell(table, heading, "%.*f", hours == 0 || hours >= 100 ? 0 : hours >= 1 ? 1 : 3, hours);
}

static void add_percent(struct table *table, const char *heading, double part, double whole)
{
    if (whole > 0)
        table_cell(table, heading, "%.0f%%", 100 * part / whole);
    else
        table_cell(table, heading, "%s", "");
}

static void print_items(json_object *report, const char *heading)
{
    json_object *items = json_array(report, "items");
    bool has_guarantees = false;
    struct table table = {0};

    JSON_EACH (each, items)
        has_guarantees |= number(each.value, "guaranteedGpuSeconds") > 0;
    JSON_EACH (each, items) {
        double seconds = number(each.value, "gpuSeconds");

        table_cell(&table, heading, "%s", json_text_or_empty(each.value, "name"));
        add_hours(&table, "GPU-HOURS", seconds / 3600);
        add_percent(&table, "SHARE", seconds, number(report, "gpuSeconds"));
        add_hours(&table, "LOST", number(each.value, "lostGpuSeconds") / 3600);
        if (has_guarantees)
            add_percent(&table, "OF-GUARANTEE", seconds,
                        number(each.value, "guaranteedGpuSeconds"));
    }
    table_print(&table);
}

static struct date date_at(json_object *map, const char *key, int64_t offset)
{
    return date_format(MAX(timestamp_parse(json_text(map, key), 0) + offset, 0));
}

static void print_budgets(json_object *budgets)
{
    struct table table = {0};

    JSON_EACH (each, budgets) {
        double hours = number(each.value, "gpuHours");
        double spent = number(each.value, "spentGpuHours");

        table_cell(&table, "BUDGET", "%s", json_text_or_empty(each.value, "queue"));
        table_cell(&table, "GPU-HOURS", "%.10g", hours);
        table_cell(&table, "PER", "%s", json_text_or_empty(each.value, "period"));
        add_hours(&table, "SPENT", spent);
        add_percent(&table, "OF-BUDGET", spent, hours);
        table_cell(&table, "RENEWS", "%s", date_at(each.value, "renewsAt", 0).text);
    }
    if (json_len(budgets) > 0)
        terminal_line("%s", "");
    table_print(&table);
}

static void print_report(json_object *report, const struct options *options)
{
    terminal_line("%.1f GPU-hours from %s to %s (UTC)%s%s", number(report, "gpuSeconds") / 3600,
                  date_at(report, "since", 0).text, date_at(report, "until", -1).text,
                  options->namespace ? ", in the namespace " : "",
                  options->namespace ? options->namespace : "");
    if (json_len(json_array(report, "items")) > 0)
        terminal_line("%s", "");
    print_items(report, heading_of(options->by));
    print_budgets(json_array(report, "budgets"));
}

/* The daemon has escaped the names. */
static void print_csv(void *context, const char *bytes, size_t len)
{
    (void)context;
    (void)fwrite(bytes, 1, len, stdout);
}

static json_object *ask(struct client *client, const struct options *options)
{
    bool as_csv = client->output == OUTPUT_CSV;
    struct buffer path = {0};

    buffer_puts(&path, "/api/v1/usage");
    path_add_query(&path, "by", options->by);
    path_add_query(&path, "since", options->since);
    path_add_query(&path, "until", options->until);
    path_add_query(&path, "queue", options->queue);
    path_add_query(&path, "namespace", options->namespace);
    path_add_query(&path, "format", as_csv ? "csv" : NULL);

    json_object *report =
        client_send(client, &(struct client_request){PEER_DAEMON, path.data,
                                                     .data = as_csv ? print_csv : NULL});

    buffer_clear(&path);
    return report;
}

/* Whoever may not see the whole cluster gets the context's namespace. */
static json_object *ask_within_rights(struct client *client, struct options *options)
{
    json_object *report = ask(client, options);

    if (report || options->namespace || client->exit_status != EXIT_REFUSED)
        return report;
    options->namespace = client->namespace;
    report = ask(client, options);
    if (report)
        command_warn("you may not see every namespace, so this is only %s", options->namespace);
    return report;
}

int cmd_usage(int argc, char **argv)
{
    struct options options = {.by = "queue"};
    const struct flag flags[] = {
        {"by", "NAME", "queue, user, namespace or product", .text = &options.by},
        {"since", "TIME", "A date, a time or an age such as 7d; else 30 days",
         .text = &options.since},
        {"until", "TIME", "Likewise; a date includes that day", .text = &options.until},
        {"queue", "QUEUE", "Only this queue and those below it", .text = &options.queue},
        {"namespace", "NAME", "Only this namespace", 'n', .text = &options.namespace},
        {0},
    };
    const struct usage usage = {
        .synopsis = "usage [FLAGS]",
        .about = "Shows who has used the GPUs over whole days in UTC, against guarantees and\n"
                 "budgets. LOST is the part that evictions wasted.",
        .examples = "  muster usage\n"
                    "  muster usage --by user --queue root.research --since 7d\n"
                    "  muster usage --by namespace --since 2025-01-01 --until 2025-01-31 -o csv\n",
        .flags = flags,
    };
    struct client client = {0};

    client_start(&client, &usage, TAKES_OUTPUT | TAKES_OUTPUT_CSV, argc, argv);
    if (!heading_of(options.by))
        return client_finish(&client,
                             client_fail(&client, EXIT_USAGE,
                                         "--by: \"%s\" is not queue, user, namespace or product",
                                         options.by));

    json_object *report = ask_within_rights(&client, &options);
    bool ok = report != NULL;

    JSON_EACH (warning, json_array(report, "warnings"))
        command_warn("%s", json_text_or_empty(warning.value, ""));
    if (ok && client.output == OUTPUT_JSON)
        terminal_json(report);
    else if (ok && client.output != OUTPUT_CSV)
        print_report(report, &options);
    json_free(report);
    return client_finish(&client, ok);
}
