/* The five kinds of pooling against one plain loop. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/kernel/pooling.h"
#include "tests/unit/support/crew.h"

enum {
    KINDS = TD_POOL_SPREAD + 1
};

typedef struct geometry {
    td_shape image;
    td_slide slides[2];
} geometry;

/* MAX reads `rough`, which has ties, infinities and NaNs. The linear kinds read the other two. */
typedef struct problem {
    const td_slide *slides;
    strided rough, image, windows, places;
    double *wanted[KINDS];
} problem;

static void visit_window(const problem *p, int64_t window)
{
    const td_slide *down = &p->slides[0], *across = &p->slides[1];
    const int64_t *dims = p->windows.view.shape.dims, *size = p->image.view.shape.dims + 2;
    int64_t top = window / dims[3] % dims[2] * down->stride - down->padding;
    int64_t left = window % dims[3] * across->stride - across->padding;
    int64_t plane = window / dims[3] / dims[2] * size[0] * size[1], best = -1;
    double area = (double)(down->taps * across->taps), given = nth_value(&p->windows.view, window);
    for (int64_t row = td_max(top, 0); row < td_min(top + down->taps, size[0]); row++) {
        for (int64_t col = td_max(left, 0); col < td_min(left + across->taps, size[1]); col++) {
            int64_t at = plane + row * size[1] + col;
            double x = nth_value(&p->rough.view, at);
            if (best < 0 || isnan(x) || x > nth_value(&p->rough.view, best))
                best = at;
            p->wanted[TD_POOL_MEAN][window] += nth_value(&p->image.view, at) / area;
            p->wanted[TD_POOL_SPREAD][at] += given / area;
        }
    }
    set_nth_value(&p->places.view, window, (double)(best - plane));
    p->wanted[TD_POOL_MAX][window] = nth_value(&p->rough.view, best);
    p->wanted[TD_POOL_PICK][window] = nth_value(&p->image.view, best);
    p->wanted[TD_POOL_UNPICK][best] += given;
}

static double rough_value(uint64_t *seed, int64_t range)
{
    int64_t draw = random_integer(seed, 0, 8 * range);
    return draw == 0 ? NAN : draw < 2 * range ? -INFINITY : (double)-(draw % range);
}

static problem problem_new(const geometry *g, td_dtype dtype, uint64_t *seed)
{
    td_shape shape = g->image;
    for (int i = 0; i < 2; i++) {
        const td_slide *s = &g->slides[i];
        shape.dims[i + 2] = (shape.dims[i + 2] + 2 * s->padding - s->taps) / s->stride + 1;
    }
    problem p = {.slides = g->slides};
    p.rough = random_strided(seed, dtype, &g->image, WRITABLE, 0, 0);
    p.image = random_strided(seed, dtype, &g->image, WRITABLE, 0, 0);
    p.windows = random_strided(seed, dtype, &shape, WRITABLE, 0, 0);
    p.places =
        random_strided(seed, dtype == TD_FLOAT32 ? TD_INT32 : TD_INT64, &shape, WRITABLE, 0, 0);
    int64_t elements = td_shape_count(&g->image), windows = td_shape_count(&shape);
    for (int kind = 0; kind < KINDS; kind++)
        p.wanted[kind] = calloc((size_t)td_max(elements, windows), sizeof(double));
    for (int64_t i = 0; i < elements; i++) {
        set_nth_value(&p.rough.view, i,
                      rough_value(seed, g->slides[0].taps * g->slides[1].taps + 1));
        set_nth_value(&p.image.view, i, random_real(seed, -1, 1));
    }
    for (int64_t i = 0; i < windows; i++) {
        /* Eighths, so that their sums are exact. */
        set_nth_value(&p.windows.view, i, (double)random_integer(seed, -8, 8) / 8);
        visit_window(&p, i);
    }
    return p;
}

/* The result, with the maxima's places checked. */
static strided run(td_ctx *cx, const problem *p, td_pooling_kind kind)
{
    td_pooling pooling = {kind,
                          {p->slides[0], p->slides[1]},
                          kind == TD_POOL_MAX ? p->rough.view : p->image.view,
                          p->windows.view,
                          p->places.view};
    td_view *view = td_pools_backwards(kind) ? &pooling.image : &pooling.windows;
    strided result = blank_result(view->dtype, &view->shape);
    strided places = blank_result(p->places.view.dtype, &p->places.view.shape);
    *view = result.view;
    if (kind == TD_POOL_MAX)
        pooling.places = places.view;
    assert_true(td_pooling_run(cx, &pooling));
    for (int64_t i = 0; kind == TD_POOL_MAX && i < td_shape_count(&view->shape); i++)
        assert_int_equal(nth_value(&places.view, i), nth_value(&p->places.view, i));
    free(places.block);
    return result;
}

static void check_kind(const problem *p, td_pooling_kind kind)
{
    strided result = run(crew[0], p, kind);
    double epsilon = result.view.dtype == TD_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    double tolerance = kind == TD_POOL_MEAN || kind == TD_POOL_SPREAD ? 4 * epsilon : 0;
    for (int64_t i = 0; i < td_shape_count(&result.view.shape); i++) {
        double got = nth_value(&result.view, i), wanted = p->wanted[kind][i];
        if (isnan(wanted) ? !isnan(got) : got != wanted && !(fabs(got - wanted) <= tolerance))
            fail_msg("element %" PRId64 " of kind %d, %s, is %.9g and not %.9g", i, kind,
                     td_shape_show(&result.view.shape).text, got, wanted);
    }
    for (int i = 1; i < CREW_SIZE; i++) {
        crew[i]->isa = crew[0]->isa;
        expect_same_result(run(crew[i], p, kind), &result);
    }
    free(result.block);
}

static void check_geometry(const geometry *g, uint64_t *seed)
{
    for (int wide = 0; wide < 2; wide++) {
        problem p = problem_new(g, wide ? TD_FLOAT64 : TD_FLOAT32, seed);
        for (int kind = 0; kind < KINDS; kind++) {
            FOR_EACH_ISA (crew[0])
                check_kind(&p, (td_pooling_kind)kind);
            free(p.wanted[kind]);
        }
        free(p.rough.block);
        free(p.image.block);
        free(p.windows.block);
        free(p.places.block);
    }
}

static void random_geometries(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 150; trial++) {
        geometry g = {.image = {4, {1 + trial % 3, random_integer(&seed, 1, 9)}}};
        for (int i = 0; i < 2; i++) {
            td_slide *s = &g.slides[i];
            *s = (td_slide){.taps = random_integer(&seed, 1, 4), .dilation = 1};
            s->stride = random_integer(&seed, 1, 4);
            s->padding = random_integer(&seed, 0, s->taps / 2);
            g.image.dims[i + 2] = td_max(s->taps - 2 * s->padding, 1);
            g.image.dims[i + 2] += random_integer(&seed, 0, 18);
        }
        check_geometry(&g, &seed);
    }
}

static void geometries_that_span_several_boxes(void **state)
{
    (void)state;
    const td_slide none = {1, 1, 1, 0}, halving = {2, 2, 1, 0}, overlapping = {3, 2, 1, 1};
    const geometry cases[] = {
        {{4, {2, 5, 61, 50}}, {overlapping, halving}},            /* rows */
        {{4, {1, 2, 6, 2500}}, {halving, overlapping}},           /* cols */
        {{4, {1, 3, 70, 75}}, {{60, 7, 1, 4}, {66, 9, 1, 30}}},   /* a window's rows */
        {{4, {1, 3, 3, 2400}}, {halving, {2200, 150, 1, 100}}},   /* a window's cols */
        {{4, {1, 1, 70, 70}}, {{15, 1, 1, 7}, {15, 1, 1, 7}}},    /* an element's windows */
        {{4, {2, 3, 5000, 1}}, {{5, 3, 1, 2}, none}},             /* a signal */
        {{4, {1, 2, 200, 40}}, {{2, 90, 1, 0}, {2, 1000, 1, 1}}}, /* boxes that no window covers */
        {{4, {300, 3, 3, 3}}, {{3, 3, 1, 0}, {3, 3, 1, 0}}},      /* planes */
    };
    uint64_t seed = 2;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        check_geometry(&cases[i], &seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CREW_TEST(random_geometries),
        CREW_TEST(geometries_that_span_several_boxes),
    };
    return cmocka_run_group_tests_name("pooling", tests, NULL, NULL);
}
