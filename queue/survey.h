/* survey.h - counts the room that the cluster has for one role, and puts the result in words. It
 * changes nothing. */
#ifndef MUSTER_QUEUE_SURVEY_H
#define MUSTER_QUEUE_SURVEY_H

#include "base/bitset.h"
#include "gpu/plan.h"
#include "queue/reason.h"

/* Counts of pods stop here, far above any gang's size. */
#define COPIES_MAX INT64_C(1000000000)

/* How many pods of the role would fit, if other pods mattered only for the room they take. */
struct copies {
    int64_t now;        /* ignoring reservations */
    int64_t unreserved; /* in room that is not reserved */
    int64_t pooled;     /* if the usable nodes' free room were in one place */
    int64_t ever;       /* if the nodes were empty */
};

/* One resource of the role's request. */
struct supply {
    uint32_t id;
    int64_t asked;
    int64_t free;      /* on all usable nodes together */
    int64_t most_free; /* on one of them */
    int64_t largest;   /* allocatable of one node that is allowed but too small */
    size_t short_on;   /* how many usable nodes have too little */
};

struct survey {
    struct copies copies;
    size_t nodes[REFUSAL_COUNT];            /* how many nodes refuse the role for each cause */
    const struct taint *taint;              /* the first that it does not tolerate, borrowed */
    struct culprit culprits[REFUSAL_COUNT]; /* of the last such node; only with `neighbours` */
    VEC(struct supply) supplies;
    struct bitset allowed;   /* by index: the nodes that the role's rules allow */
    struct bitset with_room; /* those of them that `copies.now` counts */
};

/* Takes a pass over the nodes. With `neighbours`, also counts the nodes that other pods rule out.
 */
void survey_take(struct survey *survey, struct planner *planner, const struct cluster *cluster,
                 const struct plan_role *role, bool neighbours);

void survey_clear(struct survey *survey);

/* How much of the resource is not in use, or with `unreserved` not reserved either. At least 0. */
int64_t node_free(const struct node *node, uint32_t id, bool unreserved);

/* How many of the request fit on the node. */
int64_t node_copies(const struct node *node, const struct resources *request, bool unreserved);

/* Why `wanted` pods do not fit, given that they do not. */
enum reason copies_reason(const struct copies *copies, int64_t wanted);

/* Appends why `wanted` pods do not fit, for the three reasons of copies_reason(). */
void survey_describe(struct buffer *out, const struct survey *survey, int64_t wanted);

/* Appends what follows a count of nodes, such as "with its host port taken (8080)". */
void refusal_describe(struct buffer *out, enum refusal refusal, struct culprit culprit);

/* Appends, for example, " Of 5 nodes: 2 too full, 3 cordoned." */
void survey_describe_nodes(struct buffer *out, const struct survey *survey);

#endif
