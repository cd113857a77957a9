/* store.h - an API server in memory, with one namespace, and only as much of the protocol as muster
 * uses. Objects are found by their plural and name. */
#ifndef MUSTER_TESTS_UNIT_RESTART_STORE_H
#define MUSTER_TESTS_UNIT_RESTART_STORE_H

#include "base/strmap.h"
#include "tests/unit/launch/sample.h"

void store_clear(void);
int64_t store_version(void);

/* Never NULL. The body of a loop over it may remove the object that it is at, and no other. */
struct strmap *store_all(const char *plural);

/* Borrowed, or NULL. */
json_object *store_get(const char *plural, const char *name);

#define STORE_EACH(object, plural)                  \
    STRMAP_EACH (object##_entry, store_all(plural)) \
        for (json_object *object = object##_entry.value; object; (object) = NULL)

/* Both take over the JSON. A change is a merge patch that also merges lists, as a strategic one
 * does. */
void store_create(const char *plural, json_object *object);
void store_change(const char *plural, json_object *object, json_object *patch);

/* A bound pod that is live is only marked, unless `at_once`. So is one with a finalizer. */
void store_delete(const char *plural, json_object *object, bool at_once);

/* Called after each change to any object. May be NULL. */
extern void (*store_observer)(json_object *object);

/* The message of the latest Event, of which no more is kept. */
extern char store_last_event[1024];

/* The grace period that the latest deletion of a pod asked for, in seconds, or -1. */
extern int64_t store_last_grace;

struct store_target {
    char plural[64];
    char name[128];
};

struct store_target store_target(const char *path);

/* Gives the status with which a request is refused, or 0. May be NULL. */
extern int (*store_refusal)(const char *method, const struct store_target *target);

/* The reply, for the caller to free. */
json_object *store_serve(const char *method, const char *path, json_object *body, int *status);

#endif
