/* What a batch Job's status on the hub must be, in cases that one version of Kubernetes and one
 * clock cannot produce. */
#include <string.h>

#include "fleet/gated_status.h"
#include "kinds/table.h"
#include "tests/unit/check.h"

#define EARLY "'2025-01-01T00:00:00Z'"
#define LATE "'2025-01-01T00:00:09Z'"
#define HOLDS(type) "{'type':'" type "','status':'True'}"

static json_object *parse(const char *quoted)
{
    char *text = xstrdup(quoted);

    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';

    json_object *value = json_parse(text, strlen(text), NULL);

    assert_non_null(value);
    free(text);
    return value;
}

static const struct status_case {
    const char *name, *stored, *of_copy, *wanted;
} cases[] = {
    {"an older member does not announce an end", "{}",
     "{'startTime':" EARLY ",'active':1,'conditions':[" HOLDS("Failed") "]}",
     "{'startTime':" EARLY ",'conditions':[" HOLDS("Failed") "," HOLDS("FailureTarget") "]}"},
    {"an announcement waits for its end", "{}", "{'conditions':[" HOLDS("FailureTarget") "]}",
     "{'conditions':[]}"},
    {"a member's clock is behind the last one's", "{'startTime':" LATE "}",
     "{'startTime':" EARLY ",'completionTime':" EARLY ",'conditions':[" HOLDS("Complete") "]}",
     "{'startTime':" LATE ",'completionTime':" LATE
     ",'conditions':[" HOLDS("Complete") "," HOLDS("SuccessCriteriaMet") "]}"},
    {"counts never fall", "{'succeeded':3,'failed':1}", "{'succeeded':1,'failed':2}",
     "{'succeeded':3,'failed':2}"},
};

static void test_following_a_copy(void **state)
{
    const struct status_case *c = *state;
    json_object *stored = parse(c->stored);
    json_object *of_copy = parse(c->of_copy);
    json_object *wanted = parse(c->wanted);
    json_object *status = gated_status_follow(&batch_job_kind, stored, of_copy, 0);

    if (!json_object_equal(status, wanted))
        fail_msg("%s", json_dump(status, NULL));
    json_free(status);
    json_free(wanted);
    json_free(of_copy);
    json_free(stored);
}

int main(void)
{
    return RUN_TABLE(test_following_a_copy, cases);
}
