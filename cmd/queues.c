/* queues.c - `muster queues`: the queue tree, with what each queue uses and may use. */
#include "base/text.h"
#include "cmd/client/client.h"
#include "cmd/client/table.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

#define PHYSICAL_GPU "muster/gpu"

static const struct column {
    const char *heading;
    const char *resource;
} columns[] = {
    {"GPUS", PHYSICAL_GPU},
    {"NVIDIA.COM/GPU", "nvidia.com/gpu"},
    {"CPU", "cpu"},
    {"MEMORY", "memory"},
};

static int64_t depth_at(json_object *queues, size_t index)
{
    return json_int(json_item(queues, index), "depth", -1);
}

/* Whether another queue at `depth` follows the one at `index` under the same parent. */
static bool continues(json_object *queues, size_t index, int64_t depth)
{
    while (depth_at(queues, ++index) > depth)
        continue;
    return depth_at(queues, index) == depth;
}

static void add_branch(struct table *table, json_object *queues, size_t index)
{
    json_object *queue = json_item(queues, index);
    int64_t own = depth_at(queues, index);
    struct buffer lines = {0};

    for (int64_t depth = depth_at(queues, 0) + 1; depth <= own; depth++) {
        if (continues(queues, index, depth))
            buffer_puts(&lines, depth == own ? "├─ " : "│  ");
        else
            buffer_puts(&lines, depth == own ? "└─ " : "   ");
    }
    table_cell(table, "QUEUE", "%s%s", buffer_text(&lines),
               json_text_or_empty(queue, index == 0 ? "path" : "name"));
    buffer_clear(&lines);
}

static bool has_quota(json_object *queue, const char *resource)
{
    return json_key(json_map(queue, "max"), resource) ||
           json_key(json_map(queue, "guaranteed"), resource);
}

static const char *or_else(const char *text, const char *other)
{
    return *text ? text : other;
}

static void add_usage(struct table *table, const struct column *column, json_object *queue)
{
    struct short_text used = format_amount(json_map(queue, "used"), column->resource);
    struct short_text guaranteed = format_amount(json_map(queue, "guaranteed"), column->resource);
    struct short_text max = format_amount(json_map(queue, "max"), column->resource);

    if (has_quota(queue, column->resource))
        table_cell(table, column->heading, "%s/%s/%s", or_else(used.text, "0"),
                   or_else(guaranteed.text, "-"), or_else(max.text, "-"));
    else
        table_cell(table, column->heading, "%s", or_else(used.text, "0"));
}

static bool is_over_budget(json_object *budget)
{
    return budget && json_object_get_double(json_key(budget, "spentGpuHours")) >=
                         json_object_get_double(json_key(budget, "gpuHours"));
}

static const char *state_of(json_object *queue)
{
    if (json_text_is(queue, "origin", "draining"))
        return "Draining";
    if (json_flag(queue, "held", false))
        return "Held";
    if (is_over_budget(json_map(queue, "budget")))
        return "OverBudget";
    return json_flag(queue, "overMax", false) ? "OverMax" : "Open";
}

/* Advertised units matter only where a quota is written in them. */
static bool is_shown(const struct client *client, const struct column *column, json_object *queues)
{
    bool shown = client->output == OUTPUT_WIDE || !text_starts_with(column->resource, "nvidia");

    JSON_EACH (each, queues)
        shown = shown || has_quota(each.value, column->resource);
    return shown;
}

/* Only a queue with waiting jobs has a use for them. */
static json_object *caps_of(json_object *queue)
{
    return json_int(queue, "waitingJobs", 0) > 0 ? json_array(queue, "caps") : NULL;
}

static void print_cap(json_object *queue, json_object *cap)
{
    const char *resource = json_text_or_empty(cap, "resource");
    json_object *amounts[] = {json_object_new_object(), json_object_new_object()};

    /* An amount is written by the name of its key. */
    json_set_key(amounts[0], resource, json_hold(json_key(cap, "used")));
    json_set_key(amounts[1], resource, json_hold(json_key(cap, "max")));
    terminal_line("%s is capped by %s, which uses %s of its %s %s.",
                  json_text_or_empty(queue, "path"), json_text_or_empty(cap, "queue"),
                  format_amount(amounts[0], resource).text,
                  format_amount(amounts[1], resource).text,
                  text_equal(resource, PHYSICAL_GPU) ? "GPUs" : resource);
    json_free(amounts[0]);
    json_free(amounts[1]);
}

static void print_caps(json_object *queues)
{
    JSON_EACH (each, queues) {
        JSON_EACH (cap, caps_of(each.value))
            print_cap(each.value, cap.value);
    }
}

static void print_tree(const struct client *client, json_object *queues)
{
    struct table table = {0};
    bool shown[ARRAY_LEN(columns)];

    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        shown[i] = is_shown(client, &columns[i], queues);
    JSON_EACH (each, queues) {
        add_branch(&table, queues, each.index);
        for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
            if (shown[i])
                add_usage(&table, &columns[i], each.value);
        }
        table_cell(&table, "RUNNING", "%s", format_amount(each.value, "runningJobs").text);
        table_cell(&table, "WAITING", "%s", format_amount(each.value, "waitingJobs").text);
        table_cell(&table, "WAITING-GPUS", "%s",
                   or_else(format_amount(json_map(each.value, "waiting"), PHYSICAL_GPU).text, "0"));
        if (client->output == OUTPUT_WIDE) {
            table_cell(&table, "MAX-JOBS", "%s", format_amount(each.value, "maxJobs").text);
            table_cell(&table, "WEIGHT", "%s", format_amount(each.value, "weight").text);
            table_cell(&table, "RECENT-GPUS", "%s", format_amount(each.value, "recentGpus").text);
            table_cell(&table, "TURN", "%s",
                       format_amount(json_map(each.value, "standing"), "place").text);
        }
        table_cell(&table, "STATE", "%s", state_of(each.value));
    }
    table_print(&table);
    terminal_line("%s", "");
    print_caps(queues);
    terminal_line("Three numbers are used/guaranteed/maximum. GPUS and WAITING-GPUS count physical "
                  "devices.");
}

int cmd_queues(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "queues [FLAGS] [QUEUE]",
        .about = "Shows the queue tree, or the part under QUEUE, with what each queue uses, is\n"
                 "guaranteed and may use at most.",
        .examples = "  muster queues\n"
                    "  muster queues root.research -o wide\n",
        .max_args = 1,
    };
    struct client client = {0};
    int count = client_start(&client, &usage, TAKES_OUTPUT | TAKES_OUTPUT_NAME, argc, argv);
    struct buffer path = {0};

    buffer_puts(&path, "/api/v1/queues");
    path_add_query(&path, "under", count > 0 ? argv[1] : NULL);

    json_object *queues =
        client_list(&client, &(struct client_request){.peer = PEER_DAEMON, .path = path.data});
    bool ok = queues != NULL;

    if (ok && count > 0 && json_len(queues) == 0) {
        ok = client_fail(&client, EXIT_NOT_FOUND, "there is no queue %s", argv[1]);
    } else if (ok && client.output == OUTPUT_NAME) {
        JSON_EACH (each, queues)
            terminal_line("%s", json_text_or_empty(each.value, "path"));
    } else if (ok && !client_print_list(&client, queues, "queues")) {
        print_tree(&client, queues);
    }
    json_free(queues);
    buffer_clear(&path);
    return client_finish(&client, ok);
}
