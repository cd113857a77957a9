/* template.h - for a kind that works out what its controller will make of a pod template. */
#ifndef MUSTER_WORKLOAD_TEMPLATE_H
#define MUSTER_WORKLOAD_TEMPLATE_H

#include "net/json.h"

/* Copies `value` over what `root` has at `path`, much as a strategic merge patch does: maps are
 * merged, and so are the items of lists that have names. Does nothing for NULL. */
void template_merge(json_object *root, const char *path, json_object *value);

/* Appends copies of `items`, which may be NULL, to the list at `path`. */
void template_append(json_object *root, const char *path, json_object *items);

/* Appends a container that requests so much to the list at `path`, and lends it. */
json_object *template_add_container(json_object *template, const char *path, const char *name,
                                    const char *image, const char *cpu, const char *memory);

/* Turns a copy of a template into a pod that a dry run can create. */
void template_make_probe(json_object *pod, const char *namespace);

#endif
