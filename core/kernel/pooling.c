/* Cuts the result of a pooling into pieces. */
#include "core/kernel/pooling.h"

#include "core/base/pool.h"
#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_pooling_kernels, td_pooling_kernels)

/* Vectors of the image that a box should cover, and that a piece should visit at least and most. */
enum {
    BOX_POSITIONS = TD_POOLED_POSITIONS / 2,
    SHORT_PIECE = 1 << 12,
    LONG_PIECE = 1 << 19
};

typedef struct job {
    const td_pooling *pooling;
    const td_pooling_kernels *kernels;
    td_cut cut;
    int64_t boxes, boxes_per_piece;
} job;

static void pool_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    int64_t first = piece * j->boxes_per_piece;
    for (int64_t i = first; i < td_min(first + j->boxes_per_piece, j->boxes); i++) {
        td_box box = td_cut_part(&j->cut, i);
        j->kernels->pool(j->pooling, &box, scratch);
    }
}

static bool run(td_ctx *cx, const td_pooling *p)
{
    bool backwards = td_pools_backwards(p->kind);
    const int64_t *dims = backwards ? p->image.shape.dims : p->windows.shape.dims;
    /* For each position of the result: the positions of the image, and the visits to them. */
    int64_t covered = 1, visits = 1;
    for (int i = 0; i < 2; i++) {
        const td_slide *slide = &p->slides[i];
        covered *= backwards ? 1 : td_min(slide->stride, p->image.shape.dims[i + 2]);
        visits *= backwards ? td_ceil_div(slide->taps, slide->stride) : slide->taps;
    }
    job j = {.pooling = p, .kernels = td_pooling_kernels_for(cx->isa, p->image.dtype)};
    j.cut =
        td_cut_in_order(1, dims[2], dims[3], td_min(BOX_POSITIONS / covered, LONG_PIECE / visits));
    j.boxes_per_piece = td_max(1, SHORT_PIECE / td_volume(j.cut.step) / td_max(covered, visits));
    j.cut.total[0] = dims[0] * dims[1];
    j.cut.step[0] = j.kernels->lanes;
    j.boxes = td_cut_parts(&j.cut);
    return td_parallel(cx, td_ceil_div(j.boxes, j.boxes_per_piece), pool_piece, &j);
}

/* The loops are quick along rows, so an image of one column is laid on its side. */
bool td_pooling_run(td_ctx *cx, const td_pooling *pooling)
{
    static const int sideways[] = {0, 1, 3, 2};
    td_pooling p = *pooling;
    if (p.image.shape.dims[3] == 1 && p.windows.shape.dims[3] == 1) {
        td_view_permute(&p.image, sideways);
        td_view_permute(&p.windows, sideways);
        td_view_permute(&p.places, sideways);
        p.slides[0] = pooling->slides[1];
        p.slides[1] = pooling->slides[0];
    }
    return run(cx, &p);
}
