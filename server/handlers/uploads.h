/* Tensors that come as the body of a PUT, PATCH or POST. */
#ifndef SERVER_HANDLERS_UPLOADS_H
#define SERVER_HANDLERS_UPLOADS_H

#include "proto/format/format.h"
#include "server/request/request.h"

/* Whether the body is one line, and came as curl's -d sends a file. Its --data-binary looks just
 * the same, but its -T sends no Content-Type unless it is told to. */
bool may_have_lost_line_ends(const request *rq);

/* The lane for read_upload. `like` says whether it will be given one. */
lane lane_for_upload(const request *rq, bool like);
/* Reads the body into an empty bundle, which needs td_bundle_fini either way, and drops the body.
 * Every entry comes out with a tensor. With `like`, they have its dtype. */
bool read_upload(request *rq, td_arity arity, const td_tensor *like, td_bundle *bundle);

/* Makes all that the request is about to put expire together, `ttl` milliseconds from now. A `ttl`
 * of 0 is never. */
void start_ttl(request *rq, int64_t ttl);
/* After the commit of an upload of one tensor. */
bool reply_to_upload(request *rq, const td_bundle *upload);

#endif
