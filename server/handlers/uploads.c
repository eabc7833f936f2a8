/* Decoding a body, and fetching the stored tensors that it names. */
#include "server/handlers/uploads.h"

#include "core/tensor/shape.h"
#include "core/tensor/tensor.h"
#include "proto/body/convert.h"
#include "server/handlers/items.h"

static bool resolve(td_ctx *cx, const snapshot *snap, td_entry *entry)
{
    const item *it = snapshot_need(cx, snap, SHELF_TENSORS, entry->stored);
    if (it)
        entry->tensor = td_tensor_ref(it->tensor);
    return it != NULL;
}

static bool conform(td_ctx *cx, const td_hint *hint, td_entry *entry)
{
    const td_tensor *t = entry->tensor;
    if (hint->has_shape && !td_shape_equal(&t->shape, &hint->shape))
        return td_fail(cx, TD_BAD_TENSOR, "the tensor has shape %s, and the query says %s",
                       td_shape_show(&t->shape).text, td_shape_show(&hint->shape).text);
    if (hint->has_dtype && hint->dtype != t->dtype && !td_tensor_fetch(cx, t))
        return false;
    if (hint->has_dtype)
        entry->tensor = td_to_dtype(cx, entry->tensor, hint->dtype);
    return entry->tensor != NULL;
}

/* However small the body, it may name a large stored tensor, which takes time to convert. */
lane lane_for_upload(const request *rq, bool like)
{
    lane needed = lane_for_body(&rq->body);
    bool converts = like || rq->query[QUERY_DTYPE];
    return needed == LANE_IO && converts ? LANE_SHORT : needed;
}

bool may_have_lost_line_ends(const request *rq)
{
    td_text body = td_body_text(&rq->body);
    return td_text_starts_with(td_text_whole(rq->headers[HEADER_USER_AGENT]), "curl/") &&
           rq->headers[HEADER_CONTENT_TYPE] && !rq->headers[HEADER_CONTENT_ENCODING] &&
           rq->body.size && !td_text_has(body, '\n') && !td_text_has(body, '\r');
}

static td_csv_options csv_options(const request *rq)
{
    return (td_csv_options){.column = rq->query[QUERY_COLUMN],
                            .columns = rq->query[QUERY_COLUMNS],
                            .decimal = rq->query[QUERY_DECIMAL],
                            .delimiter = rq->query[QUERY_DELIMITER],
                            .header = rq->query[QUERY_HEADER],
                            .labels = rq->query[QUERY_LABELS],
                            .missing = rq->query[QUERY_MISSING],
                            .skip = rq->query[QUERY_SKIP]};
}

bool read_upload(request *rq, td_arity arity, const td_tensor *like, td_bundle *bundle)
{
    td_ctx *cx = &rq->cx;
    td_hint hint;
    if (!td_hint_parse(cx, rq->query[QUERY_DTYPE], rq->query[QUERY_SHAPE], &hint))
        return false;
    hint.csv = csv_options(rq);
    if (like && !hint.has_dtype) {
        hint.has_dtype = true;
        hint.dtype = like->dtype;
    }
    const td_format *format = td_format_of_body(
        cx, rq->query[QUERY_FORMAT], rq->headers[HEADER_CONTENT_TYPE], &rq->body, hint.has_shape);
    hint.may_have_lost_line_ends = format == &td_format_csv && may_have_lost_line_ends(rq);
    if (!format || !td_format_read(cx, format, &rq->body, arity, &hint, bundle))
        return false;
    request_drop_body(rq);

    if (like)
        hint.dtype = like->dtype;
    snapshot snap = request_snapshot(rq);
    for (size_t i = 0; i < bundle->entries.count && !td_failed(cx); i++) {
        td_entry *entry = &bundle->entries.items[i];
        if (entry->tensor || resolve(cx, &snap, entry))
            conform(cx, &hint, entry);
    }
    snapshot_fini(&snap);
    return !td_failed(cx);
}

void start_ttl(request *rq, int64_t ttl)
{
    instant expires = ttl ? instant_now() + ttl : 0;
    for (size_t i = 0; i < rq->commit.changes.count; i++)
        rq->commit.changes.items[i].item->expires = expires;
}

bool reply_to_upload(request *rq, const td_bundle *upload)
{
    attempt_repeatable(rq);
    const item *it = reply_to_put(rq);
    td_description description = describe(it);
    description.notes = upload->notes;
    td_put_description(&rq->reply.payload.text, &description);
    return !td_failed(&rq->cx);
}
