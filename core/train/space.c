/* Cutting the parameters into pieces, and the passes over them. */
#include "core/train/space.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/variant.h"
#include "core/ops/formula.h"

TD_PICK_BY_REAL(td_optimizer_kernels, td_optimizer)

/* A stretch of a gradient stays in L1 between its norm and its use. */
enum {
    STRETCH = 2048,
    PIECE = 8 * STRETCH
};

_Static_assert(TD_STRETCH_ROOMS *STRETCH * sizeof(double) <= TD_SCRATCH_BYTES, "the rooms fit");

const td_optimizer_kernels *td_kernels_for(td_isa isa, td_dtype dtype)
{
    return td_optimizer_for(isa, dtype);
}

/* Small parameters share a piece, so that a small model wakes no other thread. */
bool td_space_init(td_ctx *cx, td_space *space, td_tensor *const *parameters, size_t count)
{
    size_t filled = PIECE;
    space->isa = cx->isa;
    for (size_t part = 0; part < count; part++) {
        int64_t length = td_shape_count(&parameters[part]->shape);
        for (int64_t first = 0; first < length; first += STRETCH) {
            td_stretch s = {part, first, length, (size_t)td_min(STRETCH, length - first)};
            bool full = filled >= PIECE;
            if (!TD_PUSH(cx, &space->stretches, s) ||
                (full && !TD_PUSH(cx, &space->pieces, (td_piece){0})))
                return false;
            filled = (full ? 0 : filled) + s.count;
            space->pieces.items[space->pieces.count - 1].end = space->stretches.count;
        }
    }
    return true;
}

void td_space_fini(td_space *space)
{
    td_free(space->stretches.items);
    td_free(space->pieces.items);
}

/* ---- Passes ---- */

typedef struct pass {
    td_space *space;
    td_stretch_fn *visit;
    const void *arg;
    double (*combine)(double a, double b);
} pass;

static void run_piece(void *arg, int64_t index, void *scratch)
{
    const pass *p = arg;
    td_piece *piece = &p->space->pieces.items[index];
    double result = 0;
    for (size_t at = index ? piece[-1].end : 0; at < piece->end; at++)
        result = p->combine(
            result, p->visit(p->arg, p->space->isa, &p->space->stretches.items[at], scratch));
    piece->result = result;
}

static double run_pass(td_ctx *cx, pass p)
{
    double result = 0;
    if (td_parallel(cx, (int64_t)p.space->pieces.count, run_piece, &p))
        for (size_t i = 0; i < p.space->pieces.count; i++)
            result = p.combine(result, p.space->pieces.items[i].result);
    return result;
}

static double add(double a, double b)
{
    return a + b;
}

double td_space_sum(td_ctx *cx, td_space *space, td_stretch_fn *visit, const void *arg)
{
    return run_pass(cx, (pass){space, visit, arg, add});
}

static td_dtype dtype_at(const td_stretch *s, td_vector x)
{
    return x.parts[s->part]->dtype;
}

void *td_stretch_at(const td_stretch *s, td_vector x)
{
    return (char *)x.parts[s->part]->data +
           (size_t)(x.row * s->length + s->first) * td_dtype_size(dtype_at(s, x));
}

static void *room_in(void *scratch, int room)
{
    return (double *)scratch + (size_t)room * STRETCH;
}

void *td_stretch_read(td_isa isa, const td_stretch *s, td_vector x, td_dtype dtype, void *scratch,
                      int room)
{
    if (dtype_at(s, x) == dtype)
        return td_stretch_at(s, x);
    td_cast_kernel(isa, dtype_at(s, x), dtype)(s->count, room_in(scratch, room),
                                               td_stretch_at(s, x), NULL, NULL);
    return room_in(scratch, room);
}

void td_stretch_write(td_isa isa, const td_stretch *s, td_vector x, td_dtype dtype,
                      const void *from)
{
    if (from != td_stretch_at(s, x))
        td_cast_kernel(isa, dtype, dtype_at(s, x))(s->count, td_stretch_at(s, x), from, NULL, NULL);
}

/* ---- Arithmetic ---- */

typedef struct operands {
    td_vector x, y, out;
    double a, b;
} operands;

static double dot_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const operands *o = arg;
    return td_kernels_for(isa, TD_FLOAT64)
        ->dot(s->count, td_stretch_read(isa, s, o->x, TD_FLOAT64, scratch, 0),
              td_stretch_read(isa, s, o->y, TD_FLOAT64, scratch, 1));
}

double td_vector_dot(td_ctx *cx, td_space *space, td_vector x, td_vector y)
{
    return td_space_sum(cx, space, dot_stretch, &(operands){.x = x, .y = y});
}

static double mix_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const operands *o = arg;
    void *out = dtype_at(s, o->out) == TD_FLOAT64 ? td_stretch_at(s, o->out) : room_in(scratch, 2);
    td_kernels_for(isa, TD_FLOAT64)
        ->mix(s->count, out, o->a, td_stretch_read(isa, s, o->x, TD_FLOAT64, scratch, 0), o->b,
              td_stretch_read(isa, s, o->y, TD_FLOAT64, scratch, 1));
    td_stretch_write(isa, s, o->out, TD_FLOAT64, out);
    return 0;
}

void td_vector_mix(td_ctx *cx, td_space *space, td_vector out, double a, td_vector x, double b,
                   td_vector y)
{
    td_space_sum(cx, space, mix_stretch, &(operands){x, y, out, a, b});
}

static double copy_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const operands *o = arg;
    (void)scratch;
    td_stretch_write(isa, s, o->out, dtype_at(s, o->x), td_stretch_at(s, o->x));
    return 0;
}

void td_vector_copy(td_ctx *cx, td_space *space, td_vector out, td_vector x)
{
    td_space_sum(cx, space, copy_stretch, &(operands){.x = x, .out = out});
}

static double clear_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const td_vector *out = arg;
    (void)isa, (void)scratch;
    memset(td_stretch_at(s, *out), 0, s->count * td_dtype_size(dtype_at(s, *out)));
    return 0;
}

void td_vector_clear(td_ctx *cx, td_space *space, td_vector out)
{
    td_space_sum(cx, space, clear_stretch, &out);
}

/* ---- Norms ---- */

static double largest_in_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const double *x = td_stretch_read(isa, s, *(const td_vector *)arg, TD_FLOAT64, scratch, 0);
    double largest = 0;
    for (size_t i = 0; i < s->count; i++)
        if (!(fabs(x[i]) <= largest))
            largest = isnan(x[i]) ? INFINITY : fabs(x[i]);
    return largest;
}

double td_vector_largest(td_ctx *cx, td_space *space, td_vector x)
{
    return run_pass(cx, (pass){space, largest_in_stretch, &x, fmax});
}

static double square_stretch(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const td_vector *x = arg;
    td_dtype wide = td_wide_dtype(dtype_at(s, *x));
    const void *elements = td_stretch_read(isa, s, *x, wide, scratch, 0);
    return td_kernels_for(isa, wide)->dot(s->count, elements, elements);
}

double td_vector_squares(td_ctx *cx, td_space *space, td_vector x)
{
    return td_space_sum(cx, space, square_stretch, &x);
}

static double square_scaled(const void *arg, td_isa isa, const td_stretch *s, void *scratch)
{
    const operands *o = arg;
    const double *x = td_stretch_read(isa, s, o->x, TD_FLOAT64, scratch, 0);
    double sum = 0;
    for (size_t i = 0; i < s->count; i++)
        sum += (x[i] / o->a) * (x[i] / o->a);
    return sum;
}

double td_vector_norm(td_ctx *cx, td_space *space, td_vector x, double squares)
{
    if (isfinite(squares))
        return sqrt(squares);
    double largest = td_vector_largest(cx, space, x);
    if (isinf(largest))
        return largest;
    squares = td_space_sum(cx, space, square_scaled, &(operands){.x = x, .a = largest});
    return fmin(largest * sqrt(squares), DBL_MAX);
}

size_t td_vector_spoilt_part(const td_space *space, td_vector x)
{
    double room[STRETCH];
    for (size_t i = 0; i < space->stretches.count; i++)
        if (isinf(largest_in_stretch(&x, space->isa, &space->stretches.items[i], room)))
            return space->stretches.items[i].part;
    return 0;
}
