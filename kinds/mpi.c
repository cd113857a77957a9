/* mpi.c - MPIJob v1: the launcher reaches its workers through kubectl exec. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "kinds/mpi_common.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/field.h"
#include "workload/outline.h"

#define KUBECTL_VOLUME "mpi-job-kubectl"
#define KUBECTL_DIR "/opt/kube"
#define KUBEXEC MPI_CONFIG_DIR "/kubexec.sh"

static bool read_mpi(struct job_spec *job, json_object *spec, struct error *err)
{
    const char *container = json_text_or_empty(spec, "mainContainer");

    /* The name goes into a shell script. */
    if (container[strspn(container, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
        return error_set(err, "spec.mainContainer: \"%s\" is not a container's name", container);
    return field_has_type(&(struct fields){spec, "spec", err}, "mainContainer", json_type_string) &&
           mpi_read(job, spec, err);
}

static json_object *launcher_template(const struct job_build *build)
{
    return job_template(&mpi_kind, build->spec, MPI_LAUNCHER);
}

static bool launcher_has_gpu(const struct job_build *build)
{
    JSON_EACH (container, json_array(launcher_template(build), "spec.containers")) {
        JSON_EACH_KEY (limit, json_map(container.value, "resources.limits")) {
            if (strstr(limit.key, "gpu"))
                return true;
        }
    }
    return false;
}

/* NULL if the launcher runs under an account made for the job. */
static const char *given_account(const struct job_build *build)
{
    const char *name = json_text(launcher_template(build), "spec.serviceAccountName");

    return text_is_empty(name) ? NULL : name;
}

static void add_kubectl_delivery(const struct pod_draft *pod)
{
    json_object *size = JSON_OF("cpu", "100m", "memory", "512Mi", "ephemeral-storage", "5Gi");
    json_object *container =
        JSON_OF("name", "kubectl-delivery", "image", pod->build->options->kubectl_delivery_image,
                "imagePullPolicy", "IfNotPresent");
    json_object *volume = JSON_OF("name", KUBECTL_VOLUME);

    json_set(container, "resources.limits", json_copy(size));
    json_set(container, "resources.requests", size);
    draft_env_in(pod, container, "TARGET_DIR", KUBECTL_DIR);
    draft_env_in(pod, container, "NAMESPACE", "%s", pod->job->namespace);
    mpi_mount(container, KUBECTL_VOLUME, KUBECTL_DIR);
    mpi_mount(container, MPI_CONFIG_VOLUME, MPI_CONFIG_DIR);
    json_push(json_ensure_array(pod->pod, "spec.initContainers"), container);

    json_ensure_map(volume, "emptyDir");
    json_push(json_ensure_array(pod->pod, "spec.volumes"), volume);
    mpi_mount(pod->main, KUBECTL_VOLUME, KUBECTL_DIR);
}

static void add_default_env(const struct pod_draft *pod, const char *name, const char *value)
{
    if (!json_find(json_array(pod->main, "env"), "name", name))
        draft_env_in(pod, pod->main, name, "%s", value);
}

static void decorate_launcher(const struct pod_draft *pod)
{
    /* The job's own account does not exist yet when a probe is sent. */
    if (!given_account(pod->build) && !pod->is_probe)
        json_set_textf(pod->pod, "spec.serviceAccountName", "%s-launcher", pod->job->name);
    add_kubectl_delivery(pod);
    mpi_mount_config(pod, CHOICES("kubexec.sh", "hostfile", "discover_hosts.sh"));

    draft_env_in(pod, pod->main, "OMPI_MCA_plm_rsh_agent", KUBEXEC);
    draft_env_in(pod, pod->main, "OMPI_MCA_orte_default_hostfile", MPI_HOSTFILE);
    if (!launcher_has_gpu(pod->build))
        mpi_hide_gpus(pod);
    add_default_env(pod, "I_MPI_HYDRA_BOOTSTRAP", "rsh");
    add_default_env(pod, "I_MPI_HYDRA_BOOTSTRAP_EXEC", KUBEXEC);
    /* Open MPI 5 reads only these names. Without them it runs every rank on the launcher. */
    add_default_env(pod, "PRTE_MCA_plm_ssh_agent", KUBEXEC);
    add_default_env(pod, "PRTE_MCA_prte_default_hostfile", MPI_HOSTFILE);
}

static void decorate_mpi(const struct pod_draft *pod)
{
    if (pod->role == MPI_LAUNCHER) {
        decorate_launcher(pod);
        return;
    }
    if (json_len(json_at(pod->main, "command")) == 0) {
        json_remove(pod->main, "args");
        json_push_text(json_ensure_array(pod->main, "command"), "sleep");
        json_push_text(json_ensure_array(pod->main, "args"), "365d");
    }
    mpi_mount_config(pod, CHOICES("kubexec.sh"));
}

static json_object *add_rule(json_object *role, const char *resource, const char *const *verbs)
{
    json_object *rule = json_push_map(json_ensure_array(role, "rules"));

    json_push_text(json_ensure_array(rule, "apiGroups"), "");
    json_push_text(json_ensure_array(rule, "resources"), resource);
    for (const char *const *verb = verbs; *verb; verb++)
        json_push_text(json_ensure_array(rule, "verbs"), *verb);
    return rule;
}

static void add_launcher_rights(const struct job_build *build, json_object *objects)
{
    const struct job_spec *job = build->job;
    const char *rbac = "rbac.authorization.k8s.io/v1";
    json_object *role = job_build_extra(build, objects, rbac, "Role", "-launcher");
    json_object *binding = job_build_extra(build, objects, rbac, "RoleBinding", "-launcher");
    const char *name = json_text(role, "metadata.name");
    const char *account = given_account(build);

    add_rule(role, "pods", CHOICES("get", "list", "watch"));
    /* A rule that names no pods would cover them all. */
    if (job->roles[MPI_WORKER].count > 0) {
        /* Since 1.30 kubectl first tries a WebSocket, which begins with a GET. */
        json_object *rule = add_rule(role, "pods/exec", CHOICES("create", "get"));
        json_object *pods = json_ensure_array(rule, "resourceNames");

        for (int32_t i = 0; i < job->roles[MPI_WORKER].count; i++)
            json_push_text(pods, job_build_pod_name(build, MPI_WORKER, i).text);
    }
    if (!account)
        job_build_extra(build, objects, "v1", "ServiceAccount", "-launcher");
    json_set(binding, "roleRef",
             JSON_OF("apiGroup", "rbac.authorization.k8s.io", "kind", "Role", "name", name));
    json_push(json_ensure_array(binding, "subjects"),
              JSON_OF("kind", "ServiceAccount", "name", account ? account : name, "namespace",
                      job->namespace));
}

static void add_mpi_extras(const struct job_build *build, json_object *objects)
{
    const char *container = json_text_or_empty(build->spec, "mainContainer");
    json_object *data = mpi_add_config(build, objects,
                                       &(struct mpi_hosts){
                                           .with_launcher = launcher_has_gpu(build),
                                           .domain = "",
                                           .slots_mark = " slots=",
                                           .discovery_has_slots = true,
                                       });
    /* Without the wait, a worker whose image is pulled last would fail the job. */
    char *script =
        xasprintf("#!/bin/sh\npod=$1\nshift\n" KUBECTL_DIR
                  "/kubectl wait --for=condition=Ready --timeout=1h \"pod/$pod\" >/dev/null\n"
                  "exec " KUBECTL_DIR "/kubectl exec \"$pod\"%s%s -- /bin/sh -c \"$*\"\n",
                  container[0] ? " --container " : "", container);

    json_set_key_text(data, "kubexec.sh", script);
    free(script);
    add_launcher_rights(build, objects);
}

/* mpi-operator runs the launcher through a batch Job. */
static bool is_launcher_of_mpi_operator(json_object *pod, struct pod_owner *owner)
{
    *owner =
        (struct pod_owner){.name = label_of(pod, KUBEFLOW_LABEL("job-name")), .set = "launcher"};
    return owner->name && text_equal(label_of(pod, KUBEFLOW_LABEL("job-role")), owner->set);
}

/* The API server gives a stored job of v2beta1 these fields, and shows it in either version. */
static bool is_over_ssh(json_object *job)
{
    bool is_manifest = !json_at(job, "metadata.resourceVersion");

    return json_at(job, "spec.sshAuthMountPath") || json_at(job, "spec.mpiImplementation") ||
           (is_manifest && json_text_is(job, "apiVersion", mpi_ssh_kind.versions[0]));
}

static const struct recipe recipe = {
    .operator_name = "mpijob-controller",
    .specs_key = "mpiReplicaSpecs",
    .tells_evictions = true,
    .roles =
        {
            [MPI_LAUNCHER] = {.name = "Launcher", .lower = "launcher", .unnumbered = true},
            [MPI_WORKER] = {.name = "Worker", .lower = "worker", .defaults_to_none = true},
        },
    .read = read_mpi,
    .decorate = decorate_mpi,
    .add_extras = add_mpi_extras,
};

const struct kind mpi_kind = {
    KUBEFLOW_KIND("MPIJob", "mpijobs", "v1"),
    .recipe = &recipe,
    .pod_labels.role_again = KUBEFLOW_LABEL("job-role"),
    /* mpi-operator's CRD has only this one. */
    .versions[1] = "kubeflow.org/v2beta1",
    .owns_job_pod = is_launcher_of_mpi_operator,
    .variant = &mpi_ssh_kind,
    .is_variant = is_over_ssh,
};
