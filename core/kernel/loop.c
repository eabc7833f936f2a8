/* Running a fused loop: gather a tile, run the program on it, scatter it, and fold it. */
#include "core/kernel/loop.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/copy_tile.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/tiling.h"
#include "core/kernel/variant.h"

TD_PICK_BY_ISA(td_tile_kernels, td_tiles)

/* A fold combines RADIX tiles on each level before it carries to the next, like a counter. The odd
 * cache line in a register keeps registers from aliasing each other in L1. */
enum {
    RADIX = 4,
    LEVELS = 9,
    FOLD_REGISTERS = TD_MAX_FOLDS * LEVELS
};

_Static_assert(1 << 2 * (LEVELS - 1) >= TD_LONGEST_SEGMENT, "the top level never carries");
_Static_assert((TD_MAX_SLOTS + FOLD_REGISTERS) * (TD_TILE_BYTES + TD_ALIGN) <=
                       TD_LOOP_SCRATCH_BYTES &&
                   (TD_FEW_SLOTS + FOLD_REGISTERS) * (2 * TD_TILE_BYTES + TD_ALIGN) <=
                       TD_LOOP_SCRATCH_BYTES,
               "the registers fit the scratch");

/* With less to compute or to read, the hardware's own prefetching does as well. */
enum {
    STREAM_INSTRUCTIONS = 2,
    STREAM_BYTES = 1 << 20,
    SHARE_BITS = 16,
    BYPASS_BYTES = 48 << 20 /* a loop that moves this much pushes its own results out of cache */
};

typedef struct folder {
    td_pointwise_fn *combine;
    td_row_fold_fn *fold_rows;
    size_t size;
    size_t result_bytes; /* of one segment */
    bool consumes;       /* it is the last to read a temporary */
} folder;

typedef struct job {
    const td_loop *loop;
    /* Called directly: passing planes by value waits for the last kernel's stores to drain. */
    const td_tile_kernels *tiles;
    char *data[TD_MAX_OPERANDS]; /* a fold's may be its partial results, in the workspace */
    size_t size[TD_MAX_OPERANDS];
    uint32_t bypassing; /* a bit for each output that is written past the caches */
    int streams;        /* the operands that come from beyond the cache in one long run */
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
    uint32_t copied; /* a bit for each view whose slot is its register */
    level levels[TD_MAX_FOLDS][LEVELS];
} machine;

static char *register_at(const machine *m, int index)
{
    return m->registers + index * (m->job->tiling.slot_bytes + TD_ALIGN);
}

static td_plane packed(char *data, int64_t cols, size_t size)
{
    return (td_plane){data, cols * (int64_t)size, (int64_t)size};
}

static inline td_plane tile_of(const machine *m, int operand)
{
    const td_tiling *t = &m->job->tiling;
    return (td_plane){m->job->data[operand] + td_tile_offset(t, &m->tile, operand),
                      t->iter.strides[1][operand], t->iter.strides[0][operand]};
}

static bool bypasses(const job *j, int slot)
{
    return slot < TD_MAX_OPERANDS && j->bypassing >> slot & 1;
}

/* Points a view's slot at its memory if the tile is contiguous there, or else at its register. A
 * scalar or a row of biases is gathered once, and found in place after that. */
static void bind(machine *m, int operand)
{
    size_t size = m->job->size[operand];
    int64_t rows = m->tile.rows, cols = m->tile.cols;
    td_plane tile = tile_of(m, operand);
    if (!bypasses(m->job, operand) && (cols == 1 || tile.col_stride == (int64_t)size) &&
        (rows == 1 || tile.row_stride == cols * (int64_t)size)) {
        m->slots[operand] = tile.data;
        m->copied &= ~(1U << operand);
        return;
    }
    m->copied |= 1U << operand;
    m->slots[operand] = register_at(m, operand);
    if (operand >= m->job->loop->inputs ||
        (m->gathered[operand].from == tile.data && m->gathered[operand].cols == cols &&
         m->gathered[operand].rows >= rows))
        return;
    td_plane slot = packed(m->slots[operand], cols, size);
    m->job->tiles->copy((int64_t)size, rows, cols, &slot, &tile);
    m->gathered[operand].from = tile.data;
    m->gathered[operand].rows = rows;
    m->gathered[operand].cols = cols;
}

static void scatter(const machine *m, int operand)
{
    size_t size = m->job->size[operand];
    if (!((m->copied & ~m->job->bypassing) >> operand & 1))
        return;
    td_plane tile = tile_of(m, operand), slot = packed(m->slots[operand], m->tile.cols, size);
    m->job->tiles->copy((int64_t)size, m->tile.rows, m->tile.cols, &tile, &slot);
}

/* Most tiles are one step on from the last, along the first axis of the walk, and of its size. */
static void bind_all(machine *m, bool stepped)
{
    const td_tiling *t = &m->job->tiling;
    int axis = t->order[0], count = m->job->loop->inputs + m->job->loop->outputs;
    int64_t step = axis == 0 ? t->cols : axis == 1 ? t->rows : 1;
    for (int i = 0; i < count; i++) {
        int64_t stride = t->iter.strides[axis][i];
        if (stepped && !(m->copied >> i & 1))
            m->slots[i] += step * stride;
        else if (!stepped || stride)
            bind(m, i);
    }
}

/* As soon as it is made, so that the stores drain during the instructions that follow. */
static void bypass(const machine *m, int operand)
{
    size_t size = m->job->size[operand];
    td_plane tile = tile_of(m, operand), slot = packed(m->slots[operand], m->tile.cols, size);
    m->job->tiles->stream((int64_t)size, 1, m->tile.rows * m->tile.cols, &tile, &slot);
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

/* For a register whose contents are needed no more. An empty level trades its own for it. */
static void consume(const folder *f, level *into, char **from, size_t count)
{
    if (into->count) {
        absorb(f, into, *from, count);
        return;
    }
    char *spare = into->data;
    *into = (level){*from, count, into->tiles + 1};
    *from = spare;
}

static void carry(const folder *f, level *from)
{
    consume(f, from + 1, &from->data, from->count);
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
        size_t bytes = count * j->size[j->stream[i]];
        size_t first = (bytes / TD_ALIGN * j->share * (size_t)instruction) >> SHARE_BITS;
        size_t end = (bytes / TD_ALIGN * j->share * (size_t)(instruction + 1)) >> SHARE_BITS;
        for (size_t line = first; line < end; line++)
            td_prefetch(m->slots[j->stream[i]], (int64_t)(bytes + line * TD_ALIGN), TD_TO_L2);
    }
}

static void run_tile(machine *m)
{
    const td_loop *loop = m->job->loop;
    size_t count = (size_t)(m->tile.rows * m->tile.cols);
    for (int i = 0; i < loop->instructions; i++) {
        const td_instruction *op = &loop->code[i];
        prefetch(m, i, count);
        op->run(count, m->slots[op->out], m->slots[op->in[0]], m->slots[op->in[1]],
                m->slots[op->in[2]]);
        if (bypasses(m->job, op->out))
            bypass(m, op->out);
    }
    for (int i = 0; i < loop->outputs; i++)
        scatter(m, loop->inputs + i);
    for (int i = 0; i < loop->folds; i++) {
        char **slot = &m->slots[loop->fold[i].slot];
        if (m->job->folders[i].consumes)
            consume(&m->job->folders[i], m->levels[i], slot, count);
        else
            absorb(&m->job->folders[i], m->levels[i], *slot, count);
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
    td_plane to = tile_of(m, operand), from = packed(result, cols, f->size);
    to.data += (size_t)segment * f->result_bytes;
    m->job->tiles->copy((int64_t)f->size, rows, cols, &to, &from);
    top->count = 0;
    top->tiles = 0;
}

static void start_machine(machine *m, const job *j, char *scratch)
{
    m->job = j;
    m->registers = scratch;
    m->copied = 0;
    for (int i = 0; i < j->tiling.slots; i++)
        m->slots[i] = register_at(m, i);
    for (int i = 0; i < j->loop->inputs; i++)
        m->gathered[i].from = NULL;
    for (int i = 0; i < j->loop->folds; i++)
        for (int l = 0; l < LEVELS; l++)
            m->levels[i][l] =
                (level){.data = register_at(m, j->tiling.slots + l * j->loop->folds + i)};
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
    bool stepped = false;
    for (int64_t chain = 0; chain < chains; chain++) {
        for (int64_t done = 1; done <= length; done++) {
            bind_all(&m, stepped);
            run_tile(&m);
            for (int i = 0; done == length && i < j->loop->folds; i++)
                finish_fold(&m, i, segment);
            stepped = td_tile_next(t, &m.tile);
        }
    }
    if (j->bypassing)
        j->tiles->fence();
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

static bool fold_consumes(const td_loop *loop, int fold)
{
    for (int later = fold + 1; later < loop->folds; later++)
        if (loop->fold[later].slot == loop->fold[fold].slot)
            return false;
    return loop->fold[fold].slot >= loop->inputs + loop->outputs + loop->folds;
}

/* All but the tiling. A job is not zeroed first: its iterator is large, and small loops are many.
 */
static void start_job(job *j, td_isa isa, const td_loop *loop, const td_view *views)
{
    int operands = loop->inputs + loop->outputs + loop->folds;
    j->loop = loop;
    j->tiles = td_tiles_for(isa);
    j->streams = 0;
    j->bypassing = 0;
    for (int i = 0; i < operands; i++) {
        j->data[i] = views[i].data;
        j->size[i] = td_dtype_size(views[i].dtype);
    }
    for (int i = 0, at = operands - loop->folds; i < loop->folds; i++, at++)
        j->folders[i] = (folder){td_pointwise_kernel(isa, loop->fold[i].kernel, views[at].dtype),
                                 td_row_fold_kernel(isa, loop->fold[i].kernel, views[at].dtype),
                                 j->size[at], bytes_of(&views[at]), fold_consumes(loop, i)};
}

/* An ordinary store first reads its line from memory, unless an input has just brought it in. */
static void find_bypassing(job *j, const td_view *views)
{
    const td_tiling *t = &j->tiling;
    int inputs = j->loop->inputs, operands = inputs + j->loop->outputs;
    size_t moved = 0;
    for (int i = 0; bytes_of(views) >= STREAM_BYTES && i < operands; i++)
        moved += td_view_is_dense(&views[i]) ? bytes_of(&views[i]) : 0;
    for (int i = inputs; moved >= BYPASS_BYTES && i < operands; i++) {
        int64_t size = (int64_t)j->size[i];
        bool bypass = t->iter.strides[0][i] == size &&
                      (t->rows == 1 || t->iter.strides[1][i] == t->cols * size);
        for (int input = 0; input < inputs; input++)
            bypass &= j->data[input] != j->data[i];
        j->bypassing |= (uint32_t)bypass << i;
    }
}

static void find_streams(job *j, const td_view *views)
{
    if (j->loop->instructions < STREAM_INSTRUCTIONS || bytes_of(views) < STREAM_BYTES)
        return;
    for (int i = 0; i < j->loop->inputs + j->loop->outputs; i++)
        if (td_view_is_dense(&views[i]) && !bypasses(j, i))
            j->stream[j->streams++] = i;
    j->share = (size_t)td_ceil_div(1 << SHARE_BITS, j->loop->instructions);
}

bool td_loop_run(td_ctx *cx, const td_loop *loop, const td_view *views, void *workspace)
{
    job j;
    start_job(&j, cx->isa, loop, views);
    td_tiling_init(&j.tiling, loop, views);
    find_bypassing(&j, views);
    find_streams(&j, views);
    int first = loop->inputs + loop->outputs;
    int64_t segments = j.tiling.segments;
    char *spare = workspace;
    for (int at = first; segments > 1 && at < first + loop->folds; at++) {
        j.data[at] = spare;
        spare += partials_bytes(&views[at], segments);
    }
    int64_t pieces = td_ceil_div(j.tiling.chains, j.tiling.chains_per_piece) * segments;
    bool ok = td_parallel(cx, pieces, run_piece, &j);
    for (int at = first; ok && segments > 1 && at < first + loop->folds; at++) {
        td_loop next;
        td_view pair[2];
        second_pass(loop->fold[at - first].kernel, &views[at], j.data[at], segments, &next, pair);
        ok = td_loop_run(cx, &next, pair, spare);
    }
    return ok;
}

void td_loop_run_block(td_isa isa, const td_loop *loop, const td_view *views, td_loop_block block,
                       void *scratch)
{
    job j;
    start_job(&j, isa, loop, views);
    td_tiling_init_block(&j.tiling, loop, views, block.rows, block.cols);
    for (int i = 0; i < loop->inputs + loop->outputs + loop->folds; i++) {
        int64_t row = i < loop->inputs + loop->outputs ? block.row : block.fold_row;
        j.data[i] +=
            (row * views[i].strides[0] + block.col * views[i].strides[1]) * (int64_t)j.size[i];
    }
    run_piece(&j, 0, scratch);
}
