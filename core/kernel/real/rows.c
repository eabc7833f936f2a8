/* The row kernels. Each is written once, for a line of vectors, and serves both layouts. */
#include "core/kernel/real/elementary.h"
#include "core/kernel/rows_kernels.h"

/* The operands' places. */
enum {
    OUT = 0,
    X = 1,
    Y = 1,
    DY = 2,
    LABEL = 2,
    WEIGHT = 2,
    BIAS = 3,
    LAST_DY = 3 /* after a label or a weight */
};

/* One row cut into vectors, or, if `across`, one row in each lane. */
typedef struct line {
    const td_row_block *block;
    bool across;
    int64_t first_row;
    int64_t vectors, whole; /* all of them, and those that are full */
    int tail;               /* the lanes in use after the full ones */
    td_mask in_tail;
    real *at[TD_ROW_OPERANDS];
    int64_t step[TD_ROW_OPERANDS];
} line;

TD_INLINE bool is_full(const line *l, int64_t i)
{
    return l->across || __builtin_expect(i < l->whole, true);
}

TD_INLINE td_vec load(const line *l, const real *from, int64_t i)
{
    return is_full(l, i) ? td_vec_load(from) : td_vec_load_first(from, l->tail);
}

TD_INLINE void store(const line *l, real *to, int64_t i, td_vec v)
{
    if (is_full(l, i))
        td_vec_store(to, v);
    else
        td_vec_store_first(to, v, l->tail);
}

/* Lanes past the end of a row read as 0. */
TD_INLINE td_vec get(const line *l, int operand, int64_t i)
{
    return load(l, l->at[operand] + i * l->step[operand], i);
}

TD_INLINE void put(const line *l, int64_t i, td_vec v)
{
    store(l, l->at[OUT] + i * l->step[OUT], i, v);
}

/* `v`, with `filler` in the lanes past the end of the row. */
TD_INLINE td_vec padded(const line *l, int64_t i, td_vec v, real filler)
{
    return is_full(l, i) ? v : td_vec_select(l->in_tail, v, td_vec_splat(filler));
}

/* A row's first element, in every lane that the row has. */
TD_INLINE td_vec get_first(const line *l, int operand)
{
    return l->across ? td_vec_load(l->at[operand]) : td_vec_splat(*l->at[operand]);
}

/* Adding in short runs keeps the error near that of a pairwise sum. */
typedef struct sum {
    td_vec run, runs;
} sum;

TD_INLINE void add(sum *s, int64_t i, td_vec v)
{
    s->run += v;
    if ((i & 31) == 31)
        *s = (sum){.runs = s->runs + s->run};
}

TD_INLINE td_vec total(const line *l, sum s)
{
    return l->across ? s.runs + s.run : td_vec_splat(td_vec_sum(s.runs + s.run));
}

TD_INLINE td_vec mean(const line *l, sum s)
{
    return total(l, s) / (real)l->block->length;
}

/* As TD_KERNEL_CHAIN. */
TD_INLINE td_vec chain(td_vec a, td_vec b)
{
    return td_vec_select((a == 0) | (b == 0), (td_vec){0}, a * b);
}

/* ---- Softmax ---- */

/* Finite even if all are -inf. NaN is passed over here, and spreads through the sum instead. */
TD_INLINE td_vec largest(const line *l)
{
    td_vec top = td_vec_splat(-TD_BY_WIDTH(FLT_MAX, DBL_MAX));
    for (int64_t i = 0; i < l->vectors; i++)
        top = td_vec_max(padded(l, i, get(l, X, i), -INFINITY), top);
    if (l->across)
        return top;
    real best = top[0];
    for (int lane = 1; lane < TD_LANES; lane++)
        best = top[lane] > best ? top[lane] : best;
    return td_vec_splat(best);
}

/* The sum of exp(x - top). With `keep`, the terms go to the result. */
TD_INLINE td_vec sum_powers(const line *l, td_vec top, bool keep)
{
    sum s = {0};
    for (int64_t i = 0; i < l->vectors; i++) {
        td_vec power = padded(l, i, td_vec_exp(get(l, X, i) - top), 0);
        add(&s, i, power);
        if (keep)
            put(l, i, power);
    }
    return total(l, s);
}

TD_INLINE td_vec inverse_or_zero(td_vec x)
{
    return td_vec_select(x == 0, x, 1 / x);
}

TD_INLINE void softmax(const line *l)
{
    td_vec factor = inverse_or_zero(sum_powers(l, largest(l), true));
    for (int64_t i = 0; i < l->vectors; i++)
        put(l, i, get(l, OUT, i) * factor);
}

TD_INLINE void softmax_back(const line *l)
{
    sum s = {0};
    for (int64_t i = 0; i < l->vectors; i++)
        add(&s, i, chain(get(l, DY, i), get(l, Y, i)));
    td_vec average = total(l, s);
    for (int64_t i = 0; i < l->vectors; i++)
        put(l, i, chain(get(l, DY, i) - average, get(l, Y, i)));
}

TD_INLINE void log_softmax(const line *l)
{
    td_vec top = largest(l), log_total = td_vec_log(sum_powers(l, top, false));
    for (int64_t i = 0; i < l->vectors; i++)
        put(l, i, get(l, X, i) - top - log_total);
}

TD_INLINE void log_softmax_back(const line *l)
{
    sum s = {0};
    for (int64_t i = 0; i < l->vectors; i++)
        add(&s, i, get(l, DY, i));
    td_vec all = total(l, s);
    for (int64_t i = 0; i < l->vectors; i++)
        put(l, i, get(l, DY, i) - chain(all, td_vec_exp(get(l, Y, i))));
}

/* ---- Cross-entropy ---- */

TD_INLINE int rows_in(const line *l)
{
    return l->across ? (int)td_min(TD_LANES, l->block->rows - l->first_row) : 1;
}

/* The element of an operand that the label of one of the line's rows points to. */
TD_INLINE real *labelled(const line *l, int operand, int row)
{
    const int64_t *labels = (const int64_t *)l->block->data[LABEL];
    if (l->across)
        return l->at[operand] + labels[l->first_row + row] * l->step[operand] + row;
    return l->at[operand] + labels[l->first_row * l->block->stride[LABEL]];
}

TD_INLINE void label_loss(const line *l)
{
    td_vec top = largest(l), log_total = td_vec_log(sum_powers(l, top, false));
    for (int row = 0; row < rows_in(l); row++)
        l->at[OUT][row] = log_total[row] - (*labelled(l, X, row) - top[row]);
}

TD_INLINE void label_loss_back(const line *l)
{
    td_vec dy = get_first(l, LAST_DY);
    td_vec factor = chain(dy, inverse_or_zero(sum_powers(l, largest(l), true)));
    for (int64_t i = 0; i < l->vectors; i++)
        put(l, i, chain(get(l, OUT, i), factor));
    for (int row = 0; row < rows_in(l); row++)
        *labelled(l, OUT, row) -= dy[row];
}

/* ---- Norms ---- */

/* The mean is `origin + offset`. Measuring from the first element keeps it from cancelling. */
typedef struct moments {
    td_vec origin, offset, inverse_spread;
} moments;

TD_INLINE td_vec deviation(const line *l, const moments *m, int64_t i)
{
    return padded(l, i, get(l, X, i) - m->origin - m->offset, 0);
}

TD_INLINE moments measure(const line *l)
{
    moments m = {0};
    sum s = {0}, squares = {0};
    if (l->block->form->centred) {
        m.origin = get_first(l, X);
        for (int64_t i = 0; i < l->vectors; i++)
            add(&s, i, deviation(l, &m, i));
        m.offset = mean(l, s);
    }
    for (int64_t i = 0; i < l->vectors; i++)
        add(&squares, i, deviation(l, &m, i) * deviation(l, &m, i));
    real variance = mean(l, squares)[0] + (real)l->block->form->eps;
    m.inverse_spread = td_vec_splat(1 / TD_BY_WIDTH(sqrtf, sqrt)(variance));
    return m;
}

TD_INLINE void norm(const line *l)
{
    moments m = measure(l);
    for (int64_t i = 0; i < l->vectors; i++) {
        td_vec unit = deviation(l, &m, i) * m.inverse_spread;
        put(l, i, td_vec_fma(unit, get(l, WEIGHT, i), get(l, BIAS, i)));
    }
}

TD_INLINE void norm_back(const line *l)
{
    moments m = measure(l);
    real *by_weight = (real *)l->block->sums, *by_bias = by_weight + l->block->length;
    sum level = {0}, tilt = {0};
    for (int64_t i = 0, at = 0; i < l->vectors; i++, at += TD_LANES) {
        td_vec unit = deviation(l, &m, i) * m.inverse_spread;
        td_vec dy = get(l, LAST_DY, i), weighted = dy * get(l, WEIGHT, i);
        add(&level, i, weighted);
        add(&tilt, i, weighted * unit);
        store(l, by_weight + at, i, td_vec_fma(dy, unit, load(l, by_weight + at, i)));
        store(l, by_bias + at, i, dy + load(l, by_bias + at, i));
    }
    td_vec offset = l->block->form->centred ? mean(l, level) : (td_vec){0};
    td_vec slope = mean(l, tilt) * m.inverse_spread;
    for (int64_t i = 0; i < l->vectors; i++) {
        td_vec weighted = get(l, LAST_DY, i) * get(l, WEIGHT, i);
        put(l, i, td_vec_fma(deviation(l, &m, i), -slope, weighted - offset) * m.inverse_spread);
    }
}

/* ---- From lines to blocks ---- */

TD_INLINE void each_line(const td_row_block *block, bool across, void (*kernel)(const line *))
{
    line l = {.block = block,
              .across = across,
              .vectors = across ? block->length : td_ceil_div(block->length, TD_LANES),
              .whole = block->length / TD_LANES,
              .tail = (int)(block->length % TD_LANES)};
    for (int lane = 0; lane < TD_LANES; lane++)
        l.in_tail[lane] = -(lane < l.tail);
    for (; l.first_row < block->rows; l.first_row += across ? TD_LANES : 1) {
        TD_UNROLL
        for (int i = 0; i < TD_ROW_OPERANDS; i++) {
            int64_t start = l.first_row * (across ? 1 : block->stride[i]);
            l.at[i] = block->data[i] ? (real *)block->data[i] + start : NULL;
            l.step[i] = across ? block->stride[i] : TD_LANES;
        }
        kernel(&l);
    }
}

#define BLOCK_KERNEL(kernel, may_be_across)               \
    static void kernel##_block(const td_row_block *block) \
    {                                                     \
        if ((may_be_across) && block->across)             \
            each_line(block, true, kernel);               \
        else                                              \
            each_line(block, false, kernel);              \
    }

BLOCK_KERNEL(softmax, true)
BLOCK_KERNEL(softmax_back, true)
BLOCK_KERNEL(log_softmax, true)
BLOCK_KERNEL(log_softmax_back, true)
BLOCK_KERNEL(label_loss, true)
BLOCK_KERNEL(label_loss_back, true)
BLOCK_KERNEL(norm, false)
BLOCK_KERNEL(norm_back, false)

const td_row_kernels TD_VARIANT(td_row_kernels) = {{
    [TD_ROW_SOFTMAX] = softmax_block,
    [TD_ROW_SOFTMAX_BACK] = softmax_back_block,
    [TD_ROW_LOG_SOFTMAX] = log_softmax_block,
    [TD_ROW_LOG_SOFTMAX_BACK] = log_softmax_back_block,
    [TD_ROW_LABEL_LOSS] = label_loss_block,
    [TD_ROW_LABEL_LOSS_BACK] = label_loss_back_block,
    [TD_ROW_NORM] = norm_block,
    [TD_ROW_NORM_BACK] = norm_back_block,
}};
