/* Instruction set detection. */
#include "core/base/cpu.h"

#include <sched.h>
#include <sys/auxv.h>

#define BUILT(unused, ID, id) [TD_ISA_##ID] = true,
static const bool built[TD_ISA_COUNT] = {TD_ISAS(BUILT, )};

bool td_isa_present(td_isa isa)
{
    if (!built[isa])
        return false;
#if defined(__x86_64__)
    if (isa == TD_ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == TD_ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    if (isa == TD_ISA_NEON)
        return true;
#endif
    return isa == TD_ISA_PORTABLE;
}

bool td_isa_has_dot(td_isa isa)
{
#if defined(__x86_64__)
    return isa == TD_ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    return isa == TD_ISA_NEON && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    (void)isa;
    return false;
#endif
}

td_isa td_isa_best(void)
{
    td_isa isa = TD_ISA_COUNT - 1;
    while (!td_isa_present(isa))
        isa--;
    return isa;
}

const char *td_isa_name(td_isa isa)
{
    static const char *const names[TD_ISA_COUNT] = {"best", "portable", "neon", "avx2", "avx512"};
    return names[isa];
}

int td_cpu_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
