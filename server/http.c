/* The only user of libmicrohttpd, which has no thread of its own here: libuv watches its epoll
 * descriptor. A connection is suspended while its request is away on the pool. */
#include "server/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "core/base/arith.h"
#include "server/connections.h"
#include "server/router.h"
#include "server/scheduler.h"
#include "server/shortage.h"
#include "server/socket.h"
#include "server/upload.h"
#include "server/visit.h"

enum {
    /* How often suspended connections are checked. Watching each would cost every request two
     * system calls, and most are over before the first check. */
    PATROL_MILLISECONDS = 20,
    PACE_MILLISECONDS = 500, /* how often the others are, for being too slow */
    /* Up to this much of a refused body is read and dropped, which keeps the connection. */
    MOST_DISCARDED = 1 << 20,
    ROUNDS_AT_A_TIME = 4
};

/* A request on its connection. */
typedef struct exchange {
    http *http;
    struct MHD_Connection *connection;
    peer *peer;
    request *request;
    visit visit;
    upload upload;
    bool started;              /* if not, it is suspended only to wait for memory */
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
    uv_timer_t timeout, patrol, pace;
    connections connections;
    LIST_HEAD(, exchange) suspended;
    size_t exchanges, advances;
    bool cancelled;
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
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    visit_end(&x->visit, x->http->service, info ? info->client_addr : NULL);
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
    const char *body = protocol_no_memory(router_protocol(x->visit.path));
    struct MHD_Response *response = borrow(body, strlen(body));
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
    peer_enter(x->peer, PHASE_DOWNLOAD);
    struct MHD_Response *response = rq->reply.status ? response_of(rq) : NULL;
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
    resume(rq->owner);
}

static void on_patrol(uv_timer_t *patrol)
{
    http *h = TD_CONTAINER_OF(patrol, http, patrol);
    size_t room = shortage_room(h->service);
    for (exchange *x = LIST_FIRST(&h->suspended), *next; x; x = next) {
        next = LIST_NEXT(x, link);
        if (socket_hung_up(socket_of(x)))
            atomic_store(&x->request->cancel, true);
        if (x->started)
            scheduler_give_up(x->request);
        else if (shortage_is_over(x->request, &room, td_now()))
            resume(x);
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

static enum MHD_Result suspend(exchange *x)
{
    MHD_suspend_connection(x->connection);
    LIST_INSERT_HEAD(&x->http->suspended, x, link);
    start_patrol(x->http);
    return MHD_YES;
}

/* ---- Receiving ---- */

static enum MHD_Result start(exchange *x)
{
    x->started = true;
    peer_enter(x->peer, PHASE_WORK);
    upload_deliver(&x->upload);
    return scheduler_start(&x->http->scheduler, x->request) ? send_reply(x) : suspend(x);
}

static enum MHD_Result receive(exchange *x, const char *data, size_t *size)
{
    if (!upload_add(&x->upload, data, *size))
        return suspend(x);
    *size = 0;
    /* No reply can be sent in the middle of a refused body, and a chunked one may never end. */
    size_t patience = x->http->service->config->max_body + 64 * (size_t)MOST_DISCARDED;
    return x->upload.received <= patience ? MHD_YES : MHD_NO;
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
    peer_enter(x->peer, PHASE_UPLOAD);
    bool fits =
        (rq->route && rq->route->probe) || connections_admit(&rq->cx, &x->http->connections);
    fits = fits && length <= rq->service->config->max_body;
    upload_begin(&x->upload, length);
    x->cut_short =
        td_failed(&rq->cx) && (!fits || length > MOST_DISCARDED || rq->headers[HEADER_EXPECT] ||
                               is_denied_a_body(rq, length));
    return x->cut_short ? start(x) : MHD_YES;
}

static peer *peer_of(struct MHD_Connection *c)
{
    return MHD_get_connection_info(c, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static exchange *exchange_new(http *h, struct MHD_Connection *connection)
{
    exchange *x = td_heap_alloc(h->service->runtime->heap, sizeof *x);
    request *rq = x ? request_new(h->service) : NULL;
    if (!rq) {
        td_free(x);
        return NULL;
    }
    *x = (exchange){.http = h,
                    .connection = connection,
                    .peer = peer_of(connection),
                    .request = rq,
                    .upload = {.request = rq, .advances = &h->advances}};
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
    if (x->http->cancelled)
        atomic_store(&x->request->cancel, true);
    return *size ? receive(x, data, size) : x->started ? send_reply(x) : start(x);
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
    peer_enter(x->peer, PHASE_IDLE);
    upload_fini(&x->upload);
    request_free(x->request);
    td_free(x);
    *slot = NULL;
    h->exchanges--;
}

/* ---- Connections ---- */

static void on_pace(uv_timer_t *pace)
{
    http *h = TD_CONTAINER_OF(pace, http, pace);
    connections_patrol(&h->connections, td_now());
    if (!h->connections.count)
        uv_timer_stop(pace);
}

static peer *welcome(http *h, struct MHD_Connection *c)
{
    int fd = MHD_get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!uv_is_active((uv_handle_t *)&h->pace))
        uv_timer_start(&h->pace, on_pace, PACE_MILLISECONDS, PACE_MILLISECONDS);
    return peer_new(&h->connections, h->service->runtime->heap, fd);
}

static void *on_request_line(void *arg, const char *target, struct MHD_Connection *c)
{
    (void)arg, (void)target;
    peer_enter(peer_of(c), PHASE_HEAD);
    return NULL;
}

static void on_connection(void *arg, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode what)
{
    http *h = arg;
    bool opened = what == MHD_CONNECTION_NOTIFY_STARTED;
    metrics_count_connection(h->service->metrics, opened);
    if (opened)
        *slot = welcome(h, connection);
    else
        peer_free(*slot);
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
                            MHD_OPTION_URI_LOG_CALLBACK, on_request_line, NULL,
                            MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)h->connections.limit + SPARE_CONNECTIONS,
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
    connections_init(&h->connections, connections_limit(), s->config->tls_cert != NULL);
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
    uv_timer_init(loop, &h->pace);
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
    h->cancelled = true;
    return h->scheduler.away > 0 || !LIST_EMPTY(&h->suspended);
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
    uv_close((uv_handle_t *)&h->pace, NULL);
}

void http_free(http *h)
{
    td_free(h);
}
