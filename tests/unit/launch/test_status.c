#include "base/buffer.h"
#include "kinds/kubeflow/status.h"
#include "tests/unit/launch/sample.h"
#include "workload/record.h"

/* `stages` has a letter for each stage entered: Queued, Admitted, Running, rEstarting, Paused,
 * Succeeded, Failed. A condition that is False is written with a "!". */
static const struct order_case {
    const char *name, *stages, *conditions;
} order_cases[] = {
    {"waiting", "QQ", "Created Queued"},
    {"a normal end", "QARS", "Created Admitted !Running Succeeded"},
    {"restarting", "ARE", "Created Admitted Restarting"},
    {"running again", "ARER", "Created Admitted Running"},
    {"back in the queue", "ARQ", "Created !Running Queued"},
    {"admitted again", "ARQA", "Created !Running Admitted"},
    {"suspended", "ARP", "Created !Running Suspended"},
    {"resumed", "ARPQ", "Created !Running !Suspended Queued"},
    {"failure is final", "QFAR", "Created Failed"},
};

static void test_order(void **state)
{
    static const char letters[] = "CQAREPSF";
    const struct order_case *row = *state;
    struct job_status status = {0};
    struct buffer text = {0};
    struct sample sample;

    sample_open(&sample, &jax_kind, "Worker=1", NULL);
    for (const char *stage = row->stages; *stage; stage++) {
        job_status_enter(&status, &sample.job, (enum job_stage)(strchr(letters, *stage) - letters),
                         NULL, "", 1000);
    }
    VEC_EACH (condition, &status.conditions) {
        buffer_printf(&text, "%s%s%s", text.len ? " " : "", condition->holds ? "" : "!",
                      job_stage_name(condition->type));
    }
    assert_string_equal(buffer_text(&text), row->conditions);
    assert_int_equal(status.started_at != 0, job_status_holds(&status, JOB_ADMITTED));
    buffer_clear(&text);
    job_status_clear(&status);
    sample_close(&sample);
}

static void test_status_reads_back_as_it_was_written(void **state)
{
    struct job_status status = {0};
    struct job_status copy = {0};
    struct sample sample;

    (void)state;
    sample_open(&sample, &tf_kind, "PS=1 Worker=2", NULL);
    job_status_enter(&status, &sample.job, JOB_ADMITTED, NULL, "in", 1000);
    status.counts[sample.job.decider] = (struct role_counts){.active = 1, .succeeded = 1};
    job_status_enter(&status, &sample.job, JOB_SUCCEEDED, NULL, "done", 5000);
    json_set(sample.object, "status", job_status_json(&status, &sample.job));
    assert_json(json_at(sample.object, "status.replicaStatuses"),
                "{'PS':{},'Worker':{'succeeded':2}}");
    assert_string_equal(json_text(sample.object, "status.completionTime"), "1970-01-01T00:00:05Z");

    job_status_read(&copy, &tf_kind, sample.object);
    json_object *again = job_status_json(&copy, &sample.job);
    assert_true(json_object_equal(again, json_at(sample.object, "status")));
    json_free(again);
    job_status_clear(&status);
    job_status_clear(&copy);
    sample_close(&sample);
}

static bool read_state(struct job_record *state, const char *text)
{
    json_object *object = JSON_OF("metadata.uid", "u");

    json_set_key_text(json_ensure_map(object, "metadata.annotations"), RECORD_KEY, text);
    bool ok = job_record_read(state, object, NULL);
    json_free(object);
    return ok;
}

static void test_the_stored_form_of_the_state(void **state)
{
    const char *stored = "{\"version\":1,\"uid\":\"u\",\"attempt\":2,\"queue\":\"root.a\","
                         "\"queuedAt\":1001,\"retries\":3,\"activeMillis\":4,"
                         "\"heldGeneration\":5,\"counted\":[\"p\"]}";
    struct job_record read = {0};

    (void)state;
    assert_true(read_state(&read, stored));
    assert_int_equal(read.retries, 3);
    assert_true(job_record_has_counted(&read, "p"));

    json_object *patch = json_object_new_object();
    job_record_write(&read, "u", patch);
    assert_string_equal(json_text(patch, "metadata.annotations." RECORD_KEY), stored);
    json_free(patch);
    job_record_clear(&read);
}

static void test_state_that_is_not_the_jobs_own_is_ignored(void **state)
{
    struct job_record read = {0};

    (void)state;
    assert_true(read_state(&read, "{\"version\":1,\"uid\":\"copied\",\"retries\":3}"));
    assert_true(read_state(&read, "{\"version\":1,\"uid\":\"u\",\"retries\":-3}"));
    assert_false(read_state(&read, "{\"version\":2,\"uid\":\"u\",\"retries\":3}"));
    assert_false(read_state(&read, "{"));
    assert_int_equal(read.retries, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_status_reads_back_as_it_was_written),
        cmocka_unit_test(test_the_stored_form_of_the_state),
        cmocka_unit_test(test_state_that_is_not_the_jobs_own_is_ignored),
    };

    return RUN_TABLE(test_order, order_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
