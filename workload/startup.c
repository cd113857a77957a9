#include "workload/startup.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "sched/sched.h"
#include "sched/show.h"

void startup_count_pod(struct startup_count *count, const struct pod_health *health,
                       const char *pod, const char *node)
{
    count->pending += health->is_pending;
    count->started += !health->is_pending;
    if (!health->is_stuck || !health->reason || !node || count->stuck++ > 0)
        return;
    count->health = health;
    count->pod = pod;
    count->node = node;
}

static void describe_problem(struct buffer *out, const struct startup_count *count)
{
    buffer_printf(out, "pod %s on %s %s (%s)", count->pod, count->node,
                  count->health->is_pending ? "has not started" : "does not stay up",
                  count->health->trouble);
    if (count->stuck > 1)
        buffer_printf(out, ", and %" PRIu32 " more %s stuck", count->stuck - 1,
                      count->stuck == 2 ? "is" : "are");
}

static bool is_complete(const struct startup_count *count, const struct sched *sched,
                        const char *uid)
{
    struct gang_status status;

    if (count->started == 0 || count->pending == 0)
        return count->started > 0;
    return sched_gang_status(sched, uid, &status) && count->started >= status.required;
}

void startup_update(struct startup *startup, const struct startup_count *count,
                    const struct sched *sched, const char *uid)
{
    bool complete = is_complete(count, sched, uid);
    struct buffer problem = {0};

    if (count->stuck)
        describe_problem(&problem, count);
    if (complete != startup->is_complete || !text_equal(problem.data, startup->problem)) {
        startup->is_complete = complete;
        atom_replace(&startup->reason, count->stuck ? count->health->reason : NULL);
        atom_replace(&startup->problem, problem.data);
        sched_show_gang(sched, uid);
    }
    buffer_clear(&problem);
}

void startup_clear(struct startup *startup)
{
    ATOMS_RELEASE(startup->reason, startup->problem);
    *startup = (struct startup){0};
}
