/* Adding expressions and names to a program, and hashing them on the way. */
#include "core/program/program.h"

#include <string.h>

#include "core/base/arith.h"

td_draft *td_draft_new(td_ctx *cx)
{
    td_draft *d = td_alloc_zeroed(cx, 1, sizeof *d);
    if (!d || !(d->program = td_alloc_zeroed(cx, 1, sizeof *d->program))) {
        td_free(d);
        return NULL;
    }
    atomic_init(&d->program->refs, 1);
    d->cx = cx;
    d->hasher = td_hasher_start(td_heap_secret(cx->heap));
    return d;
}

td_program *td_draft_finish(td_draft *d)
{
    if (!d)
        return NULL;
    td_program *program = d->program;
    if (!program->last_name)
        td_draft_reject(d, TD_SYNTAX_ERROR, "the program is empty");
    else if (!program->outputs.count)
        td_draft_output(d, program->last_name);
    program->digest = td_hasher_digest(d->hasher);
    if (td_failed(d->cx)) {
        td_program_unref(program);
        program = NULL;
    }
    td_free(d);
    return program;
}

/* Whether all is well; if not, the error gets its place. */
static bool check(td_draft *d)
{
    td_blame(d->cx, d->place);
    return !td_failed(d->cx);
}

td_term td_draft_reject(td_draft *d, td_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    td_vreport(d->cx, code, format, args);
    va_end(args);
    check(d);
    return &d->failed;
}

static void *keep(td_draft *d, const void *bytes, size_t count, size_t size)
{
    return td_arena_copy(d->cx, &d->program->arena, bytes, td_size_mul(count, size));
}

static const char *keep_text(td_draft *d, const char *text)
{
    td_hash_text(&d->hasher, text);
    return text ? td_arena_text(d->cx, &d->program->arena, text, strlen(text)) : NULL;
}

static const char *keep_name(td_draft *d, const char *name)
{
    if (!name[0] || strlen(name) > TD_MAX_NAME_BYTES)
        td_draft_reject(d, TD_BAD_REQUEST, "a name has 1 to %d bytes, and \"%.40s\" has %zu",
                        TD_MAX_NAME_BYTES, name, strlen(name));
    return keep_text(d, name);
}

static const td_declaration *keep_declaration(td_draft *d, const td_declaration *declaration)
{
    td_declaration copy = *declaration;
    int rank = copy.has_shape ? copy.shape.rank : 0;
    copy.name = keep_text(d, copy.name);
    td_hash_word(&d->hasher, copy.has_dtype ? copy.dtype : TD_DTYPE_COUNT);
    td_hash_word(&d->hasher, copy.has_shape);
    td_hash_bytes(&d->hasher, copy.shape.dims, (size_t)rank * sizeof(int64_t));
    for (int axis = 0; axis < rank; axis++)
        copy.words[axis] = keep_text(d, copy.words[axis]);
    return keep(d, &copy, 1, sizeof copy);
}

void td_draft_at(td_draft *d, const char *place)
{
    d->place = (td_place){.label = keep_text(d, place)};
}

void td_draft_single_op(td_draft *d)
{
    d->program->is_single_op = true;
    td_hash_word(&d->hasher, true);
}

void td_draft_move(td_draft *d, td_term term, const char *place)
{
    if (check(d))
        d->program->exprs.items[term->id]->place = (td_place){.label = keep_text(d, place)};
}

static void hash_tensor(td_hasher *hasher, const td_tensor *tensor)
{
    td_hash_word(hasher, 2 * tensor->dtype + tensor->untyped);
    td_hash_bytes(hasher, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    td_hash_bytes(hasher, tensor->data, tensor->bytes);
}

static const char **keep_keywords(td_draft *d, const char **keywords, int count)
{
    keywords = keep(d, keywords, (size_t)count, sizeof(char *));
    for (int i = 0; keywords && i < count; i++)
        keywords[i] = keep_text(d, keywords[i]);
    return keywords;
}

static void keep_payload(td_draft *d, td_expr *e)
{
    if (e->kind == TD_EXPR_TEXT || e->kind == TD_EXPR_PROPERTY) {
        e->text = keep_text(d, e->text);
        d->program->has_properties |= e->kind == TD_EXPR_PROPERTY;
    } else if (e->kind == TD_EXPR_TENSOR) {
        hash_tensor(&d->hasher, e->tensor);
    } else if (e->kind == TD_EXPR_CONFORM) {
        e->conform.declaration = keep_declaration(d, e->conform.declaration);
        td_hash_word(&d->hasher, (uint64_t)e->conform.scope);
    } else if (e->kind == TD_EXPR_CALL) {
        e->call.graph = keep_text(d, e->call.graph);
        e->call.output = keep_text(d, e->call.output);
        e->call.keywords = keep_keywords(d, e->call.keywords, e->count);
        d->program->has_calls = true;
    } else if (e->kind == TD_EXPR_FOREIGN) {
        e->foreign.keywords = keep_keywords(d, e->foreign.keywords, e->count);
        td_hash_word(&d->hasher, (uintptr_t)e->foreign.op);
        td_hash_word(&d->hasher, (uint64_t)e->foreign.version << 32 |
                                     (uint64_t)e->foreign.result << 16 | e->foreign.results);
    } else if (e->kind != TD_EXPR_LIST) {
        td_hash_word(&d->hasher, (uint64_t)e->integer); /* or the number, or the op's address */
    }
}

/* Literals are not nodes, but no text within its limit has more of them than it has bytes. */
static bool admit(td_draft *d, td_expr_kind kind)
{
    td_program *program = d->program;
    program->nodes += kind >= TD_EXPR_FREE;
    if (program->nodes > TD_MAX_NODES || program->exprs.count > TD_MAX_PROGRAM_BYTES)
        td_report(d->cx, TD_TOO_LARGE, "the graph is past the limit of %d nodes", TD_MAX_NODES);
    if (program->exprs.count % 4096 == 4095)
        td_proceed(d->cx);
    return check(d);
}

td_term td_draft_add(td_draft *d, td_expr expr)
{
    td_expr *e = admit(d, expr.kind) ? keep(d, &expr, 1, sizeof expr) : NULL;
    if (!e)
        return &d->failed;
    e->id = (int)d->program->exprs.count;
    e->place = d->place;
    e->args = keep(d, expr.args, (size_t)expr.count, sizeof(td_term));
    td_hash_word(&d->hasher, (uint64_t)e->count << 8 | e->kind);
    td_hash_word(&d->hasher, (uint64_t)e->place.line << 32 | (uint64_t)e->place.column);
    for (int i = 0; i < expr.count; i++)
        td_hash_word(&d->hasher, expr.args[i] ? (uint64_t)expr.args[i]->id : UINT64_MAX);
    keep_payload(d, e);
    if (!check(d) || !TD_PUSH(d->cx, &d->program->exprs, e))
        return &d->failed;
    if (e->kind == TD_EXPR_TENSOR)
        td_tensor_ref(e->tensor);
    return e;
}

td_term td_draft_none(td_draft *d)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_NONE});
}

td_term td_draft_bool(td_draft *d, bool value)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_BOOL, .integer = value});
}

td_term td_draft_integer(td_draft *d, int64_t value)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_INTEGER, .integer = value});
}

td_term td_draft_number(td_draft *d, double value)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_NUMBER, .number = value});
}

td_term td_draft_text(td_draft *d, const char *text)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_TEXT, .text = text});
}

td_term td_draft_tensor(td_draft *d, td_tensor *constant)
{
    return td_draft_add(d, (td_expr){.kind = TD_EXPR_TENSOR, .tensor = constant});
}

td_term td_draft_list(td_draft *d, const td_term *items, size_t count)
{
    td_expr e = {TD_EXPR_LIST, .count = (int)count, .args = (td_term *)items, .list = {1, true, 1}};
    for (size_t i = 0; i < count; i++) {
        bool nested = items[i]->kind == TD_EXPR_LIST;
        e.list.leaves = td_size_add(e.list.leaves, nested ? items[i]->list.leaves : 1);
        e.list.depth = (int)td_max(e.list.depth, nested ? items[i]->list.depth + 1 : 1);
        e.list.plain &= !items[i]->named;
        e.list.plain &= nested ? items[i]->list.plain
                               : items[i]->kind >= TD_EXPR_BOOL && items[i]->kind <= TD_EXPR_NUMBER;
    }
    if (e.list.depth > TD_MAX_NESTING)
        return td_draft_reject(d, TD_TOO_LARGE, "lists nest past the limit of %d", TD_MAX_NESTING);
    if (e.list.leaves > TD_MAX_PROGRAM_BYTES)
        return td_draft_reject(d, TD_TOO_LARGE, "a list is past the limit of %d items",
                               TD_MAX_PROGRAM_BYTES);
    return td_draft_add(d, e);
}

/* ---- Names ---- */

td_term td_draft_free_name(td_draft *d, const char *name)
{
    td_program *program = d->program;
    td_map_entry *entry = td_map_find(&program->free_index, name);
    if (entry)
        return program->frees.items[entry->index].expr;
    size_t index = program->frees.count;
    name = keep_name(d, name);
    td_term e = td_draft_add(d, (td_expr){.kind = TD_EXPR_FREE, .integer = (int64_t)index});
    if (check(d) && TD_PUSH(d->cx, &program->frees, (td_free_name){.expr = e, .stored = name}) &&
        TD_PUSH(d->cx, &program->free_names, name) &&
        (entry = td_map_put(d->cx, &program->free_index, name)))
        entry->index = index;
    return e;
}

td_term td_draft_name(td_draft *d, const char *name)
{
    const td_map_entry *entry = td_map_find(&d->program->values, name);
    return entry ? entry->pointer : td_draft_free_name(d, name);
}

td_term td_draft_mark_named(td_draft *d, td_term value)
{
    if (check(d))
        d->program->exprs.items[value->id]->named = true;
    return value;
}

void td_draft_assign(td_draft *d, const char *name, td_term value)
{
    name = keep_name(d, name);
    td_hash_word(&d->hasher, (uint64_t)value->id);
    td_map_entry *entry = check(d) ? td_map_put(d->cx, &d->program->values, name) : NULL;
    if (entry) {
        entry->pointer = (void *)td_draft_mark_named(d, value);
        d->program->last_name = name;
    }
}

void td_draft_output(td_draft *d, const char *name)
{
    if (check(d) && td_program_find(d->cx, d->program, name))
        (void)TD_PUSH(d->cx, &d->program->outputs, keep_text(d, name));
    check(d);
}

/* A called graph may bring in any name, so with a call the check waits for linking. */
static td_free_name *find_free(td_draft *d, const char *name)
{
    if (d->program->has_calls && !td_map_find(&d->program->free_index, name)) {
        td_term e = td_draft_free_name(d, name);
        if (check(d))
            d->program->frees.items[e->integer].presumed = true;
    }
    int index = check(d) ? td_program_find_free(d->cx, d->program, name) : -1;
    td_hash_word(&d->hasher, (uint64_t)index);
    return check(d) ? &d->program->frees.items[index] : NULL;
}

void td_draft_bind(td_draft *d, const char *free_name, const char *stored_name)
{
    td_free_name *entry = find_free(d, free_name);
    if (entry)
        entry->stored = keep_name(d, stored_name);
}

void td_draft_declare(td_draft *d, const td_declaration *declaration)
{
    td_free_name *entry = find_free(d, declaration->name);
    if (entry && entry->declaration)
        td_draft_reject(d, TD_BAD_REQUEST, "the signature has \"%s\" twice", declaration->name);
    else if (entry && (entry->declaration = keep_declaration(d, declaration)))
        (void)TD_PUSH(d->cx, &d->program->signature, entry->declaration);
}
