/* Views in random layouts over memory with no slack, so that a sanitizer sees any stray access. */
#ifndef TESTS_STRIDED_H
#define TESTS_STRIDED_H

#include "core/tensor/view.h"
#include "tests/unit/support/fixture.h"

typedef enum layout_kind {
    DENSE,
    WRITABLE, /* axes in any order, reversed or stepped */
    READABLE  /* or broadcast too */
} layout_kind;

/* free(block) ends one. */
typedef struct strided {
    td_view view;
    void *block;
} strided;

/* Its elements are whole numbers from `low` to `high`. */
strided random_strided(uint64_t *seed, td_dtype dtype, const td_shape *shape, layout_kind kind,
                       int64_t low, int64_t high);

/* Of rank 1 to 4 and at most that many elements, with sizes around those of vectors and tiles. */
td_shape random_shape(uint64_t *seed, int64_t most_elements);

/* Steps `index` through the shape, row-major. False once it is back at zeros. */
bool next_index(const td_shape *shape, int64_t *index);
/* An axis of size 1 is broadcast. */
char *address_at(const td_view *view, const int64_t *index);
double value_at_index(const td_view *view, const int64_t *index);

/* Elements by their row-major position. */
double nth_value(const td_view *view, int64_t position);
void set_nth_value(const td_view *view, int64_t position, double value);

#endif
