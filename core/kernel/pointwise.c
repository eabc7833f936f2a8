/* Finds each pointwise kernel in the table of the file that implements it. */
#include "core/kernel/pointwise_loop.h"
#include "core/tensor/dtype.h"

TD_PICK_BY_REAL(td_pointwise_table, td_arithmetic)
TD_PICK_BY_REAL(td_pointwise_table, td_transcendental)
TD_PICK_BY_REAL(td_pointwise_table, td_special)
TD_PICK_BY_REAL(td_pointwise_table, td_gamma)
TD_PICK_BY_REAL(td_pair_table, td_pairs)
TD_PICK_BY_REAL(td_fold_table, td_real_fold)
TD_PICK_BY_ISA(td_pointwise_table, td_integer)
TD_PICK_BY_ISA(td_pointwise_table, td_logic)
TD_PICK_BY_ISA(td_fold_table, td_integer_fold)
TD_PICK_BY_ISA(td_select_table, td_select)
TD_PICK_BY_ISA(td_cast_table, td_casts)

static bool is_real(td_dtype dtype)
{
    return dtype == TD_FLOAT32 || dtype == TD_FLOAT64;
}

static td_pointwise_fn *real_kernel(td_isa isa, td_kernel kernel, td_dtype dtype)
{
    if (kernel == TD_KERNEL_CHAIN)
        return td_pairs_for(isa, dtype)->chain;
    td_pointwise_fn *found = td_arithmetic_for(isa, dtype)->map[kernel];
    if (!found)
        found = td_transcendental_for(isa, dtype)->map[kernel];
    if (!found)
        found = td_special_for(isa, dtype)->map[kernel];
    return found ? found : td_gamma_for(isa, dtype)->map[kernel];
}

td_pointwise_fn *td_pointwise_kernel(td_isa isa, td_kernel kernel, td_dtype dtype)
{
    if (kernel == TD_KERNEL_WHERE)
        return td_select_for(isa)->by_size[td_dtype_size(dtype)];
    if (dtype == TD_BOOL)
        return td_logic_for(isa)->map[kernel];
    if (dtype == TD_INT64)
        return td_integer_for(isa)->map[kernel];
    return is_real(dtype) ? real_kernel(isa, kernel, dtype) : NULL;
}

td_pointwise_fn *td_pair_kernel(td_isa isa, td_kernel first, td_kernel second, int side,
                                td_dtype dtype)
{
    side = second == TD_KERNEL_SUB ? side : 0; /* the others commute */
    for (const td_pair *p = td_pairs_for(isa, dtype)->pairs; is_real(dtype) && p->map; p++)
        if (p->first == first && p->second == second && p->side == side)
            return p->map;
    return NULL;
}

td_pointwise_fn *td_cast_kernel(td_isa isa, td_dtype from, td_dtype to)
{
    return td_casts_for(isa)->cast[from][to];
}

td_row_fold_fn *td_row_fold_kernel(td_isa isa, td_kernel kernel, td_dtype dtype)
{
    if (dtype == TD_INT64)
        return td_integer_fold_for(isa)->fold[kernel];
    return is_real(dtype) ? td_real_fold_for(isa, dtype)->fold[kernel] : NULL;
}
