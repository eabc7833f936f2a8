/* Asking for memory before it is needed. */
#ifndef TD_KERNEL_PREFETCH_H
#define TD_KERNEL_PREFETCH_H

#include <stdint.h>

typedef enum td_fetch {
    TD_TO_L1,
    TD_TO_L2,
    TD_TO_WRITE
} td_fetch;

/* Fetches the line that lies `bytes` past `base`, which need not exist. `how` is a constant. */
static inline __attribute__((always_inline)) void td_prefetch(const void *base, int64_t bytes,
                                                              td_fetch how)
{
    const void *at = (const void *)((uintptr_t)base + (uintptr_t)bytes);
    if (how == TD_TO_L2)
        __builtin_prefetch(at, 0, 2);
    else if (how == TD_TO_L1)
        __builtin_prefetch(at, 0, 3);
    else
        __builtin_prefetch(at, 1, 3);
    /* Without this, gcc finds that a function which only prefetches does nothing, and drops it. */
    __asm__ volatile("");
}

#endif
