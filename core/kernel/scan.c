/* Threads share out bands of neighbouring lines. The axis itself goes in passes, which keeps pieces
 * short however long it is, and each line's total waits in the workspace for the next pass. */
#include "core/kernel/scan.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/lines.h"

enum {
    PIECE_ELEMENTS = 1 << 16,
    BAND_LINES = 256
};

typedef union total {
    struct {
        double sum, lost;
    };
    uint64_t integer;
} total;

typedef struct job {
    td_lines lines;
    td_dtype dtype;
    bool across; /* lines lie side by side in memory, so a band advances as one */
    int64_t band_lines, bands_per_row, bands, bands_per_piece;
    int64_t pass_length, start, count; /* the last two are of this pass */
    total *totals;                     /* NULL if there is one pass */
} job;

static inline void add(td_dtype dtype, total *t, const void *from, void *to)
{
    if (dtype == TD_INT64) {
        *(uint64_t *)to = t->integer += *(const uint64_t *)from;
    } else if (dtype == TD_FLOAT32) {
        *(float *)to = (float)(t->sum += *(const float *)from);
    } else {
        /* Knuth's two-sum gives the rounding error of each addition exactly. */
        double x = *(const double *)from, sum = t->sum + x, added = sum - t->sum;
        t->lost += (t->sum - (sum - added)) + (x - added);
        t->sum = sum;
        *(double *)to = isfinite(t->lost) ? sum - (0 - t->lost) : sum; /* keeps -0 */
    }
}

static inline __attribute__((always_inline)) void scan_band(const job *j, td_dtype dtype,
                                                            td_line at, int64_t lines, total *t)
{
    const int64_t from_next = j->lines.iter.strides[0][0], to_next = j->lines.iter.strides[0][1];
    const int64_t start = j->start, end = start + j->count;
    if (j->across) {
        for (int64_t i = start; i < end; i++)
            for (int64_t line = 0; line < lines; line++)
                add(dtype, &t[line], at.from + i * at.from_stride + line * from_next,
                    at.to + i * at.to_stride + line * to_next);
        return;
    }
    for (int64_t line = 0; line < lines; line++) {
        total held = t[line];
        for (int64_t i = start; i < end; i++)
            add(dtype, &held, at.from + i * at.from_stride + line * from_next,
                at.to + i * at.to_stride + line * to_next);
        t[line] = held;
    }
}

static void scan_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    const total nothing = j->dtype == TD_INT64 ? (total){.integer = 0} : (total){.sum = -0.0};
    int64_t end = td_min((piece + 1) * j->bands_per_piece, j->bands), row = j->lines.iter.dims[0];
    for (int64_t band = piece * j->bands_per_piece; band < end; band++) {
        int64_t column = band % j->bands_per_row * j->band_lines;
        int64_t first = band / j->bands_per_row * row + column;
        int64_t lines = td_min(j->band_lines, row - column);
        total *t = j->totals ? j->totals + first : scratch;
        for (int64_t line = 0; j->start == 0 && line < lines; line++)
            t[line] = nothing;
        td_line at = td_lines_at(&j->lines, first);
        if (j->dtype == TD_FLOAT32) /* a constant dtype leaves one case in each loop */
            scan_band(j, TD_FLOAT32, at, lines, t);
        else if (j->dtype == TD_FLOAT64)
            scan_band(j, TD_FLOAT64, at, lines, t);
        else
            scan_band(j, TD_INT64, at, lines, t);
    }
}

/* False if there is nothing to do. */
static bool init_job(job *j, const td_scan *scan)
{
    *j = (job){.dtype = scan->from.dtype};
    if (td_shape_count(&scan->from.shape) == 0)
        return false;
    td_lines_init(&j->lines, &scan->to, &scan->from, scan->axis);
    int64_t length = j->lines.length, row = j->lines.iter.dims[0];
    j->across = row >= 8 && llabs(j->lines.iter.strides[0][1]) < llabs(j->lines.first.to_stride);
    int64_t wanted = j->across ? BAND_LINES : td_max(PIECE_ELEMENTS / length, 1);
    j->band_lines = td_min(td_min(wanted, BAND_LINES), row);
    j->pass_length = td_min(PIECE_ELEMENTS / j->band_lines, length);
    j->bands_per_row = td_ceil_div(row, j->band_lines);
    j->bands = j->lines.count / row * j->bands_per_row;
    j->bands_per_piece = PIECE_ELEMENTS / td_max(j->band_lines * j->pass_length, 16);
    return true;
}

size_t td_scan_workspace(const td_scan *scan)
{
    job j;
    bool passes = init_job(&j, scan) && j.pass_length < j.lines.length;
    return passes ? (size_t)j.lines.count * sizeof(total) : 0;
}

static td_line reversed(td_line line, int64_t length)
{
    return (td_line){line.from + (length - 1) * line.from_stride,
                     line.to + (length - 1) * line.to_stride, -line.from_stride, -line.to_stride};
}

bool td_scan_run(td_ctx *cx, const td_scan *scan)
{
    job j;
    if (!init_job(&j, scan))
        return true;
    if (scan->reverse)
        j.lines.first = reversed(j.lines.first, j.lines.length);
    j.totals = j.pass_length < j.lines.length ? scan->workspace : NULL;
    bool ok = true;
    for (; ok && j.start < j.lines.length; j.start += j.count) {
        j.count = td_min(j.pass_length, j.lines.length - j.start);
        ok = td_parallel(cx, td_ceil_div(j.bands, j.bands_per_piece), scan_piece, &j);
    }
    return ok;
}
