/* Keyed 128-bit digests (SipHash-1-3). Clients choose the names and programs that get hashed, and
 * the secret key keeps them from choosing collisions. */
#ifndef TD_BASE_HASH_H
#define TD_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct td_digest {
    uint64_t low, high;
} td_digest;

typedef struct td_hasher {
    uint64_t v[4];
} td_hasher;

/* Fresh random bits from the system. */
td_digest td_entropy(void);

td_hasher td_hasher_start(td_digest key);
void td_hash_word(td_hasher *hasher, uint64_t word);
/* The size is hashed too, so consecutive fields cannot run into each other. */
void td_hash_bytes(td_hasher *hasher, const void *bytes, size_t size);
/* NULL hashes differently from every string. */
void td_hash_text(td_hasher *hasher, const char *text);
td_digest td_hasher_digest(td_hasher hasher);

static inline bool td_digest_equal(td_digest a, td_digest b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
