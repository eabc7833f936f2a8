/* Copies and tiles against a plain loop, on every instruction set. Whole buffers are compared, so
 * a byte written between or beyond the elements fails too. */
#include "tests/unit/support/fixture.h"

#include <stdlib.h>
#include <string.h>

#include "core/kernel/copy.h"

enum {
    GUARD = 128,
    UNTOUCHED = 0xa5
};

static const td_dtype dtypes[] = {TD_UINT8, TD_INT16, TD_FLOAT32, TD_FLOAT64};

/* The bytes that a view covers, and how far into them its first element lies. */
static size_t span_of(const td_view *view, int64_t *origin)
{
    int64_t size = (int64_t)td_dtype_size(view->dtype), span = size;
    *origin = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t reach = td_max(view->shape.dims[axis] - 1, 0) * view->strides[axis] * size;
        span += llabs(reach);
        *origin -= td_min(reach, 0);
    }
    return (size_t)span;
}

static void plain_copy(const td_view *to, const td_view *from, int axis, char *at, char *source)
{
    int64_t size = (int64_t)td_dtype_size(to->dtype);
    if (axis == to->shape.rank) {
        memcpy(at, source, size);
        return;
    }
    for (int64_t i = 0; i < to->shape.dims[axis]; i++)
        plain_copy(to, from, axis + 1, at + i * to->strides[axis] * size,
                   source + i * from->strides[axis] * size);
}

static char *random_bytes(size_t count)
{
    char *bytes = malloc(count);
    assert_non_null(bytes);
    uint64_t seed = count;
    for (size_t i = 0; i < count; i += 8) {
        uint64_t bits = random_bits(&seed);
        memcpy(bytes + i, &bits, count - i < 8 ? count - i : 8);
    }
    return bytes;
}

typedef bool copier(td_ctx *cx, const td_view *to, const td_view *from);

/* Gives the views memory. The source has no slack, so that a sanitizer sees any read beyond it. */
static void check(td_ctx *cx, copier *copy, td_view to, td_view from)
{
    int64_t to_origin, from_origin;
    size_t bytes = span_of(&to, &to_origin) + 2 * (size_t)GUARD;
    char *source = random_bytes(span_of(&from, &from_origin));
    char *got = malloc(bytes), *wanted = malloc(bytes);
    assert_true(got && wanted);
    to.data = got + GUARD + to_origin;
    from.data = source + from_origin;
    memset(wanted, UNTOUCHED, bytes);
    plain_copy(&to, &from, 0, wanted + GUARD + to_origin, from.data);
    FOR_EACH_ISA (cx) {
        memset(got, UNTOUCHED, bytes);
        assert_true(copy(cx, &to, &from));
        if (memcmp(got, wanted, bytes) != 0)
            fail_msg("%s of %s on %s", td_dtype_name(to.dtype), td_shape_show(&to.shape).text,
                     td_isa_name(cx->isa));
    }
    free(source);
    free(got);
    free(wanted);
}

static td_plane plane_of(const td_view *view)
{
    int64_t size = (int64_t)td_dtype_size(view->dtype);
    return (td_plane){view->data, view->strides[0] * size, view->strides[1] * size};
}

static bool copy_as_tile(td_ctx *cx, const td_view *to, const td_view *from)
{
    td_copy_tile(cx->isa, td_dtype_size(to->dtype), to->shape.dims[0], to->shape.dims[1],
                 plane_of(to), plane_of(from));
    return true;
}

static void check_tiles(td_ctx *cx, td_dtype dtype, int64_t rows, int64_t cols)
{
    const size_t broadcasts = 4; /* the last layouts, which only a source may have */
    const int64_t layouts[][2] = {{cols, 1},  {1, rows},  {cols + 3, 1}, {1, rows + 1},
                                  {cols, -1}, {-cols, 1}, {2 * cols, 2}, {3, 3 * rows},
                                  {0, 1},     {1, 0},     {5, 0},        {0, 0}};
    for (size_t t = 0; t < TD_COUNT_OF(layouts) - broadcasts; t++) {
        for (size_t f = 0; f < TD_COUNT_OF(layouts); f++) {
            td_view to = {NULL, dtype, {2, {rows, cols}}, {layouts[t][0], layouts[t][1]}};
            td_view from = {NULL, dtype, to.shape, {layouts[f][0], layouts[f][1]}};
            check(cx, copy_as_tile, to, from);
        }
    }
}

static void tiles_of_every_layout_and_edge(void **state)
{
    static const int64_t sizes[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 67};
    for (size_t d = 0; d < TD_COUNT_OF(dtypes); d++)
        for (size_t r = 0; r < TD_COUNT_OF(sizes); r++)
            for (size_t c = 0; c < TD_COUNT_OF(sizes); c++)
                check_tiles(*state, dtypes[d], sizes[r], sizes[c]);
}

/* Axes in a random order; if `rough`, with gaps, reversals and (in a source) broadcasts. */
static td_view random_layout(uint64_t *seed, td_dtype dtype, const td_shape *shape, bool rough,
                             bool source)
{
    td_view view = {.dtype = dtype, .shape = *shape};
    int order[TD_MAX_RANK] = {0};
    for (int i = 0; i < shape->rank; i++) {
        int other = (int)random_integer(seed, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = rough && random_integer(seed, 0, 4) == 0 ? 2 : 1;
    for (int i = 0; i < shape->rank; i++) {
        int64_t kind = rough ? random_integer(seed, 0, 7) : -1;
        if (kind == 0 && source)
            continue;
        view.strides[order[i]] = kind == 1 ? -stride : stride;
        stride *= shape->dims[order[i]] + (kind == 2);
    }
    return view;
}

static void check_random(td_ctx *cx, uint64_t seed, int rounds, int64_t elements)
{
    for (int round = 0; round < rounds; round++) {
        td_shape shape = {.rank = (int)random_integer(&seed, 1, round % 8 ? 5 : TD_MAX_RANK)};
        int64_t left = elements, longest = shape.rank > 5 ? 3 : 4 << round % 7;
        for (int axis = 1; axis < shape.rank; axis++) {
            shape.dims[axis] = random_integer(&seed, 1, td_min(left, longest));
            left /= shape.dims[axis];
        }
        shape.dims[0] = random_integer(&seed, (left + 1) / 2, left);
        td_dtype dtype = dtypes[random_integer(&seed, 0, 3)];
        td_view to = random_layout(&seed, dtype, &shape, round % 3 == 0, false);
        check(cx, td_copy, to, random_layout(&seed, dtype, &shape, round % 2, true));
    }
}

static void small_views_of_any_rank(void **state)
{
    check_random(*state, 1, 2000, 600);
}

static void views_of_several_boxes(void **state)
{
    check_random(*state, 2, 80, 300000);
}

static void check_permutation(td_ctx *cx, td_dtype dtype, td_shape shape, const int *order)
{
    td_view from = td_view_dense(dtype, &shape, NULL);
    td_view_permute(&from, order);
    check(cx, td_copy, td_view_dense(dtype, &from.shape, NULL), from);
}

static void results_large_enough_to_stream(void **state)
{
    check_permutation(*state, TD_FLOAT32, (td_shape){2, {2048, 2048}}, (int[]){1, 0});
    check_permutation(*state, TD_FLOAT64, (td_shape){2, {1501, 1403}}, (int[]){1, 0});
    check_permutation(*state, TD_FLOAT64, (td_shape){3, {3, 3, 240001}}, (int[]){0, 2, 1});
    check_permutation(*state, TD_FLOAT64, (td_shape){3, {901, 803, 3}}, (int[]){1, 0, 2});
    check_permutation(*state, TD_FLOAT64, (td_shape){3, {41, 43, 1201}}, (int[]){1, 0, 2});
    td_view scalar = {.dtype = TD_FLOAT64, .shape = {1, {2200001}}};
    check(*state, td_copy, td_view_dense(TD_FLOAT64, &scalar.shape, NULL), scalar);
}

static void scalars_and_empty_views(void **state)
{
    check_permutation(*state, TD_INT16, (td_shape){0}, NULL);
    check_permutation(*state, TD_INT16, (td_shape){3, {4, 0, 5}}, (int[]){2, 0, 1});
}

static void a_large_copy_can_be_cancelled(void **state)
{
    td_ctx *cx = *state;
    static char bytes[1 << 20];
    td_view to = td_view_dense(TD_UINT8, &(td_shape){1, {sizeof bytes}}, bytes);
    td_view from = {.data = (char[]){1}, .dtype = TD_UINT8, .shape = to.shape};
    atomic_bool cancelled = true;
    cx->cancel = &cancelled;
    assert_false(td_copy(cx, &to, &from));
    cx->cancel = NULL;
    assert_error(cx, TD_CANCELLED, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(tiles_of_every_layout_and_edge), CONTEXT_TEST(small_views_of_any_rank),
        CONTEXT_TEST(views_of_several_boxes),         CONTEXT_TEST(results_large_enough_to_stream),
        CONTEXT_TEST(scalars_and_empty_views),        CONTEXT_TEST(a_large_copy_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
