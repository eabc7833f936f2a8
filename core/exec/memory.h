/* The memory planner: offsets in one arena, for blocks that come and go in a known order. */
#ifndef TD_EXEC_MEMORY_H
#define TD_EXEC_MEMORY_H

#include <stddef.h>

/* Past this many, the smallest hole is forgotten, which keeps planning linear. */
#define TD_MAX_HOLES 128

typedef struct td_span {
    size_t start, size;
} td_span;

/* Zeroed is empty. */
typedef struct td_layout {
    size_t size; /* of the arena so far; saturates */
    int hole_count;
    td_span holes[TD_MAX_HOLES + 1]; /* by address, and never adjacent */
} td_layout;

/* The span is aligned to TD_ALIGN at both ends. */
td_span td_layout_take(td_layout *layout, size_t bytes);
void td_layout_release(td_layout *layout, td_span span);

#endif
