/* What a finished program tells about itself. Names live as long as the program. */
#ifndef TD_PROGRAM_INSPECT_H
#define TD_PROGRAM_INSPECT_H

#include "core/base/buffer.h"

/* In order of first use. */
td_names td_program_free_names(const td_program *program);
td_names td_program_outputs(const td_program *program);

/* The dtype that the signature gives that free name, or NULL. */
const td_dtype *td_program_declared_dtype(const td_program *program, const char *name);

/* A copy with each call() replaced by the graph that it names, so that its free names include
 * theirs. A program with no call() comes back as a new reference. td_eval_new does this itself. */
td_program *td_program_link(td_ctx *cx, td_program *program, const td_scope *scope);

/* Appends the program as Graphviz text. */
void td_program_write_dot(const td_program *program, td_buffer *out);

#endif
