/* The store against a plain array, and its commits under limits and failing allocations. */
#include <stdio.h>
#include <string.h>

#include "server/store/store.h"
#include "tests/unit/support/fixture.h"

enum {
    NAMES = 1000 /* "000" to "999", so the order of names is that of their numbers */
};

static const store_limits roomy = {100, {NAMES, NAMES}};

static change put_of(td_ctx *cx, const char *name)
{
    td_tensor *tensor = td_tensor_new(cx, TD_BOOL, &(td_shape){0}, "");
    change put = {CHANGE_PUT, SHELF_TENSORS, .item = item_new_tensor(cx, name, tensor)};
    td_tensor_unref(tensor);
    return put;
}

/* The new version, or 0. */
static uint64_t put(td_ctx *cx, store *s, const char *workspace, const char *name)
{
    change c = put_of(cx, name);
    uint64_t version = store_commit(cx, s, workspace, &c, 1) ? c.item->version : 0;
    item_unref(c.item);
    return version;
}

static size_t remove_prefix(td_ctx *cx, store *s, const char *workspace, const char *prefix)
{
    change c = {CHANGE_REMOVE_PREFIX, SHELF_TENSORS, .name = prefix};
    assert_true(store_commit(cx, s, workspace, &c, 1));
    return c.displaced;
}

/* The version under each name, or 0. */
typedef struct model {
    uint64_t versions[NAMES];
} model;

static const char *name_of(int64_t number)
{
    static char name[24];
    snprintf(name, sizeof name, "%03d", (int)number);
    return name;
}

typedef struct walk {
    const model *model;
    int at, end;
} walk;

static bool has_next(walk *w)
{
    while (w->at < w->end && !w->model->versions[w->at])
        w->at++;
    return w->at < w->end;
}

static bool expect_next(void *arg, item *it)
{
    walk *w = arg;
    assert_true(has_next(w));
    assert_string_equal(it->name, name_of(w->at));
    assert_int_equal(it->version, w->model->versions[w->at++]);
    return true;
}

static void expect_walk(const tree *t, const char *prefix, const char *after, walk w)
{
    assert_true(tree_walk(t, prefix, after, expect_next, &w));
    assert_false(has_next(&w));
}

static void expect_model(const snapshot *snap, const model *m)
{
    const tree *t = snap->shelves[SHELF_TENSORS];
    size_t count = 0;
    for (int i = 0; i < NAMES; i++) {
        const item *it = tree_find(t, name_of(i));
        assert_int_equal(it ? it->version : 0, m->versions[i]);
        count += it != NULL;
    }
    assert_int_equal(tree_size(t), count);
    expect_walk(t, "", "", (walk){m, 0, NAMES});
    expect_walk(t, "3", "", (walk){m, 300, 400});
    expect_walk(t, "3", "349", (walk){m, 350, 400});
    expect_walk(t, "3", "1", (walk){m, 300, 400});
    expect_walk(t, "3", "4", (walk){m, 0, 0});
}

static void expect_now(store *s, const model *m)
{
    snapshot now = store_snapshot(s, "w");
    expect_model(&now, m);
    snapshot_fini(&now);
}

static void change_at_random(td_ctx *cx, store *s, model *m, uint64_t *seed)
{
    int64_t i = random_integer(seed, 0, NAMES - 1), kind = random_integer(seed, 0, 49);
    if (kind > 10) {
        uint64_t version = put(cx, s, "w", name_of(i));
        assert_true(version > m->versions[i]);
        m->versions[i] = version;
    } else if (kind > 0) {
        change c = {CHANGE_REMOVE, SHELF_TENSORS, .name = name_of(i)};
        assert_int_equal(store_commit(cx, s, "w", &c, 1), m->versions[i] != 0);
        if (!m->versions[i])
            assert_error(cx, TD_NOT_FOUND, name_of(i));
        m->versions[i] = 0;
    } else {
        size_t held = 0;
        for (int64_t j = i / 10 * 10; j < i / 10 * 10 + 10; j++) {
            held += m->versions[j] != 0;
            m->versions[j] = 0;
        }
        assert_int_equal(remove_prefix(cx, s, "w", name_of(i / 10) + 1), held);
    }
}

static void snapshots_keep_their_instant(void **state)
{
    td_ctx *cx = *state;
    store *s = store_new(cx, roomy);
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
    store *s = store_new(cx, roomy);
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
        if (store_commit(cx, s, "w", changes, TD_COUNT_OF(changes)))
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
    store *s = store_new(cx, (store_limits){2, {2, 1}});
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

static void stale_or_stopped_work_commits_nothing(void **state)
{
    td_ctx *cx = *state;
    store *s = store_new(cx, roomy);
    change changes[] = {put_of(cx, "000"), put_of(cx, "001")};
    changes[1].condition.read_version = put(cx, s, "w", "001");
    model m = {.versions[1] = put(cx, s, "w", "001")};
    assert_false(store_commit(cx, s, "w", changes, 2));
    assert_error(cx, TD_CONFLICT, "replaced");
    cx->deadline = 1;
    assert_false(store_commit(cx, s, "w", changes, 1));
    assert_error(cx, TD_DEADLINE_EXCEEDED, "deadline");
    expect_now(s, &m);
    item_unref(changes[0].item);
    item_unref(changes[1].item);
    store_free(s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(snapshots_keep_their_instant),
        CONTEXT_TEST(a_failed_allocation_changes_nothing),
        CONTEXT_TEST(limits_count_only_what_exists),
        CONTEXT_TEST(stale_or_stopped_work_commits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
