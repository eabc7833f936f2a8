/* Matching a call's arguments to an op's inputs and attributes. */
#include <stdio.h>
#include <string.h>

#include "core/base/suggest.h"
#include "core/ops/catalogue.h"
#include "core/ops/list.h"
#include "core/program/advice.h"
#include "core/program/blame.h"

enum {
    MOST_SLOTS = TD_MAX_INPUTS + TD_MAX_ATTRS
};

typedef struct matcher {
    td_draft *draft;
    const td_signature *signature;
    int inputs, count, next;
    td_term slots[MOST_SLOTS];
    bool filled[MOST_SLOTS];
} matcher;

static matcher start(td_draft *d, const td_signature *signature)
{
    int inputs = td_input_count(signature);
    return (matcher){d, signature, .inputs = inputs, .count = inputs + td_attr_count(signature)};
}

static const char *slot_name(const matcher *m, int slot)
{
    return slot < m->inputs ? m->signature->inputs[slot]
                            : m->signature->attrs[slot - m->inputs].name;
}

typedef struct usage {
    char text[160];
} usage;

/* The op's slots, as "(x; axis, keepdims)". */
static usage usage_of(const matcher *m)
{
    usage u = {"("};
    for (int slot = 0; slot < m->count; slot++) {
        size_t used = strlen(u.text);
        snprintf(u.text + used, sizeof u.text - used, "%s%s%s",
                 slot == m->inputs ? "; "
                 : slot            ? ", "
                                   : "",
                 slot_name(m, slot), slot + 1 == m->count ? ")" : "");
    }
    return u;
}

static bool takes_a_list(const td_signature *signature)
{
    for (int i = 0; i < td_attr_count(signature); i++)
        if (signature->attrs[i].kind == TD_ATTR_INTS)
            return true;
    return signature->variadic;
}

/* A single op's error is at the argument that it is about. */
static void blame(const matcher *m, int slot, td_term given)
{
    if (m->draft->program->is_single_op)
        td_blame_slot(m->draft->cx, m->signature, slot, given);
}

static void fill(matcher *m, int slot, td_term value)
{
    if (m->filled[slot])
        td_draft_reject(m->draft, TD_BAD_ATTRIBUTE, "%s: %s is given twice", m->signature->name,
                        slot_name(m, slot));
    blame(m, slot, value);
    m->filled[slot] = true;
    m->slots[slot] = value->kind == TD_EXPR_NONE ? NULL : value;
}

static void by_position(matcher *m, td_term value)
{
    if (m->next < m->count)
        fill(m, m->next++, value);
    else
        td_draft_reject(m->draft, TD_BAD_ATTRIBUTE, "%s: too many arguments for %s%s",
                        m->signature->name, usage_of(m).text,
                        takes_a_list(m->signature) ? "; a shape, axes or tensors go in one list"
                                                   : "");
}

static const char *plain_spelling(const char *keyword)
{
    if (strcmp(keyword, "dim") == 0 || strcmp(keyword, "dims") == 0 || strcmp(keyword, "axes") == 0)
        return "axis";
    return strcmp(keyword, "keepdim") == 0 ? "keepdims" : keyword;
}

/* Looks among the slots from `first` on. */
static void by_keyword(matcher *m, td_argument arg, int first)
{
    td_suggestion nearest = {.unknown = arg.keyword};
    for (int slot = 0; slot < m->count; slot++) {
        if (strcmp(plain_spelling(arg.keyword), plain_spelling(slot_name(m, slot))) != 0)
            continue;
        if (slot < first)
            td_draft_reject(m->draft, TD_BAD_ATTRIBUTE,
                            "%s: %s is a tensor, and goes in inputs at position %d; null skips one",
                            m->signature->name, arg.keyword, slot);
        else
            fill(m, slot, arg.value);
        return;
    }
    for (int slot = first; slot < m->count; slot++)
        td_suggest(&nearest, slot_name(m, slot));
    const char *advice = td_advice_on_keyword(m->signature->name, arg.keyword);
    if (advice)
        snprintf(nearest.text, sizeof nearest.text, "; %s", advice);
    td_draft_reject(m->draft, TD_BAD_ATTRIBUTE, "%s: there is no attribute \"%.64s\" in %s%s",
                    m->signature->name, arg.keyword, usage_of(m).text, nearest.text);
}

static bool is_required(const matcher *m, int slot)
{
    return slot < m->inputs ? slot < m->inputs - m->signature->optional
                            : m->signature->attrs[slot - m->inputs].required;
}

/* Whether the next slot is a list of integers, and no later one can take a number. */
static bool can_spread(const matcher *m)
{
    const td_attr_spec *attrs = m->signature->attrs;
    if (m->next < m->inputs || m->next == m->count ||
        attrs[m->next - m->inputs].kind != TD_ATTR_INTS)
        return false;
    for (int slot = m->next + 1; slot < m->count; slot++)
        if (attrs[slot - m->inputs].kind != TD_ATTR_DTYPE)
            return false;
    return true;
}

static bool may_be_integer(td_argument arg)
{
    return !arg.keyword && (arg.value->kind == TD_EXPR_INTEGER || arg.value->kind >= TD_EXPR_FREE);
}

/* How many of the arguments make one list, as in x.reshape(3, 2). */
static size_t count_spread(const matcher *m, const td_argument *args, size_t count)
{
    size_t used = 0;
    while (can_spread(m) && used < count && may_be_integer(args[used]))
        used++;
    return used;
}

static bool may_be_dtype(td_term e)
{
    return e->kind == TD_EXPR_FREE || e->kind == TD_EXPR_PROPERTY || e->kind == TD_EXPR_DTYPE ||
           e->kind == TD_EXPR_CALL;
}

static bool is_axis_of_matrix(td_term e, int axis)
{
    return e->kind == TD_EXPR_INTEGER && (e->integer == axis || e->integer == axis - 2);
}

/* x.transpose(-2, -1) swaps two axes in PyTorch, and would silently do nothing here. */
static void check_order(const matcher *m, const td_term *axes, size_t count)
{
    if (m->signature == &td_op_transpose.signature && count == 2 && is_axis_of_matrix(axes[0], 0) &&
        is_axis_of_matrix(axes[1], 1)) {
        int first = (int)axes[0]->integer, second = (int)axes[1]->integer;
        td_draft_reject(m->draft, TD_BAD_ATTRIBUTE,
                        "transpose: the order %d, %d changes nothing; to exchange two axes, write "
                        "swapaxes(x, %d, %d)",
                        first, second, first, second);
    }
}

/* Only linking tells whether the d of zeros(n, d) is a size or a dtype. So an argument like it,
 * that `ends_call`, goes in both slots, and the specialiser takes it out of one. */
static void take_spread(matcher *m, const td_argument *args, size_t count, bool ends_call)
{
    td_term *items = td_alloc_zeroed(m->draft->cx, count, sizeof(td_term));
    if (!items)
        return;
    for (size_t i = 0; i < count; i++)
        items[i] = args[i].value;
    check_order(m, items, count);
    by_position(m, td_draft_list(m->draft, items, count));
    if (ends_call && m->next < m->count && may_be_dtype(items[count - 1]))
        by_position(m, items[count - 1]);
    td_free(items);
}

static void take_all(matcher *m, const td_argument *args, size_t count)
{
    for (size_t i = 0, used; i < count && !td_failed(m->draft->cx); i += used > 1 ? used : 1) {
        if ((used = count_spread(m, args + i, count - i)) > 1)
            take_spread(m, args + i, used, i + used == count);
        else if (args[i].keyword)
            by_keyword(m, args[i], 0);
        else
            by_position(m, args[i].value);
    }
}

static bool is_complete(const matcher *m)
{
    const char *name = m->signature->name;
    for (int slot = 0; slot < m->count && !td_failed(m->draft->cx); slot++) {
        if (!m->slots[slot] && is_required(m, slot))
            td_draft_reject(m->draft, TD_BAD_ATTRIBUTE, "%s: the %s %s is missing", name,
                            slot < m->inputs ? "input" : "attribute", slot_name(m, slot));
        blame(m, slot, NULL);
    }
    td_term list = m->slots[0];
    if (m->signature->variadic && !(list && list->kind == TD_EXPR_LIST && list->count))
        td_draft_reject(m->draft, TD_BAD_ATTRIBUTE, "%s: needs a list of one or more tensors",
                        name);
    blame(m, 0, NULL);
    return !td_failed(m->draft->cx);
}

static td_term finish(matcher *m)
{
    if (!is_complete(m))
        return &m->draft->failed;
    return td_draft_add(m->draft, (td_expr){TD_EXPR_APPLY, .count = m->count, .args = m->slots,
                                            .op = td_catalogue_op(m->signature)});
}

td_term td_draft_apply(td_draft *d, const td_op *op, td_term x, td_term y)
{
    matcher m = start(d, &op->signature);
    m.slots[0] = x;
    m.slots[1] = y;
    return finish(&m);
}

static const td_signature *find_op(td_draft *d, const char *name)
{
    const td_signature *signature = td_catalogue_find(d->cx, TD_UNKNOWN_OP, name);
    td_blame(d->cx, d->place);
    return td_failed(d->cx) ? NULL : signature;
}

/* ---- The two functions that are not ops ---- */

static td_term draft_grad(td_draft *d, const td_argument *args, size_t count)
{
    static const td_signature signature = {"grad", .inputs = {"y", "x"}};
    if (count != 2)
        return td_draft_reject(d, TD_BAD_ATTRIBUTE, "grad: takes two values, as in grad(y, x)");
    matcher m = start(d, &signature);
    take_all(&m, args, count);
    return is_complete(&m) ? td_draft_add(d, (td_expr){TD_EXPR_GRAD, .count = 2, .args = m.slots})
                           : &d->failed;
}

static td_term draft_graph_call(td_draft *d, const td_argument *args, size_t count)
{
    if (!count || args[0].keyword || args[0].value->kind != TD_EXPR_TEXT)
        return td_draft_reject(d, TD_BAD_ATTRIBUTE, "call: starts with a graph's name in quotes");
    td_expr e = {
        TD_EXPR_CALL, .args = td_alloc_zeroed(d->cx, count, sizeof(td_term)),
        .call = {args[0].value->text, NULL, td_alloc_zeroed(d->cx, count, sizeof(char *))}};
    for (const td_argument *arg = args + 1; arg < args + count && !td_failed(d->cx); arg++) {
        if (!arg->keyword) {
            td_draft_reject(d, TD_BAD_ATTRIBUTE,
                            "call: give the graph's inputs by name, as x=value");
        } else if (strcmp(arg->keyword, "output") == 0 && arg->value->kind == TD_EXPR_TEXT) {
            e.call.output = arg->value->text;
        } else {
            e.call.keywords[e.count] = arg->keyword;
            e.args[e.count++] = arg->value;
        }
    }
    td_term call = td_draft_add(d, e);
    td_free(e.args);
    td_free(e.call.keywords);
    return call;
}

/* ---- The two ways to write a call ---- */

/* einsum("ij,jk", a, b): the first is the attribute unless a keyword gives that, and the rest are
 * the list. Returns how many arguments that took. */
static size_t attr_then_list(matcher *m, const td_argument *args, size_t count)
{
    size_t used = 0;
    TD_LIST(td_term) items = {0};
    for (; used < count && !args[used].keyword; used++) {
        if (used == 0 && !args[count - 1].keyword)
            fill(m, m->inputs, args[0].value);
        else
            (void)TD_PUSH(m->draft->cx, &items, args[used].value);
    }
    fill(m, 0, td_draft_list(m->draft, items.items, items.count));
    m->filled[0] = items.count > 0; /* or else a keyword may give them */
    td_free(items.items);
    return used;
}

td_term td_draft_call(td_draft *d, const char *name, const td_argument *args, size_t count)
{
    if (strcmp(name, "grad") == 0)
        return draft_grad(d, args, count);
    if (strcmp(name, "call") == 0)
        return draft_graph_call(d, args, count);
    const td_signature *signature = find_op(d, name);
    if (!signature)
        return &d->failed;
    matcher m = start(d, signature);
    size_t used = signature->attr_first ? attr_then_list(&m, args, count) : 0;
    take_all(&m, args + used, count - used);
    return finish(&m);
}

static td_term graph_call_node(td_draft *d, const td_term *inputs, size_t input_count,
                               const td_argument *attrs, size_t attr_count)
{
    size_t count = input_count + attr_count;
    td_argument *args = td_alloc_zeroed(d->cx, count, sizeof *args);
    for (size_t i = 0; args && i < count; i++)
        args[i] = i < input_count ? (td_argument){NULL, inputs[i]} : attrs[i - input_count];
    td_term call = args ? draft_graph_call(d, args, count) : &d->failed;
    td_free(args);
    return call;
}

td_term td_draft_node(td_draft *d, const char *op, const td_term *inputs, size_t input_count,
                      const td_argument *attrs, size_t attr_count)
{
    if (strcmp(op, "grad") == 0 && input_count == 2 && !attr_count)
        return draft_grad(d, (td_argument[]){{NULL, inputs[0]}, {NULL, inputs[1]}}, 2);
    if (strcmp(op, "call") == 0)
        return graph_call_node(d, inputs, input_count, attrs, attr_count);
    const td_signature *signature = find_op(d, op);
    if (!signature)
        return &d->failed;
    matcher m = start(d, signature);
    if (signature->variadic)
        by_position(&m, td_draft_list(d, inputs, input_count));
    for (size_t i = 0; !signature->variadic && i < input_count && !td_failed(d->cx); i++) {
        by_position(&m, inputs[i]);
        td_blame(d->cx, inputs[i]->place);
    }
    for (size_t i = 0; i < attr_count && !td_failed(d->cx); i++) {
        by_keyword(&m, attrs[i], m.inputs);
        td_blame(d->cx, attrs[i].value->place);
    }
    return finish(&m);
}
