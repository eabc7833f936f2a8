/* Running a fused loop: gather a tile, run the program on it, scatter it, and fold it. */
#include "core/kernel/loop.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/copy.h"
#include "core/kernel/tiling.h"

/* A fold combines RADIX tiles on each level before it carries to the next, like a counter. The odd
 * cache line in a register keeps registers from aliasing each other in L1. */
enum {
    RADIX = 4,
    LEVELS = 9,
    REGISTER_BYTES = TD_TILE_BYTES + TD_ALIGN
};

_Static_assert(1 << 2 * (LEVELS - 1) >= TD_LONGEST_SEGMENT, "the top level never carries");
_Static_assert((TD_MAX_SLOTS + TD_MAX_FOLDS * LEVELS) * REGISTER_BYTES <= TD_SCRATCH_BYTES,
               "the registers fit the scratch");

/* With less to compute or to read, the hardware's own prefetching does as well. */
enum {
    STREAM_INSTRUCTIONS = 2,
    STREAM_BYTES = 1 << 20,
    SHARE_BITS = 16
};

typedef struct folder {
    td_pointwise_fn *combine;
    td_row_fold_fn *fold_rows;
    size_t size;
    char *results;       /* the fold's view, or its partial results in the workspace */
    size_t result_bytes; /* of one segment */
} folder;

typedef struct job {
    const td_loop *loop;
    const td_view *views;
    td_isa isa;
    int slots;
    int streams; /* the operands that come from beyond the cache in one long run */
    int stream[TD_MAX_OPERANDS];
    size_t share; /* one over the number of instructions, in fixed point */
    folder folders[TD_MAX_FOLDS];
    td_tiling tiling;
} job;

typedef struct level {
    char *data;
    size_t count; /* elements held */
    int tiles;
} level;

/* The state of one piece. */
typedef struct machine {
    const job *job;
    char *registers;
    td_tile tile;
    char *slots[TD_MAX_SLOTS];
    struct {
        const char *from;
        int64_t rows, cols;
    } gathered[TD_MAX_OPERANDS];
    level levels[TD_MAX_FOLDS][LEVELS];
} machine;

static char *register_at(const machine *m, int index)
{
    return m->registers + (size_t)index * REGISTER_BYTES;
}

static td_plane packed(char *data, int64_t cols, size_t size)
{
    return (td_plane){data, cols * (int64_t)size, (int64_t)size};
}

static td_plane tile_of(const machine *m, int operand, char *base)
{
    const td_tiling *t = &m->job->tiling;
    return (td_plane){base + td_tile_offset(t, &m->tile, operand), t->iter.strides[1][operand],
                      t->iter.strides[0][operand]};
}

/* Points a view's slot at its memory if the tile is contiguous there, or else at its register. A
 * scalar or a row of biases is gathered once, and found in place after that. */
static void bind(machine *m, int operand)
{
    const td_view *view = &m->job->views[operand];
    size_t size = td_dtype_size(view->dtype);
    int64_t rows = m->tile.rows, cols = m->tile.cols;
    td_plane tile = tile_of(m, operand, view->data);
    if ((cols == 1 || tile.col_stride == (int64_t)size) &&
        (rows == 1 || tile.row_stride == cols * (int64_t)size)) {
        m->slots[operand] = tile.data;
        return;
    }
    m->slots[operand] = register_at(m, operand);
    if (operand >= m->job->loop->inputs ||
        (m->gathered[operand].from == tile.data && m->gathered[operand].cols == cols &&
         m->gathered[operand].rows >= rows))
        return;
    td_copy_tile(m->job->isa, size, rows, cols, packed(m->slots[operand], cols, size), tile);
    m->gathered[operand].from = tile.data;
    m->gathered[operand].rows = rows;
    m->gathered[operand].cols = cols;
}

static void scatter(const machine *m, int operand)
{
    const td_view *view = &m->job->views[operand];
    size_t size = td_dtype_size(view->dtype);
    if (m->slots[operand] == register_at(m, operand))
        td_copy_tile(m->job->isa, size, m->tile.rows, m->tile.cols, tile_of(m, operand, view->data),
                     packed(m->slots[operand], m->tile.cols, size));
}

/* A tile at the edge is shorter than the rest, so the two counts may differ. */
static void absorb(const folder *f, level *into, const char *from, size_t count)
{
    size_t both = count < into->count ? count : into->count;
    if (both)
        f->combine(both, into->data, into->data, from, NULL);
    if (count > both) {
        memcpy(into->data + both * f->size, from + both * f->size, (count - both) * f->size);
        into->count = count;
    }
    into->tiles++;
}

static void carry(const folder *f, level *from)
{
    absorb(f, from + 1, from->data, from->count);
    from->count = 0;
    from->tiles = 0;
}

/* A program stalls on memory in its first instructions and leaves the bus idle in the rest, unless
 * each instruction asks for its share of the next tile. A share of every stream is faster than all
 * of one stream: a burst overfills the queue of misses, and stalls too. */
static void prefetch(const machine *m, int instruction, size_t count)
{
    const job *j = m->job;
    for (int i = 0; i < j->streams; i++) {
        size_t bytes = count * td_dtype_size(j->views[j->stream[i]].dtype);
        size_t first = (bytes / TD_ALIGN * j->share * (size_t)instruction) >> SHARE_BITS;
        size_t end = (bytes / TD_ALIGN * j->share * (size_t)(instruction + 1)) >> SHARE_BITS;
        for (size_t line = first; line < end; line++)
            __builtin_prefetch(
                (const void *)((uintptr_t)m->slots[j->stream[i]] + bytes + line * TD_ALIGN), 0, 2);
    }
}

static void run_tile(machine *m)
{
    const td_loop *loop = m->job->loop;
    size_t count = (size_t)(m->tile.rows * m->tile.cols);
    for (int i = 0; i < loop->inputs + loop->outputs; i++)
        bind(m, i);
    for (int i = 0; i < loop->instructions; i++) {
        const td_instruction *op = &loop->code[i];
        prefetch(m, i, count);
        op->kernel(count, m->slots[op->out], m->slots[op->in[0]], m->slots[op->in[1]],
                   m->slots[op->in[2]]);
    }
    for (int i = 0; i < loop->outputs; i++)
        scatter(m, loop->inputs + i);
    for (int i = 0; i < loop->folds; i++) {
        absorb(&m->job->folders[i], m->levels[i], m->slots[loop->fold[i].slot], count);
        for (level *l = m->levels[i]; l->tiles == RADIX; l++)
            carry(&m->job->folders[i], l);
    }
}

/* Folds the rows into the first, by halves, which is pairwise and needs only long runs. */
static void fold_columns(const folder *f, char *data, int64_t rows, int64_t cols)
{
    for (int64_t half; (half = rows / 2) > 0; rows -= half)
        f->combine((size_t)(half * cols), data, data, data + (rows - half) * cols * f->size, NULL);
}

/* Empties a fold's levels into its results. The machine is on the last tile of the chain. */
static void finish_fold(machine *m, int fold, int64_t segment)
{
    const folder *f = &m->job->folders[fold];
    const bool *folded = m->job->tiling.folded;
    level *top = m->levels[fold];
    for (int64_t reach = RADIX; reach <= m->job->tiling.segment_length; reach *= RADIX)
        carry(f, top++);
    int operand = m->job->loop->inputs + m->job->loop->outputs + fold;
    int64_t rows = folded[1] ? 1 : m->tile.rows, cols = folded[0] ? 1 : m->tile.cols;
    char *result = folded[0] ? register_at(m, operand) : top->data;
    if (folded[0])
        f->fold_rows((size_t)rows, top->count / (size_t)rows, result, top->data);
    else if (folded[1])
        fold_columns(f, top->data, (int64_t)top->count / cols, cols);
    td_copy_tile(m->job->isa, f->size, rows, cols,
                 tile_of(m, operand, f->results + (size_t)segment * f->result_bytes),
                 packed(result, cols, f->size));
    top->count = 0;
    top->tiles = 0;
}

static void start_machine(machine *m, const job *j, char *scratch)
{
    m->job = j;
    m->registers = scratch;
    for (int i = 0; i < j->slots; i++)
        m->slots[i] = register_at(m, i);
    for (int i = 0; i < j->loop->inputs; i++)
        m->gathered[i].from = NULL;
    for (int i = 0; i < j->loop->folds; i++)
        for (int l = 0; l < LEVELS; l++)
            m->levels[i][l] = (level){.data = register_at(m, j->slots + l * j->loop->folds + i)};
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    const td_tiling *t = &j->tiling;
    int64_t segment = piece % t->segments, first = piece / t->segments * t->chains_per_piece;
    int64_t chains = td_min(t->chains_per_piece, t->chains - first);
    int64_t length = td_min(t->segment_length, t->chain_length - segment * t->segment_length);
    machine m;
    start_machine(&m, j, scratch);
    td_tile_seek(t, &m.tile, first * t->chain_length + segment * t->segment_length);
    for (int64_t chain = 0; chain < chains; chain++) {
        for (int64_t done = 1; done <= length; done++) {
            run_tile(&m);
            for (int i = 0; done == length && i < j->loop->folds; i++)
                finish_fold(&m, i, segment);
            td_tile_next(t, &m.tile);
        }
    }
}

static size_t bytes_of(const td_view *view)
{
    return (size_t)td_shape_count(&view->shape) * td_dtype_size(view->dtype);
}

static size_t partials_bytes(const td_view *result, int64_t segments)
{
    return td_size_align(td_size_mul(bytes_of(result), (size_t)segments), TD_ALIGN);
}

/* The loop that folds the segments' partial results, and its two views. */
static void second_pass(td_kernel kernel, const td_view *result, char *partials, int64_t segments,
                        td_loop *loop, td_view *views)
{
    int64_t count = td_shape_count(&result->shape);
    *loop = (td_loop){
        .inputs = 1, .folds = 1, .widest = td_dtype_size(result->dtype), .fold = {{kernel, 0}}};
    views[0] = td_view_dense(result->dtype, &(td_shape){2, {segments, count}}, partials);
    views[1] = td_view_dense(result->dtype, &(td_shape){2, {1, count}}, result->data);
}

size_t td_loop_workspace(const td_loop *loop, const td_view *views)
{
    td_tiling tiling;
    td_tiling_init(&tiling, loop, views);
    size_t bytes = 0;
    for (int i = 0; tiling.segments > 1 && i < loop->folds; i++) {
        const td_view *result = &views[loop->inputs + loop->outputs + i];
        td_loop next;
        td_view pair[2];
        second_pass(loop->fold[i].kernel, result, NULL, tiling.segments, &next, pair);
        bytes = td_size_add(bytes, partials_bytes(result, tiling.segments));
        bytes = td_size_add(bytes, td_loop_workspace(&next, pair));
    }
    return bytes;
}

static int count_slots(const td_loop *loop)
{
    int slots = loop->inputs + loop->outputs + loop->folds;
    for (int i = 0; i < loop->instructions; i++)
        slots = (int)td_max(slots, loop->code[i].out + 1);
    return slots;
}

static void find_streams(job *j)
{
    j->streams = 0;
    if (j->loop->instructions < STREAM_INSTRUCTIONS || bytes_of(j->views) < STREAM_BYTES)
        return;
    for (int i = 0; i < j->loop->inputs + j->loop->outputs; i++)
        if (td_view_is_dense(&j->views[i]))
            j->stream[j->streams++] = i;
    j->share = (size_t)td_ceil_div(1 << SHARE_BITS, j->loop->instructions);
}

bool td_loop_run(td_ctx *cx, const td_loop *loop, const td_view *views, void *workspace)
{
    job j; /* not zeroed: the iterator is large, and small loops are many */
    j.loop = loop;
    j.views = views;
    j.isa = cx->isa;
    j.slots = count_slots(loop);
    find_streams(&j);
    td_tiling_init(&j.tiling, loop, views);
    const td_view *results = views + loop->inputs + loop->outputs;
    int64_t segments = j.tiling.segments;
    char *spare = workspace;
    for (int i = 0; i < loop->folds; i++) {
        td_dtype dtype = results[i].dtype;
        j.folders[i] =
            (folder){td_pointwise_kernel(cx->isa, loop->fold[i].kernel, dtype),
                     td_row_fold_kernel(cx->isa, loop->fold[i].kernel, dtype), td_dtype_size(dtype),
                     segments > 1 ? spare : results[i].data, bytes_of(&results[i])};
        if (segments > 1)
            spare += partials_bytes(&results[i], segments);
    }
    int64_t pieces = td_ceil_div(j.tiling.chains, j.tiling.chains_per_piece) * segments;
    bool ok = td_parallel(cx, pieces, run_piece, &j);
    for (int i = 0; ok && segments > 1 && i < loop->folds; i++) {
        td_loop next;
        td_view pair[2];
        second_pass(loop->fold[i].kernel, &results[i], j.folders[i].results, segments, &next, pair);
        ok = td_loop_run(cx, &next, pair, spare);
    }
    return ok;
}
