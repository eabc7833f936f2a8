/* The tokens file, the list of origins, and the role at the commit. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/server/rig.h"
#include "tests/unit/support/fixture.h"

/* With --token=flag beside the file. */
static bool load(td_ctx *cx, tokens *t, const char *text, size_t size)
{
    char path[32];
    int fd = memfd_create("tokens", 0);
    assert_int_equal(write(fd, text, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool loaded = tokens_load(cx, t, &(config){.tokens = {{"flag"}, 1}, .tokens_file = path});
    close(fd);
    return loaded;
}

static void expect_grant(const tokens *t, const char *token, const char *workspace, size_t quota,
                         bool read_only)
{
    const grant *g = tokens_find(t, token);
    assert_non_null(g);
    assert_string_equal(g->workspace, workspace);
    assert_true(g->quota == quota && g->read_only == read_only);
}

static void a_file_reads_however_it_was_saved(void **state)
{
    static const char *const files[] = {
        "a write default 2K\nb compute w\n",
        "\ufeffa write default 2K\r\n\r\nb compute w",
        "# teams\r  a\tWrite\tdefault\t2KiB # ours\r\t\rb Compute w\t\r",
        "a write default\u00a02048\n\ufeffb compute w\nb compute w\na write default 2k\n",
    };
    tokens t;
    for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
        load(*state, &t, files[i], strlen(files[i]));
        assert_ok((td_ctx *)*state);
        expect_grant(&t, "a", "default", 2048, false);
        expect_grant(&t, "flag", "default", 2048, false);
        expect_grant(&t, "b", "w", 0, true);
        assert_true(!tokens_find(&t, "") && !tokens_find(&t, "A") && !tokens_find(&t, "#"));
        tokens_fini(&t);
    }
    static const uint16_t wide[] = u"\ufeffb compute w\r\n";
    assert_true(load(*state, &t, (const char *)wide, sizeof wide - 2));
    expect_grant(&t, "b", "w", 0, true);
    tokens_fini(&t);
}

static void errors_name_the_line_and_no_token(void **state)
{
    static const char *const cases[][2] = {
        {"\r\n\r\nsecret write", ":3: expected TOKEN ROLE"},
        {"secret,write,w", "found 1 field"},
        {"secret write w 1 G", "found 5 fields"},
        {"write secret w", ":1: the role"},
        {"x write secret\x01", "the workspace"},
        {"secret write \"w\"", "the workspace"},
        {"x write w secret", "the quota"},
        {"secret write w 0", "the quota"},
        {"\"secret\" write w", "character 1 "},
        {"secret\u200b write w", "character 7 "},
        {"secret write w 1K\nx write w\ny write w 2K", ":3: line 1 gives the same workspace"},
        {"secret write w\nsecret compute w", ":2: line 1 gives the same token"},
        {"flag write w", ":1: --token gives the same token"},
        {"# secret write w\n", "holds no token"},
    };
    td_ctx *cx = *state;
    tokens t;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_false(load(cx, &t, cases[i][0], strlen(cases[i][0])));
        assert_true(strstr(cx->error.message, "/proc/self") &&
                    !strstr(cx->error.message, "secret"));
        assert_error(cx, TD_BAD_FILE, cases[i][1]);
        tokens_fini(&t);
    }
    assert_false(load(cx, &t, "a\0 write w", 10));
    assert_error(cx, TD_BAD_FILE, "not text");
    tokens_fini(&t);
}

static void no_allocation_is_vital(void **state)
{
    static const char file[] = "a write w 1K\nb compute w\n";
    td_ctx *cx = *state;
    bool spared = false;
    for (long nth = 1; !spared; nth++) {
        tokens t;
        cors c = {0};
        td_heap_fail_at(cx->heap, nth);
        bool loaded = load(cx, &t, file, strlen(file)) && cors_load(cx, &c, &(texts){{"a://b"}, 1});
        spared = td_heap_fail_at(cx->heap, 0) > 0;
        assert_int_equal(loaded, spared);
        if (!loaded)
            assert_error(cx, TD_OUT_OF_MEMORY, "");
        cors_fini(&c);
        tokens_fini(&t);
    }
}

static void what_no_browser_would_send_is_refused(void **state)
{
    static const char *const origins[] = {"example.com", "https://example.com/app", "https://",
                                          "https://*.example.com", "null"};
    for (size_t i = 0; i < TD_COUNT_OF(origins); i++) {
        cors c;
        assert_false(cors_load(*state, &c, &(texts){{origins[i]}, 1}));
        assert_error(*state, TD_BAD_REQUEST, origins[i]);
        cors_fini(&c);
    }
}

/* Whatever a route or a handler forgot to check. */
static void the_commit_checks_the_role(void **state)
{
    rig r;
    assert_true(rig_init(*state, &r, (config){0}, (store_limits){1, {9, 9}}));
    request *rq = request_new(&r.service);
    rq->workspace = DEFAULT_WORKSPACE;
    rq->read_only = true;
    assert_true(commit_remove(rq, CHANGE_REMOVE, SHELF_TENSORS, "x"));
    assert_false(commit_make(rq, LANE_IO, NULL));
    assert_error(&rq->cx, TD_FORBIDDEN, "compute");
    request_free(rq);
    assert_true(rig_fini(&r));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_file_reads_however_it_was_saved),
        CONTEXT_TEST(errors_name_the_line_and_no_token),
        CONTEXT_TEST(no_allocation_is_vital),
        CONTEXT_TEST(what_no_browser_would_send_is_refused),
        CONTEXT_TEST(the_commit_checks_the_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
