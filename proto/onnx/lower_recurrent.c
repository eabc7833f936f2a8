/* RNN, GRU and LSTM, unrolled over time. The inputs' part of every step is one product. */
#include <inttypes.h>
#include <string.h>

#include "proto/onnx/lowering.h"

enum {
    X,
    W,
    R,
    BIASES,
    LENGTHS,
    FIRST_H,
    FIRST_C,
    PEEPHOLES
};

/* One direction of a layer. The gates lie side by side on the last axis of `r` and the biases. */
typedef struct cell {
    const td_onnx_use *n;
    int64_t hidden;
    const td_op *activations[3];
    td_val r, r_bias, peepholes;
    td_val h, c; /* [batch, hidden] */
} cell;

typedef struct layer_kind {
    int gates, activations;
    const td_op *defaults[3];
    void (*step)(td_builder *b, cell *c, td_val from_input);
} layer_kind;

static td_val gates(td_builder *b, const cell *c, td_val x, int first, int count)
{
    return td_broken(b) ? x : td_slice_axis(b, x, 1, first * c->hidden, count * c->hidden);
}

static td_val activate(td_builder *b, const cell *c, int which, td_val x)
{
    td_val limit = td_onnx_constant(b, c->n, "clip");
    if (limit)
        x = USE(b, clamp, TD_IN(x, td_neg(b, limit), limit));
    return td_use(b, (td_args){c->activations[which], TD_IN(x)});
}

/* The state's part of some gates. */
static td_val recur(td_builder *b, const cell *c, td_val h, int first, int count)
{
    return td_add(b, USE(b, matmul, TD_IN(h, gates(b, c, c->r, first, count))),
                  gates(b, c, c->r_bias, first, count));
}

static void rnn_step(td_builder *b, cell *c, td_val from_input)
{
    c->h = activate(b, c, 0, td_add(b, from_input, recur(b, c, c->h, 0, 1)));
}

static void gru_step(td_builder *b, cell *c, td_val from_input)
{
    td_val both =
        activate(b, c, 0, td_add(b, gates(b, c, from_input, 0, 2), recur(b, c, c->h, 0, 2)));
    td_val update = gates(b, c, both, 0, 1), reset = gates(b, c, both, 1, 1);
    td_val past = td_onnx_int(c->n, "linear_before_reset")
                      ? td_mul(b, reset, recur(b, c, c->h, 2, 1))
                      : recur(b, c, td_mul(b, reset, c->h), 2, 1);
    td_val fresh = activate(b, c, 1, td_add(b, gates(b, c, from_input, 2, 1), past));
    c->h = td_add(b, td_mul(b, td_one_minus(b, update), fresh), td_mul(b, update, c->h));
}

static td_val lstm_gate(td_builder *b, const cell *c, td_val all, int gate)
{
    td_val peek = c->peepholes ? td_mul(b, gates(b, c, c->peepholes, gate, 1), c->c) : NULL;
    return activate(b, c, 0, td_add(b, gates(b, c, all, gate, 1), peek));
}

/* The gates are input, output, forget and cell. The output gate peeks at the new cell. */
static void lstm_step(td_builder *b, cell *c, td_val from_input)
{
    td_val all = td_add(b, from_input, recur(b, c, c->h, 0, 4));
    td_val added = td_mul(b, lstm_gate(b, c, all, 0), activate(b, c, 1, gates(b, c, all, 3, 1)));
    c->c = td_add(b, td_mul(b, lstm_gate(b, c, all, 2), c->c), added);
    c->h = td_mul(b, lstm_gate(b, c, all, 1), td_use(b, (td_args){c->activations[2], TD_IN(c->c)}));
}

static int directions_of(const td_onnx_use *n)
{
    return td_onnx_is(n, "direction", "bidirectional") ? 2 : 1;
}

/* Time or direction goes first, whatever the layout. This is its own inverse. */
static td_val laid_out(td_builder *b, const td_onnx_use *n, td_val x)
{
    return x && td_onnx_int(n, "layout") && td_needs_rank(b, x, "an input", 3, 3)
               ? td_swap_axes(b, x, 0, 1)
               : x;
}

/* One direction's part of an input, which must have that shape. */
static td_val part_of(td_builder *b, td_val x, const char *name, td_shape shape, int direction)
{
    if (!x)
        return NULL;
    if (!td_shape_equal(x->shape, &shape))
        return td_reject(b, TD_SHAPE_MISMATCH, "%s is %s, and must be %s", name, TD_SHOW(x),
                         td_shape_show(&shape).text);
    x = td_widen(b, td_slice_axis(b, x, 0, direction, 1));
    return td_remove_axes(b, x, shape.rank == 3);
}

static void choose_activations(td_builder *b, const layer_kind *kind, cell *c, int direction)
{
    td_term names = td_onnx_literal(c->n, "activations");
    if (names && names->count < directions_of(c->n) * kind->activations)
        td_reject(b, TD_BAD_ATTRIBUTE, "activations needs %d for each direction",
                  kind->activations);
    for (int i = 0; i < kind->activations; i++) {
        const char *name =
            names && !td_broken(b) ? names->args[direction * kind->activations + i]->text : NULL;
        c->activations[i] = !name                       ? kind->defaults[i]
                            : strcmp(name, "Tanh") == 0 ? &td_op_tanh
                            : strcmp(name, "Relu") == 0 ? &td_op_relu
                                                        : &td_op_sigmoid;
    }
}

/* Readies the cell, and returns the inputs' part of the gates: [time, batch, gates]. */
static td_val start(td_builder *b, const layer_kind *kind, cell *c, td_val x, int direction)
{
    const td_val *in = c->n->in;
    int64_t ways = directions_of(c->n), width = kind->gates * c->hidden;
    td_shape state = SHAPE(ways, td_dim(x, 1), c->hidden);
    td_val w = part_of(b, in[W], "W", SHAPE(ways, width, td_dim(x, 2)), direction);
    td_val r = part_of(b, in[R], "R", SHAPE(ways, width, c->hidden), direction);
    td_val biases = part_of(b, in[BIASES], "B", SHAPE(ways, 2 * width), direction);
    td_val zeros =
        td_broadcast_to(b, td_full(b, x->dtype, &(td_shape){0}, 0), SHAPE(td_dim(x, 1), c->hidden));
    choose_activations(b, kind, c, direction);
    c->r = PERMUTE(b, r, 1, 0);
    c->r_bias = gates(b, c, biases, kind->gates, kind->gates);
    c->peepholes = part_of(b, in[PEEPHOLES], "P", SHAPE(ways, 3 * c->hidden), direction);
    c->h = td_or_zeros(b, part_of(b, laid_out(b, c->n, in[FIRST_H]), "initial_h", state, direction),
                       zeros);
    c->c = td_or_zeros(b, part_of(b, laid_out(b, c->n, in[FIRST_C]), "initial_c", state, direction),
                       zeros);
    return td_add(b, USE(b, matmul, TD_IN(x, w), .attr = {{0}, td_int_attr(true)}),
                  gates(b, c, biases, 0, kind->gates));
}

/* Past its length, a sequence keeps its state and gives zeros. */
static td_val run(td_builder *b, const layer_kind *kind, const td_onnx_use *n, td_val x,
                  int direction)
{
    cell c = {.n = n, .hidden = td_dim(n->in[R], 2)};
    td_val from_input = start(b, kind, &c, x, direction), lengths = n->in[LENGTHS];
    int64_t steps = td_dim(x, 0);
    if (lengths)
        lengths = td_along_axis(b, td_require_range(b, lengths, 0, steps, "a length"), c.h, 0,
                                "sequence_lens");
    td_val *outputs = TD_SCRATCH(b, td_val, (size_t)steps);
    for (int64_t i = 0; i < steps && !td_broken(b); i++) {
        int64_t t = direction || td_onnx_is(n, "direction", "reverse") ? steps - 1 - i : i;
        cell before = c;
        kind->step(b, &c, td_remove_axes(b, td_slice_axis(b, from_input, 0, t, 1), td_axis_bit(0)));
        outputs[t] = c.h;
        if (lengths) {
            td_val live = td_lt(b, td_integer(b, t), lengths);
            outputs[t] = td_where(b, live, c.h, td_scalar(b, 0));
            c.h = td_where(b, live, c.h, before.h);
            c.c = td_where(b, live, c.c, before.c);
        }
    }
    return n->result == 1   ? c.h
           : n->result == 2 ? c.c
                            : USE(b, stack, outputs, (int)steps, .attr = {{0}});
}

static td_val layer(td_builder *b, const td_onnx_use *n, const layer_kind *kind)
{
    td_val x = td_widen(b, laid_out(b, n, n->in[X])), parts[2];
    if (td_onnx_has(n, "hidden_size") && td_onnx_int(n, "hidden_size") != td_dim(n->in[R], 2))
        td_reject(b, TD_SHAPE_MISMATCH, "hidden_size is not that of R, %s", TD_SHOW(n->in[R]));
    if (td_dim(x, 0) < 1 || td_dim(x, 0) > TD_MAX_NODES)
        td_reject(b, td_dim(x, 0) ? TD_TOO_LARGE : TD_SHAPE_MISMATCH,
                  "cannot unroll %" PRId64 " steps", td_dim(x, 0));
    if (!td_needs_floats(b, x) || !td_needs_rank(b, x, "X", 3, 3))
        return &b->poison;
    for (int direction = 0; direction < directions_of(n); direction++)
        parts[direction] = run(b, kind, n, x, direction);
    td_val y = USE(b, stack, parts, directions_of(n), .attr = {td_int_attr(n->result ? 0 : 1)});
    y = n->result ? laid_out(b, n, y) : td_onnx_int(n, "layout") ? PERMUTE(b, y, 2, 0, 1, 3) : y;
    return td_cast(b, y, n->in[X]->dtype);
}

static td_val rnn(td_builder *b, const td_onnx_use *n)
{
    return layer(b, n, &(layer_kind){1, 1, {&td_op_tanh}, rnn_step});
}

static td_val gru(td_builder *b, const td_onnx_use *n)
{
    return layer(b, n, &(layer_kind){3, 2, {&td_op_sigmoid, &td_op_tanh}, gru_step});
}

static td_val lstm(td_builder *b, const td_onnx_use *n)
{
    return layer(b, n, &(layer_kind){4, 3, {&td_op_sigmoid, &td_op_tanh, &td_op_tanh}, lstm_step});
}

#define LAYER_ATTRS                                                                    \
    ATTR(activations, TEXTS, 0, .choices = "Relu Sigmoid Tanh"), ATTR(clip, FLOAT, 0), \
        CHOICE(direction, "forward reverse bidirectional"), ATTR(hidden_size, INT, 0), \
        ATTR(layout, INT, 0, .choices = "0 1", .since = 14),                           \
        ATTR(output_sequence, INT, 0, .until = 6)

const td_onnx_operator td_onnx_recurrent[] = {
    OPERATOR(GRU, 6, "TTTttk", gru, .more_outputs = 1,
             ATTRS(LAYER_ATTRS, ATTR(linear_before_reset, INT, 0))),
    OPERATOR(LSTM, 6, "TTTttkkt", lstm, .more_outputs = 2,
             ATTRS(LAYER_ATTRS, ATTR(input_forget, INT, 0, .choices = "0"))),
    OPERATOR(RNN, 6, "TTTttk", rnn, .more_outputs = 1, ATTRS(LAYER_ATTRS)),
    END_OF_OPERATORS,
};
