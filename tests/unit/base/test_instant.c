#include "base/instant.h"
#include "tests/unit/check.h"

#define MOMENT INT64_C(1800000000000)

static const struct instant_case {
    const char *name;
    int64_t ms;
} cases[] = {
    {"2027-01-15T08:00:00Z", MOMENT},
    {"2027-01-15t08:00:00z", MOMENT},
    {"2027-01-15 08:00:00+00:00", MOMENT},
    {"2027-01-15 08:00 UTC", MOMENT},
    {"2027-01-15T13:30:00+05:30", MOMENT},
    {"2027-01-14 23:00:00 -0900", MOMENT},
    {"2027-01-15T08:00:00.250999Z", MOMENT + 250},
};

static void test_instant(void **state)
{
    const struct instant_case *row = *state;
    int64_t ms = 0;

    assert_true(instant_parse(row->name, &ms, NULL));
    assert_int_equal(ms, row->ms);
}

int main(void)
{
    return RUN_TABLE(test_instant, cases);
}
