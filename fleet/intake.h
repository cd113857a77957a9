/* intake.h - which of the hub's jobs it sends to members. It never takes one that a controller on
 * the hub might run as well. */
#ifndef MUSTER_FLEET_INTAKE_H
#define MUSTER_FLEET_INTAKE_H

#include "workload/kind.h"

/* Whether its jobs can be suspended and have an end. */
static inline bool kind_is_dispatched(const struct kind *kind)
{
    return kind_is_job(kind) && !kind->is_endless;
}

/* `list` is the value of --dispatch-all, or NULL. */
bool kind_list_check(const char *list, struct error *err);
bool job_is_for_hub(const struct kind *kind, json_object *job, const char *list);

#endif
