#include "fleet/gated_job.h"

#include "base/atom.h"
#include "base/error.h"
#include "fleet/objects.h"
#include "kinds/batch_job.h"
#include "kinds/table.h"
#include "kube/watch/informer.h"
#include "workload/routing.h"

static void read_names(struct job_spec *spec, const struct kind *kind, json_object *job)
{
    struct object_ref ref = object_ref_of(job);

    *spec = (struct job_spec){
        .kind = kind,
        .api_version = atom_get(kind_version_of(kind, job)),
        .namespace = atom_get(ref.namespace),
        .name = atom_get(ref.name),
        .uid = atom_get(ref.uid),
        .policy.suspend = json_flag(job, kind->suspend_path, false),
        .policy.ttl_seconds = JOB_UNSET,
    };
    if (kind->ttl_path && json_int(job, kind->ttl_path, -1) >= 0)
        spec->policy.ttl_seconds = MIN(json_int(job, kind->ttl_path, 0), INT32_MAX);
}

bool gated_job_read(struct job_spec *spec, struct job_request *request, int32_t *replicas,
                    const struct kind *kind, json_object *job, json_object *manifest,
                    struct error *err)
{
    struct outline outline;
    bool valid = outline_read(&outline, kind, manifest, err);

    read_names(spec, kind, job);
    *replicas = 0;
    VEC_EACH (set, &outline.sets)
        *replicas += (int32_t)set->width;
    *request = outline.request;
    outline.request = (struct job_request){0};
    outline_clear(&outline);
    if (valid && kind->is_queueable && !kind->is_queueable(manifest))
        return error_set(err, "this %s cannot wait as a whole, so no member can be chosen for it",
                         kind->name);
    if (valid && !job_is_gated_launch(NULL, kind, manifest))
        return error_set(err,
                         "a member queues a %s only if it has the label " QUEUE_LABEL " or Kueue's",
                         kind->name);
    return valid;
}

/* The API server gives a batch Job a selector and labels that name its UID. */
void gated_job_detach(const struct kind *kind, json_object *manifest)
{
    static const char *const generated[] = {"job-name", "controller-uid",
                                            "batch.kubernetes.io/job-name",
                                            "batch.kubernetes.io/controller-uid"};
    json_object *labels = json_map(manifest, "spec.template.metadata.labels");

    json_remove(manifest, "spec.managedBy");
    if (kind != &batch_job_kind || json_flag(manifest, "spec.manualSelector", false))
        return;
    json_remove(manifest, "spec.selector");
    for (size_t i = 0; labels && i < ARRAY_LEN(generated); i++)
        json_object_object_del(labels, generated[i]);
}

void gated_job_carry_over(const struct kind *kind, json_object *manifest, json_object *copy)
{
    if (kind == &batch_job_kind)
        batch_job_carry_over(json_map(manifest, "spec"), json_map(copy, "spec"));
    /* Only the member's muster may start a copy, also one that has been paused. */
    if (json_flag(copy, kind->suspend_path, false) &&
        !json_flag(manifest, kind->suspend_path, false)) {
        json_set_flag(manifest, kind->suspend_path, true);
        patch_annotate(manifest, HELD_KEY, "true");
    }
}
