/* config.c - the queue file in force, as YuniKorn prints it. Its JSON has Go's field names, and its
 * YAML the same in lower case. Both are written in a snapshot, which frees nothing. */
#include <gnutls/crypto.h>

#include "api/ws/ws.h"
#include "base/error.h"
#include "base/text.h"
#include "config/queues.h"

/* Builds the document, leaving out whatever is empty. */
struct builder {
    bool lower_case;
};

static void set(const struct builder *builder, json_object *map, const char *field,
                json_object *value)
{
    bool is_container = json_map(value, "") || json_array(value, "");
    char *key = xstrdup(field);

    if (builder->lower_case)
        text_lower(key);
    if (value && (!is_container || json_len(value)))
        json_set_key(map, key, value);
    free(key);
}

static json_object *text_or_none(const char *text)
{
    return text_is_empty(text) ? NULL : json_object_new_string(text);
}

static json_object *count_or_none(int64_t count)
{
    return count ? json_object_new_int64(count) : NULL;
}

static json_object *true_or_none(bool flag)
{
    return flag ? json_object_new_boolean(true) : NULL;
}

static json_object *list_of(const struct names *names)
{
    json_object *list = json_object_new_array();

    VEC_EACH (name, names)
        json_push_text(list, *name);
    return list;
}

static json_object *amounts_of(const struct resources *amounts)
{
    json_object *map = json_object_new_object();

    VEC_EACH (entry, amounts) {
        struct buffer text = {0};

        resource_format(&text, entry->id, entry->amount);
        json_set_key_text(map, ws_resource_name(entry->id), text.data);
    }
    return map;
}

static json_object *acl_of(const struct acl *acl)
{
    struct buffer text = {0};

    if (acl->everyone)
        return text_or_none("*");
    VEC_EACH (user, &acl->users)
        buffer_printf(&text, "%s%s", user == acl->users.items ? "" : ",", *user);
    VEC_EACH (group, &acl->groups)
        buffer_printf(&text, "%s%s", group == acl->groups.items ? " " : ",", *group);
    return text_or_none(text.data);
}

static json_object *settings_of(const struct builder *builder, json_object *map,
                                const struct queue_settings *settings)
{
    json_object *resources = json_object_new_object();
    json_object *properties = json_object_new_object();

    set(builder, resources, "Guaranteed", amounts_of(&settings->guaranteed));
    set(builder, resources, "Max", amounts_of(&settings->max));
    VEC_EACH (property, &settings->properties)
        json_set_key_text(properties, property->key, property->value);
    set(builder, map, "Resources", resources);
    set(builder, map, "MaxApplications", count_or_none(settings->max_applications));
    set(builder, map, "Properties", properties);
    return map;
}

static json_object *limits_of(const struct builder *builder, const struct queue_spec *spec)
{
    json_object *limits = json_object_new_array();

    VEC_EACH (limit, &spec->limits) {
        json_object *map = json_push_map(limits);

        set(builder, map, "Limit", text_or_none(limit->description));
        set(builder, map, "Users", list_of(&limit->users));
        set(builder, map, "Groups", list_of(&limit->groups));
        set(builder, map, "MaxResources", amounts_of(&limit->max));
        set(builder, map, "MaxApplications", count_or_none(limit->max_applications));
    }
    return limits;
}

static json_object *queue_of(const struct builder *builder, const struct queue_spec *spec)
{
    json_object *map = json_object_new_object();
    json_object *children = json_object_new_array();

    set(builder, map, "Name", text_or_none(spec->name));
    set(builder, map, "Parent", true_or_none(spec->is_parent));
    settings_of(builder, map, &spec->settings);
    set(builder, map, "AdminACL", acl_of(&spec->admin_acl));
    set(builder, map, "SubmitACL", acl_of(&spec->submit_acl));
    if (spec->is_parent && spec->has_child_template)
        set(builder, map, "ChildTemplate",
            settings_of(builder, json_object_new_object(), &spec->child_template));
    VEC_EACH (child, &spec->children)
        json_push(children, queue_of(builder, *child));
    set(builder, map, "Queues", children);
    set(builder, map, "Limits", limits_of(builder, spec));
    return map;
}

static bool has_filter(const struct placement_rule *rule)
{
    return rule->filter.deny || rule->filter.users.len || rule->filter.groups.len;
}

static json_object *rule_of(const struct builder *builder, const struct placement_rule *rule)
{
    json_object *map = json_object_new_object();
    json_object *filter = json_object_new_object();

    set(builder, map, "Name", text_or_none(placement_rule_kind_name(rule->kind)));
    set(builder, map, "Create", true_or_none(rule->create));
    if (has_filter(rule))
        set(builder, filter, "Type", text_or_none(rule->filter.deny ? "deny" : "allow"));
    set(builder, filter, "Users", list_of(&rule->filter.users));
    set(builder, filter, "Groups", list_of(&rule->filter.groups));
    set(builder, map, "Filter", filter);
    set(builder, map, "Parent", rule->parent ? rule_of(builder, rule->parent) : NULL);
    set(builder, map, "Value", text_or_none(rule->value));
    return map;
}

static json_object *partition_of(const struct builder *builder, const struct queue_config *config)
{
    json_object *map = json_object_new_object();
    json_object *queues = json_object_new_array();
    json_object *rules = json_object_new_array();
    json_object *preemption = json_object_new_object();
    json_object *sorting = json_object_new_object();
    json_object *weights = json_object_new_object();

    json_push(queues, queue_of(builder, config->root));
    VEC_EACH (rule, &config->rules)
        json_push(rules, rule_of(builder, *rule));
    set(builder, preemption, "Enabled", json_object_new_boolean(config->preemption_enabled));
    set(builder, preemption, "QuotaPreemptionEnabled",
        true_or_none(config->quota_preemption_enabled));
    VEC_EACH (weight, &config->node_sort_weights)
        json_set_key(weights, ws_resource_name(weight->id), json_object_new_double(weight->weight));
    set(builder, sorting, "Type", text_or_none(node_sort_name(config->node_sort)));
    set(builder, sorting, "ResourceWeights", weights);
    set(builder, map, "Name", text_or_none(WS_PARTITION));
    set(builder, map, "Queues", queues);
    set(builder, map, "PlacementRules", rules);
    set(builder, map, "Preemption", preemption);
    set(builder, map, "NodeSortPolicy", sorting);
    return map;
}

static json_object *checksum_of(const char *text)
{
    unsigned char hash[32];
    struct buffer hex = {0};

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), hash) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof(hash); i++)
        buffer_printf(&hex, "%02X", hash[i]);
    return text_or_none(hex.data);
}

static void write_yaml_text(struct buffer *out, const char *text, bool is_key)
{
    bool plain = is_key && *text >= 'a' && *text <= 'z' &&
                 !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789./-")];

    if (plain)
        buffer_puts(out, text);
    else
        json_write_text(out, text);
}

/* Goes on from the middle of a line. No map or list in the value is empty. */
static void write_yaml(struct buffer *out, json_object *value, int indent, bool in_list)
{
    if (json_text(value, "")) {
        buffer_puts(out, " ");
        write_yaml_text(out, json_text(value, ""), false);
    } else if (!json_len(value)) {
        buffer_printf(out, " %s", json_dump(value, NULL));
    }
    JSON_EACH (item, value) {
        buffer_printf(out, "\n%*s-", indent, "");
        write_yaml(out, item.value, indent + 2, true);
    }
    JSON_EACH_KEY (entry, value) {
        if (out->len)
            buffer_printf(out, "%s%*s", in_list ? " " : "\n", in_list ? 0 : indent, "");
        in_list = false;
        write_yaml_text(out, entry.key, true);
        buffer_puts(out, ":");
        write_yaml(out, entry.value, indent + 2, false);
    }
}

static bool wants_json(const struct call *call)
{
    return text_equal(http_header(call->exchange, "Accept"), "application/json");
}

static int write_config(struct call *call)
{
    const struct builder builder = {.lower_case = !wants_json(call)};
    const char *text = call->api->options.queue_file->text;
    json_object *document = json_object_new_object();
    json_object *partitions = json_object_new_array();

    json_push(partitions, partition_of(&builder, sched_queue_config(call->api->sched)));
    set(&builder, document, "Partitions", partitions);
    set(&builder, document, "Checksum", checksum_of(text ? text : ""));
    if (wants_json(call))
        buffer_puts(&call->out.text, json_dump(document, NULL));
    else
        write_yaml(&call->out.text, document, 0, false);
    buffer_puts(&call->out.text, "\n");
    return 200;
}

static void reply_config(struct call *call)
{
    call_reply_as(call, 200, wants_json(call) ? JSON_TYPE : "application/x-yaml; charset=UTF-8");
}

void ws_config(struct call *call)
{
    snapshot_run(call, write_config, reply_config);
}

static int validate(struct call *call)
{
    struct error err;
    size_t len;
    const char *body = http_body(call->exchange, &len);
    bool allowed = queues_parse(body, len, NULL, &err) != NULL;

    begin_map(&call->out, NULL);
    put_flag(&call->out, "allowed", allowed);
    put_text(&call->out, "reason", allowed ? NULL : err.text);
    end_map(&call->out);
    return 200;
}

void ws_validate_conf(struct call *call)
{
    snapshot_run(call, validate, call_reply);
}

static void put_names(struct writer *out, const char *key, const struct names *names)
{
    if (names->len)
        put_texts(out, key, (const char *const *)names->items, names->len);
}

static void put_rule(struct writer *out, const char *key, const struct placement_rule *rule)
{
    begin_map(out, key);
    put_text(out, "name", placement_rule_kind_name(rule->kind));
    begin_map(out, "parameters");
    put_text(out, "create", rule->create ? "true" : "false");
    if (rule->kind == PLACEMENT_RULE_TAG)
        put_text(out, "tagName", rule->value);
    if (rule->kind == PLACEMENT_RULE_FIXED) {
        put_text(out, "queue", rule->value);
        put_text(out, "qualified", text_starts_with(rule->value, "root") ? "true" : "false");
    }
    end_map(out);
    if (has_filter(rule)) {
        begin_map(out, "filter");
        put_text(out, "type", rule->filter.deny ? "deny" : "allow");
        put_names(out, "userList", &rule->filter.users);
        put_names(out, "groupList", &rule->filter.groups);
        end_map(out);
    }
    if (rule->parent)
        put_rule(out, "parentRule", rule->parent);
    end_map(out);
}

void ws_placement_rules(struct call *call)
{
    begin_list(&call->out, NULL);
    VEC_EACH (rule, &sched_queue_config(call->api->sched)->rules)
        put_rule(&call->out, NULL, *rule);
    end_list(&call->out);
    call_reply(call);
}
