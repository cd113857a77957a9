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

/* Gives the pods this label, and requires a domain of the topology in which no pod has another
 * value of it. Lends the term of anti-affinity. */
json_object *template_keep_apart(json_object *template, const char *topology, const char *key,
                                 const char *value);

/* Requires a domain of the topology that has the pods with this label. */
void template_keep_near(json_object *template, const char *topology, const char *key,
                        const char *value);

/* Turns a copy of a template into a pod that a dry run can create. */
void template_make_probe(json_object *pod, const char *namespace);

#endif
