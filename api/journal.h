/* journal.h - an entry for each gang in the core, kept up as it changes: what lists are sorted by,
 * and the past, which the core forgets. */
#ifndef MUSTER_API_JOURNAL_H
#define MUSTER_API_JOURNAL_H

#include "api/events.h"
#include "api/tally.h"
#include "net/loop.h"
#include "sched/inspect.h"
#include "workload/past.h"
#include "workload/report.h"

struct driver;
struct journal_parent;

/* What the timeline has already said of the gang's scale-ups. */
struct scale_up_told {
    int64_t since;
    int64_t paused_until;
    const char *answer; /* an atom, or NULL */
};

/* Strings are atoms. Lists read the first fields of every entry, so those stay together. */
struct journal_entry {
    enum job_state state;
    enum app_state app_state;
    int32_t priority;
    int64_t serial;
    int64_t created_at;
    int64_t queued_at;
    int64_t place_at;
    int64_t gpus; /* held if admitted, else asked for */
    const char *namespace;
    const char *queue;  /* or NULL */
    const char *reason; /* or NULL */
    const char *kind;
    const char *name;
    char *words; /* what a search looks in, in lower case */

    const char *uid;
    size_t slot; /* in `listed`, from 1; 0 before it is first read and after its job has gone */
    const char *user;
    const char *label;  /* its applicationId, or NULL */
    const char *app_id; /* YuniKorn's applicationID, which no two listed entries share */
    int64_t admitted_at;
    int64_t finished_at;
    enum gang_phase phase; /* its gang's, which runs as soon as its pods are bound */
    int64_t phase_since;
    uint32_t setbacks;
    const char *problem;  /* of an admitted job: a phrase on a pod that is stuck; or NULL */
    struct past *past;    /* held, and shared with its record; NULL until it is first read */
    bool member_is_cause; /* of its failure, if its past names one */
    bool end_is_logged;
    struct scale_up_told scale_up;

    struct resources request; /* the last that was known */
    struct resources used;
    struct resources most_used;
    struct gpu_clock clock;
    struct link stale;

    struct journal_parent *parent; /* of a replica: see parents.h */
    struct link in_parent;
    int64_t ordinal;
};

struct journal {
    struct loop *loop;
    struct driver *driver;
    struct sched *sched;
    int64_t started_at;
    bool loaded; /* every gang that was there at the start has been read */

    struct strmap by_uid;
    struct strmap by_app_id;
    struct strmap parents;
    struct list uncounted_parents;
    VEC(struct journal_entry *) listed; /* in no order */
    int64_t serials;
    struct list stale;
    struct task task;
    struct timer start_timer;

    struct gpu_samples samples;
    uint64_t sampled_in;
    uint64_t models_mark; /* stands for the set of GPU models */

    struct tallies tallies;
    struct events events;
};

/* Starts on a zeroed journal, which must not move. */
void journal_start(struct journal *journal, struct loop *loop, struct driver *driver);

/* Reads a batch of the gangs that have changed. That also happens by itself. */
void journal_catch_up(struct journal *journal);

/* Call it every few seconds. */
void journal_tidy(struct journal *journal);

void journal_clear(struct journal *journal);

/* The listed entry, or NULL. */
const struct journal_entry *journal_find(const struct journal *journal, const char *uid);

/* What the gang's controller says of it; zeroed if nothing. */
struct workload workload_of(const struct gang_view *gang);

/* The member whose failure has failed the job, or NULL. */
const struct member_failure *entry_failure(const struct journal_entry *entry);

bool entry_is_admitted(const struct journal_entry *entry);
bool entry_is_finished(const struct journal_entry *entry);

#endif
