#include "base/calendar.h"
#include "tests/unit/check.h"

static const struct period_case {
    const char *name;
    enum period period;
    const char *day;
    const char *start;
    const char *end;
} cases[] = {
    {"a leap February", PERIOD_MONTH, "2024-02-29", "2024-02-01", "2024-03-01"},
    {"a long month", PERIOD_MONTH, "2025-01-31", "2025-01-01", "2025-02-01"},
    {"the last month", PERIOD_MONTH, "2025-12-01", "2025-12-01", "2026-01-01"},
    {"a Sunday ends its week", PERIOD_WEEK, "2025-01-05", "2024-12-30", "2025-01-06"},
    {"a Monday begins one", PERIOD_WEEK, "2025-01-06", "2025-01-06", "2025-01-13"},
    {"a day", PERIOD_DAY, "2025-03-30", "2025-03-30", "2025-03-31"},
};

static void test_period(void **state)
{
    const struct period_case *c = *state;

    for (int64_t within = 0; within < DAY_MS; within += DAY_MS - 1) {
        int64_t time = date_parse(c->day) + within;

        assert_int_equal(period_start(c->period, time), date_parse(c->start));
        assert_string_equal(date_format(period_end(c->period, time)).text, c->end);
    }
}

static void test_only_real_dates_are_read(void **state)
{
    static const char *const bad[] = {"2025-02-30",  "2025-1-2", "01/02/2025",
                                      "2025-01-02x", "",         NULL};

    (void)state;
    assert_int_equal(date_parse("1970-01-02"), DAY_MS);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(date_parse(bad[i]), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_only_real_dates_are_read)};

    return RUN_TABLE(test_period, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
