/* field.h - reading the optional fields of a job, whose CRD may not have checked them.
 *
 * `where` is the path of `parent` in the job, for messages. A field that is absent or null leaves
 * `*value` as it is. A wrong one gives false, and an error that names it. */
#ifndef MUSTER_WORKLOAD_FIELD_H
#define MUSTER_WORKLOAD_FIELD_H

#include "net/json.h"

/* For a number or a choice that the job leaves out. */
#define JOB_UNSET (-1)

struct fields {
    json_object *parent;
    const char *where;
    struct error *err;
};

bool field_has_type(const struct fields *fields, const char *key, enum json_type type);
bool field_int(const struct fields *fields, const char *key, int64_t least, int64_t most,
               int64_t *value);
bool field_bool(const struct fields *fields, const char *key, bool *value);

/* Gives the text's place in `choices`, which ends with NULL. Empty text counts as absent. */
bool field_choice(const struct fields *fields, const char *key, const char *const *choices,
                  int *value);

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
