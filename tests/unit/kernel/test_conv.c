/* Convolution and its two gradients against one plain loop. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/kernel/conv.h"
#include "tests/unit/support/crew.h"

typedef struct geometry {
    int64_t images, groups, channels, filters; /* the last two in a group */
    int64_t size[2];
    td_slide slides[2];
} geometry;

/* By role, in row-major order: the operands, and each as the loop computes it from the others. */
typedef struct problem {
    geometry g;
    td_shape shapes[3];
    double *given[3], *wanted[3], *magnitude[3];
} problem;

static int64_t windows_along(const geometry *g, int axis)
{
    const td_slide *s = &g->slides[axis];
    return (g->size[axis] + 2 * s->padding - s->dilation * (s->taps - 1) - 1) / s->stride + 1;
}

static void add_term(problem *p, const int64_t at[3])
{
    for (int role = 0; role < 3; role++) {
        int one = (role + 1) % 3, other = (role + 2) % 3;
        double term = p->given[one][at[one]] * p->given[other][at[other]];
        p->wanted[role][at[role]] += term;
        p->magnitude[role][at[role]] += fabs(term);
    }
}

/* Adds the terms in which that element of the output takes part. */
static void add_window(problem *p, int64_t output)
{
    const geometry *g = &p->g;
    const td_slide *down = &g->slides[0], *across = &g->slides[1];
    const int64_t *dims = p->shapes[TD_CONV_OUTPUT].dims;
    int64_t top = output / dims[3] % dims[2] * down->stride - down->padding;
    int64_t left = output % dims[3] * across->stride - across->padding;
    int64_t plane = output / dims[3] / dims[2], first = plane / g->filters * g->channels;
    int64_t weight = plane % dims[1] * g->channels * down->taps * across->taps;
    for (int64_t channel = first; channel < first + g->channels; channel++) {
        for (int64_t i = 0; i < down->taps; i++) {
            for (int64_t j = 0; j < across->taps; j++, weight++) {
                int64_t row = top + i * down->dilation, col = left + j * across->dilation;
                if (row >= 0 && row < g->size[0] && col >= 0 && col < g->size[1])
                    add_term(p, (int64_t[]){(channel * g->size[0] + row) * g->size[1] + col, weight,
                                            output});
            }
        }
    }
}

static problem problem_new(const geometry *g, uint64_t *seed)
{
    int64_t filters = g->groups * g->filters;
    problem p = {.g = *g,
                 .shapes = {{4, {g->images, g->groups * g->channels, g->size[0], g->size[1]}},
                            {4, {filters, g->channels, g->slides[0].taps, g->slides[1].taps}},
                            {4, {g->images, filters, windows_along(g, 0), windows_along(g, 1)}}}};
    for (int role = 0; role < 3; role++) {
        int64_t count = td_shape_count(&p.shapes[role]);
        p.given[role] = calloc(3 * (size_t)count, sizeof(double));
        p.wanted[role] = p.given[role] + count;
        p.magnitude[role] = p.wanted[role] + count;
        for (int64_t i = 0; i < count; i++)
            p.given[role][i] = (float)random_real(seed, -1, 1);
    }
    for (int64_t i = 0; i < td_shape_count(&p.shapes[TD_CONV_OUTPUT]); i++)
        add_window(&p, i);
    return p;
}

static strided run(td_ctx *cx, td_conv conv)
{
    td_view *view = &conv.views[conv.result];
    strided result = blank_result(view->dtype, &view->shape);
    *view = result.view;
    size_t bytes = td_size_align(td_conv_workspace(cx, &conv) + 1, TD_ALIGN);
    conv.workspace = memset(aligned_alloc(TD_ALIGN, bytes), 0xff, bytes);
    assert_true(td_conv_run(cx, &conv));
    free(conv.workspace);
    return result;
}

static void check_result(const problem *p, int role, const strided *result, const strided *bias)
{
    const int64_t *dims = p->shapes[role].dims;
    double epsilon = result->view.dtype == TD_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    for (int64_t i = 0; i < td_shape_count(&p->shapes[role]); i++) {
        double offset = bias ? nth_value(&bias->view, i / dims[3] / dims[2] % dims[1]) : 0;
        double got = nth_value(&result->view, i), wanted = p->wanted[role][i] + offset;
        if (!(fabs(got - wanted) <= 8 * epsilon * (p->magnitude[role][i] + fabs(offset))))
            fail_msg("element %" PRId64 " of role %d, %s, is %.9g and not %.9g", i, role,
                     td_shape_show(&p->shapes[role]).text, got, wanted);
    }
}

static void check_conv(const problem *p, const td_conv *conv, const strided *bias)
{
    FOR_EACH_ISA (crew[0]) {
        strided result = run(crew[0], *conv);
        check_result(p, conv->result, &result, bias);
        for (int i = 1; i < CREW_SIZE; i++) {
            crew[i]->isa = crew[0]->isa;
            expect_same_result(run(crew[i], *conv), &result);
        }
        free(result.block);
    }
}

static void check_dtype(const problem *p, td_dtype dtype, uint64_t *seed)
{
    td_conv conv = {.slides = {p->g.slides[0], p->g.slides[1]}, .groups = p->g.groups};
    strided operands[3];
    for (int role = 0; role < 3; role++) {
        operands[role] = random_strided(seed, dtype, &p->shapes[role], WRITABLE, 0, 0);
        conv.views[role] = operands[role].view;
        for (int64_t i = 0; i < td_shape_count(&p->shapes[role]); i++)
            set_nth_value(&operands[role].view, i, p->given[role][i]);
    }
    strided bias =
        random_strided(seed, dtype, &(td_shape){1, {p->g.groups * p->g.filters}}, WRITABLE, 0, 0);
    for (int64_t i = 0; i < bias.view.shape.dims[0]; i++)
        set_nth_value(&bias.view, i, random_real(seed, -1, 1));
    for (int role = 0; role < 3; role++) {
        conv.result = (td_conv_role)role;
        conv.bias = role == TD_CONV_OUTPUT && random_integer(seed, 0, 1) ? &bias.view : NULL;
        check_conv(p, &conv, conv.bias ? &bias : NULL);
    }
    for (int role = 0; role < 3; role++)
        free(operands[role].block);
    free(bias.block);
}

static void check_geometry(const geometry *g, uint64_t *seed)
{
    problem p = problem_new(g, seed);
    check_dtype(&p, TD_FLOAT32, seed);
    check_dtype(&p, TD_FLOAT64, seed);
    for (int role = 0; role < 3; role++)
        free(p.given[role]);
}

/* From 1 to `most`, and 1 at least half the time. */
static int64_t often_one(uint64_t *seed, int64_t most)
{
    return random_integer(seed, 0, 1) ? 1 : random_integer(seed, 1, most);
}

static void random_geometries(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        geometry g = {.images = random_integer(&seed, 1, 4)};
        g.groups = often_one(&seed, 4);
        g.channels = often_one(&seed, 14);
        g.filters = random_integer(&seed, 1, g.groups > 1 ? 5 : 20);
        for (int i = 0; i < 2; i++) {
            td_slide *s = &g.slides[i];
            s->taps = random_integer(&seed, 1, 4);
            s->stride = often_one(&seed, 4);
            s->dilation = often_one(&seed, 4);
            s->padding = random_integer(&seed, 0, 3);
            int64_t least = s->dilation * (s->taps - 1) + 1 - 2 * s->padding;
            g.size[i] = td_max(least + random_integer(&seed, 0, 18), 1);
        }
        check_geometry(&g, &seed);
    }
}

static void geometries_that_span_several_blocks(void **state)
{
    (void)state;
    const td_slide none = {1, 1, 1, 0}, same = {3, 1, 1, 1}, halving = {3, 2, 1, 1};
    const geometry cases[] = {
        {2, 1, 75, 7, {9, 8}, {same, halving}},                             /* channels */
        {2, 1, 3, 270, {5, 6}, {same, same}},                               /* filters */
        {3, 1, 330, 130, {3, 5}, {none, none}},                             /* both */
        {1, 1, 2, 9, {70, 45}, {same, same}},                               /* rows */
        {1, 1, 2, 5, {9, 1300}, {halving, same}},                           /* cols */
        {700, 1, 2, 5, {2, 3}, {same, same}},                               /* images */
        {2, 150, 1, 1, {12, 12}, {same, same}},                             /* groups */
        {2, 1, 2, 5, {24, 25}, {{21, 2, 1, 2}, {20, 1, 1, 0}}},             /* rows of taps */
        {1, 2, 2, 5, {3, 400}, {{2, 1, 1, 0}, {333, 3, 1, 5}}},             /* cols of taps */
        {2, 1, 2, 5, {3000, 1}, {{700, 5, 2, 100}, none}},                  /* a signal */
        {2, 1, 2, 5, {300, 4}, {{3, 1, 140, 0}, same}},                     /* no rows to share */
        {2, 1, 2, 5, {5, 4}, {{2, INT32_MAX, INT32_MAX, INT32_MAX}, same}}, /* the limits */
        {80, 1, 1, 40, {30, 30}, {same, same}},                             /* parts of the sums */
    };
    uint64_t seed = 2;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        check_geometry(&cases[i], &seed);
}

static void geometries_for_winograd(void **state)
{
    (void)state;
    const td_slide valid = {3, 1, 1, 0}, same = {3, 1, 1, 1}, wide = {3, 1, 1, 3};
    const geometry cases[] = {
        {1, 1, 70, 33, {7, 7}, {same, same}},    /* channels, and spare lanes */
        {2, 1, 32, 90, {9, 12}, {valid, same}},  /* filters */
        {1, 1, 32, 32, {4, 131}, {valid, wide}}, /* cols */
        {9, 1, 32, 32, {9, 13}, {same, same}},   /* spans of the weight's gradient */
        {37, 1, 33, 32, {2, 3}, {same, same}},   /* images */
    };
    uint64_t seed = 3;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        check_geometry(&cases[i], &seed);
}

static void winograd_keeps_infinities(void **state)
{
    (void)state;
    static const float one = 1, infinity = INFINITY;
    const td_shape image = {4, {1, 32, 8, 8}};
    for (int role = 0; role < 3; role++) {
        td_conv conv = {.result = (td_conv_role)role,
                        .views = {{(char *)&infinity, TD_FLOAT32, image, {0}},
                                  {(char *)&one, TD_FLOAT32, {4, {32, 32, 3, 3}}, {0}},
                                  {(char *)&infinity, TD_FLOAT32, {4, {1, 32, 6, 8}}, {0}}},
                        .slides = {{3, 1, 1, 0}, {3, 1, 1, 1}},
                        .groups = 1};
        strided result = run(crew[0], conv);
        assert_true(nth_value(&result.view, 1) == INFINITY);
        free(result.block);
    }
}

/* Too large for the loop. With ones throughout, the gradient counts the pixels. */
static void weight_gradient_of_many_rounds(void **state)
{
    (void)state;
    static const float one = 1;
    td_conv conv = {.result = TD_CONV_WEIGHT,
                    .views = {{(char *)&one, TD_FLOAT32, {4, {501, 1, 200, 180}}, {0}},
                              {NULL, TD_FLOAT32, {4, {1, 1, 3, 2}}, {0}},
                              {(char *)&one, TD_FLOAT32, {4, {501, 1, 198, 179}}, {0}}},
                    .slides = {{3, 1, 1, 0}, {2, 1, 1, 0}},
                    .groups = 1};
    strided result = run(crew[0], conv);
    for (int64_t i = 0; i < 6; i++)
        assert_true(fabs(nth_value(&result.view, i) - 501 * 198 * 179) <= 8);
    free(result.block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CREW_TEST(random_geometries),
        CREW_TEST(geometries_that_span_several_blocks),
        CREW_TEST(geometries_for_winograd),
        CREW_TEST(winograd_keeps_infinities),
        CREW_TEST(weight_gradient_of_many_rounds),
    };
    return cmocka_run_group_tests_name("conv", tests, NULL, NULL);
}
