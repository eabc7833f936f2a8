/* Chained buckets, and a ring in order of use. Entries are destroyed outside the lock. */
#include "core/base/cache.h"

#include <pthread.h>

enum {
    BUCKETS = 4096
};

struct td_cache {
    pthread_mutex_t lock;
    td_cache_stats stats;
    td_cached ring; /* ring.older is the newest entry, and ring.newer the oldest */
    td_cached *buckets[BUCKETS];
};

td_cache *td_cache_new(td_ctx *cx, size_t limit)
{
    td_cache *cache = td_alloc_zeroed(cx, 1, sizeof *cache);
    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    cache->stats.limit = limit;
    cache->ring.newer = cache->ring.older = &cache->ring;
    return cache;
}

void td_cache_free(td_cache *cache)
{
    if (!cache)
        return;
    while (td_cache_evict(cache))
        ;
    pthread_mutex_destroy(&cache->lock);
    td_free(cache);
}

static td_cached **link_of(td_cache *cache, td_digest key)
{
    td_cached **link = &cache->buckets[key.low % BUCKETS];
    while (*link && !td_digest_equal((*link)->key, key))
        link = &(*link)->chain;
    return link;
}

static void leave_ring(td_cached *entry)
{
    entry->newer->older = entry->older;
    entry->older->newer = entry->newer;
}

static void enter_ring(td_cache *cache, td_cached *entry)
{
    entry->newer = &cache->ring;
    entry->older = cache->ring.older;
    entry->older->newer = entry;
    cache->ring.older = entry;
}

/* Hands the cache's reference to the caller. */
static td_cached *detach(td_cache *cache, td_digest key)
{
    td_cached **link = link_of(cache, key), *entry = *link;
    if (entry) {
        *link = entry->chain;
        leave_ring(entry);
        cache->stats.entries--;
        cache->stats.bytes -= entry->bytes;
    }
    return entry;
}

td_cached *td_cache_get(td_cache *cache, td_digest key)
{
    pthread_mutex_lock(&cache->lock);
    td_cached *entry = *link_of(cache, key);
    if (entry) {
        atomic_fetch_add(&entry->refs, 1);
        leave_ring(entry);
        enter_ring(cache, entry);
    }
    ++*(entry ? &cache->stats.hits : &cache->stats.misses);
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

void td_cache_put(td_cache *cache, td_cached *entry)
{
    if (entry->bytes > cache->stats.limit)
        return;
    atomic_fetch_add(&entry->refs, 1);
    pthread_mutex_lock(&cache->lock);
    td_cached *replaced = detach(cache, entry->key);
    entry->chain = NULL;
    *link_of(cache, entry->key) = entry;
    enter_ring(cache, entry);
    cache->stats.entries++;
    cache->stats.bytes += entry->bytes;
    pthread_mutex_unlock(&cache->lock);
    td_cached_unref(replaced);
    while (td_cache_read_stats(cache).bytes > cache->stats.limit)
        td_cache_evict(cache);
}

void td_cache_remove(td_cache *cache, td_digest key)
{
    pthread_mutex_lock(&cache->lock);
    td_cached *entry = detach(cache, key);
    pthread_mutex_unlock(&cache->lock);
    td_cached_unref(entry);
}

bool td_cache_evict(td_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    td_cached *entry = cache->stats.entries ? detach(cache, cache->ring.newer->key) : NULL;
    pthread_mutex_unlock(&cache->lock);
    td_cached_unref(entry);
    return entry != NULL;
}

td_cache_stats td_cache_read_stats(td_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    td_cache_stats stats = cache->stats;
    pthread_mutex_unlock(&cache->lock);
    return stats;
}

void td_cached_unref(td_cached *entry)
{
    if (entry && atomic_fetch_sub(&entry->refs, 1) == 1)
        entry->destroy(entry);
}
