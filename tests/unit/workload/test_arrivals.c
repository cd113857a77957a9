#include "tests/unit/check.h"
#include "workload/arrivals.h"

#define SECOND 7000

static void test_jobs_of_one_second_keep_their_order(void **state)
{
    struct arrivals arrivals = {0};

    (void)state;
    assert_int_equal(arrivals_add(&arrivals, SECOND), SECOND);
    assert_int_equal(arrivals_add(&arrivals, SECOND), SECOND + 1);
    assert_int_equal(arrivals_add(&arrivals, SECOND + 1000), SECOND + 1000);
    /* Another kind's watch was slower. */
    assert_int_equal(arrivals_add(&arrivals, SECOND), SECOND + 999);
    assert_int_equal(arrivals_add(&arrivals, SECOND + 1000), SECOND + 1001);
}

static void test_a_restart_within_the_second_lets_no_job_pass(void **state)
{
    struct arrivals arrivals = {0};

    (void)state;
    assert_int_equal(arrivals_recall(&arrivals, SECOND, SECOND + 3), SECOND + 3);
    assert_int_equal(arrivals_recall(&arrivals, SECOND, 0), SECOND);
    assert_int_equal(arrivals_add(&arrivals, SECOND), SECOND + 4);
}

static void test_a_job_that_was_missed_comes_between_the_old_and_the_new(void **state)
{
    struct arrivals arrivals = {0};
    int64_t missed = arrivals_add_missed(&arrivals, SECOND);

    (void)state;
    assert_true(arrivals_recall(&arrivals, SECOND, SECOND + 3) < missed);
    assert_true(arrivals_add(&arrivals, SECOND) > missed);
}

static void test_a_record_from_another_second_moves_nobody(void **state)
{
    struct arrivals arrivals = {0};

    (void)state;
    assert_int_equal(arrivals_recall(&arrivals, SECOND, SECOND + 90000), SECOND);
    assert_int_equal(arrivals_add(&arrivals, SECOND + 1000), SECOND + 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jobs_of_one_second_keep_their_order),
        cmocka_unit_test(test_a_restart_within_the_second_lets_no_job_pass),
        cmocka_unit_test(test_a_job_that_was_missed_comes_between_the_old_and_the_new),
        cmocka_unit_test(test_a_record_from_another_second_moves_nobody),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
