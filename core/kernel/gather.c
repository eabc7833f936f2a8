/* Both loops walk the indices' shape with the table's stride on the axis set to 0, and add each
 * index times the real stride. Where one index serves a contiguous run, as for the rows of an
 * embedding, the run moves as a whole. */
#include "core/kernel/gather.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/pointwise.h"
#include "core/kernel/prefetch.h"
#include "core/tensor/iter.h"

enum {
    DATA,
    INDICES,
    TABLE,
    OPERANDS
};
enum {
    PIECE_ELEMENTS = 1 << 15,
    ROWS_AHEAD = 6,
    MOST_PREFETCHED = 512 /* bytes of a row */
};

/* Runs that follow each other along the second axis, so that one seek finds them all. */
typedef struct stack {
    char *at[OPERANDS];
    int64_t runs, count; /* of elements in each */
    int64_t rows_left;   /* on that axis, from the first run on */
} stack;

typedef struct job {
    td_iter iter;
    char *base[OPERANDS];
    int64_t pitch; /* the table's bytes per index */
    td_dtype dtype;
    int64_t size, run_length, runs_per_row, runs, runs_per_piece;
    void (*visit)(const struct job *j, const stack *s);

    /* Scatter: the stretch of the axis that this pass covers, and the strides along it. */
    int64_t first, last, along[OPERANDS];
    td_pointwise_fn *add;
} job;

static void init_job(job *j, const td_view *data, const td_view *indices, const td_view *table,
                     int axis, td_axes skip)
{
    td_view views[OPERANDS] = {*data, *indices, *table};
    views[TABLE].shape.dims[axis] = 1;
    td_iter_init(&j->iter, views, OPERANDS, skip);
    for (int i = 0; i < OPERANDS; i++) {
        j->base[i] = views[i].data;
        j->along[i] = views[i].strides[axis] * (int64_t)td_dtype_size(views[i].dtype);
    }
    j->dtype = data->dtype;
    j->size = (int64_t)td_dtype_size(data->dtype);
    j->pitch = j->along[TABLE];
}

static bool is_row(const job *j)
{
    const int64_t *strides = j->iter.strides[0];
    return strides[INDICES] == 0 && strides[DATA] == j->size && strides[TABLE] == j->size;
}

static char *entry(const job *j, char *table, const char *index)
{
    return table + *(const int64_t *)index * j->pitch;
}

static char *start_of(const job *j, const stack *s, int operand, int64_t run)
{
    return s->at[operand] + run * j->iter.strides[1][operand];
}

static char *row_of(const job *j, const stack *s, int64_t run)
{
    return entry(j, start_of(j, s, TABLE, run), start_of(j, s, INDICES, run));
}

/* The CPU cannot guess which row comes next, though it follows a long one once that has begun. */
static void prefetch_row(const job *j, const char *row, int64_t count)
{
    for (int64_t at = 0; at < td_min(count * j->size + TD_ALIGN, MOST_PREFETCHED); at += TD_ALIGN)
        td_prefetch(row, at, TD_TO_L1);
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    (void)scratch;
    int64_t end = td_min((piece + 1) * j->runs_per_piece, j->runs);
    int64_t height = j->iter.rank > 1 ? j->iter.dims[1] : 1;
    stack s;
    for (int64_t run = piece * j->runs_per_piece; run < end; run += s.runs) {
        int64_t row = run / j->runs_per_row, start = run % j->runs_per_row * j->run_length;
        int64_t offsets[OPERANDS];
        td_iter_seek(&j->iter, 1, row, offsets);
        for (int i = 0; i < OPERANDS; i++)
            s.at[i] = j->base[i] + offsets[i] + start * j->iter.strides[0][i];
        s.count = td_min(j->run_length, j->iter.dims[0] - start);
        s.rows_left = height - row % height;
        s.runs = j->runs_per_row == 1 ? td_min(s.rows_left, end - run) : 1;
        j->visit(j, &s);
    }
}

/* Each position costs `depth` elements of work. */
static bool run_job(td_ctx *cx, job *j, int64_t depth)
{
    j->run_length = td_min(j->iter.dims[0], td_max(PIECE_ELEMENTS / depth, 256));
    j->runs_per_row = td_ceil_div(j->iter.dims[0], j->run_length);
    j->runs = j->runs_per_row * td_iter_count(&j->iter, 1);
    j->runs_per_piece = td_max(PIECE_ELEMENTS / (td_max(j->run_length, 8) * depth), 1);
    return td_parallel(cx, td_ceil_div(j->runs, j->runs_per_piece), run_piece, j);
}

static void gather_rows(const job *j, const stack *s)
{
    for (int64_t run = 0; run < s->runs; run++) {
        if (run + ROWS_AHEAD < s->rows_left)
            prefetch_row(j, row_of(j, s, run + ROWS_AHEAD), s->count);
        memcpy(start_of(j, s, DATA, run), row_of(j, s, run), (size_t)(s->count * j->size));
    }
}

/* What is read more than once is in locals, as a copy of bytes could change anything else. */
static inline void gather_elements(const job *j, const stack *s, size_t size)
{
    const int64_t *strides = j->iter.strides[0], count = s->count, pitch = j->pitch;
    const int64_t step[OPERANDS] = {strides[0], strides[1], strides[2]};
    for (int64_t run = 0; run < s->runs; run++) {
        char *to = start_of(j, s, DATA, run);
        const char *table = start_of(j, s, TABLE, run), *indices = start_of(j, s, INDICES, run);
        for (int64_t i = 0; i < count; i++) {
            int64_t index = *(const int64_t *)(indices + i * step[INDICES]);
            memcpy(to + i * step[DATA], table + i * step[TABLE] + index * pitch, size);
        }
    }
}

static void gather_visit(const job *j, const stack *s)
{
    if (is_row(j))
        gather_rows(j, s);
    else if (j->size == 4) /* a constant size makes each copy one move */
        gather_elements(j, s, 4);
    else if (j->size == 8)
        gather_elements(j, s, 8);
    else
        gather_elements(j, s, (size_t)j->size);
}

bool td_gather_run(td_ctx *cx, const td_view *out, const td_view *table, const td_view *indices,
                   int axis)
{
    job j = {.visit = gather_visit};
    init_job(&j, out, indices, table, axis, 0);
    return td_shape_count(&out->shape) == 0 || run_job(cx, &j, 1);
}

static void add_elements(const job *j, char *table, const char *indices, const char *values,
                         const int64_t *step, int64_t count)
{
    const td_dtype dtype = j->dtype;
    for (int64_t i = 0; i < count; i++) {
        void *to = entry(j, table + i * step[TABLE], indices + i * step[INDICES]);
        const void *from = values + i * step[DATA];
        if (dtype == TD_FLOAT32)
            *(float *)to += *(const float *)from;
        else if (dtype == TD_FLOAT64)
            *(double *)to += *(const double *)from;
        else
            *(uint64_t *)to += *(const uint64_t *)from;
    }
}

/* The inner loop runs along the axis itself if there is no other. */
static void scatter_run(const job *j, char *const *at, int64_t count)
{
    const char *values = at[DATA] + j->first * j->along[DATA];
    const char *indices = at[INDICES] + j->first * j->along[INDICES];
    if (count == 1) {
        int64_t step[OPERANDS] = {[DATA] = j->along[DATA], [INDICES] = j->along[INDICES]};
        add_elements(j, at[TABLE], indices, values, step, j->last - j->first);
        return;
    }
    for (int64_t k = 0; k < j->last - j->first; k++) {
        const char *from = values + k * j->along[DATA], *index = indices + k * j->along[INDICES];
        if (!is_row(j)) {
            add_elements(j, at[TABLE], index, from, j->iter.strides[0], count);
            continue;
        }
        char *row = entry(j, at[TABLE], index);
        if (j->first + k + ROWS_AHEAD < j->last)
            prefetch_row(j, entry(j, at[TABLE], index + ROWS_AHEAD * j->along[INDICES]), count);
        j->add((size_t)count, row, row, from, NULL);
    }
}

static void scatter_visit(const job *j, const stack *s)
{
    for (int64_t run = 0; run < s->runs; run++) {
        char *at[OPERANDS];
        for (int i = 0; i < OPERANDS; i++)
            at[i] = start_of(j, s, i, run);
        if (is_row(j) && run + ROWS_AHEAD < s->rows_left)
            prefetch_row(j, row_of(j, s, run + ROWS_AHEAD), s->count);
        scatter_run(j, at, s->count);
    }
}

/* Threads share out the other axes, so no two meet. The axis itself goes in passes, which keeps
 * pieces short however long it is. */
bool td_scatter_add_run(td_ctx *cx, const td_view *table, const td_view *values,
                        const td_view *indices, int axis)
{
    job j = {.visit = scatter_visit,
             .add = td_pointwise_kernel(cx->isa, TD_KERNEL_ADD, table->dtype)};
    init_job(&j, values, indices, table, axis, (td_axes)1 << axis);
    int64_t length = td_shape_count(&values->shape) ? values->shape.dims[axis] : 0;
    bool ok = true;
    for (; ok && j.first < length; j.first = j.last) {
        j.last = td_min(j.first + 1024, length);
        ok = run_job(cx, &j, j.last - j.first);
    }
    return ok;
}
