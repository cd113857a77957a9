/* jobset.h - for a kind whose controller makes a JobSet. */
#ifndef MUSTER_KINDS_JOBSET_H
#define MUSTER_KINDS_JOBSET_H

#include "kinds/batch_job.h"

#define JOBSET_LABEL(name) "jobset.sigs.k8s.io/" name
#define JOBSET_POD_LABELS                                                               \
    {                                                                                   \
        .job = JOBSET_LABEL("jobset-name"), .role = JOBSET_LABEL("replicatedjob-name"), \
        .index = BATCH_INDEX_LABEL                                                      \
    }

bool jobset_read_sets(struct outline *outline, json_object *jobset, struct error *err);

/* NULL unless the pod is of the JobSet with that name. Borrowed from the pod. */
const char *jobset_set_of_pod(json_object *pod, const char *name);

/* Whether a pod, or the template of a child Job, is under exclusive topology. */
bool jobset_is_exclusive(json_object *pod);

#endif
