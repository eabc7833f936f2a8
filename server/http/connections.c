/* Progress is read from the kernel's counters, which costs a request nothing and sees through TLS
 * and the send buffer alike.
 *
 * So a download is judged by what the client's kernel acknowledges. With a full receive buffer that
 * comes in steps, of 64 KiB or more on loopback, where a reader then needs a few KiB/s.
 *
 * On a kept-alive connection, the time for headers starts at the first patrol after a request's
 * first bytes. One case gets the idle limit instead: part of a request line that arrives before the
 * last reply has left, or within a few milliseconds of that, and nothing after it. */
#include "server/http/connections.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#define SECOND UINT64_C(1000000000)

struct peer {
    connections *all;
    void *owner;
    int fd;
    phase phase;
    uint64_t since; /* the start of the phase or of its current stretch; 0 until a patrol */
    uint64_t mark;  /* the bytes that had moved by then */
    TAILQ_ENTRY(peer) link;
};

void connections_init(connections *all, size_t limit, bool encrypted, void (*keeps_up)(void *owner))
{
    *all = (connections){.limit = limit, .encrypted = encrypted, .keeps_up = keeps_up};
    TAILQ_INIT(&all->idle);
    TAILQ_INIT(&all->busy);
}

static peer_list *list_of(const peer *c)
{
    return c->phase <= PHASE_HEAD ? &c->all->idle : &c->all->busy;
}

void peer_enter(peer *c, phase next)
{
    if (!c || c->phase == next || c->phase == PHASE_CUT_OFF)
        return;
    TAILQ_REMOVE(list_of(c), c, link);
    c->phase = next;
    c->since = 0;
    if (next == PHASE_CUT_OFF)
        c->all->count--;
    else
        TAILQ_INSERT_TAIL(list_of(c), c, link);
}

static void cut_off(peer *c)
{
    shutdown(c->fd, SHUT_RDWR);
    peer_enter(c, PHASE_CUT_OFF);
}

static void make_room(connections *all, size_t wanted)
{
    while (all->count + wanted > all->limit && !TAILQ_EMPTY(&all->idle))
        cut_off(TAILQ_FIRST(&all->idle));
}

peer *peer_new(connections *all, td_heap *heap, int fd, void *owner)
{
    make_room(all, 1);
    peer *c = td_heap_alloc(heap, sizeof *c);
    if (!c) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    *c = (peer){.all = all, .owner = owner, .fd = fd, .phase = PHASE_HEAD};
    TAILQ_INSERT_TAIL(&all->idle, c, link);
    all->count++;
    return c;
}

void peer_free(peer *c)
{
    peer_enter(c, PHASE_CUT_OFF);
    td_free(c);
}

bool connections_admit(td_ctx *cx, connections *all)
{
    make_room(all, 0);
    return all->count <= all->limit ||
           td_fail(cx, TD_OVERLOADED, "the daemon is at its limit of %zu connections, all busy",
                   all->limit);
}

/* libmicrohttpd cannot reply in the middle of a request, so this goes straight to the socket. */
static void say_too_slow(const peer *c)
{
    char problem[96], body[192], reply[384];
    if (c->phase == PHASE_HEAD)
        snprintf(problem, sizeof problem, "the headers took longer than the limit of %d seconds",
                 MAX_HEADER_SECONDS);
    else
        snprintf(problem, sizeof problem,
                 "the body came slower than the limit of %d bytes a second over %d seconds",
                 SLOWEST_BYTES_PER_SECOND, SLOWEST_OVER_SECONDS);
    int size = snprintf(body, sizeof body,
                        "{\"error\":{\"code\":\"too_slow\",\"message\":\"%s\"}}\n", problem);
    size = snprintf(reply, sizeof reply,
                    "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n"
                    "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
                    size, body);
    if (!c->all->encrypted)
        send(c->fd, reply, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A reset, so that the kernel does not keep what was never read either. */
static void drop_unsent(const peer *c)
{
    setsockopt(c->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

/* libmicrohttpd misses the end of a stream that came together with its last bytes. */
static bool has_left(const peer *c)
{
    return c->since && c->phase != PHASE_DOWNLOAD &&
           recv(c->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

/* libmicrohttpd tells of a request only once its first line is whole. Until a patrol has counted
 * the bytes, the sign is that some came after the reply left, by the kernel's coarse clock. */
static bool has_begun_request(const peer *c, const struct tcp_info *info)
{
    return c->since ? info->tcpi_bytes_received > c->mark
                    : info->tcpi_last_data_recv < info->tcpi_last_data_sent;
}

static void inspect(peer *c, uint64_t now)
{
    struct tcp_info info = {0};
    getsockopt(c->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    uint64_t moved = c->phase == PHASE_DOWNLOAD ? info.tcpi_bytes_acked : info.tcpi_bytes_received;
    if (c->phase == PHASE_IDLE && has_begun_request(c, &info))
        peer_enter(c, PHASE_HEAD);

    /* A sandbox's kernel may count nothing, and then only the idle limit holds. */
    bool transfers = c->phase > PHASE_HEAD, counted = info.tcpi_bytes_received > 0;
    uint64_t enough = (uint64_t)SLOWEST_BYTES_PER_SECOND * SLOWEST_OVER_SECONDS;
    bool kept_up = transfers && c->since && moved - c->mark >= enough;
    if (kept_up && c->phase == PHASE_DOWNLOAD)
        c->all->keeps_up(c->owner);
    if (!c->since || kept_up || (transfers && !counted)) {
        c->since = now;
        c->mark = moved;
    }
    uint64_t allowed = (transfers ? SLOWEST_OVER_SECONDS : MAX_HEADER_SECONDS) * SECOND;
    if (c->phase == PHASE_IDLE || now - c->since < allowed)
        return;
    if (c->phase == PHASE_DOWNLOAD)
        drop_unsent(c);
    else if (counted)
        say_too_slow(c);
    cut_off(c);
}

static void inspect_each(peer_list *list, uint64_t now)
{
    for (peer *c = TAILQ_FIRST(list), *next; c; c = next) {
        next = TAILQ_NEXT(c, link);
        if (c->phase == PHASE_WORK)
            continue;
        if (c->phase != PHASE_IDLE && has_left(c))
            cut_off(c);
        else
            inspect(c, now);
    }
}

void connections_patrol(connections *all, uint64_t now)
{
    inspect_each(&all->idle, now);
    inspect_each(&all->busy, now);
}
