/* The forms in which a graph's definition is stored. A tag is written to the disk, so it keeps its
 * meaning for ever. */
#ifndef SERVER_STORE_GRAPH_FORMAT_H
#define SERVER_STORE_GRAPH_FORMAT_H

#include "server/store/item.h"

/* A JSON object, as PUT /v1/graphs/{name} takes. */
#define GRAPH_JSON "json"
/* An ONNX model without its weights, as td_onnx_import leaves it. */
#define GRAPH_ONNX "onnx"

/* The graph that those bytes define. Fails with TD_UNSUPPORTED if the tag is unknown. */
item *graph_restore(td_ctx *cx, const char *name, const char *tag, td_segment definition);

#endif
