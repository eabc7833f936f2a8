/* One row of td_requantize. */
#include "core/kernel/requantize.h"

#include <math.h>

#include "core/kernel/variant.h"

#define TERM(name) (t->of[TD_REQUANTIZE_##name])

static void row(uint8_t *restrict out, const int32_t *sums, const td_requantize_terms *t,
                int64_t count)
{
    const double least = t->least, most = t->most;
    for (int64_t j = 0; j < count; j++) {
        double x = sums[j] - *TERM(ROW_SUM) * TERM(B_ZERO)[j] - *TERM(A_ZERO) * TERM(COLUMN_SUM)[j];
        x = rint(x * (*TERM(A_SCALE) * TERM(B_SCALE)[j]) / TERM(OUT_SCALE)[j]) + TERM(OUT_ZERO)[j];
        x = isnan(x) ? 0 : x;
        x = x > least ? x : least;
        out[j] = (uint8_t)(int32_t)(x < most ? x : most);
    }
}

const td_requantize_kernel TD_VARIANT(td_requantize) = {row};
