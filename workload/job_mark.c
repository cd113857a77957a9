#include "workload/job_mark.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/decode/decode.h"

#define TOKEN_LEN 8

/* As the API server makes names. */
#define SUFFIX_LEN 5
#define PREFIX_MAX 58

const char *job_mark_of(json_object *object)
{
    return annotation_of(object, JOB_MARK_KEY);
}

void job_mark_set(json_object *object, const char *mark)
{
    if (mark)
        json_set_text(object, "metadata.annotations." JOB_MARK_KEY, mark);
    else
        json_remove(object, "metadata.annotations." JOB_MARK_KEY);
}

static void fill_randomly(char *text, size_t len)
{
    static const char alphabet[] = "bcdfghjklmnpqrstvwxz2456789";

    if (gnutls_rnd(GNUTLS_RND_NONCE, text, len) < 0)
        abort();
    for (size_t i = 0; i < len; i++)
        text[i] = alphabet[(unsigned char)text[i] % (sizeof(alphabet) - 1)];
}

void job_mark_new(const struct kind *kind, json_object *job)
{
    const char *prefix = json_text(job, "metadata.generateName");
    char token[TOKEN_LEN + 1] = "";

    fill_randomly(token, TOKEN_LEN);
    if (text_is_empty(json_text(job, "metadata.name")) && !text_is_empty(prefix))
        json_set_textf(job, "metadata.name", "%.*s%.*s", PREFIX_MAX, prefix, SUFFIX_LEN, token);
    json_set_textf(job, "metadata.annotations." JOB_MARK_KEY, "%s/%s/%s", token, kind->name,
                   json_text_or_empty(job, "metadata.name"));
}

const char *job_mark_name(const char *mark, const char *kind_name)
{
    const char *slash = mark && kind_name ? strchr(mark, '/') : NULL;

    if (!slash || !text_starts_with(slash + 1, kind_name))
        return NULL;
    slash += 1 + strlen(kind_name);
    return *slash == '/' ? slash + 1 : NULL;
}

static bool mark_names(const char *mark, const char *kind_name, const char *name)
{
    return name && text_equal(job_mark_name(mark, kind_name), name);
}

bool job_is_marked(const struct kind *kind, json_object *job)
{
    return kind_has_marks(kind) &&
           mark_names(job_mark_of(job), kind->name, json_text(job, "metadata.name"));
}

bool job_is_part(json_object *object)
{
    json_object *owner = controller_ref(object);
    const char *mark = job_mark_of(object);

    return mark_names(mark ? mark : job_mark_of(json_map(object, "spec.template")),
                      json_text(owner, "kind"), json_text(owner, "name"));
}
