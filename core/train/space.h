/* All the parameters as one long vector, and arithmetic on vectors of that length.
 *
 * Work is cut by shape and sums combine in order, so no result depends on the number of workers.
 * Nothing here allocates after td_space_init. A function that is stopped leaves that in `cx`. */
#ifndef TD_TRAIN_SPACE_H
#define TD_TRAIN_SPACE_H

#include "core/base/heap.h"
#include "core/kernel/optimizer_kernels.h"

/* One tensor of any float dtype for each parameter. Each may hold several rows of its length. */
typedef struct td_vector {
    td_tensor *const *parts;
    int64_t row;
} td_vector;

/* Some consecutive elements of one parameter, which has `length` of them. */
typedef struct td_stretch {
    size_t part;
    int64_t first, length;
    size_t count;
} td_stretch;

typedef struct td_piece {
    size_t end; /* of its stretches */
    double result;
} td_piece;

/* Zeroed is empty. */
typedef struct td_space {
    TD_LIST(td_stretch) stretches;
    TD_LIST(td_piece) pieces;
    td_isa isa;
} td_space;

bool td_space_init(td_ctx *cx, td_space *space, td_tensor *const *parameters, size_t count);
void td_space_fini(td_space *space);

/* ---- Whole vectors ---- */

/* These compute in float64. */
double td_vector_dot(td_ctx *cx, td_space *space, td_vector x, td_vector y);
/* out = a x + b y. `out` may be either. */
void td_vector_mix(td_ctx *cx, td_space *space, td_vector out, double a, td_vector x, double b,
                   td_vector y);
void td_vector_copy(td_ctx *cx, td_space *space, td_vector out, td_vector x);
void td_vector_clear(td_ctx *cx, td_space *space, td_vector out);
/* The largest magnitude, which is infinite if any element is not finite. */
double td_vector_largest(td_ctx *cx, td_space *space, td_vector x);

/* The sum of squares in each part's own precision, which is quick but may overflow. */
double td_vector_squares(td_ctx *cx, td_space *space, td_vector x);
/* The Euclidean norm, given td_vector_squares. It is finite just if every element is. */
double td_vector_norm(td_ctx *cx, td_space *space, td_vector x, double squares);
/* The first part that holds a value that is not finite, or 0. */
size_t td_vector_spoilt_part(const td_space *space, td_vector x);

/* ---- For other passes over the parameters ---- */

/* `scratch` has room for TD_STRETCH_ROOMS conversions of a stretch. */
typedef double td_stretch_fn(const void *arg, td_isa isa, const td_stretch *s, void *scratch);
#define TD_STRETCH_ROOMS 3

/* Calls `visit` on every stretch, in parallel, and adds up what it returns. */
double td_space_sum(td_ctx *cx, td_space *space, td_stretch_fn *visit, const void *arg);

void *td_stretch_at(const td_stretch *s, td_vector x);
/* The elements as `dtype`: where they are if they have it, and otherwise in that room. */
void *td_stretch_read(td_isa isa, const td_stretch *s, td_vector x, td_dtype dtype, void *scratch,
                      int room);
/* Puts elements of `dtype` in their place, unless that is where they are. */
void td_stretch_write(td_isa isa, const td_stretch *s, td_vector x, td_dtype dtype,
                      const void *from);

/* For float32 or float64. */
const td_optimizer_kernels *td_kernels_for(td_isa isa, td_dtype dtype);

#endif
