/* Errors: their words, their place in the program, and their exit status. */
#include <stdlib.h>
#include <string.h>

#include "client/c/tensorctl/replies.h"
#include "proto/json/write.h"

enum {
    CONTEXT_BYTES = 60 /* of a long line, on each side of the place */
};

status fail(status code, const char *format, ...)
{
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    progress_clear();
    fflush(stdout);
    fputs("tensorctl: ", stderr);
    show(stderr, message);
    fputc('\n', stderr);
    return code;
}

static status status_of(tdc_fault fault, td_code code)
{
    if (fault == TDC_UNREACHABLE)
        return UNREACHABLE;
    if (fault == TDC_UNANSWERED)
        return UNANSWERED;
    switch (td_code_status(code)) {
    case 401:
    case 403:
        return DENIED;
    case 404:
        return MISSING;
    case 409:
    case 412:
        return CONFLICT;
    case 503:
    case 504:
    case 507:
        return EXHAUSTED;
    default:
        return fault == TDC_LOCAL ? USAGE : REFUSED;
    }
}

/* The daemon's `header=` is --header= here. */
static const char *in_our_terms(invocation *in, const char *message)
{
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        const char *word = format_text(in, " %s=", options[id].name), *found;
        if (!options[id].is_query || !(in->command->accepts >> id & 1))
            continue;
        while (!td_failed(in->cx) && (found = strstr(message, word)))
            message = format_text(in, "%.*s --%s", (int)(found - message), message, found + 1);
    }
    return message;
}

static const char *step_back(const char *start, const char *at)
{
    while (at > start && (*at & 0xc0) == 0x80)
        at--;
    return at;
}

static void show_place(invocation *in, const char *text, long line, long column)
{
    for (long number = 1; number < line; number++) {
        if (!(text = strchr(text, '\n')))
            return;
        text++;
    }
    const char *end = text + strcspn(text, "\r\n"), *at = text;
    for (; column > 1 && at < end; column--)
        while (++at < end && (*at & 0xc0) == 0x80)
            ;
    const char *from = at - text > CONTEXT_BYTES ? step_back(text, at - CONTEXT_BYTES) : text;
    const char *to = end - at > CONTEXT_BYTES ? step_back(text, at + CONTEXT_BYTES) : end;
    char *excerpt = td_arena_text(in->cx, &in->arena, from, (size_t)(to - from));
    if (!excerpt)
        return;
    for (char *tab; (tab = strchr(excerpt, '\t'));)
        *tab = ' ';
    const char *cut = from > text ? "..." : "";
    int margin = fprintf(stderr, "%4ld | ", line) - 3;
    fputs(cut, stderr);
    show(stderr, excerpt);
    fprintf(stderr, "%s\n%*s | %*s^\n", to < end ? "..." : "", margin, "",
            (int)strlen(cut) + shown_width(excerpt, (size_t)(at - from)), "");
}

static const char *fetch_program(invocation *in, const char *graph)
{
    tdc_reply *reply = tdc_send(in->client, &(tdc_request){.path = "/v1/graphs/{}", .name = graph});
    const char *program = tdc_text(tdc_member(json_of_reply(in, reply), "program"));
    tdc_reply_free(reply);
    return program;
}

static bool is_stored_graph(invocation *in, const char *name)
{
    if (!name || strpbrk(name, " (\n"))
        return false;
    tdc_reply *reply = tdc_send(in->client, &(tdc_request){.path = "/v1/graphs/{}", .name = name});
    bool found = reply != NULL;
    tdc_reply_free(reply);
    return found;
}

static const char *advice_for(invocation *in, tdc_fault fault, const td_error *error)
{
    if (fault == TDC_UNREACHABLE && strstr(error->message, "certificate"))
        return "To trust a certificate of your own, give --ca-file or set TENSORD_CA_FILE.";
    if (strstr(error->message, "from http://") && strstr(error->message, "Empty reply"))
        return "If the daemon was started with --tls-cert, its URL starts with https://.";
    if (fault == TDC_UNREACHABLE && !option_value(in, OPTION_URL))
        return "Start a daemon with `tensord`, or set TENSORD_URL to where one is.";
    if (in->subject && fault == TDC_REFUSED && strchr(error->message, '='))
        return "Choose columns as FILE.csv:a,b, or store the file first with `tensorctl put`, "
               "which has those options.";
    if (strstr(error->message, "POST /v1/tensors"))
        return "That is `tensorctl import`.";
    if (error->code == TD_UNKNOWN_NAME && is_stored_graph(in, in->program))
        return "To call the stored graph of that name, put --graph before it.";
    if (error->code == TD_NOT_FOUND && in->command->run == remove_tensors &&
        strchr(error->message, '*'))
        return "To delete all whose names start alike, give --prefix.";
    if (fault == TDC_REFUSED && error->code == TD_UNAUTHORIZED)
        return "Set TENSORD_TOKEN to one of the daemon's tokens.";
    return NULL;
}

static void report_as_json(invocation *in, const td_error *error, status code)
{
    const char *name = code == UNREACHABLE  ? "unreachable"
                       : code == UNANSWERED ? "unanswered"
                                            : td_code_name(error->code);
    const td_name_pair members[] = {{"code", name}, {"message", error->message}, {"at", error->at}};
    td_buffer json = {.cx = in->cx};
    td_buffer_text(&json, "{\"error\":{");
    for (size_t i = 0; i < (*error->at ? 3 : 2); i++) {
        td_put_key(&json, members[i].key);
        td_put_text(&json, members[i].value);
    }
    td_buffer_text(&json, "}}");
    progress_clear();
    show(stderr, take_text(in, &json));
    fputc('\n', stderr);
}

/* It takes a copy of the error, as it may make requests of its own. */
static status report(invocation *in, tdc_fault fault, td_error error)
{
    status code = status_of(fault, error.code);
    if (fault == TDC_LOCAL && error.code == TD_STORAGE_FAILED)
        return BAD_FILE; /* the sink has said why */
    if (error.code == TD_CANCELLED && interrupted)
        return fail(INTERRUPTED, "interrupted%s",
                    fault == TDC_REFUSED ? "; the job is cancelled" : "");
    if (option_value(in, OPTION_JSON)) {
        report_as_json(in, &error, code);
        return code;
    }
    char *rest = error.at;
    long line = strncmp(rest, "program:", 8) == 0 ? strtol(rest + 8, &rest, 10) : 0;
    long column = line && *rest == ':' ? strtol(rest + 1, &rest, 10) : 0;
    const char *graph = option_value(in, OPTION_GRAPH), *at = error.at;
    const char *program = !column ? NULL : graph ? fetch_program(in, graph) : in->program;
    if (program)
        at = in->program_file ? format_text(in, "%s:%ld:%ld", in->program_file, line, column) : "";
    else if (strncmp(at, "body:", 5) == 0)
        at = ""; /* the message has the line and the column */
    at = in->subject ? in->subject : at;
    fail(code, "%s%s%s", at, *at ? ": " : "", in_our_terms(in, error.message));
    if (program)
        show_place(in, program, line, column);
    const char *advice = advice_for(in, fault, &error);
    if (advice)
        fprintf(stderr, "%s\n", advice);
    return code;
}

status fail_request(invocation *in)
{
    if (td_failed(in->cx))
        return EXHAUSTED; /* nothing was sent, and main says why */
    return report(in, tdc_error_fault(in->client), *tdc_error(in->client));
}

status fail_on_file(invocation *in, const char *path)
{
    td_error error = in->cx->error;
    td_ctx_clear(in->cx);
    in->subject = path;
    return report(in, TDC_REFUSED, error);
}
