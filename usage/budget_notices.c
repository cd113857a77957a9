#include "usage/budget_notices.h"

#include "base/log.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "kube/recorder.h"
#include "net/loop.h"
#include "queue/budget.h"
#include "sched/usage.h"
#include "sched/view.h"
#include "usage/store.h"

#define LOOK_EVERY_MS (2 * SECOND_MS)

struct budget_notices {
    struct cluster_link link;
    char *namespace;
    struct timer timer;
    struct strmap said; /* a struct notice, by the queue's path */
};

struct notice {
    bool is_spent;
    double limit;
    int64_t renews_at;
};

static void say(const struct budget_notices *notices, const struct gpu_budget *budget,
                bool is_spent)
{
    const struct event event = {.api_version = "v1",
                                .kind = "ConfigMap",
                                .object = {notices->namespace, USAGE_CONFIGMAP, "", NULL},
                                .warning = true,
                                .reason = is_spent ? "BudgetSpent" : "BudgetLow"};
    struct buffer text = {0};

    budget_describe(&text, budget);
    buffer_printf(&text, ". %s until the budget renews on %s.",
                  is_spent ? "New jobs wait" : "Once all are used, new jobs wait",
                  date_format(budget->renews_at).text);
    log_warn("%s", text.data);
    recorder_emit(notices->link.recorder, &event, "%s", text.data);
    buffer_clear(&text);
}

static void review(struct budget_notices *notices, const struct gpu_budget *budget)
{
    const struct notice notice = {budget->spent >= budget->limit, budget->limit, budget->renews_at};
    struct notice *said = strmap_get(&notices->said, budget->queue->path);

    if (budget->limit == 0 || budget->spent < BUDGET_WARNING * budget->limit)
        return;
    if (said && said->limit == notice.limit && said->renews_at == notice.renews_at &&
        said->is_spent >= notice.is_spent)
        return;
    free(said);
    strmap_put(&notices->said, budget->queue->path, xmemdup(&notice, sizeof(notice)));
    say(notices, budget, notice.is_spent);
}

static void forget_renewed(struct budget_notices *notices, int64_t now)
{
    STRMAP_EACH (each, &notices->said) {
        if (((const struct notice *)each.value)->renews_at <= now)
            free(strmap_remove(&notices->said, each.key));
    }
}

static void look(void *context)
{
    struct budget_notices *notices = context;
    struct sched *sched = driver_sched(notices->link.driver);
    int64_t now = loop_now(notices->timer.loop);
    struct gpu_budget budget;

    timer_after(&notices->timer, LOOK_EVERY_MS);
    if (!driver_is_deciding(notices->link.driver))
        return;
    sched_count_use(sched, now);
    forget_renewed(notices, now);
    STRMAP_EACH (queue, &sched_tree(sched)->by_path) {
        if (queue_budget(queue.value, &budget))
            review(notices, &budget);
    }
}

struct budget_notices *budget_notices_create(const struct cluster_link *link, const char *namespace)
{
    struct budget_notices *notices = xcalloc(1, sizeof(*notices));

    notices->link = *link;
    notices->namespace = xstrdup(namespace);
    timer_init(&notices->timer, kube_client_loop(link->client), look, notices);
    timer_after(&notices->timer, LOOK_EVERY_MS);
    return notices;
}

void budget_notices_destroy(struct budget_notices *notices)
{
    if (!notices)
        return;
    timer_stop(&notices->timer);
    strmap_clear(&notices->said, free);
    free(notices->namespace);
    free(notices);
}
