/* Each factorisation halves its matrix, so that nearly all of its work is in large products. */
#include "core/kernel/linalg.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/kernel/box.h"
#include "core/kernel/copy.h"
#include "core/kernel/linalg_blocks.h"
#include "core/tensor/iter.h"

enum {
    LEAF = 16,            /* columns that are factorised without a product */
    CALL_WORK = 400,      /* of a kernel's call, however small its block */
    ELEMENT_WORK = 40,    /* of all that is done for an element outside products */
    EXCHANGE_COLUMNS = 8, /* in a task */
    SERIES = 128,         /* matrices in a task, if each takes a lane */
    LANE_WORK = 10        /* for an element of such a matrix */
};

static int64_t rows_of(const td_view *x)
{
    return x->shape.dims[x->shape.rank - 2];
}

static int64_t cols_of(const td_view *x)
{
    return x->shape.dims[x->shape.rank - 1];
}

static int64_t count_matrices(const td_view *x)
{
    td_shape batch = x->shape;
    batch.rank -= 2;
    return td_shape_count(&batch);
}

static td_submatrix block_at(const td_view *x, int64_t offset)
{
    const int64_t *strides = x->strides + x->shape.rank - 2;
    return (td_submatrix){x->data + offset, rows_of(x), cols_of(x), strides[0], strides[1]};
}

/* Of a dense batch. */
static td_submatrix member(const td_site *site, const td_view *x, int64_t index)
{
    int64_t rows = rows_of(x), cols = cols_of(x);
    return (td_submatrix){x->data + index * rows * cols * site->size, rows, cols, cols, 1};
}

static char *element(const td_site *site, const td_submatrix *x, int64_t row, int64_t col)
{
    return td_part_of(site, x, row, col, 1, 1).data;
}

/* A matrix that is not wide, cut at the middle of its diagonal. */
typedef struct quarters {
    td_submatrix first, beside, below, last;
} quarters;

static quarters quarters_of(const td_site *site, const td_submatrix *a)
{
    int64_t half = td_first_half(a->cols), right = a->cols - half, lower = a->rows - half;
    return (quarters){
        td_part_of(site, a, 0, 0, half, half), td_part_of(site, a, 0, half, half, right),
        td_part_of(site, a, half, 0, lower, half), td_part_of(site, a, half, half, lower, right)};
}

/* ---- Tiny matrices, which go to a kernel in series along the innermost axis of their batch ----
 */

static bool fits_lane(int64_t rows, int64_t cols)
{
    return rows > 0 && td_max(rows, cols) <= TD_MOST_IN_LANE;
}

/* `work` is that of one matrix. */
static bool each_series(td_ctx *cx, td_dtype dtype, const td_iter *batch, double work,
                        td_site_fn *task, const void *arg)
{
    int64_t length = batch->dims[0];
    return td_each_matrix(cx, dtype, td_ceil_div(length, SERIES) * td_iter_count(batch, 1),
                          work * (double)td_min(length, SERIES), task, arg);
}

static td_range members_of(const td_iter *batch, int64_t series)
{
    int64_t length = batch->dims[0], cuts = td_ceil_div(length, SERIES);
    int64_t start = series % cuts * SERIES;
    return (td_range){series / cuts * length + start, td_min(SERIES, length - start)};
}

/* ---- Triangular systems ---- */

typedef struct systems {
    const td_view *x, *t, *pivots;
    bool lower;
    td_iter batch; /* of those three */
} systems;

static td_system_series systems_at(const systems *s, td_range members)
{
    const int64_t *steps = s->batch.strides[0];
    int64_t offsets[3] = {0};
    td_iter_seek(&s->batch, 0, members.start, offsets);
    td_triangle t = {block_at(s->t, offsets[1]),
                     s->pivots ? block_at(s->pivots, offsets[2]) : (td_submatrix){0}, s->lower};
    return (td_system_series){
        t, block_at(s->x, offsets[0]), members.count, steps[1], steps[2], steps[0]};
}

static void substitute_task(const td_site *site, const void *arg, int64_t index)
{
    td_system_series one = systems_at(arg, (td_range){index, 1});
    td_substitute(site, &one.t, &one.x);
}

static void substitute_series_task(const td_site *site, const void *arg, int64_t index)
{
    const systems *s = arg;
    td_system_series series = systems_at(s, members_of(&s->batch, index));
    site->kernels->substitute_in_lanes(&series);
}

double td_substitute_work(int64_t n, int64_t k)
{
    if (fits_lane(n, k))
        return LANE_WORK * (double)n * ((double)n / 2 + (double)(k + 1));
    return CALL_WORK + (double)n * ((double)n / 2 * (double)(k + 8) + ELEMENT_WORK * (double)k);
}

bool td_substitute_run(td_ctx *cx, const td_view *x, const td_view *t, const td_view *pivots,
                       bool lower)
{
    systems s = {.x = x, .t = t, .pivots = pivots, .lower = lower};
    td_iter_init(&s.batch, (td_view[]){*x, *t, pivots ? *pivots : *t}, 3,
                 (td_axes)3 << (t->shape.rank - 2));
    double work = td_substitute_work(rows_of(x), cols_of(x));
    if (fits_lane(rows_of(x), cols_of(x)))
        return each_series(cx, x->dtype, &s.batch, work, substitute_series_task, &s);
    return td_each_matrix(cx, x->dtype, count_matrices(x), work, substitute_task, &s);
}

/* ---- Cholesky ---- */

/* x = x @ inverse(t).T */
static void divide_rows(const td_site *site, td_submatrix x, td_submatrix t, bool lower)
{
    x = td_turned(x);
    td_substitute(site, &(td_triangle){t, td_diagonal_of(t), lower}, &x);
}

static void cholesky(const td_site *site, const td_submatrix *whole)
{
    if (td_site_failed(site))
        return;
    if (whole->rows <= LEAF) {
        site->kernels->cholesky(whole);
        return;
    }
    quarters a = quarters_of(site, whole);
    cholesky(site, &a.first);
    divide_rows(site, a.below, a.first, true);
    td_subtract_lower(site, a.last, a.below, td_turned(a.below));
    cholesky(site, &a.last);
}

static void clear_right_of_diagonal(const td_site *site, const void *arg, int64_t row)
{
    const td_submatrix *a = arg;
    memset(element(site, a, row, row + 1), 0, (size_t)((a->cols - row - 1) * site->size));
}

static void cholesky_task(const td_site *site, const void *arg, int64_t index)
{
    td_submatrix a = member(site, arg, index);
    cholesky(site, &a);
    td_spread(site, a.rows - 1, 4 * (double)a.cols, clear_right_of_diagonal, &a);
}

double td_cholesky_work(int64_t n)
{
    return CALL_WORK + (double)n * (double)n * ((double)n / 6 + ELEMENT_WORK);
}

bool td_cholesky_run(td_ctx *cx, const td_view *a)
{
    return td_each_matrix(cx, a->dtype, count_matrices(a), td_cholesky_work(rows_of(a)),
                          cholesky_task, a);
}

/* The steps above, backwards. This is a sixth of the work of the formula for the gradient. */
static void cholesky_back(const td_site *site, const td_submatrix *gradient,
                          const td_submatrix *factor)
{
    if (td_site_failed(site))
        return;
    if (gradient->rows <= LEAF) {
        site->kernels->cholesky_back(gradient, factor);
        return;
    }
    quarters g = quarters_of(site, gradient), l = quarters_of(site, factor);
    cholesky_back(site, &g.last, &l.last);
    td_subtract_product(site, g.below, g.last, l.below);
    divide_rows(site, g.below, td_turned(l.first), false);
    td_assign(site, g.beside, td_turned(g.below));
    td_subtract_lower(site, g.first, g.beside, l.below);
    cholesky_back(site, &g.first, &l.first);
}

static void cholesky_back_task(const td_site *site, const void *arg, int64_t index)
{
    const systems *s = arg;
    int64_t offsets[2] = {0};
    td_iter_seek(&s->batch, 0, index, offsets);
    td_submatrix g = block_at(s->x, offsets[0]), l = block_at(s->t, offsets[1]);
    cholesky_back(site, &g, &l);
}

bool td_cholesky_back_run(td_ctx *cx, const td_view *g, const td_view *l)
{
    systems s = {.x = g, .t = l};
    td_iter_init(&s.batch, (td_view[]){*g, *l}, 2, (td_axes)3 << (g->shape.rank - 2));
    return td_each_matrix(cx, g->dtype, count_matrices(g), 2 * td_cholesky_work(rows_of(g)),
                          cholesky_back_task, &s);
}

/* ---- LU ---- */

typedef struct exchanges {
    td_submatrix a;
    const int64_t *swaps;
    int64_t count;
} exchanges;

static void exchange_task(const td_site *site, const void *arg, int64_t index)
{
    const exchanges *e = arg;
    int64_t col = index * EXCHANGE_COLUMNS;
    td_submatrix part =
        td_part_of(site, &e->a, 0, col, e->a.rows, td_min(EXCHANGE_COLUMNS, e->a.cols - col));
    site->kernels->exchange(&part, e->swaps, e->count);
}

static void exchange_rows(const td_site *site, td_submatrix a, const int64_t *swaps, int64_t count)
{
    td_spread(site, td_ceil_div(a.cols, EXCHANGE_COLUMNS),
              (double)(EXCHANGE_COLUMNS * ELEMENT_WORK * count), exchange_task,
              &(exchanges){a, swaps, count});
}

static void eliminate(const td_site *site, const td_submatrix *whole, int64_t *swaps)
{
    if (td_site_failed(site))
        return;
    if (whole->cols <= LEAF) {
        site->kernels->eliminate(whole, swaps);
        return;
    }
    quarters a = quarters_of(site, whole);
    td_submatrix left = a.first, right = a.beside;
    left.rows = right.rows = whole->rows;
    eliminate(site, &left, swaps);
    exchange_rows(site, right, swaps, left.cols);
    td_substitute(site, &(td_triangle){.square = a.first, .lower = true}, &a.beside);
    td_subtract_product(site, a.last, a.below, a.beside);
    eliminate(site, &a.last, swaps + left.cols);
    exchange_rows(site, a.below, swaps + left.cols, right.cols);
}

/* Undoing the swaps gives the inverse of the order, in their own memory. Returns the sign. */
static int order_rows(int64_t *order, int64_t *swaps, int64_t n)
{
    int sign = 1;
    int64_t *inverse = swaps;
    for (int64_t j = n - 1; j >= 0; j--) {
        int64_t other = j + swaps[j];
        sign = other == j ? sign : -sign;
        inverse[j] = inverse[other];
        inverse[other] = j;
    }
    for (int64_t j = 0; j < n; j++)
        order[inverse[j]] = j;
    return sign;
}

typedef struct lu_job {
    const td_view *from, *columns, *orders, *signs;
    td_iter batch; /* of `columns` and `from` */
} lu_job;

static int64_t *order_of(const lu_job *j, int64_t index)
{
    return (int64_t *)j->orders->data + 2 * rows_of(j->columns) * index;
}

static void lu_task(const td_site *site, const void *arg, int64_t index)
{
    const lu_job *j = arg;
    td_submatrix a = td_turned(member(site, j->columns, index));
    int64_t *order = order_of(j, index), *swaps = order + a.rows;
    eliminate(site, &a, swaps);
    if (!td_site_failed(site))
        td_store_real(site->dtype, member(site, j->signs, index).data,
                      order_rows(order, swaps, a.rows));
}

static void lu_series_task(const td_site *site, const void *arg, int64_t index)
{
    const lu_job *j = arg;
    td_range members = members_of(&j->batch, index);
    int64_t offsets[2] = {0};
    td_iter_seek(&j->batch, 0, members.start, offsets);
    site->kernels->lu_in_lanes(&(td_lu_series){.from = block_at(j->from, offsets[1]),
                                               .count = members.count,
                                               .from_step = j->batch.strides[0][1],
                                               .columns = j->columns->data + offsets[0],
                                               .signs = member(site, j->signs, members.start).data,
                                               .orders = order_of(j, members.start)});
}

double td_lu_work(int64_t n)
{
    if (fits_lane(n, n))
        return (double)(2 * LANE_WORK * n * (n + 1));
    return CALL_WORK + (double)n * (double)n * ((double)n / 3 + 2 * ELEMENT_WORK);
}

bool td_lu_run(td_ctx *cx, const td_view *columns, const td_view *orders, const td_view *signs,
               const td_view *from)
{
    lu_job j = {.from = from, .columns = columns, .orders = orders, .signs = signs};
    int64_t n = rows_of(from);
    if (fits_lane(n, n)) {
        td_iter_init(&j.batch, (td_view[]){*columns, *from}, 2,
                     (td_axes)3 << (from->shape.rank - 2));
        return each_series(cx, from->dtype, &j.batch, td_lu_work(n), lu_series_task, &j);
    }
    return (columns->data == from->data || td_copy(cx, columns, from)) &&
           td_each_matrix(cx, from->dtype, count_matrices(from), td_lu_work(n), lu_task, &j);
}

/* ---- QR ----
 *
 * With reflections as the columns of V, Q.T = I - V @ inverse(S) @ V.T, where S is the lower
 * triangle of V.T @ V with its diagonal halved. `s` starts as zeros, and gathers -S. What lies
 * above its diagonal holds the multiples of the reflections that are taken from each column. */

typedef struct reflections {
    td_submatrix v, r, s;
} reflections;

/* The block's columns, from a row down. */
static td_submatrix columns_from(const td_site *site, const td_submatrix *x, int64_t row,
                                 td_range cols)
{
    return td_part_of(site, x, row, cols.start, x->rows - row, cols.count);
}

static td_submatrix crossing(const td_site *site, const td_submatrix *x, td_range rows,
                             td_range cols)
{
    return td_part_of(site, x, rows.start, cols.start, rows.count, cols.count);
}

/* Moves column j to R, and leaves the reflection that clears it below the diagonal. If its squares
 * underflow, they would give no true reflection, so it counts as zeros. */
static void make_reflection(const td_site *site, const reflections *q, int64_t j)
{
    td_submatrix tail = columns_from(site, &q->v, j, (td_range){j, 1});
    td_submatrix pivot = td_part_of(site, &q->s, j, j, 1, 1);
    td_subtract_product(site, pivot, td_turned(tail), tail);
    double head = td_load_real(site->dtype, tail.data);
    double squares = -td_load_real(site->dtype, pivot.data);
    double least = site->dtype == TD_FLOAT64 ? DBL_MIN / DBL_EPSILON : FLT_MIN / FLT_EPSILON;
    double norm = squares < least ? 0 : copysign(sqrt(squares), head);
    memcpy(element(site, &q->r, 0, j), element(site, &q->v, 0, j), (size_t)(j * site->size));
    memset(element(site, &q->v, 0, j), 0, (size_t)(j * site->size));
    td_store_real(site->dtype, element(site, &q->r, j, j), 0 - norm);
    td_store_real(site->dtype, tail.data, head + norm);
    td_store_real(site->dtype, pivot.data, norm == 0 ? -1 : -norm * (head + norm));
}

static void reflect(const td_site *site, const reflections *q, td_range by, td_range cols)
{
    td_submatrix v = columns_from(site, &q->v, by.start, by);
    td_submatrix c = columns_from(site, &q->v, by.start, cols);
    td_submatrix s = crossing(site, &q->s, by, by), multiples = crossing(site, &q->s, by, cols);
    td_subtract_product(site, multiples, td_turned(v), c);
    td_substitute(site, &(td_triangle){s, td_diagonal_of(s), true}, &multiples);
    td_subtract_product(site, c, v, multiples);
}

static void triangulate(const td_site *site, const reflections *q, td_range cols)
{
    if (td_site_failed(site))
        return;
    if (cols.count == 1) {
        make_reflection(site, q, cols.start);
        return;
    }
    int64_t half = cols.count > LEAF ? td_first_half(cols.count) : cols.count / 2;
    td_range left = {cols.start, half}, right = {cols.start + half, cols.count - half};
    triangulate(site, q, left);
    reflect(site, q, left, right);
    triangulate(site, q, right);
    td_subtract_product(site, crossing(site, &q->s, right, left),
                        td_turned(columns_from(site, &q->v, right.start, right)),
                        columns_from(site, &q->v, right.start, left));
}

static void clear_column(const td_site *site, const void *arg, int64_t col)
{
    const td_submatrix *x = arg;
    memset(element(site, x, 0, col), 0, (size_t)(x->rows * site->size));
}

static void qr_task(const td_site *site, const void *arg, int64_t index)
{
    const td_view *const *views = arg;
    reflections q = {td_turned(member(site, views[0], index)),
                     td_turned(member(site, views[1], index)),
                     td_turned(member(site, views[2], index))};
    int64_t n = q.r.cols;
    td_spread(site, n, 8 * (double)n, clear_column, &q.r);
    td_spread(site, q.s.cols, 8 * (double)n, clear_column, &q.s);
    triangulate(site, &q, (td_range){0, n});
    if (q.v.cols > n)
        reflect(site, &q, (td_range){0, n}, (td_range){n, q.v.cols - n});
}

double td_qr_work(int64_t m, int64_t n, int64_t k)
{
    return 20 * CALL_WORK * (double)n +
           (double)m * (double)(n + k) * (double)(2 * n + ELEMENT_WORK);
}

bool td_qr_run(td_ctx *cx, const td_view *columns, const td_view *r, const td_view *spare)
{
    int64_t n = rows_of(r);
    return td_each_matrix(cx, columns->dtype, count_matrices(columns),
                          td_qr_work(cols_of(columns), n, rows_of(columns) - n), qr_task,
                          (const td_view *[]){columns, r, spare});
}
