/* A call as a request: JSON, or safetensors with the JSON in its metadata if it has tensors. */
#include <stdio.h>
#include <string.h>

#include "client/c/lib/client.h"
#include "proto/format/safetensors.h"
#include "proto/json/write.h"

typedef struct writer {
    td_ctx *cx;
    td_arena arena;
    td_buffer json;
    TD_LIST(td_named) tensors;
    bool stores;
} writer;

static bool parse(writer *w, const char *text, td_json *value)
{
    return td_json_parse(w->cx, &w->arena, td_text_whole(text), value) && td_json_check(*value);
}

static void add_tensor(writer *w, const char *group, const char *name, td_tensor *tensor)
{
    const char *path = td_path_join(w->cx, &w->arena, group, name, NULL);
    if (path)
        (void)TD_PUSH(w->cx, &w->tensors, (td_named){path, tensor});
}

/* Null for a tensor, whose place in an op's list it keeps. */
static void put_input(writer *w, const char *group, const char *name, const tdc_input *input)
{
    td_json value;
    if (td_failed(w->cx))
        return;
    if (!input->json) {
        td_put_text(&w->json, input->stored);
    } else if (parse(w, input->json, &value)) {
        td_put_json(&w->json, value);
    } else {
        snprintf(w->cx->error.at, sizeof w->cx->error.at, "%s/%.255s", group, name);
    }
}

static void put_group(writer *w, const char *group, tdc_inputs inputs, bool as_list)
{
    if (!inputs.count)
        return;
    td_put_key(&w->json, group);
    td_put_open(&w->json, as_list ? '[' : '{');
    for (size_t i = 0; i < inputs.count; i++) {
        const tdc_input *input = &inputs.items[i];
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        const char *name = as_list ? index : input->name;
        if (!name || !!input->tensor + !!input->stored + !!input->json != 1) {
            td_report(w->cx, TD_BAD_REQUEST, "%s[%zu] needs %sone of tensor, stored and json",
                      group, i, as_list ? "" : "a name, and ");
            return;
        }
        if (input->tensor)
            add_tensor(w, group, name, input->tensor);
        if (!as_list && !input->tensor)
            td_put_key(&w->json, name);
        if (as_list || !input->tensor)
            put_input(w, group, name, input);
    }
    td_put_close(&w->json, as_list ? ']' : '}');
}

static void put_text(td_buffer *out, const char *key, const char *text)
{
    if (text) {
        td_put_key(out, key);
        td_put_text(out, text);
    }
}

static void put_names(td_buffer *out, const char *key, td_names names)
{
    if (names.items) {
        td_put_key(out, key);
        td_put_names(out, names);
    }
}

static void put_store(writer *w, const tdc_call *call)
{
    w->stores |= call->into || call->store.count;
    put_text(&w->json, "store", call->into);
    if (!call->store.count)
        return;
    td_put_key(&w->json, "store");
    td_put_open(&w->json, '{');
    for (size_t i = 0; i < call->store.count; i++)
        put_text(&w->json, call->store.items[i].key, call->store.items[i].value);
    td_put_close(&w->json, '}');
}

static void put_settings(writer *w, const char *text)
{
    td_json settings;
    size_t count;
    if (!text || td_failed(w->cx))
        return;
    if (!parse(w, text, &settings) || !td_json_count_members(settings, &count)) {
        td_error_prefix(w->cx, "settings: ");
        return;
    }
    for (td_member m = {.of = settings}; td_json_next(&m);) {
        w->stores |= strcmp(m.key, "store") == 0;
        td_put_key(&w->json, m.key);
        td_put_json(&w->json, m.value);
    }
}

static void write_call(writer *w, const tdc_call *call, td_payload *out)
{
    td_put_open(&w->json, '{');
    put_text(&w->json, "program", call->program);
    put_group(w, "inputs", call->inputs, call->op);
    put_group(w, "tangents", call->tangents, false);
    put_group(w, "cotangents", call->cotangents, false);
    put_names(&w->json, "outputs", call->outputs);
    put_names(&w->json, "wrt", call->wrt);
    put_text(&w->json, "of", call->of);
    put_store(w, call);
    put_settings(w, call->settings);
    td_put_close(&w->json, '}');
    if (!w->tensors.count) {
        td_buffer_add(&out->text, w->json.data, w->json.size);
        return;
    }
    td_buffer_add(&w->json, "", 1);
    if (!td_failed(w->cx))
        td_safetensors_write(out, (td_tensors){w->tensors.items, w->tensors.count},
                             (td_name_pair){"request", w->json.data});
}

static bool is_verb(const tdc_call *call, const char *verb)
{
    return call->verb && strcmp(call->verb, verb) == 0;
}

static bool check_call(td_ctx *cx, const tdc_call *call)
{
    if (!call->op == !call->verb || (call->graph && (call->op || call->program)))
        return td_fail(cx, TD_BAD_REQUEST, "a call has an op, or a verb with a program or a graph");
    const char *verb = call->verb;
    return !verb || (strlen(verb) <= 32 && !verb[strspn(verb, "abcdefghijklmnopqrstuvwxyz_")]) ||
           td_fail(cx, TD_NOT_FOUND, "\"%.64s\" is not a verb", verb);
}

tdc_reply *tdc_post_call(tdc_client *client, const tdc_call *call, bool as_job)
{
    td_ctx *cx = &client->cx;
    tdc_begin(client);
    if (!check_call(cx, call))
        return NULL;
    writer w = {.cx = cx, .json.cx = cx};
    td_payload payload = {.text.cx = cx};
    write_call(&w, call, &payload);

    char path[64] = "/v1/ops/{}";
    if (call->verb)
        snprintf(path, sizeof path, "/v1/%s%s", call->graph ? "graphs/{}/" : "", call->verb);
    const char *usual_format = is_verb(call, "shapes") ? "json" : "safetensors";
    tdc_request request = {
        "POST", path, call->op ? call->op : call->graph,
        .query = TDC_PAIRS({"format", call->format ? call->format : usual_format}),
        .headers =
            TDC_PAIRS({"Content-Type", w.tensors.count ? TDC_SAFETENSORS : "application/json"},
                      {"Prefer", as_job ? "respond-async" : NULL}),
        /* Without a key, the daemon drops the work at a hang-up, and keeps no copy of the reply. */
        .repeat = as_job || w.stores ? TDC_BY_METHOD : TDC_ALWAYS,
        .sink = call->format && !as_job ? call->sink : (tdc_sink){0}};
    tdc_reply *reply = tdc_perform(client, &(tdc_exchange){&request, &payload, as_job});

    td_payload_fini(&payload);
    td_free(w.tensors.items);
    td_free(w.json.data);
    td_arena_fini(&w.arena);
    return reply;
}

/* Outside a job, a 503 may come after train has stored a checkpoint, and a retry would train on. */
tdc_reply *tdc_compute(tdc_client *client, const tdc_call *call)
{
    if (is_verb(call, "train"))
        return tdc_compute_as_job(client, call);
    tdc_reply *reply = tdc_post_call(client, call, false);
    return call->format ? reply : tdc_reply_decode(client, reply);
}
