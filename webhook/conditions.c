#include "webhook/conditions.h"

#include <string.h>

#include "base/buffer.h"
#include "webhook/owners.h"
#include "webhook/spelling.h"
#include "workload/job_mark.h"
#include "workload/record.h"
#include "workload/stamp.h"

#define GROUPS "request.userInfo.?groups.orValue([])"
#define HAS_NODE "object.spec.?nodeName.orValue('') != ''"
#define IS_GATED \
    "object.spec.?schedulingGates.orValue([]).exists(g, g.name == '" ADMISSION_GATE "')"
#define IS_STANDALONE "(" HAS_ANNOTATION(STANDALONE_KEY) ")"
#define HAS_ATTEMPT "(" HAS_ANNOTATION(POD_ATTEMPT_KEY) ")"
#define IS_MARKED "(" HAS_ANNOTATION(JOB_MARK_KEY) ")"
#define IS_DRY_RUN "request.?dryRun.orValue(false)"
#define IS_STAMPED(object) HAS(object ".?metadata.?annotations", STAMP_USER_KEY)
#define CONTROLLERS(object) \
    object ".metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))"

/* Of an owner reference `o`. */
#define OWNS_MEMBERS "(o.kind.endsWith('Job') || o.kind in ['RayCluster', 'SparkApplication'])"

/* A Spark driver makes its executors, with a token that names its own pod. */
#define IS_THE_CALLER                      \
    "o.kind == 'Pod' && " IS_MARKED " && " \
    "o.uid in request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([])"

#define IS_OF_A_HELD_JOB \
    "(" IS_MARKED " || " CONTROLLERS("object") ".exists(o, o.kind.endsWith('Job')))"

/* Nothing guards the mark of such a pod, so muster should see it. But Spark would fail a job whose
 * pod is refused. */
#define IS_HELD_BY_SPARK      \
    IS_MARKED " && " IS_GATED \
              " && " CONTROLLERS("object") ".exists(o, o.kind in ['SparkApplication', 'Pod'])"

/* Anybody can name an owner, but only its controller may write its status. */
#define IS_FROM_ITS_JOB                                                                  \
    CONTROLLERS("object")                                                                \
    ".exists(o, " IS_THE_CALLER " || " OWNS_MEMBERS " && o.apiVersion.contains('/') && " \
    "authorizer.group(o.apiVersion.split('/')[0]).resource(o.kind.lowerAscii() + 's')"   \
    ".subresource('status').namespace(request.namespace).check('update').allowed())"

/* As request_is_from_controller() has it. */
#define IS_FROM_A_DEPLOYMENT                                                                    \
    "request.kind.kind == 'ReplicaSet' && (request.userInfo.username in ['" CONTROLLER_ACCOUNTS \
    "deployment-controller', 'system:kube-controller-manager'] || 'system:masters' in " GROUPS  \
    " && size(" CONTROLLERS("object") ") > 0)"

#define HAS_SET_NAME HAS_LABEL("object", "leaderworkerset.sigs.k8s.io/name")

/* Its controller copies any stamp and queue from the set's own template, and is not the user. As
 * the admission policy has it. */
#define IS_FROM_A_LEADER_WORKER_SET                                             \
    "request.kind.kind == 'StatefulSet' && " HAS_SET_NAME " && "                \
    "authorizer.group('leaderworkerset.x-k8s.io').resource('leaderworkersets')" \
    ".subresource('status').namespace(request.namespace).check('update').allowed()"

#define MAY_READ_NODES(who) who ".group('').resource('nodes').check('get').allowed()"

/* The daemons of a compute domain claim a device, and jobs that are already admitted wait for them.
 */
#define IS_OF_DRA_DRIVER                                                                     \
    "request.namespace in ['gpu-operator', 'nvidia-gpu-operator', 'nvidia-dra-driver-gpu', " \
    "'dra-driver-nvidia-gpu'] && size(object.spec.?resourceClaims.orValue([])) > 0"

/* A kubelet's mirror pod runs already. NVIDIA's GPU Operator proves a node with a pod that names
 * it. Anybody can make an account with its validator's name, but not give that a right to nodes
 * that the namespace's other accounts lack. */
const char pod_is_not_exempt[] =
    "!(" HAS_NODE " && ('system:nodes' in " GROUPS " || "
    "request.namespace in ['gpu-operator', 'nvidia-gpu-operator'] || "
    "request.userInfo.username == "
    "'system:serviceaccount:' + request.namespace + ':nvidia-operator-validator' "
    "&& " MAY_READ_NODES("authorizer") " && !" MAY_READ_NODES(
        "authorizer.serviceAccount(request.namespace, 'default')") ")) && !(" IS_OF_DRA_DRIVER ")";

/* As pod_uses_gpus() has it. `pod` is the path of a pod or a template, here and below. */
static void write_uses_gpus(struct buffer *out, const char *pod)
{
    char *is_gpu = gpu_name_is_routed_cel();

    buffer_printf(out,
                  "(size(%s.?spec.?resourceClaims.orValue([])) > 0 || "
                  "(%s.?spec.?containers.orValue([]) + %s.?spec.?initContainers.orValue([]))"
                  ".exists(c, c.?resources.?limits.orValue({}).exists(r, (%s || "
                  "r.startsWith('" CLASS_RESOURCE_PREFIX
                  "')) && string(c.resources.limits[r]) != '0')))",
                  pod, pod, pod, is_gpu);
    free(is_gpu);
}

static void write_has_label(struct buffer *out, const char *pod, const char *key)
{
    buffer_printf(out, "%s.?metadata.?labels[?'%s'].orValue('') != ''", pod, key);
}

/* As routing_wants_pod() has it, but for a pod that only names muster's scheduler. */
static void write_routed(struct buffer *out, const struct routing *routing, const char *pod)
{
    char *scheduler = xasprintf("%s.?spec.?schedulerName.orValue('default-scheduler')", pod);
    char *aliases = xstrdup(routing->aliases);

    buffer_puts(out, "(");
    write_has_label(out, pod, QUEUE_LABEL);
    buffer_puts(out, " || ");
    write_has_label(out, pod, KUEUE_QUEUE_LABEL);
    buffer_puts(out, " || ");
    if (!routing->gpu_pods)
        buffer_printf(out, "%s == '%s' && ", scheduler, routing->scheduler_name);
    write_uses_gpus(out, pod);
    buffer_printf(out, " || %s.?spec.?nodeName.orValue('') == '' && (", pod);
    for (char *rest = aliases, *name; (name = strsep(&rest, ","));)
        buffer_printf(out, "%s == '%s' || ", scheduler, name);
    buffer_printf(out, "%s == 'default-scheduler' && ", scheduler);
    write_has_label(out, pod, COSCHEDULING_LABEL);
    buffer_puts(out, "))");
    free(aliases);
    free(scheduler);
}

static void write_reaches_extender(struct buffer *out, const struct routing *routing)
{
    buffer_printf(out, "(object.spec.schedulerName == '%s' && !(" HAS_NODE "))",
                  routing->scheduler_name);
}

char *pod_is_optional(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, "!");
    write_routed(&out, routing, "object");
    buffer_puts(&out, " && (" IS_STAMPED("object") " || ");
    write_reaches_extender(&out, routing);
    buffer_puts(&out, " && !" IS_DRY_RUN " && !" HAS_ATTEMPT " && !" IS_GATED ")");
    buffer_puts(&out, " || " IS_HELD_BY_SPARK " && ");
    buffer_puts(&out, IS_FROM_ITS_JOB);
    return buffer_take(&out);
}

/* muster's dry runs need nothing, nor do the pods of a job that it has admitted. */
char *pod_is_of_a_job(const struct routing *routing)
{
    struct buffer out = {0};

    write_routed(&out, routing, "object");
    buffer_puts(&out, " && !(");
    write_reaches_extender(&out, routing);
    buffer_puts(&out, " && !" IS_STANDALONE);
    buffer_puts(&out, " && (" IS_DRY_RUN " || (" IS_GATED " || " HAS_ATTEMPT ") && ");
    buffer_puts(&out, IS_OF_A_HELD_JOB ")) && ");
    buffer_puts(&out, IS_FROM_ITS_JOB);
    return buffer_take(&out);
}

char *pod_is_standalone(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, "(" IS_MARKED " || ");
    write_routed(&out, routing, "object");
    buffer_puts(&out, ") && !(" IS_DRY_RUN " && ");
    write_reaches_extender(&out, routing);
    buffer_puts(&out, ") && !" IS_FROM_ITS_JOB);
    return buffer_take(&out);
}

char *pod_has_slipped_by(const struct routing *routing)
{
    struct buffer out = {0};

    write_uses_gpus(&out, "object");
    buffer_puts(&out, " && !" IS_GATED " && !");
    write_reaches_extender(&out, routing);
    return buffer_take(&out);
}

char *pod_is_resized(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_printf(&out, "object.spec.schedulerName == '%s'", routing->scheduler_name);
    return buffer_take(&out);
}

/* The labels and annotations by which a pod is known to be of a job or a group. */
#define GROUP_KEYS                                                         \
    "['jobset.sigs.k8s.io/jobset-name', 'jobset.sigs.k8s.io/jobset-uid', " \
    "'" JOB_MARK_KEY "', 'ray.io/cluster', 'ray.io/group', 'spark-role', " \
    "'leaderworkerset.sigs.k8s.io/name', '" GANG_ANNOTATION "', "          \
    "'training.kubeflow.org/operator-name', "                              \
    "'kueue.x-k8s.io/pod-group-name', '" COSCHEDULING_LABEL                \
    "', 'scheduling.k8s.io/group-name', '" VOLCANO_MINIMUM_KEY             \
    "', 'yunikorn.apache.org/task-group-name', 'yunikorn.apache.org/app-id']"
#define CHANGES(map) \
    "object.metadata.?" map "[?k].orValue('') != oldObject.metadata.?" map "[?k].orValue('')"
#define CHANGES_GROUP GROUP_KEYS ".exists(k, " CHANGES("labels") " || " CHANGES("annotations") ")"

#define NEW_OWNER CONTROLLERS("object")
#define OLD_OWNER CONTROLLERS("oldObject")
#define IDENTITY ".map(o, o.apiVersion + o.kind + o.name + o.uid)"
#define IS_A_JOB ".exists(o, " OWNS_MEMBERS ")"
#define HAS_USER "(" IS_STAMPED("object") ")"

/* A pod that has its own user is queued by itself, and may lose its Job. */
#define CHANGES_JOB                                                       \
    "!" IS_STANDALONE " && " NEW_OWNER IDENTITY " != " OLD_OWNER IDENTITY \
    " && (" NEW_OWNER IS_A_JOB " || " OLD_OWNER IS_A_JOB " && !" HAS_USER ")"

char *pod_changes_sides(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_printf(&out, "object.spec.schedulerName == '%s' && ", routing->scheduler_name);
    buffer_puts(&out, "!(oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed']) && (");
    buffer_puts(&out, CHANGES_JOB " || ");
    buffer_puts(&out, "(" HAS_NODE " || !" IS_STANDALONE ") && " CHANGES_GROUP ") && ");
    write_uses_gpus(&out, "object");
    return buffer_take(&out);
}

/* Whoever may drain a node may say how long that takes. */
#define MAY_DRAIN "authorizer.group('').resource('nodes').check('patch').allowed()"

char *pod_is_given_longer(const struct routing *routing)
{
    return xasprintf(
        "oldObject.spec.schedulerName == '%s' && request.?options.?gracePeriodSeconds.orValue(0) > "
        "oldObject.spec.?terminationGracePeriodSeconds.orValue(0) && !" MAY_DRAIN,
        routing->scheduler_name);
}

const char eviction_names_a_grace[] =
    "object.?deleteOptions.?gracePeriodSeconds.orValue(0) > 0 && !" MAY_DRAIN;

char *job_gains_a_queue(const struct routing *routing)
{
    (void)routing;
    return xasprintf("%s && !%s && %s", NAMES_A_QUEUE("object"), NAMES_A_QUEUE("oldObject"),
                     IS_STAMPED("oldObject.spec.template"));
}

#define CHANGES_QUEUE \
    "['" QUEUE_LABEL "', '" KUEUE_QUEUE_LABEL "'].exists(k, " CHANGES("labels") ")"

#define CHANGES_GANG "['" GANG_ANNOTATION "'].exists(k, " CHANGES("annotations") ")"

/* Scaling is no news, and so goes on while muster is down. */
#define DIFFERS(key) "object.spec.?" key " != oldObject.spec.?" key
#define IS_NEWS(key) \
    "(oldObject == null || " DIFFERS(key) " || " CHANGES_QUEUE " || " CHANGES_GANG ")"

char *owner_has_news(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, "!(" IS_FROM_A_DEPLOYMENT ") && " IS_NEWS("template") " && (");
    buffer_puts(&out, NAMES_A_QUEUE("object") " || " IS_STAMPED("object.spec.?template") " || ");
    write_routed(&out, routing, "object.spec.?template");
    buffer_puts(&out, ") && !(" IS_FROM_A_LEADER_WORKER_SET ")");
    return buffer_take(&out);
}

#define LEADER "leaderWorkerTemplate.?leaderTemplate"
#define WORKER "leaderWorkerTemplate.?workerTemplate"

char *leader_worker_set_has_news(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, "(" IS_NEWS(LEADER) " || " DIFFERS(WORKER) ") && (" NAMES_A_QUEUE("object"));
    buffer_puts(&out, " || " IS_STAMPED("object.spec.?" LEADER));
    buffer_puts(&out, " || " IS_STAMPED("object.spec.?" WORKER) " || ");
    write_routed(&out, routing, "object.spec.?" LEADER);
    buffer_puts(&out, " || ");
    write_routed(&out, routing, "object.spec.?" WORKER);
    buffer_puts(&out, ")");
    return buffer_take(&out);
}

char *cronjob_has_news(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, IS_NEWS("jobTemplate") " && (" NAMES_A_QUEUE("object") " || ");
    buffer_puts(&out, NAMES_A_QUEUE("object.spec.jobTemplate") " || ");
    buffer_puts(&out, IS_STAMPED("object.spec.jobTemplate") " || ");
    write_routed(&out, routing, "object.spec.jobTemplate.?spec.?template");
    buffer_puts(&out, ")");
    return buffer_take(&out);
}

/* The admission policy guards that label. */
#define IS_OF_A_QUEUED_SET                                                                        \
    "object.spec.template.?metadata.?labels[?'jobset.sigs.k8s.io/jobset-name'].hasValue() && "    \
    "object.spec.template.spec.?schedulingGates.orValue([]).exists(g, g.name == '" ADMISSION_GATE \
    "')"

char *job_has_routed_pods(const struct routing *routing)
{
    struct buffer out = {0};

    buffer_puts(&out, "!" NAMES_A_QUEUE("object") " && !(" IS_OF_A_QUEUED_SET ") && (");
    buffer_puts(&out, IS_STAMPED("object.spec.template") " || ");
    write_routed(&out, routing, "object.spec.template");
    buffer_puts(&out, ")");
    return buffer_take(&out);
}

#define CHANGES_MAP(map) "object.metadata.?" map " != oldObject.metadata.?" map
#define CHANGES_OWN_MARKS "['" RECORD_KEY "', '" HELD_KEY "'].exists(k, " CHANGES("annotations") ")"
#define CHANGES_KEYS CHANGES_MAP("labels") " || " CHANGES_MAP("annotations")
#define IS_NEW_OR_EDITED                                                                   \
    "(oldObject == null || !" CHANGES_OWN_MARKS " && (" CHANGES_KEYS " || object.spec != " \
    "oldObject.spec))"

/* Nobody hears the warnings that a controller gets. CEL cannot search an object, so those of other
 * groups, whose templates lie in many places, are all sent. */
char *workload_may_be_misspelt(const struct routing *routing)
{
    char *is_suspect = spelling_suspects_cel("m");
    char *text = xasprintf(
        "size(%s) == 0 && %s && (!(request.kind.group in ['', 'apps', 'batch']) || "
        "[object.?metadata, object.?spec.?template.?metadata, object.?spec.?jobTemplate.?metadata, "
        "object.?spec.?jobTemplate.?spec.?template.?metadata].exists(m, %s))",
        CONTROLLERS("object"), IS_NEW_OR_EDITED, is_suspect);

    (void)routing;
    free(is_suspect);
    return text;
}
