/* Holds the GEMM to a plain loop, on every instruction set present. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/kernel/blas.h"
#include "core/kernel/gemm_plan.h"
#include "tests/unit/support/crew.h"

enum {
    GUARD = 256,
    FILL = 0xff /* a NaN or -1, so reading what was never written shows in the result */
};

typedef enum layout {
    ROW_MAJOR,
    COL_MAJOR,
    PADDED,
    SPACED,
    BACKWARDS,
    SAME_ROWS,
    SAME_COLS,
    LAYOUT_COUNT
} layout;

typedef struct problem {
    int64_t m, n, k;
    layout layouts[2];
    int64_t batch[2];  /* 0 is taken as 1 */
    td_axes shared[2]; /* for a and b: the batch axes along which it is broadcast */
} problem;

typedef struct operand {
    td_view view;
    void *memory;
} operand;

static uint64_t seed = 1;

static double element(const td_view *v, int64_t offset)
{
    return v->dtype == TD_FLOAT32 ? ((float *)v->data)[offset] : ((double *)v->data)[offset];
}

static uint64_t whole_element(const td_view *v, int64_t offset)
{
    return (uint64_t)td_load_integer(v->dtype, v->data + offset * (int64_t)td_dtype_size(v->dtype));
}

/* Integers take their whole range, and half of them lie at its ends. */
static void store_random(td_dtype dtype, void *to)
{
    if (td_is_float(dtype)) {
        td_store_real(dtype, to, random_real(&seed, -1, 1));
        return;
    }
    uint64_t bits = random_bits(&seed);
    int64_t end = bits & 2 ? td_dtype_min(dtype) : td_dtype_max(dtype);
    td_store_integer(dtype, to, bits & 1 ? end : (int64_t)random_bits(&seed));
}

/* Random elements, in a block of the exact size so that a sanitizer sees any read beyond it. */
static operand operand_new(td_dtype dtype, const problem *p, int side)
{
    int64_t rows = side ? p->k : p->m, cols = side ? p->n : p->k;
    const int64_t strides[LAYOUT_COUNT][2] = {
        [ROW_MAJOR] = {cols, 1},   [COL_MAJOR] = {1, rows}, [PADDED] = {cols + 3, 1},
        [SPACED] = {2 * cols, 2},  [SAME_ROWS] = {0, 1},    [SAME_COLS] = {1, 0},
        [BACKWARDS] = {-cols, -1},
    };
    td_view v = {.dtype = dtype};
    v.shape = (td_shape){4, {td_max(p->batch[0], 1), td_max(p->batch[1], 1), rows, cols}};
    memcpy(&v.strides[2], strides[p->layouts[side]], sizeof strides[0]);
    int64_t count = 0;
    if (rows && cols)
        count = (rows - 1) * llabs(v.strides[2]) + (cols - 1) * llabs(v.strides[3]) + 1;
    int64_t first = p->layouts[side] == BACKWARDS && count ? count - 1 : 0;
    for (int axis = 1; axis >= 0; axis--) {
        if (!td_axes_has(p->shared[side], axis)) {
            v.strides[axis] = count;
            count *= v.shape.dims[axis];
        }
    }
    size_t size = td_dtype_size(dtype);
    char *memory = malloc(count ? (size_t)count * size : 1);
    for (int64_t i = 0; i < count; i++)
        store_random(dtype, memory + (size_t)i * size);
    v.data = memory + (size_t)first * size;
    return (operand){v, memory};
}

static char *guarded_new(size_t bytes)
{
    size_t whole = td_size_align(bytes + 2 * GUARD, TD_ALIGN);
    return (char *)memset(aligned_alloc(TD_ALIGN, whole), FILL, whole) + GUARD;
}

static void guarded_free(char *block, size_t bytes)
{
    char untouched[GUARD];
    memset(untouched, FILL, GUARD);
    assert_memory_equal(block - GUARD, untouched, GUARD);
    assert_memory_equal(block + bytes, untouched, GUARD);
    free(block - GUARD);
}

static size_t result_bytes(const td_gemm *g)
{
    return (size_t)td_shape_count(&g->c.shape) * td_dtype_size(g->c.dtype);
}

/* Returns a guarded c. */
static char *run(td_ctx *cx, td_gemm g, bool packed)
{
    size_t workspace = td_gemm_workspace(cx, &g);
    size_t form_bytes = packed ? td_gemm_packed_form(cx, &g).bytes : 0;
    char *form = guarded_new(form_bytes);
    if (form_bytes) {
        assert_true(td_gemm_pack(cx, &g, form));
        g.packed = form;
    }
    g.workspace = guarded_new(workspace);
    g.c.data = guarded_new(result_bytes(&g));
    assert_true(td_gemm_run(cx, &g));
    guarded_free(g.workspace, workspace);
    guarded_free(form, form_bytes);
    return g.c.data;
}

/* `a` and `b` are the offsets of the first terms. */
static void check_exact(const td_ctx *cx, const td_gemm *g, int64_t index, int64_t a, int64_t b)
{
    uint64_t want = 0, mask = g->c.dtype == TD_INT32 ? UINT32_MAX : UINT64_MAX;
    for (int64_t p = 0; p < g->a.shape.dims[3]; p++)
        want += whole_element(&g->a, a + p * g->a.strides[3]) *
                whole_element(&g->b, b + p * g->b.strides[2]);
    if ((whole_element(&g->c, index) ^ want) & mask)
        fail_msg("%s %s%s @ %s%s is wrong at %s", td_isa_name(cx->isa), td_dtype_name(g->a.dtype),
                 td_shape_show(&g->a.shape).text, td_dtype_name(g->b.dtype),
                 td_shape_show(&g->b.shape).text, td_position_show(&g->c.shape, index).text);
}

/* Rounding errors grow like the square root of k, as do the sums; one wrong term is far larger. */
static void check_element(const td_ctx *cx, const td_gemm *g, int64_t index)
{
    const int64_t *dims = g->c.shape.dims, *as = g->a.strides, *bs = g->b.strides;
    int64_t k = g->a.shape.dims[3], j = index % dims[3], i = index / dims[3] % dims[2];
    int64_t item = index / dims[3] / dims[2], outer = item / dims[1], inner = item % dims[1];
    int64_t a = outer * as[0] + inner * as[1] + i * as[2];
    int64_t b = outer * bs[0] + inner * bs[1] + j * bs[3];
    if (!td_is_float(g->c.dtype)) {
        check_exact(cx, g, index, a, b);
        return;
    }
    double want = 0, got = element(&g->c, index);
    for (int64_t p = 0; p < k; p++)
        want += element(&g->a, a + p * as[3]) * element(&g->b, b + p * bs[2]);
    double unit = g->c.dtype == TD_FLOAT32 ? 1e-5 : 1e-11;
    if (!(fabs(got - want) <= unit * (sqrt((double)k) + fabs(want))))
        fail_msg("%s %s %s@%s%s is %g, not %g", td_isa_name(cx->isa), td_dtype_name(g->c.dtype),
                 td_shape_show(&g->a.shape).text, td_shape_show(&g->b.shape).text,
                 td_position_show(&g->c.shape, index).text, got, want);
}

/* All of a small result. Of a large one, a sample, and that nothing was left unwritten. */
static void check_values(const td_ctx *cx, const td_gemm *g)
{
    int64_t count = td_shape_count(&g->c.shape);
    int64_t step = 1 + count * g->a.shape.dims[3] / 1000000;
    for (int64_t i = 0; i < count; i++)
        if (td_is_float(g->c.dtype) ? isnan(element(&g->c, i))
                                    : whole_element(&g->c, i) == UINT64_MAX)
            check_element(cx, g, i);
    for (int64_t i = count - 1; i >= 0; i -= random_integer(&seed, 1, step))
        check_element(cx, g, i);
}

static bool goes_to_blas(const td_ctx *cx, const td_gemm *g)
{
    td_gemm_plan plan;
    return td_gemm_plan_init(&plan, cx->isa, g) && plan.by_blas;
}

/* Checks values on one worker, then that more workers, and packing, change no bit. */
static void check_as(td_dtype a_dtype, td_dtype b_dtype, problem p)
{
    operand a = operand_new(a_dtype, &p, 0), b = operand_new(b_dtype, &p, 1);
    td_dtype dtype = td_is_byte(a_dtype) ? TD_INT32 : a_dtype;
    td_shape shape = a.view.shape;
    shape.dims[3] = p.n;
    td_gemm g = {.a = a.view, .b = b.view, .c = td_view_dense(dtype, &shape, NULL)};
    FOR_EACH_ISA (crew[0]) {
        g.c.data = run(crew[0], g, false);
        check_values(crew[0], &g);
        bool packed = random_bits(&seed) & 1;
        for (int i = 1; i < CREW_SIZE; i++, packed = !packed) {
            crew[i]->isa = crew[0]->isa;
            char *again = run(crew[i], g, packed);
            td_gemm repeated = g;
            repeated.c.data = again;
            if (goes_to_blas(crew[i], &g))
                check_values(crew[i], &repeated);
            else
                assert_int_equal(memcmp(again, g.c.data, result_bytes(&g)), 0);
            guarded_free(again, result_bytes(&g));
        }
        guarded_free(g.c.data, result_bytes(&g));
    }
    free(a.memory);
    free(b.memory);
}

static td_dtype either(td_dtype one, td_dtype other)
{
    return random_bits(&seed) & 1 ? one : other;
}

static void check_bytes(problem p)
{
    td_dtype a_dtype = either(TD_INT8, TD_UINT8);
    check_as(a_dtype, either(TD_INT8, TD_UINT8), p);
}

/* The wide integers share the floats' source, so they take turns. */
static void check(problem p)
{
    check_as(TD_FLOAT32, TD_FLOAT32, p);
    check_as(TD_FLOAT64, TD_FLOAT64, p);
    check_bytes(p);
    td_dtype wide = either(TD_INT32, TD_INT64);
    check_as(wide, wide, p);
}

static void check_both_majors(int64_t m, int64_t n, int64_t k)
{
    check((problem){m, n, k, .layouts = {ROW_MAJOR, ROW_MAJOR}});
    check((problem){m, n, k, .layouts = {COL_MAJOR, COL_MAJOR}});
}

static void every_tile_and_tail(void **state)
{
    (void)state;
    for (int64_t m = 1; m <= 13; m++)
        for (int64_t n = 1; n <= 66; n++)
            check((problem){m, n, .k = 1 + (m + n) % 9});
}

static void every_pair_of_layouts(void **state)
{
    (void)state;
    static const int64_t sizes[][3] = {
        {1, 1, 1},     {1, 1, 77}, {1, 37, 70}, {37, 1, 70}, {9, 33, 1}, {2, 2, 2}, {7, 32, 16},
        {53, 19, 261}, {0, 3, 4},  {3, 0, 4},   {3, 4, 0},   {5, 1, 0},  {1, 1, 0}};
    for (size_t i = 0; i < TD_COUNT_OF(sizes); i++)
        for (layout a = 0; a < LAYOUT_COUNT; a++)
            for (layout b = 0; b < LAYOUT_COUNT; b++)
                check((problem){sizes[i][0], sizes[i][1], sizes[i][2], .layouts = {a, b}});
}

static void random_batches_with_broadcasting(void **state)
{
    (void)state;
    static const int64_t sizes[] = {0, 1, 1, 1, 2, 5, 8, 17, 32, 45};
    for (int trial = 0; trial < 400; trial++) {
        problem p;
        p.m = sizes[random_integer(&seed, 1, 9)];
        p.n = sizes[random_integer(&seed, 1, 9)];
        p.k = sizes[random_integer(&seed, 0, 9)];
        for (int i = 0; i < 2; i++) {
            p.layouts[i] = random_integer(&seed, 0, trial % 2 ? LAYOUT_COUNT - 1 : COL_MAJOR);
            p.batch[i] = random_integer(&seed, 1, 4);
            p.shared[i] = (td_axes)random_integer(&seed, 0, 3);
        }
        check(p);
    }
}

/* Up to a side that is tiny no more. The last is cut into pieces in the middle of a batch axis. */
static void batches_of_tiny_products(void **state)
{
    (void)state;
    for (int trial = 0; trial < 150; trial++) {
        problem p = {1 + trial % 6, 1 + trial / 6 % 5, trial % 7, .batch = {2, 1 + trial % 37}};
        for (int i = 0; i < 2; i++) {
            p.layouts[i] = random_integer(&seed, 0, LAYOUT_COUNT - 1);
            p.shared[i] = (td_axes)random_integer(&seed, 0, 3);
        }
        check(p);
    }
    check((problem){3, 3, 3, .batch = {50, 101}});
    check((problem){3, 3, 3, .batch = {7, 701}, .shared = {1, 2}});
}

static void several_blocks_and_pieces(void **state)
{
    (void)state;
    check_both_majors(101, 421, 300);
    check_both_majors(3, 1100, 530);
    check_both_majors(2000, 3, 70);
    check_both_majors(70, 9000, 2);
    check(
        (problem){50, 70, 270, .layouts = {COL_MAJOR, PADDED}, .batch = {2, 3}, .shared = {0, 3}});
}

static void b_packed_once_for_all_pieces(void **state)
{
    (void)state;
    check_as(TD_FLOAT64, TD_FLOAT64, (problem){515, 135, 1300, .layouts = {ROW_MAJOR, COL_MAJOR}});
    check_as(TD_FLOAT64, TD_FLOAT64, (problem){513, 290, 270, .batch = {2}});
    check_bytes((problem){513, 170, .k = 2201});
}

static void matrix_and_vector(void **state)
{
    (void)state;
    check_both_majors(1, 4500, 300);
    check_both_majors(4500, 1, 300);
    check_both_majors(1, 50, 20000);
    check((problem){7, 1, 9000, .layouts = {ROW_MAJOR, SPACED}, .batch = {3}});
}

static void long_k_is_split(void **state)
{
    (void)state;
    check((problem){1, 1, .k = 300001});
    check_both_majors(10, 13, 20011);
    check((problem){5, 20, 9001, .layouts = {COL_MAJOR, ROW_MAJOR}, .batch = {3}});
}

static void bytes_of_every_sign_and_depth(void **state)
{
    (void)state;
    static const int64_t depths[] = {3, 4, 15, 16, 17, 63, 64, 65, 1023, 1024, 1025, 2048};
    for (size_t i = 0; i < TD_COUNT_OF(depths); i++)
        for (int mix = 0; mix < 16; mix++)
            check_as(mix & 1 ? TD_INT8 : TD_UINT8, mix & 2 ? TD_INT8 : TD_UINT8,
                     (problem){i % 3 ? 7 : 1, i % 4 ? 67 : 1, depths[i],
                               .layouts = {mix >> 2 & 1, mix >> 3}});
    check_bytes((problem){50, 400, 1100, .layouts = {COL_MAJOR, PADDED}});
}

/* Any 16-bit sum of two such products would saturate, and the longest wrap int32. */
static void extreme_bytes_do_not_saturate(void **state)
{
    (void)state;
    static const struct {
        td_dtype dtype;
        int value;
    } ends[] = {{TD_UINT8, 255}, {TD_INT8, 127}, {TD_INT8, -128}};
    for (int i = 0; i < 18; i++) {
        int64_t k = i < 9 ? 64 : 140000;
        uint8_t a = (uint8_t)ends[i % 3].value, b = (uint8_t)ends[i / 3 % 3].value;
        td_gemm g = {.a = {(char *)&a, ends[i % 3].dtype, {2, {2, k}}, {0}},
                     .b = {(char *)&b, ends[i / 3 % 3].dtype, {2, {k, 2}}, {0}},
                     .c = td_view_dense(TD_INT32, &(td_shape){2, {2, 2}}, NULL)};
        FOR_EACH_ISA (crew[1]) {
            g.c.data = run(crew[1], g, false);
            assert_int_equal((uint32_t)whole_element(&g.c, 3),
                             (uint32_t)(k * ends[i % 3].value * ends[i / 3 % 3].value));
            guarded_free(g.c.data, result_bytes(&g));
        }
    }
}

static void a_linked_blas_takes_large_products(void **state)
{
    (void)state;
    td_view square = td_view_dense(TD_FLOAT32, &(td_shape){2, {128, 128}}, NULL);
    assert_int_equal(goes_to_blas(crew[0], &(td_gemm){.a = square, .b = square, .c = square}),
                     td_blas_present());
    for (layout a = 0; a < LAYOUT_COUNT; a++)
        for (layout b = 0; b < LAYOUT_COUNT && td_blas_present(); b++)
            check_as(TD_FLOAT32, TD_FLOAT32, (problem){97, 110, 101, .layouts = {a, b}});
}

static td_gemm broadcast_product(int64_t m, int64_t n, int64_t k, const float *a, const float *b)
{
    return (td_gemm){.a = {(char *)a, TD_FLOAT32, {2, {m, k}}, {0}},
                     .b = {(char *)b, TD_FLOAT32, {2, {k, n}}, {0}},
                     .c = td_view_dense(TD_FLOAT32, &(td_shape){2, {m, n}}, NULL)};
}

/* One running float32 sum of these terms is wrong by several percent. */
static void long_sums_stay_accurate(void **state)
{
    (void)state;
    const float tenth = 0.1F, one = 1;
    td_gemm g = broadcast_product(2, 2, 4000000, &tenth, &one);
    FOR_EACH_ISA (crew[1]) {
        g.c.data = run(crew[1], g, false);
        assert_true(fabs(element(&g.c, 3) / 400000 - 1) < 1e-5);
        guarded_free(g.c.data, result_bytes(&g));
    }
}

static void workspace_is_bounded(void **state)
{
    (void)state;
    static const int64_t sizes[] = {1, 10, 600, 100000, 1 << 27};
    for (int i = 0; i < 125; i++) {
        td_gemm g = broadcast_product(sizes[i % 5], sizes[i / 5 % 5], sizes[i / 25], NULL, NULL);
        FOR_EACH_ISA (crew[0])
            assert_in_range(td_gemm_workspace(crew[0], &g), 0, 20 << 20);
    }
}

static void cancelling_stops_an_endless_product(void **state)
{
    td_ctx *cx = *state;
    const float one = 1;
    td_gemm g = broadcast_product(2, 2, (int64_t)1 << 50, &one, &one);
    size_t workspace = td_gemm_workspace(cx, &g);
    g.workspace = guarded_new(workspace);
    g.c.data = guarded_new(result_bytes(&g));
    cx->deadline = td_now() + 5000000;
    assert_false(td_gemm_run(cx, &g));
    assert_error(cx, TD_DEADLINE_EXCEEDED, "");
    guarded_free(g.c.data, result_bytes(&g));
    guarded_free(g.workspace, workspace);
}

/* Adds to a window of a wider c. The elements are small integers, so the sums are exact. */
static void check_serial(td_isa isa, int64_t m, int64_t n, int64_t k, void *scratch)
{
    enum {
        SIDE = 300
    };
    static float a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            a[i][j] = (float)random_integer(&seed, -9, 9);
            b[i][j] = (float)random_integer(&seed, -9, 9);
            c[i][j] = 7;
        }
    }
    td_product p = {m,    n,    k,   {(char *)a, 1, SIDE}, {(char *)b, SIDE, 1}, (char *)c,
                    SIDE, true, NULL};
    td_gemm_serial(isa, TD_FLOAT32, &p, scratch);
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            float want = 7;
            for (int64_t l = 0; l < k && i < m && j < n; l++)
                want += a[l][i] * b[l][j];
            assert_true(c[i][j] == want);
        }
    }
}

static void serial_products_accumulate(void **state)
{
    td_ctx *cx = *state;
    static const int64_t sizes[][3] = {
        {50, 299, 256}, {9, 1, 40}, {1, 9, 40}, {4, 4, 0}, {0, 4, 4}};
    char *scratch = guarded_new(TD_GEMM_SCRATCH_BYTES);
    FOR_EACH_ISA (cx)
        for (size_t i = 0; i < TD_COUNT_OF(sizes); i++)
            check_serial(cx->isa, sizes[i][0], sizes[i][1], sizes[i][2], scratch);
    guarded_free(scratch, TD_GEMM_SCRATCH_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CREW_TEST(every_tile_and_tail),
        CREW_TEST(every_pair_of_layouts),
        CREW_TEST(random_batches_with_broadcasting),
        CREW_TEST(batches_of_tiny_products),
        CREW_TEST(several_blocks_and_pieces),
        CREW_TEST(b_packed_once_for_all_pieces),
        CREW_TEST(matrix_and_vector),
        CREW_TEST(long_k_is_split),
        CREW_TEST(bytes_of_every_sign_and_depth),
        CREW_TEST(extreme_bytes_do_not_saturate),
        CREW_TEST(long_sums_stay_accurate),
        CREW_TEST(workspace_is_bounded),
        CREW_TEST(a_linked_blas_takes_large_products),
        CONTEXT_TEST(cancelling_stops_an_endless_product),
        CONTEXT_TEST(serial_products_accumulate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
