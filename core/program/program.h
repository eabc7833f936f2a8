/* The untyped program: a list of expressions, each after the ones that it uses. */
#ifndef TD_PROGRAM_PROGRAM_H
#define TD_PROGRAM_PROGRAM_H

#include "core/base/map.h"
#include "core/graph/op.h"
#include "core/program/draft.h"

#define TD_MAX_NAME_BYTES 255

typedef enum td_expr_kind {
    /* Literals, and the parts of an index. */
    TD_EXPR_NONE,
    TD_EXPR_BOOL,
    TD_EXPR_INTEGER,
    TD_EXPR_NUMBER,
    TD_EXPR_TEXT,
    TD_EXPR_TENSOR,
    TD_EXPR_LIST,
    TD_EXPR_ELLIPSIS,
    TD_EXPR_RANGE, /* start, stop, step */

    /* Nodes. */
    TD_EXPR_FREE,
    TD_EXPR_APPLY,    /* the op's inputs, then its attributes */
    TD_EXPR_INDEX,    /* the value, then the items between its brackets */
    TD_EXPR_REPLACE,  /* the same, then what goes in the place that they pick */
    TD_EXPR_DTYPE,    /* of its one argument; for attributes, as it has no value */
    TD_EXPR_GRAD,     /* y, x */
    TD_EXPR_CALL,     /* by keyword; gone after linking */
    TD_EXPR_PROPERTY, /* the free name "x.shape", then x; gone after linking */
    TD_EXPR_FOREIGN,  /* one result of a td_foreign_op: its inputs, then literals by keyword */
    TD_EXPR_CONFORM   /* a called graph's input, held to its signature */
} td_expr_kind;

/* An operator of another format, which that format's reader writes out in our ops. */
typedef struct td_foreign_op {
    const char *name;
    /* `in` has a value for each input of `e`, or NULL where one is left out. */
    td_val (*build)(td_builder *b, td_term e, const td_val *in);
} td_foreign_op;

typedef struct td_expr {
    td_expr_kind kind;
    int id;
    int count;
    bool named;    /* so grad() may be taken by it, and it must stay a value of its own */
    td_term *args; /* NULL where one is left out */
    td_place place;
    union {
        int64_t integer; /* BOOL and INTEGER; for FREE, its index among the free names */
        double number;
        const char *text;
        td_tensor *tensor;
        const td_op *op;
        struct {
            int depth;
            bool plain;    /* holds nothing but unnamed numbers, bools and such lists */
            size_t leaves; /* a list may be used twice, so these can outnumber the expressions */
        } list;
        struct {
            const char *graph, *output;
            const char **keywords;
        } call;
        struct {
            const td_foreign_op *op;
            const char **keywords; /* NULL for each input */
            uint16_t version, result, results;
        } foreign;
        struct {
            const td_declaration *declaration;
            int scope; /* a word such as "batch" is one size throughout its scope */
        } conform;
    };
} td_expr;

typedef struct td_free_name {
    td_term expr;
    const char *stored; /* the tensor that it defaults to */
    const td_declaration *declaration;
    bool presumed; /* only `bind` or the signature has it, so a call() must bring it in */
} td_free_name;

struct td_program {
    atomic_long refs;
    td_arena arena;
    TD_LIST(td_expr *) exprs;
    TD_LIST(td_free_name) frees;
    TD_LIST(const char *) free_names, outputs;
    TD_LIST(const td_declaration *) signature;
    td_map free_index;     /* name to index */
    td_map values;         /* name to the last expression assigned to it */
    const char *last_name; /* that was assigned; linking does not keep it */
    int nodes;
    int scopes, call_depth;
    bool has_calls, has_properties;
    bool is_single_op; /* see td_draft_single_op */
    td_digest digest;  /* of all of the above */
};

struct td_draft {
    td_ctx *cx;
    td_program *program;
    td_hasher hasher;
    td_place place;
    td_expr failed; /* what is returned after an error */
};

/* The last value of that name, or else the free name, or else NULL with an error. */
td_term td_program_find(td_ctx *cx, const td_program *program, const char *name);
/* The index of that free name, or -1 with an error. */
int td_program_find_free(td_ctx *cx, const td_program *program, const char *name);

/* ---- For the readers inside the library ---- */

/* Adds a copy of `expr`, with its arguments and whatever it points to, at the draft's place. */
td_term td_draft_add(td_draft *draft, td_expr expr);
/* The free name, even if a value has that name too. */
td_term td_draft_free_name(td_draft *draft, const char *name);
/* Sets the value's `named`, and returns it. */
td_term td_draft_mark_named(td_draft *draft, td_term value);
/* `name(args)` as a program's text has it, where `name` is an op, `grad` or `call`. */
td_term td_draft_call(td_draft *draft, const char *name, const td_argument *args, size_t count);
/* Gives each name one of the `count` items of `value`. */
void td_draft_unpack(td_draft *draft, const char *const *names, size_t count, td_term value);
/* For `x[i] = value`: x with that in the place of `part`, which is the INDEX x[i]. */
td_term td_draft_replace(td_draft *draft, td_term part, td_term value);
/* An op with its first two arguments, of which `y` may be NULL. */
td_term td_draft_apply(td_draft *draft, const td_op *op, td_term x, td_term y);
/* Records an error at the draft's place, and returns a stand-in. */
td_term td_draft_reject(td_draft *draft, td_code code, const char *format, ...) TD_PRINTF(3);

#endif
