/* A payload's segments alternate: text, a tensor, text, and so on, ending in text. */
#include "proto/payload.h"

enum {
    SMALLEST_SPLICE = 16 << 10 /* below this, a copy costs less than another segment */
};

typedef struct td_splice {
    size_t offset; /* in the text */
    td_tensor *tensor;
} splice;

void td_payload_add_tensor(td_payload *payload, td_tensor *tensor)
{
    if (tensor->bytes < SMALLEST_SPLICE)
        td_buffer_add(&payload->text, tensor->data, tensor->bytes);
    else if (TD_PUSH(payload->text.cx, &payload->splices, (splice){payload->text.size, tensor}))
        td_tensor_ref(tensor);
}

void td_payload_add(td_payload *payload, const td_payload *part)
{
    for (size_t i = 0; i <= part->splices.count; i++) {
        td_segment text = td_payload_segment(part, 2 * i);
        td_buffer_add(&payload->text, text.data, text.size);
        if (i < part->splices.count)
            td_payload_add_tensor(payload, part->splices.items[i].tensor);
    }
}

size_t td_payload_size(const td_payload *payload)
{
    size_t size = payload->text.size;
    for (size_t i = 0; i < payload->splices.count; i++)
        size += payload->splices.items[i].tensor->bytes;
    return size;
}

size_t td_payload_segment_count(const td_payload *payload)
{
    return 2 * payload->splices.count + 1;
}

td_segment td_payload_segment(const td_payload *payload, size_t index)
{
    const splice *splices = payload->splices.items;
    size_t next = index / 2;
    if (index % 2)
        return (td_segment){splices[next].tensor->data, splices[next].tensor->bytes};
    size_t start = next ? splices[next - 1].offset : 0;
    size_t end = next < payload->splices.count ? splices[next].offset : payload->text.size;
    return (td_segment){end > start ? payload->text.data + start : "", end - start};
}

void td_payload_fini(td_payload *payload)
{
    for (size_t i = 0; i < payload->splices.count; i++)
        td_tensor_unref(payload->splices.items[i].tensor);
    td_free(payload->splices.items);
    td_free(payload->text.data);
    *payload = (td_payload){.text.cx = payload->text.cx};
}
