#include "api/health.h"

#include "api/state.h"
#include "kube/mirror/mirror.h"
#include "usage/store.h"

void health_take(const struct api *api, struct health_check checks[HEALTH_CHECKS])
{
    checks[0] = (struct health_check){"Queue file", "The latest queue file is in force",
                                      api->options.queue_file->problem};
    checks[1] = (struct health_check){"API server", "The Kubernetes API server answers",
                                      kube_client_problem(api->client)};
    checks[2] = (struct health_check){"Watches", "Nodes, pods and quotas are being watched",
                                      api->link.mirror ? mirror_problem(api->link.mirror) : NULL};
    checks[3] = (struct health_check){"Usage", "Past use is being stored",
                                      api->usage ? usage_store_status(api->usage)->problem : NULL};
}
