/* hashing.h - uthash, as the maps of base/ use it. */
#ifndef MUSTER_BASE_HASHING_H
#define MUSTER_BASE_HASHING_H

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Takes eight bytes at a time, as the core's keys are long. With uthash's default function the core
 * runs 7% more instructions, and with its HASH_SFH 4% more. */
static inline unsigned hash_text(const char *text, size_t len)
{
    uint64_t hash = len;
    uint64_t word = 0;

    if (len < sizeof(word)) {
        for (size_t i = 0; i < len; i++)
            word = word << 8 | (unsigned char)text[i];
    } else {
        for (size_t i = 0; i + sizeof(word) < len; i += sizeof(word)) {
            memcpy(&word, text + i, sizeof(word));
            hash = hash_mix(hash, word);
        }
        memcpy(&word, text + len - sizeof(word), sizeof(word));
    }
    return (unsigned)hash_mix(hash_mix(hash, word), 0);
}

#define HASH_FUNCTION(key, len, hash) ((hash) = hash_text(key, len))
#define uthash_malloc(size) xmalloc(size)
#include <uthash.h>

#endif
