/* A hash map from strings to pointers or small integers. It borrows its keys. */
#ifndef TD_BASE_MAP_H
#define TD_BASE_MAP_H

#include "core/base/heap.h"

typedef struct td_map_entry {
    const char *key; /* NULL in an empty slot */
    uint64_t hash;
    union {
        void *pointer;
        size_t index;
    };
} td_map_entry;

/* Zeroed is empty. */
typedef struct td_map {
    td_map_entry *slots;
    size_t count, capacity;
    td_digest secret;
} td_map;

/* An entry stays where it is until the next put or remove. */
td_map_entry *td_map_find(const td_map *map, const char *key);
/* The entry of `key`, added with a zero value if it was absent. */
td_map_entry *td_map_put(td_ctx *cx, td_map *map, const char *key);
void td_map_remove(td_map *map, td_map_entry *entry);
void td_map_fini(td_map *map);

#endif
