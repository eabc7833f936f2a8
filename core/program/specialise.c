/* One sweep over the expressions, which are already in order, so nothing recurses but lists. */
#include "core/program/specialise.h"

#include "core/base/runtime.h"
#include "core/ops/apply.h"
#include "core/ops/formula.h"
#include "core/program/blame.h"
#include "core/program/idiom.h"
#include "core/program/property.h"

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

td_val *td_values_of(td_specialiser *s, const td_term *terms, int count)
{
    td_val *values = TD_SCRATCH(s->b, td_val, (size_t)count);
    for (int i = 0; values && i < count; i++)
        values[i] = terms[i] ? td_value_of(s, terms[i]) : NULL;
    return values;
}

/* Up to three of a lineage's bits, if a grad() is by `e`. */
static uint64_t own_bits(const td_specialiser *s, td_term e)
{
    uint64_t hash = (uint64_t)e->id * UINT64_C(0x9e3779b97f4a7c15), bits = 0;
    for (int i = 0; s->watched[e->id] && i < 3; i++, hash <<= 6)
        bits |= UINT64_C(1) << (hash >> 58);
    return bits;
}

static void trace_lineage(td_specialiser *s, td_term e)
{
    s->lineage[e->id] = own_bits(s, e);
    for (int i = 0; i < e->count; i++)
        if (e->args[i])
            s->lineage[e->id] |= s->lineage[e->args[i]->id];
}

static void set_value(td_specialiser *s, td_term e, td_val value)
{
    s->values[e->id] = value;
    if (!value)
        return;
    value->watched |= s->watched[e->id];
    /* Only while nothing uses the value, since its users would lack the bits. */
    if (value->node == s->b->last || e->kind == TD_EXPR_FREE)
        value->lineage |= own_bits(s, e);
}

td_val td_value_of(td_specialiser *s, td_term e)
{
    if (td_broken(s->b))
        return &s->b->poison;
    if (!s->values[e->id])
        set_value(s, e, td_literal_value(s, e));
    td_blame(s->b->cx, e->place);
    return s->values[e->id];
}

/* In most languages, max(a, b) is the larger of two. Here its second argument is an axis. */
static void advise_on_extremes(td_ctx *cx, td_term e)
{
    if (cx->error.code == TD_BAD_ATTRIBUTE && (e->op == &td_op_max || e->op == &td_op_min) &&
        e->args[1] && e->args[1]->kind != TD_EXPR_INTEGER && e->args[1]->kind != TD_EXPR_LIST)
        td_error_prefix(cx, "to compare two values, write %simum(a, b): ", e->op->signature.name);
}

static td_val apply_single(td_builder *b, td_term e, td_args args)
{
    b->place = td_place_of_inputs(e, true);
    td_val y = td_apply(b, args);
    td_blame_attribute(b->cx, e);
    b->place = td_place_of_inputs(e, false);
    return y;
}

/* In zeros(n, d), `d` came both as the end of the list and as the dtype after it. This leaves it in
 * the one that it fits. `shorter` is room for the list without it. */
static void settle_dtype(const td_attr_spec *specs, td_term *attrs, td_expr *shorter)
{
    for (int i = 1; i < TD_MAX_ATTRS; i++) {
        td_term list = attrs[i - 1], last = attrs[i];
        if (!last || specs[i - 1].kind != TD_ATTR_INTS || specs[i].kind != TD_ATTR_DTYPE || !list ||
            list->kind != TD_EXPR_LIST || list->count < 2 || list->args[list->count - 1] != last)
            continue;
        *shorter = *list;
        shorter->count--;
        if (last->kind == TD_EXPR_TEXT || last->kind == TD_EXPR_DTYPE || last->kind == TD_EXPR_NONE)
            attrs[i - 1] = shorter->count == 1 ? list->args[0] : shorter;
        else
            attrs[i] = NULL;
    }
}

static td_val apply(td_specialiser *s, td_term e)
{
    if (td_joins_shapes(e))
        return td_reject(s->b, TD_UNSUPPORTED,
                         "+ does not join shapes; write concat([x.shape, [1]]), or shape(x) + ... "
                         "to add to each size");
    const td_signature *signature = &e->op->signature;
    int inputs = td_input_count(signature);
    td_args args = {.op = e->op, .inputs = inputs, .site = e->id};
    td_val sources[TD_MAX_ATTRS] = {0};
    td_term attrs[TD_MAX_ATTRS] = {0};
    td_expr shorter;
    for (int i = inputs; i < e->count; i++)
        attrs[i - inputs] = e->args[i];
    settle_dtype(signature->attrs, attrs, &shorter);
    if (signature->variadic)
        args.inputs = e->args[0]->count;
    args.in = td_values_of(s, signature->variadic ? e->args[0]->args : e->args, args.inputs);
    for (int i = 0; i < e->count - inputs && !td_broken(s->b); i++) {
        sources[i] = td_read_attr(s, &signature->attrs[i], attrs[i], &args.attr[i]);
        td_error_prefix(s->b->cx, "%s: %s: ", signature->name, signature->attrs[i].name);
        if (s->program->is_single_op)
            td_blame_slot(s->b->cx, signature, inputs + i, attrs[i]);
    }
    td_val y = s->program->is_single_op ? apply_single(s->b, e, args) : td_apply(s->b, args);
    advise_on_extremes(s->b->cx, e);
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
    const td_val *in = td_values_of(s, e->args, inputs);
    if (td_broken(b))
        return &b->poison;
    b->op_name = e->foreign.op->name;
    td_val y = td_identity(b, e->foreign.op->build(b, e, in));
    td_error_prefix(b->cx, "%s: ", e->foreign.op->name);
    b->op_name = NULL;
    return y;
}

static td_val build_node(td_specialiser *s, td_term e, const td_val *inputs)
{
    switch (e->kind) {
    case TD_EXPR_FREE:
        return td_conform(s, inputs[e->integer], s->program->frees.items[e->integer].declaration,
                          0);
    case TD_EXPR_CONFORM:
        return td_conform(s, td_value_of(s, e->args[0]), e->conform.declaration, e->conform.scope);
    case TD_EXPR_APPLY:
        return apply(s, e);
    case TD_EXPR_FOREIGN:
        return apply_foreign(s, e);
    case TD_EXPR_INDEX:
        return td_subscript(s, e);
    case TD_EXPR_REPLACE:
        return td_replace(s, e);
    case TD_EXPR_GRAD:
        return td_gradient(s, e);
    default:
        return NULL;
    }
}

td_specialiser td_specialise(td_builder *b, const td_program *program, const bool *needed,
                             const td_val *inputs)
{
    td_specialiser s = {.b = b, .program = program};
    s.values = TD_SCRATCH(b, td_val, program->exprs.count);
    s.watched = TD_SCRATCH(b, bool, program->exprs.count);
    s.lineage = TD_SCRATCH(b, uint64_t, program->exprs.count);
    s.seen_by = TD_SCRATCH(b, int, program->exprs.count);
    if (!td_broken(b))
        td_mark_variables(program, needed, s.watched);
    int old_limit = b->node_limit;
    b->node_limit = b->nodes + TD_MAX_NODES + PRIMITIVES_PER_OP * program->nodes;
    for (size_t id = 0; id < program->exprs.count && !td_broken(b); id++) {
        if (!needed[id])
            continue;
        td_term e = program->exprs.items[id];
        b->place = e->place;
        trace_lineage(&s, e);
        td_val y = build_node(&s, e, inputs);
        set_value(&s, e, y && !b->cx->runtime->no_passes ? td_recognise(b, y) : y);
        td_blame(b->cx, b->place);
    }
    b->place = (td_place){0};
    b->node_limit = old_limit;
    return s;
}

void td_specialiser_fini(td_specialiser *s)
{
    td_map_fini(&s->words);
}
