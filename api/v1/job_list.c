/* job_list.c - filters, sorts and pages the jobs. */
#include "api/parents.h"
#include "api/rows.h"
#include "api/v1/v1.h"
#include "base/atom.h"
#include "base/text.h"

#define SEARCH_WORDS_MAX 8

enum order {
    BY_STATE,
    BY_CREATED,
    BY_NAME,
    BY_NAMESPACE,
    BY_QUEUE,
    BY_GPUS,
    BY_PRIORITY
};

static const char *const orders[] = {"state", "created", "name",     "namespace",
                                     "queue", "gpus",    "priority", NULL};

/* A part that is NULL or empty lets everything through. */
struct filter {
    const char *namespace; /* an atom */
    const char *queue;
    const char *kind;
    const char *reason;
    struct names words;
};

static void split_words(const char *search, struct names *words)
{
    while (search && *(search += strspn(search, " \t"))) {
        size_t len = strcspn(search, " \t");
        char *word = xstrndup(search, len);

        text_lower(word);
        VEC_PUSH(words, word);
        search += len;
    }
}

static bool passes(const struct filter *filter, const struct journal_entry *entry)
{
    if ((filter->namespace && entry->namespace != filter->namespace) ||
        (filter->queue && !path_is_under(entry->queue, filter->queue)) ||
        (filter->kind && !kind_is_named(entry->kind, filter->kind)) ||
        (filter->reason && (!entry->reason || strcasecmp(entry->reason, filter->reason) != 0)))
        return false;
    VEC_EACH (word, &filter->words) {
        if (!strstr(entry->words, *word))
            return false;
    }
    return true;
}

static struct row row_of(const struct journal_entry *entry, enum order order)
{
    struct row row = {.serial = entry->serial, .item = entry};

    switch (order) {
    case BY_STATE:
        if (entry->state == STATE_WAITING)
            return (struct row){
                {1, -(int64_t)entry->priority, entry->place_at}, NULL, entry->serial, entry};
        return (struct row){
            {entry_is_admitted(entry) ? 0 : 2, -entry->created_at}, NULL, -entry->serial, entry};
    case BY_CREATED:
        row.numbers[0] = entry->created_at;
        break;
    case BY_NAME:
        row.text = entry->name;
        break;
    case BY_NAMESPACE:
        row.text = entry->namespace;
        break;
    case BY_QUEUE:
        row.text = entry->queue ? entry->queue : "";
        break;
    case BY_GPUS:
        row.numbers[0] = entry->gpus;
        break;
    case BY_PRIORITY:
        row.numbers[0] = entry->priority;
        break;
    }
    return row;
}

struct listing {
    const struct journal *journal;
    struct filter filter;
    unsigned states;
    struct page page;
    int64_t counts[STATE_COUNT];
    struct rows rows;
    struct strmap seen; /* those that may be offered more than once */
};

static void offer(struct listing *listing, const struct journal_entry *entry)
{
    if (!passes(&listing->filter, entry) || strmap_get(&listing->seen, entry_shown_uid(entry)))
        return;
    if (entry->parent)
        strmap_put(&listing->seen, entry_shown_uid(entry), listing);
    entry = entry_shown(entry);
    listing->counts[entry->state]++;
    if (listing->states & 1U << entry->state)
        VEC_PUSH(&listing->rows, row_of(entry, (enum order)listing->page.sort));
}

static void offer_occupant(void *context, const struct seat_view *seat)
{
    struct listing *listing = context;
    const struct journal_entry *entry = journal_find(listing->journal, seat->gang);

    if (entry)
        offer(listing, entry);
    if (entry && !entry->parent)
        strmap_put(&listing->seen, entry->uid, listing);
}

static void gather(struct listing *listing, const char *node_name)
{
    const struct journal *journal = listing->journal;

    if (!node_name) {
        VEC_RESERVE(&listing->rows, journal->listed.len);
        VEC_EACH (entry, &journal->listed)
            offer(listing, *entry);
        return;
    }

    const struct node *node = cluster_find_node(sched_cluster(journal->sched), node_name);

    if (node)
        sched_each_occupant(node, offer_occupant, listing);
}

static void write_job(struct call *call, const char *uid)
{
    const struct journal_entry *entry = entry_shown(journal_find(&call->api->journal, uid));
    const size_t *places = call->data;

    if (!entry)
        return;
    begin_map(&call->out, NULL);
    put_job(&call->out, call->api, entry, places[call->cursor - 1]);
    end_map(&call->out);
}

static void send_jobs(struct call *call)
{
    call->data = xcalloc(call->keys.len + 1, sizeof(size_t));
    call->release = free;
    sched_places(call->api->sched, (const char *const *)call->keys.items, call->keys.len,
                 call->data);
    call_stream_items(call, write_job, "]}");
}

void list_jobs(struct call *call)
{
    struct listing listing = {.journal = &call->api->journal, .states = ~0U};
    struct filter *filter = &listing.filter;

    if (!call_query_page(call, orders, &listing.page) ||
        !call_query_choices(call, "state", job_state_names, &listing.states))
        return;
    split_words(call_query(call, "search"), &filter->words);
    if (filter->words.len > SEARCH_WORDS_MAX) {
        names_clear(&filter->words);
        call_fail(call, 400, "search: more than %d words", SEARCH_WORDS_MAX);
        return;
    }
    filter->namespace = atom_get(call_query(call, "namespace"));
    filter->queue = call_query(call, "queue");
    filter->kind = call_query(call, "kind");
    filter->reason = call_query(call, "reason");
    gather(&listing, call_query(call, "node"));
    strmap_clear(&listing.seen, NULL);
    atom_release(filter->namespace);
    names_clear(&filter->words);

    begin_map(&call->out, NULL);
    put_job_counts(&call->out, "counts", listing.counts);
    begin_page(&call->out, &listing.page, listing.rows.len);
    rows_keep_page(&listing.rows, &listing.page);
    VEC_EACH (row, &listing.rows)
        names_add(&call->keys, ((const struct journal_entry *)row->item)->uid);
    VEC_CLEAR(&listing.rows);
    call_continue(call, send_jobs);
}
