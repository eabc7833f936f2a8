/* All that the daemon asks of MPI. One thread at a time may use it. Once it is open nothing here
 * fails: if a rank or a link is lost, MPI ends every rank. */
#ifndef SERVER_RANKS_WIRE_H
#define SERVER_RANKS_WIRE_H

#include "core/tensord.h"

typedef struct wire {
    int rank, size;
    void (*close)(void);

    /* For messages of a kilobyte or two, which leave without waiting for their receiver. */
    void (*send)(int to, const void *message, size_t size);
    /* False, at once, if none has come. */
    bool (*receive)(int from, void *message, size_t size);

    /* Every rank calls these together, and spins until the others have. */
    void (*broadcast)(void *bytes, int size); /* from rank 0 */
    void (*sum)(td_dtype dtype, void *elements, int count);
} wire;

/* Fails in a build without MPI. */
bool wire_open(td_ctx *cx, wire *w);

#endif
