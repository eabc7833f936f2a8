/* The way from a verb's graph to its plans. */
#include "core/exec/compile.h"

#include "core/base/arith.h"
#include "core/base/runtime.h"
#include "core/exec/compiler.h"
#include "core/exec/place.h"
#include "core/ops/formula.h"
#include "core/passes/batch.h"
#include "core/passes/hubs.h"
#include "core/passes/products.h"
#include "core/passes/simplify.h"

/* Of matrices with hubs, which take their memory twice. */
#define MOST_DOUBLED_BYTES (64 << 20)

static void record_types(compiler *c)
{
    td_compiled *out = c->compiled;
    out->type_count = c->results.count + c->matrices.count;
    out->types = TD_NEW(c->b->cx, &out->memory, td_result_type, out->type_count);
    for (size_t i = 0; out->types && i < c->results.count; i++)
        out->types[i] = (td_result_type){c->results.items[i]->dtype, *c->results.items[i]->shape};
    for (size_t i = 0; out->types && i < c->matrices.count; i++)
        out->types[c->results.count + i] = c->matrices.items[i];
}

static void record_guards(compiler *c)
{
    td_compiled *out = c->compiled;
    out->guards = TD_NEW(c->b->cx, &out->memory, size_t, c->q->operand_count);
    for (size_t i = 0; out->guards && i < c->q->operand_count; i++)
        if (c->inputs[i] && c->inputs[i]->data)
            out->guards[out->guard_count++] = i;
}

static void simplify_all(compiler *c)
{
    size_t plain = c->results.count;
    add_results(c, &c->results, (td_vals){c->lines.items, c->lines.count});
    if (td_broken(c->b))
        return;
    bool passes = !c->b->cx->runtime->no_passes;
    td_simplify(c->b, c->results.items, c->results.count, passes);
    if (passes && td_join_products(c->b, (td_vals){c->results.items, c->results.count}))
        td_simplify(c->b, c->results.items, c->results.count, passes);
    for (size_t i = 0; i < c->lines.count; i++)
        c->lines.items[i] = c->results.items[plain + i];
    c->results.count = plain;
}

/* Where one batch holds the whole basis, the matrices are plain results, and there is no sweep. */
static void take_matrices_from_lines(compiler *c, td_combs combs, const td_hubs *hubs)
{
    td_builder *b = c->b;
    bool rows = c->compiled->sweep.rows;
    for (size_t i = 0; i < c->blocks.count && !td_broken(b); i++) {
        const td_block *block = &c->blocks.items[i];
        td_val part = c->lines.items[block->source];
        if (combs.count) {
            td_val rest = td_through_hubs(b, hubs, block->source, block->first, block->count, rows);
            part = td_uncomb(b, part, combs.teeth[block->source], rest, block->first, block->count,
                             rows);
        } else {
            part = td_slice_axis(b, part, 0, block->first, block->count);
            part = rows ? part : td_first_axis_last(b, part);
        }
        (void)TD_PUSH(b->cx, &c->results, td_reshape(b, part, &c->matrices.items[i].shape));
    }
    c->lines.count = c->blocks.count = 0;
}

/* Nor is there one if each basis vector has its own copy of the lines. */
static void take_matrices_from_copies(compiler *c)
{
    td_builder *b = c->b;
    const td_sweep *sweep = &c->compiled->sweep;
    td_vals lines = {c->lines.items, c->lines.count};
    td_val *copies = TD_SCRATCH(b, td_val, (size_t)sweep->length * lines.count);
    td_val *parts = TD_SCRATCH(b, td_val, (size_t)sweep->length);
    for (int64_t k = 0; k < sweep->length && !td_broken(b); k++)
        td_copy_graph(b, lines, (td_vals){&c->number, 1}, (td_val[]){td_integer(b, k)},
                      copies + (size_t)k * lines.count);
    for (size_t i = 0; i < c->blocks.count && !td_broken(b); i++) {
        const td_block *block = &c->blocks.items[i];
        const td_result_type *type = &c->matrices.items[i];
        const td_val *first = copies + (size_t)block->first * lines.count + block->source;
        int axis = sweep->rows ? 0 : td_rank(lines.items[block->source]);
        for (int64_t k = 0; k < block->count; k++)
            parts[k] = td_insert_axes(b, first[(size_t)k * lines.count], td_axis_bit(axis));
        td_val all = block->count ? td_concat(b, parts, (int)block->count, axis)
                                  : td_full(b, type->dtype, &type->shape, 0);
        (void)TD_PUSH(b->cx, &c->results, td_reshape(b, all, &type->shape));
    }
    c->lines.count = c->blocks.count = 0;
}

static size_t matrices_bytes(const compiler *c)
{
    size_t bytes = 0;
    for (const td_result_type *type = c->matrices.items;
         type < c->matrices.items + c->matrices.count; type++)
        bytes =
            td_size_add(bytes, (size_t)td_shape_count(&type->shape) * td_dtype_size(type->dtype));
    return bytes;
}

static void batch_lines(compiler *c)
{
    td_builder *b = c->b;
    td_sweep *sweep = &c->compiled->sweep;
    td_vals lines = {c->lines.items, c->lines.count};
    sweep->batch = 1;
    if (b->cx->runtime->no_passes)
        return;
    td_combs combs = td_comb_basis(b, c->number, lines, sweep->length);
    td_hubs hubs = {0};
    if (!combs.count && matrices_bytes(c) <= MOST_DOUBLED_BYTES)
        combs = td_comb_past_hubs(b, c->number, c->lines.items, lines.count, sweep->length, &hubs);
    if (!combs.count && td_sweep_unrolls(b, c->number, lines, sweep->length)) {
        take_matrices_from_copies(c);
        simplify_all(c);
        return;
    }
    sweep->batch = combs.count ? combs.count : td_sweep_batch(b, c->number, lines, sweep->length);
    if (sweep->batch == 1 && !combs.count)
        return;
    bool whole = combs.count || sweep->batch == sweep->length;
    td_val numbers = td_add(b, td_iota(b, sweep->batch, 0, 1), whole ? NULL : c->number);
    td_batch_graph(b, c->lines.items, c->lines.count, c->number, numbers);
    if (whole)
        take_matrices_from_lines(c, combs, &hubs);
    simplify_all(c);
}

static void plan_sweep(compiler *c)
{
    td_compiled *out = c->compiled;
    td_sweep *sweep = &out->sweep;
    sweep->block_count = c->blocks.count;
    sweep->blocks =
        td_arena_copy(c->b->cx, &out->memory, c->blocks.items, c->blocks.count * sizeof(td_block));
    td_sweep_plan(sweep, c->b, c->number, (td_vals){c->inputs, c->q->operand_count},
                  (td_vals){c->lines.items, c->lines.count}, &c->results);
    out->cost = (double)td_ceil_div(sweep->length, sweep->batch) * (sweep->linear.cost + 500);
    out->peak_bytes = td_size_add(sweep->linear.peak_bytes, matrices_bytes(c));
}

static void make_plans(compiler *c)
{
    td_builder *b = c->b;
    td_compiled *out = c->compiled;
    simplify_all(c);
    if (c->blocks.count && !td_broken(b))
        batch_lines(c);
    if (c->blocks.count && !td_broken(b))
        plan_sweep(c);
    if (td_broken(b) ||
        !td_plan_place(&out->plan, b, (td_vals){c->inputs, c->q->operand_count},
                       (td_vals){c->results.items, c->results.count}, c->q->verb == TD_TRAIN))
        return;
    out->uses_seed = b->seed->uses > 0;
    out->cost += out->plan.cost;
    out->peak_bytes = td_size_add(out->peak_bytes, out->plan.peak_bytes);
    td_heap_admits(b->cx,
                   out->peak_bytes - out->plan.device_bytes - out->sweep.linear.device_bytes);
}

static void destroy(td_cached *entry)
{
    td_compiled *compiled = TD_CONTAINER_OF(entry, td_compiled, cached);
    td_plan_fini(&compiled->plan);
    td_plan_fini(&compiled->sweep.linear);
    td_arena_fini(&compiled->memory);
    td_free(compiled);
}

td_compiled *td_compiled_new(td_ctx *cx)
{
    td_compiled *compiled = td_alloc(cx, sizeof *compiled);
    if (compiled)
        *compiled = (td_compiled){.cached = {.destroy = destroy, .refs = 1}};
    return compiled;
}

td_compiled *td_compile(td_ctx *cx, const td_query *q)
{
    td_builder b;
    td_builder_init(&b, cx);
    compiler c = {.b = &b, .q = q, .compiled = td_compiled_new(cx)};
    if (c.compiled && (c.inputs = TD_SCRATCH(&b, td_val, q->operand_count))) {
        td_build_verb(&c);
        record_types(&c);
        record_guards(&c);
        if (q->verb != TD_SHAPES)
            make_plans(&c);
    }
    td_free(c.results.items);
    td_free(c.lines.items);
    td_free(c.matrices.items);
    td_free(c.blocks.items);
    td_builder_fini(&b);
    if (c.compiled && td_failed(cx))
        destroy(&c.compiled->cached);
    return td_failed(cx) ? NULL : c.compiled;
}
