/* The ONNX reader when memory runs out, and on files that are cut short or damaged. */
#include "proto/onnx/onnx.h"
#include "tests/unit/proto/protobuf.h"
#include "tests/unit/support/fixture.h"

static td_tensor *data_file(td_ctx *cx)
{
    return td_tensor_new(cx, TD_UINT8, &(td_shape){1, {sizeof external_bytes}}, external_bytes);
}

static bool import(td_ctx *cx, const message *file, td_tensor *data, td_onnx_model *model)
{
    return td_onnx_import(cx, "m", &(td_body){.data = file->bytes, .size = file->size},
                          &(td_onnx_files){data, find_only_file}, model);
}

/* Imports the model, restores it from its definition, and runs that. */
static void run_varied_model(td_ctx *cx, td_tensor *data, td_tensor *x)
{
    message file = varied_model();
    td_onnx_model model;
    if (!import(cx, &file, data, &model))
        return;
    assert_int_equal(model.weights.count, 2);
    td_named inputs[] = {{"x", x}, model.weights.items[0], model.weights.items[1]};
    td_body definition = {.data = model.definition.data, .size = model.definition.size};
    td_call call = {TD_RUN, td_onnx_restore(cx, "m", &definition), .inputs = {inputs, 3}};
    td_eval *eval = call.program ? td_eval_new(cx, &call) : NULL;
    if (eval && td_eval_run(cx, eval))
        assert_memory_equal(td_eval_find(eval, "outputs", "y")->data, ((float[]){9.5F, 24, 25.5F}),
                            3 * sizeof(float));
    td_eval_free(eval);
    td_program_unref(call.program);
    td_onnx_model_fini(&model);
}

static void any_allocation_may_fail(void **state)
{
    td_ctx *cx = *state;
    td_tensor *data = data_file(cx);
    td_tensor *x = td_tensor_new(cx, TD_FLOAT32, &(td_shape){2, {1, 3}}, (float[]){1, 2, 3});
    for (long nth = 1, left = 0; !left; nth++) {
        td_heap_fail_at(cx->heap, nth);
        run_varied_model(cx, data, x);
        left = td_heap_fail_at(cx->heap, 0);
        if (left)
            assert_ok(cx);
        else if (td_failed(cx))
            assert_error(cx, TD_OUT_OF_MEMORY, "");
    }
    td_tensor_unref(x);
    td_tensor_unref(data);
}

static void a_file_that_is_cut_short_is_refused(void **state)
{
    td_ctx *cx = *state;
    td_tensor *data = data_file(cx);
    td_onnx_model model;
    for (message file = varied_model(); file.size-- > 0; td_ctx_clear(cx)) {
        assert_false(import(cx, &file, data, &model));
        assert_in_range(td_code_status(cx->error.code), 400, 422);
    }
    td_tensor_unref(data);
}

static void a_damaged_file_is_read_or_refused(void **state)
{
    td_ctx *cx = *state;
    td_tensor *data = data_file(cx);
    uint64_t seed = 7;
    for (int trial = 0; trial < 3000; trial++, td_ctx_clear(cx)) {
        message file = varied_model();
        for (int i = 0; i <= trial % 3; i++)
            file.bytes[random_integer(&seed, 0, (int64_t)file.size - 1)] = (char)random_bits(&seed);
        td_onnx_model model;
        bool read = import(cx, &file, data, &model);
        assert_true(read != td_failed(cx));
        td_onnx_model_fini(&model);
    }
    td_tensor_unref(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(any_allocation_may_fail),
        CONTEXT_TEST(a_file_that_is_cut_short_is_refused),
        CONTEXT_TEST(a_damaged_file_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
