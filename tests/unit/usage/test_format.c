#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "tests/unit/check.h"
#include "usage/format.h"
#include "usage/report.h"

#define FIRST_DAY (20000 * DAY_MS)
#define CONFIGMAP_BYTES_MAX (1 << 20)

/* User number N has used N + 1 seconds, in a namespace of their own. */
static void add_users(struct usage_day *day, struct past_use *past, int users, int queues)
{
    for (int i = 0; i < users; i++) {
        char queue[64];
        char user[64];
        char namespace[64];

        snprintf(queue, sizeof(queue), "root.research.department-%d", i % queues);
        snprintf(user, sizeof(user), "oidc:firstname.lastname-%d@example.com", i);
        snprintf(namespace, sizeof(namespace), "workspace-%d", i);
        usage_day_add(day, &(struct use_key){queue, user, namespace, "NVIDIA-H100-80GB-HBM3"},
                      (i + 1) * 1000.0, 10);
        past_use_recall_recent(past, queue, user, 1.0 / 3);
    }
}

static const struct size_case {
    const char *name;
    int users;
    int queues;
    bool keeps_users;
    bool keeps_queues;
} sizes[] = {
    {"within the stated limit nothing is folded", 3000, 500, true, true},
    {"beyond it the smallest users are", 12000, 500, false, true},
    {"and queues last of all", 12000, 12000, false, false},
};

static void check_totals(const struct usage_days *days, const struct size_case *c)
{
    for (enum usage_by by = USAGE_BY_QUEUE; by <= USAGE_BY_USER; by++) {
        const struct usage_question question = {by, FIRST_DAY, .until = FIRST_DAY + DAY_MS};
        struct usage_report report = {0};

        usage_report_make(&report, days, &question);
        assert_true(report.all.gpu_ms == 500.0 * c->users * (c->users + 1));
        assert_true(report.all.lost_ms == 10.0 * c->users);
        if (by == USAGE_BY_QUEUE) {
            assert_int_equal(report.items.len == (size_t)c->queues, c->keeps_queues);
        } else {
            assert_int_equal(report.items.len == (size_t)c->users, c->keeps_users);
            assert_true(report.items.items[!c->keeps_users]->gpu_ms == 1000.0 * c->users);
        }
        usage_report_clear(&report);
    }
}

static void test_size(void **state)
{
    const struct size_case *c = *state;
    const struct checkpoint times = {FIRST_DAY, FIRST_DAY + DAY_MS, .open_from = FIRST_DAY};
    struct checkpoint read = {0};
    struct usage_days days = {0};
    struct past_use past = {0};

    add_users(usage_days_get(&days, FIRST_DAY), &past, c->users, c->queues);
    add_users(usage_days_get(&days, FIRST_DAY + DAY_MS), &past, c->users, c->queues);

    char *text = checkpoint_write(&times, &days, &past);

    assert_in_range(strlen(text), 0, CONFIGMAP_BYTES_MAX - 1000);
    assert_true(checkpoint_read(&read, text, NULL));
    check_totals(&read.days, c);
    assert_true(json_len(read.recent) >= 3000);
    free(text);
    checkpoint_clear(&read);
    usage_days_clear(&days);
    past_use_clear(&past);
}

#define TIMES "\"version\":1,\"since\":0,\"countedTo\":5,\"openFrom\":\"1970-01-01\""
#define DAY(rows) "{" TIMES ",\"days\":{\"1970-01-01\":{\"names\":[\"a\"],\"rows\":[" rows "]}}}"

static const struct damage_case {
    const char *name;
    const char *text;
    const char *error;
} damages[] = {
    {"no text", NULL, "no text"},
    {"a later version", "{\"version\":2}", "not of version 1"},
    {"no times", "{\"version\":1}", "are not times"},
    {"no days", "{" TIMES "}", "no days"},
    {"a day yet to come", "{" TIMES ",\"days\":{\"1970-01-02\":{}}}", "not one of its open days"},
    {"a name that is missing", DAY("[0,0,0,0,1,0],[0,0,0,1,1,0]"), "row 2 of 1970-01-01"},
    {"text for a number", DAY("[0,0,0,0,\"1\",0]"), "row 1"},
    {"a number out of range", DAY("[0,0,0,0,1e300,0]"), "row 1"},
    {"a bad average", "{" TIMES ",\"days\":{},\"recent\":[[1,null,1]]}", "item 1 of recent"},
};

static void test_damage(void **state)
{
    const struct damage_case *c = *state;
    struct checkpoint read = {0};
    struct error err = {""};

    assert_false(checkpoint_read(&read, c->text, &err));
    assert_contains(err.text, c->error);
    checkpoint_clear(&read);
}

static const struct name_case {
    const char *name;
    const char *field;
} names[] = {
    {"root.team", "\"root.team\""},
    {"a,\"b\"", "\"a,\"\"b\"\"\""},
    {"two\nlines", "\"two\\nlines\""},
    {"=1+1", "\"'=1+1\""},
    {"+1", "\"'+1\""},
    {"-1", "\"'-1\""},
    {"@sum(1)", "\"'@sum(1)\""},
    {" =1", "\"' =1\""},
    {"007", "\"'007\""},
    {"TRUE", "\"'TRUE\""},
    {"mar-1", "\"'mar-1\""},
    {"marketing", "\"marketing\""},
};

static void test_name_stays_text(void **state)
{
    const struct name_case *c = *state;
    struct buffer out = {0};

    csv_put_name(&out, c->name);
    assert_string_equal(out.data, c->field);
    buffer_clear(&out);
}

int main(void)
{
    return RUN_TABLE(test_size, sizes) + RUN_TABLE(test_damage, damages) +
           RUN_TABLE(test_name_stays_text, names);
}
