/* Storing, showing, listing and deleting graphs. */
#include <string.h>

#include "core/program/inspect.h"
#include "proto/native/definition.h"
#include "proto/onnx/onnx.h"
#include "server/handlers/handlers.h"
#include "server/handlers/items.h"
#include "server/handlers/onnx.h"
#include "server/handlers/uploads.h"
#include "server/store/graph_format.h"

static bool find_tensors(td_ctx *cx, void *snap, td_names names, td_tensor **tensors)
{
    (void)cx;
    for (size_t i = 0; i < names.count; i++) {
        const item *it = snapshot_find(snap, SHELF_TENSORS, names.items[i]);
        tensors[i] = it && it->tensor ? td_tensor_ref(it->tensor) : NULL;
    }
    return true;
}

static td_program *find_graph(void *snap, const char *name)
{
    const item *it = snapshot_find(snap, SHELF_GRAPHS, name);
    return it && !it->damage ? td_program_ref(it->program) : NULL;
}

/* A graph may call one that is not stored yet. Until it links, it shows its own free names. */
static void put_graph(td_buffer *out, const item *it, snapshot *snap, bool whole)
{
    td_ctx *cx = out->cx;
    if (td_failed(cx))
        return;
    td_program *linked = td_program_link(
        cx, it->program, &(td_scope){snap, .pin = find_tensors, .graph = find_graph},
        (td_tensors){0});
    if (td_code_status(cx->error.code) < td_code_status(TD_CANCELLED))
        td_ctx_clear(cx);
    td_buffer described = {.cx = cx};
    char *members = (char *)it->contents.data + 1; /* between the braces */
    td_definition shown = {linked ? linked : it->program, members, it->contents.size - 2};
    if (whole && strcmp(it->format, GRAPH_ONNX) == 0) {
        td_onnx_describe(&described, it->program);
        shown.echo = described.data;
        shown.echo_size = described.size;
    }
    td_put_definition(out, it->name, it->version, &shown, whole);
    td_free(described.data);
    td_program_unref(linked);
}

static void reply_with_graph(request *rq, const item *it)
{
    snapshot snap = request_snapshot(rq);
    put_graph(&rq->reply.payload.text, it, &snap, true);
    snapshot_fini(&snap);
}

static bool show(request *rq)
{
    const char *format = rq->query[QUERY_FORMAT];
    bool dot = format && strcmp(format, "dot") == 0;
    if (format && !dot && strcmp(format, td_format_json.name) != 0)
        return td_fail(&rq->cx, TD_BAD_REQUEST, "a graph's format is json, dot or onnx, not \"%s\"",
                       format);
    attempt_repeatable(rq);
    item *it = pin_named(rq, SHELF_GRAPHS);
    if (it && is_wanted(rq, it)) {
        td_buffer *out = reply_json(rq, 200);
        if (dot) {
            rq->reply.media_type = "text/vnd.graphviz; charset=utf-8";
            td_program_write_dot(it->program, out);
        } else {
            reply_with_graph(rq, it);
        }
    }
    item_unref(it);
    return !td_failed(&rq->cx);
}

/* Linking may take long however small a graph is, so none of this runs on the I/O thread. */
bool graph_get(request *rq)
{
    const char *format = rq->query[QUERY_FORMAT];
    if (format && strcmp(format, GRAPH_ONNX) == 0)
        return request_then(rq, LANE_LONG, get_onnx_model);
    return request_then(rq, LANE_SHORT, show);
}

static bool confirm(request *rq)
{
    attempt_repeatable(rq);
    reply_with_graph(rq, reply_to_put(rq));
    return !td_failed(&rq->cx);
}

/* In a program's text that has lost its line ends, the first comment swallows all that follows. */
static bool check_comment(request *rq)
{
    td_text text = td_body_text(&rq->body), before = td_text_split(&text, '#');
    return !td_text_has(text, '=') || td_text_has(before, '{') || td_text_has(before, '`') ||
           !may_have_lost_line_ends(rq) ||
           td_fail(&rq->cx, TD_SYNTAX_ERROR,
                   "its comment may have swallowed statements; if not, end it with a newline");
}

static bool read_definition(request *rq, td_definition *d)
{
    if (check_comment(rq) && td_definition_read(&rq->cx, &rq->body, d))
        return true;
    td_text text = td_body_text(&rq->body), first = td_text_split(&text, '=');
    bool has_statements = td_text_has(first, '#') || td_text_has(text, '=');
    if (rq->cx.error.code == TD_SYNTAX_ERROR && has_statements && !td_text_has(first, '{') &&
        !td_text_has(text, ';') && may_have_lost_line_ends(rq))
        td_error_prefix(&rq->cx, TD_LOST_LINE_ENDS);
    return false;
}

static bool define(request *rq)
{
    td_definition d;
    if (!read_definition(rq, &d))
        return false;
    td_buffer json = {.cx = &rq->cx};
    td_buffer_text(&json, "{");
    td_buffer_add(&json, d.echo, d.echo_size);
    td_buffer_text(&json, "}");
    item *it = td_failed(&rq->cx) ? NULL
                                  : item_new_graph(&rq->cx, rq->name, d.program, GRAPH_JSON,
                                                   (td_segment){json.data, json.size});
    td_free(json.data);
    td_definition_fini(&d);
    return commit_put(rq, SHELF_GRAPHS, it, 0) && commit_make(rq, LANE_SHORT, confirm);
}

static bool import(request *rq)
{
    return put_onnx_model(rq) && commit_make(rq, LANE_SHORT, confirm);
}

/* Even a small model may expand into a large graph. */
bool graph_put(request *rq)
{
    const char *format = rq->query[QUERY_FORMAT];
    if (is_onnx_upload(rq))
        return request_then(rq, LANE_LONG, import);
    if (format && strcmp(format, td_format_json.name) != 0)
        return td_fail(&rq->cx, TD_BAD_REQUEST, "a graph's format is json or onnx, not \"%.64s\"",
                       format);
    lane needed = lane_for_text(rq->body.size);
    return request_then(rq, needed > LANE_SHORT ? needed : LANE_SHORT, define);
}

bool graph_delete(request *rq)
{
    return delete_named(rq, SHELF_GRAPHS);
}

static void put_listed(td_buffer *out, const item *it, void *snap)
{
    put_graph(out, it, snap, false);
}

static bool list(request *rq)
{
    attempt_repeatable(rq);
    snapshot snap = request_snapshot(rq);
    reply_with_page(rq, &snap, SHELF_GRAPHS, "graphs", put_listed, &snap);
    snapshot_fini(&snap);
    return !td_failed(&rq->cx);
}

bool graphs_list(request *rq)
{
    return request_then(rq, LANE_SHORT, list);
}
