#include <string.h>

#include "kube/watch/list_reader.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"

static void collect(void *context, const char *item, size_t len)
{
    buffer_append(context, item, len);
    buffer_puts(context, "|");
}

static void test_a_list_reads_the_same_wherever_it_is_split(void **state)
{
    char *text = quoted_text(" {'n': 12, 'items': [{'a':'],\\'{'}, {'items':[1]}\n],"
                             "'metadata':{'continue':'t'}}\n");
    char *items = quoted_text("{'a':'],\\'{'}|{'items':[1]}|");
    size_t len = strlen(text);

    (void)state;
    for (size_t cut = 0; cut < len - 1; cut++) {
        struct list_reader reader = {0};
        struct buffer seen = {0};

        assert_true(list_reader_feed(&reader, text, cut, collect, &seen));
        assert_false(list_reader_is_whole(&reader));
        assert_true(list_reader_feed(&reader, text + cut, len - cut, collect, &seen));
        assert_true(list_reader_is_whole(&reader));
        assert_string_equal(buffer_text(&seen), items);
        assert_string_equal(json_text(reader.metadata, "continue"), "t");
        list_reader_clear(&reader);
        buffer_clear(&seen);
    }
    free(items);
    free(text);
}

static bool is_a_list(const char *quoted)
{
    char *text = quoted_text(quoted);
    struct list_reader reader = {0};
    struct buffer seen = {0};
    bool is_list = list_reader_feed(&reader, text, strlen(text), collect, &seen) &&
                   list_reader_is_whole(&reader);

    list_reader_clear(&reader);
    buffer_clear(&seen);
    free(text);
    return is_list;
}

static void test_only_a_list_is_taken_for_one(void **state)
{
    (void)state;
    assert_true(is_a_list("{'items':[]}"));
    assert_true(is_a_list("{'kind':'PodList','metadata':{}}"));
    assert_true(is_a_list("{'kind':'PodList','items':null}"));
    assert_false(is_a_list("{'kind':'Status','metadata':{}}"));
    assert_false(is_a_list("<html>"));
    assert_false(is_a_list("{'items':[}"));
    assert_false(is_a_list("{'items':[]}{"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_list_reads_the_same_wherever_it_is_split),
        cmocka_unit_test(test_only_a_list_is_taken_for_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
