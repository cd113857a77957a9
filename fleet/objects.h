/* objects.h - small questions and patches that jobs, copies and Secrets have in common. */
#ifndef MUSTER_FLEET_OBJECTS_H
#define MUSTER_FLEET_OBJECTS_H

#include "workload/kind.h"
#include "workload/object.h"

/* Whether it has the hub's finalizer. */
bool object_is_guarded(json_object *object);

/* Whether `object` is an earlier version than `than`, as a watch shows after a write's reply. */
bool object_is_older(json_object *object, json_object *than);

/* What kubectl shows as STATE, or NULL. Borrowed. */
json_object *status_last_condition(json_object *status);

struct job_end {
    bool is_over;
    bool failed;
    int64_t at; /* 0 if its status does not say */
};

/* Of a whole job or copy. */
struct job_end job_end_of(const struct kind *kind, json_object *job);

/* For sentences whose figures drift. NULL matches nothing. */
bool texts_match_but_for_numbers(const char *a, const char *b);

/* The rest return a value that the caller frees. */

/* Its apiVersion, metadata and status, shared with `object`. */
json_object *object_outline(json_object *object);

/* An empty merge patch that applies only to this very version of the object. */
json_object *patch_for(json_object *object);

/* Makes the patch add or remove the hub's finalizer, and returns it. */
json_object *patch_guard(json_object *patch, json_object *object, bool guarded);

/* A NULL `text` removes the annotation. */
void patch_annotate(json_object *patch, const char *key, const char *text);

#endif
