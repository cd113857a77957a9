/* submission.h - who submits a job, and to which queue. Jobs that agree in this share one struct,
 * so the placement rules run once for all of them. */
#ifndef MUSTER_SCHED_GANG_SUBMISSION_H
#define MUSTER_SCHED_GANG_SUBMISSION_H

#include "sched/state.h"

struct submission {
    struct account *account; /* where the rules led; not held, so valid only in that epoch */
    uint64_t placed_in;      /* the tree's epoch then */
    const char *detour;      /* an atom: why they led elsewhere than it asks; or NULL */

    const struct space *space; /* held by its gangs */
    const char *queue;
    bool kueue_name;
    const char *user;
    VEC(const char *) groups;

    const char *key;
    size_t holds;
};

/* Finds or adds. Pair it with submission_release(). */
struct submission *submission_get(struct sched *sched, const struct space *space,
                                  const struct gang_spec *spec);

/* Accepts NULL. */
void submission_release(struct sched *sched, struct submission *submission);

/* Borrows from the submission. NULL gives a zeroed struct. */
struct submitter submission_submitter(const struct submission *submission);

/* The leaf that the rules give, as from queue_tree_place(). */
struct queue *submission_leaf(struct sched *sched, const struct submission *submission, bool as_is,
                              struct error *why);

/* The account in that leaf, which the caller releases; or NULL, with `why` filled. */
struct account *submission_account(struct sched *sched, struct submission *submission, bool as_is,
                                   struct error *why);

#endif
