/* Runs a fused loop from a product's hook. */
#include "core/kernel/epilogue.h"

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/packed.h"

_Static_assert(TD_GEMM_SCRATCH_BYTES + TD_LOOP_SCRATCH_BYTES <= TD_SCRATCH_BYTES,
               "the loop's registers lie beside the product's blocks");

enum {
    LEAST_ELEMENTS = 1 << 15, /* a smaller product stays in L2, and a loop of its own is faster */
    LEAST_BAND = 12,          /* whole strips of any tile */
    BAND_ELEMENTS = 2048,     /* that pay for starting the loop */
    BLOCK_COLS = 256,         /* about as many as the product passes at once */
    FEWEST_BANDS = 16         /* to share out evenly, where pieces must take whole ones */
};

typedef struct epilogue {
    td_gemm_hook hook;
    td_isa isa;
    const td_loop *loop;
    const td_view *matrices, *c;
    int64_t rows, cols; /* of each product in the batch */
} epilogue;

static int64_t choose_band(const td_loop *loop, int64_t rows, int64_t cols)
{
    int64_t band = LEAST_BAND;
    while (band * td_min(cols, BLOCK_COLS) < BAND_ELEMENTS &&
           (!loop->folds || 2 * band * FEWEST_BANDS <= rows))
        band *= 2;
    return band;
}

bool td_epilogue_fits(const td_ctx *cx, const td_gemm *gemm, const td_loop *loop,
                      const td_view *views, td_view *matrices)
{
    int64_t count = td_shape_count(&gemm->c.shape);
    int64_t rows = count < LEAST_ELEMENTS ? 0 : td_gemm_hooked_rows(cx, gemm);
    if (!rows)
        return false;
    int64_t cols = gemm->c.shape.dims[gemm->c.shape.rank - 1];
    int64_t bands = count / cols / rows * td_ceil_div(rows, choose_band(loop, rows, cols));
    for (int i = 0; i < loop->inputs + loop->outputs + loop->folds; i++) {
        td_view *matrix = &matrices[i];
        *matrix = views[i];
        td_view_broadcast(matrix, &views->shape);
        if (!td_view_reshape(matrix, &(td_shape){2, {count / cols, cols}}) ||
            matrix->strides[1] < 0 || matrix->strides[1] > 1)
            return false;
        if (i < loop->inputs + loop->outputs)
            continue;
        if (matrix->strides[0]) /* it keeps rows apart */
            return false;
        *matrix = td_view_dense(matrix->dtype, &(td_shape){2, {bands, cols}}, NULL);
    }
    return true;
}

static void run_band(const td_gemm_hook *hook, const char *c, int64_t rows, int64_t cols,
                     void *scratch)
{
    const epilogue *e = (const epilogue *)hook;
    int64_t start = (c - (const char *)e->c->data) / (int64_t)td_dtype_size(e->c->dtype);
    int64_t row = start / e->cols;
    int64_t band = row / e->rows * td_ceil_div(e->rows, hook->band) + row % e->rows / hook->band;
    td_loop_run_block(e->isa, e->loop, e->matrices,
                      (td_loop_block){row, start % e->cols, rows, cols, .fold_row = band},
                      (char *)scratch + TD_GEMM_SCRATCH_BYTES);
}

/* The loop's rows are too short and too far apart for the CPU to prefetch. */
static void find_companions(td_gemm_hook *hook, const td_view *c, const td_view *matrices,
                            int count)
{
    for (const td_view *m = matrices; m < matrices + count; m++) {
        uintptr_t offset = (uintptr_t)m->data - (uintptr_t)c->data;
        bool wanted = offset && hook->companions < TD_MOST_COMPANIONS && td_view_is_dense(m) &&
                      td_dtype_size(m->dtype) == td_dtype_size(c->dtype);
        for (int i = 0; i < hook->companions; i++)
            wanted &= hook->companion[i] != offset;
        if (wanted)
            hook->companion[hook->companions++] = offset;
    }
}

bool td_epilogue_run(td_ctx *cx, td_gemm gemm, td_tensor *const *sources, const td_loop *loop,
                     const td_view *matrices)
{
    int64_t rows = td_gemm_hooked_rows(cx, &gemm), cols = matrices->shape.dims[1];
    td_gemm_hook hook = {.run = run_band,
                         .band = choose_band(loop, rows, cols),
                         .whole_bands = loop->folds,
                         .passes = loop->instructions + loop->folds};
    find_companions(&hook, &gemm.c, matrices, loop->inputs + loop->outputs);
    epilogue e = {hook, cx->isa, loop, matrices, &gemm.c, rows, cols};
    gemm.hook = &e.hook;
    return td_gemm_run_cached(cx, &gemm, sources);
}
