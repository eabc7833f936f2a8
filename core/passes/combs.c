/* Finds the combs by following each element's reach through the graph. A reach is as large as an
 * int64, so the ops that only move elements are simply run on reaches. */
#include "core/passes/combs.h"

#include "core/base/arith.h"
#include "core/kernel/copy.h"
#include "core/ops/formula.h"
#include "core/passes/batch.h"
#include "core/tensor/iter.h"

enum {
    LEAST_LENGTH = 16,
    LEAST_SAVING = 4,           /* vectors for each comb */
    MOST_LINE_BYTES = 16 << 20, /* of all the values that one vector gives */
    MOST_BATCH_BYTES = 64 << 20,
    MOST_VISITS = 1 << 22 /* to members of reaches, which bounds the search in time and memory */
};

/* The basis vectors that an element may depend on, as a span of the tracer's members. */
typedef struct reach {
    int32_t start, count;
} reach;

typedef struct tracer {
    td_builder *b;
    td_val number;
    int32_t length, most_combs;
    td_arena memory;
    reach **reaches;          /* by position; NULL for a value that does not depend on the basis */
    TD_LIST(int32_t) members; /* begins with the whole basis, in order */
    int32_t *seen, round;     /* for each vector or comb, the last round that met it */
    int64_t visits;
} tracer;

/* ---- The basis ---- */

td_val td_basis_part(td_builder *b, td_val number, td_val like, int64_t first)
{
    td_val hit =
        td_eq(b, td_iota(b, td_count(like), 0, 1), td_sub(b, number, td_integer(b, first)));
    return td_reshape(b, td_cast(b, hit, like->dtype), like->shape);
}

int64_t td_first_of_part(const td_node *node, td_val number)
{
    if (node->op != &td_op_eq)
        return -1;
    td_val x = node->in[1];
    while (x->node->op->view)
        x = x->node->in[0];
    double first = 0;
    bool shifted = td_made_by(x, &td_op_sub) && x->node->in[0] == number &&
                   td_is_uniform(x->node->in[1], &first);
    return shifted || x == number ? (int64_t)first : -1;
}

static void make_combs(td_builder *b, const td_order *order, td_val number, int64_t combs)
{
    for (size_t at = 0; at < order->count && td_pace(b); at++) {
        td_node *node = order->items[at];
        int64_t first = td_first_of_part(node, number);
        if (first < 0)
            continue;
        td_val places = td_add(b, node->in[0], td_integer(b, first));
        node->in[0] = td_binary(b, &td_op_remainder, places, td_integer(b, combs));
        node->in[1] = td_broadcast(b, number, node->out->shape);
    }
}

/* ---- Reaches. A function that gives them gives NULL if it cannot. ---- */

static reach *reaches_of(const tracer *t, td_val x)
{
    return t->reaches[x->node->position];
}

static reach *new_reaches(tracer *t, int64_t count)
{
    return TD_NEW(t->b->cx, &t->memory, reach, (size_t)count);
}

static bool goes_on(const tracer *t)
{
    return t->visits <= MOST_VISITS && !td_broken(t->b);
}

/* Whether this round meets `index` for the first time. */
static bool is_new(tracer *t, int32_t index)
{
    bool fresh = t->seen[index] != t->round;
    t->seen[index] = t->round;
    t->visits++;
    return fresh;
}

static bool same_span(reach x, reach y)
{
    return x.start == y.start && x.count == y.count;
}

/* Of `count` reaches that lie `stride` apart. Mostly it is one of them, and takes no memory. */
static reach union_of(tracer *t, const reach *parts, int64_t count, int64_t stride)
{
    reach largest = {0}, all = {(int32_t)t->members.count, 0};
    bool several = false;
    for (int64_t i = 0; i < count; i++) {
        reach part = parts[i * stride];
        several |= part.count && largest.count && !same_span(part, largest);
        largest = part.count > largest.count ? part : largest;
    }
    t->round += several;
    for (int64_t i = 0; several && i < count && goes_on(t); i++) {
        for (int32_t at = 0; at < parts[i * stride].count; at++) {
            int32_t member = t->members.items[parts[i * stride].start + at];
            all.count += is_new(t, member) && TD_PUSH(t->b->cx, &t->members, member);
        }
    }
    if (all.count > t->most_combs)
        t->visits = MOST_VISITS + 1;
    if (all.count > largest.count)
        return all;
    t->members.count = (size_t)all.start;
    return largest;
}

static reach *of_basis(tracer *t, int64_t first, int64_t count, int32_t each)
{
    reach *out = new_reaches(t, count);
    for (int64_t i = 0; out && i < count; i++)
        out[i] = (reach){(int32_t)(first + i), each};
    return out;
}

/* Element by element. */
static reach *merged(tracer *t, reach *const *in, int inputs, int64_t count)
{
    if (inputs == 1)
        return in[0];
    reach parts[TD_MAX_OPERANDS], *out = new_reaches(t, count);
    for (int64_t at = 0; out && at < count && goes_on(t); at++) {
        for (int i = 0; i < inputs; i++)
            parts[i] = in[i][at];
        out[at] = union_of(t, parts, inputs, 1);
    }
    return out;
}

static reach *of_pointwise(tracer *t, const td_node *node)
{
    reach *in[TD_MAX_OPERANDS];
    int inputs = 0;
    for (int i = 0; i < node->inputs; i++)
        if (reaches_of(t, node->in[i]))
            in[inputs++] = reaches_of(t, node->in[i]);
    return merged(t, in, inputs, td_count(node->out));
}

/* Gives `shape` another `size` on `axis`, where each element depends on all that were there. */
static reach *mixed_along(tracer *t, const reach *in, td_shape *shape, int axis, int64_t size)
{
    int64_t old = shape->dims[axis], inner = 1;
    for (int later = axis + 1; later < shape->rank; later++)
        inner *= shape->dims[later];
    shape->dims[axis] = size;
    int64_t count = td_shape_count(shape);
    reach *out = new_reaches(t, count);
    for (int64_t at = 0; out && at < count && goes_on(t); at += size * inner, in += old * inner)
        for (int64_t i = 0; i < size * inner; i++)
            out[at + i] = i >= inner ? out[at + i - inner]
                          : old      ? union_of(t, in + i, old, inner)
                                     : (reach){0};
    return out;
}

static reach *of_fold(tracer *t, const td_node *node)
{
    td_shape shape = *node->in[0]->shape;
    reach *out = reaches_of(t, node->in[0]);
    for (int axis = 0; out && axis < shape.rank; axis++)
        if (shape.dims[axis] != td_dim(node->out, axis))
            out = mixed_along(t, out, &shape, axis, 1);
    return out;
}

/* Both factors may vary: a sum of products that has been joined has a tangent in each. */
static reach *of_product(tracer *t, const td_node *node)
{
    reach *sides[2];
    int count = 0;
    for (int side = 0; side < 2; side++) {
        int axis = td_rank(node->out) - 1 - side;
        td_shape shape = *node->in[side]->shape;
        const reach *in = reaches_of(t, node->in[side]);
        if (in && !(sides[count++] = mixed_along(t, in, &shape, axis, td_dim(node->out, axis))))
            return NULL;
    }
    return merged(t, sides, count, td_count(node->out));
}

static td_view view_of(const tracer *t, td_val x)
{
    static const reach nothing;
    if (reaches_of(t, x))
        return td_view_dense(TD_INT64, x->shape, reaches_of(t, x));
    return (td_view){.dtype = TD_INT64, .shape = *x->shape, .data = (char *)&nothing};
}

static reach *of_move(tracer *t, const td_node *node)
{
    reach *out = new_reaches(t, td_count(node->out));
    if (!out || !td_count(node->out))
        return out;
    td_view views[TD_MAX_OPERANDS], *to = &views[node->inputs];
    for (int i = 0; i < node->inputs; i++)
        views[i] = view_of(t, node->in[i]);
    *to = td_view_dense(TD_INT64, node->out->shape, out);
    if (node->op->view) {
        int64_t offset = 0;
        node->op->view(node, views, &offset);
        views->data += offset;
        td_copy(t->b->cx, to, views);
    } else {
        node->op->run(t->b->cx, &(td_launch){node->params, views, to, node->inputs, 1, NULL, NULL});
    }
    return out;
}

static reach *of_node(tracer *t, const td_node *node)
{
    const td_op *op = node->op;
    int64_t first = td_first_of_part(node, t->number);
    if (first >= 0)
        return of_basis(t, first, td_count(node->out), 1);
    if (node == t->number->node)
        return of_basis(t, 0, 1, t->length);
    if (op->kernel)
        return of_pointwise(t, node);
    if (op->fold)
        return of_fold(t, node);
    if (op == &td_op_matmul)
        return of_product(t, node);
    return op->view || op == &td_op_concat || td_is_update(node->out) ? of_move(t, node) : NULL;
}

static bool trace(tracer *t, const td_order *order)
{
    for (int32_t vector = 0; vector < t->length && goes_on(t); vector++)
        (void)TD_PUSH(t->b->cx, &t->members, vector);
    for (size_t at = 0; at < order->count && goes_on(t); at++) {
        const td_node *node = order->items[at];
        bool varies = node == t->number->node;
        for (int i = 0; i < node->inputs; i++)
            varies |= reaches_of(t, node->in[i]) != NULL;
        if (varies && !(td_proceed(t->b->cx) && (t->reaches[at] = of_node(t, node))))
            return false;
    }
    return goes_on(t);
}

/* ---- Combs ---- */

/* Whether no element of the line would meet two teeth of one comb. */
static bool combs_suffice(tracer *t, td_val line, int32_t combs)
{
    const reach *r = reaches_of(t, line);
    for (int64_t i = 0, count = r ? td_count(line) : 0; i < count; i++) {
        if (!r[i].count || (i && same_span(r[i], r[i - 1])))
            continue;
        t->round++;
        for (int32_t at = 0; at < r[i].count; at++)
            if (!is_new(t, t->members.items[r[i].start + at] % combs) || !goes_on(t))
                return false;
    }
    return true;
}

/* 0 if it takes too many. */
static int32_t fewest_combs(tracer *t, td_vals lines)
{
    int32_t combs = 1;
    for (const td_val *line = lines.items; line < lines.items + lines.count; line++)
        for (int64_t i = 0, count = td_count(*line); reaches_of(t, *line) && i < count; i++)
            combs = (int32_t)td_max(combs, reaches_of(t, *line)[i].count);
    for (; combs <= t->most_combs && goes_on(t); combs++) {
        size_t served = 0;
        while (served < lines.count && combs_suffice(t, lines.items[served], combs))
            served++;
        if (served == lines.count)
            return combs;
    }
    return 0;
}

static td_val teeth_of(tracer *t, td_val line, int32_t combs)
{
    const reach *r = reaches_of(t, line);
    if (!r)
        return td_integer(t->b, -1);
    int64_t count = td_count(line);
    int32_t *teeth = TD_NEW(t->b->cx, &t->memory, int32_t, (size_t)(combs * count));
    if (!teeth)
        return &t->b->poison;
    for (int64_t i = 0; i < combs * count; i++)
        teeth[i] = -1;
    for (int64_t i = 0; i < count; i++) {
        for (int32_t at = 0; at < r[i].count; at++) {
            int32_t vector = t->members.items[r[i].start + at];
            teeth[vector % combs * count + i] = vector;
        }
    }
    return td_constant(t->b, TD_INT32, &(td_shape){2, {combs, count}}, teeth);
}

/* The most combs that would pay and fit. */
static int32_t most_combs(td_builder *b, td_val number, td_vals lines, int64_t length)
{
    if (length < LEAST_LENGTH || length > MOST_VISITS)
        return 0;
    td_batch_survey survey = td_survey_batch(b, lines, number);
    if (!survey.total || survey.total > MOST_LINE_BYTES || survey.repeated ||
        survey.rank == TD_MAX_RANK)
        return 0;
    return (int32_t)td_min(length / LEAST_SAVING, MOST_BATCH_BYTES / (int64_t)survey.total);
}

td_combs td_comb_basis(td_builder *b, td_val number, td_vals lines, int64_t length)
{
    int32_t most = most_combs(b, number, lines, length);
    if (!most)
        return (td_combs){0};
    td_order order = td_walk(b, lines, NULL, NULL);
    tracer t = {b, number, (int32_t)length, .most_combs = most};
    t.reaches = TD_NEW(b->cx, &t.memory, reach *, order.count);
    t.seen = TD_NEW(b->cx, &t.memory, int32_t, (size_t)length);
    int32_t combs = trace(&t, &order) ? fewest_combs(&t, lines) : 0;
    td_val *teeth = combs ? TD_SCRATCH(b, td_val, lines.count) : NULL;
    for (size_t i = 0; teeth && i < lines.count && td_pace(b); i++)
        teeth[i] = teeth_of(&t, lines.items[i], combs);
    if (teeth)
        make_combs(b, &order, number, combs);
    td_arena_fini(&t.memory);
    td_free(t.members.items);
    td_free(order.items);
    return td_broken(b) ? (td_combs){0} : (td_combs){combs, teeth};
}

/* ---- The matrix ---- */

td_val td_uncomb(td_builder *b, td_val combed, td_val teeth, td_val rest, int64_t first,
                 int64_t count, bool rows)
{
    int64_t combs = td_dim(combed, 0), size = td_count(combed) / combs;
    td_val values = td_reshape(b, combed, &(td_shape){2, {combs, size}}), zero = td_integer(b, 0);
    td_val place = td_sub(b, td_cast(b, teeth, TD_INT64), td_integer(b, first));
    place = td_broadcast(b, place, values->shape);
    td_val inside = td_and(b, td_le(b, zero, place), td_lt(b, place, td_integer(b, count)));
    values = td_where(b, inside, values, td_scalar(b, 0));
    place = td_where(b, inside, place, zero);
    td_shape shape = {2, {rows ? count : size, rows ? size : count}};
    rest = rest ? td_cast(b, rest, combed->dtype) : td_full(b, combed->dtype, &shape, 0);
    return rows ? td_scatter_add(b, rest, place, values, 0)
                : td_scatter_add(b, rest, td_transposed(b, place), td_transposed(b, values), 1);
}
