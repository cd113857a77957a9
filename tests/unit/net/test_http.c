/* The server and the client, talking to each other on loopback. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "net/address.h"
#include "net/http_client.h"
#include "net/http_server.h"
#include "tests/unit/check.h"

#define MAX_BODY 1000
#define PIECE_BYTES 50000
#define PIECES 40

#define RUN_UNTIL(condition) \
    while (!(condition))     \
    loop_turn(rig.loop)

static struct {
    struct loop *loop;
    struct http_server *server;
    struct http_client *client;
    char *url;
    struct http_exchange *open; /* held or streaming */
    int gone;
    int pieces;
} rig;

struct result {
    struct http_call *call;
    bool done;
    int status;
    char body[256];
    size_t streamed;
};

static void on_gone(void *context)
{
    (void)context;
    rig.open = NULL;
    rig.gone++;
}

static void write_piece(void *context)
{
    static const char piece[PIECE_BYTES];

    if (rig.pieces++ < PIECES)
        http_stream_write(context, piece, sizeof(piece));
    else
        http_stream_end(context, true);
}

static void handle(void *context, struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    size_t len;

    (void)context;
    if (text_equal(path, "/hold")) {
        rig.open = exchange;
        http_hold(exchange, on_gone, NULL);
    } else if (text_equal(path, "/follow")) {
        rig.open = exchange;
        http_stream(exchange, 200, "text/plain", &(struct http_stream_handler){.gone = on_gone});
    } else if (text_equal(path, "/large")) {
        http_stream(exchange, 200, "text/plain",
                    &(struct http_stream_handler){write_piece, on_gone, exchange});
    } else {
        http_body(exchange, &len);
        http_reply_error(exchange, 200, "%s %s q=%s %zu", http_method(exchange), path,
                         http_query(exchange, "q") ? http_query(exchange, "q") : "none", len);
    }
}

static int set_up(void **state)
{
    struct http_server_options options = {
        .listen = "127.0.0.1:0",
        .max_body = MAX_BODY,
        .max_connections = 8,
        .handle = handle,
    };

    (void)state;
    memset(&rig, 0, sizeof(rig));
    rig.loop = loop_create();
    rig.server = http_server_create(rig.loop, &options, NULL);
    rig.client = http_client_create(rig.loop);
    rig.url = xasprintf("http://127.0.0.1:%d", http_server_port(rig.server));
    alarm(120);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    http_server_destroy(rig.server);
    http_client_destroy(rig.client);
    loop_destroy(rig.loop);
    free(rig.url);
    return 0;
}

static void on_done(void *context, struct http_response *response)
{
    struct result *result = context;

    result->done = true;
    result->status = response->status;
    snprintf(result->body, sizeof(result->body), "%s", buffer_text(&response->body));
}

static void on_data(void *context, const char *bytes, size_t len)
{
    (void)bytes;
    ((struct result *)context)->streamed += len;
}

static void begin(struct result *result, struct http_request request)
{
    struct http_origin origin = {.url = rig.url};

    *result = (struct result){0};
    request.origin = &origin;
    request.method = request.body ? "POST" : "GET";
    request.done = on_done;
    request.context = result;
    result->call = http_client_start(rig.client, &request);
}

static struct result fetch(struct http_request request)
{
    struct result result;

    begin(&result, request);
    RUN_UNTIL(result.done);
    return result;
}

static void test_escaped_text_arrives_whole(void **state)
{
    char *text = http_escape("a b&c=%#?+");
    char *dots = http_escape("..");
    char *path = xasprintf("/%s?q=%s", text, text);
    struct result result = fetch((struct http_request){.path = path});

    (void)state;
    assert_contains(result.body, "GET /a b&c=%#?+ q=a b&c=%#?+ 0");
    assert_string_equal(dots, "%2E%2E");
    free(path);
    free(dots);
    free(text);
}

static void test_the_body_has_a_limit(void **state)
{
    static const char body[MAX_BODY + 1];
    const char *chunked[] = {"Transfer-Encoding: chunked", NULL};
    struct http_request request = {.path = "/", .body = body};

    (void)state;
    for (int pass = 0; pass < 2; pass++) {
        request.headers = pass ? chunked : NULL;
        request.body_len = MAX_BODY + 1;

        struct result refused = fetch(request);

        request.body_len = MAX_BODY;

        struct result taken = fetch(request);

        assert_int_equal(refused.status, 413);
        assert_contains(refused.body, "limit of 1000 bytes");
        assert_contains(taken.body, "POST / q=none 1000");
    }
}

static void test_a_held_exchange_blocks_no_other(void **state)
{
    struct result held;

    (void)state;
    begin(&held, (struct http_request){.path = "/hold"});
    RUN_UNTIL(rig.open);
    assert_int_equal(fetch((struct http_request){.path = "/"}).status, 200);
    assert_false(held.done);
    http_reply_text(rig.open, 201, "at last");
    RUN_UNTIL(held.done);
    assert_int_equal(held.status, 201);
    assert_string_equal(held.body, "at last");
    assert_int_equal(rig.gone, 0);
}

static void test_clients_that_leave_free_their_connections(void **state)
{
    struct result result;

    (void)state;
    for (int i = 0; i < 20; i++) {
        begin(&result, (struct http_request){.path = i % 2 ? "/hold" : "/follow"});
        RUN_UNTIL(rig.open);
        http_call_cancel(result.call);
        RUN_UNTIL(!rig.open);
    }
    assert_int_equal(rig.gone, 20);
}

static void test_stopping_sends_ready_replies_and_drops_held_ones(void **state)
{
    struct result answered;
    struct result dropped;

    (void)state;
    begin(&dropped, (struct http_request){.path = "/hold"});
    RUN_UNTIL(rig.open);
    rig.open = NULL;
    begin(&answered, (struct http_request){.path = "/hold"});
    RUN_UNTIL(rig.open);
    http_reply_text(rig.open, 200, "goodbye");
    http_server_destroy(rig.server);
    rig.server = NULL;
    RUN_UNTIL(answered.done && dropped.done);
    assert_string_equal(answered.body, "goodbye");
    assert_int_equal(dropped.status, 0);
    assert_int_equal(rig.gone, 1);
}

static void test_a_large_stream_takes_many_turns(void **state)
{
    struct result result;

    (void)state;
    begin(&result, (struct http_request){.path = "/large", .data = on_data});
    RUN_UNTIL(rig.pieces > 0);
    assert_true(rig.pieces < PIECES / 2);
    RUN_UNTIL(result.done);
    assert_int_equal(result.status, 200);
    assert_int_equal(result.streamed, PIECES * PIECE_BYTES);
}

static void test_a_paused_stream_goes_on_and_a_broken_one_fails(void **state)
{
    struct result result;

    (void)state;
    begin(&result, (struct http_request){.path = "/follow", .data = on_data});
    RUN_UNTIL(rig.open);
    http_stream_write(rig.open, "abc", 3);
    RUN_UNTIL(result.streamed == 3);
    http_call_pause(result.call, true);
    http_stream_write(rig.open, "de", 2);
    fetch((struct http_request){.path = "/"});
    assert_int_equal(result.streamed, 3);
    http_call_pause(result.call, false);
    RUN_UNTIL(result.streamed == 5);
    http_stream_end(rig.open, false);
    RUN_UNTIL(result.done);
    assert_int_equal(result.status, 0);
}

static void test_a_resting_client_misses_nothing(void **state)
{
    struct result result;

    (void)state;
    http_client_set_rest(rig.client, 2);
    begin(&result, (struct http_request){.path = "/follow", .data = on_data});
    RUN_UNTIL(rig.open);
    http_stream_write(rig.open, "abc", 3);
    RUN_UNTIL(result.streamed == 3);
    assert_int_equal(fetch((struct http_request){.path = "/"}).status, 200);
    http_client_set_rest(rig.client, 0);
    assert_int_equal(fetch((struct http_request){.path = "/"}).status, 200);
    http_stream_end(rig.open, true);
    RUN_UNTIL(result.done);
    assert_int_equal(result.status, 200);
}

static void test_a_resting_client_leaves_its_sockets_alone(void **state)
{
    struct result result;

    (void)state;
    begin(&result, (struct http_request){.path = "/follow", .data = on_data});
    RUN_UNTIL(rig.open);
    http_stream_write(rig.open, "a", 1);
    RUN_UNTIL(result.streamed == 1);
    http_client_set_rest(rig.client, 3600 * 1000);
    http_stream_write(rig.open, "b", 1);
    RUN_UNTIL(result.streamed == 2);
    http_stream_write(rig.open, "c", 1);

    struct http_client *resting = rig.client;

    rig.client = http_client_create(rig.loop);
    fetch((struct http_request){.path = "/"});
    assert_int_equal(result.streamed, 2);
    http_client_destroy(resting);
}

static void test_a_request_times_out(void **state)
{
    (void)state;
    assert_int_equal(fetch((struct http_request){.path = "/hold", .timeout_ms = 50}).status, 0);
}

static void test_listening_fails_with_the_cause(void **state)
{
    struct error err;

    (void)state;
    assert_int_equal(address_listen(rig.url + strlen("http://"), &err), -1);
    assert_contains(err.text, "Address already in use");
    assert_int_equal(address_listen("127.0.0.1", &err), -1);
    assert_contains(err.text, "expected HOST:PORT");
    assert_int_equal(address_listen("127.0.0.1:65536", &err), -1);
}

static const struct address_case {
    const char *name;
    bool loopback;
} addresses[] = {
    {"127.0.0.1:80", true}, {"127.9.9.9", true}, {"LocalHost:1", true},
    {"[::1]:80", true},     {"::1", true},       {":80", false},
    {"0.0.0.0:80", false},  {"[::]:80", false},  {"127.0.0.1.example.test", false},
};

static void test_loopback(void **state)
{
    const struct address_case *c = *state;

    assert_int_equal(address_is_loopback(c->name), c->loopback);
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void test_an_ipv6_host_gets_brackets(void **state)
{
    static const char *const cases[][2] = {
        {"fd00::7:8888", "[fd00::7]:8888"},
        {"[fd00::7]:8888", "[fd00::7]:8888"},
        {"10.0.0.7:8888", "10.0.0.7:8888"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *address = address_for_url(cases[i][0]);

        assert_string_equal(address, cases[i][1]);
        free(address);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_ipv6_host_gets_brackets),
        WITH_RIG(test_escaped_text_arrives_whole),
        WITH_RIG(test_the_body_has_a_limit),
        WITH_RIG(test_a_held_exchange_blocks_no_other),
        WITH_RIG(test_clients_that_leave_free_their_connections),
        WITH_RIG(test_stopping_sends_ready_replies_and_drops_held_ones),
        WITH_RIG(test_a_large_stream_takes_many_turns),
        WITH_RIG(test_a_paused_stream_goes_on_and_a_broken_one_fails),
        WITH_RIG(test_a_resting_client_misses_nothing),
        WITH_RIG(test_a_resting_client_leaves_its_sockets_alone),
        WITH_RIG(test_a_request_times_out),
        WITH_RIG(test_listening_fails_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_loopback, addresses);
}
