/* recipe.c - the list of job kinds, and finding one. */
#include "kinds/kubeflow/recipe.h"

#include <strings.h>

#include "base/text.h"

const struct job_kind *const job_kinds[] = {
    &tf_kind, &pytorch_kind, &jax_kind, &mx_kind, &xgboost_kind, &paddle_kind, &mpi_kind, NULL,
};

const struct job_kind *job_kind_named(const char *name)
{
    for (const struct job_kind *const *kind = job_kinds; name && *kind; kind++) {
        if (strcasecmp(name, (*kind)->name) == 0 || strcasecmp(name, (*kind)->plural) == 0)
            return *kind;
    }
    return NULL;
}

const struct job_kind *job_kind_of_stored(const struct job_kind *kind, json_object *object)
{
    bool over_ssh =
        json_at(object, "spec.sshAuthMountPath") || json_at(object, "spec.mpiImplementation");

    return kind == &mpi_kind && over_ssh ? &mpi_ssh_kind : kind;
}

const struct job_kind *job_kind_of_manifest(json_object *manifest)
{
    const struct job_kind *kind = job_kind_named(json_text(manifest, "kind"));
    const char *version = json_text_or_empty(manifest, "apiVersion");

    if (!kind || !text_starts_with(version, "kubeflow.org/"))
        return NULL;
    if (kind == &mpi_kind && text_equal(version, "kubeflow.org/v2beta1"))
        return &mpi_ssh_kind;
    return job_kind_of_stored(kind, manifest);
}

size_t job_kind_role_count(const struct job_kind *kind)
{
    size_t count = 0;

    while (count < JOB_MAX_ROLES && kind->roles[count].name)
        count++;
    return count;
}

int job_kind_role(const struct job_kind *kind, const char *name)
{
    for (int role = 0; name && role < JOB_MAX_ROLES && kind->roles[role].name; role++) {
        if (strcasecmp(name, kind->roles[role].name) == 0)
            return role;
    }
    return -1;
}
