/* world.h - a small cluster around the scheduler: an API server, a job controller, kube-scheduler
 * and kubelets, each of which takes one step when asked. It keeps its own record of everything, and
 * audit.c holds the scheduler's decisions against that record. */
#ifndef MUSTER_TESTS_SCHED_WORLD_H
#define MUSTER_TESTS_SCHED_WORLD_H

#include "base/duration.h"
#include "sched/capacity.h"
#include "sched/view.h"
#include "tests/unit/check.h"

#define GIB (INT64_C(1) << 30)
#define ROLES_MAX 2
#define QUEUED_TAINT "queued"

struct machine {
    char name[16];
    int cpu; /* 0 gives 64 */
    int gib; /* 0 gives 256 */
    int gpus;
    int slices;          /* for each GPU; 0 if unshared */
    const char *product; /* may be NULL */
    bool tainted;        /* every job tolerates it */
    bool cordoned;
    bool deleted;
    bool dedicated; /* it has the taint QUEUED_TAINT */
    int64_t created_at;
};

struct part {
    int count;
    int required; /* 0 gives `count`, and -1 none */
    int cpu;
    int gib;
    int gpus;
    int stage;
    bool apart; /* one pod of the job for each node */
    bool exclusive;
};

/* What the audit has seen of a job's scale-up, as of the last run. */
struct asking {
    enum scale_up_state state;
    int64_t since;      /* tells one from the next */
    bool is_queued;     /* so it has no deadline */
    bool is_new;        /* the last run began it */
    int64_t asked_at;   /* by the world's clock, like the next two */
    int64_t late_at;    /* the first run past its deadline; else 0 */
    int64_t unsound_at; /* since when it has lacked its quota; else 0 */
};

struct job {
    char name[16];
    const char *queue;
    const char *namespace; /* NULL gives "ns" */
    const char *user;
    struct part parts[ROLES_MAX];
    int priority;
    int64_t runtime;
    int64_t limit;
    int64_t not_before;
    int64_t checkpoint_every;
    int64_t checkpointed_at;
    int64_t notice;
    int64_t grace; /* of its pods */
    char after_jobs[48];
    bool is_endless;
    bool evictable;
    bool movable;
    bool last_victim;
    bool never_victim;
    bool never_borrows;
    bool never_preempts;
    bool is_array;
    bool pods_wait;
    bool stores_requeues;
    bool binds_fail; /* the API server refuses its bindings */

    enum gang_intent intent;
    enum gang_outcome outcome;
    bool deleted;
    int64_t queued_at;

    /* What the controller has stored in the cluster. */
    struct gang_memory memory;

    bool worker_done;

    /* For the audit. */
    char memory_queue[64]; /* that it was last admitted to */
    bool changed;
    struct gang_status before; /* the last run; the strings are no longer valid */
    struct gang_status after;
    uint32_t most_seated; /* in this attempt */
    uint32_t setbacks;
    uint32_t committed[ROLES_MAX]; /* by stage: the attempt in which binding began */
    int evictions;
    int64_t launching_since;
    char succeeded[48]; /* those of `after_jobs` that have, while it existed */
    int64_t granted;    /* the run-time limit of its latest admission */
    int64_t spent;      /* admitted under such limits, up to the last run */
    int64_t counted_at; /* that run, if the time since counts too; else 0 */
    bool was_excused;   /* some of that time may not have counted */
    struct asking asking;
};

/* A pod's facts, as the API server has them or as the scheduler was last told. */
struct facts {
    struct machine *node;
    int64_t started_at;
    enum pod_state state;
    bool terminating;
    bool gone;
};

struct world_pod {
    char uid[16];
    struct job *job;   /* NULL for a stranger */
    const char *label; /* a stranger's value of "job", or NULL */
    struct part part;
    int role;
    int index;
    uint32_t attempt;
    struct machine *pinned;
    char queue[64]; /* that it is charged to; empty while that is not known */

    struct facts facts;
    struct facts told;
    bool reported;
    bool unschedulable;
    bool parked;             /* the filter has turned it away */
    bool calling;            /* kube-scheduler has asked to bind it */
    struct machine *binding; /* ACTION_BIND has been given, and not yet carried out */
    struct machine *unsure;  /* the scheduler was not told how its last binding went */
};

struct world {
    struct sched *sched;
    struct sched_options options;
    int64_t now;
    char *queues;                /* NULL for no queue file */
    struct queue_config *config; /* the audit's own copy */
    VEC(struct machine *) machines;
    VEC(struct job *) jobs;
    VEC(struct world_pod *) pods;
    int quota_gpus;       /* a ResourceQuota in namespace "ns"; 0 for none */
    bool quota_is_strict; /* nothing but muster can take it past its limit */
    bool kubelets_stall;
    bool scheduler_down;
    bool autoscales;

    int pods_made;
    int evictions;
    int scale_ups;
    uint64_t actions;
    char window_notice[1024]; /* the latest */
    bool window_warned;
    uint64_t history; /* a hash of every action so far */
    int restarts;
    bool restarted; /* since the last run, like the next */
    bool reloaded;
};

/* For cmocka: the state is a world with no queue file. */
int world_setup(void **state);
int world_teardown(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)

/* `children` is the YAML of root's queues, in flow style. `settings` go beside them. */
void world_configure(struct world *world, const char *children, const char *settings);

struct machine *world_add_machines(struct world *world, int count, struct machine machine);
struct machine *world_find_machine(const struct world *world, const char *name);
void world_report_machine(struct world *world, const struct machine *machine);
void world_set_quota(struct world *world, int gpus);
void world_set_autoscaling(struct world *world, bool is_on);

struct job *world_submit(struct world *world, struct job job);
void world_report_job(struct world *world, struct job *job);

/* Calls `use` with the job as the scheduler is told of it. */
void world_with_spec(const struct job *job,
                     void (*use)(const struct gang_spec *spec, void *context), void *context);

/* A pod of no gang: already on `machine`, or with NULL for kube-scheduler to place. */
struct world_pod *world_add_stranger(struct world *world, struct machine *machine,
                                     struct part part);

/* As after kill -9: a new scheduler is told what the cluster holds. */
void world_restart(struct world *world);

/* Single steps. Each returns whether it did anything. */
bool world_run(struct world *world);
bool world_reconcile(struct world *world, struct job *job);
bool world_offer(struct world *world, struct world_pod *pod);
bool world_bind(struct world *world, struct world_pod *pod, enum bind_result told, bool written);
bool world_reap(struct world_pod *pod);
bool world_report_pod(struct world *world, struct world_pod *pod);

const char *world_filter(struct world *world, struct world_pod *pod, const struct machine *machine);
const char *world_member_node(const struct world *world, const struct job *job, int role,
                              int index);

/* Takes every step until none is left, without letting time pass. */
void world_settle(struct world *world);

/* Lets time pass, settling at each of the scheduler's deadlines. */
void world_wait(struct world *world, int64_t ms);

/* Ends the job's bound pods with success, and settles. */
void world_finish(struct world *world, struct job *job);

/* The member's pod that still exists, or NULL. */
struct world_pod *world_find_pod(const struct world *world, const struct job *job, int role,
                                 int index);

int job_pods(const struct world *world, const struct job *job);

/* Live, bound and not terminating. */
int job_bound(const struct world *world, const struct job *job);

struct gang_status job_status(const struct world *world, const struct job *job);

/* SCALE_UP_NONE for a deleted job. */
enum scale_up_state job_scale_up(const struct world *world, const struct job *job);

int64_t queue_used(const struct world *world, const char *path, uint32_t resource);

/* Checks the stored code, the fresh one, and that the sentence has these words. */
void assert_waits(struct world *world, const struct job *job, enum reason reason,
                  const char *words);

#endif
