/* Products and substitutions on blocks. All cuts follow from shapes alone. */
#include "core/kernel/linalg_blocks.h"

#include "core/base/pool.h"
#include "core/kernel/copy.h"
#include "core/kernel/gemm_plan.h"
#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_linalg_kernels, td_linalg_kernels)

enum {
    LEAST_WORK = 400000, /* that is worth handing to another core */
    MOST_WORK = 12000000,
    MOVE_WORK = 8, /* of reading or writing an element */

    TILE = 240, /* the most rows and columns of c in a task */
    SMALL_TILE = 60,
    ENOUGH_TILES = 8,
    ROW_UNIT = 6,
    COL_UNIT = 16,
    BAND = 60, /* rows of a tile on the diagonal that end at one column */

    STRIP = 64,       /* columns of x in a task */
    STRIP_ROWS = 256, /* and the most rows */
};

_Static_assert(sizeof(double) * TILE * (TILE + TILE / 16) <=
                   TD_SCRATCH_BYTES - TD_GEMM_SCRATCH_BYTES,
               "the scratch holds a padded tile beside what the GEMM needs");

/* ---- Tasks ---- */

typedef struct tasks {
    const td_site *site;
    td_site_fn *run;
    const void *arg;
    int64_t count, in_piece;
} tasks;

static void run_tasks(void *arg, int64_t piece, void *scratch)
{
    const tasks *t = arg;
    td_site inside = *t->site;
    inside.cx = NULL;
    inside.scratch = scratch;
    int64_t end = td_min((piece + 1) * t->in_piece, t->count);
    for (int64_t i = piece * t->in_piece; i < end; i++)
        t->run(&inside, t->arg, i);
}

void td_spread(const td_site *site, int64_t count, double work, td_site_fn *task, const void *arg)
{
    tasks t = {site, task, arg, count, count};
    if (site->cx) {
        t.in_piece = (int64_t)(LEAST_WORK / (work + 1)) + 1;
        td_parallel(site->cx, td_ceil_div(count, t.in_piece), run_tasks, &t);
    } else {
        run_tasks(&t, 0, site->scratch);
    }
}

bool td_each_matrix(td_ctx *cx, td_dtype dtype, int64_t count, double work, td_site_fn *task,
                    const void *arg)
{
    td_site site = {.cx = cx,
                    .kernels = td_linalg_kernels_for(cx->isa, dtype),
                    .isa = cx->isa,
                    .dtype = dtype,
                    .size = (int64_t)td_dtype_size(dtype)};
    if (work <= (count > 1 ? MOST_WORK : LEAST_WORK))
        td_spread(&site, count, work, task, arg);
    else
        for (int64_t i = 0; i < count && !td_failed(cx); i++)
            task(&site, arg, i);
    return !td_failed(cx);
}

/* ---- Products ---- */

typedef struct update {
    td_submatrix c, a, b;
    bool lower;
    int64_t row_cuts, col_cuts;
    td_range span; /* of the columns of a */
} update;

/* A copy in the scratch that the GEMM leaves free, with the same dense axis. */
static td_submatrix negated(const td_site *site, td_submatrix x)
{
    bool by_columns = x.row_stride == 1 && (x.col_stride != 1 || x.cols == 1);
    td_submatrix from = by_columns ? td_turned(x) : x;
    int64_t stride = from.cols + (from.cols % 128 ? 0 : 8); /* so that rows use all cache sets */
    td_submatrix to = {(char *)site->scratch + TD_GEMM_SCRATCH_BYTES, from.rows, from.cols, stride,
                       1};
    site->kernels->negate(&to, &from);
    return by_columns ? td_turned(to) : to;
}

static td_matrix matrix_of(td_submatrix x)
{
    return (td_matrix){x.data, x.row_stride, x.col_stride};
}

/* The GEMM only adds, so the smaller factor changes its sign. */
static void subtract_tile(const td_site *site, const update *u, td_range rows, td_range cols)
{
    td_submatrix a = td_part_of(site, &u->a, rows.start, u->span.start, rows.count, u->span.count);
    td_submatrix b = td_part_of(site, &u->b, u->span.start, cols.start, u->span.count, cols.count);
    td_product product = {.m = rows.count,
                          .n = cols.count,
                          .k = u->span.count,
                          .a = matrix_of(rows.count <= cols.count ? negated(site, a) : a),
                          .b = matrix_of(rows.count <= cols.count ? b : negated(site, b)),
                          .c = td_part_of(site, &u->c, rows.start, cols.start, 0, 0).data,
                          .c_stride = u->c.row_stride,
                          .accumulate = true};
    td_gemm_serial(site->isa, site->dtype, &product, site->scratch);
}

static void update_task(const td_site *site, const void *arg, int64_t index)
{
    const update *u = arg;
    td_range rows = td_range_cut(u->c.rows, ROW_UNIT, u->row_cuts, index / u->col_cuts);
    td_range cols = td_range_cut(u->c.cols, COL_UNIT, u->col_cuts, index % u->col_cuts);
    for (int64_t top = rows.start, end = top + rows.count, height; top < end; top += height) {
        bool whole = !u->lower || top + BAND >= cols.start + cols.count;
        height = whole ? end - top : td_min(BAND, end - top);
        int64_t width =
            u->lower ? td_round_up(td_max(top + height - cols.start, 0), COL_UNIT) : cols.count;
        if (width)
            subtract_tile(site, u, (td_range){top, height},
                          (td_range){cols.start, td_min(width, cols.count)});
    }
}

static void run_update(const td_site *site, update *u)
{
    int64_t m = u->c.rows, n = u->c.cols, k = u->a.cols, side = TILE;
    while (site->cx && side > SMALL_TILE && side * side * k > 4 * LEAST_WORK &&
           td_ceil_div(m, side) * td_ceil_div(n, side) < ENOUGH_TILES)
        side /= 2;
    u->row_cuts = td_ceil_div(m, side);
    u->col_cuts = td_ceil_div(n, side);
    int64_t rows = td_range_cut(m, ROW_UNIT, u->row_cuts, 0).count;
    int64_t cols = td_range_cut(n, COL_UNIT, u->col_cuts, 0).count;
    int64_t depth = td_step_within(k, TILE * TILE / td_max(rows, cols));
    double work = (double)(rows * cols * depth + MOVE_WORK * (rows + cols) * depth);
    for (int64_t at = 0; at < k && !td_site_failed(site); at += depth) {
        u->span = (td_range){at, td_min(depth, k - at)};
        td_spread(site, u->row_cuts * u->col_cuts, work, update_task, u);
    }
}

void td_subtract_product(const td_site *site, td_submatrix c, td_submatrix a, td_submatrix b)
{
    update u = {.c = c, .a = a, .b = b};
    if (c.col_stride != 1)
        u = (update){.c = td_turned(c), .a = td_turned(b), .b = td_turned(a)};
    run_update(site, &u);
}

void td_subtract_lower(const td_site *site, td_submatrix c, td_submatrix a, td_submatrix b)
{
    run_update(site, &(update){.c = c, .a = a, .b = b, .lower = true});
}

/* ---- Copies ---- */

static td_plane plane_of(const td_site *site, const td_submatrix *x)
{
    return (td_plane){x->data, x->row_stride * site->size, x->col_stride * site->size};
}

static void copy_tile(const td_site *site, const td_submatrix *to, const td_submatrix *from)
{
    td_copy_tile(site->isa, (size_t)site->size, to->rows, to->cols, plane_of(site, to),
                 plane_of(site, from));
}

static void assign_task(const td_site *site, const void *arg, int64_t index)
{
    const td_submatrix *pair = arg;
    int64_t across = td_ceil_div(pair->cols, STRIP);
    int64_t row = index / across * STRIP, rows = td_min(STRIP, pair->rows - row);
    int64_t col = index % across * STRIP, cols = td_min(STRIP, pair->cols - col);
    td_submatrix to = td_part_of(site, &pair[0], row, col, rows, cols);
    td_submatrix from = td_part_of(site, &pair[1], row, col, rows, cols);
    copy_tile(site, &to, &from);
}

void td_assign(const td_site *site, td_submatrix to, td_submatrix from)
{
    td_spread(site, td_ceil_div(to.rows, STRIP) * td_ceil_div(to.cols, STRIP),
              2 * MOVE_WORK * STRIP * STRIP, assign_task, (td_submatrix[]){to, from});
}

/* ---- Substitution ---- */

typedef struct equations {
    const td_triangle *t;
    const td_submatrix *x;
} equations;

/* For a small x with dense columns. */
static void substitute_in_copy(const td_site *site, const td_triangle *t, const td_submatrix *x)
{
    td_submatrix copy = {site->scratch, x->rows, x->cols, STRIP, 1};
    copy_tile(site, &copy, x);
    site->kernels->substitute(t, &copy);
    copy_tile(site, x, &copy);
}

static void substitute_rows(const td_site *site, const td_triangle *t, const td_submatrix *x,
                            td_range rows)
{
    td_triangle corner = *t;
    corner.square = td_part_of(site, &t->square, rows.start, rows.start, rows.count, rows.count);
    if (t->pivots.data)
        corner.pivots = td_part_of(site, &t->pivots, rows.start, 0, rows.count, 1);
    td_submatrix part = td_part_of(site, x, rows.start, 0, rows.count, x->cols);
    td_substitute(site, &corner, &part);
}

static void substitute_by_halves(const td_site *site, const td_triangle *t, const td_submatrix *x)
{
    int64_t half = td_first_half(x->rows);
    td_range top = {0, half}, bottom = {half, x->rows - half};
    td_range first = t->lower ? top : bottom, then = t->lower ? bottom : top;
    substitute_rows(site, t, x, first);
    td_subtract_product(
        site, td_part_of(site, x, then.start, 0, then.count, x->cols),
        td_part_of(site, &t->square, then.start, first.start, then.count, first.count),
        td_part_of(site, x, first.start, 0, first.count, x->cols));
    substitute_rows(site, t, x, then);
}

static void strip_task(const td_site *site, const void *arg, int64_t index)
{
    const equations *e = arg;
    td_submatrix strip = td_part_of(site, e->x, 0, index * STRIP, e->x->rows,
                                    td_min(STRIP, e->x->cols - index * STRIP));
    td_substitute(site, e->t, &strip);
}

void td_substitute(const td_site *site, const td_triangle *t, const td_submatrix *x)
{
    int64_t n = x->rows;
    if (n <= STRIP_ROWS && (site->cx || x->cols > STRIP))
        td_spread(site, td_ceil_div(x->cols, STRIP), (double)(STRIP * n * (n + 4 * MOVE_WORK)),
                  strip_task, &(equations){t, x});
    else if (n > TD_MOST_SUBSTITUTED)
        substitute_by_halves(site, t, x);
    else if (x->col_stride != 1)
        substitute_in_copy(site, t, x);
    else
        site->kernels->substitute(t, x);
}
