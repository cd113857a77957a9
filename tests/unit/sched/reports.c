/* reports.c - tells the scheduler what the world holds, as the watches would. */
#include <stdio.h>

#include "base/atom.h"
#include "base/error.h"
#include "config/queues.h"
#include "tests/unit/sched/audit.h"
#include "tests/unit/sched/world.h"

static const char *const role_names[ROLES_MAX] = {"Worker", "PS"};

static const char *namespace_of(const struct job *job)
{
    return job && job->namespace ? job->namespace : "ns";
}

/* As in the mirror, a pod whose node is settled has no rules. */
static const struct pod_shape *shape_of(const struct job *job, const struct part *part,
                                        bool settled)
{
    struct pod_shape draft = {.namespace = atom_get(namespace_of(job)),
                              .container_devices = part->gpus};

    resources_set(&draft.request, RESOURCE_PODS, 1);
    if (part->cpu)
        resources_set(&draft.request, RESOURCE_CPU, part->cpu * 1000);
    if (part->gib)
        resources_set(&draft.request, RESOURCE_MEMORY, part->gib * GIB);
    if (part->gpus)
        resources_set(&draft.request, RESOURCE_GPU, part->gpus);
    if (!settled)
        VEC_PUSH(&draft.rules.tolerations, (struct toleration){atom_get("gpu"), .any_value = true});
    if (job && part->apart) {
        struct pod_term *term = VEC_ADD(&draft.anti_affinity);
        const char *name = job->name;

        term->topology_key = atom_get("kubernetes.io/hostname");
        selector_require(&term->pods, "job", SELECT_IN, &name, 1);
    }
    return shape_intern(&draft);
}

static void set_number(struct labels *labels, const char *key, int number)
{
    char text[16];

    snprintf(text, sizeof(text), "%d", number);
    labels_set(labels, key, text);
}

void world_report_machine(struct world *world, const struct machine *machine)
{
    if (machine->deleted) {
        sched_drop_node(world->sched, machine->name);
        return;
    }

    struct node_spec spec = {.name = atom_get(machine->name),
                             .cordoned = machine->cordoned,
                             .created_at = machine->created_at};

    labels_set(&spec.labels, "kubernetes.io/hostname", machine->name);
    resources_set(&spec.capacity, RESOURCE_CPU, machine->cpu * 1000);
    resources_set(&spec.capacity, RESOURCE_MEMORY, machine->gib * GIB);
    resources_set(&spec.capacity, RESOURCE_PODS, 110);
    if (machine->gpus)
        resources_set(&spec.capacity, RESOURCE_GPU, machine->gpus * MAX(machine->slices, 1));
    if (machine->tainted)
        VEC_PUSH(&spec.taints, (struct taint){atom_get("gpu"), NULL, TAINT_NO_SCHEDULE});
    if (machine->dedicated)
        VEC_PUSH(&spec.taints, (struct taint){atom_get(QUEUED_TAINT), NULL, TAINT_NO_SCHEDULE});
    if (machine->product)
        labels_set(&spec.labels, "nvidia.com/gpu.product", machine->product);
    if (machine->product || machine->slices)
        set_number(&spec.labels, "nvidia.com/gpu.count", machine->gpus);
    if (machine->slices) {
        set_number(&spec.labels, "nvidia.com/gpu.replicas", machine->slices);
        labels_set(&spec.labels, "nvidia.com/gpu.sharing-strategy", "time-slicing");
    }
    resources_copy(&spec.allocatable, &spec.capacity);
    sched_put_node(world->sched, &spec);
}

void world_with_spec(const struct job *job,
                     void (*use)(const struct gang_spec *spec, void *context), void *context)
{
    struct role_spec roles[ROLES_MAX];
    struct labels labels = {0};
    struct gang_spec spec = {
        .uid = job->name,
        .kind = "TFJob",
        .namespace = namespace_of(job),
        .name = job->name,
        .owner = (void *)job,
        .queue = job->queue,
        .user = job->user,
        .priority = job->priority,
        .queued_at = job->queued_at,
        .runtime = job->runtime,
        .runtime_limit = job->limit,
        .is_endless = job->is_endless,
        .not_before = job->not_before,
        .checkpoint_every = job->checkpoint_every,
        .checkpointed_at = job->checkpointed_at,
        .notice = job->notice,
        .movable = job->movable,
        .after = job->after_jobs[0] ? job->after_jobs : NULL,
        .outcome = job->outcome,
        .evictable = job->evictable,
        .last_victim = job->last_victim,
        .never_victim = job->never_victim,
        .roles = roles,
        .role_count = ROLES_MAX,
        .never_borrows = job->never_borrows,
        .never_preempts = job->never_preempts,
        .is_array = job->is_array,
        .stores_requeues = job->stores_requeues,
        .pods_wait = job->pods_wait,
        .intent = job->intent,
        .memory = job->memory,
    };

    labels_set(&labels, "job", job->name);
    for (size_t i = 0; i < ROLES_MAX; i++) {
        const struct part *part = &job->parts[i];

        roles[i] = (struct role_spec){
            .name = role_names[i],
            .count = (uint32_t)part->count,
            .required = (uint32_t)(part->required ? MAX(part->required, 0) : part->count),
            .stage = (uint32_t)part->stage,
            .shape = shape_of(job, part, false),
            .labels = &labels,
            .wishes.sharing = part->exclusive ? GPU_SHARING_EXCLUSIVE : GPU_SHARING_UNSET,
        };
    }
    use(&spec, context);
    for (size_t i = 0; i < ROLES_MAX; i++)
        shape_release(roles[i].shape);
    labels_clear(&labels);
}

static void put_gang(const struct gang_spec *spec, void *sched)
{
    sched_put_gang(sched, spec);
}

void world_report_job(struct world *world, struct job *job)
{
    audit_note_successes(world);
    job->changed = true;
    if (job->deleted)
        sched_drop_gang(world->sched, job->name);
    else
        world_with_spec(job, put_gang, world->sched);
}

static void with_pod_spec(struct world *world, struct world_pod *pod, const char *node,
                          const char **refusal)
{
    struct labels labels = {0};
    const struct pod_spec spec = {
        .uid = pod->uid,
        .namespace = namespace_of(pod->job),
        .name = pod->uid,
        .shape = shape_of(pod->job, &pod->part, pod->pinned || pod->facts.node),
        .labels = &labels,
        .state = pod->facts.state,
        .terminating = pod->facts.terminating,
        .started_at = pod->facts.started_at,
        .grace = pod->job ? pod->job->grace : 0,
        .node = pod->facts.node ? pod->facts.node->name : NULL,
        .unschedulable = pod->unschedulable ? "no room" : NULL,
        .gang = pod->job ? pod->job->name : NULL,
        .role = role_names[pod->role],
        .index = (uint32_t)pod->index,
        .attempt = pod->attempt,
        .pinned = pod->pinned ? pod->pinned->name : NULL,
    };

    if (pod->job || pod->label)
        labels_set(&labels, "job", pod->job ? pod->job->name : pod->label);
    if (node)
        sched_filter(world->sched, &spec, &node, 1, refusal);
    else
        sched_put_pod(world->sched, &spec);
    shape_release(spec.shape);
    labels_clear(&labels);
}

const char *world_filter(struct world *world, struct world_pod *pod, const struct machine *machine)
{
    const char *refusal = NULL;

    with_pod_spec(world, pod, machine->name, &refusal);
    return refusal;
}

static void tell_pod(struct world *world, struct world_pod *pod)
{
    if (pod->facts.gone)
        sched_drop_pod(world->sched, pod->uid);
    else
        with_pod_spec(world, pod, NULL, NULL);
    pod->told = pod->facts;
    pod->reported = true;
    if (pod->job) {
        pod->job->changed = true;
        pod->job->worker_done |= pod->role == 0 && pod->told.state == POD_DONE;
    }
}

bool world_report_pod(struct world *world, struct world_pod *pod)
{
    const struct facts *told = &pod->told;
    const struct facts *facts = &pod->facts;

    if (pod->reported && told->node == facts->node && told->state == facts->state &&
        told->started_at == facts->started_at && told->terminating == facts->terminating &&
        told->gone == facts->gone)
        return false;
    tell_pod(world, pod);
    return true;
}

const char *world_member_node(const struct world *world, const struct job *job, int role, int index)
{
    return sched_member_node(world->sched, job->name, role_names[role], (uint32_t)index);
}

void world_set_quota(struct world *world, int gpus)
{
    world->quota_gpus = gpus;
    if (!gpus) {
        sched_drop_quota(world->sched, "ns", "gpus");
        return;
    }

    struct quota_spec spec = {.namespace = atom_get("ns"), .name = atom_get("gpus")};

    resources_set(&spec.hard.requests, RESOURCE_GPU, gpus);
    sched_put_quota(world->sched, &spec);
}

void world_set_autoscaling(struct world *world, bool is_on)
{
    world->autoscales = is_on;
    sched_set_autoscaling(world->sched, is_on);
}

static void report_queues(struct world *world)
{
    struct error err = {""};
    struct queue_config *config =
        world->queues ? queues_parse(world->queues, strlen(world->queues), NULL, &err)
                      : queue_config_create_default();

    assert_string_equal(err.text, "");
    queue_config_destroy(world->config);
    world->config = queue_config_copy(config);
    sched_set_queues(world->sched, config);
    world->reloaded = true;
}

void world_configure(struct world *world, const char *children, const char *settings)
{
    free(world->queues);
    world->queues = xasprintf("partitions: [{name: default, %s%s queues: [{name: root, "
                              "submitacl: '*', queues: [%s]}]}]",
                              settings ? settings : "", settings ? "," : "", children);
    report_queues(world);
}

void world_restart(struct world *world)
{
    sched_destroy(world->sched);
    world->sched = sched_create(&world->options);
    world->restarted = true;
    world->restarts++;
    report_queues(world);
    world_set_quota(world, world->quota_gpus);
    world_set_autoscaling(world, world->autoscales);
    VEC_EACH (machine, &world->machines)
        world_report_machine(world, *machine);

    /* Watches have no order among them, so some pods come before their jobs and some after. */
    for (size_t i = 0; i < world->pods.len; i += 2)
        tell_pod(world, world->pods.items[i]);
    VEC_EACH (job, &world->jobs) {
        (*job)->setbacks = 0;
        (*job)->changed = true;
        world_report_job(world, *job);
    }
    for (size_t i = 1; i < world->pods.len; i += 2)
        tell_pod(world, world->pods.items[i]);
    VEC_EACH (pod, &world->pods) {
        (*pod)->calling = (*pod)->parked = false;
        (*pod)->binding = (*pod)->unsure = NULL;
        (*pod)->queue[0] = '\0';
    }
    world_run(world);
}
