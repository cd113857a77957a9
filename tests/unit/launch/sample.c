#include "tests/unit/launch/sample.h"

#include <string.h>

json_object *sample_json(const char *format, ...)
{
    struct error err;

    DECLARE_FORMATTED(text, format);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';

    json_object *value = json_parse(text, strlen(text), &err);
    if (!value)
        fail_msg("%s: %s", text, err.text);
    free(text);
    return value;
}

// NOLINTNEXTLINE(misc-no-recursion)
void sample_merge(json_object *target, json_object *patch)
{
    JSON_EACH_KEY (each, patch) {
        json_object *inner = json_map(json_key(target, each.key), "");

        if (inner && json_map(each.value, ""))
            sample_merge(inner, each.value);
        else
            json_set_key(target, each.key, json_copy(each.value));
    }
}

json_object *sample_object(const struct kind *kind, const char *roles, const char *patch)
{
    json_object *object = sample_json("{'apiVersion':'kubeflow.org/v1','kind':'%s','spec':{},"
                                      "'metadata':{'name':'j','namespace':'ns','uid':'u'}}",
                                      kind->name);
    json_object *map = json_ensure_map(json_map(object, "spec"), kind->recipe->specs_key);
    char *words = xstrdup(roles);
    char *rest = NULL;

    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *count = strchr(word, '=');

        *count++ = '\0';
        json_set_key(map, word,
                     sample_json("{'replicas':%s,'template':{'spec':{'containers':"
                                 "[{'name':'%s','image':'i'}]}}}",
                                 count, kind->recipe->container ? kind->recipe->container : "mpi"));
    }
    free(words);
    if (patch) {
        json_object *changes = sample_json("%s", patch);

        sample_merge(map, json_map(changes, "roles"));
        json_remove(changes, "roles");
        sample_merge(object, changes);
        json_free(changes);
    }
    return object;
}

void sample_open(struct sample *sample, const struct kind *kind, const char *roles,
                 const char *patch)
{
    struct error err;

    sample->object = sample_object(kind, roles, patch);
    if (!job_read(&sample->job, &sample->request, kind, sample->object, &err))
        fail_msg("%s", err.text);
    sample->build = job_build_open(&sample->job, &default_build_options);
}

void sample_close(struct sample *sample)
{
    job_build_close(&sample->build);
    job_spec_clear(&sample->job);
    job_request_clear(&sample->request);
    json_free(sample->object);
}

void sample_check_json(json_object *value, const char *expected, const char *file, int line)
{
    json_object *wanted = sample_json("%s", expected);

    if (!json_object_equal(value, wanted))
        _assert_string_equal(value ? json_dump(value, NULL) : "nothing", json_dump(wanted, NULL),
                             file, line);
    json_free(wanted);
}
