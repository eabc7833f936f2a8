/* The budget, small blocks from malloc, and large blocks from a pool of mappings. */
#include "core/base/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/arith.h"
#include "core/base/tab.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(at, size) ((void)(at), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(at, size) ((void)(at), (void)(size))
#endif

enum {
    PAGE = 4096,
    HUGE_PAGE = 2 << 20,
    SMALLEST_REMAPPED = 4 << 20,
    STEPS_PER_DOUBLING = 8,
    BINS = 64 * STEPS_PER_DOUBLING
};

/* No machine has more, and sums of sizes below it cannot wrap. */
#define MOST_BYTES ((size_t)1 << 56)

/* Just before every block. */
typedef struct tag {
    td_heap *heap;
    size_t size; /* as asked for */
} tag;

/* The start of a large block's mapping. */
typedef struct mapping {
    struct mapping *next;
    size_t bytes;
    uint64_t freed_at;
} mapping;

struct td_heap {
    size_t limit;
    td_digest secret;
    atomic_size_t charged; /* blocks in use and kept ones */
    atomic_size_t kept_bytes;
    _Atomic int64_t settled;
    atomic_bool allows_overdraft;
    atomic_long countdown;
    bool (*reclaim)(void *arg);
    void *reclaim_arg;
    pthread_mutex_t lock;
    mapping *kept[BINS]; /* the most recently freed first */
};

static _Thread_local td_tab *open_tab;

td_heap *td_heap_new(size_t limit)
{
    td_heap *heap = calloc(1, sizeof *heap);
    if (!heap)
        return NULL;
    heap->limit = limit && limit < MOST_BYTES ? limit : MOST_BYTES;
    heap->secret = td_entropy();
    pthread_mutex_init(&heap->lock, NULL);
    return heap;
}

void td_heap_free(td_heap *heap)
{
    if (!heap)
        return;
    td_heap_trim(heap, 0);
    pthread_mutex_destroy(&heap->lock);
    free(heap);
}

/* ---- Tabs ---- */

td_tab *td_tab_open(td_tab *tab)
{
    td_tab *before = open_tab;
    open_tab = tab;
    return before;
}

static td_tab *tab_for(const td_heap *heap)
{
    return open_tab && open_tab->heap == heap ? open_tab : NULL;
}

static void book(td_heap *heap, int64_t bytes)
{
    td_tab *tab = tab_for(heap);
    if (tab)
        tab->bytes += bytes;
    else
        atomic_fetch_add(&heap->settled, bytes);
}

void td_tab_settle(td_tab *tab, size_t keep)
{
    int64_t left = td_min(td_max(tab->bytes, 0), (int64_t)keep);
    atomic_fetch_add(&tab->heap->settled, tab->bytes - left);
    tab->bytes = left;
}

size_t td_heap_settled(const td_heap *heap)
{
    return (size_t)td_max(atomic_load(&heap->settled), 0);
}

void td_heap_allow_overdraft(td_heap *heap)
{
    atomic_store(&heap->allows_overdraft, true);
}

static bool overdraw(td_heap *heap, size_t bytes)
{
    const td_tab *tab = tab_for(heap);
    if (!atomic_load(&heap->allows_overdraft) ||
        (tab && tab->bytes + (int64_t)bytes > TD_LARGE_BLOCK))
        return false;
    atomic_fetch_add(&heap->charged, bytes);
    return true;
}

/* ---- Blocks ---- */

/* Large sizes are rounded up by at most an eighth, so that a kept block fits many requests. The
 * extra page holds the header, and keeps powers of two from spilling into the next bin. */
static size_t mapping_bytes(size_t size, int *bin)
{
    int shift = 63 - __builtin_clzll(size - 1) - 3;
    size_t steps = ((size - 1) >> shift) + 1;
    *bin = shift * STEPS_PER_DOUBLING + (int)steps - STEPS_PER_DOUBLING;
    return (steps << shift) + PAGE;
}

static void unmap(td_heap *heap, mapping *block)
{
    size_t bytes = block->bytes;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    munmap(block, bytes);
    atomic_fetch_sub(&heap->kept_bytes, bytes);
    atomic_fetch_sub(&heap->charged, bytes);
}

static mapping *take_kept(td_heap *heap, int bin)
{
    mapping *block = heap->kept[bin];
    if (block)
        heap->kept[bin] = block->next;
    return block;
}

static bool drop_largest_kept(td_heap *heap)
{
    mapping *block = NULL;
    pthread_mutex_lock(&heap->lock);
    for (int bin = BINS - 1; bin >= 0 && !block; bin--)
        block = take_kept(heap, bin);
    pthread_mutex_unlock(&heap->lock);
    if (block)
        unmap(heap, block);
    return block != NULL;
}

void td_heap_trim(td_heap *heap, uint64_t idle)
{
    for (int bin = 0; bin < BINS && atomic_load(&heap->kept_bytes); bin++) {
        pthread_mutex_lock(&heap->lock);
        mapping **link = &heap->kept[bin];
        while (*link && td_now() - (*link)->freed_at < idle)
            link = &(*link)->next;
        mapping *stale = *link;
        *link = NULL;
        pthread_mutex_unlock(&heap->lock);
        for (mapping *next; stale; stale = next) {
            next = stale->next;
            unmap(heap, stale);
        }
    }
}

/* What the caches let go of was settled, and is not to the credit of whoever asked for room. */
static bool drop_cached(td_heap *heap)
{
    td_tab *tab = td_tab_open(NULL);
    bool dropped = heap->reclaim && heap->reclaim(heap->reclaim_arg);
    td_tab_open(tab);
    return dropped;
}

static bool charge(td_heap *heap, size_t bytes)
{
    if (bytes > heap->limit)
        return false;
    size_t charged = atomic_load(&heap->charged);
    for (;;) {
        if (charged + bytes <= heap->limit) {
            if (atomic_compare_exchange_weak(&heap->charged, &charged, charged + bytes))
                return true;
        } else if (drop_largest_kept(heap) || drop_cached(heap)) {
            charged = atomic_load(&heap->charged);
        } else {
            return false;
        }
    }
}

/* Mappings that can hold a huge page start on one: strided kernels live on TLB reach. */
static mapping *map(size_t bytes)
{
    size_t slack = bytes > HUGE_PAGE ? HUGE_PAGE : 0;
    char *raw =
        mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED)
        return NULL;
    if (slack) {
        size_t lead = -(uintptr_t)raw % HUGE_PAGE;
        if (lead)
            munmap(raw, lead);
        raw += lead;
        munmap(raw + bytes, slack - lead);
        madvise(raw, bytes, MADV_HUGEPAGE);
    }
    return (mapping *)raw;
}

static void *alloc_large(td_heap *heap, size_t size)
{
    int bin;
    size_t bytes = mapping_bytes(size, &bin);
    pthread_mutex_lock(&heap->lock);
    mapping *block = take_kept(heap, bin);
    pthread_mutex_unlock(&heap->lock);
    if (block) {
        atomic_fetch_sub(&heap->kept_bytes, bytes);
    } else if (!charge(heap, bytes)) {
        return NULL;
    } else if (!(block = map(bytes))) {
        atomic_fetch_sub(&heap->charged, bytes);
        return NULL;
    }
    block->bytes = bytes;
    char *data = (char *)block + TD_ALIGN;
    ASAN_POISON_MEMORY_REGION(data, bytes - TD_ALIGN);
    ASAN_UNPOISON_MEMORY_REGION(data, size);
    return data;
}

static void free_large(td_heap *heap, void *data, size_t size)
{
    int bin;
    mapping *block = (mapping *)((char *)data - TD_ALIGN);
    ASAN_POISON_MEMORY_REGION(data, size);
    atomic_fetch_add(&heap->kept_bytes, mapping_bytes(size, &bin));
    pthread_mutex_lock(&heap->lock);
    block->freed_at = td_now();
    block->next = heap->kept[bin];
    heap->kept[bin] = block;
    pthread_mutex_unlock(&heap->lock);
}

/* With malloc's own header and rounding. */
static size_t small_bytes(size_t size)
{
    return size + 2 * sizeof(tag);
}

size_t td_heap_cost(size_t size)
{
    int bin;
    if (size > MOST_BYTES)
        return MOST_BYTES;
    return size < TD_LARGE_BLOCK ? small_bytes(size) : mapping_bytes(size, &bin);
}

static void *alloc_small(td_heap *heap, size_t size)
{
    if (!charge(heap, small_bytes(size)) && !overdraw(heap, small_bytes(size)))
        return NULL;
    tag *block = malloc(sizeof(tag) + size);
    if (!block)
        atomic_fetch_sub(&heap->charged, small_bytes(size));
    return block ? block + 1 : NULL;
}

static bool injected_failure(td_heap *heap)
{
    return atomic_load_explicit(&heap->countdown, memory_order_relaxed) > 0 &&
           atomic_fetch_sub(&heap->countdown, 1) == 1;
}

void *td_heap_alloc(td_heap *heap, size_t size)
{
    if (size > heap->limit || injected_failure(heap))
        return NULL;
    tag *block = size < TD_LARGE_BLOCK ? alloc_small(heap, size) : alloc_large(heap, size);
    if (block) {
        block[-1] = (tag){heap, size};
        book(heap, (int64_t)td_heap_cost(size));
    }
    return block;
}

void td_free(void *block)
{
    if (!block)
        return;
    tag *head = (tag *)block - 1;
    book(head->heap, -(int64_t)td_heap_cost(head->size));
    if (head->size >= TD_LARGE_BLOCK) {
        free_large(head->heap, block, head->size);
        return;
    }
    atomic_fetch_sub(&head->heap->charged, small_bytes(head->size));
    free(head);
}

/* `cost` is what granting it would have added to the budget. */
static bool refuse(td_ctx *cx, size_t size, size_t cost)
{
    size_t limit = cx->heap->limit, used = td_heap_used(cx->heap);
    td_tab *tab = tab_for(cx->heap);
    if (tab && !td_failed(cx))
        tab->wanted = (size_t)td_max(tab->bytes, 0) + cost;
    if (limit == MOST_BYTES)
        return td_fail(cx, TD_OUT_OF_MEMORY, "%zu bytes are needed, and the system has no room",
                       size);
    return td_fail(cx, TD_OUT_OF_MEMORY,
                   "%zu bytes are needed, and %zu are free under the memory limit of %zu", size,
                   used < limit ? limit - used : 0, limit);
}

bool td_heap_admits(td_ctx *cx, size_t size)
{
    return size <= cx->heap->limit || refuse(cx, size, td_heap_cost(size));
}

void *td_alloc(td_ctx *cx, size_t size)
{
    void *block = td_heap_alloc(cx->heap, size);
    if (!block)
        refuse(cx, size, td_heap_cost(size));
    return block;
}

void *td_alloc_zeroed(td_ctx *cx, size_t count, size_t size)
{
    void *block = td_alloc(cx, td_size_mul(count, size));
    return block ? memset(block, 0, count * size) : NULL;
}

/* Moving pages needs no room for both blocks, and takes no time to speak of. But the pages that it
 * adds are fresh, so a copy to a kept block is better still. */
static bool is_better_remapped(td_heap *heap, size_t old, size_t size)
{
    if (old < SMALLEST_REMAPPED || size < SMALLEST_REMAPPED || size > heap->limit)
        return false;
    int bin;
    mapping_bytes(size, &bin);
    pthread_mutex_lock(&heap->lock);
    bool kept = heap->kept[bin] != NULL;
    pthread_mutex_unlock(&heap->lock);
    return !kept;
}

/* NULL if there is no room. It goes where `map` says, so that its huge pages stay whole. */
static mapping *enlarge(td_heap *heap, mapping *block, size_t bytes)
{
    size_t added = bytes - block->bytes;
    if (!charge(heap, added))
        return NULL;
    void *place = map(bytes);
    if (place && mremap(block, block->bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place)
        return place;
    atomic_fetch_sub(&heap->charged, added);
    return NULL;
}

static void *remap(td_ctx *cx, void *data, size_t size)
{
    td_heap *heap = cx->heap;
    mapping *block = (mapping *)((char *)data - TD_ALIGN);
    size_t old = block->bytes, bytes = td_heap_cost(size);
    ASAN_UNPOISON_MEMORY_REGION(block, old);
    if (bytes < old) {
        munmap((char *)block + bytes, old - bytes);
        atomic_fetch_sub(&heap->charged, old - bytes);
    } else if (bytes > old && (injected_failure(heap) || !(block = enlarge(heap, block, bytes)))) {
        refuse(cx, size, bytes - old);
        return NULL;
    }
    block->bytes = bytes;
    book(heap, (int64_t)bytes - (int64_t)old);
    tag *moved = (tag *)((char *)block + TD_ALIGN);
    moved[-1].size = size;
    ASAN_POISON_MEMORY_REGION((char *)moved + size, bytes - TD_ALIGN - size);
    return moved;
}

void *td_realloc(td_ctx *cx, void *block, size_t size)
{
    size_t old = block ? ((tag *)block - 1)->size : 0;
    if (block && is_better_remapped(cx->heap, old, size))
        return remap(cx, block, size);
    void *moved = td_alloc(cx, size);
    if (moved && block) {
        memcpy(moved, block, old < size ? old : size);
        td_free(block);
    }
    return moved;
}

bool td_reserve(td_ctx *cx, void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t doubled = *capacity ? td_size_mul(*capacity, 2) : 16;
    size_t wanted = count > doubled ? count : doubled;
    void *array;
    memcpy(&array, items, sizeof array);
    if (!(array = td_realloc(cx, array, td_size_mul(wanted, item_size))))
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return true;
}

size_t td_heap_used(const td_heap *heap)
{
    size_t kept = atomic_load(&heap->kept_bytes);
    size_t charged = atomic_load(&heap->charged);
    return charged > kept ? charged - kept : 0; /* the two loads are not one instant */
}

size_t td_heap_limit(const td_heap *heap)
{
    return heap->limit;
}

td_digest td_heap_secret(const td_heap *heap)
{
    return heap->secret;
}

void td_heap_on_pressure(td_heap *heap, bool (*reclaim)(void *arg), void *arg)
{
    heap->reclaim = reclaim;
    heap->reclaim_arg = arg;
}

long td_heap_fail_at(td_heap *heap, long nth)
{
    long left = atomic_exchange(&heap->countdown, nth);
    return left > 0 ? left : 0;
}
