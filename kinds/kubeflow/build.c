/* build.c - the parts of pods and services that all kinds share. */
#include "kinds/kubeflow/build.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/strmap.h"
#include "base/text.h"
#include "workload/routing.h"
#include "workload/stamp.h"

/* Linux's limit for one "NAME=value", and the most that one member's address adds to a variable. */
#define VARIABLE_MAX (128 * 1024)
#define ADDRESS_MAX 400

const struct build_options default_build_options = {
    .scheduler_name = "muster",
    .pytorch_init_image = "alpine:3.10",
    .kubectl_delivery_image = "ghcr.io/kubeflow/training-v1/kubectl-delivery:latest",
};

struct job_build job_build_open(const struct job_spec *job, const struct build_options *options)
{
    return (struct job_build){
        .job = job,
        .options = options,
        .spec = job->text ? json_parse(job->text, strlen(job->text), NULL) : NULL,
    };
}

void job_build_close(struct job_build *build)
{
    json_free(build->spec);
    *build = (struct job_build){0};
}

void job_build_set_owner(const struct job_spec *job, json_object *object)
{
    json_object *owner = JSON_OF("apiVersion", job->api_version, "kind", job->kind->name, "name",
                                 job->name, "uid", job->uid);

    json_set_flag(owner, "controller", true);
    json_set_flag(owner, "blockOwnerDeletion", true);
    json_push(json_ensure_array(object, "metadata.ownerReferences"), owner);
}

static void set_identity(json_object *object, const struct job_spec *job, const char *name)
{
    json_set_text(object, "metadata.name", name);
    json_set_text(object, "metadata.namespace", job->namespace);
    job_build_set_owner(job, object);
}

static void add_selector_labels(json_object *labels, const struct job_spec *job, int role,
                                int32_t index)
{
    char number[16];

    snprintf(number, sizeof(number), "%d", index);
    json_set_key_text(labels, KUBEFLOW_LABEL("job-name"), job->name);
    json_set_key_text(labels, KUBEFLOW_LABEL("operator-name"), job->kind->recipe->operator_name);
    json_set_key_text(labels, KUBEFLOW_LABEL("replica-type"), job->kind->recipe->roles[role].lower);
    if (!job->kind->recipe->roles[role].unnumbered)
        json_set_key_text(labels, KUBEFLOW_LABEL("replica-index"), number);
}

json_object *job_build_labels(const struct job_build *build, int role, int32_t index)
{
    const struct job_spec *job = build->job;
    json_object *given = json_map(job_template(job->kind, build->spec, role), "metadata.labels");
    json_object *labels = given ? json_copy(given) : json_object_new_object();
    enum leaders leaders = job->roles[role].leaders;

    add_selector_labels(labels, job, role, index);
    /* mpi-operator, whose members share a service, labels every pod with its role. */
    if (job->kind->recipe->shares_service)
        json_set_key_text(labels, KUBEFLOW_LABEL("job-role"), job->kind->recipe->roles[role].lower);
    else if (leaders == LEADERS_ALL || (leaders == LEADERS_FIRST && index == 0))
        json_set_key_text(labels, KUBEFLOW_LABEL("job-role"), "master");
    return labels;
}

static const char *pod_restart_policy(const struct job_spec *job, int role)
{
    enum restart_policy restart = job->roles[role].restart;

    if (restart == RESTART_ALWAYS)
        return "Always";
    /* The kubelet must not restart one member of a gang that restarts whole. */
    return restart == RESTART_ON_FAILURE && !job->restarts_whole ? "OnFailure" : "Never";
}

static void add_default_port(const struct kind *kind, json_object *container)
{
    if (!kind->recipe->port_name ||
        json_find(json_array(container, "ports"), "name", kind->recipe->port_name))
        return;

    json_object *port = JSON_OF("name", kind->recipe->port_name);
    json_set_int(port, "containerPort", kind->recipe->port);
    json_push(json_ensure_array(container, "ports"), port);
}

static void hide_gpus_from(json_object *containers)
{
    JSON_EACH (container, containers) {
        json_object *env = json_object_new_array();

        JSON_EACH (each, json_array(container.value, "env")) {
            if (!json_text_is(each.value, "name", VISIBLE_DEVICES))
                json_push(env, json_hold(each.value));
        }
        json_push(env, JSON_OF("name", VISIBLE_DEVICES, "value", "void"));
        if (json_map(container.value, ""))
            json_set(container.value, "env", json_hold(env));
        json_free(env);
    }
}

/* CUDA images set the variable to "all", which shows every GPU of the node to a pod that has asked
 * for none. */
static void hide_gpus(json_object *pod)
{
    if (pod_uses_gpus(pod))
        return;
    hide_gpus_from(json_array(pod, "spec.initContainers"));
    hide_gpus_from(json_array(pod, "spec.containers"));
}

/* The template may be forged, or date from when its kind was admit-only. Nothing would lift the
 * gate. */
static void remove_webhook_marks(json_object *pod)
{
    json_object *gates = json_array(pod, "spec.schedulingGates");

    stamp_remove(pod);
    json_remove(pod, "metadata.annotations." STANDALONE_KEY);
    for (size_t i = json_len(gates); i-- > 0;) {
        if (json_text_is(json_item(gates, i), "name", ADMISSION_GATE))
            json_object_array_del_idx(gates, i, 1);
    }
}

static json_object *build_member(const struct job_build *build, int role, int32_t index,
                                 bool is_probe)
{
    static const char *const kept[] = {"metadata.annotations", "metadata.finalizers", "spec"};
    const struct job_spec *job = build->job;
    json_object *template = job_template(job->kind, build->spec, role);
    json_object *pod = JSON_OF("apiVersion", "v1", "kind", "Pod");

    json_set(pod, "metadata.labels", job_build_labels(build, role, index));
    for (size_t i = 0; i < ARRAY_LEN(kept); i++) {
        if (json_at(template, kept[i]))
            json_set(pod, kept[i], json_copy(json_at(template, kept[i])));
    }
    remove_webhook_marks(pod);
    json_set_text(pod, "spec.restartPolicy", pod_restart_policy(job, role));
    json_set_text(pod, "spec.schedulerName", build->options->scheduler_name);

    struct pod_draft draft = {
        .build = build,
        .job = job,
        .role = role,
        .index = index,
        .is_probe = is_probe,
        .pod = pod,
        .main = job_main_container(job->kind, pod),
    };
    add_default_port(job->kind, draft.main);
    job->kind->recipe->decorate(&draft);
    if (!is_probe)
        hide_gpus(pod);
    mark_member(pod, build->options->member_resource);
    return pod;
}

struct member_name job_build_pod_name(const struct job_build *build, int role, int32_t index)
{
    struct member_name name = job_member_name(build->job, role, index);
    const char *other = build->pod_names ? strmap_get(build->pod_names, name.text) : NULL;

    if (other)
        snprintf(name.text, sizeof(name.text), "%s", other);
    return name;
}

json_object *job_build_pod(const struct job_build *build, int role, int32_t index)
{
    json_object *pod = build_member(build, role, index, false);
    struct member_name member = job_member_name(build->job, role, index);
    struct member_name name = job_build_pod_name(build, role, index);

    set_identity(pod, build->job, name.text);
    if (!text_equal(name.text, member.text) && !json_text(pod, "spec.hostname"))
        json_set_text(pod, "spec.hostname", member.text);
    return pod;
}

static bool check_variables(json_object *container, struct error *err)
{
    JSON_EACH (each, json_array(container, "env")) {
        const char *name = json_text_or_empty(each.value, "name");
        size_t size = strlen(name) + strlen("=") + strlen(json_text_or_empty(each.value, "value"));

        if (size >= VARIABLE_MAX)
            return error_set(
                err,
                "%s would have %zu bytes, and a container cannot start with a variable of "
                "%d or more; use fewer replicas or a shorter name",
                name, size, VARIABLE_MAX);
    }
    return true;
}

bool job_build_check(const struct job_spec *job, const struct build_options *options,
                     struct error *err)
{
    if (job_member_count(job) < VARIABLE_MAX / ADDRESS_MAX)
        return true;

    struct job_build build = job_build_open(job, options);
    bool ok = true;

    for (int role = 0; ok && role < JOB_MAX_ROLES; role++) {
        int32_t count = job->roles[role].count;
        json_object *pod = count ? build_member(&build, role, count - 1, false) : NULL;

        ok = check_variables(job_main_container(job->kind, pod), err);
        json_free(pod);
    }
    job_build_close(&build);
    return ok || error_wrap(err, "spec.%s", job->kind->recipe->specs_key);
}

json_object *job_build_probe(const struct job_build *build, int role)
{
    struct job_spec anonymous = *build->job;
    struct job_build probe = *build;

    /* These keys copy the pod's labels, the job's name among them, into its selectors. */
    if (!strstr(anonymous.text, "atchLabelKeys\""))
        anonymous.name = "job";
    probe.job = &anonymous;

    json_object *pod = build_member(&probe, role, 0, true);
    json_set_textf(pod, "metadata.generateName", "%s-", anonymous.kind->recipe->roles[role].lower);
    json_set_text(pod, "metadata.namespace", anonymous.namespace);
    return pod;
}

static bool lists_port(json_object *ports, int64_t number, const char *protocol)
{
    JSON_EACH (each, ports) {
        if (json_int(each.value, "port", 0) == number &&
            json_text_is(each.value, "protocol", protocol))
            return true;
    }
    return false;
}

/* A service refuses what a container allows: a port without a name, and a number given twice. */
static void add_service_port(json_object *ports, const char *name, int64_t number,
                             const char *protocol)
{
    if (text_is_empty(protocol))
        protocol = "TCP";
    if (lists_port(ports, number, protocol))
        return;

    json_object *port = JSON_OF("name", name, "protocol", protocol);
    if (text_is_empty(name))
        json_set_textf(port, "name", "unnamed-port-%zu", json_len(ports));
    json_set_int(port, "port", number);
    json_push(ports, port);
}

json_object *job_build_service(const struct job_build *build, int role, int32_t index)
{
    const struct job_spec *job = build->job;
    const struct kind *kind = job->kind;

    if (!kind->recipe->port_name)
        return NULL;

    json_object *service = JSON_OF("apiVersion", "v1", "kind", "Service", "spec.clusterIP", "None");
    json_object *ports = json_ensure_array(service, "spec.ports");
    json_object *container = job_main_container(kind, job_template(kind, build->spec, role));

    set_identity(service, job, job_member_name(job, role, index).text);
    add_selector_labels(json_ensure_map(service, "metadata.labels"), job, role, index);
    add_selector_labels(json_ensure_map(service, "spec.selector"), job, role, index);
    add_service_port(ports, kind->recipe->port_name, job->roles[role].port, NULL);
    JSON_EACH (each, json_array(container, "ports")) {
        if (!json_text_is(each.value, "name", kind->recipe->port_name)) {
            add_service_port(ports, json_text(each.value, "name"),
                             json_int(each.value, "containerPort", 0),
                             json_text(each.value, "protocol"));
        }
    }
    return service;
}

json_object *job_build_extras(const struct job_build *build)
{
    json_object *objects = json_object_new_array();

    if (build->job->kind->recipe->add_extras)
        build->job->kind->recipe->add_extras(build, objects);
    return objects;
}

json_object *job_build_extra(const struct job_build *build, json_object *objects,
                             const char *api_version, const char *kind, const char *suffix)
{
    json_object *object =
        JSON_OF("apiVersion", api_version, "kind", kind, "metadata.labels.app", build->job->name);
    char *name = xasprintf("%s%s", build->job->name, suffix);

    set_identity(object, build->job, name);
    json_push(objects, object);
    free(name);
    return object;
}

static void push_env(json_object *container, const char *name, const char *value)
{
    json_push(json_ensure_array(container, "env"), JSON_OF("name", name, "value", value));
}

void draft_env_in(const struct pod_draft *pod, json_object *container, const char *name,
                  const char *format, ...)
{
    if (pod->is_probe)
        return;
    DECLARE_FORMATTED(value, format);
    push_env(container, name, value);
    free(value);
}

void draft_env(const struct pod_draft *pod, const char *name, const char *format, ...)
{
    if (pod->is_probe)
        return;
    DECLARE_FORMATTED(value, format);
    JSON_EACH (each, json_array(pod->pod, "spec.containers"))
        push_env(each.value, name, value);
    free(value);
}
