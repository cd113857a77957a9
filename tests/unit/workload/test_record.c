#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/record.h"

/* Every field that docs/restarts.md lists, each with a value of its own. */
#define FULL                                                                                      \
    "{'version':1,'uid':'u','attempt':2,'queue':'root.a','queuedAt':3,'retries':4,"               \
    "'counted':['p'],'activeMillis':5,'heldGeneration':6,'admitted':true,'running':true,"         \
    "'admittedAt':7,'size':{'worker':8},'seats':{'worker':9},'loanAt':10,'lostSince':11,"         \
    "'reservedAt':12,'plannedAt':30,'reserving':true,'preempting':true,'reservedUntil':13,"       \
    "'reservedNodes':['n1','n1','n2'],'gpuMillis':14,'countedAt':15,'milliGpus':1250,"            \
    "'stopping':true,'setback':'Preempted','setbackMessage':'by b','sentBack':true,"              \
    "'failedAttempts':16,'backoffUntil':17,'avoid':{'n3.example':18},'hasEvicted':true,"          \
    "'evictBy':31,'wastedEvictions':19,'readyAt':20,'endedAt':21,'succeeded':{'worker':'0-2,5'}," \
    "'abandoned':{'ps':'1'},'replacing':{'worker':'3-4'},'interruptions':22,"                     \
    "'interruptedAt':23,'forgivenRestarts':24,'forgivenUntil':25,'overuses':26,'refusals':27,"    \
    "'doom':'a drain','lastValid':'{}','revision':28,'paused':true,'closed':true,"                \
    "'barred':{'n3.example':32},'array':true,'timedOut':true,'arrived':{'driver':29}}"

#define PAST                                                                                     \
    "{'version':1,'uid':'u','doomedAt':1,'failed':true,'timeline':[[2,'Created'],[3,'Waiting','" \
    "Shortage'],"                                                                                \
    "[4,'Interrupted',null,'a drain']],'run':{'queue':'root.a','queuedAt':5,'admittedAt':6,"     \
    "'priority':-7,'attempt':8,'request':{'pods':9},'held':{'pods':10},"                         \
    "'roles':{'worker':[12,11,{'cpu':13}]}},'failure':{'pod':'p','role':'worker','index':0,"     \
    "'node':'n','container':'c','reason':'OOMKilled','message':'m','time':14,'exitCode':137,"    \
    "'restarted':true}}"

static const struct trip_case {
    const char *name;
    const char *stored;
    const char *rewritten;
} trip_cases[] = {
    {"every field", FULL, FULL},
    {"the job's past", PAST, PAST},
    {"a past that makes no sense",
     "{'version':1,'uid':'u','timeline':[[5,'Created'],7,[6],[-1,'Running'],[4,'Admitted']],"
     "'run':{'queue':'no queue'},'failure':{'pod':3}}",
     "{'version':1,'uid':'u','timeline':[[5,'Created'],[5,'Admitted']]}"},
    {"another object's", "{'version':1,'uid':'other','retries':4}", "{'version':1,'uid':'u'}"},
    {"numbers that are not sane",
     "{'version':1,'uid':'u','retries':-1,'attempt':99999999999,'gpuMillis':'x','queue':'q'}",
     "{'version':1,'uid':'u','queue':'q'}"},
    {"indexes up to the first that is malformed",
     "{'version':1,'uid':'u','succeeded':{'a':'1,x,3','b':'4,2','c':'0,1-99999999999'}}",
     "{'version':1,'uid':'u','succeeded':{'a':'1','b':'4','c':'0'}}"},
};

static void test_round_trip(void **state)
{
    const struct trip_case *row = *state;
    char *stored = quoted_text(row->stored);
    json_object *job = JSON_OF("metadata.uid", "u");
    json_object *expected = quoted_json("%s", row->rewritten);
    struct job_record record = {0};

    json_set_text(job, "metadata.annotations." RECORD_KEY, stored);
    assert_true(job_record_read(&record, job, NULL));
    job_record_write(&record, "u", job);

    json_object *written = json_tokener_parse(json_text(job, "metadata.annotations." RECORD_KEY));

    if (!json_object_equal(written, expected))
        fail_msg("written as %s", json_dump(written, NULL));
    job_record_clear(&record);
    json_free(written);
    json_free(expected);
    json_free(job);
    free(stored);
}

int main(void)
{
    return RUN_TABLE(test_round_trip, trip_cases);
}
