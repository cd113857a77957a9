/* properties.c - a queue's `properties`, as a typed policy. */
#include <strings.h>

#include "base/duration.h"
#include "base/suggest.h"
#include "base/text.h"
#include "config/sections.h"

#define PROPERTIES_MAX 64
#define PROPERTY_BYTES_MAX 256
#define DIGITS "0123456789"
#define BUDGET_HOURS_MAX 1e9

/* Leaves the policy alone if it fails. */
typedef bool setter(struct queue_policy *policy, const char *text, struct error *err);

static bool set_flag(bool *flag, const char *off, const char *on, const char *text,
                     struct error *err)
{
    int index = *flag;
    bool ok = word_parse(text, WORDS(off, on), &index, err);

    *flag = index == 1;
    return ok;
}

static bool set_delay_or_off(int64_t *delay, const char *text, struct error *err)
{
    /* Tools that follow YAML 1.1 rewrite an unquoted off as false. */
    if (strcasecmp(text, "off") != 0 && strcasecmp(text, "false") != 0)
        return duration_parse(text, delay, err);
    *delay = TIME_NEVER;
    return true;
}

static bool set_sort(struct queue_policy *policy, const char *text, struct error *err)
{
    int index = 0;

    if (!word_parse(text, WORDS("fifo", "fair", "stateaware"), &index, err))
        return false;
    policy->sort = index == 1 ? QUEUE_SORT_FAIR : QUEUE_SORT_FIFO;
    return true;
}

static bool set_sort_priority(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_flag(&policy->sort_by_priority, "disabled", "enabled", text, err);
}

static bool read_priority(int32_t *priority, const char *text, struct error *err)
{
    int64_t number = 0;

    if (!text_to_int(text, &number) || number < INT32_MIN || number > INT32_MAX)
        return error_set(err, "\"%s\" is not a whole number that fits 32 bits", text);
    *priority = (int32_t)number;
    return true;
}

static bool set_offset(struct queue_policy *policy, const char *text, struct error *err)
{
    return read_priority(&policy->priority_offset, text, err);
}

static bool set_priority_max(struct queue_policy *policy, const char *text, struct error *err)
{
    return read_priority(&policy->priority_max, text, err);
}

static bool set_max_grace(struct queue_policy *policy, const char *text, struct error *err)
{
    return duration_parse(text, &policy->max_grace, err);
}

static bool set_priority_fence(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_flag(&policy->priority_fence, "default", "fence", text, err);
}

static bool set_preemption(struct queue_policy *policy, const char *text, struct error *err)
{
    int index = (int)policy->preemption;
    bool ok = word_parse(text, WORDS("default", "fence", "disabled"), &index, err);

    policy->preemption = (enum queue_preemption)index;
    return ok;
}

static bool set_preemption_delay(struct queue_policy *policy, const char *text, struct error *err)
{
    return duration_parse(text, &policy->preemption_delay, err);
}

static bool set_quota_delay(struct queue_policy *policy, const char *text, struct error *err)
{
    bool ok = set_delay_or_off(&policy->quota_preemption_delay, text, err);

    /* YuniKorn reads 0 as off. */
    if (policy->quota_preemption_delay == 0)
        policy->quota_preemption_delay = TIME_NEVER;
    return ok;
}

static bool set_weight(struct queue_policy *policy, const char *text, struct error *err)
{
    double weight = 0;

    if (!weight_parse(text, &weight, err))
        return false;
    if (weight < 0.001)
        return error_set(err, "\"%s\" is below the least weight, 0.001", text);
    policy->weight = weight;
    return true;
}

static bool set_half_life(struct queue_policy *policy, const char *text, struct error *err)
{
    int64_t half_life = 0;

    if (!set_delay_or_off(&half_life, text, err))
        return false;
    if (half_life < SECOND_MS)
        return error_set(err, "\"%s\" is below 1s; write off to ignore past use", text);
    policy->half_life = half_life;
    return true;
}

/* In much of the world "12.000" is twelve thousand, and to YAML 1.1 "0100" is sixty-four. */
static bool reads_two_ways(const char *number)
{
    size_t whole = strspn(number, DIGITS);
    bool has_thousands = whole >= 1 && whole <= 3 && number[whole] == '.' &&
                         strspn(number + whole + 1, DIGITS) == 3 && !number[whole + 4];

    return *number == '0' ? whole > 1 : has_thousands;
}

/* Only digits and a point, since "1,500" and "1k" could each be read in two ways. Tools that
 * rewrite YAML may give a large number an exponent. */
static bool set_budget(struct queue_policy *policy, const char *text, struct error *err)
{
    char *end = NULL;
    double hours = strtod(text, &end);

    if (end == text || *end || text[strspn(text, DIGITS ".eE+-")] || reads_two_ways(text) ||
        !(hours >= 0 && hours <= BUDGET_HOURS_MAX)) {
        return error_set(err, "\"%s\" is not a number of GPU-hours from 0 to %.0f, such as 1500",
                         text, BUDGET_HOURS_MAX);
    }
    policy->has_budget = true;
    policy->budget = hours * HOUR_MS;
    return true;
}

static bool set_budget_period(struct queue_policy *policy, const char *text, struct error *err)
{
    int index = (int)policy->budget_period;
    bool ok = word_parse(text, period_names, &index, err);

    policy->budget_period = (enum period)index;
    return ok;
}

static bool set_admission(struct queue_policy *policy, const char *text, struct error *err)
{
    bool hold = false;
    bool ok = set_flag(&hold, "open", "hold", text, err);

    policy->hold |= hold;
    return ok;
}

static bool set_reclaim(struct queue_policy *policy, const char *text, struct error *err)
{
    static const enum queue_reclaim meanings[] = {QUEUE_RECLAIM_ANY, QUEUE_RECLAIM_NEVER,
                                                  QUEUE_RECLAIM_LOWER, QUEUE_RECLAIM_NOT_HIGHER,
                                                  QUEUE_RECLAIM_ANY};
    int index = 0;

    if (!word_parse(text, WORDS("default", "never", "lower-priority", "not-higher", "any"), &index,
                    err))
        return false;
    policy->reclaim = meanings[index];
    return true;
}

static bool set_within_queue(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_flag(&policy->preempt_within_queue, "never", "lower-priority", text, err);
}

static bool set_min_runtime(struct queue_policy *policy, const char *text, struct error *err)
{
    return duration_parse(text, &policy->min_runtime, err);
}

static bool set_reservation_delay(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_delay_or_off(&policy->reservation_delay, text, err);
}

static bool set_autoscale_delay(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_delay_or_off(&policy->autoscale_delay, text, err);
}

static bool set_backfill(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_flag(&policy->evictable_backfill, "declared", "evictable", text, err);
}

static bool set_gpu_sharing(struct queue_policy *policy, const char *text, struct error *err)
{
    int index = (int)policy->gpu_sharing;
    bool ok = word_parse(text, WORDS("any", "exclusive", "shared"), &index, err);

    policy->gpu_sharing = (enum queue_gpu_sharing)index;
    return ok;
}

/* Elsewhere 0 may mean either no time or no limit, so it is refused. */
static bool set_limit(int64_t *limit, const char *text, struct error *err)
{
    int64_t ms = 0;

    if (!set_delay_or_off(&ms, text, err))
        return false;
    if (ms < SECOND_MS)
        return error_set(err, "\"%s\" is less than a second; for no limit, write off", text);
    *limit = ms == TIME_NEVER ? 0 : ms;
    return true;
}

static bool set_runtime_default(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_limit(&policy->runtime_default, text, err);
}

static bool set_runtime_max(struct queue_policy *policy, const char *text, struct error *err)
{
    return set_limit(&policy->runtime_max, text, err);
}

static const struct property {
    const char *key;
    setter *set;   /* NULL for one that means nothing to a gang scheduler */
    bool lenient;  /* YuniKorn accepts a file with a bad value here, so that is only a warning */
    bool own_only; /* not inherited */
} properties[] = {
    {"application.sort.policy", set_sort, .lenient = true},
    {"application.sort.priority", set_sort_priority, .lenient = true},
    {"application.unschedasks.backoff", NULL, .lenient = true},
    {"application.unschedasks.backoff.delay", NULL, .lenient = true},
    {"priority.offset", set_offset, .lenient = true, .own_only = true},
    {"priority.policy", set_priority_fence, .lenient = true, .own_only = true},
    {"preemption.policy", set_preemption, .lenient = true},
    {"preemption.delay", set_preemption_delay, .lenient = true},
    {"quota.preemption.delay", set_quota_delay, .lenient = true},
    {"weight", .set = set_weight, .own_only = true},
    {"fairshare.half-life", .set = set_half_life},
    {"budget.gpu-hours", .set = set_budget, .own_only = true},
    {"budget.period", .set = set_budget_period},
    {"admission", .set = set_admission},
    {"preemption.reclaim", .set = set_reclaim},
    {"preemption.within-queue", .set = set_within_queue},
    {"preemption.min-runtime", .set = set_min_runtime},
    {"preemption.max-grace", .set = set_max_grace},
    {"priority.max", .set = set_priority_max},
    {"reservation.delay", .set = set_reservation_delay},
    {"reservation.backfill", .set = set_backfill},
    {"autoscale.delay", .set = set_autoscale_delay},
    {"muster/gpu-sharing", .set = set_gpu_sharing},
    {"runtime.default", .set = set_runtime_default},
    {"runtime.max", .set = set_runtime_max},
};

static const struct property *find_property(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(properties); i++) {
        if (text_equal(key, properties[i].key))
            return &properties[i];
    }
    return NULL;
}

void properties_inherit(struct queue_settings *child, const struct queue_settings *parent)
{
    child->policy = queue_policy_inherit(&parent->policy);
    VEC_EACH (each, &parent->properties) {
        const struct property *known = find_property(each->key);

        if (!known || known->own_only)
            continue;
        if (known->set != set_preemption || child->policy.preemption == QUEUE_PREEMPTION_DISABLED)
            queue_settings_put(child, each->key, each->value);
    }
}

static void warn_unknown(struct reader *r, const struct yaml_entry *entry)
{
    struct suggestion near = {.word = entry->key};

    for (size_t i = 0; i < ARRAY_LEN(properties); i++)
        suggestion_offer(&near, properties[i].key);
    if (suggestion_is_close(&near)) {
        reader_warn(r, entry->line, "unknown property \"%s\" has no effect; did you mean \"%s\"?",
                    entry->key, near.best);
    } else {
        reader_warn(r, entry->line, "unknown property \"%s\" has no effect", entry->key);
    }
}

static bool read_property(struct reader *r, const struct yaml *map, const struct yaml_entry *entry,
                          struct queue_settings *settings)
{
    const struct property *known = find_property(entry->key);
    const char *text = "";
    struct error cause;

    if (!reader_text(r, map, entry->key, &text))
        return false;
    if (strlen(entry->key) > PROPERTY_BYTES_MAX || strlen(text) > PROPERTY_BYTES_MAX) {
        return reader_fail(r, entry->line, "a property's key and value may have %d bytes each",
                           PROPERTY_BYTES_MAX);
    }
    if (!known)
        warn_unknown(r, entry);
    if (known && known->set && !known->set(&settings->policy, text, &cause)) {
        if (!known->lenient)
            return reader_fail(r, entry->line, "property %s: %s", entry->key, cause.text);
        reader_warn(r, entry->line, "property %s is ignored: %s", entry->key, cause.text);
        return true;
    }
    if (known && known->set == set_admission && settings->policy.hold &&
        strcasecmp(text, "hold") != 0) {
        reader_warn(r, entry->line, "admission stays on hold, because a queue above is held");
        return true;
    }
    queue_settings_put(settings, entry->key, text);
    return true;
}

/* An inherited default only gives way to the maximum. */
static bool check_runtimes(struct reader *r, const struct yaml *map,
                           const struct queue_policy *policy)
{
    const struct yaml *own = yaml_get(map, "runtime.default");

    return !own || !policy->runtime_max || policy->runtime_default <= policy->runtime_max ||
           reader_fail(r, own->line, "property runtime.default: %s is above runtime.max",
                       own->text);
}

bool properties_read(struct reader *r, const struct yaml *owner, struct queue_settings *settings)
{
    const struct yaml *map = NULL;

    if (!reader_map(r, owner, "properties", &map))
        return false;
    if (!map)
        return true;
    if (map->entries.len > PROPERTIES_MAX)
        return reader_fail(r, map->line, "there are more than %d properties", PROPERTIES_MAX);
    VEC_EACH (entry, &map->entries) {
        if (!read_property(r, map, entry, settings))
            return false;
    }
    return check_runtimes(r, map, &settings->policy);
}
