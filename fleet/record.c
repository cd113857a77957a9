#include "fleet/record.h"

#include <stdio.h>
#include <string.h>

#include "base/atom.h"
#include "fleet/names.h"
#include "kube/decode/decode.h"
#include "kube/watch/informer.h"

/* Fields may be added within a version. It changes only if a field's meaning does. */
#define VERSION 1

/* Whoever may edit the job may edit these, so no number in them is trusted to be sane. */
#define NUMBER_MAX (INT64_C(1) << 50)

void set_field(char *field, size_t size, const char *text)
{
    snprintf(field, size, "%s", text ? text : "");
}

static json_object *parse(json_object *object, const char *key)
{
    const char *text = annotation_of(object, key);
    json_object *source = text ? json_parse(text, strlen(text), NULL) : NULL;

    if (json_int(source, "version", 0) == VERSION)
        return source;
    json_free(source);
    return NULL;
}

static int64_t number_at(json_object *source, const char *key)
{
    int64_t number = json_int(source, key, 0);

    return number < 0 || number > NUMBER_MAX ? 0 : number;
}

static char *finish(json_object *out, int64_t ticket)
{
    json_set_int(out, "ticket", ticket);
    json_set_int(out, "version", VERSION);

    char *text = xstrdup(json_dump(out, NULL));

    json_free(out);
    return text;
}

bool dispatch_record_read(struct dispatch_record *record, json_object *job)
{
    json_object *source = parse(job, DISPATCH_KEY);
    bool is_own = source && json_text_is(source, "uid", object_ref_of(job).uid);

    *record = (struct dispatch_record){0};
    if (is_own) {
        record->ticket = number_at(source, "ticket");
        record->at = number_at(source, "at");
        SET_FIELD(record->member, json_text(source, "member"));
        SET_FIELD(record->cluster, json_text(source, "cluster"));
        SET_FIELD(record->copy, json_text(source, "copy"));
        record->admitted = json_flag(source, "admitted", false);
        record->withdrawing = json_flag(source, "withdrawing", false);
    }
    json_free(source);
    return is_own;
}

json_object *dispatch_record_prices(json_object *job)
{
    json_object *source = parse(job, DISPATCH_KEY);
    json_object *prices = json_hold(json_map(source, "claims"));

    json_free(source);
    return prices;
}

const char *dispatch_record_after_met(json_object *job)
{
    json_object *source = parse(job, DISPATCH_KEY);
    bool is_own = json_text_is(source, "uid", object_ref_of(job).uid);
    const char *met = is_own ? atom_get(json_text(source, "afterMet")) : NULL;

    json_free(source);
    return met;
}

char *dispatch_record_text(const struct dispatch_record *record, const char *job_uid,
                           json_object *prices)
{
    json_object *out = JSON_OF("uid", job_uid);

    if (record->member[0]) {
        json_set_text(out, "member", record->member);
        json_set_text(out, "cluster", record->cluster);
        json_set_int(out, "at", record->at);
    }
    if (record->member[0] && prices)
        json_set(out, "claims", json_hold(prices));
    if (record->copy[0])
        json_set_text(out, "copy", record->copy);
    if (record->admitted)
        json_set_flag(out, "admitted", true);
    if (record->withdrawing)
        json_set_flag(out, "withdrawing", true);
    if (record->after_met)
        json_set_text(out, "afterMet", record->after_met);
    return finish(out, record->ticket);
}

bool origin_read(struct origin *origin, json_object *copy)
{
    json_object *source = parse(copy, ORIGIN_KEY);
    struct object_ref ref = object_ref_of(copy);
    bool is_own = source && json_text_is(source, "namespace", ref.namespace) &&
                  json_text_is(source, "name", ref.name);

    *origin = (struct origin){0};
    if (is_own) {
        SET_FIELD(origin->hub, json_text(source, "hub"));
        SET_FIELD(origin->uid, json_text(source, "uid"));
        SET_FIELD(origin->digest, json_text(source, "digest"));
        origin->ticket = number_at(source, "ticket");
    }
    json_free(source);
    return is_own;
}

char *origin_text(const struct origin *origin, const char *namespace, const char *name)
{
    return finish(JSON_OF("hub", origin->hub, "namespace", namespace, "name", name, "uid",
                          origin->uid, "digest", origin->digest),
                  origin->ticket);
}
