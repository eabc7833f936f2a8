/* Planning a large graph looks often for a reason to stop, and can stop wherever it looks. The
 * linker lets this file count those looks, and answer them. */
#include <string.h>

#include "core/passes/schedule.h"
#include "tests/unit/support/bindings.h"

enum {
    STATEMENTS = 400,
    LEAST_LOOKS = 8
};

static long looks, stop_at, looks_in_fusing, looks_in_scheduling;

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker's names for --wrap */
__typeof__(td_proceed) __real_td_proceed, __wrap_td_proceed;
__typeof__(td_fuse) __real_td_fuse, __wrap_td_fuse;
__typeof__(td_schedule) __real_td_schedule, __wrap_td_schedule;

bool __wrap_td_proceed(td_ctx *cx)
{
    return ++looks == stop_at ? td_fail(cx, TD_CANCELLED, "stopped") : __real_td_proceed(cx);
}

td_units __wrap_td_fuse(td_builder *b, const td_order *order, bool fuse)
{
    long before = looks;
    td_units units = __real_td_fuse(b, order, fuse);
    looks_in_fusing = looks - before;
    return units;
}

void __wrap_td_schedule(td_builder *b, td_units units, size_t nodes, td_vals outputs)
{
    long before = looks;
    __real_td_schedule(b, units, nodes, outputs);
    looks_in_scheduling = looks - before;
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */

static void differentiate(td_ctx *cx, const char *text, const bindings *inputs)
{
    looks = 0;
    bindings results = call_text(cx, (td_call){.verb = TD_GRAD}, text, inputs);
    bindings_free(&results);
    context_forget(cx);
}

static void planning_stops_wherever_it_looks(void **state)
{
    (void)state;
    static char text[32 * (STATEMENTS + 1)];
    char *end = text;
    for (int i = 0; i < STATEMENTS; i++)
        end = stpcpy(end, "x = sin(x) @ x + x\n");
    stpcpy(end, "sum(x)");
    td_ctx *cx = context_new((td_options){.workers = 1});
    bindings inputs = {0};
    bind_tensor(&inputs,
                random_tensor(cx, &(uint64_t){1}, TD_FLOAT64, &(td_shape){2, {2, 2}}, 0, 1), "x");

    differentiate(cx, text, &inputs);
    assert_ok(cx);
    assert_true(looks_in_fusing >= LEAST_LOOKS && looks_in_scheduling >= LEAST_LOOKS);
    long all = looks;
    for (stop_at = 1; stop_at <= all; stop_at += 3) {
        differentiate(cx, text, &inputs);
        assert_error(cx, TD_CANCELLED, "stopped");
    }
    bindings_free(&inputs);
    context_free(cx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(planning_stops_wherever_it_looks)};
    return cmocka_run_group_tests_name("stopping", tests, NULL, NULL);
}
