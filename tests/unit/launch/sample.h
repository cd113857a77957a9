/* sample.h - jobs from short descriptions. JSON here is written with ' for ". */
#ifndef MUSTER_TESTS_UNIT_LAUNCH_SAMPLE_H
#define MUSTER_TESTS_UNIT_LAUNCH_SAMPLE_H

#include "base/error.h"
#include "kinds/kubeflow/build.h"
#include "kinds/mpi_common.h"
#include "kinds/table.h"
#include "tests/unit/check.h"

/* The caller frees the result. */
json_object *sample_json(const char *format, ...) PRINTF_LIKE(1, 2);

/* Copies `patch` over `target`, map by map. */
void sample_merge(json_object *target, json_object *patch);

/* The job "j" in the namespace "ns". `roles` is such as "PS=1 Worker=2". `patch`, unless NULL, is
 * merged over the whole object; in it the key "roles" stands for spec's map of roles. */
json_object *sample_object(const struct kind *kind, const char *roles, const char *patch);

/* It must not move. */
struct sample {
    json_object *object;
    struct job_spec job;
    struct job_request request;
    struct job_build build;
};

/* Fails the test unless the job is valid. */
void sample_open(struct sample *sample, const struct kind *kind, const char *roles,
                 const char *patch);
void sample_close(struct sample *sample);

/* Compares with JSON written with ' for ". */
#define assert_json(value, expected) sample_check_json(value, expected, __FILE__, __LINE__)
void sample_check_json(json_object *value, const char *expected, const char *file, int line);

#endif
