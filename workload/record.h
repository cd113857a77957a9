/* record.h - what a decision depends on and the cluster would not otherwise remember.
 *
 * It is the annotation muster/state, the same for every kind. A job carries it itself, and a group
 * of bare pods on its pods. docs/restarts.md gives the format. */
#ifndef MUSTER_WORKLOAD_RECORD_H
#define MUSTER_WORKLOAD_RECORD_H

#include "base/vec.h"
#include "net/json.h"
#include "sched/memory.h"
#include "workload/member_set.h"

struct past;
struct sched;

#define RECORD_KEY "muster/state"

/* On each pod that muster creates, so that admission needs no write to the job. Adopted pods have
 * none, and the last two are left out while they are 0. */
#define POD_ATTEMPT_KEY "muster/attempt"
#define POD_QUEUE_KEY "muster/queue"
#define POD_LOAN_KEY "muster/loan-at"
#define POD_INTERRUPTIONS_KEY "muster/interruptions"

/* A zeroed struct remembers nothing. Its strings are atoms. */
struct job_record {
    struct gang_memory gang; /* the core's part, apart from its `attempt` */
    int64_t queued_at;       /* its place in line, where creationTimestamp does not give that */
    int64_t interrupted_at;  /* the latest time */
    int64_t ended_at;        /* set once it has ended */
    const char *doom;        /* what interrupted a job that may run only once */
    const char *last_valid;  /* while an invalid edit is ignored: see last_valid.h */
    struct past *past;       /* may be NULL: see job_record_past() */

    /* Of a job whose pods muster creates. */
    uint32_t attempt; /* pods of earlier attempts are over */
    int64_t retries;
    VEC(const char *) counted;   /* UIDs of the failed pods last added to `retries` */
    int64_t active_ms;           /* used of activeDeadlineSeconds by earlier admissions */
    int64_t held_generation;     /* up to this one, `suspend` means "waiting for admission" */
    int64_t ready_at;            /* every member of the gang has been ready; else 0 */
    struct member_set succeeded; /* these two only once their pods are deleted */
    struct member_set abandoned;
    struct member_set replacing; /* their pods are to go, and no new one has run yet */
    int64_t interruptions;       /* a pod that was made at a lower count has lost a peer */
    int64_t forgiven;            /* restarts of its containers that cost no retry */
    int64_t forgiven_until;
    int64_t overuses; /* evictions for its own use of memory or disk */
    int64_t refusals; /* by kubelets, in a row */

    /* Of any other workload. */
    int64_t revision; /* of the records on a group's pods, the highest counts */
    int64_t doomed_at;
    bool paused;
    bool failed;               /* with `ended_at`, since the pods that show it may be deleted */
    bool replaces;             /* it is a replica in the place of one that has run */
    bool is_array;             /* it was one when it was admitted, or since */
    bool closed;               /* no more room is held for pods that have yet to come */
    bool timed_out;            /* YuniKorn's time-out ran out while it waited */
    struct role_sizes arrived; /* how many pods of each task group have come */
};

/* Replaces `record` with that of a job or a pod. It is empty if there is no annotation, or one that
 * was copied from another object. Returns false if the annotation cannot be read. */
bool job_record_read(struct job_record *record, json_object *object, struct error *err);

/* Sets the annotation in a merge patch for the object with that UID. */
void job_record_write(const struct job_record *record, const char *uid, json_object *patch);

/* Takes the core's latest memory of the gang. Returns whether that has to be stored. */
bool job_record_follow(struct job_record *record, struct sched *sched, const char *uid,
                       int64_t now);

/* Its past, which is made if it has none. Borrowed. */
struct past *job_record_past(struct job_record *record);

/* Whether another controller's job must never run again. `runs_once` is what it asks for now. */
bool job_record_is_doomed(const struct job_record *record, bool runs_once);

bool job_record_has_counted(const struct job_record *record, const char *pod_uid);

void job_record_clear(struct job_record *record);

#endif
