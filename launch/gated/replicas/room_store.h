/* room_store.h - keeps the record of room.h, for every parent, in a ConfigMap of muster's
 * namespace.
 *
 * It is not on the parents, whose controllers copy annotations to what they make, and whose owners
 * could then claim room that they never had. Each function accepts a NULL store. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_ROOM_STORE_H
#define MUSTER_LAUNCH_GATED_REPLICAS_ROOM_STORE_H

#include "launch/gated/replicas/parent.h"

#define ROOM_STORE_NAME "muster-replicas"

/* Starts to read. `namespace` must outlive the result. */
struct room_store *room_store_create(struct gated_controller *controller, const char *namespace);
void room_store_destroy(struct room_store *store);

/* The steps of start-up, in order: whether it has been read; all pods are in their groups; the core
 * is deciding. Nothing is written before the last. */
bool room_store_is_loaded(const struct room_store *store);
void room_store_recall(struct room_store *store);
void room_store_begin(struct room_store *store);

/* The replica's room may have changed. */
void room_store_note(const struct replica *replica);

#endif
