/* A job of any kind. One that muster can run must yield its pods and other objects. */
#include "kinds/kubeflow/build.h"
#include "kinds/table.h"
#include "tests/fuzz/fuzz.h"
#include "workload/outline.h"
#include "workload/record.h"
#include "workload/request.h"

static void build_objects(const struct job_spec *job)
{
    struct job_build build = job_build_open(job, &default_build_options);

    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (job->roles[role].count == 0)
            continue;
        json_free(job_build_probe(&build, role));
        json_free(job_build_pod(&build, role, job->roles[role].count - 1));
        json_free(job_build_service(&build, role, 0));
    }
    json_free(job_build_extras(&build));
    job_build_close(&build);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_object *object = json_parse((const char *)data, size, NULL);
    const struct kind *kind = kind_of(object);
    struct job_request request = {0};
    struct job_record state = {0};
    struct job_spec job = {0};
    struct outline outline = {0};
    struct error err = {0};

    if (kind_is_job(kind))
        accepted(outline_read(&outline, kind, object, &err), &err);
    if (kind && kind->recipe && accepted(job_read(&job, &request, kind, object, &err), &err)) {
        assert(job_member_count(&job) <= JOB_MAX_MEMBERS);
        accepted(job_record_read(&state, object, &err), &err);
        build_objects(&job);
    }
    outline_clear(&outline);
    job_record_clear(&state);
    job_request_clear(&request);
    job_spec_clear(&job);
    json_free(object);
    return 0;
}
