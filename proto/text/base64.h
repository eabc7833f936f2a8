/* Base64, as in RFC 4648. */
#ifndef TD_PROTO_TEXT_BASE64_H
#define TD_PROTO_TEXT_BASE64_H

#include "core/base/buffer.h"
#include "proto/text/unicode.h"

size_t td_base64_encoded_size(size_t bytes);
void td_base64_encode(td_buffer *out, const void *bytes, size_t size);

/* Drops padding, and the line breaks of MIME by way of a copy in `arena`, then says how many bytes
 * the text holds. Fails with TD_BAD_TENSOR, as the next one does. */
bool td_base64_trim(td_ctx *cx, td_arena *arena, td_text *text, size_t *bytes);
/* Decodes trimmed text, in the standard or the URL alphabet. */
bool td_base64_decode(td_ctx *cx, td_text text, void *to);

#endif
