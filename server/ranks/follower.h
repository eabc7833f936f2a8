/* The life of every rank but 0. It has no store and no port. */
#ifndef SERVER_RANKS_FOLLOWER_H
#define SERVER_RANKS_FOLLOWER_H

#include "server/ranks/ranks.h"

/* Takes part in each run until the leader dismisses it. */
void follower_serve(td_runtime *runtime, ranks *r);

#endif
