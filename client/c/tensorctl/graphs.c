/* The commands on stored graphs. */
#include <string.h>
#include <unistd.h>

#include "client/c/tensorctl/files.h"
#include "client/c/tensorctl/replies.h"
#include "client/c/tensorctl/settings.h"
#include "core/base/arith.h"
#include "proto/json/write.h"

#define GRAPH "/v1/graphs/{}"
/* Should tensorctl be killed, the daemon drops a model's external data by itself. */
#define DATA_SECONDS "3600"

static void describe_graph(invocation *in, td_json root)
{
    const char *names = text_at(in, root, "free");
    print_line("stored graph %s%s%s", in->operands.items[0], *names ? ", with the free names " : "",
               names);
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The path of the external data that lies beside a model, or NULL. These are the names that
 * PyTorch's and Hugging Face's exporters give it; no path is ever taken from the model. */
static const char *find_data(invocation *in, const input *model)
{
    static const char *const endings[] = {".data", "_data"};
    for (size_t i = 0; model->path && i < TD_COUNT_OF(endings); i++) {
        const char *path = format_text(in, "%s%s", model->path, endings[i]),
                   *name = file_name(path);
        if (access(path, F_OK) == 0 && memmem(model->data, model->size, name, strlen(name)))
            return path;
    }
    return NULL;
}

static status stage_data(invocation *in, const char *path, const char *name)
{
    input file;
    status outcome = input_open(in, path, &file);
    if (outcome)
        return outcome;
    tdc_request request = {
        "PUT",
        "/v1/tensors/{}",
        name,
        .query = TDC_PAIRS({"format", "raw"}, {"dtype", "uint8"}, {"ttl", DATA_SECONDS}),
        .body = file.data,
        .size = file.size};
    tdc_reply *reply = tdc_send(in->client, &request);
    in->subject = path;
    outcome = reply ? DONE : fail_request(in);
    in->subject = NULL;
    tdc_reply_free(reply);
    input_close(&file);
    return outcome;
}

static status put_model(invocation *in, const input *file)
{
    if (option_value(in, OPTION_OUTPUTS) || option_value(in, OPTION_BIND))
        return fail(USAGE, "an ONNX model brings its own outputs and bindings");
    const char *data = find_data(in, file);
    const char *staged =
        data ? format_text(in, "%s.%s", in->operands.items[0], file_name(data)) : NULL;
    status outcome = data ? stage_data(in, data, staged) : DONE;
    if (outcome)
        return outcome;
    /* A second one would find the weights of the first in its way. */
    tdc_request request = {"PUT", GRAPH, in->operands.items[0], .repeat = TDC_NEVER};
    request.query = option_query(in, (td_name_map)TDC_PAIRS({"format", "onnx"}));
    outcome = confirm(in, send_file(in, request, file, "onnx"), describe_graph);
    if (staged && outcome != UNANSWERED)
        tdc_delete(in->client, staged);
    return outcome;
}

static status put_program(invocation *in, const input *file)
{
    td_buffer json = {.cx = in->cx};
    td_put_open(&json, '{');
    status outcome = put_definition(in, &json, file);
    td_put_close(&json, '}');
    if (!outcome) {
        tdc_request request = {"PUT", GRAPH, .name = in->operands.items[0]};
        input body = {.data = json.data, .size = json.size};
        outcome = confirm(in, send_file(in, request, &body, NULL), describe_graph);
    }
    td_free(json.data);
    return outcome;
}

status put_graph(invocation *in)
{
    input file;
    status outcome = open_program(in, in->operands.items[1], &file);
    if (outcome)
        return outcome;
    const char *format = option_value(in, OPTION_FORMAT);
    format = format ? format : format_of_path(file.path);
    outcome = format && strcmp(format, "onnx") == 0 ? put_model(in, &file) : put_program(in, &file);
    input_close(&file);
    return outcome;
}

/* JSON with each member and item on a line of its own. */
static void print_indented(invocation *in, td_json value, int margin)
{
    if (value.kind < TD_JSON_LIST) {
        show(stdout, json_text(in, value));
        return;
    }
    const char *brackets = value.kind == TD_JSON_LIST ? "[]" : "{}";
    td_json_list list = tdc_items(value);
    size_t count = 0;
    putchar(brackets[0]);
    for (td_member m = {.of = value}; count < list.count || td_json_next(&m); count++) {
        printf("%s\n%*s", count ? "," : "", margin + 2, "");
        if (m.key) {
            td_buffer key = {.cx = in->cx};
            td_put_text(&key, m.key);
            show(stdout, take_text(in, &key));
            fputs(": ", stdout);
        }
        print_indented(in, m.key ? m.value : list.items[count], margin + 2);
    }
    if (count)
        printf("\n%*s", margin, "");
    putchar(brackets[1]);
}

/* What is not in the program's text goes in comments, so the whole still reads as a program. */
static void print_definition(invocation *in, td_json root)
{
    const char *program = text_at(in, root, "program");
    td_json_list signature = items_at(root, "signature");
    size_t length = strlen(program);
    if (!length) {
        progress_clear();
        print_indented(in, root, 0);
        putchar('\n');
        return;
    }
    if (has(root, "outputs"))
        print_line("# outputs: %s", text_at(in, root, "outputs"));
    for (td_member m = {.of = tdc_member(root, "bind")}; td_json_next(&m);)
        print_line("# bind: %s=%s", m.key, text_of(in, m.value));
    for (size_t i = 0; i < signature.count; i++)
        print_line("# signature: %s %s", text_at(in, signature.items[i], "name"),
                   type_text(in, signature.items[i]));
    show_lines(stdout, program, length - (program[length - 1] == '\n'));
    putchar('\n');
}

status get_graph(invocation *in)
{
    tdc_request request = {.path = GRAPH, .name = in->operands.items[0]};
    const char *path = option_value(in, OPTION_OUTPUT);
    output out;
    status outcome = output_open(in, path, path ? "json" : NULL, &out);
    if (outcome)
        return outcome;
    return out.format ? download(in, request, &out)
                      : present(in, tdc_send(in->client, &request), print_definition);
}

static void add_graph_row(table *t, td_json entry)
{
    invocation *in = t->in;
    table_add(t, (const char *[]){text_at(in, entry, "name"), text_at(in, entry, "version"),
                                  text_at(in, entry, "outputs"),
                                  text_at(in, entry, has(entry, "damage") ? "damage" : "free")});
}

status list_graphs(invocation *in)
{
    listing l = {"graphs", tdc_list_graphs, add_graph_row, .rows = {in, .columns = 4}};
    table_add(&l.rows, (const char *[]){"NAME", "VERSION", "OUTPUTS", "FREE NAMES"});
    return print_listing(&l, "No graphs yet. Store one with: tensorctl graph put f 'sum(x * x)'");
}

status remove_graphs(invocation *in)
{
    return remove_each(in, GRAPH);
}
