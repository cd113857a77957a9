/* seat.h - takes room on a node and quota in a queue together, and gives them back. Whatever comes
 * back wakes the gangs that wait for it. */
#ifndef MUSTER_SCHED_GANG_SEAT_H
#define MUSTER_SCHED_GANG_SEAT_H

#include "sched/state.h"

/* Fills a seat that is not in use, whose `gang` and booking's flags the caller has set. `account`
 * may be NULL. The labels must stay in place. */
void seat_take(struct sched *sched, struct seat *seat, struct node *node,
               const struct pod_shape *shape, const struct labels *labels, struct account *account);

/* The same for a vacancy, which has no node to price it by. */
void seat_take_quota(struct sched *sched, struct seat *seat, const struct pod_shape *shape,
                     struct account *account, const struct resources *cost);

/* Gives everything back. Nobody is woken if `heir`, which may be NULL, has taken the same. */
void seat_leave(struct sched *sched, struct seat *seat, const struct seat *heir);

/* Moves a seat in memory, to one that is not in use. */
void seat_move(struct sched *sched, struct seat *to, struct seat *from);

/* Either may be NULL, or not in use. */
bool seats_take_same_room(const struct seat *a, const struct seat *b);

/* Gives back the node and keeps the quota. */
void seat_vacate(struct sched *sched, struct seat *seat);

/* Works out the cost again, after the GPUs of the seat's node have changed. */
void seat_reprice(struct sched *sched, struct seat *seat);

/* The same after its devices have changed, if that makes a difference. */
void seat_follow_price(struct sched *sched, struct seat *seat);

/* For a seat that was taken while the one that it replaces still held their devices. */
void seat_choose_devices_again(struct sched *sched, struct seat *seat);

/* For a seat on a deleted node, whose GPUs can no longer be priced. */
void seat_set_cost(struct sched *sched, struct seat *seat, const struct resources *cost);

/* Takes the seat off the ledger for a rehearsal (`sign` 1), or puts it back (-1). Lifts nest. */
void seat_lift(struct sched *sched, struct seat *seat, int sign);

/* The same for everything that a gang has. */
void gang_lift(struct sched *sched, struct gang *gang, int sign);

/* Whether its node has less than nothing left of something that it asks for. Its holder speaks for
 * its devices. */
bool booking_is_overcommitted(const struct booking *booking, bool with_reserved);

/* That, or it lacks devices. */
bool booking_is_short(const struct booking *booking, bool with_reserved);

/* Wakes whoever waits for anything at all to come back. */
void note_freed(struct sched *sched);

/* Wakes whoever waits for room on the node. */
void note_room_freed(struct sched *sched, const struct node *node);

/* Wakes whoever waits for the account's quota. */
void note_quota_freed(struct sched *sched, struct account *account);

/* Has every gang with a seat on the node check its plan. */
void note_node_disturbed(struct sched *sched, const struct node *node);

#endif
