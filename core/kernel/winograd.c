/* Cuts a Winograd convolution into pieces. */
#include "core/kernel/winograd.h"

#include <stdatomic.h>
#include <string.h>

#include "core/kernel/conv_patches.h"
#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_winograd_kernels, td_winograd_kernels)

enum {
    FEWEST_CHANNELS = 32, /* and filters; these and the tiles pay for the transforms */
    FEWEST_TILES = 12,
    MOST_CHANNELS = 2048, /* and filters, which keeps a piece short */
    PIECES_PER_WORKER = 2,
    SPAN = 8, /* boxes of tiles in one running sum of the weight's gradient */
    SUM_PIECE = 2048
};

typedef struct job {
    td_winograd w;
    const td_winograd_kernels *kernels;
    const td_conv_kernels *plain;
    td_cut pieces; /* boxes of tiles, channels, filters */
    char *sums;    /* a copy of the weight's gradient for each span of boxes */
    atomic_bool finite;
} job;

static td_cut tiles_of(const td_view *output)
{
    const int64_t *dims = output->shape.dims;
    return td_cut_in_order(dims[0], td_ceil_div(dims[2], 2), td_ceil_div(dims[3], 2),
                           TD_WINOGRAD_TILES);
}

bool td_winograd_suits(const td_conv *conv)
{
    const int64_t *weight = conv->views[TD_CONV_WEIGHT].shape.dims;
    const td_view *output = &conv->views[TD_CONV_OUTPUT];
    bool suits = conv->groups == 1 && td_volume(tiles_of(output).total) >= FEWEST_TILES;
    for (int i = 0; i < 2; i++) {
        const td_slide *slide = &conv->slides[i];
        suits &= slide->taps == 3 && slide->stride == 1 && slide->dilation == 1 &&
                 output->shape.dims[i + 2] > 1 && weight[i] >= FEWEST_CHANNELS &&
                 weight[i] <= MOST_CHANNELS;
    }
    return suits;
}

/* The gradient by the input is a convolution of the output's, with the weight turned around. */
static td_winograd problem_of(const td_conv *conv)
{
    bool back = conv->result == TD_CONV_INPUT;
    td_winograd w = {.input = conv->views[back ? TD_CONV_OUTPUT : TD_CONV_INPUT],
                     .weight = conv->views[TD_CONV_WEIGHT],
                     .output = conv->views[back ? TD_CONV_INPUT : TD_CONV_OUTPUT],
                     .bias = conv->bias,
                     .flipped = back};
    for (int i = 0; i < 2; i++)
        w.padding[i] = back ? 2 - conv->slides[i].padding : conv->slides[i].padding;
    if (back)
        td_view_permute(&w.weight, (int[]){1, 0, 2, 3});
    w.tiles = tiles_of(&w.output);
    return w;
}

/* The cut along filters changes no rounding, so it may suit the pool. */
static void start_job(job *j, const td_ctx *cx, const td_conv *conv)
{
    td_dtype dtype = conv->views[TD_CONV_WEIGHT].dtype;
    *j = (job){.w = problem_of(conv),
               .kernels = td_winograd_kernels_for(cx->isa, dtype),
               .plain = td_layer_of(cx->isa, conv).kernels,
               .finite = true};
    const int64_t *dims = j->w.weight.shape.dims, boxes = td_cut_parts(&j->w.tiles);
    int64_t panel = j->kernels->panel, panels = td_ceil_div(dims[0], panel);
    int64_t rows = td_volume(j->w.tiles.step);
    j->pieces = (td_cut){{boxes, dims[1], dims[0]}, {1, dims[1], dims[0]}};
    if (conv->result == TD_CONV_WEIGHT) {
        j->pieces.step[0] = td_step_within(boxes, SPAN);
        j->pieces.step[1] = rows = j->kernels->depth;
    }
    int64_t fit = TD_WINOGRAD_SUM_BYTES / (rows * panel * j->plain->size);
    int64_t share = td_ceil_div(panels * td_cut_parts(&j->pieces),
                                PIECES_PER_WORKER * (int64_t)td_pool_workers(cx->pool));
    j->pieces.step[2] = td_step_within(panels, td_min(fit, td_max(share, 2))) * panel;
}

static td_range along(const td_box *box, int axis)
{
    return (td_range){box->start[axis], box->count[axis]};
}

static void output_piece(void *arg, int64_t piece, void *scratch)
{
    job *j = arg;
    td_box box = td_cut_part(&j->pieces, piece), tiles = td_cut_part(&j->w.tiles, box.start[0]);
    if (!j->kernels->output(&j->w, &tiles, along(&box, 2), scratch))
        j->finite = false;
}

static int64_t spans(const job *j)
{
    return td_ceil_div(j->pieces.total[0], j->pieces.step[0]);
}

static void weight_piece(void *arg, int64_t piece, void *scratch)
{
    job *j = arg;
    td_box box = td_cut_part(&j->pieces, piece);
    int64_t copy = box.start[0] / j->pieces.step[0] * td_shape_count(&j->w.weight.shape);
    if (!j->kernels->weight(&j->w, along(&box, 0), along(&box, 1), along(&box, 2),
                            j->sums + copy * j->plain->size, scratch))
        j->finite = false;
}

static void sum_piece(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    const job *j = arg;
    int64_t all = td_shape_count(&j->w.weight.shape), start = piece * SUM_PIECE;
    int64_t count = td_min(SUM_PIECE, all - start), size = j->plain->size;
    j->plain->add_parts(j->sums + start * size, count, spans(j), all);
    memcpy(j->w.weight.data + start * size, j->sums + start * size, (size_t)(count * size));
}

size_t td_winograd_workspace(const td_ctx *cx, const td_conv *conv)
{
    job j;
    start_job(&j, cx, conv);
    if (conv->result != TD_CONV_WEIGHT || spans(&j) == 1)
        return 0;
    return td_size_mul((size_t)spans(&j),
                       (size_t)(td_shape_count(&j.w.weight.shape) * j.plain->size));
}

bool td_winograd_run(td_ctx *cx, const td_conv *conv, bool *finite)
{
    job j;
    start_job(&j, cx, conv);
    bool by_weight = conv->result == TD_CONV_WEIGHT, summed = by_weight && spans(&j) > 1;
    j.sums = summed ? conv->workspace : j.w.weight.data;
    bool ok = td_parallel(cx, td_cut_parts(&j.pieces), by_weight ? weight_piece : output_piece, &j);
    *finite = j.finite;
    int64_t count = td_shape_count(&j.w.weight.shape);
    return ok && (!summed || td_parallel(cx, td_ceil_div(count, SUM_PIECE), sum_piece, &j));
}
