/* rig.h - a launcher and its core, against an API server in the same process.
 *
 * The cluster has the node n1 with 8 CPUs, and the queues root.default, root.a and root.b. The
 * server notes each write and applies none, so a test plays every other controller itself. */
#ifndef MUSTER_TESTS_UNIT_LAUNCH_RIG_H
#define MUSTER_TESTS_UNIT_LAUNCH_RIG_H

#include "tests/unit/launch/sample.h"

/* Every object's creationTimestamp, unless it has its own. */
#define RIG_CREATED_AT INT64_C(1700000000000)

/* Objects in the namespace "ns", each with its name as its UID. A pod, and a Job's template, has
 * muster's scheduler and gate and asks for one CPU. JSON is written with ' for ". */
struct objects {
    int pods;                /* so many pods, named p1, p2... in the order in which they are put */
    const struct kind *kind; /* or else one object of this kind, named g */
    const char *name;        /* in place of either name; it replaces any object that has it */
    const char *namespace;   /* in place of "ns"; it then is the UID too */
    const char *labels;      /* the entries of the map, without its braces */
    const char *annotations; /* likewise; a value that is no string stands for its JSON text */
    const char *spec;
    const char *status;
    int seconds_older;
    bool terminating;
    const char *owner; /* the entries of its controller's reference */
};

/* For the `spec` of a pod. */
#define BOUND "'nodeName':'n1','schedulingGates':[]"
#define CPUS(n) "'containers':[{'name':'c','resources':{'requests':{'cpu':'" #n "'}}}]"

/* For `labels`, `annotations` and `owner`. */
#define IN_A "'muster/queue':'root.a'"
#define IN_B "'muster/queue':'root.b'"
#define HELD "'muster/held':'true'"
#define RECORD(uid, entries) "'muster/state':{'version':1,'uid':'" uid "'," entries "}"
#define OF_JOB "'apiVersion':'batch/v1','kind':'Job','name':'g','uid':'g'"

#define JOB .kind = &batch_job_kind, .labels = IN_A

void rig_open(void);
void rig_close(void);

/* Before rig_start(), objects go into the first lists. After it they are watch events, and these
 * return once muster has done all that needs no timer. */
void rig_put(struct objects objects);
void rig_list(const char *path, const char *items); /* a whole first list, of any other kind */
void rig_delete_pod(const char *name);
void rig_start(void);

/* Opens, puts the objects and starts. */
void rig_start_with(const struct objects *objects, size_t count);

/* Kills muster once it has stored the room of the parent "g", and opens again. The new cluster has
 * that ConfigMap, and no other object. */
void rig_reopen(void);

/* Runs the core as if so much time had passed, and then all that follows. */
void rig_pass_time(int64_t ms);

struct launcher *rig_launcher(void);

/* The core. It has a pass in the next turn of the loop. */
struct sched *rig_sched(void);

/* The gangs, joined by "; ". Each is like "Pod p1: waiting", or once admitted like "Job g: running
 * in root.a, main 2/3", where 2 of the role's 3 members are required. This text and the next last
 * until either is asked for again. */
const char *rig_gangs(void);

/* Why the gangs wait. */
const char *rig_why(void);

/* The warning events so far, each as "Reason: message\n". */
const char *rig_warnings(void);

/* All that has been sent as "PATCH p1", "PATCH g/status" or "DELETE p2", merged; or NULL. */
json_object *rig_written(const char *request);

/* Turns the loop until that has something at `path`. */
void rig_await(const char *request, const char *path);

/* What muster makes of a cluster that has these objects when it starts. */
struct scene {
    const char *name;
    struct objects objects[5];
    const char *gangs;
    const char *why;     /* part of the reason for waiting */
    const char *warning; /* part of the events; NULL if there is to be none */
};

/* For RUN_TABLE(). */
void test_scene(void **state);

#endif
