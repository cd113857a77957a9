/* node_agent.c - `muster node-agent`: publishes a machine's GPU layout on its Node. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "cmd/machine.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "net/http_client.h"
#include "net/loop.h"

#define KUBELET_CONFIG "/var/lib/kubelet/config.yaml"
#define RETRY_MS (5 * SECOND_MS)

struct agent {
    const char *node;
    const char *kubeconfig;
    const char *xml;
    const char *kubelet_config;
    const char *policy;
    const char *scope;
    int64_t interval;
    bool print;
    bool once;

    struct layout layout;
    struct loop *loop;
    struct kube_client *client;
    struct timer timer;
    struct error said; /* the last log line, so that it is not repeated */
    int status;
};

static void parse_flags(struct agent *agent, int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "node-agent [FLAGS]",
        .about =
            "Reads how this machine's NVIDIA GPUs lie (by NUMA node, PCIe root port and NVLink)\n"
            "and the kubelet's topology policy, and keeps them in the Node's "
            "annotation\n" LAYOUT_ANNOTATION ".",
        .examples = "  muster node-agent --print\n"
                    "  muster node-agent --node gpu-7 --xml gpu-7.xml --once\n",
        .flags =
            (const struct flag[]){
                {"node", "NAME", "The Node to annotate; else NODE_NAME", .text = &agent->node},
                {"kubeconfig", "FILE", "Else KUBECONFIG, or the pod's service account",
                 .text = &agent->kubeconfig},
                {"xml", "FILE", "Read this hwloc topology, not the machine", .text = &agent->xml},
                {"kubelet-config", "FILE", "Without --xml, " KUBELET_CONFIG " if it exists",
                 .text = &agent->kubelet_config},
                {"policy", "NAME", "The kubelet's topology policy, if it is set by a flag",
                 .text = &agent->policy},
                {"scope", "NAME", "That policy's scope: container or pod", .text = &agent->scope},
                {"interval", "TIME", "How often to read and publish again",
                 .duration_ms = &agent->interval},
                {"once", NULL, "Publish once and exit", .toggle = &agent->once},
                {"print", NULL, "Show the layout and exit; needs no cluster",
                 .toggle = &agent->print},
                {0},
            },
    };

    flags_parse(&usage, argc, argv);
}

static bool read_layout(const struct agent *agent, struct layout *layout, struct error *err)
{
    const char *config = agent->kubelet_config;

    *layout = (struct layout){0};
    if (!config && !agent->xml && access(KUBELET_CONFIG, R_OK) == 0)
        config = KUBELET_CONFIG;
    if (config && !machine_read_kubelet(config, layout, err))
        return false;
    if (agent->policy && !numa_policy_parse(agent->policy, &layout->policy, err))
        return error_wrap(err, "--policy");
    if (agent->scope && !numa_scope_parse(agent->scope, &layout->pod_scope, err))
        return error_wrap(err, "--scope");
    return machine_read(agent->xml, layout, err);
}

static void print_groups(const char *title, const struct gpu_groups *groups)
{
    printf("%-22s%s", title, groups->len ? "" : "none found");
    for (size_t i = 0; i < groups->len; i++)
        printf("%s%d", i ? " + " : "", groups->sizes[i]);
    putchar('\n');
}

static void print_layout(const struct layout *layout)
{
    struct buffer text = {0};

    if (!layout_gpus(layout)) {
        puts("No NVIDIA GPU was found, so there is nothing to publish.");
        return;
    }
    layout_format(&text, layout);
    print_groups("GPUs by NUMA node:", &layout->numa);
    print_groups("By PCIe root port:", &layout->pcie);
    print_groups("Joined by NVLink:", &layout->nvlink);
    printf("%-22s%s\n%-22s%s\n", "Topology policy:", numa_policy_name(layout->policy),
           LAYOUT_ANNOTATION ":", text.data);
    buffer_clear(&text);
}

static void say_once(struct agent *agent, enum log_level level, const struct error *line)
{
    if (!text_equal(agent->said.text, line->text))
        log_write(level, "%s", line->text);
    agent->said = *line;
}

static void on_published(void *context, struct kube_reply *reply)
{
    struct agent *agent = context;
    struct buffer text = {0};
    struct error line;

    layout_format(&text, &agent->layout);
    if (!reply->ok)
        error_set(&line, "cannot annotate node %s: %s", agent->node, reply->message);
    else if (layout_gpus(&agent->layout))
        error_set(&line, "node %s has the topology %s", agent->node, text.data);
    else
        error_set(&line, "node %s has no NVIDIA GPU", agent->node);
    buffer_clear(&text);
    say_once(agent, reply->ok ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, &line);
    if (agent->once) {
        agent->status = reply->ok ? EXIT_SUCCESS : EXIT_FAILURE;
        loop_stop(agent->loop);
    } else {
        timer_after(&agent->timer, reply->ok ? agent->interval : MIN(agent->interval, RETRY_MS));
    }
}

/* A patch that changes nothing is not stored, so repeating it costs the cluster little. */
static void publish(struct agent *agent)
{
    struct kube_request request = {.method = KUBE_MERGE_PATCH,
                                   .body = json_object_new_object(),
                                   .once = true,
                                   .done = on_published,
                                   .context = agent};
    char *name = http_escape(agent->node);
    struct buffer text = {0};

    layout_format(&text, &agent->layout);
    json_set_key_text(json_ensure_map(request.body, "metadata.annotations"), LAYOUT_ANNOTATION,
                      layout_gpus(&agent->layout) ? text.data : NULL);
    kube_send(agent->client, &request, "/api/v1/nodes/%s", name);
    buffer_clear(&text);
    free(name);
}

static void on_interval(void *context)
{
    struct agent *agent = context;
    struct layout layout;
    struct error err;

    if (read_layout(agent, &layout, &err)) {
        agent->layout = layout;
        publish(agent);
    } else {
        say_once(agent, LOG_LEVEL_WARN, &err);
        timer_after(&agent->timer, agent->interval);
    }
}

static void on_stop(void *loop)
{
    loop_stop(loop);
}

static int run_agent(struct agent *agent, struct credentials *credentials)
{
    agent->loop = loop_create();
    agent->client = kube_client_create(agent->loop, credentials);
    agent->status = agent->once ? EXIT_FAILURE : EXIT_SUCCESS;
    timer_init(&agent->timer, agent->loop, on_interval, agent);
    loop_on_signal(agent->loop, SIGTERM, on_stop, agent->loop);
    loop_on_signal(agent->loop, SIGINT, on_stop, agent->loop);
    publish(agent);
    loop_run(agent->loop);
    timer_stop(&agent->timer);
    kube_client_destroy(agent->client);
    loop_destroy(agent->loop);
    return agent->status;
}

int cmd_node_agent(int argc, char **argv)
{
    struct agent agent = {.interval = 10 * MINUTE_MS};
    struct error err;

    parse_flags(&agent, argc, argv);
    if (!agent.node)
        agent.node = getenv("NODE_NAME");
    if (!agent.print && text_is_empty(agent.node))
        return command_fail("name the node with --node or NODE_NAME, or use --print");
    if (agent.interval < SECOND_MS)
        return command_fail("--interval must be at least 1s");
    if (!read_layout(&agent, &agent.layout, &err))
        return command_fail("%s", err.text);
    if (agent.print) {
        print_layout(&agent.layout);
        return EXIT_SUCCESS;
    }

    struct credentials *credentials = credentials_load(agent.kubeconfig, NULL, &err);

    return credentials ? run_agent(&agent, credentials) : command_fail("%s", err.text);
}
