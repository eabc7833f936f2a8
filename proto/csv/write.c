/* A tensor as rows of numbers, with commas and no header. */
#include <string.h>

#include "core/tensor/shape.h"
#include "proto/csv/table.h"

enum {
    ELEMENTS_AT_A_TIME = 4096
};

/* JSON's words for what is not finite lose their quotes. */
static char *print(char *to, td_dtype dtype, const void *from)
{
    char *end = td_number_printer(dtype)(to, dtype, from);
    if (*to != '"')
        return end;
    memmove(to, to + 1, (size_t)(end - to - 2));
    return end - 2;
}

void td_csv_write(td_payload *payload, const td_contents *contents)
{
    const td_tensor *tensor = contents->tensors.items[0].tensor;
    td_buffer *out = &payload->text;
    if (tensor->shape.rank > 2) {
        td_report(out->cx, TD_NOT_ACCEPTABLE,
                  "csv holds up to two axes, and the shape is %s; slice it, or ask for npy",
                  td_shape_show(&tensor->shape).text);
        return;
    }
    td_dtype dtype = tensor->dtype == TD_BOOL ? TD_UINT8 : tensor->dtype;
    int64_t count = td_shape_count(&tensor->shape), column = 0;
    int64_t width = tensor->shape.rank == 2 ? tensor->shape.dims[1] : 1;
    const char *from = tensor->data;
    for (int64_t i = 0; i < count; i++, from += td_dtype_size(dtype)) {
        char *to = td_buffer_room(out, TD_NUMBER_ROOM + 1);
        if (!to || (i % ELEMENTS_AT_A_TIME == 0 && !td_proceed(out->cx)))
            return;
        to = print(to, dtype, from);
        column = column + 1 == width ? 0 : column + 1;
        *to++ = column ? ',' : '\n';
        out->size = (size_t)(to - out->data);
    }
}
