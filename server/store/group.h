/* Committing several transactions with one sync. For the writer's thread. */
#ifndef SERVER_STORE_GROUP_H
#define SERVER_STORE_GROUP_H

#include "server/store/disk.h"

enum {
    MOST_IN_GROUP = 128
};

/* Makes them in order, on the disk (if there is one) and then in the holdings. Their large contents
 * are in files by now. Each succeeds or fails as it would alone, with the outcome in its own
 * context; `cx` is the writer's, and is left clear. */
void group_commit(td_ctx *cx, holdings *h, disk *d, transaction **group, size_t count);

#endif
