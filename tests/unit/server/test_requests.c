/* Every kind of request, with each of its allocations failing in turn: it succeeds at another try,
 * or ends in a clean error with the store as it was, and nothing leaks. Requests go through the
 * router and the scheduler, with no socket. Jobs and keys have test_jobs.c. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "tests/unit/server/rig.h"
#include "tests/unit/support/fixture.h"

typedef struct sample {
    const char *method, *path, *body;
    const char *parameter, *value;
} sample;

/* For a body: the reply to the sample before. */
static const char echo[] = "as it is", zipped_echo[] = "deflated";

#define ON_G(keys) .body = "{\"inputs\": {\"u\": \"m.b\"}" keys "}"
#define BY_U ", \"wrt\": [\"u\"]"
#define ALONG_U ", \"tangents\": {\"u\": \"m.b\"}"

#define POINT "\"name\": \"m\", \"input\": [[1, 2]], \"outWrt\": 0"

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
    {"POST", "/v1/tensors", echo, "prefix", "s."},
    {"GET", "/v1/tensors", NULL, "format", "npz"},
    {"POST", "/v1/tensors", echo, "ttl", "1000"},
    {"GET", "/v1/tensors/W", NULL, "format", "npy"},
    {"PUT", "/v1/tensors/V", .body = zipped_echo},
    {"GET", "/v1/tensors/W", NULL, "format", "csv"},
    {"PUT", "/v1/tensors/V", echo, "format", "csv"},
    {"GET", "/v1/tensors/W", NULL, "encoding", "base64"},
    {"PUT", "/v1/tensors/V", .body = echo},
    {"GET", "/v1/tensors/W", NULL, "format", "raw"},
    {"PUT", "/v1/graphs/f", .body = "x @ W"},
    {"PUT", "/v1/graphs/g", .body = "sum(call(\"f\", x=u) ** 2)"},
    {"GET", "/v1/graphs/g", NULL, "format", "dot"},
    {"GET", "/v1/graphs/g", .body = NULL},
    {"PUT", "/v1/graphs/n",
     .body = "{\"nodes\": [{\"name\": \"y\", \"op\": \"exp\", \"inputs\": [2]}]}"},
    {"GET", "/v1/graphs", .body = NULL},
    {"POST", "/v1/ops/matmul", .body = "{\"inputs\": [\"W\", \"W\"], \"store\": \"W\"}"},
    {"POST", "/v1/run", .body = "{\"program\": \"x + 1\", \"inputs\": {\"x\": [1]}}"},
    {"POST", "/v1/graphs/g/grad",
     .body = "{\"inputs\": {\"u\": \"m.b\"}, \"wrt\": [\"*\"], \"store\": {\"grads/*\": \"*\"}}"},
    {"POST", "/v1/tensors", .body = "{\"W\": [[1, 2], [3, 4]], \"m.b\": [[1, 0]]}"},
    {"POST", "/v1/graphs/g/shapes", ON_G("")},
    {"POST", "/v1/graphs/g/run", ON_G(", \"profile\": true")},
    {"POST", "/v1/graphs/g/vjp", ON_G(BY_U ", \"cotangents\": {\"out\": 2}")},
    {"POST", "/v1/graphs/g/jvp", ON_G(ALONG_U)},
    {"POST", "/v1/graphs/g/hvp", ON_G(ALONG_U)},
    {"POST", "/v1/graphs/g/jacobian", ON_G(BY_U)},
    {"POST", "/v1/graphs/g/hessian", ON_G(BY_U)},
    {"POST", "/v1/graphs/g/train",
     ON_G(BY_U ", \"steps\": 2, \"commit_every\": 1, \"optimizer\": {\"name\": \"adam\"}")},
    {"GET", "/v1/ops", .body = NULL},
    {"PUT", "/v1/graphs/m",
     .body = "{\"program\": \"x * x * W\", \"signature\": [{\"name\": \"x\", \"shape\": [2]}]}"},
    {"GET", "/Info", .body = NULL},
    {"POST", "/ModelInfo", .body = "{\"name\": \"m\"}"},
    {"POST", "/OutputSizes", .body = "{\"name\": \"m\"}"},
    {"POST", "/Evaluate", .body = "{\"name\": \"m\", \"input\": [[1, 2]]}"},
    {"POST", "/ApplyHessian",
     .body = "{" POINT ", \"inWrt1\": 0, \"inWrt2\": 0, "
             "\"sens\": [1, 2, 3, 4], \"vec\": [1, 0]}"},
    {"GET", "/v2/models/m", .body = NULL},
    {"GET", "/v2/models/g", .body = NULL},
    {"GET", "/v2/models/g/ready", .body = NULL},
    {"POST", "/v2/models/g/infer",
     .body =
         "{\"id\": \"a\", \"inputs\": [{\"name\": \"u\", \"datatype\": \"UINT16\", \"shape\": [2], "
         "\"data\": [1, 2]}], \"outputs\": [{\"name\": \"out\"}, "
         "{\"name\": \"grads/W\", \"parameters\": {\"binary_data\": true}}]}"},
    {"POST", "/v2/models/m/infer",
     .body = "{\"inputs\":[{\"name\":\"x\",\"shape\":[2],\"datatype\":\"FP32\","
             "\"parameters\":{\"binary_data_size\":8}}]}abcdefgh"},
    {"POST", "/InputSizes", .body = "{\"name\": \"m\"}"},
    {"POST", "/Gradient", .body = "{" POINT ", \"inWrt\": 0, \"sens\": [1, 2, 3, 4]}"},
    {"POST", "/ApplyJacobian", .body = "{" POINT ", \"inWrt\": 0, \"vec\": [1, 0]}"},
    {"GET", "/v2/models/m/versions/*", .body = NULL},
    {"GET", "/v2/models/m/versions/*/ready", .body = NULL},
    {"POST", "/v2/models/m/versions/*/infer",
     .body = "{\"inputs\": [], \"outputs\": [{\"name\": \"W\"}]}"},
    {"GET", "/v2", .body = NULL},
    {"GET", "/v2/", .body = NULL},
    {"GET", "/v2/health/live", .body = NULL},
    {"GET", "/v2/health/ready", .body = NULL},
    {"GET", "/", .body = NULL},
    {"GET", "/console/icon.svg", .body = NULL},
    {"GET", "/openapi.json", .body = NULL},
    {"GET", "/v1/status", .body = NULL},
    {"GET", "/metrics", .body = NULL},
    {"GET", "/healthz", .body = NULL},
    {"GET", "/readyz", .body = NULL},
    {"DELETE", "/v1/graphs/f", .body = NULL},
    {"DELETE", "/v1/tensors/W", .body = NULL},
    {"DELETE", "/v1/tensors", NULL, "prefix", "m."},
};

/* What the samples so far have left. */
static td_buffer last_reply;
static uint64_t routes_played; /* a bit for each */

static td_body body_of(td_ctx *cx, const sample *s)
{
    if (!s->body)
        return (td_body){0};
    bool echoes = s->body == echo || s->body == zipped_echo;
    const char *text = echoes ? last_reply.data : s->body;
    uLongf length = echoes ? last_reply.size : strlen(text), size = compressBound(length);
    char *block = td_alloc(cx, size);
    if (s->body == zipped_echo)
        assert_int_equal(compress((Bytef *)block, &size, (const Bytef *)text, length), Z_OK);
    else
        memcpy(block, text, size = length);
    return (td_body){block, size, block, 0};
}

/* A `*` in the path stands for the version of the graph "m". */
static void match_path(request *rq, const sample *s)
{
    const char *star = strchr(s->path, '*');
    char path[128];
    if (star) {
        snapshot snap = store_snapshot(rq->service->store, "default");
        snprintf(path, sizeof path, "%.*s%" PRIu64 "%s", (int)(star - s->path), s->path,
                 snapshot_find(&snap, SHELF_GRAPHS, "m")->version, star + 1);
        snapshot_fini(&snap);
    }
    router_match(rq, s->method, star ? path : s->path);
}

/* A concluded request, with its nth allocation failed if it made that many. */
static request *play(rig *r, const sample *s, long nth)
{
    request *rq = request_new(&r->service);
    rq->body = body_of(&rq->cx, s);
    rq->headers[HEADER_CONTENT_ENCODING] = s->body == zipped_echo ? "deflate" : NULL;
    context_forget(&rq->cx);
    td_heap_fail_at(rq->cx.heap, nth);
    if (strstr(s->path, "/infer")) { /* binary tensors follow the last brace */
        char length[24];
        snprintf(length, sizeof length, "%td", strrchr(s->body, '}') + 1 - s->body);
        router_add_header(rq, "Inference-Header-Content-Length", length);
    }
    match_path(rq, s);
    if (s->parameter)
        router_add_parameter(rq, s->parameter, s->value);
    rig_start(rq);
    rig_settle(r);
    return rq;
}

static bool says(const request *rq, const char *words)
{
    const td_buffer *text = &rq->reply.payload.text;
    return text->size && memmem(text->data, text->size, words, strlen(words)) != NULL;
}

/* What a sample deletes is put back, so that it can be played again. */
static void restore(rig *r, const sample *s)
{
    if (strcmp(s->method, "DELETE") == 0)
        request_free(
            play(r, &(sample){"PUT", s->parameter ? "/v1/tensors/m.a" : s->path, .body = "1"}, 0));
}

static void fail_each_allocation(rig *r, const sample *s)
{
    bool spared = false;
    for (long nth = 1; !spared; nth++) {
        restore(r, s);
        snapshot before = store_snapshot(r->service.store, "default");
        request *rq = play(r, s, nth);
        spared = td_heap_fail_at(rq->cx.heap, 0) > 0;
        snapshot after = store_snapshot(r->service.store, "default");
        bool changed = memcmp(before.shelves, after.shelves, sizeof after.shelves) != 0;
        bool served = rq->reply.status / 100 == 2;
        /* The reply to a write that is made waits for its memory. Only training stops halfway. */
        bool refused = changed ? rq->reply.status == 507 && says(rq, "are stored")
                               : rq->reply.status == 507 || rq->reply.status == 503;
        if (!served && (spared || !refused))
            fail_msg("%s %s, allocation %ld: %.*s", s->method, s->path, nth,
                     (int)rq->reply.payload.text.size, rq->reply.payload.text.data);
        if (spared) {
            routes_played |= UINT64_C(1) << (rq->route - routes);
            last_reply.size = 0;
            td_buffer_add(&last_reply, rq->reply.payload.text.data, rq->reply.payload.text.size);
        }
        assert_int_equal(r->service.turns.lines.count, 0);
        request_free(rq);
        snapshot_fini(&before);
        snapshot_fini(&after);
    }
}

static void no_allocation_is_vital(void **state)
{
    td_ctx *cx = *state;
    rig r;
    assert_true(rig_init(cx, &r, (config){.workers = 3}, (store_limits){1, {99, 9}}));
    assert_true(route_count <= 64);
    last_reply.cx = cx;
    for (size_t i = 0; i < TD_COUNT_OF(samples); i++)
        fail_each_allocation(&r, &samples[i]);
    for (size_t i = 0; i < route_count; i++)
        if (!(routes_played >> i & 1) && !strstr(routes[i].path, "/jobs"))
            fail_msg("%s %s has no sample", routes[i].method, routes[i].path);
    assert_int_equal(td_heap_settled(cx->heap), td_heap_used(cx->heap));
    td_free(last_reply.data);
    assert_true(rig_fini(&r));
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(no_allocation_is_vital)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
