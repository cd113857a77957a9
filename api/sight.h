/* sight.h - which jobs a reply may name, beside the one that it is about. */
#ifndef MUSTER_API_SIGHT_H
#define MUSTER_API_SIGHT_H

#include "api/call.h"

/* The path that stands for all reading in RBAC. Not one under /api, which everyone may get. */
#define READ_PATH "/muster"

/* Finds out whether the caller may list every namespace's jobs, those of `home`, or none. Goes on
 * with `then` in each case. */
void sight_review(struct call *call, const char *home, call_step *then);

/* After that review, with the same `home`. */
bool sight_covers(const struct call *call, const char *home, const char *namespace);

#endif
