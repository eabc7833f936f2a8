/* The arena, the byte buffer, the map and the cache. */
#include "tests/unit/support/fixture.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arena.h"
#include "core/base/buffer.h"
#include "core/base/map.h"

static void arena_blocks_are_zeroed_aligned_and_apart(void **state)
{
    td_ctx *cx = *state;
    td_arena arena = {0};
    unsigned char *blocks[250];
    size_t sizes[250], total = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 250; i++) {
        total += sizes[i] = i == 200 ? 3 << 20 : (size_t)random_integer(&seed, 0, 10 * i);
        blocks[i] = td_arena_alloc(cx, &arena, sizes[i], 1);
        assert_true(blocks[i] && (uintptr_t)blocks[i] % 16 == 0);
        for (size_t at = 0; at < sizes[i]; at++)
            blocks[i][at] += (unsigned char)(i + 1);
    }
    for (int i = 0; i < 250; i++)
        for (size_t at = 0; at < sizes[i]; at += 7)
            assert_int_equal(blocks[i][at], i + 1);
    assert_in_range(arena.bytes, total, 2 * total);
    td_arena_fini(&arena);
}

static void arena_outlives_a_refusal(void **state)
{
    td_ctx *cx = *state;
    td_arena arena = {0};
    char *text = td_arena_text(cx, &arena, "tensors", 6);
    assert_null(td_arena_alloc(cx, &arena, SIZE_MAX / 8 + 2, 8));
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    assert_string_equal(td_arena_copy(cx, &arena, text, 7), "tensor");
    assert_string_equal(td_arena_text(cx, &arena, NULL, 0), "");
    td_arena_fini(&arena);
}

static void buffer_appends_until_one_fails(void **state)
{
    td_buffer buffer = {.cx = *state};
    td_buffer_text(&buffer, "a");
    td_buffer_add(&buffer, NULL, 0);
    td_buffer_printf(&buffer, "%1000d", 42);
    assert_int_equal(buffer.size, 1001);
    assert_memory_equal(buffer.data, "a ", 2);
    assert_memory_equal(buffer.data + 998, " 42", 3);
    assert_null(td_buffer_room(&buffer, SIZE_MAX));
    td_buffer_text(&buffer, "b");
    assert_int_equal(buffer.size, 1001);
    assert_error(buffer.cx, TD_OUT_OF_MEMORY, "bytes are needed");
    td_free(buffer.data);
}

/* Few keys keep the table small, so that runs often wrap around its end. */
static void check_map_against_array(td_ctx *cx, int keys)
{
    static char names[1000][12];
    size_t values[1000] = {0}, count = 0;
    td_map map = {0};
    uint64_t seed = (uint64_t)keys;
    for (int i = 0; i < keys; i++)
        snprintf(names[i], sizeof names[i], "%.0d", i); /* the first is empty */
    for (size_t step = 1; step < 20 * (size_t)keys; step++) {
        int64_t key = random_integer(&seed, 0, keys - 1);
        td_map_entry *entry = td_map_find(&map, names[key]);
        assert_int_equal(entry != NULL, values[key] != 0);
        if (entry && random_integer(&seed, 0, 1)) {
            td_map_remove(&map, entry);
            values[key] = 0;
            count--;
        } else {
            count += !entry;
            entry = td_map_put(cx, &map, names[key]);
            assert_int_equal(entry->index, values[key]);
            entry->index = values[key] = step;
        }
        assert_int_equal(map.count, count);
    }
    td_map_fini(&map);
}

static void map_agrees_with_an_array(void **state)
{
    for (int keys = 1; keys <= 1000; keys += keys < 60 ? 1 : 470)
        check_map_against_array(*state, keys);
}

static void map_keeps_its_entries_when_it_cannot_grow(void **state)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
    td_ctx *cx = *state;
    td_map map = {0};
    td_heap_fail_at(cx->heap, 2);
    while (td_map_put(cx, &map, letters + map.count))
        ;
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    assert_in_range(map.count, 1, 25);
    for (size_t i = 0; i < 26; i++)
        assert_int_equal(td_map_find(&map, letters + i) != NULL, i < map.count);
    td_map_fini(&map);
}

static td_digest digest_of(td_digest key, const char *first, const char *second)
{
    td_hasher hasher = td_hasher_start(key);
    td_hash_text(&hasher, first);
    td_hash_text(&hasher, second);
    return td_hasher_digest(hasher);
}

static void digests_tell_fields_and_keys_apart(void **state)
{
    (void)state;
    td_digest key = {1, 2};
    const td_digest digests[] = {
        digest_of(key, "ab", "c"),
        digest_of(key, "a", "bc"),
        digest_of(key, "abc", ""),
        digest_of(key, "abc", NULL),
        digest_of(key, "12345678a", ""),
        digest_of(key, "12345678b", ""),
        digest_of((td_digest){1, 3}, "ab", "c"),
    };
    for (size_t i = 0; i < TD_COUNT_OF(digests); i++)
        for (size_t j = 0; j < i; j++)
            assert_true(digests[i].low != digests[j].low && digests[i].high != digests[j].high);
    assert_true(td_digest_equal(digests[0], digest_of(key, "ab", "c")));
}

static void destroy(td_cached *entry)
{
    td_free(entry);
}

/* All keys share a bucket. */
static td_digest key_of(int64_t name)
{
    return (td_digest){7, (uint64_t)name};
}

static void put(td_heap *heap, td_cache *cache, int64_t name, size_t bytes)
{
    td_cached *entry = td_heap_alloc(heap, sizeof *entry);
    *entry = (td_cached){.key = key_of(name), .bytes = bytes, .destroy = destroy, .refs = 1};
    td_cache_put(cache, entry);
    td_cached_unref(entry);
}

static size_t bytes_under(td_cache *cache, int64_t name)
{
    td_cached *entry = td_cache_get(cache, key_of(name));
    size_t bytes = entry ? entry->bytes : 0;
    td_cached_unref(entry);
    return bytes;
}

static void cache_drops_the_least_recently_used(void **state)
{
    td_ctx *cx = *state;
    td_cache *cache = td_cache_new(cx, 100);
    for (int name = 1; name <= 3; name++)
        put(cx->heap, cache, name, 30);
    assert_int_equal(bytes_under(cache, 1), 30);
    put(cx->heap, cache, 4, 40);
    put(cx->heap, cache, 5, 101);
    put(cx->heap, cache, 3, 5);
    const size_t want[] = {0, 30, 0, 5, 40, 0};
    for (int name = 1; name <= 5; name++)
        assert_int_equal(bytes_under(cache, name), want[name]);
    td_cache_stats stats = td_cache_read_stats(cache);
    assert_true(stats.entries == 3 && stats.bytes == 75 && stats.hits == 4 && stats.misses == 2);

    td_cached *held = td_cache_get(cache, key_of(4));
    td_cache_remove(cache, key_of(4));
    assert_int_equal(bytes_under(cache, 4), 0);
    td_cache_free(cache);
    assert_true(held->refs == 1 && held->bytes == 40);
    td_cached_unref(held);
}

typedef struct shared_cache {
    td_heap *heap;
    td_cache *cache;
    atomic_int wrong;
} shared_cache;

static void use_cache(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    shared_cache *s = arg;
    int64_t name = piece % 23 + 1;
    size_t bytes = bytes_under(s->cache, name);
    s->wrong += bytes && bytes != (size_t)name;
    if (piece % 5)
        put(s->heap, s->cache, name, (size_t)name);
    else
        td_cache_remove(s->cache, key_of(name));
}

static void cache_is_shared_by_threads(void **state)
{
    td_ctx *cx = *state;
    shared_cache s = {.heap = cx->heap, .cache = td_cache_new(cx, 150)};
    assert_true(td_parallel(cx, 50000, use_cache, &s));
    assert_int_equal(s.wrong, 0);
    assert_in_range(td_cache_read_stats(s.cache).bytes, 1, 150);
    td_cache_free(s.cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(arena_blocks_are_zeroed_aligned_and_apart),
        CONTEXT_TEST(arena_outlives_a_refusal),
        CONTEXT_TEST(buffer_appends_until_one_fails),
        CONTEXT_TEST(map_agrees_with_an_array),
        CONTEXT_TEST(map_keeps_its_entries_when_it_cannot_grow),
        cmocka_unit_test(digests_tell_fields_and_keys_apart),
        CONTEXT_TEST(cache_drops_the_least_recently_used),
        CONTEXT_TEST(cache_is_shared_by_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
