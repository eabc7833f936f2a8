/* What linear algebra needs of an instruction set and float type: the ends of its recursions. */
#ifndef TD_KERNEL_LINALG_KERNELS_H
#define TD_KERNEL_LINALG_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#define TD_MOST_SUBSTITUTED 64 /* rows */
#define TD_MOST_IN_LANE 8      /* rows or columns of a matrix that one lane of a vector works on */

/* A window on a matrix. Strides are in elements. */
typedef struct td_submatrix {
    char *data;
    int64_t rows, cols, row_stride, col_stride;
} td_submatrix;

/* What lies strictly below or above the diagonal of `square`, and a column for the diagonal. */
typedef struct td_triangle {
    td_submatrix square;
    td_submatrix pivots; /* with no data, they are ones */
    bool lower;
} td_triangle;

/* Systems that lie evenly apart: the first, and the steps in bytes from each to the next. */
typedef struct td_system_series {
    td_triangle t;
    td_submatrix x;
    int64_t count, square_step, pivots_step, x_step;
} td_system_series;

/* The same for td_lu_run, whose results are dense. */
typedef struct td_lu_series {
    td_submatrix from;
    int64_t count, from_step;
    void *columns, *signs;
    int64_t *orders;
} td_lu_series;

typedef struct td_linalg_kernels {
    /* `to` has dense rows. */
    void (*negate)(const td_submatrix *to, const td_submatrix *from);
    /* x = inverse(t) @ x, where x has dense rows. */
    void (*substitute)(const td_triangle *t, const td_submatrix *x);

    /* In place, on a square with dense rows. See linalg.h. */
    void (*cholesky)(const td_submatrix *a);
    void (*cholesky_back)(const td_submatrix *g, const td_submatrix *l);

    /* These two take dense columns. `eliminate` is LU in place, of a block that is not wide. Its
     * step j exchanges row j with the one that lies swaps[j] below it. */
    void (*eliminate)(const td_submatrix *a, int64_t *swaps);
    void (*exchange)(const td_submatrix *a, const int64_t *swaps, int64_t count);

    /* For matrices within TD_MOST_IN_LANE. */
    void (*substitute_in_lanes)(const td_system_series *s);
    void (*lu_in_lanes)(const td_lu_series *s);
} td_linalg_kernels;

#endif
