/* The commands on stored tensors. */
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "client/c/tensorctl/array.h"
#include "client/c/tensorctl/replies.h"
#include "client/c/tensorctl/settings.h"
#include "core/tensor/shape.h"
#include "proto/json/write.h"

#define TENSOR "/v1/tensors/{}"

static status upload(invocation *in, tdc_request request, const char *operand)
{
    const char *format = option_value(in, OPTION_FORMAT);
    const char *literal = access(operand, F_OK) == 0 ? NULL : json_of_word(in, operand);
    input file = {.data = literal, .size = literal ? strlen(literal) : 0};
    status outcome = literal || format ? DONE : refuse_model(operand);
    outcome = outcome || literal ? outcome : input_open(in, operand, &file);
    if (outcome)
        return outcome;
    request.query = option_query(in, (td_name_map)TDC_PAIRS({"format", format}));
    outcome = confirm(in, send_file(in, request, &file, format), describe_stored);
    input_close(&file);
    return outcome;
}

status put_tensor(invocation *in)
{
    const char *const *words = in->operands.items;
    if (access(words[0], F_OK) == 0 && format_of_path(words[0]) && access(words[1], F_OK) != 0)
        return fail(USAGE, "the name comes first: tensorctl put %s %s", words[1], words[0]);
    return upload(in, (tdc_request){"PUT", TENSOR, .name = words[0]}, words[1]);
}

status patch_tensor(invocation *in)
{
    return upload(in, (tdc_request){"PATCH", TENSOR, .name = in->operands.items[0]},
                  in->operands.items[1]);
}

status import_tensors(invocation *in)
{
    return upload(in, (tdc_request){"POST", .path = "/v1/tensors"}, in->operands.items[0]);
}

status export_tensors(invocation *in)
{
    output out;
    status outcome = option_value(in, OPTION_FORMAT) ? DONE : refuse_model(in->operands.items[0]);
    outcome = outcome ? outcome : output_open(in, in->operands.items[0], "safetensors", &out);
    if (outcome)
        return outcome;
    if (strcmp(out.format, "npz") != 0 && strcmp(out.format, "safetensors") != 0)
        return output_close(&out,
                            fail(USAGE, "export writes npz or safetensors, not %s", out.format));
    return download(in, (tdc_request){.path = "/v1/tensors"}, &out);
}

/* A program that gives only the first and last few positions along each axis, and their shape. */
static const char *edges_program(invocation *in, const td_shape *shape, td_shape *edges)
{
    const char *slice = option_value(in, OPTION_SLICE);
    const char *program = slice && *slice ? format_text(in, "x[%s]", slice) : "x";
    *edges = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t n = shape->dims[axis];
        if (n <= 2 * EDGE_ITEMS)
            continue;
        edges->dims[axis] = 2 * EDGE_ITEMS;
        program =
            format_text(in, "take(%s, [0, 1, 2, %" PRId64 ", %" PRId64 ", %" PRId64 "], axis=%d)",
                        program, n - 3, n - 2, n - 1, axis);
    }
    return program;
}

static status print_edges(invocation *in, const char *name, const td_shape *shape)
{
    td_shape expected;
    td_buffer settings = {.cx = in->cx};
    td_buffer_text(&settings, "{\"bind\":{\"x\":");
    td_put_text(&settings, name);
    td_buffer_add(&settings, "}}", 3);
    tdc_call call = {
        .verb = "run", .program = edges_program(in, shape, &expected), .settings = settings.data};
    tdc_reply *reply = td_failed(in->cx) ? NULL : tdc_compute(in->client, &call);
    td_free(settings.data);
    if (!reply)
        return fail_request(in);
    const td_tensor *edges = tdc_find(reply, "outputs/out");
    bool fits = edges && td_shape_equal(&edges->shape, &expected);
    progress_clear();
    if (fits)
        print_array(edges, shape, 0);
    tdc_reply_free(reply);
    return fits ? DONE : fail(CONFLICT, "\"%s\" was replaced while it was being read", name);
}

static status print_stored(invocation *in, const char *name)
{
    const char *slice = option_value(in, OPTION_SLICE);
    tdc_description about;
    if (!tdc_describe(in->client, name, slice, &about))
        return fail_request(in);
    if (td_shape_count(&about.shape) > ELIDE_ABOVE && !option_value(in, OPTION_ALL))
        return print_edges(in, name, &about.shape);
    td_tensor *tensor = tdc_get(in->client, name, slice);
    if (!tensor)
        return fail_request(in);
    progress_clear();
    print_array(tensor, NULL, 0);
    td_tensor_unref(tensor);
    return DONE;
}

status get_tensor(invocation *in)
{
    const char *name = in->operands.items[0];
    output out;
    status outcome = output_open(in, option_value(in, OPTION_OUTPUT), NULL, &out);
    if (outcome)
        return outcome;
    return out.format ? download(in, (tdc_request){.path = TENSOR, .name = name}, &out)
                      : print_stored(in, name);
}

static void add_tensor_row(table *t, td_json entry)
{
    invocation *in = t->in;
    const char *note = "";
    if (has(entry, "damage"))
        note = format_text(in, "damaged: %s", text_at(in, entry, "damage"));
    else if (number_at(entry, "expires") > 0)
        note =
            format_text(in, "expires in %.0f s", number_at(entry, "expires") - (double)time(NULL));
    table_add(t, (const char *[]){text_at(in, entry, "name"), text_at(in, entry, "dtype"),
                                  format_text(in, "[%s]", text_at(in, entry, "shape")),
                                  size_text(in, number_at(entry, "bytes")),
                                  text_at(in, entry, "version"), note});
}

status list_tensors(invocation *in)
{
    listing l = {"tensors", tdc_list, add_tensor_row, .rows = {in, .columns = 6}};
    table_add(&l.rows, (const char *[]){"NAME", "DTYPE", "SHAPE", "SIZE", "VERSION", ""});
    return print_listing(&l, "No tensors yet. Store one with: tensorctl put W '[[1,2],[3,4]]'");
}

static void describe_deletion(invocation *in, td_json root)
{
    print_line("deleted %s tensor%s", text_at(in, root, "deleted"),
               number_at(root, "deleted") == 1 ? "" : "s");
}

status remove_tensors(invocation *in)
{
    const char *prefix = option_value(in, OPTION_PREFIX);
    if (!prefix == !in->operands.count || (prefix && option_value(in, OPTION_IF_VERSION)))
        return fail(USAGE, "rm takes names, or else --prefix by itself");
    if (!prefix)
        return remove_each(in, TENSOR);
    tdc_request request = {"DELETE", "/v1/tensors", .query = TDC_PAIRS({"prefix", prefix})};
    return confirm(in, tdc_send(in->client, &request), describe_deletion);
}
