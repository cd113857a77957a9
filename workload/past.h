/* past.h - what people are shown of a job's past: its timeline, its size and why it failed.
 *
 * No decision depends on it. It is part of the job's record, and goes along with any write of that,
 * but never causes one. The job's controller adds what befalls its members, and the API the rest.
 */
#ifndef MUSTER_WORKLOAD_PAST_H
#define MUSTER_WORKLOAD_PAST_H

#include "base/resources.h"
#include "workload/pod_health.h"

/* Past this, the oldest milestones after the first make room. */
#define TIMELINE_MAX 64
#define PAST_ROLES_MAX 64

struct milestone {
    int64_t time;
    const char *event;  /* all three are atoms */
    const char *reason; /* this and the next may be NULL */
    const char *message;
};

/* The member that failed first. The strings are atoms; only `role` is never NULL beside `pod`. */
struct member_failure {
    const char *pod; /* NULL if none has */
    const char *role;
    int64_t index; /* -1 if it has none */
    const char *node;
    const char *container;
    const char *reason;
    const char *message; /* a phrase that names the pod */
    int64_t time;
    int32_t exit_code; /* 0 if it has none */
    bool was_restarted;
};

struct past_role {
    const char *name; /* an atom */
    uint32_t count;
    uint32_t required;
    struct resources request; /* of one member */
};

/* The job as it was while admitted. The core loses this when the job ends, or muster restarts. */
struct past_run {
    const char *queue; /* an atom; NULL if it has never been admitted */
    int64_t queued_at;
    int64_t admitted_at;
    int32_t priority;
    uint32_t attempt;
    struct resources request;
    struct resources most_used;
    VEC(struct past_role) roles; /* none if there are too many */
};

struct past {
    size_t holders;
    VEC(struct milestone) timeline; /* oldest first */
    struct member_failure failure;
    struct past_run run;
};

/* Pair each of the first two with past_release(), which accepts NULL. */
struct past *past_create(void);
struct past *past_hold(struct past *past);
void past_release(struct past *past);

/* Copies the strings, cuts a long message, and keeps the times in order. */
void past_note(struct past *past, struct milestone milestone);

/* Likewise for a member's mishap, of which a burst leaves only its first few. */
void past_note_mishap(struct past *past, int64_t time, const char *event, const char *message);

void past_take_back_last(struct past *past);

/* Sets `failure` from a pod's health, and from the pod, role, index, node, message and time of
 * `member`. It copies the strings. */
void past_set_failure(struct past *past, const struct member_failure *member,
                      const struct pod_health *health);

/* The role of that name, which is added if there is none. Valid until the next is added. */
struct past_role *past_role_named(struct past_run *run, const char *name);
void past_forget_roles(struct past_run *run);

#endif
