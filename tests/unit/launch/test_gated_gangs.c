/* The gangs that other controllers' pods and jobs become, as docs/workloads.md describes them. */
#include "launch/gated/controller.h"
#include "tests/unit/launch/rig.h"

#define KUEUE "'kueue.x-k8s.io/pod-group-name':'k'"
#define TOTAL(n) "'kueue.x-k8s.io/pod-group-total-count':'" #n "'"
#define COSCHEDULING "'scheduling.x-k8s.io/pod-group':'g'"
#define VOLCANO "'scheduling.k8s.io/group-name':'g'"
#define TASK(name) VOLCANO ",'volcano.sh/task-spec':'" name "'"
#define REPLICAS(n) "'scheduling.volcano.sh/group-min-member':'" #n "'"
#define REPLICA_SET "'apiVersion':'apps/v1','kind':'ReplicaSet','name':'rs','uid':'rs'"
#define MEMBER_OF(name) "'yunikorn.apache.org/task-group-name':'" name "'"
#define TASK_GROUPS(cpus)                                                       \
    "'yunikorn.apache.org/"                                                     \
    "task-groups':[{'name':'driver','minMember':1,'minResource':{'cpu':'" #cpus \
    "'}},{'name':'exec','minMember':3,'minResource':{'cpu':'2'}}]"
#define APP "'applicationId':'app'"
#define SUCCEEDED "'phase':'Succeeded'"

static const struct naming {
    const char *name;
    const char *labels, *annotations;
    const struct kind *kind;
    const char *group;
} namings[] = {
    {"no marks", APP, "", &pod_kind, "p"},
    {"an empty name is none", "'scheduling.x-k8s.io/pod-group':''", "", &pod_kind, "p"},
    {"Kueue's name as an annotation", "", KUEUE, &pod_group_kind, "k"},
    {"Kueue before coscheduling", KUEUE "," COSCHEDULING, "", &pod_group_kind, "k"},
    {"coscheduling before Volcano", COSCHEDULING, VOLCANO, &coscheduling_kind, "g"},
    {"Volcano before YuniKorn", APP, VOLCANO "," MEMBER_OF("a"), &volcano_kind, "g"},
    {"YuniKorn before replicas", APP, MEMBER_OF("a") "," REPLICAS(2), &task_groups_kind, "app"},
    {"replicas go by their controller", "", REPLICAS(2), &pod_group_kind, "rs"},
    {"YuniKorn's id before the old label", APP,
     MEMBER_OF("a") ",'yunikorn.apache.org/app-id':'new'", &task_groups_kind, "new"},
    {"Spark's id", "'spark-app-selector':'spark'", MEMBER_OF("a"), &task_groups_kind, "spark"},
};

static void test_naming(void **state)
{
    const struct naming *row = *state;
    json_object *pod = sample_json("{'metadata':{'name':'p','labels':{%s},'annotations':{%s},"
                                   "'ownerReferences':[{'controller':true," REPLICA_SET "}]}}",
                                   row->labels, row->annotations);
    struct gang_name name = pod_gang_name(pod);

    assert_ptr_equal(name.kind, row->kind);
    assert_string_equal(name.name, row->group);
    json_free(pod);
}

static const struct scene single_pods[] = {
    {"each is a gang of one",
     {{.pods = 1}, {.pods = 1, .labels = IN_A}},
     .gangs = "Pod p1: launching in root.default, main 1/1; Pod p2: launching in root.a, main 1/1"},
    {"Volcano's queue annotation",
     {{.pods = 1, .annotations = "'scheduling.volcano.sh/queue-name':'b'"}},
     .gangs = "Pod p1: launching in root.b, main 1/1"},
    {"another scheduler's pod is left alone",
     {{.pods = 1, .labels = COSCHEDULING, .spec = "'schedulerName':'other','schedulingGates':[]"}},
     .gangs = ""},
    {"another scheduler's GPU pod is charged",
     {{.pods = 1,
       .labels = IN_A,
       .spec = BOUND
       ",'schedulerName':'other','containers':[{'resources':{'limits':{'nvidia.com/gpu':'1'}}}]"}},
     .gangs = "Pod p1: running in root.a, main 1/1"},
    {"a bad annotation",
     {{.pods = 1, .annotations = "'muster/evictable':'yes'"}},
     "Pod p1: waiting",
     "muster/evictable",
     "InvalidAnnotation: "},
    {"a bad annotation on one that runs",
     {{.pods = 1, .annotations = "'muster/evictable':'yes'", .spec = BOUND}},
     "Pod p1: running in root.default, main 1/1",
     .warning = "InvalidAnnotation: "},
    {"an unknown priority class",
     {{.pods = 1, .labels = "'kueue.x-k8s.io/priority-class':'gold'"}},
     "Pod p1: waiting",
     .why = "named gold"},
};

static const struct scene kueue_groups[] = {
    {"the surplus pod is the newest, whatever its name",
     {{.pods = 1, .labels = KUEUE, .annotations = TOTAL(1)},
      {.pods = 1, .labels = KUEUE, .annotations = TOTAL(1), .seconds_older = 1}},
     "PodGroup k: launching in root.default, main 1/1",
     .warning = "ExcessPodDeleted: pod p1"},
    {"complete",
     {{.pods = 3, .labels = KUEUE "," IN_A, .annotations = TOTAL(3)}},
     .gangs = "PodGroup k: launching in root.a, main 3/3"},
    {"one short",
     {{.pods = 2, .labels = KUEUE, .annotations = TOTAL(3)}},
     "PodGroup k: waiting",
     "2 of the 3 pods",
     "IncompleteGroup: "},
    {"too large to fit",
     {{.pods = 9, .labels = KUEUE, .annotations = TOTAL(9)}},
     "PodGroup k: waiting",
     .why = "cpu"},
    {"a role for each size",
     {{.pods = 1, .labels = KUEUE, .annotations = TOTAL(3), .spec = CPUS(2)},
      {.pods = 2, .labels = KUEUE, .annotations = TOTAL(3)}},
     .gangs = "PodGroup k: launching in root.default, main 1/1, main-2 2/2"},
    {"fast admission holds room for the rest",
     {{.pods = 1,
       .labels = KUEUE,
       .annotations = TOTAL(3) ",'kueue.x-k8s.io/pod-group-fast-admission':'true'"}},
     .gangs = "PodGroup k: launching in root.default, main 3/3"},
    {"a pod that has succeeded counts",
     {{.pods = 1, .labels = KUEUE, .annotations = TOTAL(2), .spec = BOUND, .status = SUCCEEDED},
      {.pods = 1, .labels = KUEUE, .annotations = TOTAL(2)}},
     .gangs = "PodGroup k: launching in root.default, main 1/1"},
    {"a pod that has failed does not",
     {{.pods = 1,
       .labels = KUEUE,
       .annotations = TOTAL(2),
       .spec = BOUND,
       .status = "'phase':'Failed'"},
      {.pods = 1, .labels = KUEUE, .annotations = TOTAL(2)}},
     "PodGroup k: waiting",
     "1 of the 2 pods",
     "IncompleteGroup: "},
    {"all have ended",
     {{.pods = 2, .labels = KUEUE, .annotations = TOTAL(2), .spec = BOUND, .status = SUCCEEDED}},
     .gangs = "PodGroup k: finished"},
    {"no count",
     {{.pods = 1, .labels = KUEUE}},
     "PodGroup k: waiting",
     "pod-group-total-count must be",
     "InvalidGroup: "},
    {"a count of 0",
     {{.pods = 1, .labels = KUEUE, .annotations = TOTAL(0)}},
     "PodGroup k: waiting",
     "not \"0\"",
     "InvalidGroup: "},
    {"two counts",
     {{.pods = 1, .labels = KUEUE, .annotations = TOTAL(2)},
      {.pods = 1, .labels = KUEUE, .annotations = TOTAL(3)}},
     "PodGroup k: waiting",
     "p1 and p2 disagree on kueue.x-k8s.io/pod-group-total-count",
     "InvalidGroup: "},
    {"two queues",
     {{.pods = 1, .labels = KUEUE "," IN_A, .annotations = TOTAL(2)},
      {.pods = 1, .labels = KUEUE "," IN_B, .annotations = TOTAL(2)}},
     "PodGroup k: waiting",
     "disagree on muster/queue",
     "InvalidGroup: "},
};

#define NATIVE(policy) .kind = &native_pod_group_kind, .spec = "'schedulingPolicy':" policy
#define AT_LEAST(n) "{'gang':{'minCount':" #n "}}"
#define IN_NATIVE "'schedulingGroup':{'podGroupName':'g'}"

static const struct scene native_groups[] = {
    {"one with no pods is not muster's", {{NATIVE(AT_LEAST(2))}}, .gangs = ""},
    {"its minimum, and its queue",
     {{NATIVE(AT_LEAST(2)), .labels = IN_A}, {.pods = 3, .spec = IN_NATIVE}},
     .gangs = "PodGroup g: launching in root.a, main 2/3"},
    {"one short",
     {{NATIVE(AT_LEAST(3))}, {.pods = 2, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     "2 of the 3 pods",
     "IncompleteGroup: "},
    {"too large to fit",
     {{NATIVE(AT_LEAST(9))}, {.pods = 9, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     .why = "cpu"},
    {"a basic one starts pod by pod",
     {{NATIVE("{'basic':{}}")}, {.pods = 9, .spec = IN_NATIVE}},
     .gangs = "PodGroup g: launching in root.default, main 1/9"},
    {"one that is disrupted whole has no member to spare",
     {{NATIVE(AT_LEAST(2) ",'disruptionMode':{'all':{}}")},
      {.pods = 3, .spec = IN_NATIVE "," BOUND}},
     .gangs = "PodGroup g: running in root.default, main 3/3"},
    {"its topology",
     {{NATIVE(AT_LEAST(2) ",'schedulingConstraints':{'topology':[{'key':'rack'}]}")},
      {.pods = 2, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     .why = "topology label"},
    {"its priority class",
     {{NATIVE(AT_LEAST(1) ",'priorityClassName':'gold'")}, {.pods = 1, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     .why = "gold"},
    {"no such group",
     {{.pods = 1, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     .why = "no PodGroup"},
    {"an unknown policy",
     {{NATIVE("{'other':{}}")}, {.pods = 1, .spec = IN_NATIVE}},
     "PodGroup g: waiting",
     "minCount",
     "InvalidGroup: "},
};

static const struct scene coscheduling_groups[] = {
    {"a bound pod counts once towards the minimum",
     {{.kind = &coscheduling_kind, .spec = "'minMember':2"},
      {.pods = 1, .labels = COSCHEDULING, .spec = BOUND},
      {.pods = 1, .labels = COSCHEDULING, .spec = CPUS(2)},
      {.pods = 1, .labels = COSCHEDULING}},
     .gangs = "PodGroup g: running in root.default, main 1/2, main-2 1/1"},
    {"only minMember has to fit",
     {{.kind = &coscheduling_kind, .spec = "'minMember':2"},
      {.pods = 9, .labels = COSCHEDULING "," IN_B}},
     .gangs = "PodGroup g: launching in root.b, main 2/9"},
    {"the PodGroup's queue before its pods'",
     {{.kind = &coscheduling_kind, .labels = IN_A}, {.pods = 1, .labels = COSCHEDULING "," IN_B}},
     .gangs = "PodGroup g: launching in root.a, main 1/1"},
    {"pods in two queues",
     {{.kind = &coscheduling_kind},
      {.pods = 1, .labels = COSCHEDULING "," IN_A},
      {.pods = 1, .labels = COSCHEDULING "," IN_B}},
     "PodGroup g: waiting",
     "disagree on muster/queue",
     "InvalidGroup: "},
    {"one short",
     {{.kind = &coscheduling_kind, .spec = "'minMember':3"}, {.pods = 2, .labels = COSCHEDULING}},
     "PodGroup g: waiting",
     "2 of the 3 pods",
     "IncompleteGroup: "},
    {"no warning before its time-out",
     {{.kind = &coscheduling_kind, .spec = "'minMember':3,'scheduleTimeoutSeconds':2000000000"},
      {.pods = 2, .labels = COSCHEDULING}},
     "PodGroup g: waiting",
     .why = "2 of the 3 pods"},
    {"no PodGroup",
     {{.pods = 2, .labels = COSCHEDULING}},
     "PodGroup g: waiting",
     "no PodGroup named g",
     "IncompleteGroup: "},
    {"Volcano's PodGroup is another",
     {{.kind = &volcano_kind, .status = "'phase':'Completed'"},
      {.pods = 1, .labels = COSCHEDULING}},
     "PodGroup g: finished; PodGroup g: waiting",
     "no PodGroup named g",
     "IncompleteGroup: "},
};

static const struct scene volcano_groups[] = {
    {"no room is held for a group that cannot be read",
     {{.kind = &volcano_kind,
       .annotations = "'muster/evictable':'yes'",
       .spec = "'minMember':2,'minResources':{'cpu':'2'}"}},
     "PodGroup g: waiting",
     .warning = "InvalidAnnotation"},
    {"each task's minimum",
     {{.kind = &volcano_kind,
       .spec = "'queue':'a','minMember':3,'minTaskMember':{'ps':1,'worker':2}"},
      {.pods = 3, .annotations = TASK("worker")},
      {.pods = 2, .annotations = TASK("ps")}},
     .gangs = "PodGroup g: launching in root.a, worker 2/3, ps 1/2"},
    {"enough pods, but none of one task",
     {{.kind = &volcano_kind, .spec = "'minMember':2,'minTaskMember':{'ps':1}"},
      {.pods = 3, .annotations = TASK("worker")}},
     "PodGroup g: waiting",
     "task ps",
     "IncompleteGroup: "},
    {"tasks above minMember are ignored",
     {{.kind = &volcano_kind, .spec = "'minMember':2,'minTaskMember':{'ps':1,'worker':2}"},
      {.pods = 3, .annotations = TASK("worker")}},
     .gangs = "PodGroup g: launching in root.default, worker 2/3"},
    {"minResources are held before any pod",
     {{.kind = &volcano_kind,
       .spec = "'minMember':4,'minResources':{'cpu':'8','requests.cpu':'8','count/pods':'4'}"}},
     .gangs = "PodGroup g: launching in root.default, expected-1 4/4"},
    {"minResources that do not fit",
     {{.kind = &volcano_kind, .spec = "'minMember':3,'minResources':{'cpu':'9'}"}},
     "PodGroup g: waiting",
     .why = "cpu"},
    {"bad minResources",
     {{.kind = &volcano_kind, .spec = "'minResources':{'cpu':'lots'}"}},
     "PodGroup g: waiting",
     "spec.minResources",
     "InvalidGroup: "},
    {"a field that is not read",
     {{.kind = &volcano_kind, .spec = "'networkTopology':{'mode':'hard'}"},
      {.pods = 1, .annotations = VOLCANO}},
     "PodGroup g: launching in root.default, main 1/1",
     .warning = "IgnoredField: muster does not read spec.networkTopology"},
    {"replicas",
     {{.pods = 3,
       .annotations = REPLICAS(2) ",'scheduling.volcano.sh/queue-name':'b'",
       .owner = REPLICA_SET}},
     .gangs = "PodGroup rs: launching in root.b, main 2/3"},
    {"too few replicas",
     {{.pods = 1, .annotations = REPLICAS(2), .owner = REPLICA_SET}},
     "PodGroup rs: waiting",
     "1 of the 2 pods",
     "IncompleteGroup: "},
    {"a bad minimum of replicas",
     {{.pods = 1, .annotations = REPLICAS(two), .owner = REPLICA_SET}},
     "PodGroup rs: waiting",
     "group-min-member must be",
     "InvalidGroup: "},
};

static const struct scene task_groups[] = {
    {"the first pod holds room for all",
     {{.pods = 1,
       .labels = APP ",'queue':'root.a'",
       .annotations = TASK_GROUPS(1) "," MEMBER_OF("driver")}},
     .gangs = "TaskGroups app: launching in root.a, driver 1/1, exec 3/3"},
    {"that room must fit",
     {{.pods = 1,
       .labels = APP,
       .annotations = TASK_GROUPS(3) "," MEMBER_OF("driver"),
       .spec = CPUS(3)}},
     "TaskGroups app: waiting",
     .why = "cpu"},
    {"a pod's size replaces minResource",
     {{.pods = 1, .labels = APP, .annotations = TASK_GROUPS(3) "," MEMBER_OF("driver")}},
     .gangs = "TaskGroups app: launching in root.default, driver 1/1, exec 3/3"},
    {"pods beyond minMember are optional",
     {{.pods = 1, .labels = APP, .annotations = TASK_GROUPS(1) "," MEMBER_OF("driver")},
      {.pods = 4, .labels = APP, .annotations = MEMBER_OF("exec")}},
     .gangs = "TaskGroups app: launching in root.default, driver 1/1, exec 3/4"},
    {"the first pod's word stands",
     {{.pods = 1, .labels = APP, .annotations = TASK_GROUPS(1) "," MEMBER_OF("exec")},
      {.pods = 1, .labels = APP, .annotations = TASK_GROUPS(9) "," MEMBER_OF("exec")}},
     "TaskGroups app: launching in root.default, exec 3/3, driver 1/1",
     .warning = "InvalidGroup: pods p1 and p2 disagree"},
    {"malformed groups go pod by pod",
     {{.pods = 2, .labels = APP, .annotations = "'yunikorn.apache.org/task-groups':'[{'"}},
     "TaskGroups app: launching in root.default, main 1/2",
     .warning = "yunikorn.apache.org/task-groups"},
};

static const struct scene jobs[] = {
    {"a held Job",
     {{JOB, .annotations = HELD, .spec = "'suspend':true,'parallelism':3"}},
     .gangs = "Job g: launching in root.a, main 3/3"},
    {"created suspended", {{JOB, .spec = "'suspend':true"}}, .gangs = "Job g: paused"},
    {"created suspended, with Kueue's label",
     {{.kind = &batch_job_kind,
       .labels = "'kueue.x-k8s.io/queue-name':'b'",
       .spec = "'suspend':true"}},
     .gangs = "Job g: launching in root.b, main 1/1"},
    {"no queue label and no gate",
     {{.kind = &batch_job_kind, .spec = "'template':{'spec':{'schedulingGates':[]}}"}},
     .gangs = ""},
    {"partial admission",
     {{JOB, .annotations = HELD ",'kueue.x-k8s.io/job-min-parallelism':'2'",
       .spec = "'suspend':true,'parallelism':9"}},
     .gangs = "Job g: launching in root.a, main 2/9"},
    {"less those that are no longer needed",
     {{JOB, .spec = "'parallelism':4,'completions':6", .status = "'succeeded':4"},
      {.pods = 2, .spec = BOUND, .owner = OF_JOB}},
     .gangs = "Job g: running in root.a, main 1/2"},
    {"a work queue starts no pod after a success",
     {{JOB, .spec = "'parallelism':4", .status = "'succeeded':1"},
      {.pods = 2, .spec = BOUND, .owner = OF_JOB}},
     .gangs = "Job g: running in root.a, main 2/2"},
    {"its pods are in no other group",
     {{JOB}, {.pods = 1, .labels = KUEUE, .spec = BOUND, .owner = OF_JOB}},
     .gangs = "Job g: running in root.a, main 1/1"},
    {"complete",
     {{JOB, .status = "'conditions':[{'type':'Complete','status':'True'}]"}},
     .gangs = "Job g: finished"},
    {"a value that cannot be read",
     {{JOB, .annotations = HELD ",'muster/expected-runtime':'soon'", .spec = "'suspend':true"}},
     "Job g: waiting",
     "muster/expected-runtime",
     "InvalidJob: "},
};

static const struct scene records[] = {
    {"a Job stays in the queue that admitted it",
     {{JOB, .annotations = RECORD("g", "'queue':'root.b'")},
      {.pods = 1, .spec = BOUND, .owner = OF_JOB}},
     .gangs = "Job g: running in root.b, main 1/1"},
    {"not once it is suspended",
     {{JOB, .annotations = HELD "," RECORD("g", "'queue':'root.b'"), .spec = "'suspend':true"}},
     .gangs = "Job g: launching in root.a, main 1/1"},
    {"a copied record is ignored",
     {{JOB, .annotations = RECORD("other", "'queue':'root.b'")},
      {.pods = 1, .spec = BOUND, .owner = OF_JOB}},
     .gangs = "Job g: running in root.a, main 1/1"},
    {"one pod's record keeps a group in its queue",
     {{.pods = 1, .labels = KUEUE "," IN_A, .annotations = TOTAL(2), .spec = BOUND},
      {.pods = 1,
       .labels = KUEUE "," IN_A,
       .annotations = TOTAL(2) "," RECORD("p2", "'queue':'root.b'"),
       .spec = BOUND}},
     .gangs = "PodGroup k: running in root.b, main 2/2"},
    {"Jobs of one second keep their order",
     {{JOB, .annotations = HELD "," RECORD("g", "'queuedAt':1700000000002"),
       .spec = "'suspend':true,'parallelism':5"},
      {JOB, .name = "h", .annotations = HELD "," RECORD("h", "'queuedAt':1700000000001"),
       .spec = "'suspend':true,'parallelism':5"}},
     .gangs = "Job g: waiting; Job h: launching in root.a, main 5/5"},
    {"so do pods",
     {{.pods = 1, .annotations = RECORD("p1", "'queuedAt':1700000000002"), .spec = CPUS(5)},
      {.pods = 1, .annotations = RECORD("p2", "'queuedAt':1700000000001"), .spec = CPUS(5)}},
     .gangs = "Pod p1: waiting; Pod p2: launching in root.default, main 1/1"},
};

#define EXCLUSIVE "'alpha.jobset.sigs.k8s.io/exclusive-topology':'zone'"
#define JOBSET                                                                               \
    .kind = &jobset_kind, .labels = IN_A, .annotations = HELD "," EXCLUSIVE,                 \
    .spec = "'suspend':true,'replicatedJobs':[{'name':'a','replicas':2,'template':{'spec':{" \
            "'parallelism':3,'completions':3,'template':{'spec':{" CPUS(1) "}}}}}]"
#define CHILD(number, uid)                                                                         \
    .kind = &batch_job_kind, .name = "g-a-" #number,                                               \
    .owner = "'apiVersion':'jobset.x-k8s.io/v1alpha2','kind':'JobSet','name':'g','uid':'" uid "'", \
    .spec = "'template':{'metadata':{'annotations':{" EXCLUSIVE "}}}"
#define COMPLETE "'conditions':[{'type':'Complete','status':'True'}]"

/* The cluster has one zone, and no pod shows what has succeeded. */
static const struct scene exclusive_jobsets[] = {
    {"a Job that is complete needs no domain",
     {{JOBSET}, {CHILD(0, "g"), .status = COMPLETE}},
     .gangs = "JobSet g: launching in root.a, a-1 3/3"},
    {"and the other needs only the pods that it has left",
     {{JOBSET}, {CHILD(0, "g"), .status = "'succeeded':1"}, {CHILD(1, "g"), .status = COMPLETE}},
     .gangs = "JobSet g: launching in root.a, a-0 2/2"},
    {"one that is being made again does",
     {{JOBSET}, {CHILD(0, "g"), .status = COMPLETE, .terminating = true}},
     .gangs = "JobSet g: waiting"},
    {"as does one that an earlier JobSet completed",
     {{JOBSET}, {CHILD(0, "earlier"), .status = COMPLETE}},
     .gangs = "JobSet g: waiting"},
};

int main(void)
{
    return RUN_TABLE(test_naming, namings) + RUN_TABLE(test_scene, single_pods) +
           RUN_TABLE(test_scene, kueue_groups) + RUN_TABLE(test_scene, coscheduling_groups) +
           RUN_TABLE(test_scene, volcano_groups) + RUN_TABLE(test_scene, task_groups) +
           RUN_TABLE(test_scene, native_groups) + RUN_TABLE(test_scene, jobs) +
           RUN_TABLE(test_scene, records) + RUN_TABLE(test_scene, exclusive_jobsets);
}
