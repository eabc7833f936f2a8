/* Planning a training step, and running it again and again on the same memory. */
#include "core/train/objective.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/arith.h"
#include "core/base/random.h"
#include "core/exec/plan_cache.h"
#include "core/kernel/copy.h"
#include "core/tensor/tensor.h"

static size_t loss_index(const td_objective *o)
{
    return o->query.outputs.count + o->query.targets.count;
}

static size_t result_count(const td_objective *o)
{
    return loss_index(o) + 1 + o->query.wrt.count;
}

static size_t seed_index(const td_objective *o)
{
    return o->query.operand_count - 1;
}

bool td_objective_init(td_ctx *cx, td_objective *o, const td_call *call, const td_team *team)
{
    o->team = team;
    return td_query_init(cx, &o->query, call) &&
           td_variables_init(cx, &o->variables, &o->arena, &o->query, call) &&
           td_batches_init(cx, &o->batches, &o->arena, &o->query, &o->variables, call, team);
}

void td_objective_fini(td_objective *o)
{
    for (td_stage *s = o->stages; s < o->stages + TD_STAGES; s++) {
        for (size_t i = 0; s->results && i < result_count(o); i++)
            td_tensor_unref(s->results[i]);
        td_average_fini(&s->average);
        td_compiled_unref(s->compiled);
    }
    td_free(o->block);
    td_space_fini(&o->space);
    td_batches_fini(&o->batches);
    td_variables_fini(&o->variables);
    td_query_fini(&o->query);
    td_arena_fini(&o->arena);
}

/* ---- Plans ---- */

static void set_abstract(td_ctx *cx, td_tensor **operand, td_result_type type)
{
    td_tensor *abstract = td_tensor_new_abstract(cx, type.dtype, &type.shape);
    if (!abstract)
        return;
    abstract->untyped = (*operand)->untyped;
    td_tensor_unref(*operand);
    *operand = abstract;
}

/* Gives the query's operands the types that a step with so many rows will see. */
static bool pose_query(td_ctx *cx, td_objective *o, int64_t rows)
{
    for (size_t i = 0; i < o->batches.frees && !td_failed(cx); i++) {
        td_tensor **operand = &o->query.operands[i];
        int variable = o->variables.of_free[i];
        if (o->batches.whole[i]) {
            td_result_type type = {(*operand)->dtype, (*operand)->shape};
            type.shape.dims[0] = rows;
            set_abstract(cx, operand, type);
        } else if (variable >= (int)(o->variables.parameters + o->variables.targets)) {
            set_abstract(cx, operand, o->variables.types[variable]);
        }
    }
    return !td_failed(cx);
}

static bool check_guards(td_ctx *cx, const td_objective *o, const td_compiled *compiled)
{
    for (size_t i = 0; i < compiled->guard_count; i++) {
        size_t index = compiled->guards[i];
        if (o->variables.of_free[index] < 0)
            continue;
        td_report(cx, TD_UNSUPPORTED, "training changes \"%.255s\", so no attribute can read it",
                  o->query.program->free_names.items[index]);
        td_blame(cx, o->query.program->frees.items[index].expr->place);
    }
    return !td_failed(cx);
}

bool td_objective_plan(td_ctx *cx, td_objective *o, bool compile)
{
    for (int i = 0; i < TD_STAGES; i++) {
        td_stage *s = &o->stages[i];
        if (s->compiled || o->stage_rows[i] < 0)
            continue;
        if (!pose_query(cx, o, o->stage_rows[i]))
            return false;
        s->compiled = td_plan_cache_find(cx, &o->query);
        if (!s->compiled && compile)
            s->compiled = td_plan_cache_compile(cx, &o->query);
        if (!s->compiled && i == TD_OTHER_STAGE && o->stages[TD_MAIN_STAGE].compiled)
            td_error_prefix(
                cx, "in the last batch of an epoch, of %" PRId64 " rows: ", o->stage_rows[i]);
        if (!s->compiled || !check_guards(cx, o, s->compiled))
            return false;
        o->loss_dtype = s->compiled->types[loss_index(o)].dtype;
    }
    return !td_failed(cx);
}

/* ---- Memory ---- */

double td_objective_fetch_cost(const td_objective *o)
{
    const td_compiled *main = o->stages[TD_MAIN_STAGE].compiled;
    bool on_device = main && main->plan.device;
    double cost = 0;
    for (size_t i = 0; i < o->batches.frees; i++) {
        cost += td_tensor_fetch_cost(o->batches.whole[i]);
        if (!o->batches.whole[i] && o->variables.of_free[i] < 0 && !on_device)
            cost += td_tensor_fetch_cost(o->query.operands[i]);
    }
    for (size_t i = 0; i < o->variables.count; i++)
        cost += td_tensor_fetch_cost(o->variables.values[i]);
    return cost;
}

static bool reserve_results(td_ctx *cx, td_objective *o, td_stage *s, const td_stage *earlier)
{
    s->results = TD_NEW(cx, &o->arena, td_tensor *, result_count(o));
    for (size_t i = 0; i < result_count(o) && !td_failed(cx); i++) {
        const td_result_type *type = &s->compiled->types[i];
        s->results[i] = earlier && i >= loss_index(o)
                            ? td_tensor_ref(earlier->results[i])
                            : td_tensor_new(cx, type->dtype, &type->shape, NULL);
    }
    return !td_failed(cx);
}

static size_t parameter_of(const td_objective *o, size_t wrt)
{
    return (size_t)o->variables.of_free[td_free_index(o->query.wrt.items[wrt])];
}

/* A parameter's gradient gathers in that of the first name that stands for it. */
static bool list_gradient(td_ctx *cx, td_objective *o, const td_stage *s)
{
    td_tensor **parts = TD_NEW(cx, &o->arena, td_tensor *, o->variables.parameters);
    for (size_t i = o->query.wrt.count; parts && i-- > 0;)
        parts[parameter_of(o, i)] = s->results[loss_index(o) + 1 + i];
    o->gradient = (td_vector){parts, 0};
    return parts != NULL;
}

/* The gradient, the loss, the values of `update`, and the outputs that are float scalars. */
static bool reserve_average(td_ctx *cx, td_objective *o, td_stage *s, const td_stage *earlier)
{
    td_tensor **values = TD_NEW(cx, &o->arena, td_tensor *, result_count(o));
    size_t count = 0;
    if (!values)
        return false;
    for (; count < o->variables.parameters; count++)
        values[count] = o->gradient.parts[count];
    for (size_t i = 0; i <= loss_index(o); i++)
        if (i >= o->query.outputs.count ||
            (td_is_float(s->results[i]->dtype) && !s->results[i]->shape.rank))
            values[count++] = s->results[i];
    return td_average_init(cx, &s->average, &o->arena, values, count,
                           earlier ? &earlier->average : NULL);
}

/* Ranks shuffle alike, but each makes draws of its own. */
static uint64_t seed_of_draws(const td_batches *b)
{
    return b->rank ? td_random_bits(td_random_bits(b->seed, 2), (uint64_t)b->rank) : b->seed;
}

/* Only an input that stays as it is may keep a packed form. */
static bool reserve_frame(td_ctx *cx, td_objective *o, size_t arena_bytes)
{
    td_query *q = &o->query;
    td_tensor **inputs = TD_NEW(cx, &o->arena, td_tensor *, 2 * q->operand_count);
    if (!inputs || !(o->block = td_alloc(cx, td_size_add(arena_bytes, TD_ALIGN))) ||
        !(q->operands[seed_index(o)] = td_tensor_new(cx, TD_INT64, &(td_shape){1, {2}},
                                                     (uint64_t[]){seed_of_draws(&o->batches), 0})))
        return false;
    td_tensor **sources = inputs + q->operand_count;
    for (size_t i = 0; i < o->batches.frees; i++) {
        sources[i] = o->batches.whole[i] || o->variables.of_free[i] >= 0 ? NULL : q->operands[i];
        inputs[i] = o->batches.whole[i] ? o->batches.cut[i] : sources[i];
    }
    inputs[seed_index(o)] = q->operands[seed_index(o)];
    o->frame = (td_frame){.block = o->block, .inputs = inputs, .sources = sources};
    return true;
}

bool td_objective_reserve(td_ctx *cx, td_objective *o, bool profile)
{
    const td_stage *first = NULL;
    size_t arena_bytes = 0;
    for (td_stage *s = o->stages; s < o->stages + TD_STAGES; s++) {
        if (!s->compiled)
            continue;
        if (!reserve_results(cx, o, s, first) || (!first && !list_gradient(cx, o, s)) ||
            (o->team && !reserve_average(cx, o, s, first)))
            return false;
        first = first ? first : s;
        if (s->compiled->plan.arena_bytes > arena_bytes)
            arena_bytes = s->compiled->plan.arena_bytes;
    }
    const td_compiled *main = o->stages[TD_MAIN_STAGE].compiled;
    if (profile && main)
        o->nanoseconds = TD_NEW(cx, &o->arena, uint64_t, main->plan.step_count);
    return !td_failed(cx) && td_batches_reserve(cx, &o->batches) &&
           reserve_frame(cx, o, arena_bytes) &&
           td_space_init(cx, &o->space, o->variables.initial, o->variables.parameters);
}

/* ---- Steps ---- */

static void add_tied_gradients(const td_ctx *cx, const td_objective *o, const td_stage *s)
{
    for (size_t i = 0; i < o->query.wrt.count; i++) {
        td_tensor *sum = o->gradient.parts[parameter_of(o, i)];
        const td_tensor *term = s->results[loss_index(o) + 1 + i];
        if (term != sum)
            td_pointwise_kernel(cx->isa, TD_KERNEL_ADD, sum->dtype)(
                (size_t)td_shape_count(&sum->shape), sum->data, sum->data, term->data, NULL);
    }
}

/* This comes before the average, which the other ranks are waiting for. */
static bool forgive(td_ctx *cx, const td_objective *o, const td_stage *s)
{
    if (cx->error.code != TD_DIVERGED)
        return false;
    td_ctx_clear(cx);
    td_store_real(o->loss_dtype, s->results[loss_index(o)]->data, NAN);
    return true;
}

static bool evaluate_share(td_ctx *cx, td_objective *o, const td_stage *s, bool trial)
{
    const td_variables *v = &o->variables;
    td_tensor **inputs = (td_tensor **)o->frame.inputs;
    for (size_t i = 0; i < o->batches.frees; i++)
        if (v->of_free[i] >= 0)
            inputs[i] = v->values[v->of_free[i]];
    ((int64_t *)inputs[seed_index(o)]->data)[1] = v->step;
    o->frame.results = s->results;
    o->frame.nanoseconds = s->compiled == o->stages[TD_MAIN_STAGE].compiled ? o->nanoseconds : NULL;
    if (!td_batches_load(cx, &o->batches, v->step))
        return false;
    if (!td_plan_run_in(cx, &s->compiled->plan, &o->frame))
        return trial && forgive(cx, o, s);
    add_tied_gradients(cx, o, s);
    return true;
}

static bool evaluate_in_team(td_ctx *cx, td_objective *o, td_stage *s, bool trial)
{
    int64_t own = td_share_rows(&o->batches, o->variables.step);
    int64_t all = td_batch_rows(&o->batches, o->variables.step);
    return (!own || evaluate_share(cx, o, s, trial)) &&
           td_average_take(cx, &s->average, o->team, (double)own / (double)all);
}

bool td_objective_evaluate(td_ctx *cx, td_objective *o, int stage, bool trial)
{
    td_stage *s = &o->stages[stage];
    if (!(o->team ? evaluate_in_team(cx, o, s, trial) : evaluate_share(cx, o, s, trial)))
        return false;
    o->loss = td_load_real(o->loss_dtype, s->results[loss_index(o)]->data);
    return true;
}

double td_objective_check(td_ctx *cx, td_objective *o, double squares)
{
    int64_t step = o->variables.step + 1;
    double norm = td_vector_norm(cx, &o->space, o->gradient, squares);
    if (!isfinite(o->loss))
        td_report(cx, TD_DIVERGED, "the loss is %s in step %" PRId64,
                  isnan(o->loss) ? "NaN" : "infinite", step);
    else if (!isfinite(norm))
        td_report(cx, TD_DIVERGED,
                  "the gradient by \"%.255s\" is not finite in step %" PRId64 ", at a loss of %g",
                  o->variables.names[td_vector_nonfinite_part(&o->space, o->gradient)], step,
                  o->loss);
    return norm;
}

bool td_objective_advance(td_ctx *cx, td_objective *o, int stage)
{
    td_variables *v = &o->variables;
    for (size_t i = 0; i < v->targets && !td_failed(cx); i++) {
        td_view to = td_tensor_view(v->values[v->parameters + i]);
        td_view from = td_tensor_view(o->stages[stage].results[o->query.outputs.count + i]);
        td_copy(cx, &to, &from);
    }
    td_variables_count_step(v);
    return !td_failed(cx);
}

bool td_objective_is_fixed(const td_objective *o)
{
    for (size_t i = 0; i < o->batches.frees; i++)
        if (o->variables.of_free[i] >= (int)o->variables.parameters)
            return false;
    return !o->batches.size && !o->stages[TD_MAIN_STAGE].compiled->uses_seed;
}
