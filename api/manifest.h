/* manifest.h - finds the job in a file of manifests, for what-if. */
#ifndef MUSTER_API_MANIFEST_H
#define MUSTER_API_MANIFEST_H

#include "net/json.h"

/* The one job among `documents`, which lend it. It gets `namespace` if it names none, and a
 * PodGroup gets the manifests of its pods. NULL if there is no job, or more than one. */
json_object *manifest_find_job(json_object *documents, const char *namespace, struct error *err);

#endif
