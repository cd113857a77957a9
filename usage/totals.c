#include "usage/totals.h"

#include "base/atom.h"
#include "base/key.h"

static void write_key(struct buffer *text, const struct use_key *key)
{
    buffer_truncate(text, 0);
    key_add_text(text, key->queue);
    key_add_text(text, key->user);
    key_add_text(text, key->namespace);
    key_add_text(text, key->product);
}

/* Rows that have been appended since the last call have no place yet. */
static void index_rows(struct usage_day *day, struct buffer *text)
{
    for (size_t i = strmap_len(&day->places); i < day->rows.len; i++) {
        size_t place = i + 1;

        write_key(text, &day->rows.items[i].of);
        if (!strmap_get(&day->places, text->data))
            strmap_put(&day->places, text->data, xmemdup(&place, sizeof(place)));
    }
}

void usage_day_append(struct usage_day *day, const struct use_key *key, double gpu_ms,
                      double lost_ms)
{
    const struct use_key of = {atom_get(key->queue), atom_get(key->user), atom_get(key->namespace),
                               atom_get(key->product)};

    VEC_PUSH(&day->rows, (struct usage_row){of, gpu_ms, lost_ms});
}

void usage_day_add(struct usage_day *day, const struct use_key *key, double gpu_ms, double lost_ms)
{
    struct buffer text = {0};

    index_rows(day, &text);
    write_key(&text, key);

    const size_t *place = strmap_get(&day->places, text.data);

    buffer_clear(&text);
    if (!place) {
        usage_day_append(day, key, gpu_ms, lost_ms);
        return;
    }
    day->rows.items[*place - 1].gpu_ms += gpu_ms;
    day->rows.items[*place - 1].lost_ms += lost_ms;
}

void usage_day_close(struct usage_day *day)
{
    strmap_clear(&day->places, free);
}

void usage_day_clear(struct usage_day *day)
{
    usage_day_close(day);
    VEC_EACH (row, &day->rows)
        ATOMS_RELEASE(row->of.queue, row->of.user, row->of.namespace, row->of.product);
    VEC_CLEAR(&day->rows);
}

struct usage_day *usage_days_get(struct usage_days *days, int64_t start)
{
    size_t place = days->len;

    while (place > 0 && days->items[place - 1].start >= start)
        place--;
    if (place == days->len || days->items[place].start != start)
        VEC_INSERT(days, place, (struct usage_day){.start = start});
    return &days->items[place];
}

void usage_days_take(struct usage_days *days, struct usage_day *day)
{
    struct usage_day *own = usage_days_get(days, day->start);

    if (!own->rows.len) {
        usage_day_clear(own);
        *own = *day;
        *day = (struct usage_day){0};
        return;
    }
    VEC_EACH (row, &day->rows)
        usage_day_add(own, &row->of, row->gpu_ms, row->lost_ms);
    usage_day_clear(day);
}

void usage_days_clear(struct usage_days *days)
{
    VEC_EACH (day, days)
        usage_day_clear(day);
    VEC_CLEAR(days);
}
