/* The processes of `mpirun tensord --mpi`, and how they keep in step. Rank 0 leads runs, one at a
 * time, and the others follow.
 *
 * Before each exchange of a run, every follower reports whether it has failed, and the leader
 * answers "go" or "stop". So nobody enters a collective that another will miss. The leader may say
 * "stop" before it has the reports, and so never has to wait for the end of a run. */
#ifndef SERVER_RANKS_RANKS_H
#define SERVER_RANKS_RANKS_H

#include "core/train/team.h"

typedef struct ranks ranks;

/* Fails in all ranks unless they have one version and one instruction set. */
ranks *ranks_join(td_ctx *cx);
/* The leader's also dismisses the followers. Accepts NULL. */
void ranks_leave(ranks *r);
bool ranks_is_follower(const ranks *r);
/* Fails, for the key "distributed", if `r` is NULL. */
const td_team *ranks_team(td_ctx *cx, const ranks *r);

/* For the leader. Fails with TD_OVERLOADED during another run. */
bool ranks_begin_run(td_ctx *cx, ranks *r);
/* Does not wait, and may be called on any thread. */
void ranks_end_run(ranks *r);

/* For a follower. Sleeps until a run begins, or returns false once it is dismissed. It calls
 * `meanwhile` between naps. */
bool ranks_await_run(ranks *r, void (*meanwhile)(void *arg), void *arg);
/* Reports the context's error, if any, and waits until the leader has ended the run. */
void ranks_await_end(td_ctx *cx, ranks *r);

/* Within a run: copies the leader's bytes to every follower. */
bool ranks_share(td_ctx *cx, ranks *r, void *bytes, size_t size);

#endif
