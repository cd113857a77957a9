#include "workload/kind.h"

#include "base/buffer.h"
#include "base/text.h"

bool kind_equal(const struct kind *a, const struct kind *b)
{
    return text_equal(a->group, b->group) && text_equal(a->name, b->name);
}

const struct kind *kind_variant_for(const struct kind *kind, json_object *job)
{
    return kind->variant && kind->is_variant(job) ? kind->variant : kind;
}

const char *kind_version_of(const struct kind *kind, json_object *object)
{
    return kind
        ->versions[kind->versions[1] && json_text_is(object, "apiVersion", kind->versions[1])];
}

char *kind_path(const struct kind *kind, const char *version, const char *namespace,
                const char *name)
{
    struct buffer path = {0};

    buffer_printf(&path, "/%s/%s", *kind->group ? "apis" : "api", version);
    if (namespace)
        buffer_printf(&path, "/namespaces/%s", namespace);
    buffer_printf(&path, "/%s%s%s", kind->plural, name ? "/" : "", name ? name : "");
    return buffer_take(&path);
}
