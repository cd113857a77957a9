#include "workload/reapply.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static bool owns(json_object *manager, const char *path)
{
    json_object *fields = json_map(manager, "fieldsV1");
    char *keys = xstrdup(path);

    for (char *rest = keys, *key; (key = strsep(&rest, "."));) {
        char *field = xasprintf("f:%s", key);

        fields = json_key(fields, field);
        free(field);
    }
    free(keys);
    return fields != NULL;
}

/* Server-side apply says so, and client-side apply keeps a copy of the manifest. */
static bool writes_manifests(json_object *manager)
{
    const char *name = json_text_or_empty(manager, "manager");

    return json_text_is(manager, "operation", "Apply") ||
           json_key(json_map(manager, "fieldsV1.f:metadata.f:annotations"),
                    "f:" LAST_APPLIED_KEY) ||
           text_equal(name, "kubectl-replace") || text_starts_with(name, "helm");
}

bool field_is_from_manifest(json_object *object, const char *path)
{
    bool found = false;

    JSON_EACH (each, json_array(object, "metadata.managedFields")) {
        if (!owns(each.value, path))
            continue;
        if (!writes_manifests(each.value))
            return false;
        found = true;
    }
    return found;
}
