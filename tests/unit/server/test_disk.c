/* The durable store from within: its groups, its syncs, and failures of both disk and heap. */
#include <errno.h>
#include <glob.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/store/graph_format.h"
#include "tests/unit/server/directory.h"
#include "tests/unit/server/store_model.h"

/* While `store` is set, every sync in the process is noted, SQLite's too. */
static struct {
    store *_Atomic store;
    char names[256];
    const char *failing; /* the name whose syncs fail */
    bool published_early;
} syncs;

int fsync(int fd)
{
    store *s = syncs.store;
    if (!s)
        return (int)syscall(SYS_fsync, fd);
    char link[32], path[256] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') + 1 : "";
    size_t length = strlen(syncs.names);
    snprintf(syncs.names + length, sizeof syncs.names - length, "%.40s ", name);
    snapshot snap = store_snapshot(s, "w");
    syncs.published_early |= snapshot_find(&snap, SHELF_TENSORS, "001") != NULL;
    snapshot_fini(&snap);
    errno = EIO;
    return syncs.failing && strcmp(name, syncs.failing) == 0 ? -1 : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static size_t count_files(const directory *d)
{
    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/files/*", d->path);
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static store *reopen(td_ctx *cx, store *s, const directory *d)
{
    store_free(s);
    s = store_open(cx, roomy, d->path);
    assert_ok(cx);
    return s;
}

static void the_disk_follows_the_model(void **state)
{
    td_ctx *cx = *state;
    directory d = directory_new();
    store *s = reopen(cx, NULL, &d);
    model m = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 100; i++)
            change_at_random(cx, s, &m, &seed);
        s = reopen(cx, s, &d);
        expect_now(s, &m);
    }
    store_free(s);
    directory_remove(&d);
}

/* They are submitted faster than a disk syncs, so most share a commit with others. */
static void a_group_keeps_its_order_and_its_failures_apart(void **state)
{
    enum {
        WRITES = 60
    };
    td_ctx *cx = *state;
    directory d = directory_new();
    store *s = reopen(cx, NULL, &d);
    static struct {
        td_ctx cx;
        change put;
        pending pending;
    } writes[WRITES];
    for (int i = 0; i < WRITES; i++) {
        td_ctx_init(&writes[i].cx, cx->runtime);
        writes[i].put = put_of_size(cx, name_of(i % 4), i % 4 ? 10 : 100000);
        writes[i].put.condition.if_none_match = i % 4 == 3 ? "*" : NULL;
    }
    for (int i = 0; i < WRITES; i++)
        submit(&writes[i].pending, s,
               (transaction){&writes[i].cx, "w", &writes[i].put, .count = 1});
    model m = {0};
    for (int i = 0; i < WRITES; i++) {
        bool made = await(&writes[i].pending);
        assert_int_equal(made, i % 4 != 3 || i == 3);
        if (made)
            m.versions[i % 4] = writes[i].put.item->version;
        item_unref(writes[i].put.item);
        td_ctx_fini(&writes[i].cx);
    }
    expect_now(s, &m);
    assert_int_equal(count_files(&d), 1);
    s = reopen(cx, s, &d);
    expect_now(s, &m);
    store_free(s);
    directory_remove(&d);
}

typedef struct overtaking {
    pending first, large, small;
    store *store;
} overtaking;

/* On the writer's thread, so both are there before it goes on. */
static void submit_both(transaction *t)
{
    overtaking *o = TD_CONTAINER_OF(t, overtaking, first.transaction);
    store_commit(o->store, &o->large.transaction);
    store_commit(o->store, &o->small.transaction);
}

static void a_small_write_overtakes_a_large_one(void **state)
{
    td_ctx *cx = *state;
    directory d = directory_new();
    change large = put_of_size(cx, "large", 12 << 20), small = put_of(cx, "small");
    overtaking o = {.first.transaction = {cx, "w", .done = submit_both},
                    .large.transaction = {cx, "w", &large, 1, .done = on_done},
                    .small.transaction = {cx, "w", &small, 1, .done = on_done},
                    .store = reopen(cx, NULL, &d)};
    sem_init(&o.large.done, 0, 0);
    sem_init(&o.small.done, 0, 0);
    store_commit(o.store, &o.first.transaction);
    assert_true(await(&o.large) && await(&o.small));
    assert_true(small.item->version < large.item->version);
    item_unref(large.item);
    item_unref(small.item);
    store_free(o.store);
    directory_remove(&d);
}

static void no_allocation_is_vital_on_a_disk(void **state)
{
    td_ctx *cx = *state;
    directory d = directory_new();
    store *s = reopen(cx, NULL, &d);
    model m = {0};
    bool made = false;
    for (long nth = 1; !made; nth++) {
        item *graph = graph_restore(cx, "g", GRAPH_JSON, (td_segment){"{\"program\":\"x+1\"}", 17});
        change changes[] = {put_of(cx, "001"),
                            put_of_size(cx, "002", 100000),
                            {CHANGE_PUT, SHELF_GRAPHS, .item = graph}};
        td_heap_fail_at(cx->heap, nth);
        if ((made = commit(cx, s, "w", changes, TD_COUNT_OF(changes))))
            m = (model){{0, changes[0].item->version, changes[1].item->version}};
        else
            assert_error(cx, TD_OUT_OF_MEMORY, "bytes");
        assert_int_equal(td_heap_fail_at(cx->heap, 0) > 0, made);
        expect_now(s, &m);
        assert_int_equal(count_files(&d), made);
        for (size_t i = 0; i < TD_COUNT_OF(changes); i++)
            item_unref(changes[i].item);
    }
    store_free(s);
    s = NULL;
    for (long nth = 1; !s; nth++) {
        td_heap_fail_at(cx->heap, nth);
        if (!(s = store_open(cx, roomy, d.path)))
            assert_error(cx, TD_OUT_OF_MEMORY, "bytes");
    }
    assert_true(td_heap_fail_at(cx->heap, 0) > 0);
    expect_now(s, &m);
    snapshot snap = store_snapshot(s, "w");
    assert_non_null(snapshot_need(cx, &snap, SHELF_GRAPHS, "g"));
    assert_non_null(snapshot_need(cx, &snap, SHELF_TENSORS, "002"));
    snapshot_fini(&snap);
    store_free(s);
    directory_remove(&d);
}

/* Puts a large "001" while the syncs are watched. */
static bool put_watched(td_ctx *cx, store *s, const char *failing)
{
    change c = put_of_size(cx, "001", 100000);
    *syncs.names = '\0';
    syncs.failing = failing;
    syncs.store = s;
    bool made = commit(cx, s, "w", &c, 1);
    syncs.store = NULL;
    item_unref(c.item);
    assert_false(syncs.published_early);
    return made;
}

static void a_file_and_its_name_are_synced_before_the_catalogue(void **state)
{
    td_ctx *cx = *state;
    directory d = directory_new();
    store *s = reopen(cx, NULL, &d);
    put(cx, s, "w", "000"); /* the first in a log also syncs its header */
    assert_true(put_watched(cx, s, NULL));
    assert_string_equal(syncs.names, "1 files catalogue.sqlite-wal ");
    store_free(s);
    directory_remove(&d);
}

static void a_failed_sync_is_a_failed_write(void **state)
{
    static const char *const names[] = {"1", "files", "catalogue.sqlite-wal"};
    td_ctx *cx = *state;
    directory d = directory_new();
    store *s = reopen(cx, NULL, &d);
    model m = {0};
    for (size_t i = 0; i < TD_COUNT_OF(names); i++) {
        m.versions[0] = put(cx, s, "w", "000");
        assert_false(put_watched(cx, s, names[i]));
        assert_error(cx, TD_STORAGE_FAILED, strerror(EIO));
        expect_now(s, &m);
    }
    assert_true((m.versions[0] = put(cx, s, "w", "000")));
    s = reopen(cx, s, &d);
    expect_now(s, &m);
    assert_int_equal(count_files(&d), 0);
    store_free(s);
    directory_remove(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_disk_follows_the_model),
        CONTEXT_TEST(a_group_keeps_its_order_and_its_failures_apart),
        CONTEXT_TEST(a_small_write_overtakes_a_large_one),
        CONTEXT_TEST(no_allocation_is_vital_on_a_disk),
        CONTEXT_TEST(a_file_and_its_name_are_synced_before_the_catalogue),
        CONTEXT_TEST(a_failed_sync_is_a_failed_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
