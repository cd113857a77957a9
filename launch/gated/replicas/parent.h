/* parent.h - the Deployments and the like whose pods muster schedules, and the groups of each.
 *
 * A group's queue and user come from its pods alone. The parent's object only says how many
 * replicas are to come, and what they will be like. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_PARENT_H
#define MUSTER_LAUNCH_GATED_REPLICAS_PARENT_H

#include "launch/gated/group.h"
#include "workload/replication.h"

/* Of one replica, or of all of a parent's: see census.h. */
struct census {
    int64_t with_room; /* a parent counts only those that have no ordinal */
    int64_t seated;
    int64_t stopping;
};

struct parent {
    const char *key;
    const struct kind *kind;
    const char *name;    /* an atom */
    json_object *object; /* NULL until the watch has shown it, and once it is deleted */
    struct list replicas;
    struct list waiting; /* those that are not admitted */
    struct census census;
    struct list vacant; /* those that keep their room for a successor */
    int64_t warned_in;  /* the generation whose update was last reported as stalled */

    /* See room_store.h. */
    json_object *room; /* as text; NULL if it has none */
    bool room_is_current;

    /* What it has run at, for succession_replaces(). */
    struct list with_room; /* replicas that are admitted, or that replace one */
    int64_t size_had;
    struct resources had;  /* by one replica */
    const char *terms_had; /* an atom */
};

/* What a group of a parent has beyond any other group. */
struct replica {
    struct group *group;
    struct parent *parent;
    int64_t ordinal;
    const char *terms; /* an atom, equal for pods that are charged alike */
    struct link in_parent;
    struct link in_waiting;
    struct census census;

    /* Of its last active pods, for when it has none. */
    int32_t priority;
    bool never_preempts;
    bool never_borrows;
    bool never_victim;
    bool is_routed; /* else it is only charged, and another scheduler places its successor */

    struct strmap probes; /* see fixed_roles.h */

    /* See succession.h. */
    struct link in_vacant;
    struct link in_with_room;
    int64_t vacant_since;
    struct resources had; /* what it asked for when it last had a bound pod */
    bool must_queue_again;
    bool has_inherited; /* a place in line, and has not been admitted since */

    /* See room.h. */
    json_object *recalled_nodes; /* by set, until a pod moves in; else NULL */
    uint32_t recalled_seats;     /* of one that had pods at the restart */
};

#define REPLICAS_EACH(each, parent) LIST_EACH (each, &(parent)->replicas, struct replica, in_parent)

/* The kind of the pod's parent, or NULL if it has none. */
const struct kind *parent_kind_of(json_object *pod, struct replica_id *id);

/* The group that such a pod belongs in, which is added if need be. */
struct group *replica_group_for(struct gated_controller *controller, const struct group_pod *pod);

/* Adds a group that has no pods, and that none joins by itself. The parent has its object. */
struct group *replica_group_create(struct gated_controller *controller, const struct parent *parent,
                                   const struct style *style, int64_t ordinal, const char *terms);

/* Fills a zeroed `stamp` with the user that a replica's terms name. */
void terms_read_stamp(const char *terms, struct stamp *stamp);

/* For a group that is being destroyed. Accepts NULL. */
void replica_destroy(struct replica *replica);

/* As in struct workload_listener, with the controller as the context. */
void parent_changed(void *context, const struct kind *kind, json_object *object);
void parent_deleted(void *context, const struct kind *kind, const struct object_ref *ref);

/* Once no group is left. */
void parents_clear(struct gated_controller *controller);

#endif
