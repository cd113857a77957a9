/* record.h - the annotation muster/state: what must outlast muster, and cannot be told from a job's
 * status or its pods. A job that runs straight through never needs one. docs/jobs.md gives the
 * format. */
#ifndef MUSTER_WORKLOAD_RECORD_H
#define MUSTER_WORKLOAD_RECORD_H

#include "base/vec.h"
#include "net/json.h"

#define RECORD_KEY "muster/state"

/* A zeroed struct remembers nothing. */
struct job_record {
    uint32_t attempt;  /* pods of earlier attempts are over */
    const char *queue; /* an atom: the leaf that the job was last admitted to */
    int64_t queued_at; /* finer than creationTimestamp, which has whole seconds */
    int64_t retries;
    VEC(const char *) counted; /* atoms: UIDs of the failed pods last added to `retries` */
    int64_t active_ms;         /* used of activeDeadlineSeconds by earlier admissions */
    int64_t held_generation;   /* up to this one, `suspend` means "waiting for admission" */
};

/* Fills a zeroed `record` from a job's API object. It stays empty if there is no annotation, or one
 * that was copied from another job. Returns false if the annotation cannot be read. */
bool job_record_read(struct job_record *record, json_object *object, struct error *err);

/* The annotation's value, which the caller frees. */
char *job_record_text(const struct job_record *record, const char *uid);

bool job_record_has_counted(const struct job_record *record, const char *pod_uid);

void job_record_clear(struct job_record *record);

#endif
