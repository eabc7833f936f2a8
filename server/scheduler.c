/* Moving requests from the I/O thread to the pool, between lanes, and back. */
#include "server/scheduler.h"

#include "core/base/arith.h"

/* A request that wants to commit has had its turn at its names. */
static bool has_turn(request *rq, void (*granted)(void *rq))
{
    claim *last = rq->commit.turn.count ? &rq->commit.turn : &rq->claim;
    return turns_await(&rq->service->turns, last, granted, rq);
}

/* True if no step is left, and false if the next cannot run here and now. */
static bool run_steps(request *rq)
{
    while (rq->next && td_proceed(&rq->cx)) {
        if (rq->next_lane > rq->lane || !has_turn(rq, NULL))
            return false;
        step *current = rq->next;
        rq->next = NULL;
        current(rq);
    }
    return true;
}

static void submit(void *arg)
{
    request *rq = arg;
    td_pool_submit(rq->cx.pool, &rq->task, rq->lane == LANE_LONG ? TD_LONG : TD_SHORT);
}

/* From here on, the request is another thread's. */
static void enqueue(request *rq)
{
    rq->lane = (lane)td_max(LANE_SHORT, rq->next_lane);
    rq->cx.pool = rq->service->runtime->pool;
    rq->cx.yields = rq->lane == LANE_LONG;
    rq->waiting_since = td_now();
    atomic_store(&rq->waits_until, rq->cx.deadline ? rq->cx.deadline : UINT64_MAX);
    if (has_turn(rq, submit))
        submit(rq);
}

/* The wake-up is sent under the lock, so that the scheduler cannot be closed before it. */
static void send_back(request *rq)
{
    scheduler *s = rq->scheduler;
    pthread_mutex_lock(&s->lock);
    rq->next_done = s->done;
    s->done = rq;
    uv_async_send(&s->wake);
    pthread_mutex_unlock(&s->lock);
}

static void run_on_pool(td_task *task)
{
    request *rq = TD_CONTAINER_OF(task, request, task);
    /* If scheduler_give_up came first, this exchange sees to it that td_proceed agrees. */
    atomic_exchange(&rq->waits_until, 0);
    rq->waited += td_now() - rq->waiting_since;
    if (run_steps(rq)) {
        request_conclude(rq);
        send_back(rq);
    } else {
        enqueue(rq);
    }
}

static void collect(uv_async_t *wake)
{
    scheduler *s = TD_CONTAINER_OF(wake, scheduler, wake);
    pthread_mutex_lock(&s->lock);
    request *rq = s->done;
    s->done = NULL;
    pthread_mutex_unlock(&s->lock);
    for (request *next; rq; rq = next) {
        next = rq->next_done;
        s->away--;
        s->returned(rq);
    }
}

bool scheduler_init(scheduler *s, uv_loop_t *loop, void (*returned)(request *rq))
{
    *s = (scheduler){.returned = returned, .lock = PTHREAD_MUTEX_INITIALIZER};
    return uv_async_init(loop, &s->wake, collect) == 0;
}

void scheduler_close(scheduler *s)
{
    uv_close((uv_handle_t *)&s->wake, NULL);
}

static bool has_room(const scheduler *s, request *rq)
{
    const config *c = rq->service->config;
    return s->away < c->workers + c->max_queue ||
           td_fail(&rq->cx, TD_OVERLOADED,
                   "every worker is busy, and the queue is at its limit of %zu (--max-queue)",
                   c->max_queue);
}

bool scheduler_start(scheduler *s, request *rq)
{
    double timeout = rq->service->config->timeout;
    rq->started_at = td_now();
    rq->cx.deadline = timeout > 0 ? rq->started_at + (uint64_t)(timeout * 1e9) : 0;
    if (run_steps(rq) || !has_room(s, rq)) {
        request_conclude(rq);
        return true;
    }
    s->away++;
    rq->scheduler = s;
    rq->task.run = run_on_pool;
    enqueue(rq);
    return false;
}

td_code scheduler_give_up(request *rq)
{
    uint64_t until = atomic_load(&rq->waits_until);
    td_code reason = td_stop_reason(&(td_ctx){.cancel = &rq->cancel, .deadline = until});
    if (!until || !reason || !atomic_compare_exchange_strong(&rq->waits_until, &until, 0))
        return TD_OK;
    return reason;
}
