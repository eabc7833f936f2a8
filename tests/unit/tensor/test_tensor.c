/* Shapes, and the storage and lifetime of tensors. */
#include "tests/unit/support/fixture.h"

#include <string.h>

#include "core/tensor/tensor.h"

static void impossible_shapes_are_refused(void **state)
{
    td_ctx *cx = *state;
    assert_null(td_tensor_new(cx, TD_INT8, &(td_shape){.rank = TD_MAX_RANK + 1}, NULL));
    assert_error(cx, TD_BAD_TENSOR, "rank 17");
    assert_null(td_tensor_new(cx, TD_INT8, &(td_shape){2, {3, -1}}, NULL));
    assert_error(cx, TD_BAD_TENSOR, "[3,-1] has a negative dimension");
    assert_null(td_tensor_new(cx, TD_DTYPE_COUNT, &(td_shape){0}, NULL));
    assert_error(cx, TD_BAD_TENSOR, "not a td_dtype");
    assert_null(td_tensor_new(cx, TD_INT8, &(td_shape){3, {0, 1LL << 32, 1LL << 32}}, NULL));
    assert_error(cx, TD_OUT_OF_MEMORY, "2^56");
    assert_null(td_tensor_new(cx, TD_FLOAT64, &(td_shape){1, {TD_MAX_ELEMENTS}}, NULL));
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
}

static void shapes_broadcast_as_in_numpy(void **state)
{
    (void)state;
    static const td_shape cases[][3] = {
        {{0}, {2, {2, 3}}, {2, {2, 3}}},
        {{3, {5, 1, 4}}, {2, {3, 1}}, {3, {5, 3, 4}}},
        {{2, {1, 0}}, {2, {0, 1}}, {2, {0, 0}}},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        for (int side = 0; side < 2; side++) {
            td_shape both = cases[i][side];
            assert_true(td_shape_broadcast(&both, &cases[i][!side], &both));
            assert_true(td_shape_equal(&both, &cases[i][2]));
        }
    td_shape out;
    assert_false(td_shape_broadcast(&(td_shape){2, {2, 3}}, &(td_shape){1, {2}}, &out));
    assert_false(td_shape_broadcast(&(td_shape){1, {0}}, &(td_shape){1, {2}}, &out));
    assert_false(td_shape_equal(&(td_shape){1, {1}}, &(td_shape){2, {1, 1}}));
}

static void shapes_and_positions_print_whole(void **state)
{
    (void)state;
    td_shape shape = {3, {2, 3, 4}};
    assert_string_equal(td_shape_show(&shape).text, "[2,3,4]");
    assert_string_equal(td_position_show(&shape, 14).text, "[1][0][2]");
    assert_string_equal(td_shape_show(&(td_shape){0}).text, "[]");
    for (shape.rank = 0; shape.rank < TD_MAX_RANK; shape.rank++)
        shape.dims[shape.rank] = INT64_MIN;
    assert_non_null(strstr(td_shape_show(&shape).text, ",-9223372036854775808]"));
}

static void tensors_of_every_size_copy_align_and_fail_cleanly(void **state)
{
    static const int64_t sizes[] = {0, 1, 16384, 16385, 65471, 65472, 65535, 65536, 200000};
    static char data[200000];
    td_ctx *cx = *state;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (char)(i % 101);
    for (size_t i = 0; i < TD_COUNT_OF(sizes); i++) {
        td_tensor *tensor = NULL;
        for (long nth = 1; !tensor; nth++) {
            td_heap_fail_at(cx->heap, nth);
            if (!(tensor = td_tensor_new(cx, TD_INT8, &(td_shape){1, {sizes[i]}}, data)))
                assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
        }
        td_heap_fail_at(cx->heap, 0);
        td_tensor_unref(td_tensor_ref(tensor));
        assert_int_equal(tensor->bytes, sizes[i]);
        assert_int_equal((uintptr_t)tensor->data % TD_ALIGN, 0);
        assert_memory_equal(td_tensor_view(tensor).data, data, tensor->bytes);
        td_tensor_unref(tensor);
    }
}

static void an_adopted_block_changes_hands_only_on_success(void **state)
{
    td_ctx *cx = *state;
    char *block = td_alloc(cx, 48);
    assert_null(td_tensor_adopt(cx, TD_INT32, &(td_shape){1, {-8}}, block, block + 16));
    assert_error(cx, TD_BAD_TENSOR, "negative");
    td_tensor *tensor = td_tensor_adopt(cx, TD_INT32, &(td_shape){1, {8}}, block, block + 16);
    assert_true(tensor->data == block + 16 && tensor->bytes == 32);
    td_tensor_unref(tensor);

    tensor = td_tensor_new_abstract(cx, TD_FLOAT32, &(td_shape){1, {1LL << 50}});
    assert_null(tensor->data);
    td_tensor_unref(tensor);
}

static void mark_destroyed(td_cached *entry)
{
    entry->bytes = 0;
}

static void forms_leave_the_cache_with_their_tensor(void **state)
{
    td_ctx *cx = *state;
    td_cache *cache = cx->runtime->packed;
    td_tensor *tensor = td_tensor_new(cx, TD_FLOAT32, &(td_shape){0}, NULL);
    td_cached forms[TD_TENSOR_FORMS];
    for (int form = 0; form < TD_TENSOR_FORMS; form++) {
        assert_false(td_tensor_want_form(tensor, form, cache));
        assert_true(td_tensor_want_form(tensor, form, cache));
        forms[form] = (td_cached){.key = td_tensor_form_key(tensor, form),
                                  .bytes = 1,
                                  .destroy = mark_destroyed,
                                  .refs = 1};
        td_cache_put(cache, &forms[form]);
        td_cached_unref(&forms[form]);
    }
    assert_int_equal(td_cache_read_stats(cache).entries, TD_TENSOR_FORMS);
    td_tensor_unref(tensor);
    for (int form = 0; form < TD_TENSOR_FORMS; form++)
        assert_int_equal(forms[form].bytes, 0);
}

/* A form left there would outlive the tensor, and pass for that of the next at its address. */
static void another_runtime_keeps_no_forms(void **state)
{
    td_ctx *other = context_new((td_options){.workers = 1});
    td_tensor *tensor = td_tensor_new(*state, TD_FLOAT32, &(td_shape){0}, NULL);
    for (int time = 0; time < 3; time++)
        assert_false(td_tensor_want_form(tensor, 0, other->runtime->packed));
    context_free(other);
    td_tensor_unref(tensor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(impossible_shapes_are_refused),
        cmocka_unit_test(shapes_broadcast_as_in_numpy),
        cmocka_unit_test(shapes_and_positions_print_whole),
        CONTEXT_TEST(tensors_of_every_size_copy_align_and_fail_cleanly),
        CONTEXT_TEST(an_adopted_block_changes_hands_only_on_success),
        CONTEXT_TEST(forms_leave_the_cache_with_their_tensor),
        CONTEXT_TEST(another_runtime_keeps_no_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
