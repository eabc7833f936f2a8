/* A bounded cache of reference-counted things, keyed by digest, dropping the least recently used.
 * Safe from any thread. It never allocates, so the heap can ask it for room at any moment. */
#ifndef TD_BASE_CACHE_H
#define TD_BASE_CACHE_H

#include "core/base/heap.h"

typedef struct td_cache td_cache;

/* Embed one in the thing to cache. Its maker sets the first four fields, with `refs` at 1. */
typedef struct td_cached {
    td_digest key;
    size_t bytes;
    void (*destroy)(struct td_cached *entry);
    atomic_int refs;
    struct td_cached *chain, *newer, *older;
} td_cached;

typedef struct td_cache_stats {
    size_t entries, bytes, limit;
    uint64_t hits, misses;
} td_cache_stats;

td_cache *td_cache_new(td_ctx *cx, size_t limit);
void td_cache_free(td_cache *cache);

/* A new reference, or NULL. */
td_cached *td_cache_get(td_cache *cache, td_digest key);
/* Takes a reference of its own, replacing any entry of that key. Too large an entry is not kept. */
void td_cache_put(td_cache *cache, td_cached *entry);
void td_cache_remove(td_cache *cache, td_digest key);
/* Drops the oldest entry. False if there was none. */
bool td_cache_evict(td_cache *cache);
td_cache_stats td_cache_read_stats(td_cache *cache);

void td_cached_unref(td_cached *entry);

#endif
