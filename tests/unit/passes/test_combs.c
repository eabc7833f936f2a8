/* A sparse Jacobian or Hessian is found without a sweep, and equals that of the plain sweep. */
#include <string.h>

#include "tests/unit/support/bindings.h"

typedef struct example {
    td_verb verb;
    const char *text;
    td_shape x, y; /* y is absent if its rank is 0 */
    bool sparse;
} example;

#define ROSENBROCK "sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)"

static const example examples[] = {
    {TD_HESSIAN, ROSENBROCK, {1, {50}}, .sparse = true},
    {TD_HESSIAN, "sum(exp(x) * x)", {2, {5, 7}}, .sparse = true},
    {TD_HESSIAN,
     "sum(sin(x[1:] * x[:-1])) + sum(x[:, 1:] / (2 + x[:, :-1]))",
     {2, {30, 3}},
     .sparse = true},
    {TD_HESSIAN, "sum(sum(x * x, axis=(1, 2)) ** 2)", {3, {9, 2, 2}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(x[::2] * x[1::2])) + sum(y ** 3)", {1, {30}}, {1, {7}}, true},
    {TD_HESSIAN, "z = concat([x, y]); sum(sin(z[2:] * z[:-2]))", {1, {31}}, {1, {1}}, true},
    {TD_HESSIAN, "sum(x ** 3) + sum(y)", {1, {20}}, {1, {3}}, true},
    {TD_HESSIAN, "sum(x ** 3) + sum(y ** 3)", {1, {20}}, {1, {0}}, true},
    {TD_JACOBIAN, "flip(x[2:] * x[:-2])", {1, {41}}, .sparse = true},
    {TD_JACOBIAN, "stack([x[1:] * x[:-1], where(x[1:] > 0, x[1:], 3)])", {1, {41}}, .sparse = true},
    {TD_JACOBIAN, "transpose(sin(x))", {2, {7, 6}}, .sparse = true},
    {TD_JACOBIAN, "tanh(x @ reshape(arange(12) / 9, [3, 4]))", {2, {11, 3}}, .sparse = true},
    {TD_JACOBIAN, "tanh(x @ reshape(arange(6) / 9, [3, 2]))", {2, {11, 3}}, .sparse = true},
    {TD_JACOBIAN, "tanh(reshape(arange(12) / 9, [4, 3]) @ x.T)", {2, {11, 3}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(x * concat([x[1:], x[:1]])))", {1, {48}}, .sparse = true},
    {TD_HESSIAN, "sum((y - x ** 2) ** 2)", {1, {24}}, {1, {24}}, true},
    {TD_HESSIAN,
     "sum(sin(x[1:] * x[:-1])) + sum(exp(x[:, 1:] * x[:, :-1]))",
     {2, {6, 12}},
     .sparse = true},
    {TD_JACOBIAN, "concat([x * y, x - y, y ** 2])", {1, {30}}, {1, {30}}, true},
    {TD_JACOBIAN, "sin(x) + sum(expand_dims(x, 1)[:, :0], 1)", {1, {30}}, .sparse = true},
    {TD_JACOBIAN, "x * y", {1, {24}}, {1, {24}}, true},
    {TD_JACOBIAN, "sum(sin(x), axis=1)", {2, {17, 300}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(x * y))", {2, {30, 1}}, {1, {9}}, false},
    {TD_HESSIAN, "sum(x * x) ** 2", {1, {50}}, .sparse = false},
    {TD_JACOBIAN, "x @ y.T + sin(x) @ cos(y).T", {2, {20, 2}}, {2, {20, 2}}, false},
    {TD_JACOBIAN, "cumsum(sin(x))", {1, {300}}, .sparse = false},
};

/* Dense only by way of a few numbers. */
static const example with_hubs[] = {
    {TD_HESSIAN, "mean(x * x) ** 2 + " ROSENBROCK, {1, {70}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(x * y))", {1, {300}}, {1, {1}}, true},
    {TD_HESSIAN, "mean((x - y[0]) ** 2 * exp(y[1])) + y[0] * y[1]", {2, {9, 11}}, {1, {2}}, true},
    {TD_HESSIAN, "mean(sin(x - mean(cos(x * mean(x)))))", {1, {90}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(x * x[3]))", {1, {90}}, .sparse = true},
    {TD_HESSIAN, "sum(sin(mean(x * x, 0))) + sum(y ** 3)", {2, {40, 3}}, {1, {0}}, true},
    {TD_JACOBIAN, "x / norm(x)", {1, {90}}, .sparse = true},
    {TD_JACOBIAN, "(x - mean(x))[1:] * x[:-1] / max(x)", {1, {90}}, .sparse = true},
    {TD_JACOBIAN, "concat([sin(x) * y[0], x * sum(y), [mean(x)]])", {1, {90}}, {1, {3}}, true},
    {TD_JACOBIAN, "stack([sin(x[:, 0] + x @ y), x[:, 1], x[:, 0]])", {2, {40, 2}}, {1, {2}}, true},
    {TD_HESSIAN,
     "x = x[None] / 8; g = x @ x.T; sum(sin(g) + sin(2 * x @ x.T) + g @ g)",
     {1, {70}},
     .sparse = false},
    {TD_JACOBIAN, "cumsum(x / norm(x))", {1, {90}}, .sparse = false},
};

static bool scatters(td_ctx *cx, const example *e, const bindings *given)
{
    td_named inputs[2];
    const char *names[2];
    for (int i = 0; i < given->count; i++)
        inputs[i] = (td_named){names[i] = given->items[i].path, given->items[i].tensor};
    td_call call = {.verb = e->verb,
                    .program = td_program_parse(cx, e->text),
                    .inputs = {inputs, (size_t)given->count},
                    .wrt = {names, (size_t)given->count},
                    .profile = true};
    bool found = has_step(cx, &call, "scatter_add");
    td_program_unref(call.program);
    return found;
}

static void check(td_ctx *cx, td_ctx *plain, const example *e, td_dtype dtype)
{
    uint64_t seed = 1;
    bindings given = {0};
    bind_tensor(&given, random_tensor(cx, &seed, dtype, &e->x, -1, 1), "x");
    if (e->y.rank)
        bind_tensor(&given, random_tensor(cx, &seed, dtype, &e->y, -1, 1), "y");
    bindings got = call_text(cx, (td_call){.verb = e->verb}, e->text, &given);
    bindings wanted = call_text(plain, (td_call){.verb = e->verb}, e->text, &given);
    assert_ok(cx);
    assert_ok(plain);
    const char *difference = bindings_difference(&got, &wanted, 16 * epsilon(dtype));
    if (difference)
        fail_msg("%s: %s", e->text, difference);
    if (scatters(cx, e, &given) != e->sparse)
        fail_msg("%s: %s", e->text, e->sparse ? "no combs were used" : "it is dense");
    bindings_free(&given);
    bindings_free(&got);
    bindings_free(&wanted);
}

static void combs_give_what_sweeps_do(void **state)
{
    td_ctx *plain = context_new((td_options){.workers = 2, .no_passes = true});
    for (size_t i = 0; i < TD_COUNT_OF(examples); i++)
        check(*state, plain, &examples[i], TD_FLOAT64);
    for (size_t i = 0; i < TD_COUNT_OF(with_hubs); i++)
        check(*state, plain, &with_hubs[i], TD_FLOAT64);
    check(*state, plain, with_hubs, TD_FLOAT32);
    check(*state, plain, with_hubs, TD_FLOAT16);
    check(*state, plain, examples, TD_FLOAT32);
    check(*state, plain, examples, TD_FLOAT16);
    context_free(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(combs_give_what_sweeps_do)};
    return cmocka_run_group_tests_name("combs", tests, NULL, NULL);
}
