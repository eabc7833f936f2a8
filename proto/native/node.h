/* One use of an op in JSON: an entry of `nodes`, or the body of a single op. */
#ifndef TD_PROTO_NATIVE_NODE_H
#define TD_PROTO_NATIVE_NODE_H

#include "core/graph/signature.h"
#include "core/program/draft.h"
#include "proto/json/read.h"

typedef struct td_node {
    const char *op;
    const td_signature *signature; /* NULL leaves the op for the draft to know or refuse */
    td_json_list inputs;
    td_json attrs;
    /* Gives the term of an input that is a tensor, a name, or not given. */
    td_term (*operand)(void *arg, size_t index, td_json value);
    void *arg;
    bool is_body; /* so each argument's place is its path */
} td_node;

/* Errors in the JSON get a place under "inputs" or "attrs". Then the result is NULL, and otherwise
 * any error is the draft's. */
td_term td_node_read(td_ctx *cx, td_arena *arena, td_draft *draft, const td_node *node);

/* A tensor as a constant, a name as itself, and null as none. */
td_term td_constant_read(td_draft *draft, td_json value);

#endif
