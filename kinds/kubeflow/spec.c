/* spec.c - reads and checks what all kinds of job have in common. */
#include "kinds/kubeflow/spec.h"

#include <stdio.h>
#include <string.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "workload/field.h"

#define DNS_LABEL_MAX 63
#define SECONDS_MAX INT64_C(9000000000) /* 285 years, which milliseconds can still count */

/* Older manifests have the run policy's fields directly under spec. */
static struct fields policy_fields(json_object *spec, const char *key, struct error *err)
{
    json_object *policy = json_map(spec, "runPolicy");

    if (json_key(policy, key))
        return (struct fields){policy, "spec.runPolicy", err};
    return (struct fields){spec, "spec", err};
}

static bool read_policy_number(json_object *spec, const char *key, int64_t *value,
                               struct error *err)
{
    struct fields fields = policy_fields(spec, key, err);

    return field_int(&fields, key, 0, SECONDS_MAX, value);
}

static bool read_policy(struct run_policy *policy, json_object *spec, struct error *err)
{
    struct fields clean = policy_fields(spec, "cleanPodPolicy", err);
    struct fields suspend = policy_fields(spec, "suspend", err);
    int clean_policy = CLEAN_STOP;
    bool ok =
        field_has_type(&(struct fields){spec, "spec", err}, "runPolicy", json_type_object) &&
        read_policy_number(spec, "ttlSecondsAfterFinished", &policy->ttl_seconds, err) &&
        read_policy_number(spec, "activeDeadlineSeconds", &policy->deadline_seconds, err) &&
        read_policy_number(spec, "backoffLimit", &policy->backoff_limit, err) &&
        field_bool(&suspend, "suspend", &policy->suspend) &&
        field_choice(&clean, "cleanPodPolicy", CHOICES("All", "Running", "None"), &clean_policy);

    policy->suspend_is_bare = suspend.parent == spec && json_key(spec, "suspend");
    policy->clean = (enum clean_policy)clean_policy;
    return ok;
}

static bool check_containers(const struct kind *kind, json_object *template, const char *where,
                             struct error *err)
{
    json_object *containers = json_array(template, "spec.containers");

    if (json_len(containers) == 0)
        return error_set(err, "%s.template.spec.containers: needs a container", where);
    JSON_EACH (each, containers) {
        if (text_is_empty(json_text(each.value, "image"))) {
            return error_set(err, "%s.template.spec.containers[%zu].image: is missing", where,
                             each.index);
        }
    }
    if (!job_main_container(kind, template)) {
        return error_set(err, "%s.template.spec.containers: needs a container named %s", where,
                         kind->recipe->container);
    }
    return true;
}

/* muster adds to these parts of a template, which would hide a wrong type from the API server. */
static bool check_template_types(json_object *template, const char *where, struct error *err)
{
    static const char *const maps[] = {"metadata", "metadata.labels", "metadata.annotations",
                                       "spec.affinity", "spec.dnsConfig"};
    static const char *const lists[] = {"spec.volumes", "spec.initContainers"};
    static const char *const container_lists[] = {"env", "ports", "volumeMounts"};

    for (size_t i = 0; i < ARRAY_LEN(maps); i++) {
        if (json_at(template, maps[i]) && !json_map(template, maps[i]))
            return error_set(err, "%s.template.%s: must be a map", where, maps[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (json_at(template, lists[i]) && !json_array(template, lists[i]))
            return error_set(err, "%s.template.%s: must be a list", where, lists[i]);
    }
    JSON_EACH (each, json_array(template, "spec.containers")) {
        for (size_t i = 0; i < ARRAY_LEN(container_lists); i++) {
            const char *key = container_lists[i];

            if (json_at(each.value, key) && !json_array(each.value, key)) {
                return error_set(err, "%s.template.spec.containers[%zu].%s: must be a list", where,
                                 each.index, key);
            }
        }
    }
    return true;
}

static bool read_role(struct job_spec *job, int id, const struct fields *fields)
{
    const struct kind *kind = job->kind;
    json_object *template = json_map(fields->parent, "template");
    int64_t count = kind->recipe->roles[id].defaults_to_none ? 0 : 1;
    int restart = (int)kind->recipe->roles[id].default_restart;

    if (!field_int(fields, "replicas", 0, JOB_MAX_MEMBERS, &count) ||
        !field_choice(fields, "restartPolicy", CHOICES("Never", "OnFailure", "Always", "ExitCode"),
                      &restart) ||
        !check_containers(kind, template, fields->where, fields->err) ||
        !check_template_types(template, fields->where, fields->err))
        return false;
    if (!text_is_empty(json_text(template, "spec.nodeName"))) {
        return error_set(fields->err,
                         "%s.template.spec.nodeName: would skip the scheduler; use a nodeSelector "
                         "on kubernetes.io/hostname",
                         fields->where);
    }

    json_object *ports = json_array(job_main_container(kind, template), "ports");
    json_object *port =
        kind->recipe->port_name ? json_find(ports, "name", kind->recipe->port_name) : NULL;
    job->roles[id] = (struct job_role){
        .present = true,
        .count = (int32_t)count,
        .minimum = (int32_t)count,
        .restart = (enum restart_policy)restart,
        .port = (int32_t)json_int(port, "containerPort", kind->recipe->port),
    };
    return true;
}

static bool refuse_role(const struct kind *kind, const char *where, struct error *err)
{
    struct buffer known = {0};

    for (size_t i = 0; i < recipe_role_count(kind->recipe); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", kind->recipe->roles[i].name);
    error_set(err, "%s: unknown role; the roles of %s are %s", where, kind->name,
              buffer_text(&known));
    buffer_clear(&known);
    return false;
}

static bool read_roles(struct job_spec *job, json_object *spec, struct error *err)
{
    const struct kind *kind = job->kind;
    json_object *roles = json_map(spec, kind->recipe->specs_key);

    if (json_len(roles) == 0)
        return error_set(err, "spec.%s: must map each role to its replicas",
                         kind->recipe->specs_key);
    JSON_EACH_KEY (each, roles) {
        int id = recipe_role(kind->recipe, each.key);
        char where[128];

        snprintf(where, sizeof(where), "spec.%s.%.*s", kind->recipe->specs_key,
                 (int)text_cut(each.key, DNS_LABEL_MAX), each.key);
        if (id < 0)
            return refuse_role(kind, where, err);
        if (job->roles[id].present)
            return error_set(err, "%s: the role %s is given twice", where,
                             kind->recipe->roles[id].name);
        if (!read_role(job, id, &(struct fields){each.value, where, err}))
            return false;
    }

    int32_t total = job_member_count(job);
    if (total < 1 || total > JOB_MAX_MEMBERS) {
        return error_set(err, "spec.%s: the replicas must add up to between 1 and %d, not %d",
                         kind->recipe->specs_key, JOB_MAX_MEMBERS, total);
    }
    return true;
}

static bool check_name(const struct job_spec *job, struct error *err)
{
    const char *name = job->name;
    bool has_services = job->kind->recipe->port_name || job->kind->recipe->shares_service;

    if (has_services && (name[0] < 'a' || name[0] > 'z' ||
                         name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')) {
        return error_set(err,
                         "metadata.name: \"%s\" cannot name a service; start with a letter, and "
                         "use only a-z, 0-9 and -",
                         name);
    }
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (job->roles[role].count == 0)
            continue;

        struct member_name last = job_member_name(job, role, job->roles[role].count - 1);
        if (strlen(last.text) > DNS_LABEL_MAX) {
            return error_set(err,
                             "metadata.name: too long by %zu; the %s name %s may have at most %d "
                             "characters",
                             strlen(last.text) - DNS_LABEL_MAX, has_services ? "service" : "host",
                             last.text, DNS_LABEL_MAX);
        }
    }
    return true;
}

/* The member that decides the job's end is always in the gang. Then roles fill it in order. */
static bool read_minimum(struct job_spec *job, json_object *spec, struct error *err)
{
    struct fields outer = policy_fields(spec, "schedulingPolicy", err);
    struct fields policy = {json_map(outer.parent, "schedulingPolicy"),
                            "spec.runPolicy.schedulingPolicy", err};
    int64_t left = JOB_UNSET;

    if (!field_has_type(&outer, "schedulingPolicy", json_type_object) ||
        !field_has_type(&policy, "queue", json_type_string) ||
        !field_has_type(&policy, "priorityClass", json_type_string) ||
        !field_int(&policy, "minAvailable", 0, INT32_MAX, &left))
        return false;
    if (left == JOB_UNSET)
        return true;
    left = MAX(left - 1, 0);
    for (int id = 0; id < JOB_MAX_ROLES; id++) {
        struct job_role *role = &job->roles[id];
        int32_t certain = id == job->decider ? 1 : 0;
        int32_t more = (int32_t)MIN(left, role->count - certain);

        role->minimum = certain + more;
        left -= more;
    }
    return true;
}

static bool read_restart_scope(struct job_spec *job, json_object *object, struct error *err)
{
    struct fields annotations = {json_map(object, "metadata.annotations"), "metadata.annotations",
                                 err};
    int scope = 0;
    bool ok = field_choice(&annotations, "muster/restart", CHOICES("member", "gang"), &scope);

    job->restarts_whole = scope == 1;
    return ok;
}

static bool read_kind(struct job_spec *job, json_object *spec, struct error *err)
{
    if (!job->kind->recipe->read(job, spec, err))
        return false;
    /* A job without the role that usually decides, say of parameter servers alone, still ends. */
    for (int role = 0; job->roles[job->decider].count == 0; role++) {
        job->decider = role;
        job->success = SUCCESS_ALL;
    }
    return true;
}

static const char *read_name(json_object *object)
{
    const char *name = json_text(object, "metadata.name");

    if (name)
        return atom_get(name);

    /* A manifest may leave the end of its name to the API server. */
    char *sample = xasprintf("%sxxxxx", json_text_or_empty(object, "metadata.generateName"));
    name = atom_get(sample);
    free(sample);
    return name;
}

static bool read_spec(struct job_spec *job, const struct kind *kind, json_object *object,
                      struct error *err)
{
    json_object *spec = json_map(object, "spec");
    const char *namespace = json_text(object, "metadata.namespace");

    *job = (struct job_spec){
        .kind = kind,
        .api_version = atom_get(json_text_or_empty(object, "apiVersion")),
        .namespace = atom_get(namespace ? namespace : "default"),
        .name = read_name(object),
        .uid = atom_get(json_text_or_empty(object, "metadata.uid")),
        .policy = {.ttl_seconds = JOB_UNSET,
                   .deadline_seconds = JOB_UNSET,
                   .backoff_limit = JOB_UNSET},
    };
    if (read_policy(&job->policy, spec, err) && read_roles(job, spec, err) &&
        read_kind(job, spec, err) && check_name(job, err) && read_minimum(job, spec, err) &&
        read_restart_scope(job, object, err)) {
        job->text = atom_get(json_dump(spec, NULL));
        return true;
    }
    memset(job->roles, 0, sizeof(job->roles));
    return false;
}

static bool check_role_wishes(const struct job_request *request, const struct recipe *recipe,
                              json_object *object, struct error *err)
{
    JSON_EACH_KEY (each, json_map(json_map(object, "spec"), recipe->specs_key)) {
        struct wishes wishes = {0};
        bool ok = job_request_role_wishes(request, json_map(each.value, "template"), &wishes, err);

        wishes_clear(&wishes);
        if (!ok) {
            return error_wrap(err, "spec.%s.%s.template.metadata.annotations", recipe->specs_key,
                              each.key);
        }
    }
    return true;
}

bool job_read(struct job_spec *job, struct job_request *request, const struct kind *kind,
              json_object *object, struct error *err)
{
    json_object *templates = json_object_new_array();
    bool ok = read_spec(job, kind_variant_for(kind, object), object, err);

    for (int role = 0; role < JOB_MAX_ROLES; role++)
        json_push(templates, json_hold(job_template(kind, json_map(object, "spec"), role)));
    *request = (struct job_request){0};
    ok = ok && job_request_read(request, object, templates, job->policy.deadline_seconds, err) &&
         check_role_wishes(request, kind->recipe, object, err);
    json_free(templates);
    return ok;
}

void job_spec_clear(struct job_spec *job)
{
    ATOMS_RELEASE(job->api_version, job->namespace, job->name, job->uid, job->text);
    *job = (struct job_spec){0};
}

const char *job_other_manager(json_object *object)
{
    const char *manager =
        json_text(policy_fields(json_map(object, "spec"), "managedBy", NULL).parent, "managedBy");

    if (text_is_empty(manager) || text_equal(manager, "kubeflow.org/training-operator") ||
        text_equal(manager, "kubeflow.org/mpi-operator"))
        return NULL;
    return manager;
}

const char *job_suspend_path(const struct job_spec *job)
{
    return job->policy.suspend_is_bare ? "spec.suspend" : job->kind->suspend_path;
}

int32_t job_member_count(const struct job_spec *job)
{
    int32_t total = 0;

    for (int role = 0; role < JOB_MAX_ROLES; role++)
        total += job->roles[role].count;
    return total;
}

json_object *job_template(const struct kind *kind, json_object *spec, int role)
{
    JSON_EACH_KEY (each, json_map(spec, kind->recipe->specs_key)) {
        if (recipe_role(kind->recipe, each.key) == role)
            return json_map(each.value, "template");
    }
    return NULL;
}

json_object *job_main_container(const struct kind *kind, json_object *pod)
{
    json_object *containers = json_array(pod, "spec.containers");

    return kind->recipe->container ? json_find(containers, "name", kind->recipe->container)
                                   : json_item(containers, 0);
}

struct member_name job_member_name(const struct job_spec *job, int role, int32_t index)
{
    const struct role_kind *kind = &job->kind->recipe->roles[role];
    struct member_name name;

    if (kind->unnumbered)
        snprintf(name.text, sizeof(name.text), "%s-%s", job->name, kind->lower);
    else
        snprintf(name.text, sizeof(name.text), "%s-%s-%d", job->name, kind->lower, index);
    return name;
}

bool job_require_one(const struct job_spec *job, int role, struct error *err)
{
    const struct kind *kind = job->kind;

    if (!job->roles[role].present)
        return error_set(err, "spec.%s.%s: is missing", kind->recipe->specs_key,
                         kind->recipe->roles[role].name);
    if (job->roles[role].count != 1) {
        return error_set(err, "spec.%s.%s.replicas: must be 1, not %d", kind->recipe->specs_key,
                         kind->recipe->roles[role].name, job->roles[role].count);
    }
    return true;
}
