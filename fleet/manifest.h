/* manifest.h - what of a job on the hub goes into its copy. */
#ifndef MUSTER_FLEET_MANIFEST_H
#define MUSTER_FLEET_MANIFEST_H

#include "kinds/kubeflow/recipe.h"

/* Whether only a member's own muster writes this annotation of a copy. */
bool annotation_is_members(const char *key);

/* The job's kind, namespace, labels, annotations and spec, without what only the hub reads. It has
 * no name, so that equal jobs give equal text. The caller frees it. */
json_object *manifest_of_job(const struct kind *kind, json_object *job);

#endif
