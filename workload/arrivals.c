#include "workload/arrivals.h"

#include "base/alloc.h"
#include "base/duration.h"

int64_t arrivals_recall(struct arrivals *arrivals, int64_t created_at, int64_t recorded)
{
    bool in_its_second = recorded >= created_at && recorded < created_at + SECOND_MS;
    int64_t place = in_its_second ? recorded : created_at;

    arrivals->latest = MAX(arrivals->latest, place);
    return place;
}

int64_t arrivals_add_missed(struct arrivals *arrivals, int64_t created_at)
{
    return arrivals_recall(arrivals, created_at, created_at + SECOND_MS / 2);
}

int64_t arrivals_add(struct arrivals *arrivals, int64_t created_at)
{
    return arrivals_recall(arrivals, created_at,
                           MIN(arrivals->latest + 1, created_at + SECOND_MS - 1));
}
