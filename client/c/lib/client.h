/* What the parts of the client library share. */
#ifndef TD_CLIENT_C_LIB_CLIENT_H
#define TD_CLIENT_C_LIB_CLIENT_H

#include <curl/curl.h>

#include "client/c/lib/lookup.h"
#include "client/c/tensord_client.h"
#include "proto/body/bundle.h"
#include "proto/body/payload.h"

#define TDC_SAFETENSORS "application/x-safetensors"

struct tdc_client {
    td_ctx cx; /* holds the error and the cancel flag */
    tdc_fault fault;
    tdc_options options; /* with the defaults filled in, and its text in `arena` */
    td_arena arena;
    CURL *curl;
};

/* Starts a public function. */
void tdc_begin(tdc_client *client);

/* One request, through all its attempts. */
typedef struct tdc_exchange {
    const tdc_request *request;
    const td_payload *payload; /* in place of the request's body, or NULL */
    bool sees_through;         /* once it is all sent, a cancellation no longer stops it */
} tdc_exchange;

tdc_reply *tdc_perform(tdc_client *client, const tdc_exchange *exchange);

static inline size_t tdc_body_size(const tdc_exchange *exchange)
{
    return exchange->payload ? td_payload_size(exchange->payload) : exchange->request->size;
}

/* ---- The head. Failures stay in the context. ---- */

/* Terminated. */
void tdc_write_url(td_buffer *out, const char *base, const tdc_request *request);
bool tdc_has_header(const tdc_request *request, const char *name);
/* With `keyed`, there is an Idempotency-Key among them. For curl_slist_free_all. */
struct curl_slist *tdc_list_headers(tdc_client *client, const tdc_exchange *exchange, bool keyed);

/* ---- One attempt ---- */

typedef struct tdc_attempt {
    const tdc_exchange *exchange;
    const char *url;
    struct curl_slist *headers;
    bool may_resend; /* libcurl does so by itself when a kept connection turns out to be dead */

    CURLcode result;
    char trouble[CURL_ERROR_SIZE];
    uint64_t connected_at; /* 0 if there was no connection, and so nothing was sent */
    bool sunk;             /* the sink has had bytes, which cannot be taken back */
    long status;
    const char *media_type; /* until the next attempt */
    int64_t retry_after;    /* seconds */
    td_buffer body;
} tdc_attempt;

/* Fills the second half of `attempt`. Only a local fault is left in the client's context. */
void tdc_try(tdc_client *client, tdc_attempt *attempt);

/* ---- Replies ---- */

/* Takes the attempt's body. */
tdc_reply *tdc_reply_new(tdc_client *client, tdc_attempt *attempt);
/* Turns a body of safetensors into `tensors`. Takes a reply or NULL, and frees it on failure. */
tdc_reply *tdc_reply_decode(tdc_client *client, tdc_reply *reply);
/* Its JSON, which ends with it. Fails, and gives an absent value, if it has none or is NULL. */
td_json tdc_reply_parse(tdc_client *client, tdc_reply *reply);
/* Fails, for a reply that is not what the daemon would send. */
bool tdc_refuse_reply(tdc_client *client);
/* False if the body is not the daemon's {"error": ...}. */
bool tdc_read_error(const td_buffer *body, td_error *error);

/* Sends a call, and gives the reply undecoded: the job's 202 if `as_job`. */
tdc_reply *tdc_post_call(tdc_client *client, const tdc_call *call, bool as_job);

#endif
