/* Attributes, from literals or from small values that are computed on the spot. */
#include <math.h>
#include <string.h>

#include "core/graph/evaluate.h"
#include "core/ops/index.h"
#include "core/program/specialise.h"

static bool is_number(td_term e)
{
    return e->kind >= TD_EXPR_BOOL && e->kind <= TD_EXPR_NUMBER;
}

static td_attr from_real(double number)
{
    bool whole = td_dtype_holds(TD_INT64, number);
    return (td_attr){.whole = whole, .integer = whole ? (int64_t)number : 0, .number = number};
}

static td_attr from_literal(td_term e)
{
    return e->kind == TD_EXPR_NUMBER ? from_real(e->number) : td_int_attr(e->integer);
}

static td_attr from_element(td_val x, int64_t index)
{
    const char *at = (const char *)x->data + (size_t)index * td_dtype_size(x->dtype);
    return td_is_float(x->dtype) ? from_real(td_load_real(x->dtype, at))
                                 : td_int_attr(td_load_integer(x->dtype, at));
}

/* The value with its elements known, or NULL with an error. */
static td_val compute(td_specialiser *s, td_term e, const char *wanted)
{
    if (e->kind == TD_EXPR_TEXT || e->kind == TD_EXPR_NONE)
        td_reject(s->b, TD_BAD_ATTRIBUTE, "expected %s, but found %s", wanted,
                  e->kind == TD_EXPR_TEXT ? "text" : "None");
    td_val x = td_value_of(s, e);
    return td_evaluate(s->b, x) ? x : NULL;
}

static int64_t whole(td_builder *b, td_attr number)
{
    if (!number.whole)
        td_reject(b, TD_BAD_ATTRIBUTE, "expected an integer, but found %.17g", number.number);
    return number.integer;
}

static td_val read_number(td_specialiser *s, td_attr_kind kind, td_term e, td_attr *attr)
{
    const char *wanted = kind == TD_ATTR_BOOL ? "true or false" : "a number";
    td_val x = is_number(e) ? NULL : compute(s, e, wanted);
    if (x && td_count(x) != 1)
        td_reject(s->b, TD_BAD_ATTRIBUTE, "expected %s, but found shape %s", wanted, TD_SHOW(x));
    if (td_broken(s->b))
        return NULL;
    *attr = x ? from_element(x, 0) : from_literal(e);
    if (kind == TD_ATTR_INT)
        whole(s->b, *attr);
    if (kind == TD_ATTR_BOOL && attr->number != 0 && attr->number != 1)
        td_reject(s->b, TD_BAD_ATTRIBUTE, "expected %s, but found %.17g", wanted, attr->number);
    /* A named literal may be differentiated by, like any value. */
    return kind == TD_ATTR_FLOAT ? td_value_of(s, e) : NULL;
}

typedef TD_LIST(int64_t) integers;

/* Appends the integers of `e`, and returns how deeply they were nested. */
static int flatten(td_specialiser *s, td_term e, integers *list, td_attr *attr)
{
    int depth = 0;
    if (e->kind == TD_EXPR_LIST) {
        td_attr inner = {0};
        for (int i = 0; i < e->count && !td_broken(s->b); i++) {
            int nested = flatten(s, e->args[i], list, &inner);
            depth = nested > depth ? nested : depth;
            attr->first_row = i ? attr->first_row : (int)list->count;
            attr->ragged |= list->count != (size_t)(i + 1) * (size_t)attr->first_row;
        }
        attr->rows = e->count;
        return depth + 1;
    }
    td_val x = is_number(e) ? NULL : compute(s, e, "integers");
    for (int64_t i = 0; i < (x ? td_count(x) : 1) && !td_broken(s->b); i++)
        (void)TD_PUSH(s->b->cx, list, whole(s->b, x ? from_element(x, i) : from_literal(e)));
    if (list->count > TD_MAX_EVALUATED)
        td_reject(s->b, TD_BAD_ATTRIBUTE, "it is past the limit of %d integers", TD_MAX_EVALUATED);
    attr->rows = x ? (int)td_dim(x, 0) : 1;
    attr->first_row = x && td_rank(x) > 1 ? (int)td_dim(x, 1) : 1;
    return x ? td_rank(x) : 0;
}

static void read_integers(td_specialiser *s, td_term e, td_attr *attr)
{
    integers list = {0};
    attr->depth = flatten(s, e, &list, attr);
    if (attr->depth > 2)
        td_reject(s->b, TD_BAD_ATTRIBUTE, "its lists nest too deeply");
    attr->ints = td_arena_copy(s->b->cx, &s->b->arena, list.items, list.count * sizeof(int64_t));
    attr->count = (int)list.count;
    td_free(list.items);
}

static void read_text(td_builder *b, td_attr_kind kind, td_term e, td_attr *attr)
{
    td_index *index = kind == TD_ATTR_INDEX ? TD_SCRATCH(b, td_index, 1) : NULL;
    attr->index = index;
    if (index && is_number(e)) {
        *td_index_append(b->cx, index) =
            (td_index_item){TD_INDEX_AT, {true}, {whole(b, from_literal(e))}};
        return;
    }
    if (e->kind != TD_EXPR_TEXT) {
        td_reject(b, TD_BAD_ATTRIBUTE, "expected text in quotes%s",
                  kind == TD_ATTR_DTYPE
                      ? ", such as \"float32\", or x.dtype; a shape goes in one list"
                      : "");
        return;
    }
    attr->text = e->text;
    if (kind == TD_ATTR_DTYPE)
        td_dtype_parse(b->cx, TD_BAD_DTYPE, e->text, &attr->dtype);
    if (index)
        td_index_parse(b->cx, e->text, index);
}

static void read_default(td_builder *b, const td_attr_spec *spec, td_attr *attr)
{
    *attr = from_real(spec->number);
    if (!spec->fallback)
        return;
    if (spec->fallback[0] == '"') {
        td_expr text = {TD_EXPR_TEXT, .text = td_arena_text(b->cx, &b->arena, spec->fallback + 1,
                                                            strlen(spec->fallback) - 2)};
        if (text.text)
            read_text(b, spec->kind, &text, attr);
    } else if (spec->kind == TD_ATTR_INTS) {
        attr->ints = td_arena_copy(b->cx, &b->arena, &attr->integer, sizeof(int64_t));
        attr->count = attr->rows = attr->first_row = 1;
    }
}

td_val td_read_attr(td_specialiser *s, const td_attr_spec *spec, td_term e, td_attr *attr)
{
    td_val source = NULL;
    if (!e || e->kind == TD_EXPR_NONE) {
        read_default(s->b, spec, attr);
        return NULL;
    }
    /* R sends a scalar as a list of one. */
    if (spec->kind != TD_ATTR_INTS && e->kind == TD_EXPR_LIST && e->count == 1)
        e = e->args[0];
    if (spec->kind == TD_ATTR_INTS)
        read_integers(s, e, attr);
    else if (spec->kind <= TD_ATTR_FLOAT)
        source = read_number(s, spec->kind, e, attr);
    else if (spec->kind == TD_ATTR_DTYPE && e->kind == TD_EXPR_DTYPE)
        attr->dtype = td_value_of(s, e->args[0])->dtype;
    else
        read_text(s->b, spec->kind, e, attr);
    attr->given = true;
    return source;
}
