/* client.c - the common flags, and which cluster they mean. */
#include "cmd/client/client.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/client/terminal.h"
#include "config/yaml.h"
#include "net/http_client.h"

#define SANDBOX_KUBECONFIG ".sandbox/kubeconfig"

struct flag_list {
    struct flag *items;
    size_t len;
    size_t cap;
};

static void add_connection_flags(struct flag_list *flags, struct client *client)
{
    const struct flag common[] = {
        {"kubeconfig", "FILE", "Else KUBECONFIG, ~/.kube/config or " SANDBOX_KUBECONFIG,
         .text = &client->kubeconfig},
        {"context", "NAME", "The kubeconfig's context to use", .text = &client->context},
        {"server", "URL", "muster's address, in place of the service proxy; or MUSTER_SERVER",
         .text = &client->server},
        {"certificate-authority", "FILE", "Whom to trust for an https --server",
         .text = &client->authority_file},
        {"service", "NAMESPACE/NAME:PORT", "muster's Service; or MUSTER_SERVICE",
         .text = &client->service},
        {"token", "TOKEN", "A Kubernetes bearer token; or MUSTER_TOKEN", .text = &client->token},
        {"request-timeout", "DURATION", "How long to wait for a reply",
         .duration_ms = &client->timeout_ms},
    };

    for (size_t i = 0; i < ARRAY_LEN(common); i++)
        VEC_PUSH(flags, common[i]);
}

static const char *formats(unsigned takes)
{
    if (takes & TAKES_OUTPUT_CSV)
        return "json or csv";
    return takes & TAKES_OUTPUT_NAME ? "json, wide or name" : "json or wide";
}

static enum output read_output(const char *text, unsigned takes)
{
    if (!text)
        return OUTPUT_TABLE;
    if (text_equal(text, "wide"))
        return OUTPUT_WIDE;
    if (text_equal(text, "json"))
        return OUTPUT_JSON;
    if (text_equal(text, "name") && takes & TAKES_OUTPUT_NAME)
        return OUTPUT_NAME;
    if (text_equal(text, "csv") && takes & TAKES_OUTPUT_CSV)
        return OUTPUT_CSV;
    command_fail("--output: \"%s\" is not %s", text, formats(takes));
    exit(EXIT_USAGE);
}

static const char *flag_or_variable(const char *flag, const char *variable)
{
    const char *value = flag ? flag : getenv(variable);

    return text_is_empty(value) ? NULL : value;
}

static const char *connection_mistake(const struct client *client)
{
    const char *slash = strchr(client->service, '/');

    if (client->server && !text_starts_with(client->server, "http://") &&
        !text_starts_with(client->server, "https://"))
        return "--server must start with http:// or https://";
    if (!slash || slash == client->service || !slash[1])
        return "--service must be NAMESPACE/NAME:PORT or NAMESPACE/https:NAME:PORT";
    if (client->token && strpbrk(client->token, " \r\n"))
        return "--token must not hold a space or a line break";
    return NULL;
}

static bool has_no_kubeconfig(const struct client *client)
{
    const char *home = getenv("HOME");
    char *usual = xasprintf("%s/.kube/config", home ? home : "");
    bool none = !client->kubeconfig && !client->context && text_is_empty(getenv("KUBECONFIG")) &&
                access(usual, F_OK) != 0;

    free(usual);
    return none;
}

static struct credentials *load_credentials(struct client *client)
{
    struct credentials *credentials = NULL;
    struct buffer text = {0};

    /* Nobody chose the file in the working directory, so it may not run a command. */
    if (has_no_kubeconfig(client) && file_read(SANDBOX_KUBECONFIG, YAML_BYTES_MAX, &text, NULL))
        credentials = credentials_parse_untrusted(buffer_text(&text), text.len, NULL);
    buffer_clear(&text);
    return credentials ? credentials
                       : credentials_load(client->kubeconfig, client->context, &client->no_cluster);
}

static void do_nothing(void *context)
{
    (void)context;
}

static void connect_client(struct client *client)
{
    struct credentials *credentials = load_credentials(client);

    client->loop = loop_create();
    client->http = http_client_create(client->loop);
    task_init(&client->idle, client->loop, do_nothing, NULL);
    if (credentials)
        login_init(&client->login, credentials, &client->idle);
    if (!client->namespace)
        client->namespace = credentials ? credentials->namespace : "default";
}

int client_start(struct client *client, const struct usage *usage, unsigned takes, int argc,
                 char **argv)
{
    struct flag_list flags = {0};
    struct usage whole = *usage;
    const char *output = NULL;
    bool all = false;

    client->service = flag_or_variable(NULL, "MUSTER_SERVICE");
    client->service = client->service ? client->service : "muster-system/muster:9080";
    client->timeout_ms = 30 * SECOND_MS;
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++)
        VEC_PUSH(&flags, *flag);
    if (takes & TAKES_NAMESPACE)
        VEC_PUSH(&flags, (struct flag){"namespace", "NAME", "Else the context's namespace", 'n',
                                       .text = &client->namespace});
    if (takes & TAKES_ALL_NAMESPACES)
        VEC_PUSH(&flags,
                 (struct flag){"all-namespaces", NULL, "In every namespace", 'A', .toggle = &all});
    if (takes & TAKES_OUTPUT)
        VEC_PUSH(&flags, (struct flag){"output", "FORMAT", formats(takes), 'o', .text = &output});
    add_connection_flags(&flags, client);
    VEC_ADD(&flags);
    whole.flags = flags.items;

    int count = flags_parse(&whole, argc, argv);

    VEC_CLEAR(&flags);
    client->output = read_output(output, takes);
    client->server = flag_or_variable(client->server, "MUSTER_SERVER");
    client->token = flag_or_variable(client->token, "MUSTER_TOKEN");
    if (text_is_empty(client->namespace))
        client->namespace = NULL;
    if (connection_mistake(client)) {
        command_fail("%s", connection_mistake(client));
        exit(EXIT_USAGE);
    }
    connect_client(client);
    if (all)
        client->namespace = NULL;
    return count;
}

int client_finish(struct client *client, bool ok)
{
    if ((fflush(stdout) == EOF || ferror(stdout)) && errno != EPIPE && ok)
        ok = client_fail(client, EXIT_FAILURE, "cannot write: %s", strerror(errno));
    if (!ok)
        command_fail("%s", client->problem.text);
    if (client->login.credentials)
        login_clear(&client->login);
    task_cancel(&client->idle);
    http_client_destroy(client->http);
    loop_destroy(client->loop);
    return ok ? EXIT_SUCCESS : client->exit_status;
}

bool client_fail(struct client *client, int exit_status, const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    error_set(&client->problem, "%s", text);
    client->exit_status = exit_status;
    free(text);
    return false;
}

char *client_user(struct client *client)
{
    json_object *review =
        JSON_OF("apiVersion", "authentication.k8s.io/v1", "kind", "SelfSubjectReview");
    const char *path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    json_object *reply =
        client_send(client, &(struct client_request){PEER_CLUSTER, path, .json = review});
    char *user = reply ? xstrdup(json_text_or_empty(reply, "status.userInfo.username")) : NULL;

    json_free(reply);
    json_free(review);
    return user;
}

void client_pause(struct client *client, int64_t ms)
{
    struct timer timer;

    timer_init(&timer, client->loop, do_nothing, NULL);
    timer_after(&timer, ms);
    while (timer_is_running(&timer))
        loop_turn(client->loop);
    client->not_live.text[0] = '\0';
}

bool client_print_list(const struct client *client, json_object *items, const char *things)
{
    if (client->output == OUTPUT_JSON) {
        json_object *list = json_object_new_object();

        json_set(list, "items", json_hold(items));
        terminal_json(list);
        json_free(list);
    } else if (json_len(items) == 0) {
        fprintf(stderr, "No %s found.\n", things);
    }
    return client->output == OUTPUT_JSON || json_len(items) == 0;
}

static void add_escaped(struct buffer *path, const char *text)
{
    char *escaped = http_escape(text);

    buffer_puts(path, escaped);
    free(escaped);
}

void path_add_query(struct buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    add_escaped(path, value);
}

void path_add_segment(struct buffer *path, const char *text)
{
    buffer_puts(path, "/");
    add_escaped(path, text);
}

void path_add_core(struct buffer *path, const char *namespace, const char *plural)
{
    buffer_puts(path, "/api/v1");
    if (namespace) {
        buffer_puts(path, "/namespaces");
        path_add_segment(path, namespace);
    }
    path_add_segment(path, plural);
}
