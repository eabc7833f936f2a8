/* Training through the public header: what a step allocates, checkpoints, and every allocation
 * failing in turn. Also the order of shuffled rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/train/batches.h"
#include "tests/unit/support/bindings.h"

typedef struct lesson {
    bindings stored;
    td_scope scope;
    td_call call;
    const td_team *team; /* or NULL */
} lesson;

static bool pin(td_ctx *cx, void *self, td_names names, td_tensor **tensors)
{
    (void)cx;
    for (size_t i = 0; i < names.count; i++) {
        td_tensor *found = bound(self, "%s", names.items[i]);
        tensors[i] = found ? td_tensor_ref(found) : NULL;
    }
    return true;
}

/* A network with dropout, a frozen layer, a running mean and a short last batch. */
static void lesson_init(td_ctx *cx, lesson *l, td_method method, td_dtype dtype, int64_t width)
{
    static const char *const wrt[] = {"W", "b"}, *const over[] = {"x"};
    static const td_name_pair update = {"seen", "now"};
    uint64_t seed = 1;
    *l = (lesson){.scope = {&l->stored, pin, NULL, NULL}};
    const td_shape square = {2, {width, width}}, row = {1, {width}};
    bind_tensor(&l->stored, random_tensor(cx, &seed, dtype, &square, -0.1, 0.1), "W");
    bind_tensor(&l->stored, random_tensor(cx, &seed, dtype, &square, -0.1, 0.1), "frozen");
    bind_tensor(&l->stored, random_tensor(cx, &seed, dtype, &row, -1, 1), "b");
    bind_tensor(&l->stored, random_tensor(cx, &seed, dtype, &row, -1, 1), "seen");
    bind_tensor(&l->stored, random_tensor(cx, &seed, dtype, &(td_shape){2, {19, width}}, -1, 1),
                "x");
    l->call = (td_call){
        .verb = TD_TRAIN,
        .program = td_program_parse(cx, "h = tanh(x @ W + b); now = lerp(seen, mean(h, 0), 0.5)\n"
                                        "mean((dropout(h, 0.1) @ frozen - x) ** 2)"),
        .wrt = {wrt, 2},
        .training = true,
        .scope = &l->scope,
        .train = {td_optimizer_defaults(method), .steps = 12, .state = "s.",
                  .update = {&update, 1}}};
    l->call.train.optimizer.lr = 0.01;
    l->call.train.optimizer.momentum = 0.5;
    if (method != TD_LBFGS)
        l->call.train.batch = (td_batch){8, {over, 1}, true};
    assert_ok(cx);
}

static void lesson_fini(lesson *l)
{
    td_program_unref(l->call.program);
    bindings_free(&l->stored);
}

static bindings checkpoint(td_ctx *cx, td_trainer *trainer)
{
    bindings taken = {0};
    td_tensor *const *tensors = td_trainer_checkpoint(cx, trainer);
    for (size_t i = 0; tensors && i < td_trainer_names(trainer).count; i++)
        bind_tensor(&taken, td_tensor_ref(tensors[i]), "%s", td_trainer_names(trainer).items[i]);
    return taken;
}

/* With a checkpoint on the way. A failure gives nothing. */
static bindings train(td_ctx *cx, const void *arg)
{
    const lesson *l = arg;
    bindings last = {0};
    td_trainer *trainer = td_trainer_new_in(cx, &l->call, l->team);
    while (trainer && !td_trainer_outcome(trainer)->finished && td_trainer_step(cx, trainer))
        if (td_trainer_outcome(trainer)->steps == 2)
            td_trainer_checkpoint(cx, trainer);
    if (!td_failed(cx))
        last = checkpoint(cx, trainer);
    td_trainer_free(trainer);
    return last;
}

static void assert_same(const bindings *got, const bindings *wanted, double tolerance)
{
    const char *fault = bindings_difference(got, wanted, tolerance);
    if (fault)
        fail_msg("%s", fault);
}

/* The first epochs fill the cache of packed weights. */
static void a_step_allocates_nothing(void **state)
{
    td_ctx *cx = *state;
    for (td_method method = 0; method < TD_METHOD_COUNT; method++) {
        lesson l;
        lesson_init(cx, &l, method, TD_FLOAT32, 160);
        td_trainer *trainer = td_trainer_new(cx, &l.call);
        for (int step = 0; step < 6; step++)
            assert_true(td_trainer_step(cx, trainer));
        td_heap_fail_at(cx->heap, 1);
        for (int step = 0; step < 6; step++)
            td_trainer_step(cx, trainer);
        assert_int_equal(td_heap_fail_at(cx->heap, 0), 1);
        assert_ok(cx);
        assert_true(td_trainer_outcome(trainer)->finished);
        assert_int_equal(td_trainer_outcome(trainer)->steps, 12);
        td_trainer_free(trainer);
        lesson_fini(&l);
    }
}

static bindings deep_copy(td_ctx *cx, const bindings *set)
{
    bindings copy = {0};
    for (const struct binding *it = set->items; it < set->items + set->count; it++)
        bind_tensor(&copy, converted(cx, it->tensor, it->tensor->dtype), "%s", it->path);
    return copy;
}

static void no_step_writes_a_stored_tensor_or_a_checkpoint(void **state)
{
    td_ctx *cx = *state;
    lesson l;
    lesson_init(cx, &l, TD_ADAM, TD_BFLOAT16, 5);
    bindings stored = deep_copy(cx, &l.stored);
    td_trainer *trainer = td_trainer_new(cx, &l.call);
    assert_true(td_trainer_step(cx, trainer));
    bindings first = checkpoint(cx, trainer), kept = deep_copy(cx, &first);
    assert_true(td_trainer_step(cx, trainer));
    bindings second = checkpoint(cx, trainer);
    assert_same(&l.stored, &stored, 0);
    assert_same(&first, &kept, 0);
    assert_non_null(tensor_difference(bound(&first, "W"), bound(&second, "W"), 0));
    assert_true(element(bound(&second, "s.step"), 0) == 2);
    td_trainer_free(trainer);
    bindings *const all[] = {&stored, &first, &kept, &second};
    for (size_t i = 0; i < TD_COUNT_OF(all); i++)
        bindings_free(all[i]);
    lesson_fini(&l);
}

static void every_instruction_set_agrees(void **state)
{
    td_ctx *cx = *state;
    for (td_method method = 0; method < TD_METHOD_COUNT; method++) {
        lesson l;
        cx->isa = TD_ISA_PORTABLE;
        lesson_init(cx, &l, method, TD_FLOAT64, 13);
        bindings wanted = train(cx, &l);
        FOR_EACH_ISA (cx) {
            bindings got = train(cx, &l);
            assert_ok(cx);
            assert_same(&got, &wanted, 1e-8);
            bindings_free(&got);
        }
        bindings_free(&wanted);
        lesson_fini(&l);
    }
}

static void any_allocation_may_fail(void **state)
{
    const td_method methods[] = {TD_ADAMW, TD_LBFGS};
    for (size_t i = 0; i < TD_COUNT_OF(methods); i++) {
        lesson l;
        lesson_init(*state, &l, methods[i], TD_FLOAT32, 3);
        l.call.train.steps = 3;
        l.call.profile = true;
        assert_true(fail_allocations(*state, "alone", train, &l, 1) > 20);
        lesson_fini(&l);
    }
}

static bool sum_alone(td_ctx *cx, const td_team *team, td_tensor *values)
{
    (void)cx, (void)team, (void)values;
    return true;
}

/* The last of four ranks has no row of the short batch, and the first tries the loss out.
 * tests/mpi has real teams. */
static void any_allocation_may_fail_in_a_team(void **state)
{
    lesson l;
    lesson_init(*state, &l, TD_ADAM, TD_BFLOAT16, 3);
    l.call.train.steps = 3;
    const td_team teams[] = {{3, 4, sum_alone}, {0, 4, sum_alone}};
    for (l.team = teams; l.team < teams + TD_COUNT_OF(teams); l.team++)
        assert_true(fail_allocations(*state, "in a team", train, &l, 1) > 20);
    lesson_fini(&l);
}

static void an_eval_does_not_train(void **state)
{
    td_ctx *cx = *state;
    assert_null(td_eval_new(cx, &(td_call){.verb = TD_TRAIN}));
    assert_error(cx, TD_BAD_REQUEST, "td_trainer_new");
    assert_null(td_trainer_new(cx, &(td_call){.verb = TD_GRAD}));
    assert_error(cx, TD_BAD_REQUEST, "TD_TRAIN");
}

/* ---- Shuffling ---- */

static void a_shuffle_is_a_permutation(void **state)
{
    (void)state;
    const int64_t sizes[] = {1, 2, 3, 63, 64, 65, 128, 1000, 4097};
    for (size_t i = 0; i < TD_COUNT_OF(sizes); i++) {
        bool *seen = calloc((size_t)sizes[i], sizeof *seen);
        for (int64_t position = 0; position < sizes[i]; position++) {
            int64_t row = td_shuffled_row(i, 3, sizes[i], position);
            assert_true(row >= 0 && row < sizes[i] && !seen[row]);
            seen[row] = true;
        }
        free(seen);
    }
}

/* Pearson's test of the first two rows over many epochs, at six standard deviations. */
static void a_shuffle_favours_no_pair_of_rows(void **state)
{
    (void)state;
    enum {
        ROWS = 7,
        PAIRS = ROWS * (ROWS - 1),
        EACH = 200
    };
    int counts[ROWS][ROWS] = {0};
    for (int epoch = 0; epoch < PAIRS * EACH; epoch++)
        counts[td_shuffled_row(0, epoch, ROWS, 0)][td_shuffled_row(0, epoch, ROWS, 1)]++;
    double statistic = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < ROWS; j++)
            statistic += i == j ? 0 : pow(counts[i][j] - EACH, 2) / EACH;
    assert_true(statistic < PAIRS + 6 * sqrt(2 * PAIRS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_step_allocates_nothing),
        CONTEXT_TEST(no_step_writes_a_stored_tensor_or_a_checkpoint),
        CONTEXT_TEST(every_instruction_set_agrees),
        CONTEXT_TEST(any_allocation_may_fail),
        CONTEXT_TEST(any_allocation_may_fail_in_a_team),
        CONTEXT_TEST(an_eval_does_not_train),
        cmocka_unit_test(a_shuffle_is_a_permutation),
        cmocka_unit_test(a_shuffle_favours_no_pair_of_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
