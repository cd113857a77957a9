#include "workload/kind.h"

#include <string.h>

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

#define RAISED_PATH "metadata.annotations." RAISED_KEY
#define SET_ASIDE_PATH "metadata.annotations." SET_ASIDE_KEY

static void unset(json_object *job, json_object *into, const char *path)
{
    if (into == job)
        json_remove(into, path);
    else
        json_set(into, path, NULL);
}

static void set_aside(const char *path, json_object *job, json_object *into)
{
    if (!path || !json_map(job, path))
        return;
    json_set_text(into, SET_ASIDE_PATH, json_dump(json_map(job, path), NULL));
    unset(job, into, path);
}

/* A value that has been written since is the newer one. */
static void put_back(const char *path, json_object *job, json_object *into)
{
    const char *text = json_text(job, SET_ASIDE_PATH);

    if (!path || !text)
        return;

    json_object *value = json_parse(text, strlen(text), NULL);

    if (json_map(value, "") && !json_map(job, path))
        json_set(into, path, json_hold(value));
    json_free(value);
    unset(job, into, SET_ASIDE_PATH);
}

void kind_follow_suspension(const struct kind *kind, json_object *job, bool suspends,
                            json_object *into)
{
    const char *flag = kind->suspend_needs;
    bool is_raised = json_text(job, RAISED_PATH) != NULL;

    if (!flag || !(is_raised || (suspends && !json_flag(job, flag, false))))
        return;
    json_set_flag(into, flag, suspends);
    if (suspends) {
        json_set_text(into, RAISED_PATH, flag);
        set_aside(kind->suspend_forbids, job, into);
    } else {
        unset(job, into, RAISED_PATH);
        put_back(kind->suspend_forbids, job, into);
    }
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
