/* Programs give the same values and derivatives with the passes on and off, and the same bits with
 * any number of workers. PROGRAMS=n tries n times as many random ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/passes/composer.h"
#include "tests/unit/support/strided.h"

typedef struct runtimes {
    td_ctx *plain, *fused[3];
} runtimes;

static const int worker_counts[] = {1, 2, 5};
static int multiple = 1;

static int start(void **state)
{
    static runtimes r;
    r.plain = context_new((td_options){.workers = 2, .no_passes = true});
    for (size_t i = 0; i < TD_COUNT_OF(worker_counts); i++)
        r.fused[i] = context_new((td_options){.workers = worker_counts[i]});
    *state = &r;
    return 0;
}

static int stop(void **state)
{
    runtimes *r = *state;
    context_free(r->plain);
    for (size_t i = 0; i < TD_COUNT_OF(worker_counts); i++)
        context_free(r->fused[i]);
    return 0;
}

static composer *composer_new(runtimes *r, uint64_t seed, td_dtype dtype, int64_t most_elements)
{
    composer *c = calloc(1, sizeof *c);
    assert_non_null(c);
    c->cx = r->fused[0];
    c->seed = seed;
    c->dtype = dtype;
    c->most_elements = most_elements;
    return c;
}

static void expect_no(const composer *c, const char *what, const char *difference)
{
    if (!difference)
        return;
    for (const struct binding *in = c->tensors.items; in < c->tensors.items + c->tensors.count;
         in++)
        if (!strchr(in->path, '/'))
            fprintf(stderr, "# %s is %s%s\n", in->path, td_dtype_name(in->tensor->dtype),
                    td_shape_show(&in->tensor->shape).text);
    fprintf(stderr, "%s\n", c->text);
    fail_msg("%s: %s", what, difference);
}

static bindings answer_of(td_ctx *cx, const composer *c, td_verb verb)
{
    td_call call = {.verb = verb, .outputs = {c->outputs, c->output_count}, .of = "loss"};
    bindings answer = call_text(cx, call, c->text, &c->tensors);
    expect_no(c, cx->error.at, td_failed(cx) ? cx->error.message : NULL);
    return answer;
}

static void check_verb(runtimes *r, const composer *c, td_verb verb)
{
    double tolerance = c->mixed ? 0.02 : c->dtype == TD_FLOAT32 ? 1e-3 : 1e-10;
    bindings plain = answer_of(r->plain, c, verb), first = answer_of(r->fused[0], c, verb);
    expect_no(c, "with passes", bindings_difference(&first, &plain, tolerance));
    for (size_t i = 1; i < TD_COUNT_OF(worker_counts); i++) {
        bindings again = answer_of(r->fused[i], c, verb);
        expect_no(c, "with more workers", bindings_difference(&again, &first, 0));
        bindings_free(&again);
    }
    bindings_free(&plain);
    bindings_free(&first);
}

/* Ends the program, checks those verbs, and frees it. */
static void check(runtimes *r, composer *c, unsigned verbs)
{
    compose_loss(c);
    for (td_verb verb = 0; verb < TD_VERB_COUNT; verb++)
        if (verbs >> verb & 1)
            check_verb(r, c, verb);
    bindings_free(&c->tensors);
    free(c);
}

enum {
    FIRST_ORDER = 1 << TD_RUN | 1 << TD_GRAD,
    SECOND_ORDER = FIRST_ORDER | 1 << TD_JVP | 1 << TD_HVP
};

/* ---- Random programs ---- */

typedef struct recipe {
    int programs, steps;
    bool pointwise, mixed;
    td_dtype dtype;
    int64_t most_elements;
    unsigned verbs;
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
            compose_random(c, how.pointwise);
            if (random_integer(&c->seed, 0, 4) == 0)
                compose_output(c, c->count - 1);
        }
        check(r, c, how.verbs);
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

static void jacobians_and_hessians(void **state)
{
    check_random(*state,
                 (recipe){40, 6, .dtype = TD_FLOAT64, 24, 1 << TD_JACOBIAN | 1 << TD_HESSIAN});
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
        check(*state, c, FIRST_ORDER);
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
            check(*state, c, FIRST_ORDER);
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
            check(*state, c, FIRST_ORDER);
        }
    }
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
        cmocka_unit_test_setup_teardown(the_passes_can_be_turned_off, start, stop),
        cmocka_unit_test_setup_teardown(small_programs, start, stop),
        cmocka_unit_test_setup_teardown(programs_of_mixed_dtypes, start, stop),
        cmocka_unit_test_setup_teardown(long_pointwise_programs, start, stop),
        cmocka_unit_test_setup_teardown(programs_of_many_tiles_and_pieces, start, stop),
        cmocka_unit_test_setup_teardown(jacobians_and_hessians, start, stop),
        cmocka_unit_test_setup_teardown(loops_of_many_instructions, start, stop),
        cmocka_unit_test_setup_teardown(loops_of_many_operands, start, stop),
        cmocka_unit_test_setup_teardown(loops_of_many_folds, start, stop),
    };
    return cmocka_run_group_tests_name("programs", tests, NULL, NULL);
}
