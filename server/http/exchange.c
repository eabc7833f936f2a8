/* A request's way from its first line to the end of its reply. Its connection is suspended while it
 * is away on the pool, or waits for memory. */
#include "server/http/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/arith.h"
#include "proto/format/format.h"
#include "server/http/upload.h"
#include "server/report/visit.h"
#include "server/router/router.h"

enum {
    /* How often suspended connections are checked. Watching each would cost every request two
     * system calls, and most are over before the first check. */
    PATROL_MILLISECONDS = 20,
    /* Up to this much of a refused body is read and dropped, which keeps the connection. */
    MOST_DISCARDED = 1 << 20
};

typedef struct exchange {
    owner owner;
    exchanges *all;
    struct MHD_Connection *connection;
    peer *peer;
    request *request;
    visit visit;
    upload upload;
    bool started;              /* if not, it is suspended only to wait for memory */
    bool cut_short;            /* answered without reading the body */
    LIST_ENTRY(exchange) link; /* while suspended */
} exchange;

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
    visit_begin(&x->visit, x->all->service, method, path, header_of(x, "X-Request-Id"));
}

static void end_visit(const exchange *x)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    visit_end(&x->visit, x->all->service, info ? info->client_addr : NULL);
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
    cors_put_headers(&x->all->service->cors, header_of(x, "Origin"), add_header, response);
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

/* The response borrows the payload, which lives until the exchange is completed. JSON gets a last
 * newline, for terminals: here, since a reply that is kept may go inside a job's. */
static struct MHD_Response *response_of(request *rq)
{
    const td_payload *payload = &rq->reply.payload;
    const td_buffer *text = &payload->text;
    size_t newlines = td_text_is(td_text_whole(rq->reply.media_type), td_format_json.media_type);
    if (!payload->splices.count && text->size + newlines <= text->capacity) {
        if (newlines)
            text->data[text->size] = '\n';
        return borrow(text->data, text->size + newlines);
    }
    size_t count = td_payload_segment_count(payload);
    struct MHD_IoVec *parts = TD_NEW(&rq->cx, &rq->arena, struct MHD_IoVec, count + 1);
    if (!parts)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        td_segment segment = td_payload_segment(payload, i);
        parts[i] = (struct MHD_IoVec){segment.data, segment.size};
    }
    parts[count] = (struct MHD_IoVec){"\n", newlines};
    return MHD_create_response_from_iovec(parts, (unsigned)count + 1, NULL, NULL);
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

/* ---- Requests that are away ---- */

static void resume(request *rq)
{
    exchange *x = TD_CONTAINER_OF(rq->owner, exchange, owner);
    LIST_REMOVE(x, link);
    MHD_resume_connection(x->connection);
    x->all->resumed(x->all);
}

static void on_patrol(uv_timer_t *patrol)
{
    exchanges *all = TD_CONTAINER_OF(patrol, exchanges, patrol);
    for (exchange *x = LIST_FIRST(&all->suspended); x; x = LIST_NEXT(x, link)) {
        if (socket_hung_up(socket_of(x)))
            atomic_store(&x->request->cancel, true);
        scheduler_give_up(x->request);
    }
    socket_stop_lingering(&all->lingerers, false);
    if (LIST_EMPTY(&all->suspended) && !all->lingerers.count)
        uv_timer_stop(patrol);
}

static void start_patrol(exchanges *all)
{
    if (!uv_is_active((uv_handle_t *)&all->patrol))
        uv_timer_start(&all->patrol, on_patrol, PATROL_MILLISECONDS, PATROL_MILLISECONDS);
}

static enum MHD_Result suspend(exchange *x)
{
    MHD_suspend_connection(x->connection);
    LIST_INSERT_HEAD(&x->all->suspended, x, link);
    start_patrol(x->all);
    return MHD_YES;
}

/* ---- Receiving ---- */

static enum MHD_Result start(exchange *x)
{
    x->started = true;
    peer_enter(x->peer, PHASE_WORK);
    upload_deliver(&x->upload);
    return scheduler_start(x->request) ? send_reply(x) : suspend(x);
}

static enum MHD_Result receive(exchange *x, const char *data, size_t *size)
{
    if (!upload_add(&x->upload, data, *size)) {
        scheduler_await_memory(x->request, resume);
        return suspend(x);
    }
    *size = 0;
    /* No reply can be sent in the middle of a refused body, and a chunked one may never end. */
    size_t patience = x->all->service->config->max_body + 64 * (size_t)MOST_DISCARDED;
    return x->upload.received <= patience ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_value(void *rq, enum MHD_ValueKind kind, const char *name,
                                const char *value)
{
    (kind == MHD_HEADER_KIND ? router_add_header : router_add_parameter)(rq, name,
                                                                         value ? value : "");
    return MHD_YES;
}

/* 0 for a body in chunks, which overrule any Content-Length. */
static size_t declared_length(const request *rq)
{
    const char *text = rq->headers[HEADER_CONTENT_LENGTH];
    return text && !rq->headers[HEADER_TRANSFER_ENCODING] ? strtoull(text, NULL, 10) : 0;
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

    size_t length = declared_length(rq);
    peer_enter(x->peer, PHASE_UPLOAD);
    bool fits = (rq->route && rq->route->probe) || connections_admit(&rq->cx, x->all->connections);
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

void *exchange_on_request_line(void *arg, const char *target, struct MHD_Connection *connection)
{
    (void)arg, (void)target;
    peer_enter(peer_of(connection), PHASE_HEAD);
    return NULL;
}

static exchange *exchange_new(exchanges *all, struct MHD_Connection *connection)
{
    exchange *x = td_heap_alloc(all->service->runtime->heap, sizeof *x);
    request *rq = x ? request_new(all->service) : NULL;
    if (!rq) {
        td_free(x);
        return NULL;
    }
    *x = (exchange){.owner.returned = resume,
                    .all = all,
                    .connection = connection,
                    .peer = peer_of(connection),
                    .request = rq,
                    .upload = {.request = rq, .advances = &all->advances}};
    rq->owner = &x->owner;
    all->count++;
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
enum MHD_Result exchange_on_request(void *arg, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *size, void **slot)
{
    (void)version;
    exchanges *all = arg;
    exchange *x = *slot;
    if (all->closing && !(x && x->started))
        return MHD_NO;
    if (!x) {
        x = *slot = exchange_new(all, connection);
        return x ? receive_head(x, method, path)
                 : turn_away((exchange){.all = all, .connection = connection}, method, path);
    }
    if (all->cancelled)
        atomic_store(&x->request->cancel, true);
    return *size ? receive(x, data, size) : x->started ? send_reply(x) : start(x);
}

void exchange_on_completed(void *arg, struct MHD_Connection *connection, void **slot,
                           enum MHD_RequestTerminationCode why)
{
    (void)connection;
    exchanges *all = arg;
    exchange *x = *slot;
    if (!x)
        return;
    end_visit(x);
    if (x->cut_short && why == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        socket_linger(&all->lingerers, all->service->runtime, socket_of(x));
        start_patrol(all);
    }
    peer_enter(x->peer, PHASE_IDLE);
    upload_fini(&x->upload);
    request_free(x->request);
    td_free(x);
    *slot = NULL;
    all->count--;
}

/* ---- All together ---- */

void exchanges_init(exchanges *all, uv_loop_t *loop)
{
    all->lingerers.loop = loop;
    uv_timer_init(loop, &all->patrol);
}

void exchanges_close(exchanges *all)
{
    socket_stop_lingering(&all->lingerers, true);
    uv_close((uv_handle_t *)&all->patrol, NULL);
}

bool exchanges_cancel(exchanges *all)
{
    for (exchange *x = LIST_FIRST(&all->suspended); x; x = LIST_NEXT(x, link))
        atomic_store(&x->request->cancel, true);
    all->cancelled = true;
    return !LIST_EMPTY(&all->suspended);
}
