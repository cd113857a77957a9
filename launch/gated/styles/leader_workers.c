/* leader_workers.c - one group of a LeaderWorkerSet. Where its workers are made only once the
 * leader is ready or bound, they are a second stage, whose room is held from admission. */
#include <inttypes.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kinds/leader_worker_set.h"
#include "launch/gated/memory.h"
#include "launch/gated/replicas/fixed_roles.h"
#include "launch/gated/replicas/replica.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/replicas/volumes.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS

/* The set shows only its newest templates, which say little of a group of an older revision. */
struct history {
    const char *key; /* an atom: the group's, which changes as another revision moves in */
    bool had_leader;
    bool had_workers;
    bool expects_no_workers;
};

struct formation {
    json_object *set;              /* may be NULL */
    const struct group_pod *model; /* whose marks say the rest */
    int64_t size;
    int64_t subgroup_size; /* 0 unless each subgroup has a domain to itself */
    bool has_own_volumes;
    bool has_leader; /* that muster schedules, like the next */
    bool has_workers;
    bool is_staged;
    const char *topology; /* of which the group has a domain to itself; or NULL */
    const char *subgroup_topology;
};

static bool read_count(const struct group_pod *pod, const char *key, int64_t *count,
                       struct error *err)
{
    const char *text = annotation_of(pod->object, key);

    return (text && text_to_int(text, count) && *count >= 1 && *count <= GANG_MEMBERS_MAX) ||
           error_set(err, "pod %s: %s must be a number from 1 to %d, not \"%s\"", pod->spec.name,
                     key, GANG_MEMBERS_MAX, text ? text : "");
}

/* A pod that asks for no accelerator and names no queue never comes to muster. A queue that the
 * group's own pods lack is of a later revision. */
static bool expects_workers(const struct group *group, const struct formation *form)
{
    json_object *template = json_copy(lws_worker_template(form->set));
    json_object *labels = json_map(template, "metadata.labels");

    if (labels && !names_a_queue(form->model->object)) {
        json_object_object_del(labels, QUEUE_LABEL);
        json_object_object_del(labels, KUEUE_QUEUE_LABEL);
    }

    bool is_routed = !template || routing_wants_pod(&group->controller->routing, template);

    json_free(template);
    return is_routed;
}

/* A leader is made before its workers. So one that the group has not seen is none of muster's,
 * unless it names a queue as they do. */
static bool expects_leader(const struct formation *form)
{
    json_object *template = lws_leader_template(form->set);

    return !template || (names_a_queue(template) && names_a_queue(form->model->object));
}

/* After a restart the record has it. That is of no use to another revision that moves in. */
static void begin_history(struct group *group, struct history *history)
{
    atom_release(history->key);
    *history = (struct history){.key = atom_hold(group->key)};
    if (group_is_known(group)) {
        group->record.closed = false;
        return;
    }
    history->expects_no_workers = group->record.closed;
    VEC_EACH (size, &group->record.gang.sizes) {
        history->had_leader |= text_equal(size->role, LEADER_SET);
        history->had_workers |= !text_equal(size->role, LEADER_SET);
    }
}

static void find_members(struct group *group, struct formation *form)
{
    struct history *history = group->state;

    if (history->key != group->key)
        begin_history(group, history);
    GROUP_PODS_EACH (pod, group) {
        history->had_leader |= lws_member_number(pod->object) == 0;
        history->had_workers |= lws_member_number(pod->object) > 0;
    }
    history->expects_no_workers |= !expects_workers(group, form);
    if (history->expects_no_workers && !history->had_workers)
        group_stop_expecting(group);
    form->has_leader = history->had_leader || expects_leader(form);
    form->has_workers = history->had_workers || !history->expects_no_workers;
}

static bool check_role_count(const struct formation *form, struct error *err)
{
    int64_t each = form->has_own_volumes ? 1 : form->subgroup_size;

    return !each || form->size / each <= FIXED_ROLES_MAX ||
           error_set(err,
                     "a group may have at most %d subgroups, or pods with volumes of their own",
                     FIXED_ROLES_MAX);
}

static bool read_formation(struct group *group, struct formation *form, struct error *err)
{
    json_object *set = group->replica->parent->object;
    const struct group_pod *model = group_first_pod(group);

    *form = (struct formation){
        .set = set,
        .model = model,
        .has_own_volumes = json_len(claim_templates_of(set)) > 0,
        .topology = annotation_of(model->object, LWS_KEY("exclusive-topology")),
        .subgroup_topology = annotation_of(model->object, LWS_KEY("subgroup-exclusive-topology")),
    };
    find_members(group, form);
    form->is_staged = form->has_leader &&
                      (form->topology || json_text_is(set, "spec.startupPolicy", "LeaderReady"));
    return read_count(model, LWS_KEY("size"), &form->size, err) &&
           (!form->subgroup_topology ||
            read_count(model, LWS_KEY("subgroup-size"), &form->subgroup_size, err)) &&
           check_role_count(form, err);
}

/* Members share a role unless they must differ in where they can run. */
static void name_set(const char **set, const struct formation *form, int64_t member)
{
    char *name = NULL;

    if (member > 0 && form->has_own_volumes)
        name = xasprintf(WORKER_SET "-%" PRId64, member);
    else if (member > 0 && form->subgroup_size)
        name = xasprintf("subgroup-%" PRId64,
                         lws_subgroup_of(member, form->size, form->subgroup_size));
    atom_replace(set, name ? name : member ? WORKER_SET : LEADER_SET);
    free(name);
}

/* The last member that shares a role with this worker. */
static int64_t end_of_set(const struct formation *form, int64_t member)
{
    int64_t each = form->subgroup_size;
    int64_t last = member;

    if (form->has_own_volumes)
        return member;
    while (last + 1 < form->size && (!each || lws_subgroup_of(last + 1, form->size, each) ==
                                                  lws_subgroup_of(member, form->size, each)))
        last++;
    return last;
}

static void add_subgroup(json_object *template, const struct formation *form, int64_t member)
{
    json_object *model = form->model->object;
    int64_t subgroup = lws_subgroup_of(member, form->size, form->subgroup_size);
    int64_t models = lws_subgroup_of(lws_member_number(model), form->size, form->subgroup_size);
    const char *known = subgroup == models ? label_of(model, LWS_KEY("subgroup-key")) : NULL;
    char *made = xasprintf("%.40s-%" PRId64, form->model->spec.uid, subgroup);

    lws_make_exclusive(template, form->subgroup_topology, LWS_KEY("subgroup-key"),
                       known ? known : made);
    free(made);
}

static json_object *template_for(const struct group *group, const struct formation *form,
                                 int64_t member)
{
    json_object *template =
        json_copy(member ? lws_worker_template(form->set) : lws_leader_template(form->set));
    const char *key = label_of(form->model->object, LWS_KEY("group-key"));
    char *name = member ? xasprintf("%s-%" PRId64, group->name, member) : xstrdup(group->name);

    add_claimed_volumes(group->controller->link.mirror, form->set, name, template);
    free(name);
    if (form->topology && key)
        lws_make_exclusive(template, form->topology, LWS_KEY("group-key"), key);
    if (member && form->subgroup_size)
        add_subgroup(template, form, member);
    return template;
}

/* Pod affinity alone would let the planner put the leader where the workers do not fit. */
static void keep_to_one_domain(struct group_role *role, const struct formation *form,
                               int64_t member)
{
    struct wishes *wishes = &role->wishes;
    bool is_apart = !member && !label_of(form->model->object, LWS_KEY("subgroup-key"));

    if (wishes->required_topology)
        return;
    if (form->topology) {
        atom_replace(&wishes->required_topology, form->topology);
        atom_replace(&wishes->topology_group, form->topology);
    } else if (form->subgroup_size && !is_apart) {
        char *name =
            xasprintf("%" PRId64, lws_subgroup_of(member, form->size, form->subgroup_size));

        atom_replace(&wishes->required_topology, form->subgroup_topology);
        atom_replace(&wishes->topology_group, name);
        free(name);
    }
}

static void add_role(struct group *group, const struct formation *form, int64_t member,
                     uint32_t count, bool *ready, struct error *why)
{
    const char *set = NULL;

    name_set(&set, form, member);

    struct group_role *role = role_of_pods(group, set, count);

    if (!role && lws_worker_template(form->set)) {
        json_object *template = template_for(group, form, member);

        role = role_of_template(group, set, count, template, ready, why);
        json_free(template);
    } else if (!role && *ready) {
        *ready = replica_lacks_parent(group, why);
    }
    if (role) {
        role->stage = form->is_staged && member > 0;
        keep_to_one_domain(role, form, member);
    }
    atom_release(set);
}

static bool plan_roles(struct group *group, const struct formation *form, struct error *why)
{
    bool ready = true;

    fixed_roles_begin(group);
    GROUP_PODS_EACH (pod, group)
        name_set(&pod->set, form, lws_member_number(pod->object));
    if (form->has_leader)
        add_role(group, form, 0, 1, &ready, why);
    for (int64_t member = 1; form->has_workers && member < form->size;) {
        int64_t next = end_of_set(form, member) + 1;

        add_role(group, form, member, (uint32_t)(next - member), &ready, why);
        member = next;
    }
    fixed_roles_end(group);
    return ready;
}

static bool has_first_stage(struct group *group, struct error *why)
{
    uint32_t need = 0;
    uint32_t have = 0;

    VEC_EACH (role, &group->roles) {
        if (role->stage > 0)
            continue;
        need += role->required;
        have += MIN(group_count(group, role->name).active, role->required);
    }
    return have == need || plan_incomplete(group, have, need, PATIENCE_MS, why);
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    bool valid = replica_plan(group, gang, why);
    struct error *lack = valid ? why : &(struct error){""};
    struct formation form;

    if (group_is_vacant(group))
        return false;
    /* Each template's annotations are for its own pods. */
    wishes_clear(&group->request.wishes);
    if (!read_formation(group, &form, why)) {
        roles_from_pods(group);
        roles_require(group, NULL, MAX(group_count(group, NULL).bound, 1));
        return group_complain(group, "InvalidGroup", why);
    }
    return plan_roles(group, &form, lack) && has_first_stage(group, lack) && valid;
}

static void clear(struct group *group)
{
    struct history *history = group->state;

    atom_replace(&history->key, NULL);
}

const struct style leader_workers_style = {
    .plan = plan, .act = replica_act, .clear = clear, .state_size = sizeof(struct history)};
