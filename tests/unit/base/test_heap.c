/* The heap's budget, its pool of large blocks, and its ways of failing. */
#include "tests/unit/support/fixture.h"

#include <pthread.h>
#include <string.h>

#include "core/base/tab.h"

#define MIB ((size_t)1 << 20)

static int limited_setup(void **state)
{
    static td_ctx cx;
    cx = (td_ctx){.heap = td_heap_new(16 * MIB)};
    *state = &cx;
    return 0;
}

static int limited_teardown(void **state)
{
    td_ctx *cx = *state;
    size_t leaked = td_heap_used(cx->heap);
    td_heap_free(cx->heap);
    return leaked != 0;
}

#define LIMITED_TEST(test) cmocka_unit_test_setup_teardown(test, limited_setup, limited_teardown)

static void blocks_are_aligned_and_charged(void **state)
{
    td_ctx *cx = *state;
    for (size_t power = 1; power <= 8 * MIB; power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++) {
            char *block = td_alloc(cx, size);
            assert_non_null(block);
            assert_int_equal((uintptr_t)block % (size < TD_LARGE_BLOCK ? 16 : TD_ALIGN), 0);
            assert_in_range(td_heap_used(cx->heap), size, size + size / 8 + 4096);
            memset(block, 1, size);
            td_free(block);
        }
    td_free(NULL);
}

static void the_budget_refuses_and_recovers(void **state)
{
    td_ctx *cx = *state;
    void *first = td_alloc(cx, 10 * MIB);
    assert_null(td_alloc(cx, 10 * MIB));
    assert_error(cx, TD_OUT_OF_MEMORY, "memory limit of 16777216");
    assert_true(td_heap_admits(cx, 10 * MIB));
    assert_false(td_heap_admits(cx, 17 * MIB));
    assert_error(cx, TD_OUT_OF_MEMORY, "17825792 bytes");
    assert_null(td_alloc_zeroed(cx, SIZE_MAX / 2 + 2, 2));
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    td_free(first);
    td_free(td_alloc(cx, 14 * MIB)); /* only if the kept block makes way */
    assert_ok(cx);
}

/* Fresh pages read as zero, so a mark that survives shows a block that was kept. */
static bool comes_back_marked(td_ctx *cx, size_t size)
{
    char *block = td_alloc(cx, size);
    bool marked = block[100] == 'x';
    block[100] = 'x';
    td_free(block);
    return marked;
}

static void large_blocks_are_kept_until_idle(void **state)
{
    td_ctx *cx = *state;
    assert_false(comes_back_marked(cx, MIB));
    assert_true(comes_back_marked(cx, MIB - 1000));
    assert_false(comes_back_marked(cx, 2 * MIB));
    td_heap_trim(cx->heap, UINT64_MAX);
    assert_true(comes_back_marked(cx, MIB));
    td_heap_trim(cx->heap, 0);
    assert_false(comes_back_marked(cx, MIB));
    assert_false(comes_back_marked(cx, 2 * MIB));
}

typedef struct hoard {
    void *blocks[12];
    int count;
} hoard;

static bool give_one(void *arg)
{
    hoard *h = arg;
    if (!h->count)
        return false;
    td_free(h->blocks[--h->count]);
    return true;
}

static void pressure_reclaims_no_more_than_it_needs(void **state)
{
    td_ctx *cx = *state;
    hoard h = {.count = 0};
    td_heap_on_pressure(cx->heap, give_one, &h);
    for (; h.count < 12; h.count++)
        h.blocks[h.count] = td_alloc(cx, MIB);
    void *large = td_alloc(cx, 8 * MIB);
    assert_non_null(large);
    assert_int_equal(h.count, 7);
    assert_null(td_heap_alloc(cx->heap, 17 * MIB));
    assert_int_equal(h.count, 7);
    assert_null(td_heap_alloc(cx->heap, 8 * MIB));
    assert_int_equal(h.count, 0);
    td_free(large);
}

static void the_chosen_allocation_fails(void **state)
{
    td_ctx *cx = *state;
    td_heap_fail_at(cx->heap, 3);
    for (int n = 1; n <= 5; n++) {
        void *block = td_heap_alloc(cx->heap, 10);
        assert_int_equal(block == NULL, n == 3);
        td_free(block);
    }
    assert_int_equal(td_heap_fail_at(cx->heap, 5), 0);
    td_free(td_heap_alloc(cx->heap, MIB));
    assert_int_equal(td_heap_fail_at(cx->heap, 0), 4);
}

static void a_list_survives_growth_and_failure(void **state)
{
    td_ctx *cx = *state;
    TD_LIST(size_t) list = {0};
    while (TD_PUSH(cx, &list, 3 * list.count))
        ;
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    assert_int_equal(list.count, MIB);
    for (size_t i = 0; i < list.count; i += 97)
        assert_int_equal(list.items[i], 3 * i);
    list.items = td_realloc(cx, list.items, 2 * sizeof(size_t));
    assert_int_equal(list.items[1], 3);
    td_free(list.items);
}

static void a_large_block_is_resized_without_room_for_two(void **state)
{
    td_ctx *cx = *state;
    size_t *block = td_alloc(cx, 9 * MIB), count = 5 * MIB / sizeof *block;
    for (size_t i = 0; i < count; i++)
        block[i] = i;
    const size_t sizes[] = {15 * MIB, 15 * MIB - 8, 5 * MIB, 11 * MIB};
    for (size_t i = 0; i < TD_COUNT_OF(sizes); i++) {
        assert_non_null(block = td_realloc(cx, block, sizes[i]));
        assert_int_equal(td_heap_used(cx->heap), td_heap_cost(sizes[i]));
        ((char *)block)[sizes[i] - 1] = 0;
    }
    assert_null(td_realloc(cx, block, 16 * MIB));
    assert_error(cx, TD_OUT_OF_MEMORY, "bytes are needed");
    for (size_t i = 0; i < count; i += 97)
        assert_int_equal(block[i], i);
    td_free(block);
    assert_int_equal(td_heap_settled(cx->heap), 0);
}

static void a_tab_holds_its_bytes_until_it_is_settled(void **state)
{
    td_ctx *cx = *state;
    void *lasting = td_alloc(cx, MIB);
    td_tab tab = {.heap = cx->heap};
    td_tab_open(&tab);
    void *passing = td_alloc(cx, 8 * MIB);
    assert_null(td_alloc(cx, 10 * MIB));
    td_tab_open(NULL);
    assert_int_equal(tab.wanted, td_heap_cost(8 * MIB) + td_heap_cost(10 * MIB));
    assert_int_equal(td_heap_settled(cx->heap), td_heap_cost(MIB));
    td_tab_settle(&tab, MIB);
    assert_int_equal(td_heap_settled(cx->heap), td_heap_used(cx->heap) - MIB);
    td_free(passing);
    td_free(lasting);
    td_tab_settle(&tab, 0);
    assert_int_equal(td_heap_settled(cx->heap), 0);
}

static void an_overdraft_is_small(void **state)
{
    td_ctx *cx = *state;
    enum {
        BLOCK = 40000
    };
    void *blocks[16 * MIB / BLOCK + 2];
    size_t count = 0;
    while ((blocks[count] = td_heap_alloc(cx->heap, BLOCK)))
        count++;
    td_heap_allow_overdraft(cx->heap);
    assert_null(td_heap_alloc(cx->heap, TD_LARGE_BLOCK));
    assert_non_null(blocks[count++] = td_heap_alloc(cx->heap, BLOCK));
    td_tab tab = {.heap = cx->heap};
    td_tab_open(&tab);
    assert_non_null(blocks[count++] = td_heap_alloc(cx->heap, BLOCK));
    assert_null(td_heap_alloc(cx->heap, BLOCK));
    td_tab_open(NULL);
    while (count)
        td_free(blocks[--count]);
}

/* Returns non-NULL if the budget was overrun or a block was shared. */
static void *churn(void *heap)
{
    static atomic_int threads;
    uint64_t seed = (uint64_t)atomic_fetch_add(&threads, 1);
    bool sound = true;
    for (int i = 0; i < 500 && sound; i++) {
        size_t words = (size_t)1 << random_integer(&seed, 0, 20);
        volatile uint64_t *block = td_heap_alloc(heap, words * sizeof *block);
        if (!block)
            continue;
        block[0] = block[words - 1] = seed;
        td_heap_trim(heap, i % 16 ? UINT64_MAX : 0);
        sound = block[0] == seed && block[words - 1] == seed && td_heap_used(heap) <= 16 * MIB;
        td_free((void *)block);
    }
    return sound ? NULL : heap;
}

static void threads_share_one_budget(void **state)
{
    td_ctx *cx = *state;
    pthread_t threads[4];
    void *faults[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, cx->heap), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], &faults[i]);
    assert_false(faults[0] || faults[1] || faults[2] || faults[3]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIMITED_TEST(blocks_are_aligned_and_charged),
        LIMITED_TEST(the_budget_refuses_and_recovers),
        LIMITED_TEST(large_blocks_are_kept_until_idle),
        LIMITED_TEST(pressure_reclaims_no_more_than_it_needs),
        LIMITED_TEST(the_chosen_allocation_fails),
        LIMITED_TEST(a_list_survives_growth_and_failure),
        LIMITED_TEST(a_large_block_is_resized_without_room_for_two),
        LIMITED_TEST(a_tab_holds_its_bytes_until_it_is_settled),
        LIMITED_TEST(an_overdraft_is_small),
        LIMITED_TEST(threads_share_one_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
