/* spelling.h - finds the labels and annotations that are meant for muster, and that it would not
 * read. */
#ifndef MUSTER_WEBHOOK_SPELLING_H
#define MUSTER_WEBHOOK_SPELLING_H

#include "net/json.h"

struct names;

/* Adds a warning for each, on the object and on any template in it, up to a limit. Leaves out those
 * that `old` has too, which may be NULL. */
void spelling_check(json_object *object, json_object *old, struct names *warnings);

/* CEL for whether there may be any in the optional ObjectMeta `metadata`. The caller frees it. */
char *spelling_suspects_cel(const char *metadata);

#endif
