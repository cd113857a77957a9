/* backoff.c - delays that grow with each failure, and the random numbers that spread them. */
#include "net/backoff.h"

#include <uv.h>

#include "base/alloc.h"
#include "base/log.h"

int64_t backoff_delay(int failures, int64_t first_ms, int64_t most_ms)
{
    int64_t delay = MIN(first_ms << MIN(failures, 20), most_ms);

    return delay - random_below(delay / 4 + 1);
}

int64_t random_below(int64_t limit)
{
    uint64_t bits = 0;

    if (uv_random(NULL, NULL, &bits, sizeof(bits), 0, NULL) != 0)
        log_fatal("the system gives no random numbers");
    return (int64_t)(bits % (uint64_t)limit);
}
