/* stamp.h - who submitted an object, as muster's webhook has written it in two annotations. */
#ifndef MUSTER_WORKLOAD_STAMP_H
#define MUSTER_WORKLOAD_STAMP_H

#include "net/json.h"

#define STAMP_USER_KEY "muster/user"
#define STAMP_GROUPS_KEY "muster/groups" /* one a line, since a group's name may hold commas */

/* The strings are atoms. Nothing here is to be believed until scope_vouch() says so. */
struct stamp {
    const char *user; /* NULL if there is no stamp */
    const char **groups;
    size_t group_count;
    int64_t created_at; /* of the object */
};

/* Fills a zeroed `stamp`. */
void stamp_read(struct stamp *stamp, json_object *object);
void stamp_clear(struct stamp *stamp);

/* Stamps an object or a template from an admission request's `userInfo`. */
void stamp_write(json_object *object, json_object *user_info);

void stamp_remove(json_object *object);

/* Gives `to` the stamp of `from`, or none if that has none. */
void stamp_copy(json_object *to, json_object *from);

#endif
