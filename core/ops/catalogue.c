/* Looking ops up in the list. */
#include "core/ops/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/base/suggest.h"
#include "core/ops/list.h"

typedef struct named_op {
    const char *name;
    const td_op *op;
} named_op;

#define OP(id) {#id, &td_op_##id},
#define ALIAS(alias, id) {#alias, &td_op_##id},
#define FAMILY_OPS(title, OPS) OPS(OP)
#define FAMILY(title, OPS) {title, sizeof((named_op[]){OPS(OP)}) / sizeof(named_op)},

/* The ops, then their aliases. */
static const named_op names[] = {TD_FAMILIES(FAMILY_OPS) TD_ALIASES(ALIAS)};

static const struct {
    const char *title;
    size_t size;
} families[] = {TD_FAMILIES(FAMILY)};

size_t td_catalogue_size(void)
{
    return sizeof((named_op[]){TD_FAMILIES(FAMILY_OPS)}) / sizeof(named_op);
}

const td_signature *td_catalogue_entry(size_t index)
{
    return &names[index].op->signature;
}

const char *td_catalogue_family(size_t index)
{
    size_t family = 0;
    while (index >= families[family].size)
        index -= families[family++].size;
    return families[family].title;
}

const char *td_catalogue_alias(const td_signature *signature, int nth)
{
    for (size_t i = td_catalogue_size(); i < TD_COUNT_OF(names); i++)
        if (&names[i].op->signature == signature && nth-- == 0)
            return names[i].name;
    return NULL;
}

/* Names from NumPy, SciPy and PyTorch, for which the nearest spelling would mislead. */
static const char *advice_on(const char *name)
{
    static const td_name_pair habits[] = {
        {" view ", "write reshape(x, [2, 3])"},
        {" t ", "write x.T"},
        {" detach ", "write stop_gradient(x)"},
        {" float double half int long to ", "write cast(x, \"float32\"), or another dtype"},
        {" cat hstack vstack column_stack append cbind rbind ",
         "use concat or stack, with an axis"},
        {" array asarray tensor c ", "a list in [] is a tensor already"},
        {" item numpy print ", "leave it out, since the last value is the output"},
        {" randn ", "use normal"},
        {" rand ", "use uniform"},
        {" ln ", "use log"},
        {" expit ", "use sigmoid"},
        {" logit ", "write log(p) - log1p(-p)"},
        {" accumulate ", "use cumsum, cumprod, cummax or cummin"},
        {" gradient ", "use grad for a derivative, or diff for differences"},
        {" percentile ", "write quantile(x, p / 100)"},
        {" average ", "use mean, or write sum(w * x) / sum(w)"},
        {" nanmax nanmin ", "write max(nan_to_num(x, -inf)), or min with inf"},
        {" nanvar nanstd ", "write nanmean((x - nanmean(x)) ** 2), and its sqrt"},
        {" count_nonzero ", "write sum(x != 0)"},
        {" bincount ", "write index_add(zeros(n), x, 1)"},
        {" histogram digitize ", "searchsorted gives each value's bin, and index_add counts them"},
        {" unique nonzero argwhere ", "no shape can depend on data, so use where or sort"},
        {" split chunk unbind ", "write a, b = x[:n], x[n:], or a, b = x for its rows"},
        {" meshgrid ", "write X, Y = x[None, :], y[:, None], which broadcast"},
        {" polyval ", "write x[..., None] ** flip(arange(len(p))) @ p"},
        {" radians deg2rad ", "write x * pi / 180"},
        {" degrees rad2deg ", "write x * 180 / pi"},
        {" hypot ", "write norm([a, b], 0)"},
        {" exp2 ", "write 2.0 ** x"},
        {" cbrt ", "write sign(x) * abs(x) ** (1 / 3)"},
        {" pnorm ndtr ", "write erfc(-x / sqrt(2)) / 2"},
        {" ifelse ", "use where"},
        {" pmax fmax ", "use maximum"},
        {" pmin fmin ", "use minimum"},
        {" rowSums colSums rowMeans colMeans ",
         "use sum or mean: of rows with axis=1, of columns 0"},
        {" copy clone contiguous ", "leave it out, since values never change"},
        {" linear ", "write x @ W.T + b"},
        {" inverse ", "use inv"},
        {" chol cho_factor ", "use cholesky, which gives the lower factor"},
        {" cho_solve cholesky_solve ", "write solve_triangular(L, solve_triangular(L, b, "
                                       "lower=true), lower=true, transpose=true)"},
        {" triangular_solve forwardsolve backsolve ", "use solve_triangular"},
        {" lu lu_factor lu_solve ", "use solve: a program factorises each matrix only once"},
        {" slogdet ", "an op has one result, so use logabsdet, or logdet for a positive sign"},
        {" pinv qr ", "use lstsq, if the columns are independent"},
        {" eig eigh eigvals eigvalsh eigen svd svdvals matrix_rank cond ",
         "no op finds eigenvalues or singular values, so do that in the client"},
        {" expm matrix_exp logm sqrtm matrix_power ",
         "no op is such a function of a matrix, so write it with @, or do it in the client"},
    };
    char word[20];
    bool fits = !strchr(name, ' ') && snprintf(word, sizeof word, " %s ", name) < (int)sizeof word;
    for (size_t i = 0; fits && i < TD_COUNT_OF(habits); i++)
        if (strstr(habits[i].key, word))
            return habits[i].value;
    return NULL;
}

const td_signature *td_catalogue_find(td_ctx *cx, td_code code, const char *name)
{
    for (size_t i = 0; i < TD_COUNT_OF(names); i++)
        if (names[i].name[0] == name[0] && strcmp(names[i].name, name) == 0)
            return &names[i].op->signature;
    td_suggestion nearest = {.unknown = name};
    for (size_t i = 0; i < TD_COUNT_OF(names); i++)
        td_suggest(&nearest, names[i].name);
    if (advice_on(name))
        snprintf(nearest.text, sizeof nearest.text, "; %s", advice_on(name));
    td_report(cx, code, "there is no op \"%.255s\"%s", name, nearest.text);
    return NULL;
}

const td_op *td_catalogue_op(const td_signature *signature)
{
    return TD_CONTAINER_OF(signature, const td_op, signature);
}
