#include "fleet/objects.h"

#include <string.h>

#include "base/text.h"
#include "fleet/names.h"
#include "net/timestamp.h"
#include "workload/outline.h"

bool object_is_guarded(json_object *object)
{
    return json_find(json_array(object, "metadata.finalizers"), "", FLEET_FINALIZER) != NULL;
}

bool object_is_older(json_object *object, json_object *than)
{
    int64_t version = 0;
    int64_t other = 0;

    return text_to_int(json_text_or_empty(object, "metadata.resourceVersion"), &version) &&
           text_to_int(json_text_or_empty(than, "metadata.resourceVersion"), &other) &&
           version < other;
}

json_object *status_last_condition(json_object *status)
{
    json_object *conditions = json_array(status, "conditions");

    return json_item(conditions, json_len(conditions) - 1);
}

struct job_end job_end_of(const struct kind *kind, json_object *job)
{
    struct outline outline = {0};

    if (kind->recipe)
        outline_find_end(&outline, job, "Succeeded", "Failed");
    else
        outline_read(&outline, kind, job, NULL);

    const char *time = kind->recipe ? json_text(job, "status.completionTime")
                                    : json_text(outline.end, "lastTransitionTime");
    struct job_end end = {outline.end != NULL, outline.failed, timestamp_parse(time, 0)};

    outline_clear(&outline);
    return end;
}

bool texts_match_but_for_numbers(const char *a, const char *b)
{
    static const char figures[] = "0123456789.";

    while (a && b) {
        a += strspn(a, figures);
        b += strspn(b, figures);
        if (*a != *b || !*a)
            return *a == *b;
        a++;
        b++;
    }
    return false;
}

json_object *object_outline(json_object *object)
{
    json_object *outline = JSON_OF("apiVersion", json_text(object, "apiVersion"));

    json_set(outline, "metadata", json_hold(json_map(object, "metadata")));
    json_set(outline, "status", json_hold(json_map(object, "status")));
    return outline;
}

json_object *patch_for(json_object *object)
{
    return JSON_OF("metadata.uid", json_text(object, "metadata.uid"), "metadata.resourceVersion",
                   json_text(object, "metadata.resourceVersion"));
}

json_object *patch_guard(json_object *patch, json_object *object, bool guarded)
{
    json_object *finalizers = json_ensure_array(patch, "metadata.finalizers");

    JSON_EACH (each, json_array(object, "metadata.finalizers")) {
        if (!json_text_is(each.value, "", FLEET_FINALIZER))
            json_push(finalizers, json_hold(each.value));
    }
    if (guarded)
        json_push_text(finalizers, FLEET_FINALIZER);
    return patch;
}

void patch_annotate(json_object *patch, const char *key, const char *text)
{
    json_set_key_text(json_ensure_map(patch, "metadata.annotations"), key, text);
}
