/* What a finished program tells about itself. Names live as long as the program. */
#ifndef TD_PROGRAM_INSPECT_H
#define TD_PROGRAM_INSPECT_H

#include "core/base/buffer.h"
#include "core/program/draft.h"

typedef struct td_declarations {
    const td_declaration *const *items;
    size_t count;
} td_declarations;

/* In order of first use. */
td_names td_program_free_names(const td_program *program);
td_names td_program_outputs(const td_program *program);

/* In the order that it was given in. */
td_declarations td_program_signature(const td_program *program);
/* Whether a value or a free name has that name. */
bool td_program_has(const td_program *program, const char *name);
/* The stored tensor that the free name at `index` defaults to, or NULL if the signature has it. */
const char *td_program_fallback(const td_program *program, size_t index);

/* The dtype that the signature gives that free name, or NULL. */
const td_dtype *td_program_declared_dtype(const td_program *program, const char *name);

/* A copy with each call() replaced by the graph that it names, so that its free names include
 * theirs, and with each `x.shape` read as a name or as a property, by what `scope` and `inputs`
 * have. A program with neither comes back as a new reference. td_eval_new does this itself. */
td_program *td_program_link(td_ctx *cx, td_program *program, const td_scope *scope,
                            td_tensors inputs);

/* Appends the program as Graphviz text. */
void td_program_write_dot(const td_program *program, td_buffer *out);

#endif
