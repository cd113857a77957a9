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
    {"titles, and durations as a clock shows them",
     "GPU jobs, March\r\nExported;2025-04-01\r\n;;\r\n\"Submit\";Duration;GPUs\r\n0;1:00:00;1\r\n"
     "90,5;2-00:00:01;1\r\n",
     NULL},
    {"a line's number counts the titles", "Jobs\n\n" HEADER "0,x,1\n", ":4: duration:"},
    {"jobs above the header", "0,1,1\n" HEADER "0,1,1\n", ":1: no column \"submit\""},
    {"a job named total", "name," HEADER "a,0,3600,1\ntotal,90.5,1,1\n", NULL},
    {"totals that could pass for a job", "name," HEADER "a,1,1,1\nTotal,1,1,1\n,,,\n",
     ":3: this looks like a row of totals (\"Total\"); remove it"},
    {"totals among the jobs", HEADER "0,1,1\nsubtotal:,1,1\n0,1,1\n", ":3: this looks like a row"},
    {"totals with no label", HEADER "0,1,1\n0,2,1\n,3,2\n", ":4: this looks like a row of totals"},
    {"totals in a short row", HEADER "0,1,1\nTOTAL,1\n", ":3: this looks like a row of totals"},
    {"seconds or date serials", HEADER "45719.375,1,1\n45720,1,1\n", "--submit-unit days"},
    {"hours or minutes", HEADER "0,4:30,1\n", ":2: duration: \"4:30\" is not"},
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

/* 45719.375 is 2025-03-03 09:00. */
#define NINE_IN_MARCH (INT64_C(1740992400) * SECOND_MS)

static const struct unit_case {
    const char *name;
    const char *rows;
    enum submit_unit unit;
    int64_t submit;
    int64_t not_before;
    const char *warning;
} unit_cases[] = {
    {"fine decimals are date serials", "45719.375,1,1,45719.5\n45719.3753472222,1,1,\n",
     SUBMIT_UNIT_UNSAID, NINE_IN_MARCH, NINE_IN_MARCH + 3 * HOUR_MS, "read as a spreadsheet's"},
    {"whole numbers are seconds", "45719.0,1,1,\n", SUBMIT_UNIT_UNSAID, 45719000, 0,
     "read as seconds"},
    {"one time that is no serial", "45719.37534,1,1,\n99999,1,1,\n", SUBMIT_UNIT_UNSAID, 45719375,
     0, NULL},
    {"days, as asked", "45719.375,1,1,\n", SUBMIT_UNIT_DAYS, NINE_IN_MARCH, 0, NULL},
    {"seconds, as asked", "45719.37534,1,1,\n", SUBMIT_UNIT_SECONDS, 45719375, 0, NULL},
};

static void test_unit(void **state)
{
    const struct unit_case *c = *state;
    struct trace trace = {.pod_gpus = 8, .unit = c->unit};
    char *text = xasprintf("submit,duration,gpus,start_after\n%s", c->rows);

    assert_true(trace_read(&trace, check_file(text), NULL));
    assert_int_equal(trace.jobs.items[0].submit, c->submit);
    assert_int_equal(trace.jobs.items[0].not_before, c->not_before);
    assert_int_equal(trace.warnings.len, c->warning != NULL);
    if (c->warning)
        assert_contains(trace.warnings.items[0], c->warning);
    trace_clear(&trace);
    free(text);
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
        cmocka_unit_test(test_only_a_job_that_another_names_is_awaited),
        cmocka_unit_test(test_totals_are_split_into_pods),
    };

    return RUN_TABLE(test_case, cases) + RUN_TABLE(test_unit, unit_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
