#include "workload/object.h"

bool object_is_deleting(json_object *object)
{
    return json_text(object, "metadata.deletionTimestamp") != NULL;
}

json_object *status_holding(json_object *status, const char *type)
{
    json_object *condition = json_find(json_array(status, "conditions"), "type", type);

    return json_text_is(condition, "status", "True") ? condition : NULL;
}

void patch_add_step(json_object *patch, const char *op, const char *path, json_object *value)
{
    json_object *step = JSON_OF("op", op, "path", path);

    if (value)
        json_set(step, "value", value);
    json_push(patch, step);
}
