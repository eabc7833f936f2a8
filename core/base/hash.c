/* SipHash's permutation over a stream of length-prefixed words. */
#include "core/base/hash.h"

#include <string.h>
#include <sys/random.h>

#include "core/tensord.h"

td_digest td_entropy(void)
{
    td_digest bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        bits = (td_digest){td_now(), (uintptr_t)&bits};
    return bits;
}

static inline uint64_t rotate(uint64_t x, int by)
{
    return x << by | x >> (64 - by);
}

static inline void mix(uint64_t *v)
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

td_hasher td_hasher_start(td_digest key)
{
    return (td_hasher){{key.low ^ 0x736f6d6570736575, key.high ^ 0x646f72616e646f83,
                        key.low ^ 0x6c7967656e657261, key.high ^ 0x7465646279746573}};
}

void td_hash_word(td_hasher *hasher, uint64_t word)
{
    hasher->v[3] ^= word;
    mix(hasher->v);
    hasher->v[0] ^= word;
}

void td_hash_bytes(td_hasher *hasher, const void *bytes, size_t size)
{
    const char *at = bytes;
    uint64_t word;
    td_hash_word(hasher, size);
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        td_hash_word(hasher, word);
    }
    if (size) {
        word = 0;
        memcpy(&word, at, size);
        td_hash_word(hasher, word);
    }
}

void td_hash_text(td_hasher *hasher, const char *text)
{
    if (text)
        td_hash_bytes(hasher, text, strlen(text));
    else
        td_hash_word(hasher, UINT64_MAX);
}

static uint64_t squeeze(uint64_t *v)
{
    for (int round = 0; round < 3; round++)
        mix(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

td_digest td_hasher_digest(td_hasher hasher)
{
    td_digest digest;
    hasher.v[2] ^= 0xee;
    digest.low = squeeze(hasher.v);
    hasher.v[1] ^= 0xdd;
    digest.high = squeeze(hasher.v);
    return digest;
}
