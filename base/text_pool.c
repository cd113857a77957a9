/* text_pool.c - lays the strings end to end in blocks. */
#include "base/text_pool.h"

#define BLOCK_BYTES ((size_t)64 << 10)

const char *text_pool_add(struct text_pool *pool, const char *text)
{
    size_t size = strlen(text) + 1;

    if (size > pool->left) {
        pool->left = MAX(size, BLOCK_BYTES);
        pool->next = xmalloc(pool->left);
        VEC_PUSH(&pool->blocks, pool->next);
    }

    const char *copy = memcpy(pool->next, text, size);

    pool->next += size;
    pool->left -= size;
    return copy;
}

void text_pool_clear(struct text_pool *pool)
{
    VEC_EACH (block, &pool->blocks)
        free(*block);
    VEC_CLEAR(&pool->blocks);
    *pool = (struct text_pool){0};
}
