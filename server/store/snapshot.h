/* A workspace at one instant. What had expired by then is not in it, though its trees may hold it
 * still, so read through these functions. */
#ifndef SERVER_STORE_SNAPSHOT_H
#define SERVER_STORE_SNAPSHOT_H

#include "server/store/tree.h"

/* Tensors and graphs are named apart. */
typedef enum shelf {
    SHELF_TENSORS,
    SHELF_GRAPHS,
    SHELF_COUNT
} shelf;

/* "tensor" or "graph". */
const char *shelf_noun(shelf on);

/* It keeps all that it holds alive, so hold it briefly. Zeroed is empty. */
typedef struct snapshot {
    tree *shelves[SHELF_COUNT];
    instant now;
} snapshot;

snapshot snapshot_copy(const snapshot *snap);
void snapshot_fini(snapshot *snap);

/* Borrowed from the snapshot, or NULL. It may be damaged: see item_check. */
item *snapshot_find(const snapshot *snap, shelf on, const char *name);
/* A sound item. Fails with TD_NOT_FOUND, offering the nearest name, or as item_check does. */
item *snapshot_need(td_ctx *cx, const snapshot *snap, shelf on, const char *name);
/* As tree_walk. */
bool snapshot_walk(const snapshot *snap, shelf on, const char *prefix, const char *after,
                   item_visitor *visit, void *arg);
/* Visits a bounded number of names, for an error to choose the nearest from. */
void snapshot_sample(const snapshot *snap, shelf on, const char *prefix,
                     void (*visit)(void *arg, const char *name), void *arg);

typedef struct usage {
    size_t items[SHELF_COUNT];
    size_t bytes; /* what a quota counts: tensors' elements and graphs' definitions */
} usage;

/* Takes time for each expired item that is not yet swept. */
usage snapshot_usage(const snapshot *snap);
/* Takes none, and counts those items too. */
usage snapshot_usage_at_most(const snapshot *snap);

#endif
