/* The commands on jobs. */
#include <string.h>

#include "client/c/tensorctl/files.h"
#include "client/c/tensorctl/replies.h"

enum {
    ID_LENGTH = 32,
    SHORT_ID_LENGTH = 8
};

static void add_job_row(table *t, td_json job)
{
    invocation *in = t->in;
    td_json progress = tdc_member(job, "progress");
    const char *graph = text_at(in, job, "graph");
    table_add(t, (const char *[]){format_text(in, "%.*s", SHORT_ID_LENGTH, text_at(in, job, "id")),
                                  text_at(in, job, "state"),
                                  format_text(in, "%s%s%s%s", text_at(in, job, "op"),
                                              text_at(in, job, "verb"), *graph ? " " : "", graph),
                                  format_text(in, "%s/%s", text_at(in, progress, "done"),
                                              text_at(in, progress, "total")),
                                  format_text(in, "%.1f s", number_at(job, "running_seconds")),
                                  text_at(in, progress, "loss")});
}

/* One job, or several under "jobs". */
static void describe_jobs(invocation *in, td_json root)
{
    td_json_list several = items_at(root, "jobs");
    td_json error = tdc_member(root, "error");
    table t = {in, .columns = 6};
    table_add(&t, (const char *[]){"ID", "STATE", "CALL", "STEPS", "TIME", "LOSS"});
    for (size_t i = 0; i < several.count; i++)
        add_job_row(&t, several.items[i]);
    if (!has(root, "jobs"))
        add_job_row(&t, root);
    table_print(&t, "No jobs. Start one by adding --detach to a command that computes.");
    if (td_json_given(error))
        print_line("%s: %s", text_at(in, error, "code"), text_at(in, error, "message"));
}

status list_jobs(invocation *in)
{
    return present(in, tdc_send(in->client, &(tdc_request){.path = "/v1/jobs"}), describe_jobs);
}

/* The start of an id will do, if only one job has it. */
static status find_job(invocation *in, const char *start, const char **id)
{
    *id = start;
    if (!*start || strlen(start) >= ID_LENGTH)
        return DONE;
    tdc_reply *reply = tdc_send(in->client, &(tdc_request){.path = "/v1/jobs"});
    if (!reply)
        return fail_request(in);
    td_json_list jobs = items_at(json_of_reply(in, reply), "jobs");
    size_t matches = 0;
    for (size_t i = 0; i < jobs.count; i++) {
        const char *known = text_at(in, jobs.items[i], "id");
        if (strncmp(known, start, strlen(start)) == 0 && ++matches)
            *id = known;
    }
    tdc_reply_free(reply);
    return matches > 1 ? fail(USAGE, "%zu jobs start with \"%s\"", matches, start) : DONE;
}

status show_job(invocation *in)
{
    tdc_request request = {.path = "/v1/jobs/{}"};
    status outcome = find_job(in, in->operands.items[0], &request.name);
    return outcome ? outcome : present(in, tdc_send(in->client, &request), describe_jobs);
}

static status pass_result_on(invocation *in, const tdc_reply *reply)
{
    const char *format = format_of_media_type(reply->media_type);
    output out;
    status outcome = output_open(in, option_value(in, OPTION_OUTPUT), format, &out);
    if (outcome)
        return outcome;
    if (strcmp(out.format, format) != 0)
        outcome = fail(USAGE, "the result is %s; for %s, start the job with --format %s", format,
                       out.format, out.format);
    else if (!output_sink(&out).write(&out, reply->data, reply->size))
        outcome = BAD_FILE;
    return output_close(&out, outcome);
}

status wait_for_job(invocation *in)
{
    const char *id;
    status outcome = find_job(in, in->operands.items[0], &id);
    if (outcome)
        return outcome;
    bool as_it_came = option_value(in, OPTION_OUTPUT) || option_value(in, OPTION_JSON);
    tdc_reply *reply = tdc_wait(in->client, id, &(tdc_call){.format = as_it_came ? "any" : NULL});
    if (!reply)
        return fail_request(in);
    if (reply->size)
        outcome = pass_result_on(in, reply);
    else
        print_results(in, reply);
    tdc_reply_free(reply);
    return outcome;
}

static void describe_end(invocation *in, td_json job)
{
    const char *state = text_at(in, job, "state");
    print_line("job %.*s %s %s", SHORT_ID_LENGTH, text_at(in, job, "id"),
               strcmp(state, "cancelled") == 0 ? "is" : "had already ended:", state);
}

status cancel_jobs(invocation *in)
{
    status outcome = DONE;
    for (size_t i = 0; i < in->operands.count && (outcome == DONE || outcome == MISSING); i++) {
        const char *id;
        status found = find_job(in, in->operands.items[i], &id);
        found = found ? found : confirm(in, tdc_cancel(in->client, id), describe_end);
        outcome = found ? found : outcome;
    }
    return outcome;
}
