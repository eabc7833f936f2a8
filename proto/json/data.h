/* A tensor's elements as nested JSON lists. */
#ifndef TD_PROTO_JSON_DATA_H
#define TD_PROTO_JSON_DATA_H

#include "proto/json/read.h"

/* The tensor has the shape of the nesting. With a NULL `dtype` it is bool if its first element is,
 * and otherwise untyped. Bad data is TD_BAD_TENSOR, and the message names the position. */
td_tensor *td_data_read(td_json data, const td_dtype *dtype);

void td_put_data(td_buffer *out, const td_tensor *tensor);
/* The most bytes that td_put_data can write. */
size_t td_data_size(td_dtype dtype, const td_shape *shape);
/* The rough cost of writing on one core, for each of those bytes. */
#define TD_DATA_NANOSECONDS 2.0

#endif
