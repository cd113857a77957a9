/* usage.c - what each user and group runs, queue by queue. It joins every job with the tree, so it
 * is worked out in a snapshot, which frees nothing. */
#include "api/routes.h"
#include "api/ws/ws.h"
#include "queue/account.h"

struct running {
    const char *app_id;
    const char *group; /* that it is charged to, or NULL */
};

/* A meter with the jobs that it counts, and the same name's meters one level down. */
struct usage {
    const struct meter *meter;
    VEC(struct running) jobs;
    VEC(const struct usage *) children;
};

struct survey {
    enum meter_kind kind;
    struct strmap by_meter;
    struct strmap roots; /* by the name of the user or group */
};

static struct usage *usage_of(struct survey *survey, const struct meter *meter)
{
    char *key = xasprintf("%p", (const void *)meter);
    struct usage *usage = strmap_get(&survey->by_meter, key);
    const struct queue *parent = meter->queue->parent;

    if (!usage) {
        usage = xcalloc(1, sizeof(*usage));
        usage->meter = meter;
        strmap_put(&survey->by_meter, key, usage);
        if (parent) {
            const struct strmap *meters =
                meter->kind == METER_USER ? &parent->users : &parent->groups;
            struct usage *above = usage_of(survey, strmap_get(meters, meter->name));

            VEC_PUSH(&above->children, usage);
        } else {
            strmap_put(&survey->roots, meter->name, usage);
        }
    }
    free(key);
    return usage;
}

static void add_job(struct survey *survey, const struct journal_entry *job,
                    const struct account *account)
{
    struct running running = {job->app_id, NULL};

    VEC_EACH (meter, &account->meters) {
        if ((*meter)->kind == METER_GROUP)
            running.group = (*meter)->name;
    }
    VEC_EACH (meter, &account->meters) {
        struct usage *usage = (*meter)->kind == survey->kind ? usage_of(survey, *meter) : NULL;

        if (usage && entry_is_admitted(job))
            VEC_PUSH(&usage->jobs, running);
    }
}

static void put_app_ids(struct writer *out, const char *key, const struct usage *usage)
{
    size_t start = begin_list(out, key);

    VEC_EACH (job, &usage->jobs)
        put_text(out, NULL, job->app_id);
    end_or_omit(out, start, end_list);
}

static void put_usage(struct writer *out, const char *key, const struct usage *usage)
{
    const struct meter *meter = usage->meter;

    begin_map(out, key);
    put_text(out, "queuePath", meter->queue->path);
    ws_put_resources(out, "resourceUsage", &meter->used, meter->queue);
    put_app_ids(out, "runningApplications", usage);
    ws_put_limits(out, "maxResources", meter->max);
    put_nonzero(out, "maxApplications", meter->max_jobs);
    if (usage->children.len) {
        begin_list(out, "children");
        VEC_EACH (child, &usage->children)
            put_usage(out, NULL, *child);
        end_list(out);
    }
    end_map(out);
}

static void put_groups(struct writer *out, const struct usage *usage)
{
    size_t start = begin_map(out, "groups");

    VEC_EACH (job, &usage->jobs)
        put_text(out, job->app_id, job->group);
    end_or_omit(out, start, end_map);
}

static void put_holder(struct writer *out, const struct usage *root)
{
    bool is_user = root->meter->kind == METER_USER;

    begin_map(out, NULL);
    put_text(out, is_user ? "userName" : "groupName", root->meter->name);
    if (is_user)
        put_groups(out, root);
    else
        put_app_ids(out, "applications", root);
    put_usage(out, "queues", root);
    end_map(out);
}

static int write_usage(struct call *call)
{
    enum meter_kind kind = strstr(call->route->pattern, "/usage/user") ? METER_USER : METER_GROUP;
    struct survey survey = {.kind = kind};
    struct gang_view gang;

    VEC_EACH (job, &call->api->journal.listed) {
        if (sched_gang_view(call->api->sched, (*job)->uid, &gang) && gang.account)
            add_job(&survey, *job, gang.account);
    }
    if (call->params.len == 1) {
        begin_list(&call->out, NULL);
        STRMAP_EACH (root, &survey.roots)
            put_holder(&call->out, root.value);
        end_list(&call->out);
        return 200;
    }

    const struct usage *root = strmap_get(&survey.roots, call->params.items[1]);

    if (!root)
        return snapshot_fail(call, 404, "%s not found", kind == METER_USER ? "User" : "Group");
    put_holder(&call->out, root);
    return 200;
}

void ws_usage(struct call *call)
{
    snapshot_run(call, write_usage, call_reply);
}
