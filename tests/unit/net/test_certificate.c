#include "base/duration.h"
#include "net/certificate.h"
#include "tests/unit/check.h"

static const int64_t now = 2000000000 * SECOND_MS;
static const struct certificate_spec by_name = {"test", {"a.b.svc"}, .lifetime_ms = 3 * HOUR_MS};
static const struct certificate_spec by_both = {
    "test", {"a.b.svc", "::1"}, .lifetime_ms = 3 * HOUR_MS};

static void test_it_is_renewed_in_time_and_for_a_new_host(void **state)
{
    json_object *first = certificate_issue(NULL, &by_name, now, NULL);
    json_object *second = certificate_issue(first, &by_both, now, NULL);

    (void)state;
    assert_int_equal(certificate_renew_at(first, &by_name), now + 2 * HOUR_MS);
    assert_int_equal(certificate_renew_at(first, &by_both), 0);
    assert_int_equal(certificate_renew_at(second, &by_both), now + 2 * HOUR_MS);
    assert_string_equal(json_key_text(first, "ca.key"), json_key_text(second, "ca.key"));
    json_free(first);
    json_free(second);
}

static void test_it_is_renewed_at_once_if_its_key_is_anothers(void **state)
{
    json_object *first = certificate_issue(NULL, &by_name, now, NULL);
    json_object *second = certificate_issue(first, &by_name, now, NULL);

    (void)state;
    json_set_key_text(second, "tls.key", json_key_text(first, "tls.key"));
    assert_int_equal(certificate_renew_at(second, &by_name), 0);
    json_free(first);
    json_free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_is_renewed_in_time_and_for_a_new_host),
        cmocka_unit_test(test_it_is_renewed_at_once_if_its_key_is_anothers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
