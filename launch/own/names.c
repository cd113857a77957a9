#include "launch/own/names.h"

#include <stdio.h>
#include <string.h>

struct member_name job_free_pod_name(const struct job *job, int role, int32_t index, bool of_none)
{
    struct member_name name = job_member_name(&job->spec, role, index);
    size_t len = strlen(name.text);

    for (int number = 1;; number++) {
        const struct job_pod *holder = strmap_get(&job->pods, name.text);

        if (!holder || (!of_none && (!holder->stranded || holder->gone)))
            return name;
        snprintf(name.text + len, sizeof(name.text) - len, RENAMED_MARK "%d", number);
    }
}

static void put_name(const struct job *job, struct strmap *names, const struct job_pod *pod,
                     const char *name)
{
    struct member_name member = job_member_name(&job->spec, pod->role, pod->index);

    free(strmap_remove(names, member.text));
    strmap_put(names, member.text, xstrdup(name));
}

void job_list_pod_names(const struct job *job, struct strmap *names)
{
    JOB_PODS_EACH (pod, job) {
        if (pod->stranded)
            put_name(job, names, pod, job_free_pod_name(job, pod->role, pod->index, false).text);
    }
    JOB_PODS_EACH (pod, job) {
        if (pod->is_renamed && !pod->stranded && !pod->dismissed)
            put_name(job, names, pod, pod->name);
    }
}
