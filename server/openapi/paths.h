/* The document's `paths`, from the router's table. */
#ifndef SERVER_OPENAPI_PATHS_H
#define SERVER_OPENAPI_PATHS_H

#include "core/base/buffer.h"

/* Each verb and each op has a path of its own. Fails if a route is not described. */
void emit_paths(td_buffer *out);

#endif
