/* after.h - the list of jobs that a job comes after, as in "tfjob/prepare,job/fetch". */
#ifndef MUSTER_SCHED_AFTER_H
#define MUSTER_SCHED_AFTER_H

#include "queue/acl.h"

#define AFTER_MAX 100

/* Checks a list as a person has written it, and returns it in the one form that all else here
 * takes, as an atom. A kind may be in any case, plural, or followed by its group. NULL if it is
 * invalid. */
const char *after_parse(const char *text, struct error *err);

/* "tfjob/prepare", which the caller frees. */
char *after_name(const char *kind, const char *name);

/* Adds the list's names. NULL has none. */
void after_split(const char *list, struct names *names);

bool after_has(const char *list, const char *name);

/* How a job stands that another waits for. A later one is worse. */
enum after_state {
    AFTER_DEPARTED,
    AFTER_UNFINISHED,
    AFTER_MISSING,
    AFTER_FAILED,
    AFTER_CIRCULAR,
};

struct buffer;

/* Appends a sentence on the job with this name, and on so many others that are still awaited. */
void after_explain(struct buffer *out, const char *name, enum after_state state, size_t others);

#endif
