/* The kernels that work on lines along an axis, sorting and running sums, against plain loops. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/kernel/scan.h"
#include "core/kernel/sort.h"
#include "tests/unit/support/fixture.h"

/* Either side of where the kernels change method: by insertion, merging and radix; in one run or
 * pass and in several; a line at a time and side by side. The lines lie along axis 1. */
static const td_shape shapes[] = {
    {3, {1, 1, 1}},     {3, {0, 4, 2}},     {3, {2, 0, 2}},     {3, {900, 7, 3}},   {3, {2, 90, 9}},
    {3, {1, 300, 270}}, {3, {1, 16384, 1}}, {3, {2, 16385, 1}}, {3, {1, 70000, 1}},
};

static int64_t place_of(const td_view *v, int64_t line, int64_t i)
{
    return line / v->shape.dims[2] * v->strides[0] + i * v->strides[1] +
           line % v->shape.dims[2] * v->strides[2];
}

static char *element(const td_view *v, int64_t line, int64_t i)
{
    return v->data + place_of(v, line, i) * (int64_t)td_dtype_size(v->dtype);
}

static int64_t line_count(const td_view *v)
{
    return v->shape.dims[0] * v->shape.dims[2];
}

static td_view new_view(td_dtype dtype, const td_shape *shape)
{
    size_t bytes = (size_t)td_shape_count(shape) * td_dtype_size(dtype);
    return td_view_dense(dtype, shape, test_calloc(bytes + 1, 1));
}

static td_view flipped(td_view v, int axis)
{
    v.data += td_view_slice(&v, axis, v.shape.dims[axis] - 1, v.shape.dims[axis], -1);
    return v;
}

/* ---- Sorting ---- */

/* Any bits at all, among many repeats of the awkward values. */
static void fill_awkwardly(const td_view *v, uint64_t *seed)
{
    static const double awkward[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, -NAN};
    size_t size = td_dtype_size(v->dtype);
    for (int64_t i = 0; i < td_shape_count(&v->shape); i++) {
        uint64_t bits = random_bits(seed);
        if (v->dtype == TD_BOOL || random_bits(seed) % 3 == 0)
            td_store_real(v->dtype, v->data + (size_t)i * size, awkward[bits % 8]);
        else
            memcpy(v->data + (size_t)i * size, &bits, size);
    }
}

typedef struct entry {
    double real;
    int64_t integer, position;
    int direction;
} entry;

static int compare(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    int order = isnan(a->real) || isnan(b->real) ? !isnan(b->real) - !isnan(a->real)
                : a->real != b->real             ? (a->real > b->real) - (a->real < b->real)
                                     : (a->integer > b->integer) - (a->integer < b->integer);
    return order ? order * a->direction : (a->position > b->position) - (a->position < b->position);
}

static int64_t *plain_order(const td_view *from, bool descending)
{
    int64_t length = from->shape.dims[1];
    int64_t *order = test_calloc((size_t)td_shape_count(&from->shape) + 1, sizeof *order);
    entry *entries = test_calloc((size_t)length + 1, sizeof *entries);
    for (int64_t line = 0; line < line_count(from); line++) {
        for (int64_t i = 0; i < length; i++)
            entries[i] = (entry){td_load_real(from->dtype, element(from, line, i)),
                                 td_load_integer(from->dtype, element(from, line, i)), i,
                                 descending ? -1 : 1};
        qsort(entries, (size_t)length, sizeof *entries, compare);
        for (int64_t i = 0; i < length; i++)
            order[line * length + i] = entries[i].position;
    }
    test_free(entries);
    return order;
}

static td_sort new_sort(td_view from, int64_t k, bool descending)
{
    td_shape shape = from.shape;
    shape.dims[1] = k;
    td_sort sort = {new_view(TD_INT64, &shape), from, 1, descending, NULL};
    sort.workspace = test_malloc(td_sort_workspace(&sort) + 1);
    return sort;
}

static void free_sort(const td_sort *sort)
{
    test_free(sort->workspace);
    test_free(sort->to.data);
}

static void check_sort(td_ctx *cx, td_view from, bool descending)
{
    int64_t length = from.shape.dims[1], *want = plain_order(&from, descending);
    const int64_t ks[] = {length, td_min(length, 1), td_min(length, 100), length / 3};
    for (size_t at = 0; at < TD_COUNT_OF(ks); at++) {
        td_sort sort = new_sort(from, ks[at], descending);
        assert_true(td_sort_run(cx, &sort));
        for (int64_t line = 0; line < line_count(&from); line++)
            for (int64_t i = 0; i < ks[at]; i++)
                assert_int_equal(*(int64_t *)element(&sort.to, line, i), want[line * length + i]);
        free_sort(&sort);
    }
    test_free(want);
}

static void sorts_every_dtype_stably_both_ways(void **state)
{
    uint64_t seed = 1;
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        for (size_t i = 0; i < TD_COUNT_OF(shapes); i++) {
            td_view from = new_view(dtype, &shapes[i]);
            fill_awkwardly(&from, &seed);
            check_sort(*state, from, false);
            check_sort(*state, flipped(from, 1), true);
            test_free(from.data);
        }
    }
}

static void sorts_lines_that_are_ordered_or_broadcast(void **state)
{
    td_view from = new_view(TD_INT32, &(td_shape){3, {1, 50000, 1}});
    for (int32_t i = 0; i < 50000; i++)
        *(int32_t *)element(&from, 0, i) = i;
    check_sort(*state, from, false);
    check_sort(*state, from, true);
    from.strides[1] = 0;
    check_sort(*state, from, true);
    test_free(from.data);
}

static void sorts_more_long_lines_than_the_workspace_holds(void **state)
{
    uint64_t seed = 2;
    td_view from = new_view(TD_INT16, &(td_shape){3, {65, 16500, 1}});
    fill_awkwardly(&from, &seed);
    check_sort(*state, from, false);
    test_free(from.data);
}

/* ---- Running sums ---- */

static td_scan new_scan(td_view from, bool reverse)
{
    td_scan scan = {new_view(from.dtype, &from.shape), from, 1, reverse, NULL};
    scan.workspace = test_malloc(td_scan_workspace(&scan) + 1);
    return scan;
}

static void free_scan(const td_scan *scan)
{
    test_free(scan->workspace);
    test_free(scan->to.data);
}

/* The terms are whole, so the exact sum is known, and a float's must be that, rounded once. */
static void check_scan(td_ctx *cx, td_view from, bool reverse)
{
    td_scan scan = new_scan(from, reverse);
    assert_true(td_scan_run(cx, &scan));
    td_view to = reverse ? flipped(scan.to, 1) : scan.to;
    from = reverse ? flipped(from, 1) : from;
    for (int64_t line = 0; line < line_count(&from); line++) {
        uint64_t sum = 0, want;
        for (int64_t i = 0; i < from.shape.dims[1]; i++) {
            sum += (uint64_t)td_load_integer(from.dtype, element(&from, line, i));
            td_store_integer(from.dtype, &want, (int64_t)sum);
            assert_memory_equal(element(&to, line, i), &want, td_dtype_size(from.dtype));
        }
    }
    free_scan(&scan);
}

static void running_sums_are_rounded_once(void **state)
{
    static const struct {
        td_dtype dtype;
        int bits;
    } kinds[] = {{TD_FLOAT32, 24}, {TD_FLOAT64, 46}, {TD_INT64, 63}};
    uint64_t seed = 3;
    for (size_t k = 0; k < TD_COUNT_OF(kinds); k++) {
        for (size_t i = 0; i < TD_COUNT_OF(shapes); i++) {
            td_view from = new_view(kinds[k].dtype, &shapes[i]);
            for (int64_t at = 0; at < td_shape_count(&from.shape); at++)
                td_store_integer(from.dtype, from.data + (size_t)at * td_dtype_size(from.dtype),
                                 (int64_t)(random_bits(&seed) >> (64 - kinds[k].bits)));
            check_scan(*state, from, false);
            check_scan(*state, flipped(from, 2), true);
            from.strides[1] = 0;
            check_scan(*state, from, true);
            test_free(from.data);
        }
    }
}

/* ---- Stopping ---- */

/* One element, broadcast to a line of billions. */
static void one_endless_line_meets_its_deadline(void **state)
{
    td_ctx *cx = *state;
    double one = 1, total;
    td_view from = {(char *)&one, TD_FLOAT64, {3, {1, (int64_t)1 << 50, 1}}, {0}}, to = from;
    to.data = (char *)&total;
    td_scan scan = {to, from, 1, false, (double[2]){0}};
    assert_int_equal(td_scan_workspace(&scan), sizeof(double[2]));
    cx->deadline = td_now() + 1000000;
    assert_false(td_scan_run(cx, &scan));
    assert_error(cx, TD_DEADLINE_EXCEEDED, "");

    from.shape.dims[1] = (int64_t)1 << 33;
    td_sort sort = new_sort(from, 1, false);
    cx->deadline = td_now() + 1000000;
    assert_false(td_sort_run(cx, &sort));
    assert_error(cx, TD_DEADLINE_EXCEEDED, "");
    free_sort(&sort);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(sorts_every_dtype_stably_both_ways),
        CONTEXT_TEST(sorts_lines_that_are_ordered_or_broadcast),
        CONTEXT_TEST(sorts_more_long_lines_than_the_workspace_holds),
        CONTEXT_TEST(running_sums_are_rounded_once),
        CONTEXT_TEST(one_endless_line_meets_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
