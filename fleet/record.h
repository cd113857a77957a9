/* record.h - the two annotations that tie a job to its copy. docs/fleet.md gives their format. */
#ifndef MUSTER_FLEET_RECORD_H
#define MUSTER_FLEET_RECORD_H

#include "net/json.h"

/* muster/dispatch, on the hub's job: where it has been sent. Strings are "" where there is none. */
struct dispatch_record {
    int64_t ticket; /* rises with each placement; 0 before the first */
    int64_t at;
    char member[256];
    char cluster[64]; /* the UID of the member's kube-system namespace */
    char copy[64];    /* the copy's UID. Once it is known, this ticket never makes another */
    bool admitted;
    bool withdrawing;
    const char *after_met; /* borrowed, and only written: see dispatch_record_after_met() */
};

/* muster/origin, on the copy: what it was made from. */
struct origin {
    char hub[64];
    char uid[64];
    int64_t ticket;
    char digest[24]; /* of the spec, labels and annotations that it was given */
};

/* Both give false and a zeroed result if the annotation is absent, cannot be read, or was copied
 * from another object. */
bool dispatch_record_read(struct dispatch_record *record, json_object *job);
bool origin_read(struct origin *origin, json_object *copy);

/* The record's price list (see prices.h) or NULL, which the caller frees. */
json_object *dispatch_record_prices(json_object *job);

/* The jobs that it comes after and that have succeeded, as an atom; or NULL. */
const char *dispatch_record_after_met(json_object *job);

/* The annotations' values, which the caller frees. `prices` may be NULL. */
char *dispatch_record_text(const struct dispatch_record *record, const char *job_uid,
                           json_object *prices);
char *origin_text(const struct origin *origin, const char *namespace, const char *name);

/* Copies text into one of the arrays above, cut to fit. */
#define SET_FIELD(field, text) set_field(field, sizeof(field), text)
void set_field(char *field, size_t size, const char *text);

#endif
