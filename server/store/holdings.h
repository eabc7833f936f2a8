/* What each workspace holds now, in memory. Safe from any thread. */
#ifndef SERVER_STORE_HOLDINGS_H
#define SERVER_STORE_HOLDINGS_H

#include <pthread.h>

#include "core/base/map.h"
#include "proto/body/bundle.h"
#include "server/store/snapshot.h"

typedef struct store_limits {
    size_t workspaces;         /* one exists while it is not empty */
    size_t items[SHELF_COUNT]; /* in each workspace */
} store_limits;

typedef struct holdings {
    store_limits limits;
    pthread_mutex_t lock; /* guards `spaces`, and is held only for moments */
    td_map spaces;
    _Atomic uint64_t last_version;
} holdings;

void holdings_init(holdings *h, store_limits limits);
void holdings_fini(holdings *h);

snapshot holdings_snapshot(holdings *h, const char *workspace);

/* Fails if one workspace may not hold that many. */
bool holdings_check_count(td_ctx *cx, const holdings *h, shelf on, size_t count);
/* Fails if storing tensors of these names would now pass a limit. */
bool holdings_check_room(td_ctx *cx, holdings *h, const char *workspace, td_names tensors);

/* Makes a place for the workspace, so that publishing it cannot fail. Publish it afterwards. */
bool holdings_reserve(td_ctx *cx, holdings *h, const char *workspace);
/* Makes `next` what the workspace holds; with `only_over`, only if that is what it holds now. */
void holdings_publish(td_ctx *cx, holdings *h, const char *workspace, const snapshot *next,
                      const snapshot *only_over);

/* For start-up: the workspace's trees, to fill in place. No limit applies. */
snapshot *holdings_fill(td_ctx *cx, holdings *h, const char *workspace);

/* Names the next workspace that holds something expired. `*cursor` starts at 0. A pass may miss one
 * while others come and go. */
bool holdings_next_expired(holdings *h, size_t *cursor, char workspace[TD_MAX_NAME_BYTES + 1]);

#endif
