/* What the commands share in reading and showing JSON. */
#include "client/c/tensorctl/replies.h"

#include <math.h>
#include <string.h>

td_json json_of_reply(invocation *in, const tdc_reply *reply)
{
    return tdc_parse(in->cx, &in->arena, td_text_whole(reply ? reply->json : NULL));
}

const char *json_text(invocation *in, td_json value)
{
    td_buffer json = {.cx = in->cx};
    td_put_json(&json, value);
    return take_text(in, &json);
}

const char *text_of(invocation *in, td_json value)
{
    if (value.kind == TD_JSON_STRING) {
        td_text chars = td_json_chars(value);
        return format_text(in, "%.*s", (int)td_text_size(chars), chars.at);
    }
    if (value.kind == TD_JSON_NUMBER) {
        const char *number = json_text(in, value);
        return strpbrk(number, ".eE") ? format_text(in, "%.8g", tdc_number(value, NAN)) : number;
    }
    td_json_list list = tdc_items(value);
    td_buffer items = {.cx = in->cx};
    for (size_t i = 0; i < list.count; i++)
        td_buffer_printf(&items, "%s%s", i ? "," : "", text_of(in, list.items[i]));
    return take_text(in, &items);
}

const char *text_at(invocation *in, td_json object, const char *key)
{
    return text_of(in, tdc_member(object, key));
}

double number_at(td_json object, const char *key)
{
    return tdc_number(tdc_member(object, key), 0);
}

td_json_list items_at(td_json object, const char *key)
{
    return tdc_items(tdc_member(object, key));
}

bool has(td_json object, const char *key)
{
    return td_json_given(tdc_member(object, key));
}

const char *type_text(invocation *in, td_json tensor)
{
    return format_text(in, "%s[%s]", text_at(in, tensor, "dtype"), text_at(in, tensor, "shape"));
}

void print_line(const char *format, ...)
{
    char line[4096];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    progress_clear();
    show(stdout, line);
    puts(length < (int)sizeof line ? "" : "...");
}

status present(invocation *in, tdc_reply *reply, describer *describe)
{
    if (!reply)
        return fail_request(in);
    td_json root = json_of_reply(in, reply);
    status outcome = DONE;
    if (!root.kind)
        outcome = fail(UNANSWERED, "%s did not answer as tensord does", tdc_url(in->client));
    else if (option_value(in, OPTION_JSON))
        print_json(reply->json);
    else if (describe)
        describe(in, root);
    tdc_reply_free(reply);
    return outcome;
}

status confirm(invocation *in, tdc_reply *reply, describer *describe)
{
    return present(in, reply, option_value(in, OPTION_QUIET) ? NULL : describe);
}

static void describe_skipped(invocation *in, td_json entry)
{
    const char *where = "";
    for (td_member m = {.of = entry}; td_json_next(&m);)
        if (strcmp(m.key, "why") != 0)
            where = format_text(in, "%s %s %s", where, m.key, text_of(in, m.value));
    print_line("skipped%s: %s", where, text_at(in, entry, "why"));
}

void describe_stored(invocation *in, td_json root)
{
    td_json_list several = items_at(root, "tensors"), skipped = items_at(root, "skipped");
    for (size_t i = 0; i < several.count; i++)
        describe_stored(in, several.items[i]);
    if (has(root, "dtype"))
        print_line("stored %s: %s", text_at(in, root, "name"), type_text(in, root));
    if (items_at(root, "columns").count)
        print_line("columns: %s", text_at(in, root, "columns"));
    for (size_t i = 0; i < skipped.count; i++)
        describe_skipped(in, skipped.items[i]);
}

static bool list_entry(void *arg, const char *name, const char *json)
{
    (void)name;
    listing *l = arg;
    if (option_value(l->rows.in, OPTION_JSON)) {
        progress_clear();
        if (l->count++)
            putchar(',');
        else
            printf("{\"%s\":[", l->key);
        show(stdout, json);
        return true;
    }
    td_arena arena = {0};
    l->add_row(&l->rows, tdc_parse(l->rows.in->cx, &arena, td_text_whole(json)));
    td_arena_fini(&arena);
    return !td_failed(l->rows.in->cx);
}

status print_listing(listing *l, const char *if_empty)
{
    invocation *in = l->rows.in;
    const char *prefix = in->operands.count ? in->operands.items[0] : NULL;
    bool listed = l->list(in->client, prefix, list_entry, l);
    if (listed && !option_value(in, OPTION_JSON)) {
        table_print(&l->rows, prefix ? "No name starts with that." : if_empty);
        return DONE;
    }
    td_free(l->rows.cells.items);
    if (listed && !l->count)
        printf("{\"%s\":[", l->key);
    if (listed)
        puts("]}");
    return listed ? DONE : fail_request(in);
}

status remove_each(invocation *in, const char *path)
{
    const char *version = option_value(in, OPTION_IF_VERSION);
    tdc_request request = {
        "DELETE", path,
        .headers = TDC_PAIRS({"If-Match", version ? format_text(in, "\"%s\"", version) : NULL})};
    status outcome = DONE;
    for (size_t i = 0; i < in->operands.count && (outcome == DONE || outcome == MISSING); i++) {
        request.name = in->operands.items[i];
        tdc_reply *reply = tdc_send(in->client, &request);
        if (!reply &&
            !(tdc_error(in->client)->code == TD_NOT_FOUND && option_value(in, OPTION_FORCE)))
            outcome = fail_request(in);
        tdc_reply_free(reply);
    }
    return outcome;
}
