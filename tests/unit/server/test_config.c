/* Flags and variables, and the defaults that follow a cgroup. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/base/machine.h"
#include "server/config/config.h"
#include "tests/unit/server/directory.h"

static config read_flag(td_ctx *cx, const char *name, const char *value)
{
    config c;
    config_read(cx, &c, value ? 3 : 2, (char *[]){"tensord", (char *)name, (char *)value});
    return c;
}

static void sizes_take_units(void **state)
{
    static const struct {
        const char *text;
        size_t bytes;
    } good[] = {{"17", 17},         {"2k", 2048},      {"1.5M", 3 << 19},
                {"512Mi", 1 << 29}, {"1GiB", 1 << 30}, {"3MB", 3 << 20}};
    static const char *const bad[] = {"",     "K",   "-1",    "1X",       "1Kg",
                                      "0x10", "1e3", "1.2.3", "99999999T"};
    td_ctx *cx = *state;
    for (size_t i = 0; i < TD_COUNT_OF(good); i++) {
        assert_int_equal(read_flag(cx, "--max-body", good[i].text).max_body, good[i].bytes);
        assert_ok(cx);
    }
    for (size_t i = 0; i < TD_COUNT_OF(bad); i++) {
        read_flag(cx, "--max-body", bad[i]);
        assert_error(cx, TD_BAD_REQUEST, "is not a size");
    }
}

static void bad_flags_are_named(void **state)
{
    static const char *const cases[][3] = {
        {"--port", "65536", "--port: "},
        {"--port", NULL, "needs a value"},
        {"--workers", "0", "from 1 to"},
        {"--workers", "1.5", "whole number"},
        {"--timeout", "5m", "seconds"},
        {"--isa", "sse", "portable"},
        {"--device", "cuda:1", "CUDA_VISIBLE_DEVICES"},
        {"--max-memory", "512", "too small"},
        {"--no-auth=maybe", NULL, "maybe"},
        {"port", "1", "unknown flag port"},
        {"--host=", NULL, "empty"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        read_flag(*state, cases[i][0], cases[i][1]);
        assert_error(*state, TD_BAD_REQUEST, cases[i][2]);
    }
}

static void flags_beat_variables_which_beat_defaults(void **state)
{
    td_ctx *cx = *state;
    setenv("TENSORD_MAX_QUEUE", "7", 1);
    setenv("TENSORD_PORT", "tcp://127.0.0.1:80", 1);
    setenv("TENSORD_VERSION", "1.2.3", 1);
    config c = read_flag(cx, "--no-auth", NULL);
    assert_true(c.no_auth && c.max_queue == 7 && c.port == 8470 && !c.version);
    assert_int_equal(read_flag(cx, "--max-queue=9", NULL).max_queue, 9);
    assert_ok(cx);
}

static void write_file(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void the_tightest_cgroup_counts(void **state)
{
    (void)state;
    directory d = directory_new();
    const char *root = d.path;
    machine bare = machine_probe(root);
    assert_int_equal(bare.cpus, td_cpu_count());

    write_file(root, "proc/self/cgroup", "0::/a/b\n");
    write_file(root, "sys/fs/cgroup/a/b/memory.max", "max\n");
    write_file(root, "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    machine m = machine_probe(root);
    assert_true(m.cpus == bare.cpus && m.memory == bare.memory);

    write_file(root, "sys/fs/cgroup/a/memory.max", "1000000\n");
    write_file(root, "sys/fs/cgroup/cpu.max", "50000 100000\n");
    m = machine_probe(root);
    assert_true(m.cpus == 1 && m.memory == 1000000);

    write_file(root, "proc/self/cgroup", "5:memory:/c\n3:cpu,cpuacct:/c\n1:name=systemd:/c\n");
    write_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    write_file(root, "sys/fs/cgroup/memory/c/memory.limit_in_bytes", "2000000\n");
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/c/cpu.cfs_quota_us", "100000\n");
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/c/cpu.cfs_period_us", "100000\n");
    m = machine_probe(root);
    assert_true(m.cpus == 1 && m.memory == 2000000);
    directory_remove(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(sizes_take_units),
        CONTEXT_TEST(bad_flags_are_named),
        CONTEXT_TEST(flags_beat_variables_which_beat_defaults),
        cmocka_unit_test(the_tightest_cgroup_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
