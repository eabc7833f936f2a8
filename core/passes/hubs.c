/* Finds the hubs, and evaluates the lines with chosen values in them. Lines are linear, so those
 * results add up to the whole. */
#include "core/passes/hubs.h"

#include <string.h>

#include "core/autodiff/autodiff.h"
#include "core/base/arith.h"
#include "core/ops/formula.h"
#include "core/passes/batch.h"
#include "core/passes/simplify.h"

enum {
    LEAST_LENGTH = 64, /* a shorter basis is quicker to sweep */
    MOST_NODES = 4096, /* as each element of a hub takes two copies of them */
    MOST_PARTS = 16
};

/* The basis's parts as floats, and then the hubs. */
typedef struct cut {
    td_val values[MOST_PARTS + TD_MOST_HUB_ELEMENTS];
    int64_t firsts[MOST_PARTS];
    size_t parts, count;
    int64_t hub_elements;
} cut;

static bool is_small(td_val x)
{
    return td_count(x) <= TD_MOST_HUB_ELEMENTS;
}

/* Sets varies[] by position. False unless every float that varies is linear in the parts. The
 * factors of joined products are not: each has tangents beside other values. */
static bool find_parts(cut *c, const td_order *order, td_val number, bool *varies)
{
    for (size_t at = 0; at < order->count; at++) {
        const td_node *node = order->items[at];
        bool from_index = false;
        int varying = 0;
        for (int i = 0; i < node->inputs; i++) {
            varying += varies[node->in[i]->node->position];
            from_index |= varies[node->in[i]->node->position] && !td_is_float(node->in[i]->dtype);
        }
        varies[at] = varying || node == number->node;
        if (node->op == &td_op_matmul && varying == 2)
            return false;
        if (!from_index || !td_is_float(node->out->dtype))
            continue;
        int64_t first = td_first_of_part(node->in[0]->node, number);
        if (node->op != &td_op_cast || first < 0 || c->parts == MOST_PARTS)
            return false;
        c->firsts[c->parts] = first;
        c->values[c->parts++] = node->out;
    }
    c->count = c->parts;
    return true;
}

/* Adds `x` if it is a hub. False if there are too many. */
static bool consider(cut *c, td_val x, const bool *varies)
{
    bool fresh = varies[x->node->position] && td_is_float(x->dtype) && td_count(x) && is_small(x);
    for (size_t i = c->parts; i < c->count; i++)
        fresh &= c->values[i] != x;
    if (!fresh)
        return true;
    c->hub_elements += td_count(x);
    if (c->hub_elements > TD_MOST_HUB_ELEMENTS || x->node->outputs > 1)
        return false;
    c->values[c->count++] = x;
    return true;
}

/* A hub is a small value that is a line, or that a large one is made from. */
static bool find_cut(td_builder *b, cut *c, td_val number, td_vals lines)
{
    td_order order = td_walk(b, lines, NULL, NULL);
    bool *varies = order.count <= MOST_NODES ? TD_SCRATCH(b, bool, order.count) : NULL;
    bool ok = varies && !td_broken(b) && find_parts(c, &order, number, varies);
    for (size_t at = 0; ok && at < order.count; at++)
        for (int i = 0; ok && i < order.items[at]->inputs; i++)
            ok = is_small(order.items[at]->out) || consider(c, order.items[at]->in[i], varies);
    for (size_t i = 0; ok && i < lines.count; i++)
        ok = consider(c, lines.items[i], varies);
    td_free(order.items);
    return ok && c->hub_elements;
}

/* The roots, with zeros in the cut's values from `first` on, but `value` in the one `chosen`. */
static td_val *evaluate(td_builder *b, cut *c, td_vals roots, size_t first, size_t chosen,
                        td_val value)
{
    td_val given[TD_COUNT_OF(c->values)], *results = TD_SCRATCH(b, td_val, roots.count);
    for (size_t i = first; i < c->count; i++)
        given[i] = td_or_zeros(b, i == chosen ? value : NULL, c->values[i]);
    if (results)
        td_copy_graph(b, roots, (td_vals){c->values + first, c->count - first}, given + first,
                      results);
    return results;
}

static td_val by_vector(td_builder *b, cut *c, td_val hub, td_val unit, int64_t length)
{
    td_val slopes[MOST_PARTS], sum = NULL,
                               zeros = td_full(b, TD_FLOAT64, &(td_shape){1, {length}}, 0);
    td_vjp(b, (td_vals){&hub, 1}, &unit, (td_vals){c->values, c->parts}, slopes);
    for (size_t i = 0; i < c->parts && !td_broken(b); i++) {
        td_window window = {*slopes[i]->shape, {c->firsts[i]}, {1}};
        sum = td_add(b, sum, td_update(b, zeros, td_cast(b, slopes[i], TD_FLOAT64), &window));
    }
    /* A rule may mention the value at which it is taken, though a linear one cannot depend on it.
     */
    td_val *at_zero = td_broken(b) ? NULL : evaluate(b, c, (td_vals){&sum, 1}, 0, 0, NULL);
    return at_zero ? *at_zero : &b->poison;
}

static void add_elements(td_builder *b, cut *c, size_t at, td_vals lines, int64_t length,
                         td_hubs *hubs)
{
    td_val hub = c->values[at];
    for (int64_t i = 0; i < td_count(hub) && !td_broken(b); i++) {
        td_val unit = td_basis_part(b, td_integer(b, i), hub, 0);
        hubs->elements[hubs->count].by_vector = by_vector(b, c, hub, unit, length);
        hubs->elements[hubs->count++].lines = evaluate(b, c, lines, 0, at, unit);
    }
}

td_combs td_comb_past_hubs(td_builder *b, td_val number, td_val *lines, size_t count,
                           int64_t length, td_hubs *hubs)
{
    cut c = {0};
    td_vals whole = {lines, count};
    if (length < LEAST_LENGTH || !find_cut(b, &c, number, whole))
        return (td_combs){0};
    td_val *bypass = evaluate(b, &c, whole, c.parts, 0, NULL);
    if (!td_broken(b))
        td_simplify(b, bypass, count, true);
    if (td_broken(b))
        return (td_combs){0};
    td_combs combs = td_comb_basis(b, number, (td_vals){bypass, count}, length);
    for (size_t at = c.parts; combs.count && at < c.count; at++)
        add_elements(b, &c, at, whole, length, hubs);
    if (combs.count)
        memcpy(lines, bypass, count * sizeof(td_val));
    return combs;
}

td_val td_through_hubs(td_builder *b, const td_hubs *hubs, size_t line, int64_t first,
                       int64_t count, bool rows)
{
    td_val sum = NULL;
    for (int i = 0; i < hubs->count && !td_broken(b); i++) {
        td_val spread = hubs->elements[i].lines[line];
        td_val share = td_slice_axis(b, hubs->elements[i].by_vector, 0, first, count);
        spread = td_reshape(b, td_widen(b, spread), &(td_shape){1, {td_count(spread)}});
        sum = td_add(b, sum,
                     td_chain(b, td_insert_axes(b, spread, td_axis_bit(!rows)),
                              td_insert_axes(b, share, td_axis_bit(rows))));
    }
    return sum;
}
