/* The verbs as graphs. */
#include <inttypes.h>

#include "core/autodiff/autodiff.h"
#include "core/base/arith.h"
#include "core/exec/compiler.h"
#include "core/ops/apply.h"
#include "core/ops/formula.h"
#include "core/passes/combs.h"

/* Room for `count` values, or none after an error. */
static td_val *room(compiler *c, size_t *count)
{
    td_val *values = TD_SCRATCH(c->b, td_val, *count);
    for (size_t i = 0; values && i < *count; i++)
        values[i] = &c->b->poison;
    *count = values ? *count : 0;
    return values;
}

static td_vals values_of(compiler *c, const td_picks *picks)
{
    size_t count = picks->count;
    td_val *values = room(c, &count);
    for (size_t i = 0; i < count; i++)
        values[i] = td_value_of(&c->program, picks->items[i].expr);
    return (td_vals){values, count};
}

static void need_float(compiler *c, td_val x, const char *name, const char *key)
{
    if (td_is_float(x->dtype))
        return;
    td_reject(c->b, TD_NOT_DIFFERENTIABLE, "\"%.255s\" is %s, and only floats have derivatives",
              name, td_dtype_name(x->dtype));
    td_error_at(c->b->cx, "%s", key);
}

static td_vals floats_of(compiler *c, const td_picks *picks, const char *key)
{
    td_vals values = values_of(c, picks);
    for (size_t i = 0; i < values.count; i++)
        need_float(c, values.items[i], picks->items[i].name, key);
    return values;
}

static td_val weigh(compiler *c, td_val of, const char *name)
{
    td_builder *b = c->b;
    if (td_broken(b))
        return of;
    td_val weights = c->inputs[c->q->operand_count - 2];
    if (td_count(weights) != td_count(of))
        td_reject(b, TD_SHAPE_MISMATCH,
                  "\"%.255s\" has length %" PRId64 ", but \"%.255s\" has %" PRId64 " elements",
                  c->q->weights, td_count(weights), name, td_count(of));
    td_val terms = td_mul(b, of, td_reshape(b, td_cast(b, weights, of->dtype), of->shape));
    return td_sum(b, terms, td_axes_all(td_rank(terms)));
}

static td_val value_to_differentiate(compiler *c)
{
    td_pick pick = c->q->of;
    td_val of = td_value_of(&c->program, pick.expr);
    /* By rank and not by count, so that a batch of one does not change the choice. */
    if (c->q->spare_of.expr && (td_rank(of) > 0 || !td_is_float(of->dtype))) {
        pick = c->q->spare_of;
        of = td_value_of(&c->program, pick.expr);
    }
    need_float(c, of, pick.name, "of");
    if (c->q->weights)
        return weigh(c, of, pick.name);
    if (c->q->verb != TD_JACOBIAN && td_count(of) != 1) {
        td_reject(
            c->b, TD_SHAPE_MISMATCH,
            "\"%.255s\" has shape %s, but this verb needs one element; sum it, or ask for vjp "
            "or jacobian",
            pick.name, TD_SHOW(of));
        td_error_at(c->b->cx, "of");
    }
    return of;
}

/* The tangents or cotangents, in the types of the values that they belong to. */
static const td_val *directions_for(compiler *c, td_vals values, const char *key)
{
    td_val *directions = room(c, &values.count);
    for (size_t i = 0; i < values.count && !td_broken(c->b); i++) {
        td_val x = values.items[i], given = c->inputs[c->q->program->frees.count + i];
        if (!td_shape_equal(x->shape, given->shape) && (td_count(x) != 1 || td_count(given) != 1)) {
            td_reject(c->b, TD_SHAPE_MISMATCH,
                      "\"%.255s\" has shape %s, but its entry in %s has %s",
                      c->q->directions.items[i].name, TD_SHOW(x), key, TD_SHOW(given));
            td_error_at(c->b->cx, "%s/%.255s", key, c->q->directions.items[i].name);
        }
        directions[i] = td_reshape(c->b, td_cast(c->b, given, x->dtype), x->shape);
    }
    return directions;
}

/* ---- The verbs ---- */

static td_vals add_grads(compiler *c, td_vals wrt)
{
    td_val of = value_to_differentiate(c), *grads = room(c, &wrt.count);
    if (!td_broken(c->b))
        td_grad(c->b, of, wrt, grads);
    add_results(c, &c->results, (td_vals){grads, wrt.count});
    return (td_vals){grads, wrt.count};
}

static void add_vjp(compiler *c, td_vals wrt)
{
    td_vals of = floats_of(c, &c->q->directions, "cotangents");
    const td_val *cotangents = directions_for(c, of, "cotangents");
    td_val *grads = room(c, &wrt.count);
    if (!td_broken(c->b))
        td_vjp(c->b, of, cotangents, wrt, grads);
    add_results(c, &c->results, (td_vals){grads, wrt.count});
}

static void add_jvp(compiler *c, td_vals of)
{
    td_vals wrt = floats_of(c, &c->q->directions, "tangents");
    const td_val *tangents = directions_for(c, wrt, "tangents");
    td_val *moves = room(c, &of.count);
    if (!td_broken(c->b))
        td_jvp(c->b, of, wrt, tangents, moves);
    add_results(c, &c->results, (td_vals){moves, of.count});
}

/* ---- A step of training ---- */

/* The tensor behind a free name as it is stored, before any signature converts it. */
static td_val stored_input(const compiler *c, td_pick name)
{
    return td_broken(c->b) ? &c->b->poison : c->inputs[name.expr->integer];
}

static td_val update_for(compiler *c, td_pick name, td_pick update)
{
    td_builder *b = c->b;
    td_val target = stored_input(c, name), value = td_value_of(&c->program, update.expr);
    if (!td_shape_equal(target->shape, value->shape) &&
        (td_count(target) != 1 || td_count(value) != 1))
        td_reject(b, TD_SHAPE_MISMATCH, "\"%.255s\" has shape %s, but \"%.255s\" has %s", name.name,
                  TD_SHOW(target), update.name, TD_SHOW(value));
    b->op_name = "update";
    value = td_reshape(b, td_convert(b, value, target->dtype), target->shape);
    b->op_name = NULL;
    td_error_at(b->cx, "update/%.255s", name.name);
    return value;
}

/* The values of `update`, the loss, and the gradients, in the dtype that the optimizer works in. */
static void add_training_step(compiler *c)
{
    const td_query *q = c->q;
    for (size_t i = 0; i < q->targets.count && !td_broken(c->b); i++)
        (void)TD_PUSH(c->b->cx, &c->results,
                      update_for(c, q->targets.items[i], q->updates.items[i]));
    size_t count = q->wrt.count;
    td_val *wrt = room(c, &count), *grads = room(c, &count), of = value_to_differentiate(c);
    for (size_t i = 0; i < count; i++) {
        wrt[i] = stored_input(c, q->wrt.items[i]);
        need_float(c, wrt[i], q->wrt.items[i].name, "wrt");
    }
    if (!td_broken(c->b))
        td_grad(c->b, of, (td_vals){wrt, count}, grads);
    for (size_t i = 0; i < count; i++)
        grads[i] = td_widen(c->b, grads[i]);
    add_results(c, &c->results, (td_vals){&of, 1});
    add_results(c, &c->results, (td_vals){grads, count});
}

/* ---- Jacobians ---- */

static void add_block(compiler *c, td_val y, td_val x, td_dtype dtype, td_block block)
{
    td_result_type type = {dtype, *y->shape};
    type.shape.rank += td_rank(x);
    for (int axis = td_rank(y); axis < type.shape.rank && axis < TD_MAX_RANK; axis++)
        type.shape.dims[axis] = td_dim(x, axis - td_rank(y));
    (void)(td_shape_check(c->b->cx, TD_SHAPE_MISMATCH, &type.shape) &&
           TD_PUSH(c->b->cx, &c->matrices, type) && TD_PUSH(c->b->cx, &c->blocks, block));
}

static void sweep_rows(compiler *c, td_val of, td_vals wrt)
{
    td_val cotangent = td_basis_part(c->b, c->number, of, 0), *rows = room(c, &wrt.count);
    if (!td_broken(c->b))
        td_vjp(c->b, (td_vals){&of, 1}, &cotangent, wrt, rows);
    add_results(c, &c->lines, (td_vals){rows, wrt.count});
    for (size_t i = 0; i < wrt.count; i++)
        add_block(c, of, wrt.items[i], wrt.items[i]->dtype, (td_block){i, 0, td_count(of)});
    c->compiled->sweep.rows = true;
    c->compiled->sweep.length = td_count(of);
}

/* A Jacobian has the dtype of its input, as a gradient does; a Hessian, that of its first. */
static void sweep_columns(compiler *c, td_vals of, td_vals wrt)
{
    td_val *tangents = room(c, &wrt.count), *columns = room(c, &of.count);
    int64_t *length = &c->compiled->sweep.length;
    for (size_t i = 0; i < wrt.count; *length += td_count(wrt.items[i++]))
        tangents[i] = td_basis_part(c->b, c->number, wrt.items[i], *length);
    if (!td_broken(c->b))
        td_jvp(c->b, of, wrt, tangents, columns);
    for (size_t y = 0; y < of.count && !td_broken(c->b); y++) {
        size_t source[TD_DTYPE_COUNT] = {0}; /* plus one */
        int64_t first = 0;
        for (const td_val *x = wrt.items; x < wrt.items + wrt.count; first += td_count(*x++)) {
            td_dtype dtype = c->q->verb == TD_HESSIAN ? of.items[y]->dtype : (*x)->dtype;
            if (!source[dtype] && TD_PUSH(c->b->cx, &c->lines, td_cast(c->b, columns[y], dtype)))
                source[dtype] = c->lines.count;
            add_block(c, of.items[y], *x, dtype,
                      (td_block){source[dtype] - 1, first, td_count(*x)});
        }
    }
}

static void add_matrices(compiler *c, td_vals wrt)
{
    c->number = td_input(c->b, TD_INT64, &(td_shape){0}, NULL);
    if (c->q->verb == TD_HESSIAN) {
        if (td_size_mul(wrt.count, wrt.count) > TD_MAX_NODES)
            td_reject(c->b, TD_TOO_LARGE, "a Hessian by %zu names has more than %d blocks",
                      wrt.count, TD_MAX_NODES);
        sweep_columns(c, add_grads(c, wrt), wrt);
        return;
    }
    td_val of = value_to_differentiate(c);
    int64_t columns = 0;
    for (size_t i = 0; i < wrt.count; i++)
        columns += td_count(wrt.items[i]);
    if (td_count(of) <= columns)
        sweep_rows(c, of, wrt);
    else
        sweep_columns(c, (td_vals){&of, 1}, wrt);
}

/* ---- Any verb ---- */

void td_build_verb(compiler *c)
{
    const td_query *q = c->q;
    for (size_t i = 0; i < q->operand_count; i++) {
        const td_tensor *t = q->operands[i];
        if (t && (c->inputs[i] = td_input(c->b, t->dtype, &t->shape, t)))
            c->inputs[i]->untyped = t->untyped;
    }
    c->b->training = q->training;
    c->b->seed = c->inputs[q->operand_count - 1] =
        td_input(c->b, TD_INT64, &(td_shape){1, {2}}, NULL);
    c->program = td_specialise(c->b, q->program, q->needed, c->inputs);
    td_vals outputs = values_of(c, &q->outputs), wrt = floats_of(c, &q->wrt, "wrt");
    add_results(c, &c->results, outputs);
    if (q->verb == TD_GRAD)
        add_grads(c, wrt);
    else if (q->verb == TD_VJP)
        add_vjp(c, wrt);
    else if (q->verb == TD_JVP)
        add_jvp(c, outputs);
    else if (q->verb == TD_HVP)
        add_jvp(c, add_grads(c, wrt));
    else if (q->verb == TD_JACOBIAN || q->verb == TD_HESSIAN)
        add_matrices(c, wrt);
    else if (q->verb == TD_TRAIN)
        add_training_step(c);
    td_specialiser_fini(&c->program);
}
