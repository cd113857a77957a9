/* webhooks.c - whether the API server can call muster's webhook. It is made to try, with a dry run
 * that only the webhook refuses, since a firewall or a wrong certificate shows in no object. */
#include <string.h>

#include "base/text.h"
#include "cmd/doctor/doctor.h"
#include "webhook/rules.h"

static const struct sort {
    const char *path;
    const char *name;
    const char *probe; /* the ConfigMap that the configuration named muster sends to the webhook */
} sorts[] = {
    {"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", "mutating",
     MUTATING_PROBE},
    {"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", "validating",
     VALIDATING_PROBE},
};

/* The port of a ready pod behind the Service. Otherwise reports why there is none, and gives 0. */
static int64_t find_ready_port(struct doctor *doctor, json_object *service)
{
    const char *name = json_text_or_empty(service, "name");
    json_object *slices = doctor_get(doctor,
                                     "/apis/discovery.k8s.io/v1/namespaces/%s/endpointslices"
                                     "?labelSelector=kubernetes.io/service-name%%3D%s",
                                     json_text_or_empty(service, "namespace"), name);
    int64_t port = 0;

    JSON_EACH (slice, json_array(slices, "items")) {
        JSON_EACH (each, json_array(slice.value, "endpoints")) {
            if (json_flag(each.value, "conditions.ready", true))
                port = json_int(json_item(json_array(slice.value, "ports"), 0), "port", 0);
        }
    }
    if (!slices)
        doctor_give_up(doctor);
    else if (port == 0)
        doctor_report(doctor, VERDICT_FAILED, "start muster, or delete the webhook's configuration",
                      "the API server calls the Service %s, which has no ready pod", name);
    json_free(slices);
    return port;
}

static bool mentions_any(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (strstr(text, *words))
            return true;
    }
    return false;
}

/* `error` is the API server's, in the words of Go's HTTP client. */
static void explain_failed_call(struct doctor *doctor, const char *error, const char *target)
{
    static const char *const certificate[] = {"x509:", "tls:", "caBundle", "root certificates",
                                              NULL};
    static const char *const firewall[] = {"deadline exceeded", "timeout:", "i/o timeout",
                                           "Client.Timeout",    "no route", NULL};

    if (mentions_any(error, certificate))
        doctor_report(doctor, VERDICT_FAILED,
                      "supply a certificate for that name with the authority that signed it, or "
                      "leave both to muster",
                      "the API server reaches the webhook but refuses its certificate: %s", error);
    else if (mentions_any(error, firewall))
        doctor_report(doctor, VERDICT_FAILED,
                      "let the control plane reach that port, or set the chart's webhook.port to "
                      "one that it can",
                      "the API server cannot reach %s, as when a firewall is in the way: %s",
                      target, error);
    else
        doctor_report(doctor, VERDICT_FAILED, "see that muster runs, and listens there",
                      "the API server gets no answer from %s: %s", target, error);
}

/* Returns whether the webhook answered. */
static bool call_webhook(struct doctor *doctor, const struct sort *sort, const char *target)
{
    struct buffer path = {0};

    path_add_core(&path, doctor->client.namespace, "configmaps");
    path_add_query(&path, "dryRun", "All");

    json_object *created =
        doctor_post(doctor, path.data,
                    JSON_OF("apiVersion", "v1", "kind", "ConfigMap", "metadata.name", sort->probe));
    const char *error = created ? "" : doctor->client.problem.text;
    const char *failure = strstr(error, "failed calling webhook");
    bool answered = strstr(error, PROBE_ANSWER) != NULL;

    if (answered)
        doctor_report(doctor, VERDICT_OK, NULL, "the API server calls the %s webhook", sort->name);
    else if (failure)
        explain_failed_call(doctor, failure, target);
    else if (created)
        doctor_report(doctor, VERDICT_WARNING,
                      "name muster's namespace with -n, and use the daemon's own version of muster",
                      "not checked: the %s webhook takes no probe from the namespace %s",
                      sort->name, doctor->client.namespace);
    else
        doctor_give_up(doctor);
    json_free(created);
    buffer_clear(&path);
    return answered;
}

/* Returns whether all is well. Every hook of muster's configuration has the same address. */
static bool check_own(struct doctor *doctor, const struct sort *sort, json_object *configuration)
{
    json_object *address =
        json_map(json_item(json_array(configuration, "webhooks"), 0), "clientConfig");
    json_object *service = json_map(address, "service");

    if (!address) {
        doctor_report(doctor, VERDICT_WARNING,
                      "start muster with --webhook-listen, and look in its log",
                      "muster has not filled in its %s webhook configuration", sort->name);
        return false;
    }

    int64_t port = service ? find_ready_port(doctor, service) : 0;

    if (service && port == 0)
        return false;

    char *target = service ? xasprintf("port %d of muster's pods", (int)port)
                           : xstrdup(json_text_or_empty(address, "url"));
    bool answered = call_webhook(doctor, sort, target);

    free(target);
    return answered;
}

/* Another configuration that leads to one of muster's Services is probably left over. */
static void check_other(struct doctor *doctor, json_object *configuration)
{
    JSON_EACH (each, json_array(configuration, "webhooks")) {
        json_object *service = json_map(each.value, "clientConfig.service");

        if (json_text_is(service, "namespace", doctor->client.namespace) &&
            text_starts_with(json_text_or_empty(service, "name"), "muster") &&
            find_ready_port(doctor, service) == 0)
            return;
    }
}

void check_webhooks(struct doctor *doctor)
{
    size_t findings_before = json_len(doctor->findings);
    bool is_sound = true;

    for (size_t i = 0; i < ARRAY_LEN(sorts) && is_sound; i++) {
        json_object *configurations = doctor_list(doctor, sorts[i].path);

        if (!configurations) {
            doctor_give_up(doctor);
            return;
        }
        JSON_EACH (each, configurations) {
            if (json_text_is(each.value, "metadata.name", "muster"))
                is_sound = check_own(doctor, &sorts[i], each.value);
            else
                check_other(doctor, each.value);
        }
        json_free(configurations);
    }
    if (json_len(doctor->findings) == findings_before)
        doctor_report(doctor, VERDICT_OK, NULL,
                      "none is installed, so only Kubeflow jobs and pods that name muster's "
                      "scheduler wait for quota");
}
