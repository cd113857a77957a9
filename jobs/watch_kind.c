#include "jobs/watch_kind.h"

#include "jobs/kind.h"

struct kind_watch *job_kind_watch(struct kube_client *client, const struct job_kind *kind,
                                  struct informer_spec spec)
{
    const char *fallback = kind == &mpi_kind ? "/apis/kubeflow.org/v2beta1/mpijobs" : NULL;
    char *path = xasprintf("/apis/kubeflow.org/v1/%s", kind->plural);

    spec.path = path;

    struct kind_watch *watch = kind_watch_create(client, &spec, fallback);

    free(path);
    return watch;
}
