#include "workload/record.h"

#include <stddef.h>
#include <string.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "sched/sched.h"
#include "sched/usage.h"
#include "workload/past_record.h"
#include "workload/record_number.h"
#include "workload/use_record.h"

/* Fields may be added within a version. It changes only if a field's meaning does. */
#define RECORD_VERSION 1
#define SIZES_MAX 256

enum field_type {
    FIELD_FLAG,
    FIELD_COUNT,  /* uint32_t */
    FIELD_NUMBER, /* int64_t, like the next */
    FIELD_TIME,
    FIELD_TEXT,
    FIELD_MEMBERS,
    FIELD_SIZES,
};

#define FIELD(key, type, member)                               \
    {                                                          \
        key, FIELD_##type, offsetof(struct job_record, member) \
    }

/* The reader, the writer and job_record_clear() all go by this, so none can miss a field. */
static const struct field {
    const char *key;
    enum field_type type;
    size_t offset;
} fields[] = {
    FIELD("attempt", COUNT, attempt),
    FIELD("queue", TEXT, gang.queue),
    FIELD("queuedAt", TIME, queued_at),
    FIELD("retries", NUMBER, retries),
    FIELD("activeMillis", TIME, active_ms),
    FIELD("heldGeneration", TIME, held_generation),
    FIELD("admitted", FLAG, gang.admitted),
    FIELD("running", FLAG, gang.running),
    FIELD("admittedAt", TIME, gang.admitted_at),
    FIELD("size", SIZES, gang.sizes),
    FIELD("seats", SIZES, gang.seats),
    FIELD("loanAt", TIME, gang.loan_at),
    FIELD("lostSince", TIME, gang.lost_since),
    FIELD("reservedAt", TIME, gang.reservation.since),
    FIELD("reserving", FLAG, gang.reservation.stands),
    FIELD("preempting", FLAG, gang.reservation.is_firm),
    FIELD("plannedAt", TIME, gang.reservation.planned_at),
    FIELD("reservedUntil", TIME, gang.reservation.until),
    FIELD("countedAt", TIME, gang.clock.counted_at),
    FIELD("stopping", FLAG, gang.is_stopping),
    FIELD("usedUntil", TIME, gang.use.until),
    FIELD("setbackMessage", TEXT, gang.setbacks.text),
    FIELD("sentBack", FLAG, gang.setbacks.sent_back),
    FIELD("failedAttempts", COUNT, gang.setbacks.failures),
    FIELD("backoffUntil", TIME, gang.setbacks.backoff_until),
    FIELD("evictBy", TIME, gang.setbacks.evict_by),
    FIELD("movedAt", TIME, gang.setbacks.moved_at),
    FIELD("deferredUntil", TIME, gang.setbacks.deferral.until),
    FIELD("deferredEvictBy", TIME, gang.setbacks.deferral.gone_by),
    FIELD("deferredCheckpoint", TIME, gang.setbacks.deferral.checkpoint),
    FIELD("deferredCause", COUNT, gang.setbacks.deferral.cause),
    FIELD("deferredMessage", TEXT, gang.setbacks.deferral.text),
    FIELD("hasEvicted", FLAG, gang.setbacks.has_evicted),
    FIELD("wastedEvictions", COUNT, gang.setbacks.wasted_evictions),
    FIELD("readyAt", TIME, ready_at),
    FIELD("endedAt", TIME, ended_at),
    FIELD("succeeded", MEMBERS, succeeded),
    FIELD("abandoned", MEMBERS, abandoned),
    FIELD("replacing", MEMBERS, replacing),
    FIELD("interruptions", NUMBER, interruptions),
    FIELD("interruptedAt", TIME, interrupted_at),
    FIELD("forgivenRestarts", NUMBER, forgiven),
    FIELD("forgivenUntil", TIME, forgiven_until),
    FIELD("overuses", NUMBER, overuses),
    FIELD("refusals", NUMBER, refusals),
    FIELD("doom", TEXT, doom),
    FIELD("lastValid", TEXT, last_valid),
    FIELD("revision", NUMBER, revision),
    FIELD("doomedAt", TIME, doomed_at),
    FIELD("paused", FLAG, paused),
    FIELD("failed", FLAG, failed),
    FIELD("replaces", FLAG, replaces),
    FIELD("array", FLAG, is_array),
    FIELD("closed", FLAG, closed),
    FIELD("timedOut", FLAG, timed_out),
    FIELD("arrived", SIZES, arrived),
    FIELD("limitMillis", TIME, gang.time.limit),
    FIELD("spentMillis", TIME, gang.time.spent),
    FIELD("spendingSince", TIME, gang.time.since),
    FIELD("expired", FLAG, gang.time.expired),
    FIELD("afterMet", TEXT, gang.after_met),
    FIELD("scaleUpAt", TIME, gang.scale_up.since),
    FIELD("scaleUpQueued", FLAG, gang.scale_up.is_queued),
    FIELD("scaleUpMark", TEXT, gang.scale_up.mark),
    FIELD("scaleUpFailure", TEXT, gang.scale_up.failure),
    FIELD("scaleUpPause", TIME, gang.scale_up.pause),
    FIELD("scaleUpPausedUntil", TIME, gang.scale_up.paused_until),
};

static void read_field(const struct field *field, json_object *value, void *slot)
{
    switch (field->type) {
    case FIELD_FLAG:
        *(bool *)slot = json_flag(value, "", false);
        break;
    case FIELD_COUNT:
        *(uint32_t *)slot = (uint32_t)sane(value, 0, INT32_MAX);
        break;
    case FIELD_NUMBER:
    case FIELD_TIME:
        *(int64_t *)slot = sane(value, 0, field->type == FIELD_TIME ? MILLISECONDS_MAX : INT32_MAX);
        break;
    case FIELD_TEXT:
        *(const char **)slot = atom_get(json_text(value, ""));
        break;
    case FIELD_MEMBERS:
        member_set_read(slot, value);
        break;
    case FIELD_SIZES:
        JSON_EACH_KEY (each, json_len(value) <= SIZES_MAX ? value : NULL)
            role_sizes_set(slot, each.key, (uint32_t)sane(each.value, 0, GANG_MEMBERS_MAX));
    }
}

static void read_source(struct job_record *record, json_object *source)
{
    struct gang_setbacks *setbacks = &record->gang.setbacks;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        read_field(&fields[i], json_key(source, fields[i].key), (char *)record + fields[i].offset);
    record->gang.clock.gpu_ms = (double)sane(json_key(source, "gpuMillis"), 0, MILLISECONDS_MAX);
    record->gang.clock.held =
        sane(json_key(source, "milliGpus"), 0, INT32_MAX) * (GPU_WHOLE / 1000);
    use_steps_read(&record->gang.use, json_array(source, "use"));
    JSON_EACH (each, json_array(source, "counted"))
        VEC_PUSH(&record->counted, atom_get(json_text_or_empty(each.value, "")));
    JSON_EACH (each, json_array(source, "reservedNodes"))
        VEC_PUSH(&record->gang.reservation.nodes, atom_get(json_text_or_empty(each.value, "")));
    JSON_EACH (each, json_array(source, "scaleUpNodes"))
        VEC_PUSH(&record->gang.scale_up.nodes, atom_get(json_text_or_empty(each.value, "")));
    JSON_EACH_KEY (each, json_map(source, "avoid")) {
        if (setbacks->avoided.len < BARRED_MAX)
            VEC_PUSH(&setbacks->avoided,
                     (struct avoided){atom_get(each.key), sane(each.value, 0, MILLISECONDS_MAX),
                                      .barred_until =
                                          sane(json_key(json_map(source, "barred"), each.key), 0,
                                               MILLISECONDS_MAX)});
    }
    for (int setback = 1; setbacks->text && setback < SETBACK_COUNT; setback++) {
        if (json_text_is(source, "setback", setback_names[setback]))
            setbacks->last = (enum setback)setback;
    }
    setbacks->sent_back &= setbacks->last != SETBACK_NONE;
    past_read(job_record_past(record), source);
}

bool job_record_read(struct job_record *record, json_object *object, struct error *err)
{
    const char *text = json_key_text(json_map(object, "metadata.annotations"), RECORD_KEY);

    job_record_clear(record);
    if (!text)
        return true;

    json_object *source = json_parse(text, strlen(text), NULL);
    bool readable = json_int(source, "version", 0) == RECORD_VERSION;

    if (readable && json_text_is(source, "uid", json_text_or_empty(object, "metadata.uid")))
        read_source(record, source);
    json_free(source);
    return readable || error_set(err, "the annotation " RECORD_KEY " is not JSON of version %d",
                                 RECORD_VERSION);
}

static void write_field(const struct field *field, const void *slot, json_object *out)
{
    switch (field->type) {
    case FIELD_FLAG:
        if (*(const bool *)slot)
            json_set_flag(out, field->key, true);
        break;
    case FIELD_COUNT:
        set_number(out, field->key, *(const uint32_t *)slot);
        break;
    case FIELD_NUMBER:
    case FIELD_TIME:
        set_number(out, field->key, *(const int64_t *)slot);
        break;
    case FIELD_TEXT:
        if (*(const char *const *)slot)
            json_set_text(out, field->key, *(const char *const *)slot);
        break;
    case FIELD_MEMBERS:
        member_set_write(slot, out, field->key);
        break;
    case FIELD_SIZES:
        VEC_EACH (size, (const struct role_sizes *)slot)
            json_set_key(json_ensure_map(out, field->key), size->role,
                         json_object_new_int64(size->members));
    }
}

void job_record_write(const struct job_record *record, const char *uid, json_object *patch)
{
    const struct gang_setbacks *setbacks = &record->gang.setbacks;
    json_object *out = json_object_new_object();

    json_set_int(out, "version", RECORD_VERSION);
    json_set_text(out, "uid", uid);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        write_field(&fields[i], (const char *)record + fields[i].offset, out);
    set_number(out, "gpuMillis", (int64_t)record->gang.clock.gpu_ms);
    set_number(out, "milliGpus", record->gang.clock.held / (GPU_WHOLE / 1000));
    VEC_EACH (step, &record->gang.use.steps)
        json_push(json_ensure_array(out, "use"), use_step_json(step));
    VEC_EACH (pod, &record->counted)
        json_push_text(json_ensure_array(out, "counted"), *pod);
    VEC_EACH (node, &record->gang.reservation.nodes)
        json_push_text(json_ensure_array(out, "reservedNodes"), *node);
    VEC_EACH (node, &record->gang.scale_up.nodes)
        json_push_text(json_ensure_array(out, "scaleUpNodes"), *node);
    VEC_EACH (avoided, &setbacks->avoided) {
        json_set_key(json_ensure_map(out, "avoid"), avoided->node,
                     json_object_new_int64(avoided->until));
        if (avoided->barred_until)
            json_set_key(json_ensure_map(out, "barred"), avoided->node,
                         json_object_new_int64(avoided->barred_until));
    }
    if (setbacks->last)
        json_set_text(out, "setback", setback_names[setbacks->last]);
    if (record->past)
        past_write(record->past, out);
    json_set_text(patch, "metadata.annotations." RECORD_KEY, json_dump(out, NULL));
    json_free(out);
}

bool job_record_follow(struct job_record *record, struct sched *sched, const char *uid, int64_t now)
{
    struct gang_memory old = record->gang;
    struct gpu_clock *clock = &record->gang.clock;

    record->gang = (struct gang_memory){0};
    sched_gang_memory(sched, uid, &record->gang);
    sched_gang_use(sched, uid, now, &record->gang.use);
    *clock = (struct gpu_clock){gpu_clock_read(clock, now), now, clock->held};

    bool is_news = gang_memory_is_outdated(&old, &record->gang);

    gang_memory_clear(&old);
    return is_news;
}

struct past *job_record_past(struct job_record *record)
{
    if (!record->past)
        record->past = past_create();
    return record->past;
}

bool job_record_is_doomed(const struct job_record *record, bool runs_once)
{
    return record->doom && (runs_once || record->overuses || record->gang.time.expired);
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
    gang_memory_clear(&record->gang);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        void *slot = (char *)record + fields[i].offset;

        if (fields[i].type == FIELD_TEXT)
            atom_release(*(const char **)slot);
        else if (fields[i].type == FIELD_MEMBERS)
            member_set_clear(slot);
        else if (fields[i].type == FIELD_SIZES)
            role_sizes_clear(slot);
    }
    atoms_release(record->counted.items, record->counted.len);
    VEC_CLEAR(&record->counted);
    past_release(record->past);
    *record = (struct job_record){0};
}
