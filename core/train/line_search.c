/* Bracketing and zooming, in one loop. */
#include "core/train/line_search.h"

#include <math.h>

#define ENOUGH_DECREASE 1e-4
#define ENOUGH_FLATTENING 0.9
#define GROWTH 4
#define MARGIN 0.1 /* of the bracket, kept clear at each end so that it always shrinks */
#define NARROWEST 1e-9

enum {
    MOST_PROBES = 60
};

static bool is_finite(td_probe p)
{
    return isfinite(p.loss) && isfinite(p.slope);
}

/* The minimum of the cubic through both. A far end that is not finite says only to stay away. */
static double interpolate(td_probe best, td_probe far)
{
    double width = far.length - best.length, share = 2 * MARGIN;
    if (is_finite(far)) {
        double near_slope = best.slope * width, far_slope = far.slope * width;
        double bend = near_slope + far_slope - 3 * (far.loss - best.loss);
        double root = sqrt(bend * bend - near_slope * far_slope);
        share = 1 - (far_slope + root - bend) / (far_slope - near_slope + 2 * root);
    }
    return best.length +
           width * (isnan(share) ? 2 * MARGIN : fmax(MARGIN, fmin(share, 1 - MARGIN)));
}

bool td_line_search(const td_line *line)
{
    td_probe start = line->start, best = start, far = {.length = INFINITY}, at = {.length = 1};
    for (int probes = 0; probes < MOST_PROBES; probes++) {
        if (!line->probe(line->arg, &at))
            return false;
        bool level = is_finite(at) && fabs(at.loss - start.loss) <= line->noise;
        bool lower = is_finite(at) && at.loss < best.loss &&
                     at.loss <= start.loss + ENOUGH_DECREASE * at.length * start.slope;
        if ((lower || level) && fabs(at.slope) <= -ENOUGH_FLATTENING * start.slope)
            return true;
        if (!lower && !(level && start.loss - best.loss <= line->noise)) {
            far = at;
        } else {
            if (at.slope * (far.length - best.length) > 0)
                far = best;
            best = at;
        }
        if (fabs(far.length - best.length) <= NARROWEST * best.length)
            break;
        at.length = isinf(far.length) ? GROWTH * at.length : interpolate(best, far);
    }
    /* At a kink, or at the edge of where the loss is finite, the slope never flattens. */
    return best.loss < start.loss && line->probe(line->arg, &best);
}
