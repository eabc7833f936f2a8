/* The bodies and replies of verbs and ops, from the tables that the daemon reads them by. */
#ifndef SERVER_OPENAPI_CALLS_H
#define SERVER_OPENAPI_CALLS_H

#include "core/base/buffer.h"
#include "core/graph/signature.h"

const char *verb_summary(td_verb verb);

/* An operation's `requestBody`. */
void emit_verb_body(td_buffer *out, td_verb verb, bool stored);
void emit_op_body(td_buffer *out, const td_signature *op);

/* Members of the components: for each verb a response of its name, and the schemas of replies. */
void emit_verb_responses(td_buffer *out);
void emit_reply_schemas(td_buffer *out);

#endif
