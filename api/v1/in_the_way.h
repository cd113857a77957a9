/* in_the_way.h - the jobs that have what a waiting job lacks. */
#ifndef MUSTER_API_V1_IN_THE_WAY_H
#define MUSTER_API_V1_IN_THE_WAY_H

#include "api/call.h"
#include "api/journal.h"

/* Writes a JobDetail's `inTheWay`, if any job is. The call has had sight_review(). */
void put_in_the_way(struct call *call, const struct journal_entry *waiting);

#endif
