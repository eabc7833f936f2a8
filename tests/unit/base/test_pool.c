/* The worker pool: its loops, its tasks, and how they share the workers. */
#include "tests/unit/support/fixture.h"

#include <sched.h>
#include <time.h>

enum {
    MOST_PIECES = 5000
};

/* Gives up after a time that only a deadlock takes. */
static bool await(const atomic_int *counter, int wanted)
{
    for (uint64_t end = td_now() + 20000000000; *counter < wanted && td_now() < end;)
        sched_yield();
    return *counter >= wanted;
}

/* Not atomic, so that ThreadSanitizer checks that the caller sees what the helpers wrote. */
static void visit(void *visits, int64_t piece, void *scratch)
{
    volatile int64_t *last = (int64_t *)((char *)scratch + TD_SCRATCH_BYTES) - 1;
    *last = piece;
    if (piece % 64 == 0)
        sched_yield();
    ((int *)visits)[piece] += *last == piece && (uintptr_t)scratch % TD_ALIGN == 0 ? 1 : 2;
}

static bool visits_each_once(td_ctx *cx, int64_t count)
{
    int visits[MOST_PIECES + 1] = {0};
    bool right = td_parallel(cx, count, visit, visits);
    for (int64_t i = 0; i <= MOST_PIECES; i++)
        right &= visits[i] == (i < count);
    return right;
}

static void every_piece_runs_once(void **state)
{
    (void)state;
    static const int workers[] = {1, 2, 5, 35};
    for (size_t i = 0; i < TD_COUNT_OF(workers); i++) {
        td_ctx *cx = context_new((td_options){.workers = workers[i]});
        assert_int_equal(td_pool_workers(cx->pool), workers[i]);
        for (int64_t count = 0; count <= MOST_PIECES; count += 1 + count / 2)
            assert_true(visits_each_once(cx, count));
        cx->pool = NULL;
        assert_true(visits_each_once(cx, 100));
        context_free(cx);
    }
}

typedef struct meeting {
    atomic_int arrived, met;
} meeting;

static void meet(void *arg, int64_t piece, void *scratch)
{
    (void)piece, (void)scratch;
    meeting *m = arg;
    m->arrived++;
    m->met += await(&m->arrived, 3);
}

static void sleeping_workers_wake_to_help(void **state)
{
    for (int round = 0; round < 5; round++) {
        meeting m = {0};
        nanosleep(&(struct timespec){.tv_nsec = round * 1000000L}, NULL);
        assert_true(td_parallel(*state, 3, meet, &m));
        assert_int_equal(m.met, 3);
    }
}

typedef struct stopper {
    atomic_int pieces;
    atomic_bool cancel;
} stopper;

static void cancel_at_the_tenth(void *arg, int64_t piece, void *scratch)
{
    (void)piece, (void)scratch;
    stopper *s = arg;
    if (++s->pieces >= 10)
        s->cancel = true;
}

static void cancelling_stops_a_loop(void **state)
{
    td_ctx *cx = *state;
    stopper s = {0};
    cx->cancel = &s.cancel;
    assert_false(td_parallel(cx, INT64_MAX / 2, cancel_at_the_tenth, &s));
    assert_in_range(s.pieces, 10, 100);
    assert_error(cx, TD_CANCELLED, "cancelled");
    cx->cancel = NULL;
    assert_true(visits_each_once(cx, 100));
}

static void a_deadline_stops_a_loop(void **state)
{
    td_ctx *cx = *state;
    stopper s = {0};
    cx->deadline = td_now() + 2000000;
    assert_false(td_parallel(cx, INT64_MAX / 2, cancel_at_the_tenth, &s));
    assert_true(td_now() >= cx->deadline);

    int before = s.pieces;
    cx->deadline = 0;
    assert_false(td_parallel(cx, 5, cancel_at_the_tenth, &s));
    assert_int_equal(s.pieces, before);
    assert_error(cx, TD_DEADLINE_EXCEEDED, "deadline");
}

typedef struct job {
    td_task task;
    td_runtime *runtime;
    td_urgency urgency;
    atomic_int *finished;
    atomic_int started, released;
    int place; /* in the order of finishing, from 1 */
    bool right;
} job;

static void finish(td_task *task)
{
    job *j = TD_CONTAINER_OF(task, job, task);
    j->place = *j->finished + 1;
    ++*j->finished;
}

static void hold_worker(td_task *task)
{
    job *j = TD_CONTAINER_OF(task, job, task);
    j->started = 1;
    await(&j->released, 1);
}

static void short_tasks_go_first_and_closing_runs_all(void **state)
{
    td_pool *pool = td_pool_new(*state, 1);
    atomic_int finished = 0;
    job gate = {.task.run = hold_worker}, jobs[4];
    td_pool_submit(pool, &gate.task, TD_LONG);
    assert_true(await(&gate.started, 1));
    for (int i = 0; i < 4; i++) {
        jobs[i] = (job){.task.run = finish, .finished = &finished};
        td_pool_submit(pool, &jobs[i].task, i % 2 ? TD_SHORT : TD_LONG);
    }
    assert_int_equal(td_pool_queued(pool), 4);
    gate.released = 1;
    td_pool_free(pool);
    assert_true(jobs[1].place == 1 && jobs[3].place == 2 && jobs[0].place == 3 &&
                jobs[2].place == 4);
}

static void a_withdrawn_task_never_runs(void **state)
{
    td_pool *pool = td_pool_new(*state, 1);
    atomic_int finished = 0;
    job gate = {.task.run = hold_worker}, jobs[5];
    td_pool_submit(pool, &gate.task, TD_LONG);
    assert_true(await(&gate.started, 1));
    for (int i = 0; i < 5; i++) {
        jobs[i] = (job){.task.run = finish, .finished = &finished};
        td_pool_submit(pool, &jobs[i].task, TD_LONG);
        if (i == 0 || i == 3)
            assert_true(td_pool_withdraw(pool, &jobs[i].task));
    }
    assert_true(td_pool_withdraw(pool, &jobs[2].task));
    assert_false(td_pool_withdraw(pool, &jobs[2].task) || td_pool_withdraw(pool, &gate.task));
    gate.released = 1;
    td_pool_free(pool);
    assert_true(finished == 2 && jobs[1].place == 1 && jobs[4].place == 2);
}

static void only_a_yielding_loop_serves_short_tasks(void **state)
{
    (void)state;
    td_ctx *cx = context_new((td_options){.workers = 1});
    atomic_int finished = 0;
    job gate = {.task.run = hold_worker};
    job quick = {.task.run = finish, .finished = &finished}, slow = quick;
    td_pool_submit(cx->pool, &gate.task, TD_LONG);
    assert_true(await(&gate.started, 1));
    td_pool_submit(cx->pool, &slow.task, TD_LONG);
    td_pool_submit(cx->pool, &quick.task, TD_SHORT);
    assert_true(visits_each_once(cx, 10));
    assert_int_equal(finished, 0);
    cx->yields = true;
    assert_true(visits_each_once(cx, 10));
    assert_true(finished == 1 && quick.place == 1);
    td_pool_submit(cx->pool, &quick.task, TD_SHORT);
    assert_true(td_proceed(cx));
    assert_int_equal(finished, 2);
    gate.released = 1;
    context_free(cx);
}

static void run_loops(td_task *task)
{
    job *j = TD_CONTAINER_OF(task, job, task);
    td_ctx cx;
    td_ctx_init(&cx, j->runtime);
    cx.yields = j->urgency == TD_LONG;
    j->right = true;
    for (int64_t count = 2; count < 1000; count *= 3)
        j->right &= visits_each_once(&cx, count);
    td_ctx_fini(&cx);
    ++*j->finished;
}

static void loops_of_many_tasks_run_at_once(void **state)
{
    td_ctx *cx = *state;
    atomic_int finished = 0;
    job jobs[24];
    for (int i = 0; i < 24; i++) {
        jobs[i] = (job){
            .task.run = run_loops, .runtime = cx->runtime, .finished = &finished, .urgency = i % 2};
        td_pool_submit(cx->pool, &jobs[i].task, jobs[i].urgency);
        assert_true(visits_each_once(cx, 70));
    }
    assert_true(await(&finished, 24));
    for (int i = 0; i < 24; i++)
        assert_true(jobs[i].right);
}

static void starting_may_run_out_of_memory(void **state)
{
    td_ctx *cx = *state;
    td_pool *pool = NULL;
    for (long nth = 1; !pool; nth++) {
        td_heap_fail_at(cx->heap, nth);
        if (!(pool = td_pool_new(cx, 3)))
            assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    }
    assert_int_equal(td_heap_fail_at(cx->heap, 0), 1);
    td_pool_free(pool);

    td_error error;
    assert_null(td_runtime_new(&(td_options){.workers = 4, .max_memory = 2 << 20}, &error));
    assert_int_equal(error.code, TD_OUT_OF_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_piece_runs_once),
        CONTEXT_TEST(sleeping_workers_wake_to_help),
        CONTEXT_TEST(cancelling_stops_a_loop),
        CONTEXT_TEST(a_deadline_stops_a_loop),
        CONTEXT_TEST(short_tasks_go_first_and_closing_runs_all),
        CONTEXT_TEST(a_withdrawn_task_never_runs),
        cmocka_unit_test(only_a_yielding_loop_serves_short_tasks),
        CONTEXT_TEST(loops_of_many_tasks_run_at_once),
        CONTEXT_TEST(starting_may_run_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
