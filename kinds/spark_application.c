/* spark_application.c - the Spark operator's SparkApplication. The running driver creates the
 * executors, so it is bound alone while their room is held. Its sizes are Spark's own settings, and
 * each pod is worked out here as Spark and the operator's webhook will make it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/outline.h"
#include "workload/template.h"

#define DRIVER "driver"
#define EXECUTOR "executor"
#define ROLE_LABEL "spark-role"

/* Spark's defaults. */
#define MEMORY_MIB 1024
#define LEAST_OVERHEAD_MIB 384
#define JVM_OVERHEAD 0.1
#define OTHER_OVERHEAD 0.4
#define EXECUTORS 2

/* spark-submit starts a JVM and may fetch packages, and the operator runs only a few at once. */
#define SUBMIT_MS (5 * MINUTE_MS)

#define MIB (1024.0 * 1024.0)
#define MIB_MAX 1e12

struct role {
    json_object *app;
    const char *name;
    json_object *spec;
    struct error *err;
};

static struct role role_of(json_object *app, const char *name, struct error *err)
{
    return (struct role){app, name, json_map(json_map(app, "spec"), name), err};
}

static bool is_executor(const struct role *role)
{
    return text_equal(role->name, EXECUTOR);
}

static const char *conf(json_object *app, const char *key)
{
    return json_key_text(json_map(app, "spec.sparkConf"), key);
}

struct conf_key {
    char text[80];
};

static struct conf_key key_of(const struct role *role, const char *prefix, const char *suffix)
{
    struct conf_key key;

    snprintf(key.text, sizeof(key.text), "%s.%s.%s", prefix, role->name, suffix);
    return key;
}

static const char *role_conf(const struct role *role, const char *prefix, const char *suffix)
{
    return conf(role->app, key_of(role, prefix, suffix).text);
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* A field overrides the setting of the same meaning. */
static const char *setting(const struct role *role, const char *field)
{
    return either(json_text(role->spec, field), role_conf(role, "spark", field));
}

static int64_t count_of(json_object *object, const char *field, const char *text, int64_t absent)
{
    int64_t count = absent;

    if (!text || !text_to_int(text, &count))
        count = absent;
    return MIN(MAX(json_int(object, field, count), 0), INT32_MAX);
}

/* Adds a size in the JVM's notation, which may be NULL. A bare number has `unit` bytes. */
static bool add_mib(const struct role *role, const char *text, double unit, int64_t *mib)
{
    static const char *const suffixes[][2] = {{"b", "b"},  {"k", "kb"}, {"m", "mb"},
                                              {"g", "gb"}, {"t", "tb"}, {"p", "pb"}};
    size_t digits = text ? strspn(text, "0123456789") : 0;
    double bytes = digits && !text[digits] ? unit : 0;

    if (!text)
        return true;
    for (size_t i = 0; digits && i < ARRAY_LEN(suffixes); i++) {
        if (strcasecmp(text + digits, suffixes[i][0]) == 0 ||
            strcasecmp(text + digits, suffixes[i][1]) == 0)
            bytes = (double)(INT64_C(1) << (10 * i));
    }

    double amount = (double)strtoull(text, NULL, 10) * bytes / MIB;

    if (bytes <= 0 || amount > MIB_MAX)
        return error_set(role->err,
                         "spec.%s: \"%.80s\" is not an amount of memory such as 512m or 4g",
                         role->name, text);
    *mib += (int64_t)amount;
    return true;
}

static bool add_overhead(const struct role *role, int64_t *mib)
{
    bool is_jvm = !json_text_is(role->app, "spec.type", "Python") &&
                  !json_text_is(role->app, "spec.type", "R");
    const char *text = either(role_conf(role, "spark", "memoryOverheadFactor"),
                              either(json_text(role->app, "spec.memoryOverheadFactor"),
                                     conf(role->app, "spark.kubernetes.memoryOverheadFactor")));
    double factor = is_jvm ? JVM_OVERHEAD : OTHER_OVERHEAD;
    char *end = NULL;

    if (setting(role, "memoryOverhead"))
        return add_mib(role, setting(role, "memoryOverhead"), MIB, mib);
    if (text)
        factor = strtod(text, &end);
    if (text && (end == text || *end || !(factor >= 0 && factor * (double)*mib <= MIB_MAX)))
        return error_set(role->err,
                         "spec.memoryOverheadFactor: \"%.80s\" is not a number such as 0.2", text);
    *mib += MAX((int64_t)(factor * (double)*mib), LEAST_OVERHEAD_MIB);
    return true;
}

static bool read_memory(const struct role *role, int64_t *mib)
{
    json_object *app = role->app;
    bool has_python = is_executor(role) && json_text_is(app, "spec.type", "Python");
    bool has_off_heap =
        is_executor(role) && text_equal(conf(app, "spark.memory.offHeap.enabled"), "true");

    *mib = setting(role, "memory") ? 0 : MEMORY_MIB;
    return add_mib(role, setting(role, "memory"), MIB, mib) && add_overhead(role, mib) &&
           add_mib(role, has_python ? conf(app, "spark.executor.pyspark.memory") : NULL, MIB,
                   mib) &&
           add_mib(role, has_off_heap ? conf(app, "spark.memory.offHeap.size") : NULL, 1, mib);
}

static void set_cpu(const struct role *role, json_object *container)
{
    const char *request = either(json_text(role->spec, "coreRequest"),
                                 role_conf(role, "spark.kubernetes", "request.cores"));
    const char *limit = either(json_text(role->spec, "coreLimit"),
                               role_conf(role, "spark.kubernetes", "limit.cores"));

    if (request)
        json_set_text(container, "resources.requests.cpu", request);
    else
        json_set_textf(container, "resources.requests.cpu", "%" PRId64,
                       count_of(role->spec, "cores", role_conf(role, "spark", "cores"), 1));
    if (limit)
        json_set_text(container, "resources.limits.cpu", limit);
}

static void set_gpus(const struct role *role, json_object *container)
{
    json_object *limits = json_ensure_map(container, "resources.limits");
    const char *vendor = role_conf(role, "spark", "resource.gpu.vendor");
    const char *amount = role_conf(role, "spark", "resource.gpu.amount");
    const char *name = json_text(role->spec, "gpu.name");

    if (vendor && amount) {
        char *resource = xasprintf("%s/gpu", vendor);

        json_set_key_text(limits, resource, amount);
        free(resource);
    }
    if (!text_is_empty(name) && json_int(role->spec, "gpu.quantity", 0) > 0)
        json_set_key(limits, name, json_copy(json_at(role->spec, "gpu.quantity")));
}

/* Spark takes the one with its name, or else the first. */
static json_object *main_container(const struct role *role, json_object *template)
{
    json_object *containers = json_ensure_array(template, "spec.containers");
    char *name = xasprintf("spark-kubernetes-%s", role->name);
    json_object *container = json_find(containers, "name", name);

    if (!container)
        container = json_map(json_item(containers, 0), "");
    if (!container) {
        container = JSON_OF("name", name);
        json_push(containers, container);
    }
    free(name);
    return container;
}

static bool fill_container(const struct role *role, json_object *container)
{
    const char *image = either(role_conf(role, "spark.kubernetes", "container.image"),
                               either(json_text(role->app, "spec.image"),
                                      conf(role->app, "spark.kubernetes.container.image")));
    int64_t mib = 0;

    if (!read_memory(role, &mib))
        return false;
    image = either(json_text(role->spec, "image"), image);
    if (image)
        json_set_text(container, "image", image);
    json_set_textf(container, "resources.requests.memory", "%" PRId64 "Mi", mib);
    json_set_textf(container, "resources.limits.memory", "%" PRId64 "Mi", mib);
    set_cpu(role, container);
    set_gpus(role, container);
    template_merge(container, "securityContext", json_map(role->spec, "securityContext"));
    return true;
}

/* The operator adds only the volumes that a role mounts. */
static void add_volumes(const struct role *role, json_object *template)
{
    JSON_EACH (each, json_array(role->app, "spec.volumes")) {
        const char *name = json_text_or_empty(each.value, "name");

        if (json_find(json_array(role->spec, "volumeMounts"), "name", name) &&
            !json_find(json_array(template, "spec.volumes"), "name", name))
            json_push(json_ensure_array(template, "spec.volumes"), json_copy(each.value));
    }
}

static void fill_pod(const struct role *role, json_object *template)
{
    static const char *const fields[][2] = {
        {"labels", "metadata.labels"},
        {"annotations", "metadata.annotations"},
        {"nodeSelector", "spec.nodeSelector"},
        {"affinity", "spec.affinity"},
        {"priorityClassName", "spec.priorityClassName"},
        {"serviceAccount", "spec.serviceAccountName"},
        {"podSecurityContext", "spec.securityContext"},
        {"hostNetwork", "spec.hostNetwork"},
    };

    template_merge(template, "spec.nodeSelector", json_map(role->app, "spec.nodeSelector"));
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        template_merge(template, fields[i][1], json_at(role->spec, fields[i][0]));
    template_append(template, "spec.tolerations", json_array(role->spec, "tolerations"));
    template_append(template, "spec.containers", json_array(role->spec, "sidecars"));
    template_append(template, "spec.initContainers", json_array(role->spec, "initContainers"));
    add_volumes(role, template);
}

static bool read_role(struct outline *outline, const struct role *role, int64_t count)
{
    struct pod_set *set =
        outline_add_servers(outline, role->name, json_map(role->spec, "template"), count);
    json_object *template = outline_derive(outline, set);
    json_object *container = main_container(role, template);

    set->stage = is_executor(role);
    set->follows_a_leader = is_executor(role);
    fill_pod(role, template);
    return fill_container(role, container);
}

static bool is_dynamic(json_object *app)
{
    return json_flag(app, "spec.dynamicAllocation.enabled", false) ||
           text_equal(conf(app, "spark.dynamicAllocation.enabled"), "true");
}

/* What dynamic allocation adds is beyond the minimum, and so is what it may take away. */
static int64_t least_executors(json_object *app)
{
    if (is_dynamic(app))
        return count_of(app, "spec.dynamicAllocation.minExecutors",
                        conf(app, "spark.dynamicAllocation.minExecutors"), 0);
    return count_of(app, "spec.executor.instances", conf(app, "spark.executor.instances"),
                    EXECUTORS);
}

static bool read_executors(struct outline *outline, const struct role *role)
{
    json_object *app = role->app;
    bool valid = read_role(outline, role, least_executors(app));

    if (is_dynamic(app))
        VEC_LAST(&outline->sets).ceiling =
            count_of(app, "spec.dynamicAllocation.maxExecutors",
                     conf(app, "spark.dynamicAllocation.maxExecutors"), INT32_MAX);
    return valid;
}

static bool read_application(const struct kind *kind, json_object *app, struct outline *outline,
                             struct error *err)
{
    const char *state = json_text(app, "status.applicationState.state");
    const struct role driver = role_of(app, DRIVER, err);
    const struct role executor = role_of(app, EXECUTOR, err);

    (void)kind;
    if (text_equal(state, "COMPLETED") || text_equal(state, "FAILED"))
        outline_set_end(outline, text_equal(state, "FAILED"), NULL,
                        json_text(app, "status.applicationState.errorMessage"),
                        json_text(app, "status.terminationTime"));
    outline->grows = true;
    return read_role(outline, &driver, 1) && read_executors(outline, &executor) &&
           outline_read_request(outline, app, err);
}

static void fail(json_object *status, const char *message, const char *time)
{
    json_set(status, "applicationState", JSON_OF("state", "FAILED", "errorMessage", message));
    json_set_text(status, "terminationTime", time);
    json_ensure_map(status, "driverInfo"); /* which the CRD requires */
}

/* The gate goes into the templates, which would displace any that come from files. */
static bool is_queueable(json_object *app)
{
    const char *mode = json_text(app, "spec.mode");

    return (text_is_empty(mode) || text_equal(mode, "cluster")) &&
           !conf(app, "spark.kubernetes.driver.podTemplateFile") &&
           !conf(app, "spark.kubernetes.executor.podTemplateFile");
}

/* Takes away what would override the template's scheduler and grace period. */
static void prepare_role(json_object *app, const char *name)
{
    const char *grace = "terminationGracePeriodSeconds";

    json_ensure_map(json_ensure_map(app, "spec"), name);

    const struct role role = role_of(app, name, NULL);
    json_object *template = json_ensure_map(role.spec, "template");
    json_object *settings = json_map(app, "spec.sparkConf");

    main_container(&role, template);
    template_merge(json_map(template, "spec"), grace, json_at(role.spec, grace));
    json_remove(role.spec, grace);
    json_remove(role.spec, "schedulerName");
    if (settings) {
        json_object_object_del(settings, key_of(&role, "spark.kubernetes", "scheduler.name").text);
        json_object_object_del(settings, "spark.kubernetes.scheduler.name");
    }
}

static void prepare(json_object *app, json_object *old)
{
    (void)old;
    prepare_role(app, DRIVER);
    prepare_role(app, EXECUTOR);
    json_remove(app, "spec.batchScheduler");
}

static const char *set_of_pod(json_object *pod, const char *name)
{
    json_object *owner = controller_ref(pod);

    if (kind_of(owner) == &spark_application_kind)
        return json_text_is(owner, "name", name) ? DRIVER : NULL;
    return kind_of(owner) == &pod_kind && text_equal(label_of(pod, ROLE_LABEL), EXECUTOR) ? EXECUTOR
                                                                                          : NULL;
}

const struct kind spark_application_kind = {
    .name = "SparkApplication",
    .group = "sparkoperator.k8s.io",
    .plural = "sparkapplications",
    .versions = {"sparkoperator.k8s.io/v1beta2"},
    .read = read_application,
    .suspend_path = "spec.suspend",
    .start_allowance = SUBMIT_MS,
    .ttl_path = "spec.timeToLiveSeconds",
    .fail = fail,
    .pod_labels = {.job = "sparkoperator.k8s.io/app-name",
                   .role = ROLE_LABEL,
                   .index = "spark-exec-id"},
    .is_queueable = is_queueable,
    .prepare = prepare,
    .set_of_pod = set_of_pod,
};
