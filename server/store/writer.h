/* The store's own thread. It alone touches the disk, and it sweeps what has expired. */
#ifndef SERVER_STORE_WRITER_H
#define SERVER_STORE_WRITER_H

#include "server/store/disk.h"

typedef struct writer writer;

/* `d` may be NULL, and then it only sweeps. */
writer *writer_start(td_ctx *cx, holdings *h, disk *d);
/* Finishes what was submitted first. */
void writer_stop(writer *w);

/* Never waits for the disk. */
void writer_submit(writer *w, transaction *t);

#endif
