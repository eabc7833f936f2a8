/* Every kind of request, with each of its allocations failing in turn: a clean error, no leak, and
 * the store as it was. Requests go through the router and the scheduler, with no socket. */
#include <string.h>

#include "server/router.h"
#include "server/scheduler.h"
#include "tests/unit/support/fixture.h"

typedef struct sample {
    const char *method, *path, *body;
    const char *parameter, *value;
} sample;

/* Each runs on what those before it left. */
static const sample samples[] = {
    {"PUT", "/v1/tensors/W", .body = "[[1, 2], [3, 4]]"},
    {"PUT", "/v1/tensors/V", "\"W\"", "dtype", "float32"},
    {"POST", "/v1/tensors", "{\"a\": [1], \"b\": \"W\"}", "prefix", "m."},
    {"GET", "/v1/tensors/W", .body = NULL},
    {"GET", "/v1/tensors/W", NULL, "slice", "0,::-1"},
    {"PATCH", "/v1/tensors/W", "5", "slice", "1"},
    {"GET", "/v1/tensors", .body = NULL},
    {"GET", "/v1/tensors", NULL, "format", "safetensors"},
    {"PUT", "/v1/graphs/f", .body = "x @ W"},
    {"PUT", "/v1/graphs/g", .body = "sum(call(\"f\", x=u) ** 2)"},
    {"GET", "/v1/graphs/g", NULL, "format", "dot"},
    {"GET", "/v1/graphs", .body = NULL},
    {"POST", "/v1/ops/matmul", .body = "{\"inputs\": [\"W\", \"W\"], \"store\": \"W\"}"},
    {"POST", "/v1/run", .body = "{\"program\": \"x + 1\", \"inputs\": {\"x\": [1]}}"},
    {"POST", "/v1/graphs/g/grad",
     .body = "{\"inputs\": {\"u\": \"m.b\"}, \"wrt\": [\"*\"], \"store\": {\"grads/*\": \"*\"}}"},
    {"GET", "/v1/status", .body = NULL},
    {"DELETE", "/v1/graphs/f", .body = NULL},
    {"DELETE", "/v1/tensors/W", .body = NULL},
    {"DELETE", "/v1/tensors", NULL, "prefix", "m."},
};

typedef struct rig {
    service service;
    uv_loop_t loop;
    scheduler scheduler;
} rig;

static void on_returned(request *rq)
{
    (void)rq;
}

/* A concluded request, with its nth allocation failed if it made that many. */
static request *play(rig *r, const sample *s, long nth)
{
    request *rq = request_new(&r->service);
    td_heap_fail_at(rq->cx.heap, nth);
    router_match(rq, s->method, s->path);
    if (s->parameter)
        router_add_parameter(rq, s->parameter, s->value);
    rq->body = (td_body){s->body, s->body ? strlen(s->body) : 0, NULL, 0};
    if (!scheduler_start(&r->scheduler, rq))
        while (r->scheduler.away)
            uv_run(&r->loop, UV_RUN_ONCE);
    return rq;
}

static bool says(const request *rq, const char *words)
{
    const td_buffer *text = &rq->reply.payload.text;
    return memmem(text->data, text->size, words, strlen(words)) != NULL;
}

static void fail_each_allocation(rig *r, const sample *s)
{
    bool spared = false;
    for (long nth = 1; !spared; nth++) {
        snapshot before = store_snapshot(r->service.store, "default");
        request *rq = play(r, s, nth);
        spared = td_heap_fail_at(rq->cx.heap, 0) > 0;
        snapshot after = store_snapshot(r->service.store, "default");
        bool changed = memcmp(before.shelves, after.shelves, sizeof after.shelves) != 0;
        bool served = rq->reply.status / 100 == 2;
        if (!served && (spared || rq->reply.status != 507))
            fail_msg("%s %s, allocation %ld: %.*s", s->method, s->path, nth,
                     (int)rq->reply.payload.text.size, rq->reply.payload.text.data);
        if (!served && changed)
            assert_true(says(rq, "the write was made"));
        assert_int_equal(r->service.turns.lines.count, 0);
        request_free(rq);
        snapshot_fini(&before);
        snapshot_fini(&after);
    }
}

static void no_allocation_is_vital(void **state)
{
    td_ctx *cx = *state;
    config settings = {.workers = 3};
    rig r = {
        .service = {&settings, cx->runtime, .store = store_new(cx, (store_limits){1, {9, 9}})}};
    turns_init(&r.service.turns);
    assert_true(uv_loop_init(&r.loop) == 0 && scheduler_init(&r.scheduler, &r.loop, on_returned));
    for (size_t i = 0; i < TD_COUNT_OF(samples); i++)
        fail_each_allocation(&r, &samples[i]);
    scheduler_close(&r.scheduler);
    uv_run(&r.loop, UV_RUN_DEFAULT);
    uv_loop_close(&r.loop);
    turns_fini(&r.service.turns);
    store_free(r.service.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(no_allocation_is_vital)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
