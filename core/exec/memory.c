/* Best fit over a short list of holes. */
#include "core/exec/memory.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/heap.h"

static size_t end_of(td_span span)
{
    return td_size_add(span.start, span.size);
}

static void remove_hole(td_layout *layout, int at)
{
    layout->hole_count--;
    memmove(&layout->holes[at], &layout->holes[at + 1],
            (size_t)(layout->hole_count - at) * sizeof(td_span));
}

/* The smallest hole of at least `size`, or -1. */
static int best_hole(const td_layout *layout, size_t size)
{
    int best = -1;
    for (int at = 0; at < layout->hole_count; at++)
        if (layout->holes[at].size >= size &&
            (best < 0 || layout->holes[at].size < layout->holes[best].size))
            best = at;
    return best;
}

td_span td_layout_take(td_layout *layout, size_t bytes)
{
    td_span span = {0, td_size_align(bytes, TD_ALIGN)};
    if (!bytes)
        return span;
    int at = best_hole(layout, span.size);
    if (at >= 0) {
        span.start = layout->holes[at].start;
        layout->holes[at] = (td_span){end_of(span), layout->holes[at].size - span.size};
        if (!layout->holes[at].size)
            remove_hole(layout, at);
        return span;
    }
    /* A hole at the very end is stretched, not skipped. */
    span.start = layout->size;
    if (layout->hole_count && end_of(layout->holes[layout->hole_count - 1]) == layout->size)
        span.start = layout->holes[--layout->hole_count].start;
    layout->size = end_of(span);
    return span;
}

void td_layout_release(td_layout *layout, td_span span)
{
    if (!span.size)
        return;
    int at = 0;
    while (at < layout->hole_count && layout->holes[at].start < span.start)
        at++;
    if (at < layout->hole_count && layout->holes[at].start == end_of(span)) {
        span.size = td_size_add(span.size, layout->holes[at].size);
        remove_hole(layout, at);
    }
    if (at > 0 && end_of(layout->holes[at - 1]) == span.start) {
        layout->holes[at - 1].size = td_size_add(layout->holes[at - 1].size, span.size);
        return;
    }
    memmove(&layout->holes[at + 1], &layout->holes[at],
            (size_t)(layout->hole_count - at) * sizeof(td_span));
    layout->holes[at] = span;
    if (++layout->hole_count > TD_MAX_HOLES)
        remove_hole(layout, best_hole(layout, 0));
}
