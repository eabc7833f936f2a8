/* The shared set-up of the unit tests. */
#include "tests/unit/support/fixture.h"

#include <stdlib.h>
#include <string.h>

typedef struct fixture {
    td_ctx cx;
    size_t used_at_start;
} fixture;

td_ctx *context_new(td_options options)
{
    td_runtime *runtime = td_runtime_new(&options, NULL);
    fixture *f = calloc(1, sizeof *f);
    if (!runtime || !f)
        abort();
    td_ctx_init(&f->cx, runtime);
    f->used_at_start = td_heap_used(runtime->heap);
    return &f->cx;
}

void context_forget(td_ctx *cx)
{
    while (td_cache_evict(cx->runtime->plans) || td_cache_evict(cx->runtime->packed))
        ;
}

void context_free(td_ctx *cx)
{
    fixture *f = TD_CONTAINER_OF(cx, fixture, cx);
    td_runtime *runtime = cx->runtime;
    context_forget(cx);
    td_ctx_fini(cx);
    size_t leaked = td_heap_used(runtime->heap) - f->used_at_start;
    td_runtime_free(runtime);
    free(f);
    assert_int_equal(leaked, 0);
}

int context_setup(void **state)
{
    *state = context_new((td_options){.workers = 3});
    return 0;
}

int context_teardown(void **state)
{
    context_free(*state);
    return 0;
}

bool isa_under_test(td_isa isa)
{
    const char *only = getenv("TEST_ISA");
    if (only && strcmp(only, td_isa_name(td_isa_best())) != 0)
        fail_msg("TEST_ISA is %s, but the best here is %s", only, td_isa_name(td_isa_best()));
    return only ? isa == td_isa_best() : td_isa_present(isa);
}

bool context_next_isa(td_ctx *cx)
{
    while (++cx->isa < TD_ISA_COUNT)
        if (isa_under_test(cx->isa))
            return true;
    cx->isa = cx->runtime->isa;
    return false;
}

void expect_error(td_ctx *cx, td_code code, const char *words, const char *file, int line)
{
    if (cx->error.code != code || !strstr(cx->error.message, words)) {
        print_error("wanted %s with \"%s\", got %s: %s\n", td_code_name(code), words,
                    td_code_name(cx->error.code), cx->error.message);
        _fail(file, line);
    }
    td_ctx_clear(cx);
}

/* SplitMix64. */
uint64_t random_bits(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int64_t random_integer(uint64_t *seed, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(seed) % (uint64_t)(high - low + 1));
}

double random_real(uint64_t *seed, double low, double high)
{
    return low + (high - low) * (double)(random_bits(seed) >> 11) * 0x1p-53;
}
