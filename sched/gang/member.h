/* member.h - pairs the members of an admitted gang with their pods. A member has at most one pod,
 * and only one of the two has the seat. */
#ifndef MUSTER_SCHED_GANG_MEMBER_H
#define MUSTER_SCHED_GANG_MEMBER_H

#include "sched/state.h"

enum member_state {
    MEMBER_OPEN,   /* has nothing */
    MEMBER_VACANT, /* has quota, but no node */
    MEMBER_SEATED,
    MEMBER_LEAVING,
    MEMBER_DONE,
};

enum member_state member_state(const struct member *member);

/* Ends that fate, and leaves any other as it is. */
static inline void member_unmark(struct member *member, enum member_fate fate)
{
    if (member->fate == fate)
        member->fate = FATE_NONE;
}

/* NULL if the gang is not admitted or has no such member. */
struct member *member_find(const struct gang *gang, const char *role, uint32_t index);

bool member_is_required(const struct member *member);

/* Its own seat or its pod's, whichever is in use; else NULL. */
struct seat *member_seat(struct member *member);

/* Its pod, if that is live and meant to stay; else NULL. */
struct pod *member_working_pod(const struct member *member);

/* Gives the member a seat on the node, in place of any that it has. */
void member_assign(struct sched *sched, struct gang *gang, struct member *member,
                   struct node *node);

/* Gives a member that has no seat that much quota, and no node. */
void member_take_vacancy(struct sched *sched, struct gang *gang, struct member *member,
                         const struct resources *cost);

/* Gives the member the quota of its bound pod, which is about to be stranded. */
void member_leave_pod(struct sched *sched, struct member *member);

/* Gives up the member's own seat. `heir` is as for seat_leave(). */
void member_release(struct sched *sched, struct member *member, const struct seat *heir);

/* Makes the pod its member's, if it belongs to the standing attempt. */
void pod_link(struct sched *sched, struct pod *pod);

/* Parts the pod from its member. A held bind call is refused with `why`. */
void pod_unlink(struct sched *sched, struct pod *pod, const char *why);

/* Has the pod deleted, while its member stays. */
void pod_dismiss(struct sched *sched, struct pod *pod, const char *why);

/* Makes the pod's seat agree with what is known of the pod. */
void pod_reseat(struct sched *sched, struct pod *pod);

bool pod_is_wanted(const struct pod *pod);

/* Keeps the gang off the node for a while, where it has a choice. */
struct avoided *gang_avoid(struct gang *gang, const char *node);

/* The seat must be the member's own, and the other member must have none. */
void member_pass_seat(struct sched *sched, struct gang *gang, struct member *from,
                      struct member *to);

/* Another controller's pods are numbered as they come, and anew after a restart. So that nothing
 * depends on those numbers, seats that await a pod move to the lowest members without room. */
void role_gather_seats(struct sched *sched, struct gang *gang, struct role *role);

#endif
