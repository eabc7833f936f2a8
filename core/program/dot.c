/* A program as Graphviz text. Values are the nodes, and literals go in their users' labels. */
#include <inttypes.h>
#include <string.h>

#include "core/program/inspect.h"
#include "core/program/property.h"
#include "core/tensor/dtype.h"

/* A longer list is shown as [...]. */
enum {
    LONGEST_LIST = 24
};

/* Inside a quoted label, a backslash starts an escape and an ampersand an entity. */
static void write_text(td_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            td_buffer_add(out, "\\", 1);
        if (*text == '&')
            td_buffer_text(out, "&amp;");
        else
            td_buffer_add(out, (unsigned char)*text < ' ' ? " " : text, 1);
    }
}

static bool is_node(td_term e)
{
    return e && (e->kind >= TD_EXPR_FREE || (e->kind == TD_EXPR_LIST && !e->list.plain) ||
                 e->kind == TD_EXPR_TENSOR);
}

static void write_argument(td_buffer *out, td_term e);

static void write_arguments(td_buffer *out, const td_term *args, int count, const char *separator)
{
    for (int i = 0; i < count; i++) {
        td_buffer_text(out, i ? separator : "");
        write_argument(out, args[i]);
    }
}

static void write_list(td_buffer *out, td_term e)
{
    td_buffer_text(out, e->list.leaves > LONGEST_LIST ? "[..." : "[");
    write_arguments(out, e->args, e->list.leaves > LONGEST_LIST ? 0 : e->count, ", ");
    td_buffer_text(out, "]");
}

/* An argument that comes by an edge is shown as _. */
static void write_argument(td_buffer *out, td_term e)
{
    if (!e || is_node(e))
        td_buffer_text(out, e ? "_" : "");
    else if (e->kind == TD_EXPR_INTEGER)
        td_buffer_printf(out, "%" PRId64, e->integer);
    else if (e->kind == TD_EXPR_NUMBER)
        td_buffer_printf(out, "%g", e->number);
    else if (e->kind == TD_EXPR_BOOL)
        td_buffer_text(out, e->integer ? "true" : "false");
    else if (e->kind == TD_EXPR_TEXT)
        write_text(out, e->text);
    else if (e->kind == TD_EXPR_LIST)
        write_list(out, e);
    else if (e->kind == TD_EXPR_RANGE)
        write_arguments(out, e->args, e->args[2] ? 3 : 2, ":");
    else
        td_buffer_text(out, e->kind == TD_EXPR_NONE ? "None" : "...");
}

static void write_apply(td_buffer *out, td_term e)
{
    const td_signature *signature = &e->op->signature;
    int inputs = td_input_count(signature), written = 0;
    td_buffer_printf(out, "%s(", signature->name);
    for (int i = 0; i < e->count; i++) {
        if (!e->args[i])
            continue;
        td_buffer_text(out, written++ ? ", " : "");
        if (i >= inputs)
            td_buffer_printf(out, "%s=", signature->attrs[i - inputs].name);
        write_argument(out, e->args[i]);
    }
    td_buffer_text(out, ")");
}

static void write_foreign(td_buffer *out, td_term e)
{
    td_buffer_printf(out, "%s(", e->foreign.op->name);
    for (int i = 0; i < e->count; i++) {
        td_buffer_text(out, i ? ", " : "");
        if (e->foreign.keywords[i])
            td_buffer_printf(out, "%s=", e->foreign.keywords[i]);
        write_argument(out, e->args[i]);
    }
    td_buffer_text(out, ")");
    if (e->foreign.results > 1)
        td_buffer_printf(out, "[%d]", e->foreign.result);
}

static void write_label(td_buffer *out, const td_program *program, td_term e)
{
    if (e->kind == TD_EXPR_FREE) {
        write_text(out, program->free_names.items[e->integer]);
    } else if (e->kind == TD_EXPR_APPLY) {
        write_apply(out, e);
    } else if (e->kind == TD_EXPR_FOREIGN) {
        write_foreign(out, e);
    } else if (e->kind == TD_EXPR_INDEX) {
        td_buffer_text(out, "_[");
        write_arguments(out, e->args + 1, e->count - 1, ", ");
        td_buffer_text(out, "]");
    } else if (e->kind == TD_EXPR_REPLACE) {
        td_buffer_text(out, "_ with [");
        write_arguments(out, e->args + 1, e->count - 2, ", ");
        td_buffer_text(out, "] = ");
        write_argument(out, e->args[e->count - 1]);
    } else if (e->kind == TD_EXPR_DTYPE) {
        write_argument(out, e->args[0]);
        td_buffer_text(out, ".dtype");
    } else if (e->kind == TD_EXPR_CALL) {
        td_buffer_text(out, "call ");
        write_text(out, e->call.graph);
    } else if (e->kind == TD_EXPR_TENSOR) {
        td_buffer_printf(out, "%s %s", td_dtype_name(e->tensor->dtype),
                         td_shape_show(&e->tensor->shape).text);
    } else if (e->kind == TD_EXPR_LIST) {
        write_list(out, e);
    } else if (is_node(e)) {
        td_buffer_text(out, e->kind == TD_EXPR_GRAD ? "grad" : "signature");
    } else {
        write_argument(out, e);
    }
}

static void write_edges(td_buffer *out, td_term from, int to)
{
    if (is_node(from))
        td_buffer_printf(out, "  n%d -> n%d;\n", from->id, to);
    else if (from && from->kind == TD_EXPR_RANGE)
        for (int i = 0; i < from->count; i++)
            write_edges(out, from->args[i], to);
}

static void write_node(td_buffer *out, const td_program *program, td_term e, const char *name)
{
    td_buffer_printf(out, "  n%d [label=\"", e->id);
    if (name) {
        write_text(out, name);
        td_buffer_text(out, " = ");
    }
    write_label(out, program, e);
    td_buffer_text(out, e->kind == TD_EXPR_FREE ? "\", shape=ellipse];\n" : "\"];\n");
    for (int i = 0; i < e->count; i++)
        write_edges(out, e->args[i], e->id);
}

static void write_program(td_buffer *out, const td_program *program)
{
    const char **names = td_alloc_zeroed(out->cx, program->exprs.count, sizeof *names);
    if (!names)
        return;
    for (size_t i = 0; i < program->values.capacity; i++) {
        const td_map_entry *entry = &program->values.slots[i];
        const char **name = entry->key ? &names[((td_term)entry->pointer)->id] : NULL;
        if (name && (!*name || strcmp(entry->key, *name) < 0))
            *name = entry->key;
    }
    td_buffer_text(out, "digraph program {\n  node [shape=box];\n");
    for (size_t id = 0; id < program->exprs.count; id++)
        if (names[id] || is_node(program->exprs.items[id]))
            write_node(out, program, program->exprs.items[id], names[id]);
    for (size_t i = 0; i < program->outputs.count; i++)
        td_buffer_printf(out, "  n%d [peripheries=2];\n",
                         td_program_find(out->cx, program, program->outputs.items[i])->id);
    td_buffer_text(out, "}\n");
    td_free(names);
}

void td_program_write_dot(const td_program *program, td_buffer *out)
{
    td_program *settled = td_program_settle(out->cx, program, NULL, (td_tensors){0});
    if (settled)
        write_program(out, settled);
    td_program_unref(settled);
}
