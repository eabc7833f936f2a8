/* Driving libmicrohttpd, which has no thread of its own here: libuv watches its epoll descriptor.
 * What becomes of each request is in exchange.c. */
#include "server/http/http.h"

#include <string.h>

#include "core/base/arith.h"
#include "server/http/exchange.h"
#include "server/http/tls.h"
#include "server/report/metrics.h"

enum {
    HANDSHAKE_MILLISECONDS = 20, /* between rounds while only a TLS handshake is waiting */
    PACE_MILLISECONDS = 500,     /* between checks for connections that are too slow */
    ROUNDS_AT_A_TIME = 4
};

struct http {
    service *service;
    struct MHD_Daemon *daemon;
    exchanges exchanges;
    connections connections;
    uv_poll_t poll;
    uv_idle_t backlog;
    uv_timer_t timeout, pace;
};

/* ---- Rounds ---- */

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
    if (!h->service->certificate.chain || tls_transfers() != transfers) {
        uv_idle_start(&h->backlog, on_backlog);
    } else {
        uv_idle_stop(&h->backlog);
        uv_timer_start(&h->timeout, on_timeout, HANDSHAKE_MILLISECONDS, 0);
    }
}

static void on_resumed(exchanges *all)
{
    uv_idle_start(&TD_CONTAINER_OF(all, http, exchanges)->backlog, on_backlog);
}

/* ---- Connections ---- */

static void on_pace(uv_timer_t *pace)
{
    http *h = TD_CONTAINER_OF(pace, http, pace);
    connections_patrol(&h->connections, td_now());
    if (!h->connections.count)
        uv_timer_stop(pace);
}

/* libmicrohttpd counts a connection as idle while it cannot write. A timeout that follows none
 * starts afresh. */
static void restart_idle_time(void *connection)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)MAX_IDLE_SECONDS);
}

static peer *welcome(http *h, struct MHD_Connection *c)
{
    int fd = MHD_get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!uv_is_active((uv_handle_t *)&h->pace))
        uv_timer_start(&h->pace, on_pace, PACE_MILLISECONDS, PACE_MILLISECONDS);
    return peer_new(&h->connections, h->service->runtime->heap, fd, c);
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
    if (opened && h->service->certificate.chain)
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
    const certificate *cert = &h->service->certificate;
    struct MHD_OptionItem plain[] = {{.option = MHD_OPTION_END}};
    struct MHD_OptionItem secure[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, cert->chain},
                                      {MHD_OPTION_HTTPS_MEM_KEY, 0, cert->key},
                                      {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
                                      {.option = MHD_OPTION_END}};
    /* Turbo leaves out the orderly shutdown, which tells a TLS client that nothing was cut off. */
    unsigned mode = cert->chain ? MHD_USE_TLS : MHD_USE_TURBO;
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | mode | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                            exchange_on_request, &h->exchanges,
                            MHD_OPTION_LISTEN_SOCKET, listen_fd,
                            MHD_OPTION_ARRAY, cert->chain ? secure : plain,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, h,
                            MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completed, &h->exchanges,
                            MHD_OPTION_URI_LOG_CALLBACK, exchange_on_request_line, &h->exchanges,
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
    *h = (http){.service = s,
                .exchanges = {.service = s, .connections = &h->connections, .resumed = on_resumed}};
    connections_init(&h->connections, limit_of_connections(), s->config->tls_cert != NULL,
                     restart_idle_time);
    if (!(h->daemon = start_daemon(h, listen_fd))) {
        td_free(h);
        td_report(cx, TD_UNSUPPORTED, "libmicrohttpd could not start");
        return NULL;
    }
    exchanges_init(&h->exchanges, loop);
    uv_idle_init(loop, &h->backlog);
    uv_timer_init(loop, &h->timeout);
    uv_timer_init(loop, &h->pace);
    uv_poll_init(loop, &h->poll,
                 MHD_get_daemon_info(h->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&h->poll, UV_READABLE, on_ready);
    return h;
}

bool http_is_busy(const http *h)
{
    return h->exchanges.count > 0;
}

bool http_cancel(http *h)
{
    return exchanges_cancel(&h->exchanges);
}

void http_stop(http *h)
{
    h->exchanges.closing = true;
    run(h); /* libmicrohttpd aborts unless it has seen every resumption, and no suspension since */
    uv_close((uv_handle_t *)&h->poll, NULL);
    MHD_stop_daemon(h->daemon);
    exchanges_close(&h->exchanges);
    uv_close((uv_handle_t *)&h->backlog, NULL);
    uv_close((uv_handle_t *)&h->timeout, NULL);
    uv_close((uv_handle_t *)&h->pace, NULL);
}

void http_free(http *h)
{
    td_free(h);
}
