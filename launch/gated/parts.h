/* parts.h - for the kinds that hold no templates, keeps the objects that have them. A job is read
 * again whenever its part changes. */
#ifndef MUSTER_LAUNCH_GATED_PARTS_H
#define MUSTER_LAUNCH_GATED_PARTS_H

#include "launch/gated/group.h"

struct parts;

/* Call it before the loop first turns. */
struct parts *parts_create(struct gated_controller *controller);
void parts_destroy(struct parts *parts);

/* NULL until the job's controller has made it. Valid within this loop turn. */
json_object *parts_find(const struct parts *parts, json_object *job);

#endif
