/* interruptions.h - the latest interruptions and preemptions of all jobs, as their events tell. */
#ifndef MUSTER_API_INTERRUPTIONS_H
#define MUSTER_API_INTERRUPTIONS_H

#include "api/journal.h"

struct recorder;

/* Strings are atoms. */
struct job_interruption {
    int64_t time;
    const char *event;
    const char *message;
    const char *uid;
    const char *kind;
    const char *namespace;
    const char *name;
    const char *queue; /* or NULL */
};

struct interruptions {
    struct recorder *recorder;
    const struct journal *journal;
    VEC(struct job_interruption) latest; /* oldest first */
    int64_t since;                       /* none that came later is missing */
};

/* Starts on a zeroed struct, which must not move. With a NULL recorder it stays empty. */
void interruptions_start(struct interruptions *interruptions, struct recorder *recorder,
                         const struct journal *journal);

/* Before the recorder goes. Accepts a zeroed struct. */
void interruptions_clear(struct interruptions *interruptions);

#endif
