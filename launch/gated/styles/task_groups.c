#include "launch/gated/styles/task_groups.h"

#include <string.h>
#include <strings.h>

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "kube/decode/decode.h"

#define PARAMETERS_KEY "yunikorn.apache.org/schedulingPolicyParameters"
#define DEFAULT_TIMEOUT_SECONDS 900

/* YuniKorn reads these keys in any letter case. */
static json_object *field(json_object *map, const char *key)
{
    JSON_EACH_KEY (each, map) {
        if (strcasecmp(each.key, key) == 0)
            return each.value;
    }
    return NULL;
}

static const struct pod_shape *read_shape(json_object *source, const char *namespace,
                                          struct error *err)
{
    static const char *const rules[] = {"nodeSelector", "tolerations", "affinity",
                                        "topologySpreadConstraints"};
    json_object *pod = json_object_new_object();
    json_object *container = json_push_map(json_ensure_array(pod, "spec.containers"));
    struct pod_shape draft = {0};

    json_set(container, "resources.requests", json_hold(field(source, "minResource")));
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        json_set_key(json_map(pod, "spec"), rules[i], json_hold(field(source, rules[i])));

    bool ok =
        decode_pod_footprint(pod, namespace, &draft, err) && decode_pod_rules(pod, &draft, err);

    json_free(pod);
    if (ok)
        return shape_intern(&draft);
    shape_draft_clear(&draft);
    return NULL;
}

static bool read_group(struct task_groups *groups, json_object *source, const char *namespace,
                       struct error *err)
{
    const char *name = json_text(field(source, "name"), "");
    int64_t members = json_int(field(source, "minMember"), "", 0);
    int64_t room = GANG_MEMBERS_MAX;

    if (text_is_empty(name))
        return error_set(err, "a task group has no name");
    VEC_EACH (group, groups) {
        if (text_equal(group->name, name))
            return error_set(err, "two task groups are named %s", name);
        room -= group->members;
    }
    if (members < 1 || members > room)
        return error_set(err, "task group %s: minMember must be above 0, and at most %d in all",
                         name, GANG_MEMBERS_MAX);
    if (!json_map(field(source, "minResource"), ""))
        return error_set(err, "task group %s has no minResource", name);

    const struct pod_shape *shape = read_shape(source, namespace, err);

    if (!shape)
        return error_wrap(err, "task group %s", name);
    VEC_PUSH(groups, (struct task_group){atom_get(name), (uint32_t)members, shape, 0});
    return true;
}

static void read_parameters(struct task_groups *groups, json_object *pod)
{
    char *text = xstrdup(annotation_of(pod, PARAMETERS_KEY));
    int64_t seconds = 0;

    for (char *rest = text, *value; (value = strsep(&rest, " "));) {
        const char *key = strsep(&value, "=");

        if (value && text_equal(key, "placeholderTimeoutInSeconds") &&
            !text_to_int(value, &seconds))
            seconds = 0;
        if (text_equal(key, "gangSchedulingStyle"))
            groups->hard = text_equal(value, "Hard");
    }
    groups->timeout_ms =
        SECOND_MS * (seconds > 0 ? MIN(seconds, INT32_MAX) : DEFAULT_TIMEOUT_SECONDS);
    free(text);
}

bool task_groups_read(struct task_groups *groups, json_object *pod, const char *namespace,
                      struct error *err)
{
    const char *text = annotation_of(pod, TASK_GROUPS_KEY);
    json_object *list = text ? json_parse(text, strlen(text), err) : NULL;
    bool ok = list || !text;

    if (list && (!json_array(list, "") || json_len(list) > TASK_GROUPS_MAX))
        ok = error_set(err, "must be a list of at most %d task groups", TASK_GROUPS_MAX);
    JSON_EACH (each, list)
        ok = ok && read_group(groups, each.value, namespace, err);
    json_free(list);
    if (!ok)
        task_groups_clear(groups);
    read_parameters(groups, pod);
    return ok || error_wrap(err, TASK_GROUPS_KEY);
}

void task_groups_clear(struct task_groups *groups)
{
    VEC_EACH (group, groups) {
        atom_release(group->name);
        shape_release(group->shape);
    }
    VEC_CLEAR(groups);
    *groups = (struct task_groups){0};
}
