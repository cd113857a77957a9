#include "kinds/kubeflow/recipe.h"

#include <strings.h>

#include "kinds/kubeflow/build.h"
#include "kinds/kubeflow/spec.h"
#include "workload/outline.h"

bool kubeflow_read(const struct kind *kind, json_object *job, struct outline *outline,
                   struct error *err)
{
    struct job_spec spec;
    bool ok = job_read(&spec, &outline->request, kind, job, err) &&
              job_build_check(&spec, &default_build_options, err);

    outline_find_end(outline, job, "Succeeded", "Failed");
    for (int id = 0; ok && id < JOB_MAX_ROLES; id++) {
        const struct job_role *role = &spec.roles[id];

        if (role->count > 0)
            VEC_PUSH(&outline->sets,
                     (struct pod_set){.name = kind->recipe->roles[id].lower,
                                      .template = job_template(kind, json_map(job, "spec"), id),
                                      .width = role->count,
                                      .completions = role->count,
                                      .minimum = role->minimum,
                                      .stage = role->starts_last});
    }
    job_spec_clear(&spec);
    return ok;
}

size_t recipe_role_count(const struct recipe *recipe)
{
    size_t count = 0;

    while (count < JOB_MAX_ROLES && recipe->roles[count].name)
        count++;
    return count;
}

int recipe_role(const struct recipe *recipe, const char *name)
{
    for (int role = 0; name && role < JOB_MAX_ROLES && recipe->roles[role].name; role++) {
        if (strcasecmp(name, recipe->roles[role].name) == 0)
            return role;
    }
    return -1;
}
