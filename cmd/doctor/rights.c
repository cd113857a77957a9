/* rights.c - asks the API server about each right that deploy/rbac.yaml gives muster. */
#include <string.h>

#include "base/text.h"
#include "cmd/doctor/doctor.h"
#include "config/yaml.h"

/* The build writes the file's bytes. */
static const unsigned char rbac_file[] = {
#include "rbac_bytes.inc"
};

struct review {
    struct doctor *doctor;
    const char *namespace; /* of the role; NULL for the whole cluster */
    size_t asked;
    size_t lacking;
    bool gave_up;
};

static json_object *question(const struct doctor *doctor, json_object *attributes)
{
    const char *namespace = doctor->client.namespace;
    json_object *body =
        JSON_OF("apiVersion", "authorization.k8s.io/v1", "kind", "SubjectAccessReview");
    json_object *groups = json_ensure_array(body, "spec.groups");
    char *own_group = xasprintf("system:serviceaccounts:%s", namespace);

    json_set_textf(body, "spec.user", "system:serviceaccount:%s:%s", namespace, doctor->account);
    json_push_text(groups, "system:authenticated");
    json_push_text(groups, "system:serviceaccounts");
    json_push_text(groups, own_group);
    json_set(body, "spec.resourceAttributes", attributes);
    free(own_group);
    return body;
}

static const char *first_of(const struct yaml *rule, const char *key)
{
    const struct yaml *first = yaml_at(yaml_get(rule, key), 0);

    return first ? first->text : NULL;
}

static bool is_allowed(struct review *review, const struct yaml *rule, const char *resource,
                       const char *name, const char *verb)
{
    const char *slash = strchr(resource, '/');
    char *whole = xstrndup(resource, strcspn(resource, "/"));
    json_object *attributes = JSON_OF("verb", verb, "group", first_of(rule, "apiGroups"),
                                      "resource", whole, "subresource", slash ? slash + 1 : NULL,
                                      "name", name, "namespace", review->namespace);
    json_object *reply =
        doctor_post(review->doctor, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                    question(review->doctor, attributes));
    bool allowed = json_flag(reply, "status.allowed", false);

    review->asked++;
    review->gave_up = !reply;
    json_free(reply);
    free(whole);
    return allowed;
}

static void review_resource(struct review *review, const struct yaml *rule, const char *resource,
                            const char *name)
{
    const struct yaml *verbs = yaml_get(rule, "verbs");
    struct buffer lacking = {0};

    for (size_t i = 0; i < yaml_len(verbs) && !review->gave_up; i++) {
        if (!is_allowed(review, rule, resource, name, yaml_at(verbs, i)->text))
            buffer_printf(&lacking, "%s%s", lacking.len ? ", " : "", yaml_at(verbs, i)->text);
    }
    if (lacking.len && !review->gave_up) {
        const char *remedy = "upgrade the chart, or apply deploy/rbac.yaml";

        doctor_report(review->doctor, VERDICT_FAILED, review->lacking++ ? NULL : remedy,
                      "the account %s may not %s %s%s%s%s", review->doctor->account, lacking.data,
                      resource, name ? " " : "", name ? name : "",
                      review->namespace ? " in its namespace" : "");
    }
    buffer_clear(&lacking);
}

static void review_rule(struct review *review, const struct yaml *rule)
{
    const struct yaml *resources = yaml_get(rule, "resources");
    const struct yaml *names = yaml_get(rule, "resourceNames");

    for (size_t i = 0; i < yaml_len(resources); i++) {
        for (size_t j = 0; j < MAX(yaml_len(names), 1); j++)
            review_resource(review, rule, yaml_at(resources, i)->text,
                            names ? yaml_at(names, j)->text : NULL);
    }
}

static void review_role(struct review *review, const struct yaml *role)
{
    const struct yaml *rules = yaml_get(role, "rules");
    bool namespaced = text_equal(yaml_get_text(role, "kind"), "Role");

    review->namespace = namespaced ? review->doctor->client.namespace : NULL;
    for (size_t i = 0; i < yaml_len(rules); i++)
        review_rule(review, yaml_at(rules, i));
}

void check_rights(struct doctor *doctor)
{
    struct yaml_file *file = yaml_parse((const char *)rbac_file, sizeof(rbac_file), NULL);
    struct review review = {.doctor = doctor};

    VEC_EACH (document, &file->documents) {
        if (text_equal(yaml_get_text(yaml_get(*document, "metadata"), "name"), "muster"))
            review_role(&review, *document);
    }
    if (review.gave_up)
        doctor_give_up(doctor);
    else if (review.lacking == 0)
        doctor_report(doctor, VERDICT_OK, NULL, "the account %s has all %zu of its rights",
                      doctor->account, review.asked);
    yaml_destroy(file);
}
