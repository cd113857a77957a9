#include "api/routes.h"
#include "api/v1/namespaces.h"
#include "api/v1/v1.h"

const struct route v1_routes[] = {
    {"GET", "/api/v1/openapi.json", get_openapi, ACCESS_SESSION, true},
    {"GET", "/api/v1/session", get_session, ACCESS_SESSION, true},
    {"GET", "/api/v1/overview", get_overview, ACCESS_READ, false},
    {"GET", "/api/v1/history", get_history, ACCESS_READ, false},
    {"GET", "/api/v1/queues", list_queues, ACCESS_READ, false},
    {"GET", "/api/v1/queues/{+}", get_queue, ACCESS_READ, false},
    {"GET", "/api/v1/usage", get_usage, ACCESS_READ_NAMESPACE, false},
    {"GET", "/api/v1/namespaces", list_namespaces, ACCESS_SESSION, false},
    {"GET", "/api/v1/jobs", list_jobs, ACCESS_READ_NAMESPACE, false},
    {"GET", "/api/v1/jobs/{}/{}/{}", get_job, ACCESS_READ_NAMESPACE, false},
    {"DELETE", "/api/v1/jobs/{}/{}/{}", delete_job, ACCESS_USER, false},
    {"GET", "/api/v1/jobs/{}/{}/{}/members", list_members, ACCESS_READ_NAMESPACE, false},
    {"POST", "/api/v1/jobs/{}/{}/{}/suspend", suspend_job, ACCESS_USER, false},
    {"POST", "/api/v1/jobs/{}/{}/{}/resume", resume_job, ACCESS_USER, false},
    {"GET", "/api/v1/pods/{}/{}", get_pod, ACCESS_USER, true},
    {"GET", "/api/v1/pods/{}/{}/log", get_pod_log, ACCESS_USER, true},
    {"POST", "/api/v1/what-if", post_what_if, ACCESS_USER, false},
    {"GET", "/api/v1/nodes", list_nodes, ACCESS_READ, false},
    {"GET", "/api/v1/nodes/{}", get_node, ACCESS_READ, false},
    {"GET", "/api/v1/windows", list_windows, ACCESS_READ, false},
    {"GET", "/api/v1/scale-ups", list_scale_ups, ACCESS_READ, false},
    {"GET", "/api/v1/interruptions", list_interruptions, ACCESS_READ, false},
    {"GET", "/api/v1/queue-file", get_queue_file, ACCESS_READ, true},
    {"PUT", "/api/v1/queue-file", put_queue_file, ACCESS_USER, false},
    {"POST", "/api/v1/queue-file/validate", validate_queue_file, ACCESS_READ, true},
    {"POST", "/api/v1/queue-file/preview", preview_queue_file, ACCESS_READ, false},
    {0},
};
