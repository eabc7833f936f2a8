/* Jobs: starting, following and cancelling them. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "client/c/lib/client.h"

enum {
    WAIT_MILLISECONDS = 20000,
    PROGRESS_MILLISECONDS = 100
};

bool tdc_submit(tdc_client *client, const tdc_call *call, tdc_job *job)
{
    tdc_reply *reply = tdc_post_call(client, call, true);
    const char *id = tdc_text(tdc_member(tdc_reply_parse(client, reply), "id"));
    bool started = id && strlen(id) < sizeof job->id;
    if (started)
        snprintf(job->id, sizeof job->id, "%s", id);
    tdc_reply_free(reply);
    return started || tdc_refuse_reply(client);
}

static void report_progress(const tdc_options *options, td_json job)
{
    const char *state = tdc_text(tdc_member(job, "state"));
    td_json steps = tdc_member(job, "progress");
    tdc_progress progress = {state && strcmp(state, "queued") == 0 ? TDC_QUEUED : TDC_RUNNING,
                             tdc_integer(tdc_member(steps, "done")),
                             tdc_integer(tdc_member(steps, "total")),
                             tdc_number(tdc_member(steps, "loss"), NAN)};
    if (options->on_progress)
        options->on_progress(options->arg, &progress);
}

static tdc_reply *follow(tdc_client *client, const char *id, const tdc_call *call)
{
    const tdc_options *options = &client->options;
    double most = options->on_progress ? PROGRESS_MILLISECONDS : WAIT_MILLISECONDS;
    int milliseconds = (int)(options->timeout > 0 ? fmin(most, options->timeout * 500) : most);
    char wait[32]; /* %f would follow the program's locale */
    snprintf(wait, sizeof wait, "%d.%03d", milliseconds / 1000, milliseconds % 1000);
    bool as_it_came = call && call->format;
    tdc_request request = {"GET", "/v1/jobs/{}/result", id, .query = TDC_PAIRS({"wait", wait}),
                           .sink = as_it_came ? call->sink : (tdc_sink){0}};
    for (;;) {
        tdc_reply *reply = tdc_perform(client, &(tdc_exchange){.request = &request});
        if (!reply || reply->status != 202)
            return as_it_came ? reply : tdc_reply_decode(client, reply);
        td_json job = tdc_reply_parse(client, reply);
        if (job.kind)
            report_progress(options, job);
        tdc_reply_free(reply);
        if (!job.kind)
            return NULL;
    }
}

tdc_reply *tdc_wait(tdc_client *client, const char *id, const tdc_call *call)
{
    tdc_begin(client);
    return follow(client, id, call);
}

tdc_reply *tdc_cancel(tdc_client *client, const char *id)
{
    tdc_begin(client);
    client->cx.cancel = NULL;
    tdc_request request = {"DELETE", "/v1/jobs/{}", id, .repeat = TDC_ALWAYS};
    return tdc_perform(client, &(tdc_exchange){.request = &request});
}

/* Notes whether the caller's sink has had anything. */
typedef struct watched_sink {
    tdc_sink sink;
    bool used;
} watched_sink;

static bool pass_on(void *arg, const void *bytes, size_t size)
{
    watched_sink *watched = arg;
    watched->used = true;
    return watched->sink.write(watched->sink.arg, bytes, size);
}

tdc_reply *tdc_compute_as_job(tdc_client *client, const tdc_call *call)
{
    tdc_job job;
    if (!tdc_submit(client, call, &job))
        return NULL;
    watched_sink watched = {.sink = call->sink};
    tdc_call wanted = {.format = call->format,
                       .sink = {call->sink.write ? pass_on : NULL, &watched}};
    tdc_reply *reply = tdc_wait(client, job.id, &wanted);
    if (tdc_error_fault(client) == TDC_LOCAL && client->cx.error.code == TD_CANCELLED) {
        /* Its result now says which came first: the cancellation, or the job's end. */
        tdc_reply_free(tdc_cancel(client, job.id));
        if (watched.used)
            td_report(&client->cx, TD_CANCELLED, "the job is done, but its result was cut off");
        reply = td_failed(&client->cx) ? NULL : follow(client, job.id, &wanted);
    }
    if (tdc_error_fault(client) == TDC_UNREACHABLE || tdc_error_fault(client) == TDC_UNANSWERED) {
        client->fault = TDC_UNANSWERED;
        td_error_prefix(&client->cx, "lost sight of job %s: ", job.id);
    }
    return reply;
}
