/* state.h - the hub's records of members and jobs. Private to fleet/.
 *
 * Events only update these records. Each job then takes one step at a time towards what they call
 * for, and every step is a write that is safe to repeat, so the hub may be killed at any point. */
#ifndef MUSTER_FLEET_STATE_H
#define MUSTER_FLEET_STATE_H

#include "base/error.h"
#include "cluster/labels.h"
#include "fleet/charge.h"
#include "fleet/fleet.h"
#include "fleet/objects.h"
#include "fleet/record.h"
#include "kube/client/client.h"
#include "net/loop.h"
#include "workload/watch.h"

struct dispatcher;
struct member_view;

struct fleet {
    struct kube_client *hub;
    struct loop *loop;
    struct recorder *recorder;
    struct fleet_options options;
    char id[64]; /* the UID of the hub's kube-system namespace; "" until it is known */
    struct kube_calls calls;
    struct error problem; /* why it is not known */
    int64_t ask_at;

    struct informer *secrets;
    struct strmap members; /* by name */

    struct workload_watch *watch;
    struct strmap jobs; /* by job_key() */
    struct dispatcher *dispatcher;

    struct informer *quota_watch;
    struct strmap quotas;        /* by namespace, each a struct resource_quotas */
    struct strmap shared_claims; /* that jobs are charged for; see quota.c */

    struct timer tick;
    int64_t loaded_at;      /* 0 until every list is in; nothing is written to a job before */
    bool has_counted;       /* every job of those lists has taken a step */
    struct list awake;      /* jobs that may have a step to take */
    struct list waiting;    /* jobs that want a member */
    struct list dependents; /* unfinished jobs that come after others */
    struct list arriving;   /* jobs that have one, which may not count them yet */
    struct task task;
    uint64_t last_serial;
};

enum member_health {
    MEMBER_CONNECTING,
    MEMBER_READY,
    MEMBER_UNHEALTHY,
};

struct fleet_member {
    struct fleet *fleet;
    const char *name; /* the map's copy */

    /* From its Secret. */
    json_object *secret; /* an outline */
    uint64_t settings;   /* a fingerprint of the kubeconfig and the namespace */
    char *namespace;     /* of the member's muster */
    struct labels labels;
    bool cordoned;
    bool leaving;
    struct kube_calls secret_calls;
    int64_t save_at; /* when the Secret may next be written */

    /* Both NULL if the kubeconfig cannot be used. `reader` refuses to write. */
    struct kube_client *writer;
    struct kube_client *reader;
    char id[64];
    struct member_view *view; /* NULL while it does not answer */
    struct list borrowers;

    enum member_health health;
    struct error problem;
    int64_t health_since;
    int64_t doubted_until; /* it is the last choice, having ignored a job */

    /* The heartbeat: a write whose echo must come back through a watch. */
    struct informer *echoes;
    struct kube_calls beats;
    int64_t probe_at; /* when the next request is due */
    int64_t answered_at;
    int64_t beat_at;         /* when the latest was sent */
    int64_t confirmed_at;    /* when the latest that has come back was sent; 0 before the first */
    int64_t echo_owed_since; /* 0 if none is owed */
    bool lease_missing;
    bool view_is_stale;     /* so the next check builds another */
    int64_t troubled_since; /* since when some list or watch has been failing, or 0 */
};

/* A member that a job keeps away from for a while. */
struct shun {
    int64_t until;
    struct error why;
};

/* What a job comes after. Kept by after.c. */
struct hub_after {
    const char *list; /* both are atoms as in sched/after.h, or NULL */
    const char *met;
    bool is_unsaved; /* its record has another `met` */
    bool is_invalid;
    struct link link;
};

struct hub_job {
    struct fleet *fleet;
    const char *key;     /* the map's copy */
    json_object *object; /* an outline of the latest version */
    uint64_t serial;     /* orders jobs that were created within one second */
    int64_t created_at;
    int64_t place_at; /* orders it among the jobs that wait */
    const struct kind *listed_kind;
    uint64_t fingerprint; /* of what a user can edit */
    struct job_end end;

    /* From the latest version that was valid. Without one, there is no manifest. */
    struct job_spec spec; /* with no roles unless its kind has a recipe */
    int32_t replicas;     /* from a member, if its kind holds no templates */
    struct selector selector;
    const char *manifest; /* an atom: manifest_of_job() as text */
    char digest[24];
    bool kueue_handshake;
    char *invalid; /* what is wrong with the latest version, or NULL */

    struct dispatch_record record;
    bool record_lost; /* someone has removed it from the object */
    struct charge charge;
    json_object *prices; /* of its claims on its member, which only rise; may be NULL */
    bool prices_unsaved; /* its record has others */
    struct hub_after after;

    /* While it waits. */
    int32_t priority;
    int64_t enlisted_at;
    const char *reason; /* both are atoms, and NULL until it has been tried */
    const char *message;
    struct strmap shuns; /* by member */
    const char *chosen;  /* an atom: the member, while that choice is being recorded */
    int64_t placing;     /* the ticket that this process last chose a member for */

    /* While it is placed. */
    int64_t unsure_at;    /* of the last creation that may have happened unanswered, or 0 */
    int64_t sent_at;      /* of the last creation or edit */
    int64_t unseen_since; /* the member has the copy and its watch does not show it; or 0 */
    bool copy_gone;       /* the member has said so */
    bool refused;         /* the member will not take the copy */
    bool name_taken;

    uint64_t status_mark; /* a fingerprint of the status that was last written */
    int64_t status_at;
    const char *said_reason; /* atoms: what an event last said in place of a status; see show.h */
    const char *said;

    /* One request at a time. */
    struct kube_calls calls;
    bool calls_member;
    int64_t retry_at;
    int failures;

    struct link awake;
    struct link line; /* in `waiting`, `arriving` or the dispatcher's own */
    struct timer timer;
};

/* roster.c: the members' Secrets. */

void roster_start(struct fleet *fleet);
void roster_stop(struct fleet *fleet);

/* Checks each member's health, and brings its Secret up to date. */
void roster_tick(struct fleet *fleet);

/* member.c: the connection to one member, and its health. */

/* A NULL `kubeconfig` leaves it unhealthy, for the cause in `err`. */
void member_connect(struct fleet_member *member, const char *kubeconfig, struct error *err);
void member_disconnect(struct fleet_member *member);
void member_check(struct fleet_member *member);

/* Whether its view is known to be no older than `time`. If not, a heartbeat is sent to find out. */
bool member_confirm(struct fleet_member *member, int64_t time);

/* Whether a heartbeat is overdue, though not yet for so long that the member is unhealthy. */
bool member_is_slow(const struct fleet_member *member);

/* hub_job.c: the jobs on the hub. */

/* "kubeflow.org/TFJob/team/train": what a job and its copy have in common. Use it within one
 * expression. */
struct job_key {
    char text[448];
};
struct job_key job_key(const struct kind *kind, const char *namespace, const char *name);

/* Has `watch` follow each kind for which kind_is_dispatched(). */
void follow_dispatched_kinds(struct workload_watch *watch,
                             const struct workload_listener *listener);

void hub_jobs_start(struct fleet *fleet);
void hub_jobs_stop(struct fleet *fleet);

/* Takes in a version of the job, from the watch or from the reply to a write. */
void hub_job_take(struct hub_job *job, json_object *object);

/* For a job that has no member. */
void hub_job_forget_prices(struct hub_job *job);

void hub_job_wake(struct hub_job *job);

/* Wakes the jobs of a member, and ends their requests to it. */
void hub_jobs_member_changed(struct fleet *fleet, const char *name);

bool hub_job_is_placed(const struct hub_job *job);
bool hub_job_is_finished(const struct hub_job *job);

/* The member that has the job, if it is ready and still the same cluster; else NULL. */
struct fleet_member *hub_job_member(const struct hub_job *job);

void hub_job_event(const struct hub_job *job, bool warning, const char *reason, const char *format,
                   ...) PRINTF_LIKE(4, 5);

/* steps.c */

/* Sends the job's next write, if it needs one. */
void hub_job_step(struct hub_job *job);

/* Records that the job goes to `member`. The copy follows. */
void hub_job_place(struct hub_job *job, const struct fleet_member *member);

/* Whether the member cannot go until the job has been taken off it. */
bool hub_job_holds(const struct hub_job *job, const struct fleet_member *member);

#endif
