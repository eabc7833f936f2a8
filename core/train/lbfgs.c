/* The two-loop recursion, and the step around it. */
#include "core/train/lbfgs.h"

#include <float.h>
#include <math.h>

#include "core/train/line_search.h"

/* How many steps in a row may show no gain before it gives up. */
#define PATIENCE 20

enum {
    MOVES,
    CHANGES
};

enum {
    START,
    GRADIENT,
    DIRECTION,
    WORK_ROWS
};

static td_vector work(const td_lbfgs *l, int row)
{
    return (td_vector){l->work, row};
}

static td_vector pair(const td_lbfgs *l, size_t slot, int64_t row)
{
    return td_slot(&l->objective->variables, slot, row);
}

/* The row that was written `age` steps before the latest one. */
static int64_t row_at(const td_lbfgs *l, int64_t age)
{
    int64_t history = l->optimizer->history;
    return (l->objective->variables.step + history - 1 - age) % history;
}

bool td_lbfgs_init(td_ctx *cx, td_lbfgs *l, td_objective *o, const td_optimizer *optimizer)
{
    *l = (td_lbfgs){.objective = o, .optimizer = optimizer, .least_squares = INFINITY};
    l->curvatures = TD_NEW(cx, &o->arena, double, (size_t)optimizer->history);
    l->weights = TD_NEW(cx, &o->arena, double, (size_t)optimizer->history);
    l->work = TD_NEW(cx, &o->arena, td_tensor *, o->variables.parameters);
    for (size_t i = 0; i < o->variables.parameters && !td_failed(cx); i++) {
        td_shape shape = {2, {WORK_ROWS, td_shape_count(&o->variables.types[i].shape)}};
        l->work[i] = td_tensor_new(cx, TD_FLOAT64, &shape, NULL);
    }
    return !td_failed(cx);
}

void td_lbfgs_fini(td_lbfgs *l)
{
    for (size_t i = 0; l->work && i < l->objective->variables.parameters; i++)
        td_tensor_unref(l->work[i]);
}

/* ---- The history ---- */

/* A pair along which the loss does not curve upwards would spoil the model, and is passed over. */
static void measure_pair(td_ctx *cx, td_lbfgs *l, int64_t row)
{
    double curvature =
        td_vector_dot(cx, &l->objective->space, pair(l, MOVES, row), pair(l, CHANGES, row));
    l->curvatures[row] = curvature > 0 && isfinite(curvature) ? curvature : 0;
}

static void remember_step(td_ctx *cx, td_lbfgs *l)
{
    td_objective *o = l->objective;
    int64_t row = row_at(l, -1);
    td_vector_mix(cx, &o->space, pair(l, MOVES, row), 1, td_parameters(&o->variables), -1,
                  work(l, START));
    td_vector_mix(cx, &o->space, pair(l, CHANGES, row), 1, o->gradient, -1, work(l, GRADIENT));
    measure_pair(cx, l, row);
}

static void forget(td_ctx *cx, td_lbfgs *l)
{
    for (int64_t row = 0; row < l->optimizer->history; row++) {
        td_vector_clear(cx, &l->objective->space, pair(l, MOVES, row));
        td_vector_clear(cx, &l->objective->space, pair(l, CHANGES, row));
        l->curvatures[row] = 0;
    }
}

/* ---- Directions ---- */

/* Downhill, and of length 1. */
static void aim_steepest(td_ctx *cx, td_lbfgs *l)
{
    td_vector gradient = work(l, GRADIENT);
    td_vector_mix(cx, &l->objective->space, work(l, DIRECTION), -1 / l->grad_norm, gradient, 0,
                  gradient);
}

/* To the minimum of the quadratic model. False if there is no history to make one from. */
static bool aim_by_history(td_ctx *cx, td_lbfgs *l)
{
    td_space *space = &l->objective->space;
    td_vector d = work(l, DIRECTION);
    int64_t newest = -1;
    td_vector_mix(cx, space, d, -1, work(l, GRADIENT), 0, work(l, GRADIENT));
    for (int64_t age = 0; age < l->optimizer->history; age++) {
        int64_t row = row_at(l, age);
        if (l->curvatures[row] == 0)
            continue;
        newest = newest < 0 ? row : newest;
        l->weights[row] = td_vector_dot(cx, space, pair(l, MOVES, row), d) / l->curvatures[row];
        td_vector_mix(cx, space, d, 1, d, -l->weights[row], pair(l, CHANGES, row));
    }
    if (newest < 0)
        return false;
    td_vector change = pair(l, CHANGES, newest);
    td_vector_mix(cx, space, d, l->curvatures[newest] / td_vector_dot(cx, space, change, change), d,
                  0, d);
    for (int64_t age = l->optimizer->history; age-- > 0;) {
        int64_t row = row_at(l, age);
        if (l->curvatures[row] == 0)
            continue;
        double back = td_vector_dot(cx, space, pair(l, CHANGES, row), d) / l->curvatures[row];
        td_vector_mix(cx, space, d, 1, d, l->weights[row] - back, pair(l, MOVES, row));
    }
    return true;
}

/* ---- Steps ---- */

typedef struct search {
    td_ctx *cx;
    td_lbfgs *l;
} search;

static bool probe(void *arg, td_probe *at)
{
    const search *s = arg;
    td_objective *o = s->l->objective;
    td_vector_mix(s->cx, &o->space, td_parameters(&o->variables), 1, work(s->l, START), at->length,
                  work(s->l, DIRECTION));
    if (td_failed(s->cx) || !td_objective_evaluate(s->cx, o, !s->l->stage, true))
        return false;
    at->loss = o->loss;
    at->slope = td_vector_dot(s->cx, &o->space, o->gradient, work(s->l, DIRECTION));
    return !td_failed(s->cx);
}

/* The rounding error that the loss is taken to have. Halves are summed in float32. */
static double noise_of(const td_lbfgs *l)
{
    static const double shares[TD_DTYPE_COUNT] = {[TD_FLOAT16] = 0x1p-10,
                                                  [TD_BFLOAT16] = 0x1p-7,
                                                  [TD_FLOAT32] = 8 * FLT_EPSILON,
                                                  [TD_FLOAT64] = 8 * DBL_EPSILON};
    return shares[l->objective->loss_dtype] * fabs(l->loss);
}

static bool search_line(td_ctx *cx, td_lbfgs *l)
{
    double slope = td_vector_dot(cx, &l->objective->space, work(l, GRADIENT), work(l, DIRECTION));
    td_line line = {probe, &(search){cx, l}, {0, l->loss, slope}, noise_of(l)};
    return slope < 0 && isfinite(slope) && td_line_search(&line);
}

/* Near a minimum the loss stops changing long before its gradient is small. From there on, the only
 * sign of a gain is a smaller gradient than any since, and that may take several steps to come. */
static void judge_step(td_ctx *cx, td_lbfgs *l)
{
    td_objective *o = l->objective;
    double squares = td_vector_dot(cx, &o->space, o->gradient, o->gradient);
    bool gained = o->loss < l->loss - noise_of(l) || squares < l->least_squares;
    l->least_squares = gained ? squares : l->least_squares;
    l->idle_steps = gained ? 0 : l->idle_steps + 1;
}

static bool is_within_tolerance(td_ctx *cx, td_lbfgs *l)
{
    td_objective *o = l->objective;
    return td_vector_largest(cx, &o->space, o->gradient) <= l->optimizer->tolerance;
}

/* The last probe of the step before is this one's start, unless the loss has changed since. */
static bool evaluate_start(td_ctx *cx, td_lbfgs *l)
{
    td_objective *o = l->objective;
    for (int64_t row = 0; !l->started && row < l->optimizer->history; row++)
        measure_pair(cx, l, row);
    if (l->started && td_objective_is_fixed(o))
        l->stage = !l->stage;
    else if (td_failed(cx) || !td_objective_evaluate(cx, o, l->stage, false))
        return false;
    l->started = true;
    l->loss = o->loss;
    l->grad_norm =
        td_objective_check(cx, o, td_vector_dot(cx, &o->space, o->gradient, o->gradient));
    l->converged = is_within_tolerance(cx, l);
    return !td_failed(cx);
}

/* If the model leads nowhere, straight downhill may still, and then the model starts afresh. */
static bool move(td_ctx *cx, td_lbfgs *l)
{
    bool has_model = aim_by_history(cx, l);
    if (has_model && search_line(cx, l))
        return true;
    aim_steepest(cx, l);
    if (!search_line(cx, l))
        return false;
    if (has_model)
        forget(cx, l);
    return true;
}

bool td_lbfgs_step(td_ctx *cx, td_lbfgs *l)
{
    td_objective *o = l->objective;
    if (!evaluate_start(cx, l) || l->converged || l->idle_steps == PATIENCE)
        return false;
    td_vector_copy(cx, &o->space, work(l, START), td_parameters(&o->variables));
    td_vector_copy(cx, &o->space, work(l, GRADIENT), o->gradient);
    if (!move(cx, l)) {
        td_vector_copy(cx, &o->space, td_parameters(&o->variables), work(l, START));
        return false;
    }
    remember_step(cx, l);
    judge_step(cx, l);
    l->converged = is_within_tolerance(cx, l);
    return !td_failed(cx);
}
