/* The open connections, and the limits that keep slow and idle clients from holding them. One that
 * must go has its socket shut down, and is closed by whoever reads that. For the I/O thread only.
 */
#ifndef SERVER_HTTP_CONNECTIONS_H
#define SERVER_HTTP_CONNECTIONS_H

#include <sys/queue.h>

#include "core/base/heap.h"
#include "server/config/limits.h"

enum {
    /* Accepted beyond the limit, to take the place of an idle one or to be refused in words. */
    SPARE_CONNECTIONS = 64
};

typedef enum phase {
    PHASE_IDLE, /* between requests */
    PHASE_HEAD,
    PHASE_UPLOAD,
    PHASE_WORK, /* the client waits for the daemon */
    PHASE_DOWNLOAD,
    PHASE_CUT_OFF
} phase;

typedef struct peer peer; /* the far end of one connection */
typedef TAILQ_HEAD(peer_list, peer) peer_list;

typedef struct connections {
    size_t count, limit; /* without those that are cut off */
    bool encrypted;      /* so nothing can be said to one that is cut off */
    /* Told of a download that keeps up. The send buffer may hide that from its writer for minutes.
     */
    void (*keeps_up)(void *owner);
    peer_list idle, busy; /* the first has those with no whole head, oldest first */
} connections;

void connections_init(connections *all, size_t limit, bool encrypted,
                      void (*keeps_up)(void *owner));

/* Past the limit, the one that has been idle longest is cut off. NULL if there is no memory. */
peer *peer_new(connections *all, td_heap *heap, int fd, void *owner);
/* Both accept NULL. */
void peer_enter(peer *c, phase next);
void peer_free(peer *c);

/* False, with TD_OVERLOADED, if more than the limit are in the middle of a request. */
bool connections_admit(td_ctx *cx, connections *all);
/* Cuts off those that are too slow. A phase is timed from the first patrol that sees it. */
void connections_patrol(connections *all, uint64_t now);

#endif
