/* nodes.c - `muster nodes`: lists nodes, with their GPUs and who has them. */
#include <inttypes.h>

#include "cmd/client/client.h"
#include "cmd/client/table.h"
#include "cmd/client/terminal.h"
#include "cmd/commands.h"

static void add_resource(struct table *table, const char *heading, json_object *node,
                         const char *resource)
{
    struct short_text used = format_amount(json_map(node, "used"), resource);
    struct short_text room = format_amount(json_map(node, "allocatable"), resource);

    table_cell(table, heading, "%s/%s", *used.text ? used.text : "0", *room.text ? room.text : "0");
}

static void add_pools(struct table *table, json_object *node)
{
    struct buffer slices = {0};
    struct buffer products = {0};
    struct buffer queues = {0};

    JSON_EACH (pool, json_array(node, "pools")) {
        const char *product = json_text(pool.value, "product");

        /* Or an accelerator without labels would pass for a GPU. */
        if (!product && json_text(pool.value, "unit"))
            product = json_text(pool.value, "resource");
        if (json_int(pool.value, "slicesPerDevice", 1) > 1 || json_flag(pool.value, "mig", false))
            buffer_printf(&slices, "%s%" PRId64 "/%" PRId64, slices.len ? "," : "",
                          json_int(pool.value, "used", 0), json_int(pool.value, "units", 0));
        if (product)
            buffer_printf(&products, "%s%s", products.len ? "," : "", product);
        JSON_EACH (share, json_array(pool.value, "shares")) {
            const char *queue = json_text(share.value, "queue");

            buffer_printf(&queues, "%s%s=%" PRId64, queues.len ? "," : "", queue ? queue : "<none>",
                          json_int(share.value, "units", 0));
        }
    }
    table_cell(table, "SLICES", "%s", buffer_text(&slices));
    table_cell(table, "PRODUCT", "%s", buffer_text(&products));
    table_cell(table, "QUEUES", "%s", buffer_text(&queues));
    buffer_clear(&slices);
    buffer_clear(&products);
    buffer_clear(&queues);
}

static void add_row(struct table *table, const struct client *client, json_object *node)
{
    table_cell(table, "NAME", "%s", json_text_or_empty(node, "name"));
    table_cell(table, "STATE", "%s", json_text_or_empty(node, "state"));
    add_resource(table, "CPU", node, "cpu");
    add_resource(table, "MEMORY", node, "memory");
    if (json_len(json_array(node, "pools")) > 0)
        table_cell(table, "GPUS", "%s/%s", format_amount(node, "usedGpus").text,
                   format_amount(node, "gpus").text);
    else
        table_cell(table, "GPUS", "%s", "");
    add_pools(table, node);
    if (client->output == OUTPUT_WIDE) {
        add_resource(table, "PODS", node, "pods");
        table_cell(table, "WARNING", "%s", json_text_or_empty(node, "warning"));
    }
}

static void print_nodes(const struct client *client, json_object *nodes)
{
    struct table table = {0};

    JSON_EACH (each, nodes) {
        if (client->output == OUTPUT_NAME)
            terminal_line("node/%s", json_text_or_empty(each.value, "name"));
        else
            add_row(&table, client, each.value);
    }
    table_print(&table);
}

int cmd_nodes(int argc, char **argv)
{
    const char *queue = NULL;
    const char *gpus = NULL;
    const struct flag flags[] = {
        {"queue", "PATH", "Only nodes on which this queue has room", 'q', .text = &queue},
        {"gpus", "WHICH", "Only nodes with GPUs that are: any, free, used or none", .text = &gpus},
        {0},
    };
    const struct usage usage = {
        .synopsis = "nodes [FLAGS] [TEXT]",
        .about = "Lists nodes, as used/allocatable. QUEUES says how many GPUs each queue has, or\n"
                 "how many slices on a sliced node. TEXT must occur in the name or the product.",
        .examples = "  muster nodes\n"
                    "  muster nodes A100 --gpus free\n",
        .flags = flags,
        .max_args = 1,
    };
    struct client client = {0};
    int count = client_start(&client, &usage, TAKES_OUTPUT | TAKES_OUTPUT_NAME, argc, argv);
    struct buffer path = {0};

    buffer_puts(&path, "/api/v1/nodes");
    path_add_query(&path, "search", count > 0 ? argv[1] : NULL);
    path_add_query(&path, "queue", queue);
    path_add_query(&path, "gpus", gpus);

    json_object *nodes =
        client_list(&client, &(struct client_request){.peer = PEER_DAEMON, .path = path.data});
    bool ok = nodes != NULL;

    if (ok && !client_print_list(&client, nodes, "nodes"))
        print_nodes(&client, nodes);
    json_free(nodes);
    buffer_clear(&path);
    return client_finish(&client, ok);
}
