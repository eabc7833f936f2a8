/* Commits that are waited for, and a plain array to hold a store against. */
#ifndef TESTS_STORE_MODEL_H
#define TESTS_STORE_MODEL_H

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "server/store/store.h"
#include "tests/unit/support/fixture.h"

enum {
    NAMES = 1000 /* "000" to "999", so the order of names is that of their numbers */
};

static const store_limits roomy = {100, {NAMES, NAMES}};

typedef struct pending {
    transaction transaction;
    sem_t done;
} pending;

static inline void on_done(transaction *t)
{
    sem_post(&TD_CONTAINER_OF(t, pending, transaction)->done);
}

static inline void submit(pending *p, store *s, transaction t)
{
    p->transaction = t;
    p->transaction.done = on_done;
    sem_init(&p->done, 0, 0);
    store_commit(s, &p->transaction);
}

static inline bool await(pending *p)
{
    sem_wait(&p->done);
    sem_destroy(&p->done);
    return !td_failed(p->transaction.cx);
}

static inline bool commit(td_ctx *cx, store *s, const char *workspace, change *changes,
                          size_t count)
{
    pending p;
    submit(&p, s, (transaction){cx, workspace, changes, .count = count});
    return await(&p);
}

static inline change put_of_size(td_ctx *cx, const char *name, int64_t bytes)
{
    td_tensor *tensor = td_tensor_new(cx, TD_UINT8, &(td_shape){1, {bytes}}, NULL);
    memset(tensor->data, 7, tensor->bytes);
    change put = {CHANGE_PUT, SHELF_TENSORS, .item = item_new_tensor(cx, name, tensor)};
    td_tensor_unref(tensor);
    return put;
}

static inline change put_of(td_ctx *cx, const char *name)
{
    return put_of_size(cx, name, 1);
}

/* The new version, or 0. */
static inline uint64_t put(td_ctx *cx, store *s, const char *workspace, const char *name)
{
    change c = put_of(cx, name);
    uint64_t version = commit(cx, s, workspace, &c, 1) ? c.item->version : 0;
    item_unref(c.item);
    return version;
}

static inline size_t remove_prefix(td_ctx *cx, store *s, const char *workspace, const char *prefix)
{
    change c = {CHANGE_REMOVE_PREFIX, SHELF_TENSORS, .name = prefix};
    assert_true(commit(cx, s, workspace, &c, 1));
    return c.displaced;
}

/* The version under each name, or 0. */
typedef struct model {
    uint64_t versions[NAMES];
} model;

static inline const char *name_of(int64_t number)
{
    static char name[24];
    snprintf(name, sizeof name, "%03d", (int)number);
    return name;
}

typedef struct walk {
    const model *model;
    int at, end;
} walk;

static inline bool has_next(walk *w)
{
    while (w->at < w->end && !w->model->versions[w->at])
        w->at++;
    return w->at < w->end;
}

static inline bool expect_next(void *arg, item *it)
{
    walk *w = arg;
    assert_true(has_next(w));
    assert_string_equal(it->name, name_of(w->at));
    assert_int_equal(it->version, w->model->versions[w->at++]);
    return true;
}

static inline void expect_walk(const tree *t, const char *prefix, const char *after, walk w)
{
    assert_true(tree_walk(t, prefix, after, expect_next, &w));
    assert_false(has_next(&w));
}

static inline void expect_model(const snapshot *snap, const model *m)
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

static inline void expect_now(store *s, const model *m)
{
    snapshot now = store_snapshot(s, "w");
    expect_model(&now, m);
    snapshot_fini(&now);
}

static inline void change_at_random(td_ctx *cx, store *s, model *m, uint64_t *seed)
{
    int64_t i = random_integer(seed, 0, NAMES - 1), kind = random_integer(seed, 0, 49);
    if (kind > 10) {
        uint64_t version = put(cx, s, "w", name_of(i));
        assert_true(version > m->versions[i]);
        m->versions[i] = version;
    } else if (kind > 0) {
        change c = {CHANGE_REMOVE, SHELF_TENSORS, .name = name_of(i)};
        assert_int_equal(commit(cx, s, "w", &c, 1), m->versions[i] != 0);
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

#endif
