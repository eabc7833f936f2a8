/* The row kernels beside plain loops, over tails, strides and both layouts. */
#include "core/kernel/rows.h"
#include "tests/unit/kernel/operands.h"

typedef long double wide;

/* One row of a [outer, length, inner] problem. */
typedef struct row {
    const td_rows *rows;
    int64_t index, length, inner;
} row;

static int64_t place(const row *r, int64_t i)
{
    return (r->index / r->inner * r->length + i) * r->inner + r->index % r->inner;
}

static wide in(const row *r, int input, int64_t i)
{
    return nth_value(&r->rows->in[input], place(r, i));
}

static wide log_total(const row *r)
{
    wide total = 0;
    for (int64_t i = 0; i < r->length; i++)
        total += expl(in(r, 0, i));
    return logl(total);
}

static void check_softmax(const row *r)
{
    wide shift = log_total(r);
    bool logs = r->rows->form.kind == TD_ROW_LOG_SOFTMAX;
    for (int64_t i = 0; i < r->length; i++) {
        wide log_y = in(r, 0, i) - shift;
        expect_near(r->rows->out, place(r, i), logs ? log_y : expl(log_y), logs);
    }
}

static void check_softmax_back(const row *r)
{
    bool logs = r->rows->form.kind == TD_ROW_LOG_SOFTMAX_BACK;
    wide total = 0;
    for (int64_t i = 0; i < r->length; i++)
        total += in(r, 1, i) * (logs ? 1 : in(r, 0, i));
    for (int64_t i = 0; i < r->length; i++) {
        wide y = in(r, 0, i), dy = in(r, 1, i);
        expect_near(r->rows->out, place(r, i), logs ? dy - expl(y) * total : y * (dy - total),
                    (double)r->length);
    }
}

static void check_label_loss(const row *r)
{
    int64_t label = (int64_t)nth_value(&r->rows->in[1], r->index);
    wide shift = log_total(r);
    if (r->rows->form.kind == TD_ROW_LABEL_LOSS) {
        expect_near(r->rows->out, r->index, shift - in(r, 0, label), 1);
        return;
    }
    wide dy = nth_value(&r->rows->in[2], r->index);
    for (int64_t i = 0; i < r->length; i++)
        expect_near(r->rows->out, place(r, i), dy * (expl(in(r, 0, i) - shift) - (i == label)), 1);
}

/* Adds this row's part of dweight, then of dbias, to `sums`. */
static void check_norm(const row *r, wide *sums)
{
    const td_rows *rows = r->rows;
    wide n = r->length, mean = 0, squares = 0, level = 0, tilt = 0;
    for (int64_t i = 0; i < r->length && rows->form.centred; i++)
        mean += in(r, 0, i);
    mean /= n;
    for (int64_t i = 0; i < r->length; i++)
        squares += (in(r, 0, i) - mean) * (in(r, 0, i) - mean);
    wide spread = sqrtl(squares / n + rows->form.eps);
    for (int64_t i = 0; i < r->length; i++) {
        wide unit = (in(r, 0, i) - mean) / spread, weight = nth_value(&rows->in[1], i);
        if (rows->form.kind == TD_ROW_NORM) {
            expect_near(rows->out, place(r, i), unit * weight + nth_value(&rows->in[2], i), 1);
            continue;
        }
        level += rows->form.centred ? in(r, 2, i) * weight / n : 0;
        tilt += in(r, 2, i) * weight * unit / n;
        sums[i] += in(r, 2, i) * unit;
        sums[r->length + i] += in(r, 2, i);
    }
    for (int64_t i = 0; i < r->length && rows->form.kind == TD_ROW_NORM_BACK; i++) {
        wide unit = (in(r, 0, i) - mean) / spread,
             weighted = in(r, 2, i) * nth_value(&rows->in[1], i);
        expect_near(rows->out, place(r, i), (weighted - level - unit * tilt) / spread, 1);
    }
}

static void check_rows(const td_rows *rows, int64_t inner)
{
    td_row_kind kind = rows->form.kind;
    row r = {rows, 0, rows->in->shape.dims[rows->form.axis], inner};
    int64_t count = td_shape_count(&rows->in->shape) / r.length;
    wide *sums = calloc(2 * r.length, sizeof(wide));
    for (; r.index < count; r.index++) {
        if (kind == TD_ROW_SOFTMAX || kind == TD_ROW_LOG_SOFTMAX)
            check_softmax(&r);
        else if (kind == TD_ROW_SOFTMAX_BACK || kind == TD_ROW_LOG_SOFTMAX_BACK)
            check_softmax_back(&r);
        else if (kind == TD_ROW_LABEL_LOSS || kind == TD_ROW_LABEL_LOSS_BACK)
            check_label_loss(&r);
        else
            check_norm(&r, sums);
    }
    for (int64_t i = 0; i < 2 * r.length && kind == TD_ROW_NORM_BACK; i++)
        expect_near(&rows->out[1 + i / r.length], i % r.length, sums[i], (double)count);
    free(sums);
}

/* Returns how many of the operands are inputs. A centred norm gets a mean that would cancel. */
static int add_operands(operands *o, td_dtype dtype, td_shape shape, const td_row_form *form)
{
    td_row_kind kind = form->kind;
    td_shape column = shape, line = {1, {shape.dims[form->axis]}};
    column.dims[form->axis] = 1;
    double mean = kind < TD_ROW_NORM || !form->centred ? -4 : 1000;
    double reach = kind == TD_ROW_SOFTMAX_BACK ? 0.5 : 4;
    mean = kind == TD_ROW_SOFTMAX_BACK ? reach : mean;
    add_input(o, dtype, shape, mean - reach, mean + reach);
    if (kind == TD_ROW_LABEL_LOSS || kind == TD_ROW_LABEL_LOSS_BACK)
        add_input(o, TD_INT64, column, 0, (double)line.dims[0] - 0.01);
    else if (kind != TD_ROW_SOFTMAX && kind != TD_ROW_LOG_SOFTMAX)
        add_input(o, dtype, kind < TD_ROW_NORM ? shape : line, -1, 1);
    if (kind >= TD_ROW_LABEL_LOSS_BACK)
        add_input(o, dtype,
                  kind < TD_ROW_NORM    ? column
                  : kind == TD_ROW_NORM ? line
                                        : shape,
                  -1, 1);
    int inputs = o->count;
    add_result(o, dtype, kind == TD_ROW_LABEL_LOSS ? column : shape);
    for (int i = 0; i < 2 && kind == TD_ROW_NORM_BACK; i++)
        add_result(o, dtype, line);
    return inputs;
}

static void try_shape(td_ctx *cx, uint64_t *seed, td_row_kind kind, td_dtype dtype, td_shape shape,
                      int axis)
{
    operands o = {.seed = seed};
    td_rows rows = {.form = {kind, axis, 0.25, random_integer(seed, 0, 1)}, .in = o.views};
    assert_true(td_rows_fit(dtype, &shape, axis));
    rows.inputs = add_operands(&o, dtype, shape, &rows.form);
    rows.out = o.views + rows.inputs;
    rows.workspace = malloc(td_rows_workspace(&rows) + 1);
    assert_true(td_rows_run(cx, &rows));
    check_rows(&rows, axis == shape.rank - 1 ? 1 : shape.dims[axis + 1]);
    free(rows.workspace);
    operands_free(&o);
}

static void try_kind(td_ctx *cx, uint64_t *seed, td_row_kind kind, td_dtype dtype)
{
    static const int64_t lengths[] = {1, 2, 3, 7, 8, 10, 16, 17, 47, 48, 49, 64, 255, 601};
    for (size_t i = 0; i < TD_COUNT_OF(lengths); i++) {
        int64_t n = lengths[i], some = random_integer(seed, 1, 2 + 300 / n);
        try_shape(cx, seed, kind, dtype, (td_shape){1, {n}}, 0);
        try_shape(cx, seed, kind, dtype, (td_shape){3, {random_integer(seed, 1, 3), some, n}}, 2);
        if (kind < TD_ROW_NORM)
            try_shape(cx, seed, kind, dtype, (td_shape){3, {2, n, some}}, 1);
    }
    try_shape(cx, seed, kind, dtype, (td_shape){2, {1801, 10}}, 1);
}

static void every_kind_matches_a_plain_loop(void **state)
{
    td_ctx *cx = *state;
    uint64_t seed = 1;
    FOR_EACH_ISA (cx)
        for (td_row_kind kind = 0; kind < TD_ROW_KIND_COUNT; kind++)
            for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++)
                try_kind(cx, &seed, kind, dtype);
}

static int64_t longest_that_fits(td_dtype dtype, int64_t inner)
{
    int64_t n = 1;
    while (td_rows_fit(dtype, &(td_shape){2, {n + 1, inner}}, 0))
        n++;
    return n;
}

static void the_longest_rows_fit_the_scratch_and_sum_accurately(void **state)
{
    uint64_t seed = 2;
    for (td_row_kind kind = 0; kind < TD_ROW_KIND_COUNT; kind++) {
        for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++) {
            try_shape(*state, &seed, kind, dtype, (td_shape){2, {2, longest_that_fits(dtype, 1)}},
                      1);
            if (kind < TD_ROW_NORM)
                try_shape(*state, &seed, kind, dtype,
                          (td_shape){2, {longest_that_fits(dtype, 17), 17}}, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_kind_matches_a_plain_loop),
        CONTEXT_TEST(the_longest_rows_fit_the_scratch_and_sum_accurately),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
