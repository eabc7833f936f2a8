/* An ONNX file as parsed messages, and the tensors and names in them. */
#ifndef TD_PROTO_ONNX_FILE_H
#define TD_PROTO_ONNX_FILE_H

#include "proto/onnx/onnx.h"
#include "proto/onnx/schema.pb-c.h"

typedef ProtobufCBinaryData td_onnx_bytes;
typedef Td__Onnx__Attribute td_onnx_attribute;
typedef Td__Onnx__Function td_onnx_function;
typedef Td__Onnx__Graph td_onnx_graph;
typedef Td__Onnx__Node td_onnx_node;
typedef Td__Onnx__Port td_onnx_port;
typedef Td__Onnx__Tensor td_onnx_tensor;

/* Start one with the first three, and end it with td_onnx_file_fini. */
typedef struct td_onnx_file {
    td_ctx *cx;
    const char *name; /* of the graph */
    const td_onnx_files *files;

    Td__Onnx__Model *model;
    td_arena arena;
    TD_LIST(void *) blocks; /* what is too large for the arena */
    size_t allowance;       /* the bytes that parsing may still ask for */
    size_t requests;
} td_onnx_file;

/* ---- file.c ---- */

/* On success the model has a graph. Nothing points into the body. */
bool td_onnx_parse(td_onnx_file *f, const td_body *body);
void td_onnx_file_fini(td_onnx_file *f);

/* A tensor of a parsed field's bytes, which it takes over if they are many. */
td_tensor *td_onnx_adopt(td_onnx_file *f, td_dtype dtype, const td_shape *shape,
                         td_onnx_bytes bytes);

/* The model as it now is, without the fields that we do not read. */
td_segment td_onnx_pack(td_onnx_file *f, td_arena *arena);

/* ---- tensor.c ---- */

/* With `keep`, the message holds the elements afterwards, even if they were external. Without, it
 * holds none. */
td_tensor *td_onnx_tensor_read(td_onnx_file *f, td_onnx_tensor *t, bool keep);
void td_onnx_tensor_clear(td_onnx_tensor *t);

/* ---- names.c. The results live in the file's arena, and are "" after an error. ---- */

/* The name with its odd bytes escaped. Different names give different keys. */
const char *td_onnx_key(td_onnx_file *f, td_onnx_bytes name);
/* "{prefix}.{name}", or `name` if `prefix` is NULL. If that is no valid name, or with `distinct`,
 * it is mended and ends in a checksum of what it was. */
const char *td_onnx_name(td_onnx_file *f, const char *prefix, td_onnx_bytes name, bool distinct);

#endif
