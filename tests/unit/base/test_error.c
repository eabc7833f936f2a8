/* Errors, and the suggestions in their messages. */
#include "tests/unit/support/fixture.h"

#include <string.h>

#include "core/base/suggest.h"

static void the_first_error_and_the_first_place_stay(void **state)
{
    td_ctx *cx = *state;
    td_error_at(cx, "nowhere");
    td_error_prefix(cx, "nothing: ");
    assert_true(td_proceed(cx));
    assert_false(td_fail(cx, TD_NOT_FOUND, "no %s", "x"));
    td_report(cx, TD_CONFLICT, "later");
    td_error_at(cx, "inputs/%d", 3);
    td_error_at(cx, "outer");
    td_error_prefix(cx, "%s: ", "matmul");
    assert_false(td_proceed(cx));
    assert_string_equal(cx->error.message, "matmul: no x");
    assert_string_equal(cx->error.at, "inputs/3");
    assert_string_equal(td_code_name(cx->error.code), "not_found");
    assert_int_equal(td_code_status(cx->error.code), 404);
}

static void long_messages_are_cut(void **state)
{
    td_ctx *cx = *state;
    size_t most = sizeof cx->error.message - 1;
    td_report(cx, TD_BAD_REQUEST, "%-*s", (int)most + 9, "cause");
    td_error_prefix(cx, "op: ");
    assert_memory_equal(cx->error.message, "op: cause", 9);
    assert_int_equal(strlen(cx->error.message), most);
    td_error_prefix(cx, "%*s", (int)most + 9, "");
    assert_int_equal(strlen(cx->error.message), most);
}

static td_suggestion nearest_to(const char *unknown)
{
    static const char *const known[] = {"sum",  "matmul", "mul",   "softmax", "softplus",
                                        "tanh", "tan",    "outer", "float32"};
    td_suggestion suggestion = {.unknown = unknown};
    for (size_t i = 0; i < TD_COUNT_OF(known); i++)
        td_suggest(&suggestion, known[i]);
    return suggestion;
}

static void the_nearest_name_is_offered(void **state)
{
    (void)state;
    static const struct {
        const char *unknown, *offer;
        int distance;
    } cases[] = {
        {"matmull", "\"matmul\"", 1},   {"matmlu", "\"matmul\"", 1},   {"MatMul", "\"matmul\"", 0},
        {"sofplus", "\"softplus\"", 1}, {"saftmex", "\"softmax\"", 2}, {"tanx", "\"tanh\"", 1},
        {"f32", "\"float32\"", 4},      {"sum_all", "\"sum\"", 2},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_suggestion found = nearest_to(cases[i].unknown);
        assert_non_null(strstr(found.text, cases[i].offer));
        assert_int_equal(found.distance, cases[i].distance);
    }
    char endless[300] = {0};
    assert_string_equal(nearest_to(memset(endless, 'm', sizeof endless - 1)).text, "");
    assert_string_equal(nearest_to("convolve").text, "");
    assert_string_equal(nearest_to("huber").text, "");
    assert_string_equal(nearest_to("softsign").text, "");
    assert_string_equal(nearest_to("").text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_first_error_and_the_first_place_stay),
        CONTEXT_TEST(long_messages_are_cut),
        cmocka_unit_test(the_nearest_name_is_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
