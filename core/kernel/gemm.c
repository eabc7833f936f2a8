/* Runs a planned batch of products on the pool, and packs operands for it. */
#include "core/kernel/gemm.h"

#include "core/base/pool.h"
#include "core/kernel/blas.h"
#include "core/kernel/gemm_plan.h"

_Static_assert(TD_GEMM_SCRATCH_BYTES <= TD_SCRATCH_BYTES, "pieces multiply in their scratch");

/* Elements of c in one piece of the final sum over parts. */
enum {
    SUM_PIECE = 4096
};

/* A batch being computed, and the window on it that the current td_parallel works on. */
typedef struct job {
    td_gemm_plan plan;
    char *workspace;
    td_range items, cols;
    int64_t round;
    td_packed packed;  /* the window's columns of b, if they are packed */
    td_range packed_k; /* the rows that `packed` holds */
    td_gemm_cuts cuts;
} job;

static int64_t element_size(const td_gemm_plan *plan)
{
    return plan->blocking.kernels->size;
}

static int64_t output_count(const td_gemm_plan *plan)
{
    return plan->items * plan->product.m * plan->product.n;
}

static size_t packed_bytes(const td_gemm_plan *plan, int64_t rows, int64_t cols)
{
    return td_size_mul((size_t)(td_packed_row(&plan->blocking, cols) * element_size(plan)),
                       (size_t)td_packed_depth(&plan->blocking, rows));
}

static td_range span_of(const td_gemm_plan *plan, int64_t round, int64_t part)
{
    return td_range_cut(plan->product.k, plan->blocking.depth, plan->rounds * plan->parts,
                        part * plan->rounds + round);
}

/* The first part sums into c itself, and the others into the workspace. */
static char *sums_of(const job *j, int64_t part)
{
    int64_t bytes = output_count(&j->plan) * element_size(&j->plan);
    return part ? j->workspace + (part - 1) * bytes : j->plan.product.c;
}

/* Moves `p` from a window on the first product to the same window on another. */
static void move_to_item(const td_gemm_plan *plan, td_product *p, int64_t item)
{
    int64_t size = plan->blocking.kernels->operand_size;
    p->c += item * plan->product.m * plan->product.n * element_size(plan);
    for (int i = 0; i < plan->batch_rank; i++) {
        const td_batch_axis *axis = &plan->batch[i];
        int64_t index = item;
        if (i + 1 < plan->batch_rank) {
            index = item % axis->count;
            item /= axis->count;
        }
        p->a.data += index * axis->a_stride * size;
        p->b.data += index * axis->b_stride * size;
    }
}

/* Takes the last digit, of base `count`, off a piece's number. */
static int64_t take_digit(int64_t *piece, int64_t count)
{
    if (count == 1)
        return 0;
    int64_t digit = *piece % count;
    *piece /= count;
    return digit;
}

/* `window` is on the first product of the batch. */
static void multiply_items(const td_gemm_plan *plan, const td_product *window, td_range items,
                           const td_packed *packed, void *scratch)
{
    const td_blocking *b = &plan->blocking;
    const td_batch_axis *inner = plan->batch;
    for (int64_t at = items.start, end = at + items.count, count = 1; at < end; at += count) {
        td_product item = *window;
        move_to_item(plan, &item, at);
        if (b->method == TD_BY_ELEMENTS) {
            count = td_min(end - at, inner->count - at % inner->count);
            b->kernels->tiny(&item, count, inner->a_stride, inner->b_stride);
        } else if (plan->by_blas) {
            td_blas_multiply(plan->dtype, &item);
        } else {
            td_blocking_run(b, &item, packed, scratch);
        }
    }
}

/* Consecutive pieces go down the rows of c, and so share their columns of b. */
static void multiply_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    const td_gemm_plan *plan = &j->plan;
    const td_blocking *b = &plan->blocking;
    td_gemm_cuts cuts = j->cuts;
    td_product p = plan->product;
    td_range rows = td_range_cut(p.m, plan->row_unit, cuts.rows, take_digit(&piece, cuts.rows));
    td_range cols = td_range_cut(j->cols.count, b->kernels->tile_cols, cuts.cols,
                                 take_digit(&piece, cuts.cols));
    td_range items = td_range_cut(j->items.count, 1, cuts.items, take_digit(&piece, cuts.items));
    td_range span = span_of(plan, j->round, piece);

    td_packed packed = j->packed;
    if (packed.band) {
        packed.band += packed_bytes(plan, span.start - j->packed_k.start, packed.cols);
        packed.col = cols.start;
    }
    cols.start += j->cols.start;
    p.m = rows.count;
    p.n = cols.count;
    p.k = span.count;
    p.a = td_matrix_at(b, &p.a, rows.start, span.start);
    p.b = td_matrix_at(b, &p.b, span.start, cols.start);
    p.c = sums_of(j, piece) + (rows.start * p.c_stride + cols.start) * element_size(plan);
    p.accumulate = j->round > 0;
    p.hook = j->round + 1 == plan->rounds ? p.hook : NULL;
    items.start += j->items.start;
    multiply_items(plan, &p, items, &packed, scratch);
}

static bool multiply(td_ctx *cx, job *j)
{
    j->cuts = td_gemm_cut(&j->plan, j->items.count, j->cols.count, j->packed.band != NULL,
                          td_pool_workers(cx->pool));
    int64_t pieces = j->plan.parts * j->cuts.items * j->cuts.cols * j->cuts.rows;
    return td_parallel(cx, pieces, multiply_piece, j);
}

static void pack_piece(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    const job *j = arg;
    const td_blocking *b = &j->plan.blocking;
    int64_t col = take_digit(&piece, td_ceil_div(j->cols.count, b->width)) * b->width;
    int64_t row = piece * b->depth, rows = td_min(b->depth, j->packed_k.count - row);
    td_product item = j->plan.product;
    move_to_item(&j->plan, &item, j->items.start);
    td_matrix from = td_matrix_at(b, &item.b, j->packed_k.start + row, j->cols.start + col);
    td_panels to = td_packed_panels(b, &j->packed, row, rows, col);
    b->kernels->pack(&to, &from, rows, td_min(b->width, j->cols.count - col));
}

/* Packs rows `k` of the window's columns of b, one block to a piece. */
static bool pack(td_ctx *cx, job *j, td_range k, void *to)
{
    const td_blocking *b = &j->plan.blocking;
    j->packed = (td_packed){.band = to, .cols = j->cols.count};
    j->packed_k = k;
    int64_t blocks = td_ceil_div(k.count, b->depth) * td_ceil_div(j->cols.count, b->width);
    return td_parallel(cx, blocks, pack_piece, j);
}

static bool multiply_by_slabs(td_ctx *cx, job *j)
{
    const td_gemm_plan *plan = &j->plan;
    for (j->items = (td_range){0, 1}; j->items.start < plan->items; j->items.start++) {
        for (int64_t col = 0; col < plan->product.n; col += plan->slab_cols) {
            j->cols = (td_range){col, td_min(plan->slab_cols, plan->product.n - col)};
            for (j->round = 0; j->round < plan->rounds; j->round++)
                if (!pack(cx, j, span_of(plan, j->round, 0), j->workspace) || !multiply(cx, j))
                    return false;
        }
    }
    return true;
}

static void sum_piece(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    const job *j = arg;
    int64_t start = piece * SUM_PIECE, offset = start * element_size(&j->plan);
    int64_t count = td_min(SUM_PIECE, output_count(&j->plan) - start);
    for (int64_t part = 1; part < j->plan.parts; part++)
        j->plan.blocking.kernels->add(sums_of(j, 0) + offset, sums_of(j, part) + offset, count);
}

/* Sets the window to the whole batch. False if there is nothing to compute. */
static bool job_init(job *j, const td_ctx *cx, const td_gemm *gemm)
{
    if (!td_gemm_plan_init(&j->plan, cx->isa, gemm))
        return false;
    j->workspace = gemm->workspace;
    j->items = (td_range){0, j->plan.items};
    j->cols = (td_range){0, j->plan.product.n};
    j->packed = (td_packed){.cols = j->plan.product.n};
    j->packed_k = (td_range){0, j->plan.product.k};
    return true;
}

/* Only a single b is worth keeping, and not if padding would more than double it. */
static bool is_worth_keeping(const td_gemm_plan *plan)
{
    for (int i = 0; i < plan->batch_rank; i++)
        if (plan->batch[i].b_stride)
            return false;
    const td_product *p = &plan->product;
    return plan->blocking.pack_b && p->k > 1 && td_packed_row(&plan->blocking, p->n) <= 2 * p->n;
}

int64_t td_gemm_hooked_rows(const td_ctx *cx, const td_gemm *gemm)
{
    td_gemm_plan plan;
    bool in_bands = td_gemm_plan_init(&plan, cx->isa, gemm) && plan.parts == 1 && !plan.by_blas &&
                    plan.blocking.method == TD_BY_TILES;
    return in_bands ? plan.product.m : 0;
}

size_t td_gemm_workspace(const td_ctx *cx, const td_gemm *gemm)
{
    td_gemm_plan plan;
    if (!td_gemm_plan_init(&plan, cx->isa, gemm))
        return 0;
    if (plan.slab_cols)
        return packed_bytes(&plan, span_of(&plan, 0, 0).count, plan.slab_cols);
    return (size_t)((plan.parts - 1) * output_count(&plan) * element_size(&plan));
}

bool td_gemm_run(td_ctx *cx, const td_gemm *gemm)
{
    job j;
    if (!job_init(&j, cx, gemm))
        return !td_failed(cx);
    if (gemm->packed)
        j.packed.band = (char *)gemm->packed;
    else if (j.plan.slab_cols)
        return multiply_by_slabs(cx, &j);
    for (j.round = 0; j.round < j.plan.rounds; j.round++)
        if (!multiply(cx, &j))
            return false;
    return j.plan.parts == 1 ||
           td_parallel(cx, td_ceil_div(output_count(&j.plan), SUM_PIECE), sum_piece, &j);
}

td_gemm_form td_gemm_packed_form(const td_ctx *cx, const td_gemm *gemm)
{
    td_gemm_plan plan;
    if (!td_gemm_plan_init(&plan, cx->isa, gemm) || !is_worth_keeping(&plan))
        return (td_gemm_form){0};
    const td_blocking *b = &plan.blocking;
    return (td_gemm_form){packed_bytes(&plan, plan.product.k, plan.product.n),
                          (uint64_t)((int64_t)gemm->a.dtype << 32 | b->depth << 16 |
                                     b->kernels->tile_cols << 8 | b->kernels->lanes)};
}

bool td_gemm_pack(td_ctx *cx, const td_gemm *gemm, void *packed)
{
    job j;
    if (!job_init(&j, cx, gemm))
        return !td_failed(cx);
    return pack(cx, &j, j.packed_k, packed);
}
