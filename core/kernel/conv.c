/* The output is the weight times the patch matrix. The gradient by the input is made of such
 * convolutions too: of the output's gradient, with the weight turned around. */
#include "core/kernel/conv.h"

#include "core/kernel/conv_patches.h"
#include "core/kernel/conv_weight.h"
#include "core/kernel/copy.h"
#include "core/kernel/winograd.h"

enum {
    PIECES_PER_WORKER = 2
};

typedef struct scratch_layout {
    char patches[TD_PADDED_BLOCK_BYTES];
    char sums[TD_PADDED_BLOCK_BYTES];
} scratch_layout;

_Static_assert(sizeof(scratch_layout) <= TD_SCRATCH_BYTES, "a piece works in its scratch");

typedef struct job {
    td_layer layer;
    const td_view *bias;
} job;

/* Pairs each row of the block with its place in a filter, counted from the block's first tap. */
static void list_terms(const td_patches *patches, td_term *terms)
{
    const int64_t *strides = patches->layer->weight.strides, *count = patches->taps.count;
    const int64_t *offset = patches->offsets;
    for (int64_t channel = 0; channel < count[0]; channel++)
        for (int64_t row = 0; row < count[1]; row++)
            for (int64_t col = 0; col < count[2]; col++)
                *terms++ = (td_term){channel * strides[1] + row * strides[2] + col * strides[3],
                                     *offset++};
}

/* What one piece works with. */
typedef struct block {
    td_patches patches;
    td_term terms[TD_BLOCK_TAPS];
    int64_t rows[TD_BLOCK_FILTERS], filters;
    char *sums;
} block;

/* The sums gather in scratch, and the last part of them goes straight to the output if it can. */
static void compute_group(const job *j, block *b, int64_t group, int64_t filter)
{
    const td_layer *layer = &j->layer;
    int64_t pixels = td_volume(b->patches.pixels.count), stride = td_padded_row(layer, pixels);
    char *in_place =
        pixels >= layer->kernels->lanes ? td_patches_output(&b->patches, filter) : NULL;
    td_indexed_product p = {.m = b->filters,
                            .n = pixels,
                            .rows = b->rows,
                            .terms = b->terms,
                            .b = b->patches.data,
                            .c = b->sums,
                            .c_stride = stride,
                            .onto_stride = stride};
    if (j->bias) {
        p.bias_stride = j->bias->strides[0];
        p.bias = j->bias->data + filter * p.bias_stride * layer->kernels->size;
    }
    for (int64_t part = 0, parts = td_cut_parts(&layer->taps); part < parts; part++) {
        td_box taps = td_cut_part(&layer->taps, part);
        if (td_patches_gather(&b->patches, group, &taps))
            list_terms(&b->patches, b->terms);
        p.k = td_volume(taps.count);
        p.a =
            td_grid_at(layer, &layer->weight, filter, taps.start[0], taps.start[1], taps.start[2]);
        if (in_place && part == parts - 1) {
            p.c = in_place;
            p.c_stride = layer->output.strides[1];
            p.exact = true;
        }
        layer->kernels->multiply(&p);
        p.onto = b->sums;
        p.bias = NULL;
    }
    if (!in_place)
        td_patches_put_output(&b->patches, filter, p.m, b->sums);
}

static void output_piece(void *arg, int64_t piece, void *memory)
{
    const job *j = arg;
    const td_layer *layer = &j->layer;
    scratch_layout *scratch = memory;
    int64_t filter_parts = td_cut_parts(&layer->filters);
    td_box filters = td_cut_part(&layer->filters, piece % filter_parts);
    td_box pixels = td_cut_part(&layer->pixels, piece / filter_parts);
    block b;
    td_patches_init(&b.patches, layer, &pixels, scratch->patches);
    b.sums = scratch->sums;
    b.filters = filters.count[2];
    for (int64_t i = 0; i < b.filters; i++)
        b.rows[i] = i * layer->weight.strides[0];
    for (int64_t group = filters.start[1]; group < filters.start[1] + filters.count[1]; group++)
        compute_group(j, &b, group, group * layer->filters.total[2] + filters.start[2]);
}

/* Cuts along pixels and filters change no rounding, so they may suit the pool. */
static bool compute_output(td_ctx *cx, job j)
{
    td_layer *layer = &j.layer;
    int64_t taps = td_volume(layer->taps.total);
    int64_t share = td_volume(layer->pixels.total) * td_volume(layer->filters.total) /
                    PIECES_PER_WORKER / td_pool_workers(cx->pool);
    td_layer_cut(layer, td_min(TD_LONG_PIECE / taps, td_max(share, TD_SHORT_PIECE / taps)));
    int64_t pieces = td_cut_parts(&layer->pixels) * td_cut_parts(&layer->filters);
    return td_parallel(cx, pieces, output_piece, &j);
}

/* ---- The gradient by the input ---- */

/* The same convolution from output to input, with filters and channels exchanged in a copy of the
 * weight. Its slides are still those of the original. */
static bool turn_around(td_ctx *cx, const td_conv *conv, td_conv *turned)
{
    const td_view *w = &conv->views[TD_CONV_WEIGHT];
    const int64_t *dims = w->shape.dims, *s = w->strides, filters = dims[0] / conv->groups;
    td_view from = {w->data,
                    w->dtype,
                    {5, {conv->groups, dims[1], filters, dims[2], dims[3]}},
                    {filters * s[0], s[1], s[0], s[2], s[3]}};
    td_view to = td_view_dense(w->dtype, &from.shape, conv->workspace);
    td_shape shape = {4, {conv->groups * dims[1], filters, dims[2], dims[3]}};
    *turned = *conv;
    turned->views[TD_CONV_INPUT] = conv->views[TD_CONV_OUTPUT];
    turned->views[TD_CONV_WEIGHT] = td_view_dense(w->dtype, &shape, conv->workspace);
    turned->views[TD_CONV_OUTPUT] = conv->views[TD_CONV_INPUT];
    return td_copy(cx, &to, &from);
}

/* Positions of the input that are a stride apart meet the same taps: `tap` and every `period`th
 * after it. Narrows a turned layer to them along one axis, where it then has a stride of 1 and
 * runs through those taps backwards. False if there are no such positions. */
static bool keep_phase(td_layer *layer, int axis, int64_t tap)
{
    td_slide *slide = &layer->slides[axis];
    int64_t period, shift, stride = slide->stride, *size = &layer->pixels.total[axis + 1];
    td_slide_cycle(slide, &period, &shift);
    int64_t taps = td_ceil_div(slide->taps - tap, period), last = tap + (taps - 1) * period;
    int64_t reach = td_tap_position(slide, 0, last), first = (reach % stride + stride) % stride;
    if (first >= *size)
        return false;
    layer->output.data += first * layer->output.strides[axis + 2] * layer->kernels->size;
    layer->output.strides[axis + 2] *= td_min(stride, *size);
    layer->weight.data += last * layer->weight.strides[axis + 2] * layer->kernels->size;
    layer->weight.strides[axis + 2] *= -td_min(period, slide->taps);
    layer->taps.total[axis + 1] = taps;
    *size = td_ceil_div(*size - first, stride);
    *slide = (td_slide){taps, 1, shift, (reach - first) / stride};
    return true;
}

static int64_t phase_count(const td_slide *slide)
{
    int64_t period, shift;
    td_slide_cycle(slide, &period, &shift);
    return td_min(period, slide->taps);
}

static bool fill_with_zeros(td_ctx *cx, const td_view *view)
{
    static const double zero;
    return td_copy(cx, view, &(td_view){(char *)&zero, view->dtype, view->shape, {0}});
}

static bool compute_input(td_ctx *cx, const td_conv *conv)
{
    int64_t down = phase_count(&conv->slides[0]), across = phase_count(&conv->slides[1]);
    bool gaps = down < conv->slides[0].stride || across < conv->slides[1].stride;
    td_conv turned;
    if (!turn_around(cx, conv, &turned) ||
        (gaps && !fill_with_zeros(cx, &conv->views[TD_CONV_INPUT])))
        return false;
    for (int64_t phase = 0; phase < down * across; phase++) {
        job j = {.layer = td_layer_of(cx->isa, &turned)};
        if (keep_phase(&j.layer, 0, phase / across) && keep_phase(&j.layer, 1, phase % across) &&
            !compute_output(cx, j))
            return false;
    }
    return true;
}

static size_t direct_workspace(const td_ctx *cx, const td_conv *conv)
{
    const td_view *w = &conv->views[TD_CONV_WEIGHT];
    if (conv->result == TD_CONV_INPUT)
        return (size_t)td_shape_count(&w->shape) * td_dtype_size(w->dtype);
    return conv->result == TD_CONV_WEIGHT ? td_conv_weight_workspace(cx, conv) : 0;
}

size_t td_conv_workspace(const td_ctx *cx, const td_conv *conv)
{
    size_t direct = direct_workspace(cx, conv);
    size_t winograd = td_winograd_suits(conv) ? td_winograd_workspace(cx, conv) : 0;
    return direct > winograd ? direct : winograd;
}

bool td_conv_run(td_ctx *cx, const td_conv *conv)
{
    bool finite = false;
    if (td_winograd_suits(conv) && !td_winograd_run(cx, conv, &finite))
        return false;
    if (finite)
        return true;
    if (conv->result == TD_CONV_OUTPUT)
        return compute_output(cx, (job){td_layer_of(cx->isa, conv), conv->bias});
    return conv->result == TD_CONV_INPUT ? compute_input(cx, conv) : td_conv_weight_run(cx, conv);
}
