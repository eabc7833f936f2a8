/* Jobs and keys under a clock that the tests move, and with each allocation failing in turn. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/server/rig.h"
#include "tests/unit/support/fixture.h"

#define SECOND UINT64_C(1000000000)
#define ADD "{\"inputs\": [[1, 2], 3]}"
/* Its reply is long enough to be shared by reference. */
#define LONG_RUN "{\"program\": \"zeros([5000])\"}"
#define ENDLESS                                                                      \
    "{\"program\": \"a = eye(2048); a = a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a; " \
    "a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a @ a\"}"

typedef struct sample {
    const char *method, *path, *body;
    const char *key, *workspace, *wait;
    bool async;
} sample;

static uint64_t fake_time;

static uint64_t fake_clock(void)
{
    return fake_time;
}

static td_ctx *context;

static int rig_setup(void **state)
{
    static rig r;
    context = context_new((td_options){.workers = 1});
    assert_true(
        rig_init(context, &r, (config){.workers = 1, .max_queue = 8}, (store_limits){1, {9, 9}}));
    r.jobs.clock = r.keys.clock = fake_clock;
    fake_time = SECOND;
    *state = &r;
    return 0;
}

static void settle(rig *r)
{
    rig_settle(r);
    assert_int_equal(r->scheduler.working + r->jobs.open_count + r->keys.open_count, 0);
}

static int rig_teardown(void **state)
{
    rig *r = *state;
    settle(r);
    assert_true(rig_fini(r));
    assert_int_equal(r->jobs.bytes + r->keys.bytes, 0);
    context_free(context);
    return 0;
}

static request *begin(rig *r, sample s, long failing_allocation)
{
    request *rq = request_new(&r->service);
    td_heap_fail_at(rq->cx.heap, failing_allocation);
    rq->headers[HEADER_PREFER] = s.async ? "respond-async" : NULL;
    rq->headers[HEADER_IDEMPOTENCY_KEY] = s.key;
    rq->headers[HEADER_WORKSPACE] = s.workspace;
    router_match(rq, s.method, s.path);
    rq->query[QUERY_WAIT] = s.wait;
    rq->body = (td_body){s.body, s.body ? strlen(s.body) : 0, NULL, 0};
    rig_start(rq);
    return rq;
}

typedef struct outcome {
    int status;
    bool replayed;
    char location[64], text[512];
} outcome;

static outcome finish(rig *r, request *rq)
{
    while (rq->owner)
        uv_run(&r->loop, UV_RUN_ONCE);
    outcome o = {.status = rq->reply.status};
    td_segment first = td_payload_segment(&rq->reply.payload, 0);
    snprintf(o.text, sizeof o.text, "%.*s", (int)first.size, (const char *)first.data);
    for (const reply_header *h = rq->reply.headers; h; h = h->next) {
        o.replayed |= strcmp(h->name, "Idempotent-Replayed") == 0;
        if (strcmp(h->name, "Location") == 0)
            snprintf(o.location, sizeof o.location, "%s", h->value);
    }
    request_free(rq);
    return o;
}

static outcome play(rig *r, sample s)
{
    return finish(r, begin(r, s, 0));
}

static outcome run_job(rig *r, const char *workspace)
{
    outcome o = play(r, (sample){"POST", "/v1/ops/add", ADD, NULL, workspace, .async = true});
    assert_int_equal(o.status, 202);
    settle(r);
    return o;
}

static int status_of(rig *r, const outcome *accepted, const char *workspace)
{
    return play(r, (sample){"GET", accepted->location, .workspace = workspace}).status;
}

static bool is_replayed(rig *r, const char *workspace, int number)
{
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    outcome o = play(r, (sample){"POST", "/v1/ops/add", ADD, name, .workspace = workspace});
    assert_int_equal(o.status, 200);
    return o.replayed;
}

static void records_last_an_hour(void **state)
{
    rig *r = *state;
    outcome old = run_job(r, NULL);
    assert_false(is_replayed(r, NULL, 1));
    fake_time += 3599 * SECOND;
    outcome young = run_job(r, NULL);
    assert_int_equal(status_of(r, &old, NULL), 200);
    assert_true(is_replayed(r, NULL, 1));
    fake_time += SECOND;
    assert_int_equal(status_of(r, &old, NULL), 404);
    assert_int_equal(status_of(r, &young, NULL), 200);
    assert_false(is_replayed(r, NULL, 1));
}

static void a_workspace_keeps_its_last_thousand_jobs(void **state)
{
    rig *r = *state;
    outcome other = run_job(r, "other"), first = run_job(r, NULL), second = run_job(r, NULL);
    for (int i = 2; i <= 1000; i++)
        run_job(r, NULL);
    assert_int_equal(status_of(r, &first, NULL), 404);
    assert_int_equal(status_of(r, &second, NULL), 200);
    assert_int_equal(status_of(r, &other, "other"), 200);
}

static void a_workspace_pushes_out_only_its_own_keys(void **state)
{
    rig *r = *state;
    assert_false(is_replayed(r, "modest", 0));
    for (int i = 0; i < 10000; i++)
        assert_false(is_replayed(r, "busy", i));
    assert_true(is_replayed(r, "modest", 0));
    assert_true(is_replayed(r, "busy", 1));
    assert_false(is_replayed(r, "busy", 0));
}

static void workspaces_with_jobs_are_limited(void **state)
{
    rig *r = *state;
    for (int i = 0; i < 1024; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        run_job(r, name);
    }
    outcome refused = play(r, (sample){"POST", "/v1/ops/add", ADD, .async = true});
    assert_int_equal(refused.status, 413);
    assert_non_null(strstr(refused.text, "1024 workspaces"));
    fake_time += 3600 * SECOND;
    run_job(r, NULL);
}

static void waiters_leave_on_time_or_at_shutdown(void **state)
{
    rig *r = *state;
    sample endless = {"POST", "/v1/run", ENDLESS, .async = true};
    outcome running = play(r, endless), queued = play(r, endless);
    sample keyed = {"POST", "/v1/run", ENDLESS, .key = "k"};
    request *waiters[] = {begin(r, (sample){"GET", running.location, .wait = "60"}, 0),
                          begin(r, (sample){"GET", queued.location, .wait = "60"}, 0),
                          begin(r, keyed, 0), begin(r, keyed, 0)};
    request *hasty = begin(r, (sample){"GET", queued.location, .wait = "59"}, 0);
    uv_run(&r->loop, UV_RUN_NOWAIT);
    fake_time += 59 * SECOND;
    assert_non_null(strstr(finish(r, hasty).text, "\"queued_seconds\":59"));

    atomic_store(&r->service.draining, true);
    ledger_cancel(&r->jobs);
    ledger_cancel(&r->keys);
    for (size_t i = 0; i < TD_COUNT_OF(waiters); i++)
        assert_non_null(strstr(finish(r, waiters[i]).text, "the daemon shut down"));
}

/* A job whose id reached nobody must leave no record. */
static void fail_each_allocation(rig *r, sample s)
{
    bool spared = false;
    for (long nth = 1; !spared; nth++) {
        size_t jobs_before = r->jobs.ended_count;
        outcome o = finish(r, begin(r, s, nth));
        settle(r);
        spared = td_heap_fail_at(context->heap, 0) > 0;
        bool for_memory = o.status == 507 || o.status == 503 || strstr(o.text, "was dropped");
        if (o.status / 100 != 2 && (spared || !for_memory))
            fail_msg("%s %s, allocation %ld: %s", s.method, s.path, nth, o.text);
        if (!s.key)
            assert_int_equal(r->jobs.ended_count, jobs_before + (o.status == 202));
        if (s.key)
            fake_time += 3600 * SECOND;
    }
}

static void no_allocation_is_vital(void **state)
{
    rig *r = *state;
    sample submission = {"POST", "/v1/run", LONG_RUN, .async = true};
    fail_each_allocation(r, submission);
    fail_each_allocation(r, (sample){"POST", "/v1/run", LONG_RUN, .key = "k"});
    fail_each_allocation(r, (sample){"POST", "/v1/run", LONG_RUN, "k", .async = true});

    outcome accepted = play(r, submission);
    char result[96];
    snprintf(result, sizeof result, "%s/result", accepted.location);
    settle(r);
    fail_each_allocation(r, (sample){"GET", accepted.location, .wait = "60"});
    fail_each_allocation(r, (sample){"GET", result, .body = NULL});
    fail_each_allocation(r, (sample){"GET", "/v1/jobs", .body = NULL});
    fail_each_allocation(r, (sample){"DELETE", accepted.location, .body = NULL});
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(records_last_an_hour),
        RIG_TEST(a_workspace_keeps_its_last_thousand_jobs),
        RIG_TEST(a_workspace_pushes_out_only_its_own_keys),
        RIG_TEST(workspaces_with_jobs_are_limited),
        RIG_TEST(waiters_leave_on_time_or_at_shutdown),
        RIG_TEST(no_allocation_is_vital),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
