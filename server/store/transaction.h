/* Changes to one workspace that are made all at once or not at all. */
#ifndef SERVER_STORE_TRANSACTION_H
#define SERVER_STORE_TRANSACTION_H

#include <sys/queue.h>

#include "server/store/condition.h"
#include "server/store/holdings.h"

/* What stored data must leave free, so that a full daemon can still be read. */
#define STORE_HEADROOM (256 << 10)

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

/* One with no changes only sweeps what has expired. */
typedef struct transaction {
    td_ctx *cx; /* takes the error, and can stop the work until the changes are decided */
    const char *workspace;
    change *changes;
    size_t count;
    size_t quota; /* the bytes that the workspace may grow to; 0 is none */
    void (*done)(struct transaction *t);

    /* The writer's, which start as zeros. */
    STAILQ_ENTRY(transaction) link;
    size_t filed;  /* changes whose contents are in files, or need none */
    size_t offset; /* into the contents of the next */
    int fd;        /* of its file, while `offset` is not 0 */
} transaction;

/* Makes the changes in `draft`, which a failure leaves as it was. */
bool transaction_apply(transaction *t, holdings *h, snapshot *draft);
/* Makes them in a draft of the workspace, and throws that away. */
void transaction_rehearse(transaction *t, holdings *h);

#endif
