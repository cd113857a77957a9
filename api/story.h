/* story.h - turns an entry's changes into its timeline, events, counters and accounting lines. */
#ifndef MUSTER_API_STORY_H
#define MUSTER_API_STORY_H

#include "api/journal.h"

/* Each follows the entry being brought up to date. */
void story_begin(struct journal *journal, struct journal_entry *entry, const struct gang_view *gang,
                 const struct workload *workload);
void story_go_on(struct journal *journal, struct journal_entry *entry, enum job_state was,
                 const struct gang_view *gang, const struct workload *workload);

/* Its job has been deleted. */
void story_end(struct journal *journal, struct journal_entry *entry);

#endif
