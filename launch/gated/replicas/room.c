#include "launch/gated/replicas/room.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kinds/leader_worker_set.h"
#include "launch/gated/replicas/census.h"
#include "launch/gated/replicas/fixed_roles.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/replicas/volumes.h"
#include "launch/gated/roles.h"
#include "launch/gated/submit.h"
#include "launch/own/gang.h"
#include "sched/inspect.h"

#define ROOM_VERSION 1

/* ---- Writing ---- */

static void add_seat(void *nodes, const struct seat_view *seat)
{
    if (!seat->node || !seat->role || seat->index == NO_INDEX || seat->stage >= SEAT_DONE)
        return;
    if (!json_key(nodes, seat->role))
        json_set_key(nodes, seat->role, json_object_new_array());
    json_push_text(json_key(nodes, seat->role), seat->node);
}

/* By set, since the names of a set's roles depend on the order in which its pods came. */
static json_object *nodes_of(const struct group *group)
{
    json_object *by_role = json_object_new_object();
    json_object *by_set = json_object_new_object();

    sched_each_member(driver_sched(group->controller->link.driver), group->uid, add_seat, by_role);
    VEC_EACH (role, &group->roles) {
        JSON_EACH (node, json_key(by_role, role->name))
            json_push(json_ensure_array(by_set, role->set), json_hold(node.value));
    }
    json_free(by_role);
    return by_set;
}

/* What most of a parent's replicas have in common, and so is written once. */
static json_object *describe_class(const struct replica *replica, const struct gang_view *gang)
{
    json_object *class = JSON_OF("queue", gang->queue, "terms", replica->terms);

    json_set_int(class, "priority", gang->priority);
    json_set_flag(class, "evictable", replica->group->request.evictable);
    json_set_flag(class, "gang", replica->group->style != &one_replica_style);
    json_set_flag(class, "neverPreempts", replica->never_preempts);
    json_set_flag(class, "neverBorrows", replica->never_borrows);
    json_set_flag(class, "neverVictim", replica->never_victim);
    VEC_EACH (entry, &replica->had)
        json_set_key(json_ensure_map(class, "requests"), resource_name(entry->id),
                     json_object_new_int64(entry->amount));
    return class;
}

static json_object *describe_replica(const struct replica *replica, int64_t admitted_at)
{
    const struct group *group = replica->group;
    json_object *out = json_object_new_object();

    if (replica->ordinal != NO_ORDINAL)
        json_set_int(out, "ordinal", replica->ordinal);
    json_set_int(out, "queuedAt", group->queued_at);
    json_set_int(out, "admittedAt", admitted_at);
    if (group->record.gang.loan_at)
        json_set_int(out, "loanAt", group->record.gang.loan_at);
    json_set(out, "nodes", nodes_of(group));
    return out;
}

/* Lends the list of the class's replicas, and takes over `class`. */
static json_object *list_for(json_object *record, struct strmap *lists, json_object *class)
{
    char *key = xstrdup(json_dump(class, NULL));
    json_object *list = strmap_get(lists, key);

    if (!list) {
        list = json_ensure_array(class, "replicas");
        strmap_put(lists, key, list);
        json_push(json_ensure_array(record, "classes"), json_hold(class));
    }
    json_free(class);
    free(key);
    return list;
}

json_object *room_describe(const struct parent *parent)
{
    json_object *record = json_object_new_object();
    struct strmap lists = {0};

    json_set_int(record, "version", ROOM_VERSION);
    REPLICAS_EACH (replica, parent) {
        const struct group *group = replica->group;
        struct gang_status status = group_status(group);
        struct gang_view gang;

        if (status.phase == GANG_RUNNING && replica->is_routed &&
            sched_gang_view(driver_sched(group->controller->link.driver), group->uid, &gang))
            json_push(list_for(record, &lists, describe_class(replica, &gang)),
                      describe_replica(replica, status.admitted_at));
    }
    strmap_clear(&lists, NULL);
    if (json_array(record, "classes"))
        return record;
    json_free(record);
    return NULL;
}

/* ---- Reading ---- */

/* One replica of the record, from which it borrows. */
struct entry {
    json_object *class;
    json_object *own;
    const struct style *style;
    const char *terms;
    int64_t ordinal;
    int64_t queued_at;
    const char *node; /* one of its nodes */
    uint32_t seats;
    bool has_pods;
};

struct entries {
    struct entry *items;
    size_t len;
    size_t cap;
};

static struct entry read_entry(const struct parent *parent, json_object *class, json_object *own)
{
    const struct style *of_gangs =
        parent->kind->replication->has_leaders ? &leader_workers_style : &all_replicas_style;
    struct entry entry = {
        .class = class,
        .own = own,
        .style = json_flag(class, "gang", false) ? of_gangs : &one_replica_style,
        .terms = json_text_or_empty(class, "terms"),
        .ordinal = json_int(own, "ordinal", NO_ORDINAL),
        .queued_at = json_int(own, "queuedAt", 0),
    };

    JSON_EACH_KEY (set, json_map(own, "nodes")) {
        entry.node = json_text(json_item(set.value, 0), "");
        entry.seats += (uint32_t)json_len(set.value);
    }
    return entry;
}

static void read_entries(const struct parent *parent, json_object *record, struct entries *entries)
{
    JSON_EACH (class, json_array(record, "classes")) {
        JSON_EACH (each, json_array(class.value, "replicas")) {
            struct entry entry = read_entry(parent, class.value, each.value);

            if (entry.seats > 0 && entry.seats <= GANG_MEMBERS_MAX &&
                json_text(class.value, "queue"))
                VEC_PUSH(entries, entry);
        }
    }
}

static const struct group_pod *pod_on_a_node(const struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (pod->spec.node && pod->spec.state == POD_LIVE)
            return pod;
    }
    return NULL;
}

/* Of a group with no live pod. A pod that has ended and stays ends its gang, which keeps no room.
 */
static const struct group_pod *pod_that_stays(const struct group *group)
{
    const struct group_pod *pod = group_first_pod(group);

    return pod && pod->spec.node && !pod->spec.terminating ? pod : NULL;
}

/* A Deployment's replicas have no names, so the closest matches are made first. */
enum likeness {
    SAME_TERMS,
    SAME_NODE,
    SAME_AGE,
};

static bool is_like(const struct entry *entry, const struct group_pod *pod, enum likeness likeness)
{
    const struct replica *replica = pod->group->replica;

    return !entry->has_pods && entry->ordinal == replica->ordinal &&
           entry->style == pod->group->style &&
           (likeness < SAME_AGE || entry->queued_at / SECOND_MS == pod->created_at / SECOND_MS) &&
           (likeness < SAME_NODE || text_equal(entry->node, pod->spec.node)) &&
           text_equal(entry->terms, replica->terms);
}

/* What no pod shows once it is stopping. */
static void recall_priority(struct replica *replica, const struct entry *entry)
{
    replica->priority = (int32_t)json_int(entry->class, "priority", 0);
    replica->never_preempts = json_flag(entry->class, "neverPreempts", false);
}

static void match(struct replica *replica, struct entries *entries, enum likeness likeness)
{
    const struct group_pod *pod = pod_on_a_node(replica->group);

    /* Less would match those that ended long ago. */
    if (!pod && likeness == SAME_AGE)
        pod = pod_that_stays(replica->group);
    for (size_t i = 0; pod && !replica->recalled_seats && i < entries->len; i++) {
        struct entry *entry = &entries->items[i];

        if (!is_like(entry, pod, likeness))
            continue;
        entry->has_pods = true;
        replica->recalled_seats = entry->seats;
        succession_recall(replica);
        recall_priority(replica, entry);
    }
}

static void recall_terms(struct replica *replica, const struct entry *entry)
{
    struct job_request *request = &replica->group->request;

    recall_priority(replica, entry);
    replica->never_borrows = json_flag(entry->class, "neverBorrows", false);
    replica->never_victim = json_flag(entry->class, "neverVictim", false);
    replica->is_routed = true;
    JSON_EACH_KEY (each, json_map(entry->class, "requests"))
        resources_set(&replica->had, resource_id(each.key),
                      MIN(MAX(json_int(each.value, "", 0), 0), AMOUNT_MAX));
    terms_read_stamp(entry->terms, &request->stamp);
    request->stamp.created_at = entry->queued_at;
    request->evictable = json_flag(entry->class, "evictable", false);
    request->last_victim = !request->evictable;
}

static void recall_attempt(struct group *group, const struct entry *entry)
{
    group->queued_at = group->outcome.created_at = entry->queued_at;
    group->record.revision = 1;
    group->record.gang = (struct gang_memory){
        .admitted = true,
        .running = true,
        .queue = atom_get(json_text(entry->class, "queue")),
        .admitted_at = json_int(entry->own, "admittedAt", 0),
        .loan_at = json_int(entry->own, "loanAt", 0),
    };
}

static void add_vacancy(struct gated_controller *controller, struct parent *parent,
                        const struct entry *entry)
{
    struct group *group =
        replica_group_create(controller, parent, entry->style, entry->ordinal, entry->terms);
    char *uid =
        xasprintf("%s-vacancy-%zu", object_ref_of(parent->object).uid, parent->replicas.len);

    group->uid = atom_get(uid);
    free(uid);
    recall_terms(group->replica, entry);
    recall_attempt(group, entry);
    group->replica->recalled_nodes = json_hold(json_map(entry->own, "nodes"));
    succession_keep_room(group);
    succession_recall(group->replica);
    group_submit(group);
    census_count(group->replica);
    /* The parent may no longer want it. */
    group_touch(group);
}

void room_recall(struct gated_controller *controller, struct parent *parent, json_object *record)
{
    struct entries entries = {0};

    if (json_int(record, "version", 0) == ROOM_VERSION)
        read_entries(parent, record, &entries);
    for (int likeness = SAME_AGE; likeness >= SAME_TERMS; likeness--) {
        REPLICAS_EACH (replica, parent)
            match(replica, &entries, (enum likeness)likeness);
    }
    VEC_EACH (entry, &entries) {
        if (!entry->has_pods)
            add_vacancy(controller, parent, entry);
    }
    VEC_CLEAR(&entries);
}

/* ---- Planning ---- */

/* A set of one pod with volumes of its own ends in that pod's number. */
static char *pod_name_for(const struct replica *replica, const char *set)
{
    const char *number = strrchr(set, '-');

    if (replica->ordinal == NO_ORDINAL)
        return xasprintf("%s%s", replica->parent->name, number ? number : "");
    return xasprintf("%s-%" PRId64 "%s", replica->parent->name, replica->ordinal,
                     number ? number : "");
}

static void keep_to_nodes(json_object *template, json_object *nodes)
{
    json_object *terms = json_object_new_array();

    JSON_EACH (node, nodes) {
        json_object *pinned = json_object_new_array();

        pin_terms(pinned, json_text_or_empty(node.value, ""));
        json_push(terms, json_hold(json_item(pinned, 0)));
        json_free(pinned);
    }
    json_set(template, TERMS_PATH, terms);
}

static json_object *template_of_set(json_object *parent, const struct kind *kind, const char *set)
{
    if (!kind->replication->has_leaders)
        return json_map(parent, kind->replication->templates[0]);
    return text_equal(set, LEADER_SET) ? lws_leader_template(parent) : lws_worker_template(parent);
}

static void add_recalled_role(struct group *group, const char *set, json_object *nodes)
{
    json_object *parent = group->replica->parent->object;
    json_object *template = json_copy(template_of_set(parent, group->kind, set));
    char *name = pod_name_for(group->replica, set);
    bool ready = true;

    if (template) {
        add_claimed_volumes(group->controller->link.mirror, parent, name, template);
        keep_to_nodes(template, nodes);
        role_of_template(group, set, (uint32_t)json_len(nodes), template, &ready, NULL);
    }
    json_free(template);
    free(name);
}

void room_plan_recalled(struct group *group)
{
    struct replica *replica = group->replica;

    if (group_is_vacant(group)) {
        JSON_EACH_KEY (set, replica->recalled_nodes)
            add_recalled_role(group, set.key, set.value);
        return;
    }
    json_free(replica->recalled_nodes);
    replica->recalled_nodes = NULL;
    probes_clear(replica);
}
