/* Cuts a convolution into blocks of the patch matrix, and gathers them. */
#include "core/kernel/conv_patches.h"

#include <string.h>

#include "core/kernel/copy.h"
#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_conv_kernels, td_conv_kernels)

enum {
    LINE_BYTES = 64
};

static td_grid grid_of(const td_view *view)
{
    td_grid grid = {.data = view->data};
    memcpy(grid.strides, view->strides, sizeof grid.strides);
    return grid;
}

td_layer td_layer_of(td_isa isa, const td_conv *conv)
{
    const td_view *x = &conv->views[TD_CONV_INPUT], *w = &conv->views[TD_CONV_WEIGHT];
    const td_view *y = &conv->views[TD_CONV_OUTPUT];
    return (td_layer){.isa = isa,
                      .kernels = td_conv_kernels_for(isa, x->dtype),
                      .input = grid_of(x),
                      .weight = grid_of(w),
                      .output = grid_of(y),
                      .input_size = {x->shape.dims[2], x->shape.dims[3]},
                      .slides = {conv->slides[0], conv->slides[1]},
                      .taps.total = {w->shape.dims[1], w->shape.dims[2], w->shape.dims[3]},
                      .filters.total = {1, conv->groups, w->shape.dims[0] / conv->groups},
                      .pixels.total = {y->shape.dims[0], y->shape.dims[2], y->shape.dims[3]}};
}

/* ---- Cutting ---- */

enum {
    MOST_PIXELS = 2048,
    FEW_PIXELS = 100,        /* images this small are set side by side, to fill vectors */
    JOINT_PIXELS = 256,      /* up to this many */
    WANTED_PIXELS = 96,      /* to use each weight on; the filters are cut before these are */
    FEWEST_ROWS = 4,         /* so that taps have rows to share */
    JOINT_PRODUCTS = 1 << 18 /* multiply-adds; light groups are put together up to this */
};

static void cut_pixels(td_cut *cut, int64_t most)
{
    int64_t rows = cut->total[1], cols = cut->total[2];
    bool small = rows * cols <= FEW_PIXELS;
    cut->step[2] = td_step_within(cols, most / td_min(rows, FEWEST_ROWS));
    cut->step[1] = td_step_within(rows, most / cut->step[2]);
    cut->step[0] =
        td_step_within(cut->total[0], small ? td_min(most, JOINT_PIXELS) / rows / cols : 1);
}

void td_layer_cut(td_layer *layer, int64_t most_pairs)
{
    const int64_t *taps = layer->taps.total;
    layer->taps = td_cut_in_order(taps[0], taps[1], taps[2], TD_BLOCK_TAPS);
    int64_t depth = td_volume(layer->taps.step), size = layer->kernels->size;

    /* Filters come in whole vectors, which is what the weight's gradient fills. */
    int64_t lanes = layer->kernels->lanes, *step = layer->filters.step;
    int64_t most = td_min(TD_BLOCK_FILTERS, td_max(most_pairs / WANTED_PIXELS, 2 * lanes));
    int64_t filters = layer->filters.total[2];
    step[0] = 1;
    step[2] = td_min(td_step_within(td_ceil_div(filters, lanes), most / lanes) * lanes, filters);

    most = td_min(MOST_PIXELS, TD_BLOCK_BYTES / size / td_max(depth, step[2]));
    cut_pixels(&layer->pixels, td_min(most, td_max(most_pairs / step[2], 2 * lanes)));
    int64_t block = td_volume(layer->pixels.step) * depth * step[2];
    step[1] = td_step_within(layer->filters.total[1], JOINT_PRODUCTS / block);
}

int64_t td_padded_row(const td_layer *layer, int64_t count)
{
    int64_t size = layer->kernels->size;
    return (td_ceil_div(count * size, LINE_BYTES) | 1) * LINE_BYTES >> __builtin_ctzll(size);
}

/* ---- Copying ---- */

/* Innermost first, with channels last, and with axes that run on from each other merged. */
static void list_axes(const int64_t count[4], const td_grid *to, const td_grid *from,
                      td_copy_axis axes[4])
{
    static const int inside_out[] = {3, 2, 0, 1};
    td_copy_axis *last = NULL;
    for (int i = 0; i < 4; i++) {
        int axis = inside_out[i];
        td_copy_axis next = {count[axis], to->strides[axis], from->strides[axis]};
        axes[i] = (td_copy_axis){.count = 1};
        if (next.count == 1)
            continue;
        if (last && next.to == last->to * last->count && next.from == last->from * last->count)
            last->count *= next.count;
        else
            *(last = last ? last + 1 : axes) = next;
    }
}

static void copy_planes(const td_layer *layer, char *to, char *from, const td_copy_axis axes[3])
{
    const int64_t size = layer->kernels->size;
    if (layer->kernels->copy_rows(to, from, axes))
        return;
    for (int64_t i = 0; i < axes[2].count; i++)
        td_copy_tile(
            layer->isa, (size_t)size, axes[1].count, axes[0].count,
            (td_plane){to + i * axes[2].to * size, axes[1].to * size, axes[0].to * size},
            (td_plane){from + i * axes[2].from * size, axes[1].from * size, axes[0].from * size});
}

static void copy_grid(const td_layer *layer, const int64_t count[4], td_grid to, td_grid from)
{
    const int64_t size = layer->kernels->size;
    td_copy_axis axes[4];
    list_axes(count, &to, &from, axes);
    for (int64_t i = 0; i < axes[3].count; i++)
        copy_planes(layer, to.data + i * axes[3].to * size, from.data + i * axes[3].from * size,
                    axes);
}

static td_grid block_grid(const td_patches *p, void *data, int64_t channel_stride)
{
    const int64_t *count = p->pixels.count;
    return (td_grid){data, {count[2], channel_stride, count[0] * count[2], 1}};
}

static void copy_output(const td_patches *p, int64_t channel, int64_t channels, void *rows,
                        bool put)
{
    const td_layer *layer = p->layer;
    const int64_t *start = p->pixels.start, *count = p->pixels.count;
    td_grid block = block_grid(p, rows, td_padded_row(layer, td_volume(count)));
    td_grid output = layer->output;
    output.data = td_grid_at(layer, &output, start[0], channel, start[1], start[2]);
    copy_grid(layer, (int64_t[]){count[0], channels, count[1], count[2]}, put ? output : block,
              put ? block : output);
}

char *td_patches_output(const td_patches *patches, int64_t channel)
{
    const td_grid *output = &patches->layer->output;
    const int64_t *start = patches->pixels.start, *count = patches->pixels.count;
    bool dense = count[0] == 1 && (count[1] == 1 || output->strides[2] == count[2]) &&
                 (count[2] == 1 || output->strides[3] == 1);
    return dense ? td_grid_at(patches->layer, output, start[0], channel, start[1], start[2]) : NULL;
}

void td_patches_put_output(const td_patches *patches, int64_t channel, int64_t count, void *rows)
{
    copy_output(patches, channel, count, rows, true);
}

void td_patches_get_output(const td_patches *patches, int64_t channel, int64_t count, void *rows)
{
    copy_output(patches, channel, count, rows, false);
}

/* ---- Gathering ---- */

void td_patches_init(td_patches *patches, const td_layer *layer, const td_box *pixels, void *memory)
{
    patches->layer = layer;
    patches->data = memory;
    patches->pixels = *pixels;
    patches->taps = (td_box){0};
}

/* Taps share copies only if that takes less room. */
static void share_rows(td_patches *p)
{
    int64_t taps = p->taps.count[1], rows = p->pixels.count[1];
    td_slide_cycle(&p->layer->slides[0], &p->period, &p->shift);
    p->rows = rows + (taps - 1) / p->period * p->shift;
    if (p->period >= taps || p->period * p->rows >= taps * rows) {
        p->period = taps;
        p->rows = rows;
    }
}

/* The zeros are written here once, since every channel leaves the same places uncovered. */
static void lay_out(td_patches *p)
{
    const td_conv_kernels *kernels = p->layer->kernels;
    const int64_t *taps = p->taps.count, width = p->pixels.count[0] * p->pixels.count[2];
    share_rows(p);
    p->copy_stride = td_round_up(p->rows * width, kernels->lanes);
    p->col_stride = td_padded_row(p->layer, p->period * p->copy_stride);
    int64_t *offset = p->offsets, window = taps[1] * taps[2];
    for (int64_t row = 0; row < taps[1]; row++) {
        int64_t first = row % p->period * p->copy_stride + row / p->period * p->shift * width;
        for (int64_t col = 0; col < taps[2]; col++)
            *offset++ = first + col * p->col_stride;
    }
    for (; offset < p->offsets + taps[0] * window; offset++)
        *offset = offset[-window] + taps[2] * p->col_stride;
    int64_t elements = taps[0] * taps[2] * p->col_stride + kernels->lanes;
    memset(p->data, 0, (size_t)(elements * kernels->size));
}

/* Makes the copy for one tap in all channels, but for the part that lies in the padding. */
static void gather_tap(const td_patches *p, int64_t channel, int64_t channels, const int64_t tap[2])
{
    const td_layer *layer = p->layer;
    int64_t count[] = {p->pixels.count[0], channels, p->rows, p->pixels.count[2]};
    int64_t skipped[2], first[2];
    td_grid from = layer->input;
    for (int i = 0; i < 2; i++) {
        const td_slide *slide = &layer->slides[i];
        int64_t at = td_tap_position(slide, p->pixels.start[i + 1], p->taps.start[i + 1] + tap[i]);
        int64_t end = td_steps_below(layer->input_size[i], at, slide->stride, count[i + 2]);
        skipped[i] = td_steps_below(0, at, slide->stride, end);
        first[i] = at + skipped[i] * slide->stride;
        if (!(count[i + 2] = end - skipped[i]))
            return;
        from.strides[i + 2] *= td_min(slide->stride, layer->input_size[i]);
    }
    from.data = td_grid_at(layer, &layer->input, p->pixels.start[0], channel, first[0], first[1]);
    int64_t copy = tap[0] * p->copy_stride + tap[1] * p->col_stride;
    td_grid to =
        block_grid(p, p->data + copy * layer->kernels->size, p->taps.count[2] * p->col_stride);
    to.data = td_grid_at(layer, &to, 0, 0, skipped[0], skipped[1]);
    copy_grid(layer, count, to, from);
}

bool td_patches_gather(td_patches *p, int64_t group, const td_box *taps)
{
    bool moved = taps->start[1] != p->taps.start[1] || taps->start[2] != p->taps.start[2] ||
                 taps->count[0] > p->taps.count[0];
    if (moved) {
        p->taps = *taps;
        lay_out(p);
    }
    int64_t channel = group * p->layer->taps.total[0] + taps->start[0];
    for (int64_t row = 0; row < p->period; row++)
        for (int64_t col = 0; col < taps->count[2]; col++)
            gather_tap(p, channel, taps->count[0], (int64_t[]){row, col});
    return moved;
}
