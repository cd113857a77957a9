#include "workload/record.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"

/* Fields may be added within a version. It changes only if a field's meaning does. */
#define RECORD_VERSION 1
#define MILLISECONDS_MAX (INT64_C(1) << 50)

/* Anyone who may edit the job may edit this, so no number in it is trusted to be sane. */
static int64_t number_at(json_object *source, const char *key, int64_t most)
{
    int64_t number = json_int(source, key, 0);

    return number < 0 || number > most ? 0 : number;
}

bool job_record_read(struct job_record *record, json_object *object, struct error *err)
{
    const char *text = json_key_text(json_map(object, "metadata.annotations"), RECORD_KEY);

    job_record_clear(record);
    if (!text)
        return true;

    json_object *source = json_parse(text, strlen(text), NULL);
    bool readable = json_int(source, "version", 0) == RECORD_VERSION;
    if (readable && json_text_is(source, "uid", json_text_or_empty(object, "metadata.uid"))) {
        record->attempt = (uint32_t)number_at(source, "attempt", INT32_MAX);
        record->queue = atom_get(json_text(source, "queue"));
        record->queued_at = number_at(source, "queuedAt", MILLISECONDS_MAX);
        record->retries = number_at(source, "retries", INT32_MAX);
        record->active_ms = number_at(source, "activeMillis", MILLISECONDS_MAX);
        record->held_generation = number_at(source, "heldGeneration", INT64_MAX);
        JSON_EACH (each, json_array(source, "counted"))
            VEC_PUSH(&record->counted, atom_get(json_text_or_empty(each.value, "")));
    }
    json_free(source);
    return readable || error_set(err, "the annotation " RECORD_KEY " is not JSON of version %d",
                                 RECORD_VERSION);
}

static void set_number(json_object *out, const char *key, int64_t number)
{
    if (number)
        json_set_int(out, key, number);
}

void job_record_write(const struct job_record *record, const char *uid, json_object *patch)
{
    json_object *out = json_object_new_object();

    json_set_int(out, "version", RECORD_VERSION);
    json_set_text(out, "uid", uid);
    set_number(out, "attempt", record->attempt);
    if (record->queue)
        json_set_text(out, "queue", record->queue);
    set_number(out, "queuedAt", record->queued_at);
    set_number(out, "retries", record->retries);
    VEC_EACH (pod, &record->counted)
        json_push_text(json_ensure_array(out, "counted"), *pod);
    set_number(out, "activeMillis", record->active_ms);
    set_number(out, "heldGeneration", record->held_generation);
    json_set_text(patch, "metadata.annotations." RECORD_KEY, json_dump(out, NULL));
    json_free(out);
}

bool job_record_has_counted(const struct job_record *record, const char *pod_uid)
{
    VEC_EACH (pod, &record->counted) {
        if (text_equal(*pod, pod_uid))
            return true;
    }
    return false;
}

void job_record_clear(struct job_record *record)
{
    atom_release(record->queue);
    atoms_release(record->counted.items, record->counted.len);
    VEC_CLEAR(&record->counted);
    *record = (struct job_record){0};
}
