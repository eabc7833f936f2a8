/* The named tensors and graphs of every workspace. Safe from any thread.
 *
 * All reading is from snapshots, which never wait for a writer. All writing is by store_commit. */
#ifndef SERVER_STORE_STORE_H
#define SERVER_STORE_STORE_H

#include "server/store/transaction.h"

typedef struct store store;

/* With a data directory, which is made if need be, the store is durable, and starts with what that
 * holds. With NULL it is in memory only. */
store *store_open(td_ctx *cx, store_limits limits, const char *directory);
/* Once no commit is under way. */
void store_free(store *s);

bool store_is_durable(const store *s);
snapshot store_snapshot(store *s, const char *workspace);

/* Makes all the changes at one instant or, with an error in t->cx, none. Then it calls t->done, if
 * that is set. Work that must stop commits nothing.
 *
 * In memory, all that happens before it returns, and commits to one workspace must not overlap:
 * callers take turns. A durable store returns at once, and its own thread has `t` and its context
 * until t->done, by when the changes are on the disk. */
void store_commit(store *s, transaction *t);
/* Only reports what would refuse the changes now. It may overlap any commit. */
void store_rehearse(store *s, transaction *t);
/* As holdings_check_room. */
bool store_check_room(td_ctx *cx, store *s, const char *workspace, td_names tensors);

#endif
