/* Fails each allocation in turn, from parsing to the end of a run, and wants a clean error and no
 * leak. Arenas seldom ask the heap, so the linker makes every block from one count as well: that is
 * what takes each rule of each op through a failure at each of its nodes. */
#include <string.h>

#include "core/base/arena.h"
#include "tests/unit/ops/trial.h"

static bool heap_agrees(td_ctx *cx)
{
    void *probe = td_alloc(cx, 1);
    bool granted = probe != NULL;
    td_free(probe);
    return granted;
}

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker's names for --wrap */
__typeof__(td_arena_alloc) __real_td_arena_alloc, __wrap_td_arena_alloc;
__typeof__(td_arena_copy) __real_td_arena_copy, __wrap_td_arena_copy;

void *__wrap_td_arena_alloc(td_ctx *cx, td_arena *arena, size_t count, size_t size)
{
    return heap_agrees(cx) ? __real_td_arena_alloc(cx, arena, count, size) : NULL;
}

void *__wrap_td_arena_copy(td_ctx *cx, td_arena *arena, const void *bytes, size_t size)
{
    return heap_agrees(cx) ? __real_td_arena_copy(cx, arena, bytes, size) : NULL;
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */

typedef struct question {
    td_call call;
    const char *text;
    const bindings *inputs;
} question;

static bindings ask(td_ctx *cx, const void *arg)
{
    const question *q = arg;
    return call_text(cx, q->call, q->text, q->inputs);
}

static void fail_in_turn(td_ctx *cx, td_call call, const char *text, const bindings *inputs,
                         long stride)
{
    assert_true(fail_allocations(cx, text, ask, &(question){call, text, inputs}, stride) > 5);
}

/* ---- Every verb ---- */

typedef struct store {
    td_tensor *weights;
    td_program *layer;
} store;

static bool pin(td_ctx *cx, void *self, td_names names, td_tensor **tensors)
{
    (void)cx;
    for (size_t i = 0; i < names.count; i++)
        tensors[i] = strcmp(names.items[i], "W") ? NULL : td_tensor_ref(((store *)self)->weights);
    return true;
}

static td_program *graph(void *self, const char *name)
{
    return strcmp(name, "layer") ? NULL : td_program_ref(((store *)self)->layer);
}

static void every_verb_fails_cleanly(void **state)
{
    static const char text[] = "h = call('layer', x=reshape(x, [n, -1])[:, ::-1])\n"
                               "s = [sum(h[i]), 2 * pi]\n"
                               "r, c = h.shape; s *= W.size / zeros(r, c).size\n"
                               "s[argmax(s)] += ones(1, 1, h.dtype)[0, 0]; s[:1] = round(s[1], 2)\n"
                               "out = sum(s * s) + sum(grad(h, x))";
    td_ctx *cx = *state;
    uint64_t seed = 0;
    store stored = {random_tensor(cx, &seed, TD_FLOAT32, &(td_shape){2, {3, 2}}, -1, 1),
                    td_program_parse(cx, "tanh(x @ W.T)")};
    td_scope scope = {&stored, pin, graph, NULL};
    bindings inputs = {0};
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_FLOAT32, &(td_shape){1, {4}}, -1, 1), "x");
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_INT32, &(td_shape){0}, 2, 2), "n");
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_INT64, &(td_shape){1, {3}}, 0, 1), "i");
    bind_tensor(&inputs, td_tensor_ref(bound(&inputs, "x")), "tangents/x");
    bind_tensor(&inputs, td_tensor_ref(bound(&inputs, "n")), "cotangents/out");
    for (td_verb verb = 0; verb < TD_TRAIN; verb++)
        fail_in_turn(cx, (td_call){.verb = verb, .scope = &scope, .profile = true}, text, &inputs,
                     1);
    bindings_free(&inputs);
    td_tensor_unref(stored.weights);
    td_program_unref(stored.layer);
}

/* ---- The passes that only larger programs meet ---- */

static void batches_joins_and_copies_fail_cleanly(void **state)
{
    static const struct {
        td_verb verb;
        const char *text;
    } programs[] = {
        {TD_JACOBIAN, "cumsum(concat([x, x[::-1]]))"}, /* in several batches */
        {TD_JACOBIAN, "softmax(x[:3] * sum(x[3:9]))"}, /* an op without a rule for them */
        {TD_HESSIAN, "sum(sum(reshape(x[2:] * x[:-2], [-1, 2]), 1) ** 2)"}, /* by combs */
        {TD_HESSIAN, "sum(sin(x * x[0])) + mean(x) ** 2"},                  /* and hubs */
        {TD_GRAD, "W = reshape(x, [12, -1])[:, :12]; sum(tanh(tanh(W[0] @ W) @ W) @ W)"},
        {TD_GRAD, "d = expand_dims(tile(x, 2), 1) - x; sum(sin(sum(d * d, 1)))"},
    };
    td_ctx *cx = *state;
    uint64_t seed = 0;
    bindings inputs = {0};
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_FLOAT64, &(td_shape){1, {264}}, -1, 1), "x");
    for (size_t i = 0; i < TD_COUNT_OF(programs); i++)
        fail_in_turn(cx, (td_call){.verb = programs[i].verb}, programs[i].text, &inputs, 1);
    bindings_free(&inputs);
}

/* Each has a `step` that shows that it takes the way in question. */
static void plans_for_tall_data_fail_cleanly(void **state)
{
    static const struct {
        td_verb verb;
        const char *text, *step;
    } programs[] = {
        {TD_GRAD, "z = t @ p; sum(z * z) + sum(t[:, 0] * z)", "matmul | "},
        {TD_JACOBIAN, "p[0] * exp(p[1] * t[:1100, 0])", "concat"},
        {TD_HESSIAN, "sum(sin(sum(p * p) * t[:1100, 0]))", "concat"},
        {TD_GRAD, "mean(sin(t[:3001] @ t[:11].T)) + p[0]", "matmul+"},
        {TD_HESSIAN, "sum(lstsq(t[:14000] * p, t[:14000, 0]) ** 2)", "qr"},
        {TD_HESSIAN, "a = diag(p + 3 + t[0]); det(a) + sum(solve(cholesky(a), p))", "lu"},
    };
    td_ctx *cx = *state;
    uint64_t seed = 0;
    bindings inputs = {0};
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_FLOAT64, &(td_shape){2, {110000, 4}}, -1, 1),
                "t");
    bind_tensor(&inputs, random_tensor(cx, &seed, TD_FLOAT64, &(td_shape){1, {4}}, -1, 1), "p");
    td_named named[] = {{"t", bound(&inputs, "t")}, {"p", bound(&inputs, "p")}};
    for (size_t i = 0; i < TD_COUNT_OF(programs); i++) {
        td_call call = {programs[i].verb,
                        td_program_parse(cx, programs[i].text),
                        {named, 2},
                        .wrt = {&named[1].name, 1},
                        .profile = true};
        assert_true(has_step(cx, &call, programs[i].step));
        td_program_unref(call.program);
        fail_in_turn(cx, call, programs[i].text, &inputs, 1);
    }
    bindings_free(&inputs);
}

/* ---- Every op ---- */

/* A node is four or five allocations, and any of them breaks the builder in the same way. */
#define ONCE_A_NODE 4

static void fail_every_op(td_ctx *cx)
{
    test_lab lab = {.cx = cx};
    const sample_list *samples = all_samples();
    for (const sample *s = samples->items; s < samples->items + samples->count; s++) {
        trial t;
        trial_init(&lab, &t, s, (variant){.dtype = widest_for(s)});
        bindings answer = call_text(cx, (td_call){0}, t.text, &t.inputs);
        assert_ok(cx);
        td_tensor *out = bound(&answer, "outputs/out");
        td_call call = {.training = true};
        if (t.varied && out && td_is_float(out->dtype)) {
            call.verb = TD_VJP;
            bind_tensor(&t.inputs, td_tensor_ref(out), "cotangents/out");
        }
        fail_in_turn(cx, call, t.text, &t.inputs, ONCE_A_NODE);
        bindings_free(&answer);
        trial_free(&t);
    }
}

static void every_op_and_its_gradient_fail_cleanly(void **state)
{
    fail_every_op(*state);
}

static void so_do_their_expansions(void **state)
{
    (void)state;
    td_ctx *cx = context_new((td_options){.workers = 1, .no_passes = true});
    fail_every_op(cx);
    context_free(cx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_verb_fails_cleanly),
        CONTEXT_TEST(batches_joins_and_copies_fail_cleanly),
        CONTEXT_TEST(plans_for_tall_data_fail_cleanly),
        CONTEXT_TEST(every_op_and_its_gradient_fail_cleanly),
        cmocka_unit_test(so_do_their_expansions),
    };
    return cmocka_run_group_tests_name("out of memory", tests, NULL, NULL);
}
