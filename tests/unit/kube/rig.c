#include "tests/unit/kube/rig.h"

#include <unistd.h>

#include "kube/client/credentials.h"
#include "tests/unit/kube/quoted.h"

struct rig rig;

static void hold(void *context, struct http_exchange *exchange)
{
    (void)context;
    VEC_PUSH(&rig.asked, exchange);
    http_hold(exchange, NULL, NULL);
}

int rig_set_up(void **state)
{
    struct http_server_options options = {"127.0.0.1:0", 2000, 100, .handle = hold};
    struct credentials *credentials = xcalloc(1, sizeof(*credentials));

    (void)state;
    memset(&rig, 0, sizeof(rig));
    rig.loop = loop_create();
    rig.server = http_server_create(rig.loop, &options, NULL);
    credentials->server = xasprintf("http://127.0.0.1:%d", http_server_port(rig.server));
    rig.client = kube_client_create(rig.loop, credentials);
    alarm(120);
    return 0;
}

int rig_tear_down(void **state)
{
    (void)state;
    informer_destroy(rig.informer);
    kind_watch_destroy(rig.versions);
    kube_client_destroy(rig.client);
    http_server_destroy(rig.server);
    loop_destroy(rig.loop);
    VEC_CLEAR(&rig.asked);
    buffer_clear(&rig.trace);
    return 0;
}

struct http_exchange *next_request(void)
{
    while (rig.asked.len == 0)
        loop_turn(rig.loop);

    struct http_exchange *exchange = rig.asked.items[0];

    VEC_REMOVE(&rig.asked, 0);
    return exchange;
}

/* The next request, which must have that query value; "none" if it must have none. */
struct http_exchange *next_with(const char *name, const char *value)
{
    struct http_exchange *exchange = next_request();

    assert_string_equal(http_query(exchange, name) ? http_query(exchange, name) : "none", value);
    return exchange;
}

void reply(struct http_exchange *exchange, int status, const char *quoted)
{
    char *text = quoted_text(quoted);

    http_reply_text(exchange, status, text);
    free(text);
}

void reply_cut(struct http_exchange *exchange, const char *quoted)
{
    char *text = quoted_text(quoted);

    http_stream(exchange, 200, "application/json", &(struct http_stream_handler){0});
    http_stream_write(exchange, text, strlen(text));
    http_stream_end(exchange, false);
    free(text);
}

void expect_trace(const char *want)
{
    while (rig.trace.len < strlen(want))
        loop_turn(rig.loop);
    assert_string_equal(buffer_text(&rig.trace), want);
    buffer_clear(&rig.trace);
}
