/* workloads.h - what the checks of pods share: the live pods, and one finding for each workload. */
#ifndef MUSTER_CMD_DOCTOR_WORKLOADS_H
#define MUSTER_CMD_DOCTOR_WORKLOADS_H

#include "base/strmap.h"
#include "cmd/doctor/doctor.h"

/* Those that have not ended, which the caller frees. NULL after reporting a failure. */
json_object *doctor_live_pods(struct doctor *doctor);

/* Warns of the pod's owner, or of the pod if it has none, unless `reported` has that. */
void doctor_report_workload(struct doctor *doctor, struct strmap *reported, json_object *pod,
                            const char *remedy, const char *what);

#endif
