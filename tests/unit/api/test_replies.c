/* Replies from a core that changes meanwhile, long ones to a client that may stall or leave. */
#include <stdio.h>

#include "api/state.h"
#include "base/atom.h"
#include "base/log.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "net/http_client.h"
#include "sched/capacity.h"
#include "tests/unit/check.h"

/* Each has a queue to itself. Replies must be far larger than a socket's buffers. */
#define JOBS 3000
#define MEMBERS 40

#define RUN_UNTIL(condition) \
    while (!(condition))     \
    loop_turn(rig.loop)

static struct {
    struct loop *loop;
    struct cluster_link link;
    struct api *api;
    struct http_server *server;
    struct http_client *client;
    char *url;
} rig;

struct fetch {
    struct http_call *call;
    struct buffer body;
    int status;
    bool done;
};

static void handle(void *api, struct http_exchange *exchange)
{
    api_handle(api, exchange);
}

static void put_job(int number, const char *name)
{
    struct pod_shape draft = {.namespace = atom_get("ns")};
    char *uid = xasprintf("%d", number);
    char *queue = xasprintf("root.p%d.q", number);

    resources_set(&draft.request, RESOURCE_PODS, 1);

    struct role_spec role = {"worker", 0, MEMBERS, MEMBERS, .shape = shape_intern(&draft)};

    sched_put_gang(driver_change(rig.link.driver),
                   &(struct gang_spec){uid, "Job", "ns", name ? name : uid, .queue = queue,
                                       .queued_at = 1, .roles = &role, .role_count = 1});
    shape_release(role.shape);
    free(queue);
    free(uid);
}

static void drop_jobs(void)
{
    for (int i = 0; i < JOBS; i++) {
        char *uid = xasprintf("%d", i);

        sched_drop_gang(driver_change(rig.link.driver), uid);
        free(uid);
    }
}

static int set_up_empty(void **state)
{
    static const struct queue_source_status file = {.origin = "none", .loaded_at = 1};
    struct credentials unused = {.server = xstrdup("unused"), .namespace = xstrdup("")};
    struct sched_options options = sched_default_options();

    (void)state;
    rig.loop = loop_create();
    rig.client = http_client_create(rig.loop);
    rig.link.client = kube_client_create(rig.loop, xmemdup(&unused, sizeof(unused)));
    rig.link.driver = driver_create(rig.loop, &options);
    rig.api = api_create(rig.link.client,
                         &(struct api_options){.on_loopback = true, .queue_file = &file});
    rig.server = http_server_create(
        rig.loop,
        &(struct http_server_options){"127.0.0.1:0", API_BODY_MAX, API_CONNECTIONS_MAX, HOUR_MS,
                                      .handle = handle, .context = rig.api},
        NULL);
    rig.url = xasprintf("http://127.0.0.1:%d", http_server_port(rig.server));
    api_attach(rig.api, &rig.link);
    sched_set_queues(driver_change(rig.link.driver), queue_config_create_default());
    return 0;
}

static int set_up(void **state)
{
    set_up_empty(state);
    for (int i = 0; i < JOBS; i++)
        put_job(i, NULL);
    RUN_UNTIL(api_is_ready(rig.api));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    http_server_destroy(rig.server);
    api_destroy(rig.api);
    http_client_destroy(rig.client);
    driver_destroy(rig.link.driver);
    kube_client_destroy(rig.link.client);
    loop_destroy(rig.loop);
    free(rig.url);
    return 0;
}

static void on_data(void *fetch, const char *bytes, size_t len)
{
    buffer_append(&((struct fetch *)fetch)->body, bytes, len);
}

static void on_done(void *context, struct http_response *response)
{
    struct fetch *fetch = context;

    fetch->status = response->status;
    fetch->done = true;
}

static void start(struct fetch *fetch, const char *path)
{
    *fetch = (struct fetch){0};
    fetch->call = http_client_start(
        rig.client, &(struct http_request){&(struct http_origin){.url = rig.url}, "GET", path,
                                           .data = on_data, .done = on_done, .context = fetch});
}

static json_object *finish(struct fetch *fetch)
{
    RUN_UNTIL(fetch->done);
    assert_int_equal(fetch->status, 200);

    json_object *reply = json_parse(fetch->body.data, fetch->body.len, NULL);

    assert_non_null(reply);
    buffer_clear(&fetch->body);
    return reply;
}

static json_object *get(const char *path)
{
    struct fetch fetch;

    start(&fetch, path);
    return finish(&fetch);
}

static void test_a_stalled_reader_holds_up_nothing(void **state)
{
    struct fetch stalled;

    (void)state;
    start(&stalled, "/ws/v1/partition/default/applications/active");
    RUN_UNTIL(stalled.body.len);
    http_call_pause(stalled.call, true);
    put_job(JOBS, "<b>\"\n");

    json_object *late = get("/api/v1/jobs?search=%3Cb");

    assert_string_equal(json_text(json_item(json_at(late, "items"), 0), "name"), "<b>\"\n");
    json_free(late);
    drop_jobs();
    RUN_UNTIL(rig.api->journal.listed.len == 1);
    http_call_pause(stalled.call, false);

    json_object *apps = finish(&stalled);

    assert_in_range(json_len(apps), 1, JOBS - 1);
    json_free(apps);
}

static void test_a_tree_stays_whole_while_its_queues_go(void **state)
{
    struct fetch fetch;

    (void)state;
    start(&fetch, "/ws/v1/partition/default/queues");
    RUN_UNTIL(fetch.body.len);
    drop_jobs();

    json_object *root = finish(&fetch);
    json_object *last = json_item(json_at(root, "children"), JOBS - 1);

    assert_string_equal(json_text(json_item(json_at(last, "children"), 0), "status"), "Draining");
    json_free(root);
}

static void test_totals_return_to_nothing(void **state)
{
    json_object *before = get("/api/v1/queues/root");

    (void)state;
    assert_int_equal(json_int(before, "waiting.pods", 0), JOBS * MEMBERS);
    drop_jobs();
    RUN_UNTIL(strmap_len(&rig.api->journal.by_uid) == 0);

    json_object *after = get("/api/v1/overview");

    assert_int_equal(json_int(after, "jobs.Waiting", -1), 0);
    assert_int_equal(json_len(json_at(after, "waitingReasons")), 0);
    assert_int_equal(strmap_len(&rig.api->journal.by_app_id), 0);
    for (int day = 1; day <= 5; day++)
        tallies_sweep(&rig.api->journal.tallies, sched_tree(rig.api->sched), day * 25 * HOUR_MS);
    assert_int_equal(strmap_len(&rig.api->journal.tallies.by_path), 1);
    json_free(before);
    json_free(after);
}

static void describe_replica(const struct gang_owner *owner, struct workload *workload)
{
    (void)owner;
    workload->is_replica = true;
}

static void ignore_change(struct gang_owner *owner)
{
    (void)owner;
}

static void put_replica(const char *uid)
{
    static const struct workload_class class = {.describe = describe_replica};
    static struct gang_owner owner = {ignore_change, &class};
    const struct pod_shape *shape = shape_intern(&(struct pod_shape){.namespace = atom_get("ns")});
    struct role_spec role = {"main", 0, 1, 1, .shape = shape};

    sched_put_gang(driver_change(rig.link.driver),
                   &(struct gang_spec){uid, "Deployment", "ns", "web", .queue = "root.web",
                                       .queued_at = 1, .roles = &role, .role_count = 1,
                                       .owner = &owner});
    shape_release(shape);
}

static int64_t number_at(const char *url, const char *path)
{
    json_object *reply = get(url);
    int64_t number = json_int(reply, path, -1);

    json_free(reply);
    return number;
}

static void test_a_parent_is_counted_once_as_it_is_listed(void **state)
{
    (void)state;
    put_replica("a");
    put_replica("b");
    RUN_UNTIL(rig.api->journal.listed.len == JOBS + 2);
    assert_int_equal(number_at("/api/v1/jobs?limit=1", "total"), JOBS + 1);
    assert_int_equal(number_at("/api/v1/overview", "jobs.Waiting"), JOBS + 1);
    assert_int_equal(number_at("/api/v1/queues/root.web", "waitingJobs"), 1);
    for (int left = 1; left >= 0; left--) {
        sched_drop_gang(driver_change(rig.link.driver), left ? "a" : "b");
        RUN_UNTIL(rig.api->journal.listed.len == (size_t)(JOBS + left));
        assert_int_equal(number_at("/api/v1/overview", "jobs.Waiting"), JOBS + left);
    }
}

static void test_only_the_latest_of_many_gone_queues_are_remembered(void **state)
{
    const struct queue_tree *tree = sched_tree(rig.api->sched);
    struct tallies tallies = {0};
    struct resources used = {0};
    char path[32];

    (void)state;
    resources_set(&used, RESOURCE_PHYSICAL_GPU, 1);
    for (int i = 1; i <= 2 * TALLIES_IDLE_MAX; i++) {
        snprintf(path, sizeof(path), "root.gone%d", i);
        tallies_get(&tallies, path)->needed_at = i;
        tallies_count_gpus(&tallies, path, "space", &used, 1, i);
        tallies_count_gpus(&tallies, path, "space", &used, -1, i);
    }
    tallies_sweep(&tallies, tree, HOUR_MS);
    assert_int_equal(strmap_len(&tallies.by_path), 1 + TALLIES_IDLE_MAX);
    assert_int_equal(strmap_len(&tallies.gpu_times), TALLIES_IDLE_MAX);
    assert_non_null(strmap_get(&tallies.by_path, path));
    assert_null(strmap_get(&tallies.by_path, "root.gone1"));
    tallies_clear(&tallies);
    resources_clear(&used);
}

static void test_clients_leave_at_any_stage(void **state)
{
    struct fetch fetches[3];

    (void)state;
    start(&fetches[0], "/metrics");
    RUN_UNTIL(fetches[0].body.len);
    http_call_cancel(fetches[0].call);
    buffer_clear(&fetches[0].body);

    start(&fetches[1], "/ws/v1/partition/default/usage/users");
    RUN_UNTIL(rig.api->snapshots.running);
    http_call_cancel(fetches[1].call);
    json_free(get("/ws/v1/partition/default/usage/groups"));

    /* The server stops while this one's copy runs. */
    start(&fetches[2], "/ws/v1/config");
    RUN_UNTIL(rig.api->snapshots.running);
    http_call_cancel(fetches[2].call);
}

/* The reply is the caller's to free. */
static json_object *await_job(const char *field, const char *text)
{
    for (;;) {
        json_object *job = get("/api/v1/jobs/ns/job/0");

        if (json_text_is(job, field, text))
            return job;
        json_free(job);
    }
}

static void assert_metric(const char *line)
{
    struct fetch fetch;

    start(&fetch, "/metrics");
    RUN_UNTIL(fetch.done);
    assert_non_null(strstr(fetch.body.data, line));
    buffer_clear(&fetch.body);
}

static void assert_last_steps(json_object *job, const char *expected)
{
    struct buffer steps = {0};

    JSON_EACH (each, json_array(job, "timeline")) {
        if (steps.len || json_text_is(each.value, "event", "ScaleUpRequested"))
            buffer_printf(&steps, "%s %s: %s\n", json_text(each.value, "event"),
                          json_text_or_empty(each.value, "reason"),
                          json_text_or_empty(each.value, "message"));
    }
    assert_string_equal(buffer_text(&steps), expected);
    buffer_clear(&steps);
}

static void test_a_scale_up_is_shown_from_request_to_failure(void **state)
{
    (void)state;
    sched_set_autoscaling(driver_change(rig.link.driver), true);
    put_job(0, NULL);
    RUN_UNTIL(api_is_ready(rig.api) && rig.api->journal.listed.len);
    json_free(await_job("reason", "Provisioning"));
    sched_scale_up_answered(driver_change(rig.link.driver), "0", "<b>\"soon\"");

    json_object *job = await_job("scaleUp.answer", "<b>\"soon\"");

    assert_string_equal(json_text(job, "scaleUp.state"), "Asking");
    assert_int_equal(json_int(job, "scaleUp.members", 0), MEMBERS);
    assert_non_null(json_text(job, "scaleUp.deadline"));
    assert_metric("\nmuster_scale_ups_pending{queue=\"root.p0.q\"} 1\n");
    json_free(job);

    sched_scale_up_failed(driver_change(rig.link.driver), "0", "out of stock");
    job = await_job("scaleUp.state", "Failed");
    assert_string_equal(json_text(job, "scaleUp.failure"), "out of stock");
    assert_non_null(json_text(job, "scaleUp.pausedUntil"));
    assert_null(json_text(job, "scaleUp.since"));
    assert_last_steps(job, "ScaleUpRequested Provisioning: room for 40 pods\n"
                           "ScaleUpProgress Provisioning: <b>\"soon\"\n"
                           "ScaleUpFailed NeverFits: out of stock\n");
    assert_metric("\nmuster_scale_ups_finished_total{outcome=\"Failed\"} 1\n");
    json_free(job);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_a_stalled_reader_holds_up_nothing),
        RIG_TEST(test_a_tree_stays_whole_while_its_queues_go),
        RIG_TEST(test_totals_return_to_nothing),
        RIG_TEST(test_a_parent_is_counted_once_as_it_is_listed),
        RIG_TEST(test_only_the_latest_of_many_gone_queues_are_remembered),
        RIG_TEST(test_clients_leave_at_any_stage),
        cmocka_unit_test_setup_teardown(test_a_scale_up_is_shown_from_request_to_failure,
                                        set_up_empty, tear_down),
    };

    log_set_level(LOG_LEVEL_WARN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
