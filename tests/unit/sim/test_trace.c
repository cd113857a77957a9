#include "base/duration.h"
#include "base/error.h"
#include "sim/trace.h"
#include "tests/unit/check.h"

#define HEADER "submit,duration,gpus\n"

/* Every valid row has two jobs, 90.5 s apart, of which the first lasts an hour. */
static const struct trace_case {
    const char *name;
    const char *text;
    const char *error;
} cases[] = {
    {"seconds", HEADER "0,3600,1\n90.5,1,1\n", NULL},
    {"unsorted, with units", HEADER "2m30.5s,1s,1\n1m,1h,1\n", NULL},
    {"dates", HEADER "2024-02-29 23:59,3.6e3,1\n2024/3/1 0:00:30.5,1,1\n", NULL},
    {"zones", HEADER "2024-01-01T12:00:00+02:00,3600,1\n2024-01-01 10:01:30.500 UTC,1,1\n", NULL},
    {"a European spreadsheet", "\xef\xbb\xbfGPUs;Submit;Duration\r\n1;0;3600,0\r\n1;90,5;1\r\n",
     NULL},
    {"a preamble, and other dates",
     "sep=;\r\n# by hand, today\r\nSubmit;Duration;Num GPUs\r\n31.01.2024 10:00;1h;1\r\n31 Jan "
     "2024 10:01:30.5;1;1",
     NULL},
    {"a point that reads two ways", "submit;duration;gpus\n0;7.200;1\n",
     ":2: duration: \"7.200\" is not"},
    {"no jobs", HEADER, "there are no jobs"},
    {"no duration", "submit,gpus\n0,1\n", ":1: no column \"duration\" among submit, gpus"},
    {"no size", "submit,duration,gpu\n0,1,1\n", ":1: no column \"gpus\""},
    {"two sizes", "submit,duration,pods,num_gpus\n", "give either num_gpus"},
    {"a date that reads two ways", HEADER "01/02/2024 10:00,1,1\n",
     ":2: submit: \"01/02/2024 10:00\" is not seconds, or a date and time"},
    {"a date that does not exist", HEADER "2023-02-30 10:00,1,1\n", ":2: submit:"},
    {"dates among seconds", HEADER "0,1,1\n2024-01-01 10:00,1,1\n", "as in the first row"},
    {"a comma that reads two ways", HEADER "0,\"1,234\",1\n", ":2: duration: \"1,234\" is not"},
    {"a negative duration", HEADER "0,-1,1\n", ":2: duration: \"-1\""},
    {"an endless duration", HEADER "0,inf,1\n", ":2: duration: \"inf\""},
    {"a blank count", HEADER "0,1,\n", ":2: gpus: \"\" is not a whole number"},
    {"no pods", "submit,duration,gpus,pods\n0,1,1,0\n", ":2: pods: \"0\""},
    {"bad memory", "submit,duration,gpus,memory\n0,1,1,4GB\n", ":2: memory: \"4GB\""},
};

static void test_case(void **state)
{
    const struct trace_case *c = *state;
    struct trace trace = {.pod_gpus = 8};
    struct error err = {""};

    assert_int_equal(trace_read(&trace, check_file(c->text), &err), !c->error);
    if (c->error) {
        assert_contains(err.text, c->error);
    } else {
        assert_int_equal(trace.jobs.len, 2);
        assert_int_equal(trace.jobs.items[1].submit - trace.jobs.items[0].submit, 90500);
        assert_int_equal(trace.jobs.items[0].duration, HOUR_MS);
    }
    trace_clear(&trace);
}

static void test_every_column(void **state)
{
    const char *path = check_file(
        "name,submit,duration,pods,gpus,cpu,memory,queue,namespace,user,priority,expected_runtime,"
        "evictable,prioirty\nbert,0,1,4,2,500m,1Gi,root.a,ml,ann,-3,2h,yes,1\n");
    struct trace trace = {.pod_gpus = 8};

    (void)state;
    assert_true(trace_read(&trace, path, NULL));

    const struct trace_job *job = &trace.jobs.items[0];

    assert_true(job->pods == 4 && job->gpus == 2 && job->cpu == 500 && job->memory == 1 << 30);
    assert_true(job->priority == -3 && job->declared == 2 * HOUR_MS && job->evictable);
    assert_string_equal(job->name, "bert");
    assert_string_equal(job->queue, "root.a");
    assert_string_equal(job->namespace, "ml");
    assert_string_equal(job->user, "ann");
    assert_int_equal(trace.warnings.len, 1);
    assert_contains(trace.warnings.items[0], "\"prioirty\" is ignored; did you mean \"priority\"?");
    trace_clear(&trace);
}

static void test_totals_are_split_into_pods(void **state)
{
    const char *path = check_file("timestamp,duration,num_gpus,gpu_time,cluster\n"
                                  "2017-10-09 07:00:00,1.0,20,20.0,a\n"
                                  "2017-10-09 07:00:00,1.0,4,4.0,b\n");
    struct trace trace = {.pod_gpus = 8};

    (void)state;
    assert_true(trace_read(&trace, path, NULL));

    const struct trace_job *jobs = trace.jobs.items;

    assert_true(jobs[0].pods == 2 && jobs[0].gpus == 8 && jobs[0].odd_gpus == 4);
    assert_true(jobs[1].pods == 1 && jobs[1].gpus == 4 && jobs[1].odd_gpus == 0);
    assert_string_equal(jobs[1].namespace, "b");
    assert_int_equal(trace.warnings.len, 0);
    trace_clear(&trace);
}

static void test_day_numbers_are_suspect(void **state)
{
    struct trace trace = {.pod_gpus = 8};

    (void)state;
    assert_true(trace_read(&trace, check_file(HEADER "45719.375,1,1\n45720,1,1\n"), NULL));
    assert_int_equal(trace.warnings.len, 1);
    assert_contains(trace.warnings.items[0], "day numbers");
    trace_clear(&trace);
}

static void test_only_a_job_that_another_names_is_awaited(void **state)
{
    const char *path = check_file("name,submit,duration,gpus,after\nFetch,0,1,1,\nb,1,1,1,fetch\n");
    struct trace trace = {.pod_gpus = 8};

    (void)state;
    assert_true(trace_read(&trace, path, NULL));
    assert_true(trace_awaits(&trace, &trace.jobs.items[0]));
    assert_false(trace_awaits(&trace, &trace.jobs.items[1]));
    trace_clear(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_column),
        cmocka_unit_test(test_day_numbers_are_suspect),
        cmocka_unit_test(test_only_a_job_that_another_names_is_awaited),
        cmocka_unit_test(test_totals_are_split_into_pods),
    };

    return RUN_TABLE(test_case, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
