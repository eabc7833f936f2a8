/* Cuts td_requantize into patches, over whose rows the columns' terms stay in L1. */
#include "core/kernel/requantize.h"

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/variant.h"
#include "core/tensor/dtype.h"

TD_PICK_BY_ISA(td_requantize_kernel, td_requantize)

enum {
    ROWS_AHEAD = 2,
    PATCH_ROWS = 64,
    PATCH_COLS = 16 * TD_REQUANTIZE_COLS
};

typedef struct job {
    const td_requantize_kernel *kernel;
    const td_view *out, *in;
    int64_t rows, cols;
} job;

static td_view matrix_at(const td_view *x, int64_t item)
{
    return td_view_subtensor(x, (int[]){x->shape.rank - 2, x->shape.rank - 1}, 2, item);
}

static void read_terms(td_requantize_terms *t, const td_view *in, int64_t row, int64_t col,
                       int64_t count, bool first)
{
    for (int i = TD_REQUANTIZE_ROW_SUM; i < TD_REQUANTIZE_INPUTS; i++) {
        const int64_t *strides = in[i].strides;
        if (!first && !strides[0])
            continue;
        const double *from = (const double *)in[i].data + row * strides[0] + col * strides[1];
        for (int64_t j = 0; j < (i < TD_REQUANTIZE_COLUMN_SUM ? 1 : count); j++)
            t->of[i][j] = from[j * strides[1]];
    }
}

/* Where they lie if that is contiguous, and otherwise in `spare`. */
static const int32_t *read_sums(const td_view *sums, int64_t row, int64_t col, int64_t count,
                                int32_t *spare)
{
    const int32_t *from =
        (const int32_t *)sums->data + row * sums->strides[0] + col * sums->strides[1];
    /* A patch's rows are too short and too far apart for the CPU to fetch ahead. */
    for (int64_t j = 0; j < count; j += TD_ALIGN / sizeof *from)
        td_prefetch(from, (ROWS_AHEAD * sums->strides[0] + j) * (int64_t)sizeof *from, TD_TO_L1);
    if (sums->strides[1] == 1)
        return from;
    for (int64_t j = 0; j < count; j++)
        spare[j] = from[j * sums->strides[1]];
    return spare;
}

static void run_patch(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    int64_t across = td_ceil_div(j->cols, PATCH_COLS), down = td_ceil_div(j->rows, PATCH_ROWS);
    int64_t left = piece % across * PATCH_COLS, top = piece / across % down * PATCH_ROWS;
    td_view in[TD_REQUANTIZE_INPUTS], out = matrix_at(j->out, piece / across / down);
    for (int i = 0; i < TD_REQUANTIZE_INPUTS; i++)
        in[i] = matrix_at(&j->in[i], piece / across / down);
    td_requantize_terms *terms = scratch;
    terms->least = (double)td_dtype_min(out.dtype);
    terms->most = (double)td_dtype_max(out.dtype);
    for (int64_t col = left; col < td_min(left + PATCH_COLS, j->cols); col += TD_REQUANTIZE_COLS) {
        int64_t count = td_min(TD_REQUANTIZE_COLS, j->cols - col);
        for (int64_t row = top; row < td_min(top + PATCH_ROWS, j->rows); row++) {
            read_terms(terms, in, row, col, count, row == top);
            j->kernel->row((uint8_t *)out.data + row * j->cols + col,
                           read_sums(in, row, col, count, (int32_t *)(terms + 1)), terms, count);
        }
    }
}

bool td_requantize(td_ctx *cx, const td_view *out, const td_view in[TD_REQUANTIZE_INPUTS])
{
    const int64_t *last = &out->shape.dims[out->shape.rank - 1];
    job j = {td_requantize_for(cx->isa), out, in, last[-1], last[0]};
    int64_t patches = td_ceil_div(j.rows, PATCH_ROWS) * td_ceil_div(j.cols, PATCH_COLS);
    return td_parallel(cx, td_shape_count(&out->shape) / (j.rows * j.cols) * patches, run_patch,
                       &j);
}
