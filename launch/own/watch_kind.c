#include "launch/own/watch_kind.h"

#include "kinds/kubeflow/recipe.h"

const char *job_kind_fallback_version(const struct job_kind *kind)
{
    return kind == &mpi_kind ? "kubeflow.org/v2beta1" : NULL;
}

struct kind_watch *job_kind_watch(struct kube_client *client, const struct job_kind *kind,
                                  struct informer_spec spec)
{
    const char *version = job_kind_fallback_version(kind);
    char *fallback = version ? xasprintf("/apis/%s/%s", version, kind->plural) : NULL;
    char *path = xasprintf("/apis/kubeflow.org/v1/%s", kind->plural);

    spec.path = path;

    struct kind_watch *watch = kind_watch_create(client, &spec, fallback);

    free(fallback);
    free(path);
    return watch;
}
