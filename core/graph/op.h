/* The op descriptor. An op plays one or both of two parts:
 *  - An entry of the catalogue has a signature and `build`, which checks what the user gave and
 *    writes the op out in primitives.
 *  - A primitive is what nodes are made of. It has derivative rules, and one way to run. */
#ifndef TD_GRAPH_OP_H
#define TD_GRAPH_OP_H

#include "core/graph/graph.h"
#include "core/graph/signature.h"
#include "core/kernel/pointwise.h"

/* An attribute's value, which is its default if it was not `given`. */
typedef struct td_attr {
    bool given;
    bool whole;      /* FLOAT: `integer` holds it exactly */
    int64_t integer; /* BOOL and INT */
    double number;
    const int64_t *ints; /* INTS, flattened */
    int count;
    int depth;     /* INTS: 0 for one integer, 1 for a list, 2 for a list of lists */
    int rows;      /* INTS: the items of the outer list, */
    int first_row; /* and how many of `ints` came from the first of them */
    bool ragged;   /* INTS: another of them had more or fewer */
    const char *text;
    td_dtype dtype;
    const struct td_index *index;
} td_attr;

static inline td_attr td_int_attr(int64_t value)
{
    return (td_attr){.given = true, .whole = true, .integer = value, .number = (double)value};
}

typedef struct td_args {
    const td_op *op;
    const td_val *in; /* NULL where an optional input is left out */
    int inputs;
    td_attr attr[TD_MAX_ATTRS]; /* in the signature's order */
    td_dtype dtype;             /* what the inputs were promoted to, before any widening */
    bool untyped;
    int site; /* differs for each op of a program, to tell random draws apart */
} td_args;

/* What td_apply does to the inputs' dtypes before `build`, and to the result's after it. The wide
 * dtypes are those with arithmetic kernels: float32, float64 and int64. */
typedef enum td_typing {
    TD_TYPES_OWN,        /* nothing */
    TD_TYPES_SAME,       /* promotes the inputs to one dtype */
    TD_TYPES_PRODUCT,    /* the same, unless all are 8-bit integers */
    TD_TYPES_NUMBER,     /* promotes and widens them, and narrows the result again */
    TD_TYPES_FLOAT,      /* the same, with integers and bools becoming untyped floats */
    TD_TYPES_ACCUMULATE, /* the same as NUMBER, but integers and bools stay int64 */
    TD_TYPES_TEST        /* promotes; the result is bools or indices, and is left alone */
} td_typing;

/* One run of a primitive. Its results are dense, and not all empty. Its inputs may have any
 * strides, even those that another primitive has just written: a plan can move a value to another
 * layout. */
typedef struct td_launch {
    const void *params;
    const td_view *in, *out; /* `out` follows `in` in one array */
    int inputs, outputs;
    void *workspace;
    td_tensor *const *sources; /* if not NULL: for each input, the caller's tensor under it */
} td_launch;

/* How an operand takes part when a step runs on a band of rows. */
typedef struct td_row_cut {
    int axis;       /* along which the rows run, or TD_UNCUT */
    td_kernel fold; /* for a result that is uncut: what joins those of two bands */
} td_row_cut;

#define TD_UNCUT (-1)

/* The first axis whose size is not 1, or else the last. */
int td_leading_axis(const td_shape *shape);
/* A `cut` along the first input's leading axis, for the operands of its rank that have the rows. */
bool td_cut_leading_axis(const td_launch *l, int64_t rows, td_row_cut *cuts);

struct td_op {
    td_signature signature;

    /* ---- An entry of the catalogue ---- */
    td_val (*build)(td_builder *b, const td_args *a);
    td_typing types;
    unsigned exempt; /* a bit for each input that takes no part in promotion, such as indices */

    /* ---- Derivatives. With neither `jvp` nor `expand`, the derivative is zero. ---- */

    /* The tangent of the first result, from those of the inputs, of which some may be NULL. Further
     * results are aids to other rules, and have none. */
    td_val (*jvp)(td_builder *b, const td_node *s, const td_val *dx);
    /* For a primitive that jvp rules apply to tangents: sets dx[i] for each `linear` input. */
    void (*transpose)(td_builder *b, const td_node *s, td_val dy, td_val *dx);
    /* The results in other primitives. Stands in for a missing `jvp`, or a missing way to run. */
    void (*expand)(td_builder *b, const td_node *s, td_val *results);
    /* A cheaper value that equals the only result, or NULL. Used after all differentiation. */
    td_val (*simplify)(td_builder *b, const td_node *s);
    /* The only result for a batch: it and all of `in` have a new first axis. `shared` has a bit for
     * each input that is only broadcast along it. An op without one runs once for each member. */
    td_val (*batch)(td_builder *b, const td_node *s, const td_val *in, unsigned shared);

    /* ---- The way to run: one of these four ---- */

    /* A pointwise kernel, which joins fused loops. */
    td_kernel kernel;
    /* A fold over the axes on which the result has size 1, which may end a fused loop. */
    td_kernel fold;
    /* Turns a view of the only input into one of the result, with `offset` bytes to add to its
     * data. False if that takes a dense copy first. */
    bool (*view)(const td_node *s, td_view *view, int64_t *offset);
    bool (*run)(td_ctx *cx, const td_launch *l);

    /* Optional, beside `run`. They see no data. */
    size_t (*workspace)(const td_ctx *cx, const td_launch *l);
    double (*cost)(const td_launch *l); /* nanoseconds; the default is a few for each element */
    /* Whether `run` can take a band of `rows` rows at a time, on one thread and without failing.
     * `cuts` has an entry for each operand, which comes as uncut and summed. A result may be cut
     * only along its leading axis. */
    bool (*cut)(const td_launch *l, int64_t rows, td_row_cut *cuts);
    bool in_place; /* the first result may be given the very memory of the first input */
};

/* A cast is pointwise too, with a kernel that depends on two dtypes. */
#define TD_KERNEL_CAST TD_KERNEL_COUNT

/* For writing descriptors. */
#define TD_PRIMITIVE(op_name) .signature.name = (op_name)
#define TD_OP(op_name, op_doc, ...) \
    TD_PRIMITIVE(op_name), .signature.doc = (op_doc), .signature.inputs = {__VA_ARGS__}
#define TD_SOURCE(op_name, op_doc) TD_OP(op_name, op_doc, NULL), TD_DISCRETE
#define TD_DISCRETE .signature.discrete = true
#define TD_ATTRS(...) .signature.attrs = {__VA_ARGS__}
/* clang-format off */
#define TD_REQUIRED(attr, type) {.name = (attr), .kind = TD_ATTR_##type, .required = true}
#define TD_OPTIONAL(attr, type) {.name = (attr), .kind = TD_ATTR_##type}
#define TD_DEFAULT(attr, type, value) \
    {.name = (attr), .kind = TD_ATTR_##type, .fallback = #value, .number = (value)}
#define TD_DEFAULT_TEXT(attr, type, value) \
    {.name = (attr), .kind = TD_ATTR_##type, .fallback = #value}
/* The first word is the default. td_choice gives the place of the one that was chosen. */
#define TD_CHOICE(attr, first, ...) \
    {.name = (attr), .kind = TD_ATTR_TEXT, .fallback = #first, .choices = {first, __VA_ARGS__}}
/* clang-format on */

#endif
