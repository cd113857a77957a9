#include "fleet/manifest.h"

#include "base/text.h"
#include "fleet/gated_job.h"
#include "fleet/names.h"
#include "kinds/kubeflow/spec.h"
#include "workload/job_mark.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/request.h"
#include "workload/routing.h"
#include "workload/stamp.h"

bool annotation_is_members(const char *key)
{
    return text_equal(key, RECORD_KEY) || text_equal(key, STAMP_USER_KEY) ||
           text_equal(key, STAMP_GROUPS_KEY) || text_equal(key, HANDSHAKE_KEY) ||
           text_equal(key, JOB_MARK_KEY);
}

static bool stays_on_hub(const char *key)
{
    static const char *const keys[] = {
        PLACEMENT_KEY,
        DISPATCH_KEY,
        ORIGIN_KEY,
        HELD_KEY,
        RAISED_KEY,
        SET_ASIDE_KEY,
        AFTER_KEY,
        "kubectl.kubernetes.io/last-applied-configuration",
        /* Argo CD on a member would take the copy for its own, and prune it. */
        "argocd.argoproj.io/tracking-id",
    };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (text_equal(key, keys[i]))
            return true;
    }
    return annotation_is_members(key);
}

static void copy_entries(json_object *to, json_object *from, const char *path)
{
    JSON_EACH_KEY (each, json_map(from, path)) {
        if (!stays_on_hub(each.key))
            json_set_key(json_ensure_map(to, path), each.key, json_hold(each.value));
    }
}

json_object *manifest_of_job(const struct kind *kind, json_object *job)
{
    json_object *manifest = JSON_OF("apiVersion", kind->versions[0], "kind", kind->name,
                                    "metadata.namespace", json_text(job, "metadata.namespace"));

    copy_entries(manifest, job, "metadata.labels");
    copy_entries(manifest, job, "metadata.annotations");
    json_set(manifest, "spec", json_copy(json_at(job, "spec")));
    if (!kind->recipe) {
        gated_job_detach(kind, manifest);
    } else if (job_other_manager(job)) {
        json_remove(manifest, "spec.runPolicy.managedBy");
        json_remove(manifest, "spec.managedBy");
    }
    return manifest;
}
