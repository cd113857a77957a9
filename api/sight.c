#include "api/sight.h"

#include "api/review.h"
#include "base/text.h"

/* The widest first. */
enum {
    LISTS_ALL,
    READS_ALL,
    LISTS_HOME
};

void sight_review(struct call *call, const char *home, call_step *then)
{
    const struct right rights[] = {
        [LISTS_ALL] = {.verb = "list", .resource = "pods"},
        [READS_ALL] = {.verb = "get", .path = READ_PATH},
        [LISTS_HOME] = {.verb = "list", .resource = "pods", .namespace = home},
    };

    if (call->must_log_in)
        review_first_right(call, rights, ARRAY_LEN(rights), then);
    else
        then(call);
}

bool sight_covers(const struct call *call, const char *home, const char *namespace)
{
    return !call->must_log_in || call->first_right < LISTS_HOME ||
           (call->first_right == LISTS_HOME && text_equal(home, namespace));
}
