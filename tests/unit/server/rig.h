/* A whole service on a loop of its own, with no socket. The fuzz target of the router shares it. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include "server/jobs/jobs.h"
#include "server/jobs/keys.h"
#include "server/report/metrics.h"
#include "server/router/router.h"

typedef struct rig {
    config config;
    service service;
    uv_loop_t loop;
    scheduler scheduler;
    ledger jobs, keys;
} rig;

/* Its store is in memory. It must stay where it is until rig_fini. */
static inline bool rig_init(td_ctx *cx, rig *r, config settings, store_limits limits)
{
    *r = (rig){.config = settings};
    service *s = &r->service;
    *s = (service){&r->config, cx->runtime, .store = store_open(cx, limits, NULL),
                   .metrics = metrics_new(cx), .loopback = true};
    if (td_failed(cx) || uv_loop_init(&r->loop) != 0 || !scheduler_init(&r->scheduler, &r->loop, s))
        return false;
    turns_init(&s->turns);
    jobs_init(&r->jobs, &r->loop, s);
    keys_init(&r->keys, &r->loop, s);
    return true;
}

/* Turns the loop until no request is away, jobs included. */
static inline void rig_settle(rig *r)
{
    while (r->scheduler.away)
        uv_run(&r->loop, UV_RUN_ONCE);
}

/* False if a handle was left open. */
static inline bool rig_fini(rig *r)
{
    ledger_close(&r->jobs);
    ledger_close(&r->keys);
    scheduler_close(&r->scheduler);
    uv_run(&r->loop, UV_RUN_DEFAULT);
    td_free(r->service.metrics);
    turns_fini(&r->service.turns);
    store_free(r->service.store);
    return uv_loop_close(&r->loop) == 0;
}

static inline void rig_on_returned(request *rq)
{
    rq->owner = NULL;
}

/* The request has an `owner` for as long as it is away. */
static inline void rig_start(request *rq)
{
    static owner client = {.returned = rig_on_returned};
    rq->owner = &client;
    if (scheduler_start(rq))
        rig_on_returned(rq);
}

#endif
