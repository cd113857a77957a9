#include "workload/last_valid.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/atom.h"
#include "base/text.h"
#include "kube/decode/checkpoint.h"
#include "workload/reapply.h"
#include "workload/record.h"

/* An object's annotations may have 256 KiB in all. Those of the job are there already, kubectl
 * keeps a copy of everything there, and quoting can double this one. */
#define LAST_VALID_MAX (48 * 1024)

const char *job_settings_text(json_object *job)
{
    json_object *settings = json_object_new_object();

    json_set(settings, "labels", json_hold(json_map(job, "metadata.labels")));
    JSON_EACH_KEY (each, json_map(job, "metadata.annotations")) {
        if (!text_equal(each.key, RECORD_KEY) && !text_equal(each.key, LAST_APPLIED_KEY) &&
            !text_equal(each.key, CHECKPOINTED_AT_KEY))
            json_set_key(json_ensure_map(settings, "annotations"), each.key, json_hold(each.value));
    }

    const char *text = atom_get(json_dump(settings, NULL));

    json_free(settings);
    return text;
}

const char *last_valid_text(const char *settings, const char *spec)
{
    char *text = xasprintf("{\"metadata\":%s,\"spec\":%s}", settings, spec);
    const char *atom = strlen(text) <= LAST_VALID_MAX ? atom_get(text) : NULL;

    free(text);
    return atom;
}

json_object *last_valid_restore(json_object *job, const char *last_valid)
{
    static const char *const paths[] = {"metadata.labels", "metadata.annotations", "spec"};
    json_object *valid = json_parse(last_valid, strlen(last_valid), NULL);
    json_object *copy = json_copy(job);

    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        json_set(copy, paths[i], json_hold(json_map(valid, paths[i])));
    json_free(valid);
    return copy;
}
