#include "tests/unit/check.h"

#include "base/atom.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/resources.h"
#include "base/strmap.h"
#include "base/text_pool.h"

struct item {
    int key;
    struct heap_handle handle;
    struct link link;
};

static int key_of(const struct heap_handle *handle)
{
    return CONTAINER_OF(handle, struct item, handle)->key;
}

static bool smaller(const struct heap_handle *a, const struct heap_handle *b)
{
    return key_of(a) < key_of(b);
}

static void a_heap_stays_ordered_through_removals_and_new_keys(void **state)
{
    struct heap heap = {.before = smaller};
    struct item items[101] = {0};

    (void)state;
    for (int i = 0; i < 101; i++) {
        items[i].key = i * 37 % 101;
        heap_put(&heap, &items[i].handle);
    }
    for (int i = 0; i < 101; i++) {
        if (items[i].key % 2) {
            heap_remove(&heap, &items[i].handle);
        } else {
            items[i].key = 100 - items[i].key;
            heap_put(&heap, &items[i].handle);
        }
    }
    for (int want = 0; want <= 100; want += 2) {
        assert_int_equal(key_of(heap_first(&heap)), want);
        heap_remove(&heap, heap_first(&heap));
    }
    assert_null(heap_first(&heap));
    heap_clear(&heap);
}

static void items_move_between_lists_during_iteration(void **state)
{
    struct item items[] = {{.key = 1}, {.key = 2}, {.key = 3}};
    struct list all = {0};
    struct list odd = {0};

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(items); i++)
        list_append(&all, &items[i].link);
    LIST_EACH (item, &all, struct item, link) {
        if (item->key % 2)
            list_append(&odd, &item->link);
    }
    assert_int_equal(all.len, 1);
    assert_ptr_equal(all.last, &items[1].link);
    assert_ptr_equal(odd.first, &items[0].link);
    assert_ptr_equal(odd.last, &items[2].link);
}

static void a_map_iterates_in_insertion_order(void **state)
{
    struct strmap map = {0};
    struct buffer seen = {0};

    (void)state;
    strmap_put(&map, "z", "1");
    strmap_put(&map, "a", "2");
    strmap_put(&map, "z", "3");
    STRMAP_EACH (each, &map) {
        buffer_printf(&seen, "%s=%s ", each.key, (char *)each.value);
        strmap_remove(&map, each.key);
    }
    assert_string_equal(seen.data, "z=3 a=2 ");
    assert_int_equal(strmap_len(&map), 0);
    buffer_clear(&seen);
}

static void equal_text_gives_one_atom(void **state)
{
    char text[] = "zone";
    const char *first = atom_get("zone");
    const char *second = atom_get(text);

    (void)state;
    assert_ptr_equal(first, second);
    atom_release(first);
    assert_string_equal(second, "zone");
    atom_release(second);
}

static void subtracting_undoes_a_sum_that_overflowed(void **state)
{
    struct resources total = {0};
    struct resources huge = {0};

    (void)state;
    resources_set(&total, RESOURCE_MEMORY, 7);
    resources_set(&huge, RESOURCE_MEMORY, AMOUNT_MAX);
    for (int i = 0; i < 5; i++)
        resources_add(&total, &huge);
    for (int i = 0; i < 5; i++)
        resources_subtract(&total, &huge);
    assert_int_equal(resources_get(&total, RESOURCE_MEMORY), 7);
    resources_add_times(&total, &huge, 1000);
    assert_int_equal(resources_get(&total, RESOURCE_MEMORY), AMOUNT_MAX);
    resources_clear(&total);
    resources_clear(&huge);
}

static void a_long_error_is_cut_between_characters(void **state)
{
    struct buffer text = {0};
    struct error err;

    (void)state;
    for (int i = 0; i < 600; i++)
        buffer_puts(&text, "é");
    error_set(&err, "%s", text.data);
    error_wrap(&err, "at");
    assert_int_equal(strlen(err.text), 1022);
    assert_memory_equal(err.text, "at: é", 6);
    buffer_clear(&text);
}

static void control_characters_become_visible(void **state)
{
    struct buffer text = {0};

    (void)state;
    buffer_puts_visible(&text, "a\n\x1b[2J\xc2\x9b é");
    assert_string_equal(text.data, "a\\n\\x1b[2J\\x9b é");
    buffer_clear(&text);
}

static void every_entry_of_a_sparse_vector_is_found(void **state)
{
    struct resources set = {0};

    (void)state;
    for (uint32_t i = 0; i < 100; i++) {
        uint32_t id = i * 37 % 100;

        if (id % 3 || id < 4)
            resources_set(&set, id, id + 1);
    }
    for (uint32_t id = 0; id < 110; id++)
        assert_int_equal(resources_get(&set, id), id < 100 && (id % 3 || id < 4) ? id + 1 : 0);
    resources_clear(&set);
    assert_null(resources_find(&set, 0));
}

static void pooled_text_stays_in_place(void **state)
{
    struct text_pool pool = {0};
    char *large = xasprintf("%100000s", "end");
    const char *first = text_pool_add(&pool, "first");

    (void)state;
    for (int i = 0; i < 20000; i++)
        assert_string_equal(text_pool_add(&pool, "filler"), "filler");
    assert_string_equal(text_pool_add(&pool, large), large);
    assert_string_equal(text_pool_add(&pool, ""), "");
    assert_string_equal(first, "first");
    free(large);
    text_pool_clear(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_stays_ordered_through_removals_and_new_keys),
        cmocka_unit_test(items_move_between_lists_during_iteration),
        cmocka_unit_test(a_map_iterates_in_insertion_order),
        cmocka_unit_test(equal_text_gives_one_atom),
        cmocka_unit_test(subtracting_undoes_a_sum_that_overflowed),
        cmocka_unit_test(every_entry_of_a_sparse_vector_is_found),
        cmocka_unit_test(pooled_text_stays_in_place),
        cmocka_unit_test(a_long_error_is_cut_between_characters),
        cmocka_unit_test(control_characters_become_visible),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
