/* What a job's timeline keeps when there is too much of it. */
#include "tests/unit/check.h"

#include "base/duration.h"
#include "base/text.h"
#include "workload/past.h"
#include "workload/past_record.h"

static struct past *long_troubled_run(void)
{
    struct past *past = past_create();
    char *message = xasprintf("%0600d", 1);

    past_note(past, (struct milestone){1, "Created", NULL, NULL});
    past_note(past, (struct milestone){2, "Running", NULL, NULL});
    for (int i = 1; i <= 3 * TIMELINE_MAX; i++)
        past_note_mishap(past, i * MINUTE_MS, "MemberFailed", message);
    free(message);
    return past;
}

static void test_mishaps_do_not_push_out_the_state(void **state)
{
    struct past *past = long_troubled_run();

    (void)state;
    assert_int_equal(past->timeline.len, TIMELINE_MAX);
    assert_string_equal(past->timeline.items[1].event, "Running");
    past_release(past);
}

static void test_the_record_keeps_every_milestone_and_only_the_newest_messages(void **state)
{
    struct past *past = long_troubled_run();
    struct past *read = past_create();
    json_object *record = json_object_new_object();

    (void)state;
    past_write(past, record);
    assert_in_range(strlen(json_dump(record, NULL)), 8000, 12000);
    past_read(read, record);
    assert_int_equal(read->timeline.len, TIMELINE_MAX);
    assert_null(read->timeline.items[2].message);
    assert_non_null(VEC_LAST(&read->timeline).message);
    json_free(record);
    past_release(read);
    past_release(past);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mishaps_do_not_push_out_the_state),
        cmocka_unit_test(test_the_record_keeps_every_milestone_and_only_the_newest_messages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
