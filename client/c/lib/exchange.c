/* A request through all its attempts: when it may be sent again, and after what pause. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "client/c/lib/client.h"

#define FIRST_PAUSE_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 5.0

enum {
    LONGEST_RETRY_AFTER = 60, /* asked to wait longer, the client gives up instead */
    NAP_NANOSECONDS = 10000000
};

typedef enum safety {
    UNSAFE,
    KEYED, /* safe for as long as the daemon lives, since it alone remembers the key */
    SAFE
} safety;

/* A second DELETE, or a second conditional PUT, would report a failure that the first caused. */
static safety safety_of(const tdc_request *request)
{
    if (request->repeat != TDC_BY_METHOD)
        return request->repeat == TDC_ALWAYS ? SAFE : UNSAFE;
    if (strcmp(request->method, "POST") == 0)
        return KEYED;
    if (strcmp(request->method, "PUT") == 0)
        return tdc_has_header(request, "If-Match") || tdc_has_header(request, "If-None-Match")
                   ? UNSAFE
                   : SAFE;
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0 ? SAFE
                                                                                       : UNSAFE;
}

typedef struct verdict {
    tdc_fault fault;
    bool passing; /* another attempt may fare better */
    td_error error;
} verdict;

static verdict judge_transfer(const tdc_client *client, const tdc_attempt *a)
{
    verdict v = {.fault = a->connected_at ? TDC_UNANSWERED : TDC_UNREACHABLE};
    bool late = a->result == CURLE_OPERATION_TIMEDOUT;
    const char *why = *a->trouble ? a->trouble : curl_easy_strerror(a->result);
    long system_error = 0;
    curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &system_error);
    if (a->result == CURLE_COULDNT_CONNECT && system_error)
        why = strerror((int)system_error);
    else if (a->result == CURLE_ABORTED_BY_CALLBACK)
        why = "the connection was closed";
    v.passing = !late && a->result != CURLE_PEER_FAILED_VERIFICATION &&
                a->result != CURLE_SSL_CACERT_BADFILE && a->result != CURLE_UNSUPPORTED_PROTOCOL;
    v.error.code = late ? TD_DEADLINE_EXCEEDED : TD_OVERLOADED;
    snprintf(v.error.message, sizeof v.error.message, "%s %.300s: %s",
             a->connected_at ? "no whole reply came from" : "cannot reach", client->options.url,
             why);
    return v;
}

/* A 5xx that is not the daemon's is a proxy's, which may have passed the request on. */
static verdict judge_status(const tdc_client *client, const tdc_attempt *a)
{
    verdict v = {.fault = TDC_REFUSED};
    if (tdc_read_error(&a->body, &v.error)) {
        v.passing = v.error.code == TD_OVERLOADED;
        return v;
    }
    v.fault = a->status >= 500 ? TDC_UNANSWERED : TDC_UNREACHABLE;
    v.passing = a->status == 429 || (a->status >= 502 && a->status <= 504);
    v.error.code = TD_OVERLOADED;
    snprintf(v.error.message, sizeof v.error.message,
             "%.300s answered with HTTP status %ld, and not as tensord does", client->options.url,
             a->status);
    return v;
}

/* Exponential, with jitter so that clients that were refused together do not return together. */
static void pause_before_retry(td_ctx *cx, int failures, int64_t retry_after)
{
    double backoff = fmin(ldexp(FIRST_PAUSE_SECONDS, failures - 1), LONGEST_PAUSE_SECONDS);
    double jitter = (double)(td_now() / 1000 % 1000) / 1000;
    uint64_t end = td_now() + (uint64_t)(((double)retry_after + backoff * (1 + jitter) / 2) * 1e9);
    while (td_proceed(cx) && td_now() < end)
        nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
}

static bool succeeded(const tdc_attempt *a)
{
    return a->result == CURLE_OK && (a->status / 100 == 2 || a->status == 304);
}

/* Whether the daemon is the one that ran at that time. A restarted one has forgotten the keys. */
static bool has_run_since(tdc_client *client, uint64_t then)
{
    tdc_request request = {"GET", .path = "/v1/status"};
    tdc_reply *status = tdc_perform(client, &(tdc_exchange){.request = &request});
    double uptime = tdc_number(tdc_member(tdc_reply_parse(client, status), "uptime_seconds"), 0);
    tdc_reply_free(status);
    td_ctx_clear(&client->cx);
    client->fault = TDC_LOCAL;
    return uptime > (double)(td_now() - then) / 1e9;
}

static tdc_reply *give_up(tdc_client *client, const verdict *v)
{
    client->fault = v->fault;
    client->cx.error = v->error;
    return NULL;
}

static tdc_reply *persist(tdc_client *client, const tdc_attempt *first, safety safe)
{
    td_ctx *cx = &client->cx;
    verdict doubt = {0}; /* of the first attempt that may have done the write */
    uint64_t doubt_since = 0;
    for (int attempts = 1; td_proceed(cx); attempts++) {
        if (safe == KEYED && doubt.fault && !has_run_since(client, doubt_since))
            return give_up(client, &doubt);
        tdc_attempt a = *first;
        tdc_try(client, &a);
        if (!td_failed(cx) && succeeded(&a))
            return tdc_reply_new(client, &a);
        verdict v = a.result == CURLE_OK ? judge_status(client, &a) : judge_transfer(client, &a);
        td_free(a.body.data);
        if (td_failed(cx))
            break;
        if (v.fault == TDC_UNANSWERED && !doubt.fault) {
            doubt = v;
            doubt_since = a.connected_at;
        }
        if (v.fault == TDC_REFUSED && !v.passing)
            return give_up(client, &v);
        if (!v.passing || a.sunk || (safe == UNSAFE && doubt.fault) ||
            attempts >= client->options.attempts || a.retry_after > LONGEST_RETRY_AFTER)
            return give_up(client, doubt.fault ? &doubt : &v);
        pause_before_retry(cx, attempts, a.retry_after > 0 ? a.retry_after : 0);
    }
    return NULL;
}

tdc_reply *tdc_perform(tdc_client *client, const tdc_exchange *exchange)
{
    td_ctx *cx = &client->cx;
    const tdc_request *request = exchange->request;
    safety safe = safety_of(request);
    td_buffer url = {.cx = cx};
    tdc_write_url(&url, client->options.url, request);
    tdc_attempt first = {exchange, url.data, tdc_list_headers(client, exchange, safe == KEYED),
                         .may_resend = safe == SAFE, .body.cx = cx};
    tdc_reply *reply = persist(client, &first, safe);
    curl_slist_free_all(first.headers);
    td_free(url.data);
    return reply;
}

tdc_reply *tdc_send(tdc_client *client, const tdc_request *request)
{
    tdc_begin(client);
    tdc_request whole = *request;
    whole.method = request->method ? request->method : "GET";
    if (!request->path || *request->path != '/') {
        td_report(&client->cx, TD_BAD_REQUEST, "a request's path starts with a slash");
        return NULL;
    }
    return tdc_perform(client, &(tdc_exchange){.request = &whole});
}
