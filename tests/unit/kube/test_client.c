/* The client and the informer against a server that gives the replies a real one gives rarely. */
#include "base/text.h"
#include "tests/unit/kube/quoted.h"
#include "tests/unit/kube/rig.h"

#define POOL 32

static void on_reply(void *context, struct kube_reply *result)
{
    (void)context;
    buffer_printf(&rig.trace, "%d %s;", result->status, result->reason);
}

static void post(const char *path, struct kube_request request)
{
    request.method = KUBE_POST;
    request.body = JSON_OF("kind", "Pod");
    request.done = on_reply;
    kube_send(rig.client, &request, "%s", path);
}

static void test_urgent_requests_pass_a_full_pool(void **state)
{
    (void)state;
    post("/event", (struct kube_request){.priority = KUBE_PRIORITY_EVENT});
    for (int i = 0; i < POOL + 5; i++)
        post("/pod", (struct kube_request){0});
    for (int i = 0; i < POOL; i++)
        assert_string_equal(http_path(next_request()), "/pod");
    post("/bind", (struct kube_request){.priority = KUBE_PRIORITY_BIND});
    assert_string_equal(http_path(next_request()), "/bind");
    post("/lease", (struct kube_request){.priority = KUBE_PRIORITY_LEASE});
    assert_string_equal(http_path(next_request()), "/lease");
    assert_int_equal(kube_client_stats(rig.client).writes, POOL + 2);
}

static void do_nothing(void *context)
{
    (void)context;
}

static void test_there_is_slack_only_while_requests_queue_behind_slow_replies(void **state)
{
    struct timer slow;

    (void)state;
    for (int i = 0; i < POOL + 1; i++)
        post("/pod", (struct kube_request){0});
    while (rig.asked.len < POOL)
        loop_turn(rig.loop);
    assert_int_equal(kube_client_slack_ms(rig.client), 0);
    timer_init(&slow, rig.loop, do_nothing, NULL);
    timer_after(&slow, 150);
    while (timer_is_running(&slow))
        loop_turn(rig.loop);
    reply(next_request(), 201, "{}");
    expect_trace("201 ;");
    assert_int_equal(kube_client_slack_ms(rig.client), 10);
    reply(next_request(), 201, "{}");
    expect_trace("201 ;");
    assert_int_equal(kube_client_slack_ms(rig.client), 0);
}

static void test_throttling_is_waited_out(void **state)
{
    (void)state;
    post("/pod", (struct kube_request){0});

    struct http_exchange *first = next_request();
    int64_t refused_at = loop_now(rig.loop);

    http_add_header(first, "Retry-After", "1");
    reply(first, 429, "Too many requests");
    reply(next_request(), 409, "{'reason':'AlreadyExists'}");
    assert_true(loop_now(rig.loop) - refused_at >= 1000);
    expect_trace("409 AlreadyExists;");

    post("/eviction", (struct kube_request){.once = true});
    reply(next_request(), 429, "{'reason':'TooManyRequests'}");
    expect_trace("429 TooManyRequests;");
}

static void test_only_a_repeatable_write_is_repeated(void **state)
{
    (void)state;
    post("/pod", (struct kube_request){0});
    reply_cut(next_request(), "{");
    expect_trace("0 ;");

    post("/patch", (struct kube_request){.repeatable = true});
    reply_cut(next_request(), "{");
    reply(next_request(), 500, "");
    reply(next_request(), 200, "{}");
    expect_trace("200 ;");
}

static void on_release(void *context)
{
    (void)context;
    buffer_puts(&rig.trace, "released;");
}

static void test_cancelled_requests_stay_silent(void **state)
{
    struct kube_calls calls = {0};

    (void)state;
    post("/sent", (struct kube_request){.owner = &calls, .release = on_release});

    struct http_exchange *sent = next_request();

    post("/unsent", (struct kube_request){.owner = &calls, .release = on_release});
    kube_calls_cancel(&calls);
    expect_trace("released;released;");
    reply(sent, 429, "");
    while (kube_client_stats(rig.client).unfinished > 0)
        loop_turn(rig.loop);
    assert_int_equal(kube_client_stats(rig.client).writes, 1);
    expect_trace("");
}

static const char *refuse(void *context)
{
    return context;
}

static void test_the_guard_is_asked_as_a_write_leaves(void **state)
{
    (void)state;
    post("/pod", (struct kube_request){0});
    post("/pod?x=1", (struct kube_request){.dry_run = true});
    kube_client_guard_writes(rig.client, refuse, "observing");
    reply(next_with("dryRun", "All"), 201, "{}");
    expect_trace("0 WriteRefused;201 ;");
}

#define OBJECT(name, uid, version) \
    "{'metadata':{'name':'" name "','uid':'" uid "','resourceVersion':'" version "'}}"
#define LIST(version, next, items) \
    "{'items':[" items "],'metadata':{'resourceVersion':'" version "','continue':'" next "'}}"
#define EVENT(type, object) "{'type':'" type "','object':" object "}\n"

static void on_changed(void *context, json_object *object)
{
    (void)context;
    buffer_printf(&rig.trace, "+%s ", object_ref_of(object).uid);
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    (void)context;
    buffer_printf(&rig.trace, "-%s%s ", ref->uid, ref->last ? "" : "?");
}

static void on_synced(void *context)
{
    (void)context;
    buffer_puts(&rig.trace, "synced ");
}

static void follow(bool optional)
{
    struct informer_spec spec = {"/things",  "a in (b,c)", NULL, optional, .changed = on_changed,
                                 on_deleted, on_synced};

    rig.informer = informer_create(rig.client, &spec);
}

static void test_a_long_list_is_read_whole_and_no_older_than_its_first_page(void **state)
{
    (void)state;
    follow(false);
    reply(next_with("labelSelector", "a in (b,c)"), 200,
          LIST("5", "t", OBJECT("a", "a1", "1") "," OBJECT("b", "b1", "2")));
    reply(next_with("resourceVersion", "5"), 200,
          LIST("9", "", OBJECT("b", "b1", "2") "," OBJECT("c", "c1", "3")));
    expect_trace("+a1 +b1 +c1 -a1? synced ");
    next_with("resourceVersion", "9");
}

static void test_pages_stand_in_and_start_again_when_their_token_expires(void **state)
{
    (void)state;
    follow(false);
    reply(next_request(), 200, LIST("5", "t", OBJECT("a", "a1", "1")));
    reply(next_with("resourceVersionMatch", "NotOlderThan"), 504, "{'reason':'Timeout'}");
    reply(next_with("limit", "500"), 200, LIST("5", "t+1", OBJECT("a", "a1", "1")));

    struct http_exchange *second = next_with("continue", "t+1");

    expect_trace("+a1 ");
    reply(second, 410, "{'reason':'Expired'}");
    reply(next_with("continue", "none"), 200, LIST("9", "t2", OBJECT("b", "b1", "2")));
    reply(next_with("continue", "t2"), 200, LIST("9", "", ""));
    expect_trace("+b1 -a1? synced ");
    next_with("resourceVersion", "9");
}

static void test_a_watch_resumes_after_its_last_whole_event(void **state)
{
    (void)state;
    follow(false);
    reply(next_request(), 200, LIST("5", "", OBJECT("a", "a1", "1")));
    reply_cut(next_with("resourceVersion", "5"),
              EVENT("DELETED", OBJECT("a", "a1", "6")) "{'type':'ADDED','obj");
    reply(next_with("resourceVersion", "6"), 200,
          EVENT("ADDED", OBJECT("b", "b1", "7")) EVENT("BOOKMARK", OBJECT("", "", "20")));
    reply(next_with("resourceVersion", "20"), 500, "");
    next_with("resourceVersion", "20");
    expect_trace("+a1 synced -a1 +b1 ");
}

static void test_a_new_list_reports_only_differences(void **state)
{
    (void)state;
    follow(false);
    reply(next_request(), 200,
          LIST("5", "",
               OBJECT("same", "s", "1") "," OBJECT("gone", "g", "2") "," OBJECT(
                   "reused", "r1", "3") "," OBJECT("edited", "e", "4")));
    reply(next_request(), 200, EVENT("ERROR", "{'code':410}"));
    expect_trace("+s +g +r1 +e synced ");
    reply(next_with("watch", "none"), 200,
          LIST("9", "",
               OBJECT("same", "s", "1") "," OBJECT("reused", "r2", "7") "," OBJECT("edited", "e",
                                                                                   "8")));
    next_with("resourceVersion", "9");
    expect_trace("-r1? +r2 +e -g? ");
    assert_string_equal(informer_uid(rig.informer, "", "reused"), "r2");

    informer_replay(rig.informer);
    reply(next_with("watch", "none"), 200, LIST("9", "", OBJECT("same", "s", "1")));
    expect_trace("+s -e? -r2? ");
}

static void test_a_broken_list_deletes_nothing(void **state)
{
    (void)state;
    follow(false);
    reply(next_request(), 200, LIST("5", "", OBJECT("a", "a1", "1")));
    reply(next_request(), 200, "not JSON\n");
    reply(next_with("watch", "none"), 200, "{'metadata':{'resourceVersion':'6'},'items':[{");
    next_with("watch", "none");
    assert_contains(informer_problem(rig.informer), "not a list");
    expect_trace("+a1 synced ");
}

static void test_an_optional_resource_comes_and_goes(void **state)
{
    (void)state;
    follow(true);
    reply(next_request(), 404, "404 page not found");
    expect_trace("synced ");
    assert_false(informer_is_served(rig.informer));
    informer_replay(rig.informer);
    reply(next_request(), 200, LIST("5", "", OBJECT("a", "a1", "1")));
    reply(next_request(), 404, "404 page not found");
    expect_trace("+a1 -a1? ");
    assert_false(informer_is_served(rig.informer));
}

static struct http_exchange *next_at(const char *path)
{
    for (;; loop_turn(rig.loop)) {
        for (size_t i = 0; i < rig.asked.len; i++) {
            struct http_exchange *exchange = rig.asked.items[i];

            if (text_equal(http_path(exchange), path)) {
                VEC_REMOVE(&rig.asked, i);
                return exchange;
            }
        }
    }
}

/* Answers the version's list or watch, and returns once it has been read: the next is then asked.
 */
static void tell(const char *path, const char *quoted)
{
    reply(next_at(path), 200, quoted);

    struct http_exchange *next = next_at(path);

    VEC_PUSH(&rig.asked, next);
}

#define REUSED_NAME                        \
    EVENT("ADDED", OBJECT("b", "b1", "6")) \
    EVENT("DELETED", OBJECT("b", "b1", "7")) EVENT("ADDED", OBJECT("b", "b2", "8"))

static void follow_two_versions(void)
{
    struct informer_spec spec = {"/new", .changed = on_changed, on_deleted, on_synced};

    rig.versions = kind_watch_create(rig.client, &spec, "/old");
    tell("/old", LIST("5", "", OBJECT("a", "a1", "1")));
    expect_trace("+a1 ");
    tell("/new", LIST("5", "", OBJECT("a", "a1", "1")));
    expect_trace("+a1 synced ");
}

static void test_a_slow_fallback_takes_nothing_back_in_time(void **state)
{
    (void)state;
    follow_two_versions();
    tell("/new", EVENT("MODIFIED", OBJECT("a", "a1", "7")));
    tell("/old", EVENT("MODIFIED", OBJECT("a", "a1", "6")));
    expect_trace("+a1 ");
    tell("/new", EVENT("DELETED", OBJECT("a", "a1", "8")));
    tell("/old",
         EVENT("MODIFIED", OBJECT("a", "a1", "7")) EVENT("DELETED", OBJECT("a", "a1", "8")));
    expect_trace("-a1 ");
}

static void test_a_slow_fallback_does_not_delete_a_newer_namesake(void **state)
{
    (void)state;
    follow_two_versions();
    tell("/new", REUSED_NAME);
    expect_trace("+b1 -b1 +b2 ");
    tell("/old", REUSED_NAME);
    expect_trace("");
}

static void test_a_slow_preferred_version_brings_nothing_back(void **state)
{
    (void)state;
    follow_two_versions();
    tell("/old", REUSED_NAME);
    expect_trace("+b1 -b1 +b2 ");
    assert_string_equal(kind_watch_uid(rig.versions, "", "b"), "b2");
    tell("/new", REUSED_NAME);
    expect_trace("+b2 ");
}

static void test_the_fallback_speaks_while_the_preferred_version_fails(void **state)
{
    (void)state;
    follow_two_versions();
    reply(next_at("/new"), 500, "{'message':'the conversion webhook is gone'}");
    while (!kind_watch_problem(rig.versions))
        loop_turn(rig.loop);
    tell("/old", EVENT("MODIFIED", OBJECT("a", "a1", "6")) EVENT("ADDED", OBJECT("a", "a2", "8")));
    expect_trace("+a1 -a1? +a2 ");
}

static void test_a_namesake_is_found_when_the_preferred_version_goes(void **state)
{
    (void)state;
    follow_two_versions();
    tell("/old", EVENT("DELETED", OBJECT("a", "a1", "6")) EVENT("ADDED", OBJECT("a", "a2", "7")));
    expect_trace("-a1 ");
    next_at("/old"); /* the watch, which is given up for a new list */
    reply(next_at("/new"), 404, "404 page not found");
    tell("/old", LIST("7", "", OBJECT("a", "a2", "7")));
    expect_trace("+a2 ");
}

static void test_an_object_outlives_its_preferred_version(void **state)
{
    (void)state;
    follow_two_versions();
    next_at("/old"); /* the watch, which is given up for a new list */
    reply(next_at("/new"), 404, "404 page not found");
    tell("/old", LIST("6", "", OBJECT("a", "a1", "1")));
    expect_trace("+a1 ");
    assert_false(kind_watch_serves(rig.versions, true));
    assert_true(kind_watch_serves(rig.versions, false));
    reply(next_at("/old"), 404, "404 page not found");
    expect_trace("-a1? ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(test_urgent_requests_pass_a_full_pool),
        WITH_RIG(test_there_is_slack_only_while_requests_queue_behind_slow_replies),
        WITH_RIG(test_throttling_is_waited_out),
        WITH_RIG(test_only_a_repeatable_write_is_repeated),
        WITH_RIG(test_cancelled_requests_stay_silent),
        WITH_RIG(test_the_guard_is_asked_as_a_write_leaves),
        WITH_RIG(test_a_long_list_is_read_whole_and_no_older_than_its_first_page),
        WITH_RIG(test_pages_stand_in_and_start_again_when_their_token_expires),
        WITH_RIG(test_a_watch_resumes_after_its_last_whole_event),
        WITH_RIG(test_a_new_list_reports_only_differences),
        WITH_RIG(test_a_broken_list_deletes_nothing),
        WITH_RIG(test_an_optional_resource_comes_and_goes),
        WITH_RIG(test_a_slow_fallback_takes_nothing_back_in_time),
        WITH_RIG(test_a_slow_fallback_does_not_delete_a_newer_namesake),
        WITH_RIG(test_a_slow_preferred_version_brings_nothing_back),
        WITH_RIG(test_the_fallback_speaks_while_the_preferred_version_fails),
        WITH_RIG(test_a_namesake_is_found_when_the_preferred_version_goes),
        WITH_RIG(test_an_object_outlives_its_preferred_version),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
