/* The error bodies, by protocol. */
#include "server/request/protocol.h"

#include "proto/models/oip.h"
#include "proto/models/umbridge.h"
#include "proto/native/reply.h"

#define NO_MEMORY "\"other requests hold all the memory (--max-memory)\""

static int put_native_error(td_buffer *out, const td_error *error)
{
    td_put_error(out, error);
    return td_code_status(error->code);
}

static const struct {
    int (*put_error)(td_buffer *out, const td_error *error);
    const char *no_memory;
} protocols[] = {
    [PROTOCOL_NATIVE] = {put_native_error,
                         "{\"error\":{\"code\":\"overloaded\",\"message\":" NO_MEMORY "}}\n"},
    [PROTOCOL_UMBRIDGE] = {td_um_put_error,
                           "{\"error\":{\"type\":\"overloaded\",\"message\":" NO_MEMORY "}}\n"},
    [PROTOCOL_OIP] = {td_oip_put_error, "{\"error\":" NO_MEMORY "}\n"},
};

int protocol_put_error(protocol p, td_buffer *out, const td_error *error)
{
    return protocols[p].put_error(out, error);
}

const char *protocol_no_memory(protocol p)
{
    return protocols[p].no_memory;
}
