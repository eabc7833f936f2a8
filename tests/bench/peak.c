/* Measures what all cores together can do, and prints it as JSON: multiply-adds on registers, in
 * flops a second, and a copy from memory to memory, in bytes a second. */
#include <stdio.h>
#include <string.h>

#include "core/base/runtime.h"
#include "core/kernel/simd/lanes.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#else
#define VECTOR_BYTES sizeof(lanes)
#endif

enum {
    CHAINS = 12, /* independent sums: enough to hide the latency, few enough for the registers */
    STEPS = 100000,
    PIECES_PER_WORKER = 32,
    COPY_BYTES = 256 << 20,
    COPY_PIECE = 1 << 20,
    TRIALS = 5
};

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

static void multiply_add(void *arg, int64_t piece, void *scratch)
{
    floats sums[CHAINS], factor = (floats){0} + *(const float *)arg;
    for (int i = 0; i < CHAINS; i++)
        sums[i] = factor * (float)(piece + i);
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 16
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < CHAINS; i++)
        ((floats *)scratch)[i] = sums[i];
}

/* `arg` holds the source, and then the destination. */
static void copy_with_libc(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    char *from = (char *)arg + piece * COPY_PIECE;
    memcpy(from + COPY_BYTES, from, COPY_PIECE);
}

static void copy_past_caches(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    char *from = (char *)arg + piece * COPY_PIECE;
    for (size_t i = 0; i < COPY_PIECE; i += sizeof(lanes))
        lanes_stream(from + COPY_BYTES + i, lanes_load(from + i));
    lanes_fence();
}

static double pieces_per_second(td_ctx *cx, int64_t count, td_piece_fn *piece, void *arg)
{
    uint64_t best = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t start = td_now();
        td_parallel(cx, count, piece, arg);
        uint64_t took = td_now() - start;
        best = took < best ? took : best;
    }
    return 1e9 * (double)count / (double)best;
}

static void measure(td_ctx *cx)
{
    char *memory = td_alloc(cx, 2 * (size_t)COPY_BYTES);
    if (!memory)
        return;
    memset(memory, 1, 2 * (size_t)COPY_BYTES);
    double libc = pieces_per_second(cx, COPY_BYTES / COPY_PIECE, copy_with_libc, memory);
    double streamed = pieces_per_second(cx, COPY_BYTES / COPY_PIECE, copy_past_caches, memory);
    td_free(memory);

    int64_t pieces = PIECES_PER_WORKER * td_pool_workers(cx->pool);
    double bytes = pieces_per_second(cx, pieces, multiply_add, &(float){0.5f}) * STEPS * CHAINS *
                   sizeof(floats);
    printf("{\"float32\": %g, \"float64\": %g, \"copy\": %g}\n", 2 * bytes / sizeof(float),
           2 * bytes / sizeof(double), COPY_PIECE * (libc > streamed ? libc : streamed));
}

int main(void)
{
    td_ctx cx = {0};
    td_runtime *runtime = td_runtime_new(&(td_options){0}, &cx.error);
    if (runtime) {
        td_ctx_init(&cx, runtime);
        measure(&cx);
        td_ctx_fini(&cx);
        td_runtime_free(runtime);
    }
    if (td_failed(&cx))
        fprintf(stderr, "peak: %s\n", cx.error.message);
    return td_failed(&cx);
}
