/* report.h - keeps what the API shows of a job up to date with its pods. */
#ifndef MUSTER_LAUNCH_OWN_REPORT_H
#define MUSTER_LAUNCH_OWN_REPORT_H

#include "launch/own/job.h"

/* For a job that the core knows. */
void job_report_pods(struct job *job);

/* Names the pod that failed first as the cause of the job's failure; else `fallback`, if any. */
void job_report_failure(struct job *job, const struct job_pod *fallback);

/* The status that says how it ended has been stored, or has been refused for good. */
void job_report_stored_end(struct job *job);

#endif
