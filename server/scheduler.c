/* Moving requests from the I/O thread to the pool, between lanes, and back. */
#include "server/scheduler.h"

#include <sys/eventfd.h>
#include <unistd.h>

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
    while (rq->next && !rq->keeper && td_proceed(&rq->cx)) {
        if (rq->commit.for_writer || rq->next_lane > rq->lane || rq->gives_way ||
            !has_turn(rq, NULL))
            return false;
        step *current = rq->next;
        rq->next = NULL;
        current(rq);
    }
    return !rq->keeper || td_failed(&rq->cx);
}

static void submit(void *arg)
{
    request *rq = arg;
    td_pool_submit(rq->cx.pool, &rq->task, rq->lane == LANE_LONG ? TD_LONG : TD_SHORT);
}

/* From here on, the request is another thread's. */
static void enqueue(request *rq)
{
    if (rq->commit.for_writer) {
        request_send_commit(rq, enqueue);
        return;
    }
    rq->lane = (lane)td_max(LANE_SHORT, rq->next_lane);
    rq->gives_way = false;
    rq->cx.pool = rq->service->runtime->pool;
    rq->cx.yields = rq->lane == LANE_LONG;
    rq->waiting_since = td_now();
    if (rq->cx.cancel) /* one whose write is made cannot be given up */
        atomic_store(&rq->waits_until, rq->cx.deadline ? rq->cx.deadline : UINT64_MAX);
    if (has_turn(rq, submit))
        submit(rq);
}

/* The woken I/O thread often takes this thread's core, so it must not then need anything from this
 * thread: neither a lock, nor the end of a uv_async_send, which libuv 1.44 spins for. */
static void send_back(request *rq)
{
    scheduler *s = rq->scheduler;
    int bell = s->bell;
    rq->next_done = atomic_load(&s->done);
    while (!atomic_compare_exchange_weak(&s->done, &rq->next_done, rq))
        ;
    eventfd_write(bell, 1);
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
    } else if (rq->keeper) {
        send_back(rq);
    } else {
        enqueue(rq);
    }
}

static void hear_bell(scheduler *s)
{
    eventfd_t rings;
    if (eventfd_read(s->bell, &rings) == 0)
        s->rung += rings;
}

static void take_back(scheduler *s, request *rq)
{
    receiver *keeper = rq->keeper;
    s->working -= rq->working;
    rq->working = false;
    if (keeper) {
        rq->keeper = NULL;
        keeper(rq);
    } else {
        s->away--;
        (rq->returned ? rq->returned : s->returned)(rq);
    }
}

static void collect(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    scheduler *s = TD_CONTAINER_OF(poll, scheduler, poll);
    hear_bell(s);
    for (request *rq = atomic_exchange(&s->done, NULL), *next; rq; rq = next) {
        next = rq->next_done;
        s->collected++;
        take_back(s, rq);
    }
}

bool scheduler_init(scheduler *s, uv_loop_t *loop, void (*returned)(request *rq))
{
    *s = (scheduler){.returned = returned, .bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    return s->bell >= 0 && uv_poll_init(loop, &s->poll, s->bell) == 0 &&
           uv_poll_start(&s->poll, UV_READABLE, collect) == 0;
}

void scheduler_close(scheduler *s)
{
    while (s->rung < s->collected) /* a request can be collected just before its ring */
        hear_bell(s);
    uv_close((uv_handle_t *)&s->poll, NULL);
    close(s->bell);
}

static bool has_room(const scheduler *s, request *rq)
{
    const config *c = rq->service->config;
    return rq->keeper || s->working < c->workers + c->max_queue ||
           td_fail(&rq->cx, TD_OVERLOADED,
                   "every worker is busy, and the queue is at its limit of %zu (--max-queue)",
                   c->max_queue);
}

static void put_to_work(request *rq)
{
    rq->working = true;
    rq->scheduler->working++;
    enqueue(rq);
}

bool scheduler_start(scheduler *s, request *rq)
{
    double timeout = rq->untimed ? 0 : rq->service->config->timeout;
    rq->started_at = td_now();
    rq->cx.deadline = timeout > 0 ? rq->started_at + (uint64_t)(timeout * 1e9) : 0;
    if (run_steps(rq) || !has_room(s, rq)) {
        request_conclude(rq);
        return true;
    }
    s->away++;
    rq->scheduler = s;
    rq->task.run = run_on_pool;
    if (rq->keeper)
        send_back(rq);
    else
        put_to_work(rq);
    return false;
}

void scheduler_resume(request *rq)
{
    if (rq->next && td_proceed(&rq->cx)) {
        put_to_work(rq);
    } else {
        request_conclude(rq);
        send_back(rq);
    }
}

td_code scheduler_give_up(request *rq)
{
    uint64_t until = atomic_load(&rq->waits_until);
    td_code reason = td_stop_reason(&(td_ctx){.cancel = &rq->cancel, .deadline = until});
    if (!until || !reason || !atomic_compare_exchange_strong(&rq->waits_until, &until, 0))
        return TD_OK;
    return reason;
}
