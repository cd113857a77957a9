/* record_number.h - the numbers of a job's record. A zero is left out. */
#ifndef MUSTER_WORKLOAD_RECORD_NUMBER_H
#define MUSTER_WORKLOAD_RECORD_NUMBER_H

#include "net/json.h"

#define MILLISECONDS_MAX (INT64_C(1) << 50)

/* Without the admission policy anyone who may edit the job may edit its record, so a number that is
 * out of range counts as absent. */
static inline int64_t sane(json_object *value, int64_t least, int64_t most)
{
    int64_t number = json_int(value, "", 0);

    return number < least || number > most ? 0 : number;
}

static inline void set_number(json_object *out, const char *key, int64_t number)
{
    if (number)
        json_set_int(out, key, number);
}

#endif
