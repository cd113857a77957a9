/* autoscaler.c - says how gangs ask for nodes. The daemon knows the way in use. The cluster is read
 * too, to say why none is, and for when the daemon cannot be asked. */
#include "base/text.h"
#include "capacity/presence.h"
#include "cmd/doctor/doctor.h"
#include "net/loop.h"

#define NAME_THE_WAY "if one runs, set --autoscaler to placeholders or provisioning-request"

struct evidence {
    struct autoscalers found;
    bool has_status; /* some ConfigMap has the name, whether or not it counts */
    bool serves_requests;
};

/* False if the cluster does not say. A path that is not served leaves `reply` NULL. */
static bool get_if_served(struct doctor *doctor, const char *path, json_object **reply)
{
    *reply = doctor_get(doctor, "%s", path);
    return *reply || doctor->client.exit_status == EXIT_NOT_FOUND;
}

static bool gather(struct doctor *doctor, struct evidence *evidence)
{
    json_object *statuses = NULL;
    json_object *pools = NULL;
    json_object *group = NULL;
    bool ok = get_if_served(doctor, AUTOSCALER_STATUS_PATH, &statuses) &&
              get_if_served(doctor, NODE_POOLS_PATH, &pools) &&
              get_if_served(doctor, "/apis/autoscaling.x-k8s.io/v1", &group);

    *evidence = (struct evidence){
        .found = {shows_cluster_autoscaler(statuses, loop_now(doctor->client.loop)),
                  json_len(json_array(pools, "items")) > 0},
        .has_status = json_len(json_array(statuses, "items")) > 0,
        .serves_requests =
            json_find(json_array(group, "resources"), "name", "provisioningrequests") != NULL,
    };
    json_free(statuses);
    json_free(pools);
    json_free(group);
    return ok;
}

/* NULL if there is none. */
static const char *name_of(struct autoscalers found)
{
    if (found.cluster_autoscaler)
        return found.karpenter ? "the Cluster Autoscaler and Karpenter" : "the Cluster Autoscaler";
    return found.karpenter ? "Karpenter" : NULL;
}

static void report_none(struct doctor *doctor, const struct evidence *evidence)
{
    if (evidence->has_status)
        doctor_report(doctor, VERDICT_WARNING, NAME_THE_WAY,
                      "no node autoscaler is found: the ConfigMap cluster-autoscaler-status is "
                      "over a day old, or in a namespace where muster does not trust it");
    else
        doctor_report(doctor, VERDICT_OK, NULL,
                      "no node autoscaler is found: there is no ConfigMap "
                      "cluster-autoscaler-status, and no NodePool of Karpenter's");
}

static void report_way(struct doctor *doctor, json_object *status, const struct evidence *evidence)
{
    const char *class = json_text(status, "provisioningClass");
    const char *name = name_of(evidence->found);

    if (class && !evidence->serves_requests)
        doctor_report(doctor, VERDICT_FAILED,
                      "install the Cluster Autoscaler's CRD, or set --autoscaler to auto",
                      "gangs ask for nodes through ProvisioningRequests, which are not served");
    else if (json_flag(status, "requestsIgnored", false))
        doctor_report(doctor, VERDICT_WARNING,
                      "give the Cluster Autoscaler --enable-provisioning-requests, or set "
                      "--autoscaler to placeholders",
                      "gangs ask for nodes through placeholder pods for now, since a "
                      "ProvisioningRequest was not accepted");
    else
        doctor_report(doctor, VERDICT_OK, NULL, "gangs ask %s for nodes through %s%s",
                      name ? name : "an autoscaler that muster cannot see",
                      class ? "ProvisioningRequests of the class " : "placeholder pods",
                      class ? class : "");
}

/* `status` is the daemon's, or NULL. */
static void report(struct doctor *doctor, json_object *status, const struct evidence *evidence)
{
    const char *name = name_of(evidence->found);

    if (json_text_is(status, "mode", "off"))
        doctor_report(doctor, VERDICT_OK, NULL, "no gang asks for nodes: --autoscaler is off");
    else if (status && !json_text_is(status, "way", "off"))
        report_way(doctor, status, evidence);
    else if (!name)
        report_none(doctor, evidence);
    else if (status)
        doctor_report(doctor, VERDICT_WARNING, "give it a minute, and see to its rights",
                      "muster has not found %s, so no gang asks for nodes", name);
    else
        doctor_report(doctor, VERDICT_OK, NULL,
                      "muster does not say which way is in use; by default gangs would ask %s for "
                      "nodes through %s",
                      name,
                      evidence->found.cluster_autoscaler && evidence->serves_requests
                          ? "ProvisioningRequests"
                          : "placeholder pods");
}

void check_autoscaler(struct doctor *doctor)
{
    const struct client_request request = {PEER_DAEMON, "/api/v1/overview", .optional = true};
    struct evidence evidence;

    if (!gather(doctor, &evidence)) {
        doctor_give_up(doctor);
        return;
    }

    json_object *overview = client_send(&doctor->client, &request);

    report(doctor, json_map(overview, "autoscaler"), &evidence);
    json_free(overview);
}
