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

void kind_follow_suspension(const struct kind *kind, json_object *job, bool suspends,
                            json_object *into)
{
    const char *flag = kind->suspend_needs;
    const char *note = "metadata.annotations." RAISED_KEY;

    if (!flag || (suspends ? json_flag(job, flag, false) : !json_text(job, note)))
        return;
    json_set_flag(into, flag, suspends);
    if (suspends || into != job)
        json_set_text(into, note, suspends ? flag : NULL);
    else
        json_remove(into, note);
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
