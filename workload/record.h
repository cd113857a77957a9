/* record.h - what a decision depends on and the cluster would not otherwise remember.
 *
 * It is the annotation muster/state, the same for every kind. A job carries it itself, and a group
 * of bare pods on its pods. docs/jobs.md gives the format. */
#ifndef MUSTER_WORKLOAD_RECORD_H
#define MUSTER_WORKLOAD_RECORD_H

#include "base/vec.h"
#include "net/json.h"

#define RECORD_KEY "muster/state"

/* On each pod that muster creates, so that admission needs no write to the job. Adopted pods have
 * neither. */
#define POD_ATTEMPT_KEY "muster/attempt"
#define POD_QUEUE_KEY "muster/queue"

/* A zeroed struct remembers nothing. */
struct job_record {
    uint32_t attempt;  /* pods of earlier attempts are over */
    const char *queue; /* an atom: the leaf that it was last admitted to */
    int64_t queued_at; /* its place in line, where creationTimestamp does not give that */
    int64_t retries;
    VEC(const char *) counted; /* atoms: UIDs of the failed pods last added to `retries` */
    int64_t active_ms;         /* used of activeDeadlineSeconds by earlier admissions */
    int64_t held_generation;   /* up to this one, `suspend` means "waiting for admission" */
};

/* Replaces `record` with that of a job or a pod. It is empty if there is no annotation, or one that
 * was copied from another object. Returns false if the annotation cannot be read. */
bool job_record_read(struct job_record *record, json_object *object, struct error *err);

/* Sets the annotation in a merge patch for the object with that UID. */
void job_record_write(const struct job_record *record, const char *uid, json_object *patch);

bool job_record_has_counted(const struct job_record *record, const char *pod_uid);

void job_record_clear(struct job_record *record);

#endif
