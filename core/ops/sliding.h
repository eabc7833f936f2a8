/* What convolution and pooling share: reading how a window slides. Their primitives see rank 4
 * only, so a signal [images, channels, length] becomes an image of one column. */
#ifndef TD_OPS_SLIDING_H
#define TD_OPS_SLIDING_H

#include "core/kernel/sliding.h"
#include "core/ops/formula.h"

/* Whether x is NCL or NCHW. If not, that is an error. */
bool td_has_planes(td_builder *b, td_val x);

/* Two numbers, for the rows and the columns of x. */
typedef struct td_pair {
    int64_t of[2];
} td_pair;

/* An attribute that is one number, or one for each spatial axis of x. `least` is also its default,
 * and its value for the column of a signal and after an error. */
td_pair td_pair_from(td_builder *b, const td_args *a, int attr, int64_t least);

typedef struct td_padding {
    td_pair before, after;
} td_padding;

/* An attribute as td_pair_from takes, or else [before, after] for each spatial axis. */
td_padding td_padding_from(td_builder *b, const td_args *a, int attr);

/* The shape [images, channels, windows down, windows across], where the slides hold the padding
 * before x. With `ceil`, a last window that starts inside x may reach past the padding after it. It
 * is an error if no window fits. */
td_shape td_slid_shape(td_builder *b, td_val x, int64_t channels, const td_slide slides[2],
                       td_pair after, bool ceil);

/* Gives a signal its column, and takes that off a result again if `x` was a signal. */
td_val td_as_image(td_builder *b, td_val x);
td_val td_like_source(td_builder *b, td_val image, td_val x);

#endif
