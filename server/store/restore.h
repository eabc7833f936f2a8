/* Start-up: from a data directory to the holdings. */
#ifndef SERVER_STORE_RESTORE_H
#define SERVER_STORE_RESTORE_H

#include "server/store/disk.h"

/* Fills empty holdings, and readies the disk for writing. An item that cannot be read is logged,
 * and stands under its name as a damaged one. A failure changes nothing on the disk. */
bool restore(td_ctx *cx, disk *d, holdings *h);

#endif
