/* Tiled attention beside a plain loop, over ragged tiles, strides, masks and biases. */
#include "core/kernel/attention.h"
#include "tests/unit/kernel/operands.h"

typedef long double wide;

typedef struct problem {
    int64_t batch, queries, keys, width, value_width;
} problem;

/* Dense copies of the inputs, and the results wanted. */
typedef struct reference {
    problem p;
    td_attention_form form;
    wide *x[TD_ATTENTION_OPERANDS];
} reference;

static wide dot(const wide *a, const wide *b, int64_t count)
{
    wide sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(wide *to, const wide *from, wide factor, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

/* `query` counts through the whole batch. */
static void attend(const reference *r, int64_t query, wide *weights)
{
    wide *const *x = r->x, total = 0;
    int64_t keys = r->p.keys, d = r->p.width, e = r->p.value_width;
    int64_t first = query / r->p.queries * keys;
    for (int64_t j = 0; j < keys; j++) {
        bool seen =
            x[TD_ATTENTION_MASK][query * keys + j] && !(r->form.causal && j > query % r->p.queries);
        wide score = dot(x[TD_ATTENTION_Q] + query * d, x[TD_ATTENTION_K] + (first + j) * d, d) *
                     r->form.scale;
        total += weights[j] = seen ? expl(score + x[TD_ATTENTION_BIAS][query * keys + j]) : 0;
    }
    for (int64_t j = 0; j < keys && total; j++)
        add_scaled(x[TD_ATTENTION_Y] + query * e, x[TD_ATTENTION_V] + (first + j) * e,
                   weights[j] /= total, e);
    const wide *dy = x[TD_ATTENTION_DY] + query * e;
    wide average = dot(dy, x[TD_ATTENTION_Y] + query * e, e);
    for (int64_t j = 0, key = first; j < keys; j++, key++) {
        wide slope =
            weights[j] * (dot(dy, x[TD_ATTENTION_V] + key * e, e) - average) * r->form.scale;
        add_scaled(x[TD_ATTENTION_DV] + key * e, dy, weights[j], e);
        add_scaled(x[TD_ATTENTION_DQ] + query * d, x[TD_ATTENTION_K] + key * d, slope, d);
        add_scaled(x[TD_ATTENTION_DK] + key * d, x[TD_ATTENTION_Q] + query * d, slope, d);
    }
}

static void check(problem p, td_attention_form form, const td_view *views)
{
    reference r = {p, form, {0}};
    for (int i = 0; i < TD_ATTENTION_OPERANDS; i++) {
        r.x[i] = calloc(td_shape_count(&views[i].shape), sizeof(wide));
        for (int64_t at = 0;
             (i < TD_ATTENTION_Y || i == TD_ATTENTION_DY) && at < td_shape_count(&views[i].shape);
             at++)
            r.x[i][at] = nth_value(&views[i], at);
    }
    wide *weights = calloc(p.keys, sizeof(wide));
    for (int64_t query = 0; query < p.batch * p.queries; query++)
        attend(&r, query, weights);
    for (int i = 0; i < TD_ATTENTION_OPERANDS; i++) {
        int64_t terms = p.width + (i == TD_ATTENTION_Y ? 0 : p.value_width + p.queries);
        for (int64_t at = 0;
             (i == TD_ATTENTION_Y || i > TD_ATTENTION_DY) && at < td_shape_count(&views[i].shape);
             at++)
            expect_near(&views[i], at, r.x[i][at], 1 + (double)terms / 16);
        free(r.x[i]);
    }
    free(weights);
}

static void make_uniform(td_view *view, double value)
{
    for (int axis = 0; axis < view->shape.rank; axis++)
        view->strides[axis] = 0;
    set_nth_value(view, 0, value);
}

/* No mask; a random one that hides the second query whole; or a band, which leaves whole tiles
 * hidden and whole tiles seen. */
static void draw_mask(uint64_t *seed, td_view *mask, problem p, int style)
{
    if (style == 0)
        make_uniform(mask, true);
    for (int64_t at = 0; style && at < td_shape_count(&mask->shape); at++) {
        int64_t query = at / p.keys % p.queries, key = at % p.keys;
        set_nth_value(mask, at,
                      style == 1 ? query != 1 && random_integer(seed, 0, 1)
                                 : llabs(query - key) < 140);
    }
}

static void try_problem(td_ctx *cx, uint64_t *seed, td_dtype dtype, problem p, int style)
{
    td_shape q = {3, {p.batch, p.queries, p.width}}, k = {3, {p.batch, p.keys, p.width}};
    td_shape v = {3, {p.batch, p.keys, p.value_width}}, scores = {3, {p.batch, p.queries, p.keys}};
    td_shape y = {3, {p.batch, p.queries, p.value_width}}, column = {3, {p.batch, p.queries, 1}};
    td_attention_form form = {2 / sqrt((double)p.width), style % 2};
    operands o = {.seed = seed};
    add_input(&o, dtype, q, -1, 1);
    add_input(&o, dtype, k, -1, 1);
    add_input(&o, dtype, v, -1, 1);
    draw_mask(seed, add_input(&o, TD_BOOL, scores, 0, 1), p, style / 2);
    add_input(&o, dtype, scores, -3, 3);
    if (random_integer(seed, 0, 1))
        make_uniform(&o.views[TD_ATTENTION_BIAS], 0);
    add_result(&o, dtype, y);
    add_result(&o, dtype, column);
    add_result(&o, dtype, column);
    add_input(&o, dtype, y, -1, 1);
    add_result(&o, dtype, q);
    add_result(&o, dtype, k);
    add_result(&o, dtype, v);
    assert_true(td_attention_forward(cx, &form, o.views));
    assert_true(td_attention_backward(cx, &form, o.views));
    check(p, form, o.views);
    operands_free(&o);
}

static void values_and_gradients_match_a_plain_loop(void **state)
{
    static const problem problems[] = {
        {1, 1, 1, 1, 1},    {3, 5, 1, 3, 2},
        {2, 1, 9, 4, 1},    {2, 17, 15, 5, 19},
        {1, 32, 64, 16, 8}, {1, 33, 65, 9, 33},
        {2, 66, 31, 2, 3},  {1, 7, 530, 3, 2},
        {1, 530, 7, 2, 3},  {1, 9, 6, TD_ATTENTION_MOST_WIDTH, TD_ATTENTION_MOST_WIDTH},
    };
    td_ctx *cx = *state;
    uint64_t seed = 1;
    FOR_EACH_ISA (cx)
        for (size_t i = 0; i < TD_COUNT_OF(problems); i++)
            for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++)
                for (int style = 0; style < 6; style++)
                    try_problem(cx, &seed, dtype, problems[i], style);
}

static void every_group_of_queries_meets_every_group_of_keys_once(void **state)
{
    uint64_t seed = 2;
    try_problem(*state, &seed, TD_FLOAT32, (problem){1, 260, 520, 2, 2}, 0);
    try_problem(*state, &seed, TD_FLOAT64, (problem){1, 520, 260, 2, 2}, 1);
    try_problem(*state, &seed, TD_FLOAT32, (problem){2, 321, 321, 2, 2}, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(values_and_gradients_match_a_plain_loop),
        CONTEXT_TEST(every_group_of_queries_meets_every_group_of_keys_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
