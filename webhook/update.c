#include "webhook/update.h"

#include "base/text.h"
#include "kinds/batch_job.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/job_mark.h"
#include "workload/outline.h"
#include "workload/reapply.h"
#include "workload/record.h"

static const char *const own_annotations[] = {STAMP_USER_KEY, STAMP_GROUPS_KEY, RECORD_KEY,
                                              HELD_KEY, HANDSHAKE_KEY};

/* Whoever removes only some of them means to. */
static bool is_replacement(json_object *job, json_object *old)
{
    for (size_t i = 0; i < ARRAY_LEN(own_annotations); i++) {
        if (annotation_of(job, own_annotations[i]))
            return false;
    }
    return annotation_of(old, STAMP_USER_KEY) || annotation_of(old, RECORD_KEY);
}

static void restore_annotations(json_object *job, json_object *old)
{
    for (size_t i = 0; i < ARRAY_LEN(own_annotations); i++) {
        const char *value =
            json_key_text(json_map(old, "metadata.annotations"), own_annotations[i]);

        if (value)
            json_set_key_text(json_ensure_map(job, "metadata.annotations"), own_annotations[i],
                              value);
    }
}

static void restore_templates(const struct review_policy *policy, const struct kind *kind,
                              json_object *job, json_object *old)
{
    struct outline outline;
    struct outline before;

    outline_read(&outline, kind, job, NULL);
    outline_read(&before, kind, old, NULL);
    VEC_EACH (set, &outline.sets) {
        VEC_EACH (earlier, &before.sets) {
            if (!pod_set_stored(set) || !text_equal(set->name, earlier->name) ||
                !pod_is_gated(earlier->template))
                continue;
            routing_take(&policy->routing, pod_set_stored(set));
            if (set->batch_spec)
                batch_job_carry_over(set->batch_spec, earlier->batch_spec);
        }
    }
    outline_clear(&outline);
    outline_clear(&before);
}

/* Any template of such a job may be new. */
static void restore_marks(const struct review_policy *policy, const struct kind *kind,
                          json_object *job, json_object *old)
{
    struct outline outline;

    job_mark_set(job, job_mark_of(old));
    if (kind->prepare)
        kind->prepare(job, old);
    outline_read(&outline, kind, job, NULL);
    VEC_EACH (set, &outline.sets) {
        if (!pod_set_stored(set))
            continue;
        routing_take(&policy->routing, pod_set_stored(set));
        job_mark_set(pod_set_stored(set), job_mark_of(old));
    }
    outline_clear(&outline);
}

/* A manifest neither starts a job that waits for admission, nor stops one that was created
 * suspended. */
static void restore_suspension(const struct kind *kind, json_object *job, json_object *old,
                               bool is_replaced)
{
    bool was_suspended = json_flag(old, kind->suspend_path, false);
    bool stays = was_suspended ? annotation_of(job, HELD_KEY) != NULL
                               : annotation_of(old, HANDSHAKE_KEY) && !annotation_of(job, HELD_KEY);

    if (stays && json_flag(job, kind->suspend_path, false) != was_suspended &&
        (is_replaced || field_is_from_manifest(job, kind->suspend_path)))
        json_set_flag(job, kind->suspend_path, was_suspended);
}

void mutate_job_update(const struct review_policy *policy, const struct kind *kind,
                       json_object *job, json_object *old)
{
    bool is_replaced = is_replacement(job, old);
    bool is_marked = job_is_marked(kind, old);

    if (is_replaced)
        restore_annotations(job, old);
    if (is_marked || (job_mark_of(old) && job_is_part(old)))
        restore_marks(policy, kind, job, old);
    restore_templates(policy, kind, job, old);
    restore_suspension(kind, job, old, is_replaced);
    if (is_marked)
        kind_follow_suspension(kind, job, json_flag(job, kind->suspend_path, false), job);
}
