/* Two task queues and a list of open loops, served by workers that spin briefly, then sleep. */
#include "core/base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "core/base/arith.h"
#include "core/base/tab.h"

/* Waking a sleeper takes tens of microseconds, longer than most gaps between a plan's loops. */
enum {
    SPIN_NANOSECONDS = 200000,
    SHORT_NANOSECONDS = 5000000,
    MOST_STRETCHES = 32,
    SCRATCH_BYTES = TD_SCRATCH_BYTES + TD_NEST_BYTES
};

/* When the calling thread's task starts to yield. */
static _Thread_local uint64_t yields_from;
#define NEVER UINT64_MAX

typedef struct stretch {
    _Alignas(TD_ALIGN) _Atomic int64_t next;
    int64_t end;
} stretch;

/* One td_parallel, on its caller's stack. */
typedef struct loop {
    const td_ctx *cx;
    td_piece_fn *piece;
    void *arg;
    struct loop *next;
    int seats, joined; /* helpers wanted now, and seen so far; under the pool's lock */
    atomic_int helpers;
    atomic_bool stopped;
    int stretch_count;
    stretch stretches[MOST_STRETCHES];
} loop;

typedef struct queue {
    td_task *first, *last;
    atomic_size_t count;
} queue;

typedef struct worker {
    td_pool *pool;
    pthread_t thread;
    void *scratch;
} worker;

struct td_pool {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    queue queues[2]; /* by td_urgency */
    loop *loops;
    int sleepers, started;
    int spinners; /* that have seen no news yet */
    bool closing;
    atomic_uint news; /* changes whenever there is something new to do */
    worker workers[];
};

/* With the lock held. All the spinners will come, and waking a sleeper holds up the caller too. */
static void announce(td_pool *pool, int wanted)
{
    atomic_fetch_add(&pool->news, 1);
    for (int i = 0; i < wanted - pool->spinners && i < pool->sleepers; i++)
        pthread_cond_signal(&pool->wake);
    pool->spinners = 0;
}

/* With the lock held. */
static td_task *dequeue(queue *q)
{
    td_task *task = q->first;
    if (task) {
        q->first = task->next;
        atomic_fetch_sub(&q->count, 1);
    }
    return task;
}

void td_pool_submit(td_pool *pool, td_task *task, td_urgency urgency)
{
    queue *q = &pool->queues[urgency];
    task->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *(q->first ? &q->last->next : &q->first) = task;
    q->last = task;
    atomic_fetch_add(&q->count, 1);
    announce(pool, 1);
    pthread_mutex_unlock(&pool->lock);
}

bool td_pool_withdraw(td_pool *pool, const td_task *task)
{
    bool found = false;
    pthread_mutex_lock(&pool->lock);
    for (queue *q = pool->queues; q < pool->queues + TD_COUNT_OF(pool->queues) && !found; q++) {
        td_task *before = NULL, **link = &q->first;
        for (; *link && *link != task; link = &before->next)
            before = *link;
        if ((found = *link != NULL)) {
            *link = task->next;
            q->last = task->next ? q->last : before;
            atomic_fetch_sub(&q->count, 1);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}

size_t td_pool_queued(const td_pool *pool)
{
    return atomic_load(&pool->queues[TD_SHORT].count) + atomic_load(&pool->queues[TD_LONG].count);
}

/* Serves only the tasks that are waiting now, so that the long work is not starved in turn. */
void td_pool_yield(const td_ctx *cx)
{
    td_pool *pool = cx->pool;
    size_t waiting = pool && cx->yields ? atomic_load(&pool->queues[TD_SHORT].count) : 0;
    uint64_t from = yields_from;
    if (!waiting || td_now() < from)
        return;
    yields_from = NEVER;
    td_tab *tab = td_tab_open(NULL); /* what a guest frees is not to its host's credit */
    for (; waiting > 0 && !td_stop_reason(cx); waiting--) {
        pthread_mutex_lock(&pool->lock);
        td_task *task = dequeue(&pool->queues[TD_SHORT]);
        pthread_mutex_unlock(&pool->lock);
        if (task)
            task->run(task);
    }
    td_tab_open(tab);
    yields_from = from;
}

bool td_pool_is_guest(void)
{
    return yields_from == NEVER;
}

/* Runs one piece, from stretch `*at` or else from a later one. False when none is left. */
static bool run_piece(loop *l, int *at, void *scratch)
{
    for (int tried = 0; tried < l->stretch_count && !atomic_load(&l->stopped); tried++) {
        stretch *s = &l->stretches[*at];
        int64_t piece = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
        if (piece >= s->end) {
            *at = (*at + 1) % l->stretch_count;
        } else if (td_stop_reason(l->cx)) {
            atomic_store(&l->stopped, true);
        } else {
            l->piece(l->arg, piece, scratch);
            return true;
        }
    }
    return false;
}

/* Called with the lock held, and returns with it held. Whole tasks come before pieces, so a helper
 * gives up its seat when one is waiting. */
static void help(worker *self, loop *l)
{
    td_pool *pool = self->pool;
    int at = ++l->joined % l->stretch_count;
    bool more;
    l->seats--;
    atomic_fetch_add(&l->helpers, 1);
    pthread_mutex_unlock(&pool->lock);
    while ((more = run_piece(l, &at, self->scratch)) && !td_pool_queued(pool))
        ;
    pthread_mutex_lock(&pool->lock);
    l->seats = more ? l->seats + 1 : 0;
    atomic_fetch_sub(&l->helpers, 1); /* the last touch: the owner may return now */
}

/* Called with the lock held, and returns with it held. */
static void await_news(td_pool *pool)
{
    unsigned seen = atomic_load(&pool->news);
    pool->spinners++;
    pthread_mutex_unlock(&pool->lock);
    for (uint64_t end = td_now() + SPIN_NANOSECONDS;
         atomic_load(&pool->news) == seen && td_now() < end;)
        sched_yield();
    pthread_mutex_lock(&pool->lock);
    if (atomic_load(&pool->news) != seen)
        return;
    pool->spinners--;
    pool->sleepers++;
    pthread_cond_wait(&pool->wake, &pool->lock);
    pool->sleepers--;
}

static void *work(void *arg)
{
    worker *self = arg;
    td_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing || td_pool_queued(pool)) {
        td_task *task = dequeue(&pool->queues[TD_SHORT]);
        yields_from = task ? td_now() + SHORT_NANOSECONDS : 0;
        if (task || (task = dequeue(&pool->queues[TD_LONG]))) {
            pthread_mutex_unlock(&pool->lock);
            task->run(task);
            pthread_mutex_lock(&pool->lock);
            continue;
        }
        loop *l = pool->loops;
        while (l && !l->seats)
            l = l->next;
        if (l)
            help(self, l);
        else
            await_news(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void open_loop(td_pool *pool, loop *l)
{
    pthread_mutex_lock(&pool->lock);
    l->next = pool->loops;
    pool->loops = l;
    announce(pool, l->seats);
    pthread_mutex_unlock(&pool->lock);
}

static void close_loop(td_pool *pool, loop *l)
{
    pthread_mutex_lock(&pool->lock);
    loop **link = &pool->loops;
    while (*link != l)
        link = &(*link)->next;
    *link = l->next;
    pthread_mutex_unlock(&pool->lock);
    while (atomic_load(&l->helpers))
        sched_yield();
}

static void init_loop(loop *l, int64_t count, int threads)
{
    l->seats = threads - 1;
    l->joined = 0;
    atomic_init(&l->helpers, 0);
    atomic_init(&l->stopped, false);
    l->stretch_count = (int)td_min(threads, MOST_STRETCHES);
    int64_t length = td_ceil_div(count, l->stretch_count);
    for (int i = 0; i < l->stretch_count; i++) {
        atomic_init(&l->stretches[i].next, i * length);
        l->stretches[i].end = td_min((i + 1) * length, count);
    }
}

bool td_parallel(td_ctx *cx, int64_t count, td_piece_fn *piece, void *arg)
{
    if (td_failed(cx) || (!cx->scratch && !(cx->scratch = td_alloc(cx, SCRATCH_BYTES))))
        return false;
    if (count <= 0)
        return true;
    int threads = cx->pool ? (int)td_min(cx->pool->started, count) : 1;
    loop l; /* not zeroed: most of it is stretches that go unused */
    l.cx = cx;
    l.piece = piece;
    l.arg = arg;
    init_loop(&l, count, threads);
    if (threads > 1)
        open_loop(cx->pool, &l);
    for (int at = 0; run_piece(&l, &at, cx->scratch);)
        td_pool_yield(cx);
    if (threads > 1)
        close_loop(cx->pool, &l);
    return !atomic_load(&l.stopped) || td_proceed(cx);
}

/* Workers start with every signal blocked, which leaves signals to the program's own threads. */
static bool start_worker(td_ctx *cx, td_pool *pool)
{
    worker *w = &pool->workers[pool->started];
    *w = (worker){.pool = pool, .scratch = td_alloc(cx, SCRATCH_BYTES)};
    if (!w->scratch)
        return false;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&w->thread, NULL, work, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        td_free(w->scratch);
        return td_fail(cx, TD_OUT_OF_MEMORY, "the system refused to start worker %d",
                       pool->started + 1);
    }
    pool->started++;
    return true;
}

td_pool *td_pool_new(td_ctx *cx, int workers)
{
    td_pool *pool = td_alloc_zeroed(cx, 1, sizeof *pool + (size_t)workers * sizeof(worker));
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    while (pool->started < workers) {
        if (!start_worker(cx, pool)) {
            td_pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void td_pool_free(td_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    announce(pool, pool->started);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++) {
        pthread_join(pool->workers[i].thread, NULL);
        td_free(pool->workers[i].scratch);
    }
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    td_free(pool);
}

int td_pool_workers(const td_pool *pool)
{
    return pool ? pool->started : 1;
}
