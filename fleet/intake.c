#include "fleet/intake.h"

#include "base/error.h"
#include "base/text.h"
#include "kinds/kubeflow/spec.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/routing.h"

static bool check_name(const char *name, struct error *err)
{
    const struct kind *kind = kind_named(name);

    if (!kind_is_dispatched(kind))
        return error_set(err, "\"%s\" is not a kind that a fleet dispatches", name);
    return kind != &batch_job_kind ||
           error_set(err, "Kubernetes would run each Job on the hub too; give a Job "
                          "`managedBy: " MULTIKUEUE_MANAGER "`");
}

bool kind_list_check(const char *list, struct error *err)
{
    char *names = text_is_empty(list) ? NULL : xstrdup(list);
    bool ok = true;

    for (char *rest = names, *name; ok && (name = strsep(&rest, ","));)
        ok = check_name(name, err);
    free(names);
    return ok;
}

static bool is_listed(const struct kind *kind, const char *list)
{
    char *names = text_is_empty(list) ? NULL : xstrdup(list);
    bool found = false;

    for (char *rest = names, *name; !found && (name = strsep(&rest, ","));)
        found = kind_named(name) == kind;
    free(names);
    return found;
}

bool job_is_for_hub(const struct kind *kind, json_object *job, const char *list)
{
    const char *manager = kind->recipe ? job_other_manager(job) : json_text(job, "spec.managedBy");

    /* Part of another job goes wherever that does. */
    if (!kind->recipe && kind_is_job(kind_of(controller_ref(job))))
        return false;
    if (text_equal(manager, MULTIKUEUE_MANAGER))
        return true;
    if (kind->recipe)
        return !manager;
    /* A CRD may fill in its own controller's name. */
    return is_listed(kind, list) && (!manager || text_starts_with(manager, kind->group));
}
