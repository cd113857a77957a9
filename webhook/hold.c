#include "webhook/hold.h"

#include "kinds/batch_job.h"
#include "kinds/table.h"
#include "workload/job_mark.h"
#include "workload/reapply.h"
#include "workload/record.h"

static void gate_templates(const struct routing *routing, const struct outline *outline,
                           const char *mark)
{
    VEC_EACH (set, &outline->sets) {
        json_object *template = pod_set_stored(set);

        if (!template)
            continue;

        routing_take(routing, template);
        stamp_remove(template);
        job_mark_set(template, mark);
        if (set->batch_spec && !outline->request.runs_once)
            batch_job_ignore_disruptions(set->batch_spec);
    }
}

static void suspend(const struct kind *kind, json_object *job, bool has_kueue_label)
{
    bool is_suspended = json_flag(job, kind->suspend_path, false);

    if (is_suspended && has_kueue_label)
        json_set_text(job, "metadata.annotations." HANDSHAKE_KEY, "true");
    if (!is_suspended || has_kueue_label) {
        json_set_flag(job, kind->suspend_path, true);
        json_set_text(job, "metadata.annotations." HELD_KEY, "true");
    }
    kind_follow_suspension(kind, job, true, job);
}

bool hold_job(const struct routing *routing, const struct kind *kind, json_object *job,
              struct error *err)
{
    struct outline outline;

    if (kind_has_marks(kind))
        job_mark_new(kind, job);
    else
        job_mark_set(job, NULL);
    if (kind->prepare)
        kind->prepare(job, NULL);

    bool valid = outline_read(&outline, kind, job, err);

    gate_templates(routing, &outline, job_mark_of(job));
    if (valid && !outline.owner_suspends)
        suspend(kind, job, outline.request.has_kueue_label);
    outline_clear(&outline);
    return valid;
}

/* KubeRay makes its clean-up Job from the head's template, when the job is gone. */
static void release_template(json_object *template)
{
    if (!job_mark_of(template))
        return;

    json_object *gates = json_object_new_array();

    JSON_EACH (each, json_array(template, "spec.schedulingGates")) {
        if (!json_text_is(each.value, "name", ADMISSION_GATE))
            json_push(gates, json_hold(each.value));
    }
    json_set(template, "spec.schedulingGates", gates);
    json_remove(template, "spec.schedulerName");
    job_mark_set(template, NULL);
}

bool hold_part(const struct routing *routing, const struct kind *kind, json_object *job,
               struct error *err)
{
    if (kind == &batch_job_kind && kind_of(controller_ref(job)) == &ray_cluster_kind)
        release_template(json_map(job, "spec.template"));
    if ((kind != &jobset_kind && kind != &ray_cluster_kind) || !job_is_part(job)) {
        job_mark_set(job, NULL);
        return true;
    }

    struct outline outline;
    bool valid = outline_read(&outline, kind, job, err);

    gate_templates(routing, &outline, job_mark_of(job));
    outline_clear(&outline);
    json_remove(job, "metadata.annotations." RECORD_KEY);
    json_remove(job, "metadata.annotations." HANDSHAKE_KEY);
    return valid;
}
