/* Reading the body of a single op, as a program of one node. */
#include "core/ops/catalogue.h"
#include "proto/native/node.h"
#include "proto/native/reader.h"
#include "proto/text/number.h"

static const char *name_input(td_reader *r, size_t index)
{
    char name[TD_NUMBER_ROOM];
    const char *end = td_number_printer(TD_INT64)(name, TD_INT64, &(int64_t){(int64_t)index});
    return td_arena_text(r->cx, r->arena, name, (size_t)(end - name));
}

/* A tensor is the value of a free name, its index, so that one plan serves all values. */
static td_term read_operand(void *arg, size_t index, td_json value)
{
    td_reader *r = arg;
    td_tensors *inputs = &r->request->call.inputs;
    const char *name = name_input(r, index);
    if (!name)
        return NULL;
    if (td_json_given(value))
        return td_reader_add_from_json(r, INPUTS, inputs, name, value)
                   ? td_draft_name(r->draft, name)
                   : NULL;
    td_entry *entry = td_reader_find_in_file(r, INPUTS, name);
    if (!entry)
        return td_draft_none(r->draft);
    return td_reader_add_from_file(r, inputs, name, entry) ? td_draft_name(r->draft, name) : NULL;
}

/* The JSON's inputs, and an absent one for each that the file has after them. */
static bool list_inputs(td_reader *r, td_json_list *inputs)
{
    if (!td_json_items(r->fields[INPUTS], inputs))
        return td_fail_under(r->cx, "inputs");
    size_t count = inputs->count;
    for (const char *name; r->file.entries.count && (name = name_input(r, count)) &&
                           td_reader_find_in_file(r, INPUTS, name);)
        count++;
    td_json *items = count > inputs->count ? TD_NEW(r->cx, r->arena, td_json, count) : NULL;
    if (items) {
        for (size_t i = 0; i < inputs->count; i++)
            items[i] = inputs->items[i];
        *inputs = (td_json_list){items, count};
    }
    return !td_failed(r->cx);
}

static td_program *compile_op(td_reader *r, const char *op, const td_signature *signature)
{
    td_node node = {op,       signature,      .attrs = r->fields[ATTRS], .operand = read_operand,
                    .arg = r, .is_body = true};
    if (!list_inputs(r, &node.inputs) || !td_reader_reserve_references(r, node.inputs.count) ||
        !td_reader_reserve_group(r, &r->request->call.inputs, node.inputs.count) ||
        !(r->draft = td_draft_new(r->cx)))
        return NULL;
    td_term value = td_node_read(r->cx, r->arena, r->draft, &node);
    if (!td_failed(r->cx))
        td_draft_assign(r->draft, "out", value);
    return td_draft_finish(r->draft);
}

bool td_request_read_op(td_ctx *cx, const char *op, const td_format *format, td_body *body,
                        td_request *request)
{
    td_reader r = {.cx = cx, .request = request, .arena = &request->arena};
    const td_signature *signature = td_catalogue_find(cx, TD_NOT_FOUND, op);
    request->is_op = true;
    if (signature && td_reader_open(&r, format, body, "an op", ANY_CALL | KEY(ATTRS)) &&
        td_reader_read_settings(&r))
        request->call.program = compile_op(&r, op, signature);
    return td_reader_close(&r, "an op");
}
