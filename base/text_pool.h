/* text_pool.h - many small strings that are all freed together. Each costs only its own bytes. */
#ifndef MUSTER_BASE_TEXT_POOL_H
#define MUSTER_BASE_TEXT_POOL_H

#include "base/vec.h"

/* A zeroed struct is empty. */
struct text_pool {
    VEC(char *) blocks;
    char *next; /* in the last block */
    size_t left;
};

/* A copy that stays in place until the pool is cleared. */
const char *text_pool_add(struct text_pool *pool, const char *text);

void text_pool_clear(struct text_pool *pool);

#endif
