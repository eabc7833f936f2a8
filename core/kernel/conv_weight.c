/* The weight's gradient is the patch matrix times the transpose of the output's. It is summed in
 * the workspace by [group, tap, filter], and transposed at the end. Where the filters would fill
 * half a vector at most, as in a depthwise layer, the sums are dot products along the pixels. */
#include "core/kernel/conv_weight.h"

#include <string.h>

#include "core/kernel/conv_patches.h"
#include "core/kernel/copy.h"

enum {
    DEPTH = 256,         /* pixels in one running sum */
    WANTED_PIECES = 32,  /* of a round, if there is work for them */
    FEWEST_PIXELS = 512, /* of a part, which must pay for its own copy of the sums */
    GATHER_COST = 4,     /* of an element of a block, in multiply-adds for each lane */
    SUM_PIECE = 2048
};

typedef struct scratch_layout {
    char patches[TD_PADDED_BLOCK_BYTES];
    char rows[TD_BLOCK_BYTES + TD_BLOCK_FILTERS * 2 * TD_ALIGN];
    char columns[DEPTH * (TD_BLOCK_FILTERS * sizeof(double) + TD_ALIGN)];
} scratch_layout;

_Static_assert(sizeof(scratch_layout) <= TD_SCRATCH_BYTES, "a piece works in its scratch");

/* The blocks of pixels are cut into rounds * parts spans. Rounds follow each other, which keeps
 * pieces short. The parts of a round run at once, each adding to a copy of the sums of its own. */
typedef struct job {
    td_layer layer;
    bool by_dots;
    int64_t row, count; /* the elements in a row of the sums, and in a copy of them */
    int64_t span, rounds, parts, round;
    char *sums;
} job;

static job job_of(td_isa isa, const td_conv *conv)
{
    job j = {.layer = td_layer_of(isa, conv), .sums = conv->workspace};
    td_layer *layer = &j.layer;
    td_layer_cut(layer, TD_LONG_PIECE / TD_BLOCK_TAPS);
    int64_t lanes = layer->kernels->lanes, filters = layer->filters.total[2];
    j.by_dots = filters <= lanes / 2;
    j.row = j.by_dots ? filters : td_round_up(filters, lanes);
    j.count = layer->filters.total[1] * td_volume(layer->taps.total) * j.row;

    const int64_t *step = layer->filters.step, pixels = td_volume(layer->pixels.step);
    int64_t block =
        pixels * td_volume(layer->taps.step) * step[1] * (step[2] + GATHER_COST * lanes);
    int64_t blocks = td_cut_parts(&layer->pixels);
    int64_t cells = td_cut_parts(&layer->taps) * td_cut_parts(&layer->filters);
    int64_t fewest = td_max(TD_SHORT_PIECE / block, td_ceil_div(FEWEST_PIXELS, pixels));
    j.parts = td_max(1, td_min(td_ceil_div(WANTED_PIECES, cells), blocks / fewest));
    j.span = td_step_within(td_ceil_div(blocks, j.parts), TD_LONG_PIECE / block);
    j.parts = td_min(j.parts, td_ceil_div(blocks, j.span));
    j.rounds = td_ceil_div(blocks, j.span * j.parts);
    return j;
}

/* The output's channels over the block's pixels as dense rows: in place, or else in `room`. */
static td_plane output_rows(const td_patches *patches, int64_t channel, int64_t count, char *room)
{
    const td_layer *layer = patches->layer;
    const int64_t size = layer->kernels->size;
    char *in_place = td_patches_output(patches, channel);
    if (in_place)
        return (td_plane){in_place, layer->output.strides[1] * size, size};
    td_patches_get_output(patches, channel, count, room);
    return (td_plane){room, td_padded_row(layer, td_volume(patches->pixels.count)) * size, size};
}

/* Tiles have the filters along their vectors, so `rows` is transposed, a stretch at a time. */
static void multiply_transposed(const td_layer *layer, td_indexed_product p, td_plane rows,
                                char *columns)
{
    const int64_t size = layer->kernels->size, stride = td_padded_row(layer, p.n);
    const int64_t pixels = p.k, depth = td_step_within(pixels, DEPTH);
    td_term terms[DEPTH];
    for (int64_t k = 0; k < depth; k++)
        terms[k] = (td_term){k, k * stride};
    if (p.n % layer->kernels->lanes)
        memset(columns, 0, (size_t)(depth * stride * size));
    p.terms = terms;
    p.b = columns;
    for (int64_t done = 0; done < pixels; done += depth) {
        p.k = td_min(depth, pixels - done);
        td_copy_tile(layer->isa, (size_t)size, p.k, p.n, (td_plane){columns, stride * size, size},
                     (td_plane){rows.data + done * size, size, rows.row_stride});
        layer->kernels->multiply(&p);
        p.a = (const char *)p.a + depth * size;
        p.onto = p.c;
    }
}

/* What one piece adds to: some taps of some filters, in one copy of the sums. */
typedef struct cell {
    td_box taps, filters;
    char *sums;
    bool accumulate;
} cell;

static void add_block(const job *j, const cell *c, int64_t block, scratch_layout *scratch)
{
    const td_layer *layer = &j->layer;
    const int64_t *total = layer->taps.total, *tap = c->taps.start, size = layer->kernels->size;
    const int64_t filter = c->filters.start[2], filters = c->filters.count[2];
    td_box pixels = td_cut_part(&layer->pixels, block);
    td_patches patches;
    td_patches_init(&patches, layer, &pixels, scratch->patches);
    for (int64_t i = 0; i < c->filters.count[1]; i++) {
        int64_t group = c->filters.start[1] + i;
        int64_t row = ((group * total[0] + tap[0]) * total[1] + tap[1]) * total[2] + tap[2];
        td_patches_gather(&patches, group, &c->taps);
        td_plane rows =
            output_rows(&patches, group * layer->filters.total[2] + filter, filters, scratch->rows);
        td_indexed_product p = {.m = td_volume(c->taps.count),
                                .n = filters,
                                .k = td_volume(pixels.count),
                                .rows = patches.offsets,
                                .a = patches.data,
                                .b = rows.data,
                                .c = c->sums + (row * j->row + filter) * size,
                                .c_stride = j->row,
                                .onto_stride = j->row};
        p.onto = c->accumulate ? p.c : NULL;
        if (j->by_dots)
            layer->kernels->dots(&p, rows.row_stride / size);
        else
            multiply_transposed(layer, p, rows, scratch->columns);
    }
}

static void multiply_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    const td_layer *layer = &j->layer;
    int64_t taps = td_cut_parts(&layer->taps), filters = td_cut_parts(&layer->filters);
    int64_t part = piece / taps / filters, first = (j->round * j->parts + part) * j->span;
    int64_t end = td_min(first + j->span, td_cut_parts(&layer->pixels));
    cell c = {td_cut_part(&layer->taps, piece % taps),
              td_cut_part(&layer->filters, piece / taps % filters),
              j->sums + part * j->count * layer->kernels->size, j->round > 0};
    for (int64_t block = first; block < end; block++, c.accumulate = true)
        add_block(j, &c, block, scratch);
}

static void sum_piece(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    const job *j = arg;
    const td_conv_kernels *kernels = j->layer.kernels;
    int64_t start = piece * SUM_PIECE;
    kernels->add_parts(j->sums + start * kernels->size, td_min(SUM_PIECE, j->count - start),
                       j->parts, j->count);
}

size_t td_conv_weight_workspace(const td_ctx *cx, const td_conv *conv)
{
    job j = job_of(cx->isa, conv);
    return td_size_mul((size_t)j.count, (size_t)(j.parts * j.layer.kernels->size));
}

bool td_conv_weight_run(td_ctx *cx, const td_conv *conv)
{
    job j = job_of(cx->isa, conv);
    const td_layer *layer = &j.layer;
    int64_t pieces = j.parts * td_cut_parts(&layer->filters) * td_cut_parts(&layer->taps);
    for (j.round = 0; j.round < j.rounds; j.round++)
        if (!td_parallel(cx, pieces, multiply_piece, &j))
            return false;
    if (j.parts > 1 && !td_parallel(cx, td_ceil_div(j.count, SUM_PIECE), sum_piece, &j))
        return false;

    const td_view *weight = &conv->views[TD_CONV_WEIGHT];
    int64_t taps = td_volume(layer->taps.total);
    td_shape shape = {3, {conv->groups, layer->filters.total[2], taps}};
    td_view to = td_view_dense(weight->dtype, &shape, weight->data);
    return td_copy(cx, &to, &(td_view){j.sums, weight->dtype, shape, {taps * j.row, 1, j.row}});
}
