/* past_record.h - a job's past, as its record has it. docs/restarts.md gives the format. */
#ifndef MUSTER_WORKLOAD_PAST_RECORD_H
#define MUSTER_WORKLOAD_PAST_RECORD_H

#include "workload/past.h"

/* Fills an empty `past` with whatever of the record makes sense. */
void past_read(struct past *past, json_object *record);

void past_write(const struct past *past, json_object *record);

/* For the caller to free. */
json_object *failure_json(const struct member_failure *failure);

#endif
