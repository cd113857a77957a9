/* fixed_roles.h - roles for a group whose size is known, though its pods come in turn. A role keeps
 * its name and its count while pods come and go, and so its room. One that has no pod takes its
 * shape from a dry run of its template. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_FIXED_ROLES_H
#define MUSTER_LAUNCH_GATED_REPLICAS_FIXED_ROLES_H

#include "launch/gated/replicas/parent.h"

/* Planning takes time with the square of the number of roles. */
#define FIXED_ROLES_MAX 1024

/* Empties every role. Then set each pod's `set`, and call one of the next two for each role. */
void fixed_roles_begin(struct group *group);

/* Makes the live pods of the set the role of that name, with at least `required` members. NULL if
 * there is no such pod. The result is valid until the next role is added. */
struct group_role *role_of_pods(struct group *group, const char *set, uint32_t required);

/* Declares a role whose pods have yet to come. Sets `*ready` to false, with the cause, while their
 * shape is not certain. NULL if they have none at all. */
struct group_role *role_of_template(struct group *group, const char *set, uint32_t required,
                                    json_object *template, bool *ready, struct error *why);

/* Gives roles to any other pods, which join as room allows. */
void fixed_roles_end(struct group *group);

void probes_clear(struct replica *replica);

#endif
