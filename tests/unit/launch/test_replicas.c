/* The gangs of Deployments, StatefulSets and LeaderWorkerSets, and how room passes between them. */
#include "base/duration.h"
#include "config/queues.h"
#include "sched/sched.h"
#include "tests/unit/launch/rig.h"
#include "workload/replication.h"

#define OF(kind, name) "'apiVersion':'apps/v1','kind':'" kind "','name':'" name "','uid':'" name "'"
#define OLD .owner = OF("ReplicaSet", "g-old"), .labels = IN_A ",'pod-template-hash':'old'"
#define NEW_IN(queue) \
    .owner = OF("ReplicaSet", "g-new"), .labels = queue ",'pod-template-hash':'new'"
#define NEW NEW_IN(IN_A)
#define GANG "'muster/gang':'true'"
#define TEMPLATE(cpus) "{'spec':{" CPUS(cpus) "}}"
#define DEPLOYMENT(n) .kind = &deployment_kind, .labels = IN_A, .spec = "'replicas':" #n

#define LWS "'leaderworkerset.sigs.k8s.io/"
#define QUEUED "{'metadata':{'labels':{" IN_A "}},'spec':{" CPUS(1) "}}"
#define SET(policy)                                                                       \
    .kind = &leader_worker_set_kind, .labels = IN_A,                                      \
    .spec = "'replicas':1,'startupPolicy':'" policy "','leaderWorkerTemplate':{'size':3," \
            "'leaderTemplate':" QUEUED ",'workerTemplate':" QUEUED "}"
#define MEMBER(pod, parent, size)                                 \
    .pods = 1, .name = (pod), .owner = OF("StatefulSet", parent), \
    .labels = IN_A "," LWS "name':'g'", .annotations = LWS "size':'" size "'"
#define LEADER MEMBER("g-0", "g", "3")
#define WORKER(n) MEMBER("g-0-" #n, "g-0", "3")

#define OF_USER(pod, parent, user)                                \
    .pods = 1, .name = (pod), .owner = OF("StatefulSet", parent), \
    .labels = IN_A "," LWS "name':'g'", .annotations = LWS "size':'2','muster/user':'" user "'"
#define UNQUEUED(pod, parent)                                                                \
    .pods = 1, .name = (pod), .owner = OF("StatefulSet", parent), .labels = LWS "name':'g'", \
    .annotations = LWS "size':'2'"
#define CONTROLLER "system:serviceaccount:lws:controller"

static const struct scene scenes[] = {
    {"replicas start one by one",
     {{DEPLOYMENT(2)}, {.pods = 2, OLD, .spec = CPUS(5)}},
     "Deployment g: launching in root.a, main 1/1; Deployment g: waiting",
     .why = "cpu"},
    {"a ReplicaSet of no Deployment",
     {{.pods = 1, .owner = OF("ReplicaSet", "g-old"), .labels = "'pod-template-hash':'other'"}},
     .gangs = "Pod p1: launching in root.default, main 1/1"},
    {"a gang waits for all its pods",
     {{DEPLOYMENT(3)}, {.pods = 2, OLD, .annotations = GANG}},
     "Deployment g: waiting",
     "2 of the 3 pods",
     "IncompleteGroup: "},
    {"a gang whose Deployment is unknown",
     {{.pods = 2, OLD, .annotations = GANG}},
     "Deployment g: waiting",
     .why = "there is no Deployment named g"},
    {"a gang that is neither true nor false",
     {{DEPLOYMENT(1)}, {.pods = 1, OLD, .annotations = "'muster/gang':'yes'"}},
     "Deployment g: waiting",
     "muster/gang must be",
     "InvalidGroup: "},
    {"old and new pods are one gang, and one role",
     {{DEPLOYMENT(2)},
      {.pods = 2, OLD, .annotations = GANG, .spec = BOUND},
      {.pods = 1, NEW, .annotations = GANG, .spec = "'nodeSelector':{'zone':'x'}"}},
     .gangs = "Deployment g: running in root.a, main 2/3"},
    {"a gang moves to another queue pod by pod",
     {{DEPLOYMENT(2)},
      {.pods = 2, OLD, .annotations = GANG, .spec = BOUND},
      {.pods = 1, NEW_IN(IN_B), .annotations = GANG}},
     .gangs = "Deployment g: running in root.a, main 2/2; "
              "Deployment g: launching in root.b, main 1/1"},
    {"a StatefulSet's later pods have room held",
     {{.kind = &stateful_set_kind,
       .labels = IN_A,
       .spec = "'replicas':2,'podManagementPolicy':'OrderedReady','template':" TEMPLATE(1)},
      {.pods = 1, .name = "g-0", .owner = OF("StatefulSet", "g"), .annotations = GANG}},
     .gangs = "StatefulSet g: launching in root.default, replica-0 1/1, replica-1 1/1"},
    {"a group waits for its workers",
     {{SET("LeaderCreated")}, {LEADER}, {WORKER(1)}},
     "LeaderWorkerSet g: waiting",
     "g-0 has 2 of the 3 pods",
     "IncompleteGroup: "},
    {"a leader that must be ready first stands for its group",
     {{SET("LeaderReady")}, {LEADER}},
     .gangs = "LeaderWorkerSet g: launching in root.a, leader 1/1, worker 2/2"},
    {"and does not start if its workers could not",
     {{SET("LeaderReady")}, {LEADER, .spec = CPUS(7)}},
     "LeaderWorkerSet g: waiting",
     .why = "cpu"},
    {"a leader whose set is unknown",
     {{LEADER}},
     "LeaderWorkerSet g: waiting",
     .why = "there is no LeaderWorkerSet named g"},
    {"a size that cannot be read",
     {{SET("LeaderReady")}, {MEMBER("g-0", "g", "many")}},
     "LeaderWorkerSet g: waiting",
     "size must be a number",
     "InvalidGroup: "},
    {"a pod beyond the size is charged too",
     {{SET("LeaderCreated")}, {LEADER}, {WORKER(1)}, {WORKER(2)}, {WORKER(3)}},
     .gangs = "LeaderWorkerSet g: launching in root.a, leader 1/1, worker 2/3"},
    {"a worker with no user follows its leader",
     {{SET("LeaderCreated")}, {OF_USER("g-0", "g", CONTROLLER)}, {MEMBER("g-0-1", "g-0", "2")}},
     .gangs = "LeaderWorkerSet g: launching in root.a, leader 1/1, worker 1/1"},
    {"as does the controller's, if its leader has none",
     {{SET("LeaderCreated")}, {MEMBER("g-0", "g", "2")}, {OF_USER("g-0-1", "g-0", CONTROLLER)}},
     .gangs = "LeaderWorkerSet g: launching in root.a, leader 1/1, worker 1/1"},
    {"but not if it has one",
     {{SET("LeaderCreated")}, {OF_USER("g-0", "g", "ada")}, {OF_USER("g-0-1", "g-0", CONTROLLER)}},
     .gangs = "LeaderWorkerSet g: waiting; LeaderWorkerSet g: waiting",
     .warning = "IncompleteGroup: "},
    {"workers from before the set had a queue expect no leader",
     {{SET("LeaderCreated")}, {UNQUEUED("g-0-1", "g-0")}},
     .gangs = "LeaderWorkerSet g: launching in root.default, worker 1/1"},
    {"nor does such a leader expect workers",
     {{SET("LeaderCreated")}, {UNQUEUED("g-0", "g"), .spec = BOUND}},
     .gangs = "LeaderWorkerSet g: running in root.default, leader 1/1"},
    {"an heir still has its place in line after a restart",
     {{.pods = 1, .labels = IN_A, .spec = CPUS(5), .seconds_older = 9},
      {.pods = 1,
       NEW,
       .spec = CPUS(5),
       .annotations =
           "'muster/state':{'version':1,'uid':'p2','revision':1,'queuedAt':1600000000000}"}},
     .gangs = "Pod p1: waiting; Deployment g: launching in root.a, main 1/1"},
};

/* Stops a pod as a kubelet does. */
static void stop(struct objects pod)
{
    pod.terminating = true;
    rig_put(pod);
    pod.status = "'phase':'Failed'";
    rig_put(pod);
    rig_delete_pod(pod.name);
}

#define KEPT "Deployment g: running in root.a, main 1/1; Pod rival: waiting"
#define LOST "Pod rival: launching in root.a, main 1/1"

/* An old replica has half the node. A rival waits for more than the other half, and then the old
 * replica stops and the heir comes. */
static const struct succession {
    const char *name;
    struct objects parent, heir;
    const char *gangs; /* a part of them */
} successions[] = {
    {"an heir takes the room", {DEPLOYMENT(1)}, {.pods = 1, NEW, .spec = CPUS(5)}, KEPT},
    {"a smaller one too", {DEPLOYMENT(1)}, {.pods = 1, NEW, .spec = CPUS(4)}, KEPT},
    {"a larger one does not", {DEPLOYMENT(1)}, {.pods = 1, NEW, .spec = CPUS(6)}, LOST},
    {"nor one that is never evicted",
     {DEPLOYMENT(1)},
     {.pods = 1, NEW, .annotations = "'muster/routed-by-default':'true'", .spec = CPUS(5)},
     LOST},
    {"nor another user's",
     {DEPLOYMENT(1)},
     {.pods = 1, NEW, .annotations = "'muster/user':'bob'", .spec = CPUS(5)},
     LOST},
    {"nor one that cannot use its node",
     {DEPLOYMENT(1)},
     {.pods = 1, NEW, .spec = CPUS(5) ",'nodeSelector':{'zone':'y'}"},
     LOST},
    {"no room is kept after scaling down", {DEPLOYMENT(0)}, {0}, LOST},
};

static void add_rival(const char *spec)
{
    rig_put((struct objects){.pods = 1, .name = "rival", .labels = IN_A, .spec = spec});
}

static void test_succession(void **state)
{
    const struct succession *row = *state;
    const struct objects old = {.pods = 1, .name = "old", OLD, .spec = BOUND "," CPUS(5)};

    rig_open();
    rig_put(row->parent);
    rig_put(old);
    rig_start();
    add_rival("'priority':9," CPUS(5));
    stop(old);
    rig_put(row->heir);
    assert_contains(rig_gangs(), row->gangs);
    rig_close();
}

static void test_no_room_is_kept_for_another_schedulers_replica(void **state)
{
    const struct objects pod = {
        .pods = 1,
        .name = "old",
        OLD,
        .spec = BOUND
        ",'schedulerName':'other','containers':[{'resources':{'limits':{'nvidia.com/gpu':'1'}}}]"};

    (void)state;
    rig_open();
    rig_put((struct objects){DEPLOYMENT(1)});
    rig_put(pod);
    rig_start();
    assert_string_equal(rig_gangs(), "Deployment g: running in root.a, main 1/1");
    rig_delete_pod("old");
    assert_string_equal(rig_gangs(), "");
    rig_close();
}

static void test_a_group_keeps_its_room_while_its_pods_are_made_again(void **state)
{
    const struct objects members[] = {
        {WORKER(2), .spec = BOUND}, {LEADER, .spec = BOUND}, {WORKER(1), .spec = BOUND}};
    const char *kept = "LeaderWorkerSet g: running in root.a, leader 1/1, worker 2/2; "
                       "Pod rival: waiting";

    (void)state;
    rig_open();
    rig_put((struct objects){SET("LeaderCreated")});
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        rig_put(members[i]);
    rig_start();
    add_rival("'priority':9," CPUS(6));
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        stop(members[i]);
        assert_string_equal(rig_gangs(), kept);
    }
    /* A worker that its StatefulSet had time to make again. */
    rig_put((struct objects){WORKER(2)});
    stop((struct objects){WORKER(2)});
    rig_put((struct objects){LEADER});
    assert_string_equal(rig_gangs(), kept);
    rig_close();
}

#define ORDERED(cpus)                                                                     \
    .kind = &stateful_set_kind, .labels = IN_A,                                           \
    .spec = "'replicas':2,'podManagementPolicy':'OrderedReady','updateStrategy':{'type':" \
            "'RollingUpdate'},'template':" TEMPLATE(cpus)
#define ORDINAL(n) .pods = 1, .name = "g-" #n, .owner = OF("StatefulSet", "g"), .labels = IN_A
#define BY_DEFAULT "'muster/routed-by-default':'true'"
#define NOWHERE "'nodeSelector':{'zone':'y'}"
#define PROGRESS(reason) "'conditions':[{'type':'Progressing','reason':'" reason "'}]"

/* A gang of two runs. Then one pod stops, and the next cannot be placed. */
static const struct loss {
    const char *name;
    struct objects parent, stays, stops, comes;
    bool is_timed; /* so that the gang will go back to the queue */
} losses[] = {
    {"a lost member ends a gang",
     {DEPLOYMENT(2), .status = PROGRESS("NewReplicaSetAvailable")},
     {.pods = 1, OLD, .annotations = GANG, .spec = BOUND},
     {.pods = 1, .name = "old", OLD, .annotations = GANG, .spec = BOUND},
     {.pods = 1, OLD, .annotations = GANG, .spec = NOWHERE},
     .is_timed = true},
    {"but not in an update",
     {DEPLOYMENT(2), .status = "'replicas':2,'updatedReplicas':1"},
     {.pods = 1, OLD, .annotations = GANG, .spec = BOUND},
     {.pods = 1, .name = "old", OLD, .annotations = GANG, .spec = BOUND},
     .comes = {.pods = 1, NEW, .annotations = GANG, .spec = NOWHERE}},
    {"nor at its last pod",
     {DEPLOYMENT(2), .status = PROGRESS("ReplicaSetUpdated")},
     {.pods = 1, NEW, .annotations = GANG, .spec = BOUND},
     {.pods = 1, .name = "old", OLD, .annotations = GANG, .spec = BOUND},
     .comes = {.pods = 1, NEW, .annotations = GANG, .spec = NOWHERE}},
    {"nor if a larger pod comes in turn",
     {ORDERED(8), .status = "'currentRevision':'old','updateRevision':'new'"},
     {ORDINAL(0), .annotations = GANG, .spec = BOUND},
     {ORDINAL(1), .annotations = GANG, .spec = BOUND},
     .comes = {ORDINAL(1), .annotations = GANG, .spec = CPUS(8)}},
    {"nor one that is routed by default",
     {DEPLOYMENT(2)},
     {.pods = 1, OLD, .annotations = GANG "," BY_DEFAULT, .spec = BOUND},
     {.pods = 1, .name = "old", OLD, .annotations = GANG "," BY_DEFAULT, .spec = BOUND},
     .comes = {.pods = 1, OLD, .annotations = GANG "," BY_DEFAULT, .spec = NOWHERE}},
};

static void test_loss(void **state)
{
    const struct loss *row = *state;
    struct objects stays = row->stays;
    struct gang_memory memory = {0};

    stays.name = "g-0";
    rig_open();
    rig_put(row->parent);
    rig_put(stays);
    rig_put(row->stops);
    rig_start();
    stop(row->stops);
    rig_put(row->comes);
    assert_contains(rig_gangs(), "g: running");
    sched_gang_memory(rig_sched(), "g-0-group", &memory);
    assert_int_equal(memory.lost_since != 0, row->is_timed);
    gang_memory_clear(&memory);
    rig_close();
}

static void test_a_worker_is_planned_with_the_claim_that_it_will_have(void **state)
{
    (void)state;
    rig_open();
    rig_list("/api/v1/persistentvolumeclaims",
             "{'metadata':{'namespace':'ns','name':'data-g-0-2','uid':'c'},'spec':{}}");
    rig_put((struct objects){
        .kind = &leader_worker_set_kind,
        .labels = IN_A,
        .spec =
            "'startupPolicy':'LeaderReady','leaderWorkerTemplate':{'volumeClaimTemplates':[{"
            "'metadata':{'name':'data'},'spec':{}}],'workerTemplate':{'metadata':{'labels':{" IN_A
            "}},'spec':{" CPUS(1) "}}}"});
    rig_put((struct objects){LEADER});
    rig_start();
    assert_string_equal(rig_gangs(), "LeaderWorkerSet g: waiting");
    assert_contains(rig_why(), "data-g-0-2");
    rig_close();
}

#define BOBS "'muster/user':'bob'"

static void test_a_gang_gives_up_the_room_of_a_pod_that_has_another_user(void **state)
{
    const struct objects last = {ORDINAL(1), .annotations = GANG, .spec = BOUND "," CPUS(4)};

    (void)state;
    rig_open();
    rig_put((struct objects){ORDERED(4)});
    rig_put((struct objects){ORDINAL(0), .annotations = GANG, .spec = BOUND "," CPUS(4)});
    rig_put(last);
    rig_start();
    stop(last);
    rig_put((struct objects){ORDINAL(1), .annotations = GANG "," BOBS, .spec = CPUS(4)});
    assert_string_equal(rig_gangs(), "StatefulSet g: running in root.a, replica-0 1/1; "
                                     "StatefulSet g: launching in root.a, replica-1 1/1");
    rig_close();
}

static void test_a_new_template_adds_no_workers_to_an_old_group(void **state)
{
    const char *alone = "LeaderWorkerSet g: running in root.default, leader 1/1";
    struct objects cluster[] = {
        {.kind = &leader_worker_set_kind,
         .labels = IN_A,
         .spec = "'leaderWorkerTemplate':{'workerTemplate':" TEMPLATE(1) "}"},
        {UNQUEUED("g-0", "g"), .spec = BOUND},
    };

    (void)state;
    rig_start_with(cluster, ARRAY_LEN(cluster));
    cluster[0].spec =
        "'leaderWorkerTemplate':{'workerTemplate':{'spec':{'schedulerName':'muster'," CPUS(1) "}}}";
    rig_put(cluster[0]);
    assert_string_equal(rig_gangs(), alone);

    char *annotations =
        xasprintf("%s,'muster/state':%s", cluster[1].annotations,
                  json_text(rig_written("PATCH g-0"), "metadata.annotations.muster/state"));

    rig_close();
    cluster[1].annotations = annotations;
    rig_start_with(cluster, ARRAY_LEN(cluster));
    assert_string_equal(rig_gangs(), alone);
    rig_close();
    free(annotations);
}

static void test_each_heir_gets_a_place_in_line(void **state)
{
    struct objects old = {.pods = 1, OLD, .spec = BOUND "," CPUS(4), .seconds_older = 60};
    const struct objects heir = {.pods = 1, NEW, .annotations = BOBS, .spec = CPUS(4)};

    (void)state;
    rig_open();
    rig_put((struct objects){DEPLOYMENT(2)});
    rig_put(old);
    rig_put(old);
    rig_start();
    add_rival(CPUS(4));
    old.name = "p1";
    stop(old);
    old.name = "p2";
    stop(old);
    rig_put(heir);
    rig_put(heir);
    assert_string_equal(rig_gangs(), "Pod rival: waiting; "
                                     "Deployment g: launching in root.a, main 1/1; "
                                     "Deployment g: launching in root.a, main 1/1");
    rig_close();
}

static void test_another_users_pod_has_the_place_of_its_gang(void **state)
{
    struct objects old = {
        .pods = 1, OLD, .annotations = GANG, .spec = BOUND "," CPUS(4), .seconds_older = 60};

    (void)state;
    rig_open();
    rig_put((struct objects){DEPLOYMENT(2)});
    rig_put(old);
    rig_put(old);
    rig_start();
    add_rival(CPUS(4));
    old.name = "p2";
    stop(old);
    rig_put((struct objects){.pods = 1, NEW, .annotations = GANG "," BOBS, .spec = CPUS(4)});
    assert_contains(rig_gangs(), "Pod rival: waiting; Deployment g: launching");
    rig_close();
}

#define OF_SIZE(replicas, cpus) \
    .labels = IN_A, .spec = "'replicas':" #replicas ",'template':" TEMPLATE(cpus)
#define SERVING(replicas, cpus) .kind = &deployment_kind, OF_SIZE(replicas, cpus)
#define RIVAL(cpus) .pods = 1, .name = "rival", .labels = IN_A, .spec = "'priority':9," CPUS(cpus)
#define RIVAL_WAITS "Pod rival: waiting"

/* Pods vanish while muster is down, and a rival would fit in their room. */
static const struct outage {
    const char *name;
    struct objects before[4], after[4];
    struct objects comes; /* once muster is back */
    const char *rival;
    const char *ungated; /* the write to the pod that gets the room; may be NULL */
} outages[] = {
    {"a replica's room is kept for its next pod",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(1, 5)}, {RIVAL(5)}},
     {.pods = 1, .name = "new", NEW, .spec = CPUS(5)},
     RIVAL_WAITS,
     "PATCH new"},
    {"which may be there already",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(1, 5)}, {RIVAL(5)}, {.pods = 1, .name = "new", NEW, .spec = CPUS(5)}},
     .rival = RIVAL_WAITS,
     "PATCH new"},
    {"but not for a larger one",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(1, 6)}, {RIVAL(5)}},
     {.pods = 1, NEW, .spec = CPUS(6)},
     .rival = LOST},
    {"nor for another user's",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(1, 5)}, {RIVAL(5)}},
     {.pods = 1, NEW, .annotations = BOBS, .spec = CPUS(5)},
     .rival = LOST},
    {"nor after scaling down",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(0, 5)}, {RIVAL(5)}},
     .rival = LOST},
    {"nor for a pod that has failed and stays",
     {{SERVING(1, 5)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(5)}},
     {{SERVING(1, 5)},
      {.pods = 1, OLD, .spec = BOUND "," CPUS(5), .status = "'phase':'Failed'"},
      {RIVAL(5)}},
     .rival = LOST},
    {"a replica that was added meanwhile has none",
     {{SERVING(1, 4)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(4)}},
     {{SERVING(2, 4)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(4)}, {RIVAL(4)}},
     {.pods = 1, OLD, .spec = CPUS(4)},
     .rival = LOST},
    {"one of two",
     {{SERVING(2, 4)}, {.pods = 2, OLD, .spec = BOUND "," CPUS(4)}},
     {{SERVING(2, 4)}, {.pods = 1, OLD, .spec = BOUND "," CPUS(4)}, {RIVAL(4)}},
     {.pods = 1, .name = "new", NEW, .spec = CPUS(4)},
     RIVAL_WAITS,
     "PATCH new"},
    {"one of a gang",
     {{SERVING(2, 4)}, {.pods = 2, OLD, .annotations = GANG, .spec = BOUND "," CPUS(4)}},
     {{SERVING(2, 4)},
      {.pods = 1, OLD, .annotations = GANG, .spec = BOUND "," CPUS(4)},
      {RIVAL(4)}},
     {.pods = 1, .name = "new", NEW, .annotations = GANG, .spec = CPUS(4)},
     RIVAL_WAITS,
     "PATCH new"},
    {"a whole gang",
     {{SERVING(2, 4)}, {.pods = 2, OLD, .annotations = GANG, .spec = BOUND "," CPUS(4)}},
     {{SERVING(2, 4)}, {RIVAL(4)}},
     {.pods = 2, NEW, .annotations = GANG, .spec = CPUS(4)},
     RIVAL_WAITS,
     "PATCH p2"},
    {"a StatefulSet's",
     {{.kind = &stateful_set_kind, OF_SIZE(1, 5)}, {ORDINAL(0), .spec = BOUND "," CPUS(5)}},
     {{.kind = &stateful_set_kind, OF_SIZE(1, 5)}, {RIVAL(5)}},
     {ORDINAL(0), .spec = CPUS(5)},
     RIVAL_WAITS,
     "PATCH g-0"},
    {"a leader and its workers",
     {{SET("LeaderReady")},
      {LEADER, .spec = BOUND},
      {WORKER(1), .spec = BOUND},
      {WORKER(2), .spec = BOUND}},
     {{SET("LeaderReady")}, {RIVAL(6)}},
     {LEADER},
     RIVAL_WAITS,
     "PATCH g-0"},
};

static void test_outage(void **state)
{
    const struct outage *row = *state;

    rig_start_with(row->before, ARRAY_LEN(row->before));
    rig_reopen();
    for (size_t i = 0; i < ARRAY_LEN(row->after); i++)
        rig_put(row->after[i]);
    rig_start();
    rig_put(row->comes);
    assert_contains(rig_gangs(), row->rival);
    if (row->ungated)
        assert_non_null(json_at(rig_written(row->ungated), "spec.schedulingGates"));
    rig_close();
}

#define NODE(name)                                \
    "{'metadata':{'name':'" name "','uid':'" name \
    "'},'status':{'allocatable':{'cpu':'8','pods':'9'}}}"

#define GPU_NODE(name)                            \
    "{'metadata':{'name':'" name "','uid':'" name \
    "'},'status':{'allocatable':{'cpu':'8','pods':'9','nvidia.com/gpu':'1'}}}"

static const struct former_node {
    const char *name;
    const char *spec;
} former_nodes[] = {
    {"n1", BOUND "," CPUS(5)},
    {"n2", "'nodeName':'n2','schedulingGates':[]," CPUS(5)},
};

static void test_recalled_room_is_on_the_node_that_had_it(void **state)
{
    const struct former_node *row = *state;

    rig_open();
    rig_list("/api/v1/nodes", NODE("n1") "," NODE("n2"));
    rig_put((struct objects){SERVING(1, 5)});
    rig_put((struct objects){.pods = 1, OLD, .spec = row->spec});
    rig_start();
    rig_reopen();
    rig_list("/api/v1/nodes", NODE("n1") "," NODE("n2"));
    rig_put((struct objects){SERVING(1, 5)});
    rig_start();
    rig_put((struct objects){RIVAL(5)});
    rig_put((struct objects){.pods = 1, NEW, .spec = CPUS(5)});
    assert_string_equal(sched_pod_node(rig_sched(), "p1"), row->name);
    rig_close();
}

static void test_a_replica_that_was_lost_in_an_outage_needs_no_budget(void **state)
{
    static const char queues[] = "partitions: [{name: default, queues: [{name: root, submitacl: "
                                 "'*', queues: [{name: a, properties: {budget.gpu-hours: 0}}]}]}]";
    const char *spec = "'containers':[{'name':'c','resources':{'limits':{'nvidia.com/gpu':'1'}}}]";
    char *bound = xasprintf(BOUND ",%s", spec);

    (void)state;
    rig_open();
    rig_list("/api/v1/nodes", GPU_NODE("n1"));
    rig_put((struct objects){SERVING(1, 5)});
    rig_put((struct objects){.pods = 1, OLD, .spec = bound});
    rig_start();
    rig_reopen();
    rig_list("/api/v1/nodes", GPU_NODE("n2"));
    rig_put((struct objects){SERVING(1, 5)});
    rig_start();
    sched_set_queues(rig_sched(), queues_parse(queues, strlen(queues), NULL, NULL));
    rig_put((struct objects){.pods = 1, OLD, .spec = spec});
    rig_pass_time(MINUTE_MS);
    assert_contains(rig_gangs(), "launching in root.a");
    free(bound);
    rig_close();
}

static void test_an_heir_records_the_place_that_came_with_its_room(void **state)
{
    const struct objects cluster[] = {
        {DEPLOYMENT(1)},
        {.pods = 1, .name = "old", OLD, .spec = BOUND "," CPUS(5), .seconds_older = 60},
    };

    (void)state;
    rig_start_with(cluster, ARRAY_LEN(cluster));
    stop(cluster[1]);
    rig_put((struct objects){.pods = 1, NEW, .spec = CPUS(5)});
    assert_contains(json_dump(rig_written("PATCH p1"), NULL), "1699999940000");
    rig_close();
}

static const struct half_launch {
    const char *name;
    const char *annotations;
    bool is_deleted;
} half_launches[] = {
    {"a launch that fails deletes the pods that it has bound", GANG, true},
    {"unless they were routed by default", GANG "," BY_DEFAULT, false},
};

static void test_half_launch(void **state)
{
    const struct half_launch *row = *state;
    const struct objects cluster[] = {{DEPLOYMENT(2)},
                                      {.pods = 2, OLD, .annotations = row->annotations}};

    rig_start_with(cluster, ARRAY_LEN(cluster));
    rig_put((struct objects){
        .pods = 1, .name = "p2", OLD, .annotations = row->annotations, .spec = BOUND});
    assert_contains(rig_gangs(), "launching");
    for (int i = 0; i < 3; i++)
        rig_pass_time(HOUR_MS << i);
    assert_int_equal(rig_written("DELETE p2") != NULL, row->is_deleted);
    rig_close();
}

#define STRATEGY(unavailable, surge) \
    "'strategy':{'rollingUpdate':{'maxUnavailable':" unavailable ",'maxSurge':" surge "}}"
#define GROUPS(surge) \
    "'rolloutStrategy':{'rollingUpdateConfiguration':{'maxUnavailable':1,'maxSurge':" surge "}}"

static const struct update {
    const char *name;
    const struct kind *kind;
    const char *spec;
    int updated;          /* of 5 */
    const char *obstacle; /* part of it; NULL if there is none */
} updates[] = {
    {"a quarter of three is none", &deployment_kind, "'replicas':3," STRATEGY("'25%'", "'25%'"), 1,
     "maxUnavailable"},
    {"a quarter of four is one", &deployment_kind, "'replicas':4," STRATEGY("'25%'", "1"), 1, NULL},
    {"with no surge, one stops anyway", &deployment_kind, STRATEGY("'25%'", "0"), 1, NULL},
    {"no update is under way", &deployment_kind, STRATEGY("0", "1"), 5, NULL},
    {"an extra group comes first", &leader_worker_set_kind, GROUPS("1"), 1, "maxSurge"},
    {"unless the controller has gone on", &leader_worker_set_kind, GROUPS("1"), 2, NULL},
    {"no extra group", &leader_worker_set_kind, GROUPS("0"), 0, NULL},
};

static void test_which_updates_need_spare_room(void **state)
{
    const struct update *row = *state;
    json_object *parent = sample_json("{'spec':{%s},'status':{'replicas':5,'updatedReplicas':%d}}",
                                      row->spec, row->updated);
    const char *obstacle = update_obstacle(row->kind, parent);

    if (row->obstacle)
        assert_contains(obstacle, row->obstacle);
    else
        assert_null(obstacle);
    json_free(parent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_room_is_kept_for_another_schedulers_replica),
        cmocka_unit_test(test_a_group_keeps_its_room_while_its_pods_are_made_again),
        cmocka_unit_test(test_a_worker_is_planned_with_the_claim_that_it_will_have),
        cmocka_unit_test(test_a_gang_gives_up_the_room_of_a_pod_that_has_another_user),
        cmocka_unit_test(test_a_new_template_adds_no_workers_to_an_old_group),
        cmocka_unit_test(test_a_replica_that_was_lost_in_an_outage_needs_no_budget),
        cmocka_unit_test(test_an_heir_records_the_place_that_came_with_its_room),
        cmocka_unit_test(test_each_heir_gets_a_place_in_line),
        cmocka_unit_test(test_another_users_pod_has_the_place_of_its_gang),
    };

    return RUN_TABLE(test_scene, scenes) + RUN_TABLE(test_succession, successions) +
           RUN_TABLE(test_recalled_room_is_on_the_node_that_had_it, former_nodes) +
           RUN_TABLE(test_outage, outages) + RUN_TABLE(test_half_launch, half_launches) +
           RUN_TABLE(test_loss, losses) + RUN_TABLE(test_which_updates_need_spare_room, updates) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
