/* Sockets, below HTTP. */
#include "server/http/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "core/base/arith.h"
#include "core/base/runtime.h"

enum {
    LINGER_MILLISECONDS = 5000,
    MOST_LINGERERS = 256
};

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static bool is_loopback(const address *a)
{
    return a->any.sa_family == AF_INET6 ? IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr)
                                        : ntohl(a->v4.sin_addr.s_addr) >> 24 == 127;
}

/* Where a name such as localhost has addresses of both kinds, more clients reach the IPv4 one. */
static bool resolve(td_ctx *cx, const config *c, address *out)
{
    char port[8];
    snprintf(port, sizeof port, "%zu", c->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found;
    int failure = getaddrinfo(c->host, port, &hints, &found);
    if (failure)
        return td_fail(cx, TD_BAD_REQUEST, "--host: cannot resolve \"%s\": %s", c->host,
                       gai_strerror(failure));
    const struct addrinfo *best = found;
    while (best->ai_family != AF_INET && best->ai_next)
        best = best->ai_next;
    memcpy(out, best->ai_addr, best->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static void describe(const address *a, const char *scheme, listener *out)
{
    char host[INET6_ADDRSTRLEN];
    bool v6 = a->any.sa_family == AF_INET6;
    int port = ntohs(v6 ? a->v6.sin6_port : a->v4.sin_port);
    uv_ip_name(&a->any, host, sizeof host);
    snprintf(out->url, sizeof out->url, v6 ? "%s://[%s]:%d" : "%s://%s:%d", scheme, host, port);
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        snprintf(out->local_url, sizeof out->local_url, "%s://localhost:%d", scheme, port);
    else
        memcpy(out->local_url, out->url, sizeof out->url);
}

bool socket_listen(td_ctx *cx, const config *c, listener *out)
{
    address a = {0};
    if (!resolve(cx, c, &a))
        return false;
    if (!(out->loopback = is_loopback(&a)) && !c->no_auth && !c->tokens.count && !c->tokens_file)
        return td_fail(cx, TD_FORBIDDEN,
                       "anyone who can reach %s could read and change everything; set "
                       "TENSORD_TOKEN to a long secret, or pass --tokens-file, or --no-auth if "
                       "that is what you want",
                       c->host);
    socklen_t size = a.any.sa_family == AF_INET6 ? sizeof a.v6 : sizeof a.v4;
    int on = 1, fd = socket(a.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, &a.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &a.any, &size) != 0) {
        td_report(cx, TD_BAD_REQUEST, "cannot listen on %s port %zu: %s", c->host, c->port,
                  strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    out->fd = fd;
    describe(&a, c->tls_cert ? "https" : "http", out);
    return true;
}

bool socket_hung_up(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}

typedef struct lingerer {
    uv_poll_t poll;
    int fd;
    uint64_t until;
    struct lingerer *next;
} lingerer;

static void discard(uv_poll_t *poll, int status, int events)
{
    (void)events;
    lingerer *l = TD_CONTAINER_OF(poll, lingerer, poll);
    char sink[64 << 10];
    ssize_t got = status < 0 ? 0 : recv(l->fd, sink, sizeof sink, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        uv_poll_stop(poll);
        l->until = 0;
    }
}

void socket_linger(lingerers *all, td_runtime *runtime, int fd)
{
    socket_stop_lingering(all, false);
    lingerer *l = all->count < MOST_LINGERERS ? td_heap_alloc(runtime->heap, sizeof *l) : NULL;
    if (!l)
        return;
    *l = (lingerer){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                    .until = uv_now(all->loop) + LINGER_MILLISECONDS,
                    .next = all->first};
    if (l->fd < 0 || uv_poll_init(all->loop, &l->poll, l->fd) != 0) {
        if (l->fd >= 0)
            close(l->fd);
        td_free(l);
        return;
    }
    shutdown(l->fd, SHUT_WR);
    uv_poll_start(&l->poll, UV_READABLE, discard);
    all->first = l;
    all->count++;
}

static void free_lingerer(uv_handle_t *poll)
{
    lingerer *l = TD_CONTAINER_OF(poll, lingerer, poll);
    close(l->fd);
    td_free(l);
}

void socket_stop_lingering(lingerers *all, bool every)
{
    for (lingerer **link = &all->first, *l; (l = *link);) {
        if (every || l->until <= uv_now(all->loop)) {
            *link = l->next;
            all->count--;
            uv_close((uv_handle_t *)&l->poll, free_lingerer);
        } else {
            link = &l->next;
        }
    }
}
