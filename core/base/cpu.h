/* What this CPU can run. */
#ifndef TD_BASE_CPU_H
#define TD_BASE_CPU_H

#include "core/tensord.h"

/* The instruction sets that this build has kernels for. It may leave out the widest ones. */
#if defined(__x86_64__) && !defined(TD_WITHOUT_avx512)
#define TD_ISAS(X, name) X(name, PORTABLE, portable) X(name, AVX2, avx2) X(name, AVX512, avx512)
#elif defined(__x86_64__) && !defined(TD_WITHOUT_avx2)
#define TD_ISAS(X, name) X(name, PORTABLE, portable) X(name, AVX2, avx2)
#elif defined(__aarch64__) && !defined(TD_WITHOUT_neon)
#define TD_ISAS(X, name) X(name, PORTABLE, portable) X(name, NEON, neon)
#else
#define TD_ISAS(X, name) X(name, PORTABLE, portable)
#endif

/* Whether this build has kernels for `isa` and this CPU runs them. */
bool td_isa_present(td_isa isa);
/* Whether the CPU adds an 8-bit dot product to a present `isa`: VNNI, or Arm's DotProd. */
bool td_isa_has_dot(td_isa isa);
td_isa td_isa_best(void);
/* "avx512", "avx2", "neon" or "portable". */
const char *td_isa_name(td_isa isa);

/* The CPUs in this process's affinity mask. */
int td_cpu_count(void);

#endif
