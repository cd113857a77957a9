#include "base/duration.h"
#include "base/error.h"
#include "sched/specs.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/request.h"

#define KUEUE "'kueue.x-k8s.io/queue-name':'kueue'"
#define POLICY "'runPolicy':{'schedulingPolicy':{'queue':'policy','priorityClass':'policy'}}"
#define YUNIKORN "'yunikorn.apache.org/queue':'yunikorn'"
#define EXPECTED(time) "'muster/expected-runtime':'" time "'"
#define AT_MOST(seconds) "'kueue.x-k8s.io/max-exec-time-seconds':'" seconds "'"
#define NO_PREEMPTION "'yunikorn.apache.org/allow-preemption':'false'"

/* What a row leaves out must not be asked for. */
static const struct request_case {
    const char *name;
    const char *labels, *annotations, *spec, *template_labels;
    const char *queue, *class;
    int64_t runtime;
    bool may_be_alias, evictable, last_victim;
    const char *error;
    const char *after;
} cases[] = {
    {.name = "nothing"},
    {"muster's queue first", "'muster/queue':'own'," KUEUE, YUNIKORN, .queue = "own"},
    {"then Kueue's", KUEUE, YUNIKORN, POLICY, .queue = "kueue", .class = "policy",
     .may_be_alias = true},
    {"then the policy's", .annotations = YUNIKORN, .spec = POLICY, .queue = "policy",
     .class = "policy"},
    {"then YuniKorn's", "'queue':'old'", YUNIKORN, .queue = "yunikorn"},
    {"then its old label", "'queue':'old'", .template_labels = YUNIKORN, .queue = "old"},
    {"then the template's", .template_labels = YUNIKORN, .queue = "yunikorn"},
    {"an empty label names no queue", "'muster/queue':''," KUEUE, .queue = "kueue",
     .may_be_alias = true},
    {"muster's key as an annotation names none", .annotations = "'muster/queue':'own'"},
    {"Kueue's priority first", "'kueue.x-k8s.io/priority-class':'kueue'", .spec = POLICY,
     .queue = "policy", .class = "kueue"},

    {"the expected time is the shortest", AT_MOST("7200"), EXPECTED("90m"),
     "'activeDeadlineSeconds':7200", .runtime = 90 * MINUTE_MS},
    {"Kueue's is", AT_MOST("60"), EXPECTED("90m"), "'activeDeadlineSeconds':7200",
     .runtime = MINUTE_MS},
    {"the deadline is", AT_MOST("60"), EXPECTED("90m"), "'activeDeadlineSeconds':5",
     .runtime = 5 * SECOND_MS},
    {"a bad expected time", .annotations = EXPECTED("soon"),
     .error = "metadata.annotations.muster/expected-runtime"},
    {"no seconds", AT_MOST("0"), .error = "metadata.labels.kueue.x-k8s.io/max-exec-time-seconds"},
    {"a unit on the seconds", AT_MOST("5m"), .error = "not \"5m\""},
    {"too many seconds", AT_MOST("9223372036854775807"), .error = "max-exec-time-seconds"},

    {"not evictable", .annotations = "'muster/evictable':'false'", .last_victim = true},
    {"dependencies as people write them",
     .annotations = "'muster/after':'TFJob/a, jobs.batch/b-1,tfjob/a'", .after = "tfjob/a,job/b-1"},
    {"a dependency without a kind", .annotations = "'muster/after':'a'",
     .error = "muster/after: \"a\" is not KIND/NAME"},
    {"a dependency in another namespace", .annotations = "'muster/after':'Job/other/a'",
     .error = "in the same namespace"},
    {"a start without a zone", .annotations = "'muster/start-after':'2027-03-01T22:00:00'",
     .error = "muster/start-after: \"2027-03-01T22:00:00\" could be in any time zone"},

    {"YuniKorn's opt-out", .template_labels = NO_PREEMPTION, .last_victim = true},
    {"muster's word before YuniKorn's", .annotations = "'muster/evictable':'true'," NO_PREEMPTION,
     .evictable = true},
    {"neither true nor false", .annotations = "'muster/evictable':'yes'",
     .error = "muster/evictable: must be false or true"},
    {"a bad interval", .annotations = "'muster/checkpoint-every':'hourly'",
     .error = "metadata.annotations.muster/checkpoint-every"},
    {"a bad notice", .annotations = "'muster/notice':'-1m'",
     .error = "metadata.annotations.muster/notice"},
    {"a bad report is only ignored", .annotations = "'muster/checkpointed-at':'just now'"},
    {"a bad GPU wish", .annotations = "'muster/gpu-memory':'lots'", .error = "muster/gpu-memory"},
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void test_request(void **state)
{
    const struct request_case *row = *state;
    json_object *job =
        quoted_json("{'metadata':{'labels':{%s},'annotations':{%s}},'spec':{%s}}",
                    or_empty(row->labels), or_empty(row->annotations), or_empty(row->spec));
    json_object *template =
        quoted_json("{'metadata':{'labels':{%s}}}", or_empty(row->template_labels));
    struct job_request request;
    struct gang_spec gang = {0};
    struct error err;

    assert_int_equal(job_request_read_plain(&request, job, template, &err), !row->error);
    if (row->error) {
        assert_contains(err.text, row->error);
    } else {
        job_request_describe(&request, NULL, &gang);
        assert_string_equal(or_empty(gang.queue), or_empty(row->queue));
        assert_int_equal(gang.kueue_name, row->may_be_alias);
        assert_string_equal(or_empty(job_request_class(&request)), or_empty(row->class));
        assert_int_equal(gang.runtime, row->runtime);
        assert_string_equal(or_empty(gang.after), or_empty(row->after));
        assert_int_equal(gang.evictable, row->evictable);
        assert_int_equal(gang.last_victim, row->last_victim);
    }
    job_request_clear(&request);
    json_free(template);
    json_free(job);
}

int main(void)
{
    return RUN_TABLE(test_request, cases);
}
