#include "workload/class_check.h"

#include <string.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"

static json_object *build_probe(const struct shape_use *use)
{
    const struct class_check *check = use->owner;

    return json_parse(check->probe, strlen(check->probe), NULL);
}

static void answered(const struct shape_use *use, bool changed)
{
    const struct class_check *check = use->owner;

    if (changed || check->doubted_at)
        check->client->answered(check->owner);
}

static const struct shape_client shape_client = {build_probe, answered};

static void look_up(struct class_check *check, struct shape_cache *cache, json_object *pod,
                    const char *class)
{
    json_set_text(pod, "spec.priorityClassName", class);
    /* The API server refuses values that are not the class's. */
    json_remove(pod, "spec.priority");
    json_remove(pod, "spec.preemptionPolicy");
    free(check->probe);
    check->probe = xstrdup(json_dump(pod, NULL));
    check->use.client = &shape_client;
    check->use.owner = check;
    /* So that jobs with equal pods share an answer. */
    json_remove(pod, "metadata.ownerReferences");
    shape_cache_use(cache, &check->use, pod);
}

static void take_answer(struct class_check *check, const char *class,
                        const struct role_shape *answer)
{
    /* A quota that is merely full is the last thing that the API server looks at. */
    bool is_granted = answer->state == SHAPE_KNOWN || answer->state == SHAPE_GUESSED;

    if (!is_granted && (check->is_granted || !text_equal(check->judged, class))) {
        char *text = xasprintf("The PriorityClass %s does not count, because a pod with it is "
                               "refused: %s",
                               class, answer->problem);

        check->client->warn(check->owner, "PriorityRefused", text);
        free(text);
    }
    atom_replace(&check->judged, class);
    check->is_granted = is_granted;
}

/* While the job's own pods are refused too, a refusal says nothing of the class. */
static bool speaks_of_class(struct class_check *check, const struct role_shape *answer,
                            bool is_otherwise_ready)
{
    bool is_refusal = answer->state != SHAPE_KNOWN && answer->state != SHAPE_GUESSED;

    if (is_refusal && !is_otherwise_ready)
        check->doubted_at = answer->asked_at;
    else if (is_refusal && answer->asked_at <= check->doubted_at)
        shape_use_doubt(&check->use);
    else
        check->doubted_at = 0;
    return !check->doubted_at;
}

bool class_check_ask(struct class_check *check, struct shape_cache *cache, const char *class,
                     struct error *why)
{
    json_object *pod = check->client->build_pod(check->owner);

    if (!pod) {
        class_check_stop(check);
        return true;
    }
    look_up(check, cache, pod, class);
    json_free(pod);

    const struct role_shape *answer = shape_use_get(&check->use);

    if (answer->state != SHAPE_ASKED && !answer->is_transient &&
        speaks_of_class(check, answer, why != NULL))
        take_answer(check, class, answer);
    return text_equal(check->judged, class) ||
           error_set(why, "its PriorityClass %s is being checked with the API server%s%s", class,
                     answer->problem ? ": " : "", answer->problem ? answer->problem : "");
}

const char *class_check_granted(const struct class_check *check)
{
    return check->is_granted ? check->judged : NULL;
}

bool class_check_is_awaited(const struct class_check *check)
{
    const struct role_shape *answer = shape_use_get(&check->use);

    return answer && answer->state == SHAPE_ASKED;
}

void class_check_stop(struct class_check *check)
{
    shape_use_release(&check->use);
    free(check->probe);
    check->probe = NULL;
}

void class_check_clear(struct class_check *check)
{
    class_check_stop(check);
    atom_replace(&check->judged, NULL);
    check->is_granted = false;
}
