#include "workload/past_record.h"

#include <string.h>

#include "base/atom.h"
#include "queue/config.h"
#include "sched/specs.h"
#include "workload/record_number.h"

#define RESOURCES_MAX 64
#define NAME_BYTES_MAX 320

/* A job's annotations share 256 KiB, and a record that does not fit would fail every write. */
#define MESSAGES_BYTES_MAX ((size_t)8 * 1024)

/* The items of a milestone, of which the last two may be left out. */
enum {
    TIME,
    EVENT,
    REASON,
    MESSAGE
};

/* The items of a role. */
enum {
    COUNT,
    REQUIRED,
    REQUEST
};

static const char *text_at(json_object *list, size_t index)
{
    return json_text(json_item(list, index), "");
}

static void read_resources(struct resources *set, json_object *map)
{
    JSON_EACH_KEY (each, json_len(map) <= RESOURCES_MAX ? map : NULL) {
        int64_t amount = sane(each.value, 0, AMOUNT_MAX);

        if (amount && strlen(each.key) <= NAME_BYTES_MAX)
            resources_set(set, resource_id(each.key), amount);
    }
}

static void read_run(struct past_run *run, json_object *source)
{
    json_object *roles = json_map(source, "roles");
    const char *queue = json_text(source, "queue");
    int64_t members_left = GANG_MEMBERS_MAX;

    if (!queue || !queue_path_check(queue, NULL))
        return;
    run->queue = atom_get(queue);
    run->queued_at = sane(json_key(source, "queuedAt"), 0, MILLISECONDS_MAX);
    run->admitted_at = sane(json_key(source, "admittedAt"), 0, MILLISECONDS_MAX);
    run->priority = (int32_t)sane(json_key(source, "priority"), INT32_MIN, INT32_MAX);
    run->attempt = (uint32_t)sane(json_key(source, "attempt"), 0, INT32_MAX);
    read_resources(&run->request, json_map(source, "request"));
    read_resources(&run->most_used, json_map(source, "held"));
    if (!json_map(source, "held"))
        resources_copy(&run->most_used, &run->request);
    JSON_EACH_KEY (each, json_len(roles) <= PAST_ROLES_MAX ? roles : NULL) {
        struct past_role *role = past_role_named(run, each.key);

        role->count = (uint32_t)sane(json_item(each.value, COUNT), 0, members_left);
        members_left -= role->count;
        role->required = (uint32_t)sane(json_item(each.value, REQUIRED), 0, role->count);
        read_resources(&role->request, json_map(json_item(each.value, REQUEST), ""));
    }
}

static void read_failure(struct member_failure *failure, json_object *source)
{
    if (!json_text(source, "pod"))
        return;
    *failure = (struct member_failure){
        .pod = atom_get(json_text(source, "pod")),
        .role = atom_get(json_text_or_empty(source, "role")),
        .index = json_at(source, "index") ? sane(json_key(source, "index"), 0, INT32_MAX) : -1,
        .node = atom_get(json_text(source, "node")),
        .container = atom_get(json_text(source, "container")),
        .reason = atom_get(json_text(source, "reason")),
        .message = atom_get(json_text_or_empty(source, "message")),
        .time = sane(json_key(source, "time"), 0, MILLISECONDS_MAX),
        .exit_code = (int32_t)sane(json_key(source, "exitCode"), INT32_MIN, INT32_MAX),
        .was_restarted = json_flag(source, "restarted", false),
    };
}

void past_read(struct past *past, json_object *record)
{
    JSON_EACH (each, json_array(record, "timeline")) {
        struct milestone milestone = {sane(json_item(each.value, TIME), 0, MILLISECONDS_MAX),
                                      text_at(each.value, EVENT), text_at(each.value, REASON),
                                      text_at(each.value, MESSAGE)};

        if (milestone.time && milestone.event && strlen(milestone.event) <= NAME_BYTES_MAX)
            past_note(past, milestone);
    }
    read_run(&past->run, json_map(record, "run"));
    read_failure(&past->failure, json_map(record, "failure"));
}

static json_object *resources_json(const struct resources *set)
{
    json_object *out = json_object_new_object();

    VEC_EACH (each, set) {
        if (each->amount)
            json_set_key(out, resource_name(each->id), json_object_new_int64(each->amount));
    }
    return out;
}

static json_object *milestone_json(const struct milestone *milestone)
{
    json_object *out = json_object_new_array();

    json_push(out, json_object_new_int64(milestone->time));
    json_push_text(out, milestone->event);
    if (milestone->reason || milestone->message)
        json_push(out, milestone->reason ? json_object_new_string(milestone->reason) : NULL);
    if (milestone->message)
        json_push_text(out, milestone->message);
    return out;
}

static json_object *run_json(const struct past_run *run)
{
    json_object *out = JSON_OF("queue", run->queue);

    set_number(out, "queuedAt", run->queued_at);
    set_number(out, "admittedAt", run->admitted_at);
    set_number(out, "priority", run->priority);
    set_number(out, "attempt", run->attempt);
    json_set(out, "request", resources_json(&run->request));
    if (!resources_equal(&run->most_used, &run->request))
        json_set(out, "held", resources_json(&run->most_used));
    VEC_EACH (role, &run->roles) {
        json_object *items = json_object_new_array();

        json_push(items, json_object_new_int64(role->count));
        json_push(items, json_object_new_int64(role->required));
        json_push(items, resources_json(&role->request));
        json_set_key(json_ensure_map(out, "roles"), role->name, items);
    }
    return out;
}

json_object *failure_json(const struct member_failure *failure)
{
    json_object *out =
        JSON_OF("pod", failure->pod, "role", failure->role, "node", failure->node, "container",
                failure->container, "reason", failure->reason, "message", failure->message);

    if (failure->index >= 0)
        json_set_int(out, "index", failure->index);
    set_number(out, "time", failure->time);
    set_number(out, "exitCode", failure->exit_code);
    if (failure->was_restarted)
        json_set_flag(out, "restarted", true);
    return out;
}

/* The oldest milestones go without their messages, if there are too many. */
static void write_timeline(const struct past *past, json_object *record)
{
    size_t bytes = 0;

    VEC_EACH (milestone, &past->timeline)
        bytes += milestone->message ? strlen(milestone->message) : 0;
    VEC_EACH (milestone, &past->timeline) {
        struct milestone kept = *milestone;

        if (kept.message && bytes > MESSAGES_BYTES_MAX) {
            bytes -= strlen(kept.message);
            kept.message = NULL;
        }
        json_push(json_ensure_array(record, "timeline"), milestone_json(&kept));
    }
}

void past_write(const struct past *past, json_object *record)
{
    write_timeline(past, record);
    if (past->run.queue)
        json_set(record, "run", run_json(&past->run));
    if (past->failure.pod)
        json_set(record, "failure", failure_json(&past->failure));
}
