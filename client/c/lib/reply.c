/* Replies: their lifetime, their tensors, and the daemon's errors. */
#include <stdio.h>
#include <string.h>

#include "client/c/lib/client.h"
#include "core/base/arith.h"
#include "proto/format/format.h"

typedef struct storage {
    tdc_reply reply;
    void *block; /* the body's, unless a tensor has adopted it */
    td_bundle bundle;
} storage;

static storage *storage_of(tdc_reply *reply)
{
    return TD_CONTAINER_OF(reply, storage, reply);
}

tdc_reply *tdc_reply_new(tdc_client *client, tdc_attempt *attempt)
{
    td_buffer *body = &attempt->body;
    td_buffer_add(body, "", 1);
    storage *s = td_failed(&client->cx) ? NULL : td_alloc_zeroed(&client->cx, 1, sizeof *s);
    if (!s) {
        td_free(body->data);
        return NULL;
    }

    s->block = body->data;
    s->reply = (tdc_reply){(int)attempt->status, .data = body->data, .size = body->size - 1};
    const char *type = attempt->media_type ? attempt->media_type : "";
    snprintf(s->reply.media_type, sizeof s->reply.media_type, "%.*s", (int)strcspn(type, "; "),
             type);
    if (!attempt->sunk && strcmp(s->reply.media_type, "application/json") == 0)
        s->reply.json = body->data;
    return &s->reply;
}

static bool decode(td_ctx *cx, storage *s)
{
    td_body body = {s->reply.data, s->reply.size, .block = s->block};
    bool read = td_format_safetensors.read(cx, &body, TD_SEVERAL, &(td_hint){0}, &s->bundle);
    td_free(body.block);
    s->block = NULL;
    size_t count = s->bundle.entries.count;
    td_named *items = read ? TD_NEW(cx, &s->bundle.arena, td_named, count) : NULL;
    for (size_t i = 0; items && i < count; i++)
        items[i] = (td_named){s->bundle.entries.items[i].name, s->bundle.entries.items[i].tensor};
    s->reply.data = "";
    s->reply.size = 0;
    s->reply.json = s->bundle.reply;
    s->reply.tensors = (td_tensors){items, count};
    return items;
}

tdc_reply *tdc_reply_decode(tdc_client *client, tdc_reply *reply)
{
    if (!reply || strcmp(reply->media_type, TDC_SAFETENSORS) != 0 ||
        decode(&client->cx, storage_of(reply)))
        return reply;
    if (client->cx.error.code == TD_BAD_FILE)
        client->fault = TDC_UNANSWERED;
    tdc_reply_free(reply);
    return NULL;
}

td_tensor *tdc_find(const tdc_reply *reply, const char *path)
{
    for (size_t i = 0; reply && i < reply->tensors.count; i++)
        if (strcmp(reply->tensors.items[i].name, path) == 0)
            return reply->tensors.items[i].tensor;
    return NULL;
}

void tdc_reply_free(tdc_reply *reply)
{
    if (!reply)
        return;
    storage *s = storage_of(reply);
    td_bundle_fini(&s->bundle);
    td_free(s->block);
    td_free(s);
}

bool tdc_refuse_reply(tdc_client *client)
{
    if (!td_failed(&client->cx))
        client->fault = TDC_UNANSWERED;
    return td_fail(&client->cx, TD_BAD_JSON, "%.300s did not answer as tensord does",
                   client->options.url);
}

td_json tdc_reply_parse(tdc_client *client, tdc_reply *reply)
{
    td_json root = {0};
    if (reply)
        root = tdc_parse(&client->cx, &storage_of(reply)->bundle.arena, td_text_whole(reply->json));
    if (!root.kind)
        tdc_refuse_reply(client);
    return root;
}

/* A code from a later version of the daemon reads as TD_BAD_REQUEST. */
static td_code code_called(const char *name)
{
#define CODE(id, text, status) TD_##id,
    static const td_code codes[] = {TD_ERRORS(CODE)};
#undef CODE
    for (size_t i = 0; i < TD_COUNT_OF(codes); i++)
        if (strcmp(name, td_code_name(codes[i])) == 0)
            return codes[i];
    return TD_BAD_REQUEST;
}

bool tdc_read_error(const td_buffer *body, td_error *error)
{
    td_arena arena = {0};
    td_json root = tdc_parse(body->cx, &arena, td_text_of(body->data, body->size));
    td_json told = tdc_member(root, "error");
    const char *code = tdc_text(tdc_member(told, "code")), *at = tdc_text(tdc_member(told, "at"));
    const char *message = tdc_text(tdc_member(told, "message"));
    bool known = code && message;
    if (known) {
        error->code = code_called(code);
        snprintf(error->message, sizeof error->message, "%s", message);
        snprintf(error->at, sizeof error->at, "%s", at ? at : "");
    }
    td_arena_fini(&arena);
    return known;
}
