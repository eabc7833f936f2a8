/* What the commands share in reading and showing JSON. */
#include "client/c/tensorctl/replies.h"

#include <string.h>

static const char *text_of(invocation *in, json_t *value)
{
    if (json_is_string(value))
        return format_text(in, "%s", json_string_value(value));
    if (json_is_integer(value))
        return format_text(in, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return format_text(in, "%.8g", json_real_value(value));
    td_buffer items = {.cx = in->cx};
    for (size_t i = 0; i < json_array_size(value); i++)
        td_buffer_printf(&items, "%s%s", i ? "," : "", text_of(in, json_array_get(value, i)));
    const char *text = items.size ? format_text(in, "%.*s", (int)items.size, items.data) : "";
    td_free(items.data);
    return text;
}

const char *text_at(invocation *in, json_t *object, const char *key)
{
    return text_of(in, json_object_get(object, key));
}

double number_at(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *type_text(invocation *in, json_t *tensor)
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
    json_t *root = reply->json ? json_loads(reply->json, 0, NULL) : NULL;
    status outcome =
        root ? DONE : fail(UNANSWERED, "%s did not answer as tensord does", tdc_url(in->client));
    if (root && option_value(in, OPTION_JSON))
        print_json(reply->json);
    else if (root && describe)
        describe(in, root);
    json_decref(root);
    tdc_reply_free(reply);
    return outcome;
}

status confirm(invocation *in, tdc_reply *reply, describer *describe)
{
    return present(in, reply, option_value(in, OPTION_QUIET) ? NULL : describe);
}

void describe_stored(invocation *in, json_t *root)
{
    json_t *several = json_object_get(root, "tensors"), *skipped = json_object_get(root, "skipped");
    for (size_t i = 0; i < json_array_size(several); i++)
        describe_stored(in, json_array_get(several, i));
    if (json_object_get(root, "dtype"))
        print_line("stored %s: %s", text_at(in, root, "name"), type_text(in, root));
    if (json_array_size(json_object_get(root, "columns")))
        print_line("columns: %s", text_at(in, root, "columns"));
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        json_t *entry = json_array_get(skipped, i);
        const char *where = "", *key;
        json_t *value;
        json_object_foreach(entry, key, value) if (strcmp(key, "why") != 0) where =
            format_text(in, "%s %s %s", where, key, text_of(in, value));
        print_line("skipped%s: %s", where, text_at(in, entry, "why"));
    }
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
    json_t *entry = json_loads(json, 0, NULL);
    l->add_row(&l->rows, entry);
    json_decref(entry);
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
