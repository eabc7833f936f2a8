/* Adopting, reordering, widening and converting the elements of uploads. */
#include "proto/format/packed.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/kernel/copy.h"
#include "core/kernel/pointwise.h"
#include "core/tensor/tensor.h"
#include "proto/pieces.h"
#include "proto/text/number.h"

enum {
    BLOCK = 512,
    PIECE = 64 * BLOCK
};

bool td_packed_shape(td_ctx *cx, td_code code, size_t bytes, td_hint *type)
{
    size_t size = td_dtype_size(type->dtype);
    if (!type->has_shape) {
        type->shape = (td_shape){1, {(int64_t)(bytes / size)}};
        return bytes % size == 0 ||
               td_fail(cx, code, "%zu bytes are not a whole number of %s elements", bytes,
                       td_dtype_name(type->dtype));
    }
    size_t needed = (size_t)td_shape_count(&type->shape) * size;
    return bytes == needed ||
           td_fail(cx, code,
                   "shape %s needs %zu bytes of data at %zu an element, but there are %zu%s",
                   td_shape_show(&type->shape).text, needed, size, bytes,
                   bytes < needed ? ": is it cut off?" : "");
}

td_tensor *td_packed_take(td_ctx *cx, td_body *body, size_t offset, td_dtype dtype,
                          const td_shape *shape)
{
    size_t size = td_dtype_size(dtype), bytes = (size_t)td_shape_count(shape) * size;
    const char *data = bytes ? body->data + offset : NULL;
    if (!body->block || bytes < TD_LARGE_BLOCK || body->size - bytes > bytes / 8 ||
        (uintptr_t)data % size)
        return td_tensor_new(cx, dtype, shape, data);
    td_tensor *tensor = td_tensor_adopt(cx, dtype, shape, body->block, (char *)data);
    if (tensor)
        body->block = NULL;
    return tensor;
}

/* Ends a step from one tensor to the next, of which only one lives on. */
static td_tensor *replace(td_ctx *cx, td_tensor *old, td_tensor *made)
{
    td_tensor_unref(old);
    if (!td_failed(cx))
        return made;
    td_tensor_unref(made);
    return NULL;
}

td_tensor *td_from_column_major(td_ctx *cx, td_tensor *tensor)
{
    if (!tensor || tensor->shape.rank < 2 || !tensor->bytes)
        return tensor;
    td_tensor *made = td_tensor_new(cx, tensor->dtype, &tensor->shape, NULL);
    if (made) {
        td_view from = td_tensor_view(tensor), to = td_tensor_view(made);
        from.strides[0] = 1;
        for (int axis = 1; axis < from.shape.rank; axis++)
            from.strides[axis] = from.strides[axis - 1] * from.shape.dims[axis - 1];
        made->untyped = tensor->untyped;
        td_copy(cx, &to, &from);
    }
    return replace(cx, tensor, made);
}

static void swap_bytes(td_tensor *tensor)
{
    size_t size = td_dtype_size(tensor->dtype), count = tensor->bytes / size;
    uint16_t *twos = tensor->data;
    uint32_t *fours = tensor->data;
    uint64_t *eights = tensor->data;
    for (size_t i = 0; size == 2 && i < count; i++)
        twos[i] = __builtin_bswap16(twos[i]);
    for (size_t i = 0; size == 4 && i < count; i++)
        fours[i] = __builtin_bswap32(fours[i]);
    for (size_t i = 0; size == 8 && i < count; i++)
        eights[i] = __builtin_bswap64(eights[i]);
}

static td_tensor *widen(td_ctx *cx, td_tensor *tensor)
{
    int64_t count = td_shape_count(&tensor->shape);
    if (tensor->dtype == TD_INT64) {
        const uint64_t *values = tensor->data;
        for (int64_t i = 0; i < count; i++) {
            if (values[i] > INT64_MAX) {
                td_report(cx, TD_BAD_TENSOR, "%s is %" PRIu64 ", which int64 cannot hold",
                          td_position_show(&tensor->shape, i).text, values[i]);
                return replace(cx, tensor, NULL);
            }
        }
        return tensor;
    }
    td_tensor *made =
        td_tensor_new(cx, tensor->dtype == TD_INT16 ? TD_INT32 : TD_INT64, &tensor->shape, NULL);
    for (int64_t i = 0; made && i < count; i++) {
        if (tensor->dtype == TD_INT16)
            ((int32_t *)made->data)[i] = ((const uint16_t *)tensor->data)[i];
        else
            ((int64_t *)made->data)[i] = ((const uint32_t *)tensor->data)[i];
    }
    return replace(cx, tensor, made);
}

td_tensor *td_unpack(td_ctx *cx, td_tensor *tensor, td_packing packing)
{
    if (!tensor)
        return NULL;
    if (tensor->dtype == TD_BOOL)
        for (uint8_t *at = tensor->data, *end = at + tensor->bytes; at < end; at++)
            *at = *at != 0;
    if (packing.big_endian)
        swap_bytes(tensor);
    if (packing.column_major)
        tensor = td_from_column_major(cx, tensor);
    return tensor && packing.is_unsigned ? widen(cx, tensor) : tensor;
}

/* Casts, then compares the elements before and after in a dtype that holds both. */
typedef struct conversion {
    const td_tensor *from, *to;
    td_dtype wide;
    td_pointwise_fn *cast, *widen_from, *widen_to;
    _Atomic int64_t first_lost;
} conversion;

typedef union wide_block {
    double reals[BLOCK];
    int64_t integers[BLOCK];
} wide_block;

static bool is_lost(const conversion *c, const wide_block *before, const wide_block *after,
                    size_t i)
{
    if (c->wide == TD_INT64)
        return before->integers[i] != after->integers[i];
    if (td_is_float(c->to->dtype))
        return isinf(after->reals[i]) && !isinf(before->reals[i]);
    return before->reals[i] != after->reals[i] || before->reals[i] == 0x1p63; /* saturates unseen */
}

static void convert_piece(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    conversion *c = arg;
    int64_t end = td_min((piece + 1) * PIECE, td_shape_count(&c->from->shape));
    for (int64_t first = piece * PIECE; first < end; first += BLOCK) {
        size_t count = (size_t)td_min(BLOCK, end - first);
        const char *from = (char *)c->from->data + (size_t)first * td_dtype_size(c->from->dtype);
        char *to = (char *)c->to->data + (size_t)first * td_dtype_size(c->to->dtype);
        wide_block before, after;
        c->cast(count, to, from, NULL, NULL);
        c->widen_from(count, &before, from, NULL, NULL);
        c->widen_to(count, &after, to, NULL, NULL);
        for (size_t i = 0; i < count; i++) {
            if (!is_lost(c, &before, &after, i))
                continue;
            int64_t index = first + (int64_t)i, seen = c->first_lost;
            while (index < seen && !atomic_compare_exchange_weak(&c->first_lost, &seen, index))
                ;
            return;
        }
    }
}

static void refuse_element(td_ctx *cx, const td_tensor *from, int64_t index, td_dtype dtype)
{
    char text[TD_NUMBER_ROOM];
    const char *element = (char *)from->data + (size_t)index * td_dtype_size(from->dtype);
    const char *end = td_number_printer(from->dtype)(text, from->dtype, element);
    td_report(cx, TD_BAD_TENSOR, "%s is %.*s, which %s cannot hold",
              from->shape.rank ? td_position_show(&from->shape, index).text : "the data",
              (int)(end - text), text, td_dtype_name(dtype));
}

td_tensor *td_to_dtype(td_ctx *cx, td_tensor *tensor, td_dtype dtype)
{
    if (!tensor || tensor->dtype == dtype)
        return tensor;
    int64_t count = td_shape_count(&tensor->shape);
    td_dtype wide = td_is_float(tensor->dtype) || td_is_float(dtype) ? TD_FLOAT64 : TD_INT64;
    td_tensor *made = td_tensor_new(cx, dtype, &tensor->shape, NULL);
    conversion c = {.from = tensor,
                    .to = made,
                    .wide = wide,
                    .cast = td_cast_kernel(cx->isa, tensor->dtype, dtype),
                    .widen_from = td_cast_kernel(cx->isa, tensor->dtype, wide),
                    .widen_to = td_cast_kernel(cx->isa, dtype, wide),
                    .first_lost = count};
    if (made && td_run_pieces(cx, td_ceil_div(count, PIECE), convert_piece, &c) &&
        c.first_lost < count)
        refuse_element(cx, tensor, c.first_lost, dtype);
    return replace(cx, tensor, made);
}
