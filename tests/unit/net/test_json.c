#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "net/json_prune.h"
#include "net/json_scan.h"
#include "net/timestamp.h"
#include "tests/unit/check.h"

static json_object *parse(const char *text)
{
    return json_parse(text, strlen(text), NULL);
}

static const struct refusal_case {
    const char *name;
    const char *text;
    const char *error;
} refusals[] = {
    {"nothing", "", "invalid JSON"},
    {"a cut object", "{\"a\":[1,", "unexpected end"},
    {"two values", "{} {}", "invalid JSON at byte 3"},
    {"a trailing comma", "{\"a\":1,}", "invalid JSON"},
    {"null", "null", "null"},
};

static void test_refusal(void **state)
{
    const struct refusal_case *c = *state;
    struct error err;

    assert_null(json_parse(c->text, strlen(c->text), &err));
    assert_contains(err.text, c->error);

    json_object *next = parse(" [1]\r\n");

    assert_int_equal(json_len(next), 1);
    json_free(next);
}

static void test_nesting_has_a_limit(void **state)
{
    char text[2 * (JSON_MAX_DEPTH + 1)];
    struct error err;

    (void)state;
    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    assert_null(json_parse(text, sizeof(text), &err));
    assert_contains(err.text, "nesting too deep");

    json_object *deepest = json_parse(text + 1, sizeof(text) - 2, NULL);

    assert_non_null(deepest);
    json_free(deepest);
}

static void test_getters_do_not_coerce(void **state)
{
    json_object *root = parse("{\"a\":{\"size\":\"4Gi\",\"n\":4,\"x.y\":\"dotted\",\"f\":1.5}}");
    size_t visited = 0;

    (void)state;
    assert_int_equal(json_int(root, "a.size", -1), -1);
    assert_int_equal(json_int(root, "a.f", -1), -1);
    assert_int_equal(json_int(root, "a.n", -1), 4);
    assert_null(json_text(root, "a.n"));
    assert_null(json_text(root, "a.size.deeper"));
    assert_true(json_flag(root, "a.n", true));
    assert_string_equal(json_key_text(json_map(root, "a"), "x.y"), "dotted");
    JSON_EACH (each, root)
        visited++;
    JSON_EACH_KEY (each, json_at(root, "a.size"))
        visited++;
    assert_int_equal(visited, 0);
    json_free(root);
}

static void test_setters_make_their_path(void **state)
{
    json_object *root = JSON_OF("a.b", "1", "left", NULL, "c", "x/y");

    (void)state;
    json_set_int(root, "c.d", 2);
    json_set_text(root, "a.gone", NULL);
    json_push_text(json_ensure_array(root, "a.list"), "z");
    json_remove(root, "a.b");
    assert_string_equal(json_dump(root, NULL),
                        "{\"a\":{\"gone\":null,\"list\":[\"z\"]},\"c\":{\"d\":2}}");
    json_free(root);
}

static void test_written_text_reads_back(void **state)
{
    const char *text = "a\"b\\c\nd\x01 \xc3\xa9";
    struct buffer out = {0};

    (void)state;
    json_write_text(&out, text);

    json_object *value = parse(out.data);

    assert_string_equal(json_text(value, ""), text);
    json_free(value);
    buffer_clear(&out);
}

static void assert_span(struct json_span span, const char *want)
{
    assert_int_equal(span.len, strlen(want));
    assert_memory_equal(span.start, want, span.len);
}

static const char list[] =
    "{\"a\":{\"items\":\"]\\\"}\\\\\"}, \"items\" : [ {\"b\":[1]} ,2,\"]\" ]}";

static void test_scanning_ignores_what_strings_hold(void **state)
{
    struct json_span items = json_scan_key((struct json_span){list, strlen(list)}, "items");

    (void)state;
    assert_span(items, "[ {\"b\":[1]} ,2,\"]\" ]");
    assert_null(json_scan_key((struct json_span){list, strlen(list)}, "b").start);
}

static void test_scanning_stops_at_any_cut(void **state)
{
    (void)state;
    for (size_t len = 1; len < strlen(list) - 1; len++) {
        char *cut = xmemdup(list, len);

        assert_null(json_scan_key((struct json_span){cut, len}, "items").start);
        free(cut);
    }
}

/* Runs of escaped quotes are passed in blocks, so each ending is tried at every offset. */
static void test_a_string_full_of_escaped_quotes_ends_where_it_should(void **state)
{
    static const char *const endings[] = {"\"", "\\\"\"", "\\\\\"", "\\\\\\\"\""};

    (void)state;
    for (size_t i = 0; i < 200 * ARRAY_LEN(endings); i++) {
        struct buffer text = {0};

        buffer_puts(&text, "\"\\\"");
        for (size_t step = 0; step < i / ARRAY_LEN(endings); step++)
            buffer_puts(&text, step % 70 == 69 ? "\\\"" : "x");
        buffer_puts(&text, endings[i % ARRAY_LEN(endings)]);

        size_t len = text.len;
        char *cut = xmemdup(text.data, len - 1);

        buffer_printf(&text, "%200s\"", "");
        assert_int_equal(json_scan_value((struct json_span){text.data, text.len}).len, len);
        assert_null(json_scan_value((struct json_span){cut, len - 1}).start);
        buffer_clear(&text);
        free(cut);
    }
}

static const struct json_prune_rule inner[] = {{.key = "x"}, {0}};
static const struct json_prune_rule outer[] = {{"in", inner}, {.key = "out"}, {0}};

static const struct pruning_case {
    const char *name;
    const char *text;
    const char *want; /* NULL if it is not JSON */
} prunings[] = {
    {"first, middle and last", "{\"out\":1,\"a\":2,\"out\":[],\"b\":3,\"out\":{}}",
     "{\"a\":2,\"b\":3}"},
    {"only where the rules say", "{\"x\":{\"out\":1},\"in\":{\"x\":1,\"out\":2,\"xx\":3}}",
     "{\"x\":{\"out\":1},\"in\":{\"out\":2,\"xx\":3}}"},
    {"each map of a list", "{\"in\":[{\"x\":1},7,{},[{\"x\":1}]]}",
     "{\"in\":[{},7,{},[{\"x\":1}]]}"},
    {"neither map nor list", "{\"in\":null}", "{\"in\":null}"},
    {"spaces", " { \"out\" : 1 ,\n\"in\" : [ ] } ", "{\"in\":[]}"},
    {"escapes", "{\"out\":\"\\\\\\\"}\\\\\",\"\":1}", "{\"\":1}"},
    {"a comma too many", "{\"out\":1,}", NULL},
    {"no comma", "{\"out\":1 \"a\":2}", NULL},
    {"text after it", "{\"out\":1}}", NULL},
    {"a bad word that is kept", "{\"out\":1,\"a\":nope}", NULL},
};

static void test_pruning(void **state)
{
    const struct pruning_case *c = *state;
    struct error err = {0}, plain = {0};
    json_object *value = json_parse_pruned(c->text, strlen(c->text), outer, &err);

    if (c->want) {
        assert_string_equal(json_dump(value, NULL), c->want);
    } else {
        assert_null(value);
        assert_null(json_parse(c->text, strlen(c->text), &plain));
        assert_string_equal(err.text, plain.text);
    }
    json_free(value);
}

static const struct time_case {
    const char *name;
    int64_t ms;
} times[] = {
    {"2024-02-29T12:00:00Z", 1709208000000},
    {"2024-02-29T12:00:00.123456Z", 1709208000123},
    {"2024-02-29T12:00:00.5Z", 1709208000500},
    {"2024-02-29T14:30:00+02:30", 1709208000000},
    {"2024-02-29T07:00:00-05:00", 1709208000000},
    {"2024-02-29T12:00:00", -1},
    {"2024-02-29T12:00:00Z ", -1},
    {"yesterday", -1},
};

static void test_time(void **state)
{
    const struct time_case *c = *state;

    assert_int_equal(timestamp_parse(c->name, -1), c->ms);
}

static void test_times_are_written_in_utc(void **state)
{
    (void)state;
    assert_string_equal(timestamp_format(1709208000999).text, "2024-02-29T12:00:00Z");
    assert_string_equal(timestamp_format_micro(1709208000012).text, "2024-02-29T12:00:00.012000Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nesting_has_a_limit),
        cmocka_unit_test(test_getters_do_not_coerce),
        cmocka_unit_test(test_setters_make_their_path),
        cmocka_unit_test(test_written_text_reads_back),
        cmocka_unit_test(test_scanning_ignores_what_strings_hold),
        cmocka_unit_test(test_scanning_stops_at_any_cut),
        cmocka_unit_test(test_a_string_full_of_escaped_quotes_ends_where_it_should),
        cmocka_unit_test(test_times_are_written_in_utc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_refusal, refusals) +
           RUN_TABLE(test_pruning, prunings) + RUN_TABLE(test_time, times);
}
