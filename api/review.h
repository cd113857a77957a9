/* review.h - asks the API server who a caller is, and what its RBAC allows. */
#ifndef MUSTER_API_REVIEW_H
#define MUSTER_API_REVIEW_H

#include "api/call.h"
#include "base/strmap.h"

/* The API server's service proxy strips Authorization. */
#define TOKEN_HEADER "X-Muster-Token"

/* A zeroed struct is ready. */
struct reviewer {
    struct strmap verdicts; /* by a hash of the question, oldest first */
    size_t under_way;
};

/* Either a `path` that is no resource, or a `resource`; the rest may be NULL. */
struct right {
    const char *verb;
    const char *path;
    const char *api_version;
    const char *resource;
    const char *subresource;
    const char *namespace;
    const char *name;
};

/* NULL if the request has none. */
const char *call_token(const struct call *call);

/* Sets `call->user` and goes on with `then`, or answers 401. With `may_recall`, a recent verdict on
 * the same question will do. */
void review_token(struct call *call, bool may_recall, call_step *then);

/* Goes on with `then` if the user has any one of the rights, or answers 403. */
void review_rights(struct call *call, const struct right *rights, size_t count, bool may_recall,
                   call_step *then);

/* Refuses nobody: sets `call->first_right` to the index of the first right that the user has, or to
 * `count`, and goes on with `then`. Recent verdicts will do. */
void review_first_right(struct call *call, const struct right *rights, size_t count,
                        call_step *then);

/* For a call that is being freed. */
void review_cancel(struct call *call);

void reviewer_clear(struct reviewer *reviewer);

#endif
