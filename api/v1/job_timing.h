/* job_timing.h - when a job may start, and when it is to be stopped. */
#ifndef MUSTER_API_V1_JOB_TIMING_H
#define MUSTER_API_V1_JOB_TIMING_H

#include "api/journal.h"
#include "api/writer.h"

/* Writes a JobDetail's run times, notice of eviction, start time and dependencies. */
void put_timing(struct writer *out, const struct journal *journal,
                const struct journal_entry *entry, const struct gang_view *gang,
                const struct workload *workload);

#endif
