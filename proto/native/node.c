/* From JSON's inputs and attributes to a draft's terms. */
#include "proto/native/node.h"

#include <stdio.h>
#include <string.h>

#include "proto/json/tensor.h"
#include "proto/text/number.h"

td_term td_constant_read(td_draft *draft, td_json value)
{
    td_entry entry = {0};
    if (!td_json_given(value))
        return td_draft_none(draft);
    if (!td_json_tensor(value, (td_tensor_rules){0}, &entry))
        return NULL;
    td_term term =
        entry.tensor ? td_draft_tensor(draft, entry.tensor) : td_draft_name(draft, entry.stored);
    td_tensor_unref(entry.tensor);
    return term;
}

static bool is_textual(const td_attr_spec *spec)
{
    return spec && (spec->kind == TD_ATTR_TEXT || spec->kind == TD_ATTR_DTYPE ||
                    spec->kind == TD_ATTR_INDEX);
}

static bool reads_as(td_json value, td_dtype dtype, void *to)
{
    return !value.node && td_number_reader(dtype)(value.plain.at, value.plain.end, dtype, to);
}

/* `1` and `1.0` never differ, so every whole number is an integer, but for -0. */
static td_term read_number(td_draft *draft, td_json value)
{
    int64_t integer;
    double real;
    if (reads_as(value, TD_INT64, &integer) && (integer || value.plain.at[0] != '-'))
        return td_draft_integer(draft, integer);
    return td_json_real(value, &real) ? td_draft_number(draft, real) : NULL;
}

static td_term read_literal(td_draft *draft, td_json value, bool textual);

static td_term read_list(td_draft *draft, td_json value, bool textual)
{
    td_ctx *cx = value.document->cx;
    td_json_list list;
    td_term *terms;
    if (!td_json_items(value, &list) ||
        !(terms = TD_NEW(cx, value.document->arena, td_term, list.count)))
        return NULL;
    for (size_t i = 0; i < list.count; i++) {
        terms[i] = read_literal(draft, list.items[i], textual);
        if (!td_proceed(cx))
            return NULL;
    }
    return td_draft_list(draft, terms, list.count);
}

static td_term read_literal(td_draft *draft, td_json value, bool textual)
{
    const char *text;
    double real;
    switch (value.kind) {
    case TD_JSON_BOOL:
        return td_draft_bool(draft, value.plain.at[0] == 't');
    case TD_JSON_NUMBER:
        return read_number(draft, value);
    case TD_JSON_STRING:
        if (!textual && reads_as(value, TD_FLOAT64, &real))
            return read_number(draft, value);
        return td_json_text(value, &text) ? td_draft_text(draft, text) : NULL;
    case TD_JSON_LIST:
        return read_list(draft, value, textual);
    default:
        return td_constant_read(draft, value);
    }
}

/* `spec` is NULL for an alias such as `dim`, and for a name that the draft will refuse. */
static td_term read_attribute(td_draft *draft, td_json value, const td_attr_spec *spec)
{
    bool takes_lists = !spec || spec->kind == TD_ATTR_INTS;
    return read_literal(draft, takes_lists ? value : td_json_unbox(value), is_textual(spec));
}

static const td_attr_spec *find_attribute(const td_signature *signature, const char *name)
{
    for (int i = 0; signature && i < td_attr_count(signature); i++)
        if (strcmp(signature->attrs[i].name, name) == 0)
            return &signature->attrs[i];
    return NULL;
}

/* The attribute that an input past the op's own fills, or NULL. */
static const td_attr_spec *attribute_at(const td_signature *signature, size_t index)
{
    if (!signature || signature->variadic || index < (size_t)td_input_count(signature))
        return NULL;
    index -= (size_t)td_input_count(signature);
    return index < (size_t)td_attr_count(signature) ? &signature->attrs[index] : NULL;
}

static bool calls_a_graph(const td_node *node)
{
    return strcmp(node->op, "call") == 0;
}

/* The keywords of `call` give the graph its inputs, all but `output`. */
static td_term read_keyword(td_draft *draft, const td_node *node, const char *key, td_json value)
{
    if (!calls_a_graph(node))
        return read_attribute(draft, value, find_attribute(node->signature, key));
    return strcmp(key, "output") == 0 ? read_literal(draft, td_json_unbox(value), true)
                                      : td_constant_read(draft, value);
}

static td_term read_input(td_draft *draft, const td_node *node, size_t index)
{
    td_json value = node->inputs.items[index];
    if (calls_a_graph(node))
        return read_literal(draft, td_json_unbox(value), true);
    const td_attr_spec *spec = attribute_at(node->signature, index);
    if (spec && td_json_given(value) && value.kind != TD_JSON_OBJECT &&
        (is_textual(spec) || !td_json_is_name(value)))
        return read_attribute(draft, value, spec);
    return node->operand(node->arg, index, value);
}

static bool read_inputs(td_ctx *cx, td_draft *draft, const td_node *node, td_term *inputs)
{
    for (size_t i = 0; i < node->inputs.count; i++) {
        inputs[i] = read_input(draft, node, i);
        if (td_failed(cx))
            return td_fail_under(cx, "inputs/%zu", i);
    }
    return true;
}

static td_argument *read_attributes(td_ctx *cx, td_arena *arena, td_draft *draft,
                                    const td_node *node, size_t *count)
{
    td_argument *attrs =
        td_json_count_members(node->attrs, count) ? TD_NEW(cx, arena, td_argument, *count) : NULL;
    td_argument *next = attrs;
    for (td_member m = {.of = node->attrs}; attrs && td_json_next(&m);) {
        *next++ = (td_argument){m.key, read_keyword(draft, node, m.key, m.value)};
        if (td_failed(cx)) {
            td_fail_under(cx, "%s", m.key);
            attrs = NULL;
        }
    }
    if (!attrs)
        td_fail_under(cx, "attrs");
    return attrs;
}

/* The path of one of the op's own inputs follows from its slot, and that of any other does not. */
static void place_arguments(td_draft *draft, const td_node *node, const td_term *inputs,
                            const td_argument *attrs, size_t attr_count)
{
    char path[80];
    td_draft_single_op(draft);
    for (size_t i = (size_t)td_input_count(node->signature);
         !node->signature->variadic && i < node->inputs.count; i++) {
        snprintf(path, sizeof path, "inputs/%zu", i);
        td_draft_move(draft, inputs[i], path);
    }
    for (size_t i = 0; i < attr_count; i++) {
        snprintf(path, sizeof path, "attrs/%.64s", attrs[i].keyword);
        td_draft_move(draft, attrs[i].value, path);
    }
}

td_term td_node_read(td_ctx *cx, td_arena *arena, td_draft *draft, const td_node *node)
{
    size_t attr_count;
    td_argument *attrs;
    td_term *inputs = TD_NEW(cx, arena, td_term, node->inputs.count);
    if (!inputs || !read_inputs(cx, draft, node, inputs) ||
        !(attrs = read_attributes(cx, arena, draft, node, &attr_count)))
        return NULL;
    if (node->is_body)
        place_arguments(draft, node, inputs, attrs, attr_count);
    return td_draft_node(draft, node->op, inputs, node->inputs.count, attrs, attr_count);
}
