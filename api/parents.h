/* parents.h - shows the replicas of a Deployment or the like, each a gang, as one job.
 *
 * That job's entry is made from theirs when it is asked for. Its `uid` is that of the replica that
 * speaks for all: the first that waits, or else has a pod that is stuck. Its timeline is that of
 * the replica that has run longest, if any runs. */
#ifndef MUSTER_API_PARENTS_H
#define MUSTER_API_PARENTS_H

#include "api/journal.h"

/* For the journal: an entry has been read, or is no longer listed. */
void parents_note(struct journal *journal, struct journal_entry *entry,
                  const struct workload *workload);
void parents_remove(struct journal *journal, struct journal_entry *entry);
void parents_forget(struct journal *journal);

/* Brings the tallies of what is shown up to date, after a batch of those. */
void parents_count(struct journal *journal);

/* The entry that people see: its parent's, or else itself. Accepts NULL. */
const struct journal_entry *entry_shown(const struct journal_entry *entry);

/* The UID that people see, which is the parent's if it has one. */
const char *entry_shown_uid(const struct journal_entry *entry);

/* As their namesakes in the core, for all that is shown with the entry. A role requires what it
 * does in one replica, since each starts by itself. */
void entry_status(const struct sched *sched, const struct journal_entry *entry,
                  struct gang_status *status);
void entry_each_role(const struct sched *sched, const struct journal_entry *entry,
                     void (*visit)(void *context, const struct role_view *role), void *context);
void entry_each_member(const struct sched *sched, const struct journal_entry *entry,
                       seat_visitor *visit, void *context);

#endif
