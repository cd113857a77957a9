/* timeline.h - adds a job's changes of state to its timeline, which may come from before a restart.
 * Telling it what it already says changes nothing. */
#ifndef MUSTER_API_TIMELINE_H
#define MUSTER_API_TIMELINE_H

#include "api/journal.h"

/* The state that a job is in after the milestone, or STATE_COUNT if that does not tell. */
enum job_state milestone_state(const struct milestone *milestone);

/* The latest that the entry's timeline tells of. */
enum job_state timeline_state(const struct journal_entry *entry);

/* For an entry that has just got its past. */
void timeline_begin(struct journal_entry *entry, const struct gang_view *gang, int64_t now);

void timeline_note_setback(struct journal_entry *entry, const struct gang_view *gang, int64_t now);

/* `is_recalled`: the job got to where it is before this process looked. */
void timeline_follow(struct journal *journal, struct journal_entry *entry,
                     const struct workload *workload, bool is_recalled);

#endif
