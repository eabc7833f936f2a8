/* The only user of libmicrohttpd, which has no thread of its own here: libuv watches its epoll
 * descriptor. A connection is suspended while its request is away on the pool. */
#include "server/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "core/base/arith.h"
#include "server/router.h"
#include "server/scheduler.h"
#include "server/socket.h"
#include "server/visit.h"

enum {
    /* How often suspended connections are checked. Watching each would cost every request two
     * system calls, and most are over before the first check. */
    PATROL_MILLISECONDS = 20,
    /* Up to this much of a refused body is read and dropped, which keeps the connection. */
    MOST_DISCARDED = 1 << 20,
    ROUNDS_AT_A_TIME = 4
};

/* A request on its connection. */
typedef struct exchange {
    http *http;
    struct MHD_Connection *connection;
    request *request; /* NULL if there was no memory for it */
    visit visit;
    td_buffer body;
    size_t received;
    bool started;
    bool cut_short;            /* answered without reading the body */
    LIST_ENTRY(exchange) link; /* while suspended */
} exchange;

struct http {
    service *service;
    struct MHD_Daemon *daemon;
    scheduler scheduler;
    lingerers lingerers;
    uv_poll_t poll;
    uv_idle_t backlog;
    uv_timer_t timeout, patrol;
    LIST_HEAD(, exchange) suspended;
    size_t exchanges;
};

static int socket_of(const exchange *x)
{
    return MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header_of(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->connection, MHD_HEADER_KIND, name);
}

static void begin_visit(exchange *x, const char *method, const char *path)
{
    visit_begin(&x->visit, x->http->service, method, path, header_of(x, "X-Request-Id"));
}

static void end_visit(const exchange *x)
{
    const union MHD_ConnectionInfo *peer =
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    visit_end(&x->visit, x->http->service, peer ? peer->client_addr : NULL);
}

/* ---- Replies ---- */

static void add_header(void *response, const char *name, const char *value)
{
    MHD_add_response_header(response, name, value);
}

/* Adds the headers that belong to this asking, and not to a reply that may be given again. */
static enum MHD_Result queue(exchange *x, int status, td_code code, struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    x->visit.status = status;
    x->visit.code = code;
    add_header(response, "X-Request-Id", x->visit.id);
    cors_put_headers(&x->http->service->cors, header_of(x, "Origin"), add_header, response);
    enum MHD_Result queued = MHD_queue_response(x->connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return queued;
}

static struct MHD_Response *borrow(const void *data, size_t size)
{
    return MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_no_memory(exchange *x)
{
    static const char body[] =
        "{\"error\":{\"code\":\"overloaded\","
        "\"message\":\"other requests hold all the memory (--max-memory)\"}}";
    struct MHD_Response *response = borrow(body, sizeof body - 1);
    if (response) {
        MHD_add_response_header(response, "Content-Type", "application/json");
        MHD_add_response_header(response, "Retry-After", "1");
    }
    return queue(x, td_code_status(TD_OVERLOADED), TD_OVERLOADED, response);
}

/* The response borrows the payload, which lives until the exchange is completed. */
static struct MHD_Response *response_of(request *rq)
{
    const td_payload *payload = &rq->reply.payload;
    if (!payload->splices.count)
        return borrow(payload->text.data, payload->text.size);
    size_t count = td_payload_segment_count(payload);
    struct MHD_IoVec *parts = TD_NEW(&rq->cx, &rq->arena, struct MHD_IoVec, count);
    for (size_t i = 0; parts && i < count; i++) {
        td_segment segment = td_payload_segment(payload, i);
        parts[i] = (struct MHD_IoVec){segment.data, segment.size};
    }
    return parts ? MHD_create_response_from_iovec(parts, (unsigned)count, NULL, NULL) : NULL;
}

static enum MHD_Result send_reply(exchange *x)
{
    request *rq = x->request;
    struct MHD_Response *response = rq && rq->reply.status ? response_of(rq) : NULL;
    if (!response)
        return send_no_memory(x);
    if (rq->reply.media_type)
        MHD_add_response_header(response, "Content-Type", rq->reply.media_type);
    for (const reply_header *header = rq->reply.headers; header; header = header->next)
        MHD_add_response_header(response, header->name, header->value);
    if (atomic_load(&rq->service->draining))
        MHD_add_response_header(response, "Connection", "close");
    return queue(x, rq->reply.status, rq->reply.code, response);
}

/* ---- Driving libmicrohttpd ---- */

static void run(http *h);

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run(TD_CONTAINER_OF(poll, http, poll));
}

static void on_backlog(uv_idle_t *backlog)
{
    run(TD_CONTAINER_OF(backlog, http, backlog));
}

static void on_timeout(uv_timer_t *timeout)
{
    run(TD_CONTAINER_OF(timeout, http, timeout));
}

/* A round moves each connection one step. A timeout of 0 means that there are more steps to take,
 * which the descriptor will not announce, or else only that a TLS handshake is waiting. */
static void run(http *h)
{
    uint64_t transfers = tls_transfers();
    for (int round = 0; round < ROUNDS_AT_A_TIME; round++) {
        MHD_UNSIGNED_LONG_LONG wait;
        MHD_run(h->daemon);
        bool timed = MHD_get_timeout(h->daemon, &wait) == MHD_YES;
        if (!timed || wait > 0) {
            if (timed)
                uv_timer_start(&h->timeout, on_timeout, wait, 0);
            uv_idle_stop(&h->backlog);
            return;
        }
    }
    if (!h->service->tls.chain || tls_transfers() != transfers) {
        uv_idle_start(&h->backlog, on_backlog);
    } else {
        uv_idle_stop(&h->backlog);
        uv_timer_start(&h->timeout, on_timeout, PATROL_MILLISECONDS, 0);
    }
}

/* ---- Requests that are away ---- */

static void resume(exchange *x)
{
    LIST_REMOVE(x, link);
    MHD_resume_connection(x->connection);
    uv_idle_start(&x->http->backlog, on_backlog);
}

static void on_returned(request *rq)
{
    if (rq->owner)
        resume(rq->owner);
    else
        request_free(rq);
}

/* Answers in place of a request that will not run, but cannot be taken out of its queue. */
static void abandon(exchange *x, td_code reason)
{
    x->request->owner = NULL;
    x->request = request_stand_in(x->http->service, reason);
    resume(x);
}

static void on_patrol(uv_timer_t *patrol)
{
    http *h = TD_CONTAINER_OF(patrol, http, patrol);
    for (exchange *x = LIST_FIRST(&h->suspended), *next; x; x = next) {
        next = LIST_NEXT(x, link);
        if (socket_hung_up(socket_of(x)))
            atomic_store(&x->request->cancel, true);
        td_code reason = scheduler_give_up(x->request);
        if (reason)
            abandon(x, reason);
    }
    socket_stop_lingering(&h->lingerers, false);
    if (LIST_EMPTY(&h->suspended) && !h->lingerers.count)
        uv_timer_stop(patrol);
}

static void start_patrol(http *h)
{
    if (!uv_is_active((uv_handle_t *)&h->patrol))
        uv_timer_start(&h->patrol, on_patrol, PATROL_MILLISECONDS, PATROL_MILLISECONDS);
}

/* ---- Receiving ---- */

/* Hands the body over. A block that grew well past a chunked body is traded for one that fits, as
 * it may become a stored tensor. */
static void deliver_body(exchange *x)
{
    td_buffer *body = &x->body;
    if (body->size >= TD_LARGE_BLOCK && body->capacity - body->size > body->size / 8) {
        char *fitted = td_realloc(body->cx, body->data, body->size);
        body->data = fitted ? fitted : body->data;
    }
    x->request->body =
        (td_body){body->data, body->size, body->data, x->http->service->config->max_body};
    *body = (td_buffer){0};
}

static enum MHD_Result start(exchange *x)
{
    http *h = x->http;
    x->started = true;
    deliver_body(x);
    if (scheduler_start(&h->scheduler, x->request))
        return send_reply(x);
    MHD_suspend_connection(x->connection);
    LIST_INSERT_HEAD(&h->suspended, x, link);
    start_patrol(h);
    return MHD_YES;
}

static bool check_size(exchange *x, size_t size)
{
    size_t limit = x->http->service->config->max_body;
    return size <= limit ||
           td_fail(&x->request->cx, TD_TOO_LARGE,
                   "the body is larger than the limit of %zu bytes (--max-body)", limit);
}

static enum MHD_Result receive(exchange *x, const char *data, size_t size)
{
    x->received = td_size_add(x->received, size);
    if (check_size(x, x->received))
        td_buffer_add(&x->body, data, size);
    if (!td_failed(&x->request->cx))
        return MHD_YES;
    /* No reply can be sent in the middle of a body, and a chunked one may never end. */
    td_free(x->body.data);
    x->body = (td_buffer){.cx = x->body.cx};
    size_t patience = x->http->service->config->max_body + 64 * (size_t)MOST_DISCARDED;
    return x->received <= patience ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_value(void *rq, enum MHD_ValueKind kind, const char *name,
                                const char *value)
{
    (kind == MHD_HEADER_KIND ? router_add_header : router_add_parameter)(rq, name,
                                                                         value ? value : "");
    return MHD_YES;
}

/* Nothing of a stranger's body is waited for, nor an upload by a role that may not store. */
static bool is_denied_a_body(const request *rq, size_t length)
{
    td_code code = rq->cx.error.code;
    return (code == TD_UNAUTHORIZED || code == TD_FORBIDDEN) &&
           (length || rq->headers[HEADER_TRANSFER_ENCODING]);
}

/* A reply from here spares the client sending its body, but costs it the connection. */
static enum MHD_Result receive_head(exchange *x, const char *method, const char *path)
{
    request *rq = x->request;
    begin_visit(x, method, path);
    MHD_get_connection_values(x->connection, MHD_HEADER_KIND, on_value, rq);
    router_match(rq, method, path);
    visit_note(&x->visit, rq);
    MHD_get_connection_values(x->connection, MHD_GET_ARGUMENT_KIND, on_value, rq);

    const char *declared = rq->headers[HEADER_CONTENT_LENGTH];
    size_t length = declared ? strtoull(declared, NULL, 10) : 0;
    bool fits = check_size(x, length);
    if (length)
        td_buffer_room(&x->body, length);
    x->cut_short =
        td_failed(&rq->cx) && (!fits || length > MOST_DISCARDED || rq->headers[HEADER_EXPECT] ||
                               is_denied_a_body(rq, length));
    return x->cut_short ? start(x) : MHD_YES;
}

static exchange *exchange_new(http *h, struct MHD_Connection *connection)
{
    exchange *x = td_heap_alloc(h->service->runtime->heap, sizeof *x);
    request *rq = x ? request_new(h->service) : NULL;
    if (!rq) {
        td_free(x);
        return NULL;
    }
    *x = (exchange){.http = h, .connection = connection, .request = rq, .body.cx = &rq->cx};
    rq->owner = x;
    h->exchanges++;
    return x;
}

/* With no memory even for the exchange. */
static enum MHD_Result turn_away(exchange x, const char *method, const char *path)
{
    begin_visit(&x, method, path);
    enum MHD_Result sent = send_no_memory(&x);
    end_visit(&x);
    return sent;
}

/* Called for the head, for each piece of the body, at its end, and again after a suspension. */
static enum MHD_Result on_request(void *h, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **slot)
{
    (void)version;
    exchange *x = *slot;
    if (!x) {
        x = *slot = exchange_new(h, connection);
        return x ? receive_head(x, method, path)
                 : turn_away((exchange){.http = h, .connection = connection}, method, path);
    }
    if (!*size)
        return x->started ? send_reply(x) : start(x);
    size_t taken = *size;
    *size = 0;
    return receive(x, data, taken);
}

static void on_completed(void *arg, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode why)
{
    (void)connection;
    http *h = arg;
    exchange *x = *slot;
    if (!x)
        return;
    end_visit(x);
    if (x->cut_short && why == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        socket_linger(&h->lingerers, h->service->runtime, socket_of(x));
        start_patrol(h);
    }
    td_free(x->body.data);
    request_free(x->request);
    td_free(x);
    *slot = NULL;
    h->exchanges--;
}

static void on_connection(void *arg, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode what)
{
    (void)slot;
    http *h = arg;
    bool opened = what == MHD_CONNECTION_NOTIFY_STARTED;
    metrics_count_connection(h->service->metrics, opened);
    if (opened && h->service->tls.chain)
        tls_watch(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

/* The router decodes, once it has split the path. */
static size_t leave_escaped(void *arg, struct MHD_Connection *connection, char *text)
{
    (void)arg, (void)connection;
    return strlen(text);
}

/* ---- Starting and stopping ---- */

static struct MHD_Daemon *start_daemon(http *h, int listen_fd)
{
    const tls *t = &h->service->tls;
    struct MHD_OptionItem plain[] = {{.option = MHD_OPTION_END}};
    struct MHD_OptionItem secure[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, t->chain},
                                      {MHD_OPTION_HTTPS_MEM_KEY, 0, t->key},
                                      {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
                                      {.option = MHD_OPTION_END}};
    /* Turbo leaves out the orderly shutdown, which tells a TLS client that nothing was cut off. */
    unsigned mode = t->chain ? MHD_USE_TLS : MHD_USE_TURBO;
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | mode | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                            on_request, h,
                            MHD_OPTION_LISTEN_SOCKET, listen_fd,
                            MHD_OPTION_ARRAY, t->chain ? secure : plain,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, h,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, h,
                            MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)MAX_IDLE_SECONDS,
                            MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
                            MHD_OPTION_END);
    /* clang-format on */
}

http *http_start(td_ctx *cx, uv_loop_t *loop, service *s, int listen_fd)
{
    http *h = td_alloc(cx, sizeof *h);
    if (!h)
        return NULL;
    *h = (http){.service = s, .lingerers.loop = loop};
    if (!(h->daemon = start_daemon(h, listen_fd)) ||
        !scheduler_init(&h->scheduler, loop, on_returned)) {
        if (h->daemon)
            MHD_stop_daemon(h->daemon);
        td_free(h);
        td_report(cx, TD_UNSUPPORTED, "libmicrohttpd could not start");
        return NULL;
    }
    uv_idle_init(loop, &h->backlog);
    uv_timer_init(loop, &h->timeout);
    uv_timer_init(loop, &h->patrol);
    uv_poll_init(loop, &h->poll,
                 MHD_get_daemon_info(h->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&h->poll, UV_READABLE, on_ready);
    return h;
}

bool http_is_busy(const http *h)
{
    return h->exchanges || h->scheduler.away;
}

bool http_cancel(http *h)
{
    for (exchange *x = LIST_FIRST(&h->suspended); x; x = LIST_NEXT(x, link))
        atomic_store(&x->request->cancel, true);
    return h->scheduler.away > 0;
}

void http_stop(http *h)
{
    run(h); /* libmicrohttpd aborts unless it has seen every resumption */
    uv_close((uv_handle_t *)&h->poll, NULL);
    MHD_stop_daemon(h->daemon);
    socket_stop_lingering(&h->lingerers, true);
    scheduler_close(&h->scheduler);
    uv_close((uv_handle_t *)&h->backlog, NULL);
    uv_close((uv_handle_t *)&h->timeout, NULL);
    uv_close((uv_handle_t *)&h->patrol, NULL);
}

void http_free(http *h)
{
    td_free(h);
}
