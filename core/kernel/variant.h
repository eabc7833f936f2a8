/* How a kernel that is compiled several times names its table, and how callers pick one.
 *
 * A file in isa/ or real/ defines `const my_table TD_VARIANT(td_my) = {...}`. Its caller writes
 * TD_PICK_BY_ISA(my_table, td_my) or TD_PICK_BY_REAL(my_table, td_my) once, which defines
 * td_my_for(isa) or td_my_for(isa, dtype). TD_PICK_BY_WORD does the same for the variants in which
 * `real` is an integer of TD_WORD_BITS, as td_my_by_word(isa, dtype). */
#ifndef TD_KERNEL_VARIANT_H
#define TD_KERNEL_VARIANT_H

#include "core/base/cpu.h"

#define TD_PASTE_NOW(a, b) a##b
#define TD_PASTE(a, b) TD_PASTE_NOW(a, b)

#ifdef TD_REAL_BITS
#define TD_VARIANT(name) TD_PASTE(TD_PASTE(TD_PASTE(name##_, TD_ISA), _f), TD_REAL_BITS)
#elif defined(TD_WORD_BITS)
#define TD_VARIANT(name) TD_PASTE(TD_PASTE(TD_PASTE(name##_, TD_ISA), _u), TD_WORD_BITS)
#else
#define TD_VARIANT(name) TD_PASTE(name##_, TD_ISA)
#endif

#define TD_ISA_EXTERN(name, ID, id) extern const name##_table name##_##id;
#define TD_ISA_ROW(name, ID, id) [TD_ISA_##ID] = &name##_##id,
#define TD_REAL_EXTERN(name, ID, id) extern const name##_table name##_##id##_f32, name##_##id##_f64;
#define TD_REAL_ROW(name, ID, id) [TD_ISA_##ID] = {&name##_##id##_f32, &name##_##id##_f64},
#define TD_WORD_EXTERN(name, ID, id) extern const name##_table name##_##id##_u32, name##_##id##_u64;
#define TD_WORD_ROW(name, ID, id) [TD_ISA_##ID] = {&name##_##id##_u32, &name##_##id##_u64},

#define TD_PICK_BY_ISA(type, name)                                                           \
    typedef type name##_table;                                                               \
    TD_ISAS(TD_ISA_EXTERN, name)                                                             \
    static const name##_table *name##_for(td_isa isa)                                        \
    {                                                                                        \
        static const name##_table *const tables[TD_ISA_COUNT] = {TD_ISAS(TD_ISA_ROW, name)}; \
        return tables[isa];                                                                  \
    }

#define TD_PICK_BY_REAL(type, name)                                                              \
    typedef type name##_table;                                                                   \
    TD_ISAS(TD_REAL_EXTERN, name)                                                                \
    static const name##_table *name##_for(td_isa isa, td_dtype dtype)                            \
    {                                                                                            \
        static const name##_table *const tables[TD_ISA_COUNT][2] = {TD_ISAS(TD_REAL_ROW, name)}; \
        return tables[isa][dtype == TD_FLOAT64];                                                 \
    }

#define TD_PICK_BY_WORD(type, name)                                                              \
    typedef type name##_table;                                                                   \
    TD_ISAS(TD_WORD_EXTERN, name)                                                                \
    static const name##_table *name##_by_word(td_isa isa, td_dtype dtype)                        \
    {                                                                                            \
        static const name##_table *const tables[TD_ISA_COUNT][2] = {TD_ISAS(TD_WORD_ROW, name)}; \
        return tables[isa][dtype == TD_INT64];                                                   \
    }

#endif
