/* Receive a call, take its steps, forget it. */
#include "server/ranks/follower.h"

#include <semaphore.h>
#include <signal.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/base/runtime.h"
#include "server/ranks/cargo.h"

/* A run that soon follows another finds its memory already mapped. */
#define TRIM_IDLE_NANOSECONDS UINT64_C(5000000000)

typedef struct follower {
    td_task task;
    td_runtime *runtime;
    ranks *ranks;
    sem_t dismissed;
} follower;

static void take_part(td_ctx *cx, ranks *r)
{
    cargo c = {0};
    td_trainer *t =
        cargo_receive(cx, r, &c) ? td_trainer_new_in(cx, &c.call, ranks_team(cx, r)) : NULL;
    while (t && td_trainer_step(cx, t) && !td_trainer_outcome(t)->finished)
        continue;
    td_trainer_free(t);
    cargo_fini(&c);
    ranks_await_end(cx, r);
}

static void trim(void *heap)
{
    td_heap_trim(heap, TRIM_IDLE_NANOSECONDS);
}

static void follow_runs(td_task *task)
{
    follower *f = TD_CONTAINER_OF(task, follower, task);
    while (ranks_await_run(f->ranks, trim, f->runtime->heap)) {
        td_ctx cx;
        td_ctx_init(&cx, f->runtime);
        take_part(&cx, f->ranks);
        td_ctx_fini(&cx);
    }
    sem_post(&f->dismissed);
}

/* mpirun passes a signal to every rank, and the leader needs the others while it drains. The work
 * is a task so that --workers counts all the threads that compute, as it does in the leader. */
void follower_serve(td_runtime *runtime, ranks *r)
{
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    follower f = {.task.run = follow_runs, .runtime = runtime, .ranks = r};
    sem_init(&f.dismissed, 0, 0);
    td_pool_submit(runtime->pool, &f.task, TD_LONG);
    while (sem_wait(&f.dismissed) != 0)
        continue;
    sem_destroy(&f.dismissed);
}
