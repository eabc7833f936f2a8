/* Starting up, housekeeping, and draining. */
#include "server/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "core/base/arith.h"
#include "server/http/http.h"
#include "server/http/socket.h"
#include "server/jobs/jobs.h"
#include "server/jobs/keys.h"
#include "server/ranks/follower.h"
#include "server/report/metrics.h"

enum {
    TRIM_EVERY_MILLISECONDS = 2000,
    TRIM_IDLE_MILLISECONDS = 5000,
    /* The drop in use that makes it worth a walk through malloc's arenas. */
    TRIM_MALLOC_BYTES = 8 << 20,
    DRAIN_MILLISECONDS = 25000,
    DRAIN_CHECK_MILLISECONDS = 5
};

static const int stop_signals[] = {SIGTERM, SIGINT};

typedef struct process {
    service service;
    http *http;
    scheduler scheduler;
    ledger jobs, keys;
    uv_loop_t loop;
    uv_signal_t signals[TD_COUNT_OF(stop_signals)];
    uv_timer_t trim, drain;
    size_t most_used; /* since malloc was last trimmed */
    uint64_t drain_until;
} process;

static void on_trim(uv_timer_t *trim)
{
    process *p = TD_CONTAINER_OF(trim, process, trim);
    td_heap *heap = p->service.runtime->heap;
    td_heap_trim(heap, (uint64_t)TRIM_IDLE_MILLISECONDS * 1000000);
    size_t used = td_heap_used(heap);
    bool shrunk = used + TRIM_MALLOC_BYTES < p->most_used;
#ifdef __GLIBC__
    if (shrunk)
        malloc_trim(0);
#endif
    if (shrunk || used > p->most_used)
        p->most_used = used;
}

/* With its last handle closed, the loop ends. */
static void stop(process *p)
{
    http_stop(p->http);
    scheduler_close(&p->scheduler);
    ledger_close(&p->jobs);
    ledger_close(&p->keys);
    for (size_t i = 0; i < TD_COUNT_OF(p->signals); i++)
        uv_close((uv_handle_t *)&p->signals[i], NULL);
    uv_close((uv_handle_t *)&p->trim, NULL);
    uv_close((uv_handle_t *)&p->drain, NULL);
}

/* Returns whether a client is still waiting for some. */
static bool cancel_work(process *p)
{
    ledger_cancel(&p->jobs);
    ledger_cancel(&p->keys);
    return http_cancel(p->http);
}

static void on_drain(uv_timer_t *drain)
{
    process *p = TD_CONTAINER_OF(drain, process, drain);
    bool patient = uv_now(&p->loop) < p->drain_until;
    bool has_clients = patient ? http_is_busy(p->http) : cancel_work(p);
    if (!has_clients && !p->scheduler.away)
        stop(p);
}

/* The first signal lets running work finish, and a second one stops it. */
static void on_signal(uv_signal_t *signal, int number)
{
    (void)number;
    process *p = signal->data;
    bool again = atomic_exchange(&p->service.draining, true);
    log_printf(LEVEL_INFO, "shutting down %s", again ? "now" : "once running work is done");
    p->drain_until = again ? 0 : uv_now(&p->loop) + DRAIN_MILLISECONDS;
    uv_timer_start(&p->drain, on_drain, 0, DRAIN_CHECK_MILLISECONDS);
}

static void watch(process *p)
{
    for (size_t i = 0; i < TD_COUNT_OF(p->signals); i++) {
        uv_signal_init(&p->loop, &p->signals[i]);
        p->signals[i].data = p;
        uv_signal_start(&p->signals[i], on_signal, stop_signals[i]);
    }
    uv_timer_init(&p->loop, &p->drain);
    uv_timer_init(&p->loop, &p->trim);
    uv_timer_start(&p->trim, on_trim, TRIM_EVERY_MILLISECONDS, TRIM_EVERY_MILLISECONDS);
}

/* The usual soft limit of 1,024 descriptors is less than MAX_CONNECTIONS. */
static void allow_many_descriptors(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void announce(const listener *l, const service *s)
{
    printf(
        "listening on %s\n"
        "try: curl %s%s/v1/grad -d '{\"program\": \"sum(x ** 2)\", \"inputs\": {\"x\": [1, 2, 3]}, "
        "\"wrt\": [\"x\"]}'\n",
        l->url, s->tokens.grants.count ? "-H \"Authorization: Bearer $TOKEN\" " : "", l->local_url);
    fflush(stdout);
    log_printf(LEVEL_INFO, "tensord " TD_VERSION " is listening on %s", l->url);
    if (s->cors.any && !s->tokens.grants.count)
        log_printf(LEVEL_WARN, "with --cors-origin * and no token, any web page may do anything");
}

/* Leaves no handle open if it fails. */
static bool start(td_ctx *cx, process *p, const listener *l)
{
    service *s = &p->service;
    if (!scheduler_init(&p->scheduler, &p->loop, s))
        return td_fail(cx, TD_UNSUPPORTED, "cannot start the scheduler: %s", strerror(errno));
    if (!(p->http = http_start(cx, &p->loop, s, l->fd))) {
        scheduler_close(&p->scheduler);
        return false;
    }
    s->loopback = l->loopback;
    jobs_init(&p->jobs, &p->loop, s);
    keys_init(&p->keys, &p->loop, s);
    td_heap_allow_overdraft(cx->heap);
    watch(p);
    return true;
}

static bool serve(td_ctx *cx, process *p)
{
    listener l;
    int failure = uv_loop_init(&p->loop);
    if (failure)
        return td_fail(cx, TD_UNSUPPORTED, "cannot start an event loop: %s", uv_strerror(failure));
    if (socket_listen(cx, p->service.config, &l) && start(cx, p, &l))
        announce(&l, &p->service);
    uv_run(&p->loop, UV_RUN_DEFAULT);
    http_free(p->http);
    uv_loop_close(&p->loop);
    return !td_failed(cx);
}

/* A mistake in these settings shows before any data is loaded. */
static bool load_settings(td_ctx *cx, service *s)
{
    return tokens_load(cx, &s->tokens, s->config) &&
           cors_load(cx, &s->cors, &s->config->cors_origins) &&
           certificate_load(cx, &s->certificate, s->config);
}

static void release_settings(service *s)
{
    certificate_fini(&s->certificate);
    cors_fini(&s->cors);
    tokens_fini(&s->tokens);
}

/* With no request left, all memory is settled. A tab that was left open, or drawn on after its end,
 * would have skewed the choice between 503 and 507 for good, and nothing else would show it. */
static void audit_tabs(const td_heap *heap)
{
    size_t used = td_heap_used(heap), settled = td_heap_settled(heap);
    if (settled != used)
        log_printf(LEVEL_ERROR, "a bug: %zu bytes are in use, but the requests' tabs leave %zu",
                   used, settled);
}

static bool open_and_serve(td_ctx *cx, process *p)
{
    service *s = &p->service;
    turns_init(&s->turns);
    if (load_settings(cx, s) && (s->metrics = metrics_new(cx)))
        s->store = store_open(cx, (store_limits){MAX_WORKSPACES, {MAX_TENSORS, MAX_GRAPHS}},
                              s->config->data_dir);
    bool served = s->store && serve(cx, p);
    store_free(s->store);
    td_free(s->metrics);
    release_settings(s);
    turns_fini(&s->turns);
    audit_tabs(cx->heap);
    return served;
}

/* To the library a threshold of 0 means its default, so half a nanosecond is added. */
static bool open_device(td_ctx *cx, const config *c)
{
    td_cuda_options options = {c->device_memory, 1e3 * (double)c->device_threshold + 0.5, c->tf32};
    if (!c->cuda || td_runtime_use_cuda(cx, &options))
        return true;
    td_error_prefix(cx, "--device cuda: ");
    return false;
}

bool daemon_run(td_ctx *cx, const config *c)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    allow_many_descriptors();
    td_options options = {.workers = (int)c->workers, .isa = c->isa, .max_memory = c->max_memory};
    process p = {.service = {.config = c,
                             .started_at = td_now(),
                             .runtime = td_runtime_new(&options, &cx->error)}};
    service *s = &p.service;
    if (!s->runtime)
        return false;
    td_ctx_init(cx, s->runtime);
    s->ranks = open_device(cx, c) && c->mpi ? ranks_join(cx) : NULL;
    bool served = !td_failed(cx);
    if (ranks_is_follower(s->ranks))
        follower_serve(s->runtime, s->ranks);
    else if (served)
        served = open_and_serve(cx, &p);
    ranks_leave(s->ranks);
    td_ctx_fini(cx);
    td_runtime_free(s->runtime);
    return served;
}
