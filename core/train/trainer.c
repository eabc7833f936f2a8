/* A training call from start to end: the public face of the objective and the optimizers. */
#include <inttypes.h>
#include <math.h>

#include "core/base/arith.h"
#include "core/train/descent.h"
#include "core/train/lbfgs.h"
#include "core/train/options.h"
#include "core/train/share.h"

#define LBFGS_STEPS 1000

/* In nanoseconds: of a step however small, of moving one parameter, and of batching one byte. */
#define STEP_COST 500.0
#define UPDATE_COST 2.0
#define BATCH_COST 0.2

struct td_trainer {
    const td_call *call;
    td_objective objective;
    td_lbfgs lbfgs;
    td_result *outputs; /* set once it is planned */
    td_outcome outcome;
    td_tensor *losses; /* with room for every step, and set once all memory is taken */
    uint64_t updating; /* nanoseconds, if profiling */
    td_profile profile;
};

static bool is_lbfgs(const td_trainer *t)
{
    return t->call->train.optimizer.method == TD_LBFGS;
}

static int stage_at(const td_objective *o, int64_t step)
{
    return td_batch_rows(&o->batches, step) < o->batches.size ? TD_OTHER_STAGE : TD_MAIN_STAGE;
}

/* ---- Planning ---- */

static bool count_steps(td_ctx *cx, td_trainer *t)
{
    const td_training *train = &t->call->train;
    int64_t per_epoch = t->objective.batches.per_epoch;
    if (train->steps > TD_MAX_STEPS)
        td_report(cx, TD_TOO_LARGE, "%" PRId64 " is past the limit of %d steps", train->steps,
                  TD_MAX_STEPS);
    if (train->epochs > TD_MAX_STEPS / per_epoch)
        td_report(cx, TD_TOO_LARGE,
                  "%" PRId64 " epochs of %" PRId64 " batches are past the limit of %d steps",
                  train->epochs, per_epoch, TD_MAX_STEPS);
    td_error_at(cx, train->epochs ? "epochs" : "steps");
    if (td_failed(cx))
        return false;
    int64_t given = train->steps + train->epochs * per_epoch;
    t->outcome.most_steps = given ? given : is_lbfgs(t) ? LBFGS_STEPS : 1;
    return true;
}

static bool check_team(td_ctx *cx, const td_trainer *t)
{
    const td_variables *v = &t->objective.variables;
    if (is_lbfgs(t))
        td_report(cx, TD_UNSUPPORTED, "lbfgs cannot be distributed; sgd, adam and adamw can");
    if (!t->objective.batches.size)
        td_report(cx, TD_BAD_REQUEST,
                  "a distributed run needs \"batch\", whose \"over\" names what to split");
    for (size_t i = v->parameters; i < v->parameters + v->targets; i++)
        if (!td_is_float(v->types[i].dtype))
            td_report(cx, TD_BAD_DTYPE,
                      "ranks average the values of update, so \"%.255s\" must be a float, not %s",
                      v->names[i], td_dtype_name(v->types[i].dtype));
    td_error_at(cx, "distributed");
    return !td_failed(cx);
}

/* Only the shapes that some step will see are planned. A rank with no rows runs nothing, and plans
 * for one row to learn the types. */
static void choose_stages(td_trainer *t)
{
    td_objective *o = &t->objective;
    int64_t first = o->variables.step, last = first + t->outcome.most_steps - 1;
    int64_t epoch_end = first - first % o->batches.per_epoch + o->batches.per_epoch - 1;
    const int64_t samples[] = {first, td_min(first + 1, last), td_min(epoch_end, last)};
    o->stage_rows[TD_MAIN_STAGE] = -1;
    o->stage_rows[TD_OTHER_STAGE] = is_lbfgs(t) ? 0 : -1;
    for (size_t i = 0; i < TD_COUNT_OF(samples); i++)
        o->stage_rows[stage_at(o, samples[i])] =
            td_max(td_share_rows(&o->batches, samples[i]), o->team ? 1 : 0);
}

static const td_compiled *last_plan(const td_trainer *t)
{
    const td_objective *o = &t->objective;
    int64_t left = t->outcome.most_steps - t->outcome.steps;
    return o->stages[stage_at(o, o->variables.step + left - 1)].compiled;
}

static bool plan(td_ctx *cx, td_trainer *t, bool compile)
{
    td_objective *o = &t->objective;
    if (t->outputs || !td_objective_plan(cx, o, compile))
        return !td_failed(cx);
    const td_result_type *types = last_plan(t)->types;
    t->outputs = TD_NEW(cx, &o->arena, td_result, o->query.outputs.count);
    for (size_t i = 0; t->outputs && i < o->query.outputs.count; i++)
        t->outputs[i] = (td_result){.group = "outputs",
                                    .name = o->query.outputs.items[i].name,
                                    .dtype = types[i].dtype,
                                    .shape = types[i].shape};
    return t->outputs != NULL;
}

td_trainer *td_trainer_new(td_ctx *cx, const td_call *call)
{
    return td_trainer_new_in(cx, call, NULL);
}

td_trainer *td_trainer_new_in(td_ctx *cx, const td_call *call, const td_team *team)
{
    if (call->verb != TD_TRAIN)
        td_report(cx, TD_BAD_REQUEST, "a trainer's verb is TD_TRAIN");
    td_trainer *t = td_training_check(cx, &call->train) ? td_alloc_zeroed(cx, 1, sizeof *t) : NULL;
    if (!t)
        return NULL;
    t->call = call;
    if (td_objective_init(cx, &t->objective, call, team) && (!team || check_team(cx, t)) &&
        count_steps(cx, t)) {
        choose_stages(t);
        if (plan(cx, t, false))
            return t;
    }
    td_trainer_free(t);
    return NULL;
}

bool td_trainer_is_planned(const td_trainer *t)
{
    return t->outputs != NULL;
}

bool td_trainer_plan(td_ctx *cx, td_trainer *t)
{
    return plan(cx, t, true);
}

double td_trainer_cost(const td_trainer *t)
{
    const td_objective *o = &t->objective;
    const td_compiled *main = o->stages[TD_MAIN_STAGE].compiled;
    double cost = STEP_COST + (!t->outputs ? 0 : main ? main->cost : last_plan(t)->cost);
    for (size_t i = 0; i < o->variables.count; i++)
        cost += UPDATE_COST * (double)td_shape_count(&o->variables.types[i].shape);
    for (size_t i = 0; i < o->batches.frees; i++)
        if (o->batches.whole[i])
            cost += BATCH_COST * (double)o->batches.whole[i]->bytes / (double)o->batches.per_epoch;
    cost *= is_lbfgs(t) ? 10 : 1; /* a line search may take many evaluations */
    return cost + td_objective_fetch_cost(o);
}

/* ---- Steps ---- */

static bool reserve(td_ctx *cx, td_trainer *t)
{
    td_objective *o = &t->objective;
    bool leads_others = o->team && o->team->rank == 0 && o->team->size > 1;
    return td_trainer_plan(cx, t) && (!leads_others || td_share_check_loss(cx, o)) &&
           td_objective_reserve(cx, o, t->call->profile) &&
           (!is_lbfgs(t) || td_lbfgs_init(cx, &t->lbfgs, o, &t->call->train.optimizer)) &&
           (t->losses =
                td_tensor_new(cx, o->loss_dtype, &(td_shape){1, {t->outcome.most_steps}}, NULL));
}

static uint64_t clock_of(const td_trainer *t)
{
    return t->call->profile ? td_now() : 0;
}

/* Both kinds of step set the stage that they started from, and say whether they were taken. */
static bool step_by_descent(td_ctx *cx, td_trainer *t, int *stage)
{
    td_objective *o = &t->objective;
    *stage = stage_at(o, o->variables.step);
    if (!td_objective_evaluate(cx, o, *stage, false))
        return false;
    uint64_t start = clock_of(t);
    t->outcome.loss = o->loss;
    t->outcome.grad_norm = td_descend(cx, o, &t->call->train.optimizer);
    t->updating += clock_of(t) - start;
    return !td_failed(cx);
}

static bool step_by_lbfgs(td_ctx *cx, td_trainer *t, int *stage)
{
    bool taken = td_lbfgs_step(cx, &t->lbfgs);
    *stage = t->lbfgs.stage;
    t->outcome.loss = t->lbfgs.loss;
    t->outcome.grad_norm = t->lbfgs.grad_norm;
    t->outcome.converged = t->lbfgs.converged;
    return taken;
}

/* The update is shown as one last step. */
static bool record_profile(td_ctx *cx, td_trainer *t)
{
    td_objective *o = &t->objective;
    const td_compiled *main = o->stages[TD_MAIN_STAGE].compiled;
    size_t count = main ? main->plan.step_count : 0;
    td_profile_step *steps = TD_NEW(cx, &o->arena, td_profile_step, count + 1);
    if (!steps)
        return false;
    if (main)
        td_profile_plan(&main->plan, o->nanoseconds, steps);
    td_shape all = {1, {0}};
    for (size_t i = 0; i < o->variables.parameters; i++)
        all.dims[0] += td_shape_count(&o->variables.types[i].shape);
    steps[count] = (td_profile_step){td_methods[t->call->train.optimizer.method].name,
                                     o->variables.types[0].dtype, all, t->updating, "cpu"};
    t->profile = (td_profile){steps, count + !is_lbfgs(t), main ? main->peak_bytes : 0};
    return true;
}

static bool finish(td_ctx *cx, td_trainer *t, int stage)
{
    td_objective *o = &t->objective;
    for (size_t i = 0; i < o->query.outputs.count; i++)
        t->outputs[i].tensor = o->stages[stage].results[i];
    t->losses->shape.dims[0] = t->outcome.steps;
    t->losses->bytes = (size_t)t->outcome.steps * td_dtype_size(o->loss_dtype);
    t->outcome.losses = t->losses;
    t->outcome.finished = true;
    return !t->call->profile || record_profile(cx, t);
}

bool td_trainer_step(td_ctx *cx, td_trainer *t)
{
    td_objective *o = &t->objective;
    td_outcome *so_far = &t->outcome;
    if (so_far->finished)
        return true;
    if (!td_proceed(cx) || (!t->losses && !reserve(cx, t)) || !td_variables_own(cx, &o->variables))
        return false;
    int stage;
    bool taken = is_lbfgs(t) ? step_by_lbfgs(cx, t, &stage) : step_by_descent(cx, t, &stage);
    if (td_failed(cx) || (taken && !td_objective_advance(cx, o, stage)))
        return false;
    if (taken)
        td_store_real(o->loss_dtype,
                      (char *)t->losses->data +
                          (size_t)so_far->steps++ * td_dtype_size(o->loss_dtype),
                      so_far->loss);
    return (taken && so_far->steps < so_far->most_steps) || finish(cx, t, stage);
}

/* ---- What it has come to ---- */

static bool is_finite(td_ctx *cx, td_space *space, td_vector x)
{
    return isfinite(td_vector_norm(cx, space, x, td_vector_squares(cx, space, x)));
}

/* No later loss will show that the latest step overflowed, so that is looked for here. */
td_tensor *const *td_trainer_checkpoint(td_ctx *cx, td_trainer *t)
{
    td_objective *o = &t->objective;
    td_variables *v = &o->variables;
    if (!t->losses && !td_variables_own(cx, v))
        return NULL;
    if (!is_finite(cx, &o->space, td_parameters(v)) &&
        is_finite(cx, &o->space, (td_vector){v->initial, 0}))
        td_report(cx, TD_DIVERGED, "\"%.255s\" is not finite after step %" PRId64,
                  v->names[td_vector_nonfinite_part(&o->space, td_parameters(v))], v->step);
    td_variables_share(v);
    return td_failed(cx) ? NULL : v->values;
}

td_names td_trainer_names(const td_trainer *t)
{
    return (td_names){t->objective.variables.names, t->objective.variables.stored};
}

const td_outcome *td_trainer_outcome(const td_trainer *t)
{
    return &t->outcome;
}

td_results td_trainer_results(const td_trainer *t)
{
    return (td_results){t->outputs, t->outputs ? t->objective.query.outputs.count : 0};
}

td_profile td_trainer_profile(const td_trainer *t)
{
    return t->profile;
}

void td_trainer_free(td_trainer *t)
{
    if (!t)
        return;
    td_tensor_unref(t->losses);
    td_lbfgs_fini(&t->lbfgs);
    td_objective_fini(&t->objective);
    td_free(t);
}
