/* Open addressing with linear probing, at most half full. */
#include "core/base/map.h"

#include <string.h>

static uint64_t hash_of(const td_map *map, const char *key)
{
    td_hasher hasher = td_hasher_start(map->secret);
    td_hash_text(&hasher, key);
    return td_hasher_digest(hasher).low;
}

/* The slot that holds `key`, or the empty one where it belongs. */
static td_map_entry *probe(const td_map *map, const char *key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        td_map_entry *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

td_map_entry *td_map_find(const td_map *map, const char *key)
{
    if (!map->count)
        return NULL;
    td_map_entry *slot = probe(map, key, hash_of(map, key));
    return slot->key ? slot : NULL;
}

static bool grow(td_ctx *cx, td_map *map)
{
    td_map bigger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    bigger.secret = td_heap_secret(cx->heap);
    if (!(bigger.slots = td_alloc_zeroed(cx, bigger.capacity, sizeof *bigger.slots)))
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *probe(&bigger, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    td_free(map->slots);
    *map = bigger;
    return true;
}

td_map_entry *td_map_put(td_ctx *cx, td_map *map, const char *key)
{
    if (2 * map->count >= map->capacity && !grow(cx, map))
        return NULL;
    uint64_t hash = hash_of(map, key);
    td_map_entry *slot = probe(map, key, hash);
    if (!slot->key) {
        *slot = (td_map_entry){.key = key, .hash = hash};
        map->count++;
    }
    return slot;
}

/* Later entries of the run move back into the gap, so no tombstones are needed. */
void td_map_remove(td_map *map, td_map_entry *entry)
{
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(entry - map->slots);
    for (size_t i = (gap + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - gap) & mask)) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap].key = NULL;
    map->count--;
}

void td_map_fini(td_map *map)
{
    td_free(map->slots);
    *map = (td_map){0};
}
