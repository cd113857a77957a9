#include "sched/show.h"

#include "sched/gang/notices.h"

void sched_show_gang(const struct sched *sched, const char *uid)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);

    if (gang)
        gang_show(sched, gang);
}
