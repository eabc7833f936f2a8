/* A request's own text: its path, query and headers. It goes through the router and the scheduler
 * to a store of its own, with no socket. An input is spelt like HTTP, without the version. */
#include <string.h>

#include "tests/fuzz/properties.h"
#include "tests/unit/server/rig.h"

static const char *const furniture[] = {"PUT /v1/tensors/W\n\n[[1, 2, 3], [4, 5, 6]]",
                                        "PUT /v1/graphs/f\n\nsum(W * W)"};

static const char *const seeds[] = {
    "GET /v1/tensors/%57?slice=0:2,::-2&encoding=base64\nIf-None-Match:W/\"7\", \"1\"\n",
    "GET /v1/tensors/W?slice=...,None,-1\nAccept:text/*;q=0.5, application/x-npy;q=0.9, */*\n",
    "PATCH /v1/tensors/W?slice=1,1:&dtype=int8\nIf-Match:\"1\"\n\n[7, 8]",
    "PUT /v1/tensors/a%2Fb?columns=x&skip=0\nContent-Type:text/csv; charset=utf-8\n\nx,y\n1,2",
    "PUT /v1/tensors/r?dtype=uint8&shape=1,2&format=raw\nIf-None-Match:*\n\nab",
    "POST /v1/tensors?prefix=m.\nContent-Encoding:identity\nTensord-Workspace:w\n\n{\"a\": 1}",
    "GET /v1/tensors?prefix=W&limit=1&after=A\nHost:[::1]:80\nOrigin:http://[::1]:80\n",
    "DELETE /v1/tensors?prefix=W\nHost:localhost.\n",
    "HEAD /v1/graphs/f?format=dot\nHost:127.0.0.1:8470\n",
    "POST /v1/graphs/f/grad?format=npz\nContent-Type:application/x+json\n\n{\"wrt\": \"W\"}",
    "POST /v1/ops/exp\n\n{\"inputs\": \"W\", \"store\": \"W\"}",
    "POST /v1/graphs/f/run\nPrefer:wait=1, respond-async;a=\"b\"\nIdempotency-Key:k\n",
    "PUT /v1/tensors/t?ttl=1.5\nAuthorization:Bearer abc\n\n1",
    "GET /v1/jobs/1?wait=0.5\n",
    "OPTIONS /v1/run\nOrigin:http://a\nAccess-Control-Request-Method:POST\n",
    "GET /v1/status\n",
    "GET /v2/models/f/versions/2?a=b\n",
    "POST /v2/models/f/infer\nInference-Header-Content-Length:13\n\n{\"inputs\":[]}",
    "POST /Evaluate\n\n{\"name\": \"f\"}",
};

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    fuzz_seeds(seeds, TD_COUNT_OF(seeds));
#define WORD(id, name) fuzz_words(name);
    HEADERS(WORD)
    PARAMETERS(WORD)
    fuzz_words("/healthz /metrics %00 %ff %c3%a9 gzip safetensors false 9223372036854775807");
}

static td_body whole(const char *text)
{
    return (td_body){.data = text, .size = strlen(text)};
}

static void route_text(request *rq, td_body text)
{
    td_body line = whole(fuzz_take(&text, '\n'));
    for (td_body header; (header = whole(fuzz_take(&text, '\n'))).size;) {
        const char *name = fuzz_take(&header, ':');
        router_add_header(rq, name, header.data);
    }
    const char *method = fuzz_take(&line, ' ');
    router_match(rq, method, fuzz_take(&line, '?'));
    while (line.size) {
        td_body parameter = whole(fuzz_take(&line, '&'));
        const char *name = fuzz_take(&parameter, '=');
        router_add_parameter(rq, name, parameter.data);
    }
    rq->body = text;
}

static void want_reply(td_ctx *cx, const request *rq)
{
    const reply *r = &rq->reply;
    WANT(cx, r->status >= 200 && r->status < 600);
    for (const reply_header *header = r->headers; header; header = header->next)
        WANT(cx, !strpbrk(header->value, "\r\n"));
    bool is_json = r->media_type && strcmp(r->media_type, td_format_json.media_type) == 0;
    WANT(cx, is_json || r->status < 400);
    bool is_strict = is_json && (rq->protocol == PROTOCOL_NATIVE || r->status >= 400);
    if (is_strict && !r->payload.splices.count && r->payload.text.size < TD_LARGE_BLOCK)
        fuzz_want_json(cx, r->payload.text.data, r->payload.text.size);
}

/* A refused request leaves the store as it was. */
static void play(td_ctx *cx, rig *r, td_body text)
{
    service *s = &r->service;
    snapshot before = store_snapshot(s->store, "default");
    request *rq = request_new(s);
    WANT(cx, rq);
    route_text(rq, text);
    rig_start(rq);
    rig_settle(r);
    want_reply(cx, rq);
    snapshot after = store_snapshot(s->store, "default");
    WANT(cx, rq->reply.status / 100 != 4 ||
                 memcmp(before.shelves, after.shelves, sizeof after.shelves) == 0);
    request_free(rq);
    snapshot_fini(&before);
    snapshot_fini(&after);
}

void fuzz_one(td_ctx *cx, td_body input)
{
    rig r;
    config settings = {.workers = 1, .max_queue = 8, .timeout = 0.5};
    WANT(cx, rig_init(cx, &r, settings, (store_limits){2, {9, 9}}));
    for (size_t i = 0; i < TD_COUNT_OF(furniture); i++)
        play(cx, &r, whole(furniture[i]));
    play(cx, &r, input);
    WANT(cx, rig_fini(&r));
}
