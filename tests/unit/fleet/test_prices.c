#include <string.h>

#include "fleet/prices.h"
#include "tests/unit/check.h"

#define KNOWN "{\"template/t\":{\"nvidia.com/gpu\":2}}"

/* Whoever may edit a job may edit the prices in its record. */
static const struct price_case {
    const char *name, *recorded, *wanted;
} cases[] = {
    {"a higher price counts", "{\"template/t\":{\"nvidia.com/gpu\":3}}",
     "{\"template/t\":{\"nvidia.com/gpu\":3}}"},
    {"a lower one does not", "{\"template/t\":{\"nvidia.com/gpu\":1}}", KNOWN},
    {"nor a negative one", "{\"template/t\":{\"cpu\":-8}}", KNOWN},
    {"nor one that is no number", "{\"template/t\":{\"cpu\":\"8\"}}", KNOWN},
    {"a huge one cannot overflow", "{\"template/t\":{\"nvidia.com/gpu\":9223372036854775807}}",
     "{\"template/t\":{\"nvidia.com/gpu\":72057594037927936}}"},
};

static void test_raising_prices(void **state)
{
    const struct price_case *c = *state;
    json_object *prices = json_parse(KNOWN, strlen(KNOWN), NULL);
    json_object *recorded = json_parse(c->recorded, strlen(c->recorded), NULL);

    prices_raise(prices, recorded);
    assert_string_equal(json_dump(prices, NULL), c->wanted);
    json_free(recorded);
    json_free(prices);
}

int main(void)
{
    return RUN_TABLE(test_raising_prices, cases);
}
