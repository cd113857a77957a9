/* hierarchy.c - reads the tree of queues, and checks that its quotas agree. */
#include <inttypes.h>
#include <strings.h>

#include "base/strmap.h"
#include "base/text.h"
#include "config/queues.h"
#include "config/sections.h"

struct tree_reader {
    struct reader *r;
    const struct yaml *partition;
    struct strmap paths;   /* each queue so far */
    struct strmap aliases; /* the leaf of each "namespace/name" so far */
    struct buffer subject;
};

static void set_subject(struct tree_reader *t, const struct queue_spec *spec)
{
    buffer_truncate(&t->subject, 0);
    buffer_printf(&t->subject, "queue %s", spec->path);
    t->r->subject = t->subject.data;
}

static bool is_all_zero(const struct resources *set)
{
    return resources_equal(set, &(struct resources){0});
}

bool max_means_none(const struct resources *max)
{
    return is_all_zero(max) &&
           (resources_find(max, RESOURCE_CPU) || resources_find(max, RESOURCE_MEMORY));
}

/* Reads what a queue and a child template have in common. */
static bool read_settings(struct reader *r, const struct yaml *node, struct queue_settings *out)
{
    const struct yaml *quota = yaml_get(node, "resources");

    if (!reader_keys(r, quota, "resources", WORDS("guaranteed", "max")) ||
        !reader_resources(r, quota, "guaranteed", &out->guaranteed) ||
        !reader_resources(r, quota, "max", &out->max) ||
        !reader_count(r, node, "maxapplications", &out->max_applications) ||
        !properties_read(r, node, out))
        return false;

    if (max_means_none(&out->max)) {
        reader_warn(r, yaml_get(quota, "max")->line,
                    "a max of only zeros means no max; to admit nothing, set the property "
                    "admission: hold");
        resources_clear(&out->max);
    }
    if (is_all_zero(&out->guaranteed))
        resources_clear(&out->guaranteed);
    return !quota ||
           reader_within(r, quota->line, "guaranteed", &out->guaranteed, "its max", &out->max);
}

static bool read_acl(struct reader *r, const struct yaml *node, const char *key, struct acl *acl)
{
    const char *text = "";
    struct error cause;

    if (!reader_text(r, node, key, &text))
        return false;
    if (!acl_parse(acl, text, &cause))
        return reader_fail(r, yaml_get(node, key)->line, "%s %s", key, cause.text);
    if (strstr(text, ", ")) {
        reader_warn(r, yaml_get(node, key)->line,
                    "in %s the names after the space are groups; put no space after a comma", key);
    }
    return true;
}

static bool add_alias(struct tree_reader *t, int line, const char *text, struct queue_spec *spec)
{
    const char *slash = strchr(text, '/');
    const struct queue_spec *other = strmap_get(&t->aliases, text);

    if (spec->is_parent)
        return reader_fail(t->r, line, "only a leaf may have aliases");
    if (!slash || slash == text || !slash[1] || strchr(slash + 1, '/'))
        return reader_fail(t->r, line, "the alias \"%s\" is not of the form namespace/name", text);
    if (other)
        return reader_fail(t->r, line, "the alias %s already names %s", text, other->path);
    strmap_put(&t->aliases, text, spec);
    VEC_PUSH(&spec->aliases,
             (struct queue_alias){xstrndup(text, (size_t)(slash - text)), xstrdup(slash + 1)});
    return true;
}

static bool read_aliases(struct tree_reader *t, const struct yaml *node, struct queue_spec *spec)
{
    struct names aliases = {0};
    bool ok = reader_names(t->r, node, "aliases", &aliases);

    for (size_t i = 0; ok && i < aliases.len; i++)
        ok = add_alias(t, yaml_at(yaml_get(node, "aliases"), i)->line, aliases.items[i], spec);
    names_clear(&aliases);
    return ok;
}

/* `*nearest` is the template of the nearest ancestor with one, and becomes this queue's own. */
static bool read_template(struct reader *r, const struct yaml *node, struct queue_spec *spec,
                          const struct yaml **nearest)
{
    const struct yaml *own = yaml_get(node, "childtemplate");
    struct reader quiet = {.err = r->err};

    if (!reader_keys(r, own, "childtemplate", WORDS("maxapplications", "properties", "resources")))
        return false;
    if (own && !spec->is_parent)
        reader_warn(r, own->line, "a leaf's childtemplate has no effect; is parent: true missing?");
    if (own && own->entries.len > 0)
        *nearest = own;
    if (!own && !spec->is_parent)
        return true;
    spec->has_child_template = *nearest != NULL;
    properties_inherit(&spec->child_template, &spec->settings);
    return read_settings(*nearest == own ? r : &quiet, *nearest, &spec->child_template);
}

static bool read_children(struct tree_reader *t, const struct yaml *list, struct queue_spec *parent,
                          const struct yaml *template);

static bool read_queue(struct tree_reader *t, const struct yaml *node, struct queue_spec *spec,
                       const struct yaml *template)
{
    struct reader *r = t->r;
    const struct yaml *children = NULL;

    set_subject(t, spec);
    spec->line = node->line;
    if (spec->parent)
        properties_inherit(&spec->settings, &spec->parent->settings);
    if (!reader_keys(r, node, "a queue",
                     WORDS("name", "parent", "queues", "resources", "maxapplications", "properties",
                           "submitacl", "adminacl", "limits", "childtemplate", "aliases")) ||
        !reader_bool(r, node, "parent", &spec->is_parent) ||
        !reader_list(r, node, "queues", &children) || !read_settings(r, node, &spec->settings))
        return false;
    spec->is_parent |= !spec->parent || yaml_len(children) > 0;
    if (!spec->parent && spec->settings.guaranteed.len + spec->settings.max.len > 0) {
        return reader_fail(r, yaml_get(node, "resources")->line,
                           "root may not have resources, since it is the whole cluster");
    }
    return read_acl(r, node, "submitacl", &spec->submit_acl) &&
           read_acl(r, node, "adminacl", &spec->admin_acl) && read_aliases(t, node, spec) &&
           read_template(r, node, spec, &template) && limits_read(r, node, spec) &&
           (spec->parent || limits_read_partition(r, t->partition, spec)) &&
           read_children(t, children, spec, template);
}

static bool check_name(struct reader *r, const struct yaml *node)
{
    const char *name = NULL;

    if (!reader_text(r, node, "name", &name))
        return false;
    if (!name) {
        return (node->kind == YAML_MAP || reader_keys(r, node, "a queue", WORDS("name"))) &&
               reader_fail(r, node->line, "a queue below it has no \"name\"");
    }
    if (strchr(name, '.')) {
        return reader_fail(r, yaml_get(node, "name")->line,
                           "the queue name \"%.*s\" has a dot; dots join the names of a path, so "
                           "nest it under queues instead",
                           (int)text_cut(name, 100), name);
    }
    return queue_name_is_valid(name) ||
           reader_fail(r, yaml_get(node, "name")->line,
                       "the queue name \"%.*s\" is not " QUEUE_NAME_RULE, (int)text_cut(name, 100),
                       name);
}

static bool read_children(struct tree_reader *t, const struct yaml *list, struct queue_spec *parent,
                          const struct yaml *template)
{
    for (size_t i = 0; i < yaml_len(list); i++) {
        const struct yaml *node = yaml_at(list, i);
        struct error cause;

        set_subject(t, parent);
        if (!check_name(t->r, node))
            return false;

        struct queue_spec *spec = queue_spec_add_child(parent, yaml_get_text(node, "name"));
        const struct queue_spec *twin = strmap_get(&t->paths, spec->path);

        if (twin) {
            return reader_fail(t->r, node->line,
                               "duplicate queue name \"%s\"; the first is on line %d", spec->name,
                               twin->line);
        }
        if (!queue_path_check(spec->path, &cause))
            return reader_fail(t->r, node->line, "%s", cause.text);
        if (strmap_len(&t->paths) == QUEUES_MAX)
            return reader_fail(t->r, node->line, "there are more than %d queues", QUEUES_MAX);
        strmap_put(&t->paths, spec->path, spec);
        if (!read_queue(t, node, spec, template))
            return false;
    }
    return true;
}

/* Checks `amounts` against the max of `spec` and of each queue above it. */
static bool check_maxima(struct reader *r, int line, const char *what,
                         const struct resources *amounts, const struct queue_spec *spec)
{
    bool ok = true;

    for (; ok && spec; spec = spec->parent) {
        char *outer = xasprintf("%s's max", spec->path);

        ok = reader_within(r, line, what, amounts, outer, &spec->settings.max);
        free(outer);
    }
    return ok;
}

static bool check_applications(struct reader *r, const struct queue_spec *spec)
{
    int64_t outer = spec->parent ? spec->parent->settings.max_applications : 0;
    int64_t own = spec->settings.max_applications;

    return outer == 0 || (own > 0 && own <= outer) ||
           reader_fail(r, spec->line,
                       "maxapplications must be set and at most %" PRId64 ", which %s has", outer,
                       spec->parent->path);
}

/* Adds to `promised` the queue's guarantee or, if it has none, those below it. */
static bool check_queue(struct tree_reader *t, const struct queue_spec *spec,
                        struct resources *promised)
{
    struct reader *r = t->r;
    const struct queue_settings *own = &spec->settings;
    const char *sum = "the sum of its children's guaranteed";
    struct resources below = {0};

    set_subject(t, spec);

    bool ok = check_maxima(r, spec->line, "max", &own->max, spec->parent) &&
              check_maxima(r, spec->line, "guaranteed", &own->guaranteed, spec->parent) &&
              check_applications(r, spec);

    for (size_t i = 0; ok && i < spec->children.len; i++)
        ok = check_queue(t, spec->children.items[i], &below);
    set_subject(t, spec);
    ok = ok && reader_within(r, spec->line, sum, &below, "its own guaranteed", &own->guaranteed) &&
         check_maxima(r, spec->line, sum, &below, spec);
    resources_add_times(promised, own->guaranteed.len > 0 ? &own->guaranteed : &below, 1);
    resources_clear(&below);
    return ok;
}

bool hierarchy_read(struct reader *r, const struct yaml *partition, struct queue_spec *root)
{
    struct tree_reader t = {.r = r, .partition = partition};
    const char *subject = r->subject;
    const struct yaml *top = NULL;
    struct resources promised = {0};

    if (!reader_list(r, partition, "queues", &top))
        return false;
    if (yaml_len(top) == 0)
        return reader_fail(r, partition->line, "the partition has no \"queues\"");

    const char *name = yaml_get_text(yaml_at(top, 0), "name");
    bool ok = yaml_len(top) == 1 && name && strcasecmp(name, "root") == 0
                  ? read_queue(&t, yaml_at(top, 0), root, NULL)
                  : limits_read_partition(r, partition, root) && read_children(&t, top, root, NULL);
    const struct queue_spec *second_root = strmap_get(&t.paths, "root.root");

    r->subject = subject;
    if (ok && second_root && root->line == 0) {
        reader_warn(r, second_root->line,
                    "root has siblings, so it became root.root; is their indentation right?");
    }
    ok = ok && check_queue(&t, root, &promised);
    r->subject = subject;
    resources_clear(&promised);
    strmap_clear(&t.paths, NULL);
    strmap_clear(&t.aliases, NULL);
    buffer_clear(&t.subject);
    return ok;
}
