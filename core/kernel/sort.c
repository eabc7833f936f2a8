/* Elements of every dtype and both directions become unsigned keys that sort upwards. A line is cut
 * into runs that are sorted in scratch, and the runs of a long line are then merged in rounds, each
 * cut into short pieces. At every stage, only the first k of a run are kept. */
#include "core/kernel/sort.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/lines.h"

typedef struct item {
    uint64_t key;
    int64_t position;
} item;

enum {
    RUN = TD_SCRATCH_BYTES / (4 * sizeof(item)),
    FEW = 8,                /* items, which are sorted by insertion */
    BATCH_ITEMS = 64 * RUN, /* long lines go together until they fill this much workspace */
};

/* ---- Keys ---- */

typedef struct coding {
    size_t size;
    uint64_t sign;     /* the sign bit, or 0 if there is none */
    uint64_t infinity; /* its bits, or 0 for integers */
    uint64_t flip;     /* all the key's bits if the order is descending */
} coding;

static coding coding_of(td_dtype dtype, bool descending)
{
    static const uint64_t infinities[TD_DTYPE_COUNT] = {[TD_FLOAT16] = 0x7c00,
                                                        [TD_BFLOAT16] = 0x7f80,
                                                        [TD_FLOAT32] = 0x7f800000,
                                                        [TD_FLOAT64] = 0x7ff0000000000000};
    size_t size = td_dtype_size(dtype);
    uint64_t top = (uint64_t)1 << (8 * size - 1);
    return (coding){size, dtype <= TD_UINT8 ? 0 : top, infinities[dtype],
                    descending ? top | (top - 1) : 0};
}

static inline uint64_t key_of(coding c, const void *at)
{
    uint64_t bits = c.size == 4   ? *(const uint32_t *)at
                    : c.size == 8 ? *(const uint64_t *)at
                    : c.size == 2 ? *(const uint16_t *)at
                                  : *(const uint8_t *)at;
    if (!c.infinity)
        return bits ^ c.sign ^ c.flip;
    uint64_t magnitude = bits & (c.sign - 1), negative = -(uint64_t)(bits != magnitude);
    uint64_t key = c.sign + ((magnitude ^ negative) - negative);
    return (magnitude > c.infinity ? c.sign + c.infinity + 1 : key) ^ c.flip;
}

/* ---- Stable sorts of items in cache ---- */

typedef struct items {
    item *at;
    int64_t count;
} items;

static void insertion_sort(item *at, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        item moving = at[i];
        int64_t hole = i;
        for (; hole > 0 && moving.key < at[hole - 1].key; hole--)
            at[hole] = at[hole - 1];
        at[hole] = moving;
    }
}

/* Writes the first `count` of the two in order, with `a` winning ties. */
static void merge(item *to, int64_t count, items a, items b)
{
    int64_t i = 0, k = 0;
    for (; count > 0 && i < a.count && k < b.count; count--) {
        bool second = b.at[k].key < a.at[i].key;
        *to++ = *(second ? b.at + k : a.at + i);
        k += second;
        i += !second;
    }
    memcpy(to, i < a.count ? a.at + i : b.at + k, (size_t)count * sizeof *to);
}

/* The sorts move items between two arrays, and leave `at` as the one that holds them. */
typedef struct sorter {
    item *at, *spare;
} sorter;

static sorter swapped(sorter s)
{
    return (sorter){s.spare, s.at};
}

static sorter merge_sort(sorter s, int64_t count)
{
    for (int64_t start = 0; start < count; start += FEW)
        insertion_sort(s.at + start, td_min(FEW, count - start));
    for (int64_t width = FEW; width < count; width *= 2, s = swapped(s)) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t both = td_min(2 * width, count - start), first = td_min(width, both);
            merge(s.spare + start, both, (items){s.at + start, first},
                  (items){s.at + start + first, both - first});
        }
    }
    return s;
}

static sorter radix_sort(sorter s, int64_t count, size_t key_bytes)
{
    for (size_t shift = 0; shift < 8 * key_bytes; shift += 8) {
        uint32_t next[256] = {0};
        for (int64_t i = 0; i < count; i++)
            next[s.at[i].key >> shift & 255]++;
        if (next[s.at->key >> shift & 255] == count)
            continue;
        for (uint32_t digit = 0, before = 0; digit < 256; digit++) {
            uint32_t these = next[digit];
            next[digit] = before;
            before += these;
        }
        for (int64_t i = 0; i < count; i++)
            s.spare[next[s.at[i].key >> shift & 255]++] = s.at[i];
        s = swapped(s);
    }
    return s;
}

static sorter sort_items(sorter s, int64_t count, size_t key_bytes)
{
    return count > 24 * (int64_t)key_bytes ? radix_sort(s, count, key_bytes) : merge_sort(s, count);
}

/* ---- Runs ---- */

typedef struct job {
    td_lines lines;
    coding coding;
    int64_t k;

    /* For lines of several runs. */
    int64_t kept;        /* the items that a line has at most */
    int64_t batch_lines; /* how many lines the workspace holds */
    int64_t first_line;  /* of this batch */
    int64_t span;        /* the elements that each run stands for, in this round */
    sorter space;
} job;

/* The first k of a run's elements, in order. Candidates gather until they are twice that many, and
 * are then cut back to k, whose worst a later element must beat. */
static items sort_run(const job *j, td_line line, int64_t start, void *scratch)
{
    const coding c = j->coding;
    sorter s = {scratch, (item *)scratch + RUN};
    int64_t end = td_min(start + RUN, j->lines.length), count = 0, room = 2 * j->k + FEW;
    uint64_t worst = UINT64_MAX;
    for (int64_t i = start; i < end; i++) {
        uint64_t key = key_of(c, line.from + i * line.from_stride);
        if (key >= worst && count >= j->k)
            continue;
        s.at[count++] = (item){key, i};
        if (count == room) {
            s = sort_items(s, count, c.size);
            count = j->k;
            worst = s.at[count - 1].key;
        }
    }
    return (items){sort_items(s, count, c.size).at, td_min(count, j->k)};
}

static void write_positions(td_line line, int64_t start, items sorted)
{
    for (int64_t i = 0; i < sorted.count; i++)
        *(int64_t *)(line.to + (start + i) * line.to_stride) = sorted.at[i].position;
}

static int64_t short_lines_per_piece(const job *j)
{
    return RUN / td_max(j->lines.length, FEW);
}

static void short_lines_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    int64_t first = piece * short_lines_per_piece(j);
    int64_t end = td_min(first + short_lines_per_piece(j), j->lines.count);
    for (int64_t index = first; index < end; index++) {
        td_line line = td_lines_at(&j->lines, index);
        write_positions(line, 0, sort_run(j, line, 0, scratch));
    }
}

/* ---- Long lines. `line` counts within the batch. ---- */

static int64_t runs_per_line(const job *j, int64_t span)
{
    return td_ceil_div(j->lines.length, span);
}

/* A run past the line's end is empty. */
static items run_in(const job *j, item *array, int64_t line, int64_t span, int64_t run)
{
    int64_t elements = td_min(span, j->lines.length - run * span);
    if (elements <= 0)
        return (items){array, 0};
    return (items){array + line * j->kept + run * td_min(span, j->k), td_min(elements, j->k)};
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    int64_t line = piece / runs_per_line(j, RUN), run = piece % runs_per_line(j, RUN);
    items sorted = sort_run(j, td_lines_at(&j->lines, j->first_line + line), run * RUN, scratch);
    memcpy(run_in(j, j->space.at, line, RUN, run).at, sorted.at,
           (size_t)sorted.count * sizeof(item));
}

/* How many of the first `count` merged items come from `a`. */
static int64_t share_of_first(items a, items b, int64_t count)
{
    int64_t low = td_max(count - b.count, 0), high = td_min(count, a.count);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (b.at[count - middle - 1].key < a.at[middle].key)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static items after(items all, int64_t skipped)
{
    return (items){all.at + skipped, all.count - skipped};
}

static int64_t pieces_per_run(const job *j, int64_t span)
{
    return td_ceil_div(td_min(span, j->k), RUN);
}

static void merge_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    (void)scratch;
    int64_t pieces = pieces_per_run(j, 2 * j->span), pairs = runs_per_line(j, 2 * j->span);
    int64_t start = piece % pieces * RUN, pair = piece / pieces % pairs;
    int64_t line = piece / pieces / pairs;
    items to = run_in(j, j->space.spare, line, 2 * j->span, pair);
    if (start >= to.count)
        return;
    items a = run_in(j, j->space.at, line, j->span, 2 * pair);
    items b = run_in(j, j->space.at, line, j->span, 2 * pair + 1);
    int64_t share = share_of_first(a, b, start);
    merge(to.at + start, td_min(RUN, to.count - start), after(a, share), after(b, start - share));
}

static void write_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    (void)scratch;
    int64_t pieces = pieces_per_run(j, j->span), line = piece / pieces;
    int64_t start = piece % pieces * RUN;
    items rest = after(run_in(j, j->space.at, line, j->span, 0), start);
    write_positions(td_lines_at(&j->lines, j->first_line + line), start,
                    (items){rest.at, td_min(rest.count, RUN)});
}

static bool sort_batch(td_ctx *cx, job *j, int64_t lines)
{
    bool ok = td_parallel(cx, lines * runs_per_line(j, RUN), run_piece, j);
    for (j->span = RUN; ok && j->span < j->lines.length; j->span *= 2) {
        int64_t pieces = runs_per_line(j, 2 * j->span) * pieces_per_run(j, 2 * j->span);
        ok = td_parallel(cx, lines * pieces, merge_piece, j);
        j->space = swapped(j->space);
    }
    return ok && td_parallel(cx, lines * pieces_per_run(j, j->span), write_piece, j);
}

/* ---- The whole ---- */

/* False if there is nothing to do. */
static bool init_job(job *j, const td_sort *sort)
{
    *j = (job){.coding = coding_of(sort->from.dtype, sort->descending),
               .k = sort->to.shape.dims[sort->axis]};
    if (td_shape_count(&sort->to.shape) == 0)
        return false;
    td_lines_init(&j->lines, &sort->to, &sort->from, sort->axis);
    if (j->lines.length > RUN) {
        j->kept = td_min(runs_per_line(j, RUN) * td_min(RUN, j->k), j->lines.length);
        j->batch_lines = td_min(td_max(BATCH_ITEMS / j->kept, 1), j->lines.count);
    }
    return true;
}

size_t td_sort_workspace(const td_sort *sort)
{
    job j;
    return init_job(&j, sort) ? 2 * (size_t)(j.batch_lines * j.kept) * sizeof(item) : 0;
}

bool td_sort_run(td_ctx *cx, const td_sort *sort)
{
    job j;
    if (!init_job(&j, sort))
        return true;
    if (j.lines.length <= RUN)
        return td_parallel(cx, td_ceil_div(j.lines.count, short_lines_per_piece(&j)),
                           short_lines_piece, &j);
    j.space = (sorter){sort->workspace, (item *)sort->workspace + j.batch_lines * j.kept};
    bool ok = true;
    for (; ok && j.first_line < j.lines.count; j.first_line += j.batch_lines)
        ok = sort_batch(cx, &j, td_min(j.batch_lines, j.lines.count - j.first_line));
    return ok;
}
