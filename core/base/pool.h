/* The one worker pool. It runs whole tasks, and the pieces of the large loops inside them. */
#ifndef TD_BASE_POOL_H
#define TD_BASE_POOL_H

#include "core/base/heap.h"

/* What each piece may use as it likes. Aligned to TD_ALIGN; nothing in it survives the piece. */
#define TD_SCRATCH_BYTES (1 << 20)
/* The nest lies after it. A piece that runs whole kernels, in a context with its scratch and no
 * pool, keeps their operands there. */
#define TD_NEST_BYTES (512 << 10)

typedef struct td_pool td_pool;

td_pool *td_pool_new(td_ctx *cx, int workers);
/* Runs the tasks that are still queued, then stops the workers. */
void td_pool_free(td_pool *pool);
int td_pool_workers(const td_pool *pool);

/* Embed one in the state that it works on. The pool does not touch it once `run` has started. */
typedef struct td_task {
    void (*run)(struct td_task *task);
    struct td_task *next;
} td_task;

/* Short tasks go first, and are also run between the pieces of any context that `yields`. They take
 * a few milliseconds at most; one that finds it has more to do submits itself again as long. No
 * task may wait for another. */
typedef enum td_urgency {
    TD_SHORT,
    TD_LONG
} td_urgency;

void td_pool_submit(td_pool *pool, td_task *task, td_urgency urgency);
/* Takes a task out of its queue. False if it is in none; it is not touched then. */
bool td_pool_withdraw(td_pool *pool, const td_task *task);
/* Tasks that have not started. */
size_t td_pool_queued(const td_pool *pool);

/* If the context `yields`, runs the short tasks that wait. td_proceed and td_parallel do so. A task
 * that is short itself yields only once it has overstayed, and one that is a guest never does. */
void td_pool_yield(const td_ctx *cx);
/* Whether the calling thread's task runs inside another, which stands still meanwhile. */
bool td_pool_is_guest(void);

typedef void td_piece_fn(void *arg, int64_t piece, void *scratch);

/* Runs pieces 0 to count - 1, on the calling thread and on idle workers, in any order. Each thread
 * starts on its own stretch of consecutive pieces. Returns false, with pieces left out, if the
 * context has failed or must stop.
 *
 * Cut pieces by shape, never by the number of workers, wherever the cut could change a rounding.
 * A piece should last 10 microseconds to a millisecond. It must not write to `cx`. */
bool td_parallel(td_ctx *cx, int64_t count, td_piece_fn *piece, void *arg);

#endif
