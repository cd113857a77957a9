/* last_run.h - keeps a job's size and queue in its past while it is admitted, and shows a finished
 * job by those. So it looks the same whatever the core still knows of it. */
#ifndef MUSTER_API_LAST_RUN_H
#define MUSTER_API_LAST_RUN_H

#include "api/journal.h"

/* For an entry that has just been read from its gang. */
void last_run_follow(const struct sched *sched, struct journal_entry *entry,
                     const struct gang_view *gang);

/* NULL unless the job is finished, and is shown by it. */
const struct past_run *last_run_of(const struct journal_entry *entry);

/* Makes each of `most` at least what `amounts` has. */
void raise_to(struct resources *most, const struct resources *amounts);

#endif
