/* Views and the iterator, against the address of every element worked out one at a time. */
#include "tests/unit/support/fixture.h"

#include <stdlib.h>

#include "core/tensor/iter.h"

enum {
    ROUNDS = 3000,
    MOST_RANK = 4,
    MOST_ELEMENTS = 256
};

/* Only its addresses are used. */
static float memory[1 << 12];

static int64_t offset_of(const td_view *view, int64_t index)
{
    int64_t offset = 0;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        offset += index % view->shape.dims[axis] * view->strides[axis];
        index /= view->shape.dims[axis];
    }
    return offset * (int64_t)td_dtype_size(view->dtype);
}

static td_shape random_shape(uint64_t *seed)
{
    td_shape shape = {.rank = (int)random_integer(seed, 0, MOST_RANK)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = random_integer(seed, 1, 4);
    return shape;
}

/* Mostly dense, with now and then two axes swapped, a gap, a flip or a broadcast. */
static td_view random_view(uint64_t *seed, const td_shape *shape, td_dtype dtype)
{
    td_view view = {.data = (char *)memory, .dtype = dtype, .shape = *shape};
    int64_t stride = 1, turn = random_integer(seed, 0, 2) ? 0 : random_integer(seed, 0, MOST_RANK);
    for (int i = shape->rank - 1; i >= 0; i--) {
        static const int steps[] = {1, 1, 1, 1, 1, 2, -1, 0};
        int axis = (int)(i + turn) % shape->rank, step = steps[random_bits(seed) % 8];
        view.strides[axis] = stride * step;
        stride *= step ? step * shape->dims[axis] : 1;
    }
    return view;
}

static td_shape random_factoring(uint64_t *seed, int64_t count)
{
    td_shape shape = {0};
    while (count > 1 && shape.rank < 6) {
        int64_t dim = random_integer(seed, 1, 8);
        if (count % dim == 0) {
            shape.dims[shape.rank++] = dim;
            count /= dim;
        }
    }
    if (count > 1 || random_integer(seed, 0, 1))
        shape.dims[shape.rank++] = count;
    return shape;
}

static bool same_elements(const td_view *a, const td_view *b)
{
    for (int64_t i = 0; i < td_shape_count(&a->shape); i++)
        if (offset_of(a, i) != offset_of(b, i))
            return false;
    return a->data == b->data;
}

/* One step along each new axis shows the only stride that it could have. */
static bool can_be_viewed_as(const td_view *view, const td_shape *shape)
{
    td_view guess = td_view_dense(view->dtype, shape, view->data);
    for (int axis = 0; axis < shape->rank; axis++)
        guess.strides[axis] =
            offset_of(view, guess.strides[axis]) / (int64_t)td_dtype_size(view->dtype);
    return same_elements(view, &guess);
}

static void reshape_succeeds_whenever_strides_exist(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        td_shape from = random_shape(&seed), to = random_factoring(&seed, td_shape_count(&from));
        td_view view = random_view(&seed, &from, TD_FLOAT32), changed = view;
        td_view dense = td_view_dense(TD_FLOAT32, &from, memory);
        assert_int_equal(td_view_is_dense(&view), same_elements(&view, &dense));
        bool done = td_view_reshape(&changed, &to);
        assert_int_equal(done, can_be_viewed_as(&view, &to));
        assert_true(td_shape_equal(&changed.shape, done ? &to : &from));
        assert_true(same_elements(&view, &changed));
        refused += !done;
    }
    assert_in_range(refused, ROUNDS / 10, ROUNDS * 9 / 10);

    td_view empty = {.dtype = TD_INT8, .shape = {2, {0, 3}}, .strides = {1, 7}};
    assert_true(td_view_reshape(&empty, &(td_shape){3, {5, 0, 2}}));
}

/* x[::-1, 1:2, 1::2].transpose(2, 0, 1) of a [2,3,4], with the last axis then stretched to 2. */
static void slices_permutations_and_broadcasts_compose(void **state)
{
    (void)state;
    td_view view = td_view_dense(TD_FLOAT32, &(td_shape){3, {2, 3, 4}}, memory);
    view.data += td_view_slice(&view, 0, 1, 2, -1);
    view.data += td_view_slice(&view, 1, 1, 1, INT64_MAX);
    view.data += td_view_slice(&view, 2, 1, 2, 2);
    td_view_permute(&view, (int[]){2, 0, 1});
    td_view_broadcast(&view, &(td_shape){3, {2, 2, 2}});
    const int want[] = {17, 17, 5, 5, 19, 19, 7, 7};
    for (int i = 0; i < 8; i++)
        assert_ptr_equal(view.data + offset_of(&view, i), &memory[want[i]]);
    assert_int_equal(td_view_slice(&view, 0, 2, 0, 1), 0);
    assert_int_equal(td_shape_count(&view.shape), 0);
}

static void subtensors_are_counted_over_the_other_axes(void **state)
{
    (void)state;
    td_view view = td_view_dense(TD_FLOAT32, &(td_shape){4, {2, 3, 4, 5}}, memory), stacked = view;
    td_view_permute(&stacked, (int[]){0, 2, 3, 1});
    for (int64_t index = 0; index < 8; index++) {
        td_view sub = td_view_subtensor(&view, (int[]){3, 1}, 2, index);
        assert_true(td_shape_equal(&sub.shape, &(td_shape){2, {5, 3}}));
        for (int64_t i = 0; i < 15; i++)
            assert_ptr_equal(sub.data + offset_of(&sub, i),
                             view.data + offset_of(&stacked, index * 15 + i));
    }
}

typedef struct triple {
    int64_t offsets[3];
} triple;

static int compare_triples(const void *a, const void *b)
{
    const int64_t *x = a, *y = b;
    int k = x[0] != y[0] ? 0 : x[1] != y[1] ? 1 : 2;
    return (x[k] > y[k]) - (x[k] < y[k]);
}

/* Walks as kernels do: seeks each row, then steps along it. */
static size_t walk(const td_iter *iter, triple *seen)
{
    size_t count = 0;
    for (int64_t row = 0; row < td_iter_count(iter, 1); row++) {
        triple at;
        td_iter_seek(iter, 1, row, at.offsets);
        for (int64_t i = 0; i < iter->dims[0]; i++) {
            seen[count++] = at;
            for (int k = 0; k < 3; k++)
                at.offsets[k] += iter->strides[0][k];
        }
    }
    return count;
}

static void the_iterator_pairs_up_every_element(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        td_shape shape = random_shape(&seed), kept = shape, narrow = shape;
        td_axes skip = round % 2 ? (td_axes)random_bits(&seed) & td_axes_all(shape.rank) : 0;
        narrow.dims[random_integer(&seed, 0, MOST_RANK)] = 1;
        td_view views[3];
        for (int k = 0; k < 3; k++)
            views[k] = random_view(&seed, k == 2 ? &narrow : &shape, k ? TD_INT16 : TD_FLOAT64);
        td_iter iter;
        td_iter_init(&iter, views, 3, skip);
        triple got[MOST_ELEMENTS], want[MOST_ELEMENTS];
        size_t count = walk(&iter, got);

        for (int axis = 0; axis < shape.rank; axis++)
            kept.dims[axis] = td_axes_has(skip, axis) ? 1 : shape.dims[axis];
        assert_int_equal(count, td_shape_count(&kept));
        for (int k = 0; k < 3; k++) {
            td_view_broadcast(&views[k], &kept);
            for (size_t i = 0; i < count; i++)
                want[i].offsets[k] = offset_of(&views[k], (int64_t)i);
        }
        qsort(got, count, sizeof *got, compare_triples);
        qsort(want, count, sizeof *want, compare_triples);
        assert_memory_equal(got, want, count * sizeof *got);
    }
}

static void the_iterator_makes_the_longest_runs(void **state)
{
    (void)state;
    td_view views[2];
    views[0] = td_view_dense(TD_FLOAT32, &(td_shape){4, {2, 1, 3, 4}}, memory);
    td_view_permute(&views[0], (int[]){3, 0, 1, 2});
    views[1] = td_view_dense(TD_INT8, &(td_shape){4, {4, 1, 1, 1}}, memory);
    td_iter iter;
    td_iter_init(&iter, views, 1, 0);
    assert_true(iter.rank == 1 && iter.dims[0] == 24 && iter.strides[0][0] == 4);
    td_iter_init(&iter, views, 2, 0);
    assert_true(iter.rank == 2 && iter.dims[0] == 4 && iter.dims[1] == 6 && !iter.strides[1][1]);
    views[0].shape.dims[1] = 0;
    td_iter_init(&iter, views, 1, 0);
    assert_int_equal(td_iter_count(&iter, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reshape_succeeds_whenever_strides_exist),
        cmocka_unit_test(slices_permutations_and_broadcasts_compose),
        cmocka_unit_test(subtensors_are_counted_over_the_other_axes),
        cmocka_unit_test(the_iterator_pairs_up_every_element),
        cmocka_unit_test(the_iterator_makes_the_longest_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
