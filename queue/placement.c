/* placement.c - tries Kueue's aliases, then YuniKorn's placement rules. Of several refusals it
 * keeps the one that helps the submitter most. */
#include "queue/placement.h"

#include <strings.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/text.h"

struct search {
    const struct queue_config *config;
    const struct placement_request *request;
    queue_lookup *lookup;
    void *context;
    struct placement *result;
    bool refused;      /* `result` holds a refusal */
    bool name_refused; /* and it is about the queue that the job names */
    bool on_name;      /* the rule being tried reads that name */
    bool stop;         /* no later rule may be tried */
};

/* Keeps the first refusal, unless a later one is final or about the job's own choice. */
PRINTF_LIKE(3, 4)
static bool refuse(struct search *s, enum placement_outcome outcome, const char *format, ...)
{
    if (s->refused && !s->stop && (s->name_refused || !s->on_name))
        return false;
    s->refused = true;
    s->name_refused = s->on_name;
    s->result->outcome = outcome;
    DECLARE_FORMATTED(text, format);
    error_set(&s->result->why, "%s", text);
    free(text);
    return false;
}

static enum queue_presence presence(const struct search *s, const char *path)
{
    if (s->lookup)
        return s->lookup(s->context, path);

    const struct queue_spec *spec = queue_config_find(s->config, path);

    return !spec ? QUEUE_ABSENT : spec->is_parent ? QUEUE_IS_PARENT : QUEUE_IS_LEAF;
}

static bool refuse_unknown(struct search *s, const char *path)
{
    struct suggestion near = {.word = strrchr(path, '.') + 1};
    const char *near_path = NULL;
    struct buffer hint = {0};

    for (const struct queue_spec *spec = s->config->root; spec; spec = queue_spec_next(spec)) {
        if (!spec->is_parent)
            suggestion_offer(&near, spec->name);
        if (near.best == spec->name)
            near_path = spec->path;
    }
    if (s->on_name && s->request->is_kueue_name) {
        buffer_printf(&hint, ", and no queue has the alias %s/%s", s->request->namespace,
                      s->request->queue);
    }
    if (suggestion_is_close(&near) && near.distance < strlen(near.word))
        buffer_printf(&hint, "; did you mean %s?", near_path);
    refuse(s, PLACEMENT_UNKNOWN_QUEUE, "queue %s does not exist%s", path, buffer_text(&hint));
    buffer_clear(&hint);
    return false;
}

/* Appends `name` in lower case. Its dots divide levels only if it `is_path`. */
static void append_name(struct buffer *path, const char *name, bool is_path)
{
    size_t start = path->len;

    for (const char *dot; !is_path && (dot = strchr(name, '.')); name = dot + 1) {
        buffer_append(path, name, (size_t)(dot - name));
        buffer_puts(path, "_dot_");
    }
    buffer_puts(path, name);
    text_lower(path->data + start);
}

static const char *rule_name(const struct search *s, const struct placement_rule *rule)
{
    switch (rule->kind) {
    case PLACEMENT_RULE_PROVIDED:
        return s->request->queue;
    case PLACEMENT_RULE_USER:
        return submitter_user(&s->request->submitter);
    case PLACEMENT_RULE_FIXED:
        return rule->value;
    case PLACEMENT_RULE_TAG:
        break;
    }
    if (strcasecmp(rule->value, "namespace") == 0)
        return s->request->namespace;
    return strcasecmp(rule->value, "namespace.parentqueue") == 0 ? s->request->parent_queue : NULL;
}

static bool is_absolute(const struct placement_rule *rule, const char *name)
{
    if (rule->kind == PLACEMENT_RULE_USER)
        return false;
    /* A namespace may be called root. */
    return strncasecmp(name, "root.", 5) == 0 ||
           (strcasecmp(name, "root") == 0 &&
            !(rule->kind == PLACEMENT_RULE_TAG && strcasecmp(rule->value, "namespace") == 0));
}

/* Puts in the empty `path` the queue that the rule yields, if it yields one. */
static bool run_rule(struct search *s, const struct placement_rule *rule, struct buffer *path)
{
    const char *name = rule_name(s, rule);
    struct error fault;

    if (text_is_empty(name) || !user_filter_passes(&rule->filter, &s->request->submitter))
        return false;

    bool absolute = is_absolute(rule, name);

    if (!absolute && rule->parent && !run_rule(s, rule->parent, path))
        return false;
    if (!absolute)
        buffer_puts(path, rule->parent ? "." : "root.");
    append_name(path, name, absolute || rule->kind == PLACEMENT_RULE_FIXED);
    if (!queue_path_check(path->data, &fault)) {
        s->stop = true;
        return refuse(s, PLACEMENT_INVALID_NAME, "%s", fault.text);
    }
    return rule->create || presence(s, path->data) != QUEUE_ABSENT || refuse_unknown(s, path->data);
}

static bool may_submit(const struct search *s, const char *path)
{
    const struct submitter *who = &s->request->submitter;

    for (const struct queue_spec *spec = queue_config_nearest(s->config, path); spec;
         spec = spec->parent) {
        if (acl_allows(&spec->submit_acl, who) || acl_allows(&spec->admin_acl, who))
            return true;
    }
    return false;
}

/* Whether the nearest queue that exists above `path` can take another below it. */
static bool can_create(struct search *s, const char *path)
{
    char *above = xstrdup(path);
    enum queue_presence found = QUEUE_ABSENT;

    for (char *dot; found == QUEUE_ABSENT && (dot = strrchr(above, '.'));) {
        *dot = '\0';
        found = presence(s, above);
    }
    if (found == QUEUE_IS_DRAINING)
        refuse(s, PLACEMENT_DRAINING, "queue %s was removed and takes no new jobs", above);
    if (found == QUEUE_IS_LEAF) {
        s->stop = true;
        refuse(s, PLACEMENT_INVALID_NAME, "queue %s cannot be created, because %s is a leaf", path,
               above);
    }
    free(above);
    return found != QUEUE_IS_DRAINING && found != QUEUE_IS_LEAF;
}

static bool accept_path(struct search *s, const char *path)
{
    enum queue_presence found = presence(s, path);

    if (found == QUEUE_IS_PARENT)
        return refuse(s, PLACEMENT_NOT_A_LEAF, "queue %s is a parent; name a queue below it", path);
    if (found == QUEUE_IS_DRAINING)
        return refuse(s, PLACEMENT_DRAINING, "queue %s was removed and takes no new jobs", path);
    if (found == QUEUE_ABSENT && !can_create(s, path))
        return false;
    if (!may_submit(s, path)) {
        return refuse(s, PLACEMENT_DENIED,
                      "no submitacl or adminacl of queue %s or above it lists the user %s or the "
                      "group system:serviceaccounts:%s",
                      path, submitter_user(&s->request->submitter), s->request->namespace);
    }
    s->result->outcome = found == QUEUE_ABSENT ? PLACEMENT_CREATE : PLACEMENT_FOUND;
    memcpy(s->result->path, path, strlen(path) + 1);
    if (!s->name_refused)
        s->result->why.text[0] = '\0';
    return true;
}

/* As in Kueue, a job that names no queue uses its namespace's "default". */
static const struct queue_spec *find_alias(const struct search *s)
{
    bool named = !text_is_empty(s->request->queue);
    const char *name = named ? s->request->queue : "default";

    if (named && !s->request->is_kueue_name)
        return NULL;
    for (const struct queue_spec *spec = s->config->root; spec; spec = queue_spec_next(spec)) {
        VEC_EACH (alias, &spec->aliases) {
            if (text_equal(alias->name, name) &&
                text_equal(alias->namespace, s->request->namespace))
                return spec;
        }
    }
    return NULL;
}

static bool reads_name(const struct placement_rule *rule)
{
    return rule && (rule->kind == PLACEMENT_RULE_PROVIDED || reads_name(rule->parent));
}

static bool try_rules(struct search *s)
{
    VEC_EACH (rule, &s->config->rules) {
        struct buffer path = {0};

        s->on_name = reads_name(*rule) && !text_is_empty(s->request->queue);

        bool placed = run_rule(s, *rule, &path) && accept_path(s, path.data);

        buffer_clear(&path);
        /* Only an administrator's rules may send a job elsewhere than it asked. */
        if (placed || s->stop || (s->name_refused && s->config->is_default))
            return placed;
    }
    s->on_name = false;
    if (!s->name_refused && presence(s, "root.default") == QUEUE_IS_LEAF)
        return accept_path(s, "root.default");
    if (text_is_empty(s->request->queue)) {
        return refuse(s, PLACEMENT_UNKNOWN_QUEUE,
                      "the job names no queue, no placement rule gives it one, and root.default "
                      "does not exist; set the label muster/queue");
    }
    return refuse(s, PLACEMENT_UNKNOWN_QUEUE,
                  "no placement rule gives the job a queue or lets it choose %.100s",
                  s->request->queue);
}

bool placement_find(const struct queue_config *config, const struct placement_request *request,
                    queue_lookup *lookup, void *context, struct placement *result)
{
    struct search s = {
        .config = config,
        .request = request,
        .lookup = lookup,
        .context = context,
        .result = result,
    };
    const struct queue_spec *aliased = find_alias(&s);

    result->path[0] = '\0';

    bool placed = aliased ? accept_path(&s, aliased->path) : try_rules(&s);

    result->is_detour = placed && s.name_refused;
    return placed;
}

void placement_settings(const struct queue_config *config, const char *path, bool is_leaf,
                        const struct namespace_quota *quota, struct queue_settings *out)
{
    const struct queue_spec *above = queue_config_nearest(config, path);

    if (!is_leaf || !above->is_parent) {
        queue_settings_clear(out);
        out->max_applications = 0;
        out->policy = queue_policy_inherit(&above->settings.policy);
    } else {
        queue_settings_copy(out, &above->child_template);
    }
    if (!is_leaf || !quota)
        return;
    if (quota->max.len > 0)
        resources_copy(&out->max, &quota->max);
    if (quota->guaranteed.len > 0)
        resources_copy(&out->guaranteed, &quota->guaranteed);
    if (quota->max_applications > 0)
        out->max_applications = quota->max_applications;
}

const struct queue_limit *placement_user_limit(const struct queue_spec *spec,
                                               const struct submitter *who)
{
    const struct queue_limit *named = queue_spec_limit(spec, false, submitter_user(who));

    return named ? named : queue_spec_limit(spec, false, "*");
}

static const char *first_group_of(const struct queue_limit *limit, const struct submitter *who)
{
    VEC_EACH (group, &limit->groups) {
        for (size_t i = 0; i < who->group_count; i++) {
            if (text_equal(*group, who->groups[i]))
                return *group;
        }
    }
    return NULL;
}

const char *placement_charged_group(const struct queue_spec *spec, const struct submitter *who)
{
    for (; spec; spec = spec->parent) {
        VEC_EACH (limit, &spec->limits) {
            const char *group = first_group_of(limit, who);

            if (group)
                return group;
        }
        if (queue_spec_limit(spec, true, "*"))
            return "*";
    }
    return NULL;
}

const struct queue_limit *placement_group_limit(const struct queue_spec *spec, const char *group)
{
    return group ? queue_spec_limit(spec, true, group) : NULL;
}

void namespace_quota_clear(struct namespace_quota *quota)
{
    resources_clear(&quota->guaranteed);
    resources_clear(&quota->max);
    quota->max_applications = 0;
}
