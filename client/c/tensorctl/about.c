/* The commands that ask the daemon about itself. */
#include <string.h>
#include <time.h>

#include "client/c/tensorctl/replies.h"
#include "core/base/suggest.h"

enum {
    POLL_NANOSECONDS = 50000000
};

static void describe_status(invocation *in, td_json root)
{
    td_json memory = tdc_member(root, "memory"), space = tdc_member(root, "workspace");
    double quota = number_at(space, "quota");
    print_line("daemon     tensord %s at %s", text_at(in, root, "version"), tdc_url(in->client));
    print_line("workers    %s (%s)", text_at(in, root, "workers"), text_at(in, root, "isa"));
    print_line("memory     %s of %s", size_text(in, number_at(memory, "used")),
               size_text(in, number_at(memory, "limit")));
    print_line("storage    %s",
               tdc_is_true(tdc_member(root, "durable")) ? "durable" : "in memory only");
    print_line("workspace  %s (role: %s)", text_at(in, space, "name"), text_at(in, root, "role"));
    print_line("tensors    %s", text_at(in, space, "tensors"));
    print_line("graphs     %s", text_at(in, space, "graphs"));
    print_line("stored     %s%s%s", size_text(in, number_at(space, "bytes")),
               quota > 0 ? " of " : "", quota > 0 ? size_text(in, quota) : "");
}

status show_status(invocation *in)
{
    return confirm(in, tdc_send(in->client, &(tdc_request){.path = "/v1/status"}), describe_status);
}

static void describe_health(invocation *in, td_json root)
{
    print_line("%s", text_at(in, root, "status"));
}

status check_health(invocation *in)
{
    double seconds = 0;
    if (option_number(in, OPTION_WAIT, &seconds))
        return USAGE;
    uint64_t end = td_now() + (uint64_t)(seconds * 1e9);
    tdc_reply *reply;
    while (!(reply = tdc_send(in->client, &(tdc_request){.path = "/readyz"})) && !interrupted &&
           td_now() < end)
        nanosleep(&(struct timespec){0, POLL_NANOSECONDS}, NULL);
    status outcome = confirm(in, reply, describe_health);
    return outcome == DONE || outcome == INTERRUPTED ? outcome : REFUSED;
}

/* "sum(x, axis=None, keepdims=false)". */
static const char *signature_text(invocation *in, td_json op)
{
    td_json_list inputs = items_at(op, "inputs"), attrs = items_at(op, "attrs");
    const char *text = "";
    for (size_t i = 0; i < inputs.count; i++) {
        const char *name = tdc_text(inputs.items[i]);
        bool optional = (double)(inputs.count - i) <= number_at(op, "optional_inputs");
        text = format_text(in, "%s, %s%s", text, name ? name : "", optional ? "=None" : "");
    }
    for (size_t i = 0; i < attrs.count; i++) {
        td_json attr = attrs.items[i];
        const char *fallback = text_at(in, attr, "default");
        bool required = tdc_is_true(tdc_member(attr, "required"));
        text = format_text(in, "%s, %s%s%s", text, text_at(in, attr, "name"), required ? "" : "=",
                           required || *fallback ? fallback : "None");
    }
    return format_text(in, "%s(%s)", text_at(in, op, "name"), *text ? text + 2 : "");
}

static void describe_ops(invocation *in, td_json root)
{
    td_json_list ops = items_at(root, "ops");
    for (size_t i = 0; i < ops.count; i++)
        print_line("%s", signature_text(in, ops.items[i]));
}

static status describe_op(invocation *in, td_json_list ops, const char *name)
{
    td_suggestion nearest = {.unknown = name};
    for (size_t i = 0; i < ops.count; i++) {
        td_json op = ops.items[i];
        td_suggest(&nearest, text_at(in, op, "name"));
        if (strcmp(name, text_at(in, op, "name")) != 0)
            continue;
        if (option_value(in, OPTION_JSON)) {
            print_json(json_text(in, op));
        } else {
            print_line("%s", signature_text(in, op));
            print_line("  %s", text_at(in, op, "doc"));
        }
        return DONE;
    }
    return fail(MISSING, "there is no op \"%s\"%s", name, nearest.text);
}

status list_ops(invocation *in)
{
    tdc_reply *reply = tdc_send(in->client, &(tdc_request){.path = "/v1/ops"});
    if (!reply || !in->operands.count)
        return present(in, reply, describe_ops);
    td_json_list ops = items_at(json_of_reply(in, reply), "ops");
    status outcome = describe_op(in, ops, in->operands.items[0]);
    tdc_reply_free(reply);
    return outcome;
}
