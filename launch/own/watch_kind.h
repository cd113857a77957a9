/* watch_kind.h - follows the jobs of one Kubeflow kind, in whichever version is served. */
#ifndef MUSTER_LAUNCH_OWN_WATCH_KIND_H
#define MUSTER_LAUNCH_OWN_WATCH_KIND_H

#include "kube/kind_watch.h"

struct job_kind;

/* MPIJob falls back on v2beta1, which is all that mpi-operator's CRD has. NULL for other kinds. */
const char *job_kind_fallback_version(const struct job_kind *kind);

/* `spec` needs no path. */
struct kind_watch *job_kind_watch(struct kube_client *client, const struct job_kind *kind,
                                  struct informer_spec spec);

#endif
