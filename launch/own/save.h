/* save.h - writes to the job itself, one at a time. */
#ifndef MUSTER_LAUNCH_OWN_SAVE_H
#define MUSTER_LAUNCH_OWN_SAVE_H

#include "launch/own/job.h"

/* A status write costs the API server about four pod creations, so a change that the next one may
 * overtake waits a little. */
enum urgency {
    SAVE_AT_ONCE,
    SAVE_SOON,
    SAVE_LATER, /* and much later while launches wait for their turn */
};

void job_save_status(struct job *job, enum urgency urgency);
void job_save_record(struct job *job);

/* For news that a restart would find in the pods too. Nothing waits for such a write. */
void job_save_record_later(struct job *job);

bool job_status_is_saved(const struct job *job);
bool job_record_is_saved(const struct job *job);

/* Not for ever: a job that cannot be written must still give up its room. */
bool job_awaits_record(const struct job *job);

/* Sends whichever of the two is due. */
void job_save_due(struct job *job);

void job_unsuspend(struct job *job);
void job_delete(struct job *job);

#endif
