/* mpi_ssh.c - MPIJob v2beta1: the launcher reaches its workers through SSH. */
#include "base/text.h"
#include "kinds/mpi_common.h"
#include "workload/field.h"

#define ROOT_SSH_DIR "/root/.ssh"
#define SSH_OPTIONS "-o ConnectionAttempts=10"
#define BATCH_JOB_BACKOFF_LIMIT 6

static bool read_mpi_ssh(struct job_spec *job, json_object *spec, struct error *err)
{
    struct fields fields = {spec, "spec", err};
    int implementation = 0;
    int creation = 0;

    if (!mpi_read(job, spec, err) ||
        !field_has_type(&fields, "sshAuthMountPath", json_type_string) ||
        !field_has_type(&fields, "runLauncherAsWorker", json_type_boolean) ||
        !field_choice(&fields, "mpiImplementation", CHOICES("OpenMPI", "Intel", "MPICH"),
                      &implementation) ||
        !field_choice(&fields, "launcherCreationPolicy",
                      CHOICES("AtStartup", "WaitForWorkersReady"), &creation))
        return false;
    job->roles[MPI_LAUNCHER].starts_last = creation == 1 && job->roles[MPI_WORKER].count > 0;
    /* Upstream's launcher is a batch Job, so these manifests count on its retries. */
    job->roles[MPI_LAUNCHER].always_retried = true;
    if (job->policy.backoff_limit == JOB_UNSET)
        job->policy.backoff_limit = BATCH_JOB_BACKOFF_LIMIT;
    return true;
}

static bool uses(const struct job_build *build, const char *implementation)
{
    return json_text_is(build->spec, "mpiImplementation", implementation);
}

static void mount_keys(const struct pod_draft *pod)
{
    const char *path = json_text(pod->build->spec, "sshAuthMountPath");
    json_object *volume = JSON_OF("name", "ssh-auth");
    json_object *items = json_ensure_array(volume, "secret.items");

    if (text_is_empty(path))
        path = ROOT_SSH_DIR;
    json_set_textf(volume, "secret.secretName", "%s-ssh", pod->job->name);
    if (text_equal(path, ROOT_SSH_DIR))
        json_set_int(volume, "secret.defaultMode", 0600);
    json_push(items, JSON_OF("key", "ssh-privatekey", "path", "id_rsa"));
    json_push(items, JSON_OF("key", "ssh-publickey", "path", "id_rsa.pub"));
    json_push(items, JSON_OF("key", "ssh-publickey", "path", "authorized_keys"));
    json_push(json_ensure_array(pod->pod, "spec.volumes"), volume);
    mpi_mount(pod->main, "ssh-auth", path);
}

static void decorate_launcher(const struct pod_draft *pod)
{
    json_object *main = pod->main;
    int slots = mpi_slots(pod->build);

    if (uses(pod->build, "Intel")) {
        draft_env_in(pod, main, "I_MPI_HYDRA_HOST_FILE", MPI_HOSTFILE);
        draft_env_in(pod, main, "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", SSH_OPTIONS);
        draft_env_in(pod, main, "I_MPI_PERHOST", "%d", slots);
    } else if (uses(pod->build, "MPICH")) {
        draft_env_in(pod, main, "HYDRA_HOST_FILE", MPI_HOSTFILE);
        draft_env_in(pod, main, "HYDRA_LAUNCH_EXTRA_ARGS", SSH_OPTIONS);
    } else {
        draft_env_in(pod, main, "OMPI_MCA_orte_keep_fqdn_hostnames", "true");
        draft_env_in(pod, main, "OMPI_MCA_orte_default_hostfile", MPI_HOSTFILE);
        draft_env_in(pod, main, "OMPI_MCA_plm_rsh_args", SSH_OPTIONS);
        draft_env_in(pod, main, "OMPI_MCA_orte_set_default_slots", "%d", slots);
        /* The same for Open MPI 5, which reads only these names. */
        draft_env_in(pod, main, "PRTE_MCA_prte_keep_fqdn_hostnames", "true");
        draft_env_in(pod, main, "PRTE_MCA_prte_default_hostfile", MPI_HOSTFILE);
        draft_env_in(pod, main, "PRTE_MCA_plm_ssh_args", SSH_OPTIONS);
    }
    if (!json_flag(pod->build->spec, "runLauncherAsWorker", false))
        mpi_hide_gpus(pod);
    mpi_mount_config(pod, CHOICES("hostfile", "discover_hosts.sh"));
}

static void decorate_worker(const struct pod_draft *pod)
{
    const char *domain = pod->build->options->cluster_domain;
    /* Intel MPI and MPICH have workers call the launcher by its bare host name. */
    char *search = xasprintf("%s.%s.svc.%s", pod->job->name, pod->job->namespace,
                             text_is_empty(domain) ? "cluster.local" : domain);

    json_push_text(json_ensure_array(pod->pod, "spec.dnsConfig.searches"), search);
    free(search);
    if (json_len(json_at(pod->main, "command")) + json_len(json_at(pod->main, "args")) == 0) {
        json_push_text(json_ensure_array(pod->main, "command"), "/usr/sbin/sshd");
        json_push_text(json_ensure_array(pod->main, "command"), "-De");
    }
}

static void decorate_mpi_ssh(const struct pod_draft *pod)
{
    const struct job_spec *job = pod->job;

    json_set_text(pod->pod, "spec.hostname", job_member_name(job, pod->role, pod->index).text);
    json_set_text(pod->pod, "spec.subdomain", job->name);
    if (json_flag(pod->pod, "spec.hostNetwork", false))
        json_set_text(pod->pod, "spec.dnsPolicy", "ClusterFirstWithHostNet");
    draft_env_in(pod, pod->main, "K_MPI_JOB_ROLE", "%s", job->kind->recipe->roles[pod->role].lower);
    mount_keys(pod);
    if (pod->role == MPI_LAUNCHER)
        decorate_launcher(pod);
    else
        decorate_worker(pod);
}

static void add_mpi_ssh_extras(const struct job_build *build, json_object *objects)
{
    const struct job_spec *job = build->job;
    json_object *service = job_build_extra(build, objects, "v1", "Service", "");
    json_object *selector = json_ensure_map(service, "spec.selector");
    char *domain = xasprintf(".%s.%s.svc", job->name, job->namespace);

    json_set_text(service, "spec.clusterIP", "None");
    json_set_key_text(selector, KUBEFLOW_LABEL("job-name"), job->name);
    json_set_key_text(selector, KUBEFLOW_LABEL("operator-name"), job->kind->recipe->operator_name);

    /* Its key pair is made only when the Secret is created. */
    json_set_text(job_build_extra(build, objects, "v1", "Secret", "-ssh"), "type",
                  "kubernetes.io/ssh-auth");
    mpi_add_config(build, objects,
                   &(struct mpi_hosts){
                       .with_launcher = json_flag(build->spec, "runLauncherAsWorker", false),
                       .domain = domain,
                       .slots_mark = uses(build, "Intel") || uses(build, "MPICH") ? ":" : " slots=",
                   });
    free(domain);
}

static const struct recipe recipe = {
    .operator_name = "mpi-operator",
    .specs_key = "mpiReplicaSpecs",
    .shares_service = true,
    .tells_evictions = true,
    .roles =
        {
            [MPI_LAUNCHER] = {.name = "Launcher",
                              .lower = "launcher",
                              .default_restart = RESTART_ON_FAILURE,
                              .unnumbered = true},
            [MPI_WORKER] = {.name = "Worker", .lower = "worker", .defaults_to_none = true},
        },
    .read = read_mpi_ssh,
    .decorate = decorate_mpi_ssh,
    .add_extras = add_mpi_ssh_extras,
};

const struct kind mpi_ssh_kind = {
    KUBEFLOW_KIND("MPIJob", "mpijobs", "v2beta1"),
    .recipe = &recipe,
    .pod_labels.role_again = KUBEFLOW_LABEL("job-role"),
};
