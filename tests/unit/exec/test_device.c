/* Placing plans, and fetching tensors that are away, with a device that is the CPU in disguise. So
 * these run where there is no GPU; tests/cuda has the real one's. */
#include <stdlib.h>
#include <string.h>

#include "core/base/buffer.h"
#include "core/exec/eval.h"
#include "core/exec/plan.h"
#include "core/tensor/tensor.h"
#include "tests/unit/support/fixture.h"

typedef struct copy {
    td_replica base;
    td_tensor *tensor;
    char elements[];
} copy;

static bool fetch(td_ctx *cx, td_replica *replica)
{
    copy *c = (copy *)replica;
    (void)cx;
    memcpy(c->tensor->data, c->elements, c->tensor->bytes);
    td_tensor_set_away(c->tensor, false);
    return true;
}

static void drop(td_replica *replica)
{
    free(replica);
}

/* What it leaves on the host is NaN. */
static void send_away(td_tensor *t)
{
    copy *c = malloc(sizeof *c + t->bytes);
    if (!c)
        abort();
    *c = (copy){{fetch, drop}, t};
    memcpy(c->elements, t->data, t->bytes);
    memset(t->data, 0xff, t->bytes);
    td_tensor_set_replica(t, &c->base);
    td_tensor_set_away(t, true);
}

static bool lacks(const td_node *node)
{
    return strcmp(node->op->signature.name, "softmax") == 0;
}

static td_val lower(td_builder *b, const td_node *node)
{
    (void)b, (void)node;
    return NULL;
}

static size_t record(td_ctx *cx, td_plan *plan, td_step *step, const td_launch *l)
{
    if (strcmp(step->name, "cumsum") != 0)
        step->commands = (const struct td_commands *)plan->device;
    return step->op->workspace ? step->op->workspace(cx, l) : 0;
}

static bool compile(td_ctx *cx, td_plan *plan)
{
    return (plan->on_device = td_alloc(cx, plan->device_bytes + TD_ALIGN)) != NULL;
}

static bool compile_nothing(td_ctx *cx, td_plan *plan)
{
    (void)cx, (void)plan;
    return true;
}

static void forget(td_plan *plan)
{
    td_free(plan->on_device);
}

static bool run(td_ctx *cx, const td_plan *plan, const td_frame *frame)
{
    td_plan plain = *plan;
    td_frame there = *frame;
    plain.device = NULL;
    there.block = plan->on_device;
    bool ok = td_plan_run_in(cx, &plain, &there);
    for (size_t i = 0; ok && frame->stay && i < plan->result_count; i++)
        if (frame->stay[i])
            send_away(frame->results[i]);
    return ok;
}

static void end(td_device *device)
{
    (void)device;
}

static int setup(void **state)
{
    static td_device device = {"stand-in",       .threshold = 1e5, .lacks = lacks,
                               .lower = lower,   .record = record, .compile = compile,
                               .forget = forget, .run = run,       .free = end};
    td_ctx *cx = *state = context_new((td_options){.workers = 2});
    cx->runtime->device = &device;
    return 0;
}

enum {
    LARGE = 1 << 18
};

static td_tensor *counting(td_ctx *cx, int64_t count)
{
    td_tensor *t = td_tensor_new(cx, TD_FLOAT64, &(td_shape){1, {count}}, NULL);
    for (int64_t i = 0; i < count; i++)
        ((double *)t->data)[i] = (double)i + 1;
    return t;
}

typedef struct outcome {
    td_tensor *result;
    int on_device, on_cpu; /* steps */
} outcome;

static outcome evaluate(td_ctx *cx, const char *text, td_tensor *x, bool may_stay)
{
    td_call call = {TD_RUN, td_program_parse(cx, text), {&(td_named){"x", x}, 1}, .profile = true};
    td_eval *e = call.program ? td_eval_new(cx, &call) : NULL;
    outcome o = {0};
    if (e && td_eval_plan(cx, e) && may_stay)
        td_eval_let_stay(e, 0);
    if (e && td_eval_run(cx, e)) {
        o.result = td_tensor_ref(td_eval_results(e).items->tensor);
        td_profile profile = td_eval_profile(e);
        for (size_t i = 0; i < profile.count; i++)
            ++*(strcmp(profile.steps[i].device, "cpu") == 0 ? &o.on_cpu : &o.on_device);
    }
    td_eval_free(e);
    td_program_unref(call.program);
    return o;
}

static void only_what_gains_is_placed(void **state)
{
    static const struct {
        const char *text;
        int64_t count;
        int on_device, on_cpu;
    } cases[] = {
        {"sum(exp(x))", 100, 0, 1},
        {"sum(exp(x))", LARGE, 1, 0},
        {"cumsum(x)", LARGE, 0, 1},
        {"cumsum(sin(exp(cos(tanh(sqrt(log(x)))))))", LARGE, 1, 1},
    };
    td_ctx *cx = *state;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_tensor *x = counting(cx, cases[i].count);
        outcome o = evaluate(cx, cases[i].text, x, false);
        assert_ok(cx);
        assert_int_equal(o.on_device, cases[i].on_device);
        assert_int_equal(o.on_cpu, cases[i].on_cpu);
        assert_false(td_tensor_is_away(o.result));
        td_tensor_unref(o.result);
        td_tensor_unref(x);
    }
}

static void what_the_device_lacks_is_expanded(void **state)
{
    td_ctx *cx = *state;
    td_tensor *x = counting(cx, LARGE);
    outcome o = evaluate(cx, "softmax(reshape(x, [-1, 2]))", x, false);
    assert_ok(cx);
    assert_true(o.on_device > 1 && !o.on_cpu);
    assert_float_equal(((double *)o.result->data)[LARGE - 1], 0.7310585786, 1e-6);
    td_tensor_unref(o.result);
    td_tensor_unref(x);
}

static void the_cpu_fetches_what_it_reads(void **state)
{
    td_ctx *cx = *state;
    td_tensor *x = counting(cx, LARGE), *y = evaluate(cx, "2 * x + 1", x, true).result;
    assert_true(td_tensor_is_away(y));
    outcome o = evaluate(cx, "x[3] + 0.5", y, false);
    assert_ok(cx);
    assert_true(!o.on_device && *(double *)o.result->data == 9.5);
    td_tensor_unref(o.result);
    td_tensor_unref(y);
    td_tensor_unref(x);
}

static void an_attribute_fetches_it_for_a_new_plan_and_a_cached_one(void **state)
{
    td_ctx *cx = *state;
    for (int turn = 0; turn < 2; turn++) {
        td_tensor *x = counting(cx, 3);
        send_away(x);
        td_call call = {TD_RUN, td_program_parse(cx, "zeros(shape=x)"),
                        .inputs = {&(td_named){"x", x}, 1}};
        td_eval *e = td_eval_new(cx, &call); /* on the I/O thread, in the daemon */
        assert_true(td_tensor_is_away(x) && !td_eval_is_planned(e));
        td_eval_free(e);
        td_program_unref(call.program);
        uint64_t hits = td_cache_read_stats(cx->runtime->plans).hits;
        td_tensor *zeros = evaluate(cx, "zeros(shape=x)", x, false).result;
        assert_ok(cx);
        assert_true(td_shape_equal(&zeros->shape, &(td_shape){3, {1, 2, 3}}));
        assert_int_equal(td_cache_read_stats(cx->runtime->plans).hits - hits, 3 * turn);
        td_tensor_unref(zeros);
        td_tensor_unref(x);
    }
}

static double cost_of_a_call(td_ctx *cx, td_tensor *x)
{
    td_call call = {TD_RUN, td_program_parse(cx, "x + 1"), .inputs = {&(td_named){"x", x}, 1}};
    td_eval *e = td_eval_new(cx, &call);
    double cost = e && td_eval_plan(cx, e) ? td_eval_cost(e) : 0;
    td_eval_free(e);
    td_program_unref(call.program);
    return cost;
}

static bool pin_weight(td_ctx *cx, void *self, td_names names, td_tensor **tensors)
{
    (void)self;
    for (size_t i = 0; i < names.count; i++)
        tensors[i] = counting(cx, 1);
    return true;
}

static double cost_of_a_step(td_ctx *cx, td_tensor *x)
{
    td_call call = {TD_TRAIN,
                    td_program_parse(cx, "sum(w * x)"),
                    {&(td_named){"x", x}, 1},
                    .scope = &(td_scope){.pin = pin_weight},
                    .wrt = {(const char *[]){"w"}, 1}};
    call.train.optimizer = td_optimizer_defaults(TD_ADAM);
    td_trainer *t = td_trainer_new(cx, &call);
    double cost = t && td_trainer_plan(cx, t) ? td_trainer_cost(t) : 0;
    td_trainer_free(t);
    td_program_unref(call.program);
    return cost;
}

/* The daemon chooses a thread by the cost. */
static void a_fetch_is_part_of_the_cost(void **state)
{
    td_ctx *cx = *state;
    td_tensor *x = counting(cx, TD_MAX_EVALUATED + 1); /* which planning leaves away */
    double call = cost_of_a_call(cx, x), step = cost_of_a_step(cx, x);
    assert_ok(cx);
    send_away(x);
    assert_true(cost_of_a_call(cx, x) > call + TD_TRIP_COST);
    assert_true(cost_of_a_step(cx, x) > step + TD_TRIP_COST);
    td_tensor_unref(x);
}

/* This device reuses no memory, so its arena is far larger than the CPU's. */
static void an_arena_on_the_device_need_not_fit_the_host(void **state)
{
    td_ctx *cx = context_new((td_options){.workers = 1, .max_memory = 16 << 20});
    td_device roomy = *((td_ctx *)*state)->runtime->device;
    roomy.roomy_bytes = SIZE_MAX;
    roomy.compile = compile_nothing;
    cx->runtime->device = &roomy;
    td_buffer text = {.cx = cx};
    for (int i = 0; i < 12; i++)
        td_buffer_printf(&text, "y = sin(%c + flip(%c, 0))\n", i ? 'y' : 'x', i ? 'y' : 'x');
    td_buffer_add(&text, "", 1);
    td_tensor *x = counting(cx, LARGE);
    td_call call = {TD_RUN, td_program_parse(cx, text.data), .inputs = {&(td_named){"x", x}, 1}};
    td_eval *e = td_eval_new(cx, &call);
    assert_ok(cx);
    td_eval_plan(cx, e);
    assert_ok(cx);
    td_eval_free(e);
    td_program_unref(call.program);
    td_tensor_unref(x);
    td_free(text.data);
    context_free(cx);
}

static void any_allocation_may_fail(void **state)
{
    td_ctx *cx = *state;
    td_tensor *x = counting(cx, LARGE);
    for (long nth = 1, left = 0; !left; nth++) {
        context_forget(cx);
        td_heap_fail_at(cx->heap, nth);
        outcome o = evaluate(cx, "sum(2 * x + [1])", x, false);
        left = td_heap_fail_at(cx->heap, 0);
        if (o.result)
            assert_true(o.on_device && *(double *)o.result->data == LARGE * (LARGE + 2.0));
        else
            assert_error(cx, TD_OUT_OF_MEMORY, "");
        td_tensor_unref(o.result);
    }
    td_tensor_unref(x);
}

#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, setup, context_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(only_what_gains_is_placed),
        DEVICE_TEST(what_the_device_lacks_is_expanded),
        DEVICE_TEST(the_cpu_fetches_what_it_reads),
        DEVICE_TEST(an_attribute_fetches_it_for_a_new_plan_and_a_cached_one),
        DEVICE_TEST(a_fetch_is_part_of_the_cost),
        DEVICE_TEST(an_arena_on_the_device_need_not_fit_the_host),
        DEVICE_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
