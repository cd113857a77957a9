/* use_record.h - the steps of a gang's use, as its record has them. docs/usage.md has the format.
 */
#ifndef MUSTER_WORKLOAD_USE_RECORD_H
#define MUSTER_WORKLOAD_USE_RECORD_H

#include "net/json.h"
#include "sched/memory.h"

/* Adds the steps of `list`, or none if any of them makes no sense. */
void use_steps_read(struct use_memory *memory, json_object *list);

/* For the caller to free. */
json_object *use_step_json(const struct use_step *step);

#endif
