/* Writing a program, one expression at a time. Every reader of programs (text, `nodes`, a single
 * op) goes through this.
 *
 * A draft keeps its first error in its context and goes on returning expressions, so a reader
 * checks only td_draft_finish. Everything passed in is copied or referenced. */
#ifndef TD_PROGRAM_DRAFT_H
#define TD_PROGRAM_DRAFT_H

#include "core/tensord.h"

typedef struct td_draft td_draft;
typedef const struct td_expr *td_term;

/* `keyword` is NULL for an argument that is given by position. */
typedef struct td_argument {
    const char *keyword;
    td_term value;
} td_argument;

/* An entry of a signature. */
typedef struct td_declaration {
    const char *name;
    bool has_dtype, has_shape;
    td_dtype dtype;
    td_shape shape;
    const char *words[TD_MAX_RANK]; /* "batch" in place of a dimension, or NULL */
} td_declaration;

td_draft *td_draft_new(td_ctx *cx);
/* Always frees the draft. NULL if anything failed, or if `draft` is. */
td_program *td_draft_finish(td_draft *draft);

/* The place, such as "nodes/3", that errors in what follows will name, now or at a call. */
void td_draft_at(td_draft *draft, const char *place);

/* Says that the draft is one node that has no place. Its errors are then at "inputs/0",
 * "attrs/axis" and so on, or at the place that td_draft_move gave the argument. */
void td_draft_single_op(td_draft *draft);
void td_draft_move(td_draft *draft, td_term term, const char *place);

td_term td_draft_none(td_draft *draft);
td_term td_draft_bool(td_draft *draft, bool value);
td_term td_draft_integer(td_draft *draft, int64_t value);
td_term td_draft_number(td_draft *draft, double value);
td_term td_draft_text(td_draft *draft, const char *text);
td_term td_draft_list(td_draft *draft, const td_term *items, size_t count);
td_term td_draft_tensor(td_draft *draft, td_tensor *constant);
/* The latest value of that name, or else a free name. */
td_term td_draft_name(td_draft *draft, const char *name);

/* A node as JSON gives it: `inputs` by position, where td_draft_none skips an optional one, and
 * those past the op's own fill its attributes; all of them are the list of an op that takes one.
 * Every one of `attrs` has a keyword. */
td_term td_draft_node(td_draft *draft, const char *op, const td_term *inputs, size_t input_count,
                      const td_argument *attrs, size_t attr_count);

void td_draft_assign(td_draft *draft, const char *name, td_term value);

/* Adds the statements of a program's text. */
void td_draft_parse(td_draft *draft, const char *text, size_t length);

/* These come after the statements, and check their names against them. With no td_draft_output, the
 * output is the last value. */
void td_draft_output(td_draft *draft, const char *name);
void td_draft_bind(td_draft *draft, const char *free_name, const char *stored_name);
void td_draft_declare(td_draft *draft, const td_declaration *declaration);

#endif
