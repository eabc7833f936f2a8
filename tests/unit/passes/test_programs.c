/* Programs give the same values and derivatives with the passes on and off, and the same bits with
 * any number of workers. PROGRAMS=n tries n times as many random ones. */
#include <stdlib.h>

#include "tests/unit/passes/comparison.h"
#include "tests/unit/support/strided.h"

/* ---- Random programs ---- */

static int multiple = 1;

typedef struct recipe {
    int programs, steps;
    bool pointwise, mixed;
    td_dtype dtype;
    int64_t most_elements;
    unsigned verbs;
    bool fused; /* most steps are fused ops */
} recipe;

static void check_random(runtimes *r, recipe how)
{
    for (int number = 0; number < how.programs * multiple; number++) {
        composer *c =
            composer_new(r, (uint64_t)number << 16 | how.steps, how.dtype, how.most_elements);
        c->mixed = how.mixed;
        td_shape shape = random_shape(&c->seed, how.most_elements);
        compose_input(c, &shape);
        for (int step = 0; step < how.steps; step++) {
            if (how.fused && random_integer(&c->seed, 0, 3))
                compose_fused(c);
            else
                compose_random(c, how.pointwise);
            if (random_integer(&c->seed, 0, 4) == 0)
                compose_output(c, c->count - 1);
        }
        compare(r, c, how.verbs);
    }
}

static void small_programs(void **state)
{
    check_random(*state, (recipe){150, 14, .dtype = TD_FLOAT64, 200, SECOND_ORDER});
}

static void programs_of_mixed_dtypes(void **state)
{
    check_random(*state, (recipe){80, 12, .mixed = true, TD_FLOAT32, 2000, FIRST_ORDER});
}

static void long_pointwise_programs(void **state)
{
    check_random(*state, (recipe){12, 150, true, .dtype = TD_FLOAT64, 1000, SECOND_ORDER});
}

static void programs_of_many_tiles_and_pieces(void **state)
{
    check_random(*state, (recipe){12, 8, .dtype = TD_FLOAT64, 200000, FIRST_ORDER});
    check_random(*state, (recipe){12, 7, .dtype = TD_FLOAT32, 200000, FIRST_ORDER});
}

static void fused_ops_behind_views(void **state)
{
    check_random(*state, (recipe){60, 6, .dtype = TD_FLOAT64, 600, SECOND_ORDER, .fused = true});
    check_random(*state, (recipe){12, 5, .dtype = TD_FLOAT64, 100000, FIRST_ORDER, .fused = true});
    check_random(*state, (recipe){20, 4, .dtype = TD_FLOAT32, 20000, FIRST_ORDER, .fused = true});
}

static void jacobians_and_hessians(void **state)
{
    unsigned verbs = 1 << TD_JACOBIAN | 1 << TD_HESSIAN;
    check_random(*state, (recipe){40, 6, .dtype = TD_FLOAT64, 24, verbs});
    check_random(*state, (recipe){10, 4, .dtype = TD_FLOAT64, 24, verbs, .fused = true});
    check_random(*state, (recipe){4, 5, .dtype = TD_FLOAT64, 300, verbs});
    check_random(*state, (recipe){30, 3, .dtype = TD_FLOAT64, 100, verbs}); /* often sparse */
}

/* ---- The limits of a fused loop, from just below to just above ---- */

static const td_shape two_tiles = {2, {19, 21}};

static void loops_of_many_instructions(void **state)
{
    for (int length = 58; length < 70; length++) {
        composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
        int x = compose_input(c, &two_tiles);
        for (int i = 0; i < length; i++)
            x = compose(c, &two_tiles, x, 0, i % 2 ? "sin($)" : "$ + #");
        compare(*state, c, FIRST_ORDER);
    }
}

static void loops_of_many_operands(void **state)
{
    for (int operands = 26; operands < 37; operands++) {
        for (int outputs = 0; outputs <= operands; outputs += operands / 2) {
            composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
            int x = compose_input(c, &two_tiles);
            for (int i = 0; i < operands - outputs; i++)
                x = compose(c, &two_tiles, x, compose_input(c, &two_tiles),
                            i % 4 ? "$ - #" : "$ * #");
            for (int i = 0; i < outputs; i++)
                compose_output(c, x = compose(c, &two_tiles, x, 0, "cos($)"));
            compare(*state, c, FIRST_ORDER);
        }
    }
}

static void loops_of_many_folds(void **state)
{
    static const char *const folds[] = {"sum", "max", "prod", "min"};
    for (int count = 6; count < 19; count++) {
        for (int axes = 1; axes <= 2; axes++) {
            composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
            int x = compose_input(c, &two_tiles);
            for (int i = 0; i < count; i++) {
                int axis = (count + i % axes) % 2;
                x = compose(c, &two_tiles, x, 0, "sin($ * 1.5)");
                compose_output(c, compose(c, &(td_shape){1, {two_tiles.dims[1 - axis]}}, x, 0,
                                          "%s($, axis=%d)", folds[i % 4], axis));
            }
            compare(*state, c, FIRST_ORDER);
        }
    }
}

/* The fused loop moves over 48 MiB, and none of the plain ones does. */
static void a_loop_that_writes_past_the_caches(void **state)
{
    static const td_shape large = {2, {1201, 1511}};
    composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
    int x = compose_input(c, &large), y = compose(c, &large, x, 0, "$ * 3");
    compose_output(c, y);
    compose_output(c, y = compose(c, &large, x, y, "abs($) - #"));
    compose_output(c, compose(c, &large, y, 0, "cast($, 'float32')"));
    compare(*state, c, 1 << TD_RUN);
}

/* ---- That there is something to compare ---- */

static size_t steps_in(td_ctx *cx, const char *text)
{
    td_named x = {"x", random_tensor(cx, &(uint64_t){0}, TD_FLOAT32, &two_tiles, -1, 1)};
    td_call call = {.program = td_program_parse(cx, text), .inputs = {&x, 1}, .profile = true};
    td_eval *eval = td_eval_new(cx, &call);
    assert_true(eval && td_eval_run(cx, eval));
    size_t steps = td_eval_profile(eval).count;
    td_eval_free(eval);
    td_program_unref(call.program);
    td_tensor_unref(x.tensor);
    return steps;
}

static void the_passes_can_be_turned_off(void **state)
{
    runtimes *r = *state;
    const char *text = "sum(sin(x) * sin(x) + x)";
    assert_int_equal(steps_in(r->fused[0], text), 1);
    assert_int_equal(steps_in(r->plain, text), 5);
}

int main(void)
{
    const char *asked = getenv("PROGRAMS");
    multiple = asked ? (int)strtol(asked, NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        COMPARISON_TEST(the_passes_can_be_turned_off),
        COMPARISON_TEST(small_programs),
        COMPARISON_TEST(programs_of_mixed_dtypes),
        COMPARISON_TEST(long_pointwise_programs),
        COMPARISON_TEST(programs_of_many_tiles_and_pieces),
        COMPARISON_TEST(fused_ops_behind_views),
        COMPARISON_TEST(jacobians_and_hessians),
        COMPARISON_TEST(loops_of_many_instructions),
        COMPARISON_TEST(loops_of_many_operands),
        COMPARISON_TEST(loops_of_many_folds),
        COMPARISON_TEST(a_loop_that_writes_past_the_caches),
    };
    return cmocka_run_group_tests_name("programs", tests, NULL, NULL);
}
