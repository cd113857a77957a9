#include "api/v1/namespaces.h"

#include "api/sight.h"
#include "api/state.h"
#include "base/text.h"

/* Kubernetes cannot list where a user has a right, so each namespace costs a question. */
#define ASKED_MAX 200
#define SERVICE_ACCOUNT "system:serviceaccount:"

/* The candidates are the call's `keys`, and its `cursor` is at the one that is being asked about.
 */
struct search {
    struct names allowed;
    bool is_complete;
};

static void release_search(void *data)
{
    names_clear(&((struct search *)data)->allowed);
    free(data);
}

static void add_candidate(struct call *call, struct strmap *seen, const char *namespace)
{
    struct search *search = call->data;

    if (strmap_get(seen, namespace))
        return;
    if (call->keys.len == ASKED_MAX) {
        search->is_complete = false;
        return;
    }
    strmap_put(seen, namespace, call);
    names_add(&call->keys, namespace);
}

/* Those that have jobs, the likeliest first. */
static void choose_candidates(struct call *call)
{
    const char *user = json_text_or_empty(call->user, "username");
    const struct journal *journal = &call->api->journal;
    struct strmap seen = {0};

    if (text_starts_with(user, SERVICE_ACCOUNT)) {
        const char *rest = user + strlen(SERVICE_ACCOUNT);
        char *home = xstrndup(rest, strcspn(rest, ":"));

        add_candidate(call, &seen, home);
        free(home);
    }
    VEC_EACH (entry, &journal->listed) {
        if (text_equal((*entry)->user, user))
            add_candidate(call, &seen, (*entry)->namespace);
    }
    VEC_EACH (entry, &journal->listed)
        add_candidate(call, &seen, (*entry)->namespace);
    strmap_clear(&seen, NULL);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void reply(struct call *call, bool may_read_all)
{
    struct search *search = call->data;

    VEC_SORT(&search->allowed, compare_names);
    begin_map(&call->out, NULL);
    put_flag(&call->out, "all", may_read_all);
    put_flag(&call->out, "complete", search->is_complete);
    begin_list(&call->out, "items");
    VEC_EACH (name, &search->allowed)
        put_text(&call->out, NULL, *name);
    end_list(&call->out);
    end_map(&call->out);
    call_reply(call);
}

static void ask_next(struct call *call);

static void on_answer(struct call *call)
{
    if (call->first_right == 0)
        names_add(&((struct search *)call->data)->allowed, call->keys.items[call->cursor]);
    call->cursor++;
    ask_next(call);
}

static void ask_next(struct call *call)
{
    if (call->cursor == call->keys.len) {
        reply(call, false);
        return;
    }

    const struct right right = {
        .verb = "list", .resource = "pods", .namespace = call->keys.items[call->cursor]};

    review_first_right(call, &right, 1, on_answer);
}

static void search_namespaces(struct call *call)
{
    if (sight_covers(call, NULL, "")) {
        reply(call, true);
        return;
    }
    choose_candidates(call);
    ask_next(call);
}

void list_namespaces(struct call *call)
{
    call->data = xmemdup(&(struct search){.is_complete = true}, sizeof(struct search));
    call->release = release_search;
    sight_review(call, NULL, search_namespaces);
}
