/* The named tensors and graphs of every workspace. Safe from any thread.
 *
 * All reading is from snapshots, which never wait for a writer. All writing is by store_commit. */
#ifndef SERVER_STORE_STORE_H
#define SERVER_STORE_STORE_H

#include "server/store/condition.h"
#include "server/store/tree.h"

typedef struct store store;

/* Tensors and graphs are named apart. */
typedef enum shelf {
    SHELF_TENSORS,
    SHELF_GRAPHS,
    SHELF_COUNT
} shelf;

typedef struct store_limits {
    size_t workspaces;         /* one exists while it is not empty */
    size_t items[SHELF_COUNT]; /* in each workspace */
} store_limits;

store *store_new(td_ctx *cx, store_limits limits);
void store_free(store *s);

/* A workspace at one instant. It keeps all of that alive, so hold it briefly. Zeroed is empty. */
typedef struct snapshot {
    tree *shelves[SHELF_COUNT];
} snapshot;

snapshot store_snapshot(store *s, const char *workspace);
void snapshot_fini(snapshot *snap);
/* Borrowed from the snapshot. Fails with TD_NOT_FOUND, offering the nearest name. */
item *snapshot_need(td_ctx *cx, const snapshot *snap, shelf on, const char *name);
/* Visits a bounded number of names, for an error to choose the nearest from. */
void snapshot_sample(const snapshot *snap, shelf on, const char *prefix,
                     void (*visit)(void *arg, const char *name), void *arg);

typedef enum change_kind {
    CHANGE_PUT,
    CHANGE_REMOVE, /* fails if the name is not there */
    CHANGE_REMOVE_PREFIX
} change_kind;

typedef struct change {
    change_kind kind;
    shelf shelf;
    item *item;       /* to put: new, and given its version by the commit */
    const char *name; /* or prefix, to remove */
    condition condition;
    size_t displaced; /* set by the commit: how many items it replaced or removed */
} change;

/* Makes all the changes at one instant, or none. Work that must stop commits nothing.
 * Commits to one workspace must not overlap: callers take turns. */
bool store_commit(td_ctx *cx, store *s, const char *workspace, change *changes, size_t count);

#endif
