/* Stored tensors and graphs. */
#include <string.h>

#include "client/c/lib/client.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"
#include "proto/format/safetensors.h"

#define TENSOR "/v1/tensors/{}"
#define GRAPH "/v1/graphs/{}"

static bool discard(tdc_reply *reply)
{
    bool came = reply;
    tdc_reply_free(reply);
    return came;
}

static bool upload(tdc_client *client, const char *method, const char *name, const char *slice,
                   td_tensor *tensor)
{
    if (!tensor) /* which keeps the reason, if tdc_tensor_new has just failed */
        return td_fail(&client->cx, TD_BAD_REQUEST, "the tensor is NULL");
    tdc_begin(client);
    td_payload payload = {.text.cx = &client->cx};
    td_safetensors_write(&payload, (td_tensors){&(td_named){"data", tensor}, 1}, (td_name_pair){0});
    tdc_request request = {method, TENSOR, name, .query = TDC_PAIRS({"slice", slice}),
                           .headers = TDC_PAIRS({"Content-Type", TDC_SAFETENSORS})};
    bool done = discard(tdc_perform(client, &(tdc_exchange){&request, .payload = &payload}));
    td_payload_fini(&payload);
    return done;
}

bool tdc_put(tdc_client *client, const char *name, td_tensor *tensor)
{
    return upload(client, "PUT", name, NULL, tensor);
}

bool tdc_patch(tdc_client *client, const char *name, const char *slice, td_tensor *part)
{
    return upload(client, "PATCH", name, slice, part);
}

td_tensor *tdc_get(tdc_client *client, const char *name, const char *slice)
{
    tdc_request request = {"GET", TENSOR, name,
                           .query = TDC_PAIRS({"format", "safetensors"}, {"slice", slice})};
    tdc_reply *reply = tdc_reply_decode(client, tdc_send(client, &request));
    td_tensor *tensor =
        reply && reply->tensors.count == 1 ? td_tensor_ref(reply->tensors.items[0].tensor) : NULL;
    if (!tensor)
        tdc_refuse_reply(client);
    tdc_reply_free(reply);
    return tensor;
}

static bool read_description(tdc_client *client, td_json root, tdc_description *out)
{
    const char *dtype = tdc_text(tdc_member(root, "dtype"));
    td_json shape = tdc_member(root, "shape"), version = tdc_member(root, "version");
    td_json_list dims = tdc_items(shape);
    if (td_failed(&client->cx) || !dtype || shape.kind != TD_JSON_LIST ||
        version.kind != TD_JSON_NUMBER || dims.count > TD_MAX_RANK)
        return tdc_refuse_reply(client);
    *out =
        (tdc_description){.shape.rank = (int)dims.count, .version = (uint64_t)tdc_integer(version)};
    for (size_t axis = 0; axis < dims.count; axis++)
        out->shape.dims[axis] = tdc_integer(dims.items[axis]);
    return td_dtype_parse(&client->cx, TD_UNSUPPORTED, dtype, &out->dtype) &&
           td_shape_check(&client->cx, TD_UNSUPPORTED, &out->shape);
}

bool tdc_describe(tdc_client *client, const char *name, const char *slice, tdc_description *out)
{
    tdc_request request = {"GET", TENSOR, name,
                           .query = TDC_PAIRS({"data", "false"}, {"slice", slice})};
    tdc_reply *reply = tdc_send(client, &request);
    bool described = read_description(client, tdc_reply_parse(client, reply), out);
    tdc_reply_free(reply);
    return described;
}

bool tdc_delete(tdc_client *client, const char *name)
{
    return discard(tdc_send(client, &(tdc_request){"DELETE", TENSOR, .name = name}));
}

bool tdc_put_graph(tdc_client *client, const char *name, const char *definition)
{
    tdc_request request = {"PUT", GRAPH, name, .body = definition, .size = strlen(definition)};
    return discard(tdc_send(client, &request));
}

bool tdc_delete_graph(tdc_client *client, const char *name)
{
    return discard(tdc_send(client, &(tdc_request){"DELETE", GRAPH, .name = name}));
}

/* False on failure, and once the visitor has had enough. */
static bool visit_entry(tdc_client *client, td_json entry, tdc_visit *visit, void *arg)
{
    const char *name = tdc_text(tdc_member(entry, "name"));
    if (!name)
        return tdc_refuse_reply(client);
    td_buffer json = {.cx = &client->cx};
    td_put_json(&json, entry);
    td_buffer_add(&json, "", 1);
    bool wanted = !td_failed(&client->cx);
    if (wanted) {
        wanted = visit(arg, name, json.data);
        tdc_begin(client); /* what failed in the visitor is its own affair */
    }
    td_free(json.data);
    return wanted;
}

static bool visit_page(tdc_client *client, td_json page, tdc_visit *visit, void *arg)
{
    td_json_list entries = tdc_items(page);
    bool wanted =
        (page.kind == TD_JSON_LIST && !td_failed(&client->cx)) || tdc_refuse_reply(client);
    for (size_t i = 0; wanted && i < entries.count; i++)
        wanted = visit_entry(client, entries.items[i], visit, arg);
    return wanted;
}

static bool list(tdc_client *client, const char *path, const char *prefix, tdc_visit *visit,
                 void *arg)
{
    tdc_reply *page = NULL; /* which holds `after` */
    const char *after = NULL;
    td_json root;
    do {
        tdc_request request = {.path = path,
                               .query = TDC_PAIRS({"prefix", prefix}, {"after", after})};
        tdc_reply *next = tdc_send(client, &request);
        tdc_reply_free(page);
        page = next;
        root = tdc_reply_parse(client, page);
        after = tdc_text(tdc_member(root, "next"));
    } while (visit_page(client, tdc_member(root, strrchr(path, '/') + 1), visit, arg) && after);
    tdc_reply_free(page);
    return !td_failed(&client->cx);
}

bool tdc_list(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg)
{
    return list(client, "/v1/tensors", prefix, visit, arg);
}

bool tdc_list_graphs(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg)
{
    return list(client, "/v1/graphs", prefix, visit, arg);
}
