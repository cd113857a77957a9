/* gated_status.c - the API server checks each change to a batch Job's status as if one controller
 * had run the Job once. A copy may be suspended and resumed, or be followed by another. */
#include "fleet/gated_status.h"

#include "base/text.h"
#include "kinds/table.h"
#include "net/timestamp.h"
#include "workload/object.h"

static void add_condition(json_object *status, const char *type, const char *reason,
                          const char *message, const char *time)
{
    json_push(json_ensure_array(status, "conditions"),
              JSON_OF("type", type, "status", "True", "reason", reason, "message", message,
                      "lastTransitionTime", time));
}

static void drop_condition(json_object *status, const char *type)
{
    json_object *conditions = json_array(status, "conditions");

    for (size_t i = json_len(conditions); i-- > 0;) {
        if (json_text_is(json_item(conditions, i), "type", type))
            json_object_array_del_idx(conditions, i, 1);
    }
}

/* An end needs the condition that announces it, and that can never be taken back. So it is shown
 * only with the end, in case the job runs again elsewhere. */
static void announce_with(json_object *status, const char *announcement, const char *end_type)
{
    json_object *end = status_holding(status, end_type);

    if (end && status_holding(status, announcement))
        return;
    drop_condition(status, announcement);
    if (end)
        add_condition(status, announcement, json_text(end, "reason"), json_text(end, "message"),
                      json_text(end, "lastTransitionTime"));
}

static void keep_count(json_object *status, json_object *stored, const char *key)
{
    if (json_int(stored, key, 0) > json_int(status, key, 0))
        json_set_int(status, key, json_int(stored, key, 0));
}

static void close_batch_status(json_object *status, int64_t now)
{
    json_remove(status, "active");
    json_remove(status, "ready");
    json_remove(status, "terminating");
    if (!json_text(status, "startTime"))
        json_set_text(status, "startTime", timestamp_format(now).text);

    int64_t started = timestamp_parse(json_text(status, "startTime"), 0);

    /* Members' clocks differ. */
    if (timestamp_parse(json_text(status, "completionTime"), started) < started)
        json_set_text(status, "completionTime", timestamp_format(started).text);
}

static void fit_batch_status(json_object *status, json_object *stored, int64_t now)
{
    json_remove(status, "uncountedTerminatedPods");
    keep_count(status, stored, "succeeded");
    keep_count(status, stored, "failed");
    if (json_text(stored, "startTime"))
        json_set_text(status, "startTime", json_text(stored, "startTime"));
    announce_with(status, "SuccessCriteriaMet", "Complete");
    announce_with(status, "FailureTarget", "Failed");
    if (status_holding(status, "Complete") || status_holding(status, "Failed"))
        close_batch_status(status, now);
}

json_object *gated_status_follow(const struct kind *kind, json_object *stored, json_object *of_copy,
                                 int64_t now)
{
    if (kind != &batch_job_kind)
        return json_hold(of_copy);

    json_object *status = of_copy ? json_copy(of_copy) : json_object_new_object();

    fit_batch_status(status, stored, now);
    return status;
}

json_object *gated_status_fail(const struct kind *kind, json_object *stored, const char *reason,
                               const char *message, int64_t now)
{
    json_object *status = stored ? json_copy(stored) : json_object_new_object();

    if (kind->fail) {
        kind->fail(status, message, timestamp_format(now).text);
        return status;
    }
    drop_condition(status, "Failed");
    add_condition(status, "Failed", reason, message, timestamp_format(now).text);
    if (kind == &batch_job_kind)
        fit_batch_status(status, stored, now);
    return status;
}
