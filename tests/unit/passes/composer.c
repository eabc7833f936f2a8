/* The steps of random programs. Many are written so that the simplifier has a rule to apply. */
#include "tests/unit/passes/composer.h"

#include <inttypes.h>
#include <stdio.h>

#define CHOOSE(c, array) ((array)[below(c, TD_COUNT_OF(array))])

static int below(composer *c, int64_t count)
{
    return (int)random_integer(&c->seed, 0, count - 1);
}

static const td_shape *shape_of(const composer *c, int value)
{
    return &c->values[value].shape;
}

TD_PRINTF(2) static void print(composer *c, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    c->length += (size_t)vsnprintf(c->text + c->length, sizeof c->text - c->length, format, args);
    va_end(args);
    assert_true(c->length < sizeof c->text);
}

static int add_value(composer *c, const td_shape *shape)
{
    assert_true(c->count < MOST_VALUES);
    snprintf(c->values[c->count].name, sizeof c->values->name, "v%u", c->count % 1000U);
    c->values[c->count].shape = *shape;
    return c->count++;
}

int compose_input(composer *c, const td_shape *shape)
{
    td_dtype dtype = c->mixed && below(c, 3) == 0 ? (td_dtype)(TD_FLOAT16 + below(c, 3)) : c->dtype;
    bind_tensor(&c->tensors, random_tensor(c->cx, &c->seed, dtype, shape, -1.5, 1.5), "v%d",
                c->count);
    bind_tensor(&c->tensors, random_tensor(c->cx, &c->seed, dtype, shape, -1, 1), "tangents/v%d",
                c->count);
    c->inputs++;
    return add_value(c, shape);
}

int compose(composer *c, const td_shape *shape, int x, int y, const char *form, ...)
{
    char filled[1024];
    va_list args;
    va_start(args, form);
    vsnprintf(filled, sizeof filled, form, args);
    va_end(args);
    print(c, "v%d = ", c->count);
    for (const char *at = filled; *at; at++) {
        if (*at == '$' || *at == '#') {
            print(c, "v%d", *at == '$' ? x : y);
            c->values[*at == '$' ? x : y].read = true;
        } else {
            print(c, "%c", *at);
        }
    }
    print(c, "\n");
    return add_value(c, shape);
}

void compose_output(composer *c, int value)
{
    if (c->output_count < MOST_OUTPUTS)
        c->outputs[c->output_count++] = c->values[value].name;
}

void compose_loss(composer *c)
{
    print(c, "loss = 0");
    for (int i = 0; i < c->count; i++)
        if (!c->values[i].read)
            print(c, "\nloss = loss + sum(sin(cast(v%d, '%s')))", i, td_dtype_name(c->dtype));
    c->outputs[c->output_count++] = "loss";
}

/* ---- Operands ---- */

static int recent(composer *c)
{
    return c->count - 1 - below(c, below(c, 3) ? td_min(c->count, 3) : c->count);
}

static bool fits(const composer *c, const td_shape *shape)
{
    return shape->rank <= 5 && td_shape_count(shape) <= c->most_elements;
}

/* A value that broadcasts to `shape`. */
static int within(composer *c, const td_shape *shape)
{
    for (int tries = below(c, 8); tries > 0; tries--) {
        int y = recent(c);
        td_shape both;
        if (td_shape_broadcast(shape, shape_of(c, y), &both) && td_shape_equal(&both, shape))
            return y;
    }
    td_shape smaller = {0};
    for (int axis = below(c, 4) ? 0 : below(c, shape->rank + 1); axis < shape->rank; axis++)
        smaller.dims[smaller.rank++] = below(c, 5) ? shape->dims[axis] : 1;
    if (c->inputs < MOST_INPUTS)
        return compose_input(c, &smaller);
    return compose(c, &smaller, 0, 0, "full(%s, 0.25, '%s')", td_shape_show(&smaller).text,
                   td_dtype_name(c->dtype));
}

/* ---- Pointwise steps ---- */

static void unary(composer *c, int x)
{
    static const char *const forms[] = {
        "sin($)",
        "tanh($)",
        "-$",
        "-(-$)",
        "abs($)",
        "relu($)",
        "exp($ / 4) - 1",
        "$ ** 2 / 2",
        "sin($) ** 3",
        "$ * 1 + 0",
        "$ * -1",
        "sigmoid($)",
        "sqrt($ * $ + 1)",
        "($ * $ + 1) ** -0.5",
        "gelu($)",
        "$ * stop_gradient(cos($))",
        "ones_like($) - $",
        "zeros_like($) + cos(1.0) * $",
    };
    compose(c, shape_of(c, x), x, 0, "%s", CHOOSE(c, forms));
}

static void binary(composer *c, int x)
{
    static const char *const forms[] = {
        "($ + #) / 2",
        "(# - $) / 2",
        "sin($ * #)",
        "$ / (# * # + 1)",
        "maximum($, # + 0.01)",
        "where($ > 0.3, $, #)",
        "where(# > 0.3, 0, $)",
        "($ + -#) / 2",
        "($ - -#) / 2",
        "$ * (# < 0.7)",
        "sin($ + #) * sin($ + #)",
    };
    int y = within(c, shape_of(c, x));
    compose(c, shape_of(c, x), x, y, "%s", CHOOSE(c, forms));
}

static void cast(composer *c, int x)
{
    static const char *const forms[] = {
        "cast($, 'float16')",
        "cast($, 'bfloat16')",
        "cast(cast($, 'float64'), 'float32')",
        "cast(cast($, 'float16'), 'float64')",
        "$ * cast($ > 0.3, 'int8')",
        "$ / (cast($ > 0.3, 'int64') + cast($ < 0.7, 'uint8'))",
    };
    compose(c, shape_of(c, x), x, 0, "%s", c->mixed ? CHOOSE(c, forms) : "cast($, 'float64')");
}

static void reduce(composer *c, int x)
{
    static const char *const ops[] = {"mean($",
                                      "sum($ / size($)",
                                      "max($",
                                      "min($",
                                      "var($",
                                      "sum(1 / size($) + $ * $ / size($)",
                                      "prod(1 + $ / (size($) + 1)"};
    const td_shape *from = shape_of(c, x);
    td_shape shape = {0}, axes = {0};
    bool keep = below(c, 3);
    for (int axis = 0; axis < from->rank; axis++) {
        bool folded = below(c, 2);
        if (folded)
            axes.dims[axes.rank++] = axis;
        if (keep || !folded)
            shape.dims[shape.rank++] = folded ? 1 : from->dims[axis];
    }
    int y = compose(c, &shape, x, 0, "%s, axis=%s, keepdims=%s)", CHOOSE(c, ops),
                    td_shape_show(&axes).text, keep ? "true" : "false");
    if (keep && below(c, 2))
        compose(c, from, x, y, "($ - #) / 2");
}

/* ---- Steps that move elements ---- */

static void permute(composer *c, int x)
{
    const td_shape *from = shape_of(c, x);
    td_shape order = {.rank = from->rank}, shape = order;
    for (int axis = 0; axis < from->rank; axis++) {
        int other = below(c, axis + 1);
        order.dims[axis] = order.dims[other];
        order.dims[other] = axis;
    }
    for (int axis = 0; axis < from->rank; axis++)
        shape.dims[axis] = from->dims[order.dims[axis]];
    compose(c, &shape, x, 0, "transpose($, %s)", td_shape_show(&order).text);
}

static void reshape(composer *c, int x)
{
    const td_shape *from = shape_of(c, x);
    td_shape shape = {1, {1}};
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t dim = from->dims[from->rank - 1 - axis];
        if (below(c, 2) && shape.rank < 4)
            shape.dims[shape.rank++] = dim;
        else
            shape.dims[shape.rank - 1] *= dim;
    }
    compose(c, &shape, x, 0, "reshape($, %s)", td_shape_show(&shape).text);
}

static void broadcast(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    shape.rank += shape.rank == 0;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] > 1 ? shape.dims[axis] : 1 + below(c, 5);
    if (fits(c, &shape))
        compose(c, &shape, x, 0, "broadcast_to($, %s)", td_shape_show(&shape).text);
}

/* A window that is not empty, as text. */
static td_shape window(composer *c, const td_shape *of, char *text, size_t size)
{
    static const int steps[] = {1, 1, 1, -1, 2, -3};
    td_shape shape = *of;
    size_t length = (size_t)snprintf(text, size, "...");
    for (int axis = 0; axis < of->rank; axis++) {
        int64_t step = CHOOSE(c, steps), skipped = below(c, 2) ? 0 : below(c, of->dims[axis]);
        shape.dims[axis] = td_ceil_div(of->dims[axis] - skipped, step < 0 ? -step : step);
        length += (size_t)snprintf(text + length, size - length, ", %" PRId64 "::%" PRId64,
                                   step < 0 ? -1 - skipped : skipped, step);
    }
    return shape;
}

static void slice(composer *c, int x)
{
    char index[256];
    td_shape shape = window(c, shape_of(c, x), index, sizeof index);
    compose(c, &shape, x, 0, "$[%s]", index);
}

static void update(composer *c, int x)
{
    static const char *const forms[][2] = {
        {"set_slice($, #", ")"},
        {"set_slice(sin($), #", ")"},
        {"($ + set_slice(zeros_like($), #", ")) / 2"},
    };
    char index[256];
    td_shape shape = window(c, shape_of(c, x), index, sizeof index);
    int y = within(c, &shape);
    const char *const *form = CHOOSE(c, forms);
    compose(c, shape_of(c, x), x, y, "%s, '%s'%s", form[0], index, form[1]);
}

static void join(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    if (!shape.rank)
        return;
    int axis = below(c, shape.rank);
    shape.dims[axis] *= 2;
    if (fits(c, &shape))
        compose(c, &shape, x, within(c, shape_of(c, x)), "concat([$, flip($) * #], axis=%d) / 2",
                axis);
}

static void gather(composer *c, int x)
{
    td_shape shape = *shape_of(c, x), indices = {.rank = 3};
    if (!shape.rank)
        return;
    int axis = below(c, shape.rank);
    for (int i = 0; i < indices.rank; i++)
        indices.dims[i] = below(c, shape.dims[axis]);
    shape.dims[axis] = indices.rank;
    int y = compose(c, &shape, x, 0, "take($, %s, axis=%d)", td_shape_show(&indices).text, axis);
    if (below(c, 2))
        compose(c, shape_of(c, x), x, y, "index_add(cos($), %s, #, axis=%d) / 4",
                td_shape_show(&indices).text, axis);
}

static void product(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    if (!shape.rank || c->inputs >= MOST_INPUTS)
        return;
    int64_t inner = shape.dims[shape.rank - 1];
    int64_t cols = shape.dims[shape.rank - 1] = 1 + below(c, below(c, 2) ? 70 : 5);
    bool flag = below(c, 2);
    td_shape right = {2, {flag ? cols : inner, flag ? inner : cols}};
    if (fits(c, &shape) && fits(c, &right))
        compose(c, &shape, x, compose_input(c, &right), "tanh($ @ #%s / %" PRId64 " ** 0.5)",
                flag ? ".T" : "", inner);
}

static void gram(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    if (shape.rank < 2)
        return;
    shape.dims[shape.rank - 1] = shape.dims[shape.rank - 2];
    if (fits(c, &shape))
        compose(c, &shape, x, 0, "matmul($ / size($, -1), $, transpose_b=true)");
}

/* ---- Fused ops ---- */

static void softmax(composer *c, int x)
{
    const td_shape *shape = shape_of(c, x);
    if (shape->rank)
        compose(c, shape, x, 0, below(c, 2) ? "softmax($, axis=%d)" : "log_softmax($, axis=%d) / 4",
                below(c, shape->rank));
}

/* A large `eps` keeps a row of nearly equal values from magnifying their roundings. */
static void norm(composer *c, int x)
{
    static const char *const forms[] = {"layer_norm($", "layer_norm($, #", "layer_norm($, #, -#",
                                        "rms_norm($", "rms_norm($, #"};
    const td_shape *shape = shape_of(c, x);
    if (shape->rank && c->inputs < MOST_INPUTS)
        compose(c, shape, x, compose_input(c, &(td_shape){1, {shape->dims[shape->rank - 1]}}),
                "%s, eps=0.1)", CHOOSE(c, forms));
}

static void attention(composer *c, int x)
{
    const td_shape *shape = shape_of(c, x);
    if (shape->rank < 2 ||
        td_shape_count(shape) * shape->dims[shape->rank - 2] > 64 * c->most_elements)
        return;
    int y = compose(c, shape, x, within(c, shape), "cos($ + #)");
    compose(c, shape, x, y, "attention($, #, flip($), causal=%s)", below(c, 2) ? "true" : "false");
}

static void cross_entropy(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    if (shape.rank < 2)
        return;
    int64_t classes = shape.dims[--shape.rank];
    compose(c, &shape, x, 0,
            "cross_entropy($, reshape(arange(%" PRId64 "), %s) %% %" PRId64
            ", ignore_index=1, reduction='none') / 4",
            td_shape_count(&shape), td_shape_show(&shape).text, classes);
}

static void convolution(composer *c, int x)
{
    td_shape shape = *shape_of(c, x);
    if (shape.rank < 3 || shape.rank > 4 || c->inputs >= MOST_INPUTS)
        return;
    int stride = 1 + below(c, 2);
    td_shape weight = {shape.rank, {1 + below(c, 9), shape.dims[1], 3, 3}};
    shape.dims[1] = weight.dims[0];
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = td_ceil_div(shape.dims[axis], stride);
    if (fits(c, &shape) && fits(c, &weight))
        compose(c, &shape, x, compose_input(c, &weight),
                "tanh(conv($, #, stride=%d, padding=1) / (size(#) / %" PRId64 ") ** 0.5)", stride,
                weight.dims[0]);
}

/* A product, and a loop that reads it as it lies, reshaped or transposed. */
static void layer(composer *c, int x)
{
    int before = c->count;
    product(c, x);
    if (c->count > before && below(c, 2))
        (below(c, 2) ? reshape : permute)(c, c->count - 1);
    for (int steps = below(c, 3); steps > 0; steps--)
        (below(c, 3) ? binary : reduce)(c, c->count - 1);
}

typedef void step(composer *, int);

static int large_and_recent(composer *c)
{
    int x = recent(c);
    for (int tries = 0; tries < 2; tries++) { /* lest everything dwindle to scalars */
        int other = recent(c);
        x = td_shape_count(shape_of(c, other)) > 2 * td_shape_count(shape_of(c, x)) ? other : x;
    }
    return x;
}

void compose_fused(composer *c)
{
    static step *const views[] = {permute, permute, reshape, reshape, slice, broadcast};
    static step *const fused[] = {softmax,     norm,        attention, cross_entropy,
                                  convolution, convolution, layer,     layer};
    int x = large_and_recent(c);
    for (int steps = below(c, 3); steps > 0; steps--) {
        CHOOSE(c, views)(c, x);
        x = c->count - 1;
    }
    CHOOSE(c, fused)(c, x);
}

void compose_random(composer *c, bool pointwise)
{
    static step *const fusing[] = {unary,  unary,  unary, binary, binary,
                                   binary, binary, cast,  reduce};
    static step *const moving[] = {permute, reshape, broadcast, slice,   update, update,
                                   join,    gather,  product,   product, gram,   reduce};
    step *chosen = pointwise || below(c, 2) ? CHOOSE(c, fusing) : CHOOSE(c, moving);
    chosen(c, large_and_recent(c));
}
