/* Hands float products to CBLAS. No other file depends on whether there is one. */
#include "core/kernel/blas.h"

#include <limits.h>

#include "core/base/arith.h"
#include "core/tensor/dtype.h"

enum {
    LEAST_SIDE = 32,
    LEAST_MULTIPLIES = 1 << 20
};

static bool is_row_major(const td_matrix *x)
{
    return x->col_stride == 1;
}

static int64_t leading_stride(const td_matrix *x)
{
    return is_row_major(x) ? x->row_stride : x->col_stride;
}

static bool readable(const td_matrix *x, int64_t rows, int64_t cols)
{
    return (is_row_major(x) || x->row_stride == 1) && leading_stride(x) <= INT_MAX &&
           leading_stride(x) >= (is_row_major(x) ? cols : rows);
}

bool td_blas_takes(td_dtype dtype, const td_product *p)
{
    return td_blas_present() && td_is_float(dtype) &&
           td_min(p->m, td_min(p->n, p->k)) >= LEAST_SIDE &&
           (double)p->m * (double)p->n * (double)p->k >= LEAST_MULTIPLIES &&
           p->c_stride <= INT_MAX && readable(&p->a, p->m, p->k) && readable(&p->b, p->k, p->n);
}

#ifdef TD_BLAS

#include <pthread.h>

#if __has_include(<mkl_cblas.h>)
#include <mkl_cblas.h>
#else
#include <cblas.h>
#endif

/* CBLAS has no standard way to set a thread count. Those that the library lacks are NULL. */
static void set_openblas_threads(int) __attribute__((weakref("openblas_set_num_threads")));
static void set_mkl_threads(int) __attribute__((weakref("MKL_Set_Num_Threads")));
static void set_blis_threads(int64_t) __attribute__((weakref("bli_thread_set_num_threads")));
static void set_openmp_threads(int) __attribute__((weakref("omp_set_num_threads")));

static void limit_library(void)
{
    if (set_openblas_threads)
        set_openblas_threads(1);
    if (set_mkl_threads)
        set_mkl_threads(1);
    if (set_blis_threads)
        set_blis_threads(1);
}

static void stay_on_this_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, limit_library);
    if (set_openmp_threads) /* a setting of each thread */
        set_openmp_threads(1);
}

bool td_blas_present(void)
{
    return true;
}

void td_blas_multiply(td_dtype dtype, const td_product *p)
{
    stay_on_this_thread();
    int a_form = is_row_major(&p->a) ? CblasNoTrans : CblasTrans, lda = (int)leading_stride(&p->a);
    int b_form = is_row_major(&p->b) ? CblasNoTrans : CblasTrans, ldb = (int)leading_stride(&p->b);
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, ldc = (int)p->c_stride;
    const void *a = p->a.data, *b = p->b.data;
    void *c = p->c;
    if (dtype == TD_FLOAT32)
        cblas_sgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, a, lda, b, ldb, p->accumulate, c,
                    ldc);
    else
        cblas_dgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, a, lda, b, ldb, p->accumulate, c,
                    ldc);
}

#else

bool td_blas_present(void)
{
    return false;
}

void td_blas_multiply(td_dtype dtype, const td_product *part)
{
    (void)dtype;
    (void)part;
}

#endif
