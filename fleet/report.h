/* report.h - members and jobs, for showing to people. Strings are borrowed for the present turn. */
#ifndef MUSTER_FLEET_REPORT_H
#define MUSTER_FLEET_REPORT_H

#include "base/resources.h"
#include "fleet/fleet.h"

struct member_report {
    const char *name;
    const char *state;   /* "Connecting", "Ready", "Cordoned", "Leaving" or "Unhealthy" */
    const char *message; /* why it is unhealthy, or NULL */
    int64_t since;
    const struct labels *labels;
    size_t jobs; /* of the hub's, that have not ended */

    /* Only while its state is known. */
    bool has_nodes;
    size_t nodes;
    struct resources capacity;
    struct resources used;
};

/* By name. */
void fleet_each_member(const struct fleet *fleet,
                       void (*visit)(void *context, const struct member_report *member),
                       void *context);

/* In the order in which jobs are listed. */
enum fleet_job_state {
    FLEET_JOB_UNREACHABLE,
    FLEET_JOB_RUNNING,
    FLEET_JOB_LAUNCHING,
    FLEET_JOB_WAITING,
    FLEET_JOB_SUSPENDED,
    FLEET_JOB_FAILED,
    FLEET_JOB_SUCCEEDED,
    FLEET_JOB_STATES,
};

/* Ends with NULL. */
extern const char *const fleet_job_state_names[];

struct job_report {
    const char *key;
    const char *uid;
    const char *kind;
    const char *namespace;
    const char *name;
    enum fleet_job_state state;
    const char *reason; /* these three may be NULL */
    const char *message;
    const char *member;
    int32_t priority;
    int32_t replicas;
    int64_t bound; /* pods; -1 if the hub does not count them, or cannot now */
    int64_t created_at;
    int64_t serial;
};

void fleet_each_job(const struct fleet *fleet,
                    void (*visit)(void *context, const struct job_report *job), void *context);

/* False if there is no job with that `key` any more. */
bool fleet_report_job(const struct fleet *fleet, const char *key, struct job_report *report);

enum copy_search {
    COPY_FOUND,
    COPY_NO_JOB,
    COPY_NONE, /* the job has no member, or no copy there */
    COPY_OUT_OF_REACH,
};

/* Where a job's pods are. */
struct copy_place {
    struct kube_client *client; /* for reading; lasts until the borrower is recalled */
    const struct kind *kind;
    char member[256];
    char uid[64];   /* of the copy, which owns them */
    char mark[384]; /* likewise, or ""; see job_mark.h */
};

/* Enlists `borrower` if the copy is found, and otherwise fills `err`. */
enum copy_search fleet_find_copy(struct fleet *fleet, const char *namespace, const char *kind,
                                 const char *name, struct fleet_borrower *borrower,
                                 struct copy_place *place, struct error *err);

#endif
