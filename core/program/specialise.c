/* One sweep over the expressions, which are already in order, so nothing recurses but lists. */
#include "core/program/specialise.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/autodiff/autodiff.h"
#include "core/base/runtime.h"
#include "core/ops/apply.h"
#include "core/ops/formula.h"
#include "core/ops/index.h"
#include "core/program/idiom.h"

/* The node limit is there for grad(), which can double a graph on every line. What an op takes to
 * write out is not held against it, nor what a verb adds later: each is a bounded factor. */
enum {
    PRIMITIVES_PER_OP = 16
};

void td_mark_needed(const td_program *program, bool *needed)
{
    for (size_t id = program->exprs.count; id-- > 0;) {
        td_term e = program->exprs.items[id];
        for (int i = 0; needed[id] && i < e->count; i++)
            if (e->args[i])
                needed[e->args[i]->id] = true;
    }
}

/* ---- Literals as tensors ---- */

static td_val *values_of(td_specialiser *s, const td_term *terms, int count)
{
    td_val *values = TD_SCRATCH(s->b, td_val, (size_t)count);
    for (int i = 0; values && i < count; i++)
        values[i] = terms[i] ? td_value_of(s, terms[i]) : NULL;
    return values;
}

static td_val literal_value(td_specialiser *s, td_term e)
{
    if (e->kind == TD_EXPR_LIST && !e->list.plain)
        return td_apply(s->b, (td_args){.op = &td_op_stack,
                                        .in = values_of(s, e->args, e->count),
                                        .inputs = e->count});
    if (e->kind == TD_EXPR_TENSOR) {
        td_val x = td_constant(s->b, e->tensor->dtype, &e->tensor->shape, e->tensor->data);
        x->untyped = e->tensor->untyped;
        return x;
    }
    if (e->kind == TD_EXPR_TEXT)
        return td_reject(s->b, TD_BAD_DTYPE,
                         "expected a tensor, but found the text \"%.64s\"; a name takes no quotes, "
                         "or back-quotes",
                         e->text);
    if (e->kind == TD_EXPR_NONE)
        return td_reject(s->b, TD_BAD_DTYPE, "expected a tensor, but found None");
    return td_plain_list(s->b, e);
}

static void set_value(td_specialiser *s, td_term e, td_val value)
{
    s->values[e->id] = value;
    if (value)
        value->watched |= s->watched[e->id];
}

td_val td_value_of(td_specialiser *s, td_term e)
{
    if (td_broken(s->b))
        return &s->b->poison;
    if (!s->values[e->id])
        set_value(s, e, literal_value(s, e));
    if (td_broken(s->b))
        td_error_at(s->b->cx, "%s", td_place_show(e->place).text);
    return s->values[e->id];
}

/* ---- Nodes ---- */

static td_val apply(td_specialiser *s, td_term e)
{
    const td_signature *signature = &e->op->signature;
    int inputs = td_input_count(signature);
    td_args args = {.op = e->op, .inputs = inputs, .site = e->id};
    td_val sources[TD_MAX_ATTRS] = {0};
    if (signature->variadic)
        args.inputs = e->args[0]->count;
    args.in = values_of(s, signature->variadic ? e->args[0]->args : e->args, args.inputs);
    for (int i = 0; i < e->count - inputs && !td_broken(s->b); i++) {
        sources[i] = td_read_attr(s, &signature->attrs[i], e->args[inputs + i], &args.attr[i]);
        td_error_prefix(s->b->cx, "%s: %s: ", signature->name, signature->attrs[i].name);
    }
    td_val y = td_apply(s->b, args);
    for (int i = 0; i < TD_MAX_ATTRS; i++)
        y = sources[i] ? td_frozen(s->b, y, sources[i]) : y;
    return y;
}

static td_val apply_foreign(td_specialiser *s, td_term e)
{
    td_builder *b = s->b;
    int inputs = 0;
    while (inputs < e->count && !e->foreign.keywords[inputs])
        inputs++;
    const td_val *in = values_of(s, e->args, inputs);
    if (td_broken(b))
        return &b->poison;
    b->op_name = e->foreign.op->name;
    td_val y = td_identity(b, e->foreign.op->build(b, e, in));
    td_error_prefix(b->cx, "%s: ", e->foreign.op->name);
    b->op_name = NULL;
    return y;
}

static void read_bound(td_specialiser *s, td_term e, td_index_item *item, int part)
{
    static const td_attr_spec spec = TD_OPTIONAL("index", INT);
    td_attr attr = {0};
    td_read_attr(s, &spec, e, &attr);
    td_error_prefix(s->b->cx, "index: ");
    item->given[part] = attr.given;
    item->bound[part] = attr.integer;
}

/* An integer that is known from literals and shapes picks a view. Any other is data. */
static bool is_position(td_specialiser *s, td_term e)
{
    td_val x = e->kind == TD_EXPR_INTEGER ? NULL : td_value_of(s, e);
    return !x || (x->untyped && x->constant && x->dtype == TD_INT64 && td_rank(x) == 0);
}

/* Returns the tensor if the item is one, and leaves `:` in its place. */
static td_val read_item(td_specialiser *s, td_term e, td_index_item *item)
{
    if (e->kind == TD_EXPR_NONE || e->kind == TD_EXPR_ELLIPSIS) {
        item->kind = e->kind == TD_EXPR_NONE ? TD_INDEX_NEW_AXIS : TD_INDEX_ELLIPSIS;
    } else if (e->kind == TD_EXPR_RANGE) {
        for (int part = 0; part < 3 && !td_broken(s->b); part++)
            read_bound(s, e->args[part], item, part);
    } else if (is_position(s, e)) {
        item->kind = TD_INDEX_AT;
        read_bound(s, e, item, 0);
    } else {
        return td_value_of(s, e);
    }
    return NULL;
}

static int axes_before(const td_index *index, int end, int rank)
{
    int axes = 0;
    for (const td_index_item *item = index->items; item < index->items + end; item++)
        axes += item->kind == TD_INDEX_ELLIPSIS ? td_index_spare_axes(index, rank)
                                                : item->kind != TD_INDEX_AT;
    return axes;
}

static td_val subscript(td_specialiser *s, td_term e)
{
    td_val x = td_value_of(s, e->args[0]), in[2] = {x, NULL};
    td_index index = {0};
    int tensor_at = 0;
    for (int i = 1; i < e->count && !td_broken(s->b); i++) {
        td_index_item *item = td_index_add(s->b->cx, &index);
        td_val tensor = item ? read_item(s, e->args[i], item) : NULL;
        if (tensor && in[1])
            td_reject(s->b, TD_UNSUPPORTED,
                      "brackets take one tensor index; for pairs of indices use take_along_axis, "
                      "and for a mask use where");
        if (tensor) {
            in[1] = tensor;
            tensor_at = i - 1;
        }
    }
    in[0] = td_apply(s->b, (td_args){&td_op_slice, in, 1, .attr = {{.index = &index}}});
    if (!in[1])
        return in[0];
    td_attr axis = {.given = true, .integer = axes_before(&index, tensor_at, td_rank(x))};
    return td_apply(s->b, (td_args){&td_op_take, in, 2, .attr = {axis}});
}

/* Asked of the program, where a result of grad by x counts even if it turns out constant. */
static bool is_computed_from(td_specialiser *s, td_term y, td_term x)
{
    bool *reached =
        y->id < x->id ? NULL : td_alloc_zeroed(s->b->cx, (size_t)(y->id - x->id) + 1, 1);
    if (!reached)
        return false;
    reached[0] = true;
    for (int id = x->id + 1; id <= y->id; id++) {
        td_term e = s->program->exprs.items[id];
        if (e->kind == TD_EXPR_APPLY && e->op->signature.variadic && e->args[0] == x)
            td_reject(s->b, TD_NOT_DIFFERENTIABLE,
                      "grad(y, x): x is a list, of which %s takes the items; stack x first, or "
                      "differentiate by an item",
                      e->op->signature.name);
        for (int i = 0; i < e->count; i++)
            reached[id - x->id] |=
                e->args[i] && e->args[i]->id >= x->id && reached[e->args[i]->id - x->id];
    }
    bool found = reached[y->id - x->id];
    td_free(reached);
    return found;
}

static td_val gradient(td_specialiser *s, td_term e)
{
    td_builder *b = s->b;
    td_val y = td_value_of(s, e->args[0]), x = td_value_of(s, e->args[1]), dx = &b->poison;
    if (!td_is_float(y->dtype) || !td_is_float(x->dtype))
        return td_reject(b, TD_NOT_DIFFERENTIABLE,
                         "grad(y, x): y is %s and x is %s; both must be floats",
                         td_dtype_name(y->dtype), td_dtype_name(x->dtype));
    if (!is_computed_from(s, e->args[0], e->args[1]))
        return td_reject(b, TD_NOT_DIFFERENTIABLE,
                         "grad(y, x): y was not computed from x; name x first, and use that name");
    td_grad(b, y, (td_vals){&x, 1}, &dx);
    dx = td_identity(b, dx);
    dx->untyped = x->untyped;
    return dx;
}

/* The size that a word stands for, which its first use sets. */
static int64_t size_of_word(td_specialiser *s, const char *word, int scope, int64_t size)
{
    size_t room = strlen(word) + 16;
    char *key = TD_SCRATCH(s->b, char, room);
    if (key)
        snprintf(key, room, "%d %s", scope, word);
    td_map_entry *entry = key ? td_map_put(s->b->cx, &s->words, key) : NULL;
    if (entry && !entry->index)
        entry->index = (size_t)size + 1;
    return entry ? (int64_t)entry->index - 1 : size;
}

static void check_shape(td_specialiser *s, td_val x, const td_declaration *d, int scope)
{
    if (td_rank(x) != d->shape.rank)
        td_reject(s->b, TD_SHAPE_MISMATCH, "\"%s\" has shape %s, but its signature has rank %d",
                  d->name, TD_SHOW(x), d->shape.rank);
    for (int axis = 0; axis < d->shape.rank && !td_broken(s->b); axis++) {
        const char *word = d->words[axis];
        int64_t size = word ? size_of_word(s, word, scope, td_dim(x, axis)) : d->shape.dims[axis];
        if (size != td_dim(x, axis))
            td_reject(s->b, TD_SHAPE_MISMATCH,
                      "\"%s\" has shape %s, but its signature wants %.64s%s%" PRId64 " on axis %d",
                      d->name, TD_SHOW(x), word ? word : "", word ? " = " : "", size, axis);
    }
}

static td_val conform(td_specialiser *s, td_val x, const td_declaration *d, int scope)
{
    if (!d)
        return x;
    if (d->has_shape)
        check_shape(s, x, d, scope);
    s->b->op_name = d->name;
    td_val y = td_identity(s->b, d->has_dtype ? td_convert(s->b, x, d->dtype) : x);
    s->b->op_name = NULL;
    y->untyped = x->untyped && !d->has_dtype;
    return y;
}

static td_val build_node(td_specialiser *s, td_term e, const td_val *inputs)
{
    switch (e->kind) {
    case TD_EXPR_FREE:
        return conform(s, inputs[e->integer], s->program->frees.items[e->integer].declaration, 0);
    case TD_EXPR_CONFORM:
        return conform(s, td_value_of(s, e->args[0]), e->conform.declaration, e->conform.scope);
    case TD_EXPR_APPLY:
        return apply(s, e);
    case TD_EXPR_FOREIGN:
        return apply_foreign(s, e);
    case TD_EXPR_INDEX:
        return subscript(s, e);
    case TD_EXPR_GRAD:
        return gradient(s, e);
    default:
        return NULL;
    }
}

static void watch_for_grad(const td_program *program, const bool *needed, bool *watched)
{
    for (size_t id = 0; id < program->exprs.count; id++)
        if (needed[id] && program->exprs.items[id]->kind == TD_EXPR_GRAD)
            watched[program->exprs.items[id]->args[1]->id] = true;
}

td_specialiser td_specialise(td_builder *b, const td_program *program, const bool *needed,
                             const td_val *inputs)
{
    bool *watched = TD_SCRATCH(b, bool, program->exprs.count);
    td_specialiser s = {b, program, TD_SCRATCH(b, td_val, program->exprs.count), watched, {0}};
    if (!td_broken(b))
        watch_for_grad(program, needed, watched);
    int old_limit = b->node_limit;
    b->node_limit = b->nodes + TD_MAX_NODES + PRIMITIVES_PER_OP * program->nodes;
    for (size_t id = 0; id < program->exprs.count && !td_broken(b); id++) {
        if (!needed[id])
            continue;
        td_term e = program->exprs.items[id];
        b->place = e->place;
        td_val y = build_node(&s, e, inputs);
        set_value(&s, e, y && !b->cx->runtime->no_passes ? td_recognise(b, y) : y);
        if (td_broken(b))
            td_error_at(b->cx, "%s", td_place_show(b->place).text);
    }
    b->place = (td_place){0};
    b->node_limit = old_limit;
    return s;
}

void td_specialiser_fini(td_specialiser *s)
{
    td_map_fini(&s->words);
}
