#include "api/v1/job_timing.h"

#include "api/parents.h"
#include "base/text.h"
#include "sched/after.h"
#include "workload/request.h"

static void put_seconds(struct writer *out, const char *key, int64_t ms)
{
    if (ms)
        put_number(out, key, (double)ms / 1000);
}

static void put_run_times(struct writer *out, const struct journal_entry *entry,
                          const struct gang_view *gang, const struct job_request *request)
{
    const struct time_limit *time = gang->time;
    int64_t asked = request && !entry_is_admitted(entry) ? request->runtime_limit : 0;

    if (!entry_is_finished(entry))
        put_seconds(out, "expectedRuntimeSeconds", gang->runtime);
    put_seconds(out, "runtimeLimitSeconds", time && time->limit ? time->limit : asked);
    if (time && time->since && !entry_is_finished(entry))
        put_time(out, "outOfTimeAt", time->since + time->limit - time->spent);
}

static void put_eviction(struct writer *out, const struct sched *sched, const char *uid)
{
    struct gang_status status;

    if (!sched_gang_status(sched, uid, &status) || !status.deferred_until)
        return;
    begin_map(out, "eviction");
    put_time(out, "time", status.deferred_until);
    put_text(out, "message", status.deferred_text);
    end_map(out);
}

/* Of several jobs with one name, the newest counts. */
static void find_namesakes(struct strmap *by_name, const struct journal *journal,
                           const char *namespace, const char *after)
{
    VEC_EACH (each, &journal->listed) {
        if ((*each)->namespace != namespace || !strstr(after, (*each)->name))
            continue;

        char *name = after_name((*each)->kind, (*each)->name);
        const struct journal_entry *other = strmap_get(by_name, name);

        if (!other || other->serial < (*each)->serial)
            strmap_put(by_name, name, *each);
        free(name);
    }
}

static void put_dependencies(struct writer *out, const struct journal *journal,
                             const char *namespace, const char *after, const char *met)
{
    struct names names = {0};
    struct strmap by_name = {0};

    after_split(after, &names);
    find_namesakes(&by_name, journal, namespace, after);
    begin_list(out, "dependencies");
    VEC_EACH (name, &names) {
        const struct journal_entry *other = entry_shown(strmap_get(&by_name, *name));
        size_t kind_len = strcspn(*name, "/");

        begin_map(out, NULL);
        put_textf(out, "kind", "%.*s", (int)kind_len, *name);
        put_text(out, "name", *name + kind_len + 1);
        put_flag(out, "met", after_has(met, *name) || (other && other->state == STATE_SUCCEEDED));
        put_text(out, "state", other ? job_state_names[other->state] : NULL);
        end_map(out);
    }
    end_list(out);
    strmap_clear(&by_name, NULL);
    names_clear(&names);
}

void put_timing(struct writer *out, const struct journal *journal,
                const struct journal_entry *entry, const struct gang_view *gang,
                const struct workload *workload)
{
    const struct job_request *request = workload->request;

    put_run_times(out, entry, gang, request);
    put_eviction(out, journal->sched, entry->uid);
    if (!request)
        return;
    put_seconds(out, "noticeSeconds", request->notice);
    put_time(out, "startAfter", request->not_before);
    if (request->after)
        put_dependencies(out, journal, entry->namespace, request->after, workload->after_met);
}
