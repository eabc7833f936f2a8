/* Simplifies a batch, and decides how to cut it along k, the batch, rows and columns. */
#include "core/kernel/gemm_plan.h"

#include "core/kernel/blas.h"

/* Work is counted in vector multiply-adds, of which a core does five or six a nanosecond. */
enum {
    MOST_WORK = 6000000, /* in a piece */
    LEAST_WORK = 20000,  /* that is worth handing to another core */
    PIECES_PER_WORKER = 4,
    MOST_PARTS = 64,
    MOST_PARTIAL_SUMS = 1 << 20,
    SLAB_BYTES = 16 << 20,
    SLAB_ROWS = 512,    /* with fewer rows in a, a piece takes them all and packs b for itself */
    SLAB_WORK = 750000, /* in that many rows, to pay for a loop that only packs */
    NARROW_COLS = 64,
    TINY_SIDE = 5 /* up to here, a whole product costs less than starting a tile */
};

static double work(const td_gemm_plan *plan, int64_t m, int64_t n, int64_t k)
{
    const td_gemm_kernels *kernels = plan->blocking.kernels;
    double rows = (double)m, cols = (double)n, depth = (double)k, lanes = (double)kernels->lanes;
    if (plan->blocking.method == TD_BY_ELEMENTS)
        return 2 * rows * cols * (depth + 1);
    double bytes =
        (rows + cols) * depth * (double)kernels->operand_size + rows * cols * (double)kernels->size;
    double multiplies =
        plan->blocking.method == TD_BY_TILES ? rows * depth * (cols / lanes + 1) : 0;
    return multiplies * kernels->price + bytes / 4 + 200;
}

static td_matrix matrix_of(const td_view *view)
{
    int rank = view->shape.rank;
    return (td_matrix){view->data, view->strides[rank - 2], view->strides[rank - 1]};
}

static bool continues(int64_t outer_stride, int64_t count, int64_t stride)
{
    return outer_stride == count * stride;
}

/* Folds axes into m while they share b, then merges the neighbours that step as one. */
static void merge_batch(td_gemm_plan *plan, const td_gemm *g)
{
    td_product *p = &plan->product;
    plan->items = 1;
    plan->batch_rank = 0;
    for (int i = g->c.shape.rank - 3; i >= 0; i--) {
        td_batch_axis axis = {g->c.shape.dims[i], g->a.strides[i], g->b.strides[i]};
        td_batch_axis *last = plan->batch_rank ? &plan->batch[plan->batch_rank - 1] : NULL;
        if (axis.count == 1)
            continue;
        if (!last && p->m == 1)
            p->a.row_stride = axis.a_stride;
        if (!last && !axis.b_stride && continues(axis.a_stride, p->m, p->a.row_stride)) {
            p->m *= axis.count;
            continue;
        }
        plan->items *= axis.count;
        if (last && continues(axis.a_stride, last->count, last->a_stride) &&
            continues(axis.b_stride, last->count, last->b_stride))
            last->count *= axis.count;
        else
            plan->batch[plan->batch_rank++] = axis;
    }
}

/* Parts pay when k is long beside c, whose rows and columns would then give too few pieces. */
static int64_t count_parts(const td_gemm_plan *plan)
{
    const td_product *p = &plan->product;
    int64_t least_span = plan->blocking.depth;
    if (plan->blocking.method == TD_BY_TILES)
        least_span = td_max(least_span, 2 * td_max(p->m, p->n));
    if (plan->blocking.method == TD_BY_DOTS)
        least_span = td_max(least_span, 64 * p->n);
    int64_t parts = 1, outputs = plan->items * p->m * p->n;
    while (2 * parts * plan->items <= MOST_PARTS && 2 * parts * outputs <= MOST_PARTIAL_SUMS &&
           p->k / (2 * parts) >= least_span &&
           work(plan, p->m, p->n, p->k / (2 * parts)) >= LEAST_WORK)
        parts *= 2;
    return parts;
}

/* Spans are as long as leaves a piece room for a good patch of c. */
static int64_t count_rounds(const td_gemm_plan *plan)
{
    const td_product *p = &plan->product;
    const td_blocking *b = &plan->blocking;
    int64_t cols = td_min(p->n, b->method == TD_BY_DOTS ? NARROW_COLS : b->width);
    double block = work(plan, td_min(p->m, 128), cols, b->depth);
    int64_t blocks = td_ceil_div(p->k, b->depth);
    int64_t rounds = td_ceil_div(blocks, plan->parts * td_max(1, (int64_t)(MOST_WORK / block)));
    return td_min(rounds, blocks / plan->parts);
}

static int64_t count_slab_cols(const td_gemm_plan *plan)
{
    const td_product *p = &plan->product;
    const td_blocking *b = &plan->blocking;
    if (!b->pack_b || plan->parts > 1 || p->m < SLAB_ROWS ||
        work(plan, SLAB_ROWS, p->n, p->k) < SLAB_WORK)
        return 0;
    int64_t span = td_range_cut(p->k, b->depth, plan->rounds, 0).count;
    int64_t most =
        td_max(SLAB_BYTES / b->kernels->size / td_packed_depth(b, span), b->kernels->tile_cols);
    return td_even_step(p->n, most, b->kernels->tile_cols);
}

static bool is_tiny(const td_gemm_plan *plan)
{
    const td_product *p = &plan->product;
    return plan->items > 1 && plan->blocking.kernels->tiny &&
           td_max(td_max(p->m, p->n), p->k) <= TINY_SIDE;
}

bool td_gemm_plan_init(td_gemm_plan *plan, td_isa isa, const td_gemm *g)
{
    if (td_shape_count(&g->c.shape) == 0)
        return false;
    int last = g->c.shape.rank - 1;
    plan->product = (td_product){.m = g->c.shape.dims[last - 1],
                                 .n = g->c.shape.dims[last],
                                 .k = g->a.shape.dims[last],
                                 .a = matrix_of(&g->a),
                                 .b = matrix_of(&g->b),
                                 .c = g->c.data,
                                 .c_stride = g->c.shape.dims[last],
                                 .hook = g->hook};
    merge_batch(plan, g);
    plan->blocking = td_blocking_choose(isa, g->a.dtype, g->b.dtype, &plan->product);
    for (int i = 0; i < plan->batch_rank; i++) {
        td_batch_axis *axis = &plan->batch[i];
        if (g->a.shape.dims[last] == 0)
            axis->a_stride = axis->b_stride = 0;
        if (plan->blocking.swapped)
            *axis = (td_batch_axis){axis->count, axis->b_stride, axis->a_stride};
    }
    plan->dtype = g->c.dtype;
    if (is_tiny(plan))
        plan->blocking = (td_blocking){plan->blocking.kernels, TD_BY_ELEMENTS, .depth = TINY_SIDE,
                                       .width = TINY_SIDE};
    plan->by_blas = td_blas_takes(plan->dtype, &plan->product);
    if (plan->by_blas)
        plan->blocking.pack_a = plan->blocking.pack_b = false;
    bool one_block = plan->product.k <= plan->blocking.depth;
    plan->parts = one_block ? 1 : count_parts(plan);
    plan->rounds = one_block ? 1 : count_rounds(plan);
    plan->row_unit =
        g->hook && g->hook->whole_bands ? g->hook->band : plan->blocking.kernels->tile_rows;
    plan->slab_cols = count_slab_cols(plan);
    return true;
}

td_range td_range_cut(int64_t total, int64_t unit, int64_t cuts, int64_t index)
{
    if (cuts == 1)
        return (td_range){0, total};
    int64_t units = td_ceil_div(total, unit), each = units / cuts, longer = units % cuts;
    int64_t start = (index * each + td_min(index, longer)) * unit;
    return (td_range){start, td_min((each + (index < longer)) * unit, total - start)};
}

/* Cuts the side whose cut repeats less packing. False if neither can be cut. */
static bool cut_finer(const td_gemm_plan *plan, int64_t n, bool packed, td_gemm_cuts *cuts)
{
    const td_blocking *b = &plan->blocking;
    int64_t strips = td_ceil_div(plan->product.m, plan->row_unit);
    int64_t panels = td_ceil_div(n, b->kernels->tile_cols), blocks = td_ceil_div(n, b->width);
    int64_t rows = plan->product.m / cuts->rows, cols = n / cuts->cols;
    int64_t row_price = b->pack_b && !packed ? 4 : 1, col_price = b->pack_a ? 4 : 1;
    if (packed && !b->pack_a)
        col_price = 2;
    if (plan->product.hook)
        col_price *= 4; /* it does best on whole rows */
    bool can_cut_rows = 2 * cuts->rows <= strips, can_cut_cols = 2 * cuts->cols <= panels;
    if (cuts->cols < blocks)
        cuts->cols = td_min(2 * cuts->cols, blocks);
    else if (can_cut_rows && (!can_cut_cols || rows * col_price >= cols * row_price))
        cuts->rows *= 2;
    else if (can_cut_cols)
        cuts->cols *= 2;
    else
        return false;
    return true;
}

td_gemm_cuts td_gemm_cut(const td_gemm_plan *plan, int64_t items, int64_t cols, bool packed,
                         int workers)
{
    const td_product *p = &plan->product;
    td_gemm_cuts cuts = {1, 1, 1};
    double each = work(plan, p->m, cols, p->k) / (double)(plan->rounds * plan->parts);
    each += p->hook ? (double)p->m * (double)cols * p->hook->passes : 0;
    double all = each * (double)items;
    if (all < 2 * LEAST_WORK)
        return cuts;
    double share = all * (double)plan->parts / (workers > 1 ? workers * PIECES_PER_WORKER : 1);
    share = share > MOST_WORK ? MOST_WORK : share < 2 * LEAST_WORK ? 2 * LEAST_WORK : share;
    cuts.items = each >= share ? items : td_min(items, (int64_t)(all / share + 0.999));
    while (each > share * (double)(cuts.rows * cuts.cols) && cut_finer(plan, cols, packed, &cuts))
        ;
    return cuts;
}
