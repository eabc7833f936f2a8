/* A client of the tensord daemon, on libcurl. Link with `pkg-config --libs tensord-client`.
 *
 *  - A function that can fail returns false or NULL, and tdc_error says why until the next call.
 *  - Arguments are borrowed. What a function returns is the caller's to _free or _unref, unless it
 *    is const. Every _free and _unref accepts NULL. Tensors and replies may outlive their client.
 *  - A client keeps one connection, and belongs to one thread at a time.
 *
 * Of tensord.h it takes the types, and td_tensor_ref, td_tensor_unref and td_code_name. */
#ifndef TENSORD_CLIENT_H
#define TENSORD_CLIENT_H

#include "core/tensord.h"

/* A list in place: TDC_LIST(const char *, "W", "b") initialises a td_names. */
#define TDC_LIST(type, ...)                                                 \
    {                                                                       \
        (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type) \
    }
#define TDC_NAMES(...) TDC_LIST(const char *, __VA_ARGS__)
#define TDC_PAIRS(...) TDC_LIST(td_name_pair, __VA_ARGS__)
#define TDC_INPUTS(...) TDC_LIST(tdc_input, __VA_ARGS__)

/* ---- Clients ---- */

typedef enum tdc_activity {
    TDC_SENDING,   /* in bytes */
    TDC_RECEIVING, /* in bytes */
    TDC_QUEUED,    /* a job */
    TDC_RUNNING    /* a job, in steps */
} tdc_activity;

typedef struct tdc_progress {
    tdc_activity activity;
    int64_t done, total; /* a total of 0 is unknown */
    double loss;         /* of a job that trains, and otherwise NaN */
} tdc_progress;

/* Zero in any field means its default. */
typedef struct tdc_options {
    const char *url;       /* default: $TENSORD_URL, or 127.0.0.1 on $TENSORD_PORT or 8470 */
    const char *token;     /* default: $TENSORD_TOKEN */
    const char *workspace; /* default: $TENSORD_WORKSPACE */
    const char *ca_file;   /* PEM; default: $TENSORD_CA_FILE, or the system's authorities */
    int attempts;          /* at each request; default 4 */
    double timeout;        /* seconds for each attempt; default: 10 to connect, and then no limit */

    const atomic_bool *cancel; /* once true, a transfer or a wait stops with TD_CANCELLED */
    void (*on_progress)(void *arg, const tdc_progress *progress); /* may not use the client */
    void *arg;
} tdc_options;

typedef struct tdc_client tdc_client;

/* Connects only at the first request. Either argument may be NULL. */
tdc_client *tdc_new(const tdc_options *options, td_error *error);
void tdc_free(tdc_client *client);
const char *tdc_url(const tdc_client *client);

/* ---- Errors ---- */

typedef enum tdc_fault {
    TDC_NONE,
    TDC_LOCAL,       /* a bad argument, no memory, a sink that failed, or a cancellation */
    TDC_UNREACHABLE, /* nothing was sent: no connection, or a certificate that is not trusted */
    TDC_REFUSED,     /* the error is the daemon's own */
    TDC_UNANSWERED   /* sent, but no whole reply came: a write may or may not have been done */
} tdc_fault;

/* Where the daemon gave no code, it is TD_OVERLOADED, or TD_DEADLINE_EXCEEDED after `timeout`. */
const td_error *tdc_error(const tdc_client *client);
tdc_fault tdc_error_fault(const tdc_client *client);

/* ---- Any request ---- */

/* Takes the body of a successful reply, piece by piece. False stops the transfer. */
typedef struct tdc_sink {
    bool (*write)(void *arg, const void *bytes, size_t size);
    void *arg;
} tdc_sink;

/* Whether a request that went unanswered may be sent again. */
typedef enum tdc_repeat {
    TDC_BY_METHOD, /* GET, PUT without a condition, and POST, which gets an Idempotency-Key */
    TDC_ALWAYS,    /* it changes nothing */
    TDC_NEVER
} tdc_repeat;

typedef struct tdc_request {
    const char *method; /* default: GET */
    const char *path;   /* such as "/v1/tensors/{}" */
    const char *name;   /* percent-encoded in place of the path's {} */
    td_name_map query;  /* here and in `headers`, a pair whose value is NULL is left out */
    td_name_map headers;
    const void *body;
    size_t size;
    tdc_repeat repeat;
    tdc_sink sink; /* optional */
} tdc_request;

typedef struct tdc_reply {
    int status;
    char media_type[64];
    const char *data; /* the body, terminated; empty if it went to a sink or into `tensors` */
    size_t size;
    const char *json;   /* the body if it is JSON, or what a call's tensors came with, or NULL */
    td_tensors tensors; /* of a call, by path: "outputs/loss", "grads/W"; an op's is "out" */
} tdc_reply;

/* Any status but 2xx and 304 is a failure. */
tdc_reply *tdc_send(tdc_client *client, const tdc_request *request);
/* The tensor with that path, or NULL. It ends with the reply, unless you take a td_tensor_ref. */
td_tensor *tdc_find(const tdc_reply *reply, const char *path);
void tdc_reply_free(tdc_reply *reply);

/* ---- Stored tensors and graphs ---- */

/* Copies `data`, or leaves the elements unset if it is NULL. */
td_tensor *tdc_tensor_new(tdc_client *client, td_dtype dtype, const td_shape *shape,
                          const void *data);

typedef struct tdc_description {
    td_dtype dtype;
    td_shape shape;
    uint64_t version;
} tdc_description;

/* Each `slice` is text such as "0:2,::2", or NULL for the whole. */
bool tdc_put(tdc_client *client, const char *name, td_tensor *tensor);
bool tdc_patch(tdc_client *client, const char *name, const char *slice, td_tensor *part);
td_tensor *tdc_get(tdc_client *client, const char *name, const char *slice);
bool tdc_describe(tdc_client *client, const char *name, const char *slice, tdc_description *out);
bool tdc_delete(tdc_client *client, const char *name);

/* `definition` is a program, or a JSON object with one. */
bool tdc_put_graph(tdc_client *client, const char *name, const char *definition);
bool tdc_delete_graph(tdc_client *client, const char *name);

/* Gets each entry's name and its JSON, page after page, and may use the client. False ends the
 * listing, which then counts as a success. */
typedef bool tdc_visit(void *arg, const char *name, const char *json);

/* `prefix` may be NULL. */
bool tdc_list(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg);
bool tdc_list_graphs(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg);

/* ---- Calls ---- */

/* A name, which an op's inputs go without, and one of the other three. */
typedef struct tdc_input {
    const char *name;
    td_tensor *tensor;  /* goes as its bytes */
    const char *stored; /* the name of a stored tensor */
    const char *json;   /* such as "[[1,2],[3,4]]" */
} tdc_input;

typedef struct tdc_inputs {
    const tdc_input *items;
    size_t count;
} tdc_inputs;

typedef struct tdc_call {
    const char *op;      /* a single op, or else */
    const char *verb;    /* "run", "grad", "train" and so on, */
    const char *program; /* on this program, */
    const char *graph;   /* or on the stored graph of this name */

    tdc_inputs inputs, tangents, cotangents;
    td_names outputs; /* NULL `items` means the graph's own */
    td_names wrt;
    const char *of;
    td_name_map store;    /* of a verb: from a result's path to the name to store it under */
    const char *into;     /* of an op: the name to store its result under */
    const char *settings; /* a JSON object of any other keys: attrs, seed, optimizer, steps, ... */

    const char *format; /* of the reply, which then stays as it came and fills no `tensors` */
    tdc_sink sink;      /* optional, with `format` */
} tdc_call;

/* Computes, and waits. `train` runs as a job, with progress, which a cancellation cancels. */
tdc_reply *tdc_compute(tdc_client *client, const tdc_call *call);

/* ---- Jobs ---- */

typedef struct tdc_job {
    char id[65];
} tdc_job;

/* Starts a call as a job. Its `sink` is not used. */
bool tdc_submit(tdc_client *client, const tdc_call *call, tdc_job *job);
/* The job's result or its error, once it has ended. A cancellation leaves the job running. Of
 * `call`, which may be NULL, only `format` and `sink` count. */
tdc_reply *tdc_wait(tdc_client *client, const char *id, const tdc_call *call);
/* Replies with the job once it has stopped, or got to its end first. Ignores `cancel`. */
tdc_reply *tdc_cancel(tdc_client *client, const char *id);
/* Submits and waits. A cancellation cancels the job, and fails only if that came in time. */
tdc_reply *tdc_compute_as_job(tdc_client *client, const tdc_call *call);

#endif
