/* logs.c - relays a pod's log from the API server, no faster than the caller reads it. */
#include "api/v1/logs.h"

#include <inttypes.h>

#include "api/v1/v1.h"
#include "net/http_client.h"
#include "net/timestamp.h"

#define STREAMS_MAX 64
#define UNSENT_MAX ((size_t)256 << 10)

/* A followed log may be silent for long, and the caller should see that it has begun. */
#define SILENCE_MS (2 * SECOND_MS)

#define LOG_TYPE "text/plain; charset=utf-8"

struct relay {
    struct log_source source;
    struct kube_client *client;
    struct buffer options; /* for the query */
    bool follows;
    struct kube_stream *stream;
    struct timer silence;
};

static void release_relay(void *data)
{
    struct relay *relay = data;

    kube_stream_close(relay->stream);
    timer_stop(&relay->silence);
    buffer_clear(&relay->options);
    if (relay->source.release)
        relay->source.release(relay->source.context);
    free(relay);
}

static void on_drained(void *context)
{
    const struct relay *relay = ((struct call *)context)->data;

    kube_stream_pause(relay->stream, false);
}

static void begin_reply(void *context)
{
    struct call *call = context;

    if (!call->streaming)
        call_open_stream(call, LOG_TYPE, on_drained);
}

static void on_data(void *context, const char *bytes, size_t len)
{
    struct call *call = context;
    const struct relay *relay = call->data;

    begin_reply(call);
    if (http_stream_write(call->exchange, bytes, len) > UNSENT_MAX)
        kube_stream_pause(relay->stream, true);
}

static void on_ended(void *context, struct kube_reply *reply)
{
    struct call *call = context;

    ((struct relay *)call->data)->stream = NULL;
    if (call->streaming)
        call_end_stream(call, reply->ok);
    else if (reply->ok)
        call_reply_as(call, 200, LOG_TYPE);
    else
        call_fail_for(call, reply);
}

static void open_log(struct call *call, const char *container)
{
    static const struct kube_stream_handler handler = {on_data, on_ended};
    struct relay *relay = call->data;
    char *escaped = http_escape(container);
    char *path =
        xasprintf("/api/v1/namespaces/%s/pods/%s/log?container=%s%s", relay->source.namespace,
                  relay->source.pod, escaped, buffer_text(&relay->options));

    relay->stream = kube_stream_open(relay->client, path, 0, &handler, call);
    if (relay->follows)
        timer_after(&relay->silence, SILENCE_MS);
    free(path);
    free(escaped);
}

/* The one that kubectl would choose. */
static const char *default_container(json_object *pod)
{
    json_object *containers = json_array(pod, "spec.containers");
    const char *named = json_key_text(json_map(pod, "metadata.annotations"),
                                      "kubectl.kubernetes.io/default-container");

    if (named && json_find(containers, "name", named))
        return named;
    return json_text_or_empty(json_item(containers, 0), "name");
}

static void put_names(struct writer *out, const char *key, json_object *containers)
{
    begin_list(out, key);
    JSON_EACH (container, containers)
        put_text(out, NULL, json_text(container.value, "name"));
    end_list(out);
}

static void put_statuses(struct writer *out, json_object *statuses)
{
    JSON_EACH (status, statuses) {
        begin_map(out, NULL);
        put_text(out, "name", json_text_or_empty(status.value, "name"));
        put_flag(out, "running", json_map(status.value, "state.running") != NULL);
        put_int(out, "restarts", json_int(status.value, "restartCount", 0));
        end_map(out);
    }
}

static void reply_containers(struct call *call, json_object *pod)
{
    begin_map(&call->out, NULL);
    put_names(&call->out, "containers", json_array(pod, "spec.containers"));
    put_names(&call->out, "initContainers", json_array(pod, "spec.initContainers"));
    put_text(&call->out, "defaultContainer", default_container(pod));
    put_text(&call->out, "uid", json_text(pod, "metadata.uid"));
    begin_list(&call->out, "statuses");
    put_statuses(&call->out, json_array(pod, "status.containerStatuses"));
    put_statuses(&call->out, json_array(pod, "status.initContainerStatuses"));
    end_list(&call->out);
    end_map(&call->out);
    call_reply(call);
}

static void on_pod(void *context, struct kube_reply *reply)
{
    struct call *call = context;
    const struct log_source *source = &((struct relay *)call->data)->source;
    const char *container = call_query(call, "container");
    json_object *pod = kube_reply_json(reply);

    if (!reply->ok)
        call_fail_for(call, reply);
    else if (source->allows && !source->allows(source->context, pod))
        call_fail(call, 404, "pods \"%s\" not found", source->pod);
    else if (source->lists_containers)
        reply_containers(call, pod);
    else
        open_log(call, container ? container : default_container(pod));
}

static void choose_container(struct call *call)
{
    struct api *api = call->api;
    struct relay *relay = call->data;
    const struct log_source *source = &relay->source;

    if (api->log_followers.len >= STREAMS_MAX) {
        call_fail(call, 429, "%d logs are being read already", STREAMS_MAX);
        return;
    }
    list_append(&api->log_followers, &call->link);

    struct kube_client *client = source->locate ? source->locate(source->context) : api->client;

    if (!client)
        return;
    relay->client = client;
    if (!source->locate && !source->lists_containers && call_query(call, "container")) {
        open_log(call, call_query(call, "container"));
        return;
    }
    kube_send(client,
              &(struct kube_request){.done = on_pod, .context = call, .owner = &call->requests},
              "/api/v1/namespaces/%s/pods/%s", source->namespace, source->pod);
}

static bool read_since_time(struct call *call, struct relay *relay)
{
    const char *text = call_query(call, "sinceTime");
    int64_t time = timestamp_parse(text, -1);

    if (text && time < 0)
        return call_fail(call, 400, "sinceTime: \"%s\" is not a time such as 2025-01-31T08:00:00Z",
                         text);
    if (text)
        buffer_printf(&relay->options, "&sinceTime=%s", timestamp_format(time).text);
    return true;
}

static bool read_options(struct call *call, struct relay *relay)
{
    static const char *const flags[] = {"follow", "previous", "timestamps"};
    static const char *const numbers[] = {"tailLines", "sinceSeconds", "limitBytes"};

    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        bool flag = false;

        if (!call_query_flag(call, flags[i], &flag))
            return false;
        if (flag)
            buffer_printf(&relay->options, "&%s=true", flags[i]);
        relay->follows |= flag && i == 0;
    }
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        int64_t number = -1;

        if (!call_query_int(call, numbers[i], i > 0, INT64_MAX, &number))
            return false;
        if (number >= 0)
            buffer_printf(&relay->options, "&%s=%" PRId64, numbers[i], number);
    }
    return read_since_time(call, relay);
}

/* The names go into a path that muster asks for with its own rights. */
static bool check_name(struct call *call, const char *name)
{
    if (*name == '.' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-")])
        return call_fail(call, 400, "\"%s\" is not the name of a namespace or a pod", name);
    return true;
}

void relay_log(struct call *call, const struct log_source *source)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));
    const struct right right = {
        .verb = "get",
        .resource = "pods",
        .subresource = "log",
        .namespace = source->namespace,
        .name = source->pod,
    };

    relay->source = *source;
    call->data = relay;
    call->release = release_relay;
    timer_init(&relay->silence, call->api->loop, begin_reply, call);
    if (check_name(call, source->namespace) && check_name(call, source->pod) &&
        read_options(call, relay))
        review_rights(call, &right, 1, false, choose_container);
}

void get_pod_log(struct call *call)
{
    relay_log(call, &(struct log_source){.namespace = call->params.items[0],
                                         .pod = call->params.items[1]});
}

void get_pod(struct call *call)
{
    relay_log(call, &(struct log_source){.namespace = call->params.items[0],
                                         .pod = call->params.items[1],
                                         .lists_containers = true});
}
