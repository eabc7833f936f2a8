/* The store against a plain array, and its commits under limits and failing allocations. */
#include "tests/unit/server/store_model.h"

static void snapshots_keep_their_instant(void **state)
{
    td_ctx *cx = *state;
    store *s = store_open(cx, roomy, NULL);
    model now = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 30; round++) {
        model then = now;
        snapshot old = store_snapshot(s, "w");
        for (int i = 0; i < 200; i++)
            change_at_random(cx, s, &now, &seed);
        expect_model(&old, &then);
        expect_now(s, &now);
        snapshot_fini(&old);
    }
    store_free(s);
}

static void a_failed_allocation_changes_nothing(void **state)
{
    td_ctx *cx = *state;
    store *s = store_open(cx, roomy, NULL);
    model m = {0};
    for (int i = 0; i < NAMES; i += 3)
        m.versions[i] = put(cx, s, "w", name_of(i));
    change changes[] = {put_of(cx, "001"),
                        put_of(cx, "600"),
                        {CHANGE_REMOVE, SHELF_TENSORS, .name = "999"},
                        {CHANGE_REMOVE_PREFIX, SHELF_TENSORS, .name = "3"}};
    long nth = 0;
    for (;;) {
        td_heap_fail_at(cx->heap, ++nth);
        if (commit(cx, s, "w", changes, TD_COUNT_OF(changes)))
            break;
        assert_error(cx, TD_OUT_OF_MEMORY, "bytes");
        expect_now(s, &m);
    }
    assert_true(td_heap_fail_at(cx->heap, 0) > 0 && nth > 4);
    m.versions[1] = changes[0].item->version;
    m.versions[600] = changes[1].item->version;
    m.versions[999] = 0;
    memset(m.versions + 300, 0, 100 * sizeof *m.versions);
    expect_now(s, &m);
    item_unref(changes[0].item);
    item_unref(changes[1].item);
    store_free(s);
}

static void limits_count_only_what_exists(void **state)
{
    td_ctx *cx = *state;
    store *s = store_open(cx, (store_limits){2, {2, 1}}, NULL);
    assert_true(put(cx, s, "a", "x") && put(cx, s, "a", "y") && put(cx, s, "a", "y"));
    assert_false(put(cx, s, "a", "z"));
    assert_error(cx, TD_TOO_LARGE, "at most 2 tensors");
    assert_true(put(cx, s, "b", "x"));
    assert_int_equal(remove_prefix(cx, s, "c", "x"), 0);
    assert_false(put(cx, s, "c", "x"));
    assert_error(cx, TD_TOO_LARGE, "at most 2 workspaces");
    assert_int_equal(remove_prefix(cx, s, "b", "x"), 1);
    assert_true(put(cx, s, "c", "x"));
    store_free(s);
}

static void room_is_known_before_the_work(void **state)
{
    td_ctx *cx = *state;
    const char *names[] = {"x", "y", "z"};
    store *s = store_open(cx, (store_limits){1, {2, 1}}, NULL);
    assert_true(put(cx, s, "a", "x") && store_check_room(cx, s, "a", (td_names){names, 2}));
    assert_false(store_check_room(cx, s, "a", (td_names){names + 1, 2}));
    assert_error(cx, TD_TOO_LARGE, "at most 2 tensors");
    assert_false(store_check_room(cx, s, "b", (td_names){names, 1}));
    assert_error(cx, TD_TOO_LARGE, "at most 1 workspaces");
    store_free(s);
}

static void stale_or_stopped_work_commits_nothing(void **state)
{
    td_ctx *cx = *state;
    store *s = store_open(cx, roomy, NULL);
    change changes[] = {put_of(cx, "000"), put_of(cx, "001")};
    changes[1].condition.read_version = put(cx, s, "w", "001");
    model m = {.versions[1] = put(cx, s, "w", "001")};
    assert_false(commit(cx, s, "w", changes, 2));
    assert_error(cx, TD_CONFLICT, "replaced");
    cx->deadline = 1;
    assert_false(commit(cx, s, "w", changes, 1));
    assert_error(cx, TD_DEADLINE_EXCEEDED, "deadline");
    expect_now(s, &m);
    item_unref(changes[0].item);
    item_unref(changes[1].item);
    store_free(s);
}

static void what_has_expired_is_gone_before_it_is_swept(void **state)
{
    td_ctx *cx = *state;
    snapshot snap = {0};
    for (int i = 0; i < NAMES; i++) {
        item *it = put_of(cx, name_of(i)).item;
        it->expires = i % 2 ? 1 + i * 7 % NAMES : 0;
        tree_put(cx, &snap.shelves[SHELF_TENSORS], it);
        item_unref(it);
    }
    for (; snap.now <= NAMES + 50; snap.now += 50) {
        size_t alive = 0;
        for (int i = 0; i < NAMES; i++) {
            bool lives = i % 2 == 0 || 1 + i * 7 % NAMES > snap.now;
            assert_int_equal(snapshot_find(&snap, SHELF_TENSORS, name_of(i)) != NULL, lives);
            alive += lives;
        }
        assert_int_equal(snapshot_usage(&snap).items[SHELF_TENSORS], alive);
        assert_int_equal(snapshot_usage(&snap).bytes, alive);
    }
    snapshot_fini(&snap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(snapshots_keep_their_instant),
        CONTEXT_TEST(a_failed_allocation_changes_nothing),
        CONTEXT_TEST(limits_count_only_what_exists),
        CONTEXT_TEST(room_is_known_before_the_work),
        CONTEXT_TEST(stale_or_stopped_work_commits_nothing),
        CONTEXT_TEST(what_has_expired_is_gone_before_it_is_swept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
